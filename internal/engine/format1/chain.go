package format1

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A chain is a pattern `every A -> ...` whose partial matches never branch. Each goes through the same steps, which
// are filters or fixed intervals, unless a timer:within or an `and not` ends it first. A partial match was stored as
// its step, its tags and what it awaits, and becomes the attempts that lead to that step.
type chain struct {
	*ir.Pattern
	// atoms are the opening filter, and then the steps.
	atoms []*ir.PatternNode
	uses  []fieldUse // of the tag of each
	// ends has, for a node, the place in atoms that follows its last step.
	ends    map[*ir.PatternNode]int
	periods int64 // their sum
}

// planChain returns nil unless the stream's pattern was run as a chain.
func (r *reader) planChain(stream *ir.Stream) *chain {
	s := r.statement
	if stream.Pattern == nil || len(s.Context) > 0 || len(s.Streams) != 1 || s.Streams[0] != stream || stream.Recognize != nil {
		return nil
	}
	root := stream.Pattern.Root
	if root.Kind != ir.PatternFollowedBy || len(root.Limits) > 0 || len(root.Children) < 2 || !opensChain(root.Children[0]) {
		return nil
	}
	c := &chain{Pattern: stream.Pattern, atoms: []*ir.PatternNode{root.Children[0].Children[0]}, ends: map[*ir.PatternNode]int{}}
	if !c.addAll(root.Children[1:]) || c.periods >= event.MaxTime {
		return nil
	}
	for _, atom := range c.atoms {
		c.uses = append(c.uses, tagUse(s, c.Pattern, atom.Tag))
	}
	return c
}

func opensChain(every *ir.PatternNode) bool {
	if every.Kind != ir.PatternEvery || every.Args != nil || every.Children[0].Filter == nil {
		return false
	}
	wantsKey := func(condition *ir.Expr) bool {
		eq, isEquality := condition.AsEquality(0)
		return !condition.OfEventAlone(0) && isEquality && !eq.Other.Changeable()
	}
	return !slices.ContainsFunc(every.Children[0].Filter.Where.Conjuncts(), wantsKey)
}

func (c *chain) addAll(nodes []*ir.PatternNode) bool {
	for _, n := range nodes {
		if !c.add(n) {
			return false
		}
		c.ends[n] = len(c.atoms)
	}
	return true
}

// add appends the steps of a node, and reports whether it fits in a chain.
func (c *chain) add(n *ir.PatternNode) bool {
	switch n.Kind {
	case ir.PatternFilter, ir.PatternInterval:
		reusesTag := n.Tag != ir.NoTag && hasTag(c.atoms, n.Tag)
		c.atoms = append(c.atoms, n)
		return !reusesTag && c.canAwait(n)
	case ir.PatternFollowedBy:
		return len(n.Limits) == 0 && c.addAll(n.Children)
	case ir.PatternWithin:
		return n.High == nil && c.canAwait(n) && c.add(n.Children[0])
	case ir.PatternAnd:
		return c.addConjunction(n)
	}
	return false
}

func hasTag(atoms []*ir.PatternNode, tag int) bool {
	return slices.ContainsFunc(atoms, func(atom *ir.PatternNode) bool { return atom.Tag == tag })
}

// canAwait takes a filter, or a period that is a positive constant.
func (c *chain) canAwait(n *ir.PatternNode) bool {
	if n.Filter != nil {
		return true
	}
	period := n.Period.Value
	c.periods += period.Long()
	return n.Period.Op == ir.OpConst && period.Kind() == event.KindLong && period.Long() > 0 && period.Long() <= event.MaxTime
}

// addConjunction takes an `and` in which all operands but one are negated atoms.
func (c *chain) addConjunction(n *ir.PatternNode) bool {
	isNot := func(operand *ir.PatternNode) bool { return operand.Kind == ir.PatternNot }
	awaited := slices.DeleteFunc(slices.Clone(n.Children), isNot)
	first := len(c.atoms)
	if len(awaited) != 1 || !c.add(awaited[0]) {
		return false
	}
	meanwhile := c.atoms[first : len(c.atoms)-1]
	seesLaterTag := func(e *ir.Expr) bool {
		return len(meanwhile) > 0 && (e.Subquery != nil || e.Op == ir.OpTag && hasTag(meanwhile, e.Index))
	}
	for _, operand := range n.Children {
		if !isNot(operand) {
			continue
		}
		veto := operand.Children[0]
		isAtom := veto.Kind == ir.PatternFilter || veto.Kind == ir.PatternInterval
		if !isAtom || !c.canAwait(veto) || veto.Filter != nil && veto.Filter.Where.Has(seesLaterTag) {
			return false
		}
	}
	return true
}

