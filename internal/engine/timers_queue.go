package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// timerQueue has the nodes of all timers, in lines.
//
// Most nodes of a site come in the order in which they fall due, as they wait for equal periods. Those form one line,
// so joining and leaving take constant time. A node that is out of order begins a new line.
type timerQueue struct {
	lines   []line // a heap
	purgeAt int    // the length at which the empty lines are dropped
	firing  []firing
	loaded  []loadedNode
}

type line struct {
	// due is that of the line's first node, or earlier if that has left since.
	due  int64
	rank int32
	head ref
	site *timerSite
}

// lineHead closes the ring of a line. A node is due a delay after its time.
type lineHead struct {
	arena.Ring
	last, delay int64
}

var lineHeadWords = arena.WordsOf[lineHead]()

func (l *line) before(other *line) bool {
	return l.due < other.due || l.due == other.due && l.rank < other.rank
}

// loadedNode waits until all have been read, since they come in the order of their keys.
type loadedNode struct {
	site        *timerSite
	ring        ref
	time, delay int64
}

func (u *unit) lineUp(site *timerSite, ring ref, time, delay int64) {
	if u.engine.loading {
		u.engine.timers.loaded = append(u.engine.timers.loaded, loadedNode{site, ring, time, delay})
		return
	}
	if current := u.lines[site.number]; current != 0 {
		head := arena.As[lineHead](u.At(current))
		if head.last <= time && head.delay == delay {
			head.last = time
			u.JoinRing(ring, current)
			return
		}
	}
	u.engine.purgeLines()
	head := u.New(lineHeadWords)
	*arena.As[lineHead](head) = lineHead{last: time, delay: delay}
	u.StartRing(head.Ref)
	u.JoinRing(ring, head.Ref)
	u.lines[site.number] = head.Ref
	u.engine.timers.push(line{time + delay, int32(site.statement.TimerRank), head.Ref, site})
}

func (e *Engine) lineUpLoaded() {
	nodes := e.timers.loaded
	e.timers.loaded = nil
	slices.SortFunc(nodes, func(a, b loadedNode) int {
		if a.delay != b.delay {
			return cmp.Compare(a.delay, b.delay)
		}
		return cmp.Compare(a.time, b.time)
	})
	for _, n := range nodes {
		e.unitAt(n.site).lineUp(n.site, n.ring, n.time, n.delay)
	}
}

func (e *Engine) unitAt(site *timerSite) *unit { return e.units[site.statement.unit.index] }

// push and sink are container/heap without its calls through an interface, which a timer for each event cannot afford.
func (q *timerQueue) push(l line) {
	i := len(q.lines)
	q.lines = append(q.lines, l)
	for ; i > 0 && l.before(&q.lines[(i-1)/2]); i = (i - 1) / 2 {
		q.lines[i] = q.lines[(i-1)/2]
	}
	q.lines[i] = l
}

func (q *timerQueue) sink(i int) {
	lines := q.lines
	for child := 2*i + 1; child < len(lines); child = 2*i + 1 {
		if child+1 < len(lines) && lines[child+1].before(&lines[child]) {
			child++
		}
		if !lines[child].before(&lines[i]) {
			return
		}
		lines[i], lines[child] = lines[child], lines[i]
		i = child
	}
}

// dueOf returns when the first node of a line is due, if it has any.
func (u *unit) dueOf(l *line) (due int64, ok bool) {
	first := u.After(l.head)
	if first == l.head {
		return 0, false
	}
	return *l.site.time.Of(&u.Arena, first) + arena.As[lineHead](u.At(l.head)).delay, true
}

// firstLineBy returns the line with the first node, if that is due by a time.
func (e *Engine) firstLineBy(time int64) *line {
	q := &e.timers
	for len(q.lines) > 0 && q.lines[0].due <= time {
		first := &q.lines[0]
		due, ok := e.unitAt(first.site).dueOf(first)
		if ok && due == first.due {
			return first
		}
		e.moveFirstLine(due, ok)
	}
	return nil
}

// moveFirstLine gives the first line a later time, or drops it.
func (e *Engine) moveFirstLine(due int64, stays bool) {
	q := &e.timers
	if stays {
		q.lines[0].due = due
	} else {
		last := len(q.lines) - 1
		e.closeLine(&q.lines[0])
		q.lines[0] = q.lines[last]
		q.lines = q.lines[:last]
	}
	q.sink(0)
}

func (e *Engine) closeLine(l *line) {
	u := e.unitAt(l.site)
	if u.lines[l.site.number] == l.head {
		u.lines[l.site.number] = 0
	}
	u.FreeNow(l.head, lineHeadWords)
}

