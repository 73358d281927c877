package fragment

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// Corrections are made beside the live work, so a lane's mark runs ahead of them. While any is owed, by the writer or by a task
// before it, the lane's blocks say so. A task that may have to write amendments keeps its last millisecond open for them.

// corrected returns the mark within which the lane has brought all amendments, or event.Forever if none is owed.
func (l *lane) corrected() int64 {
	if l.cursor.Mark == event.Forever {
		return event.Forever
	}
	mark := l.arrears
	for _, block := range l.blocks {
		mark = min(mark, block.corrected)
	}
	return mark
}

func (in *inputs) corrected() int64 {
	mark := event.Forever
	for _, l := range in.lanes {
		mark = min(mark, l.corrected())
	}
	return mark
}

func (in *inputs) transferPast(c *event.Codec) {
	event.Int(c, &in.recalled)
	for _, l := range in.lanes {
		event.Int(c, &l.arrears)
		c.Bool(&l.drained)
	}
	for _, t := range in.testators {
		event.Int(c, &t.next)
		event.Int(c, &t.heard)
	}
}

// isBack reports whether a shard that has restarted has all the blocks again that it had at its mark.
func (s *shard) isBack() bool { return s.reach() >= s.mark }

// noteArrears leaves those of the last commit in force until the shard has got there again.
func (s *shard) noteArrears() {
	c, corrects := s.core.(*corrector)
	if s.plan.CorrectWithin > 0 && s.isBack() && (!corrects || c.committed == nil) {
		s.out.owe(s.arrears())
	}
}

// arrears returns what the shard owes, or waits for.
func (s *shard) arrears() []wire.Arrears {
	a := wire.Arrears{Within: s.corrected()}
	if c, corrects := s.core.(*corrector); corrects {
		a = c.arrears()
		own := min(a.Within, s.awaitedCodicils(s.life))
		a.Held = own < event.Forever && s.out.isOpenAt(max(s.mark, s.floor))
		a.Within = min(own, s.corrected())
	}
	if a.Within == event.Forever {
		return nil
	}
	return []wire.Arrears{a}
}

func isHeld(arrears []wire.Arrears) bool { return len(arrears) > 0 && arrears[0].Held }

// isOpenAt reports whether amendments can still be written at a mark.
func (o *outputs) isOpenAt(mark int64) bool {
	return mark > o.committed || mark == o.committed && o.held
}

// owe has the next blocks carry some arrears.
func (o *outputs) owe(arrears []wire.Arrears) {
	o.arrears = arrears
	for _, lane := range o.lanes {
		lane.Arrears = arrears
	}
}

// A tidings is what a lane's reader may be waiting to hear, besides a mark.
type tidings struct {
	corrected     int64
	held, drained bool
}

func (l *outLane) tidings() tidings {
	return tidings{wire.CorrectedBy(event.Forever, l.Arrears), isHeld(l.Arrears), l.Drained}
}

// hasTidings leaves out that arrears have begun, which any later block will tell in time.
func (l *outLane) hasTidings() bool {
	now := l.tidings()
	return now.corrected > l.told.corrected || l.told.held && !now.held || now.drained && !l.told.drained
}

// collectsMore reports whether the task is a collector whose shards may still publish something after the cutover.
func (s *shard) collectsMore() bool {
	isOpen := func(l *lane) bool { return !l.drained && l.cursor.Mark != event.Forever }
	return s.isCollector() && !s.halted() && slices.ContainsFunc(s.lanes, isOpen)
}
