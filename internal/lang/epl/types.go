package epl

import (
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

var scalarTypes = map[string]event.Type{
	"string": event.StringType, "char": event.StringType, "character": event.StringType,
	"bool": event.BoolType, "boolean": event.BoolType,
	"byte": event.IntType, "short": event.IntType, "int": event.IntType, "integer": event.IntType,
	"long": event.LongType, "float": event.FloatType, "double": event.DoubleType, "object": event.AnyType,
}

func (c *checker) dataType(syntax *typeSyntax) event.Type {
	t := c.elementType(syntax)
	for range syntax.dimensions {
		t = event.ArrayOf(t)
	}
	return t
}

func (c *checker) elementType(syntax *typeSyntax) event.Type {
	if schema := c.types[syntax.text]; schema != nil {
		return event.RowOf(schema)
	}
	simple := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(syntax.text), "java.lang."), "java.util.")
	last := event.AnyType
	if syntax.params != nil {
		last = c.dataType(syntax.params[len(syntax.params)-1])
	}
	if t, ok := scalarTypes[simple]; ok {
		return t
	}
	switch {
	case simple == "map" || simple == "hashmap":
		if syntax.params != nil && (len(syntax.params) != 2 || c.dataType(syntax.params[0]).Kind != event.KindString) {
			fail(syntax.pos, "a map's keys must be strings, as in Map<String, Integer>")
		}
		return event.MapOf(last)
	case simple == "list" || simple == "collection" || simple == "arraylist":
		return event.ArrayOf(last)
	case simple == "bigdecimal" || simple == "java.math.bigdecimal":
		return event.DecimalType
	case simple == "date" || simple == "calendar":
		return event.LongType
	case strings.Contains(syntax.text, ".") || strings.HasPrefix(simple, "big"):
		unsupported(syntax.pos, "the Java type "+syntax.text)
	}
	c.unknown(syntax.name, "type", append(keysOf(c.types), keysOf(scalarTypes)...))
	return event.NullType
}

func schemaLabel(schema *event.Schema) string {
	if schema.Name == "" {
		return "the row"
	}
	return schema.Name
}

func slotOf(schema *event.Schema, field name) int {
	slot, ok := schema.Slot(field.text)
	if !ok {
		fail(field.pos, "%s has no field %q%s", schemaLabel(schema), field.text, diag.Suggest(field.text, schema.FieldNames()))
	}
	return slot
}

// holdsAsIs reports whether every value of type from is one of type to, unconverted.
func holdsAsIs(to, from event.Type) bool {
	switch {
	case from.Kind == event.KindNull || to.Kind == event.KindAny || from.Kind == event.KindInt && to.Kind == event.KindLong:
		return true
	case from.Kind != to.Kind:
		return false
	case from.Kind == event.KindRow:
		return from.Schema.Is(to.Schema)
	}
	return from.Elem == nil || holdsAsIs(*to.Elem, *from.Elem)
}

// widen returns e as type to, or nil if that could lose something.
func widen(e *ir.Expr, to event.Type) *ir.Expr {
	switch from := e.Type; {
	case from.Kind.Numeric() && to.Kind.Numeric() && from.Kind < to.Kind:
		return ir.New(ir.OpConvert, to, e)
	case from.Kind.Numeric() && isDecimal(to):
		return castTo(e, to, diag.Pos{})
	case from.Kind == event.KindNull && e.Op == ir.OpConst:
		return ir.Const(to, event.Null)
	case holdsAsIs(to, from):
		return e
	case from.Kind == event.KindRow && to.Kind == event.KindRow && e.Op == ir.OpRow:
		return reshape(e, to.Schema)
	}
	return nil
}

// reshape builds an event of the schema from the fields of `new {...}`.
func reshape(row *ir.Expr, schema *event.Schema) *ir.Expr {
	fields := nullColumns(schema)
	for i, field := range row.Type.Schema.Fields {
		slot, ok := schema.Slot(field.Name)
		if !ok {
			return nil
		}
		if fields[slot] = widen(row.Args[i], schema.Fields[slot].Type); fields[slot] == nil {
			return nil
		}
	}
	return ir.New(ir.OpRow, event.RowOf(schema), fields...)
}

func nullColumns(schema *event.Schema) []*ir.Expr {
	columns := make([]*ir.Expr, len(schema.Fields))
	for slot, field := range schema.Fields {
		columns[slot] = ir.Const(field.Type, event.Null)
	}
	return columns
}

// assignable returns e as type to, which is that of the named thing.
func assignable(e *ir.Expr, to event.Type, pos diag.Pos, thing string) *ir.Expr {
	widened := widen(e, to)
	if widened == nil {
		fail(pos, "%s must be %s, but is given %s", thing, article(to), article(e.Type))
	}
	return widened
}

func article(t event.Type) string {
	switch text := t.String(); {
	case t.Kind == event.KindNull:
		return text
	case strings.ContainsAny(text[:1], "aeiouAEIOU"):
		return "an " + text
	default:
		return "a " + text
	}
}

// unify widens the expressions, in place, to the one type that holds them all.
func unify(pos diag.Pos, what string, exprs ...*ir.Expr) event.Type {
	common := event.NullType
	for _, e := range exprs {
		switch t := e.Type; {
		case t.Kind.Numeric() && common.Kind.Numeric():
			common.Kind = widerKind(common.Kind, t.Kind)
		case isDecimal(t) && common.Kind.Numeric() || isDecimal(common) && t.Kind.Numeric():
			common = event.DecimalType
		case holdsAsIs(common, t):
		case holdsAsIs(t, common):
			common = t
		case e.Op != ir.OpRow || widen(e, common) == nil:
			fail(pos, "%s cannot mix %s and %s", what, article(common), article(t))
		}
	}
	for i, e := range exprs {
		exprs[i] = widen(e, common)
	}
	return common
}

// widerKind makes a double of a float and a whole number, which a float could not hold.
func widerKind(a, b event.Kind) event.Kind {
	if a != b && max(a, b) == event.KindFloat {
		return event.KindDouble
	}
	return max(a, b)
}

func numeric(t event.Type) bool { return t.Kind.Numeric() || t.Kind == event.KindNull }

// checkComparable fails unless the operator, or a word such as "in", can compare the two types.
func checkComparable(pos diag.Pos, a, b event.Type, ordering bool) {
	switch {
	case a.Kind == event.KindNull || b.Kind == event.KindNull || a.Kind.Numeric() && b.Kind.Numeric():
	case ordering && (a.Kind == event.KindAny || b.Kind == event.KindAny):
		fail(pos, "a value of unknown type has no order; give it one with cast")
	case !holdsAsIs(a, b) && !holdsAsIs(b, a):
		fail(pos, "cannot compare %s with %s", article(a), article(b))
	case ordering && a.Kind != event.KindString && !isDecimal(a):
		fail(pos, "%s has no order", article(a))
	}
}
