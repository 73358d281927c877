package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// rowEval is a compiled expression whose value lies in the heap, and so can be read without unpacking it.
type rowEval func(*frame) row

// row returns nil unless e is an event or an array of events that the engine keeps.
func (c *compiler) row(e *ir.Expr) rowEval {
	index, level := e.Index, e.Level
	switch {
	case e.Op == ir.OpStream && level > 0:
		return func(f *frame) row { return f.outer.rows[index] }
	case e.Op == ir.OpStream && c.arriving:
		return func(*frame) row { return rows.Arriving }
	case e.Op == ir.OpStream:
		return func(f *frame) row { return f.rows[index] }
	case e.Op == ir.OpPrev:
		return c.tracedRow(e, c.previous(e))
	case e.Op == ir.OpPrior:
		return c.tracedRow(e, c.prior(index, level))
	case e.Op == ir.OpTableRow:
		return c.tracedRow(e, c.tableRow(e))
	case c.statement.agent != nil || !holdsEvents(e.Type):
		return nil
	case e.Op == ir.OpTag:
		return func(f *frame) row { return f.tag(f.tags, index) }
	case e.Op == ir.OpContext:
		return inner(c.properties(e))
	case e.Op == ir.OpField && c.isMatch(e.Args[0].Type.Schema):
		return inner(c.event(e.Args[0]), c.catalog.Keep(e.Args[0].Type.Schema, index))
	}
	return nil
}

func holdsEvents(t event.Type) bool {
	return t.Kind == event.KindRow || t.Kind == event.KindArray && t.Elem.Kind == event.KindRow
}

func (c *compiler) isMatch(schema *event.Schema) bool {
	s := c.statement
	matches := func(stream *ir.Stream) bool { return stream.Pattern != nil && stream.Pattern.Schema == schema }
	return slices.ContainsFunc(s.Streams, matches) ||
		slices.ContainsFunc(s.Subqueries, func(sub *ir.Subquery) bool { return matches(sub.Stream) })
}

// inner returns nil if of is.
//
//go:noinline
func inner(of rowEval, column rows.Column) rowEval {
	if of == nil {
		return nil
	}
	return func(f *frame) row {
		match := of(f)
		if match == rows.None {
			return rows.None
		}
		return f.Inner(match, column)
	}
}

// tag returns an item of a list of tags, which is None before any has been set.
func (u *unit) tag(tags row, slot int) row {
	if tags == rows.None {
		return rows.None
	}
	return u.List(tags)[slot]
}

// event is row for an expression that must be one event. A tag may have become an array, after its repetition.
func (c *compiler) event(e *ir.Expr) rowEval {
	source := c.row(e)
	if source == nil || e.Op != ir.OpTag {
		return source
	}
	return func(f *frame) row {
		r := source(f)
		if f.IsList(r) {
			return rows.None
		}
		return r
	}
}

func (c *compiler) unpack(source rowEval) eval {
	*c.unpacks = true
	return func(f *frame) event.Value { return f.valueOf(source(f)) }
}

func (u *unit) valueOf(r row) event.Value {
	if r == rows.Arriving {
		return event.Row(u.step.whole())
	}
	return u.Value(r)
}

// field returns nil for a field of an event that is a value.
func (c *compiler) field(e *ir.Expr, glance bool) eval {
	of, slot := e.Args[0], e.Index
	schema := of.Type.Schema
	isOwnStream := of.Op == ir.OpStream && of.Level == 0
	if isOwnStream && c.arriving {
		return arrivingField(schema, slot)
	}
	source := c.event(of)
	if source == nil {
		return nil
	}
	if implied := c.impliedField(e, source, glance); implied != nil {
		return implied
	}
	read := c.fieldReader(schema, slot, glance || e.Type.Kind < event.KindString)
	if !isOwnStream || len(schema.Subs) > 0 {
		return func(f *frame) event.Value { return read.of(f.unit, source(f)) }
	}
	// The commonest expression takes a single call.
	stream, column, peeks := of.Index, read.column, read.glance
	return func(f *frame) event.Value {
		r := f.rows[stream]
		switch r {
		case rows.Arriving:
			return f.step.event.Fields[slot]
		case rows.None:
			return event.Null
		}
		switch field := f.Slot(r, column); {
		case field.IsScalar():
			return field.Scalar()
		case peeks:
			return f.Peek(field)
		default:
			return f.Get(field)
		}
	}
}

// isArrivingField reports whether e is the arriving event's field in the slot e.Index.
func (c *compiler) isArrivingField(e *ir.Expr) bool {
	if !c.arriving || e.Op != ir.OpField {
		return false
	}
	of := e.Args[0]
	return of.Op == ir.OpStream && of.Level == 0 && of.Type.Schema.FixedSlot(e.Index)
}

