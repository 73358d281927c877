package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// windowParts is the layout of overlaps and windows. An overlap is the time during which some spans are all open.
// It is one window, or a sliding series of them.
type windowParts struct {
	overlapLayout arena.Layout
	overlapPart   arena.Part[overlapState]
	overlapLinks  arena.Linkage
	overlapSpans  int // the offset of a ref for each plan
	slide         *timer

	windowLayout *arena.Layout
	window       arena.Part[agentWindow]
	windowLinks  arena.Linkage
	windowExpiry *timer
}

type overlapState struct {
	lane    ref
	windows arena.List
}

type agentWindow struct {
	start   int64
	overlap ref
}

func (a *agent) compileWindows(c *compiler) {
	a.overlapPart = arena.Reserve[overlapState](&a.overlapLayout)
	a.overlapLinks = arena.ReserveLinks(&a.overlapLayout)
	a.overlapSpans = arena.ReserveItems[ref](&a.overlapLayout, len(a.Spans))
	a.windowLayout = &arena.Layout{}
	a.window = arena.Reserve[agentWindow](a.windowLayout)
	a.windowLinks = arena.ReserveLinks(a.windowLayout)
	if a.Period == 0 {
		return
	}
	a.slide = c.timer(&a.overlapLayout, spanBegins, func(overlap place) {
		a.openWindow(overlap, overlap.now())
		a.slide.set(overlap, overlap.now()+a.Period, true)
	})
	a.windowExpiry = c.timer(a.windowLayout, windowEnds, func(window place) {
		a.closeWindow(window, false)
		a.tellListener(window.engine)
	})
}

func (a *agent) spansIn(overlap place) []ref {
	return arena.Items[ref](overlap.at, a.overlapSpans, len(a.spans))
}

func (a *agent) overlapOf(window place) place { return window.placeOf(a.window.In(window.at).overlap) }

func (a *agent) laneOfWindow(window place) place {
	return window.placeOf(a.overlapPart.In(a.overlapOf(window).at).lane)
}

func (a *agent) eachWindow(lane place, visit func(window place)) {
	for overlap := range a.overlapLinks.All(&lane.Arena, &a.lane.In(lane.at).overlaps) {
		for window := range a.windowLinks.All(&lane.Arena, &a.overlapPart.Of(&lane.Arena, overlap).windows) {
			visit(lane.placeOf(window))
		}
	}
}

func (a *agent) addOverlap(lane place, spans []ref) place {
	overlap := place{lane.unit, lane.New(a.overlapLayout.Words())}
	a.overlapPart.In(overlap.at).lane = lane.at.Ref
	copy(a.spansIn(overlap), spans)
	for _, span := range spans {
		a.spanAt(lane.unit, span).overlaps++
	}
	a.overlapLinks.Push(&lane.Arena, &a.lane.In(lane.at).overlaps, overlap.at.Ref)
	return overlap
}

// overlap opens the windows of some spans, which began in the past if they are copies.
func (a *agent) overlap(lane place, spans []ref) {
	overlap, start := a.addOverlap(lane, spans), event.MinTime
	for _, span := range spans {
		start = max(start, a.spanAt(lane.unit, span).start)
	}
	if a.Period == 0 {
		a.openWindow(overlap, start)
		return
	}
	now := lane.now()
	for start = max(start, nextOnGrid(now-a.Duration, start, a.Period)); start <= now; start += a.Period {
		a.openWindow(overlap, start)
	}
	a.slide.set(overlap, start, true)
}

func (a *agent) closeOverlap(overlap place, discards bool) {
	state := a.overlapPart.In(overlap.at)
	for state.windows.Len > 0 {
		a.closeWindow(overlap.placeOf(state.windows.First), discards)
	}
	a.slide.cancel(overlap)
	for _, span := range a.spansIn(overlap) {
		a.spanAt(overlap.unit, span).overlaps--
	}
	a.overlapLinks.Remove(&overlap.Arena, &a.lane.Of(&overlap.Arena, state.lane).overlaps, overlap.at.Ref)
	overlap.Free(overlap.at.Ref, a.overlapLayout.Words())
}

