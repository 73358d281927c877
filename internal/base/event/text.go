package event

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// String returns v as Java prints it, which is what rules written for Esper or Proton expect.
func (v Value) String() string {
	switch v.Kind() {
	case KindBool:
		return strconv.FormatBool(v.IsTrue())
	case KindLong:
		return strconv.FormatInt(v.Long(), 10)
	case KindFloat, KindDouble:
		var space [32]byte
		return string(v.AppendFraction(space[:0]))
	case KindString, KindDecimal:
		return v.text()
	case KindArray:
		parts := make([]string, len(v.Items()))
		for i, item := range v.Items() {
			parts[i] = item.String()
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case KindMap:
		var parts []string
		for pairs := v.Items(); len(pairs) > 0; pairs = pairs[2:] {
			parts = append(parts, pairs[0].Str()+"="+pairs[1].String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case KindRow:
		var parts []string
		for i, field := range v.Row().Schema.Declared() {
			parts = append(parts, field.Name+"="+v.Row().Fields[i].String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}

// AppendFraction appends the String of a float or a double.
func (v Value) AppendFraction(b []byte) []byte {
	f, precision := v.Double(), 64
	if v.Kind() == KindFloat {
		precision = 32
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(b, "NaN"...)
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withFraction(strconv.AppendFloat(b, f, 'f', -1, precision), len(b))
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', -1, precision), "E")
	power, _ := strconv.ParseInt(exponent, 10, 64)
	return strconv.AppendInt(append(withFraction(append(b, mantissa...), len(b)), 'E'), power, 10)
}

// withFraction takes the place where a number's digits begin.
func withFraction(b []byte, from int) []byte {
	if bytes.IndexByte(b[from:], '.') >= 0 {
		return b
	}
	return append(b, ".0"...)
}
