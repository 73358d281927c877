package expr

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Test compiles a condition, for which null is as good as false. It returns nil for nil.
func (c *Compiler[F]) Test(e *ir.Expr) Test[F] {
	if e == nil {
		return nil
	}
	if e.Op == ir.OpAnd {
		parts := make([]Test[F], len(e.Args))
		for i, arg := range e.Args {
			parts[i] = c.Test(arg)
		}
		return func(f *F) bool {
			for _, part := range parts {
				if !part(f) {
					return false
				}
			}
			return true
		}
	}
	if of, r := RangeOf(e); r != nil {
		return rangeTest(c.Glance(of), r)
	}
	if e.Op >= ir.OpEq && e.Op <= ir.OpGe {
		return c.comparisonTest(e)
	}
	value := c.Expr(e)
	return func(f *F) bool { return value(f).IsTrue() }
}

func (c *Compiler[F]) logic(e *ir.Expr) Eval[F] {
	args := make([]Eval[F], len(e.Args))
	for i, arg := range e.Args {
		args[i] = c.Glance(arg)
	}
	switch e.Op {
	case ir.OpAnd, ir.OpOr:
		decisive := e.Op == ir.OpOr
		return func(f *F) event.Value {
			result := event.Bool(!decisive)
			for _, arg := range args {
				if value := arg(f); value.IsNull() {
					result = event.Null
				} else if value.IsTrue() == decisive {
					return value
				}
			}
			return result
		}
	case ir.OpNot:
		return func(f *F) event.Value {
			if value := args[0](f); !value.IsNull() {
				return event.Bool(!value.IsTrue())
			}
			return event.Null
		}
	case ir.OpIs:
		return func(f *F) event.Value { return event.Bool(event.Equal(args[0](f), args[1](f))) }
	case ir.OpAny, ir.OpAll:
		return quantifier(e, args[0], args[1])
	}
	holds := comparison(e.Op, e.Args[0].Type, e.Args[1].Type)
	return func(f *F) event.Value {
		a, b := args[0](f), args[1](f)
		if a.IsNull() || b.IsNull() {
			return event.Null
		}
		return event.Bool(holds(a, b))
	}
}

// longList is the length from which a constant list is searched by hash.
const longList = 16

func quantifier[F any](e *ir.Expr, left, array Eval[F]) Eval[F] {
	decisive := e.Op == ir.OpAny
	holds := comparison(ir.Op(e.Index), e.Args[0].Type, *e.Args[1].Type.Elem)
	if items, ok := Constants(e.Args[1]); ok && len(items) >= longList && decisive && ir.Op(e.Index) == ir.OpEq {
		return membership(left, items)
	}
	// A null among the elements leaves the result unknown. Only an ordering with any passes over it, unless there is nothing else.
	// An ordering with all of a list is unknown even if another element fails it.
	ordering := ir.Op(e.Index) > ir.OpNe
	skipsNull, strict := ordering && decisive, ordering && !decisive && e.Args[1].Op != ir.OpSubquery
	return func(f *F) event.Value {
		value, items, unknown := left(f), array(f).Items(), 0
		if strict && slices.ContainsFunc(items, event.Value.IsNull) {
			return event.Null
		}
		for _, item := range items {
			if value.IsNull() || item.IsNull() {
				unknown++
			} else if holds(value, item) == decisive {
				return event.Bool(decisive)
			}
		}
		if unknown > 0 && (!skipsNull || unknown == len(items)) {
			return event.Null
		}
		return event.Bool(!decisive)
	}
}

func membership[F any](left Eval[F], items []event.Value) Eval[F] {
	set, otherwise := map[string]bool{}, event.Bool(false)
	for _, item := range items {
		if set[string(event.AppendKey(nil, item))] = true; item.IsNull() {
			otherwise = event.Null
		}
	}
	var key []byte
	return func(f *F) event.Value {
		value := left(f)
		if value.IsNull() {
			return value
		}
		if key = event.AppendKey(key[:0], value); set[string(key)] {
			return event.Bool(true)
		}
		return otherwise
	}
}
