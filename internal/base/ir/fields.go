package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// NeededFields returns the slots of an event of exactly this type that the
// readers may look at, in order. The others can be left null.
func NeededFields(readers []*Statement, schema *event.Schema) []int {
	needed := slices.Repeat([]bool{schema.IsLoad}, len(schema.Fields))
	var inspect func(e *Expr, whole bool)
	// whole says that what e yields is used in full, not only taken apart.
	inspect = func(e *Expr, whole bool) {
		if whole && holds(e.Type, schema, nil) {
			for slot := range needed {
				needed[slot] = true
			}
		}
		if e.Op == OpField && schema.Is(e.Args[0].Type.Schema) {
			slot, _ := schema.Slot(e.Args[0].Type.Schema.Fields[e.Index].Name)
			needed[slot] = true
		}
		for i, arg := range e.Args {
			opens := e.Op == OpField || e.Op == OpTime || e.Op == OpSite || i == 0 && (e.Op == OpEach || e.Op == OpWith)
			inspect(arg, !opens)
		}
	}
	for _, reader := range readers {
		// What a subquery or an aggregate yields is inspected where it is used. A query can read all of a table, though.
		carriers := reader.carriers()
		fillsTable := reader.Select != nil && reader.Select.IntoTable != nil
		reader.Walk(Visitor{Expr: func(e *Expr) {
			inspect(e, fillsTable || !carriers[e])
			delete(carriers, e) // it may stand in another place too
		}})
		if reader.Published && reader.Branches != nil { // a split publishes, whole, the events that no branch takes
			inspect(StreamRef(0, reader.Schema), true)
		}
	}
	var slots []int
	for slot, isNeeded := range needed {
		if isNeeded {
			slots = append(slots, slot)
		}
	}
	return slots
}

// holds reports whether a value of type t can contain an event of the schema.
func holds(t event.Type, schema *event.Schema, visited []*event.Schema) bool {
	switch {
	case t.Elem != nil:
		return holds(*t.Elem, schema, visited)
	case t.Schema == nil || slices.Contains(visited, t.Schema):
		return false
	case schema.Is(t.Schema):
		return true
	}
	visited = append(visited, t.Schema)
	return slices.ContainsFunc(t.Schema.Fields, func(f event.Field) bool { return holds(f.Type, schema, visited) })
}
