package builtin

import (
	"fmt"
	"slices"

	"insitu/internal/base/event"
)

func itself(a []event.Value) event.Value { return a[0] }

func asText(a []event.Value) event.Value { return event.String(a[0].String()) }

func asLimitedText(a []event.Value) (event.Value, error) { return limitedString(a[0].String()) }

func objectMethods() library {
	return library{
		"toString": {fallible(event.StringType, asLimitedText, event.AnyType)},
		"equals":   {predicate(func(a []event.Value) bool { return equals(a[0], a[1]) }, event.AnyType, event.AnyType).withNullArguments()},
	}
}

// equals is Java's, for which a long never equals a double, nor the decimal 1.0 the decimal 1.00.
func equals(a, b event.Value) bool {
	return a.Kind() == b.Kind() && event.Equal(a, b) && (a.Kind() != event.KindDecimal || a.String() == b.String())
}

// sameClass tells an int from a long, which their values cannot.
func sameClass(a, b event.Kind) bool { return a == b || !a.Integral() || !b.Integral() }

func isEmpty(a []event.Value) bool { return len(a[0].Items()) == 0 }

func mapMethods(t event.Type) library {
	lookup := func(a []event.Value) (event.Value, bool) {
		if a[1].Kind() != event.KindString {
			return event.Null, false
		}
		return a[0].Lookup(a[1].Str())
	}
	// A map's items are its keys and values in turn.
	everyOther := func(v event.Value, first int) []event.Value {
		picked := make([]event.Value, len(v.Items())/2)
		for i := range picked {
			picked[i] = v.Items()[2*i+first]
		}
		return picked
	}
	return library{
		"size":    {total(event.IntType, func(a []event.Value) event.Value { return integer(len(a[0].Items()) / 2) }, t)},
		"isEmpty": {predicate(isEmpty, t)},
		"keySet":  {total(event.ArrayOf(event.StringType), func(a []event.Value) event.Value { return event.Array(everyOther(a[0], 0)) }, t)},
		"get": {total(*t.Elem, func(a []event.Value) event.Value {
			value, _ := lookup(a)
			return value
		}, t, event.AnyType)},
		"getOrDefault": {total(*t.Elem, func(a []event.Value) event.Value {
			if value, ok := lookup(a); ok {
				return value
			}
			return a[2]
		}, t, event.AnyType, *t.Elem).withNullArguments()},
		"containsKey": {predicate(func(a []event.Value) bool {
			_, ok := lookup(a)
			return ok
		}, t, event.AnyType).withNullArguments()},
		"containsValue": {predicate(func(a []event.Value) bool { return contains(everyOther(a[0], 1), a[1]) }, t, event.AnyType).withNullArguments()},
	}
}

func contains(items []event.Value, wanted event.Value) bool {
	return slices.ContainsFunc(items, func(item event.Value) bool { return equals(item, wanted) })
}

func arrayMethods(t event.Type) library {
	return library{
		"size":     {total(event.IntType, countItems, t)},
		"isEmpty":  {predicate(isEmpty, t)},
		"contains": {predicate(func(a []event.Value) bool { return contains(a[0].Items(), a[1]) }, t, event.AnyType).withNullArguments()},
		"get": {fallible(*t.Elem, func(a []event.Value) (event.Value, error) {
			index := int(a[1].Long())
			if index < 0 {
				return event.Null, fmt.Errorf("the index %d is negative", index)
			}
			return itemAt(a[0].Items(), index), nil
		}, t, event.IntType)},
	}
}

func countItems(a []event.Value) event.Value { return integer(len(a[0].Items())) }

func itemAt(items []event.Value, index int) event.Value {
	if index < 0 || index >= len(items) {
		return event.Null
	}
	return items[index]
}
