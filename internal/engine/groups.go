package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// tuples is rows of a from clause, each with a row for every stream, back to back.
type tuples struct {
	rows  []row
	width int
}

func (t tuples) len() int {
	if t.width <= 1 {
		return len(t.rows)
	}
	return len(t.rows) / t.width
}

func (t tuples) at(i int) []row { return t.rows[i*t.width : (i+1)*t.width] }

// keepAll returns a list of some rows, which can be held.
func (u *unit) keepAll(all []row) row {
	for i, r := range all {
		all[i] = u.keep(r)
	}
	return u.NewList(0, all)
}

// keepTuple returns one row that stands for a tuple: its only one, or a list.
func (u *unit) keepTuple(tuple []row) row {
	if len(tuple) == 1 {
		return u.keep(tuple[0])
	}
	return u.keepAll(tuple)
}

// tupleAt is the reverse of keepTuple.
func (u *unit) tupleAt(kept *row) []row {
	if u.IsList(*kept) {
		return u.List(*kept)
	}
	return arena.One(kept)
}

// grouping keeps the aggregates of the rows that share a key. Under `into table`, a group is a row of the table.
type grouping struct {
	groups     *arena.Family
	key        keyFunc
	isText     bool
	head       arena.Part[groupHead]
	aggregates []*aggregate  // that are told of each row
	results    []*aggregate  // those that the query has
	shelves    []*rows.Shelf // of a sample's rows
	streams    []*stream

	// onlyKeys is set if a group has nothing to remember between changes.
	onlyKeys bool
	// remembers is set if a group with no rows differs from a new one.
	remembers bool
	writer    *tableWriter
	reclaimer *groupReclaimer
}

type groupHead struct {
	rows int64
	// sample is one of its tuples, from which the key columns are computed, if no window has any.
	sample row
	// pins is twice the number of rows that name it as their group, plus listed.
	pins uint32
}

func (h *groupHead) keepSample(u *unit, tuple []row) {
	if h.sample == rows.None {
		h.sample = u.Hold(u.keepTuple(tuple))
	}
}

// listed marks a group that the pass at hand has met.
const listed = 1

func (c *compiler) grouping(q *ir.Select, shelves []*rows.Shelf) *grouping {
	g := &grouping{shelves: shelves, streams: c.streams, remembers: !q.Forgets()}
	if q.IntoTable != nil {
		c.intoTable(g, q)
		g.results = g.aggregates
		return g
	}
	g.groups, g.key = c.family(c.statement.leaf, q.GroupBy)
	g.isText = isTextKey(q.GroupBy)
	if q.Output == nil || q.Output.Mode != ir.OutputDefault { // which applies an event only later
		c.expect(c.firstStream(), g.groups, nil, q.GroupBy, g.isText)
	}
	g.head = arena.Reserve[groupHead](g.groups.Layout)
	for _, source := range q.Aggregates {
		state := c.aggregator(source, g.shelves)
		g.aggregates = append(g.aggregates, c.aggregate(source, state, reserveState(g.groups.Layout, state)))
	}
	g.results = g.aggregates
	if q.Reclaim != nil {
		g.aggregates = slices.Clone(g.aggregates)
		c.reclaimGroups(g, q.Reclaim)
	}
	return g
}

// of returns the group of the frame's row, and makes it if need be.
func (g *grouping) of(p place, f *frame) record {
	if g.writer != nil {
		return g.writer.rowFor(p, f)
	}
	if g.groups.Single() {
		g.groups.EnsureSingle(p.at)
		return p.at
	}
	group, _ := g.groups.Ensure(&p.Arena, p.at, g.key(f))
	return group
}

// find returns the group with a key, or the zero record.
func (g *grouping) find(p place, key string) record {
	if g.writer != nil {
		p = g.writer.table.rootFor(g.writer.statement, p)
	}
	return g.groups.Find(&p.Arena, p.at, key)
}

// peek is find, with an empty group that is not kept in place of none.
func (g *grouping) peek(p place, key string) record {
	group := g.find(p, key)
	switch {
	case group.Exists():
		return group
	case g.groups.Single():
		return p.at
	}
	group = p.New(g.groups.Layout.Words())
	p.Free(group.Ref, g.groups.Layout.Words())
	return group
}

// apply adds the frame's row to its group with the sign 1, or removes it with -1.
func (g *grouping) apply(group record, f *frame, sign int64) {
	if f.trace != nil {
		f.trace.enrol(g, group.Ref, f, sign)
	}
	g.head.In(group).rows += sign
	for _, a := range g.aggregates {
		if a.countsRows {
			*arena.As[int64](group.Inner(a.offset)) += sign
		} else {
			a.apply(group, f, sign)
		}
	}
}

// settle ends a pass over a group: it writes it to its table, or frees it if it is empty and may go.
func (g *grouping) settle(group place, keepEmpty bool) {
	head := g.head.In(group.at)
	head.pins &^= listed
	switch {
	case g.writer != nil:
		g.writer.table.refresh(group)
	case (head.rows <= 0 || g.onlyKeys) && head.pins == 0 && !keepEmpty:
		g.remove(group)
	}
}

func (g *grouping) remove(group place) {
	head := g.head.In(group.at)
	group.Drop(head.sample)
	*head = groupHead{}
	g.empty(group)
	g.groups.Remove(&group.Arena, group.at)
}

// empty frees the aggregates of a group.
func (g *grouping) empty(group place) {
	if group.trace != nil {
		group.trace.forgetGroup(group.at.Ref)
	}
	for _, a := range g.aggregates {
		a.state.free(group.inner(a.offset))
	}
}

func (g *grouping) free(p place) {
	if g.writer != nil {
		return
	}
	for first := g.groups.First(p.at); first != 0; first = g.groups.First(p.at) {
		g.remove(p.placeOf(first))
	}
}

func (g *grouping) idle(p place) bool {
	if g.reclaimer != nil {
		return !g.reclaimer.state.In(p.at).begun
	}
	if g.writer != nil || g.groups.Len(p.at) == 0 {
		return true
	}
	return g.groups.Len(p.at) == 1 && !g.remembers && g.head.Of(&p.Arena, g.groups.First(p.at)).rows <= 0
}

func (g *grouping) transfer(t *transfer, p place) {
	if g == nil || g.writer != nil {
		t.nothing()
		return
	}
	if g.reclaimer != nil {
		g.reclaimer.transferState(t, p)
	}
	contents := func(group place) {
		head := g.head.In(group.at)
		event.Int(t.Codec, &head.rows)
		t.tuples(&head.sample, g.shelves)
		for _, a := range g.aggregates {
			a.state.transfer(t, group.inner(a.offset))
		}
	}
	if t.merger != nil {
		t.merger.groups = t.mergeFamily(g.groups, p, contents, g.join)
	} else {
		t.sievedFamily(g.groups, p, g.isText, contents)
	}
}
