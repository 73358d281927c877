package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// Of an agent's timers that are due together, a window runs out before its span, and both before another begins.
const (
	windowEnds = contextTimer
	spanEnds   = windowTimer
	spanBegins = patternTimer
)

// noFilter is the place in agent.passed of what happens at a time.
const noFilter = -1

// laneParts is the layout of lanes and spans. A lane holds the spans and windows of one global key.
// If the key lacks parts, its heirs each get a copy of its spans, which they can then end on their own.
type laneParts struct {
	lane       arena.Part[laneState]
	laneClocks []*clockTerminator

	spanLayout arena.Layout
	span       arena.Part[spanState]
	spanLinks  arena.Linkage
	spanExpiry *timer
}

type laneState struct {
	begun    int32 // spans that are not copies
	overlaps arena.List
}

type spanState struct {
	serial    uint64
	start     int64
	lane      ref
	initiator row // if a terminator may read it
	overlaps  int32
	plan      uint16
	copied    bool
	marked    bool // it, or its original, was open at the cutover
}

type spansPlan struct {
	*ir.Spans
	agent       *agent
	index       int
	open        arena.Part[arena.List] // of a lane, oldest first
	initiators  []int                  // places in agent.passed
	terminators []*terminator
	// keepsInitiator is set if a terminator may read it.
	keepsInitiator bool
}

type terminator struct {
	*ir.Terminator
	plan  *spansPlan
	place int
	when  test
}

// clockInitiator begins spans for all keys at set times.
type clockInitiator struct {
	*ir.Initiator
	plan  *spansPlan
	timer *timer
}

// clockTerminator ends the spans of one lane at a set time.
type clockTerminator struct {
	*terminator
	timer *timer
}

func (a *agent) compileLanes(c *compiler) {
	a.lanes = c.keySpace(a.statement.leaf, a.Global, a.Inputs(), a.NeedsStart())
	a.lane = arena.Reserve[laneState](a.lanes.members.Layout)
	a.span = arena.Reserve[spanState](&a.spanLayout)
	a.spanLinks = arena.ReserveLinks(&a.spanLayout)
	a.spanExpiry = c.timer(&a.spanLayout, spanEnds, a.expire)
	for i, source := range a.Spans {
		plan := &spansPlan{Spans: source, agent: a, index: i, open: arena.Reserve[arena.List](a.lanes.members.Layout)}
		a.spans = append(a.spans, plan)
		for _, initiator := range source.Initiators {
			plan.initiators = append(plan.initiators, plan.compileInitiator(c, initiator))
		}
		for _, one := range source.Terminators {
			plan.terminators = append(plan.terminators, plan.compileTerminator(c, one))
			plan.keepsInitiator = plan.keepsInitiator || one.When != nil
		}
	}
	a.compileWindows(c)
}

func (p *spansPlan) compileInitiator(c *compiler, source *ir.Initiator) (place int) {
	a := p.agent
	if source.Filter != nil {
		return a.listen(c, source.Filter, true)
	}
	clock := &clockInitiator{Initiator: source, plan: p}
	clock.timer = c.timer(a.statement.leaf, spanBegins, clock.fire)
	a.clocks = append(a.clocks, clock)
	return noFilter
}

func (p *spansPlan) compileTerminator(c *compiler, source *ir.Terminator) *terminator {
	a := p.agent
	t := &terminator{source, p, noFilter, c.Test(source.When)}
	if source.Filter != nil {
		t.place = a.listen(c, source.Filter, false)
		return t
	}
	a.laneClocks = append(a.laneClocks, &clockTerminator{t, c.timer(a.lanes.members.Layout, spanEnds, func(lane place) {
		a.end(lane, t, rows.None)
		a.tidy(lane)
	})})
	return t
}

// initiator returns the first that the event at hand meets, or nil.
func (p *spansPlan) initiator() *ir.Initiator {
	for i, place := range p.initiators {
		if place != noFilter && p.agent.passed[place] {
			return p.Initiators[i]
		}
	}
	return nil
}

func (p *spansPlan) isInitiated() bool { return p.initiator() != nil }

func (p *spansPlan) count(lane place) int { return int(p.open.In(lane.at).Len) }

// appendSpans appends those of a lane, oldest first.
func (p *spansPlan) appendSpans(all []ref, lane place) []ref {
	return slices.AppendSeq(all, p.agent.spanLinks.All(&lane.Arena, p.open.In(lane.at)))
}

func (a *agent) spansOf(lane place) (all []ref) {
	for _, plan := range a.spans {
		all = plan.appendSpans(all, lane)
	}
	return all
}

