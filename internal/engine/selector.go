package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
	"insitu/internal/expr"
)

type projection struct {
	schema  *event.Schema
	columns []eval
	whole   eval
}

func (c *compiler) projection(source ir.Projection) projection {
	return projection{source.Schema, c.Exprs(source.Columns), c.Expr(source.Whole)}
}

// build returns a new event, stamped with no more than the time.
func (p *projection) build(f *frame) *event.Event {
	var ev *event.Event
	if p.whole == nil {
		ev = f.step.newEvent(p.schema)
		for slot, column := range p.columns {
			ev.Fields[slot] = column(f)
		}
	} else if whole := p.whole(f).Row(); whole != nil {
		ev = &event.Event{Schema: whole.Schema, Fields: whole.Visible()}
	} else {
		ev = event.New(p.schema)
	}
	ev.Stamp.Time = f.now()
	return ev
}

// selector computes a query's rows as the rows of its from clause come and go.
type selector struct {
	*ir.Select
	statement     *statement
	where, having test
	admits        test      // where, unless the row has a verdict
	grouping      *grouping // nil unless the query has groups
	verdicts      *verdicts
	projection    projection
	order         order
	limit, offset eval
	limiter       *limiter
	judges        selectorTrace

	width    int  // of a tuple
	streams  int  // how many of its rows are events
	perGroup bool // a row for each changed group, not for each event
	// wantsLeft is set if anything takes the remove stream.
	wantsLeft bool
	// resets forgets the aggregates after each event, as a unidirectional join does.
	resets bool
	// keepsSamples is set if the groups outlast the rows from which their key columns are computed.
	keepsSamples bool
	// ignoresLeaving is set for a join that gives only its group keys. As in Esper, rows that leave it bring none.
	ignoresLeaving bool
	// onlyEntering is set if rows that leave have no effect at all.
	onlyEntering bool
	// singly is set if a change of one row needs no lists.
	singly     bool
	ranksEarly bool

	// Scratch space.
	noRow         []row
	keys          []event.Value
	in, out       []row
	entered, left []result
	rowGroups     []ref
	changed       []changedGroup
}

// changedGroup is a group that a change touches, and the number of its first tuple in that change.
type changedGroup struct {
	group ref
	first int32
}

// noTuple is the first of a change that has none.
const noTuple = -1

func (c *compiler) selector() *selector {
	q, streams := c.statement.Select, c.statement.streams
	s := &selector{Select: q, statement: c.statement, width: tupleWidth(c.statement.Statement), streams: len(streams)}
	s.noRow = make([]row, s.width)
	s.perGroup = q.Aggregated() && !q.PerEvent
	s.wantsLeft = q.Streams != ir.InsertStream || q.Into != nil && q.Into.Streams != ir.InsertStream
	s.where = c.Test(c.statement.whereAfterJoin())
	s.traceWhere(c)
	s.admits = s.where
	if q.Aggregated() {
		s.planGroups(c)
		c = c.with(func(c *compiler) { c.groups = s.grouping })
	}
	s.having = c.Test(q.Having)
	s.traceHaving(c)
	s.projection = c.projection(q.Project)
	s.order = c.order(q.OrderBy)
	s.limit = c.Expr(q.Limit)
	s.offset = c.Expr(q.Offset)
	s.ranksEarly = ranksEarly(q)
	if q.Output != nil {
		s.limiter = c.limiter(s)
	}
	s.onlyEntering = s.grouping == nil && s.limiter == nil && !s.wantsLeft
	s.planSingles()
	return s
}

func (s *selector) planGroups(c *compiler) {
	streams := s.statement.streams
	first := streams[0]
	s.grouping = c.grouping(s.Select, s.statement.shelves())
	isDirected := slices.ContainsFunc(streams, func(s *stream) bool { return s.Unidirectional })
	s.resets = isDirected && !accumulates(s.Select)
	if len(s.Aggregates) == 0 {
		s.ignoresLeaving = s.perGroup && s.streams > 1 && !isDirected && s.Output == nil && !s.wantsLeft
		freedByWindow := s.streams == 1 && first.Windows != nil
		s.grouping.onlyKeys = s.PerEvent && !freedByWindow || s.ignoresLeaving
	}
	holdsNoRows := s.streams == 1 && first.Store == nil && (first.Windows == nil || first.Recognize != nil)
	s.keepsSamples = s.perGroup && s.GroupBy != nil && s.IntoTable == nil && (s.resets || holdsNoRows)
	s.verdicts = newVerdicts(s)
	if s.verdicts != nil {
		s.admits = s.verdicts.passes
	}
}

