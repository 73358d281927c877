package task

import (
	"cmp"
	"context"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A task whose state is lost reads its lanes again from their beginnings. If they are whole, so is its state.
// What it must not write a second time is worked out from what it has written.

// recall returns the progress of a task that has lost its snapshot, and perhaps its progress too.
func (s *sharding) recall(ctx context.Context) (*wire.Progress, error) {
	progress := &wire.Progress{Mark: event.NoMark, Drained: event.NoMark}
	if s.progress != nil {
		*progress = *s.progress
	}
	if s.kind == plan.Delivery {
		return progress, s.recallDelivered(ctx, progress)
	}
	for _, lane := range s.out {
		block, err := s.lastBlock(ctx, s.outbox(lane))
		if err != nil {
			return nil, err
		}
		if block == nil || block.Mark == event.Forever {
			continue
		}
		if len(block.Arrears) > 0 && block.Arrears[0].Held {
			block.Mark++
		}
		if s.progress == nil && (block.Mark > progress.Mark || block.Mark == progress.Mark && isFurther(block.Arrears, progress.Arrears)) {
			progress.Arrears = block.Arrears
		}
		progress.Mark = max(progress.Mark, block.Mark)
		for _, notice := range block.Notices {
			progress.Notices.Add(notice)
		}
	}
	return progress, nil
}

// isFurther reports whether some arrears are of a later commit than others at the same mark.
func isFurther(a, b []wire.Arrears) bool {
	if len(a) == 0 || len(b) == 0 {
		return len(b) > 0
	}
	return cmp.Or(cmp.Compare(a[0].Applied.Mark, b[0].Applied.Mark), cmp.Compare(a[0].Target.Mark, b[0].Target.Mark), cmp.Compare(a[0].Amended, b[0].Amended)) > 0
}

// completeMark returns the mark within which the site's detections are said to be complete, or event.NoMark.
func (s *sharding) completeMark(ctx context.Context) (int64, error) {
	record, err := s.lastRecord(ctx, kafka.Position{Topic: s.Names.Progress()})
	if record == nil || err != nil {
		return event.NoMark, err
	}
	progress, err := wire.ProgressFormat.Decode(record.Value)
	if err != nil {
		return event.NoMark, unreadable(record, err)
	}
	return progress.Mark, nil
}

func (s *sharding) recallDelivered(ctx context.Context, progress *wire.Progress) (err error) {
	overlap := wire.Overlap{From: event.NoMark, Until: event.Forever}
	l := s.Ledger()
	v := l.Version(s.Plan.Version)
	// A version's rows come after the mark has passed them if it drains, or makes up for a stop or a lost site.
	if l.Successor(v) == nil && !s.Plan.Resumes() {
		overlap.From, err = s.completeMark(ctx)
		if err != nil {
			return err
		}
	}
	moved := s.ledgerVersion().Moved
	if moved != nil {
		overlap.From = max(overlap.From, moved.Time)
	}
	progress.Overlaps = []wire.Overlap{overlap}
	return nil
}

// readDelivered returns the stamps of the version's detections in an overlap, and narrows that to them.
func (s *sharding) readDelivered(ctx context.Context, overlap *wire.Overlap) (map[string]bool, error) {
	if overlap.Until <= overlap.From {
		return nil, nil
	}
	span, err := s.spanOf(ctx, kafka.Position{Topic: s.Names.Detections()})
	if err != nil {
		return nil, err
	}
	delivered := map[string]bool{}
	until := overlap.From
	err = s.Read(ctx, span, func(record *kafka.Record) error {
		stamp, time, own := s.ownStamp(record)
		if own && time >= overlap.From && time <= overlap.Until {
			delivered[string(stamp)] = true
			until = max(until, time+1)
		}
		return nil
	})
	overlap.Until = min(overlap.Until, until)
	return delivered, err
}

// ownStamp returns the stamp of a detection, the time at which it had its turn, and whether the task's version gave it.
func (s *sharding) ownStamp(record *kafka.Record) (stamp []byte, time int64, own bool) {
	stamp = kafka.HeaderOf(record, wire.StampHeader)
	if _, err := wire.StampTime(stamp); err != nil {
		return stamp, 0, false
	}
	return stamp, wire.StampArrival(stamp), wire.StampVersion(stamp) == s.Plan.Version
}

// checkUndelivered refuses to start a delivery from nothing if its version has delivered before.
func (s *sharding) checkUndelivered(ctx context.Context) error {
	v := s.ledgerVersion()
	if !v.Committed() {
		return nil
	}
	complete, err := s.completeMark(ctx)
	if err != nil {
		return err
	}
	delivered := complete > v.Cutover
	if !delivered {
		if delivered, err = s.hasDeliveredSince(ctx, v.Proposed); err != nil {
			return err
		}
	}
	if delivered {
		return s.unlessOvertaken(ctx, s.forgotten(s.Names.Detections()))
	}
	return nil
}

// hasDeliveredSince looks at all detections from a wall time on, since the last may be those of a version that drains.
func (s *sharding) hasDeliveredSince(ctx context.Context, millis int64) (found bool, _ error) {
	span, err := s.spanSince(ctx, s.Names.Detections(), millis)
	if err != nil {
		return false, err
	}
	err = s.Read(ctx, span, func(record *kafka.Record) error {
		_, _, own := s.ownStamp(record)
		found = found || own
		return nil
	})
	return found, err
}
