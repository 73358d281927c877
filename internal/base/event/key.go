package event

import (
	"encoding/binary"
	"math"
)

// AppendKey appends bytes that are the same for equal values and differ for
// unequal ones. A whole double has the key of its integer.
func AppendKey(b []byte, v Value) []byte {
	if v.IsString() {
		s := v.text()
		return append(binary.AppendUvarint(append(b, byte(KindString)), uint64(len(s))), s...)
	}
	switch kind := v.Kind(); kind {
	case KindFloat, KindDouble:
		if n, whole := Whole(v); whole {
			return AppendKey(b, Long(n))
		}
		f := v.Double()
		if math.IsNaN(f) {
			f = math.NaN()
		}
		return binary.BigEndian.AppendUint64(append(b, byte(KindDouble)), math.Float64bits(f))
	case KindDecimal:
		s := v.Decimal().Stripped().String()
		return append(binary.AppendUvarint(append(b, byte(kind)), uint64(len(s))), s...)
	case KindRow:
		return appendKeys(append(b, byte(kind)), v.Row().Visible())
	case KindArray, KindMap:
		return appendKeys(append(b, byte(kind)), v.Items())
	default:
		return binary.AppendVarint(append(b, byte(kind)), int64(v.bits))
	}
}

// NumberOfKey returns a number that has the key, or null if that is no number's.
func NumberOfKey(key string) Value {
	switch Kind(key[0]) {
	case KindDecimal:
		_, size := binary.Uvarint(Bytes(key[1:]))
		number, _ := ParseDecimal(key[1+size:])
		return number
	case KindLong:
		n, _ := binary.Varint([]byte(key[1:]))
		return Long(n)
	case KindDouble:
		return Double(math.Float64frombits(binary.BigEndian.Uint64([]byte(key[1:]))))
	}
	return Null
}

// CutKey returns the first value in some keys, which must be a null, a boolean, an integer or a string, and the other keys.
func CutKey(keys string) (first Value, rest string) {
	kind, rest := Kind(keys[0]), keys[1:]
	if kind == KindString {
		size, n := binary.Uvarint(Bytes(rest))
		return String(rest[n:][:size]), rest[n:][size:]
	}
	bits, n := binary.Varint(Bytes(rest))
	return FromBits(kind, uint64(bits)), rest[n:]
}

// KeyAt returns the one at a place among some keys.
func KeyAt(keys string, place int) string {
	for range place {
		keys = keys[keyLength(keys):]
	}
	return keys[:keyLength(keys)]
}

func keyLength(keys string) int {
	if Kind(keys[0]) == KindDouble {
		return 1 + 8
	}
	count, size := binary.Uvarint(Bytes(keys[1:]))
	length := 1 + size
	switch Kind(keys[0]) {
	case KindString, KindDecimal:
		length += int(count)
	case KindRow, KindArray, KindMap:
		for range count {
			length += keyLength(keys[length:])
		}
	}
	return length
}

// Whole returns the integer that has the key of v, if there is one.
func Whole(v Value) (n int64, ok bool) {
	switch v.Kind() {
	case KindLong:
		return v.Long(), true
	case KindFloat, KindDouble:
		f := v.Double()
		return int64(f), f == math.Trunc(f) && math.Abs(f) < 1<<63
	}
	return 0, false
}

func appendKeys(b []byte, values []Value) []byte {
	b = binary.AppendUvarint(b, uint64(len(values)))
	for _, v := range values {
		b = AppendKey(b, v)
	}
	return b
}