func (a *agent) spanAt(u *unit, span ref) *spanState { return a.span.Of(&u.Arena, span) }

func (c *clockInitiator) start(p place) {
	if c.At > p.now() {
		c.timer.set(p, c.At, c.Every > 0)
	} else {
		c.fire(p)
	}
}

func (c *clockInitiator) fire(p place) {
	a := c.plan.agent
	a.initiate(a.laneOf(p, a.lanes.none(), true), c.plan, rows.None, c.Adds)
	if c.Every > 0 {
		c.timer.set(p, p.now()+c.Every, true)
	}
}

// laneOf returns the lane of a key, which may not exist. It makes one if it is needed, or if there are spans to copy into it.
func (a *agent) laneOf(p place, key partialKey, needed bool) place {
	if found := a.lanes.members.Find(&p.Arena, p.at, key.name); found.Exists() {
		return place{p.unit, found}
	}
	var originals []ref
	for _, ancestor := range a.lanes.ancestors(p, key) {
		originals = append(originals, a.spansOf(ancestor)...)
	}
	originals = slices.DeleteFunc(originals, func(span ref) bool { return a.spanAt(p.unit, span).copied })
	if !needed && len(originals) == 0 {
		return place{}
	}
	lane, _ := a.lanes.ensure(p, key)
	for _, clock := range a.laneClocks {
		if clock.At > p.now() || p.step.starting {
			clock.timer.set(lane, clock.At, false)
		}
	}
	slices.SortFunc(originals, func(x, y ref) int { return cmp.Compare(a.spanAt(p.unit, x).serial, a.spanAt(p.unit, y).serial) })
	for _, original := range originals {
		a.copySpan(lane, a.spanAt(p.unit, original))
	}
	return lane
}

// tidy ends the work of a timer in a lane.
func (a *agent) tidy(lane place) {
	heirs := a.lanes.heirsOf(lane)
	a.dropIfIdle(lane)
	for _, heir := range heirs {
		a.dropIfIdle(lane.placeOf(heir))
	}
	a.tellListener(lane.engine)
}

// dropIfIdle frees a lane that has nothing that a new one would not have.
func (a *agent) dropIfIdle(lane place) {
	if own := a.lane.In(lane.at); own.begun > 0 || own.overlaps.Len > 0 {
		return
	}
	missing := 0 // copies that it has ended
	for _, ancestor := range a.lanes.ancestors(a.lanes.parent(lane), a.lanes.keyOfMember(lane)) {
		missing += int(a.lane.In(ancestor.at).begun)
	}
	for _, plan := range a.spans {
		missing -= plan.count(lane)
	}
	if missing == 0 {
		a.removeLane(lane)
	}
}

func (a *agent) removeLane(lane place) {
	for _, span := range a.spansOf(lane) {
		a.endSpan(lane.placeOf(span), true)
	}
	for _, clock := range a.laneClocks {
		clock.timer.cancel(lane)
	}
	a.lanes.remove(lane)
}

func (a *agent) initiate(lane place, plan *spansPlan, initiator row, adds bool) {
	if !adds && plan.count(lane) > 0 {
		return
	}
	if !plan.keepsInitiator {
		initiator = rows.None
	}
	original := a.begin(lane, spanState{plan: uint16(plan.index), start: lane.now(), initiator: lane.keep(initiator)})
	for _, heir := range a.lanes.heirsOf(lane) {
		if adds || plan.count(lane.placeOf(heir)) == 0 {
			a.copySpan(lane.placeOf(heir), original)
		}
	}
}

func (a *agent) copySpan(lane place, original *spanState) {
	a.begin(lane, spanState{plan: original.plan, start: original.start, initiator: original.initiator, copied: true, marked: original.marked})
}

func (a *agent) addSpan(lane place, state spanState) place {
	span := place{lane.unit, lane.New(a.spanLayout.Words())}
	state.lane = lane.at.Ref
	state.overlaps = 0
	*a.span.In(span.at) = state
	lane.Hold(state.initiator)
	lane.Items++
	a.spanLinks.Push(&lane.Arena, a.spans[state.plan].open.In(lane.at), span.at.Ref)
	if !state.copied {
		a.lane.In(lane.at).begun++
	}
	return span
}

func (a *agent) begin(lane place, state spanState) *spanState {
	state.serial = lane.engine.nextSerial()
	span, plan, step := a.addSpan(lane, state), a.spans[state.plan], lane.step
	if lane.trace != nil {
		lane.trace.of[span.at.Ref] = a.judges.cause
	}
	if state.marked && plan.holdsOpen() {
		lane.engine.open++
	}
	if plan.Lifetime > 0 {
		// What only recurring timers have caused will be caused again.
		a.spanExpiry.set(span, state.start+plan.Lifetime, step.cause.Site == "" && !step.starting && step.awaitedAt != lane.now())
	}
	var space [4]ref
	a.combine(lane, span, space[:0])
	return a.span.In(span.at)
}

