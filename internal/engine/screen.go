package engine

import (
	"math"

	"insitu/internal/event"
	"insitu/internal/ir"
)

// screen is a filter's first condition, if that compares a field with a constant. It is tested in
// line, and most events get no further: `make bench` spends most of its filter workloads here.
type screen struct {
	kind event.Kind // KindLong, KindDouble or KindString; KindNull lets all through
	slot int
	// A number must be in a range, with its ends.
	lowest, highest int64
	low, high       float64
	text            event.Value
}

// newScreen returns the screen of some conditions for events of exactly one type.
func newScreen(schema *event.Schema, conditions []*ir.Expr) screen {
	if len(conditions) == 0 {
		return screen{}
	}
	e := conditions[0]
	if e.Op < ir.OpEq || e.Op > ir.OpGe || e.Op == ir.OpNe || e.Args[1].Op != ir.OpConst {
		return screen{}
	}
	slot, isField := slotOf(schema, e.Args[0])
	switch kind, constant := e.Args[0].Type.Kind, e.Args[1].Value; {
	case !isField:
	case kind == event.KindString && constant.Kind() == event.KindString && e.Op == ir.OpEq:
		return screen{kind: event.KindString, slot: slot, text: constant}
	case kind.Integral() && constant.Kind() == event.KindLong && constant.Long() != math.MinInt64 && constant.Long() != math.MaxInt64:
		n := constant.Long()
		lowest, highest := rangeOf(e.Op, math.MinInt64, n-1, n, n+1, math.MaxInt64)
		return screen{kind: event.KindLong, slot: slot, lowest: lowest, highest: highest}
	case kind.Numeric() && constant.Kind().Numeric() && math.Abs(constant.Double()) < 1<<53:
		x, far := constant.Double(), math.Inf(1)
		low, high := rangeOf(e.Op, -far, math.Nextafter(x, -far), x, math.Nextafter(x, far), far)
		return screen{kind: event.KindDouble, slot: slot, low: low, high: high}
	}
	return screen{}
}

// slotOf returns where an event of exactly one type has the field that e is, if e is one.
func slotOf(schema *event.Schema, e *ir.Expr) (slot int, ok bool) {
	if e.Op != ir.OpField || e.Args[0].Op != ir.OpStream {
		return 0, false
	}
	return schema.Slot(e.Args[0].Type.Schema.Fields[e.Index].Name)
}

func rangeOf[T any](op ir.Op, least, below, at, above, most T) (low, high T) {
	switch op {
	case ir.OpLt:
		return least, below
	case ir.OpLe:
		return least, at
	case ir.OpGt:
		return above, most
	case ir.OpGe:
		return at, most
	}
	return at, at
}
