package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// When a change of rules ends an `into table`, what it has added must go. A column with one writer is simply
// emptied. One with several also keeps each writer's share, and is made again from the shares that stay.

// A writer is the rank of a statement, or one of these.
const (
	unknownWriter = -1 // of what a snapshot without shares had
	goneWriter    = -2 // in a parcel: a statement that has no heir
)

// tableColumn is where an entry has an aggregate column.
type tableColumn struct {
	slot    int
	state   aggregator
	offset  int
	writers []int
	shares  map[int]int // offsets by writer; nil unless there are several
}

// writersOf returns the ranks of the statements that aggregate into some columns.
func (st *store) writersOf(isWanted func(column int) bool) (ranks []int) {
	for _, s := range st.unit.Statements {
		if q := s.Select; q != nil && q.IntoTable == st.Store && slices.ContainsFunc(q.TableColumns, isWanted) {
			ranks = append(ranks, s.Rank)
		}
	}
	return ranks
}

func (st *store) compileColumn(c *compiler, index int) *tableColumn {
	source := st.Aggregates[index]
	column := &tableColumn{slot: source.Slot, state: c.aggregator(source.Aggregate, nil)}
	column.offset = reserveState(st.entries.Layout, column.state)
	column.writers = st.writersOf(func(other int) bool { return other == index })
	if len(column.writers) <= 1 {
		return column
	}
	column.shares = map[int]int{}
	for _, writer := range append(slices.Clone(column.writers), unknownWriter) {
		column.shares[writer] = reserveState(st.entries.Layout, column.state)
	}
	if kept, _ := keptValuesIn(column.state); kept != nil {
		kept.numbers = true
	}
	return column
}

// keptValuesIn returns the part of an aggregator that keeps each value, or nil.
func keptValuesIn(state aggregator) (kept *keptValues, offset int) {
	if d, isDistinct := state.(*distinct); isDistinct {
		state, offset = d.inner, d.innerAt
	}
	kept, _ = state.(*keptValues)
	return kept, offset
}

// eachState visits the columns of an entry, and their shares.
func (t *table) eachState(visit func(state aggregator, offset int)) {
	for _, column := range t.columns {
		visit(column.state, column.offset)
		for _, writer := range column.sharers() {
			visit(column.state, column.shares[writer])
		}
	}
}

func (c *tableColumn) sharers() []int {
	if c.shares == nil {
		return nil
	}
	return append(slices.Clone(c.writers), unknownWriter)
}

// stateFor returns a column's aggregator as a writer is to see it.
func (st *store) stateFor(index, writer int) (state aggregator, offset int) {
	column := st.columns[index]
	if column.shares == nil {
		return column.state, column.offset
	}
	return &sharedState{column.state, st, index, column.shares[writer] - column.offset, column.shares[unknownWriter] - column.offset}, column.offset
}

// sharedState changes a column and its writer's share alike.
type sharedState struct {
	aggregator
	table        *store
	column       int
	own, unknown int // offsets from the column
}

func (s *sharedState) change(at record, v event.Value, sign int64, f *frame) {
	s.aggregator.change(at, v, sign, f)
	unknownUntil := s.table.state(f.unit).unknownUntil[s.column]
	isKnown := func(r row) bool { return r != rows.None && f.stampOf(r).Time >= unknownUntil }
	share := s.unknown
	if unknownUntil == event.NoMark || slices.ContainsFunc(f.rows[:f.width], isKnown) {
		share = s.own
	}
	s.aggregator.change(at.Inner(share), v, sign, f)
}

// storedColumn is a column's writers as a snapshot or a parcel has them.
type storedColumn struct {
	// If there are several, each row has their shares in this order. A single one has added all that is there.
	writers      []int
	unknownUntil int64
}

func (s *storedColumn) transfer(c *event.Codec) {
	event.Slice(c, &s.writers, func(writer *int) { event.Int(c, writer) })
	event.Int(c, &s.unknownUntil)
}

func (s storedColumn) lostWriter() bool { return slices.Contains(s.writers, goneWriter) }

func (s storedColumn) keepsWriter() bool {
	return slices.ContainsFunc(s.writers, func(writer int) bool { return writer >= 0 })
}

func (s storedColumn) isEmptied() bool { return s.lostWriter() && !s.keepsWriter() }

// transferAggregates takes the heirs of the statements, by rank, if it writes a parcel.
func (st *store) transferAggregates(t *transfer, heirs []*ir.Statement) {
	if st.scopes == nil {
		st.transferColumns(t, heirs)
		return
	}
	st.scopes.transfer(t, func(record) {
		if t.Loading() { // no row of a context is left out
			delete(t.tableRows, st)
			for range st.rows.len(st.root(t.unit)) {
				t.noteRow(st, true)
			}
		}
		st.transferColumns(t, heirs)
	})
}

