package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// limiter is an output clause. This file decides when it releases rows, and output_rows.go which.
type limiter struct {
	*ir.Output
	selector                                 *selector
	period, events, afterPeriod, afterEvents eval
	when, endWhen                            test
	then, endThen                            []assignment

	// perGroup is set if each group has its own interval.
	perGroup bool
	// readsLate has `output all` and `output last` hold events, and compute their rows at the release.
	readsLate    bool
	periodVaries bool
	calendar     calendar
	singly       bool // a change of one row needs no lists

	state  arena.Part[limiterState]
	timer  *timer
	groups *arena.Family
	group  arena.Part[heldGroup]

	// foreseenKey, if set, is the key of a held row's group.
	foreseenKey keyFunc

	// Scratch space.
	passing []changedGroup
	taken   change
}

type limiterState struct {
	reference int64 // a time on the grid of outputs; if each group has its own, when to forget rested groups
	counts    [ir.CountLastOutput]int64
	lastAt    int64 // event.NoMark before the first release

	// Until `output after` is met, rows are dropped.
	openAt, eventsSeen int64
	suppressing        bool

	// begun is set if this interval has had its rows under `output first`, or has its remove rows under `output all`.
	begun bool
	// changes are yet to be applied. Each is the entering tuples and then the leaving ones, as keepTuple gives them.
	changes rows.Queue
	results heldResults
}

func (c *compiler) limiter(s *selector) *limiter {
	o, leaf := s.Output, c.statement.leaf
	l := &limiter{
		Output: o, selector: s, period: c.Expr(o.Period), events: c.Expr(o.Events), afterPeriod: c.Expr(o.AfterPeriod), afterEvents: c.Expr(o.AfterEvents),
		when: c.Test(o.When), endWhen: c.Test(o.EndWhen), then: c.assignments(o.Then), endThen: c.assignments(o.EndThen),
		perGroup: o.Mode == ir.OutputFirst && s.GroupBy != nil, readsLate: s.mustReadLate(), periodVaries: o.Period.HasOp(ir.OpVariable),
		state: arena.Reserve[limiterState](leaf), groups: arena.NewFamily(leaf, 1),
	}
	l.group = arena.Reserve[heldGroup](l.groups.Layout)
	l.timer = c.timer(leaf, outputTimer, l.fire)
	l.calendar = c.calendar(o.Period)
	if s.grouping != nil && s.width == 1 && s.IntoTable == nil && canForesee(s.GroupBy) {
		l.foreseenKey = c.quiet().key(s.GroupBy)
	}
	if s.GroupBy != nil && (o.Mode == ir.OutputLast || o.Mode == ir.OutputAll) {
		c.expect(c.firstStream(), l.groups, nil, s.GroupBy, isTextKey(s.GroupBy))
	}
	if o.When.HasOp(ir.OpVariable) {
		c.statement.unit.program.watchesVariables = true
	}
	return l
}

func (l *limiter) start(p place) {
	state := l.state.In(p.at)
	state.lastAt = event.NoMark
	state.suppressing = l.afterPeriod != nil || l.afterEvents != nil
	state.openAt = p.now() + l.afterPeriod.Long(p.over(rows.None), 0)
	readsTable := func(stream *ir.Stream) bool { return stream.Store != nil && stream.Store.IsTable() }
	if slices.ContainsFunc(l.selector.statement.Streams, readsTable) {
		l.startTimer(p)
	}
}

func (l *limiter) startTimer(p place) {
	if !l.timer.isSet(p) && !l.perGroup {
		l.state.In(p.at).reference = p.now()
		l.schedule(p)
	}
}

func (l *limiter) schedule(p place) {
	switch {
	case l.Cron != nil:
		l.timer.set(p, nextCron(l.Cron, p.now()), true)
	case l.calendar != nil:
		l.timer.set(p, p.nextOnCalendar(p.now(), l.state.In(p.at).reference, l.calendar(p.over(rows.None))), true)
	case l.period != nil:
		period := max(l.period.Long(p.over(rows.None), 1), 1)
		l.timer.set(p, nextOnGrid(p.now(), l.state.In(p.at).reference, period), true)
	}
}

func (l *limiter) fire(p place) {
	l.schedule(p)
	l.endInterval(p)
}

