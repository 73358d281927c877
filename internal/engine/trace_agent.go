package engine

import (
	"fmt"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// agentTrace has what an agent needs to give the grounds of its events.
type agentTrace struct {
	assertion judge
	runLength *ir.Expr // stands for a trend's condition
	// cause is the initiator that is beginning a span, or the terminator that is ending some.
	cause *Grounds
}

func (a *agent) compileTrace(c *compiler) {
	kind := Tested
	if a.Kind == ir.AgentTotal || a.Kind == ir.AgentTrend {
		kind = Weighed
	}
	a.judges.assertion = c.judge(kind, a.Assertion)
	a.assertion = c.watched(a.assertion, a.judges.assertion, a.weighed)
	if a.Trend != nil {
		a.judges.runLength = &ir.Expr{Written: diag.Excerpt{Pos: a.statement.Pos, Text: fmt.Sprint("trend.count >= ", a.Trend.Length)}}
	}
}

// chosen returns the grounds of the events that a frame has for the first few operands.
func (a *agent) chosen(f *frame, operands int) *Grounds {
	var parts []*Grounds
	for i, r := range f.rows[:operands] {
		if r != rows.None {
			parts = append(parts, f.took(a.statement, a.Operands[i].Filter, r))
		}
	}
	return together(parts...)
}

// gathered returns the grounds of the events that the frame's segment holds.
func (a *agent) gathered(f *frame) *Grounds {
	segment, kind := place{f.unit, f.group}, Counted
	var lists []rows.Queue
	switch body := a.body.(type) {
	case *totals:
		lists = body.events.in(segment)
	case *trend:
		lists = body.events.in(segment)[1:]
	case *matcher:
		lists, kind = body.waiting.in(segment), Took
	}
	var parts []*Grounds
	for i := range lists {
		for _, r := range lists[i].Rows(&f.Heap) {
			parts = append(parts, f.about(f.newFact(kind, a.statement, &a.Operands[i].Filter.Written), r))
		}
	}
	return together(parts...)
}

// weighed returns the grounds of the events at which a total or a trend is tested.
func (a *agent) weighed(f *frame) *Grounds {
	if a.Deferred {
		return a.gathered(f)
	}
	return f.took(a.statement, a.Operands[a.fills[0]].Filter, rows.Arriving)
}

// matched returns the grounds of the events of a detection.
func (a *agent) matched(f *frame) *Grounds {
	if a.Kind == ir.AgentTotal || a.Kind == ir.AgentTrend {
		return a.gathered(f)
	}
	return a.chosen(f, len(a.Operands))
}

// groundsOf is for an event that the segment at hand derives.
func (a *agent) groundsOf(d *derivation) *Grounds {
	f := &a.frame
	if f.trace == nil {
		return nil
	}
	parts := []*Grounds{a.groundsOfWindow(f.partition()), a.matched(f)}
	switch a.Kind {
	case ir.AgentAbsence:
		for _, operand := range a.Operands {
			missed := f.newFact(Missed, a.statement, &operand.Filter.Written)
			missed.Time = a.window.Of(&f.Arena, f.part).start
			parts = append(parts, missed.alone())
		}
	case ir.AgentTrend:
		parts = append(parts, a.runVerdict(place{f.unit, f.group}).alone())
	}
	return together(append(parts, a.judges.assertion.grounds(f), d.judge.grounds(f))...)
}

func (a *agent) runVerdict(segment place) *Fact {
	fact := segment.newFact(Weighed, a.statement, &a.judges.runLength.Written)
	fact.Verdicts = oneVerdict(a.judges.runLength, "trend.count", a.body.tag(segment, ir.TagRunLength).Long(), a.Trend.Length)
	return fact
}

// traceAdding notes what the event at hand has done to a segment. An absence is over once it takes one.
func (a *agent) traceAdding(window, segment place) {
	s := a.statement
	if !s.isWatched() {
		return
	}
	filter := a.Operands[a.fills[0]].Filter
	own := window.took(s, filter, rows.Arriving)
	switch a.Kind {
	case ir.AgentAbsence:
		window.note(s, window.newFact(Ended, s, &filter.Written), together(a.groundsOfWindow(window), own))
	case ir.AgentTrend:
		window.note(s, a.runVerdict(segment), own)
	}
}

func (a *agent) groundsOfWindow(window place) *Grounds {
	if a.lanes == nil {
		return nil
	}
	return window.trace.of[window.at.Ref]
}

// traceUnheard notes the arriving event if it is an operand's, since no window is open for it.
func (a *agent) traceUnheard(u *unit) {
	for _, operand := range a.Operands {
		if u.step.event.Schema.Is(operand.Filter.Schema) {
			u.note(a.statement, u.newFact(Unheard, a.statement, &a.Spans[0].Written), u.took(a.statement, operand.Filter, rows.Arriving))
			return
		}
	}
}

// blame says which filter the arriving event has passed to begin or end the spans that now do so. Nil ends that.
func (a *agent) blame(u *unit, filter *ir.Filter) {
	if u.trace == nil {
		return
	}
	a.judges.cause = nil
	if filter != nil {
		a.judges.cause = u.took(a.statement, filter, rows.Arriving)
	}
}

func (a *agent) traceOpening(overlap, window place) {
	var parts []*Grounds
	for _, span := range a.spansIn(overlap) {
		parts = append(parts, window.trace.of[span])
	}
	window.trace.of[window.at.Ref] = together(parts...)
}

// traceClosing adds the end of a window to its grounds, and notes what it leaves unmatched.
func (a *agent) traceClosing(window place) {
	t, s := window.trace, a.statement
	wait := window.newFact(Waited, s, &a.Spans[0].Written)
	wait.Since = a.window.In(window.at).start
	opening := t.of[window.at.Ref]
	t.of[window.at.Ref] = together(opening, a.judges.cause, wait.alone())
	if !s.isWatched() || a.Kind == ir.AgentAbsence || a.Kind == ir.AgentEach {
		return
	}
	for segment := range a.segments.members.All(&window.Arena, window.at) {
		if !*a.spent.In(segment) {
			a.focus(window, segment)
			window.note(s, window.newFact(Ended, s, &a.Spans[0].Written), together(opening, a.gathered(&a.frame)))
		}
	}
}