func arrivingField(schema *event.Schema, slot int) eval {
	if schema.FixedSlot(slot) {
		return func(f *frame) event.Value { return f.step.event.Fields[slot] }
	}
	name := schema.Fields[slot].Name
	return func(f *frame) event.Value {
		value, _ := event.Row(f.step.event).Lookup(name)
		return value
	}
}

// fieldReader reads one field from the rows of a type and its subtypes.
type fieldReader struct {
	fieldPlace
	glance bool
	bySub  map[*event.Schema]fieldPlace // nil if the type has no subtypes
}

type fieldPlace struct {
	slot   int
	column rows.Column
}

func (c *compiler) fieldReader(schema *event.Schema, slot int, glance bool) *fieldReader {
	r := &fieldReader{fieldPlace: fieldPlace{slot, c.catalog.Keep(schema, slot)}, glance: glance}
	if len(schema.Subs) == 0 {
		return r
	}
	r.bySub = map[*event.Schema]fieldPlace{}
	for _, exact := range schema.Family() {
		own, _ := exact.Slot(schema.Fields[slot].Name)
		r.bySub[exact] = fieldPlace{own, c.catalog.Keep(exact, own)}
	}
	return r
}

func (r *fieldReader) of(u *unit, source row) event.Value {
	if source == rows.None {
		return event.Null
	}
	at := r.fieldPlace
	if r.bySub != nil {
		at = r.bySub[u.schemaOf(source)]
	}
	switch {
	case source == rows.Arriving:
		return u.step.event.Fields[at.slot]
	case r.glance:
		return u.PeekField(source, at.column)
	}
	return u.Field(source, at.column)
}

func (u *unit) schemaOf(r row) *event.Schema {
	if r == rows.Arriving {
		return u.step.event.Schema
	}
	return u.Schema(r)
}

// stamp compiles the time or the site of a row. It returns nil for an event that is a value.
func (c *compiler) stamp(e *ir.Expr) eval {
	source, wantsSite := c.event(e.Args[0]), e.Op == ir.OpSite
	if source == nil {
		return nil
	}
	return func(f *frame) event.Value {
		var stamp event.Stamp
		switch r := source(f); r {
		case rows.None:
			return event.Null
		case rows.Arriving:
			stamp = f.step.event.Stamp
		default:
			stamp = f.Stamp(r)
		}
		switch {
		case !wantsSite:
			return event.Long(stamp.Time)
		case stamp.Site == "":
			return event.Null
		}
		return event.String(stamp.Site)
	}
}

// withRow evaluates an expression with another event as one of its streams.
func (c *compiler) withRow(e *ir.Expr) eval {
	source := c.event(e.Args[0])
	isValue := source == nil
	if isValue {
		value := c.Expr(e.Args[0])
		source = func(f *frame) row { return f.PackValue(value(f)) }
	}
	stream := e.Index
	body := c.with(func(c *compiler) {
		c.arriving = false
		c.foreign = c.foreign || isValue
	}).Expr(e.Args[1])
	return func(f *frame) event.Value {
		other := source(f)
		if other == rows.None {
			return event.Null
		}
		own := f.rows[stream]
		f.rows[stream] = other
		value := body(f)
		f.rows[stream] = own
		return value
	}
}

func (c *compiler) prior(stream, distance int) rowEval {
	if r := c.recognizer; r != nil && distance > 0 {
		return func(f *frame) row { return r.prior(place{f.unit, f.group}, distance) }
	}
	return func(f *frame) row {
		r := f.rows[stream]
		switch {
		case distance == 0:
			return r
		case r <= rows.Arriving:
			return rows.None
		}
		return f.Prior(r, distance)
	}
}

func (c *compiler) previous(e *ir.Expr) rowEval {
	index, fromOldest := e.Index, e.Level == 1
	stream, distance := c.streams[index], c.Expr(e.Args[0])
	return func(f *frame) row {
		places := distance.Long(f, -1)
		if places < 0 || !stream.isInWindow(f, index) {
			return rows.None
		}
		return stream.window.reach(f.partition(), f.rows[index], places, fromOldest)
	}
}

// allRows compiles the array of a window, newest first, or of a store.
func (c *compiler) allRows(e *ir.Expr) eval {
	*c.unpacks = true
	if e.Op == ir.OpTableRows {
		st := c.store(e.Store)
		c.countScanners(st, 1)
		c.noteScan(st)
		s := c.statement
		return func(f *frame) event.Value {
			if st.Context != nil {
				s.focus(f.partition())
			}
			return f.Array(st.appendFound(nil, nil, f))
		}
	}
	index := e.Index
	stream := c.streams[index]
	return func(f *frame) event.Value {
		if !stream.isInWindow(f, index) {
			return event.Null
		}
		recent := stream.window.recent(f.partition(), f.rows[index])
		if len(recent) == 0 {
			return event.Null
		}
		slices.Reverse(recent)
		return f.Array(recent)
	}
}
