package epl

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

func isDecimal(t event.Type) bool { return t.Kind == event.KindDecimal }

// amount is number for places that take a decimal too.
func (s scope) amount(e *expr, operator string) *ir.Expr {
	checked := s.check(e)
	if isDecimal(checked.Type) {
		return checked
	}
	return requireNumber(checked, e, operator)
}

// matchDecimals makes decimals, in place, of the numbers among some operands if any is a decimal. It reports whether one is.
func matchDecimals(operands []*ir.Expr) bool {
	if !slices.ContainsFunc(operands, func(e *ir.Expr) bool { return isDecimal(e.Type) }) {
		return false
	}
	for i, operand := range operands {
		if operand.Type.Kind.Numeric() {
			operands[i] = widen(operand, event.DecimalType)
		}
	}
	return true
}
