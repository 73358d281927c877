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

// heldGroup is what an output clause knows of a group, which it may outlive.
type heldGroup struct {
	key           string
	serial        uint64
	sample        []*event.Event
	changed       bool
	entered, left []row // at most one each
	// output first: when the group's next row may pass, or how many must go by first.
	next int64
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
	switch open := l.opens(in.len()); {
	case !open:
		s.process(in, out)
		return
	case !l.plan.Limited():
		s.release(s.process(in, out))
		return
	}
	switch l.plan.Mode {
	case ir.OutputSnapshot:
		s.process(in, out)
	case ir.OutputFirst:
		if !l.passFirst(s.process(in, out)) {
			return
		}
	case ir.OutputLast:
		l.keepLast(s.process(in, out))
	case ir.OutputAll:
		l.keepAll(in, out)
	default:
		l.held.changes = append(l.held.changes, change{tuples{slices.Clone(in.events), in.width}, tuples{slices.Clone(out.events), out.width}})
		l.hold(in.len() + out.len())
	}
	l.count(in.len(), out.len())
}

// passFirst releases the rows if they are the first of their interval. It reports whether the change counts towards the interval.
func (l *limiter) passFirst(entered, left []row) bool {
	if l.perGroup() {
		verdicts := map[string]bool{}
		waits := func(r row) bool {
			passes, judged := verdicts[r.group]
			if !judged {
				passes = l.groupMayPass(l.group(r.group))
				verdicts[r.group] = passes
			}
			return !passes
		}
		l.selector.release(slices.DeleteFunc(entered, waits), slices.DeleteFunc(left, waits))
		return false
	}
	if l.held.passed {
		return true
	}
	if l.held.passed = len(entered)+len(left) > 0 || l.selector.plan.having == nil; l.held.passed {
		l.selector.release(entered, left)
	}
	return l.held.passed
}

func (l *limiter) groupMayPass(g *heldGroup) bool {
	switch plan := l.plan; {
	case plan.events != nil:
		if g.next > 0 {
			g.next--
			return false
		}
		g.next = plan.events.long(l.frame(), 1) - 1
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

func (l *limiter) keepLast(entered, left []row) {
	for _, r := range entered {
		g := l.group(r.group)
		g.entered = append(g.entered[:0], r)
	}
	for _, r := range left {
		// A group's remove row has its values from before the interval.
		if g := l.group(r.group); len(g.left) == 0 || !l.selector.plan.perGroup {
			g.left = append(g.left[:0], r)
		}
	}
}

func (l *limiter) keepAll(in, out tuples) {
	s := l.selector
	entered, left := s.process(in, out)
	if s.plan.GroupBy != nil {
		for i, changed := range s.plan.rowGroups {
			g := l.group(changed.key)
			if i < in.len() {
				g.sample, g.changed = slices.Clone(in.at(i)), true
			} else if g.sample == nil {
				g.sample = slices.Clone(out.at(i - in.len()))
			}
		}
		if s.plan.perGroup {
			l.keepLast(nil, left)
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
	switch l.plan.Mode {
	case ir.OutputSnapshot:
		return s.current(), nil
	case ir.OutputFirst:
		held.passed = false
		return nil, nil
	case ir.OutputLast:
		for _, g := range l.heldGroups() {
			entered, left = append(entered, g.entered...), append(left, g.left...)
		}
		l.forgetGroups()
	case ir.OutputAll:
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
		if left = append(left, g.left...); s.plan.perGroup && len(g.left) == 0 {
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
	})
}

func transferRows(c *event.Codec, rows *[]row) {
	event.Slice(c, rows, func(r *row) {
		c.Event(&r.Event)
		c.Values(&r.order)
	})
}
