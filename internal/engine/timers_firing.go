package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// fireTimers moves the clock to a time. What the timers of that last instant insert is left in the queue.
func (e *Engine) fireTimers(until int64) {
	for {
		if !e.queue.empty() {
			e.settle(nil)
		}
		if !e.timers.anyBy(until) || e.firstLineBy(until) == nil || e.err != nil {
			break
		}
		e.fireInstant(e.timers.lines[0].due)
		if e.now == until {
			return
		}
	}
	e.now = until
}

// fireInstant takes the time of the first line.
func (e *Engine) fireInstant(now int64) {
	if r := e.retirement; r != nil && now > r.at {
		e.passCutover()
	}
	e.now = now
	e.begin(&event.Stamp{Time: now})
	for more := true; more && e.err == nil; more = e.timers.anyBy(now) && e.firstLineBy(now) != nil {
		s, u := e.timers.lines[0].site.statement, e.timers.lines[0].unit
		due := e.takeDue(s)
		for i := 0; i < len(due) && e.err == nil && !u.dormant; i++ {
			u.fireAlarm(&due[i])
		}
		u.finish(s)
	}
	e.endStep()
}

// firing is an alarm that is due. The ticket tells if it has been cancelled since.
type firing struct {
	site   *timerSite
	owner  record
	ticket uint64
}

// takeDue takes a statement's nodes of this instant out of their lines, and returns their alarms in order.
func (e *Engine) takeDue(s *statement) []firing {
	q := &e.timers
	q.firing = q.firing[:0]
	e.takeFromFirstLine()
	for q.anyBy(e.now) && e.firstLineBy(e.now) != nil && q.lines[0].site.statement == s {
		e.takeFromFirstLine()
	}
	if len(q.firing) > 1 && (s.keys == nil || !s.keys.timersCommute || e.options.Listen != nil) {
		slices.SortFunc(q.firing, func(a, b firing) int {
			return cmp.Or(cmp.Compare(a.site.class, b.site.class), cmp.Compare(a.ticket, b.ticket))
		})
	}
	return q.firing
}

func (e *Engine) takeFromFirstLine() {
	q := &e.timers
	l := &q.lines[0]
	u, site := l.unit, l.site
	open := &u.lines[site.number]
	node, due, ok := l.first(), e.now, true
	for ; ok && due == e.now; due, ok = l.dueOf(node) {
		owner := site.ownerOf(u, node)
		q.firing = append(q.firing, firing{site, owner, site.alarm.In(owner).ticket})
		if site.rows != nil {
			*site.rows.taken.In(owner)++
		}
		open.forget(node)
		node = u.Shift(l.head, node)
	}
	e.moveFirstLine(due, ok)
}

func (u *unit) fireAlarm(f *firing) {
	site := f.site
	if u.isLarge {
		u.fetchAhead(site)
	}
	p, a := place{u, f.owner}, site.alarm.In(f.owner)
	if a.ticket != f.ticket {
		return
	}
	u.step.class = site.class
	u.origin = a.origin
	u.kept = rows.None
	if a.ticket&recurs == 0 {
		u.step.awaitedAt = u.now()
	}
	if keys := site.statement.keys; keys != nil {
		keys.touch(u, u.At(a.key))
	}
	site.disarm(p)
	site.fire(p)
}

// fullLead is how many nodes before its turn the memory for one is fetched.
const fullLead = 24

// fetchAhead follows a node that has been taken. It moves on by one node, or by two until it is far enough ahead.
func (u *unit) fetchAhead(site *timerSite) {
	open := &u.lines[site.number]
	u.fetchNode(site, open)
	if open.lead < fullLead {
		open.lead++
		u.fetchNode(site, open)
	}
	u.engine.fetchers.timers.Step()
}

// fetchNode asks for what the node ahead leads to, and for the node after it.
func (u *unit) fetchNode(site *timerSite, open *openLine) {
	fetcher, node := &u.engine.fetchers.timers, cmp.Or(open.ahead, open.head)
	if !node.Exists() {
		return
	}
	next := u.After(node)
	if next.Ref == open.head.Ref {
		open.lead = 0
		return
	}
	open.ahead = next
	arena.AtOnce(next) // it names the one after it, which the next call needs
	fetcher.Record(&u.Arena, next.Inner(-site.nodeAt).Ref, site.nodes)
}
