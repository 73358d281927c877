package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// subquery keeps the rows or the aggregates of a subquery's stream.
type subquery struct {
	*ir.Subquery
	stream *stream
	// running aggregates follow the stream. Without them it has the rows, and any aggregates are computed at each use.
	running  bool
	rows     *rowSet
	grouping *grouping

	where, having test
	inner         *compiler
	frame         frame
}

// subquery compiles one at its first mention.
func (c *compiler) subquery(source *ir.Subquery) *subquery {
	statement, q := c.statement, source.Select
	if known := statement.subqueries[source.ID]; known != nil {
		return known
	}
	s := &subquery{Subquery: source, frame: newFrame(1)}
	statement.subqueries[source.ID] = s
	s.inner = newCompiler(statement)
	s.inner.unpacks = c.unpacks
	s.stream = s.inner.stream(source.Stream, subqueryPriority, source.Stream.Store != nil)
	s.stream.sink = s
	s.inner.streams = []*stream{s.stream}
	isSteady := source.Stream.Windows == nil || !q.Where.Correlated() && !q.Where.Changeable()
	s.running = q.Aggregated() && !s.stream.passive && isSteady
	switch {
	case s.stream.passive:
		s.rows = s.stream.store.rows
	case !s.running:
		s.rows = c.rowsOfStream(s.stream)
	}
	s.where = s.inner.Test(q.Where)
	if q.Aggregated() {
		s.grouping = s.inner.grouping(q, []*rows.Shelf{s.stream.shelf})
		s.inner.groups = s.grouping
	}
	s.having = s.inner.Test(q.Having)
	return s
}

// A search is a probe, with the part of the where clause that it leaves open.
type search struct {
	*probe
	where test
}

// search plans one with the where clause and some more conditions.
func (s *subquery) search(needsOne bool, more ...*ir.Expr) search {
	if s.running {
		return search{}
	}
	if s.stream.passive && s.stream.contained != nil { // no index has the events inside others
		return search{s.inner.probe(s.rows, s.stream.store, nil), s.inner.Test(s.Select.Where)}
	}
	x := s.inner.probe(s.rows, s.stream.store, equalities(0, append(s.Select.Where.Conjuncts(), more...), anything))
	x.needsOne = needsOne && s.Select.Where == nil && s.stream.admits == nil && s.grouping == nil && s.having == nil
	s.inner.noteUse(x)
	return search{x, s.inner.Test(x.rest(s.Select.Where, 0))}
}

func (s *subquery) consume(p place, in, out []row) {
	if !s.running {
		s.rows.consume(p, in, out)
		return
	}
	c, f := change{tuples{in, 1}, tuples{out, 1}}, s.frame.in(p)
	for i := range c.len() {
		tuple, sign := c.at(i)
		f.rows[0] = tuple[0]
		if s.where.Passes(f) {
			s.grouping.settle(place{p.unit, s.accumulate(p, f, sign)}, s.Select.GroupBy == nil)
		}
	}
}

func (s *subquery) accumulate(p place, f *frame, sign int64) record {
	group := s.grouping.of(p, f)
	s.grouping.apply(group, f, sign)
	if sign > 0 {
		p.Replace(&s.grouping.head.In(group).sample, p.keep(f.rows[0]))
	}
	return group
}

// each puts the subquery's rows into its frame, one by one, for as long as visit returns true.
func (s *subquery) each(outer *frame, x search, visit func(*frame) bool) {
	p := outer.partition()
	f := s.frame.in(p)
	if f.outer != outer {
		f.outer = outer
	}
	f.tags = outer.tags
	switch {
	case s.running:
		s.eachGroup(p, f, visit)
	case s.grouping == nil:
		s.eachRow(p, x, func() bool { return !s.having.Passes(f) || visit(f) })
	default:
		s.eachRow(p, x, func() bool { return s.accumulate(p, f, 1).Exists() })
		s.eachGroup(p, f, visit)
		s.grouping.free(p)
	}
}

