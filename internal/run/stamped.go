package run

import (
	"context"
	"fmt"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Stamped is an event that a site has put in order or, with no Data, a clock line.
type Stamped struct {
	Stamp event.Stamp
	Data  []byte // must never change
	// Where the site read it, for a rejection.
	Topic     string
	Partition int32
	Offset    int64
}

// StampedReader emits lines in stamp order. It must return soon after ctx ends.
type StampedReader func(ctx context.Context, emit func(*Stamped)) error

// Replay is Run for lines that have their stamps. An event that admit refuses is rejected.
func Replay(ctx context.Context, program *ir.Program, read StampedReader, admit func(*event.Event) error, options Options) (*Summary, error) {
	return runFed(ctx, program, options, read.feeding(admit))
}

func (read StampedReader) feeding(admit func(*event.Event) error) func(context.Context, *feeder) error {
	return func(ctx context.Context, f *feeder) error {
		defer f.handOver()
		return read(ctx, func(line *Stamped) {
			f.addStamped(line, admit)
			f.handOverIfFull()
		})
	}
}

func (f *feeder) addStamped(line *Stamped, admit func(*event.Event) error) {
	if f.start == event.NoMark {
		f.startAt(line.Stamp.Time)
	}
	ev := f.extend(line.Stamp, line.Data)
	if line.Data == nil {
		return
	}
	declared, err := f.decoder.Decode(line.Data, ev)
	if declared && err == nil {
		err = admit(ev)
	}
	if err != nil {
		ev.Schema = nil
		f.options.Reject(fmt.Sprintf("%s=%s/%d", line.Stamp.Site, line.Topic, line.Partition), int(line.Offset), err)
	}
}
