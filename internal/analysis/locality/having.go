package locality

import (
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Margin is the relative error that a Real bound allows for. It is above that of a 32-bit float.
const Margin = 1e-6

// A translator turns a having clause into a condition that it implies.
type translator struct {
	*Watch
	aggregates []*ir.Aggregate
}

var opposite = map[ir.Op]ir.Op{ir.OpLt: ir.OpGe, ir.OpLe: ir.OpGt, ir.OpGt: ir.OpLe, ir.OpGe: ir.OpLt, ir.OpEq: ir.OpNe, ir.OpNe: ir.OpEq}

func allOf(parts ...*Condition) *Condition {
	parts = slices.DeleteFunc(parts, func(c *Condition) bool { return c == nil })
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return &Condition{Parts: parts, All: true}
}

func anyOf(parts ...*Condition) *Condition {
	switch {
	case slices.Contains(parts, nil):
		return nil
	case len(parts) == 1:
		return parts[0]
	}
	return &Condition{Parts: parts}
}

func (t *translator) add(b Bound) *Condition {
	if !(b.Limit >= 0) {
		return nil // an empty window crosses it
	}
	t.Bounds = append(t.Bounds, b)
	return &Condition{Bound: len(t.Bounds) - 1}
}

// condition returns a condition that holds whenever e is true or, with negated, whenever e is false.
func (t *translator) condition(e *ir.Expr, negated bool) (c *Condition) {
	known := len(t.Bounds)
	switch e.Op {
	case ir.OpNot:
		c = t.condition(e.Args[0], !negated)
	case ir.OpAnd, ir.OpOr:
		parts := make([]*Condition, len(e.Args))
		for i, arg := range e.Args {
			parts[i] = t.condition(arg, negated)
		}
		needsAll := e.Op == ir.OpAnd && !negated || e.Op == ir.OpOr && negated
		if needsAll {
			return allOf(parts...)
		}
		c = anyOf(parts...)
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe:
		c = t.comparison(e, negated)
	}
	if c == nil { // no site needs to follow the bounds of its parts
		t.Bounds = t.Bounds[:known]
	}
	return c
}

func (t *translator) comparison(e *ir.Expr, negated bool) *Condition {
	picked := t.picked(e, negated)
	if picked != nil {
		return picked
	}
	op := e.Op
	left, right := e.Args[0], e.Args[1]
	if negated {
		op = opposite[op]
	}
	if left.Constant() {
		op = op.Mirrored()
		left, right = right, left
	}
	spread := t.spread(op, left, right)
	if spread != nil {
		return spread
	}
	a := t.ratio(left)
	b := t.ratio(right)
	switch {
	case a == nil || b == nil || op == ir.OpNe:
		return nil
	case negated && (a.below != nil || b.below != nil):
		return nil // 0/0 fails every comparison, and so meets its negation
	case op == ir.OpEq:
		return allOf(t.above(a, b, true), t.above(b, a, true))
	case op == ir.OpLt || op == ir.OpLe:
		return t.above(b, a, op == ir.OpLe)
	}
	return t.above(a, b, op == ir.OpGe)
}

// picked handles an aggregate that is the value of one of the events: if it meets a test, that event does.
func (t *translator) picked(e *ir.Expr, negated bool) *Condition {
	picking := []ir.AggregateKind{ir.AggMin, ir.AggMax, ir.AggFirst, ir.AggLast}
	for side, operand := range e.Args {
		if operand.Op != ir.OpAggregate || !e.Args[1-side].Constant() {
			continue
		}
		a := t.aggregates[operand.Index]
		if !slices.Contains(picking, a.Kind) || a.Arg == nil {
			continue
		}
		test := ir.New(e.Op, event.BoolType, slices.Clone(e.Args)...)
		test.Args[side] = a.Arg
		if negated {
			test = ir.New(ir.OpNot, event.BoolType, test)
		}
		passing := t.measure(ir.And(a.Filter, test), nil)
		return t.add(Bound{Terms: []Term{{passing, 1}}})
	}
	return nil
}

// spread handles a standard deviation, or its square, above a constant.
func (t *translator) spread(op ir.Op, left, right *ir.Expr) *Condition {
	threshold, constant := number(right)
	reaches := op == ir.OpGt || op == ir.OpGe || op == ir.OpEq
	if !constant || !reaches {
		return nil
	}
	limit := threshold.Double()
	if left.Op == ir.OpMul && ir.Same(left.Args[0], left.Args[1]) {
		left = left.Args[0]
		limit = math.Sqrt(limit)
	}
	if left.Op != ir.OpAggregate || !moderate(limit) || limit <= 0 {
		return nil
	}
	a := t.aggregates[left.Index]
	if a.Kind != ir.AggStddev || a.Distinct {
		return nil
	}
	return t.add(Bound{Terms: []Term{{t.measure(a.Filter, a.Arg), 1}}, Limit: limit * (1 - Margin), Kind: Spread})
}

// above returns what holds if a is above b, or with inclusive, not below it.
// It multiplies both by the divisor, so a divisor that is not positive must count as a violation too.
func (t *translator) above(a, b *ratio, inclusive bool) *Condition {
	var difference, divisor *sum
	switch {
	case a.below == nil && b.below == nil:
		difference = a.above.plus(b.above, -1)
	case b.constant():
		divisor = a.below
		difference = a.above.plus(divisor, -b.above.constant)
	case a.constant():
		divisor = b.below
		difference = divisor.times(a.above.constant).plus(b.above, -1)
	default:
		return nil
	}
	// An empty window makes a sum null, and a ratio of counts 0/0.
	skipsEmpty := difference.nullable || divisor != nil && divisor.constant == 0
	difference.rounds = difference.rounds || divisor != nil
	options := []*Condition{t.positive(difference, inclusive, skipsEmpty)}
	if divisor != nil && !divisor.neverNegative() {
		options = append(options, t.positive(divisor.times(-1), true, divisor.nullable))
	}
	for _, guard := range difference.guards {
		options = append(options, t.add(guard))
	}
	return anyOf(options...)
}

// positive returns what holds if s is above zero, or with inclusive, not below it.
func (t *translator) positive(s *sum, inclusive, skipsEmpty bool) *Condition {
	b := Bound{Limit: 0 - s.constant}
	for _, p := range s.parts {
		if p.atMost && p.Factor < 0 {
			return nil
		}
		b.Terms = append(b.Terms, p.Term)
	}
	switch {
	case len(b.Terms) == 0:
		return nil
	case !s.rounds && (!inclusive || b.Limit > 0):
		if inclusive { // a whole number reaches n if it is above n-1
			b.Limit--
		}
	case b.Limit == 0 && inclusive && !skipsEmpty:
		return nil // an empty window meets it
	default:
		b.Kind = Real
		b.Inclusive = inclusive
		b.Limit -= float64(Margin * s.constants)
	}
	return t.add(b)
}
