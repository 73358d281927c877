package event

import (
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
	case KindFloat:
		return javaFloat(v.Double(), 32)
	case KindDouble:
		return javaFloat(v.Double(), 64)
	case KindString:
		return v.Str()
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
		for i, field := range v.Row().Schema.Fields {
			parts = append(parts, field.Name+"="+v.Row().Fields[i].String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}

func javaFloat(f float64, precision int) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withFraction(strconv.FormatFloat(f, 'f', -1, precision))
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', -1, precision), "E")
	power, _ := strconv.Atoi(exponent)
	return withFraction(mantissa) + "E" + strconv.Itoa(power)
}

func withFraction(digits string) string {
	if strings.Contains(digits, ".") {
		return digits
	}
	return digits + ".0"
}
