package event

import "unsafe"

// footprintDepth bounds the walk, since nested rows may share their parts many times over.
const footprintDepth = 6

// Footprint estimates the memory that a copy of the event takes. A nil event takes none.
func (e *Event) Footprint() int64 { return Row(e).Footprint() }

// Footprint estimates the memory that the value refers to.
func (v Value) Footprint() int64 { return v.footprint(footprintDepth) }

func (v Value) footprint(depth int) int64 {
	switch v.Kind() {
	case KindString, KindDecimal:
		return int64(len(v.text()))
	case KindRow:
		row := v.Row()
		return int64(unsafe.Sizeof(*row)) + int64(len(row.Stamp.Path)) + footprintOfAll(row.Fields, depth)
	case KindArray, KindMap:
		return footprintOfAll(unsafe.Slice((*Value)(v.ptr), v.bits&lengthMask), depth)
	}
	return 0
}

func footprintOfAll(values []Value, depth int) int64 {
	bytes := int64(len(values)) * int64(unsafe.Sizeof(Null))
	if depth == 0 {
		return bytes
	}
	for _, v := range values {
		bytes += v.footprint(depth - 1)
	}
	return bytes
}
