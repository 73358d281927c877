package engine

import (
	"cmp"
	"slices"

	"insitu/internal/engine/arena"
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
	head record
	site *timerSite
	unit *unit
}

// openLine is the line that the timers of a site join.
type openLine struct {
	head record
	// ahead is the last node for which memory has been fetched, if there is one. About lead nodes are due before it.
	ahead record
	lead  int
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
	node        record
	time, delay int64
}

// lineUp takes a node that has its time.
func (u *unit) lineUp(site *timerSite, node record, delay int64) {
	open, time := u.lines[site.number].head, *site.time.In(node)
	head := arena.As[lineHead](open)
	if !open.Exists() || time < head.last || head.delay != delay || u.engine.loading {
		u.beginLine(site, node, delay)
		return
	}
	head.last = time
	u.JoinRing(node, open)
}

func (u *unit) beginLine(site *timerSite, node record, delay int64) {
	e, time := u.engine, *site.time.In(node)
	if e.loading {
		e.timers.loaded = append(e.timers.loaded, loadedNode{site, node, time, delay})
		return
	}
	e.purgeLines()
	head := u.New(lineHeadWords)
	*arena.As[lineHead](head) = lineHead{last: time, delay: delay}
	u.StartRing(head)
	u.JoinRing(node, head)
	u.lines[site.number] = openLine{head: head}
	e.timers.push(line{time + delay, int32(site.statement.TimerRank), head, site, u})
}

// leaveLine does nothing for a node that is in none.
func (u *unit) leaveLine(site *timerSite, node record) {
	u.lines[site.number].forget(node)
	u.LeaveRing(node)
}

func (l *openLine) forget(node record) {
	if l.ahead.Ref == node.Ref {
		*l = openLine{head: l.head}
	}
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
		e.units[n.site.statement.unit.index].lineUp(n.site, n.node, n.delay)
	}
}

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

// dueOf returns when a node of the line is due, unless it is the head.
func (l *line) dueOf(node record) (due int64, ok bool) {
	if node.Ref == l.head.Ref {
		return 0, false
	}
	return *l.site.time.In(node) + arena.As[lineHead](l.head).delay, true
}

func (l *line) first() record { return l.unit.After(l.head) }

// firstLineBy returns the line with the first node, if that is due by a time.
func (e *Engine) firstLineBy(time int64) *line {
	q := &e.timers
	for q.anyBy(time) {
		first := &q.lines[0]
		due, ok := first.dueOf(first.first())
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
		q.lines[0].close()
		q.lines[0] = q.lines[last]
		q.lines[last] = line{}
		q.lines = q.lines[:last]
	}
	q.sink(0)
}

func (l *line) close() {
	if open := &l.unit.lines[l.site.number]; open.head == l.head {
		*open = openLine{}
	}
	l.unit.FreeNow(l.head.Ref, lineHeadWords)
}

// purgeLines keeps the lines whose nodes have all been cancelled from piling up.
func (e *Engine) purgeLines() {
	if len(e.timers.lines) < e.timers.purgeAt {
		return
	}
	e.dropLines(func(l *line) bool {
		isEmpty := l.first() == l.head
		if isEmpty {
			l.close()
		}
		return isEmpty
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
		for node := l.first(); node != l.head; node = l.unit.After(node) {
			due, _ := l.dueOf(node)
			visit(l.site, place{l.unit, l.site.ownerOf(l.unit, node)}, due)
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

// anyBy reports whether firstLineBy can find one.
func (q *timerQueue) anyBy(time int64) bool { return len(q.lines) > 0 && q.lines[0].due <= time }
