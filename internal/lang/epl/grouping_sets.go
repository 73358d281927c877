package epl

import (
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Limits on rollup, cube and grouping sets.
const (
	maxGroupingSets = 4096
	maxGroupingKeys = 30 // grouping_id gives an int
)

// setsSyntax has the grouping sets, each as a bit for every key that it has.
type setsSyntax struct {
	pos  diag.Pos
	sets []uint64
}

// setsParser reads a group by, and gives each distinct key a bit.
type setsParser struct {
	*parser
	keys []*expr
}

func (p *parser) groupBy(q *selectSyntax) {
	start, pos := p.at, p.pos()
	isPlain := true
	q.groupBy = separated(p, ",", func() *expr {
		if isPlain = isPlain && !p.seesSets(); !isPlain {
			return nil
		}
		return p.expression()
	})
	if isPlain {
		return
	}
	p.at = start
	own := &setsParser{parser: p}
	sets := []uint64{0}
	for _, part := range separated(p, ",", own.part) {
		sets = own.product(sets, part)
	}
	q.groupBy, q.sets = own.keys, &setsSyntax{pos, sets}
}

func (p *parser) seesSets() bool {
	return p.sees("rollup", "(") || p.sees("cube", "(") || p.sees("grouping", "sets")
}

// product returns each set of a with each of b.
func (p *setsParser) product(a, b []uint64) (all []uint64) {
	if len(a)*len(b) > maxGroupingSets {
		fail(p.pos(), "group by may give at most %d grouping sets", maxGroupingSets)
	}
	for _, one := range a {
		for _, other := range b {
			all = append(all, one|other)
		}
	}
	return all
}

// part returns the sets of one item of a group by, or of grouping sets.
func (p *setsParser) part() (sets []uint64) {
	switch {
	case p.sees("rollup", "("):
		p.take()
		sets = []uint64{0}
		for _, keys := range list(p.parser, p.combination) {
			sets = slices.Insert(sets, 0, sets[0]|keys)
		}
	case p.sees("cube", "("):
		p.take()
		sets = []uint64{0}
		for _, keys := range list(p.parser, p.combination) {
			sets = p.product(sets, []uint64{keys, 0})
		}
	case p.accept("grouping", "sets"):
		sets = slices.Concat(bracketed(p.parser, "(", ")", func() [][]uint64 { return separated(p.parser, ",", p.part) })...)
	default:
		sets = []uint64{p.combination()}
	}
	return sets
}

// combination parses a key, or any number of them in brackets.
func (p *setsParser) combination() (set uint64) {
	start := p.at
	var keys []*expr
	if p.sees("(") && !p.sees("(", "select") {
		keys = list(p.parser, p.expression)
	}
	if p.at == start || len(keys) == 1 { // the brackets may only begin the key
		p.at = start
		keys = []*expr{p.expression()}
	}
	for _, key := range keys {
		bit := slices.IndexFunc(p.keys, func(known *expr) bool { return known.String() == key.String() })
		if bit < 0 {
			bit = len(p.keys)
			p.keys = append(p.keys, key)
		}
		if bit == maxGroupingKeys {
			fail(key.pos, "grouping sets may have at most %d keys", maxGroupingKeys)
		}
		set |= 1 << bit
	}
	return set
}

// groupingSets is a query's, while it is lowered.
type groupingSets struct {
	*setsSyntax
	keys   []*ir.Expr
	number *ir.Expr // of the set that a row belongs to
}

// groupingSets returns nil if the query has none.
func (s scope) groupingSets(syntax *selectSyntax) *groupingSets {
	if syntax.sets == nil {
		return nil
	}
	sets, pos := syntax.sets.sets, syntax.sets.pos
	switch {
	case s.insideSubquery:
		fail(pos, "a subquery cannot have rollup, cube or grouping sets")
	case syntax.groupBy == nil:
		fail(pos, "grouping sets need at least one key")
	case len(slices.Compact(slices.Sorted(slices.Values(sets)))) < len(sets):
		fail(pos, "group by gives one grouping set twice")
	}
	s.query.GroupingSets = len(sets)
	number := &ir.Expr{Op: ir.OpGroupingSet, Type: event.IntType, Index: len(s.streams)}
	return &groupingSets{syntax.sets, s.in("group by").checkAll(syntax.groupBy), number}
}

// perSet returns an expression that has a constant of its own for each set.
func (g *groupingSets) perSet(t event.Type, of func(set uint64) event.Value) *ir.Expr {
	var values []event.Value
	for _, set := range g.sets {
		values = append(values, of(set))
	}
	return ir.Call(elementFunc, t, ir.Const(event.ArrayOf(t), event.Array(values)), g.number)
}

// masked returns a key that is null in the sets which lack it, or nil if e is no key.
func (g *groupingSets) masked(e *ir.Expr) *ir.Expr {
	bit := slices.IndexFunc(g.keys, func(key *ir.Expr) bool { return ir.Same(key, e) })
	if bit < 0 {
		return nil
	}
	has := func(set uint64) bool { return set>>bit&1 == 1 }
	if !slices.ContainsFunc(g.sets, func(set uint64) bool { return !has(set) }) {
		return e
	}
	isIn := g.perSet(event.BoolType, func(set uint64) event.Value { return event.Bool(has(set)) })
	key := ir.New(ir.OpCase, e.Type, isIn, e, ir.Const(e.Type, event.Null))
	key.Written = e.Written
	return key
}

// apply has a query, which has been lowered as if it were grouped by all keys, give the rows of each set.
func (g *groupingSets) apply(q *ir.Select, columns columnList) {
	if q.PerEvent || q.Aggregates == nil {
		fail(g.pos, "with rollup, cube or grouping sets, a query must select aggregates, and no fields but its keys")
	}
	for i := range q.GroupBy {
		q.GroupBy[i] = g.masked(q.GroupBy[i])
	}
	if q.IntoTable == nil { // a table's row has only its keys to go by
		q.GroupBy = append(q.GroupBy, g.number)
	}
	for i := range columns.list {
		columns.list[i].value = columns.list[i].value.Replace(g.masked)
	}
	for i := range q.OrderBy {
		q.OrderBy[i].Expr = q.OrderBy[i].Expr.Replace(g.masked)
	}
	q.Having = q.Having.Replace(g.masked)
}

// groupingID lowers grouping and grouping_id. They have a bit for each argument, which is 1 if the row's set lacks that key.
func (s scope) groupingID(e *expr) *ir.Expr {
	g := s.sets
	if g == nil || s.query == nil || s.query.GroupingSets == 0 {
		fail(e.pos, "%s needs rollup, cube or grouping sets, and stands where an aggregate could", e.text)
	}
	var bits []int
	for i, arg := range s.in(e.text).checkAll(e.args) {
		bits = append(bits, slices.IndexFunc(g.keys, func(key *ir.Expr) bool { return ir.Same(key, arg) }))
		if bits[i] < 0 {
			fail(e.args[i].pos, "%s is not among the keys of group by", e.args[i])
		}
	}
	return g.perSet(event.IntType, func(set uint64) event.Value {
		var id uint64
		for _, bit := range bits {
			id = id<<1 | ^set>>bit&1
		}
		return event.Long(int64(id))
	})
}
