package engine

import (
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

func (l *limiter) update(p place, c *change) {
	s := l.selector
	if !l.Limited() {
		if entered, left := s.process(p, c); l.opens(p, len(entered)) {
			s.release(p, entered, left)
		}
		return
	}
	counts := l.opens(p, s.arrivals(c.in))
	switch mode := l.Mode; {
	case mode == ir.OutputSnapshot:
		s.absorb(p, c)
	case mode == ir.OutputFirst && !counts:
		l.catchUp(p)
		s.absorb(p, c)
	case !counts && !s.Aggregated() && (mode == ir.OutputDefault || s.OrderBy != nil):
		// The rows from before `output after` are dropped.
	case l.perGroup:
		l.passFirstOfGroups(p, c)
		return
	case mode == ir.OutputFirst:
		counts = l.passFirst(p, c)
	case mode == ir.OutputDefault:
		l.holdChange(p, c)
	case l.readsLate:
		l.holdForLater(p, c)
	default:
		l.keepRows(p, c)
	}
	if counts {
		l.count(p, int64(s.arrivals(c.in)), int64(s.arrivals(c.out)))
	}
}

// keepRows applies a change under `output all` or `output last`.
func (l *limiter) keepRows(p place, c *change) {
	s := l.selector
	switch {
	case l.Mode == ir.OutputLast && s.perGroup:
		l.keepLastGroups(p, c)
	case l.Mode == ir.OutputLast:
		l.keepLast(p, c)
	case s.perGroup && s.GroupBy != nil:
		l.keepAllGroups(p, c)
	default:
		l.keepAll(p, c)
	}
}

func (l *limiter) keepLast(p place, c *change) {
	entered, left := l.selector.process(p, c)
	for side, all := range (resultLists{entered, left}) {
		for _, r := range all {
			held := &l.heldGroup(p, r.group).results
			held.drop(p.unit, side)
			held.add(p.unit, side, r)
		}
	}
}

// keepLastGroups notes the groups that have changed. A group's rows have its values from before and after the interval.
func (l *limiter) keepLastGroups(p place, c *change) {
	s := l.selector
	l.keepFirstLeft(p, s.processLeaving(p, c), s.GroupBy != nil)
	for _, changed := range s.changed {
		l.noteChanged(p, changed.group, p.keepTuple(s.sampleOf(c, changed)))
	}
}

func (l *limiter) noteChanged(p place, group ref, sample row) {
	g := l.heldGroup(p, group)
	if !g.changed && l.selector.statement.Unit.Combines {
		l.noteFirstChange(p, g, sample)
	}
	p.Replace(&g.sample, sample)
	g.changed = true
}

func (l *limiter) keepFirstLeft(p place, left []result, onlyUnchanged bool) {
	for _, r := range left {
		g := l.heldGroup(p, r.group)
		if len(g.results.get(p.unit)[leaving]) == 0 && (!onlyUnchanged || !g.changed) {
			g.results.add(p.unit, leaving, r)
		}
	}
}

func (l *limiter) keepAll(p place, c *change) {
	s, held := l.selector, &l.state.In(p.at).results
	s.compute(p, c)
	if s.GroupBy != nil {
		l.noteLatestEvents(p, c)
	}
	s.settle(p)
	held.add(p.unit, entering, s.entered...)
	held.add(p.unit, leaving, s.left...)
}

// keepAllGroups keeps the remove row of each group. Its other row is computed at the release.
func (l *limiter) keepAllGroups(p place, c *change) {
	s := l.selector
	l.keepOldRows(p)
	l.keepFirstLeft(p, s.processLeaving(p, c), s.OrderBy != nil)
	for i, group := range s.rowGroups {
		g := l.heldGroup(p, group)
		g.changed = true
		if tuple, sign := c.at(i); sign > 0 || g.sample == rows.None {
			p.Replace(&g.sample, p.keepTuple(tuple))
		}
	}
}

// keepOldRows gives every group its remove row, before the first change of an interval.
func (l *limiter) keepOldRows(p place) {
	state := l.state.In(p.at)
	if !l.selector.wantsLeft || state.begun {
		return
	}
	state.begun = true
	for at := range l.groups.All(&p.Arena, p.at) {
		if g := l.group.In(at); !g.changed {
			var old []result
			l.addRowOf(p, at, &old, true)
			g.results.drop(p.unit, leaving)
			g.results.add(p.unit, leaving, old...)
		}
	}
}

// addRowOf computes the row of a held group, with its present aggregates.
func (l *limiter) addRowOf(p place, held record, to *[]result, isLeaving bool) {
	s := l.selector
	group := s.grouping.peek(p, l.groups.Key(held))
	s.add(to, s.at(p, p.tupleAt(&l.group.In(held).sample), isLeaving), group.Ref)
}

// noteLatestEvents remembers the event that stands for each group in an interval that brings it no row.
// As in Esper, events that leave together add that event's row at once, unless the rows are ordered.
func (l *limiter) noteLatestEvents(p place, c *change) {
	s := l.selector
	repeated := map[ref]bool{}
	for i, group := range s.rowGroups {
		g := l.heldGroup(p, group)
		switch tuple, sign := c.at(i); {
		case sign > 0 || g.sample == rows.None:
			p.Replace(&g.sample, p.keepTuple(tuple))
			g.changed = true
		case s.OrderBy == nil && !repeated[group]:
			repeated[group] = true
			g.changed = true
			s.add(&s.entered, s.at(p, p.tupleAt(&g.sample), false), group)
		}
	}
}

// release delivers the rows of the interval that ends now.
func (l *limiter) release(p place) {
	s := l.selector
	switch l.Mode {
	case ir.OutputSnapshot:
		s.release(p, s.current(p), nil)
		return
	case ir.OutputFirst:
		l.state.In(p.at).begun = false
		return
	}
	state := l.state.In(p.at)
	if l.Mode != ir.OutputDefault {
		l.takeChanges(p, l.keepRows)
	}
	hadChanges := state.changes.Len() > 0
	all := state.results.take(p.unit)
	switch l.Mode {
	case ir.OutputLast:
		l.addLastOfGroups(p, &all)
	case ir.OutputAll:
		l.addAllGroups(p, &all)
	default:
		l.takeChanges(p, func(p place, c *change) {
			if !s.singly || c.len() != 1 {
				all.append(s.process(p, c))
			} else if tuple, sign := c.at(0); s.processSingle(p, p.atSingle(tuple[0], sign < 0), true) {
				all.append(s.entered, s.left)
			}
		})
	}
	if s.perGroup && s.GroupBy == nil && !hadChanges {
		l.fillInTotals(p, &all)
	}
	s.release(p, all[entering], all[leaving])
}

func (lists *resultLists) append(entered, left []result) {
	if len(entered)+len(left) > 0 {
		*lists = resultLists{append(lists[entering], entered...), append(lists[leaving], left...)}
	}
}

func (l *limiter) addLastOfGroups(p place, all *resultLists) {
	for at := range l.groups.All(&p.Arena, p.at) {
		g := l.group.In(at)
		before := len(all[entering])
		if g.changed {
			l.addRowOf(p, at, &all[entering], false)
		}
		if g.since != rows.None && len(all[entering]) > before {
			all[entering][before].origin = g.since
		}
		held := g.results.get(p.unit)
		all.append(held[entering], held[leaving])
		l.forgetGroup(p, at)
	}
}

// addAllGroups adds a row for each group ever seen that has none yet.
func (l *limiter) addAllGroups(p place, all *resultLists) {
	s := l.selector
	if s.perGroup {
		l.keepOldRows(p)
	}
	for at := range l.groups.All(&p.Arena, p.at) {
		g := l.group.In(at)
		if s.perGroup || !g.changed {
			l.addRowOf(p, at, &all[entering], false)
		}
		held := g.results.take(p.unit)
		all.append(held[entering], held[leaving])
		g.changed = false
	}
	l.state.In(p.at).begun = false
}

// fillInTotals gives a query that selects only aggregates their current values, if the interval has brought no rows.
// As in Esper, that is decided for entering and leaving rows apart, unless they are ordered.
func (l *limiter) fillInTotals(p place, all *resultLists) {
	s := l.selector
	if s.OrderBy != nil && len(all[entering])+len(all[leaving]) > 0 {
		return
	}
	totals := s.grouping.peek(p, "")
	for side := range all {
		if len(all[side]) == 0 {
			s.add(&all[side], s.at(p, s.noRow, side == leaving), totals.Ref)
		}
	}
}
