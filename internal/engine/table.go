package engine

import (
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// table has an entry for each key, with the row of its present values and the state of its aggregate columns.
type table struct {
	entries *arena.Family
	key     keyFunc
	current arena.Part[row]
	head    arena.Part[groupHead]
	columns []*tableColumn
	entry   arena.Part[ref] // of a row
}

func (st *store) compileTable() {
	// A fault in an aggregate is its first writer's.
	blamed := st.unit.newStatement(&ir.Statement{Name: st.Name})
	if writers := st.writersOf(func(int) bool { return true }); writers != nil {
		blamed = st.unit.program.statements[writers[0]]
	}
	c := newCompiler(blamed)
	t := &table{entries: arena.NewFamily(st.layout, 0), entry: arena.Reserve[ref](&st.shelf.Layout)}
	st.table = t
	for _, slot := range st.Key {
		st.keyExprs = append(st.keyExprs, ir.FieldOf(ir.StreamRef(0, st.Schema), slot))
	}
	t.key = c.key(st.keyExprs)
	t.current = arena.Reserve[row](t.entries.Layout)
	t.entries.Layout.Leads(int(t.current), &st.shelf.Layout)
	if len(st.Aggregates) > 0 {
		t.head = arena.Reserve[groupHead](t.entries.Layout)
	}
	for i := range st.Aggregates {
		t.columns = append(t.columns, st.compileColumn(c, i))
	}
}

// byPrimaryKey returns, in the key's order, equalities that name all of it, or nil. st may be nil.
func (st *store) byPrimaryKey(wanted []ir.Equality) (found []ir.Equality) {
	if st == nil {
		return nil
	}
	for _, key := range st.keyExprs {
		i := slices.IndexFunc(wanted, func(eq ir.Equality) bool { return ir.Same(eq.Own, key) })
		if i < 0 {
			return nil
		}
		found = append(found, wanted[i])
	}
	return found
}

func (c *compiler) tableRow(e *ir.Expr) rowEval {
	st := c.store(e.Store)
	key := c.keyAs(e.Args, isTextKey(st.keyExprs))
	c.expect(c.firstStream(), st.entries, st, e.Args, isTextKey(st.keyExprs))
	if s := c.statement; st.Context != nil {
		return func(f *frame) row {
			s.focus(f.partition())
			return st.rowWith(f.unit, key(f))
		}
	}
	return func(f *frame) row { return st.rowWith(f.unit, key(f)) }
}

func (st *store) entryOf(u *unit, r row) place { return u.placeOf(*st.entry.Of(&u.Arena, ref(r))) }

// file makes a row an entry's present one.
func (st *store) file(entry place, r row) {
	old := *st.current.In(entry.at)
	if r == old && st.rows.scanners == 0 {
		return
	}
	*st.current.In(entry.at) = r
	*st.entry.Of(&entry.Arena, ref(r)) = entry.at.Ref
	if old == rows.None {
		st.rows.add(st.root(entry.unit), r)
	} else {
		st.rows.update(st.root(entry.unit), old, r)
	}
}

// changeable returns a present row or, if anything else sees that, a copy of it, with another stamp.
func (u *unit) changeable(r row, stamp *event.Stamp) row {
	if u.IsShared(r) || !u.Restamp(r, stamp) {
		return u.Restamped(r, stamp)
	}
	return r
}

// canChangeInPlace reports whether a triggered statement sets only plain columns, and never reads a row as it was.
func (st *store) canChangeInPlace(s *ir.Statement) bool {
	can := true
	s.Walk(ir.Visitor{Expr: func(e *ir.Expr) {
		can = can && !e.HasOp(ir.OpSubquery, ir.OpExists, ir.OpTableRow, ir.OpTableRows) && !e.Reads(initialStream)
	}})
	for _, branch := range s.Branches {
		for _, action := range branch.Actions {
			can = can && !slices.ContainsFunc(action.Assign, func(a ir.Assignment) bool { return !st.isPlain(a.Slot) })
		}
	}
	return can
}

func (st *store) isPlain(slot int) bool {
	isAggregate := slices.ContainsFunc(st.columns, func(column *tableColumn) bool { return column.slot == slot })
	return !isAggregate && !slices.Contains(st.Key, slot)
}

// withAggregates writes the aggregates' values into a row that nothing else sees.
func (st *store) withAggregates(entry place, r row) row {
	for _, column := range st.columns {
		r = entry.With(r, column.slot, column.state.result(entry.at.Inner(column.offset), entry.onEvent()))
	}
	return r
}

// refresh gives an entry a row with the present values of its aggregates.
func (st *store) refresh(entry place) { st.refreshAt(entry, &entry.step.cause) }

func (st *store) refreshAt(entry place, stamp *event.Stamp) {
	st.file(entry, st.withAggregates(entry, entry.changeable(*st.current.In(entry.at), stamp)))
}

// replace inserts a new row, deletes an old one, or updates. A second row with one key is refused.
func (st *store) replace(u *unit, by *statement, old, r row) {
	root := st.root(u)
	if r == rows.None {
		st.removeEntry(st.entryOf(u, old))
		return
	}
	st.thawFor(u, r)
	key := st.key(root.over(r))
	if old != rows.None && st.entries.Key(st.entryOf(u, old).at) == key {
		st.file(st.entryOf(u, old), st.withAggregates(st.entryOf(u, old), r))
		return
	}
	found, added := st.entries.Ensure(&u.Arena, root.at, key)
	if !added {
		u.fault(by, fmt.Errorf("the table %s already has a row with the key of %s", st.Name, u.Value(r)))
		return
	}
	entry := place{u, found}
	if old != rows.None {
		st.eachState(func(state aggregator, offset int) {
			state.absorb(entry.inner(offset), st.entryOf(u, old).inner(offset))
		})
		st.removeEntry(st.entryOf(u, old))
	}
	st.file(entry, st.withAggregates(entry, r))
}

func (st *store) removeEntry(entry place) {
	if entry.trace != nil {
		entry.trace.forgetGroup(entry.at.Ref)
	}
	st.rows.remove(st.root(entry.unit), *st.current.In(entry.at))
	st.eachState(func(state aggregator, offset int) { state.free(entry.inner(offset)) })
	st.entries.Remove(&entry.Arena, entry.at)
}

// load files a row that has been read, in place of any with its key.
func (st *store) load(root place, r row) {
	entry, added := st.entries.Ensure(&root.Arena, root.at, st.key(root.over(r)))
	if !added {
		st.removeEntry(place{root.unit, entry})
		entry, _ = st.entries.Ensure(&root.Arena, root.at, st.key(root.over(r)))
	}
	st.file(place{root.unit, entry}, r)
}

// tableWriter is how `into table` finds its groups.
type tableWriter struct {
	statement *statement
	table     *store
	key       keyFunc
	values    []eval
}

func (c *compiler) intoTable(g *grouping, q *ir.Select) {
	st := c.store(q.IntoTable)
	g.groups = st.entries
	g.head = st.head
	g.key = c.keyAs(q.GroupBy, isTextKey(st.keyExprs))
	c.expect(c.firstStream(), st.entries, st, q.GroupBy, isTextKey(st.keyExprs))
	g.writer = &tableWriter{c.statement, st, g.key, c.glances(q.GroupBy)}
	for i, source := range q.Aggregates {
		state, offset := st.stateFor(q.TableColumns[i], c.statement.Rank)
		g.aggregates = append(g.aggregates, c.aggregate(source, state, offset))
	}
}

// rowFor returns the entry of the frame's row, and adds it if there is none.
func (w *tableWriter) rowFor(partition place, f *frame) record {
	st, u := w.table, partition.unit
	entry, added := st.entries.Ensure(&u.Arena, st.rootFor(w.statement, partition).at, w.key(f))
	if !added {
		return entry
	}
	keys := u.blank(st.Schema)
	for i, slot := range st.Key {
		keys.Fields[slot] = w.values[i](f)
	}
	p := place{u, entry}
	st.file(p, st.withAggregates(p, st.pack(u, keys)))
	return entry
}