// accumulates reports whether the output clause keeps aggregates from one event to the next even in a unidirectional join, as Esper's does.
func accumulates(q *ir.Select) bool {
	if q.Output == nil || !q.Output.Limited() {
		return false
	}
	switch q.Output.Mode {
	case ir.OutputAll, ir.OutputLast:
		return q.OrderBy == nil && (q.GroupBy != nil || !q.PerEvent)
	case ir.OutputFirst:
		return q.GroupBy != nil
	}
	return false
}

// change is the tuples that enter and leave a from clause together.
type change struct{ in, out tuples }

func (c *change) len() int { return c.in.len() + c.out.len() }

// at numbers the entering tuples and then the leaving ones. It also returns the sign of the one found.
func (c *change) at(i int) (tuple []row, sign int64) {
	if entering := c.in.len(); i >= entering {
		return c.out.at(i - entering), -1
	}
	return c.in.at(i), 1
}

// update takes one change of the from clause. Unless it is forced, it has no effect if no row passes the where clause.
func (s *selector) update(p place, c *change, forced bool) {
	if s.ignoresLeaving {
		c.out.rows = nil
	}
	if s.where != nil {
		c.in = s.passing(p, c.in, &s.in, false)
		c.out = s.passing(p, c.out, &s.out, true)
	}
	if s.GroupingSets > 0 {
		*c = change{s.inEachSet(p, c.in), s.inEachSet(p, c.out)}
	}
	switch {
	case len(c.in.rows)+len(c.out.rows) == 0 && !forced:
	case p.step.preloading:
		s.absorb(p, c)
	case s.limiter != nil:
		s.limiter.update(p, c)
	case !s.statement.isHeard(p.engine):
		s.absorb(p, c)
	default:
		if entered, left := s.process(p, c); len(entered)+len(left) > 0 {
			s.release(p, entered, left)
		}
	}
}

// at returns the frame of a tuple.
func (s *selector) at(p place, tuple []row, leaving bool) *frame {
	f := &p.frame
	for i, r := range tuple { //nolint:staticcheck // copy takes longer for so few
		f.rows[i] = r
	}
	f.width = s.streams
	f.part = p.at.Ref
	f.leaving = leaving
	return f
}

// passing returns the tuples that meet the where clause, in some scratch space.
func (s *selector) passing(p place, all tuples, space *[]row, leaving bool) tuples {
	return s.filter(p, s.admits, all, space, leaving)
}

func (s *selector) filter(p place, keep test, all tuples, space *[]row, leaving bool) tuples {
	*space = (*space)[:0]
	for i := range all.len() {
		if keep.Passes(s.at(p, all.at(i), leaving)) {
			*space = append(*space, all.at(i)...)
		}
	}
	return tuples{*space, all.width}
}

// absorb applies a change whose rows nobody wants.
func (s *selector) absorb(p place, c *change) {
	if s.grouping != nil {
		s.findGroups(p, c)
		s.apply(p, c)
		s.settle(p)
	}
}

// process applies a change to the aggregates, and returns its rows. They are valid until the next call.
func (s *selector) process(p place, c *change) (entered, left []result) {
	s.compute(p, c)
	s.settle(p)
	return s.entered, s.left
}

// compute is the part of process after which the groups that have become empty can still be read.
func (s *selector) compute(p place, c *change) {
	s.entered = s.entered[:0]
	s.left = s.left[:0]
	if s.grouping == nil {
		s.addRows(p, c)
		return
	}
	s.findGroups(p, c)
	if s.perGroup && s.wantsLeft {
		s.addGroups(p, c, &s.left, true)
	}
	s.apply(p, c)
	if s.perGroup {
		s.addGroups(p, c, &s.entered, false)
	} else {
		s.addRows(p, c)
	}
}

