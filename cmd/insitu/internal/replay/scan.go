package replay

import (
	"context"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/run"
	"insitu/schemas/wire"
)

// Extent says what the logs hold together. Those with no block are left out.
type Extent struct {
	Start int64 // of time
	Kept  int64 // retention has taken no event from this time on; it is event.NoMark if it has taken none
	// Every log has reached Mark, and one has reached Latest.
	Mark, Latest int64
}

// Extent has the mark event.Forever if no log has a block.
func (r *Replay) Extent() Extent {
	x := Extent{Start: event.MaxTime, Kept: event.NoMark, Mark: event.Forever, Latest: event.NoMark}
	for _, l := range r.logs {
		if l.Mark == event.NoMark {
			continue
		}
		x.Start = min(x.Start, l.Start)
		x.Mark = min(x.Mark, l.Mark)
		x.Latest = max(x.Latest, l.Mark)
		if l.Lacks(event.MinTime) {
			x.Kept = max(x.Kept, l.Kept)
		}
	}
	return x
}

// Scan gives a visitor the span's events, decoded, between two clock lines. It leaves out what came before retention's cut,
// and the late events that were logged longer after the span than given.
func (r *Replay) Scan(ctx context.Context, program *ir.Program, after time.Duration, visit run.Visitor) error {
	extent := r.Extent()
	from, to := max(r.options.From, extent.Kept), r.options.To
	start := max(from, extent.Start)
	if start >= to {
		return nil
	}
	read := func(ctx context.Context, emit func(*run.Stamped)) error {
		emit(&run.Stamped{Stamp: event.Stamp{Time: start}})
		err := r.merge(ctx, from, to, after, func(entry *wire.Entry, _ wire.Input) error {
			emit(&run.Stamped{Stamp: entry.Stamp, Data: entry.Data})
			return nil
		})
		emit(&run.Stamped{Stamp: event.Stamp{Time: to - 1}})
		return err
	}
	return run.ScanStamped(ctx, program, read, r.admission(program), visit)
}
