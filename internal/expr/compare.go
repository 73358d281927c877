package expr

import (
	"cmp"
	"math"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// comparison returns the operator for two values that are not null.
func comparison(op ir.Op, a, b event.Type) func(a, b event.Value) bool {
	switch {
	case a.Kind.Integral() && b.Kind.Integral():
		return func(a, b event.Value) bool { return holds(op, a.Long(), b.Long()) }
	case op == ir.OpEq:
		return event.Equal
	case op == ir.OpNe:
		return func(a, b event.Value) bool { return !event.Equal(a, b) }
	case a.Kind == event.KindDecimal || b.Kind == event.KindDecimal:
		return func(a, b event.Value) bool { return holds(op, event.Compare(a, b), 0) }
	case a.Kind == event.KindString || b.Kind == event.KindString:
		return func(a, b event.Value) bool { return holds(op, a.Str(), b.Str()) }
	}
	return func(a, b event.Value) bool { return holds(op, a.Double(), b.Double()) }
}

func holds[T cmp.Ordered](op ir.Op, a, b T) bool {
	switch op {
	case ir.OpEq:
		return a == b
	case ir.OpNe:
		return a != b
	case ir.OpLt:
		return a < b
	case ir.OpLe:
		return a <= b
	case ir.OpGt:
		return a > b
	}
	return a >= b
}

// comparisonTest is logic for a caller that takes null for false.
func (c *Compiler[F]) comparisonTest(e *ir.Expr) Test[F] {
	op, kinds := e.Op, [2]event.Kind{e.Args[0].Type.Kind, e.Args[1].Type.Kind}
	if kinds[0] == event.KindDouble && kinds[1] == event.KindDouble && op > ir.OpNe {
		left, right := c.number(e.Args[0]), c.number(e.Args[1])
		return func(f *F) bool {
			a, b := left(f), right(f)
			return !a.IsNull() && !b.IsNull() && holds(op, a.Double(), b.Double())
		}
	}
	left, right := c.Glance(e.Args[0]), c.Glance(e.Args[1])
	compare := comparison(op, e.Args[0].Type, e.Args[1].Type)
	return func(f *F) bool {
		a, b := left(f), right(f)
		return !a.IsNull() && !b.IsNull() && compare(a, b)
	}
}

//go:noinline
func rangeTest[F any](value Eval[F], r *Range) Test[F] {
	switch r.Kind {
	case event.KindLong:
		return func(f *F) bool { return r.HasLong(value(f)) }
	case event.KindDouble:
		return func(f *F) bool { return r.HasDouble(value(f)) }
	}
	return func(f *F) bool { return r.HasString(value(f)) }
}

// Range is the values that meet a comparison with a constant: numbers between two ends, one string, or all but one.
type Range struct {
	Kind            event.Kind // KindLong, KindDouble or KindString
	lowest, highest int64
	low, high       float64
	text            event.Value
	excludes        bool
}

// HasLong reports whether a value is in a range of KindLong.
func (r *Range) HasLong(v event.Value) bool {
	return v.Long() >= r.lowest && v.Long() <= r.highest && !v.IsNull()
}

// HasDouble reports whether a value is in a range of KindDouble.
func (r *Range) HasDouble(v event.Value) bool {
	x := v.Double()
	return x >= r.low && x <= r.high && !v.IsNull()
}

// HasString reports whether a value is in a range of KindString.
func (r *Range) HasString(v event.Value) bool {
	return v.EqualsString(r.text) != r.excludes && !v.IsNull()
}

// RangeOf returns the range in which something must lie for a condition to hold, or nil if it is no such condition.
func RangeOf(e *ir.Expr) (of *ir.Expr, r *Range) {
	isFlag := func(e *ir.Expr) bool { return e.Op == ir.OpField && e.Type.Kind == event.KindBool }
	switch {
	case isFlag(e):
		return e, &Range{Kind: event.KindLong, lowest: 1, highest: 1}
	case e.Op == ir.OpNot && isFlag(e.Args[0]):
		return e.Args[0], &Range{Kind: event.KindLong}
	case e.Op != ir.OpIs && (e.Op < ir.OpEq || e.Op > ir.OpGe):
		return nil, nil
	case e.Args[1].Op != ir.OpConst || e.Args[1].Value.IsNull():
		return nil, nil
	case e.Op == ir.OpIs:
		return e.Args[0], rangeFor(ir.OpEq, e.Args[0].Type.Kind, e.Args[1].Value)
	}
	return e.Args[0], rangeFor(e.Op, e.Args[0].Type.Kind, e.Args[1].Value)
}

func rangeFor(op ir.Op, kind event.Kind, constant event.Value) *Range {
	r := &Range{}
	switch n, x := constant.Long(), constant.Double(); {
	case kind == event.KindString && constant.IsString() && op <= ir.OpNe:
		return &Range{Kind: event.KindString, text: constant, excludes: op == ir.OpNe}
	case op == ir.OpNe:
		return nil
	case kind.Integral() && constant.Kind() == event.KindLong && n != math.MinInt64 && n != math.MaxInt64:
		r.Kind = event.KindLong
		r.lowest, r.highest = ends(op, math.MinInt64, n-1, n, n+1, math.MaxInt64)
	case kind.Numeric() && constant.Kind().Numeric() && math.Abs(x) < 1<<53:
		far := math.Inf(1)
		r.Kind = event.KindDouble
		r.low, r.high = ends(op, -far, math.Nextafter(x, -far), x, math.Nextafter(x, far), far)
	default:
		return nil
	}
	return r
}

func ends[T any](op ir.Op, least, below, at, above, most T) (low, high T) {
	switch op {
	case ir.OpLt:
		return least, below
	case ir.OpLe:
		return least, at
	case ir.OpGt:
		return above, most
	case ir.OpGe:
		return at, most
	}
	return at, at
}