// processLeaving is process for a query with a row for each group, whose entering rows are computed later.
func (s *selector) processLeaving(p place, c *change) []result {
	s.left = s.left[:0]
	s.findGroups(p, c)
	if s.wantsLeft {
		s.addGroups(p, c, &s.left, true)
	}
	s.apply(p, c)
	s.settle(p)
	return s.left
}

// findGroups lists the groups that a change touches, in the order of their first mention, and the group of each tuple.
func (s *selector) findGroups(p place, c *change) {
	if s.resets {
		s.grouping.free(p)
	}
	s.changed = s.changed[:0]
	s.rowGroups = s.rowGroups[:0]
	for i := range c.len() {
		tuple, sign := c.at(i)
		f := s.at(p, tuple, sign < 0)
		var group record
		if s.verdicts != nil {
			group = s.verdicts.groupOf(p, f)
		} else {
			group = s.grouping.of(p, f)
		}
		s.rowGroups = append(s.rowGroups, group.Ref)
		s.list(p, group, i, tuple)
	}
	if len(s.changed) == 0 && s.GroupBy == nil {
		s.list(p, s.grouping.of(p, s.at(p, s.noRow, false)), noTuple, s.noRow)
	}
}

func (s *selector) list(p place, group record, first int, tuple []row) {
	head := s.grouping.head.In(group)
	if head.pins&listed != 0 {
		return
	}
	head.pins |= listed
	s.changed = append(s.changed, changedGroup{group.Ref, int32(first)})
	if s.keepsSamples {
		head.keepSample(p.unit, tuple)
	}
}

func (s *selector) apply(p place, c *change) {
	for i, group := range s.rowGroups {
		tuple, sign := c.at(i)
		s.grouping.apply(p.At(group), s.at(p, tuple, sign < 0), sign)
	}
}

func (s *selector) settle(p place) {
	for _, changed := range s.changed {
		s.grouping.settle(p.placeOf(changed.group), s.GroupBy == nil)
	}
}

func (s *selector) sampleOf(c *change, g changedGroup) []row {
	if g.first == noTuple {
		return s.noRow
	}
	tuple, _ := c.at(int(g.first))
	return tuple
}

func (s *selector) addRows(p place, c *change) {
	for i := range c.len() {
		var group ref
		if s.grouping != nil {
			group = s.rowGroups[i]
		}
		if tuple, sign := c.at(i); sign > 0 {
			s.add(&s.entered, s.at(p, tuple, false), group)
		} else {
			s.add(&s.left, s.at(p, tuple, true), group)
		}
	}
}

func (s *selector) addGroups(p place, c *change, to *[]result, leaving bool) {
	for _, g := range s.changed {
		s.add(to, s.at(p, s.sampleOf(c, g), leaving), g.group)
	}
}

// add appends the row of a frame, if that is wanted and meets the having clause.
func (s *selector) add(to *[]result, f *frame, group ref) {
	f.group = f.groupAt(group)
	if (!f.leaving || s.wantsLeft) && s.having.Passes(f) {
		*to = append(*to, s.build(f))
	}
}

func (s *selector) build(f *frame) result {
	r := result{Event: s.projection.build(f), group: f.group.Ref}
	if f.trace != nil {
		r.grounds = s.groundsOf(f)
	}
	if s.OrderBy != nil {
		r.order = expr.EvalAll(s.order.keys, f)
	}
	for _, from := range f.rows[:s.streams] {
		if r.origin == rows.None {
			r.origin = from
		}
		r.finishing = r.finishing || f.finishers != nil && !f.leaving && f.finishers[from]
	}
	return r
}

// withoutRepeats keeps, in place, the first item with each key.
func withoutRepeats[T any, K comparable](items []T, key func(T) K) []T {
	seen := map[K]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		own := key(item)
		repeated := seen[own]
		seen[own] = true
		return repeated
	})
}

func (s *selector) free(p place) {
	if s.limiter != nil {
		s.limiter.free(p)
	}
	if s.grouping != nil {
		s.grouping.free(p)
	}
}

func (s *selector) idle(p place) bool {
	return s.limiter == nil && (s.grouping == nil || s.grouping.idle(p))
}

func (s *selector) transfer(t *transfer, p place) {
	s.grouping.transfer(t, p)
	s.transferVerdicts(t, p)
	if s.limiter != nil {
		s.limiter.transfer(t, p)
	}
}
