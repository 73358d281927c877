package epl

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// patternChecker lowers one pattern. A tag is known from where it is written.
type patternChecker struct {
	scope
	order []name // tags by slot
}

func (s scope) pattern(syntax *patternSyntax) *ir.Pattern {
	if note := syntax.disjoint; note.given() && syntax != s.mainPattern {
		fail(note.pos, "@%s is only for the one stream of a select, not for a join, a subquery, a context or on", note.text)
	}
	s.streams, s.outer, s.tags = nil, nil, map[string]*ir.Expr{}
	p := &patternChecker{scope: s.in("a pattern")}
	pattern := &ir.Pattern{Root: p.node(syntax), Schema: s.newSchema("")}
	for _, tag := range p.order {
		addField(pattern.Schema, tag, p.tags[tag.text].Type)
	}
	return pattern
}

func (p *patternChecker) node(syntax *patternSyntax) *ir.PatternNode {
	n := &ir.PatternNode{Kind: syntax.kind, Tag: ir.NoTag, Written: syntax.written}
	switch syntax.kind {
	case ir.PatternFilter:
		p.atom(n, syntax)
		return n
	case ir.PatternUntil:
		p.until(n, syntax)
		return n
	case ir.PatternObserver:
		p.observer(n, syntax)
	case ir.PatternGuard:
		p.guard(n, syntax) // before the children, whose tags it cannot see
	}
	for _, child := range syntax.children {
		n.Children = append(n.Children, p.node(child))
	}
	switch syntax.kind {
	case ir.PatternWhile:
		n.Cond = p.in("the condition of while").condition(syntax.args[0])
	case ir.PatternEvery:
		keys := syntax.args
		if last := len(keys) - 1; last > 0 && keys[last].kind == exprPeriod {
			n.Period, keys = p.span(keys[last], "the period of every-distinct"), keys[:last]
		}
		if n.Args = p.checkAll(keys); slices.ContainsFunc(n.Args, (*ir.Expr).Constant) {
			fail(syntax.pos, "every-distinct needs expressions on the events, and then perhaps a period with its unit")
		}
	case ir.PatternFollowedBy:
		if slices.ContainsFunc(syntax.limits, func(e *expr) bool { return e != nil }) {
			for _, limit := range syntax.limits {
				n.Limits = append(n.Limits, p.count(limit, "the limit of an arrow"))
			}
		}
	}
	return n
}

func (p *patternChecker) atom(n *ir.PatternNode, syntax *patternSyntax) {
	if n.Filter = p.filter(syntax.filter, syntax.tag.text); p.stores[syntax.filter.text] != nil {
		if n.Filter.Window = p.store(syntax.filter.name); n.Filter.Window.IsTable() {
			fail(syntax.filter.pos, "a table sends no events, so it cannot be part of a pattern")
		}
	}
	t := event.RowOf(n.Filter.Schema)
	if n.Contained = p.contained(syntax.filter.contained, streamName{name: syntax.tag.text, schema: n.Filter.Schema}).Events; n.Contained != nil {
		t = n.Contained.Type
	}
	if !syntax.tag.given() {
		return
	}
	tag := p.tags[syntax.tag.text]
	if tag == nil {
		tag = &ir.Expr{Op: ir.OpTag, Type: t, Index: len(p.order)}
		p.tags[syntax.tag.text], p.order = tag, append(p.order, syntax.tag)
	} else if !tag.Type.Same(t) {
		fail(syntax.tag.pos, "the tag %s is already used for %s", syntax.tag.text, article(tag.Type))
	}
	n.Tag = tag.Index
}

