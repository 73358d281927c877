package fragment

import (
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Each block on a lane between sites costs its reader some hundred bytes. So such a lane gets one in each beat at most,
// and a bare mark only if an order calls for it, or else once in a rest interval. This decides when rows come, never which.

// AllMarks is the order that a lane has until its machine is given others.
var AllMarks = wire.Order{From: event.NoMark, Until: event.Forever}

// A pacer knows when a lane is to get its next block.
type pacer struct {
	plan.Pace
	orders  []wire.Order
	mark    int64     // of the last block taken
	written time.Time // when that was
}

// newPacer returns that of a lane that has had no mark, since one that was held back before a restart is still owed.
func newPacer(pace plan.Pace) pacer {
	return pacer{Pace: pace, orders: []wire.Order{AllMarks}, mark: event.NoMark}
}

// A standing is where a task is: its mark, and since when it has had that.
type standing struct {
	mark  int64
	since time.Time
}

// dueAt returns when the lane is to get a block, if the task stays where it is.
func (p *pacer) dueAt(task standing, hasData bool) time.Time {
	period := p.Beat
	if !hasData && !p.isWanted(task.mark) {
		period = max(p.Beat, plan.RestInterval)
	}
	if p.written.IsZero() || !inOneBeat(p.mark, task.mark, period) {
		return time.Time{}
	}
	// Event time may stand still, or go slower than the clock.
	overdue := p.written.Add(period + period/2)
	lulled := task.since.Add(p.Lull)
	if lulled.Before(overdue) && (hasData || p.mayBeLast(task.mark)) {
		return lulled
	}
	return overdue
}

func inOneBeat(a, b int64, beat time.Duration) bool {
	millis := beat.Milliseconds()
	return millis > 0 && a/millis == b/millis
}

func (p *pacer) isWanted(mark int64) bool {
	return slices.ContainsFunc(p.orders, func(o wire.Order) bool { return o.Wants(mark, p.mark) })
}

// mayBeLast reports whether a mark is wanted that no other need follow. While an order has further to go,
// the task has asked for more itself, so the next beat will come.
func (p *pacer) mayBeLast(mark int64) bool {
	return slices.ContainsFunc(p.orders, func(o wire.Order) bool {
		return o.Wants(mark, p.mark) && (mark >= o.Until || o == AllMarks)
	})
}

// holdsForAfar reports whether there is data for another site. No commit can leave that behind.
func (o *outputs) holdsForAfar() bool {
	return slices.ContainsFunc(o.lanes, func(lane *outLane) bool { return lane.remote && lane.Size() > 0 })
}

// due returns when there will be something to take, and false if there will not.
// Lanes within the site keep to their beats only while a commit would also cost bytes between sites.
func (o *outputs) due(task standing) (at time.Time, ok bool) {
	paced := o.holdsForAfar()
	if !paced && task.mark > o.committed {
		return time.Time{}, true
	}
	for _, lane := range o.lanes {
		own := o.standingOf(lane, task)
		hasData := lane.Size() > 0 || lane.hasTidings()
		if !hasData && lane.mark >= own.mark {
			continue
		}
		if !lane.remote && !paced {
			return time.Time{}, true
		}
		laneAt := lane.dueAt(own, hasData)
		if !ok || laneAt.Before(at) {
			at = laneAt
			ok = true
		}
	}
	return at, ok
}

// isDue reports whether the lane is to get a block in a commit that is made now.
func (l *outLane) isDue(task standing, now time.Time, hurry bool) bool {
	if l.Size() > 0 || l.Cutovers != nil || l.hasTidings() {
		return true
	}
	return l.mark < task.mark && (hurry || !l.remote || !now.Before(l.dueAt(task, false)))
}

// standingOf has the mark that a lane is to get. One that has drained, and will get no corrections either, ends.
func (o *outputs) standingOf(lane *outLane, task standing) standing {
	if lane == o.results && o.hasEnded {
		task.mark = event.Forever
	}
	return task
}

// noteDrained spares the delivery waiting for a task that has nothing more to publish.
func (o *outputs) noteDrained() {
	if o.results != nil && o.life.lingers() {
		o.results.Drained = true
	} else {
		o.hasEnded = true
	}
}
