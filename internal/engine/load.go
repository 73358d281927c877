package engine

import (
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// A load's parts wait outside the heap until the last has come. They all have one time, and a deployment
// takes snapshots only between instants. So they are never stored, and are dropped when the clock moves on.
type load struct {
	store *store
	id    string
	time  int64 // of its stamps
	// parts have their rows encoded, which takes about as much room as the file did.
	parts [][]byte
	total int
}

func (l *load) isWhole() bool { return len(l.parts) == l.total }

// takeLoad is Send or Import for a part of a load.
func (e *Engine) takeLoad(ev *event.Event, how arrival) error {
	if ev.Stamp.Time != ir.BeforeStart {
		e.catchUp(&ev.Stamp)
	}
	if e.err != nil {
		return e.err
	}
	if how == sent && e.options.Born != nil {
		e.options.Born(ev)
	}
	source, _ := e.program.LoadedBy(ev.Schema)
	st := e.program.stores[source.ID]
	if st == nil || st.unit.ID == spareUnit {
		return nil // another engine keeps it
	}
	l := e.addPart(st, ev)
	if l == nil || !l.isWhole() || e.units[st.unit.index].dormant {
		return nil
	}
	e.putInForce(l, &ev.Stamp)
	if how == sent {
		e.settle(nil)
	}
	return e.err
}

// addPart returns nil unless the part is the next of its load.
func (e *Engine) addPart(st *store, ev *event.Event) *load {
	id := ev.Fields[ir.LoadID].Str()
	number := int(ev.Fields[ir.LoadPart].Long())
	e.dropLoadsBefore(ev.Stamp.Time)
	i := slices.IndexFunc(e.loads, func(l *load) bool { return l.store == st && l.id == id })
	if i < 0 {
		i = len(e.loads)
		e.loads = append(e.loads, &load{store: st, id: id, time: ev.Stamp.Time, total: int(ev.Fields[ir.LoadParts].Long())})
	}
	l := e.loads[i]
	if number != len(l.parts)+1 || number > l.total {
		return nil
	}
	encoder := event.NewEncoder(nil)
	encoder.Value(&ev.Fields[ir.LoadRows])
	l.parts = append(l.parts, encoder.Bytes())
	return l
}

func (e *Engine) dropLoadsBefore(time int64) {
	e.loads = slices.DeleteFunc(e.loads, func(l *load) bool { return l.time < time })
}

// expireLoads lets go of the loads that can no longer become whole, once the clock is about to move to a mark.
func (e *Engine) expireLoads(mark int64) {
	if e.loads != nil && mark > e.now {
		e.loads = nil
	}
}

// loadFirstRows gives a unit that wakes at the start of time the loads from before that.
func (e *Engine) loadFirstRows(u *unit) {
	for _, l := range slices.Clone(e.loads) {
		if l.store.unit == u.plan && l.time == ir.BeforeStart && l.isWhole() && !u.dormant {
			e.putInForce(l, nil)
		}
	}
}

// putInForce replaces the rows of a store, in one step. A load from before the start gives no rows, and needs no cause.
func (e *Engine) putInForce(l *load, cause *event.Stamp) {
	e.loads = slices.DeleteFunc(e.loads, func(other *load) bool { return other == l })
	now := e.now
	silent := l.time == ir.BeforeStart
	if silent { // engines may start at different times, and no row must tell
		cause = &event.Stamp{Time: ir.BeforeStart}
		e.now = ir.BeforeStart
	}
	e.begin(cause)
	e.step.preloading = silent
	st := l.store
	u := e.units[st.unit.index]
	u.origin = rows.None
	by := st.loader()
	switch {
	case st.mayBeCold(e):
		st.loadCold(u, by, l)
	case st.IsTable():
		st.loadTable(u, by, l)
	case silent && st.Expires():
		u.fault(by, fmt.Errorf("a load from before the first event is left out, since %s has a time window", st.Name))
	default:
		st.loadWindow(u, by, l)
	}
	u.changes.any = true
	u.finish(by)
	e.endStep()
	e.step.preloading = false
	e.now = now
}

// loader returns the statement in whose name the store is loaded.
func (st *store) loader() *statement {
	if st.IsTable() {
		return st.unit.statements[0]
	}
	return st.unit.program.statements[st.Owner.Rank]
}

// eachPart visits the rows of one part after another, for as long as the unit is within its limits.
func (l *load) eachPart(u *unit, visit func([]*event.Event)) {
	st := l.store
	for i, encoded := range l.parts {
		var list event.Value
		event.NewDecoder(encoded, st.unit.program.Schemas).Value(&list)
		l.parts[i] = nil
		var part []*event.Event
		for _, item := range list.Items() {
			if item.Row() != nil {
				part = append(part, item.Row())
			}
		}
		visit(part)
		if !u.check(st.loader(), u.Items, 0, func() string { return "the load of " + st.Name }) {
			return
		}
	}
}

// loadTable keeps the entry of each key that stays, and so its aggregates.
func (st *store) loadTable(u *unit, by *statement, l *load) {
	var old []ref
	stale := map[ref]bool{}
	for _, r := range st.rows.appendAll(st.root(u), nil) {
		entry := st.entryOf(u, r).at.Ref
		old = append(old, entry)
		stale[entry] = true
	}
	l.eachPart(u, func(part []*event.Event) {
		for _, ev := range part {
			r := st.pack(u, ev)
			held := st.rowWith(u, st.key(st.root(u).over(r)))
			switch {
			case held == rows.None:
			case stale[st.entryOf(u, held).at.Ref]:
				delete(stale, st.entryOf(u, held).at.Ref)
			default:
				u.fault(by, fmt.Errorf("a load of the table %s has a second row with the key of %s", st.Name, u.Value(r)))
				continue
			}
			st.replace(u, by, held, r)
		}
		u.Sweep() // no statement is at work, so nothing still uses the rows that were replaced
	})
	for _, entry := range old {
		if stale[entry] {
			st.removeEntry(u.placeOf(entry))
		}
	}
	u.sweepSoon()
}

// loadWindow makes one change of it, which leaves out the rows that can stay as they are.
func (st *store) loadWindow(u *unit, by *statement, l *load) {
	old := st.appendContents(u, nil)
	encoder := event.NewEncoder(nil)
	valuesOf := func(ev *event.Event) []byte {
		encoder.Reset(encoder.Bytes()[:0])
		encoder.Values(new(ev.Visible()))
		return encoder.Bytes()
	}
	alike := map[string][]row{}
	if st.Windows.Ageless() {
		for _, r := range old {
			values := string(valuesOf(u.Borrow(r)))
			alike[values] = append(alike[values], r)
		}
	}
	var in []row
	stays := map[row]bool{}
	l.eachPart(u, func(part []*event.Event) {
		for _, ev := range part {
			values := valuesOf(ev)
			same := alike[string(values)]
			if len(same) == 0 {
				in = append(in, st.pack(u, ev))
				continue
			}
			stays[same[0]] = true
			alike[string(values)] = same[1:]
		}
	})
	if u.engine.err == nil {
		st.changeWindow(u, by, in, slices.DeleteFunc(old, func(r row) bool { return stays[r] }))
	}
	u.sweepSoon()
}

// loadFilters pass every part of a load of the unit's stores.
func (in *inspector) loadFilters(source *ir.Unit) (filters []*filter) {
	for _, schema := range source.Loads() {
		s := in.compiler(source.Statements[0]).statement
		filters = append(filters, &filter{statement: s, schema: schema, passes: func(*frame) bool { return true }})
	}
	return filters
}
