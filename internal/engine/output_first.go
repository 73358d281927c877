package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// passFirst releases a change's rows if they are the first of their interval. It reports whether the change counts towards the interval.
func (l *limiter) passFirst(p place, c *change) bool {
	s, state := l.selector, l.state.In(p.at)
	if state.begun {
		s.absorb(p, c)
		return true
	}
	entered, left := s.process(p, c)
	state.begun = len(entered) > 0 && s.Streams != ir.RemoveStream || len(left) > 0 && s.Streams != ir.InsertStream
	if state.begun {
		s.release(p, entered, left)
	}
	return state.begun
}

// catchUp applies the changes that a stored state may hold from before `output after` was met.
func (l *limiter) catchUp(p place) {
	if l.state.In(p.at).changes.Len() > 0 {
		l.takeChanges(p, l.selector.absorb)
	}
}

// passFirstOfGroups applies a change, and releases a row for each group whose own interval lets one pass.
// A leaving event can bring that row as well as an entering one.
func (l *limiter) passFirstOfGroups(p place, c *change) {
	s := l.selector
	l.catchUp(p)
	l.beginChange(p)
	s.findGroups(p, c)
	s.entered = s.entered[:0]
	s.left = s.left[:0]
	l.passing = l.passing[:0]
	// A having clause is tested on the new aggregates; without one, the remove row has the old.
	for i, group := range s.rowGroups {
		if s.having == nil {
			l.consider(p, c, i)
		}
		tuple, sign := c.at(i)
		s.grouping.apply(p.At(group), s.at(p, tuple, sign < 0), sign)
	}
	for i := 0; s.having != nil && i < len(s.rowGroups); i++ {
		l.consider(p, c, i)
	}
	for _, g := range l.passing {
		s.add(&s.entered, s.at(p, s.sampleOf(c, g), false), g.group)
	}
	s.settle(p)
	if len(l.passing) > 0 {
		s.release(p, s.entered, s.left)
	}
}

// consider lets a tuple of a change bring its group's row, if that may pass.
func (l *limiter) consider(p place, c *change, i int) {
	s := l.selector
	tuple, sign := c.at(i)
	f := s.at(p, tuple, false)
	group := s.rowGroups[i]
	f.group = p.At(group)
	if !s.having.Passes(f) || !l.groupMayPass(p, group, sign) {
		return
	}
	if n := slices.IndexFunc(l.passing, func(g changedGroup) bool { return g.group == group }); n >= 0 {
		l.passing[n].first = int32(i)
		return
	}
	l.passing = append(l.passing, changedGroup{group, int32(i)})
	if s.perGroup {
		s.add(&s.left, s.at(p, tuple, true), group)
	}
}

// beginChange drops the groups whose interval is over, since they are like ones never seen.
// It looks again only when all that it has kept may be over, so its cost per group is constant.
func (l *limiter) beginChange(p place) {
	l.noteRelease(p)
	state := l.state.In(p.at)
	if l.events != nil || p.now() < state.reference || l.groups.Len(p.at) == 0 {
		return
	}
	for at := range l.groups.All(&p.Arena, p.at) {
		next := l.group.In(at).next
		state.reference = max(state.reference, next)
		if next <= p.now() {
			l.forgetGroup(p, at)
		}
	}
}

func (l *limiter) groupMayPass(p place, group ref, sign int64) bool {
	if l.when != nil {
		return l.meetsWhen(p)
	}
	g, f := l.heldGroup(p, group), p.over(rows.None)
	switch {
	case l.events != nil:
		if sign > 0 {
			g.counts[entering]++
		} else {
			g.counts[leaving]++
		}
		if g.next != event.NoMark && max(g.counts[entering], g.counts[leaving]) < l.events.Long(f, 1) {
			return false
		}
		g.next = p.now()
		g.counts = [2]int64{}
	case p.now() < g.next:
		return false
	case l.Cron != nil:
		g.next = nextCron(l.Cron, p.now())
	default:
		g.next = p.now() + l.period.Long(f, never)
	}
	return true
}
