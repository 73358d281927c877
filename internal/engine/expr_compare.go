package engine

import (
	"cmp"

	"insitu/internal/event"
	"insitu/internal/ir"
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

// operand is an expression that needs no call if it is a field of a stream's event.
type operand struct {
	stream, slot int
	other        eval
}

func (c *compiler) operand(e *ir.Expr) operand {
	if directField(e) {
		return operand{stream: e.Args[0].Index, slot: e.Index}
	}
	return operand{other: c.expr(e)}
}

// field returns the value of an operand that has no other.
func (o operand) field(f *frame) event.Value {
	if ev := f.rows[o.stream]; ev != nil {
		return ev.Fields[o.slot]
	}
	return event.Null
}

// againstConstant compiles the commonest condition: a comparison with a constant that is not null.
func (c *compiler) againstConstant(op ir.Op, left, right *ir.Expr) test {
	o, kind, constant := c.operand(left), left.Type.Kind, right.Value
	switch {
	case kind.Integral() && right.Type.Kind.Integral():
		return testOf(o, func(v event.Value) bool { return !v.IsNull() && holds(op, v.Long(), constant.Long()) })
	case kind.Numeric() && right.Type.Kind.Numeric() && op > ir.OpNe:
		bound := constant.Double()
		return testOf(o, func(v event.Value) bool { return !v.IsNull() && holds(op, v.Double(), bound) })
	case kind == event.KindString && constant.Kind() == event.KindString && op == ir.OpEq:
		return testOf(o, func(v event.Value) bool { return v.EqualsString(constant) })
	}
	compare := comparison(op, left.Type, right.Type)
	return testOf(o, func(v event.Value) bool { return !v.IsNull() && compare(v, constant) })
}

func testOf(o operand, accepts func(event.Value) bool) test {
	if o.other != nil {
		return func(f *frame) bool { return accepts(o.other(f)) }
	}
	return func(f *frame) bool { return accepts(o.field(f)) }
}
