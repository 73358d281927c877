package builtin

import (
	"errors"
	"math"
	"math/big"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/strictmath"
)

var (
	errDivisionByZero = errors.New("division by zero")
	errOverflow       = errors.New("the result overflows")
)

var constants = map[string]struct {
	value event.Value
	of    event.Type
}{
	"Math.PI":                  {event.Double(math.Pi), event.DoubleType},
	"Math.E":                   {event.Double(math.E), event.DoubleType},
	"Boolean.TRUE":             {event.Bool(true), event.BoolType},
	"Boolean.FALSE":            {event.Bool(false), event.BoolType},
	"Byte.MIN_VALUE":           {event.Long(math.MinInt8), event.IntType},
	"Byte.MAX_VALUE":           {event.Long(math.MaxInt8), event.IntType},
	"Short.MIN_VALUE":          {event.Long(math.MinInt16), event.IntType},
	"Short.MAX_VALUE":          {event.Long(math.MaxInt16), event.IntType},
	"Integer.MIN_VALUE":        {event.Long(math.MinInt32), event.IntType},
	"Integer.MAX_VALUE":        {event.Long(math.MaxInt32), event.IntType},
	"Long.MIN_VALUE":           {event.Long(math.MinInt64), event.LongType},
	"Long.MAX_VALUE":           {event.Long(math.MaxInt64), event.LongType},
	"Float.MIN_VALUE":          {event.Float(math.SmallestNonzeroFloat32), event.FloatType},
	"Float.MAX_VALUE":          {event.Float(math.MaxFloat32), event.FloatType},
	"Float.NaN":                {event.Float(float32(math.NaN())), event.FloatType},
	"Float.POSITIVE_INFINITY":  {event.Float(float32(math.Inf(1))), event.FloatType},
	"Float.NEGATIVE_INFINITY":  {event.Float(float32(math.Inf(-1))), event.FloatType},
	"Double.MIN_VALUE":         {event.Double(math.SmallestNonzeroFloat64), event.DoubleType},
	"Double.MAX_VALUE":         {event.Double(math.MaxFloat64), event.DoubleType},
	"Double.NaN":               {event.Double(math.NaN()), event.DoubleType},
	"Double.POSITIVE_INFINITY": {event.Double(math.Inf(1)), event.DoubleType},
	"Double.NEGATIVE_INFINITY": {event.Double(math.Inf(-1)), event.DoubleType},
}

// Constant returns a static field, such as Math.PI.
func Constant(name string) (event.Value, event.Type, bool) {
	constant, ok := constants[strings.TrimPrefix(name, "java.lang.")]
	if !ok {
		return decimalConstant(unqualified(name))
	}
	return constant.value, constant.of, ok
}

func mathFunctions() library {
	l := library{
		"Math.abs": append(integral(1, func(a, _ int64) (int64, error) { return max(a, -a), nil }),
			floating(1, func(a, _ float64) float64 { return math.Abs(a) })...),
		"Math.min": append(integral(2, func(a, b int64) (int64, error) { return min(a, b), nil }),
			floating(2, func(a, b float64) float64 { return min(a, b) })...),
		"Math.max": append(integral(2, func(a, b int64) (int64, error) { return max(a, b), nil }),
			floating(2, func(a, b float64) float64 { return max(a, b) })...),
		"Math.signum":        floating(1, signum),
		"Math.copySign":      floating(2, math.Copysign),
		"Math.floorDiv":      integral(2, floorDiv),
		"Math.floorMod":      integral(2, floorMod),
		"Math.addExact":      exact((*big.Int).Add),
		"Math.subtractExact": exact((*big.Int).Sub),
		"Math.multiplyExact": exact((*big.Int).Mul),
		"Math.toIntExact":    {fallible(event.IntType, toIntExact, event.LongType)},
		// Esper rounds an integer as a float, and calls the result a long.
		"Math.round": {
			rounding(event.LongType, event.KindInt, event.IntType),
			rounding(event.LongType, event.KindInt, event.LongType),
			rounding(event.IntType, event.KindInt, event.FloatType),
			rounding(event.LongType, event.KindLong, event.DoubleType),
		},
	}
	for name, f := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "cbrt": strictmath.Cbrt, "exp": strictmath.Exp, "expm1": strictmath.Expm1,
		"log": strictmath.Log, "log10": strictmath.Log10, "log1p": strictmath.Log1p,
		"floor": math.Floor, "ceil": math.Ceil, "rint": math.RoundToEven,
		"sin": strictmath.Sin, "cos": strictmath.Cos, "tan": strictmath.Tan, "asin": strictmath.Asin, "acos": strictmath.Acos, "atan": strictmath.Atan,
		"sinh": strictmath.Sinh, "cosh": strictmath.Cosh, "tanh": strictmath.Tanh,
		"toRadians": radians, "toDegrees": func(x float64) float64 { return x * (180 / math.Pi) },
	} {
		l["Math."+name] = floating(1, func(a, _ float64) float64 { return f(a) })[1:]
	}
	for name, f := range map[string]func(a, b float64) float64{
		"pow": pow, "atan2": strictmath.Atan2, "hypot": strictmath.Hypot, "IEEEremainder": math.Remainder,
	} {
		l["Math."+name] = floating(2, f)[1:]
	}
	return l
}

