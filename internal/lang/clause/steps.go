package clause

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/epl"
)

// This file writes a pattern out as a tree of the orders in which its variables can take events.
// At each step it is then known what the match has, so a condition is tested as soon as it can be,
// its equalities are indexed, and no event is taken twice.

// state is what a partial match has.
type state struct {
	bound  set
	closed set // Kleene variables that can take no more
	first  *variable
	types  [maxVariables]uint8 // which of its types each bound variable has
}

// move is a way for a partial match to take an event.
type move struct {
	variable *variable
	schema   *event.Schema
	to       *state // nil if it adds to a Kleene variable
	where    *ir.Expr
}

func (s *state) knows(c *condition) bool {
	return c.negated == nil && s.bound != 0 && s.bound.covers(c.positives) && s.closed.covers(c.whole)
}

// moves lists the ways to go on from s, those that add to a Kleene variable first.
func (q *query) moves(s *state) []move {
	var repeats, advances []move
	for _, v := range q.members(q.root.positives) {
		switch {
		case s.bound.meets(v.bit):
			if v.kleene && !s.closed.meets(v.bit) {
				repeats = append(repeats, q.repeat(s, v))
			}
		case !s.bound.meets(v.rivals) && !slices.ContainsFunc(v.earlier, func(n *node) bool { return !n.complete(s.bound) }):
			for i := range v.types {
				advances = append(advances, q.advance(s, v, i))
			}
		}
	}
	return append(repeats, advances...)
}

func (q *query) repeat(s *state, v *variable) move {
	w := q.ofTags(s)
	conditions := w.sameKeys(v.schema, s.first)
	for _, c := range q.conditions {
		if c.iterated == v && s.knows(c) {
			conditions = append(conditions, w.extends(c))
		}
	}
	return move{v, v.schema, nil, ir.And(conditions...)}
}

func (q *query) advance(s *state, v *variable, choice int) move {
	to, schema := *s, v.types[choice]
	to.bound, to.types[v.number] = s.bound|v.bit, uint8(choice)
	for _, other := range q.members(s.bound) {
		if other.later.meets(v.bit) {
			to.closed |= other.bit
		}
	}
	var conditions []*ir.Expr
	if s.first == nil {
		to.first = v
	} else {
		conditions = q.ofTags(s).sameKeys(schema, s.first)
	}
	for _, c := range q.conditions {
		if to.knows(c) && !s.knows(c) {
			conditions = append(conditions, q.ofTags(s).testing(v, schema).holds(c))
		}
	}
	return move{v, schema, &to, ir.And(conditions...)}
}

func operator(kind ir.PatternKind, children ...*ir.PatternNode) *ir.PatternNode {
	return &ir.PatternNode{Kind: kind, Tag: ir.NoTag, Children: children}
}

// join returns the operator on those of the children that are not nil, or the only one.
func join(kind ir.PatternKind, children ...*ir.PatternNode) *ir.PatternNode {
	n := operator(kind)
	for _, child := range children {
		if child != nil && child.Kind == kind && kind == ir.PatternFollowedBy {
			n.Children = append(n.Children, child.Children...)
		} else if child != nil {
			n.Children = append(n.Children, child)
		}
	}
	if len(n.Children) == 1 {
		return n.Children[0]
	}
	return n
}

func interval(period *ir.Expr) *ir.PatternNode {
	return &ir.PatternNode{Kind: ir.PatternInterval, Tag: ir.NoTag, Period: period}
}

func (q *query) atom(of *variable, schema *event.Schema, where *ir.Expr, tag int) *ir.PatternNode {
	q.steps, q.parts = q.steps+1, q.parts+where.Size()
	if q.steps > maxSteps || q.parts > maxParts {
		epl.Fail(q.root.pos, "with each order of AND and each choice of OR written out, the pattern has more than %d steps or %d parts; split it into two queries", maxSteps, maxParts)
	}
	return &ir.PatternNode{Kind: ir.PatternFilter, Filter: &ir.Filter{Schema: schema, Where: where, Written: of.written}, Tag: tag}
}

