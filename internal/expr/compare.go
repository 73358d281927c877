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

// ComparesWithConstant reports whether e compares something with a constant that is not null.
func ComparesWithConstant(e *ir.Expr) bool {
	return e.Op >= ir.OpEq && e.Op <= ir.OpGe && e.Args[1].Op == ir.OpConst && !e.Args[1].Value.IsNull()
}

// againstConstant compiles the commonest condition: a comparison with a constant that is not null.
func (c *Compiler[F]) againstConstant(op ir.Op, left, right *ir.Expr) Test[F] {
	value, constant := c.Glance(left), right.Value
	switch r := RangeFor(op, left.Type.Kind, constant); r.Kind {
	case event.KindLong:
		return func(f *F) bool { return r.HasLong(value(f)) }
	case event.KindDouble:
		return func(f *F) bool { return r.HasDouble(value(f)) }
	}
	compare := comparison(op, left.Type, right.Type)
	return func(f *F) bool {
		v := value(f)
		return !v.IsNull() && compare(v, constant)
	}
}

// Range is the values that meet a comparison with a constant: numbers between two ends, or one string.
type Range struct {
	Kind            event.Kind // KindLong, KindDouble or KindString; KindNull if there is no such range
	lowest, highest int64
	low, high       float64
	Text            event.Value // the string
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

// RangeFor returns the values of a kind that meet a comparison with a constant.
func RangeFor(op ir.Op, kind event.Kind, constant event.Value) *Range {
	r := &Range{}
	switch n, x := constant.Long(), constant.Double(); {
	case op == ir.OpNe:
	case kind == event.KindString && constant.Kind() == event.KindString && op == ir.OpEq:
		r.Kind, r.Text = event.KindString, constant
	case kind.Integral() && constant.Kind() == event.KindLong && n != math.MinInt64 && n != math.MaxInt64:
		r.Kind = event.KindLong
		r.lowest, r.highest = ends(op, math.MinInt64, n-1, n, n+1, math.MaxInt64)
	case kind.Numeric() && constant.Kind().Numeric() && math.Abs(x) < 1<<53:
		far := math.Inf(1)
		r.Kind = event.KindDouble
		r.low, r.high = ends(op, -far, math.Nextafter(x, -far), x, math.Nextafter(x, far), far)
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
