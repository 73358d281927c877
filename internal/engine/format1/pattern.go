package format1

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// An attempt is one try at matching a node of a pattern.
type attempt struct {
	operand int64
	tags    []event.Value // nil if they are its parent's
	trail   int64
	waiter  int64
	timer   timer
	// memory is that of an and, an until or a guard, and seen has the keys of an every-distinct. Both may be nil.
	memory, seen part
	children     []*attempt
	// begun gives the children that are the partial matches of a key, if those are divided.
	begun func(*writer) []*attempt
}

// The bits of a trail.
const (
	tookEvent = 1 << iota
	marked
)

func (r *reader) pattern(source *ir.Pattern) part {
	if !r.flag() {
		return absent
	}
	return sequence(present, r.attempt(source, source.Root).write)
}

func (r *reader) attempt(p *ir.Pattern, node *ir.PatternNode) *attempt {
	a := &attempt{}
	if inherits := r.flag(); !inherits {
		a.tags = r.tags(p)
	}
	a.trail = r.int()
	if r.flag() {
		a.waiter = r.waiter()
	}
	if r.flag() {
		a.timer = r.timer()
	}
	if r.flag() {
		r.memory(p, node, a)
	}
	for r.flag() {
		operand := r.int()
		check(mayBeTriedAgain(node, operand) || !slices.ContainsFunc(a.children, func(other *attempt) bool { return other.operand == operand }))
		inner := r
		if node.Kind == ir.PatternFollowedBy && operand > 0 {
			inner = r.whole()
		}
		child := inner.attempt(p, node.Children[operand])
		child.operand = operand
		a.children = append(a.children, child)
	}
	if node.Kind == ir.PatternFollowedBy {
		r.divideMatches(a)
	}
	return a
}

// mayBeTriedAgain reports whether an attempt can have several children for one operand.
func mayBeTriedAgain(node *ir.PatternNode, operand int64) bool {
	switch node.Kind {
	case ir.PatternEvery:
		return node.Children[0].Kind != ir.PatternFilter
	case ir.PatternFollowedBy:
		return operand > 0
	case ir.PatternUntil:
		return operand == 0
	}
	return node.Kind == ir.PatternFork
}

// divideMatches takes the attempt at an `every A -> ...`. Each key gets the first child, and its own of the others.
func (r *reader) divideMatches(a *attempt) {
	if r.keys != nil {
		a.begun = divide(r, a.children[1:], func(child *attempt) string { return r.keyOfTags(child.tags) })
		a.children = a.children[:1]
	}
}

func (r *reader) tags(p *ir.Pattern) []event.Value {
	tags := r.values()
	check(len(tags) == len(p.Schema.Fields))
	return tags
}

func (r *reader) memory(p *ir.Pattern, node *ir.PatternNode, a *attempt) {
	countAndStart := r.copyInts(2)
	matches := r.copyList(func() part {
		operandAndTrail := r.copyInts(2)
		tags := r.tags(p)
		return sequence(operandAndTrail, func(w *writer) { w.tags(tags) })
	})
	list(r, r.int) // how many attempts wait at each step, which the engine counts again
	seen := r.members(func(r *reader, key *member) {
		key.age = r.int()
		key.state = ints(key.age)
	})
	list(r, r.text) // the keys by their age
	switch node.Kind {
	case ir.PatternFollowedBy:
	case ir.PatternEvery:
		a.seen = r.family(seen, node.Args)
		a.timer = r.sweeper(node, seen)
	default:
		a.memory = sequence(countAndStart, matches)
	}
}

// sweeper returns the timer that frees the old keys of an every-distinct. It gives no rows, so any ticket will do.
func (r *reader) sweeper(node *ir.PatternNode, seen []member) timer {
	if len(seen) == 0 || node.Period == nil || node.Period.Op != ir.OpConst {
		return timer{}
	}
	const recurringTicket = 1
	return timer{ticket: recurringTicket, due: max(seen[0].age+node.Period.Value.Long(), r.now+1)}
}

func (a *attempt) write(w *writer) {
	w.ints(a.trail, a.waiter)
	a.timer.write(w)
	for _, optional := range []part{a.memory, a.seen} {
		if w.Flag(optional != nil) {
			optional(w)
		}
	}
	children := a.children
	if a.begun != nil {
		children = slices.Concat(children, a.begun(w))
	}
	for _, child := range children {
		present(w)
		w.ints(child.operand)
		if w.Flag(child.tags != nil) {
			w.tags(child.tags)
		}
		child.write(w)
	}
	absent(w)
}
