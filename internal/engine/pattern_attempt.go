package engine

import (
	"cmp"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// attempt is one try at matching a node. It reports to its parent each time that it matches, and once if it
// can match no more. Its state can still be read after it has stopped, until the end of the turn.
type attempt struct {
	node *patternNode
	p    place
}

func (a attempt) state() *attemptState   { return a.node.state.In(a.p.at) }
func (a attempt) head() *attemptHead     { return a.node.head.In(a.p.at) }
func (a attempt) memory() *attemptMemory { return a.node.memory.In(a.p.at) }
func (a attempt) isLive() bool           { return a.state().live }
func (a attempt) tags() row              { return a.head().tags }
func (a attempt) ownFrame() *frame       { return a.frame(a.tags()) }
func (a attempt) fault(err error)        { a.p.fault(a.node.pattern.statement, err) }

func (a attempt) frame(tags row) *frame {
	f := &a.p.frame
	f.part = a.head().part
	f.tags = tags
	return f
}

func (a attempt) matches() []operandMatch {
	if a.node.memory == nil {
		return nil
	}
	m := a.memory()
	if m.hasOnly {
		return arena.One(&m.only)
	}
	return m.matches.Items(&a.p.Arena)
}

func (a attempt) remember(match operandMatch) {
	a.p.Hold(match.tags)
	a.p.Items++
	m := a.memory()
	if m.hasOnly {
		m.hasOnly = false
		m.matches.Push(&a.p.Arena, m.only)
	}
	if m.matches.Len() > 0 {
		m.matches.Push(&a.p.Arena, match)
		return
	}
	m.only = match
	m.hasOnly = true
}

// parent is for an attempt that is not the root.
func (a attempt) parent() attempt {
	if a.node.own {
		return attempt{a.node.parent, a.p.placeOf(a.head().parent)}
	}
	return attempt{a.node.parent, a.p}
}

func (a attempt) spawnedAt(r ref) attempt {
	p := a.p.placeOf(r)
	return attempt{a.node.pattern.nodes[spawnedHead.In(p.at).node], p}
}

// firstSpawned returns the record of the oldest child that has one, or zero.
func (a attempt) firstSpawned() ref {
	if a.node.spawned == nil {
		return 0
	}
	return a.node.spawned.In(a.p.at).First
}

// children visits the live ones.
func (a attempt) children(yield func(attempt) bool) {
	for _, node := range a.node.inPlace {
		if child := (attempt{node, a.p}); child.isLive() && !yield(child) {
			return
		}
	}
	for next := a.firstSpawned(); next != 0 && yield(a.spawnedAt(next)); {
		next = spawnedLinks.Next(&a.p.Arena, next)
	}
}

func (a attempt) hasChildren() bool {
	for range a.children {
		return true
	}
	return false
}

// child adds an attempt at an operand, which the caller must start.
func (a attempt) child(operand int, tags row) attempt {
	node := a.node.children[operand]
	child := attempt{node, a.p}
	if node.own {
		child.p.at = a.p.New(node.layout.Words())
		*child.head() = attemptHead{parent: a.p.at.Ref, part: a.head().part, tags: a.p.Hold(tags), node: node.number}
		spawnedLinks.Push(&a.p.Arena, a.node.spawned.In(a.p.at), child.p.at.Ref)
		a.p.Items++
		a.countWaiting(operand, 1)
	}
	*child.state() = attemptState{live: true}
	child.follow(a.state().trail)
	return child
}

func (a attempt) countWaiting(operand int, change int64) {
	if a.node.waiting != nil {
		*a.node.waiting[operand-1].In(a.p.at) += change
	}
}

// stop ends the attempt and all below it, silently.
func (a attempt) stop() {
	node, state := a.node, a.state()
	if !state.live {
		return
	}
	state.live = false
	for _, child := range node.inPlace {
		if child.state.In(a.p.at).live {
			attempt{child, a.p}.stop()
		}
	}
	for first := a.firstSpawned(); first != 0; first = a.firstSpawned() {
		a.spawnedAt(first).stop()
	}
	if node.filter != nil {
		node.filter.cancel(a.p)
	}
	if a.p.engine.retirement != nil {
		a.p.engine.open -= a.marks()
	}
	if node.timer != nil || node.memory != nil || node.seen != nil {
		a.forget()
	}
	if node.own {
		parent := a.parent()
		spawnedLinks.Remove(&a.p.Arena, parent.node.spawned.In(parent.p.at), a.p.at.Ref)
		parent.countWaiting(node.operand, -1)
		a.p.Drop(a.tags())
		a.p.Items--
		a.p.Free(a.p.at.Ref, node.layout.Words())
	}
}

// forget gives up the attempt's timer, and all that it remembers.
func (a attempt) forget() {
	a.node.timer.cancel(a.p)
	if a.node.memory != nil {
		for _, match := range a.matches() {
			a.p.Drop(match.tags)
			a.p.Items--
		}
		a.memory().matches.Clear(&a.p.Arena)
		*a.memory() = attemptMemory{}
	}
	for a.hasSeen() {
		a.node.seen.Remove(&a.p.Arena, a.p.At(a.node.seen.First(a.p.at)))
	}
}

func (a attempt) hasSeen() bool { return a.node.seen != nil && a.node.seen.Len(a.p.at) > 0 }

// succeed reports a match. If it is the last, the attempt stops first.
func (a attempt) succeed(tags row, t trail, last bool) {
	if !a.isLive() {
		return
	}
	if last {
		a.stop()
	}
	t |= a.state().trail
	if a.node.parent == nil {
		a.node.pattern.matched(a.p, tags, t)
	} else {
		a.parent().childMatched(a, tags, t)
	}
}

func (a attempt) fail() {
	if !a.isLive() {
		return
	}
	a.stop()
	if a.node.parent != nil {
		a.parent().childFailed()
	}
}

// fresh reports whether the attempt is as it was when it started, and would start so again at any time.
func (a attempt) fresh() bool {
	node := a.node
	expected := len(node.children)
	switch node.Kind {
	case ir.PatternFollowedBy:
		return a.firstSpawned() == 0 && attempt{node.children[0], a.p}.isFresh()
	case ir.PatternObserver, ir.PatternGuard, ir.PatternInterval:
		return false
	}
	if node.timer.isRunning(a.p) || a.hasSeen() || node.memory != nil && a.memory().count+int64(len(a.matches())) > 0 {
		return false
	}
	for child := range a.children {
		expected--
		if expected < 0 || !child.fresh() {
			return false
		}
	}
	return expected == 0
}

func (a attempt) isFresh() bool { return a.isLive() && a.fresh() }

// transfer stores every part, also those that the node has no use for.
func (a attempt) transfer(t *transfer) {
	event.Int(t.Codec, &a.state().trail)
	a.node.filter.transfer(t, a.p)
	a.node.timer.transfer(t, a.p)
	if a.node.schedule != nil {
		a.node.schedule.transfer(t, a.p)
	}
	if t.Flag(a.node.memory != nil) {
		a.transferMemory(t)
	}
	if t.Flag(a.node.seen != nil) {
		a.transferSeen(t)
	}
	if t.Loading() {
		for t.Flag(false) {
			a.transferChild(t, attempt{})
		}
		return
	}
	for child := range a.children {
		switch {
		case a.node.parent != nil || child.node.operand == 0:
			t.Flag(true)
			a.transferChild(t, child)
		case t.sieve.keepsAttempt(child):
			t.Flag(true)
			t.unsieved(func() { a.transferChild(t, child) })
		}
	}
	t.Flag(false)
}

func (a attempt) transferSeen(t *transfer) {
	seenAt := a.node.seenAt
	contents := func(key place) { event.Int(t.Codec, seenAt.In(key.at)) }
	if t.merger == nil {
		t.sievedFamily(a.node.seen, a.p, isTextKey(a.node.Args), contents)
		return
	}
	t.mergeFamily(a.node.seen, a.p, contents, func(key, spare place) {
		*seenAt.In(key.at) = max(*seenAt.In(key.at), *seenAt.In(spare.at))
	})
	sortFamily(a.p, a.node.seen, func(x, y record) int { return cmp.Compare(*seenAt.In(x), *seenAt.In(y)) })
}

func (a attempt) transferChild(t *transfer, child attempt) {
	var operand int
	tags := a.tags()
	if !t.Loading() {
		operand = child.node.operand
		tags = child.tags()
	}
	event.Int(t.Codec, &operand)
	if t.Flag(tags != a.tags()) {
		tags = t.passingRow(tags)
	}
	if t.Loading() {
		child = a.child(operand, tags)
	}
	child.transfer(t)
}

func (a attempt) transferMemory(t *transfer) {
	event.Int(t.Codec, &a.memory().count)
	event.Int(t.Codec, &a.memory().started)
	for i := range t.Len(len(a.matches())) {
		var match operandMatch
		if !t.Loading() {
			match = a.matches()[i]
		}
		event.Int(t.Codec, &match.operand)
		event.Int(t.Codec, &match.trail)
		match.tags = t.passingRow(match.tags)
		if t.Loading() {
			a.remember(match)
		}
	}
}
