package expr

import (
	"errors"
	"math"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

var errModuloZero = errors.New("% by zero")

// arithmetic follows Java: whole numbers wrap at their width.
func (c *Compiler[F]) arithmetic(e *ir.Expr) Eval[F] {
	kind := e.Type.Kind
	switch e.Op {
	case ir.OpConvert:
		left := c.Expr(e.Args[0])
		return func(f *F) event.Value { return event.Convert(left(f), kind) }
	case ir.OpNeg:
		return c.arithmetic(ir.New(ir.OpMul, e.Type, e.Args[0], ir.Const(e.Type, event.Convert(event.Long(-1), kind))))
	}
	op, left, right := e.Op, c.number(e.Args[0]), c.number(e.Args[1])
	switch kind {
	case event.KindLong:
		return c.whole(op, left, right)
	case event.KindInt:
		return narrowed(c.whole(op, left, right), kind)
	case event.KindFloat:
		return narrowed(fraction(op, left, right), kind)
	}
	return fraction(op, left, right)
}

// number is Expr without a conversion to double, which Value.Double makes anyway.
func (c *Compiler[F]) number(e *ir.Expr) Eval[F] {
	if e.Op == ir.OpConvert && e.Type.Kind == event.KindDouble && e.Args[0].Type.Kind.Numeric() {
		return c.Expr(e.Args[0])
	}
	return c.Expr(e)
}

func narrowed[F any](wide Eval[F], kind event.Kind) Eval[F] {
	return func(f *F) event.Value { return event.Convert(wide(f), kind) }
}

//go:noinline
func fraction[F any](op ir.Op, left, right Eval[F]) Eval[F] {
	return func(f *F) event.Value {
		a, b := left(f), right(f)
		if a.IsNull() || b.IsNull() {
			return event.Null
		}
		x, y := a.Double(), b.Double()
		switch op {
		case ir.OpAdd:
			return event.Double(x + y)
		case ir.OpSub:
			return event.Double(x - y)
		case ir.OpMul:
			return event.Double(x * y)
		case ir.OpDiv:
			return event.Double(x / y)
		}
		return event.Double(math.Mod(x, y))
	}
}

//go:noinline
func (c *Compiler[F]) whole(op ir.Op, left, right Eval[F]) Eval[F] {
	fault := c.Fault
	return func(f *F) event.Value {
		a, b := left(f), right(f)
		if a.IsNull() || b.IsNull() {
			return event.Null
		}
		x, y := a.Long(), b.Long()
		switch {
		case op == ir.OpAdd:
			return event.Long(x + y)
		case op == ir.OpSub:
			return event.Long(x - y)
		case op == ir.OpMul:
			return event.Long(x * y)
		case y == 0:
			fault(f, errModuloZero)
			return event.Null
		}
		return event.Long(x % y)
	}
}
