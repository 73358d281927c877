package epl

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

type column struct {
	name
	value    *ir.Expr
	wildcard bool // one of the fields that a * stands for
}

// columnList is a select clause with its wildcards written out.
type columnList struct {
	list     []column
	wildcard bool
	whole    *ir.Expr // set if the clause is one event and nothing else
}

func (s scope) columns(items []selectItem) columnList {
	var columns columnList
	items = withOneStar(items)
	for _, item := range items {
		e := item.expr
		if e.kind == exprCall && strings.EqualFold(e.text, "transpose") && len(e.args) == 1 {
			e = &expr{kind: exprStar, pos: e.pos, args: e.args}
		}
		if e.kind != exprStar || item.alias.given() {
			value := s.argument(e)
			columns.list = append(columns.list, column{name: columnName(item), value: value})
			continue
		}
		if columns.wildcard = true; e.args == nil && len(s.streams) > 1 {
			for i, stream := range s.streams {
				columns.list = append(columns.list, column{name{stream.column, e.pos}, s.streamRef(i, 0), true})
			}
			continue
		}
		row := s.argument(e)
		for slot, field := range row.Type.Schema.Fields {
			columns.list = append(columns.list, column{name{field.Name, e.pos}, ir.FieldOf(row, slot), true})
		}
		if s.nodes += row.Size() * len(row.Type.Schema.Fields); len(items) == 1 {
			columns.whole = row
		}
		if len(columns.list) > maxFields || s.nodes > maxNodes {
			fail(e.pos, "a select clause may have at most %d columns", maxFields)
		}
	}
	return columns
}

// withOneStar leaves out each * after the first, which adds nothing.
func withOneStar(items []selectItem) []selectItem {
	isStar := func(item selectItem) bool { return item.expr.kind == exprStar && item.expr.args == nil }
	first := slices.IndexFunc(items, isStar) + 1
	return append(items[:first:first], slices.DeleteFunc(slices.Clone(items[first:]), isStar)...)
}

func columnName(item selectItem) name {
	if item.alias.given() {
		return item.alias
	}
	if e := item.expr; e.kind == exprSubquery && len(e.query.items) == 1 && e.query.items[0].expr.kind != exprStar {
		return columnName(e.query.items[0])
	}
	text := item.expr.String()
	if text == "@site" {
		text = "site"
	}
	return name{text, item.expr.pos}
}

// project builds rows from the columns, in the shape of the insert's target if there is one.
func (s scope) project(columns columnList, insert *insertSyntax) ir.Projection {
	// An event of a variant shows only the variant's fields.
	if insert == nil && columns.whole != nil && s.variants[columns.whole.Type.Schema] == nil {
		return ir.Projection{Schema: columns.whole.Type.Schema, Whole: columns.whole}
	}
	if insert == nil {
		return freshProjection(s.newSchema(""), columns.list)
	}
	if insert.columns != nil {
		if columns.wildcard || len(insert.columns) != len(columns.list) {
			fail(insert.pos, "the insert names %d columns, so the select needs as many, and no *", len(insert.columns))
		}
		for i, renamed := range insert.columns {
			columns.list[i].name = renamed
		}
	}
	if s.stores[insert.text] != nil {
		return s.projectOnto(s.target(insert.name).Schema, columns)
	}
	if schema := s.types[insert.text]; s.variants[schema] != nil && !s.transient {
		return s.projectOntoVariant(schema, columns, insert.pos)
	}
	if s.types[insert.text] != nil {
		return s.projectOnto(s.types[insert.text], columns)
	}
	if s.transient || s.broken[insert.text] {
		s.store(insert.name)
	}
	projection := freshProjection(s.newSchema(insert.text), columns.list)
	s.types[insert.text] = projection.Schema
	return projection
}

func freshProjection(schema *event.Schema, columns []column) ir.Projection {
	projection := ir.Projection{Schema: schema}
	for _, column := range columns {
		addField(schema, column.name, column.value.Type)
		projection.Columns = append(projection.Columns, column.value)
	}
	return projection
}

// projectOnto fills an existing type by name. Its other fields are null.
func (s scope) projectOnto(schema *event.Schema, columns columnList) ir.Projection {
	if only := columns.list; columns.whole == nil && len(only) == 1 && only[0].value.Type.Kind == event.KindRow {
		if _, isField := schema.Slot(only[0].text); !isField && only[0].value.Type.Schema.Is(schema) {
			columns.whole = only[0].value
		}
	}
	if columns.whole != nil && columns.whole.Type.Schema.Is(schema) {
		return ir.Projection{Schema: schema, Whole: columns.whole}
	}
	projection := ir.Projection{Schema: schema, Columns: nullColumns(schema)}
	for slot, field := range schema.Fields {
		projection.Columns[slot].Value = field.Default // only Proton's types have any
	}
	filled := make([]bool, len(schema.Fields))
	for _, column := range columns.list {
		if _, isField := schema.Slot(column.text); !isField && column.wildcard {
			continue
		}
		slot := slotOf(schema, column.name)
		if filled[slot] {
			fail(column.pos, "the name %q is used for two columns", column.text)
		}
		filled[slot] = true
		projection.Columns[slot] = assignable(column.value, schema.Fields[slot].Type, column.pos, "the column "+column.text+" of "+schema.Name)
	}
	if len(columns.list) > 0 && !slices.Contains(filled, true) {
		fail(columns.list[0].pos, "none of the selected columns is a field of %s", schema.Name)
	}
	return projection
}
