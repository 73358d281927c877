package locality

import (
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A sum is a constant plus multiples of counts and sums over the window.
type sum struct {
	parts    []part
	constant float64
	// constants adds up the magnitudes of what made constant, which bounds its rounding.
	constants float64
	rounds    bool // it is not computed in whole numbers alone
	nullable  bool // it is null for an empty window
	// guards are crossed if a whole number in it may have overflowed.
	guards []Bound
}

type part struct {
	Term
	counts bool
	atMost bool // the aggregate is at most this, as a count of distinct values is
}

// plus returns s plus factor times other.
func (s *sum) plus(other *sum, factor float64) *sum {
	result := &sum{
		parts:     slices.Clone(s.parts),
		constant:  s.constant + float64(factor*other.constant),
		constants: s.constants + float64(math.Abs(factor)*other.constants),
		rounds:    s.rounds || other.rounds || factor != math.Trunc(factor),
		nullable:  s.nullable || other.nullable,
		guards:    slices.Concat(s.guards, other.guards),
	}
	for _, p := range other.parts {
		p.Factor *= factor
		result.parts = append(result.parts, p)
	}
	return result
}

func (s *sum) times(factor float64) *sum { return new(sum).plus(s, factor) }

func (s *sum) moderate() bool {
	return moderate(s.constants) && !slices.ContainsFunc(s.parts, func(p part) bool { return !moderate(p.Factor) })
}

func (s *sum) neverNegative() bool {
	return s.constant >= 0 && !slices.ContainsFunc(s.parts, func(p part) bool { return !p.counts || p.Factor < 0 })
}

// moderate numbers can be multiplied with each other and with a measure, without overflow or underflow.
func moderate(x float64) bool { return x == 0 || math.Abs(x) >= 1e-60 && math.Abs(x) <= 1e60 }

// A ratio is one sum over another, or over 1 if below is nil.
type ratio struct{ above, below *sum }

func (r *ratio) constant() bool { return r.below == nil && r.above.parts == nil }

// ratio returns e as a ratio, or nil.
func (t *translator) ratio(e *ir.Expr) *ratio {
	value, constant := number(e)
	if constant {
		x := value.Double()
		if !moderate(x) {
			return nil
		}
		whole := x == math.Trunc(x) && math.Abs(x) <= maxWhole
		return &ratio{above: &sum{constant: x, constants: math.Abs(x), rounds: !whole}}
	}
	var r *ratio
	switch {
	case e.Op == ir.OpAggregate:
		r = t.aggregate(t.aggregates[e.Index])
	case e.Op >= ir.OpAdd && e.Op <= ir.OpConvert && e.Type.Kind != event.KindFloat:
		r = t.arithmetic(e)
	}
	if r == nil || !r.above.moderate() {
		return nil
	}
	if e.Type.Kind.Integral() {
		r.above.guard(e.Type.Kind)
	} else {
		r.above.rounds = true
	}
	return r
}

// maxWhole is the most that a sum of whole numbers may be, and still be exact as a double.
const maxWhole = 1 << 52

// guard notes that s is computed in a type that wraps around.
func (s *sum) guard(kind event.Kind) {
	// No window holds 2^32 events, so a long has room for small multiples of their count.
	const smallFactor = 1 << 16
	isLarge := func(p part) bool { return !p.counts || math.Abs(p.Factor) >= smallFactor/float64(len(s.parts)) }
	if kind == event.KindLong && s.constants < maxWhole/2 && !slices.ContainsFunc(s.parts, isLarge) {
		return
	}
	b := Bound{Kind: Magnitude, Limit: maxWhole - s.constants}
	if kind == event.KindInt {
		b.Limit = math.MaxInt32 - s.constants
	}
	for _, p := range s.parts {
		b.Terms = append(b.Terms, p.Term)
	}
	s.guards = append(s.guards, b)
}

func (t *translator) aggregate(a *ir.Aggregate) *ratio {
	switch {
	case a.Kind == ir.AggCount:
		return &ratio{above: t.count(a)}
	case a.Kind == ir.AggSum && !a.Distinct:
		return &ratio{above: t.total(a)}
	case a.Kind == ir.AggAvg && !a.Distinct:
		return &ratio{t.total(a), t.count(a)}
	}
	return nil
}

// count returns the number of events that an aggregate takes, which leaves out those whose argument is null.
// Of distinct values, it returns the sum of the sites' own counts, in which a value that several have is counted again.
func (t *translator) count(a *ir.Aggregate) *sum {
	var measure int
	switch {
	case a.Arg == nil:
		measure = t.measure(a.Filter, nil)
	case a.Distinct && isPlain(a.Arg.Type):
		measure = t.place(onlyIf(a.Filter, a.Arg), true)
	default:
		measure = t.measure(ir.And(a.Filter, notNull(a.Arg)), nil)
	}
	return &sum{parts: []part{{Term: Term{measure, 1}, counts: true, atMost: a.Distinct}}}
}

func isPlain(t event.Type) bool {
	return t.Kind.Numeric() || t.Kind == event.KindString || t.Kind == event.KindBool
}

func (t *translator) total(a *ir.Aggregate) *sum {
	return &sum{parts: []part{{Term: Term{t.measure(a.Filter, a.Arg), 1}}}, nullable: true}
}

func (t *translator) arithmetic(e *ir.Expr) *ratio {
	a := t.ratio(e.Args[0])
	switch {
	case a == nil:
		return nil
	case e.Op == ir.OpNeg:
		return a.times(-1)
	case e.Op == ir.OpConvert && e.Type.Kind.Integral() && !e.Args[0].Type.Kind.Integral():
		return nil // it drops the fraction
	case e.Op == ir.OpConvert:
		return a
	}
	b := t.ratio(e.Args[1])
	dividesWhole := e.Op == ir.OpDiv && e.Type.Kind != event.KindDouble
	switch {
	case b == nil || dividesWhole:
		return nil
	case e.Op == ir.OpMul && b.constant():
		return a.times(b.above.constant)
	case e.Op == ir.OpMul && a.constant():
		return b.times(a.above.constant)
	case e.Op == ir.OpDiv && b.constant():
		return a.times(1 / b.above.constant)
	case a.below != nil || b.below != nil:
		return nil
	case e.Op == ir.OpDiv:
		return &ratio{a.above, b.above}
	case e.Op == ir.OpAdd:
		return &ratio{above: a.above.plus(b.above, 1)}
	case e.Op == ir.OpSub:
		return &ratio{above: a.above.plus(b.above, -1)}
	}
	return nil
}

func (r *ratio) times(factor float64) *ratio { return &ratio{r.above.times(factor), r.below} }
