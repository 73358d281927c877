package runner

import (
	"context"
	"errors"
	"io"

	"insitu/internal/connector"
	"insitu/internal/event"
	"insitu/internal/eventjson"
)

// A batch is handed over when it reaches either limit, or when a pipe has run dry.
const (
	batchEvents = 512
	batchBytes  = 1 << 20
	batches     = 4
)

// queue passes batches of events to the engine and back, so that their fields are reused.
type queue struct {
	full, empty chan []event.Event
}

func newQueue() *queue {
	q := &queue{make(chan []event.Event, batches), make(chan []event.Event, batches)}
	for range batches - 1 { // the feeder holds one
		q.empty <- make([]event.Event, 0, batchEvents)
	}
	return q
}

// feeder decodes and stamps records. One that is not an event of the program still moves the clock.
type feeder struct {
	decoder *eventjson.Decoder
	queue   *queue
	options connector.Options

	batch []event.Event
	bytes int
	next  event.Stamp // of a further event from the latest site and time
}

func newFeeder(decoder *eventjson.Decoder, q *queue, options connector.Options) *feeder {
	f := &feeder{decoder: decoder, queue: q, options: options, batch: make([]event.Event, 0, batchEvents)}
	f.options.Waiting = f.handOver
	return f
}

func (f *feeder) feed(ctx context.Context, inputs []connector.Input) error {
	reader, err := connector.Open(ctx, inputs, f.options)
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
		f.add(&record)
		f.handOverIfFull()
	}
}

func (f *feeder) add(record *connector.Record) {
	if record.Time != f.next.Time || record.Site != f.next.Site {
		f.next = event.Stamp{Time: record.Time, Site: record.Site}
	}
	ev := f.extend(f.next, len(record.Data))
	if record.Type == "" {
		return
	}
	// Ranks must not depend on the queries, which a site's sequencer does not know.
	f.next.Rank++
	if _, err := f.decoder.Decode(record.Data, ev); err != nil {
		ev.Schema = nil
		f.options.Reject(record.File, record.Line, err)
	}
}

// extend adds a line to the batch, which only moves the clock until it is given a schema.
func (f *feeder) extend(stamp event.Stamp, bytes int) *event.Event {
	f.batch, f.bytes = f.batch[:len(f.batch)+1], f.bytes+bytes
	ev := &f.batch[len(f.batch)-1]
	ev.Schema, ev.Stamp = nil, stamp
	return ev
}

func (f *feeder) handOverIfFull() {
	if len(f.batch) == batchEvents || f.bytes >= batchBytes {
		f.handOver()
	}
}

func (f *feeder) handOver() {
	if len(f.batch) == 0 {
		return
	}
	f.queue.full <- f.batch
	f.batch, f.bytes = <-f.queue.empty, 0
}
