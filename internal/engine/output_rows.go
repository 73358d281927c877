package engine

import (
	"cmp"
	"maps"
	"slices"

	"insitu/internal/event"
	"insitu/internal/ir"
)

// heldRows is what an output clause keeps between two releases.
type heldRows struct {
	changes       []change // not yet applied
	entered, left []row
	groups        map[string]*heldGroup
	passed        bool // output first: this interval has had its rows
	size          int
}

type change struct{ in, out tuples }

// at numbers the entering rows and then the leaving ones.
func (c change) at(i int) []*event.Event {
	if i < c.in.len() {
		return c.in.at(i)
	}
	return c.out.at(i - c.in.len())
}

// heldGroup is what an output clause knows of a group, which it may outlive.
type heldGroup struct {
	key           string
	serial        uint64
	sample        []*event.Event
	changed       bool
	entered, left []row // at most one each
	// output first: when the group's next row may pass, and the rows that have gone by since its last.
	next   int64
	counts [2]int64
}

func (l *limiter) hold(n int) {
	l.held.size += n
	l.selector.part.grow(n)
}

func (l *limiter) group(key string) *heldGroup {
	g := l.held.groups[key]
	if g == nil {
		g = &heldGroup{key: key, serial: l.selector.part.statement.engine.nextSerial(), next: event.NoMark}
		put(&l.held.groups, key, g)
		l.selector.part.grow(1)
	}
	return g
}

func (l *limiter) heldGroups() []*heldGroup {
	return slices.SortedFunc(maps.Values(l.held.groups), func(a, b *heldGroup) int { return cmp.Compare(a.serial, b.serial) })
}

func (l *limiter) forgetGroups() {
	l.selector.part.grow(-len(l.held.groups))
	l.held.groups = nil
}

func (l *limiter) update(in, out tuples) {
	s := l.selector
	if !l.plan.Limited() {
		if entered, left := s.process(in, out); l.opens(len(entered)) {
			s.release(entered, left)
		}
		return
	}
	counts := l.opens(in.len())
	switch mode := l.plan.Mode; {
	case mode == ir.OutputSnapshot || mode == ir.OutputFirst && !counts && !l.perGroup():
		s.process(in, out)
	case mode == ir.OutputDefault && !counts && !s.plan.Aggregated():
	case mode == ir.OutputFirst && !l.perGroup():
		counts = l.passFirst(s.process(in, out))
	case mode == ir.OutputLast:
		l.keepLast(in, out)
	case mode == ir.OutputAll:
		l.keepAll(in, out)
	default:
		l.held.changes = append(l.held.changes, change{tuples{slices.Clone(in.events), in.width}, tuples{slices.Clone(out.events), out.width}})
		l.hold(in.len() + out.len())
	}
	if counts && l.perGroup() {
		l.endInterval()
	} else if counts {
		l.count(in.len(), out.len())
	}
}

func (l *limiter) keepLast(in, out tuples) {
	s := l.selector
	entered, left := s.process(in, out)
	if s.plan.perGroup {
		// A group's rows have its values from before and after the interval.
		l.keepFirstLeft(left, s.plan.GroupBy != nil)
		for _, changed := range s.plan.changed {
			g := l.group(changed.key)
			g.sample, g.changed = slices.Clone(changed.sample), true
		}
		return
	}
	for _, r := range entered {
		g := l.group(r.group)
		g.entered = append(g.entered[:0], r)
	}
	for _, r := range left {
		g := l.group(r.group)
		g.left = append(g.left[:0], r)
	}
}

func (l *limiter) keepFirstLeft(left []row, onlyUnchanged bool) {
	for _, r := range left {
		if g := l.group(r.group); len(g.left) == 0 && (!onlyUnchanged || !g.changed) {
			g.left = []row{r}
		}
	}
}

