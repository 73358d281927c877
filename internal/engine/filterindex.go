package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/expr"
)

// filterIndex finds the filters that an event passes. Filters that compare one
// field with different constants cost one lookup, however many they are.
type filterIndex struct {
	byType []typeFilters // by schema ID
	found  []*filter     // scratch space
}

type typeFilters struct {
	scanned []screened
	fields  []fieldFilters
	// settled is set if sift leaves nothing to confirm.
	settled bool
}

// screened is a filter for events of one type. If its first condition compares a field with
// a constant, that is tested in line, and most events get no further.
type screened struct {
	slot int
	expr.Range
	filter *filter
}

// fieldFilters has the filters that want a field to be a constant, by the constant's hash.
type fieldFilters struct {
	slot   int
	byHash map[uint32][]screened
	// wanted has a bit for each of those hashes. Most events have none of the constants, and find that out here.
	wanted []uint64
}

// bitsPerConstant lets about one event in that many look in the map for nothing.
const bitsPerConstant = 64

func (f *fieldFilters) bit(hash uint32) (word *uint64, mask uint64) {
	n := uint64(hash) * uint64(64*len(f.wanted)) >> 32
	return &f.wanted[n/64], 1 << (n % 64)
}

func (f *fieldFilters) noteConstants() {
	f.wanted = make([]uint64, len(f.byHash)*bitsPerConstant/64)
	for hash := range f.byHash {
		word, mask := f.bit(hash)
		*word |= mask
	}
}

func (f *fieldFilters) wanting(ev *event.Event) []screened {
	hash := hashOfValue(ev.Fields[f.slot])
	word, mask := f.bit(hash)
	if *word&mask == 0 {
		return nil
	}
	return f.byHash[hash]
}

// hashOfValue is the same for values with one key. It has no seed, since input adds nothing to the index.
func hashOfValue(v event.Value) uint32 {
	if v.Kind() == event.KindLong {
		return uint32(uint64(v.Long()) * goldenRatio >> 32)
	}
	return hashOfOther(v)
}

const goldenRatio = 0x9E3779B97F4A7C15 // of 2^64

func hashOfOther(v event.Value) uint32 {
	if v.Kind() == event.KindString {
		return uint32(xxhash.Sum64String(v.Str()))
	}
	if n, whole := event.Whole(v); whole {
		return hashOfValue(event.Long(n))
	}
	var space [32]byte
	return uint32(xxhash.Sum64(event.AppendKey(space[:0], v)))
}

// worthIndexing is the number of distinct constants from which a lookup beats testing each filter.
const worthIndexing = 4

// newFilterIndex takes filters in the order in which match must return them.
func newFilterIndex(program *ir.Program, filters []*filter) filterIndex {
	bySchema := make([][]*filter, len(program.Schemas))
	for place, f := range filters {
		f.place = place
		f.unit = f.statement.unit.index
		for _, schema := range f.schema.Family() {
			bySchema[schema.ID] = append(bySchema[schema.ID], f)
		}
	}
	index := filterIndex{byType: make([]typeFilters, len(bySchema))}
	for id, own := range bySchema {
		indexed := indexType(program.Schemas[id], own)
		indexed.settled = indexed.fields == nil && !slices.ContainsFunc(own, func(f *filter) bool { return f.inDoubt })
		index.byType[id] = indexed
	}
	return index
}

func indexType(schema *event.Schema, filters []*filter) (indexed typeFilters) {
	wants := make([]map[int][]uint32, len(filters))
	variety := map[int]map[uint32]bool{}
	for i := 0; i < len(filters) && len(filters) >= worthIndexing; i++ {
		wants[i] = wantedConstants(schema, filters[i].fixed)
		for slot, hashes := range wants[i] {
			if variety[slot] == nil {
				variety[slot] = map[uint32]bool{}
			}
			for _, hash := range hashes {
				variety[slot][hash] = true
			}
		}
	}
	for i, f := range filters {
		slots := slices.Sorted(maps.Keys(wants[i]))
		slots = slices.DeleteFunc(slots, func(slot int) bool { return len(variety[slot]) < worthIndexing })
		if len(slots) == 0 {
			indexed.scanned = append(indexed.scanned, newScreened(schema, f, -1))
			continue
		}
		slot := slices.MaxFunc(slots, func(a, b int) int { return cmp.Compare(len(variety[a]), len(variety[b])) })
		at := slices.IndexFunc(indexed.fields, func(field fieldFilters) bool { return field.slot == slot })
		if at < 0 {
			at = len(indexed.fields)
			indexed.fields = append(indexed.fields, fieldFilters{slot: slot, byHash: map[uint32][]screened{}})
		}
		byHash := indexed.fields[at].byHash
		for _, hash := range wants[i][slot] {
			byHash[hash] = append(byHash[hash], newScreened(schema, f, slot))
		}
	}
	for i := range indexed.fields {
		indexed.fields[i].noteConstants()
	}
	return indexed
}

