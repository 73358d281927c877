package engine

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
	"insitu/internal/expr"
)

// A Tracer is told how an engine's rows come about, and what becomes of chosen events.
// What it needs is kept beside the state and is never stored, so it knows nothing of a state that is handed over.
type Tracer struct {
	// Made gets each row once it has its stamp, before it is published or inserted. It must not keep the row.
	Made func(s *ir.Statement, row *event.Event, g *Grounds)
	// MostMembers is the most events of aggregates that one unit's trace keeps.
	MostMembers int

	// Noted, if set, gets what the statements that Watches picks do with the events that Follows picks.
	// The grounds are those of the tuple or the partial match.
	Noted   func(*Fact, *Grounds)
	Watches func(*ir.Statement) bool
	Follows func(*event.Stamp) bool
}

// trace is what a traced unit keeps beside its heap, which is therefore never compacted.
type trace struct {
	*Tracer
	// of has the grounds of tags, matches, partitions, spans and agents' windows. Each gets its entry when it is made.
	of      map[ref]*Grounds
	groups  map[ref]*membership
	members int
	// reads gathers what the expressions at hand read, while isGathering is set.
	reads       []*Grounds
	isGathering bool
}

func newTrace(t *Tracer) *trace {
	if t == nil {
		return nil
	}
	return &trace{Tracer: t, of: map[ref]*Grounds{}, groups: map[ref]*membership{}}
}

func (c *compiler) isTraced() bool { return c.statement.unit.program.tracer != nil }

func (s *statement) isWatched() bool {
	t := s.unit.program.tracer
	return t != nil && t.Noted != nil && t.Watches(s.Statement)
}

func (u *unit) newFact(kind FactKind, s *statement, place *diag.Excerpt) *Fact {
	return &Fact{Kind: kind, Statement: s.Statement, Place: place, Time: u.now(), Event: u.step.cause}
}

func (f *Fact) alone() *Grounds { return &Grounds{fact: f} }

// about returns the grounds of a fact about a row's event.
func (u *unit) about(f *Fact, r row) *Grounds {
	f.Event = u.stampOf(r)
	f.Event.Path = strings.Clone(f.Event.Path) // it lies in the heap
	return &Grounds{fact: f, followed: u.trace.Follows != nil && u.trace.Follows(&f.Event)}
}

func (u *unit) took(s *statement, filter *ir.Filter, r row) *Grounds {
	return u.about(u.newFact(Took, s, &filter.Written), r)
}

// note tells the tracer of a fact, if that concerns it.
func (u *unit) note(s *statement, f *Fact, g *Grounds) {
	if g.IsFollowed() && s.isWatched() {
		u.trace.Noted(f, g)
	}
}

// gather returns the grounds of what some work reads, and of what it returns.
func (t *trace) gather(work func() *Grounds) *Grounds {
	t.isGathering = true
	own := work()
	t.isGathering = false
	all := together(append(t.reads, own)...)
	t.reads = nil
	return all
}

// A judge gives the verdicts on some conditions as a fact, or nil if there are none.
type judge func(*frame) *Fact

// judge returns nil unless the statement is traced.
func (c *compiler) judge(kind FactKind, e *ir.Expr) judge {
	if !c.isTraced() {
		return nil
	}
	s, verdicts := c.statement, c.quiet().Judge(e)
	return func(f *frame) *Fact {
		all := verdicts(f)
		if all == nil {
			return nil
		}
		fact := f.newFact(kind, s, &all[0].Condition.Written)
		fact.Verdicts = all
		return fact
	}
}

func (j judge) grounds(f *frame) *Grounds {
	if fact := j(f); fact != nil {
		return fact.alone()
	}
	return nil
}

// watched returns a test that also notes its verdicts, for the frames whose subject is followed.
func (c *compiler) watched(passes test, j judge, subject func(*frame) *Grounds) test {
	s := c.statement
	if passes == nil || !s.isWatched() {
		return passes
	}
	return func(f *frame) bool {
		if g := subject(f); g.IsFollowed() {
			f.noteVerdicts(j, f, g)
		}
		return passes(f)
	}
}

func (u *unit) noteVerdicts(j judge, f *frame, g *Grounds) {
	var fact *Fact
	reads := u.trace.gather(func() *Grounds {
		fact = j(f)
		return nil
	})
	if fact != nil {
		u.trace.Noted(fact, together(g, reads))
	}
}