// without returns what ends a match at an event, for the sake of a variable.
func (q *query) without(of *variable, schema *event.Schema, where *ir.Expr) *ir.PatternNode {
	n := operator(ir.PatternNot, q.atom(of, schema, where, ir.NoTag))
	if of.negated {
		n.Written = of.written
	}
	return n
}

func (q *query) taking(m move) *ir.PatternNode {
	if m.to == nil {
		return q.atom(m.variable, m.schema, m.where, q.candidate)
	}
	return q.atom(m.variable, m.schema, m.where, m.variable.tag+int(m.to.types[m.variable.number]))
}

// starts returns the whole pattern. Each event that can begin a match begins one.
func (q *query) starts() *ir.PatternNode {
	var branches []*ir.PatternNode
	for _, m := range q.moves(&state{}) {
		first, rest := operator(ir.PatternEvery, q.taking(m)), q.rest(m.to)
		if rest != nil && q.window > 0 {
			rest = operator(ir.PatternWithin, rest)
			rest.Period = long(q.window)
			rest.Written = q.within
		}
		branches = append(branches, join(ir.PatternFollowedBy, first, rest, q.tail(m.to)))
	}
	return join(ir.PatternOr, branches...)
}

// rest returns what completes a partial match, or nil if it is complete and can take no more.
func (q *query) rest(s *state) *ir.PatternNode {
	moves := q.moves(s)
	if len(moves) == 0 {
		return nil
	}
	fork := operator(ir.PatternFork)
	for i, m := range moves {
		way := q.waiting(s, moves, i)
		if m.to == nil {
			fork.Tag, fork.Repeated, fork.Args = q.candidate, append(fork.Repeated, m.variable.all), append(fork.Args, q.ofTags(s).events(m.variable))
		} else {
			way = join(ir.PatternFollowedBy, way, q.rest(m.to))
		}
		fork.Children = append(fork.Children, way)
	}
	if q.root.complete(s.bound) {
		fork.Children = append(fork.Children, q.accepting(s))
	}
	if len(fork.Children) == 1 {
		return fork.Children[0]
	}
	return fork
}

// waiting returns the wait for one of the moves. It ends at an event that the partial match
// may not pass over. That event is offered to the move first, since it is the first operand.
func (q *query) waiting(s *state, moves []move, own int) *ir.PatternNode {
	m := moves[own]
	operands := []*ir.PatternNode{q.taking(m)}
	if m.variable.selection() == anyMatch {
		operands[0] = operator(ir.PatternEvery, operands[0])
	}
	strictest := anyMatch
	for i, other := range moves {
		if strictest = max(strictest, other.variable.selection()); i != own && other.variable.selection() == nextMatch {
			operands = append(operands, q.without(other.variable, other.schema, other.where))
		}
	}
	for _, schema := range q.stream {
		if strictest == strictContiguity {
			operands = append(operands, q.without(m.variable, schema, nil))
		} else if strictest == partitionContiguity && !slices.ContainsFunc(q.keys, func(key epl.Token) bool { return !hasField(schema, key.Text) }) {
			operands = append(operands, q.without(m.variable, schema, ir.And(q.ofTags(s).sameKeys(schema, s.first)...)))
		}
	}
	if m.to != nil {
		operands = append(operands, q.gap(s, m.to)...)
	}
	return join(ir.PatternAnd, operands...)
}

// accepting matches at once, if the conditions hold that had to wait for the last event of a Kleene variable.
func (q *query) accepting(s *state) *ir.PatternNode {
	var conditions []*ir.Expr
	for _, c := range q.conditions {
		if c.negated == nil && s.bound.covers(c.positives) && !s.knows(c) {
			conditions = append(conditions, q.ofTags(s).holds(c))
		}
	}
	if conditions == nil {
		return interval(long(0))
	}
	guarded := operator(ir.PatternWhile, interval(long(0)))
	guarded.Cond = ir.And(conditions...)
	return guarded
}