// combine opens an overlap for each way to complete chosen with the new span and one of every other plan.
func (a *agent) combine(lane, added place, chosen []ref) {
	switch next := len(chosen); {
	case lane.engine.err != nil:
	case next == len(a.spans):
		a.overlap(lane, chosen)
	case next == int(a.span.In(added.at).plan):
		a.combine(lane, added, append(chosen, added.at.Ref))
	case !slices.ContainsFunc(a.spans, func(plan *spansPlan) bool { return plan.count(lane) == 0 }):
		for _, span := range a.spans[next].appendSpans(nil, lane) {
			a.combine(lane, added, append(chosen, span))
		}
	}
}

// terminate applies the terminators that the event at hand meets.
func (a *agent) terminate(lane place) {
	for _, plan := range a.spans {
		for _, t := range plan.terminators {
			if t.place != noFilter && a.passed[t.place] && a.end(lane, t, rows.Arriving) {
				break
			}
		}
	}
}

// end ends the spans that a terminator chooses, and reports whether there were any.
func (a *agent) end(lane place, t *terminator, cause row) bool {
	var space [4]ref
	chosen := slices.DeleteFunc(t.plan.appendSpans(space[:0], lane), func(span ref) bool {
		f := a.frame.in(lane)
		f.rows[0] = cause
		f.rows[1] = a.spanAt(lane.unit, span).initiator
		return !t.when.Passes(f)
	})
	clear(a.frame.rows)
	switch {
	case len(chosen) == 0:
		return false
	case t.Ends == ir.EndOldest:
		chosen = chosen[:1]
	case t.Ends == ir.EndNewest:
		chosen = chosen[len(chosen)-1:]
	}
	a.blame(lane.unit, t.Filter)
	for _, span := range chosen {
		a.endSpan(lane.placeOf(span), t.Discards)
	}
	a.blame(lane.unit, nil)
	return true
}

func (a *agent) expire(span place) {
	state := a.span.In(span.at)
	a.endSpan(span, a.spans[state.plan].ExpiryDiscards)
	a.tidy(span.placeOf(state.lane))
}

func (a *agent) endSpan(span place, discards bool) {
	state := a.span.In(span.at)
	lane, plan := span.placeOf(state.lane), a.spans[state.plan]
	for next := a.lane.In(lane.at).overlaps.First; state.overlaps > 0; next = a.overlapLinks.Next(&lane.Arena, next) {
		if overlap := lane.placeOf(next); a.spansIn(overlap)[plan.index] == span.at.Ref {
			a.closeOverlap(overlap, discards)
		}
	}
	a.spanExpiry.cancel(span)
	if state.marked && plan.holdsOpen() {
		span.engine.open--
	}
	if !state.copied {
		a.lane.In(lane.at).begun--
	}
	a.spanLinks.Remove(&span.Arena, plan.open.In(lane.at), span.at.Ref)
	span.Drop(state.initiator)
	span.Items--
	span.Free(span.at.Ref, a.spanLayout.Words())
}

func (a *agent) transferLane(t *transfer, lane place) {
	for _, clock := range a.laneClocks {
		clock.timer.transfer(t, lane)
	}
	bySerial := map[uint64]ref{}
	for _, plan := range a.spans {
		spans := plan.appendSpans(nil, lane)
		event.Slice(t.Codec, &spans, func(span *ref) {
			a.transferSpan(t, lane, plan, span)
			bySerial[a.spanAt(t.unit, *span).serial] = *span
		})
	}
	overlaps := slices.Collect(a.overlapLinks.All(&lane.Arena, &a.lane.In(lane.at).overlaps))
	event.Slice(t.Codec, &overlaps, func(overlap *ref) { a.transferOverlap(t, lane, overlap, bySerial) })
}

func (a *agent) transferSpan(t *transfer, lane place, plan *spansPlan, span *ref) {
	state := spanState{plan: uint16(plan.index)}
	if !t.Loading() {
		state = *a.spanAt(t.unit, *span)
	}
	event.Int(t.Codec, &state.serial)
	event.Int(t.Codec, &state.start)
	state.initiator = t.passingRow(state.initiator)
	t.Bool(&state.copied)
	t.Bool(&state.marked)
	if t.Loading() {
		*span = a.addSpan(lane, state).at.Ref
	}
	a.spanExpiry.transfer(t, lane.placeOf(*span))
}
