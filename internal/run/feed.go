package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/pseudonym"
	"insitu/internal/run/load"
)

// A batch is handed over when it reaches either limit, or when a pipe has run dry.
const (
	batchEvents = 512
	batchBytes  = 1 << 20
	batches     = 4
)

type batch struct {
	events []event.Event
	// records holds the events' bytes, for other versions of the rules and for corrections. It is nil without those.
	records [][]byte
	start   int64 // of time
	late    []lateEvent
}

func newBatch() *batch { return &batch{events: make([]event.Event, 0, batchEvents)} }

func (b *batch) emptied() *batch {
	clear(b.records)
	b.events, b.records = b.events[:0], b.records[:0]
	b.late = nil
	return b
}

// queue passes batches of events to the engine and back, so that their fields are reused.
type queue struct {
	full, empty chan *batch
}

func newQueue() *queue {
	q := &queue{make(chan *batch, batches), make(chan *batch, batches)}
	for range batches - 1 { // the feeder holds one
		q.empty <- newBatch()
	}
	return q
}

// feeder decodes and stamps records. One that is not an event of the program still moves the clock.
type feeder struct {
	decoder      *eventjson.Decoder // of the version in force
	decoders     []*eventjson.Decoder
	changes      []Change // still to come
	allChanges   []Change
	keepsRecords bool
	lateCount    int64
	queue        *queue
	options      eventfile.Options
	pseudonyms   pseudonym.Replacer

	start     int64          // event.NoMark until a line has started time
	firstRows []event.Record // that wait for that

	batch *batch
	bytes int
	next  event.Stamp // of a further event from the latest site and time
}

func newFeeder(program *ir.Program, q *queue, options Options) *feeder {
	f := &feeder{changes: options.Changes, allChanges: options.Changes, keepsRecords: len(options.Changes) > 0 || options.Corrects, queue: q, options: options.Input, batch: newBatch()}
	f.start = event.NoMark
	f.pseudonyms = options.Pseudonyms
	f.firstRows = slices.Collect(load.FirstRows(options.Loads))
	f.options.Waiting = f.handOver
	f.options.PassesLate = options.Corrects
	f.decodeFor(program)
	return f
}

// alongside runs feed and consume at once. Decoding costs about as much as most rules, so it gets a core of its own.
func (f *feeder) alongside(ctx context.Context, feed func(context.Context, *feeder) error, consume func(q *queue, cancel func()) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var readErr error
	go func() {
		defer close(f.queue.full)
		readErr = feed(ctx, f)
	}()
	err := consume(f.queue, cancel)
	return cmp.Or(err, readErr)
}

func (f *feeder) decodeFor(program *ir.Program) {
	f.decoder = eventjson.NewDecoder(program)
	f.decoders = append(f.decoders, f.decoder)
}

// decodeFrom takes up the rules that are in force at a time.
func (f *feeder) decodeFrom(time int64) {
	for ; len(f.changes) > 0 && f.changes[0].At <= time; f.changes = f.changes[1:] {
		f.decodeFor(f.changes[0].Program)
	}
}

func (f *feeder) feed(ctx context.Context, inputs []eventfile.Input) error {
	reader, err := eventfile.Open(ctx, inputs, f.options)
	if err != nil {
		return err
	}
	defer reader.Close()
	defer f.handOver()
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch {
		case !f.pseudonymise(&record):
		case f.start != event.NoMark && record.Time < f.next.Time:
			f.addLate(&record)
		default:
			f.add(&record)
		}
		f.handOverIfFull()
	}
}

// pseudonymise reports false if it has refused the record.
func (f *feeder) pseudonymise(record *event.Record) bool {
	data, err := f.pseudonyms.Replace(record.Data, nil)
	if err != nil {
		f.options.Refuse(record, err)
		return false
	}
	record.Data = data
	return true
}

func (f *feeder) add(record *event.Record) {
	if f.holdsBack(record) {
		return
	}
	if f.start == event.NoMark {
		f.startAt(record.Time)
	}
	if record.Time != f.next.Time || record.Site != f.next.Site {
		f.next = event.Stamp{Time: record.Time, Site: record.Site}
	}
	ev := f.extend(f.next, record.Data)
	if record.Type == "" {
		return
	}
	// Ranks must not depend on the queries, which a site's sequencer does not know.
	f.next.Rank++
	if _, err := f.decoder.Decode(record.Data, ev); err != nil {
		ev.Schema = nil
		f.options.Refuse(record, err)
	}
}

// extend adds a line to the batch, which only moves the clock until it is given a schema.
func (f *feeder) extend(stamp event.Stamp, data []byte) *event.Event {
	b := f.batch
	if b.events, f.bytes = b.events[:len(b.events)+1], f.bytes+len(data); f.keepsRecords {
		b.records = append(b.records, data)
		f.decodeFrom(stamp.Time)
	}
	ev := &b.events[len(b.events)-1]
	ev.Schema, ev.Stamp = nil, stamp
	return ev
}

func (f *feeder) handOverIfFull() {
	if len(f.batch.events) == batchEvents || f.bytes >= batchBytes {
		f.handOver()
	}
}

func (f *feeder) handOver() {
	if len(f.batch.events) == 0 && f.batch.late == nil {
		return
	}
	f.batch.start = f.start
	f.queue.full <- f.batch
	f.batch, f.bytes = <-f.queue.empty, 0
}
