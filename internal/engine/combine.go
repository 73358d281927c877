package engine

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// A unit that Combines reports on all its groups at once. Each of its homes gives the rows of its own groups, each
// with its Place, and someone else merges them. All homes must report at the same times.

// StartReports starts the period of a unit that Combines, as an event with this stamp would. It does nothing if that has started.
func (e *Engine) StartReports(source *ir.Unit, stamp *event.Stamp) error {
	e.catchUp(stamp)
	if u := e.unitOf(source); u != nil && !u.dormant && e.err == nil {
		u.startReports()
	}
	return e.err
}

func (u *unit) startReports() {
	s := u.plan.statements[0]
	s.limiter().startTimer(u.top(s))
	u.changes.any = true
}

// placesRows reports whether the statement's rows are merged with those of other engines.
func (s *statement) placesRows(e *Engine) bool { return e.options.Home && s.Unit.Combines }

// noteFirstChange keeps where a group stands under `output last`, which gives them in the order of their first changes.
func (l *limiter) noteFirstChange(p place, g *heldGroup, changed row) {
	s := l.selector.statement
	stamp := p.stampOf(changed)
	if p.step.class != noTimer {
		stamp = p.step.cause.Child(event.Hop{Step: s.TimerRank, Class: byte(p.step.class), Origin: stamp})
	}
	g.since = p.Hold(p.bareRow(&stamp))
}

// placeUnplaced gives a place before all others to the changed groups of a state that was kept without places.
func (l *limiter) placeUnplaced(p place) {
	stamp := event.Stamp{Time: event.MinTime}
	for at := range l.groups.All(&p.Arena, p.at) {
		if g := l.group.In(at); g.changed && g.since == rows.None {
			g.since = p.Hold(p.bareRow(&stamp))
			stamp.Rank++
		}
	}
}

func (u *unit) placeOfRow(r *result) *ir.Place {
	origin := u.stampOf(r.origin)
	origin.Path = strings.Clone(origin.Path) // it lies in the heap
	return &ir.Place{Order: slices.Clone(r.order), Origin: origin}
}

// restoreOrder sorts what a merge has put one after the other, where the order decides that of the rows.
func (s *selector) restoreOrder(p place) {
	if head := s.grouping.head; s.keepsSamples {
		sortFamily(p, s.grouping.groups, func(a, b record) int { return p.compareOrigins(head.In(a).sample, head.In(b).sample) })
	}
	if l := s.limiter; l.Mode == ir.OutputLast {
		sortFamily(p, l.groups, func(a, b record) int { return p.compareOrigins(l.group.In(a).since, l.group.In(b).since) })
	}
}
