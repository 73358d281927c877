package builtin

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"unicode/utf16"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Hash returns consistent_hash_crc32 or hash_code for values of some types, or nil for any other name.
// They give the numbers that Esper's do, since those decide which events share a partition.
func Hash(name string, types []event.Type) (*ir.Func, error) {
	hash := map[string]func([]event.Type, []event.Value) int64{"consistent_hash_crc32": checksum, "hash_code": javaHash}[name]
	if hash == nil {
		return nil, nil
	}
	for _, t := range types {
		if t.Kind == event.KindNull || t.Kind > event.KindString {
			return nil, fmt.Errorf("%s takes strings, numbers and booleans, not %s", name, t)
		}
	}
	eval := func(a []event.Value) (event.Value, error) { return event.Long(hash(types, a)), nil }
	return &ir.Func{Name: name + typeList(types), TakesNull: true, Eval: eval}, nil
}

// checksum is over the bytes of a single string, and otherwise over what Java's DataOutput writes. It leaves out nulls.
func checksum(types []event.Type, values []event.Value) int64 {
	if len(values) == 1 && types[0].Kind == event.KindString {
		return int64(crc32.ChecksumIEEE(event.Bytes(values[0].Str())))
	}
	var data []byte
	for i, v := range values {
		switch kind := types[i].Kind; {
		case v.IsNull():
		case kind == event.KindString:
			data = appendModifiedUTF8(data, v.Str())
		case kind == event.KindBool:
			data = append(data, byte(v.Long()))
		case bitSize(kind) == 32:
			data = binary.BigEndian.AppendUint32(data, uint32(javaBits(v, kind)))
		default:
			data = binary.BigEndian.AppendUint64(data, javaBits(v, kind))
		}
	}
	return int64(crc32.ChecksumIEEE(data))
}

// appendModifiedUTF8 writes a length, and then each UTF-16 unit as if it were a character. Zero takes two bytes.
func appendModifiedUTF8(data []byte, text string) []byte {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit > 0 && unit < 0x80:
			encoded = append(encoded, byte(unit))
		case unit < 0x800:
			encoded = append(encoded, 0xC0|byte(unit>>6), 0x80|byte(unit&0x3F))
		default:
			encoded = append(encoded, 0xE0|byte(unit>>12), 0x80|byte(unit>>6&0x3F), 0x80|byte(unit&0x3F))
		}
	}
	return append(binary.BigEndian.AppendUint16(data, uint16(len(encoded))), encoded...)
}

func javaBits(v event.Value, kind event.Kind) uint64 {
	const nan32, nan64 = 0x7FC00000, 0x7FF8000000000000 // processors differ in the other bits of a NaN
	switch isNaN := !kind.Integral() && math.IsNaN(v.Double()); {
	case kind == event.KindFloat && isNaN:
		return nan32
	case kind == event.KindFloat:
		return uint64(math.Float32bits(float32(v.Double())))
	case isNaN:
		return nan64
	case kind == event.KindDouble:
		return math.Float64bits(v.Double())
	}
	return uint64(v.Long())
}

// javaHash combines the hashCode of each value that is not null.
func javaHash(types []event.Type, values []event.Value) int64 {
	var hash int32
	const ofTrue, ofFalse = 1231, 1237
	for i, v := range values {
		var own int32
		switch kind := types[i].Kind; {
		case v.IsNull():
			continue
		case kind == event.KindString:
			own = int32(hashCode(values[i:]).Long())
		case v.IsTrue():
			own = ofTrue
		case kind == event.KindBool:
			own = ofFalse
		case bitSize(kind) == 32:
			own = int32(javaBits(v, kind))
		default:
			own = int32(javaBits(v, kind) ^ javaBits(v, kind)>>32)
		}
		hash = 31*hash + own
	}
	return int64(hash)
}
