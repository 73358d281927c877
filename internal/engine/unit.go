package engine

import (
	"cmp"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

type (
	ref    = arena.Ref
	record = arena.Record
	row    = rows.Row
)

// unit is the state of a unit in one engine. Nearly all of it lies in its heap, so dropping that frees it.
type unit struct {
	rows.Heap
	plan   *unitPlan
	engine *Engine
	step   *step
	trace  *trace // nil unless the engine is traced

	dormant     bool
	statements  []statementState
	stores      []storeState
	scopeRoots  []record // by the index of the scopes
	endedScopes []endedScope
	lines       []openLine // by timer site
	awaited     int        // timers that do not recur
	reported    int64      // the bytes that the process has been told of
	isLarge     bool       // its state does not fit in the cache
	changes     changeLog

	// The turn at hand.
	frame     frame
	key       record // of a keyed statement
	touched   []ref  // keys that may have become idle
	origin    row    // the event that began what is happening
	kept      row    // the arriving event, once it has been packed
	faults    int    // so far, which tells whether an evaluation has had one
	finishers map[row]bool
	unswept   bool
}

// statementState is what a statement has outside the heap.
type statementState struct {
	// root has the statement's keys, or else its one partition.
	root    record
	backlog *backlog // nil unless it is dormant and has a span
	// draining is set once what was open in it at the cutover has been marked.
	draining bool
	spread   spread
	// responses counts its rows in one round of store work.
	respondedIn uint64
	responses   int
}

func newUnit(e *Engine, plan *unitPlan) *unit {
	u := &unit{plan: plan, engine: e, step: &e.step, statements: make([]statementState, len(plan.statements))}
	u.frame = frame{unit: u, rows: make([]row, plan.widest)}
	u.clearHeap()
	u.noteSize()
	return u
}

// clearHeap gives the unit the state that it has before it starts. No timer of it may be in the engine's queue.
func (u *unit) clearHeap() {
	u.Heap = rows.NewHeap(u.plan.catalog)
	u.lines = make([]openLine, u.plan.timerSites)
	u.trace = newTrace(u.plan.program.tracer)
	u.awaited = 0
	u.key = record{}
	u.touched = nil
	u.changes = changeLog{whole: true}
	for i, s := range u.plan.statements {
		u.statements[i].root = u.New(s.root.Words())
	}
	u.openScopes()
	u.stores = make([]storeState, len(u.plan.stores))
	for _, st := range u.plan.stores {
		st.open(u)
	}
}

func (u *unit) of(s *statement) *statementState { return &u.statements[s.index] }

// top returns the outermost partition: the record of the key at hand, or the statement's only one.
func (u *unit) top(s *statement) place {
	if s.keys != nil {
		return place{u, u.key}
	}
	return place{u, u.of(s).root}
}

// A place is the record in which an operator finds its state. For most that is a partition's.
type place struct {
	*unit
	at record
}

func (u *unit) placeOf(r ref) place { return place{u, u.At(r)} }

// inner returns the part of the place that begins at an offset.
func (p place) inner(offset int) place { return place{p.unit, p.at.Inner(offset)} }

// keep returns a row that can be held. The arriving event is packed the first time that something wants it.
func (u *unit) keep(r row) row {
	if r != rows.Arriving {
		return r
	}
	if u.kept == rows.None {
		u.kept = u.Pack(u.plan.catalog.Plain, u.step.event)
	}
	return u.kept
}

// stampOf is valid until the end of the turn.
func (u *unit) stampOf(r row) event.Stamp {
	if r <= rows.Arriving {
		return u.step.cause
	}
	return u.Stamp(r)
}

// bareRow packs a stamp alone.
func (u *unit) bareRow(stamp *event.Stamp) row {
	return u.Pack(u.plan.catalog.Plain, &event.Event{Schema: &noFields, Stamp: *stamp})
}

// blank returns an event of nulls, to be packed. It is valid until the next call.
func (u *unit) blank(schema *event.Schema) *event.Event {
	ev := &u.step.blank
	ev.Schema = schema
	ev.Fields = append(ev.Fields[:0], make([]event.Value, len(schema.Fields))...)
	return ev
}

var noFields event.Schema

func (u *unit) now() int64 { return u.engine.now }

func (u *unit) fault(s *statement, err error) {
	e := u.engine
	u.faults++
	if s.capture != nil {
		s.capture.fault = cmp.Or(s.capture.fault, err)
		return
	}
	silent := u.dormant || u.step.filling || e.loading || e.pastCutover()
	if e.options.Faulted != nil && !silent {
		e.options.Faulted(Fault{s.Statement, u.step.cause, err})
	}
}
