package builtin

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"insitu/internal/event"
)

// A specifier is %[index$][flags][width][.precision]conversion. Four digits keep the padding small.
var specifierSyntax = regexp.MustCompile(`^%(?:([1-9]\d{0,3})\$)?([-+ 0,]*)([1-9]\d{0,3})?(?:\.(\d{1,4}))?([sSbBdxXofeE%n])`)

type specifier struct {
	flags            string
	width, precision int // precision is -1 if not given
	conversion       byte
}

func (s specifier) has(flag string) bool { return strings.Contains(s.flags, flag) }

// format is Java's String.format in the root locale.
func format(a []event.Value) (event.Value, error) {
	var out strings.Builder
	rest, next := a[0].Str(), 1
	for out.Len() <= MaxStringBytes {
		at := strings.IndexByte(rest, '%')
		if at < 0 {
			out.WriteString(rest)
			break
		}
		out.WriteString(rest[:at])
		parts := specifierSyntax.FindStringSubmatch(rest[at:])
		if parts == nil {
			return event.Null, fmt.Errorf("the format at %s is not supported", quoted(rest[at:]))
		}
		rest = rest[at+len(parts[0]):]
		spec := specifier{flags: parts[2], width: digitsOr(parts[3], 0), precision: digitsOr(parts[4], -1), conversion: parts[5][0]}
		index := digitsOr(parts[1], next)
		switch {
		case spec.conversion == '%':
			out.WriteString(spec.pad("%"))
			continue
		case spec.conversion == 'n':
			out.WriteByte('\n')
			continue
		case index >= len(a):
			return event.Null, fmt.Errorf("%s has no argument", parts[0])
		case parts[1] == "":
			next++
		}
		text, ok := spec.convert(a[index])
		if !ok {
			return event.Null, fmt.Errorf("%s cannot format a %s", parts[0], a[index].Kind())
		}
		if spec.conversion <= 'Z' {
			text = strings.ToUpper(text)
		}
		out.WriteString(spec.pad(text))
	}
	return limitedString(out.String())
}

func digitsOr(digits string, otherwise int) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return otherwise
}

func (s specifier) pad(text string) string {
	spaces := strings.Repeat(" ", max(0, s.width-length(text)))
	if s.has("-") {
		return text + spaces
	}
	return spaces + text
}

func (s specifier) convert(v event.Value) (string, bool) {
	switch conversion := s.conversion | ' '; { // in lower case
	case conversion == 'b':
		return s.cut(strconv.FormatBool(v.IsTrue() || !v.IsNull() && v.Kind() != event.KindBool)), true
	case conversion == 's' || v.IsNull():
		return s.cut(v.String()), true
	case conversion == 'f' || conversion == 'e':
		return s.decimal(v.Double(), conversion), v.Kind() == event.KindFloat || v.Kind() == event.KindDouble
	case conversion == 'd':
		return s.signed(v.Long() < 0, strings.TrimPrefix(strconv.FormatInt(v.Long(), 10), "-")), v.Kind() == event.KindLong
	case conversion == 'x':
		return s.signed(false, strconv.FormatUint(uint64(v.Long()), 16)), v.Kind() == event.KindLong
	}
	return s.signed(false, strconv.FormatUint(uint64(v.Long()), 8)), v.Kind() == event.KindLong
}

func (s specifier) cut(text string) string {
	if s.precision < 0 {
		return text
	}
	end, _ := byteOffset(text, s.precision)
	return text[:end]
}

// decimal rounds the shortest decimal form of x half up, as Java does. Go rounds the exact value.
func (s specifier) decimal(x float64, conversion byte) string {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return event.Double(x).String()
	}
	precision := s.precision
	if precision < 0 {
		precision = 6
	}
	rounded := func(digits string) string {
		exact, _ := new(big.Rat).SetString(digits)
		return exact.FloatString(precision)
	}
	shortest := strconv.FormatFloat(math.Abs(x), 'e', -1, 64)
	if conversion == 'f' {
		return s.signed(math.Signbit(x), rounded(shortest))
	}
	mantissa, exponent, _ := strings.Cut(shortest, "e")
	power := digitsOr(exponent, 0)
	if mantissa = rounded(mantissa); strings.HasPrefix(mantissa, "10") {
		mantissa, power = rounded("1"), power+1
	}
	return s.signed(math.Signbit(x), fmt.Sprintf("%se%+03d", mantissa, power))
}

// signed adds grouping, the sign and leading zeros.
func (s specifier) signed(negative bool, digits string) string {
	if s.has(",") {
		whole, _, _ := strings.Cut(digits, ".")
		for at := len(whole) - 3; at > 0; at -= 3 {
			digits = digits[:at] + "," + digits[at:]
		}
	}
	sign := ""
	switch {
	case negative:
		sign = "-"
	case s.has("+"):
		sign = "+"
	case s.has(" "):
		sign = " "
	}
	if s.has("0") {
		sign += strings.Repeat("0", max(0, s.width-len(sign)-len(digits)))
	}
	return sign + digits
}
