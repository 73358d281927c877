package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// join joins each stream to the result of those before it. It collects the streams' changes during a turn, and then joins them.
type join struct {
	statement *statement
	sides     []*side
	directed  bool              // only the unidirectional stream gives rows
	slot      arena.Part[int32] // of a partition: its place in pending, plus one
	// joinsLeaving is set if anything comes of the tuples that leave.
	joinsLeaving bool
	// dropsAtOnce is set if rows that leave need not wait for the end of the turn.
	dropsAtOnce bool
	// hasPassing is set if a stream's rows are joined only while their outer event is handled.
	hasPassing bool

	// Scratch space.
	frame   frame
	pending []pendingChange
	in, out []row
	found   []row
	note    func() // adds the frame's tuple to found
}

type side struct {
	*stream
	join   *join
	number int
	rows   *rowSet // nil for a unidirectional stream
	on     test
	// forward finds this stream's partners for a row of the earlier streams.
	forward *probe
	// backward finds, for an event of this stream, its partners in the earlier stream link. With no link it is nil.
	backward *probe
	link     int

	// Scratch space.
	candidates []row
	search     backwardSearch
}

// pendingChange is what has entered and left the streams of one partition.
type pendingChange struct {
	part    ref
	key     record
	in, out [][]row // by stream
	// class and origin say which timer has caused it.
	class  timerClass
	origin row
}

func (c *compiler) join() *join {
	s := c.statement
	j := &join{statement: s, slot: arena.Reserve[int32](s.leaf), frame: newFrame(len(s.streams))}
	for i, stream := range s.streams {
		j.sides = append(j.sides, c.side(j, i, stream))
		j.directed = j.directed || stream.Unidirectional
		j.hasPassing = j.hasPassing || stream.Passing
	}
	j.note = j.noteTuple
	j.joinsLeaving = !j.directed && !s.selector.onlyEntering
	hasPattern := slices.ContainsFunc(s.streams, func(stream *stream) bool { return stream.pattern != nil })
	j.dropsAtOnce = !j.joinsLeaving && s.timedBatches == nil && !hasPattern
	isInner := !s.HasOuterJoin()
	for i, one := range j.sides {
		conditions := onConditions(one.Stream, false)
		if isInner {
			conditions = append(conditions, s.Select.Where.Conjuncts()...)
		}
		readsNoLater := func(other *ir.Expr) bool {
			return !other.Has(func(e *ir.Expr) bool { return e.Op == ir.OpStream && e.Index > i })
		}
		one.forward = one.probe(c, equalities(i, conditions, readsNoLater))
		// Other equalities can hold for a row in which the link is missing.
		if !isInner {
			conditions = onConditions(one.Stream, true)
		}
		one.findLink(c, conditions)
	}
	j.noteUses(c)
	return j
}

// noteUses tells the stores that are looked into how their rows are found.
func (j *join) noteUses(c *compiler) {
	for _, s := range j.sides {
		switch {
		case !s.passive:
		case len(j.sides) > 2 || j.statement.Select.Output != nil || s.number == 0 && j.sides[1].backward == nil:
			c.noteScan(s.store)
		case s.number == 0:
			c.noteUse(j.sides[1].backward)
		default:
			c.noteUse(s.forward)
		}
	}
}

// mirrorsStore reports whether a stream is a named window with a key, in which the events of a unidirectional join are looked up.
// Between two steps it has the window's own rows, so it stores none.
func (s *statement) mirrorsStore(stream int) bool {
	if len(s.Streams) != 2 || s.Select == nil || len(s.Context) > 0 || s.Iterable || s.LooksBack() {
		return false
	}
	own, other := s.Streams[stream], s.Streams[1-stream]
	isKeyedWindow := own.Store != nil && !own.Store.IsTable() && keyFields(own.Store) != nil
	return isKeyedWindow && own.Windows == nil && !own.Filter.Where.Changeable() && other.Unidirectional && other.Filter != nil && other.Store == nil
}