func (a *agent) addWindow(overlap place, start int64) place {
	window := place{overlap.unit, overlap.New(a.windowLayout.Words())}
	*a.window.In(window.at) = agentWindow{start, overlap.at.Ref}
	a.windowLinks.Push(&overlap.Arena, &a.overlapPart.In(overlap.at).windows, window.at.Ref)
	overlap.Items++
	return window
}

func (a *agent) openWindow(overlap place, start int64) {
	window := a.addWindow(overlap, start)
	if window.trace != nil {
		a.traceOpening(overlap, window)
	}
	if a.Period > 0 {
		a.windowExpiry.set(window, start+a.Duration, true)
	}
	if a.isFinishing(window) {
		window.engine.open++
	}
	window.fits(a.statement, 0)
}

func (a *agent) closeWindow(window place, discards bool) {
	if window.trace != nil {
		a.traceClosing(window)
	}
	if a.Deferred && !discards {
		a.evaluateAll(window)
	}
	a.freeSegments(window)
	a.windowExpiry.cancel(window)
	if a.isFinishing(window) {
		window.engine.open--
	}
	a.windowLinks.Remove(&window.Arena, &a.overlapPart.In(a.overlapOf(window).at).windows, window.at.Ref)
	window.Items--
	window.Free(window.at.Ref, a.windowLayout.Words())
}

func (a *agent) evaluateAll(window place) {
	if a.segments.members.Len(window.at) == 0 {
		a.segmentOf(window, a.segments.none())
	}
	for segment := range a.segments.members.All(&window.Arena, window.at) {
		if !*a.spent.In(segment) {
			a.evaluate(window, place{window.unit, segment})
		}
	}
}

// segmentOf returns what a local key has gathered in a window. If the key lacks parts, its
// segment gathers for the keys that are yet to come, which start as its copies.
func (a *agent) segmentOf(window place, key partialKey) place {
	segment, added := a.segments.ensure(window, key)
	if !added {
		return segment
	}
	if ancestors := a.segments.ancestors(window, key); ancestors != nil {
		*a.spent.In(segment.at) = *a.spent.In(ancestors[0].at)
		a.body.copy(segment, ancestors[0])
	}
	return segment
}

// take gives the event at hand to the segments of its local key.
func (a *agent) take(window place, key partialKey) {
	if a.Kind == ir.AgentEach {
		a.focus(window, record{})
		for _, operand := range a.fills {
			a.frame.rows[operand] = rows.Arriving
		}
		a.derive()
		clear(a.frame.rows)
		return
	}
	own := a.segmentOf(window, key)
	if len(a.fills) == 0 {
		return
	}
	a.reachedSegments = a.segments.appendReached(a.reachedSegments[:0], window, own.at, key)
	for _, reached := range a.reachedSegments {
		if segment := window.placeOf(reached); !*a.spent.In(segment.at) {
			a.add(window, segment)
		}
	}
}

func (a *agent) add(window, segment place) {
	isPossible := a.body.add(segment)
	if window.trace != nil {
		a.traceAdding(window, segment)
	}
	isOver := !isPossible || !a.Deferred && a.evaluate(window, segment) && a.Single
	// Where keys have heirs, an empty segment can differ from a new one.
	switch {
	case isOver:
		a.body.free(segment)
		*a.spent.In(segment.at) = true
	case !a.Deferred && a.segments.names == nil && a.body.idle(segment):
		a.removeSegment(segment)
	}
}

func (a *agent) removeSegment(segment place) {
	a.body.free(segment)
	*a.spent.In(segment.at) = false
	a.segments.remove(segment)
}

