package decimal

import (
	"errors"
	"math/big"
	"strings"
)

// Rounding says what becomes of the digits that are cut off. Its numbers are those of Java's RoundingMode.
type Rounding int

// The roundings.
const (
	Up Rounding = iota
	Down
	Ceiling
	Floor
	HalfUp
	HalfDown
	HalfEven
	Unnecessary
)

var (
	errByZero   = errors.New("division by zero")
	errInexact  = errors.New("the result has no exact decimal form here; give a scale and a rounding mode")
	errRounding = errors.New("no such rounding mode")
)

// WithScale returns the number with so many digits after the point.
func (d Decimal) WithScale(scale int, mode Rounding) (Decimal, error) {
	return d.DivToScale(New(1, 0), scale, mode)
}

// DivToScale returns the quotient with so many digits after the point.
func (d Decimal) DivToScale(by Decimal, scale int, mode Rounding) (Decimal, error) {
	switch {
	case by.Sign() == 0:
		return d, errByZero
	case mode < Up || mode > Unnecessary:
		return d, errRounding
	case max(scale, -scale) > 5*MaxDigits: // which leaves room for the steps of a division
		return d, ErrTooLarge
	}
	common := max(d.scale, by.scale+scale)
	above, below := d.at(common), by.at(common-scale)
	quotient, rest := new(big.Int).QuoRem(above, below, new(big.Int))
	if rest.Sign() == 0 {
		return Decimal{quotient, scale}, nil
	}
	if mode == Unnecessary {
		return d, errInexact
	}
	sign := above.Sign() * below.Sign()
	if mode.goesUp(sign, rest.Lsh(rest, 1).CmpAbs(below), quotient.Bit(0) == 1) {
		quotient.Add(quotient, big.NewInt(int64(sign)))
	}
	return Decimal{quotient, scale}, nil
}

// goesUp reports whether a number is rounded away from zero. half compares what is cut off with one half.
func (mode Rounding) goesUp(sign, half int, isOdd bool) bool {
	switch mode {
	case Up:
		return true
	case Ceiling:
		return sign > 0
	case Floor:
		return sign < 0
	case HalfUp:
		return half >= 0
	case HalfDown:
		return half > 0
	case HalfEven:
		return half > 0 || half == 0 && isOdd
	}
	return false
}

// Div returns the quotient with at most so many digits, or exactly if that is zero. An exact one has the difference of the scales, if it can.
func (d Decimal) Div(by Decimal, digits int, mode Rounding) (Decimal, error) {
	if digits == 0 {
		// A quotient that ends at all ends within four more digits for each of the divisor's.
		digits, mode = d.Precision()+4*by.Precision(), Unnecessary
	}
	preferred := d.scale - by.scale
	if d.Sign() == 0 && by.Sign() != 0 {
		return New(0, preferred), nil
	}
	scale := digits + preferred - d.Precision() + by.Precision()
	if strings.TrimRight(d.magnitude(), "0") >= strings.TrimRight(by.magnitude(), "0") {
		scale-- // the quotient has one more digit in front
	}
	quotient, err := d.DivToScale(by, scale, mode)
	if err != nil {
		return d, err
	}
	if quotient.Mul(by).Compare(d) == 0 {
		return quotient.strippedTo(preferred), nil
	}
	return quotient.Round(digits, mode)
}

// Round returns the number with at most so many digits, or as it is if that is zero.
func (d Decimal) Round(digits int, mode Rounding) (rounded Decimal, err error) {
	for digits > 0 && d.Precision() > digits && err == nil { // twice for 999
		d, err = d.WithScale(d.scale-d.Precision()+digits, mode)
	}
	return d, err
}

// Rem has the sign of d.
func (d Decimal) Rem(by Decimal) (Decimal, error) {
	whole, err := d.DivToScale(by, 0, Down)
	if err != nil {
		return d, err
	}
	if preferred := d.scale - by.scale; preferred < 0 && whole.Sign() == 0 {
		return d, nil
	} else if preferred < 0 {
		whole = whole.strippedTo(preferred)
	}
	return d.Sub(whole.Mul(by)), nil
}

// Ratio is the quotient of `/` and of an average: exact if it can be, and otherwise with the 34 digits of IEEE 754's decimal128.
func (d Decimal) Ratio(by Decimal) (Decimal, error) {
	const digits = 34
	quotient, err := d.Div(by, 0, Unnecessary)
	if errors.Is(err, errInexact) {
		return d.Div(by, digits, HalfEven)
	}
	return quotient, err
}
