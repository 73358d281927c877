package engine

import (
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// keptLists returns that many lists of events, for the tags from one on, if an expression or a trace reads any. Otherwise it returns none.
func (a *agent) keptLists(segment *arena.Layout, firstTag, count int) eventLists {
	used := make([]bool, count)
	for i := range used {
		used[i] = a.statement.unit.program.tracer != nil || a.Reads(func(e *ir.Expr) bool { return e.Op == ir.OpTag && e.Index == firstTag+i })
	}
	if !slices.Contains(used, true) {
		used = nil
	}
	return newEventLists(segment, used)
}

// note adds the arriving event to a list, if that is used.
func (e eventLists) note(p place, list int) {
	if e.count > 0 && e.used[list] {
		e.in(p)[list].Add(&p.Heap, p.keep(rows.Arriving))
	}
}

func (e eventLists) array(p place, list int) event.Value { return p.Array(e.in(p)[list].Rows(&p.Heap)) }

// totals keeps each operand's share of each total apart, since a detection resets only those that consume.
// Nothing ever leaves a share singly, so a plain sum depends on its terms alone.
type totals struct {
	agent    *agent
	sharesAt int        // by operand, then total
	events   eventLists // by operand
}

type share struct {
	value float64
	count int64
}

func newTotals(a *agent, segment *arena.Layout) *totals {
	return &totals{a, arena.ReserveItems[share](segment, len(a.Operands)*len(a.Totals)), a.keptLists(segment, a.OperandTag(0), len(a.Operands))}
}

func (s *share) merge(kind ir.AggregateKind, other share) {
	switch {
	case other.count == 0:
	case s.count == 0:
		s.value = other.value
	case kind == ir.AggMin:
		s.value = min(s.value, other.value)
	case kind == ir.AggMax:
		s.value = max(s.value, other.value)
	default:
		s.value += other.value
	}
	s.count += other.count
}

func (s share) result(kind ir.AggregateKind) float64 {
	switch {
	case kind == ir.AggAvg:
		return s.value / float64(s.count)
	case s.count == 0 && kind == ir.AggMin:
		return math.Inf(1)
	case s.count == 0 && kind == ir.AggMax:
		return math.Inf(-1)
	}
	return s.value
}

func (t *totals) shares(p place) []share {
	return arena.Items[share](p.at, t.sharesAt, len(t.agent.Operands)*len(t.agent.Totals))
}

func (t *totals) sharesOf(p place, operand int) []share {
	count := len(t.agent.Totals)
	return t.shares(p)[operand*count:][:count]
}

func (t *totals) add(p place) bool {
	a := t.agent
	for _, operand := range a.fills {
		shares := t.sharesOf(p, operand)
		for i, total := range a.Totals {
			if total.Terms[operand] != nil {
				shares[i].merge(total.Kind, share{a.values[operand][i].Double(), 1})
			}
		}
		t.events.note(p, operand)
	}
	return true
}

func (t *totals) tag(p place, index int) event.Value {
	a := t.agent
	if index < a.TotalTag(0) {
		return t.events.array(p, index-a.OperandTag(0))
	}
	i := index - a.TotalTag(0)
	var all share
	for operand := range a.Operands {
		all.merge(a.Totals[i].Kind, t.sharesOf(p, operand)[i])
	}
	return event.Double(all.result(a.Totals[i].Kind))
}

func (t *totals) evaluate(p place) bool {
	a := t.agent
	if !a.holds(a.assertion) {
		return false
	}
	a.derive()
	for i, operand := range a.Operands {
		if operand.Consumes {
			clear(t.sharesOf(p, i))
		}
		if operand.Consumes && t.events.count > 0 {
			t.events.in(p)[i].Empty(&p.Heap)
		}
	}
	return true
}

func (t *totals) idle(p place) bool {
	return !slices.ContainsFunc(t.shares(p), func(s share) bool { return s.count > 0 }) && t.events.areEmpty(p)
}

func (t *totals) copy(to, from place) {
	copy(t.shares(to), t.shares(from))
	t.events.copy(to, from)
}

func (t *totals) free(p place) {
	clear(t.shares(p))
	t.events.free(p)
}

func (t *totals) transfer(tr *transfer, p place) {
	shares := t.shares(p)
	for i := range shares {
		tr.Float(&shares[i].value)
		event.Int(tr.Codec, &shares[i].count)
	}
	t.events.transfer(tr, p)
}

// trend keeps the run that ends at the newest event.
type trend struct {
	agent    *agent
	run      arena.Part[trendRun]
	events   eventLists // all, then by operand
	consumes bool
}

type trendRun struct {
	length int64
	last   float64
}

func newTrend(a *agent, segment *arena.Layout) *trend {
	consumes := slices.ContainsFunc(a.Operands, func(o *ir.Operand) bool { return o.Consumes })
	return &trend{a, arena.Reserve[trendRun](segment), a.keptLists(segment, ir.TagRunEvents, 1+len(a.Operands)), consumes}
}

func (t *trend) add(p place) bool {
	a, run := t.agent, t.run.In(p.at)
	operand := a.fills[0]
	value := a.values[operand][0].Double()
	if !continues(a.Trend, run.last, value) {
		t.free(p)
	}
	run.length++
	run.last = value
	t.events.note(p, 0)
	t.events.note(p, 1+operand)
	return true
}

func continues(trend *ir.Trend, last, value float64) bool {
	switch trend.Op {
	case ir.OpGt:
		return value > last*trend.Ratio
	case ir.OpLt:
		return value < last*trend.Ratio
	}
	return value == last
}

func (t *trend) tag(p place, index int) event.Value {
	if index == ir.TagRunLength {
		return event.Long(t.run.In(p.at).length)
	}
	return t.events.array(p, index-ir.TagRunEvents)
}

func (t *trend) evaluate(p place) bool {
	a := t.agent
	if t.run.In(p.at).length < a.Trend.Length || !a.holds(a.assertion) {
		return false
	}
	a.derive()
	if t.consumes {
		t.free(p)
	}
	return true
}

func (t *trend) idle(p place) bool { return t.run.In(p.at).length == 0 }

func (t *trend) copy(to, from place) {
	*t.run.In(to.at) = *t.run.In(from.at)
	t.events.copy(to, from)
}

func (t *trend) free(p place) {
	*t.run.In(p.at) = trendRun{}
	t.events.free(p)
}

func (t *trend) transfer(tr *transfer, p place) {
	run := t.run.In(p.at)
	event.Int(tr.Codec, &run.length)
	tr.Float(&run.last)
	t.events.transfer(tr, p)
}
