// Package decimal is exact decimal arithmetic, with the results of Java's BigDecimal.
package decimal

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Decimal is an integer divided by ten to the power of its scale. It never changes.
type Decimal struct {
	digits *big.Int
	scale  int
}

// MaxDigits limits both the digits of a number and its scale, in either direction.
const MaxDigits = 1000

// ErrTooLarge is the error of a number beyond MaxDigits.
var ErrTooLarge = fmt.Errorf("a decimal may have at most %d digits, and its point at most as many places away", MaxDigits)

// New returns unscaled divided by ten to the power of scale.
func New(unscaled int64, scale int) Decimal { return Decimal{big.NewInt(unscaled), scale} }

// Parse reads a number such as -12.50 or 1E+3.
func Parse(text string) (Decimal, error) {
	if len(text) > 3*MaxDigits {
		return Decimal{}, ErrTooLarge
	}
	mantissa, power, hasPower := strings.Cut(strings.ToUpper(text), "E")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits, ok := new(big.Int).SetString(whole+fraction, 10)
	exponent, err := strconv.ParseInt(power, 10, 32)
	if !ok || hasPower && err != nil || strings.ContainsAny(fraction, "+-") {
		return Decimal{}, fmt.Errorf("%.80q is not a decimal number", text)
	}
	d := Decimal{digits, len(fraction) - int(exponent)}
	return d, d.Check()
}

// Exactly returns the number that a double stands for, with all its binary digits.
func Exactly(f float64) (Decimal, error) {
	const allPlaces = 1074
	text := strings.TrimRight(strconv.FormatFloat(f, 'f', allPlaces, 64), "0")
	return Parse(text)
}

// Check returns ErrTooLarge for a number that is.
func (d Decimal) Check() error {
	if max(d.scale, -d.scale) > MaxDigits || d.Precision() > MaxDigits {
		return ErrTooLarge
	}
	return nil
}

// Scale counts the digits after the point. It is negative for 1E+3.
func (d Decimal) Scale() int { return d.scale }

// Precision counts all digits.
func (d Decimal) Precision() int { return len(d.magnitude()) }

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int { return d.digits.Sign() }

func (d Decimal) magnitude() string { return strings.TrimPrefix(d.digits.String(), "-") }

// String has an exponent if the scale is negative, or the number is below a millionth. Parse gives back the same digits and scale.
func (d Decimal) String() string {
	const smallestPlain = -6
	exponent := d.Precision() - 1 - d.scale
	if d.scale >= 0 && exponent >= smallestPlain {
		return d.Plain()
	}
	return fmt.Sprintf("%sE%+d", Decimal{d.digits, d.Precision() - 1}.Plain(), exponent)
}

// Plain is String without an exponent.
func (d Decimal) Plain() string {
	if d.scale <= 0 {
		return d.at(0).String()
	}
	text := d.magnitude()
	text = strings.Repeat("0", max(d.scale+1-len(text), 0)) + text
	point := len(text) - d.scale
	text = text[:point] + "." + text[point:]
	if d.Sign() < 0 {
		return "-" + text
	}
	return text
}

// Float returns the nearest double.
func (d Decimal) Float() float64 {
	f, _ := strconv.ParseFloat(d.String(), 64) // too large a number is infinite
	return f
}

// Int cuts off the fraction, and returns the lowest 64 bits.
func (d Decimal) Int() int64 {
	whole, _ := d.WithScale(0, Down)
	low := new(big.Int).And(whole.digits, new(big.Int).SetUint64(math.MaxUint64))
	return int64(low.Uint64())
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// at returns the digits for a scale that is no smaller than the number's.
func (d Decimal) at(scale int) *big.Int { return new(big.Int).Mul(d.digits, powerOfTen(scale-d.scale)) }

// Compare ignores the scale, so 1.0 equals 1.00.
func (d Decimal) Compare(other Decimal) int { return d.Sub(other).Sign() }

// Add has the larger scale of the two.
func (d Decimal) Add(other Decimal) Decimal {
	scale := max(d.scale, other.scale)
	return Decimal{new(big.Int).Add(d.at(scale), other.at(scale)), scale}
}

// Sub has the larger scale of the two.
func (d Decimal) Sub(other Decimal) Decimal { return d.Add(other.Neg()) }

// Neg changes the sign.
func (d Decimal) Neg() Decimal { return Decimal{new(big.Int).Neg(d.digits), d.scale} }

// Mul has the sum of the scales.
func (d Decimal) Mul(other Decimal) Decimal {
	return Decimal{new(big.Int).Mul(d.digits, other.digits), d.scale + other.scale}
}

// Pow takes a power from 0 to MaxDigits.
func (d Decimal) Pow(n int) (Decimal, error) {
	if n < 0 || n > MaxDigits {
		return d, fmt.Errorf("the power must be from 0 to %d", MaxDigits)
	}
	if (d.Precision()-1)*n > MaxDigits {
		return d, ErrTooLarge
	}
	return Decimal{new(big.Int).Exp(d.digits, big.NewInt(int64(n)), nil), d.scale * n}, nil
}

// Stripped has no zeros at its end, so equal numbers give the same.
func (d Decimal) Stripped() Decimal {
	if d.Sign() == 0 {
		return New(0, 0)
	}
	return d.strippedTo(math.MinInt32)
}

// strippedTo takes zeros off the end, but goes to no scale below least.
func (d Decimal) strippedTo(least int) Decimal {
	text := d.magnitude()
	zeros := min(len(text)-len(strings.TrimRight(text, "0")), d.scale-least)
	if zeros <= 0 {
		return d
	}
	return Decimal{new(big.Int).Quo(d.digits, powerOfTen(zeros)), d.scale - zeros}
}