// traceFilter lets a filter say how the conditions came out that read more than the event.
func (c *compiler) traceFilter(f *filter, rest []*ir.Expr) {
	if !c.isTraced() {
		return
	}
	s := c.statement
	f.judge = c.onEvent().judge(Tested, ir.And(slices.DeleteFunc(slices.Clone(rest), func(e *ir.Expr) bool { return !e.Changeable() })...))
	f.residual = c.watched(f.residual, c.onEvent().judge(Tested, ir.And(rest...)), func(frame *frame) *Grounds {
		own := frame.took(s, f.source, rows.Arriving)
		if !own.followed || f.locate == nil {
			return own
		}
		return together(frame.trace.of[ref(frame.tags)], own)
	})
}

// groundsOf is for a row that the stream's sink gets.
func (s *stream) groundsOf(u *unit, r row, kind FactKind) *Grounds {
	if s.shelf != s.input && u.IsOn(r, s.shelf) {
		return u.trace.of[ref(r)]
	}
	return s.groundsOfInput(u, r, kind)
}

func (s *stream) groundsOfInput(u *unit, r row, kind FactKind) *Grounds {
	switch {
	case r == rows.None:
		return nil
	case s.pattern != nil:
		return u.trace.of[ref(r)]
	case s.store != nil && s.contained != nil:
		return u.about(u.newFact(kind, s.statement, &s.Filter.Written), r)
	case s.store != nil:
		return s.store.groundsOf(u, s.statement, &s.Filter.Written, r)
	}
	return u.about(u.newFact(kind, s.statement, &s.filter.source.Written), r)
}

func tupleGrounds(streams []*stream, f *frame, kind FactKind) *Grounds {
	if len(streams) == 1 {
		return streams[0].groundsOf(f.unit, f.rows[0], kind)
	}
	var parts []*Grounds
	for i, s := range streams {
		parts = append(parts, s.groundsOf(f.unit, f.rows[i], kind))
	}
	return together(parts...)
}

// groundsOf is for a row that a statement has read, or None if it has found none.
func (st *store) groundsOf(u *unit, reader *statement, place *diag.Excerpt, r row) *Grounds {
	fact := u.newFact(Read, reader, place)
	fact.Store = st.Store
	if r == rows.None {
		return fact.alone()
	}
	fact.Row = u.Event(r).Clone()
	own := u.about(fact, r)
	if len(st.Aggregates) == 0 {
		return own
	}
	return together(own, u.trace.membersOf(st.entryOf(u, r).at.Ref))
}

// tracedRow has an expression that finds a row tell the trace of it.
func (c *compiler) tracedRow(e *ir.Expr, find rowEval) rowEval {
	s := c.statement
	var grounds func(*unit, row) *Grounds
	switch {
	case !c.isTraced():
		return find
	case e.Op == ir.OpTableRow:
		st := c.store(e.Store)
		grounds = func(u *unit, r row) *Grounds { return st.groundsOf(u, s, &e.Written, r) }
	case c.recognizer != nil || e.Index >= len(c.streams):
		return find
	default:
		stream := c.streams[e.Index]
		grounds = func(u *unit, r row) *Grounds { return stream.groundsOf(u, r, Took) }
	}
	return func(f *frame) row {
		r := find(f)
		if t := f.trace; t.isGathering {
			t.reads = append(t.reads, grounds(f.unit, r))
		}
		return r
	}
}

// traceRow notes the row that a subquery has in its frame.
func (s *subquery) traceRow(f *frame) {
	if t := f.trace; t.isGathering {
		t.reads = append(t.reads, s.stream.groundsOf(f.unit, f.rows[0], Took))
	}
}

func (t *trace) readGroup(group ref) {
	if t.isGathering {
		t.reads = append(t.reads, t.membersOf(group))
	}
}

func (t *trace) membersOf(group ref) *Grounds {
	if m := t.groups[group]; m != nil {
		return &Grounds{members: m.latest, cut: m.cut}
	}
	return nil
}

// enrol is grouping.apply for the trace.
func (t *trace) enrol(g *grouping, group ref, f *frame, sign int64) {
	if t.MostMembers == 0 || len(g.aggregates) == 0 || sign < 0 && g.remembers {
		return
	}
	m := t.groups[group]
	if m == nil {
		m = &membership{}
		t.groups[group] = m
	}
	var grounds *Grounds
	switch {
	case m.cut:
		return
	case sign > 0 && t.members >= t.MostMembers:
		m.cut = true
		return
	case sign > 0:
		grounds = cmp.Or(tupleGrounds(g.streams, f, Counted), noGrounds)
	}
	m.live += int(sign)
	t.members += int(sign)
	m.log(tupleKey(g.streams, f), grounds)
}

