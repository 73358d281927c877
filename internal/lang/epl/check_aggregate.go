package epl

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

type aggregateFunction struct {
	kind       ir.AggregateKind
	ever       bool
	descending bool
}

var aggregateFunctions = map[string]aggregateFunction{
	"count": {kind: ir.AggCount}, "countever": {kind: ir.AggCount, ever: true},
	"sum": {kind: ir.AggSum}, "avg": {kind: ir.AggAvg},
	"median": {kind: ir.AggMedian}, "stddev": {kind: ir.AggStddev}, "avedev": {kind: ir.AggAvedev},
	"min": {kind: ir.AggMin}, "fmin": {kind: ir.AggMin}, "minever": {kind: ir.AggMin, ever: true}, "fminever": {kind: ir.AggMin, ever: true},
	"max": {kind: ir.AggMax}, "fmax": {kind: ir.AggMax}, "maxever": {kind: ir.AggMax, ever: true}, "fmaxever": {kind: ir.AggMax, ever: true},
	"first": {kind: ir.AggFirst}, "firstever": {kind: ir.AggFirst, ever: true},
	"last": {kind: ir.AggLast}, "lastever": {kind: ir.AggLast, ever: true}, "nth": {kind: ir.AggLast},
	"window": {kind: ir.AggWindow}, "sorted": {kind: ir.AggSorted},
	"minby": {kind: ir.AggSortedFirst}, "minbyever": {kind: ir.AggSortedFirst, ever: true},
	"maxby":     {kind: ir.AggSortedFirst, descending: true},
	"maxbyever": {kind: ir.AggSortedFirst, descending: true, ever: true},
}

func (s scope) isAggregate(lower string) bool {
	_, builtIn := aggregateFunctions[lower]
	_, plugin := s.plugins.Aggregates[lower]
	return builtIn || plugin
}

func (s scope) aggregateCall(e *expr) *ir.Expr {
	if s.measuring {
		return s.measure(e)
	}
	s.requireQuery(e)
	a := s.aggregate(e)
	if s.unbounded() && s.query.IntoTable == nil {
		if a.Kind == ir.AggWindow || a.Kind == ir.AggSorted || a.Index != nil && a.Index.Op != ir.OpConst {
			fail(e.pos, "%s needs a stream with a data window", e)
		}
		a.Ever = true
	}
	return s.collect(a, e)
}

func (s scope) requireQuery(e *expr) {
	if s.query != nil {
		return
	}
	hint := ""
	if s.place == whereClause {
		hint = "; put the condition in having"
	}
	fail(e.pos, "the aggregate function %s cannot be used in %s%s", e.text, s.place, hint)
}

// collect adds an aggregate to the query's, unless it has that, and returns its result.
func (s scope) collect(a *ir.Aggregate, e *expr) *ir.Expr {
	index := slices.IndexFunc(s.query.Aggregates, func(other *ir.Aggregate) bool { return sameAggregate(a, other) })
	if index < 0 || s.query.IntoTable != nil {
		index = len(s.query.Aggregates)
		if s.query.Aggregates = append(s.query.Aggregates, a); index == maxFields {
			fail(e.pos, "a statement may have at most %d aggregates", maxFields)
		}
	}
	return &ir.Expr{Op: ir.OpAggregate, Type: a.Type, Index: index}
}

// unbounded reports whether no row ever leaves the query's aggregates.
func (s scope) unbounded() bool {
	if len(s.streams) != 1 || s.isInWindow {
		return false
	}
	stream := s.streams[0].stream
	return stream == nil || stream.Windows == nil && stream.Store == nil
}

func sameAggregate(a, b *ir.Aggregate) bool {
	return a.Kind == b.Kind && a.Kind != ir.AggPlugin && a.Distinct == b.Distinct && a.Ever == b.Ever && a.Period == b.Period && a.Squared == b.Squared &&
		ir.Same(a.Arg, b.Arg) && ir.Same(a.Filter, b.Filter) && ir.Same(a.Index, b.Index) &&
		slices.EqualFunc(a.Order, b.Order, func(x, y ir.SortKey) bool { return x.Descending == y.Descending && ir.Same(x.Expr, y.Expr) })
}