func (l *limiter) keepAll(in, out tuples) {
	s := l.selector
	entered, left := s.process(in, out)
	if s.plan.GroupBy != nil {
		for i, changed := range s.plan.rowGroups {
			g := l.group(changed.key)
			switch g.changed = true; {
			case i < in.len():
				g.sample = slices.Clone(in.at(i))
			case g.sample == nil:
				g.sample = slices.Clone(out.at(i - in.len()))
			case !s.plan.perGroup:
				// A leaving event repeats the row of its group's latest event.
				entered = s.appendRow(entered, g.sample, changed, false)
			}
		}
		if s.plan.perGroup {
			l.keepFirstLeft(left, false)
			return
		}
	}
	l.held.entered, l.held.left = append(l.held.entered, entered...), append(l.held.left, left...)
	l.hold(len(entered) + len(left))
}

// takeRows returns the rows of the interval that ends now.
func (l *limiter) takeRows() (entered, left []row) {
	s, held := l.selector, &l.held
	entered, left = held.entered, held.left
	switch mode := l.plan.Mode; {
	case mode == ir.OutputSnapshot:
		return s.current(), nil
	case mode == ir.OutputFirst && !l.perGroup():
		held.passed = false
		return nil, nil
	case mode == ir.OutputFirst:
		entered, left = l.firstOfGroups(held.changes)
	case mode == ir.OutputLast:
		for _, g := range l.heldGroups() {
			if g.changed {
				entered = s.appendRow(entered, g.sample, s.groups.peek(g.key), false)
			}
			entered, left = append(entered, g.entered...), append(left, g.left...)
		}
		l.forgetGroups()
	case mode == ir.OutputAll:
		entered, left = l.appendAllGroups(entered, left)
	default:
		for _, c := range held.changes {
			in, out := s.process(c.in, c.out)
			entered, left = append(entered, in...), append(left, out...)
		}
	}
	if s.plan.perGroup && s.plan.GroupBy == nil && len(entered)+len(left) == 0 && len(held.changes) == 0 {
		all := s.groups.peek("")
		entered, left = s.appendRow(nil, s.plan.noRow, all, false), s.appendRow(nil, s.plan.noRow, all, true)
	}
	l.hold(-held.size)
	held.changes, held.entered, held.left = nil, nil, nil
	return entered, left
}

// appendAllGroups adds a row for each group ever seen that has none yet.
func (l *limiter) appendAllGroups(entered, left []row) (allEntered, allLeft []row) {
	s := l.selector
	for _, g := range l.heldGroups() {
		aggregates := s.groups.peek(g.key)
		if s.plan.perGroup || !g.changed {
			entered = s.appendRow(entered, g.sample, aggregates, false)
		}
		if left = append(left, g.left...); s.plan.perGroup && !g.changed {
			left = s.appendRow(left, g.sample, aggregates, true)
		}
		g.changed, g.left = false, nil
	}
	return entered, left
}

func (h *heldRows) transfer(c *event.Codec, width int) {
	event.Slice(c, &h.changes, func(one *change) {
		one.in.width, one.out.width = width, width
		c.Events(&one.in.events)
		c.Events(&one.out.events)
	})
	transferRows(c, &h.entered)
	transferRows(c, &h.left)
	c.Bool(&h.passed)
	event.Int(c, &h.size)
	transferMap(c, &h.groups, func(key string, entry **heldGroup) {
		if c.Loading() {
			*entry = &heldGroup{key: key}
		}
		g := *entry
		event.Int(c, &g.serial)
		if c.Flag(g.sample != nil) {
			c.Events(&g.sample)
		}
		c.Bool(&g.changed)
		transferRows(c, &g.entered)
		transferRows(c, &g.left)
		event.Int(c, &g.next)
		event.Int(c, &g.counts[ir.CountInsert])
		event.Int(c, &g.counts[ir.CountRemove])
	})
}

func transferRows(c *event.Codec, rows *[]row) {
	event.Slice(c, rows, func(r *row) {
		c.Event(&r.Event)
		c.Values(&r.order)
	})
}