// meetsWriter reports whether a store may change in the step of one of a stream's events. One that follows the store sees that only afterwards.
func (s *statement) meetsWriter(stream *ir.Stream) bool {
	family := stream.Filter.Schema.Family()
	isTaken := func(schema *event.Schema) bool { return slices.Contains(family, schema) }
	return slices.ContainsFunc(s.Unit.Stores, func(st *ir.Store) bool { return isTaken(st.Schema) }) ||
		slices.ContainsFunc(s.Unit.Statements, func(other *ir.Statement) bool {
			return !other.OnlyReads() && slices.ContainsFunc(other.Inputs, isTaken)
		})
}

// whereAfterJoin leaves out the equalities that hold for whatever the probes of a join of two streams find.
func (s *statement) whereAfterJoin() *ir.Expr {
	if len(s.Streams) != 2 || s.HasOuterJoin() {
		return s.Select.Where
	}
	isSettled := func(condition *ir.Expr) bool {
		eq, isEquality := condition.AsEquality(0)
		return isEquality && eq.Other.OfStream(1) && s.Implies(eq)
	}
	return ir.And(slices.DeleteFunc(slices.Clone(s.Select.Where.Conjuncts()), isSettled)...)
}

func (c *compiler) side(j *join, number int, stream *stream) *side {
	s := &side{stream: stream, join: j, number: number, on: c.Test(ir.And(onConditions(stream.Stream, false)...))}
	stream.sink = s
	s.search.accept = s.accept
	switch {
	case stream.passive:
		s.rows = stream.store.rows
	case !stream.Unidirectional:
		s.rows = c.rowsOfStream(stream)
		s.rows.layout.Leads(int(s.rows.order), s.rows.members)
	}
	return s
}

func (s *side) probe(c *compiler, wanted []ir.Equality) *probe {
	switch {
	case s.rows == nil && wanted != nil:
		return &probe{wanted: &seeker{}}
	case s.rows == nil:
		return &probe{}
	case s.passive:
		return c.probe(s.rows, s.store, wanted)
	}
	return c.probe(s.rows, nil, wanted)
}

func (s *side) findLink(c *compiler, conditions []*ir.Expr) {
	for link := s.number - 1; link >= 0 && s.backward == nil; link-- {
		wanted := equalities(link, conditions, func(other *ir.Expr) bool { return other.OfStream(s.number) })
		if backward := s.join.sides[link].probe(c, wanted); backward.isKeyed() {
			s.backward = backward
			s.link = link
		}
	}
}

// onConditions returns the parts of a stream's on clause, or only its equalities of two fields.
func onConditions(stream *ir.Stream, onlyKeys bool) (conditions []*ir.Expr) {
	for _, e := range stream.On.Conjuncts() {
		switch isKey := e.EquatesFields(); {
		case isKey && stream.NullKeysMatch:
			conditions = append(conditions, ir.New(ir.OpIs, event.BoolType, e.Args...))
			for _, field := range e.Args {
				conditions = append(conditions, isPresent(field.Args[0]))
			}
		case isKey || !onlyKeys:
			conditions = append(conditions, e)
		}
	}
	return conditions
}

// isPresent tests an event by its time, which does not unpack it.
func isPresent(ev *ir.Expr) *ir.Expr {
	missing := ir.New(ir.OpIs, event.BoolType, ir.New(ir.OpTime, event.LongType, ev), ir.Const(event.NullType, event.Null))
	return ir.New(ir.OpNot, event.BoolType, missing)
}

func (s *side) consume(p place, in, out []row) {
	j := s.join
	if s.contained != nil && j.statement.Triggered {
		s.triggerEach(p, in)
		return
	}
	if p.step.alone && !p.step.preloading && !j.hasPassing || len(in) == 0 && j.dropsAtOnce && *j.slot.In(p.at) == 0 {
		j.runSide(p, s, in, out)
		return
	}
	pending := j.pendingOf(p)
	pending.in[s.number] = append(pending.in[s.number], in...)
	pending.out[s.number] = append(pending.out[s.number], out...)
	bothExpire := p.step.class == windowTimer && pending.class == windowTimer
	switch {
	case p.step.preloading:
		j.run(p, pending)
	case bothExpire && j.statement.keys != nil && p.compareOrigins(p.origin, pending.origin) < 0:
		pending.origin = p.origin // which of two windows fires first depends on all their history
	}
}

