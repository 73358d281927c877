package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// A unit that was divided by one of its ir.Splits leaves a parcel in each engine. Read one after another, they add up.
// Two have the same key only after a loss, when the rows are partial anyway.

// A merger is what a transfer knows of the state that it adds to.
type merger struct {
	earlierRows int      // in the statement's window
	groups      []record // that the parcel names, in its order
}

// canMerge reports whether the statement has a shape that a unit with Splits may have had. It may have been edited since.
func (s *statement) canMerge() bool {
	if s.keys != nil || s.Unit.Shares {
		return true
	}
	return s.selector != nil && (s.limiter() != nil && s.Select.GroupBy != nil || s.streams[0].pattern != nil)
}

// mergeStatement adds a parcel's state of a statement to what is there.
func (t *transfer) mergeStatement(s *statement) {
	if s.keys != nil || s.levels != nil || s.Rewrites {
		t.statement(s)
		return
	}
	p := t.unit.top(s)
	window, _ := s.streams[0].window.(*timeWindow)
	t.merger = &merger{}
	if window != nil {
		t.merger.earlierRows = window.rows.len(p)
	}
	t.statement(s)
	t.merger = nil
	if window != nil {
		window.rows.sort(p, p.compareOrigins)
	}
	if s.limiter() != nil {
		s.selector.restoreOrder(p)
	}
}

func sortFamily(p place, f *arena.Family, compare func(a, b record) int) {
	members := slices.Collect(f.All(&p.Arena, p.at))
	slices.SortStableFunc(members, compare)
	for _, member := range members {
		f.MoveToEnd(&p.Arena, member)
	}
}

func (l *rowList) sort(p place, compare func(a, b row) int) {
	all := l.appendTo(p, nil)
	slices.SortStableFunc(all, compare)
	for _, r := range all {
		l.links.Remove(&p.Arena, l.list.In(p.at), ref(r))
		l.links.Push(&p.Arena, l.list.In(p.at), ref(r))
	}
}

// mergeFamily reads a family. A member that it has already is read into a spare record, and then given to join.
func (t *transfer) mergeFamily(f *arena.Family, parent place, contents func(place), join func(member, spare place)) (members []record) {
	for range t.Len(0) {
		var key string
		t.Borrowed(&key)
		member, added := f.Ensure(&parent.Arena, parent.at, key)
		members = append(members, member)
		if added {
			contents(place{parent.unit, member})
			continue
		}
		spare := place{parent.unit, parent.New(f.Layout.Words())}
		contents(spare)
		join(place{parent.unit, member}, spare)
		parent.FreeNow(spare.at.Ref, f.Layout.Words())
	}
	return members
}

func (g *grouping) join(group, spare place) {
	head := g.head.In(spare.at)
	g.head.In(group.at).rows += head.rows
	spare.Drop(head.sample)
	for _, a := range g.aggregates {
		a.state.absorb(group.inner(a.offset), spare.inner(a.offset))
		a.state.free(spare.inner(a.offset))
	}
}

// join keeps the later of two intervals. An engine that a key has left may still have one that is over.
func (l *limiter) join(group, spare place) {
	own, other := l.group.In(group.at), l.group.In(spare.at)
	own.next = max(own.next, other.next)
	spare.Drop(other.sample)
	spare.Drop(other.since)
	other.results.take(spare.unit)
}

func (t *transfer) noteRow(table *store, isKept bool) {
	if t.tableRows == nil {
		t.tableRows = map[*store][]bool{}
	}
	t.tableRows[table] = append(t.tableRows[table], isKept)
}

// keyColumns returns the slots by which a unit may have had a table divided.
func keyColumns(u *ir.Unit, table *ir.Store) (slots []int) {
	for _, split := range u.Splits {
		if slot, isByColumn := split.Columns[table]; isByColumn && !split.IsAsked() {
			slots = append(slots, slot)
		}
	}
	return slots
}

// A tableOrder has a table's rows sorted by some columns.
//
// No rule of a unit with Splits can tell the order of two keys' rows, and a divided unit does not know it.
// So when new rules might tell, every engine gives the rows this order.
type tableOrder struct {
	table *store
	slots []int
}

func (o *tableOrder) transfer(c *event.Codec) {
	event.Slice(c, &o.slots, func(slot *int) { event.Int(c, slot) })
}

func (o *tableOrder) apply(u *unit) {
	root := o.table.root(u)
	if o.table.state(u).cold != nil {
		return // it has no order
	}
	all := o.table.rows.appendAll(root, nil)
	keys := make(map[row]string, len(all))
	for _, r := range all {
		var key []byte
		for _, slot := range o.slots {
			key = event.AppendKey(key, u.Borrow(r).Fields[slot])
		}
		keys[r] = string(key)
	}
	slices.SortStableFunc(all, func(a, b row) int { return cmp.Compare(keys[a], keys[b]) })
	for _, r := range all { // which moves it to the end of each index too
		u.Hold(r)
		o.table.rows.remove(root, r)
		o.table.rows.add(root, r)
		u.Drop(r)
	}
}
