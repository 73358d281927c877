package builtin

import (
	"fmt"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
)

var unsupportedEnumerations = []string{"aggregate", "groupBy", "toMap"}

// Enumeration returns a method of an array. If the call has a lambda, of that
// result type, Func takes the source, the array of the lambda's results, and
// then args. Else it takes the source and args.
func Enumeration(name string, source event.Type, lambda *event.Type, args []event.Type) (*Overload, error) {
	if source.Kind == event.KindNull {
		source = event.ArrayOf(event.NullType)
	}
	if source.Kind != event.KindArray {
		return nil, fmt.Errorf("%w method %q of type %s", ErrUnknown, name, source)
	}
	plain := merged(arrayMethods(source), sequenceMethods(source), valueMethods(source, *source.Elem, 0))
	key := event.BoolType
	if lambda != nil {
		key = *lambda
	}
	withLambda := merged(conditionMethods(source), selectorMethods(source, key), valueMethods(source, key, 1))
	names := merged(plain, withLambda).names()
	name = spelledAsIn(name, append(names, unsupportedEnumerations...))
	forms, params := plain[name], []event.Type{source}
	if lambda != nil {
		forms, params = withLambda[name], append(params, event.ArrayOf(key))
	}
	switch {
	case slices.Contains(unsupportedEnumerations, name):
		return nil, fmt.Errorf("the enumeration method %s is not supported", name)
	case !slices.Contains(names, name):
		return nil, fmt.Errorf("%w method %q of type %s%s", ErrUnknown, name, source, diag.Suggest(name, names))
	case forms == nil && lambda == nil:
		return nil, fmt.Errorf("%s needs a lambda, such as x => x.amount", name)
	case forms == nil:
		return nil, fmt.Errorf("%s takes no lambda", name)
	case lambda != nil && conditionMethods(source)[name] != nil:
		if key.Kind != event.KindBool && key.Kind != event.KindNull {
			return nil, fmt.Errorf("the lambda of %s must give a boolean, not %s", name, key)
		}
		params[1] = event.ArrayOf(event.BoolType)
	}
	if err := checkValues(name, *params[len(params)-1].Elem); err != nil {
		return nil, err
	}
	return choose(name, forms, append(params, args...), len(params))
}

// checkValues reports values that a method cannot add up or put in order.
func checkValues(name string, values event.Type) error {
	switch kind := values.Kind; name {
	case "sumOf", "average":
		if !kind.Numeric() && kind != event.KindNull && kind != event.KindDecimal {
			return fmt.Errorf("%s needs numbers, not %s", name, values)
		}
	case "min", "max", "minBy", "maxBy", "orderBy", "orderByDesc":
		if kind == event.KindRow || kind == event.KindArray || kind == event.KindMap {
			return fmt.Errorf("%s needs numbers, strings or booleans, not %s; pick one with a lambda", name, values)
		}
	}
	return nil
}

// passes is Esper's reading of a condition that picks elements: null counts as true.
func passes(v event.Value) bool { return v.IsNull() || v.IsTrue() }

func fails(v event.Value) bool { return !passes(v) }

func lastIndex(items []event.Value, test func(event.Value) bool) int {
	for i, item := range slices.Backward(items) {
		if test(item) {
			return i
		}
	}
	return -1
}

func pick(items []event.Value, keep func(index int) bool) event.Value {
	var kept []event.Value
	for i, item := range items {
		if keep(i) {
			kept = append(kept, item)
		}
	}
	return event.Array(kept)
}

// paired is a method of the elements and a parallel array, which is argument `second`.
func paired(result event.Type, eval func(items, values []event.Value) event.Value, second int, params ...event.Type) []signature {
	return []signature{total(result, func(a []event.Value) event.Value { return eval(a[0].Items(), a[second].Items()) }, params[:second+1]...)}
}

// conditionMethods take a lambda that gives a boolean.
func conditionMethods(source event.Type) library {
	method := func(result event.Type, eval func(items, tests []event.Value) event.Value) []signature {
		return paired(result, eval, 1, source, event.ArrayOf(event.BoolType))
	}
	where := func(items, tests []event.Value) event.Value {
		return pick(items, func(i int) bool { return passes(tests[i]) })
	}
	return library{
		"where":   method(source, where),
		"countOf": method(event.IntType, func(items, tests []event.Value) event.Value { return integer(len(where(items, tests).Items())) }),
		"anyOf": method(event.BoolType, func(_, tests []event.Value) event.Value {
			return event.Bool(slices.ContainsFunc(tests, event.Value.IsTrue))
		}),
		"allOf": method(event.BoolType, func(_, tests []event.Value) event.Value {
			return event.Bool(!slices.ContainsFunc(tests, func(v event.Value) bool { return !v.IsTrue() }))
		}),
		"firstOf": method(*source.Elem, func(items, tests []event.Value) event.Value { return itemAt(items, slices.IndexFunc(tests, passes)) }),
		"lastOf":  method(*source.Elem, func(items, tests []event.Value) event.Value { return itemAt(items, lastIndex(tests, passes)) }),
		"takeWhile": method(source, func(items, tests []event.Value) event.Value {
			if end := slices.IndexFunc(tests, fails); end >= 0 {
				items = items[:end]
			}
			return event.Array(items)
		}),
		"takeWhileLast": method(source, func(items, tests []event.Value) event.Value { return event.Array(items[lastIndex(tests, fails)+1:]) }),
	}
}

