package lineage

import (
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
	"insitu/internal/format/pseudonym"
)

// Two pseudonyms under one key are equal where their values were. A rule that asks anything else of one would go wrong in silence.

// A useChecker looks at one statement.
type useChecker struct {
	scope
	pseudonyms []residency.Pseudonym
	named      []Origins // by pseudonym
	problem    *diag.Error
}

// CheckUses reports the first such use in each statement.
func (l *Lineage) CheckUses(policy residency.Policy) error {
	pseudonyms := policy.Pseudonyms
	var named []Origins
	for _, p := range pseudonyms {
		named = append(named, l.Named(p.Field))
	}
	var problems diag.List
	for _, s := range l.program.Statements {
		c := &useChecker{scope: l.scopeOf(s), pseudonyms: pseudonyms, named: named}
		if named != nil {
			c.checkStatement()
		}
		if c.problem != nil {
			problems = append(problems, c.problem)
		}
	}
	if problems == nil {
		return nil
	}
	return problems
}

func (c *useChecker) checkStatement() {
	s := c.statement
	queries := map[*ir.Expr]*ir.Select{} // of the expressions that can read a subquery's aggregates
	for _, subquery := range s.Subqueries {
		queries[subquery.Value] = subquery.Select
		queries[subquery.Select.Having] = subquery.Select
	}
	for _, stream := range s.AllStreams() {
		noteWindows(queries, stream.Windows)
	}
	if window := s.OwnWindow(); window != nil {
		noteWindows(queries, window.Windows)
	}
	s.Walk(ir.Visitor{Expr: func(whole *ir.Expr) {
		c.query = s.Select
		if own, isOfSubquery := queries[whole]; isOfSubquery {
			c.query = own
		}
		whole.Has(func(e *ir.Expr) bool {
			c.check(e)
			return false
		})
	}})
	c.query = s.Select
	if s.Agent != nil {
		c.checkKeys(c.contextKeys(0))
	}
	for level := range s.Context {
		c.checkKeys(c.contextKeys(level))
	}
}

// noteWindows adds the expressions that read the aggregates of some windows, which may be nil.
func noteWindows(queries map[*ir.Expr]*ir.Select, windows *ir.Windows) {
	if windows == nil {
		return
	}
	for _, w := range windows.List {
		queries[w.Condition] = &ir.Select{Aggregates: w.Aggregates}
	}
	if summary := windows.Summary; summary != nil {
		for _, column := range summary.Row.Columns {
			queries[column] = &ir.Select{Aggregates: summary.Aggregates}
		}
	}
}

func (c *useChecker) checkKeys(keys [][]*ir.Expr) {
	for _, byType := range keys {
		for _, other := range byType {
			c.compare(other, byType[0], other)
		}
	}
}

func (c *useChecker) check(e *ir.Expr) {
	op := e.Op
	if op == ir.OpAny || op == ir.OpAll {
		op = ir.Op(e.Index)
	}
	switch {
	case op == ir.OpEq || op == ir.OpNe || op == ir.OpIs || op == ir.OpCall && len(e.Args) == 2 && slices.Contains(comparers, functionName(e)):
		c.compare(e, e.Args[0], e.Args[1])
	case op == ir.OpTableRow:
		for i, key := range e.Args {
			c.compare(e, key, ir.FieldOf(ir.StreamRef(0, e.Store.Schema), e.Store.Key[i]))
		}
	case op >= ir.OpLt && op <= ir.OpGe || op == ir.OpCall && !passesOn(e):
		for _, arg := range e.Args {
			if p := c.pseudonymIn(arg); p != nil && arg.Type.Kind != event.KindArray {
				c.fail(e, "looks into %s, which has pseudonyms: those can only be compared, grouped and printed. "+
					"Have the producer add a field with what the rule needs, or keep the values at their sites with stay instead", p.Field)
			}
		}
	}
}

// The functions that only compare two texts, and those whose results are equal where their arguments are.
var (
	comparers = []string{"equals", "==", "=", "!="}
	carriers  = []string{"||", "concat", "tostring", "valueof", "trim", "isempty", "sha256", "hmac_sha256", "expression", "consistent_hash_crc32", "hash_code"}
)

// passesOn also holds for a call that puts texts together, or picks one from an array.
func passesOn(call *ir.Expr) bool {
	isTextCast := functionName(call) == "cast" && takesText(call.Type)
	return isTextCast || slices.Contains(carriers, functionName(call)) || call.Args != nil && call.Args[0].Type.Kind == event.KindArray
}

// functionName leaves out the class and the types of the parameters.
func functionName(call *ir.Expr) string {
	name, _, _ := strings.Cut(call.Func.Name, "(")
	return strings.ToLower(name[strings.LastIndex(name, ".")+1:])
}

func (c *useChecker) compare(at, a, b *ir.Expr) {
	own, other := c.pseudonymIn(a), c.pseudonymIn(b)
	if own == nil {
		own, other, b = other, own, a
	}
	switch {
	case own == nil || mayMeetPseudonym(b):
	case other != nil && other.Key != own.Key:
		c.fail(at, "compares %s with %s, whose pseudonyms have another key, so they never match: list both in one entry of residency", own.Field, other.Field)
	case other != nil:
	case b.Constant():
		c.fail(at, "compares %s, which has pseudonyms, with a plain value, so they never match: write the pseudonym that insitu lookup --field %[1]s prints", own.Field)
	default:
		c.fail(at, "compares %s, which has pseudonyms, with %s, which has none, so they never match: list both in one entry of residency", own.Field, c.describe(b))
	}
}

// mayMeetPseudonym reports whether an expression is a constant that a field with pseudonyms can have.
func mayMeetPseudonym(e *ir.Expr) bool {
	if e.Op == ir.OpArray {
		return !slices.ContainsFunc(e.Args, func(item *ir.Expr) bool { return !mayMeetPseudonym(item) })
	}
	return e.Op == ir.OpConst && mayBeStored(e.Value)
}

func mayBeStored(v event.Value) bool {
	switch v.Kind() {
	case event.KindString:
		return v.Str() == "" || pseudonym.Is(v.Str())
	case event.KindArray:
		return !slices.ContainsFunc(v.Items(), func(item event.Value) bool { return !mayBeStored(item) })
	}
	return v.IsNull()
}

// pseudonymIn returns one that a text is made from, or nil. A map is not followed into, since most of it may be plain.
func (c *useChecker) pseudonymIn(e *ir.Expr) *residency.Pseudonym {
	isMap := func(part *ir.Expr) bool { return part.Op == ir.OpField && part.Type.Kind == event.KindMap }
	if !takesText(e.Type) || e.Has(isMap) {
		return nil
	}
	i := slices.IndexFunc(c.named, c.own(e).Meets)
	if i < 0 {
		return nil
	}
	return &c.pseudonyms[i]
}

func (c *useChecker) describe(e *ir.Expr) string {
	origins := c.own(e)
	if origins == nil {
		return "a value"
	}
	return string(c.Holders[origins[0]].Name())
}

func (c *useChecker) fail(e *ir.Expr, format string, args ...any) {
	pos := e.Written.Pos
	if pos.Source == nil {
		pos = c.statement.Pos
	}
	if c.problem == nil {
		c.problem = diag.Errorf(pos, strings.ReplaceAll(c.statement.Name, "%", "%%")+" "+format, args...)
	}
}
