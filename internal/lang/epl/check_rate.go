package epl

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// rate lowers rate(period) and rate(timestamp [, quantity]). Either may have a filter as well.
func (s scope) rate(e *expr) *ir.Expr {
	s.requireQuery(e)
	if s.query.IntoTable != nil {
		unsupported(e.pos, "rate in a table")
	}
	inside := s.in("another aggregate")
	a := &ir.Aggregate{}
	call := *e
	call.args = inside.namedArguments(e.args, a)
	arity(&call, 1, 3)
	args := inside.checkAll(call.args)
	if last := len(args) - 1; last > 0 && args[last].Type.Kind == event.KindBool {
		a.Filter, args = args[last], args[:last]
	}
	if !args[0].Constant() {
		return s.rateOfWindow(&call, args, a.Filter)
	}
	if len(args) > 1 {
		fail(call.args[1].pos, "after a period, rate takes only a filter")
	}
	a.Kind, a.Type, a.Arg, a.Ever = ir.AggRate, event.DoubleType, ir.New(ir.OpNow, event.LongType), true
	a.Period = positive(inside.duration(call.args[0]), call.args[0], "the period of rate").Value.Long()
	return s.collect(a, e)
}

// rateOfWindow divides what the window holds by the time from the last event that has left to the last that has entered.
func (s scope) rateOfWindow(e *expr, args []*ir.Expr, filter *ir.Expr) *ir.Expr {
	if s.unbounded() {
		fail(e.pos, "rate with a timestamp needs a stream with a data window; otherwise give it a period, as in rate(10 sec)")
	}
	if len(args) > 2 || args[0].HasOp(ir.OpNow) {
		fail(e.pos, "rate takes a constant period, or a timestamp of the event and perhaps a quantity")
	}
	timestamp := assignable(args[0], event.LongType, e.args[0].pos, "the timestamp of rate")
	quantity := ir.Const(event.DoubleType, event.Double(1))
	if len(args) > 1 {
		quantity = assignable(args[1], event.DoubleType, e.args[1].pos, "the quantity of rate")
	}
	of := func(kind ir.AggregateKind, arg *ir.Expr) *ir.Expr {
		return s.collect(&ir.Aggregate{Kind: kind, Type: arg.Type, Arg: arg, Filter: filter, Ever: kind == ir.AggLast}, e)
	}
	sum := ir.New(ir.OpCoalesce, event.DoubleType, of(ir.AggSum, quantity), ir.Const(event.DoubleType, event.Double(0)))
	elapsed := ir.New(ir.OpSub, event.LongType, of(ir.AggLast, timestamp), of(ir.AggLastLeft, timestamp))
	return ir.New(ir.OpDiv, event.DoubleType, ir.New(ir.OpMul, event.DoubleType, sum, longConst(1000)), elapsed)
}

// leaving lowers the aggregate that says whether any event has left.
func (s scope) leaving(e *expr) *ir.Expr {
	s.requireQuery(e)
	if s.query.IntoTable != nil {
		unsupported(e.pos, "leaving in a table")
	}
	a := &ir.Aggregate{Kind: ir.AggLastLeft, Type: event.BoolType, Arg: ir.Const(event.BoolType, event.Bool(true))}
	call := *e
	call.args = s.in("another aggregate").namedArguments(e.args, a)
	arity(&call, 0, 0)
	return negate(isNull(s.collect(a, e)), true)
}
