// Package engine runs a program over events in stamp order. It reads no clock
// and does no I/O: its output is a function of its input alone.
//
// Each statement is compiled once into operators, such as windows and patterns, which hold no state. Each operator
// reserves some parts of a record instead, and is given that record with every call. So the state of one more key
// or context partition is one record of zeros. Records lie in an arena, and events in packed rows.
package engine

import (
	"fmt"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// MaxDepth is the longest chain of inserts that one event or timer may cause.
const MaxDepth = 1000

// Options says what an engine runs and where its output goes. The callbacks may be nil.
type Options struct {
	// Units are the units to run; nil runs all.
	Units []*ir.Unit
	// Shard, out of Shards, is the part of each stateful unit that this engine
	// owns: its keys, or the whole of a unit that has none. Zero Shards means one.
	Shard, Shards int
	StateLimit    int    // zero means ir.DefaultStateLimit
	Memory        Memory // nil has room for all
	// Stopped, if set, is told of a unit that has passed a limit. That unit and the stateful ones
	// that its rows reach are dormant from then on, and the others go on. Otherwise the engine fails.
	Stopped func(*LimitError)
	// Dormant picks the stateful units that Start leaves for Wake. Until then they ignore events.
	Dormant func(*ir.Unit) bool
	// Spans, by rank, have a dormant statement start with its events of so many milliseconds before it wakes.
	Spans []int64
	// Home is set if other engines have the other keys of its units. Takes may then withhold an imported event from a unit.
	Home  bool
	Takes func(*ir.Unit) bool

	// Born gets, in stamp order, each event given to Send and each event
	// that a statement inserts into a stream. It must not keep the event.
	Born func(*event.Event)
	// Detected gets each detection, in stamp order. It must not keep the ir.Detection, but may keep its Row.
	Detected func(*ir.Detection)
	// Faulted gets each run-time fault. The faulty expression gives null.
	Faulted func(Fault)
	// Listen gets each delivery of every statement. It must not keep the slices, or call the engine.
	Listen func(s *ir.Statement, entered, left []*event.Event)
	Tracer *Tracer
}

// Fault is a run-time error in one statement.
type Fault struct {
	Statement *ir.Statement
	Cause     event.Stamp
	Err       error
}

// Engine holds the state of a program. After a method has returned an error, discard it.
type Engine struct {
	program   *program
	options   Options
	units     []*unit // as the program's
	variables []event.Value

	now    int64
	serial uint64 // orders timers, waiters and keys by their creation
	timers timerQueue
	queue  queue // inserted events that wait for their turn
	err    error
	loads  []*load // that are not yet in force

	loading  bool    // state is being read
	stopping []*unit // have stopped in this step, and are yet to be freed
	untidy   []*unit // are to be swept or compacted at the end of this step

	started    bool
	advanced   int64       // the highest mark given to Advance
	retirement *retirement // nil until Retire
	loadsOnly  *sieve      // nil, unless WakeSome is under way
	open       int         // marked things that are alive

	epoch      uint32      // counts checkpoints
	checkpoint *Checkpoint // that is being written

	fetchers *fetchers // nil until some unit is large
	step     step
}

// New compiles a program, and returns an engine that must next be given to Start or Restore.
func New(source *ir.Program, options Options) *Engine {
	options.Shards = max(options.Shards, 1)
	if options.StateLimit == 0 {
		options.StateLimit = ir.DefaultStateLimit
	}
	if options.Units == nil {
		options.Units = source.Units
	}
	return newEngine(compile(source, &options), options)
}

// Sibling is New with the same program and options, at no cost for compiling. Siblings must not run at the same time.
func (e *Engine) Sibling() *Engine { return newEngine(e.program, e.options) }

func newEngine(p *program, options Options) *Engine {
	e := &Engine{program: p, options: options, now: event.MinTime, advanced: event.NoMark}
	for _, variable := range p.Variables {
		e.variables = append(e.variables, variable.Initial)
	}
	for _, plan := range p.units {
		e.units = append(e.units, newUnit(e, plan))
	}
	return e
}

// unitOf returns nil unless this shard owns the unit, or some of its keys.
func (e *Engine) unitOf(source *ir.Unit) *unit {
	s := e.program.statements[source.Statements[0].Rank]
	if s == nil {
		return nil
	}
	return e.units[s.unit.index]
}

// eachStatement visits those that run here, by rank.
func (e *Engine) eachStatement(visit func(*unit, *statement)) {
	for _, s := range e.program.statements {
		if s != nil {
			visit(e.units[s.unit.index], s)
		}
	}
}

// Start sets the clock and starts the statements.
func (e *Engine) Start(time int64) error {
	e.now = time
	e.started = true
	var windows []*store
	for _, u := range e.units {
		u.dormant = e.startsDormant(u.plan.Unit)
		u.openBacklogs()
		if !u.dormant {
			windows = append(windows, u.plan.stores...)
		}
	}
	e.startAfresh(windows, e.program.statements)
	e.catchUpWithRetirement()
	return e.err
}

func (e *Engine) startsDormant(u *ir.Unit) bool {
	return e.options.Dormant != nil && !u.Stateless && u.ID != spareUnit && e.options.Dormant(u)
}

// startAfresh starts stores, and then the statements that run here and are not dormant.
func (e *Engine) startAfresh(stores []*store, statements []*statement) {
	e.begin(&event.Stamp{Time: e.now})
	e.step.starting = true
	for _, st := range stores {
		if st.scopes == nil { // any other starts with each partition
			st.start(e.units[st.unit.index])
		}
	}
	for _, s := range statements {
		if s == nil || s.keys != nil {
			continue // a key starts with its first event
		}
		if u := e.units[s.unit.index]; !u.dormant {
			s.startPartition(u.top(s), 0)
			u.finish(s)
		}
	}
	e.endStep()
	e.step.starting = false
}

// Now returns the engine's clock.
func (e *Engine) Now() int64 { return e.now }

// Send fires the timers due by the event's time, then handles an input event
// and all that it causes. The caller may reuse ev and ev.Fields afterwards, but
// not the bytes of its strings.
func (e *Engine) Send(ev *event.Event) error {
	if ev.Schema.IsLoad {
		return e.takeLoad(ev, sent)
	}
	if e.behind(&ev.Stamp) {
		e.catchUp(&ev.Stamp)
	}
	if e.err != nil {
		return e.err
	}
	if ev.Schema.Stamped != nil {
		e.complete(ev, sent)
	}
	e.handle(ev, sent)
	if !e.queue.empty() {
		e.settle(nil)
	}
	return e.err
}

// Import is Send for an event that was born in another engine, where the
// stateless units have already seen it. What it causes may wait for the next
// call, since a further import can come between.
func (e *Engine) Import(ev *event.Event) error {
	if ev.Schema.IsLoad {
		return e.takeLoad(ev, imported)
	}
	e.catchUp(&ev.Stamp)
	if e.err == nil {
		e.handle(ev, imported)
	}
	return e.err
}

// Advance moves to a mark: it fires the timers due by then and finishes all that waits.
func (e *Engine) Advance(mark int64) error {
	e.expireLoads(mark)
	if e.mustRelease() && mark > e.retirement.at {
		e.releaseOutputs()
	}
	if mark >= e.now {
		e.fireTimers(mark)
	}
	e.settle(nil)
	e.advanced = max(e.advanced, mark)
	if r := e.retirement; r != nil && mark >= r.at {
		e.passCutover()
	}
	return e.err
}

// behind reports whether catchUp may have anything to do.
func (e *Engine) behind(stamp *event.Stamp) bool {
	return stamp.Time != e.now || !e.queue.empty() || e.retirement != nil
}

// catchUp does all that comes before the stamp.
func (e *Engine) catchUp(stamp *event.Stamp) {
	if stamp.Time < e.now && e.err == nil {
		e.err = fmt.Errorf("an event of time %d came after the clock had reached %d", stamp.Time, e.now)
	}
	if e.mustRelease() && !stamp.Within(e.retirement.at) {
		e.releaseOutputs()
	}
	if stamp.Time != e.now {
		e.expireLoads(stamp.Time)
		e.fireTimers(stamp.Time)
	}
	if !e.queue.empty() {
		e.settle(stamp)
	}
	if r := e.retirement; r != nil && !stamp.Within(r.at) {
		e.passCutover()
	}
}

// settle handles the inserted events that come before a stamp, or all if it is nil.
func (e *Engine) settle(before *event.Stamp) {
	for !e.queue.empty() && e.err == nil {
		if before != nil && e.queue.front().Stamp.Compare(before) >= 0 {
			return
		}
		ev := e.queue.pop()
		e.handle(ev, inserted)
		if ev == e.step.unshared {
			e.step.unshared = nil
			e.step.spare = ev
		}
	}
}

// NextDue returns the time of the next timer.
func (e *Engine) NextDue() (time int64, ok bool) {
	if e.mustRelease() {
		return e.retirement.at + 1, true
	}
	if next := e.firstLineBy(event.Forever); next != nil {
		return next.due, true
	}
	return 0, false
}

// Pending counts the timers that events have started and that are not yet due.
func (e *Engine) Pending() (timers int) {
	for _, u := range e.units {
		timers += u.awaited
	}
	return timers
}

// Rules that feed each other in a cycle, or a recurring timer that feeds a window, never come to rest.
// So Drain stops after drainInstants, and drainInstantsPerItem more for each item of state.
const drainInstants, drainInstantsPerItem = 1_000_000, 16

// Drain runs the clock until only timers remain that would recur for ever.
// Those that are already set fire once, too, so that held-back rows come out.
func (e *Engine) Drain() error {
	if e.mustRelease() {
		e.releaseOutputs()
		e.settle(nil)
	}
	horizon := e.latestTimer()
	for left := drainInstants + drainInstantsPerItem*e.StateSize(); e.err == nil && left > 0; left-- {
		due, ok := e.NextDue()
		atRest := !ok || due > event.MaxTime || due > horizon && e.Pending() == 0
		if atRest || e.retirement != nil && e.Open() == 0 {
			break
		}
		e.err = e.Advance(due)
	}
	return e.err
}

func (e *Engine) nextSerial() uint64 {
	e.serial++
	return e.serial
}
