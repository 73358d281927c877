package engine

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// result is a statement's row before it has its stamp.
type result struct {
	*event.Event
	order []event.Value // its order by keys
	// origin is the event that it was computed from, and group the record of its group. Both last for the turn.
	origin row
	group  ref
	// finishing is set if it holds one of its statement's finishers.
	finishing bool
	grounds   *Grounds
}

// emission is a row on its way out of a statement.
type emission struct {
	event     *event.Event
	publishAs string
	into      *ir.Target
	origin    row
	scope     ref // of the partition that has given it
	place     *ir.Place
	grounds   *Grounds
	class     timerClass
	remove    bool
	finishing bool
}

// deliver hands over one delivery of a partition's rows.
func (s *statement) deliver(p place, entered, left []result) {
	if len(entered)+len(left) == 0 || p.step.preloading {
		return
	}
	if p.engine.options.Listen != nil || s.capture != nil {
		s.tellListener(p.unit, entered, left)
	}
	if len(entered) > 0 {
		s.send(p, entered, ir.InsertStream)
	}
	if len(left) > 0 {
		s.send(p, left, ir.RemoveStream)
	}
}

func (s *statement) outlets() (published ir.RowStreams, into *ir.Target) {
	if s.Select == nil {
		return ir.BothStreams, nil
	}
	return s.Select.Streams, s.Select.Into
}

func (s *statement) send(p place, results []result, own ir.RowStreams) {
	streams, into := s.outlets()
	out := emission{origin: p.origin, class: p.step.class, remove: streams == ir.BothStreams && own == ir.RemoveStream}
	if s.Published && (streams == own || streams == ir.BothStreams) {
		out.publishAs = s.Type
	}
	if into != nil && (into.Streams == own || into.Streams == ir.BothStreams) {
		out.into = into
	}
	if out.publishAs == "" && out.into == nil {
		return
	}
	out.scope = s.scopeOf(p)
	finishing := s.isFinishing(p)
	for i := range results {
		r := &results[i]
		out.event = r.Event
		out.grounds = r.grounds
		out.finishing = finishing || r.finishing
		if out.class == windowTimer && s.Context == nil {
			out.origin = r.origin
		}
		if s.placesRows(p.engine) {
			out.place = p.placeOfRow(r)
		}
		p.step.rows = append(p.step.rows, out)
	}
}

// delivery is what the keys of one window have let go at an instant. A listener gets it as one, as from a window that is not split.
type delivery struct {
	gathering     bool
	entered, left []result
}

func (s *statement) tellListener(u *unit, entered, left []result) {
	switch streams, _ := s.outlets(); streams {
	case ir.InsertStream:
		left = nil
	case ir.RemoveStream:
		entered, left = left, nil
	}
	d := &u.step.delivery
	switch {
	case s.capture != nil:
		s.capture.rows = append(s.capture.rows, eventsOf(entered)...)
	case len(entered)+len(left) == 0 || u.step.starting:
	case u.step.class == windowTimer && s.hasSplitWindow():
		*d = delivery{true, append(d.entered, entered...), append(d.left, left...)}
	default:
		u.engine.options.Listen(s.Statement, eventsOf(entered), eventsOf(left))
	}
}

// hasSplitWindow reports whether the statement's keys each have a part of what is written as one window.
func (s *statement) hasSplitWindow() bool {
	isOne := func(stream *ir.Stream) bool { return stream.Windows != nil && stream.Windows.GroupBy == nil }
	return s.keys != nil && s.Context == nil && (len(s.Streams) > 1 || slices.ContainsFunc(s.Streams, isOne))
}

func (u *unit) inOrderOfOrigin(results []result) []result {
	slices.SortStableFunc(results, func(a, b result) int { return u.compareOrigins(a.origin, b.origin) })
	return results
}

func (u *unit) compareOrigins(a, b row) int {
	if a == b {
		return 0
	}
	first, second := u.stampOf(a), u.stampOf(b)
	return first.Compare(&second)
}

func eventsOf(results []result) []*event.Event {
	var events []*event.Event
	for _, r := range results {
		events = append(events, r.Event)
	}
	return events
}

