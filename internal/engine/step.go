package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// step is the work that one event, or the timers of one instant, cause directly. Each statement has one turn in it.
type step struct {
	id    uint64
	cause event.Stamp
	event *event.Event // that is arriving
	// lent is set if the caller owns the event. A copy is then made once, if a value needs one.
	lent   bool
	copied *event.Event
	// unshared is the latest inserted event, as long as only the queue has it. Once it has been handled, it is the spare.
	unshared, spare *event.Event

	starting bool
	// waking is a start at an instant that has passed, so its rows go nowhere.
	waking bool
	// finishing is set if the cause is a finishing row.
	finishing bool
	// preloading fills a new partition from a named window, or a statement from its backlog, which gives no rows.
	preloading bool
	// filling is such a run over a backlog, whose faults are not reported.
	filling bool
	// reachesBody is set if the event concerns the current statement itself, not only its context.
	reachesBody bool
	// alone is set while the only filter that an event has passed in a statement is heard.
	alone bool
	// dropped is set once the event has reached a statement that withholds it from later ones.
	dropped bool
	// class is that of the timer that is firing.
	class timerClass
	// awaitedAt is the last instant at which a timer fired that does not recur.
	awaitedAt int64

	heard []heard
	early []heard // the waiters of the statements that test early, and have yet to have their turn
	rows  []emission
	// delivery gathers what the keys of a statement give a listener as one.
	delivery delivery

	// Changes to named windows wait until each statement has seen the cause.
	storeWork  []storeWork
	responding int    // one more than the turn of the statement whose store work is running
	storeRound uint64 // counts such runs
	storeDepth int
	storeRows  int // rows emitted by that work
	// storePartition is as that work has it.
	storePartition string
	scope          ref // of the named window whose insert patterns are hearing

	detection ir.Detection
	// Scratch space.
	blank event.Event
	terms [12]float64
}

type arrival uint8

const (
	sent arrival = iota
	imported
	inserted
)

func (e *Engine) begin(cause *event.Stamp) {
	e.step.id++
	e.step.cause = *cause
	e.step.class = noTimer
	e.step.finishing = false
}

// whole returns the arriving event in a form that outlasts the step.
func (s *step) whole() *event.Event {
	if !s.lent {
		s.unshared = nil
		return s.event
	}
	if s.copied == nil {
		s.copied = s.event.Clone()
	}
	return s.copied
}

// newEvent is event.New, without an allocation if there is a spare.
func (s *step) newEvent(schema *event.Schema) *event.Event {
	ev := s.spare
	if ev == nil || ev.Schema != schema {
		return event.New(schema)
	}
	s.spare = nil
	clear(ev.Fields)
	ev.Stamp = event.Stamp{}
	return ev
}

// handle gives one event to every statement that waits for it, in rank order.
func (e *Engine) handle(ev *event.Event, how arrival) {
	if how != imported && e.options.Born != nil {
		e.options.Born(ev)
	}
	if sifted := e.program.filters.sift(ev); len(sifted) > 0 || e.retirement != nil {
		e.runStep(ev, how, sifted)
	}
}

// runStep takes the filters that sifting has left.
func (e *Engine) runStep(ev *event.Event, how arrival, matched []*filter) {
	e.begin(&ev.Stamp)
	if r := e.retirement; r != nil && r.queued[ev] {
		e.step.finishing = true
		delete(r.queued, ev)
	}
	e.arrive(ev, how)
	if how == imported && e.options.Takes != nil {
		matched = slices.DeleteFunc(matched, func(f *filter) bool { return !e.options.Takes(f.statement.Unit) })
	}
	if e.program.rewrites {
		matched = e.rewrite(matched)
	}
	if filters := &e.program.filters; !filters.byType[ev.Schema.ID].settled {
		matched = filters.confirm(e, matched)
	}
	if how == imported || e.options.Shards > 1 {
		matched = e.ownFilters(matched, how)
	}
	e.dispatch(matched)
	e.endStep()
}

func (e *Engine) arrive(ev *event.Event, how arrival) {
	e.step.event = ev
	e.step.lent = how != inserted
	if e.step.copied != nil {
		e.step.copied = nil
	}
}

// ownFilters leaves out the filters for which another engine has the event.
func (e *Engine) ownFilters(filters []*filter, how arrival) []*filter {
	return slices.DeleteFunc(filters, func(f *filter) bool {
		s := f.statement
		if s.sharding != nil {
			return s.sharding.shard(e.step.event, e.options.Shards) != e.options.Shard
		}
		return how == imported && s.Unit.Stateless
	})
}