// purgeLines keeps the lines whose nodes have all been cancelled from piling up.
func (e *Engine) purgeLines() {
	if len(e.timers.lines) < e.timers.purgeAt {
		return
	}
	e.dropLines(func(l *line) bool {
		_, inUse := e.unitAt(l.site).dueOf(l)
		if !inUse {
			e.closeLine(l)
		}
		return !inUse
	})
	e.timers.purgeAt = 2*len(e.timers.lines) + 16
}

func (e *Engine) dropLines(goes func(*line) bool) {
	q := &e.timers
	q.lines = slices.DeleteFunc(q.lines, func(l line) bool { return goes(&l) })
	for i := len(q.lines)/2 - 1; i >= 0; i-- {
		q.sink(i)
	}
}

// eachNode visits every node, with the record that it belongs to.
func (e *Engine) eachNode(visit func(site *timerSite, owner place, due int64)) {
	for _, l := range e.timers.lines {
		u := e.unitAt(l.site)
		delay := arena.As[lineHead](u.At(l.head)).delay
		for node := u.After(l.head); node != l.head; node = u.After(node) {
			visit(l.site, u.placeOf(l.site.owner(u, node)), *l.site.time.Of(&u.Arena, node)+delay)
		}
	}
}

// latestTimer returns the time of the last timer that can give rows, or the present.
func (e *Engine) latestTimer() int64 {
	latest := e.now
	e.eachNode(func(site *timerSite, _ place, due int64) {
		if !site.silent {
			latest = max(latest, due)
		}
	})
	return latest
}

// fireTimers moves the clock to a time. What the timers of that last instant insert is left in the queue.
func (e *Engine) fireTimers(until int64) {
	for {
		if !e.queue.empty() {
			e.settle(nil)
		}
		next := e.firstLineBy(until)
		if next == nil || e.err != nil {
			break
		}
		due := next.due
		if r := e.retirement; r != nil && due > r.at {
			e.passCutover()
		}
		e.fireInstant(due)
		if e.now == until {
			return
		}
	}
	e.now = until
}

// fireInstant takes the time of the first line.
func (e *Engine) fireInstant(now int64) {
	e.now = now
	e.begin(&event.Stamp{Time: now})
	for next := &e.timers.lines[0]; next != nil && e.err == nil; next = e.firstLineBy(now) {
		s := next.site.statement
		u := e.units[s.unit.index]
		for _, f := range e.takeDue(u, s) {
			if e.err == nil && !u.dormant {
				u.fireAlarm(f)
			}
		}
		u.finish(s)
	}
	e.endStep()
}

// firing is an alarm that is due. The ticket tells if it has been cancelled since.
type firing struct {
	site   *timerSite
	owner  ref
	ticket uint64
}

// takeDue takes a statement's nodes of this instant out of their lines, and returns their alarms in order.
func (e *Engine) takeDue(u *unit, s *statement) []firing {
	q := &e.timers
	q.firing = q.firing[:0]
	for l := &q.lines[0]; l != nil && l.site.statement == s; l = e.firstLineBy(e.now) {
		due, ok := e.now, true
		for ; ok && due == e.now; due, ok = u.dueOf(l) {
			node := u.After(l.head)
			u.LeaveRing(node)
			q.firing = append(q.firing, firing{site: l.site, owner: l.site.owner(u, node)})
			u.fetchOwner(l)
		}
		e.moveFirstLine(due, ok)
	}
	for i := range q.firing {
		f := &q.firing[i]
		owner := u.At(f.owner)
		f.ticket = f.site.alarm.In(owner).ticket
		if f.site.taken != nil {
			*f.site.taken.In(owner)++
		}
	}
	commute := s.keys != nil && s.keys.timersCommute && e.options.Listen == nil
	if len(q.firing) > 1 && !commute {
		slices.SortFunc(q.firing, func(a, b firing) int {
			return cmp.Or(cmp.Compare(a.site.class, b.site.class), cmp.Compare(a.ticket, b.ticket))
		})
	}
	return q.firing
}

// fetchOwner asks early for what the first node of a line will need, and for the node after it.
func (u *unit) fetchOwner(l *line) {
	const usualRow = 9 // words
	if first := u.After(l.head); first != l.head && u.reported > cachedBytes {
		u.Prefetch(l.site.owner(u, first), l.site.layout.Words())
		u.Prefetch(first, usualRow)
		u.Prefetch(u.After(first), 2)
	}
}

func (u *unit) fireAlarm(f firing) {
	p := u.placeOf(f.owner)
	a := *f.site.alarm.In(p.at)
	if a.ticket != f.ticket {
		return
	}
	u.step.class = f.site.class
	u.origin = a.origin
	u.kept = rows.None
	if a.ticket&recurs == 0 {
		u.step.awaitedAt = u.now()
	}
	if keys := f.site.statement.keys; keys != nil {
		keys.touch(u, u.At(a.key))
	}
	f.site.disarm(p)
	f.site.fire(p)
}
