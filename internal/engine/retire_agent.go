package engine

import (
	"slices"

	"insitu/internal/base/ir"
)

func spansEnd(spans *ir.Spans) bool { return spans.Lifetime > 0 || len(spans.Terminators) > 0 }

func (a *agent) markOpen(u *unit) {
	if a.lanes == nil {
		return
	}
	a.statement.tops(u, func(top place) {
		for lane := range a.lanes.members.All(&u.Arena, top.at) {
			a.markLane(place{u, lane})
		}
	})
	if r := u.engine.retirement; a.Period > 0 && len(a.spans) > 1 {
		// A new key may combine spans that have no window yet, and so get windows that began in the past.
		r.holdUntil(r.at + a.Duration)
	}
}

func (a *agent) markLane(lane place) {
	e := lane.engine
	for _, span := range a.spansOf(lane) {
		state := a.spanAt(lane.unit, span)
		plan := a.spans[state.plan]
		// A span that the clock begins at the cutover itself is the next version's.
		state.marked = state.start < e.retirement.at || slices.ContainsFunc(plan.Initiators, func(i *ir.Initiator) bool { return i.Filter != nil })
		if state.marked && plan.holdsOpen() {
			e.open++
		}
	}
	a.eachWindow(lane, func(window place) {
		if a.isFinishing(window) {
			e.open++
		}
	})
}

// holdsOpen reports whether a copy of a span, if that is marked, can give a new key a finishing window.
func (p *spansPlan) holdsOpen() bool { return p.agent.Period == 0 && spansEnd(p.Spans) }

// isFinishing reports whether the window began before the cutover, and has an end.
func (a *agent) isFinishing(window place) bool {
	switch {
	case !window.of(a.statement).draining:
		return false
	case a.Period > 0:
		return a.window.In(window.at).start < window.engine.retirement.at
	}
	isUnmarked := func(span ref) bool { return !a.spanAt(window.unit, span).marked }
	return !slices.ContainsFunc(a.spansIn(a.overlapOf(window)), isUnmarked) && slices.ContainsFunc(a.spans, (*spansPlan).holdsOpen)
}
