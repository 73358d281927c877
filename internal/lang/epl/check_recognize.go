package epl

import (
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// maxRegexSize bounds a match_recognize pattern with its repetitions written out.
const maxRegexSize = 10_000

// matchRecognize turns the scope's one stream into the stream of its matches.
func (s scope) matchRecognize(syntax *recognizeSyntax) scope {
	input := s.streams[0]
	if len(s.streams) > 1 || input.stream.Store != nil && input.stream.Store.IsTable() {
		fail(syntax.pos, "match_recognize needs exactly one stream, which cannot be a table")
	}
	if s.transient {
		unsupported(syntax.pos, "match_recognize in a query on demand")
	}
	r := &ir.Recognize{Input: input.schema, AllMatches: syntax.allMatches, Skip: syntax.skip, OrTerminated: syntax.orTerminated}
	r.PartitionBy = s.over(streamName{name: input.name, schema: input.schema}, "partition by").checkAll(syntax.partitionBy)
	r.Interval = s.scope("the interval").span(syntax.interval, "the interval")
	var size int
	if r.Regex, size = s.regex(syntax.regex, r, false); size > maxRegexSize {
		fail(syntax.pos, "with its repetitions written out, the pattern has more than %d steps", maxRegexSize)
	}

	inside := s.scope("measures")
	inside.recognize, inside.tags = r, map[string]*ir.Expr{}
	for i, variable := range r.Variables {
		tag := &ir.Expr{Op: ir.OpTag, Type: event.RowOf(r.Input), Index: i}
		if inside.tags[variable.Name] = tag; variable.Repeats {
			tag.Type = event.ArrayOf(tag.Type)
		}
	}
	for _, define := range syntax.defines {
		tag := inside.tags[define.alias.text]
		if tag == nil {
			s.unknown(define.alias, "variable of the pattern", keysOf(inside.tags))
		}
		if r.Variables[tag.Index].Where != nil {
			fail(define.alias.pos, "%s is defined twice", define.alias.text)
		}
		r.Variables[tag.Index].Where = inside.over(streamName{name: define.alias.text, schema: r.Input}, "define").condition(define.expr)
		r.Variables[tag.Index].Written = define.alias.pos.Until(define.expr.written.Offset + len(define.expr.written.Text))
		if r.Variables[tag.Index].Where.Has(func(e *ir.Expr) bool { return e.Op == ir.OpTag && e.Index > tag.Index }) && !repeatsGroup(r.Regex) {
			fail(define.expr.pos, "the condition of %s reads a variable that comes later in the pattern", define.alias.text)
		}
	}
	inside.measuring = true
	r.Measures = inside.project(inside.columns(syntax.measures), nil)

	input.stream.Recognize, input.stream.Schema = r, r.Measures.Schema
	s.streams = []streamName{{schema: r.Measures.Schema}}
	return s
}

func repeatsGroup(regex *ir.Regex) bool {
	return regex.Parts != nil && regex.Max != 1 || slices.ContainsFunc(regex.Parts, repeatsGroup)
}

// regex lowers a pattern, and returns its size with repetitions written out.
func (s scope) regex(syntax *regexSyntax, r *ir.Recognize, repeats bool) (*ir.Regex, int) {
	regex := &ir.Regex{Choice: syntax.choice, Min: 1, Max: 1}
	if syntax.repeated {
		bound := func(e *expr) int {
			return int(min(s.in("a repetition").constant(e, event.LongType).Long(), maxRegexSize+1))
		}
		if regex.Min, regex.Max = bound(syntax.min), ir.Unbounded; syntax.max != nil {
			regex.Max = bound(syntax.max)
		}
		if regex.Min < 0 || syntax.max != nil && regex.Max < max(regex.Min, 1) {
			fail(syntax.min.pos, "a repetition needs a lower bound from zero to its upper bound, which must be above zero")
		}
		repeats = repeats || regex.Max != 1 || regex.Min == 1
	}
	if s.nodes++; s.nodes > maxNodes {
		fail(s.statement.Pos, "the pattern of match_recognize is too large")
	}
	size := 1
	for _, part := range syntax.parts {
		lowered, partSize := s.regex(part, r, repeats)
		regex.Parts, size = append(regex.Parts, lowered), size+partSize
	}
	if syntax.variable.given() {
		regex.Variable = slices.IndexFunc(r.Variables, func(v ir.RowVariable) bool { return v.Name == syntax.variable.text })
		if regex.Variable < 0 {
			regex.Variable = len(r.Variables)
			r.Variables = append(r.Variables, ir.RowVariable{Name: syntax.variable.text, Written: diag.Excerpt{Pos: syntax.variable.pos, Text: syntax.variable.text}})
		}
		variable := &r.Variables[regex.Variable]
		if regex.Min != regex.Max {
			variable.Greedy, variable.Reluctant = !syntax.reluctant, syntax.reluctant
		}
		if variable.Repeats = variable.Repeats || repeats; len(r.Variables) > maxNesting {
			fail(syntax.variable.pos, "a pattern may have at most %d variables", maxNesting)
		}
	}
	copies := regex.Max
	if copies == ir.Unbounded {
		copies = regex.Min + 1
	}
	return regex, min(size*copies, maxRegexSize+1)
}

// measure lowers an aggregate function over the events of a pattern variable.
func (s scope) measure(e *expr) *ir.Expr {
	arity(e, 1, 1)
	variable := e.args[0].firstName(func(n string) bool { return s.tags[n] != nil && s.tags[n].Type.Kind == event.KindArray })
	if variable == "" {
		fail(e.pos, "in measures, %s needs a variable that repeats, as in %s(B.id) for B+", e.text, e.text)
	}
	var aggregate *ir.Aggregate
	values := s.each(s.tags[variable], func(element, _ *ir.Expr) *ir.Expr {
		s.measuring = false
		aggregate = s.bind(variable, element).aggregate(e)
		return aggregate.Arg
	})
	if aggregate.Distinct || aggregate.Filter != nil || aggregate.Kind > ir.AggWindow {
		unsupported(e.pos, "this form of "+strings.ToLower(e.text)+" in measures")
	}
	return &ir.Expr{Op: ir.OpFold, Type: aggregate.Type, Index: int(aggregate.Kind), Args: []*ir.Expr{values}}
}

// firstName returns the first name in e that passes the test and is not indexed, or "".
func (e *expr) firstName(test func(string) bool) string {
	if e == nil || e.kind == exprIndex {
		return ""
	}
	if e.kind == exprName && test(e.text) {
		return e.text
	}
	for _, arg := range e.args {
		if found := arg.firstName(test); found != "" {
			return found
		}
	}
	return ""
}
