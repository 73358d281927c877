package engine

import (
	"slices"

	"insitu/internal/base/ir"
)

// follow adds the trail of a match that has led to the attempt, or through it.
func (a attempt) follow(t trail) {
	state, e := a.state(), a.p.engine
	if t&^state.trail&marked != 0 && a.counts() && state.live && !e.loading {
		e.open++
	}
	state.trail |= t
}

// counts reports whether a mark on the attempt keeps its engine open. Other operators only pass on what their operands find.
func (a attempt) counts() bool { return len(a.node.children) == 0 || a.node.Kind == ir.PatternUntil }

// marks returns the attempt's share of Engine.open.
func (a attempt) marks() (n int) {
	if a.state().trail&marked != 0 && a.counts() {
		n++
	}
	for _, match := range a.matches() {
		if match.trail&marked != 0 {
			n++
		}
	}
	return n
}

// markOpen marks the partial matches that have taken an event and cannot wait for ever.
// capped says that a deadline further out ends them, and restEnds that what follows a match of a takes a bounded time.
func (a attempt) markOpen(capped, restEnds bool) {
	if a.node.Kind == ir.PatternNot {
		return
	}
	capped = capped || restEnds && a.hasDeadline()
	if capped && a.state().trail&tookEvent != 0 {
		a.follow(marked)
	}
	matches := a.matches()
	for i := 0; i < len(matches) && a.node.Kind == ir.PatternAnd; i++ {
		match := &matches[i]
		if match.trail&tookEvent != 0 && (capped || restEnds && a.endsAfter(int(match.operand))) {
			match.trail |= marked
			a.p.engine.open++
		}
	}
	for child := range a.children {
		child.markOpen(capped, restEnds && a.endsAfter(child.node.operand))
	}
}

func (a attempt) isTimed() bool { return a.node.timer.isRunning(a.p) && !a.node.timer.silent }

// hasDeadline reports whether a timer that is running ends all of the attempt.
func (a attempt) hasDeadline() bool {
	kind := a.node.Kind
	if kind != ir.PatternAnd && kind != ir.PatternOr && kind != ir.PatternUntil {
		return a.isTimed()
	}
	for child := range a.children {
		if !endsParent(a.node.PatternNode, child.node.operand) {
			continue
		}
		if kind == ir.PatternAnd {
			child.node = child.node.children[0]
		}
		if child.isTimed() {
			return true
		}
	}
	return false
}

// endsAfter reports whether the attempt takes a bounded time to pass on a match of an operand.
func (a attempt) endsAfter(operand int) bool {
	switch n := a.node; n.Kind {
	case ir.PatternFollowedBy:
		return allEnd(n.Children[operand+1:])
	case ir.PatternUntil:
		return operand == 1
	case ir.PatternFork:
		return operand >= len(n.Repeated)
	case ir.PatternAnd:
		for other := range a.children {
			if other.node.operand != operand && !other.ends() {
				return false
			}
		}
	}
	return true
}

// ends reports whether the attempt gives its last match in a bounded time.
func (a attempt) ends() bool {
	switch {
	case a.node.Kind == ir.PatternNot || a.hasDeadline():
		return true
	case !a.hasChildren() || a.node.Kind == ir.PatternEvery:
		return false
	}
	for child := range a.children {
		if !child.ends() || a.node.Kind != ir.PatternAnd && !a.endsAfter(child.node.operand) {
			return false
		}
	}
	return true
}

func isTimer(n *ir.PatternNode) bool { return n.Kind == ir.PatternInterval || n.Kind == ir.PatternAt }

// endsParent reports whether an operand is a timer that ends all of n, as in `A or timer`, `A and not timer` and `A until timer`.
func endsParent(n *ir.PatternNode, operand int) bool {
	switch child := n.Children[operand]; n.Kind {
	case ir.PatternOr:
		return isTimer(child)
	case ir.PatternUntil:
		return operand == 1 && isTimer(child)
	case ir.PatternAnd:
		return child.Kind == ir.PatternNot && isTimer(child.Children[0])
	}
	return false
}

// allEnd is ends for nodes that have yet to start.
func allEnd(nodes []*ir.PatternNode) bool {
	return !slices.ContainsFunc(nodes, func(n *ir.PatternNode) bool {
		for operand := range n.Children {
			if endsParent(n, operand) {
				return false
			}
		}
		switch n.Kind {
		case ir.PatternInterval, ir.PatternAt, ir.PatternNot, ir.PatternWithin:
			return false
		case ir.PatternFilter, ir.PatternObserver, ir.PatternEvery, ir.PatternUntil:
			return true
		}
		return len(n.Repeated) > 0 || !allEnd(n.Children)
	})
}

func hasEventAndTimer(p *ir.Pattern) bool {
	var takesEvent, timed bool
	p.Root.Walk(func(n *ir.PatternNode) {
		takesEvent = takesEvent || n.Kind == ir.PatternFilter
		timed = timed || isTimer(n) || n.Kind == ir.PatternWithin || n.Kind == ir.PatternObserver
	})
	return takesEvent && timed
}
