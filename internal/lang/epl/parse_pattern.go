package epl

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

func (p *parser) bracketedPattern() *patternSyntax {
	var note name
	for p.expect("pattern"); p.accept("@"); {
		if note = p.name("an annotation"); !strings.EqualFold(note.text, suppressOverlaps) {
			unsupported(note.pos, "the pattern annotation @"+note.text)
		}
	}
	whole := bracketed(p, "[", "]", p.pattern)
	whole.disjoint = note
	return whole
}

func (p *parser) pattern() *patternSyntax {
	sequence := &patternSyntax{kind: ir.PatternFollowedBy, pos: p.pos(), children: []*patternSyntax{p.alternatives()}}
	for {
		var limit *expr
		if p.sees("-", "[") {
			p.take()
			limit = bracketed(p, "[", "]", p.expression)
			p.expect(">")
		} else if !p.accept("->") {
			break
		}
		sequence.limits = append(sequence.limits, limit)
		sequence.children = append(sequence.children, p.alternatives())
	}
	return simplest(sequence)
}

func simplest(n *patternSyntax) *patternSyntax {
	if len(n.children) > maxNesting {
		fail(n.pos, "a pattern operator may have at most %d operands", maxNesting)
	}
	if len(n.children) == 1 {
		return n.children[0]
	}
	return n
}

func (p *parser) alternatives() *patternSyntax {
	return simplest(&patternSyntax{kind: ir.PatternOr, pos: p.pos(), children: separated(p, "or", func() *patternSyntax {
		return simplest(&patternSyntax{kind: ir.PatternAnd, pos: p.pos(), children: separated(p, "and", p.repetition)})
	})})
}

func (p *parser) repetition() *patternSyntax {
	start := p.pos()
	n := p.bounded(p.qualified)
	if p.accept("until") {
		if n.kind != ir.PatternUntil || n.function != boundsOnly {
			n = &patternSyntax{kind: ir.PatternUntil, pos: n.pos, children: []*patternSyntax{n}}
		}
		n.children = append(n.children, p.qualified())
	}
	if n.kind == ir.PatternUntil {
		n.function = ""
		n.written = p.since(start)
	}
	return n
}

// boundsOnly marks a repetition that a following `until` still belongs to.
const boundsOnly = "[]"

// bounded parses an operand with an optional [n] or [low:high] before it.
func (p *parser) bounded(operand func() *patternSyntax) *patternSyntax {
	if !p.sees("[") {
		return operand()
	}
	n := &patternSyntax{kind: ir.PatternUntil, pos: p.pos(), function: boundsOnly}
	n.high = bracketed(p, "[", "]", func() *expr {
		if !p.sees(":") {
			if n.low = p.expression(); !p.sees(":") {
				return n.low
			}
		}
		if p.expect(":"); p.sees("]") {
			return nil
		}
		return p.expression()
	})
	n.children = []*patternSyntax{operand()}
	return n
}

func (p *parser) qualified() *patternSyntax {
	n := &patternSyntax{kind: ir.PatternEvery, pos: p.pos()}
	switch {
	case p.accept("every", "-", "distinct"):
		if n.args = p.arguments(); n.args == nil {
			fail(n.pos, "every-distinct needs at least one expression")
		}
	case p.accept("not"):
		n.kind = ir.PatternNot
	case !p.accept("every"):
		return p.guarded()
	}
	defer p.nest()()
	n.written = p.since(n.pos)
	n.children = []*patternSyntax{p.bounded(p.qualified)}
	if n.kind == ir.PatternNot {
		n.written = p.since(n.pos)
	}
	return n
}

func (p *parser) guarded() *patternSyntax {
	var inner *patternSyntax
	switch {
	case p.sees("("):
		inner = bracketed(p, "(", ")", p.pattern)
	case p.ahead(1).key == ":":
		inner = p.patternFunction(ir.PatternObserver)
	default:
		inner = &patternSyntax{kind: ir.PatternFilter, pos: p.pos()}
		if p.ahead(1).key == "=" {
			inner.tag = p.name("a tag")
			p.take()
		}
		if inner.filter = p.filter(); p.sees("@", "consume") {
			unsupported(p.pos(), "@consume")
		}
		inner.filter.written = p.since(inner.pos)
	}
	var guard *patternSyntax
	switch pos := p.pos(); {
	case p.accept("where"):
		guard = p.patternFunction(ir.PatternGuard)
	case p.accept("while"):
		guard = &patternSyntax{kind: ir.PatternWhile, pos: pos, args: []*expr{bracketed(p, "(", ")", p.expression)}}
		guard.written = p.since(pos)
	default:
		return inner
	}
	guard.children = []*patternSyntax{inner}
	return guard
}

