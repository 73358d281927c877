package expr

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Evaluate returns the value of a constant expression.
func Evaluate(e *ir.Expr) (value event.Value, err error) {
	c := Compiler[event.Event]{Reader: oneEvent{}, Fault: func(_ *event.Event, cause error) { err = cause }}
	value = c.Expr(e)(nil)
	return value, err
}

// NewMatcher returns a test of whether an event passes one of the filters, which may read only
// the event and the clock. A faulty condition is not met.
func NewMatcher(filters []*ir.Filter) func(*event.Event) bool {
	c := Compiler[event.Event]{Reader: oneEvent{}, Fault: func(*event.Event, error) {}}
	tests := make([]Test[event.Event], len(filters))
	for i, filter := range filters {
		where := c.Test(filter.Where)
		tests[i] = func(ev *event.Event) bool { return ev.Schema.Is(filter.Schema) && where.Passes(ev) }
	}
	return func(ev *event.Event) bool {
		return slices.ContainsFunc(tests, func(passes Test[event.Event]) bool { return passes(ev) })
	}
}

// oneEvent is the Reader of a frame that is one event. The clock shows that event's time.
type oneEvent struct{}

func (oneEvent) Lend(*ir.Expr) Eval[event.Event] { return nil }

func (oneEvent) Read(e *ir.Expr) Eval[event.Event] {
	switch e.Op {
	case ir.OpStream:
		return event.Row
	case ir.OpNow:
		return func(ev *event.Event) event.Value { return event.Long(ev.Stamp.Time) }
	}
	return nil
}
