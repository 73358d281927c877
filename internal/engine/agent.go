package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// agent runs an ir.Agent. Its state is a tree of records: a lane for each global key, in it the windows that its
// spans hold open, and in each a segment for each local key. With no spans, the partition itself is the one window.
type agent struct {
	*ir.Agent
	statement *statement

	lanes     *keySpace // nil with no spans
	segments  *keySpace
	spans     []*spansPlan
	clocks    []*clockInitiator
	operands  []int // places in passed
	sightings []int
	laneParts
	windowParts
	// spent is set in a segment that ignores all input.
	spent arena.Part[bool]
	body  agentBody

	// terms are what a total or a trend takes from an event, by operand.
	terms       [][]eval
	assertion   test
	derivations []derivation
	judges      agentTrace

	// The event at hand: the filters that it has passed, the operands that it fills, and their terms.
	passed []bool
	fills  []int
	values [][]event.Value

	// The segment at hand. The frame's partition is its window, and the frame's group is the segment.
	frame     frame
	silent    bool
	finishing bool

	// Scratch space.
	reachedLanes, reachedSegments []ref
	derived                       []*event.Event
}

type derivation struct {
	when       test
	judge      judge
	projection projection
}

// agentBody looks for a pattern. Its place is a segment.
type agentBody interface {
	// add takes the event at hand, and reports whether a detection is still possible.
	add(place) bool
	// evaluate derives events from what has been added, and reports whether the pattern was found.
	evaluate(place) bool
	// tag returns a total, the length of a run, or some events.
	tag(p place, index int) event.Value
	idle(place) bool
	copy(to, from place)
	free(place)
	transfer(*transfer, place)
}

func (c *compiler) agent(source *ir.Agent) *agent {
	a := &agent{Agent: source, statement: c.statement, frame: newFrame(max(len(source.Operands), 2))}
	c.statement.agent = a
	a.windowLayout = c.statement.leaf
	if len(source.Spans) > 0 {
		a.compileLanes(c)
	}
	var operandTypes []*event.Schema
	for i, operand := range source.Operands {
		a.operands = append(a.operands, a.listen(c, operand.Filter, a.lanes == nil))
		operandTypes = append(operandTypes, operand.Filter.Schema.Family()...)
		a.compileTerms(c.onEvent(), i)
	}
	for _, filter := range source.Sightings {
		a.sightings = append(a.sightings, a.listen(c, filter, a.lanes == nil))
	}
	a.segments = c.keySpace(a.windowLayout, source.Local, operandTypes, false)
	a.spent = arena.Reserve[bool](a.segments.members.Layout)
	a.body = c.agentBody(a, a.segments.members.Layout)
	a.assertion = c.Test(source.Assertion)
	a.compileTrace(c)
	for _, d := range source.Derivations {
		judge := c.judge(Tested, d.When)
		a.derivations = append(a.derivations, derivation{c.watched(c.Test(d.When), judge, a.matched), judge, c.projection(d.Project)})
	}
	return a
}

func (c *compiler) agentBody(a *agent, segment *arena.Layout) agentBody {
	switch a.Kind {
	case ir.AgentTotal:
		return newTotals(a, segment)
	case ir.AgentTrend:
		return newTrend(a, segment)
	case ir.AgentAll, ir.AgentSequence:
		return c.matcher(a, segment)
	}
	return absence{a}
}

// listen compiles a filter, and returns its place in passed.
func (a *agent) listen(c *compiler, source *ir.Filter, opens bool) int {
	c.filter(source, 0, streamPriority).opens = opens
	a.passed = append(a.passed, false)
	return len(a.passed) - 1
}

func (a *agent) compileTerms(c *compiler, operand int) {
	var terms []eval
	for _, total := range a.Totals {
		terms = append(terms, c.Expr(total.Terms[operand]))
	}
	if a.Trend != nil {
		terms = append(terms, c.Expr(a.Trend.Values[operand]))
	}
	a.terms = append(a.terms, terms)
	a.values = append(a.values, make([]event.Value, len(terms)))
}

// read compiles a tag, or a property of the segment at hand.
func (a *agent) read(c *compiler, e *ir.Expr) eval {
	index := e.Index
	switch {
	case e.Op == ir.OpTag:
		*c.unpacks = *c.unpacks || e.Type.Kind == event.KindArray
		return func(f *frame) event.Value { return a.body.tag(place{f.unit, f.group}, index) }
	case index == ir.SlotStartTime:
		return func(f *frame) event.Value { return event.Long(a.window.Of(&f.Arena, f.part).start) }
	case index < ir.SlotFirstKey+len(a.Global):
		return func(f *frame) event.Value { return a.lanes.part(a.laneOfWindow(f.partition()), index-ir.SlotFirstKey) }
	}
	return func(f *frame) event.Value {
		return a.segments.part(place{f.unit, f.group}, index-ir.SlotFirstKey-len(a.Global))
	}
}

func (a *agent) start(p place) {
	if a.lanes == nil || !a.NeedsStart() {
		return
	}
	everyone := a.laneOf(p, a.lanes.none(), true)
	for _, plan := range a.spans {
		if plan.AtStart {
			a.initiate(everyone, plan, rows.None, true)
		}
	}
	for _, clock := range a.clocks {
		clock.start(p)
	}
	a.tidy(everyone)
}

