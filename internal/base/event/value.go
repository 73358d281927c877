// Package event holds the data that every other package exchanges: values,
// schemas, events and their place in the one total order.
package event

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unsafe"
)

// Value is a null, a scalar or a reference, in two words and without boxing.
// The zero Value is null. What a Value refers to is never modified.
type Value struct {
	_    [0]func() // == would compare addresses, so forbid it
	ptr  unsafe.Pointer
	bits uint64
}

// A scalar points at its kind's tag and keeps its payload in bits. A reference
// points at its data and keeps its kind and length in bits.
var (
	tags    [KindString]byte
	nothing Value // what empty strings and arrays point at
)

const (
	kindShift  = 56
	lengthMask = 1<<kindShift - 1
)

// Null is the missing value.
var Null Value

func scalar(kind Kind, bits uint64) Value {
	return Value{ptr: unsafe.Pointer(&tags[kind]), bits: bits}
}

func reference(kind Kind, data unsafe.Pointer, length int) Value {
	if length == 0 {
		data = unsafe.Pointer(&nothing)
	}
	return Value{ptr: data, bits: uint64(kind)<<kindShift | uint64(length)}
}

// Bool returns b as a Value.
func Bool(b bool) Value {
	if b {
		return scalar(KindBool, 1)
	}
	return scalar(KindBool, 0)
}

// Long returns an integer of either width as a Value.
func Long(n int64) Value { return scalar(KindLong, uint64(n)) }

// Float returns f as a Value that prints with single precision.
func Float(f float32) Value { return scalar(KindFloat, math.Float64bits(float64(f))) }

// Double returns f as a Value.
func Double(f float64) Value { return scalar(KindDouble, math.Float64bits(f)) }

// String returns s as a Value.
func String(s string) Value {
	return reference(KindString, unsafe.Pointer(unsafe.StringData(s)), len(s))
}

// Row returns e as a Value, or null if e is nil.
func Row(e *Event) Value {
	if e == nil {
		return Null
	}
	return reference(KindRow, unsafe.Pointer(e), 1)
}

// Array returns items as a Value, and takes ownership of them.
func Array(items []Value) Value {
	return reference(KindArray, unsafe.Pointer(unsafe.SliceData(items)), len(items))
}

// Map returns a copy of entries as a Value.
func Map(entries map[string]Value) Value {
	keys := make([]string, 0, len(entries))
	for key := range entries {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	pairs := make([]Value, 0, 2*len(keys))
	for _, key := range keys {
		pairs = append(pairs, String(key), entries[key])
	}
	return sortedMap(pairs)
}

func sortedMap(pairs []Value) Value {
	return reference(KindMap, unsafe.Pointer(unsafe.SliceData(pairs)), len(pairs))
}

// Kind tells what v holds. It is never KindInt or KindAny, which only describe types.
func (v Value) Kind() Kind {
	if v.ptr == nil {
		return KindNull
	}
	if tag := uintptr(v.ptr) - uintptr(unsafe.Pointer(&tags)); tag < uintptr(len(tags)) {
		return Kind(tag)
	}
	return Kind(v.bits >> kindShift)
}

// IsNull reports whether v is missing.
func (v Value) IsNull() bool { return v.ptr == nil }

// IsTrue reports whether v is the boolean true.
func (v Value) IsTrue() bool { return v.ptr == unsafe.Pointer(&tags[KindBool]) && v.bits != 0 }

// Long returns the integer that v must hold.
func (v Value) Long() int64 { return int64(v.bits) }

// Double returns the number that v must hold, of any numeric kind.
func (v Value) Double() float64 {
	if v.ptr == unsafe.Pointer(&tags[KindLong]) {
		return float64(int64(v.bits))
	}
	return math.Float64frombits(v.bits)
}

// Str returns the string that v holds, or "" if it holds none.
func (v Value) Str() string {
	if !v.IsString() {
		return ""
	}
	return v.text()
}

// IsString is a quicker test than one of Kind.
func (v Value) IsString() bool { return Kind(v.bits>>kindShift) == KindString && v.isReference() }

// Scalar returns the Kind of a boolean or a number. It is a quicker test than one of Kind.
func (v Value) Scalar() (kind Kind, ok bool) {
	tag := uintptr(v.ptr) - uintptr(unsafe.Pointer(&tags))
	return Kind(tag), tag < uintptr(len(tags))
}

// Clone copies a string, so that keeping it does not keep alive the buffer that it came from. It leaves any other value as it is.
func (v Value) Clone() Value {
	if v.Kind() != KindString {
		return v
	}
	return String(strings.Clone(v.text()))
}

// EqualsString is Equal for an s that holds a string.
func (v Value) EqualsString(s Value) bool {
	return v.bits == s.bits && v.isReference() && v.text() == s.text()
}

// isReference is for a value that is not null.
func (v Value) isReference() bool {
	return uintptr(v.ptr)-uintptr(unsafe.Pointer(&tags)) >= uintptr(len(tags))
}

func (v Value) text() string { return unsafe.String((*byte)(v.ptr), v.bits&lengthMask) }

// Bits returns the payload of a null, a boolean or a number.
func (v Value) Bits() uint64 { return v.bits }

// FromBits returns the null, boolean or number that has this Kind and these Bits.
func FromBits(kind Kind, bits uint64) Value {
	if kind == KindNull {
		return Null
	}
	return scalar(kind, bits)
}

// Row returns the event that v holds, or nil if it holds none.
func (v Value) Row() *Event {
	if v.Kind() != KindRow {
		return nil
	}
	return (*Event)(v.ptr)
}

// Items returns an array's elements, or a map's keys and values in turn, sorted by key.
func (v Value) Items() []Value {
	if kind := v.Kind(); kind != KindArray && kind != KindMap {
		return nil
	}
	return unsafe.Slice((*Value)(v.ptr), v.bits&lengthMask)
}

// Lookup returns a map's entry or an event's field, and whether there is one.
func (v Value) Lookup(key string) (Value, bool) {
	if row := v.Row(); row != nil {
		slot, ok := row.Schema.Slot(key)
		if !ok {
			return Null, false
		}
		return row.Fields[slot], slot < len(row.Schema.Declared()) || !row.Fields[slot].IsNull()
	}
	if v.Kind() == KindMap {
		for pairs := v.Items(); len(pairs) > 0; pairs = pairs[2:] {
			if pairs[0].Str() == key {
				return pairs[1], true
			}
		}
	}
	return Null, false
}

// Compare is a total order: null first, then by kind. Numbers of all kinds
// compare by value, with NaN above the rest.
func Compare(a, b Value) int {
	ka, kb := a.Kind(), b.Kind()
	switch {
	case ka == KindLong && kb == KindLong:
		return cmp.Compare(a.Long(), b.Long())
	case ka.Numeric() && kb.Numeric():
		return -cmp.Compare(-a.Double(), -b.Double())
	case ka != kb:
		return cmp.Compare(ka, kb)
	case ka == KindString:
		return strings.Compare(a.Str(), b.Str())
	case ka == KindDecimal:
		return a.Decimal().Compare(b.Decimal())
	case ka == KindRow:
		return slices.CompareFunc(a.Row().Visible(), b.Row().Visible(), Compare)
	case ka == KindArray || ka == KindMap:
		return slices.CompareFunc(a.Items(), b.Items(), Compare)
	}
	return cmp.Compare(a.bits, b.bits)
}

// Equal reports whether a and b are the same value. Null equals null.
func Equal(a, b Value) bool {
	if a.IsString() {
		return b.EqualsString(a)
	}
	return Compare(a, b) == 0
}
