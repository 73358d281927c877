// Package expr compiles expressions into closures. It is the only implementation of the operators.
//
// It keeps no state. The engine adds what reads windows, aggregates and tables, through a Compiler's Reader.
//
// A small function that returns a closure is marked go:noinline, here and in the engine. Where Go inlines such a
// function, it inlines none of the calls in the closure.
package expr

import (
	"fmt"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Eval is a compiled expression. F is the frame, which holds what it is evaluated against.
// It is not safe for concurrent use.
type Eval[F any] func(*F) event.Value

// Long evaluates a whole number that may be missing or null.
func (e Eval[F]) Long(f *F, otherwise int64) int64 {
	if e != nil {
		if v := e(f); !v.IsNull() {
			return v.Long()
		}
	}
	return otherwise
}

// EvalAll returns the value of each expression.
func EvalAll[F any](list []Eval[F], f *F) []event.Value {
	values := make([]event.Value, len(list))
	for i, e := range list {
		values[i] = e(f)
	}
	return values
}

// Test is a compiled condition.
type Test[F any] func(*F) bool

// Passes is true for a missing condition.
func (t Test[F]) Passes(f *F) bool { return t == nil || t(f) }

// A Reader knows what a frame holds.
type Reader[F any] interface {
	// Read is offered each part of an expression first. It compiles those that read the frame, and returns nil for the others.
	Read(*ir.Expr) Eval[F]
	// Lend is Read for a value that is only compared, and so need not be copied. It may return nil for any.
	Lend(*ir.Expr) Eval[F]
}

// Compiler compiles expressions over frames of type F.
type Compiler[F any] struct {
	Reader Reader[F]
	// Fault is told of each error in an evaluation. The part that failed gives null.
	Fault func(*F, error)

	locals map[int]*event.Value
}

// Expr compiles e. It returns nil for nil.
func (c *Compiler[F]) Expr(e *ir.Expr) Eval[F] {
	if e == nil {
		return nil
	}
	if read := c.Reader.Read(e); read != nil {
		return read
	}
	switch e.Op {
	case ir.OpConst:
		value := e.Value
		return func(*F) event.Value { return value }
	case ir.OpLocal:
		cell := c.locals[e.Index]
		return func(*F) event.Value { return *cell }
	case ir.OpField:
		return c.field(e)
	case ir.OpTime, ir.OpSite:
		return c.stamp(e)
	case ir.OpAnd, ir.OpOr, ir.OpNot, ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe, ir.OpIs, ir.OpAny, ir.OpAll:
		return c.logic(e)
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpDiv, ir.OpMod, ir.OpNeg, ir.OpConvert:
		return c.arithmetic(e)
	case ir.OpCase, ir.OpCoalesce:
		return c.choice(e)
	case ir.OpRow, ir.OpArray:
		return c.construct(e)
	case ir.OpCall:
		return c.call(e)
	case ir.OpEach:
		return c.each(e)
	case ir.OpFold:
		if PicksElement(e) {
			return c.pick(e)
		}
	}
	panic(fmt.Sprint("expr: no reader for operation ", e.Op))
}

// Glance is Expr for a caller that does not keep a string beyond the evaluation at hand.
func (c *Compiler[F]) Glance(e *ir.Expr) Eval[F] {
	if e == nil {
		return nil
	}
	if lent := c.Reader.Lend(e); lent != nil {
		return lent
	}
	return c.Expr(e)
}

// Exprs compiles each expression of a list.
func (c *Compiler[F]) Exprs(list []*ir.Expr) []Eval[F] {
	var compiled []Eval[F]
	for _, e := range list {
		compiled = append(compiled, c.Expr(e))
	}
	return compiled
}