func (p *parser) patternFunction(kind ir.PatternKind) *patternSyntax {
	if p.ahead(1).key != ":" {
		p.expected("a guard such as timer:within(10 sec)")
	}
	namespace := p.word("a namespace")
	p.expect(":")
	function := strings.ToLower(namespace.text + ":" + p.word("a name").text)
	args := p.arguments()
	return &patternSyntax{kind: kind, pos: namespace.pos, function: function, args: args, written: p.since(namespace.pos)}
}

func (p *parser) recognize() *recognizeSyntax {
	r := &recognizeSyntax{pos: p.take().pos}
	return bracketed(p, "(", ")", func() *recognizeSyntax {
		if p.accept("partition", "by") {
			r.partitionBy = p.expressions()
		}
		p.expect("measures")
		r.measures = separated(p, ",", func() selectItem {
			e := p.expression()
			p.expect("as")
			return selectItem{e, p.columnName()}
		})
		r.allMatches = p.accept("all", "matches")
		if p.accept("after") {
			r.skip = p.skip()
		}
		p.expect("pattern")
		r.regex = bracketed(p, "(", ")", p.regex)
		if p.accept("interval") {
			r.interval = p.written(p.pos(), p.unary())
			r.orTerminated = p.accept("or", "terminated")
		}
		if p.accept("define") {
			r.defines = separated(p, ",", func() selectItem {
				variable := p.name("a pattern variable")
				p.expect("as")
				return selectItem{p.expression(), variable}
			})
		}
		return r
	})
}

func (p *parser) skip() ir.Skip {
	p.expect("match", "skip")
	switch {
	case p.accept("to", "next", "row"):
		return ir.SkipToNext
	case p.accept("to", "current", "row"):
		return ir.SkipToCurrent
	}
	p.expect("past", "last", "row")
	return ir.SkipPastLast
}

func (p *parser) regex() *regexSyntax {
	return &regexSyntax{choice: true, parts: separated(p, "|", func() *regexSyntax {
		sequence := &regexSyntax{parts: []*regexSyntax{p.regexFactor()}}
		for p.sees("(") || p.peek().isName() {
			sequence.parts = append(sequence.parts, p.regexFactor())
		}
		return sequence
	})}
}

func (p *parser) regexFactor() *regexSyntax {
	pos := p.pos()
	count := func(n int64) *expr {
		return &expr{kind: exprLiteral, pos: pos, typ: event.IntType, value: event.Long(n)}
	}
	r := &regexSyntax{}
	switch {
	case p.accept("match_recognize_permute"):
		parts := bracketed(p, "(", ")", func() []*regexSyntax { return separated(p, ",", p.regex) })
		if len(parts) > maxPermuted {
			fail(pos, "match_recognize_permute may have at most %d parts", maxPermuted)
		}
		r.parts = []*regexSyntax{permutations(parts)}
	case p.sees("("):
		r.parts = []*regexSyntax{bracketed(p, "(", ")", p.regex)}
	default:
		r.variable = p.name("a pattern variable")
	}
	switch {
	case p.accept("*"):
		r.min = count(0)
	case p.accept("+"):
		r.min = count(1)
	case p.accept("?"):
		r.min, r.max = count(0), count(1)
	case p.sees("{"):
		r.max = bracketed(p, "{", "}", func() *expr {
			if r.min = count(0); !p.sees(",") {
				if r.min = p.expression(); !p.sees(",") {
					return r.min
				}
			}
			if p.expect(","); p.sees("}") {
				return nil
			}
			return p.expression()
		})
	default:
		return r
	}
	r.repeated, r.reluctant = true, p.accept("?")
	return r
}

const maxPermuted = 5

// permutations returns a pattern for the parts in any order.
func permutations(parts []*regexSyntax) *regexSyntax {
	if len(parts) == 1 {
		return parts[0]
	}
	choice := &regexSyntax{choice: true}
	for i, first := range parts {
		rest := permutations(slices.Concat(parts[:i], parts[i+1:]))
		choice.parts = append(choice.parts, &regexSyntax{parts: []*regexSyntax{first, rest}})
	}
	return choice
}
