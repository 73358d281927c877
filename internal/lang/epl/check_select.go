package epl

import (
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

const whereClause = "the where clause"

func (c *checker) selectStatement(syntax *selectSyntax) {
	if len(syntax.from) == 1 {
		c.mainPattern = syntax.from[0].pattern
	}
	s, streams := c.scope("the statement").fromClause(syntax.from)
	if c.statement.Streams = streams; !c.transient {
		checkJoin(streams, syntax.from)
	}
	if syntax.recognize != nil {
		s = s.matchRecognize(syntax.recognize)
	}
	s.mainQuery(syntax)
	if c.mainPattern != nil && c.mainPattern.disjoint.given() {
		c.suppressOverlaps(syntax)
	}
	// With no window, where is as good as a filter, which is indexed and runs at the source. Even prior then sees only what passes.
	if q, only := c.statement.Select, streams[0]; len(streams) == 1 && only.Filter != nil && only.Store == nil &&
		only.Windows == nil && only.Recognize == nil && q.Where != nil && q.Where.OfEventAlone(0) {
		only.Filter.Where, q.Where = ir.And(only.Filter.Where, q.Where), nil
	}
	c.checkPartitioned(syntax.pos)
}

func (s scope) mainQuery(syntax *selectSyntax) {
	q := &ir.Select{Streams: syntax.streams}
	s.statement.Select = q
	if syntax.intoTable.given() {
		if q.IntoTable = s.store(syntax.intoTable); !q.IntoTable.IsTable() {
			fail(syntax.intoTable.pos, "%s is not a table", syntax.intoTable.text)
		}
	}
	s.query = q
	columns := s.clauses(syntax)
	if q.IntoTable != nil {
		s.intoTable(syntax, columns.list)
	}
	q.Output = s.output(syntax.output)
	if q.Project = s.project(columns, syntax.insert); syntax.insert != nil {
		q.Into = &ir.Target{Store: s.stores[syntax.insert.text], Streams: syntax.insert.streams}
	}
	s.statement.Schema = q.Project.Schema
}

// clauses lowers into s.query all that a query and a subquery have in common, but the projection.
func (s scope) clauses(syntax *selectSyntax) columnList {
	q := s.query
	q.Distinct = syntax.distinct
	q.Where = s.in(whereClause).condition(syntax.where)
	s.place = "the select clause"
	s.sets = s.groupingSets(syntax)
	columns := s.columns(syntax.items)

	q.GroupBy = s.in("group by").checkAll(syntax.groupBy)
	for i, key := range q.GroupBy {
		if key.Constant() {
			fail(syntax.groupBy[i].pos, "group by needs an expression on the events, not a constant or a column's number")
		}
	}
	s.place = "the having clause"
	q.Having = s.condition(syntax.having)

	s.place, s.aliases = "order by", map[string]binder{}
	for _, column := range columns.list {
		if !column.wildcard {
			s.aliases[column.text] = func(user scope, pos diag.Pos) *ir.Expr {
				if s.nodes += column.value.Size(); user.query != q && column.value.HasOp(ir.OpAggregate) {
					fail(pos, "%s is an aggregate, and cannot be used in %s", column.text, user.place)
				}
				return column.value
			}
		}
	}
	known := len(q.Aggregates)
	if q.OrderBy = s.sortKeys(syntax.orderBy); len(q.Aggregates) > known {
		fail(syntax.orderBy[0].pos, "an aggregate in order by must also be in the select clause")
	}
	limits := s.scope("the limit")
	q.Limit, q.Offset = limits.typed(syntax.limit, event.LongType, "the limit"), limits.typed(syntax.offset, event.LongType, "the offset")
	s.chooseShape(columns, syntax)
	if s.sets != nil {
		s.sets.apply(q, columns)
	}
	s.reclaimGroups()
	return columns
}

// chooseShape decides between a row per group and a row per event: the former
// needs every field outside an aggregate to be one that group by or a keyed context uses.
func (s scope) chooseShape(columns columnList, syntax *selectSyntax) {
	q := s.query
	q.Wildcard = columns.wildcard
	dropIdleKeys(q, syntax)
	if !q.Aggregated() {
		return
	}
	partitionKeys := s.partitionFields()
	grouped := append(bareFields(q.GroupBy...), partitionKeys...)
	outside := func(known, fields []*ir.Expr) bool {
		return slices.ContainsFunc(fields, func(field *ir.Expr) bool {
			return !slices.ContainsFunc(known, func(other *ir.Expr) bool { return ir.Same(field, other) })
		})
	}
	var selected, ordering []*ir.Expr
	for _, column := range columns.list {
		selected = append(selected, bareFields(column.value)...)
	}
	for _, key := range q.OrderBy {
		ordering = append(ordering, bareFields(key.Expr)...)
	}
	q.PerEvent = columns.wildcard || outside(grouped, selected)
	having := bareFields(q.Having)
	if q.GroupBy == nil {
		if q.PerEvent = q.PerEvent || outside(grouped, having); !q.PerEvent && partitionKeys != nil {
			s.readKeysFromContext(columns, partitionKeys)
		}
		return
	}
	if !q.PerEvent && outside(grouped, having) {
		fail(syntax.having.pos, "the having clause uses a field outside an aggregate that is neither grouped nor selected")
	}
	q.PerEvent = q.PerEvent || outside(append(selected, having...), ordering)
}

// dropIdleKeys takes group by away from a wildcard with no aggregates, unless the output clause
// tells its groups apart: `first` and `last` do, and so does `all` beside other columns.
func dropIdleKeys(q *ir.Select, syntax *selectSyntax) {
	if len(q.Aggregates) > 0 {
		return
	}
	mode := ir.OutputDefault
	if syntax.output != nil {
		mode = syntax.output.mode
	}
	switch mode {
	case ir.OutputFirst, ir.OutputLast:
	case ir.OutputAll:
		hasOthers := slices.ContainsFunc(syntax.items, func(item selectItem) bool { return item.expr.kind != exprStar })
		if !hasOthers {
			q.IgnoredKeys = q.GroupBy
			q.GroupBy = nil
		}
	default:
		// Under having the keys change no row either, but stored state is sharded by them.
		if q.Wildcard && q.Having == nil {
			q.GroupBy = nil
		}
	}
}

// bareFields lists the paths into the query's own events that stand outside aggregates.
func bareFields(exprs ...*ir.Expr) []*ir.Expr {
	var found []*ir.Expr
	for _, e := range exprs {
		if e == nil {
			continue
		}
		root := e
		for root.Op == ir.OpField || root.Op == ir.OpSite || root.Op == ir.OpTime {
			root = root.Args[0]
		}
		if root.Op == ir.OpStream && root.Level == 0 {
			found = append(found, e)
		} else {
			found = append(found, bareFields(e.Args...)...)
		}
	}
	return found
}

var outputCounters = map[string]int{
	"count_insert": ir.CountInsert, "count_remove": ir.CountRemove, "count_insert_total": ir.CountInsertTotal,
	"count_remove_total": ir.CountRemoveTotal, "last_output_timestamp": ir.CountLastOutput,
}

func (s scope) output(syntax *outputSyntax) *ir.Output {
	if syntax == nil {
		return nil
	}
	if syntax.atEnd && s.context == nil {
		fail(syntax.pos, "output when terminated needs a context")
	}
	s = s.scope("the output clause")
	o := &ir.Output{
		Mode: syntax.mode, AtEnd: syntax.atEnd, Cron: s.cron(syntax.cron, syntax.pos), Written: syntax.written,
		Period: s.span(syntax.period, "the output period"), Events: s.count(syntax.events, "the number of events"),
		AfterPeriod: s.wait(syntax.afterPeriod), AfterEvents: s.typed(syntax.afterEvents, event.LongType, "the number of events"),
	}
	for counter, index := range outputCounters {
		s = s.bind(counter, &ir.Expr{Op: ir.OpCounter, Type: event.LongType, Index: index})
	}
	o.When, o.EndWhen = s.condition(syntax.when), s.condition(syntax.endWhen)
	o.Then, o.EndThen = s.assignments(syntax.then, nil), s.assignments(syntax.endThen, nil)
	return o
}

// subquery lowers a subquery to its rows or, for OpExists, to whether it has one.
func (s scope) subquery(e *expr, op ir.Op) *ir.Expr {
	syntax := e.query
	switch {
	case s.outer != nil || s.insideSubquery:
		unsupported(e.pos, "a subquery inside a subquery")
	case len(syntax.from) > 1 || syntax.insert != nil || syntax.output != nil || syntax.orderBy != nil || syntax.limit != nil ||
		syntax.recognize != nil || syntax.streams != ir.InsertStream || syntax.from[0].unidirectional:
		fail(e.pos, "a subquery has one stream, and no clauses but where, group by and having")
	}
	s.insideSubquery = true
	defer func() { s.insideSubquery = false }()
	from, streams := s.scope("a subquery").fromClause(syntax.from)
	inner := s
	inner.streams, inner.outer, inner.tags, inner.query = from.streams, &s, nil, &ir.Select{}
	inner.recognize, inner.measuring, inner.aliases = nil, false, nil
	sub := &ir.Subquery{ID: len(s.statement.Subqueries), Stream: streams[0], Select: inner.query}
	columns := inner.clauses(syntax)
	if sub.Stream.Windows == nil && sub.Stream.Store == nil && !sub.Select.Aggregated() {
		fail(e.pos, "a subquery needs a data window, such as #lastevent or #time(1 min), to keep its events")
	}
	if s.transient && sub.Stream.Store == nil {
		fail(e.pos, "a fire-and-forget query can only read tables and named windows")
	}
	if sub.Select.Where.Correlated() && sub.Stream.Windows == nil && sub.Stream.Store == nil {
		fail(e.pos, "a subquery that depends on the outer query needs a data window")
	}
	value := columns.whole
	if value == nil && len(columns.list) == 1 {
		value = columns.list[0].value
	} else if value == nil {
		row := inner.project(columns, nil)
		value = ir.New(ir.OpRow, event.RowOf(row.Schema), row.Columns...)
	}
	if slices.ContainsFunc(sub.Select.Aggregates, func(a *ir.Aggregate) bool { return a.Arg.Correlated() }) {
		fail(e.pos, "an aggregate in a subquery cannot read the outer query's events")
	}
	sub.Value = value
	s.statement.Subqueries = append(s.statement.Subqueries, sub)
	if op == ir.OpExists {
		return &ir.Expr{Op: op, Type: event.BoolType, Subquery: sub}
	}
	return &ir.Expr{Op: op, Type: event.ArrayOf(value.Type), Subquery: sub}
}
