// Package builtin is the function library of the query languages: what rules
// use of Java's classes, and Esper's date-time and enumeration methods. Every
// function is pure, and what would be an exception in Java is an error.
package builtin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// The limits on what one call may build or be given.
const (
	MaxStringBytes  = 4 << 20
	MaxArrayItems   = 1 << 20
	maxPatternBytes = 16 << 10
)

// Overload is a function chosen for the types of its arguments.
type Overload struct {
	// Params has one entry per argument of Func, the receiver first. The caller
	// converts numeric arguments to them.
	Params []event.Type
	Result event.Type
	Func   *ir.Func
}

// ErrUnknown is wrapped by the error for a name that the library lacks.
var ErrUnknown = errors.New("unknown")

var (
	errStringTooLong = fmt.Errorf("the result is longer than %d MiB", MaxStringBytes>>20)
	errArrayTooLong  = fmt.Errorf("the result has more than %d elements", MaxArrayItems)
)

var functions = merged(mathFunctions(), numberFunctions(), stringFunctions(), placeFunctions(), digestFunctions(), decimalFunctions())

var nondeterministic = []string{
	"Math.random", "StrictMath.random", "System.currentTimeMillis", "System.nanoTime", "System.getenv",
	"System.getProperty", "UUID.randomUUID", "Instant.now", "LocalDate.now", "LocalDateTime.now",
	"LocalTime.now", "ZonedDateTime.now", "Calendar.getInstance", "ThreadLocalRandom.current",
}

// Function returns a static function, such as Math.abs or geo_distance.
func Function(name string, args []event.Type) (*Overload, error) {
	name = unqualified(name)
	if slices.Contains(nondeterministic, name) {
		return nil, fmt.Errorf("%s is not supported: rules must be deterministic, so that every site and every replay agree", name)
	}
	if !strings.Contains(name, ".") && functions[strings.ToLower(name)] != nil {
		name = strings.ToLower(name)
	}
	if functions[name] == nil {
		return nil, fmt.Errorf("%w function %q%s", ErrUnknown, name, diag.Suggest(name, functions.names()))
	}
	return choose(name, functions[name], args, 0)
}

func unqualified(name string) string {
	for _, prefix := range []string{"java.lang.", "java.util.concurrent.", "java.util.", "java.time.", "java.math."} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}

var methods = map[event.Kind]library{
	event.KindNull:    merged(objectMethods(), stringMethods()),
	event.KindBool:    merged(objectMethods(), boolMethods()),
	event.KindInt:     merged(objectMethods(), numberMethods(event.IntType)),
	event.KindLong:    merged(objectMethods(), numberMethods(event.LongType)),
	event.KindFloat:   merged(objectMethods(), numberMethods(event.FloatType)),
	event.KindDouble:  merged(objectMethods(), numberMethods(event.DoubleType)),
	event.KindString:  merged(objectMethods(), stringMethods()),
	event.KindRow:     objectMethods(),
	event.KindAny:     objectMethods(),
	event.KindDecimal: merged(objectMethods(), decimalMethods()),
}

// Method returns a method of args[0]. Date-time methods work in the zone.
func Method(name string, args []event.Type, zone *time.Location) (*Overload, error) {
	receiver := args[0]
	known := methods[receiver.Kind]
	switch receiver.Kind {
	case event.KindArray:
		return Enumeration(name, receiver, nil, args[1:])
	case event.KindMap:
		known = merged(objectMethods(), mapMethods(receiver))
	case event.KindLong:
		dates := dateMethods(zone)
		name, known = spelledAsIn(name, dates.names()), merged(known, dates)
	}
	if known[name] == nil {
		hint := diag.Suggest(name, known.names())
		if dateMethods(zone)[name] != nil && receiver.Kind.Numeric() {
			hint = "; date-time methods need a long"
		}
		return nil, fmt.Errorf("%w method %q of type %s%s", ErrUnknown, name, receiver, hint)
	}
	overload, err := choose(name, known[name], args, 1)
	if err == nil && name == "equals" && !sameClass(args[0].Kind, args[1].Kind) {
		overload.Func.Eval = func(a []event.Value) (event.Value, error) { return unlessNull(a[0], event.Bool(false)), nil }
	}
	return overload, err
}

// spelledAsIn lets Esper's own methods be written in any case.
func spelledAsIn(name string, names []string) string {
	if i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) }); i >= 0 {
		return names[i]
	}
	return name
}

// CheckArgument reports a constant string that a method or function would
// always fail on: a pattern, a format, a date field or a network. The
// index counts the receiver, if there is one.
func CheckArgument(overload *Overload, index int, constant string) error {
	name, _, _ := strings.Cut(overload.Func.Name, "(")
	if index == 0 && (name == "String.format" || name == "formatted") {
		return checkFormat(constant, overload.Params)
	}
	if index != 1 {
		return nil
	}
	var err error
	switch onDate := overload.Params[0].Kind == event.KindLong; {
	case name == "cidr_match":
		_, err = parseNetwork(constant)
	case slices.Contains([]string{"matches", "split", "replaceAll", "replaceFirst"}, name):
		err = CheckRegexp(constant)
	case onDate && name == "format":
		_, err = formatDate(time.Time{}, constant)
	case onDate && overload.Params[1].Kind == event.KindString:
		_, err = overload.Func.Eval([]event.Value{event.Long(0), event.String(constant), event.Long(1)})
	}
	return err
}

// A library lists the signatures of each name, the narrowest first.
type library map[string][]signature

func (l library) names() []string { return slices.Sorted(maps.Keys(l)) }

func merged(parts ...library) library {
	all := library{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}
