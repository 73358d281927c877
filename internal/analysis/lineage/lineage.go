// Package lineage works out which fields each value in a program can be made from.
//
// It follows values, and not choices: a column is made from every field that its expression reads, but not from
// those that only choose its row, as a filter, a join or a group does. A count is made from no field.
package lineage

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
	"insitu/internal/format/envelope"
)

// A Holder is a field of a type, or a variable.
type Holder struct {
	Schema   *event.Schema
	Slot     int
	Variable *ir.Variable
}

// variableType stands where a Holder that is a variable would have its type's name.
const variableType = "(variable)"

// Name is the holder as a policy would spell it.
func (h Holder) Name() residency.Field {
	if h.Variable != nil {
		return residency.Field(variableType + "." + h.Variable.Name)
	}
	return residency.Field(h.Schema.Name + "." + h.Schema.Fields[h.Slot].Name)
}

// Origins are places in Lineage.Holders, in order. They are never changed.
type Origins []int

// With returns the union.
func (o Origins) With(other Origins) Origins {
	if len(o) == 0 {
		return other
	}
	if !slices.ContainsFunc(other, func(place int) bool { return !o.has(place) }) {
		return o
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(o, other))))
}

// Meets reports whether the two have an origin in common.
func (o Origins) Meets(other Origins) bool { return slices.ContainsFunc(other, o.has) }

func (o Origins) has(place int) bool {
	_, found := slices.BinarySearch(o, place)
	return found
}

// Lineage is not safe for concurrent use.
type Lineage struct {
	// Holders are all that have a name. Each is an origin of itself.
	Holders []Holder

	program *ir.Program
	places  map[Holder]int
	origins map[Holder]Origins
	grown   bool
}

// Of analyses a program.
func Of(program *ir.Program) *Lineage {
	l := &Lineage{program: program, places: map[Holder]int{}, origins: map[Holder]Origins{}}
	for _, schema := range l.namedSchemas() {
		for slot := range schema.Fields {
			l.addHolder(Holder{Schema: schema, Slot: slot})
		}
	}
	for _, variable := range program.Variables {
		l.addHolder(Holder{Variable: variable})
	}
	// Producers come before their readers, so only what a unit feeds back to itself takes further rounds.
	for l.grown = true; l.grown; {
		l.grown = false
		for _, unit := range program.Units {
			for _, s := range unit.Statements {
				l.followWrites(s)
			}
		}
	}
	return l
}

func (l *Lineage) namedSchemas() []*event.Schema {
	return slices.DeleteFunc(slices.Clone(l.program.OwnSchemas()), func(schema *event.Schema) bool { return schema.Name == "" })
}

func (l *Lineage) addHolder(h Holder) {
	l.places[h] = len(l.Holders)
	l.origins[h] = Origins{len(l.Holders)}
	l.Holders = append(l.Holders, h)
}

// Named returns the holders that a policy's field stands for, in a type and its subtypes.
// Where its path leads into a map, or into a value with no declared type, that is the whole field.
func (l *Lineage) Named(field residency.Field) (named Origins) {
	for _, schema := range l.namedSchemas() {
		for _, path := range pathsIn(schema, field) {
			named = named.With(l.along(schema, path))
		}
	}
	for _, variable := range l.program.Variables {
		if h := (Holder{Variable: variable}); h.Name() == field {
			named = named.With(Origins{l.places[h]})
		}
	}
	return named
}

// pathsIn has two for a field of the type, since a database's change has its row twice.
func pathsIn(schema *event.Schema, field residency.Field) []string {
	path, isOwn := field.PathIn(schema.Name)
	if !isOwn {
		return nil
	}
	return []string{path, envelope.BeforeKey + "." + path}
}

func (l *Lineage) along(schema *event.Schema, path string) (found Origins) {
	for _, own := range schema.Family() {
		for slot, field := range own.Fields {
			rest, isBelow := residency.Below(path, field.Name)
			inner := schemaIn(field.Type)
			switch {
			case isBelow && inner != nil && inner.Name != "":
				found = found.With(l.along(inner, rest))
			case isBelow || path == field.Name:
				found = found.With(Origins{l.places[Holder{Schema: own, Slot: slot}]})
			}
		}
	}
	return found
}

// schemaIn returns the type of the events that a value is, or is an array or a map of.
func schemaIn(t event.Type) *event.Schema {
	for t.Elem != nil {
		t = *t.Elem
	}
	return t.Schema
}

// Field returns the origins of all that a field of exactly one type can hold.
func (l *Lineage) Field(schema *event.Schema, slot int) Origins {
	return l.origins[Holder{Schema: schema, Slot: slot}].With(l.inside(schema.Fields[slot].Type, map[*event.Schema]bool{}))
}

// Held is Field for any holder.
func (l *Lineage) Held(h Holder) Origins {
	if h.Variable != nil {
		return l.origins[h].With(l.inside(h.Variable.Type, map[*event.Schema]bool{}))
	}
	return l.Field(h.Schema, h.Slot)
}

// Loaded is Field for the rows of a load, which come from outside and from no rule.
func (l *Lineage) Loaded(store *ir.Store, slot int) Origins {
	own := Origins{l.places[Holder{Schema: store.Schema, Slot: slot}]}
	return own.With(l.inside(store.Schema.Fields[slot].Type, map[*event.Schema]bool{}))
}

// inside returns the origins of the fields of the events that a value of some type can have in it.
func (l *Lineage) inside(t event.Type, seen map[*event.Schema]bool) (all Origins) {
	schema := schemaIn(t)
	if schema == nil {
		return nil
	}
	for _, own := range schema.Family() {
		if seen[own] {
			continue
		}
		seen[own] = true
		for slot, field := range own.Fields {
			all = all.With(l.origins[Holder{Schema: own, Slot: slot}]).With(l.inside(field.Type, seen))
		}
	}
	return all
}

// Value returns the origins of all that one of a statement's expressions gives. It must not be one of a subquery.
func (l *Lineage) Value(s *ir.Statement, e *ir.Expr) Origins {
	return l.scopeOf(s).whole(e)
}

// Aggregates returns the origins of a statement's aggregates.
func (l *Lineage) Aggregates(s *ir.Statement) (all Origins) {
	for _, a := range s.Select.Aggregates {
		all = all.With(l.scopeOf(s).aggregate(a)).With(l.inside(a.Type, map[*event.Schema]bool{}))
	}
	return all
}

// Inputs names those of some origins that come from outside.
func (l *Lineage) Inputs(origins Origins) (names []string) {
	for _, place := range origins {
		if h := l.Holders[place]; h.Variable == nil && h.Schema.Input {
			names = append(names, string(h.Name()))
		}
	}
	return names
}
