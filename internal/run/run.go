// Package run runs one engine over event files. Its output is what every deployment must reproduce.
package run

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/pseudonym"
	"insitu/internal/run/load"
)

// Options are the settings of a run. Only Output is required.
type Options struct {
	// Input.Reject also gets the events whose fields do not fit their type. Input.Waiting is not used.
	Input  eventfile.Options
	Output io.Writer // gets the detections as JSON Lines
	// Warn gets the first fault of each statement when it happens, never during a call of Input.Reject.
	Warn func(message string)

	Pseudonyms pseudonym.Replacer // replace values as a site would on intake

	// Loads give stores their rows before the first line.
	Loads []*load.Load

	Until      *int64 // runs the clock on to this time after the last line
	Drain      bool   // then runs it until only recurring timers are left
	StateLimit int
	// Memory is the room for state, or nil. A unit that passes a limit stops alone, and the run ends in its error.
	Memory engine.Memory
	// ExplainSilence counts, until the first detection, what Summary.Silence tells.
	ExplainSilence bool

	// Corrects takes the events that a pipe gives out of order, and prints late detections and withdrawals for them.
	// HistoryBytes, unless it is zero, takes the place of historyBytes.
	Corrects     bool
	HistoryBytes int

	// Changes are in time order. Those of one time happen one after another.
	Changes []Change
	// DrainLimit is how long an old version may go on finishing, in milliseconds. Zero means ir.DefaultDrainLimit.
	DrainLimit int64

	// NewEngine, if set, replaces engine.New.
	NewEngine func(*ir.Program, engine.Options) Engine
}

// Engine is the part of engine.Engine that a run uses.
type Engine interface {
	Start(time int64) error
	Expect(*event.Event)
	Send(*event.Event) error
	Advance(mark int64) error
	Drain() error
	Pending() int

	Wake(u *ir.Unit, parcels ...[]byte) error
	Bequeath(b *engine.Bequest, donor, heir *ir.Unit) []byte
	Retire(at, until int64, retiring []bool)
	FinishHeld([]engine.Holder)
	Open() int
}

// Run feeds the inputs to one engine. After an error, the summary and the output cover what came before it.
func Run(ctx context.Context, program *ir.Program, inputs []eventfile.Input, options Options) (*Summary, error) {
	return runFed(ctx, program, options, func(ctx context.Context, f *feeder) error { return f.feed(ctx, inputs) })
}

func runFed(ctx context.Context, program *ir.Program, options Options, feed func(context.Context, *feeder) error) (*Summary, error) {
	if !slices.IsSortedFunc(options.Changes, func(a, b Change) int { return cmp.Compare(a.At, b.At) }) {
		return &Summary{options: &options}, errors.New("the changes of rules are not in time order")
	}
	serialiseReports(&options)
	options.Input.Program, options.Input.Later = program, nil
	for _, next := range options.Changes {
		options.Input.Later = append(options.Input.Later, next.Program)
	}
	c := &corrector{run: newRun(program, options)}
	feeder := newFeeder(program, newQueue(), options)
	err := feeder.alongside(ctx, feed, c.consumeAll)
	if err == nil {
		err = c.correct()
	}
	r := c.run
	if err == nil {
		err = r.finish()
	}
	r.summary.Skipped, r.summary.SkippedOthers = eventjson.Skipped(feeder.decoders...)
	r.summary.Skipped = slices.DeleteFunc(r.summary.Skipped, func(skip eventjson.Skip) bool { // those were used
		return skip.Field == cmp.Or(options.Input.TypeField, eventjson.ProtonTypeKey) || skip.Field == cmp.Or(options.Input.TimeField, eventjson.ProtonTimeKey)
	})
	flushErr := r.flush()
	return &r.summary, cmp.Or(err, flushErr, errors.Join(r.causes...))
}

// consumeAll goes on taking batches after an error, until the feeder has seen that it is cancelled.
func (c *corrector) consumeAll(q *queue, cancel func()) (err error) {
	for {
		select {
		case <-c.due:
			if c.due = nil; err == nil {
				err = c.correct()
			}
		case batch, more := <-q.full:
			if !more {
				return err
			}
			if err == nil {
				err = c.consume(batch)
			}
			q.empty <- batch.emptied()
		}
		if err != nil {
			cancel()
		}
	}
}

// serialiseReports makes the callbacks safe to call, from either goroutine.
func serialiseReports(options *Options) {
	var mu sync.Mutex
	serialised := func(report func(string)) func(string) {
		return func(message string) {
			mu.Lock()
			defer mu.Unlock()
			if report != nil {
				report(message)
			}
		}
	}
	warn, said := serialised(options.Warn), map[string]bool{}
	options.Warn = func(message string) {
		if !said[message] { // a correction meets a fault again
			said[message] = true
			warn(message)
		}
	}
	if options.Input.Note != nil {
		options.Input.Note = serialised(options.Input.Note)
	}
	reject := options.Input.Reject
	options.Input.Reject = func(file string, line int, reason error) {
		mu.Lock()
		defer mu.Unlock()
		if reject != nil {
			reject(file, line, reason)
		}
	}
}

const outputBytes = 64 << 10

