package run

import (
	"context"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
)

// A Visitor gets each line as a run would, after a clock line at the start of time. It must not keep the event, which has
// no schema unless the rules take it. It may keep the bytes.
type Visitor func(ev *event.Event, data []byte) error

// Scan is Run for a caller that has an engine of its own. Of the options it uses Input and Loads.
func Scan(ctx context.Context, program *ir.Program, inputs []eventfile.Input, options Options, visit Visitor) error {
	return scanFed(ctx, program, options, func(ctx context.Context, f *feeder) error { return f.feed(ctx, inputs) }, visit)
}

// ScanStamped is Replay for such a caller. It rejects nothing aloud.
func ScanStamped(ctx context.Context, program *ir.Program, read StampedReader, admit func(*event.Event) error, visit Visitor) error {
	return scanFed(ctx, program, Options{}, read.feeding(admit), visit)
}

func scanFed(ctx context.Context, program *ir.Program, options Options, feed func(context.Context, *feeder) error, visit Visitor) error {
	serialiseReports(&options)
	options.Input.Program = program
	f := newFeeder(program, newQueue(), options)
	f.keepsRecords = true
	return f.alongside(ctx, feed, func(q *queue, cancel func()) (err error) {
		hasStarted := false
		for b := range q.full {
			if !hasStarted {
				hasStarted = true
				err = visit(&event.Event{Stamp: event.Stamp{Time: b.start}}, nil)
			}
			for i := 0; i < len(b.events) && err == nil; i++ {
				err = visit(&b.events[i], b.records[i])
			}
			if err != nil {
				cancel()
			}
			q.empty <- b.emptied()
		}
		return err
	})
}