// end releases what `output when terminated` has held back.
func (l *limiter) end(p place) {
	if l.endWhen.Passes(p.over(rows.None)) {
		l.endInterval(p)
		assign(l.endThen, p.over(rows.None))
	}
}

// opens counts events towards `output after`, and reports whether rows may now come out.
func (l *limiter) opens(p place, arrived int) bool {
	state := l.state.In(p.at)
	if state.suppressing {
		state.eventsSeen += int64(arrived)
		state.suppressing = p.now() < state.openAt || state.eventsSeen <= l.afterEvents.Long(p.over(rows.None), -1)
	}
	return !state.suppressing
}

// count notes a change, and ends the interval if that is due.
func (l *limiter) count(p place, entered, left int64) {
	counts := &l.state.In(p.at).counts
	counts[ir.CountInsert] += entered
	counts[ir.CountRemove] += left
	counts[ir.CountInsertTotal] += entered
	counts[ir.CountRemoveTotal] += left
	switch {
	case l.hasFinishingRow(p):
		l.endInterval(p)
	case l.events != nil:
		if max(counts[ir.CountInsert], counts[ir.CountRemove]) >= l.events.Long(p.over(rows.None), 1) {
			l.endInterval(p)
		}
	case l.when != nil:
		l.checkWhen(p)
	case l.periodVaries && l.timer.isSet(p):
		l.schedule(p) // a changed period applies from the next event on
	default:
		l.startTimer(p)
	}
}

// recheckOutputs tests the output conditions that a change of variables may have met.
func (u *unit) recheckOutputs() {
	for _, s := range u.plan.statements {
		if l := s.limiter(); l != nil && !l.perGroup && l.When.HasOp(ir.OpVariable) {
			s.leaves(u, l.checkWhen)
			u.finish(s)
		}
	}
}

func (l *limiter) checkWhen(p place) {
	if l.meetsWhen(p) {
		l.endInterval(p)
	}
}

func (l *limiter) meetsWhen(p place) bool {
	met := l.when(p.over(rows.None))
	if met {
		assign(l.then, p.over(rows.None))
	}
	return met
}

func (l *limiter) noteRelease(p place) {
	state := l.state.In(p.at)
	state.counts[ir.CountInsert] = 0
	state.counts[ir.CountRemove] = 0
	state.lastAt = p.now()
}

func (l *limiter) endInterval(p place) {
	l.noteRelease(p)
	if l.opens(p, 0) {
		l.release(p)
	}
}

func (l *limiter) counter(p place, which int) event.Value {
	switch state := l.state.In(p.at); {
	case which != ir.CountLastOutput:
		return event.Long(state.counts[which])
	case state.lastAt == event.NoMark:
		return event.Null
	default:
		return event.Long(state.lastAt)
	}
}

func (l *limiter) free(p place) {
	state := l.state.In(p.at)
	l.timer.cancel(p)
	state.changes.Empty(&p.Heap)
	state.results.take(p.unit)
	l.forgetGroups(p)
}

func (l *limiter) transfer(t *transfer, p place) {
	state, shelves := l.state.In(p.at), l.selector.statement.shelves()
	reference := &state.reference
	if t.merger != nil && l.timer != nil && l.timer.isSet(p) { // it stays, with its timer
		reference = new(int64)
	}
	l.timer.transfer(t, p)
	event.Int(t.Codec, reference)
	for i := range state.counts {
		event.Int(t.Codec, &state.counts[i])
	}
	event.Int(t.Codec, &state.lastAt)
	t.Bool(&state.suppressing)
	event.Int(t.Codec, &state.openAt)
	event.Int(t.Codec, &state.eventsSeen)
	t.Bool(&state.begun)
	t.queue(&state.changes, shelves)
	state.results.transfer(t)
	contents := func(at place) { l.group.In(at.at).transfer(t, shelves) }
	if t.merger != nil {
		t.mergeFamily(l.groups, p, contents, l.join)
	} else {
		t.sievedFamily(l.groups, p, isTextKey(l.selector.GroupBy), contents)
	}
	if t.Loading() && l.selector.statement.Unit.Combines {
		l.placeUnplaced(p)
	}
}
