package epl

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A variant schema is a type with the fields that all its members have. Each type that is inserted into it gets a subtype,
// with all of its own fields, so that the readers of the variant can still reach those.
type variant struct {
	members []*event.Schema // nil takes any type
}

// memberMark parts the names of a variant and of its member, in the name of their subtype.
const memberMark = " as "

func (c *checker) declareVariant(syntax *variantSyntax) {
	c.claimTypeName(syntax.name)
	v := &variant{}
	for _, member := range syntax.members {
		v.members = append(v.members, c.eventType(member))
	}
	schema := c.newSchema(syntax.text)
	if v.members != nil {
		for _, field := range v.members[0].Fields {
			if t, isCommon := commonType(v.members, field.Name); isCommon {
				schema.Add(field.Name, t)
			}
		}
	}
	c.types[syntax.text], c.variants[schema] = schema, v
}

// commonType returns the type that holds a field of all the members, if they all have it.
func commonType(members []*event.Schema, field string) (common event.Type, isCommon bool) {
	for _, member := range members {
		slot, has := member.Slot(field)
		if !has {
			return common, false
		}
		switch t := member.Fields[slot].Type; {
		case t.Kind.Numeric() && common.Kind.Numeric():
			common.Kind = widerKind(common.Kind, t.Kind)
		case holdsAsIs(t, common):
			common = t
		case !holdsAsIs(common, t):
			common = event.AnyType
		}
	}
	return common, true
}

// takesAnyField reports whether a type is a variant of any types. Every name is then a field, whose type is known only at run time.
func (c *Compiler) takesAnyField(schema *event.Schema) bool {
	v := c.variants[schema]
	return v != nil && v.members == nil
}

// projectOntoVariant builds the rows of an insert into a variant schema.
func (s scope) projectOntoVariant(schema *event.Schema, columns columnList, pos diag.Pos) ir.Projection {
	var source *event.Schema
	if columns.whole != nil {
		source = columns.whole.Type.Schema
	}
	members := s.variants[schema].members
	if source == schema {
		return ir.Projection{Schema: schema, Whole: columns.whole}
	}
	if members != nil && (source == nil || !slices.ContainsFunc(members, source.Is)) {
		fail(pos, "%s takes only whole events of its own types, as in insert into %s select * from %s", schema.Name, schema.Name, members[0].Name)
	}
	projection := s.projectOnto(s.subtypeOfVariant(schema, source, columns.list), columnList{list: columns.list})
	if source == nil || source.Subs == nil {
		return projection
	}
	// An event keeps its own subtype, among those declared so far.
	byType := ir.New(ir.OpCase, event.RowOf(schema))
	for _, exact := range source.Subs {
		row := ir.Call(narrowFunc(event.RowOf(exact)), event.RowOf(exact), columns.whole)
		var own columnList
		for slot, field := range exact.Fields {
			own.list = append(own.list, column{name{field.Name, pos}, ir.FieldOf(row, slot), true})
		}
		isExact := ir.New(ir.OpEq, event.BoolType, ir.Call(typeOfFunc, event.StringType, columns.whole), stringConst(memberName(exact)))
		byType.Args = append(byType.Args, isExact, rowOf(s.projectOnto(s.subtypeOfVariant(schema, exact, own.list), own)))
	}
	byType.Args = append(byType.Args, rowOf(projection))
	return ir.Projection{Schema: schema, Whole: byType}
}

func rowOf(p ir.Projection) *ir.Expr { return ir.New(ir.OpRow, event.RowOf(p.Schema), p.Columns...) }

// subtypeOfVariant returns the type of the events that have some columns in a variant. Its name must outlast edits to other rules.
func (s scope) subtypeOfVariant(schema, source *event.Schema, columns []column) *event.Schema {
	var label string
	for _, column := range columns {
		label += fmt.Sprintf("(%s %s)", column.text, column.value.Type)
	}
	if source != nil && source.Name != "" {
		label = source.Name
	}
	label = schema.Name + memberMark + label
	if known := s.program.Schema(label); known != nil {
		return known
	}
	sub := s.newSchema(label)
	for _, field := range schema.Fields {
		sub.Add(field.Name, field.Type)
	}
	for _, column := range columns {
		sub.Add(column.text, column.value.Type)
	}
	sub.Inherit(schema)
	return sub
}

// streamOf returns the variant that a type is made for, or else the type.
func streamOf(schema *event.Schema) *event.Schema {
	if len(schema.Supers) == 1 && strings.HasPrefix(schema.Name, schema.Supers[0].Name+memberMark) {
		return schema.Supers[0]
	}
	return schema
}

// memberName returns the name of the type that an event had before it was inserted into a variant, or else of its own.
func memberName(schema *event.Schema) string {
	if stream := streamOf(schema); stream != schema {
		return strings.TrimPrefix(schema.Name, stream.Name+memberMark)
	}
	return schema.Name
}
