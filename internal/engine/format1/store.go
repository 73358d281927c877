package format1

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// storeState is a table or a named window. A table's aggregates come after the statements whose rows they may name.
type storeState struct{ rows, aggregates part }

// unknownWriter gets all that is in a column, since format 1 does not say which statement has added what.
const unknownWriter = -1

func (r *reader) shelfOf(st *ir.Store) *shelf {
	if r.shelves[st] == nil {
		r.shelves[st] = &shelf{}
	}
	return r.shelves[st]
}

func (r *reader) store(st *ir.Store) storeState {
	events := r.events()
	rows := func(w *writer) { w.rows(events, r.shelfOf(st)) }
	if !st.IsTable() {
		return storeState{rows: sequence(rows, r.windows(st.Windows, r.shelfOf(st)), absent)} // no row is cold
	}
	r.skipSize()
	var parts []part
	for range st.Aggregates {
		parts = append(parts, ints(1, unknownWriter, r.now))
	}
	for _, ev := range events {
		for i, column := range st.Aggregates {
			c := &cell{reader: r, table: st, row: ev, column: i}
			parts = append(parts, r.aggregate(column.Aggregate, c.writeSource))
		}
	}
	return storeState{sequence(rows, absent), sequence(parts...)}
}

func (s *shelf) mayFeedTable() bool {
	if s == nil || s.statement == nil {
		return s != nil
	}
	return s.stream != inSubquery && s.statement.Select != nil && s.statement.Select.IntoTable != nil
}

// A cell is one aggregate in one row of a table.
type cell struct {
	*reader
	table  *ir.Store
	row    *event.Event
	column int
	// written counts the values so far by the first and the last event of their source.
	written map[[2]*event.Event]int
}

// writeSource finds the rows that a value has come from. If several writers have added one event, they take turns.
func (c *cell) writeSource(w *writer, from []*event.Event) {
	if len(from) == 0 {
		w.ints(noRow)
		return
	}
	if c.written == nil {
		c.written = map[[2]*event.Event]int{}
	}
	name := [2]*event.Event{from[0], from[len(from)-1]}
	shelves := make([]*shelf, len(from))
	for i, ev := range from {
		isOther := func(on *shelf) bool { return on.statement != nil && (on.stream != i || !c.mayHave(on.statement, from)) }
		if candidates := slices.DeleteFunc(slices.Clone(w.feeding[ev]), isOther); len(candidates) > 0 {
			shelves[i] = candidates[c.written[name]%len(candidates)]
		}
	}
	c.written[name]++
	w.tuple(from, shelves)
}

// mayHave reports whether a statement can have added a tuple to the cell, as far as the tuple's first event tells.
func (c *cell) mayHave(s *ir.Statement, from []*event.Event) bool {
	q := s.Select
	own := slices.Index(q.TableColumns, c.column)
	if q.IntoTable != c.table || own < 0 || len(s.Streams) != len(from) {
		return false
	}
	differs := func(e *ir.Expr, want event.Value) bool {
		return from[0] != nil && e.OfEventAlone(0) && !event.Equal(c.evaluate(e, from[0]), want)
	}
	for i, key := range q.GroupBy {
		if differs(key, c.row.Fields[c.table.Key[i]]) {
			return false
		}
	}
	conditions := slices.Concat(q.Where.Conjuncts(), q.Aggregates[own].Filter.Conjuncts())
	return !slices.ContainsFunc(conditions, func(e *ir.Expr) bool { return differs(e, event.Bool(true)) })
}