func (j *join) pendingOf(p place) *pendingChange {
	slot := j.slot.In(p.at)
	if *slot != 0 {
		return &j.pending[*slot-1]
	}
	*slot = int32(len(j.pending) + 1)
	j.pending = slices.Grow(j.pending, 1)[:*slot]
	pending := &j.pending[*slot-1]
	if pending.in == nil {
		pending.in = make([][]row, len(j.sides))
		pending.out = make([][]row, len(j.sides))
	}
	pending.part = p.at.Ref
	pending.key = p.key
	pending.class = p.step.class
	pending.origin = p.origin
	return pending
}

// runPending ends the statement's turn.
func (j *join) runPending(u *unit) {
	for i := range j.pending {
		pending := &j.pending[i]
		p := u.placeOf(pending.part)
		slot := j.slot.In(p.at)
		isOpen := *slot != 0
		*slot = 0
		if isOpen && u.engine.err == nil && !u.dormant {
			u.step.class = pending.class
			u.origin = pending.origin
			u.key = pending.key
			j.run(p, pending)
		}
		pending.clear()
	}
	j.pending = j.pending[:0]
}

func (c *pendingChange) clear() {
	for i := range c.in {
		c.in[i] = c.in[i][:0]
		c.out[i] = c.out[i][:0]
	}
}

// runSide is run for a change of one stream that no other can follow in this turn.
func (j *join) runSide(p place, s *side, in, out []row) {
	c := change{tuples{nil, len(j.sides)}, tuples{nil, len(j.sides)}}
	if len(out) > 0 && j.joinsLeaving {
		j.out = j.appendTuples(j.out[:0], p, s.number, out)
		c.out.rows = j.out
	}
	if !s.Unidirectional {
		s.rows.consume(s.place(p), in, out)
	}
	driven := !j.directed || s.Unidirectional && len(in) > 0
	if driven && len(in) > 0 {
		j.in = j.appendTuples(j.in[:0], p, s.number, in)
		c.in.rows = j.in
	}
	if driven && (j.statement.Triggered || len(c.in.rows)+len(c.out.rows) > 0) {
		j.deliver(p, &c)
	}
}

// run joins what leaves with the streams as they were, and what enters with them as they are.
func (j *join) run(p place, pending *pendingChange) {
	var c change
	if j.joinsLeaving {
		c.out = j.tuplesWith(p, pending.out, &j.out)
	}
	driven := !j.directed
	for i, s := range j.sides {
		if s.Unidirectional {
			driven = len(pending.in[i]) > 0
			continue
		}
		s.rows.consume(s.place(p), pending.in[i], pending.out[i])
		if j.directed {
			pending.in[i] = pending.in[i][:0]
		}
	}
	c.in = j.tuplesWith(p, pending.in, &j.in)
	pending.clear()
	if driven && (j.statement.Triggered || c.len() > 0) {
		j.deliver(p, &c)
	}
	if j.hasPassing {
		j.forgetPassing(p)
	}
}

func (s *side) place(p place) place {
	if s.passive {
		return s.store.rootFor(s.statement, p)
	}
	return p
}

func (j *join) deliver(p place, c *change) {
	s := j.statement
	var read []row
	if s.Consumes {
		passing := s.selector.filter(p, s.selector.where, c.in, new([]row), false)
		for i := range passing.len() {
			read = append(read, passing.at(i)[rowStream])
		}
	}
	s.selector.update(p, c, s.Triggered)
	if read != nil {
		s.focus(p)
		j.sides[rowStream].store.delete(p.unit, s, read)
	}
}

func (j *join) idle(place) bool { return true } // its streams have the same rows

func (j *join) free(p place) {
	*j.slot.In(p.at) = 0
	for _, s := range j.sides {
		if s.rows != nil && !s.passive {
			s.rows.free(p)
		}
	}
}

func (j *join) transfer(t *transfer, p place) {
	for _, s := range j.sides {
		switch {
		case s.mirrors:
			s.transferMirror(t, p)
		case s.rows != nil && !s.passive:
			s.rows.transfer(t, p, s.rows.add)
		}
	}
}

// transferMirror passes over the rows that the first release has stored.
func (s *side) transferMirror(t *transfer, p place) {
	for range t.Len(0) {
		t.loadRowOn(s.shelf)
	}
	if t.Loading() && !s.passive {
		s.rows.consume(p, s.contents(p), nil)
	}
}
