package format1

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// fieldUse is what some expressions read of one event. Chains and tallies stored no more than that.
type fieldUse struct {
	names []string // of its fields, sorted
	read  bool
	whole bool // the event itself is used
}

// note adds what e reads of the event that isEvent recognises. e may be nil.
func (u *fieldUse) note(e *ir.Expr, isEvent func(*ir.Expr) bool) {
	switch {
	case e == nil:
	case isEvent(e):
		u.read = true
		u.whole = true
	case e.Op == ir.OpField && isEvent(e.Args[0]):
		u.read = true
		name := e.Args[0].Type.Schema.Fields[e.Index].Name
		if i, isKnown := slices.BinarySearch(u.names, name); !isKnown {
			u.names = slices.Insert(u.names, i, name)
		}
	case (e.Op == ir.OpTime || e.Op == ir.OpSite) && isEvent(e.Args[0]):
		u.read = true
	default:
		for _, arg := range e.Args {
			u.note(arg, isEvent)
		}
	}
}

// packed reads a stamp and some fields. The event's other fields are null.
func (r *reader) packed(schema *event.Schema, names []string) *event.Event {
	ev := event.New(schema)
	r.Stamp(&ev.Stamp)
	for _, name := range names {
		slot, _ := schema.Slot(name)
		ev.Fields[slot] = r.value()
	}
	return ev
}
