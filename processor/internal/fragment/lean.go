package fragment

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A trimmer leaves an event only the fields that some of a route's readers need. A null takes one byte, and compresses well.
type trimmer struct {
	schema *event.Schema
	always []int
	needed map[*ir.Unit][]int
	lean   event.Event
}

func newTrimmer(schema *event.Schema) *trimmer {
	return &trimmer{schema: schema, needed: map[*ir.Unit][]int{}}
}

// trim returns an event that has nothing but fields, and is valid until the next call.
func (t *trimmer) trim(ev *event.Event, units []*ir.Unit) *event.Event {
	t.lean.Fields = append(t.lean.Fields[:0], make([]event.Value, len(ev.Fields))...)
	t.keep(ev, t.always)
	for _, unit := range units {
		slots, known := t.needed[unit]
		if !known {
			slots = ir.NeededFields(unit.Statements, t.schema)
			t.needed[unit] = slots
		}
		t.keep(ev, slots)
	}
	return &t.lean
}

func (t *trimmer) keep(ev *event.Event, slots []int) {
	for _, slot := range slots {
		t.lean.Fields[slot] = ev.Fields[slot]
	}
}