func (s *subquery) eachRow(p place, x search, visit func() bool) {
	f := &s.frame
	if s.stream.passive && s.stream.contained != nil {
		s.eachContained(p, x, visit)
		return
	}
	if s.stream.passive {
		p = s.stream.store.rootFor(s.stream.statement, p)
	}
	found := x.find(p, f)
	for r := found.take(p.unit); r != rows.None; r = found.take(p.unit) {
		f.rows[0] = r
		if !s.stream.admits.Passes(f) || !x.where.Passes(f) {
			continue
		}
		if f.trace != nil {
			s.traceRow(f)
		}
		if !visit() {
			return
		}
	}
}

// eachContained is eachRow for the events inside the rows of a store.
func (s *subquery) eachContained(p place, x search, visit func() bool) {
	f, outer := &s.frame, &p.frame
	own := outer.rows[0] // the stream uses the unit's frame, which may be that of the query around
	all := s.stream.contents(p)
	outer.rows[0] = own
	for _, r := range all {
		f.rows[0] = r
		if !x.where.Passes(f) {
			continue
		}
		if f.trace != nil {
			s.traceRow(f)
		}
		if !visit() {
			return
		}
	}
}

func (s *subquery) eachGroup(p place, f *frame, visit func(*frame) bool) {
	g := s.grouping
	goesOn := func(group record) bool {
		f.rows[0] = g.head.In(group).sample
		f.group = group
		if f.trace != nil && s.running {
			f.trace.readGroup(group.Ref)
		}
		return !s.having.Passes(f) || visit(f)
	}
	if s.Select.GroupBy == nil {
		goesOn(g.peek(p, ""))
		return
	}
	for next := g.groups.First(p.at); next != 0 && goesOn(p.At(next)); {
		next = g.groups.Next(p.At(next))
	}
}

func (c *compiler) subqueryValues(source *ir.Subquery) eval {
	s := c.subquery(source)
	x, value := s.search(false), s.inner.Expr(source.Value)
	return func(outer *frame) event.Value {
		var values []event.Value
		s.each(outer, x, func(f *frame) bool {
			values = append(values, value(f))
			return true
		})
		return event.Array(values)
	}
}

func (c *compiler) exists(source *ir.Subquery) test {
	s := c.subquery(source)
	x := s.search(true)
	return func(outer *frame) (found bool) {
		s.each(outer, x, func(*frame) bool {
			found = true
			return false
		})
		return found
	}
}

// soughtLocal is the local that holds the value of an `in`. No lambda has its number.
const soughtLocal = -1

// inSubquery compiles `x in (select ...)` to lookups in an index, so that a long list costs no more than a short one.
func (c *compiler) inSubquery(left *ir.Expr, source *ir.Subquery) eval {
	s := c.subquery(source)
	var sought event.Value
	s.inner.Bind(soughtLocal, &sought)
	x := s.search(false, ir.New(ir.OpIs, event.BoolType, source.Value, &ir.Expr{Op: ir.OpLocal, Type: left.Type, Index: soughtLocal}))
	own, listed := c.Glance(left), s.inner.Glance(source.Value)
	has := func(outer *frame, v event.Value) (found bool) {
		sought = v
		s.each(outer, x, func(f *frame) bool {
			found = event.Equal(listed(f), v)
			return !found
		})
		return found
	}
	hasAny := c.exists(source)
	return func(f *frame) event.Value {
		switch v := own(f); {
		case !v.IsNull() && has(f, v):
			return event.Bool(true)
		case v.IsNull() && hasAny(f) || has(f, event.Null):
			return event.Null
		}
		return event.Bool(false)
	}
}

func (s *subquery) keepsRows() bool { return s.rows != nil && !s.stream.passive }

func (s *subquery) free(p place) {
	s.stream.free(p)
	if s.keepsRows() {
		s.rows.free(p)
	}
	if s.running {
		s.grouping.free(p)
	}
}

func (s *subquery) idle(p place) bool { return s.stream.idle(p) && (!s.running || s.grouping.idle(p)) }

func (s *subquery) transfer(t *transfer, p place) {
	s.stream.transfer(t, p)
	s.grouping.transfer(t, p)
	if s.keepsRows() {
		s.rows.transfer(t, p, s.rows.add)
	} else {
		t.nothing()
	}
}