// aggregate lowers a call of an aggregate function, or returns nil if it is none.
func (s scope) aggregate(written *expr) *ir.Aggregate {
	lower := strings.ToLower(written.text)
	if !s.isAggregate(lower) {
		return nil
	}
	s = s.in("another aggregate")
	function, builtIn := aggregateFunctions[lower]
	a := &ir.Aggregate{Kind: function.kind, Ever: function.ever, Distinct: written.distinct}
	if !builtIn {
		a.Kind, a.Plugin = ir.AggPlugin, s.plugins.Aggregates[lower].New
	}
	e := *written
	e.args = s.namedArguments(written.args, a)
	switch a.Kind {
	case ir.AggFirst, ir.AggLast, ir.AggWindow:
		s.positional(&e, a)
	case ir.AggSorted, ir.AggSortedFirst:
		s.sorted(&e, a, function.descending)
	default:
		s.summary(&e, a)
	}
	if a.Arg.HasOp(ir.OpAggregate) {
		fail(e.pos, "an aggregate function cannot be used in another")
	}
	if a.Distinct && a.Kind >= ir.AggFirst && a.Kind != ir.AggPlugin {
		fail(e.pos, "%s does not take distinct", e.text)
	}
	return a
}

func (s scope) namedArguments(args []*expr, a *ir.Aggregate) (positional []*expr) {
	for _, arg := range args {
		switch {
		case arg.kind != exprNamed:
			positional = append(positional, arg)
		case arg.text == "filter":
			a.Filter = s.in("an aggregate's filter").condition(arg.args[0])
		default:
			unsupported(arg.pos, "the parameter "+arg.text+" of an aggregate")
		}
	}
	return positional
}

// summary lowers the functions that depend on the values but not on their order.
func (s scope) summary(e *expr, a *ir.Aggregate) {
	if arity(e, 1, 2); len(e.args) == 2 {
		a.Filter = s.in("an aggregate's filter").condition(e.args[1])
	}
	switch arg := e.args[0]; a.Kind {
	case ir.AggCount:
		if a.Type = event.LongType; arg.kind != exprStar || arg.args != nil || a.Distinct {
			a.Arg = s.argument(arg)
		}
	case ir.AggMin, ir.AggMax:
		a.Arg = s.check(arg)
		if a.Type = a.Arg.Type; a.Type.Kind > event.KindString && !isDecimal(a.Type) {
			fail(arg.pos, "%s has no order", article(a.Type))
		}
	case ir.AggPlugin:
		plugin := s.plugins.Aggregates[strings.ToLower(e.text)]
		a.Arg, a.Type = assignable(s.argument(arg), plugin.Param, arg.pos, "the argument of "+e.text), plugin.Result
	default:
		a.Arg, a.Type = s.amount(arg, e.text), event.DoubleType
		switch {
		case a.Kind == ir.AggSum || a.Kind == ir.AggAvg && isDecimal(a.Arg.Type):
			a.Type = a.Arg.Type
		case isDecimal(a.Arg.Type):
			a.Arg = castTo(a.Arg, event.DoubleType, arg.pos)
		}
	}
}

// positional lowers first, last and window.
func (s scope) positional(e *expr, a *ir.Aggregate) {
	if e.args == nil {
		e.args = []*expr{{kind: exprStar, pos: e.pos}}
	}
	arity(e, 1, 2)
	a.Arg = s.argument(e.args[0])
	if a.Type = a.Arg.Type; a.Kind == ir.AggWindow {
		arity(e, 1, 1)
		a.Type = event.ArrayOf(a.Type)
	}
	switch {
	case len(e.args) == 1:
	case a.Ever:
		a.Filter = s.in("an aggregate's filter").condition(e.args[1])
	default:
		a.Index = fold(s.typed(e.args[1], event.LongType, "the index of "+e.text), e.pos)
	}
}

func (s scope) sorted(e *expr, a *ir.Aggregate, descending bool) {
	if e.args == nil && s.streams != nil && s.statement.Select != nil && s.statement.Select.IntoTable != nil {
		a.Arg = s.argument(&expr{kind: exprStar, pos: e.pos}) // the table's column has the order
	} else {
		arity(e, 1, maxFields)
		a.Order = s.sortKeys(e.args)
		index := s.streamOf(a.Order[0].Expr, e.args[0])
		a.Arg = ir.StreamRef(index, s.schemaOf(a.Order[0].Expr, index))
	}
	for i := range a.Order {
		a.Order[i].Descending = a.Order[i].Descending != descending
	}
	if a.Type = a.Arg.Type; a.Kind == ir.AggSorted {
		a.Type = event.ArrayOf(a.Type)
	}
}

