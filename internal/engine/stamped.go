package engine

import (
	"encoding/hex"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// nobody stands in for the statement of an event's id, which its stamp alone decides.
var nobody ir.Statement

// complete fills in the fields that come from an event's stamp, if its type has any.
func (e *Engine) complete(ev *event.Event, how arrival) {
	slots := ev.Schema.Stamped
	if slots == nil {
		return
	}
	if how == sent || ev.Fields[slots.Detected].IsNull() {
		ev.Fields[slots.Detected] = event.Long(ev.Stamp.Time)
	}
	if ev.Fields[slots.Occurred].IsNull() {
		ev.Fields[slots.Occurred] = event.Long(ev.Stamp.Time)
	}
	if ev.Fields[slots.ID].IsNull() && (how != sent || e.program.readsID[ev.Schema.ID]) {
		ev.Fields[slots.ID] = event.String(uuid(e.program.RowID(&nobody, &ev.Stamp)))
	}
}

// uuid writes a hash as a UUID of version 8, the one for bits of the maker's own choice.
func uuid(hash [16]byte) string {
	hash[6], hash[8] = hash[6]&0x0f|0x80, hash[8]&0x3f|0x80
	text := hex.AppendEncode(make([]byte, 0, 36), hash[:4])
	for _, group := range [][]byte{hash[4:6], hash[6:8], hash[8:10], hash[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return event.View(text)
}
