package event

import (
	"unsafe"

	"insitu/internal/base/decimal"
)

// Decimal returns d as a Value, which holds its text. It fails for a number beyond decimal.MaxDigits.
func Decimal(d decimal.Decimal) (Value, error) {
	if err := d.Check(); err != nil {
		return Null, err
	}
	text := d.String()
	return reference(KindDecimal, unsafe.Pointer(unsafe.StringData(text)), len(text)), nil
}

// ParseDecimal reads a number such as -12.50 or 1E+3.
func ParseDecimal(text string) (Value, error) {
	d, err := decimal.Parse(text)
	if err != nil {
		return Null, err
	}
	return Decimal(d)
}

// Decimal returns the decimal that v must hold.
func (v Value) Decimal() decimal.Decimal {
	d, _ := decimal.Parse(v.text())
	return d
}

func (c *Codec) decimal(v Value) Value {
	var text string
	if !c.loading {
		text = v.text()
	}
	c.Borrowed(&text)
	if !c.loading {
		return v
	}
	read, err := ParseDecimal(text)
	if err != nil {
		c.Fail()
	}
	return read
}