// integral returns the int and long forms of a function of one or two arguments.
func integral(arity int, f func(a, b int64) (int64, error)) []signature {
	form := func(t event.Type) signature {
		return fallible(t, func(a []event.Value) (event.Value, error) {
			n, err := f(a[0].Long(), a[arity-1].Long())
			return event.Convert(event.Long(n), t.Kind), err
		}, []event.Type{t, t}[:arity]...)
	}
	return []signature{form(event.IntType), form(event.LongType)}
}

// floating returns the float and double forms of a function of one or two arguments.
func floating(arity int, f func(a, b float64) float64) []signature {
	form := func(t event.Type) signature {
		return total(t, func(a []event.Value) event.Value {
			return event.Convert(event.Double(f(a[0].Double(), a[arity-1].Double())), t.Kind)
		}, []event.Type{t, t}[:arity]...)
	}
	return []signature{form(event.FloatType), form(event.DoubleType)}
}

func exact(op func(z, x, y *big.Int) *big.Int) []signature {
	form := func(t event.Type) signature {
		return fallible(t, func(a []event.Value) (event.Value, error) {
			n := op(new(big.Int), big.NewInt(a[0].Long()), big.NewInt(a[1].Long()))
			if !n.IsInt64() || !event.Fits(event.Long(n.Int64()), t) {
				return event.Null, errOverflow
			}
			return event.Long(n.Int64()), nil
		}, t, t)
	}
	return []signature{form(event.IntType), form(event.LongType)}
}

func toIntExact(a []event.Value) (event.Value, error) {
	if !event.Fits(a[0], event.IntType) {
		return event.Null, errOverflow
	}
	return a[0], nil
}

// rounding rounds halves upwards, and saturates at the bounds of a kind.
func rounding(result event.Type, bounds event.Kind, param event.Type) signature {
	return total(result, func(a []event.Value) event.Value {
		x := a[0].Double()
		if bounds == event.KindInt {
			x = float64(float32(x))
		}
		whole := math.Floor(x)
		if x-whole >= 0.5 {
			whole++
		}
		return event.Convert(event.Double(whole), bounds)
	}, param)
}

func floorDiv(a, b int64) (int64, error) {
	if b == 0 {
		return 0, errDivisionByZero
	}
	if a%b != 0 && (a < 0) != (b < 0) {
		return a/b - 1, nil
	}
	return a / b, nil
}

func floorMod(a, b int64) (int64, error) {
	quotient, err := floorDiv(a, b)
	return a - quotient*b, err
}

func signum(x, _ float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

func radians(degrees float64) float64 { return degrees * (math.Pi / 180) }

func pow(x, y float64) float64 {
	if math.IsNaN(y) || math.Abs(x) == 1 && math.IsInf(y, 0) {
		return math.NaN() // Go answers 1
	}
	return strictmath.Pow(x, y)
}
