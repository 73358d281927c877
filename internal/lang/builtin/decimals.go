package builtin

import (
	"slices"
	"strings"

	"insitu/internal/base/decimal"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A rounding mode is an int, as in BigDecimal.ROUND_HALF_UP. A MathContext is a long: its digits times modes, plus its mode.
const modes = int64(decimal.Unnecessary + 1)

var roundingNames = []string{"UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN", "UNNECESSARY"}

func mathContext(digits int64, mode decimal.Rounding) event.Value {
	return event.Long(digits*modes + int64(mode))
}

func partsOfContext(v event.Value) (digits int, mode decimal.Rounding) {
	return int(min(max(v.Long()/modes, 0), decimal.MaxDigits)), decimal.Rounding(v.Long() % modes)
}

func decimalConstant(name string) (event.Value, event.Type, bool) {
	class, member, _ := strings.Cut(name, ".")
	number, isNumber := map[string]int64{"ZERO": 0, "ONE": 1, "TEN": 10}[member]
	digits, isContext := map[string]int64{"UNLIMITED": 0, "DECIMAL32": 7, "DECIMAL64": 16, "DECIMAL128": 34}[member]
	mode := slices.Index(roundingNames, strings.TrimPrefix(member, "ROUND_"))
	switch {
	case class == "BigDecimal" && isNumber:
		value, _ := event.Decimal(decimal.New(number, 0))
		return value, event.DecimalType, true
	case class == "MathContext" && isContext:
		return mathContext(digits, decimal.HalfEven), event.LongType, true
	}
	return integer(mode), event.IntType, mode >= 0 && (class == "RoundingMode" || class == "BigDecimal")
}

// ofDecimal makes a signature whose result is a decimal.
func ofDecimal(eval func(a []event.Value) (decimal.Decimal, error), params ...event.Type) signature {
	return fallible(event.DecimalType, func(a []event.Value) (event.Value, error) {
		d, err := eval(a)
		if err != nil {
			return event.Null, err
		}
		return event.Decimal(d)
	}, params...)
}

// asPrinted reads a number as it is printed, so the double 0.1 gives 0.1.
func asPrinted(a []event.Value) (decimal.Decimal, error) { return decimal.Parse(a[0].String()) }

func decimalFunctions() library {
	number, whole := event.IntType, event.LongType
	scaled := func(a []event.Value) (decimal.Decimal, error) { return decimal.New(a[0].Long(), int(a[1].Long())), nil }
	exactly := func(a []event.Value) (decimal.Decimal, error) { return decimal.Exactly(a[0].Double()) }
	return library{
		"BigDecimal.valueOf": {ofDecimal(asPrinted, whole), ofDecimal(asPrinted, event.DoubleType), ofDecimal(scaled, whole, number)},
		"new BigDecimal":     {ofDecimal(asPrinted, whole), ofDecimal(exactly, event.DoubleType), ofDecimal(asPrinted, event.StringType)},
		"new MathContext": {
			total(whole, func(a []event.Value) event.Value { return mathContext(a[0].Long(), decimal.HalfUp) }, number),
			total(whole, func(a []event.Value) event.Value { return mathContext(a[0].Long(), decimal.Rounding(a[1].Long())) }, number, number),
		},
		"new Date": {total(whole, itself, whole)},
	}
}

type decimalOperation func(a, b decimal.Decimal) (decimal.Decimal, error)

func infallible(apply func(a, b decimal.Decimal) decimal.Decimal) decimalOperation {
	return func(a, b decimal.Decimal) (decimal.Decimal, error) { return apply(a, b), nil }
}

var decimalOperators = map[string]decimalOperation{
	"+": infallible(decimal.Decimal.Add), "-": infallible(decimal.Decimal.Sub), "*": infallible(decimal.Decimal.Mul),
	"/": decimal.Decimal.Ratio, "%": decimal.Decimal.Rem,
}

func (apply decimalOperation) plain() signature {
	eval := func(a []event.Value) (decimal.Decimal, error) { return apply(a[0].Decimal(), a[1].Decimal()) }
	return ofDecimal(eval, event.DecimalType, event.DecimalType)
}

// forms returns the operation as it is, and with a MathContext.
func (apply decimalOperation) forms() []signature {
	rounded := func(a []event.Value) (decimal.Decimal, error) {
		d, err := apply(a[0].Decimal(), a[1].Decimal())
		if err != nil {
			return d, err
		}
		return d.Round(partsOfContext(a[2]))
	}
	return []signature{apply.plain(), ofDecimal(rounded, event.DecimalType, event.DecimalType, event.LongType)}
}

// DecimalOperator returns one of + - * / % on two decimals.
func DecimalOperator(operator string) *ir.Func {
	return &ir.Func{Name: "decimal " + operator, Eval: decimalOperators[operator].plain().eval}
}

func decimalMethods() library {
	self, number, text := event.DecimalType, event.IntType, event.StringType
	unary := func(apply func(decimal.Decimal) decimal.Decimal) []signature {
		return []signature{ofDecimal(func(a []event.Value) (decimal.Decimal, error) { return apply(a[0].Decimal()), nil }, self)}
	}
	measure := func(of func(decimal.Decimal) int) []signature {
		return []signature{total(number, func(a []event.Value) event.Value { return integer(of(a[0].Decimal())) }, self)}
	}
	l := library{
		"add": decimalOperators["+"].forms(), "subtract": decimalOperators["-"].forms(),
		"multiply": decimalOperators["*"].forms(), "remainder": decimalOperators["%"].forms(),
		"divide":             divisions(),
		"setScale":           {ofDecimal(withScale, self, number), ofDecimal(withScale, self, number, number)},
		"round":              {ofDecimal(func(a []event.Value) (decimal.Decimal, error) { return a[0].Decimal().Round(partsOfContext(a[1])) }, self, event.LongType)},
		"pow":                {ofDecimal(func(a []event.Value) (decimal.Decimal, error) { return a[0].Decimal().Pow(int(a[1].Long())) }, self, number)},
		"movePointLeft":      {pointMove(1)},
		"movePointRight":     {pointMove(-1)},
		"negate":             unary(decimal.Decimal.Neg),
		"abs":                unary(func(d decimal.Decimal) decimal.Decimal { return d.Mul(decimal.New(int64(d.Sign()), 0)) }),
		"stripTrailingZeros": unary(decimal.Decimal.Stripped),
		"scale":              measure(decimal.Decimal.Scale),
		"precision":          measure(decimal.Decimal.Precision),
		"signum":             measure(decimal.Decimal.Sign),
		"min":                {total(self, func(a []event.Value) event.Value { return slices.MinFunc(a, event.Compare) }, self, self)},
		"max":                {total(self, func(a []event.Value) event.Value { return slices.MaxFunc(a, event.Compare) }, self, self)},
		"compareTo":          {total(number, func(a []event.Value) event.Value { return integer(event.Compare(a[0], a[1])) }, self, self)},
		"toPlainString":      {total(text, func(a []event.Value) event.Value { return event.String(a[0].Decimal().Plain()) }, self)},
	}
	for _, to := range numberClasses {
		l[to.String()+"Value"] = []signature{total(to, func(a []event.Value) event.Value { return toNumber(a[0], to.Kind) }, self)}
	}
	return l
}

func divisions() []signature {
	self, number := event.DecimalType, event.IntType
	toScale := func(a []event.Value) (decimal.Decimal, error) {
		d := a[0].Decimal()
		scale := d.Scale()
		if len(a) > 3 {
			scale = int(a[2].Long())
		}
		return d.DivToScale(a[1].Decimal(), scale, decimal.Rounding(a[len(a)-1].Long()))
	}
	toDigits := func(a []event.Value) (decimal.Decimal, error) {
		digits, mode := 0, decimal.Unnecessary
		if len(a) > 2 {
			digits, mode = partsOfContext(a[2])
		}
		return a[0].Decimal().Div(a[1].Decimal(), digits, mode)
	}
	return []signature{
		ofDecimal(toDigits, self, self), ofDecimal(toScale, self, self, number),
		ofDecimal(toDigits, self, self, event.LongType), ofDecimal(toScale, self, self, number, number),
	}
}

func withScale(a []event.Value) (decimal.Decimal, error) {
	mode := decimal.Unnecessary
	if len(a) > 2 {
		mode = decimal.Rounding(a[2].Long())
	}
	return a[0].Decimal().WithScale(int(a[1].Long()), mode)
}

func pointMove(sign int) signature {
	return ofDecimal(func(a []event.Value) (decimal.Decimal, error) {
		moved := a[0].Decimal().Mul(decimal.New(1, sign*int(a[1].Long())))
		if err := moved.Check(); err != nil {
			return moved, err
		}
		return moved.WithScale(max(moved.Scale(), 0), decimal.Unnecessary)
	}, event.DecimalType, event.IntType)
}

// toNumber is event.Convert for decimals too.
func toNumber(v event.Value, to event.Kind) event.Value {
	switch {
	case v.Kind() != event.KindDecimal:
	case to.Integral():
		v = event.Long(v.Decimal().Int())
	default:
		v = event.Double(v.Decimal().Float())
	}
	return event.Convert(v, to)
}

// toDecimal gives null for anything but a number.
func toDecimal(a []event.Value) (event.Value, error) {
	if kind := a[0].Kind(); !kind.Numeric() && kind != event.KindDecimal {
		return event.Null, nil
	}
	if a[0].Kind() == event.KindFloat {
		return event.ParseDecimal(event.Double(a[0].Double()).String())
	}
	return event.ParseDecimal(a[0].String())
}

// sumOfDecimals skips nulls. It gives null over nothing, and for a result that is too large.
func sumOfDecimals(values []event.Value, isAverage bool) event.Value {
	sum, count := decimal.New(0, 0), int64(0)
	for _, v := range values {
		if !v.IsNull() {
			sum = sum.Add(v.Decimal())
			count++
		}
	}
	if count == 0 {
		return event.Null
	}
	if isAverage {
		sum, _ = sum.Ratio(decimal.New(count, 0))
	}
	result, _ := event.Decimal(sum)
	return result
}