// selectorMethods take a lambda that gives any value.
func selectorMethods(source, key event.Type) library {
	keys := event.ArrayOf(key)
	by := func(sign int) []signature {
		return paired(*source.Elem, func(items, values []event.Value) event.Value { return itemAt(items, extreme(values, sign)) }, 1, source, keys)
	}
	return library{
		"minBy": by(-1),
		"maxBy": by(1),
		"selectFrom": paired(keys, func(_, values []event.Value) event.Value {
			return pick(values, func(i int) bool { return !values[i].IsNull() })
		}, 1, source, keys),
	}
}

// valueMethods work on argument `second`: the elements themselves, or a lambda's results.
func valueMethods(source, value event.Type, second int) library {
	method := func(result event.Type, eval func(items, values []event.Value) event.Value) []signature {
		return paired(result, eval, second, source, event.ArrayOf(value))
	}
	sums := library{
		"sumOf":   method(value, func(_, values []event.Value) event.Value { return sum(values, value.Kind) }),
		"average": method(event.DoubleType, func(_, values []event.Value) event.Value { return average(values) }),
	}
	if value.Kind == event.KindDecimal {
		sums["sumOf"] = method(value, func(_, values []event.Value) event.Value { return sumOfDecimals(values, false) })
		sums["average"] = method(value, func(_, values []event.Value) event.Value { return sumOfDecimals(values, true) })
	}
	return library{
		"sumOf":         sums["sumOf"],
		"average":       sums["average"],
		"min":           method(value, func(_, values []event.Value) event.Value { return itemAt(values, extreme(values, -1)) }),
		"max":           method(value, func(_, values []event.Value) event.Value { return itemAt(values, extreme(values, 1)) }),
		"mostFrequent":  method(value, func(_, values []event.Value) event.Value { return byFrequency(values, 1) }),
		"leastFrequent": method(value, func(_, values []event.Value) event.Value { return byFrequency(values, -1) }),
		"arrayOf":       method(event.ArrayOf(value), func(_, values []event.Value) event.Value { return event.Array(values) }),
		"orderBy":       method(source, func(items, values []event.Value) event.Value { return ordered(items, values, 1) }),
		"orderByDesc":   method(source, func(items, values []event.Value) event.Value { return ordered(items, values, -1) }),
		"distinctOf":    method(source, distinct),
	}
}

// sequenceMethods take no lambda.
func sequenceMethods(source event.Type) library {
	count := func(a []event.Value) int { return min(max(int(a[1].Long()), 0), len(a[0].Items())) }
	withOther := func(result event.Type, eval func(items, others []event.Value) event.Value) []signature {
		return []signature{paired(result, eval, 1, source, source)[0].withNullArguments()}
	}
	return library{
		"countOf": {total(event.IntType, countItems, source)},
		"firstOf": {total(*source.Elem, func(a []event.Value) event.Value { return itemAt(a[0].Items(), 0) }, source)},
		"lastOf":  {total(*source.Elem, func(a []event.Value) event.Value { return itemAt(a[0].Items(), len(a[0].Items())-1) }, source)},
		"take":    {total(source, func(a []event.Value) event.Value { return event.Array(a[0].Items()[:count(a)]) }, source, event.IntType).narrowing()},
		"takeLast": {total(source, func(a []event.Value) event.Value {
			return event.Array(a[0].Items()[len(a[0].Items())-count(a):])
		}, source, event.IntType).narrowing()},
		"reverse": {total(source, func(a []event.Value) event.Value {
			items := slices.Clone(a[0].Items())
			slices.Reverse(items)
			return event.Array(items)
		}, source)},
		"union":  {fallible(source, union, source, source).withNullArguments()},
		"except": withOther(source, func(items, others []event.Value) event.Value { return byMembership(items, others, false) }),
		// Esper intersects with nothing by keeping everything.
		"intersect": withOther(source, func(items, others []event.Value) event.Value { return byMembership(items, others, len(others) > 0) }),
		"sequenceEqual": {predicate(func(a []event.Value) bool {
			return !a[1].IsNull() && slices.EqualFunc(a[0].Items(), a[1].Items(), equals)
		}, source, source).withNullArguments()},
	}
}