func (s scope) sortKeys(exprs []*expr) []ir.SortKey {
	var keys []ir.SortKey
	for _, e := range exprs {
		key := ir.SortKey{Descending: e.kind == exprOrdered && e.text == "desc"}
		if e.kind == exprOrdered {
			e = e.args[0]
		}
		key.Expr = s.check(e)
		keys = append(keys, key)
	}
	return keys
}

// intoTable ties a query's aggregates to the columns that they are named after.
func (s scope) intoTable(syntax *selectSyntax, columns []column) {
	q := s.query
	table := q.IntoTable
	if len(q.GroupBy) != len(table.Key) {
		fail(syntax.intoTable.pos, "%s has %d key columns, so group by must have as many expressions", table.Name, len(table.Key))
	}
	for i, slot := range table.Key {
		key := table.Schema.Fields[slot]
		q.GroupBy[i] = assignable(q.GroupBy[i], key.Type, syntax.groupBy[i].pos, "the key "+key.Name)
	}
	q.TableColumns = slices.Repeat([]int{-1}, len(q.Aggregates))
	for _, column := range columns {
		if column.value.Op != ir.OpAggregate {
			continue
		}
		slot := slotOf(table.Schema, column.name)
		index := slices.IndexFunc(table.Aggregates, func(a ir.TableAggregate) bool { return a.Slot == slot })
		given := q.Aggregates[column.value.Index]
		if index < 0 || !fitsColumn(given, table.Aggregates[index].Aggregate) {
			fail(column.pos, "the column %s of %s is not declared as this aggregate function, with this type", column.text, table.Name)
		}
		declared := table.Aggregates[index].Aggregate
		if s.unbounded() && !declared.Ever && declared.Kind >= ir.AggMin && declared.Kind <= ir.AggMax {
			fail(column.pos, "with no data window the column %s would keep every value: declare it minever or maxever", column.text)
		}
		if given.Ever, given.Order = declared.Ever, declared.Order; given.Order != nil && len(s.streams) > 1 {
			unsupported(column.pos, "a sorted column filled from a join")
		}
		q.TableColumns[column.value.Index] = index
	}
	if len(q.Aggregates) == 0 || slices.Contains(q.TableColumns, -1) {
		fail(syntax.intoTable.pos, "into table needs each aggregate to be a column of its own, named after one of %s", table.Name)
	}
}

func fitsColumn(given, declared *ir.Aggregate) bool {
	return given.Kind == declared.Kind && given.Distinct == declared.Distinct && given.Index == nil &&
		given.Type.Kind == declared.Type.Kind && holdsAsIs(declared.Type, given.Type)
}

// columnMethods read a table's window(*) or sorted column.
var columnMethods = []string{"first", "last", "window", "sorted", "countevents", "minby", "maxby"}

func (s scope) columnMethod(events *ir.Expr, method string, args []*expr) *ir.Expr {
	if len(args) > 0 {
		value := s.over(streamName{schema: events.Type.Elem.Schema}, "the argument of "+method).argument(args[0])
		if !value.OfEventAlone(0) {
			fail(args[0].pos, "the argument of %s must be computed from the column's events alone", method)
		}
		events = s.each(events, func(element, _ *ir.Expr) *ir.Expr { return value.Of(element) })
	}
	switch method {
	case "countevents":
		return ir.New(ir.OpCoalesce, event.IntType, ir.Call(sizeFunc, event.IntType, events), ir.Const(event.IntType, event.Long(0)))
	case "first", "minby":
		return &ir.Expr{Op: ir.OpFold, Type: *events.Type.Elem, Index: int(ir.AggFirst), Args: []*ir.Expr{events}}
	case "last", "maxby":
		return &ir.Expr{Op: ir.OpFold, Type: *events.Type.Elem, Index: int(ir.AggLast), Args: []*ir.Expr{events}}
	}
	return events
}
