package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// trigger runs a triggered statement for each event of its first stream: a set, a split, or a change to a store.
type trigger struct {
	statement *statement
	store     *store
	probe     *probe
	where     test
	judge     judge
	branches  []branch
	// inPlace is set if no expression could tell that an update has changed the row of a table itself.
	inPlace bool

	// The event at hand: the rows that it has matched, what it does to a named window, and what the statement delivers.
	frame         frame
	matched       []row
	in, out       []row
	entered, left []result
}

type branch struct {
	matched   bool
	contained eval
	when      test
	actions   []action
}

type action struct {
	*ir.Action
	when       test
	projection projection
	assign     []assignment
}

type assignment struct {
	variable *ir.Variable // nil for a slot of the matched row
	slot     int
	value    eval
	// own is set for a variable that each partition of a context has for itself.
	own *ownVariable
}

// The streams that a triggered statement's expressions read.
const (
	triggerStream = iota
	rowStream
	initialStream
)

func (c *compiler) trigger() *trigger {
	s := c.statement
	t := &trigger{statement: s, frame: newFrame(initialStream + 1)}
	where := s.Where
	if len(s.streams) > rowStream {
		t.store = s.streams[rowStream].store
		t.probe = c.probe(t.store.rows, t.store, equalities(rowStream, s.Where.Conjuncts(), anything))
		t.probe.writes = true
		c.noteUse(t.probe)
		if !t.store.batches { // whose rows are not found by the probe
			where = t.probe.rest(where, rowStream)
		}
		if t.probe.table != nil && t.store.IsTable() {
			c.countScanners(t.store, -1) // its stream finds one row at most
		}
	} else if first := s.streams[triggerStream]; first.Schema != nil {
		first.keepAll(c) // a split delivers what no part takes
	}
	t.where = c.Test(where)
	t.judge = c.judge(Tested, s.Where)
	for _, source := range s.Branches {
		compiled := branch{matched: source.Matched, when: c.watched(c.Test(source.When), c.judge(Tested, source.When), t.subject)}
		compiled.contained = c.contained(source.Contained)
		for _, a := range source.Actions {
			compiled.actions = append(compiled.actions, action{a, c.Test(a.When), c.projection(a.Project), c.assignments(a.Assign)})
		}
		t.branches = append(t.branches, compiled)
	}
	t.inPlace = t.store != nil && t.store.IsTable() && t.store.canChangeInPlace(s.Statement)
	return t
}

func (c *compiler) assignments(list []ir.Assignment) (compiled []assignment) {
	for _, a := range list {
		compiled = append(compiled, assignment{a.Variable, a.Slot, c.Expr(a.Value), c.ownVariable(a.Variable)})
	}
	return compiled
}

// assign runs a set list from left to right, so that each part sees those before it.
func assign(list []assignment, f *frame) {
	for _, a := range list {
		value := a.value(f)
		switch {
		case a.variable == nil:
			f.rows[rowStream] = f.With(f.rows[rowStream], a.slot, value)
		case a.own != nil:
			a.own.set(f, value)
		default:
			f.engine.variables[a.variable.ID] = value.Clone()
		}
	}
}

func (t *trigger) consume(p place, in, _ []row) {
	if p.step.preloading {
		return // rows that were already there trigger nothing
	}
	for _, r := range in {
		t.run(p, r)
	}
}

func (t *trigger) run(p place, cause row) {
	f := t.frame.in(p)
	t.statement.focus(p)
	f.rows[triggerStream] = cause
	t.in = t.in[:0]
	t.out = t.out[:0]
	t.entered = t.entered[:0]
	t.left = t.left[:0]
	t.match(f)
	for _, matched := range t.matched {
		t.branch(p, matched)
	}
	if len(t.in)+len(t.out) > 0 {
		t.store.changeWindow(p.unit, t.statement, t.in, t.out)
	}
	t.statement.deliver(p, t.entered, t.left)
}

// match lists the rows that meet the where clause, or None if there are none.
func (t *trigger) match(f *frame) {
	t.matched = t.matched[:0]
	if t.store != nil {
		t.matched = t.store.appendFound(t.matched, t.probe, f)
	}
	count := 0
	for _, candidate := range t.matched {
		f.rows[rowStream] = candidate
		if t.where.Passes(f) {
			t.matched[count] = candidate
			count++
		}
	}
	t.matched = t.matched[:count]
	if count == 0 {
		t.matched = append(t.matched, rows.None)
	}
}

