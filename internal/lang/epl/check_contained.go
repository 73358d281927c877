package epl

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/builtin"
)

// flattenFunc puts the elements of inner arrays in their place, and leaves out nulls.
var flattenFunc = &ir.Func{Name: "contained events", Eval: func(args []event.Value) (event.Value, error) {
	var all []event.Value
	for _, item := range args[0].Items() {
		switch item.Kind() {
		case event.KindArray:
			all = append(all, item.Items()...)
		case event.KindRow:
			all = append(all, item)
		}
		if len(all) > builtin.MaxArrayItems {
			return event.Null, fmt.Errorf("an event gives more than %d", builtin.MaxArrayItems)
		}
	}
	return event.Array(all), nil
}}

// nesting is what is known at one level of a contained-event selection.
type nesting struct {
	scope
	// events are what the scope's streams stand for. The innermost is the first, and its fields hide those of the others.
	events   []*ir.Expr
	selected []column // by all levels so far
}

// contained lowers a selection to an array of events, which is computed from the outer one. It is nil if there is none.
func (s scope) contained(levels []containedSyntax, outer streamName) (selection ir.Contained) {
	if levels == nil {
		return selection
	}
	outer.stream = nil
	n := nesting{scope: s.over(outer, "a selection of contained events"), events: []*ir.Expr{ir.StreamRef(0, outer.schema)}}
	selection = n.descend(levels)
	// Otherwise an empty array is a change all the same, as in Esper, which makes an aggregate give a row.
	if len(levels) > 1 || levels[0].items != nil {
		selection.Events = ir.Call(nonEmptyFunc, selection.Events.Type, selection.Events)
	}
	return selection
}

func (n nesting) descend(levels []containedSyntax) ir.Contained {
	level := levels[0]
	var schema *event.Schema
	var columns []*ir.Expr
	nested := n.each(n.source(level), func(element, _ *ir.Expr) *ir.Expr {
		inner := n.enter(level, element)
		wanted := ir.And(negate(isNull(element), true), inner.resolved(inner.condition(level.where), level.events.pos))
		var result *ir.Expr
		if len(levels) > 1 {
			deeper := inner.descend(levels[1:])
			result, columns = deeper.Events, deeper.Columns
			schema = result.Type.Elem.Schema
		} else {
			result, columns = inner.result()
			schema = result.Type.Schema
		}
		return ir.New(ir.OpCase, result.Type, wanted, result, ir.Const(result.Type, event.Null))
	})
	return ir.Contained{Events: ir.Call(flattenFunc, event.ArrayOf(event.RowOf(schema)), nested), Columns: columns}
}

// resolved has an expression on the scope's streams read the events that those stand for.
func (n nesting) resolved(e *ir.Expr, pos diag.Pos) *ir.Expr {
	if e.HasOp(ir.OpSubquery, ir.OpExists) {
		fail(pos, "a selection of contained events cannot have a subquery")
	}
	return e.Replace(func(part *ir.Expr) *ir.Expr {
		switch part.Op {
		case ir.OpTime, ir.OpSite: // only the outermost event has a stamp
			return ir.New(part.Op, part.Type, n.events[len(n.events)-1])
		case ir.OpStream:
			return n.events[part.Index]
		}
		return nil
	})
}

// source returns the array of events that a level goes through.
func (n nesting) source(level containedSyntax) *ir.Expr {
	pos := level.events.pos
	events := n.resolved(n.check(level.events), pos)
	if events.Type.Kind != event.KindArray {
		events = ir.New(ir.OpArray, event.ArrayOf(events.Type), events)
	}
	switch element := *events.Type.Elem; {
	case level.eventType.given():
		schema := n.eventType(level.eventType)
		return n.each(events, func(item, _ *ir.Expr) *ir.Expr { return n.asEvent(item, schema, pos) })
	case element.Kind != event.KindRow:
		fail(pos, "%s holds no events; name the type to make of its values, as in [%s@type(Item)]", level.events, level.events)
	}
	return events
}

// asEvent makes an event of a type from another, from a map, or from the value of its only field.
func (n nesting) asEvent(item *ir.Expr, schema *event.Schema, pos diag.Pos) *ir.Expr {
	t := event.RowOf(schema)
	if item.Type.Kind == event.KindRow && item.Type.Schema.Is(schema) {
		return item
	}
	hasFields := item.Type.Kind == event.KindRow || item.Type.Kind == event.KindMap || item.Type.Kind == event.KindAny
	if !hasFields && len(schema.Fields) != 1 {
		fail(pos, "%s must have exactly one field, to hold %s", schema.Name, article(item.Type))
	}
	row := ir.New(ir.OpRow, t)
	for _, field := range schema.Fields {
		if hasFields {
			row.Args = append(row.Args, castTo(dynamicField(item, field.Name), field.Type, pos))
		} else {
			row.Args = append(row.Args, assignable(item, field.Type, pos, "the field of "+schema.Name))
		}
	}
	return ir.New(ir.OpCase, t, isNull(item), ir.Const(t, event.Null), row)
}

// enter returns the nesting in which an element of a level is the innermost event.
func (n nesting) enter(level containedSyntax, element *ir.Expr) nesting {
	own := streamName{name: cmp.Or(level.alias.text, fmt.Sprint("level ", len(n.events))), schema: element.Type.Schema}
	n.streams = append([]streamName{own}, n.streams...)
	n.streams[1].shy = true
	n.events = append([]*ir.Expr{element}, n.events...)
	items := slices.Clone(level.items)
	for i, item := range items {
		if e := item.expr; e.kind == exprStar && e.args == nil {
			items[i].expr = &expr{kind: exprStar, pos: e.pos, args: []*expr{{kind: exprName, pos: e.pos, text: own.name}}}
		}
	}
	for _, column := range n.columns(items).list {
		column.value = n.resolved(column.value, column.pos)
		n.selected = append(slices.Clip(n.selected), column)
	}
	return n
}

// result is the innermost event, unless some level selects columns.
func (n nesting) result() (_ *ir.Expr, columns []*ir.Expr) {
	if n.selected == nil {
		return n.events[0], nil
	}
	row := freshProjection(n.newSchema(""), n.selected)
	return ir.New(ir.OpRow, event.RowOf(row.Schema), row.Columns...), row.Columns
}

// joinsWithinEvent reports whether the streams of a join have no windows, and are the events of one type and what those contain.
func joinsWithinEvent(streams []*ir.Stream) bool {
	types, hasContained := map[*event.Schema]bool{}, false
	for _, stream := range streams {
		switch {
		case stream.Store != nil || stream.Windows != nil || stream.Pattern != nil:
			return false
		case stream.Contained != nil:
			types[stream.Contained.Filter.Schema], hasContained = true, true
		default:
			types[stream.Filter.Schema] = true
		}
	}
	return len(streams) > 1 && len(types) == 1 && hasContained
}
