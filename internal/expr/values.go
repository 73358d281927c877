package expr

import (
	"fmt"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

func (c *Compiler[F]) field(e *ir.Expr) Eval[F] {
	slot, schema := e.Index, e.Args[0].Type.Schema
	of := c.Expr(e.Args[0])
	if !schema.FixedSlot(slot) {
		name := schema.Fields[slot].Name
		return func(f *F) event.Value {
			value, _ := of(f).Lookup(name)
			return value
		}
	}
	return func(f *F) event.Value {
		if ev := of(f).Row(); ev != nil {
			return ev.Fields[slot]
		}
		return event.Null
	}
}

// stamp compiles the time or the site of an event.
func (c *Compiler[F]) stamp(e *ir.Expr) Eval[F] {
	of, site := c.Expr(e.Args[0]), e.Op == ir.OpSite
	return func(f *F) event.Value {
		ev := of(f).Row()
		switch {
		case ev == nil || site && ev.Stamp.Site == "":
			return event.Null
		case site:
			return event.String(ev.Stamp.Site)
		}
		return event.Long(ev.Stamp.Time)
	}
}

func (c *Compiler[F]) choice(e *ir.Expr) Eval[F] {
	args := c.Exprs(e.Args)
	if e.Op == ir.OpCoalesce {
		return func(f *F) (value event.Value) {
			for i := 0; i < len(args) && value.IsNull(); i++ {
				value = args[i](f)
			}
			return value
		}
	}
	return func(f *F) event.Value {
		rest := args
		for ; len(rest) > 1; rest = rest[2:] {
			if rest[0](f).IsTrue() {
				return rest[1](f)
			}
		}
		return rest[0](f)
	}
}

func (c *Compiler[F]) construct(e *ir.Expr) Eval[F] {
	if items, ok := Constants(e); ok {
		array := event.Array(items)
		return func(*F) event.Value { return array }
	}
	args, schema := c.Exprs(e.Args), e.Type.Schema
	if e.Op == ir.OpArray {
		return func(f *F) event.Value { return event.Array(EvalAll(args, f)) }
	}
	return func(f *F) event.Value { return event.Row(&event.Event{Schema: schema, Fields: EvalAll(args, f)}) }
}

// Constants returns the elements of an array that is written out with constants.
func Constants(e *ir.Expr) (items []event.Value, ok bool) {
	if e.Op == ir.OpConst && e.Value.Kind() == event.KindArray {
		return e.Value.Items(), true
	}
	for _, arg := range e.Args {
		if arg.Op != ir.OpConst {
			return nil, false
		}
		items = append(items, arg.Value)
	}
	return items, e.Op == ir.OpArray
}

func (c *Compiler[F]) call(e *ir.Expr) Eval[F] {
	args, function, fault := c.Exprs(e.Args), e.Func, c.Fault
	values := make([]event.Value, len(args))
	return func(f *F) event.Value {
		for i, arg := range args {
			if values[i] = arg(f); values[i].IsNull() && !function.TakesNull {
				return event.Null
			}
		}
		result, err := callGuarded(function, values)
		if err != nil {
			fault(f, fmt.Errorf("%s: %w", function.Name, err))
			return event.Null
		}
		return result
	}
}

// Guarded runs code that may be a user's, and turns its panic into an error.
func Guarded(work func() error) (err error) {
	defer catch(&err)
	return work()
}

func callGuarded(function *ir.Func, args []event.Value) (result event.Value, err error) {
	defer catch(&err)
	return function.Eval(args)
}

func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

// Bind gives a local its cell, for the expressions that are compiled next.
func (c *Compiler[F]) Bind(local int, cell *event.Value) {
	if c.locals == nil {
		c.locals = map[int]*event.Value{}
	}
	c.locals[local] = cell
}

func (c *Compiler[F]) each(e *ir.Expr) Eval[F] {
	array := c.Expr(e.Args[0])
	var element, number event.Value
	c.Bind(e.Index, &element)
	c.Bind(e.Index+1, &number)
	body := c.Expr(e.Args[1])
	return func(f *F) event.Value {
		source := array(f)
		if source.IsNull() {
			return source
		}
		results := make([]event.Value, len(source.Items()))
		for i, item := range source.Items() {
			element, number = item, event.Long(int64(i))
			results[i] = body(f)
		}
		return event.Array(results)
	}
}

// PicksElement reports whether a fold takes the first or the last element, for which it needs no aggregate's state.
func PicksElement(fold *ir.Expr) bool {
	kind := ir.AggregateKind(fold.Index)
	return kind == ir.AggFirst || kind == ir.AggLast
}

func (c *Compiler[F]) pick(e *ir.Expr) Eval[F] {
	array, first := c.Expr(e.Args[0]), ir.AggregateKind(e.Index) == ir.AggFirst
	return func(f *F) event.Value {
		items := array(f).Items()
		switch {
		case len(items) == 0:
			return event.Null
		case first:
			return items[0]
		}
		return items[len(items)-1]
	}
}