// dispatch takes the filters whose fixed conditions the arriving event meets.
func (e *Engine) dispatch(matched []*filter) {
	if e.program.testsEarly {
		e.testEarly(matched)
	}
	for len(matched) > 0 && e.err == nil {
		s := matched[0].statement
		own := 1
		for own < len(matched) && matched[own].statement == s {
			own++
		}
		u := e.units[matched[0].unit]
		u.takeTurn(s, matched[:own])
		u.finish(s)
		matched = matched[own:]
		if e.step.dropped {
			matched = e.afterDrop(matched)
		}
	}
}

// testEarly has filters see variables and stores as they were before the event.
func (e *Engine) testEarly(matched []*filter) {
	e.step.early = e.step.early[:0]
	for _, f := range matched {
		u := e.units[f.unit]
		if f.statement.testsEarly && !u.dormant {
			u.kept = rows.None
			e.step.early = f.collect(u.top(f.statement), e.step.early)
		}
	}
}

func (u *unit) takeTurn(s *statement, filters []*filter) {
	if u.dormant {
		u.setAside(s)
		return
	}
	u.origin = rows.Arriving
	u.kept = rows.None
	p, first := place{u, u.of(s).root}, filters[0]
	isPlain := first.plain && len(filters) == 1
	if s.keys != nil {
		p.at = s.keys.find(p, filters)
		if !p.at.Exists() {
			s.agent.passOver(u)
			return
		}
		if !isPlain || !first.fills {
			u.touched = append(u.touched, p.at.Ref)
		}
	}
	switch {
	case isPlain:
		u.step.alone = true
		first.hear(p)
		u.step.alone = false
	case s.agent != nil:
		s.agent.handle(p, filters)
	case s.testsEarly:
		u.notify(u.step.takeEarly(s))
	case s.levels != nil:
		s.handleInContext(p, filters)
	default:
		u.tell(p, filters)
	}
}

func (s *step) takeEarly(of *statement) []heard {
	first := slices.IndexFunc(s.early, func(h heard) bool { return h.filter.statement == of })
	if first < 0 {
		return nil
	}
	return prefix(s.early[first:], func(h heard) bool { return h.filter.statement == of })
}

// handleInContext goes from the outermost level inwards, so that a partition
// sees the event that opens it but not the one that closes it, which may open the next.
func (s *statement) handleInContext(top place, filters []*filter) {
	top.step.reachesBody = filters[len(filters)-1].level == len(s.levels)
	for len(filters) > 0 {
		phase := prefix(filters, func(f *filter) bool { return f.phase() == filters[0].phase() })
		filters = filters[len(phase):]
		top.tell(top, phase)
	}
}

// prefix returns the items up to the first that fails a test.
func prefix[T any](items []T, test func(T) bool) []T {
	for i, item := range items {
		if !test(item) {
			return items[:i]
		}
	}
	return items
}

// finish ends a statement's turn in a step, and sends its rows on.
func (u *unit) finish(s *statement) {
	e := u.engine
	if s.join != nil && len(s.join.pending) > 0 {
		s.join.runPending(u)
	}
	if len(u.touched) > 0 && e.err == nil && !u.dormant {
		s.keys.freeIdle(u)
	}
	if len(e.step.rows) > 0 || e.step.delivery.gathering {
		u.sendRows(s)
	}
	if u.finishers != nil {
		u.finishers = nil
	}
	u.changes.any = u.changes.any || !s.isLookup
	if u.NeedsSweep() {
		u.sweepSoon()
	}
	if u.mayBeFull() || e.err != nil {
		u.fits(s, 0)
		e.contain()
	}
}

func (u *unit) sweepSoon() {
	if !u.plan.Shares {
		u.Sweep()
	}
	// Rows of a store are still in use after the turn.
	if (u.plan.Shares || u.Sparse()) && !u.unswept {
		u.unswept = true
		u.engine.untidy = append(u.engine.untidy, u)
	}
}

// endStep does what has waited until each statement has had its turn.
func (e *Engine) endStep() {
	if len(e.step.storeWork)+len(e.untidy)+len(e.stopping) > 0 {
		e.tidy()
	}
}

func (e *Engine) tidy() {
	e.runStoreWork()
	e.freeStopped()
	for _, u := range e.untidy {
		u.unswept = false
		u.freeEndedScopes()
		u.Sweep()
		if u.Sparse() && e.err == nil && e.checkpoint == nil && u.trace == nil {
			u.compact()
		}
	}
	e.untidy = e.untidy[:0]
}

// rowStamp returns a stamp for a row that a statement makes for its own use in this step.
func (u *unit) rowStamp(s *statement) event.Stamp {
	if u.step.class == noTimer || s.keys == nil {
		return u.step.cause
	}
	return u.step.cause.Child(event.Hop{Step: s.Rank, Class: byte(u.step.class), Origin: u.stampOf(u.origin)})
}