// tagUse returns what a statement reads of a tag's event, in the pattern or through its matches.
func tagUse(s *ir.Statement, pattern *ir.Pattern, slot int) fieldUse {
	if slot == ir.NoTag {
		return fieldUse{}
	}
	isMatch := func(e *ir.Expr) bool { return e.Type.Schema == pattern.Schema }
	isTag := func(e *ir.Expr) bool {
		return e.Index == slot && (e.Op == ir.OpTag || e.Op == ir.OpField && isMatch(e.Args[0]))
	}
	var match, tag fieldUse
	s.Walk(ir.Visitor{Expr: func(e *ir.Expr) {
		match.note(e, isMatch)
		tag.note(e, isTag)
	}})
	if match.whole || s.Select == nil || s.LooksBack() {
		return fieldUse{read: true, whole: true}
	}
	return tag
}

func (r *reader) chain(c *chain) part {
	hasStarted := r.flag()
	check(hasStarted)
	// The opening filter came before all partial matches.
	every := &attempt{children: []*attempt{{waiter: 1}}}
	root := &attempt{children: append([]*attempt{every}, list(r, func() *attempt { return r.partialMatch(c) })...)}
	r.divideMatches(root)
	return sequence(present, root.write)
}

// partial is a partial match of a chain that is being read.
type partial struct {
	*reader
	chain  *chain
	atom   int // the place of its step
	tags   []event.Value
	origin *event.Stamp // of the event that has led to an interval
}

func (r *reader) partialMatch(c *chain) *attempt {
	p := partial{reader: r, chain: c, atom: int(r.int()) + 1, tags: make([]event.Value, len(c.Schema.Fields))}
	check(p.atom > 0)
	trail := int64(tookEvent)
	if r.flag() {
		trail |= marked
	}
	if c.atoms[p.atom].Filter == nil {
		p.origin = &r.packed(c.Schema, nil).Stamp
	}
	for i, atom := range c.atoms[:p.atom] {
		switch use := c.uses[i]; {
		case use.whole:
			p.tags[atom.Tag] = r.value()
		case use.read:
			p.tags[atom.Tag] = event.Row(r.packed(atom.Filter.Schema, use.names))
		}
	}
	// No veto of a chain reads a tag from after its start, so all the attempts can have all the tags.
	a := p.attemptAtStep(c.Root, trail)
	a.tags = p.tags
	return a
}

// attemptAtStep returns the child of a followed-by that has the partial match's step.
func (p *partial) attemptAtStep(n *ir.PatternNode, trail int64) *attempt {
	operand := slices.IndexFunc(n.Children, func(child *ir.PatternNode) bool { return p.chain.ends[child] > p.atom })
	a := p.attemptAt(n.Children[operand], trail)
	a.operand = int64(operand)
	return a
}

// attemptAt reads what is awaited within a node, which was stored in the order of the pattern's text.
func (p *partial) attemptAt(n *ir.PatternNode, trail int64) *attempt {
	a := &attempt{trail: trail}
	switch n.Kind {
	case ir.PatternFilter:
		a.waiter = p.waiter()
	case ir.PatternInterval:
		a.timer = p.deadline()
	case ir.PatternFollowedBy:
		a.children = []*attempt{p.attemptAtStep(n, trail)}
	case ir.PatternWithin:
		a.timer = p.deadline()
		a.children = []*attempt{p.attemptAt(n.Children[0], trail)}
	case ir.PatternNot:
		// Only the step is marked, so the partial match still counts as one open thing.
		a.trail = tookEvent
		a.children = []*attempt{p.attemptAt(n.Children[0], tookEvent)}
	default:
		p.conjunction(n, a)
	}
	return a
}

// conjunction also has the `and` remember that each `not` has matched as it started.
func (p *partial) conjunction(n *ir.PatternNode, a *attempt) {
	var matches []part
	for i, operand := range n.Children {
		child := p.attemptAt(operand, a.trail)
		child.operand = int64(i)
		a.children = append(a.children, child)
		if operand.Kind == ir.PatternNot {
			matches = append(matches, ints(child.operand, tookEvent, noRow))
		}
	}
	a.memory = sequence(ints(0, 0), counted(matches))
}

func (p *partial) deadline() (t timer) {
	t.due = p.int()
	t.ticket = 2 * p.int()
	if p.statement.Keys != nil {
		t.origin = p.origin
	}
	return t
}