// sendRows stamps the rows of a statement's turn, and publishes or inserts them.
func (u *unit) sendRows(s *statement) {
	step := u.step
	if d := step.delivery; d.gathering {
		step.delivery = delivery{}
		u.engine.options.Listen(s.Statement, eventsOf(u.inOrderOfOrigin(d.entered)), eventsOf(u.inOrderOfOrigin(d.left)))
	}
	// The rows of a turn that was cut short may be wrong.
	if u.mayBeFull() {
		u.fits(s, 0)
	}
	if len(step.rows) > 0 && u.engine.err == nil && !u.dormant {
		u.stampAndEmit(s, step.rows)
	}
	clear(step.rows)
	step.rows = step.rows[:0]
}

func (u *unit) stampAndEmit(s *statement, all []emission) {
	// One timer step holds the rows of many keys. Ordering them by where they
	// came from gives each a place that does not depend on the other keys.
	byOrigin := s.NumbersByOrigin() && all[0].class != noTimer
	compare := func(a, b emission) int {
		if s.StaysInPartition {
			return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(s.tenant.nameOf(u, a.scope), s.tenant.nameOf(u, b.scope)))
		}
		return cmp.Or(cmp.Compare(a.class, b.class), u.compareOrigins(a.origin, b.origin))
	}
	if byOrigin && len(all) > 1 {
		slices.SortStableFunc(all, compare)
	}
	hop := event.Hop{Step: s.turn(u.step)}
	if u.step.responding > 0 {
		hop = u.respond(s, len(all))
	}
	for i := range all {
		out := &all[i]
		if byOrigin && (i == 0 || compare(all[i-1], *out) != 0) {
			hop.Class = byte(out.class)
			hop.Origin = u.originOf(s, out)
			hop.Index = 0
		}
		out.event.Stamp = u.step.cause.Child(hop)
		hop.Index++
		u.engine.complete(out.event, inserted)
		if u.trace != nil {
			u.trace.Made(s.Statement, out.event, out.grounds)
		}
		u.emit(s, out)
	}
}

func (u *unit) originOf(s *statement, out *emission) event.Stamp {
	if s.StaysInPartition {
		return partitionOrigin(s.tenant.nameOf(u, out.scope))
	}
	return u.stampOf(out.origin)
}

// respond returns the hop to the first of some rows that follow from store work.
func (u *unit) respond(s *statement, count int) event.Hop {
	step, own := u.step, u.of(s)
	if own.respondedIn != step.storeRound {
		own.respondedIn = step.storeRound
		own.responses = 0
	}
	hop := event.Hop{Step: ir.StoreSteps + step.responding - 1, Class: event.Response, Place: step.storeRows, Responder: s.Rank, Index: own.responses}
	if step.storePartition != "" {
		hop.Class = event.KeyedResponse
		hop.Origin = partitionOrigin(step.storePartition)
	}
	step.storeRows += count
	own.responses += count
	return hop
}

func (u *unit) emit(s *statement, out *emission) {
	e := u.engine
	released := e.step.cause.Site == releaseSite
	if released && !s.answersRelease(u) {
		return
	}
	out.finishing = out.finishing || released || e.step.finishing && s.Unit.Stateless
	// Esper attaches listeners after it has started the statements, so their first rows are never seen.
	if out.publishAs != "" && e.options.Detected != nil && !e.step.starting && e.retirement.publishes(out) {
		e.step.detection = ir.Detection{Statement: s.Statement, Type: out.publishAs, Row: out.event, Remove: out.remove, Place: out.place, Program: e.program.Program}
		e.options.Detected(&e.step.detection)
	}
	switch {
	case out.into == nil:
	case out.into.Store != nil:
		if out.scope != 0 {
			s.tenant.scopes.point(u, u.At(out.scope))
		}
		e.program.stores[out.into.Store.ID].insert(u, s, out.event)
	case e.step.waking:
	case out.event.Stamp.Depth > MaxDepth:
		u.fault(s, fmt.Errorf("a chain of inserts is longer than %d, and was cut here; do rules feed each other without end?", MaxDepth))
	case !u.spreadsTooFar(s, &out.event.Stamp):
		e.queue.push(out.event)
		if s.buildsRows() && out.publishAs == "" && e.options.Listen == nil {
			e.step.unshared = out.event
		}
		if out.finishing && e.retirement != nil {
			e.retirement.queued[out.event] = true
		}
		u.fitsQueue(s, e.queue.len(), "the queue of events inserted by")
	}
}

// buildsRows reports whether the statement's rows share their fields with no other event.
func (s *statement) buildsRows() bool { return s.selector != nil && s.selector.projection.whole == nil }