// until makes the tags of what repeats into arrays, for all that is written after it.
func (p *patternChecker) until(n *ir.PatternNode, syntax *patternSyntax) {
	bound := func(e *expr) *ir.Expr {
		if e == nil {
			return nil
		}
		return fold(p.typed(e, event.LongType, "a bound of a repetition"), e.pos)
	}
	n.Low, n.High = bound(syntax.low), positive(bound(syntax.high), syntax.high, "the upper bound")
	switch constant := n.Low != nil && n.High != nil && n.Low.Op == ir.OpConst && n.High.Op == ir.OpConst; {
	case constant && (n.Low.Value.Long() > n.High.Value.Long() || n.Low.Value.Long() < 0):
		fail(syntax.pos, "the lower bound must be from zero to the upper bound")
	case len(syntax.children) == 1 && (n.Low == nil || !ir.Same(n.Low, n.High)):
		fail(syntax.pos, "a range of repetitions needs until, to say when it ends")
	}
	before := len(p.order)
	n.Children = []*ir.PatternNode{p.node(syntax.children[0])}
	n.Children[0].Walk(func(inner *ir.PatternNode) {
		if inner.Tag != ir.NoTag && inner.Tag < before {
			fail(syntax.pos, "the tag %s cannot be used both inside and outside a repetition", p.order[inner.Tag].text)
		}
	})
	for slot := before; slot < len(p.order); slot++ {
		n.Repeated = append(n.Repeated, slot)
		if tag := p.tags[p.order[slot].text]; tag.Type.Kind != event.KindArray {
			p.tags[p.order[slot].text] = &ir.Expr{Op: ir.OpTag, Type: event.ArrayOf(tag.Type), Index: slot}
		}
	}
	if len(syntax.children) > 1 {
		n.Children = append(n.Children, p.node(syntax.children[1]))
	}
}

func (p *patternChecker) observer(n *ir.PatternNode, syntax *patternSyntax) {
	called := &expr{pos: syntax.pos, text: syntax.function, args: syntax.args}
	switch syntax.function {
	case "timer:interval":
		arity(called, 1, 1)
		n.Kind, n.Period = ir.PatternInterval, p.wait(syntax.args[0])
	case "timer:at":
		n.Kind, n.Cron = ir.PatternAt, p.cron(syntax.args, syntax.pos)
	case "timer:schedule":
		n.Schedule = p.schedule(called)
	case "timer:within", "timer:withinmax":
		fail(syntax.pos, "%s is a guard: write `A where %s(...)`", syntax.function, syntax.function)
	default:
		if n.Observer = p.plugins.Observers[syntax.function]; n.Observer == nil {
			p.unknown(name{syntax.function, syntax.pos}, "pattern observer", append(keysOf(p.plugins.Observers), "timer:interval", "timer:at", "timer:schedule"))
		}
		n.Args = p.checkAll(syntax.args)
	}
}

func (p *patternChecker) guard(n *ir.PatternNode, syntax *patternSyntax) {
	called := &expr{pos: syntax.pos, text: syntax.function, args: syntax.args}
	switch syntax.function {
	case "timer:withinmax":
		arity(called, 2, 2)
		n.Kind, n.Period = ir.PatternWithin, p.wait(syntax.args[0])
		n.High = p.typed(syntax.args[1], event.LongType, "the number of matches")
	case "timer:within":
		arity(called, 1, 1)
		n.Kind, n.Period = ir.PatternWithin, p.wait(syntax.args[0])
	default:
		if n.Guard = p.plugins.Guards[syntax.function]; n.Guard == nil {
			p.unknown(name{syntax.function, syntax.pos}, "pattern guard", append(keysOf(p.plugins.Guards), "timer:within", "timer:withinmax"))
		}
		n.Args = p.checkAll(syntax.args)
	}
}

const suppressOverlaps = "SuppressOverlappingMatches"

// suppressOverlaps marks the stream of a select whose pattern has that annotation.
// Esper then takes the matches of one event together, so clauses that could tell are refused.
func (c *checker) suppressOverlaps(syntax *selectSyntax) {
	s, note := c.statement, c.mainPattern.disjoint
	stream, q := s.Streams[0], s.Select
	if stream.Windows != nil || stream.Recognize != nil || s.ContainedEvents() != nil || s.LooksBack() ||
		syntax.having != nil || q.Aggregated() || q.Distinct || q.Output != nil || q.OrderBy != nil || q.Limit != nil {
		fail(note.pos, "with @%s, a select can have only columns and a where clause; insert its matches into a stream, and do the rest in a second statement", note.text)
	}
	stream.Disjoint = true
}