func (a *agent) freeSegments(window place) {
	members := a.segments.members
	for first := members.First(window.at); first != 0; first = members.First(window.at) {
		a.removeSegment(window.placeOf(first))
	}
}

func (a *agent) evaluate(window, segment place) bool {
	a.focus(window, segment.at)
	return a.body.evaluate(segment)
}

// focus points the agent's expressions at a segment. One that has heirs leaves the detections to them.
func (a *agent) focus(window place, segment record) {
	a.frame.in(window).group = segment
	a.silent = segment.Exists() && a.segments.hasHeirs(place{window.unit, segment})
	if a.lanes != nil {
		a.finishing = a.isFinishing(window)
		a.silent = a.silent || a.lanes.names != nil && a.lanes.hasHeirs(a.laneOfWindow(window))
	}
}

func (a *agent) transferOverlap(t *transfer, lane place, overlap *ref, spanWith map[uint64]ref) {
	spans := make([]ref, len(a.spans))
	for i := range spans {
		var serial uint64
		if !t.Loading() {
			serial = a.spanAt(t.unit, a.spansIn(lane.placeOf(*overlap))[i]).serial
		}
		event.Int(t.Codec, &serial)
		spans[i] = spanWith[serial]
		t.check(spans[i] != 0)
	}
	if t.Loading() {
		*overlap = a.addOverlap(lane, spans).at.Ref
	}
	p := lane.placeOf(*overlap)
	a.slide.transfer(t, p)
	windows := slices.Collect(a.windowLinks.All(&p.Arena, &a.overlapPart.In(p.at).windows))
	event.Slice(t.Codec, &windows, func(at *ref) {
		if t.Loading() {
			*at = a.addWindow(p, 0).at.Ref
		}
		window := p.placeOf(*at)
		event.Int(t.Codec, &a.window.In(window.at).start)
		a.windowExpiry.transfer(t, window)
		a.transferSegments(t, window)
	})
}

func (a *agent) transferSegments(t *transfer, window place) {
	a.segments.transfer(t, window, func(segment place) {
		spent := a.spent.In(segment.at)
		t.Bool(spent)
		if !*spent {
			a.body.transfer(t, segment)
		}
	})
}

// absence is the body of a segment that no operand has reached.
type absence struct{ agent *agent }

func (absence) add(place) bool             { return false }
func (absence) tag(place, int) event.Value { return event.Null }
func (absence) idle(place) bool            { return false }
func (absence) copy(_, _ place)            {}
func (absence) free(place)                 {}
func (absence) transfer(*transfer, place)  {}

func (b absence) evaluate(place) bool {
	b.agent.derive()
	return true
}

// eventLists are some lists of events in each segment. Those that are not used stay empty.
type eventLists struct {
	offset, count int
	used          []bool
}

func newEventLists(segment *arena.Layout, used []bool) eventLists {
	lists := eventLists{arena.ReserveItems[rows.Queue](segment, len(used)), len(used), used}
	for i := range used {
		if used[i] {
			segment.LeadsOn(lists.offset+i*arena.WordsOf[rows.Queue]()*arena.WordSize, rows.QueueLayout)
		}
	}
	return lists
}

func (e eventLists) in(p place) []rows.Queue { return arena.Items[rows.Queue](p.at, e.offset, e.count) }

func (e eventLists) areEmpty(p place) bool {
	return !slices.ContainsFunc(e.in(p), func(q rows.Queue) bool { return q.Len() > 0 })
}

func (e eventLists) copy(to, from place) {
	for i := range e.count {
		for _, r := range e.in(from)[i].Rows(&from.Heap) {
			e.in(to)[i].Add(&to.Heap, r)
		}
	}
}

func (e eventLists) free(p place) {
	for i := range e.count {
		e.in(p)[i].Empty(&p.Heap)
	}
}

func (e eventLists) transfer(t *transfer, p place) {
	for i := range t.Len(e.count) {
		t.queue(&e.in(p)[i], nil)
	}
}
