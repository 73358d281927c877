package clause

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/epl"
)

// view says where an expression finds the variables: in a step of the pattern, or in a finished match.
type view struct {
	*query
	tag func(slot int) *ir.Expr
	// state says which type each variable has taken. It is nil where that is not known until run time.
	state *state
	// The event under test is the first of subject, if that is set.
	subject *variable
	tested  *ir.Expr
	// What b[i] and b[..i-1] are.
	current, soFar *ir.Expr
}

func (q *query) ofTags(s *state) view {
	return view{query: q, state: s, tag: func(slot int) *ir.Expr {
		return &ir.Expr{Op: ir.OpTag, Type: q.match.Fields[slot].Type, Index: slot}
	}}
}

// ofRow reads the statement's row, from that many subqueries inside it.
func (q *query) ofRow(level int) view {
	row := ir.StreamRef(0, q.match)
	row.Level = level
	return view{query: q, tag: func(slot int) *ir.Expr { return ir.FieldOf(row, slot) }}
}

func (w view) testing(v *variable, schema *event.Schema) view {
	w.subject, w.tested = v, ir.StreamRef(0, schema)
	return w
}

// firsts returns the places where the variable's first event can be. At most one is not null.
func (w view) firsts(v *variable) []*ir.Expr {
	switch {
	case v == w.subject:
		return []*ir.Expr{w.tested}
	case w.state != nil:
		return []*ir.Expr{w.tag(v.tag + int(w.state.types[v.number]))}
	}
	var rows []*ir.Expr
	for i := range v.types {
		rows = append(rows, w.tag(v.tag+i))
	}
	return rows
}

// ofFirst returns something of the first event of the first of the variables that the match has.
func (w view) ofFirst(variables []*variable, read func(row *ir.Expr) *ir.Expr) *ir.Expr {
	var values []*ir.Expr
	for _, v := range variables {
		for _, row := range w.firsts(v) {
			values = append(values, read(row))
		}
	}
	if len(values) == 1 {
		return values[0]
	}
	return ir.New(ir.OpCoalesce, values[0].Type, values...)
}

// lacks tests whether the match has none of the variables. It reads times, which cost a link nothing, rather than whole events.
func (w view) lacks(variables ...*variable) *ir.Expr {
	return ir.New(ir.OpIs, event.BoolType, w.ofFirst(variables, timeOf), ir.Const(event.NullType, event.Null))
}

func (w view) unlessLacking(v *variable, value *ir.Expr) *ir.Expr {
	if w.state != nil || !v.optional() {
		return value
	}
	return ir.New(ir.OpCase, value.Type, w.lacks(v), ir.Const(value.Type, event.Null), value)
}

// events returns the array of a Kleene variable.
func (w view) events(v *variable) *ir.Expr {
	all := w.tag(v.all)
	return w.unlessLacking(v, ir.New(ir.OpCoalesce, all.Type, all, ir.New(ir.OpArray, all.Type, w.tag(v.tag))))
}

// apply replaces the references in e.
func (w view) apply(e *ir.Expr) *ir.Expr {
	applied := e.Replace(func(part *ir.Expr) *ir.Expr {
		if part.Op == ir.OpTag {
			return w.resolve(w.references[part.Index], part.Type)
		}
		if part.Op != ir.OpField && part.Op != ir.OpTime && part.Op != ir.OpSite || part.Args[0].Op != ir.OpTag {
			return nil
		}
		r := w.references[part.Args[0].Index]
		if r.kind != firstEvent {
			return nil
		}
		read := w.ofFirst([]*variable{r.variable}, func(row *ir.Expr) *ir.Expr {
			if part.Op != ir.OpField {
				return ir.New(part.Op, part.Type, row)
			}
			slot, _ := row.Type.Schema.Slot(r.variable.schema.Fields[part.Index].Name)
			return ir.FieldOf(row, slot)
		})
		read.Written = part.Written
		return read
	})
	if w.parts += applied.Size(); w.parts > maxParts {
		epl.Fail(w.root.pos, "with each order of AND and each choice of OR written out, the query has more than %d parts; split it in two", maxParts)
	}
	return applied
}

func (w view) resolve(r *reference, t event.Type) *ir.Expr {
	v := r.variable
	switch {
	case r.kind == allEvents:
		return w.events(v)
	case r.kind == currentEvent:
		return w.current
	case r.kind == eventsSoFar:
		return w.soFar
	case r.kind == previousEvent:
		return ir.Call(fromEndFunc, t, w.soFar, long(int64(r.back)))
	case len(v.types) == 1:
		return w.firsts(v)[0]
	}
	common := ir.New(ir.OpRow, t) // an event of ANY is the fields that its types share
	for _, field := range v.schema.Fields {
		common.Args = append(common.Args, w.ofFirst([]*variable{v}, func(row *ir.Expr) *ir.Expr {
			slot, _ := row.Type.Schema.Slot(field.Name)
			return ir.FieldOf(row, slot)
		}))
	}
	return w.unlessLacking(v, common)
}

// holds lowers a condition on all that the match has so far.
func (w view) holds(c *condition) *ir.Expr {
	v := c.iterated
	if v == nil {
		return w.apply(c.expr)
	}
	if v == w.subject {
		if c.lookBack > 0 {
			return nil
		}
		w.current = w.tested
		return w.apply(c.expr)
	}
	events := w.events(v)
	return ir.Call(allTrueFunc, event.BoolType, w.Each(events, func(element, number *ir.Expr) *ir.Expr {
		w.current, w.soFar = element, ir.Call(headFunc, events.Type, events, number)
		return either(ir.New(ir.OpLt, event.BoolType, number, long(int64(c.lookBack))), w.apply(c.expr))
	}))
}

// extends lowers a condition on a further event of its Kleene variable, which is stream 0.
func (w view) extends(c *condition) *ir.Expr {
	w.current, w.soFar = ir.StreamRef(0, c.iterated.schema), w.events(c.iterated)
	if c.lookBack <= 1 {
		return w.apply(c.expr)
	}
	return either(ir.New(ir.OpLt, event.BoolType, ir.Call(sizeFunc, event.IntType, w.soFar), long(int64(c.lookBack))), w.apply(c.expr))
}

// sameKeys equates the keys of stream 0 with those of the first of the variables that the match has.
func (w view) sameKeys(schema *event.Schema, variables ...*variable) []*ir.Expr {
	var equalities []*ir.Expr
	for _, key := range w.keys {
		wanted := w.ofFirst(variables, func(row *ir.Expr) *ir.Expr { return w.Field(row, key) })
		if slices.ContainsFunc(wanted.Args, func(e *ir.Expr) bool { return wanted.Op == ir.OpCoalesce && e.Type.Kind != wanted.Type.Kind }) {
			wanted.Type = event.AnyType
		}
		equalities = append(equalities, w.Equal(key.Pos, w.Field(ir.StreamRef(0, schema), key), wanted))
	}
	return equalities
}