// handle takes an event that has met the fixed conditions of some of the agent's filters.
func (a *agent) handle(p place, filters []*filter) {
	clear(a.passed)
	for _, f := range filters {
		a.passed[f.place-a.statement.filters[0].place] = f.residual.Passes(p.over(rows.Arriving))
	}
	if a.lanes != nil {
		a.handleInLanes(p)
	} else if key, ok := a.prepare(p.unit); ok {
		a.take(p, key)
	}
	a.tellListener(p.engine)
}

// passOver takes an event that no window waits for. A key that cannot be computed is still a fault. a may be nil.
func (a *agent) passOver(u *unit) {
	if a == nil {
		return
	}
	a.lanes.keyOf(u)
	if u.trace != nil {
		a.traceUnheard(u)
	}
}

func (a *agent) handleInLanes(p place) {
	key, ok := a.lanes.keyOf(p.unit)
	if !ok {
		return
	}
	own := a.laneOf(p, key, slices.ContainsFunc(a.spans, (*spansPlan).isInitiated))
	a.reachedLanes = a.lanes.appendReached(a.reachedLanes[:0], p, own.at, key)
	for _, lane := range a.reachedLanes {
		a.terminate(p.placeOf(lane))
	}
	for _, plan := range a.spans {
		if initiator := plan.initiator(); initiator != nil {
			a.blame(p.unit, initiator.Filter)
			a.initiate(own, plan, rows.Arriving, initiator.Adds)
			a.blame(p.unit, nil)
		}
	}
	if slices.ContainsFunc(a.reachedLanes, func(lane ref) bool { return a.lane.Of(&p.Arena, lane).overlaps.Len > 0 }) {
		a.participate(p.unit)
	} else if p.trace != nil {
		a.traceUnheard(p.unit)
	}
	for _, lane := range a.reachedLanes {
		a.dropIfIdle(p.placeOf(lane))
	}
}

func (a *agent) participate(u *unit) {
	key, ok := a.prepare(u)
	for i := 0; ok && i < len(a.reachedLanes); i++ {
		a.eachWindow(u.placeOf(a.reachedLanes[i]), func(window place) { a.take(window, key) })
	}
}

// prepare finds the operands that the event at hand fills. It returns its local key, if the windows are to take it.
func (a *agent) prepare(u *unit) (key partialKey, ok bool) {
	a.fills = a.fills[:0]
	for operand, place := range a.operands {
		if a.passed[place] && a.takeTerms(u, operand) {
			a.fills = append(a.fills, operand)
		}
	}
	if len(a.fills) == 0 && !slices.ContainsFunc(a.sightings, func(place int) bool { return a.passed[place] }) {
		return key, false
	}
	return a.segments.keyOf(u)
}

// takeTerms evaluates an operand's terms, once for all windows, and reports whether each has a value.
func (a *agent) takeTerms(u *unit, operand int) bool {
	faults := u.faults
	for i, term := range a.terms[operand] {
		if term == nil {
			continue
		}
		value := term(u.onEvent())
		a.values[operand][i] = value
		if value.IsNull() && u.faults == faults {
			u.fault(a.statement, lostEvent(u, "a value to compute with"))
		}
	}
	return u.faults == faults
}

// holds tests a condition on the segment at hand.
func (a *agent) holds(condition test) bool {
	faults := a.frame.faults
	return condition.Passes(&a.frame) && a.frame.faults == faults
}

// derive inserts the events of one detection.
func (a *agent) derive() {
	u := a.frame.unit
	for i := 0; i < len(a.derivations) && !a.silent; i++ {
		d := &a.derivations[i]
		if !a.holds(d.when) {
			continue
		}
		faults := u.faults
		ev := d.projection.build(&a.frame)
		if u.faults != faults || !u.fits(a.statement, len(u.step.rows)) {
			continue
		}
		out := emission{event: ev, class: u.step.class, origin: u.origin, into: &intoStream, finishing: a.finishing, grounds: a.groundsOf(d)}
		u.step.rows = append(u.step.rows, out)
		if u.engine.options.Listen != nil {
			a.derived = append(a.derived, ev)
		}
	}
}

var intoStream ir.Target

func (a *agent) tellListener(e *Engine) {
	if len(a.derived) > 0 {
		e.options.Listen(a.statement.Statement, a.derived, nil)
		a.derived = nil
	}
}

func (a *agent) idle(p place) bool {
	if a.lanes == nil {
		return a.segments.members.Len(p.at) == 0
	}
	return a.lanes.members.Len(p.at) == 0
}

func (a *agent) free(p place) {
	if a.lanes == nil {
		a.freeSegments(p)
		return
	}
	for _, clock := range a.clocks {
		clock.timer.cancel(p)
	}
	for lane := range a.lanes.members.All(&p.Arena, p.at) {
		a.removeLane(place{p.unit, lane})
	}
}

func (a *agent) transfer(t *transfer, p place) {
	if a.lanes == nil {
		a.transferSegments(t, p)
		return
	}
	for _, clock := range a.clocks {
		clock.timer.transfer(t, p)
	}
	a.lanes.transfer(t, p, func(lane place) { a.transferLane(t, lane) })
}
