package expr

import (
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A Verdict says how one condition came out, for a person.
type Verdict struct {
	Condition *ir.Expr
	Holds     bool
	Readings  []Reading
	// Gap is how far apart the two numbers of an ordering are. It is NaN for any other condition.
	Gap float64
}

// A Reading is the value of a part of a condition.
type Reading struct {
	Text  string
	Value event.Value
}

// A Judge gives a verdict on each of the conditions that a rule's author has joined with `and`.
type Judge[F any] func(*F) []Verdict

// Judge compiles one for e, which may be nil. It leaves out the conditions that a front end has made up.
func (c *Compiler[F]) Judge(e *ir.Expr) Judge[F] {
	var parts []func(*F) Verdict
	for _, condition := range e.Conjuncts() {
		if condition.Written.Text != "" {
			parts = append(parts, c.verdict(condition))
		}
	}
	return func(f *F) (verdicts []Verdict) {
		for _, part := range parts {
			verdicts = append(verdicts, part(f))
		}
		return verdicts
	}
}

// NewJudge returns one for a condition that reads only an event.
func NewJudge(e *ir.Expr) Judge[event.Event] {
	c := Compiler[event.Event]{Reader: oneEvent{}, Fault: func(*event.Event, error) {}}
	return c.Judge(e)
}

func (c *Compiler[F]) verdict(condition *ir.Expr) func(*F) Verdict {
	holds, gap := c.Test(condition), c.gap(condition)
	parts := appendQuantities(nil, condition, true)
	values := c.Exprs(parts)
	return func(f *F) Verdict {
		v := Verdict{Condition: condition, Holds: holds(f), Gap: gap(f)}
		for i, value := range values {
			v.Readings = append(v.Readings, Reading{parts[i].Written.Text, value(f).Clone()})
		}
		return v
	}
}

func (c *Compiler[F]) gap(e *ir.Expr) func(*F) float64 {
	if e.Op < ir.OpLt || e.Op > ir.OpGe || !e.Args[0].Type.Kind.Numeric() || !e.Args[1].Type.Kind.Numeric() {
		return func(*F) float64 { return math.NaN() }
	}
	left, right := c.Expr(e.Args[0]), c.Expr(e.Args[1])
	return func(f *F) float64 {
		a, b := left(f), right(f)
		if a.IsNull() || b.IsNull() {
			return math.NaN()
		}
		return math.Abs(a.Double() - b.Double())
	}
}

// appendQuantities appends the parts of a condition whose values tell why it came out as it did:
// its operands, and the aggregates inside them.
func appendQuantities(found []*ir.Expr, e *ir.Expr, isOperand bool) []*ir.Expr {
	if e.Constant() {
		return found
	}
	isPlain := e.Type.Kind <= event.KindString || e.Type.Kind >= event.KindAny
	isLeaf := e.Op == ir.OpField || e.Op == ir.OpVariable
	isQuantity := isOperand && (e.Type.Kind != event.KindBool || isLeaf) || e.Op == ir.OpAggregate
	if isPlain && isQuantity && e.Written.Text != "" {
		isOperand = false
		if !slices.ContainsFunc(found, func(other *ir.Expr) bool { return other.Written.Text == e.Written.Text }) {
			found = append(found, e)
		}
	}
	if e.Op == ir.OpEach || e.Op == ir.OpWith { // their parts have no value on their own
		return found
	}
	for _, arg := range e.Args {
		found = appendQuantities(found, arg, isOperand)
	}
	return found
}