type run struct {
	options Options
	program *ir.Program // the first
	engine  Engine
	memory  *loan    // nil if there is room for all
	history *history // nil unless it corrects
	// succession is nil unless the rules change.
	succession *succession
	out        *bufio.Writer // nil while it runs the past again
	line       []byte
	summary    Summary
	stops
}

func newRun(program *ir.Program, options Options) *run {
	r := &run{options: options, program: program, out: bufio.NewWriterSize(options.Output, outputBytes)}
	if options.Memory != nil {
		r.memory = &loan{Memory: options.Memory}
	}
	if options.Corrects {
		r.history = newHistory(cmp.Or(options.HistoryBytes, historyBytes))
	}
	r.summary = Summary{program: program, options: &r.options, Faults: make([]int64, len(program.Statements))}
	return r
}

func (r *run) newEngine(program *ir.Program, settings engine.Options) Engine {
	settings.StateLimit = r.options.StateLimit
	if r.memory != nil {
		settings.Memory = r.memory
	}
	settings.Stopped = func(cause *engine.LimitError) { r.stop(program, cause) }
	if r.options.NewEngine != nil {
		return r.options.NewEngine(program, settings)
	}
	return engine.New(program, settings)
}

func (r *run) start(time int64) error {
	if r.summary.Start = time; len(r.options.Changes) > 0 {
		r.succession = newSuccession(r, r.summary.program, time)
	} else {
		r.engine = r.newPlainEngine()
	}
	return r.engine.Start(time)
}

func (r *run) newPlainEngine() Engine {
	return r.newEngine(r.program, engine.Options{Detected: r.write, Faulted: r.fault, Born: r.countFor(r.program)})
}

func (r *run) consume(b *batch) (err error) {
	if r.summary.Lines == 0 {
		err = r.start(b.start)
	}
	for i := 0; i < len(b.events) && err == nil; i++ {
		if r.succession == nil {
			r.expect(b.events[i:])
		}
		var data []byte
		if len(b.records) > 0 {
			data = b.records[i]
		}
		err = r.step(&b.events[i], data)
	}
	if err != nil {
		return err
	}
	return r.flush()
}

// step takes a line, and its bytes if those are kept.
func (r *run) step(ev *event.Event, data []byte) error {
	if r.history != nil {
		if ev.Stamp.Time > r.summary.End && r.summary.Lines > 0 {
			r.takeImage()
		}
		r.history.addLine(ev.Stamp, data)
	}
	r.summary.Lines++
	if r.summary.End = ev.Stamp.Time; ev.Schema != nil && !ev.Schema.IsLoad {
		r.summary.Events++
	}
	if r.succession == nil {
		return feed(r.engine, ev)
	}
	return r.succession.step(ev, data)
}

func (r *run) expect(coming []event.Event) {
	if len(coming) > engine.Lookahead && coming[engine.Lookahead].Schema != nil {
		r.engine.Expect(&coming[engine.Lookahead])
	}
}

// feed gives an engine an event or, if that has no schema, only its time.
func feed(e Engine, ev *event.Event) error {
	if ev.Schema == nil {
		return e.Advance(ev.Stamp.Time)
	}
	return e.Send(ev)
}

func (r *run) finish() error {
	if r.summary.Lines == 0 {
		return nil
	}
	end := r.summary.End
	if r.options.Until != nil {
		end = max(end, *r.options.Until)
	}
	if r.succession != nil {
		return r.succession.finish(end)
	}
	if err := r.engine.Advance(end); err != nil {
		return err
	}
	if r.options.Drain {
		return r.engine.Drain()
	}
	r.summary.Pending = r.engine.Pending()
	return nil
}

func (r *run) write(d *ir.Detection) {
	if line := r.encode(d); line != nil {
		r.print(line)
	}
}

// encode returns a detection's line, which is valid until the next call, or nil if it cannot be written.
func (r *run) encode(d *ir.Detection) []byte {
	var err error
	if r.line, err = eventjson.AppendDetection(r.line[:0], d); err != nil {
		r.summary.Unwritten++
		r.fault(engine.Fault{Statement: d.Statement, Cause: d.Row.Stamp, Err: err})
		return nil
	}
	r.summary.Detections++
	r.line = append(r.line, '\n')
	return r.line
}

func (r *run) print(line []byte) {
	if r.history.addRow(line); r.out != nil {
		r.put(line)
	}
}

func (r *run) put(line []byte) {
	if len(line) > r.out.Available() {
		_ = r.out.Flush() // so that messages on the same terminal come between lines
	}
	_, _ = r.out.Write(line) // flush reports the error
}

func (r *run) flush() error {
	if err := r.out.Flush(); err != nil {
		return fmt.Errorf("cannot write the detections: %w", err)
	}
	return nil
}

func (r *run) fault(f engine.Fault) {
	count := r.summary.faultCount(f.Statement)
	if *count++; *count == 1 {
		r.options.Warn(FaultMessage(f))
	}
}

// FaultMessage describes a run-time fault to a person.
func FaultMessage(f engine.Fault) string {
	return fmt.Sprintf("%s: fault in statement %q at %s: %v", f.Statement.Pos, f.Statement.Name, eventjson.FormatTime(f.Cause.Time), f.Err)
}
