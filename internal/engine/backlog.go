package engine

import (
	"slices"

	"insitu/internal/base/event"
)

// A backlog is the latest events of a dormant statement. They go into its windows when it wakes.
//
// Its own state is made only then, from exactly the events of its span. So it does not
// matter how long before that the engine began, which differs from one plan to another.
type backlog struct {
	span   int64
	events queue
}

// openBacklogs gives one to each statement of a dormant unit that has a span.
func (u *unit) openBacklogs() {
	spans := u.engine.options.Spans
	for _, s := range u.plan.statements {
		if u.dormant && s.Rank < len(spans) && spans[s.Rank] > 0 {
			u.of(s).backlog = &backlog{span: spans[s.Rank]}
		}
	}
}

// setAside keeps the arriving event, which has passed a filter of a dormant statement.
func (u *unit) setAside(s *statement) {
	b := u.of(s).backlog
	if b == nil {
		return
	}
	u.trim(b)
	b.events.push(u.step.whole())
	u.count(u.step.whole(), 1)
}

// count adds an event that is kept outside the heap to the unit's items and bytes, or takes it off.
func (u *unit) count(ev *event.Event, sign int) {
	u.Items += sign
	u.Charge(int64(sign) * ev.Footprint())
}

func (u *unit) trim(b *backlog) {
	for !b.events.empty() && b.events.front().Stamp.Time <= u.now()-b.span {
		u.count(b.events.pop(), -1)
	}
}

// fill runs a statement that has just started over its backlog, and gives no rows. It turns the clock back
// for that. No other statement notices, since their timers are all due after the present.
func (u *unit) fill(s *statement) {
	e, b := u.engine, u.of(s).backlog
	if b == nil {
		return
	}
	u.trim(b)
	u.of(s).backlog = nil
	for _, ev := range b.events.items[b.events.head:] {
		u.count(ev, -1)
	}
	present := e.now
	e.step.preloading = true
	e.step.filling = true
	for !b.events.empty() && !u.dormant && e.err == nil {
		ev := b.events.pop()
		e.fireTimers(ev.Stamp.Time)
		e.begin(&ev.Stamp)
		e.arrive(ev, inserted)
		e.dispatch(slices.DeleteFunc(e.program.filters.match(e), func(f *filter) bool { return f.statement != s }))
	}
	e.fireTimers(present)
	e.step.preloading = false
	e.step.filling = false
	e.endStep()
	if u.plan.Combines && !u.dormant { // or else a row that leaves would start it, at one of its homes alone
		u.startReports()
	}
}

func (t *transfer) backlog(s *statement) {
	own := t.unit.of(s)
	if !t.Flag(own.backlog != nil) {
		return
	}
	if t.Loading() {
		own.backlog = &backlog{}
	}
	event.Int(t.Codec, &own.backlog.span)
	own.backlog.events.transfer(t.Codec)
	if t.Loading() {
		for _, ev := range own.backlog.events.items {
			t.unit.count(ev, 1)
		}
	}
}
