package builtin

import (
	"fmt"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Cast returns Esper's cast(). Text is parsed only if its type is string: an
// object of another class than the one wanted gives null.
func Cast(from, to event.Type) (*ir.Func, error) {
	var eval evalFunc
	switch open := from.Kind == event.KindAny || from.Kind == event.KindNull; {
	case from.Same(to) || to.Kind == event.KindAny:
		eval = total(to, itself).eval
	case to.Kind == event.KindString:
		eval = asLimitedText
	case from.Kind == event.KindString && (to.Kind.Numeric() || to.Kind == event.KindBool):
		eval = func(a []event.Value) (event.Value, error) { return parseScalar(trim(a[0].Str()), to.Kind) }
	case from.Kind == event.KindString && to.Kind == event.KindDecimal:
		eval = func(a []event.Value) (event.Value, error) { return event.ParseDecimal(trim(a[0].Str())) }
	case to.Kind == event.KindDecimal && (open || from.Kind.Numeric()):
		eval = toDecimal
	case to.Kind.Numeric() && (open || from.Kind.Numeric() || from.Kind == event.KindDecimal):
		eval = func(a []event.Value) (event.Value, error) { return toNumber(a[0], to.Kind), nil }
	case open || from.Kind == to.Kind || from.Kind.Numeric() && to.Kind == event.KindBool:
		eval = func(a []event.Value) (event.Value, error) {
			if !event.Fits(a[0], to) {
				return event.Null, nil
			}
			return a[0], nil
		}
	default:
		return nil, fmt.Errorf("cannot cast %s to %s", from, to)
	}
	return &ir.Func{Name: "cast" + typeList([]event.Type{from, to}), Eval: eval}, nil
}

func parseScalar(text string, kind event.Kind) (event.Value, error) {
	switch {
	case kind == event.KindLong && (strings.HasSuffix(text, "L") || strings.HasSuffix(text, "l")):
		return parseNumber(text[:len(text)-1], kind)
	case kind.Numeric():
		return parseNumber(text, kind)
	case strings.EqualFold(text, "true"):
		return event.Bool(true), nil
	case strings.EqualFold(text, "false"):
		return event.Bool(false), nil
	}
	return event.Null, notA(kind, text)
}
