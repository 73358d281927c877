package decimal_test

import (
	"errors"
	"strings"
	"testing"

	"insitu/internal/base/decimal"
)

// Esper's own answers are in the conformance cases. These tests cover what Java has no answer to.

func parse(t *testing.T, text string) decimal.Decimal {
	t.Helper()
	d, err := decimal.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestAQuotientWithNoEndHas34Digits(t *testing.T) {
	for by, want := range map[string]string{"3": "0." + strings.Repeat("6", 33) + "7", "8": "0.25"} {
		if got, err := parse(t, "2").Ratio(parse(t, by)); err != nil || got.String() != want {
			t.Errorf("2 / %s: got %v, %v; want %s", by, got, err, want)
		}
	}
	if _, err := parse(t, "2").Ratio(parse(t, "0.0")); err == nil {
		t.Error("2 / 0.0 is no error")
	}
}

func TestOversizedNumbersAreRefused(t *testing.T) {
	for _, text := range []string{strings.Repeat("9", decimal.MaxDigits+1), "1E+1001", "1E-1001", "1E+999999999999999999999"} {
		if _, err := decimal.Parse(text); err == nil {
			t.Errorf("%.30s is accepted", text)
		}
	}
	if _, err := parse(t, "123456").Pow(decimal.MaxDigits); !errors.Is(err, decimal.ErrTooLarge) {
		t.Errorf("a power with 5,000 digits gives %v", err)
	}
}
