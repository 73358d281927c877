package epl

import (
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A summaryForm is a statistics view. Its parameters are some numbers, and then any values of the latest event to pass on.
type summaryForm struct {
	namespace string
	numbers   int
	usage     string
	columns   func(*sample) []column
}

var summaryForms = map[string]summaryForm{
	"size":         {"std", 0, "size([value, ...])", sizeColumns},
	"uni":          {"stat", 1, "uni(number [, value, ...])", uniColumns},
	"weighted_avg": {"stat", 2, "weighted_avg(number, weight [, value, ...])", weightedColumns},
	"correl":       {"stat", 2, "correl(x, y [, value, ...])", correlColumns},
	"linest":       {"stat", 2, "linest(x, y [, value, ...])", linestColumns},
}

// statistics takes the keys of a groupwin before the view, and whether a merge has ended that.
func (s scope) statistics(form summaryForm, view annotation, groups []*ir.Expr, isMerged bool) *ir.Summary {
	if len(view.args) < form.numbers {
		fail(view.pos, "this view is written %s", form.usage)
	}
	m := &sample{scope: s, view: &expr{pos: view.pos}}
	m.query = &ir.Select{}
	for _, arg := range view.args[:form.numbers] {
		number := castTo(s.amount(arg, view.text), event.DoubleType, arg.pos)
		m.numbers = append(m.numbers, number)
		m.counts = ir.And(m.counts, negate(isNull(number), true))
	}
	columns := form.columns(m)
	var passed []selectItem
	for _, arg := range view.args[form.numbers:] {
		passed = append(passed, selectItem{expr: arg})
	}
	others := s.columns(passed).list
	for i := 0; i < len(groups) && !isMerged; i++ {
		others = append(others, column{name: name{groups[i].Written.Text, view.pos}, value: groups[i].Of(ir.StreamRef(ir.GroupStream, nil))})
	}
	for _, other := range others {
		if !slices.ContainsFunc(columns, func(known column) bool { return known.text == other.text }) {
			columns = append(columns, other)
		}
	}
	return &ir.Summary{Aggregates: m.query.Aggregates, Row: freshProjection(s.newSchema(""), columns), IsCount: form.numbers == 0, Merged: isMerged}
}

// sample builds statistics of the events that have all of a view's numbers. Over too few events they are NaN.
type sample struct {
	scope
	view    *expr
	numbers []*ir.Expr
	counts  *ir.Expr
}

func doubleConst(f float64) *ir.Expr { return ir.Const(event.DoubleType, event.Double(f)) }

func product(a, b *ir.Expr) *ir.Expr    { return ir.New(ir.OpMul, event.DoubleType, a, b) }
func quotient(a, b *ir.Expr) *ir.Expr   { return ir.New(ir.OpDiv, event.DoubleType, a, b) }
func difference(a, b *ir.Expr) *ir.Expr { return ir.New(ir.OpSub, event.DoubleType, a, b) }

var rootFunc = total("root", false, func(args []event.Value) event.Value { return event.Double(math.Sqrt(args[0].Double())) })

func root(e *ir.Expr) *ir.Expr { return ir.Call(rootFunc, event.DoubleType, e) }

// unlessZero gives NaN in place of a value if a divisor in it is zero.
func unlessZero(divisor, value *ir.Expr) *ir.Expr {
	return ir.New(ir.OpCase, event.DoubleType, ir.New(ir.OpEq, event.BoolType, divisor, longConst(0)), doubleConst(math.NaN()), value)
}

func (m *sample) column(text string, value *ir.Expr) column {
	return column{name: name{text, m.view.pos}, value: value}
}

func (m *sample) size() *ir.Expr {
	return m.collect(&ir.Aggregate{Kind: ir.AggCount, Type: event.LongType, Filter: m.counts}, m.view)
}

func (m *sample) of(kind ir.AggregateKind, number *ir.Expr, otherwise float64) *ir.Expr {
	result := m.collect(&ir.Aggregate{Kind: kind, Type: event.DoubleType, Arg: number, Filter: m.counts}, m.view)
	return ir.New(ir.OpCoalesce, event.DoubleType, result, doubleConst(otherwise))
}

func (m *sample) sum(x *ir.Expr) *ir.Expr       { return m.of(ir.AggSum, x, 0) }
func (m *sample) mean(x *ir.Expr) *ir.Expr      { return m.of(ir.AggAvg, x, math.NaN()) }
func (m *sample) deviation(x *ir.Expr) *ir.Expr { return root(m.variance(x)) }

func (m *sample) variance(x *ir.Expr) *ir.Expr { return m.varianceOr(x, math.NaN()) }

func (m *sample) varianceOr(x *ir.Expr, otherwise float64) *ir.Expr {
	result := m.collect(&ir.Aggregate{Kind: ir.AggStddev, Squared: true, Type: event.DoubleType, Arg: x, Filter: m.counts}, m.view)
	return ir.New(ir.OpCoalesce, event.DoubleType, result, doubleConst(otherwise))
}

// squares is the sum of the squared distances from the mean.
func (m *sample) squares(x *ir.Expr) *ir.Expr {
	return product(m.varianceOr(x, 0), difference(m.size(), longConst(1)))
}

func (m *sample) deviationOfPopulation(x *ir.Expr) *ir.Expr {
	return unlessZero(m.size(), root(quotient(m.squares(x), m.size())))
}

// products is the sum of the products of both numbers' distances from their means.
func (m *sample) products() *ir.Expr {
	x, y := m.numbers[0], m.numbers[1]
	return difference(m.sum(product(x, y)), quotient(product(m.sum(x), m.sum(y)), m.size()))
}

func sizeColumns(m *sample) []column { return []column{m.column("size", m.size())} }

func uniColumns(m *sample) []column {
	x := m.numbers[0]
	return []column{
		m.column("datapoints", m.size()), m.column("total", m.sum(x)), m.column("average", m.mean(x)),
		m.column("stddev", m.deviation(x)), m.column("stddevpa", m.deviationOfPopulation(x)), m.column("variance", m.variance(x)),
	}
}

func weightedColumns(m *sample) []column {
	x, weight := m.numbers[0], m.numbers[1]
	return []column{m.column("average", unlessZero(m.sum(weight), quotient(m.sum(product(x, weight)), m.sum(weight))))}
}

func correlColumns(m *sample) []column {
	spread := root(product(m.squares(m.numbers[0]), m.squares(m.numbers[1])))
	return []column{m.column("correlation", unlessZero(spread, quotient(m.products(), spread)))}
}

func linestColumns(m *sample) []column {
	x, y := m.numbers[0], m.numbers[1]
	slope := unlessZero(m.squares(x), quotient(m.products(), m.squares(x)))
	columns := []column{
		m.column("slope", slope), m.column("YIntercept", difference(m.mean(y), product(slope, m.mean(x)))),
		m.column("dataPoints", m.size()), m.column("n", m.size()), m.column("sumXY", m.sum(product(x, y))),
	}
	for i, axis := range []string{"X", "Y"} {
		number := m.numbers[i]
		columns = append(columns,
			m.column(axis+"Average", m.mean(number)), m.column(axis+"Sum", m.sum(number)), m.column(axis+"Variance", m.variance(number)),
			m.column(axis+"StandardDeviationPop", m.deviationOfPopulation(number)), m.column(axis+"StandardDeviationSample", m.deviation(number)),
			m.column("sum"+axis, m.sum(number)), m.column("sum"+axis+"Sq", m.sum(product(number, number))))
	}
	return columns
}
