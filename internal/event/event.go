package event

import "unsafe"

// The range of event times, in epoch milliseconds: the years 1 to 9999.
const (
	MinTime int64 = -62_135_596_800_000
	MaxTime int64 = 253_402_300_799_999
)

// Event is a typed row and its place in the order.
type Event struct {
	Schema *Schema
	// Fields follows the schema. The engine may keep private values after those.
	Fields []Value
	Stamp  Stamp
}

// New returns an event of the schema with every field null.
func New(schema *Schema) *Event {
	return &Event{Schema: schema, Fields: make([]Value, len(schema.Fields))}
}

// Visible returns the fields that the schema declares.
func (e *Event) Visible() []Value { return e.Fields[:len(e.Schema.Fields)] }

// Clone copies e and its strings, so that keeping the copy does not keep
// alive the buffer that e was decoded from.
func (e *Event) Clone() *Event {
	clone := &Event{Schema: e.Schema, Fields: make([]Value, len(e.Fields)), Stamp: e.Stamp}
	size := 0
	for _, v := range e.Fields {
		size += len(v.Str())
	}
	text := make([]byte, 0, size)
	for i, v := range e.Fields {
		if s := v.Str(); s != "" {
			text = append(text, s...)
			v = String(View(text[len(text)-len(s):]))
		}
		clone.Fields[i] = v
	}
	return clone
}

// View returns b as a string without copying. b must not change while the string is in use.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
