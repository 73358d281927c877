package engine

import (
	"slices"

	"insitu/internal/event"
	"insitu/internal/ir"
)

// passFirst releases the rows if they are the first of their interval. It reports whether the change counts towards the interval.
func (l *limiter) passFirst(entered, left []row) bool {
	if l.held.passed {
		return true
	}
	plan, awaited := l.selector.plan, len(entered)+len(left)
	if plan.Streams == ir.RemoveStream {
		awaited = len(left)
	}
	if l.held.passed = awaited > 0 || plan.having == nil && plan.Streams != ir.RemoveStream; l.held.passed {
		l.selector.release(entered, left)
	}
	return l.held.passed
}

// firstOfGroups applies changes, and returns a row for each group whose own interval lets one pass.
// A leaving event can bring that row as well as an entering one.
func (l *limiter) firstOfGroups(changes []change) (entered, left []row) {
	s := l.selector
	for _, c := range changes {
		changed, rowGroups := s.changedGroups(c.in, c.out)
		var passing []*group
		consider := func(row []*event.Event, g *group, entering bool) {
			f := s.at(row, false)
			if f.group = g; !s.plan.having.passes(f) || !l.groupMayPass(l.group(g.key), entering) {
				return
			}
			if g.sample = append(g.sample[:0], row...); slices.Contains(passing, g) {
				return
			}
			if passing = append(passing, g); s.plan.perGroup {
				left = s.appendRow(left, row, g, true)
			}
		}
		each := func(visit func(row []*event.Event, g *group, entering bool)) {
			for i, g := range rowGroups {
				visit(c.at(i), g, i < c.in.len())
			}
		}
		// A having clause is tested on the new aggregates; without one, the remove row has the old.
		each(func(row []*event.Event, g *group, entering bool) {
			if s.plan.having == nil {
				consider(row, g, entering)
			}
			s.groups.apply(g, s.at(row, !entering), entering)
		})
		if s.plan.having != nil {
			each(consider)
		}
		entered = s.appendGroups(entered, passing, false)
		for _, g := range changed {
			s.groups.settle(g, false)
		}
	}
	return entered, left
}

func (l *limiter) groupMayPass(g *heldGroup, entering bool) bool {
	switch plan := l.plan; {
	case plan.events != nil:
		if entering {
			g.counts[ir.CountInsert]++
		} else {
			g.counts[ir.CountRemove]++
		}
		if g.next != event.NoMark && max(g.counts[0], g.counts[1]) < plan.events.long(l.frame(), 1) {
			return false
		}
		g.next, g.counts = l.now(), [2]int64{}
	case plan.when != nil:
		passes := plan.when(l.frame())
		if passes {
			assign(plan.then, l.frame())
		}
		return passes
	case l.now() < g.next:
		return false
	case plan.Cron != nil:
		g.next = nextCron(plan.Cron, l.now())
	default:
		g.next = l.now() + plan.period.long(l.frame(), never)
	}
	return true
}