// tupleKey tells a tuple from the others of its group. An event may be packed after it has entered, and matches may share a stamp.
func tupleKey(streams []*stream, f *frame) string {
	key := make([]byte, 0, 64)
	for i, s := range streams {
		if r := f.rows[i]; r == rows.None || s.filter == nil || s.recognizer != nil {
			key = binary.BigEndian.AppendUint64(key, uint64(r))
		} else {
			stamp := f.stampOf(r)
			key = stamp.AppendKey(key)
			if s.contained != nil { // the events inside one share its stamp
				key = binary.BigEndian.AppendUint64(key, uint64(r))
			}
		}
	}
	return string(key)
}

func (t *trace) forgetGroup(group ref) {
	if m := t.groups[group]; m != nil {
		t.members -= m.live
		delete(t.groups, group)
	}
}

// selectorTrace has what a query needs to give the grounds of its rows.
type selectorTrace struct{ where, having judge }

func (s *selector) traceWhere(c *compiler) {
	s.judges.where = c.judge(Tested, s.Where)
	s.where = c.watched(s.where, s.judges.where, func(f *frame) *Grounds {
		if f.leaving {
			return nil
		}
		return s.tuple(f)
	})
}

func (s *selector) traceHaving(c *compiler) {
	kind := Tested
	if len(s.Aggregates) > 0 {
		kind = Weighed
	}
	s.judges.having = c.judge(kind, s.Having)
	s.having = c.watched(s.having, s.judges.having, s.tuple)
}

func (s *selector) tuple(f *frame) *Grounds { return tupleGrounds(s.statement.streams, f, Took) }

// groundsOf is for the row of a frame.
func (s *selector) groundsOf(f *frame) *Grounds {
	t, first := f.trace, s.statement.streams[0]
	return t.gather(func() *Grounds {
		parts := []*Grounds{s.statement.groundsOfPartition(f), s.tuple(f)}
		if f.group.Exists() {
			parts = append(parts, t.membersOf(f.group.Ref))
		}
		if first.filter != nil && first.recognizer == nil && f.rows[0] != rows.None && f.stampOf(f.rows[0]) == f.step.cause {
			parts = append(parts, first.filter.judge.grounds(f))
		}
		if !s.perGroup {
			parts = append(parts, s.judges.where.grounds(f))
		}
		s.projection.build(f)
		return together(append(parts, s.judges.having.grounds(f))...)
	})
}

func (s *statement) groundsOfPartition(f *frame) *Grounds {
	if s.levels == nil {
		return nil
	}
	return f.trace.of[f.part]
}

// groundsOf is for a row that the event at hand causes, which a projection may have built.
func (t *trigger) groundsOf(built *projection) *Grounds {
	f := &t.frame
	if f.trace == nil {
		return nil
	}
	return f.trace.gather(func() *Grounds {
		if built != nil {
			built.build(f)
		}
		return together(t.statement.groundsOfPartition(f), t.subject(f), t.judge.grounds(f))
	})
}

// subject has the matched row as it was before the event.
func (t *trigger) subject(f *frame) *Grounds {
	streams := t.statement.streams
	cause := streams[triggerStream].groundsOf(f.unit, f.rows[triggerStream], Took)
	if t.store == nil {
		return cause
	}
	return together(cause, t.store.groundsOf(f.unit, t.statement, &streams[rowStream].Filter.Written, f.rows[initialStream]))
}

// oneVerdict is for a condition that the engine tests without an expression.
func oneVerdict(condition *ir.Expr, name string, value, needed int64) []expr.Verdict {
	reading := expr.Reading{Text: name, Value: event.Long(value)}
	return []expr.Verdict{{Condition: condition, Holds: value >= needed, Readings: []expr.Reading{reading}, Gap: float64(max(needed-value, value-needed))}}
}

func (l *level) traceOpening(parent, child place) {
	var inherited *Grounds
	if l.depth > 0 {
		inherited = parent.trace.of[parent.at.Ref]
	}
	child.trace.of[child.at.Ref] = inherited
}
