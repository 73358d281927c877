package engine

import (
	"cmp"
	"maps"
	"slices"

	"insitu/internal/event"
	"insitu/internal/ir"
)

// filterIndex finds the filters that an event passes. Filters that compare one
// field with different constants cost one lookup, however many they are.
type filterIndex struct {
	byType []typeFilters // by schema ID
	frame  frame
	key    []byte
}

type typeFilters struct {
	scanned []*filterPlan
	fields  []fieldFilters
}

type fieldFilters struct {
	slot    int
	byValue map[string][]*filterPlan
}

// worthIndexing is the number of distinct constants from which a lookup beats testing each filter.
const worthIndexing = 4

// newFilterIndex takes filters in the order in which match must return them.
func newFilterIndex(program *ir.Program, filters []*filterPlan) filterIndex {
	bySchema := make([][]*filterPlan, len(program.Schemas))
	for place, f := range filters {
		f.place = place
		for _, schema := range f.schema.Family() {
			bySchema[schema.ID] = append(bySchema[schema.ID], f)
		}
	}
	index := filterIndex{byType: make([]typeFilters, len(bySchema))}
	for id, own := range bySchema {
		index.byType[id] = indexType(program.Schemas[id], own)
	}
	return index
}

func indexType(schema *event.Schema, filters []*filterPlan) (indexed typeFilters) {
	wants := make([]map[int][]string, len(filters))
	variety := map[int]map[string]bool{}
	for i, f := range filters {
		wants[i] = wantedConstants(schema, f.fixed)
		for slot, keys := range wants[i] {
			if variety[slot] == nil {
				variety[slot] = map[string]bool{}
			}
			for _, key := range keys {
				variety[slot][key] = true
			}
		}
	}
	for i, f := range filters {
		slots := slices.Sorted(maps.Keys(wants[i]))
		slots = slices.DeleteFunc(slots, func(slot int) bool { return min(len(variety[slot]), len(filters)) < worthIndexing })
		if len(slots) == 0 {
			indexed.scanned = append(indexed.scanned, f)
			continue
		}
		slot := slices.MaxFunc(slots, func(a, b int) int { return cmp.Compare(len(variety[a]), len(variety[b])) })
		at := slices.IndexFunc(indexed.fields, func(field fieldFilters) bool { return field.slot == slot })
		if at < 0 {
			at, indexed.fields = len(indexed.fields), append(indexed.fields, fieldFilters{slot, map[string][]*filterPlan{}})
		}
		for _, key := range wants[i][slot] {
			indexed.fields[at].byValue[key] = append(indexed.fields[at].byValue[key], f)
		}
	}
	return indexed
}

// wantedConstants returns, by slot, the keys of the values of which a field must have one.
func wantedConstants(schema *event.Schema, conditions []*ir.Expr) map[int][]string {
	wants := map[int][]string{}
	for _, condition := range conditions {
		var field *ir.Expr
		var values []event.Value
		if eq, ok := condition.AsEquality(0); ok && eq.Other.Op == ir.OpConst {
			field, values = eq.Own, []event.Value{eq.Other.Value}
		} else if condition.Op == ir.OpAny && ir.Op(condition.Index) == ir.OpEq && condition.Args[0].Type.Kind != event.KindLong {
			field = condition.Args[0]
			values, _ = constants(condition.Args[1])
		}
		if len(values) == 0 || field.Op != ir.OpField || field.Args[0].Op != ir.OpStream {
			continue
		}
		slot, _ := schema.Slot(field.Args[0].Type.Schema.Fields[field.Index].Name)
		keys := make([]string, len(values))
		for i, value := range values {
			keys[i] = string(event.AppendKey(nil, value))
		}
		slices.Sort(keys)
		wants[slot] = slices.Compact(keys)
	}
	return wants
}

// match appends the filters whose fixed conditions ev meets.
func (x *filterIndex) match(ev *event.Event, found []*filterPlan) []*filterPlan {
	filters, f := &x.byType[ev.Schema.ID], x.frame.over(ev)
	for _, filter := range filters.scanned {
		if filter.passes.passes(f) {
			found = append(found, filter)
		}
	}
	scanned := len(found)
	for _, field := range filters.fields {
		x.key = event.AppendKey(x.key[:0], ev.Fields[field.slot])
		for _, filter := range field.byValue[string(x.key)] {
			if filter.passes(f) {
				found = append(found, filter)
			}
		}
	}
	if len(found) > max(scanned, 1) {
		slices.SortFunc(found, func(a, b *filterPlan) int { return cmp.Compare(a.place, b.place) })
	}
	return found
}
