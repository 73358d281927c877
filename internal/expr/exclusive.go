package expr

import (
	"cmp"
	"math"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Exclusive reports whether two conditions are known never to hold for one event.
func Exclusive(a, b *ir.Expr) bool {
	for _, one := range a.Conjuncts() {
		for _, other := range b.Conjuncts() {
			if one.OfEventAlone(0) && other.OfEventAlone(0) && contradict(one, other) {
				return true
			}
		}
	}
	return false
}

func contradict(a, b *ir.Expr) bool {
	if negates(a, b) || negates(b, a) {
		return true
	}
	one, other := asBound(a), asBound(b)
	if one == nil || other == nil || !ir.Same(one.subject, other.subject) {
		return false
	}
	switch order := one.compareConstants(other); {
	case order < 0:
		return one.outcomes&above == 0 && other.outcomes&below == 0
	case order > 0:
		return one.outcomes&below == 0 && other.outcomes&above == 0
	}
	return one.outcomes&other.outcomes == 0
}

func negates(a, b *ir.Expr) bool { return a.Op == ir.OpNot && ir.Same(a.Args[0], b) }

// A bound holds if its subject lies, from its constant, in one of its outcomes.
type bound struct {
	subject  *ir.Expr
	constant event.Value
	outcomes int
}

const (
	below = 1 << iota
	equal
	above
)

var outcomesOf = map[ir.Op]int{
	ir.OpLt: below, ir.OpLe: below | equal, ir.OpEq: equal, ir.OpNe: below | above, ir.OpGe: equal | above, ir.OpGt: above,
}

// asBound returns nil unless the comparison rounds nothing, and needs no order of texts.
func asBound(e *ir.Expr) *bound {
	op := e.Op
	if outcomesOf[op] == 0 {
		return nil
	}
	subject, constant := e.Args[0], e.Args[1]
	if subject.Constant() {
		op = op.Mirrored()
		subject, constant = constant, subject
	}
	if !constant.Constant() {
		return nil
	}
	value, err := Evaluate(constant)
	if err != nil || value.IsNull() {
		return nil
	}
	ofNumbers := isPrecise(subject) && isPrecise(constant) && math.Abs(value.Double()) <= maxWhole
	ofTexts := subject.Type.Kind == event.KindString && constant.Type.Kind == event.KindString && (op == ir.OpEq || op == ir.OpNe)
	if !ofNumbers && !ofTexts {
		return nil
	}
	return &bound{subject, value, outcomesOf[op]}
}

func isPrecise(e *ir.Expr) bool { return e.Type.Kind.Integral() || e.Type.Kind == event.KindDouble }

func (c *bound) compareConstants(other *bound) int {
	if c.constant.IsString() {
		return cmp.Compare(c.constant.Str(), other.constant.Str())
	}
	return cmp.Compare(c.constant.Double(), other.constant.Double())
}

// maxWhole is a number up to which every whole one is a double too.
const maxWhole = 1 << 52