func (st *store) transferColumns(t *transfer, heirs []*ir.Statement) {
	if t.Loading() {
		st.loadAggregates(t)
		return
	}
	sharers := make([][]int, len(st.columns))
	for i, column := range st.columns {
		stored := storedColumn{column.writers, st.state(t.unit).unknownUntil[i]}
		if stored.unknownUntil != event.NoMark {
			stored.writers = column.sharers()
		}
		if column.shares != nil {
			sharers[i] = stored.writers
		}
		stored.writers = renumberWriters(stored.writers, heirs)
		stored.transfer(t.Codec)
	}
	for _, r := range t.sieve.tableRows(t.unit, st) {
		entry := st.entryOf(t.unit, r)
		for i, column := range st.columns {
			column.state.transfer(t, entry.inner(column.offset))
			for _, writer := range sharers[i] {
				column.state.transfer(t, entry.inner(column.shares[writer]))
			}
		}
	}
}

func renumberWriters(writers []int, heirs []*ir.Statement) []int {
	if heirs == nil {
		return writers
	}
	if len(writers) == 0 {
		return []int{goneWriter} // an earlier release may have left something in the column
	}
	numbers := make([]int, len(writers))
	for i, writer := range writers {
		switch {
		case writer == unknownWriter:
			numbers[i] = writer
		case heirs[writer] == nil:
			numbers[i] = goneWriter
		default:
			numbers[i] = heirs[writer].Rank
		}
	}
	return numbers
}

// loadAggregates takes out what writers that are gone had added.
func (st *store) loadAggregates(t *transfer) {
	u := t.unit
	columns := make([]storedColumn, len(st.columns))
	for i := range columns {
		columns[i].transfer(t.Codec)
		if st.columns[i].shares != nil && !columns[i].isEmptied() {
			st.state(u).unknownUntil[i] = columns[i].unknownUntil
		}
	}
	ended := slices.ContainsFunc(columns, storedColumn.lostWriter)
	deserted := !slices.ContainsFunc(columns, storedColumn.keepsWriter)
	all := st.rows.appendAll(st.root(u), nil)
	all = all[len(all)-len(slices.DeleteFunc(slices.Clone(t.tableRows[st]), func(isKept bool) bool { return !isKept })):]
	for _, isKept := range t.tableRows[st] {
		if !isKept {
			st.skipAggregates(t, columns)
			continue
		}
		r := all[0]
		all = all[1:]
		entry := st.entryOf(u, r)
		shrunk := false
		for i, stored := range columns {
			shrunk = st.columns[i].load(t, entry, stored) || shrunk
		}
		switch {
		case !ended:
		case (shrunk || deserted) && st.isBare(entry):
			st.removeEntry(entry)
		default:
			st.refreshAt(entry, &u.Event(r).Stamp)
		}
	}
}

// skipAggregates reads those of a row that is not kept.
func (st *store) skipAggregates(t *transfer, columns []storedColumn) {
	words := st.entries.Layout.Words()
	spare := place{t.unit, t.unit.New(words)}
	for i, stored := range columns {
		st.columns[i].load(t, spare, stored)
	}
	st.eachState(func(state aggregator, offset int) { state.free(spare.inner(offset)) })
	t.unit.FreeNow(spare.at.Ref, words)
}

// load reports whether a writer that is gone had anything in the entry's column.
func (c *tableColumn) load(t *transfer, entry place, stored storedColumn) (shrunk bool) {
	whole := entry.inner(c.offset)
	c.state.transfer(t, whole)
	shares := make([]place, len(stored.writers))
	for i := range shares {
		shares[i] = place{entry.unit, entry.New(c.state.words())}
		if len(shares) > 1 {
			c.state.transfer(t, shares[i])
		} else if c.shares != nil || stored.lostWriter() {
			c.state.absorb(shares[i], whole)
		}
	}
	if stored.lostWriter() {
		c.state.free(whole)
	}
	for i, writer := range stored.writers {
		if writer == goneWriter || stored.isEmptied() {
			shrunk = shrunk || !c.state.isEmpty(shares[i])
		} else {
			c.keepShare(entry, writer, shares[i], stored.lostWriter())
		}
		c.state.free(shares[i])
		entry.FreeNow(shares[i].at.Ref, c.state.words())
	}
	if kept, offset := keptValuesIn(c.state); kept != nil && c.shares == nil {
		kept.unnumber(whole.inner(offset))
	}
	return shrunk
}

func (c *tableColumn) keepShare(entry place, writer int, share place, rebuilds bool) {
	if offset, has := c.shares[writer]; has {
		c.state.absorb(entry.inner(offset), share)
	}
	if rebuilds {
		c.state.absorb(entry.inner(c.offset), share)
	}
}

// isBare reports whether an entry has nothing but its key, and only `into table` can have made it.
func (st *store) isBare(entry place) bool {
	for slot, value := range entry.Event(*st.current.In(entry.at)).Visible() {
		if st.isPlain(slot) && !value.IsNull() {
			return false
		}
	}
	filled := slices.ContainsFunc(st.columns, func(column *tableColumn) bool { return !column.state.isEmpty(entry.inner(column.offset)) })
	return !filled && !slices.ContainsFunc(st.unit.Statements, st.takesInsertsFrom)
}

func (st *store) takesInsertsFrom(s *ir.Statement) bool {
	targets := func(into *ir.Target) bool { return into != nil && into.Store == st.Store }
	for _, branch := range s.Branches {
		if slices.ContainsFunc(branch.Actions, func(action *ir.Action) bool { return targets(action.Into) }) {
			return true
		}
	}
	return s.Select != nil && targets(s.Select.Into)
}
