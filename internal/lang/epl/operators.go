package epl

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// This file has the operators whose meaning is particular to EPL, as functions.

func stringConst(s string) *ir.Expr { return ir.Const(event.StringType, event.String(s)) }
func longConst(n int64) *ir.Expr    { return ir.Const(event.LongType, event.Long(n)) }

// total makes a function that cannot fail.
func total(name string, takesNull bool, eval func(args []event.Value) event.Value) *ir.Func {
	return &ir.Func{Name: name, TakesNull: takesNull, Eval: func(args []event.Value) (event.Value, error) { return eval(args), nil }}
}

var lookupFunc = total("lookup", false, func(args []event.Value) event.Value {
	value, _ := args[0].Lookup(args[1].Str())
	return value
})

var hasFunc = total("exists", true, func(args []event.Value) event.Value {
	_, found := args[0].Lookup(args[1].Str())
	return event.Bool(found)
})

var elementFunc = total("element", false, func(args []event.Value) event.Value {
	items, i := args[0].Items(), args[1].Long()
	if args[0].Kind() != event.KindArray || i < 0 || i >= int64(len(items)) {
		return event.Null
	}
	return items[i]
})

// onlyFunc gives a subquery's value: null unless it has exactly one row.
var onlyFunc = total("only", false, func(args []event.Value) event.Value {
	if items := args[0].Items(); len(items) == 1 {
		return items[0]
	}
	return event.Null
})

// nonEmptyFunc makes null of an empty array.
var nonEmptyFunc = total("non-empty", false, func(args []event.Value) event.Value {
	if len(args[0].Items()) == 0 {
		return event.Null
	}
	return args[0]
})

// orNullElementFunc makes an empty or missing array compare as one null does.
var orNullElementFunc = total("or null", true, func(args []event.Value) event.Value {
	if len(args[0].Items()) == 0 {
		return event.Array([]event.Value{event.Null})
	}
	return args[0]
})

var sizeFunc = total("size", false, func(args []event.Value) event.Value { return event.Long(int64(len(args[0].Items()))) })

var typeOfFunc = total("typeof", false, func(args []event.Value) event.Value {
	if row := args[0].Row(); row != nil {
		return event.String(memberName(row.Schema))
	}
	return event.String(javaClasses[args[0].Kind()])
})

var javaClasses = map[event.Kind]string{
	event.KindBool: "Boolean", event.KindInt: "Integer", event.KindLong: "Long", event.KindFloat: "Float",
	event.KindDouble: "Double", event.KindString: "String", event.KindArray: "Object[]", event.KindMap: "LinkedHashMap",
	event.KindDecimal: "BigDecimal",
}

func instanceOfFunc(types []event.Type) *ir.Func {
	return total(fmt.Sprint("instanceof", types), true, func(args []event.Value) event.Value {
		return event.Bool(!args[0].IsNull() && slices.ContainsFunc(types, func(t event.Type) bool {
			return t.Kind != event.KindInt && event.Fits(args[0], t) // a whole number of unknown type is a long
		}))
	})
}

func narrowFunc(t event.Type) *ir.Func {
	return total("cast to "+t.String(), false, func(args []event.Value) event.Value {
		if event.Fits(args[0], t) {
			return args[0]
		}
		return event.Null
	})
}

// maxStringBytes stops a rule that doubles a string at each event.
const maxStringBytes = 16 << 20

var concatFunc = &ir.Func{Name: "||", Eval: func(args []event.Value) (event.Value, error) {
	a, b := args[0].Str(), args[1].Str()
	if len(a)+len(b) > maxStringBytes {
		return event.Null, errors.New("|| would give a string of more than 16 MiB")
	}
	return event.String(a + b), nil
}}

// rangeFunc tests a value against two bounds in either order. Nothing lies within a null bound, and a null is neither inside nor outside.
func rangeFunc(lowOpen, highOpen, negated bool) *ir.Func {
	return total(fmt.Sprint("range", lowOpen, highOpen, negated), true, func(args []event.Value) event.Value {
		if slices.ContainsFunc(args, event.Value.IsNull) {
			return event.Bool(negated && !args[0].IsNull())
		}
		low, high := args[1], args[2]
		if event.Compare(low, high) > 0 {
			low, high = high, low
		}
		above, below := event.Compare(args[0], low), event.Compare(high, args[0])
		inside := (above > 0 || above == 0 && !lowOpen) && (below > 0 || below == 0 && !highOpen)
		return event.Bool(inside != negated)
	})
}

func bitwiseFunc(operator string) *ir.Func {
	apply := map[string]func(a, b int64) int64{
		"&": func(a, b int64) int64 { return a & b },
		"|": func(a, b int64) int64 { return a | b },
		"^": func(a, b int64) int64 { return a ^ b },
	}[operator]
	return total(operator, false, func(args []event.Value) event.Value {
		bits := apply(args[0].Long(), args[1].Long())
		if args[0].Kind() == event.KindBool {
			return event.Bool(bits != 0)
		}
		return event.Long(bits)
	})
}

var (
	leastFunc    = total("min", false, func(args []event.Value) event.Value { return slices.MinFunc(args, event.Compare) })
	greatestFunc = total("max", false, func(args []event.Value) event.Value { return slices.MaxFunc(args, event.Compare) })
)

// maxPeriod, about 30,000 years, keeps every deadline far from overflow.
const maxPeriod = 1e15

// scaleFunc turns an amount of some unit into whole milliseconds.
var scaleFunc = total("milliseconds", false, func(args []event.Value) event.Value {
	millis := math.Floor(float64(args[0].Double()*args[1].Double()) + 0.5)
	return event.Convert(event.Double(min(max(millis, -maxPeriod), maxPeriod)), event.KindLong)
})
