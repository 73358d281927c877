package engine

import (
	"errors"
	"math"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/wallclock"
	"insitu/internal/engine/arena"
)

// schedule is timer:schedule: some times that lie a whole number of periods after an anchor.
type schedule struct {
	parts eval
	state arena.Part[scheduleState]
}

type scheduleState struct {
	anchor int64
	period wallclock.Period
	// next and last count periods.
	next, last int64
}

var (
	errPastSchedule  = errors.New("all times of the schedule have passed")
	errEmptySchedule = errors.New("a schedule has no date and no period above zero, so this match was dropped")
)

// schedule returns nil for nil.
func (c *compiler) schedule(source *ir.Expr, l *arena.Layout) *schedule {
	if source == nil {
		return nil
	}
	return &schedule{c.Expr(source), arena.Reserve[scheduleState](l)}
}

// begin reads the schedule, once, and returns its first time after now.
func (s *schedule) begin(p place, f *frame) (due int64, err error) {
	parts := s.parts(f).Items()
	if parts == nil {
		return 0, errEmptySchedule
	}
	repetitions, date := parts[ir.ScheduleRepetitions], parts[ir.ScheduleDate]
	state := scheduleState{anchor: p.now(), next: 1, last: 1}
	state.period = boundedPeriod(parts[ir.ScheduleMonths].Long(), parts[ir.ScheduleDays].Long(), parts[ir.ScheduleMillis].Long())
	hasPeriod := state.period != wallclock.Period{}
	if !date.IsNull() {
		state.anchor = min(max(date.Long(), event.MinTime), event.MaxTime)
	}
	switch {
	case !hasPeriod && date.IsNull():
		return 0, errEmptySchedule
	case !hasPeriod:
		state.next, state.last = 0, 0
	case !repetitions.IsNull():
		if !date.IsNull() {
			state.next = 0
		}
		state.last = state.next + repetitions.Long() - 1
		if repetitions.Long() < 0 {
			state.last = math.MaxInt64
		}
	}
	*s.state.In(p.at) = state
	return s.advance(p)
}

// advance passes over the times that are not after now, and returns the next.
func (s *schedule) advance(p place) (due int64, err error) {
	const day, longestMonth = 24 * 60 * 60 * 1000, 31
	state := s.state.In(p.at)
	period := state.period
	// No period is longer than this, apart from changes of the clock. So a stride stops short of the present.
	longest := max((period.Months*longestMonth+period.Days)*day+period.Millis, 1)
	for state.next <= state.last {
		due = p.after(state.anchor, period.Times(state.next))
		if due > p.now() {
			return due, nil
		}
		state.next += max((p.now()-due)/longest-1, 1)
	}
	return 0, errPastSchedule
}

// schedulesAgain reports whether a schedule goes on after its first time.
// As in Esper, it does under an every, and where its match is at once that of the whole pattern.
func (n *patternNode) schedulesAgain() bool {
	above := n.parent
	if above != nil && above.Kind == ir.PatternEvery {
		return true
	}
	for above != nil && above.Kind == ir.PatternOr {
		above = above.parent
	}
	return above == nil
}

func (a attempt) fireSchedule() {
	node := a.node
	due, err := node.schedule.advance(a.p)
	goesOn := err == nil && node.schedulesAgain()
	t := a.state().trail
	if goesOn {
		node.timer.set(a.p, due, node.recurring)
		// Only this time was open at a cutover, unless all of the parent was.
		if t&marked != 0 && (node.parent == nil || a.parent().state().trail&marked == 0) {
			a.state().trail &^= marked
			a.p.engine.open--
		}
	}
	a.succeed(a.ownTags(Waited), t, !goesOn)
}

func (s *schedule) transfer(t *transfer, p place) {
	state := s.state.In(p.at)
	event.Int(t.Codec, &state.anchor)
	transferPeriod(t, &state.period)
	event.Int(t.Codec, &state.next)
	event.Int(t.Codec, &state.last)
}
