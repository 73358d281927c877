package rows

import (
	"encoding/binary"
	"unsafe"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
)

// Slot holds one value in a record. Its zero value is null.
type Slot struct {
	tag     byte
	payload [8]byte
}

const slotSize = int(unsafe.Sizeof(Slot{}))

// A tag is the Kind of a scalar, whose bits are the payload, or one of these.
const (
	boxTag  = byte(event.KindString) + iota
	rowTag  // the payload is a Row
	tailTag // the payload is the distance from the slot to a string's bytes, and their number
	textTag // plus the length of the string in the payload
)

const inlineText = len(Slot{}.payload)

func (s *Slot) bits() uint64 { return binary.LittleEndian.Uint64(s.payload[:]) }

func (s *Slot) set(tag byte, bits uint64) {
	s.tag = tag
	binary.LittleEndian.PutUint64(s.payload[:], bits)
}

// setText takes a string that fits in the payload. It is read in pieces that may overlap, which takes no call.
func (s *Slot) setText(text string) {
	var bits uint64
	switch b, n := event.Bytes(text), uint(len(text)); {
	case n >= 4:
		bits = uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<(8*(n-4)%64)
	case n > 0:
		bits = uint64(b[0]) | uint64(b[n/2])<<(8*(n/2)) | uint64(b[n-1])<<(8*(n-1))
	}
	s.set(textTag+byte(len(text)), bits)
}

func (s *Slot) box() arena.Box[event.Value] { return arena.Box[event.Value](s.bits()) }

// Put fills an empty slot.
func (h *Heap) Put(s *Slot, v event.Value) {
	kind := v.Kind()
	switch {
	case kind < event.KindString:
		s.set(byte(kind), v.Bits())
	case kind == event.KindString && len(v.Str()) <= inlineText:
		s.setText(v.Str())
	default:
		var box arena.Box[event.Value]
		*box.Open(&h.Arena) = h.Retain(v)
		s.set(boxTag, uint64(box))
	}
}

// Clear empties a slot.
func (h *Heap) Clear(s *Slot) {
	switch s.tag {
	case boxTag:
		box := s.box()
		h.Release(*box.Get(&h.Arena))
		box.Clear(&h.Arena)
	case rowTag:
		h.Drop(Row(s.bits()))
	}
	*s = Slot{}
}

// Retain counts a value that a box is to keep. It returns one that does not keep alive the buffer that a string came from.
func (h *Heap) Retain(v event.Value) event.Value {
	h.Charge(v.Footprint())
	return v.Clone()
}

// Release undoes Retain.
func (h *Heap) Release(v event.Value) { h.Charge(-v.Footprint()) }

// IsScalar reports whether the slot has a null, a boolean or a number.
func (s *Slot) IsScalar() bool { return s.tag < boxTag }

// Scalar is Peek for such a slot, and takes no call.
func (s *Slot) Scalar() event.Value { return event.FromBits(event.Kind(s.tag), s.bits()) }

// Peek returns the value in a slot. A string is valid only as long as the slot is.
func (h *Heap) Peek(s *Slot) event.Value {
	if s.IsScalar() {
		return s.Scalar()
	}
	switch s.tag {
	case tailTag:
		distance, size := uint32(s.bits()), s.bits()>>32
		return event.String(unsafe.String((*byte)(unsafe.Add(unsafe.Pointer(s), distance)), size))
	case boxTag:
		return *s.box().Get(&h.Arena)
	case rowTag:
		return h.Value(Row(s.bits()))
	}
	return event.String(event.View(s.payload[:s.tag-textTag]))
}

// Get returns the value in a slot, to keep.
func (h *Heap) Get(s *Slot) event.Value {
	if s.tag < tailTag {
		return h.Peek(s)
	}
	return event.String(h.CopyText(h.Peek(s).Str()))
}

// textChunk is small, since one string that lives on keeps its whole chunk alive.
const textChunk = 256

// CopyText copies strings out of the arena, many to an allocation.
func (h *Heap) CopyText(text string) string {
	if len(text) > cap(h.text)-len(h.text) {
		h.text = make([]byte, 0, max(len(text), textChunk))
	}
	start := len(h.text)
	h.text = append(h.text, text...)
	return event.View(h.text[start:])
}