// branch takes the first branch that applies to a matched row, or to none.
func (t *trigger) branch(p place, matched row) {
	f := &t.frame
	f.rows[rowStream] = matched
	f.rows[initialStream] = matched
	var taken, deleted, changed bool
	for i := range t.branches {
		b := &t.branches[i]
		switch {
		case taken && !t.statement.AllBranches || b.matched != (matched != rows.None):
			continue
		case b.contained != nil:
			taken = t.tryEach(p, b) || taken
			continue
		case !b.when.Passes(f):
			continue
		}
		taken = true
		for k := range b.actions {
			if a := &b.actions[k]; a.when.Passes(f) {
				t.act(p, a)
				deleted = deleted || a.Kind == ir.ActionDelete
				changed = changed || a.Kind == ir.ActionUpdate
			}
		}
	}
	switch updated := f.rows[rowStream]; {
	case deleted:
		t.changeStore(p, matched, rows.None)
	case updated != matched:
		t.changeStore(p, matched, updated)
	case changed:
		t.store.file(t.store.entryOf(p.unit, matched), matched)
	case !taken && t.store == nil:
		t.report(&t.entered, f.rows[triggerStream]) // a split delivers what no part takes
	}
}

func (t *trigger) act(p place, a *action) {
	f := &t.frame
	switch a.Kind {
	case ir.ActionSet:
		t.set(p, a)
	case ir.ActionUpdate:
		if t.inPlace && !t.statement.isHeard(p.engine) {
			f.rows[rowStream] = p.changeable(f.rows[rowStream], &p.step.cause)
		} else {
			f.rows[rowStream] = p.Restamped(f.rows[rowStream], &p.step.cause)
		}
		assign(a.assign, f)
	case ir.ActionInsert:
		t.insert(p, a)
	}
}

func (t *trigger) set(p place, a *action) {
	s, e := t.statement, p.engine
	assign(a.assign, &t.frame)
	if e.program.watchesVariables {
		p.addStoreWork(s, storeWork{})
	}
	if !s.isHeard(e) {
		return
	}
	values := event.New(s.Schema)
	for _, one := range a.assign {
		slot, _ := s.Schema.Slot(one.variable.Name)
		values.Fields[slot] = e.variables[one.variable.ID]
		if one.own != nil {
			values.Fields[slot] = one.own.get(&t.frame)
		}
	}
	t.entered = append(t.entered, t.resultOf(values))
}

func (t *trigger) insert(p place, a *action) {
	ev := a.projection.build(&t.frame)
	if t.store != nil && a.Into.Store == t.store.Store {
		t.changeStore(p, rows.None, t.store.pack(p.unit, ev))
		return
	}
	out := emission{event: ev, class: p.step.class, origin: p.origin, into: a.Into, grounds: t.groundsOf(&a.projection)}
	out.scope = t.statement.scopeOf(p)
	out.finishing = t.statement.isFinishing(p) || t.finishes()
	if a.Published {
		out.publishAs = ev.Schema.Name
	}
	p.step.rows = append(p.step.rows, out)
}

// changeStore removes a row, adds one, or both. A table changes at once; a named window after all matched rows.
func (t *trigger) changeStore(p place, old, added row) {
	t.report(&t.entered, added)
	if added != rows.None || t.statement.Merges {
		t.report(&t.left, old)
	} else {
		t.report(&t.entered, old)
	}
	if t.store.IsTable() {
		t.store.replace(p.unit, t.statement, old, added)
		return
	}
	if added != rows.None {
		t.in = append(t.in, added)
	}
	if old != rows.None {
		t.out = append(t.out, old)
	}
}

// report adds a row, unless it is None, to those that the statement delivers.
func (t *trigger) report(to *[]result, r row) {
	if r != rows.None && t.statement.isHeard(t.frame.engine) {
		*to = append(*to, t.resultOf(t.frame.valueOf(r).Row()))
	}
}

// resultOf copies an event, since a row gets a stamp of its own.
func (t *trigger) resultOf(ev *event.Event) result {
	own := &event.Event{Schema: ev.Schema, Fields: ev.Visible(), Stamp: event.Stamp{Time: t.frame.now()}}
	return result{Event: own, finishing: t.finishes(), grounds: t.groundsOf(nil)}
}

// finishes reports whether the event at hand is one of the statement's finishers.
func (t *trigger) finishes() bool { return t.frame.finishers[t.frame.rows[triggerStream]] }