// newScreened takes the slot by which the filter is looked up, since there is no use in screening that again.
func newScreened(schema *event.Schema, f *filter, lookedUp int) screened {
	s, tested := screened{filter: f}, 0
	for _, e := range f.fixed {
		of, wanted := expr.RangeOf(e)
		if wanted == nil {
			break
		}
		slot, isField := slotOf(schema, of)
		if !isField {
			break
		}
		if slot != lookedUp {
			s.slot = slot
			s.Range = *wanted
			tested = 1
			break
		}
	}
	f.inDoubt = f.inDoubt || tested < len(f.fixed)
	return s
}

// slotOf returns where an event of exactly one type has the field that e is, if e is one.
func slotOf(schema *event.Schema, e *ir.Expr) (slot int, ok bool) {
	if e.Op != ir.OpField || e.Args[0].Op != ir.OpStream {
		return 0, false
	}
	return schema.Slot(e.Args[0].Type.Schema.Fields[e.Index].Name)
}

// wantedConstants returns, by slot, the hashes of the values of which a field must have one.
func wantedConstants(schema *event.Schema, conditions []*ir.Expr) map[int][]uint32 {
	wants := map[int][]uint32{}
	for _, condition := range conditions {
		var field *ir.Expr
		var values []event.Value
		if eq, ok := condition.AsEquality(0); ok && eq.Other.Op == ir.OpConst {
			field, values = eq.Own, []event.Value{eq.Other.Value}
		} else if condition.Op == ir.OpAny && ir.Op(condition.Index) == ir.OpEq && condition.Args[0].Type.Kind != event.KindLong {
			field = condition.Args[0]
			values, _ = expr.Constants(condition.Args[1])
		}
		if len(values) == 0 {
			continue
		}
		if slot, isField := slotOf(schema, field); isField {
			hashes := make([]uint32, len(values))
			for i, value := range values {
				hashes[i] = hashOfValue(value)
			}
			slices.Sort(hashes)
			wants[slot] = slices.Compact(hashes)
		}
	}
	return wants
}

// match returns the filters whose fixed conditions an engine's arriving event meets. The caller may change the list, until the next call.
func (x *filterIndex) match(e *Engine) []*filter { return x.confirm(e, x.sift(e.step.event)) }

// sift is the first half of match, which runs no expression.
func (x *filterIndex) sift(ev *event.Event) []*filter {
	filters := &x.byType[ev.Schema.ID]
	x.found = x.found[:0]
	for list, next := filters.scanned, 0; ; next++ {
		for i := range list {
			c := &list[i]
			switch c.Kind {
			case event.KindLong:
				if !c.HasLong(ev.Fields[c.slot]) {
					continue
				}
			case event.KindDouble:
				if !c.HasDouble(ev.Fields[c.slot]) {
					continue
				}
			case event.KindString:
				if !c.HasString(ev.Fields[c.slot]) {
					continue
				}
			}
			x.found = append(x.found, c.filter)
		}
		if next == len(filters.fields) {
			return x.found
		}
		list = filters.fields[next].wanting(ev)
	}
}

// confirm is the second half of match.
func (x *filterIndex) confirm(e *Engine, sifted []*filter) []*filter {
	passed := sifted[:0]
	for _, f := range sifted {
		if !f.inDoubt || f.passes(e.units[f.unit].onEvent()) {
			passed = append(passed, f)
		}
	}
	if len(passed) > 1 && x.byType[e.step.event.Schema.ID].fields != nil {
		slices.SortFunc(passed, func(a, b *filter) int { return cmp.Compare(a.place, b.place) })
	}
	return passed
}

func (x *filterIndex) hasAny(schema *event.Schema) bool {
	filters := &x.byType[schema.ID]
	return len(filters.scanned)+len(filters.fields) > 0
}
