package engine

import (
	"cmp"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// heldResults are rows that have been computed, and wait for their release.
type heldResults struct{ box arena.Box[resultLists] }

// resultLists has the entering rows, and the leaving ones.
type resultLists [2][]result

const (
	entering = iota
	leaving
)

func (h *heldResults) get(u *unit) resultLists {
	if lists := h.box.Get(&u.Arena); lists != nil {
		return *lists
	}
	return resultLists{}
}

func (h *heldResults) add(u *unit, side int, all ...result) {
	for _, r := range all {
		lists := h.box.Open(&u.Arena)
		own := result{Event: r.Clone(), order: u.retainAll(r.order), finishing: r.finishing, grounds: r.grounds}
		lists[side] = append(lists[side], own)
		u.count(own.Event, 1)
	}
}

func (h *heldResults) drop(u *unit, side int) {
	lists := h.box.Get(&u.Arena)
	if lists == nil {
		return
	}
	for _, r := range lists[side] {
		u.count(r.Event, -1)
		u.releaseAll(r.order)
	}
	lists[side] = nil
}

func (h *heldResults) take(u *unit) resultLists {
	if h.box == 0 {
		return resultLists{}
	}
	lists := h.get(u)
	h.drop(u, entering)
	h.drop(u, leaving)
	h.box.Clear(&u.Arena)
	return lists
}

func (h *heldResults) transfer(t *transfer) {
	for side, all := range h.get(t.unit) {
		event.Slice(t.Codec, &all, func(r *result) {
			t.Event(&r.Event)
			t.Values(&r.order)
		})
		if t.Loading() {
			h.add(t.unit, side, all...)
		}
	}
}

// heldGroup is what an output clause knows of a group, which it may outlive.
type heldGroup struct {
	sample  row
	since   row // as noteFirstChange gives it
	changed bool
	results heldResults // at most one on each side
	// output first: when the group's next row may pass, and the rows that have gone by since its last.
	next   int64
	counts [2]int64
}

// heldGroup returns the one for a group of the query, which is zero if that has none.
func (l *limiter) heldGroup(p place, group ref) *heldGroup {
	var key string
	if group != 0 {
		key = l.selector.grouping.groups.Key(p.At(group))
	}
	found, added := l.groups.Ensure(&p.Arena, p.at, key)
	g := l.group.In(found)
	if added {
		g.next = event.NoMark
	}
	return g
}

func (l *limiter) forgetGroup(p place, at record) {
	g := l.group.In(at)
	p.Drop(g.sample)
	p.Drop(g.since)
	g.results.take(p.unit)
	l.groups.Remove(&p.Arena, at)
}

func (l *limiter) forgetGroups(p place) {
	for at := range l.groups.All(&p.Arena, p.at) {
		l.forgetGroup(p, at)
	}
}

func (g *heldGroup) transfer(t *transfer, shelves []*rows.Shelf) {
	t.tuples(&g.sample, shelves)
	t.Bool(&g.changed)
	g.results.transfer(t)
	event.Int(t.Codec, &g.next)
	event.Int(t.Codec, &g.counts[entering])
	event.Int(t.Codec, &g.counts[leaving])
	t.stamp(&g.since)
}

func (l *limiter) holdChange(p place, c *change) {
	changes := &l.state.In(p.at).changes
	for _, side := range []tuples{c.in, c.out} {
		kept := rows.None
		if len(side.rows) > 0 {
			kept = p.keepTuple(side.rows)
		}
		changes.Add(&p.Heap, kept)
	}
}

func (l *limiter) holdSingle(p place, r row, leaves bool) {
	in, out := p.keep(r), rows.None
	if leaves {
		in, out = out, in
	}
	changes := &l.state.In(p.at).changes
	changes.Add(&p.Heap, in)
	changes.Add(&p.Heap, out)
}

// takeChanges visits those that have been held, and lets go of them. They can be read until the end of the turn.
func (l *limiter) takeChanges(p place, visit func(place, *change)) {
	changes := &l.state.In(p.at).changes
	held := changes.Rows(&p.Heap)
	side := func(kept *row) tuples {
		if *kept == rows.None {
			return tuples{width: l.selector.width}
		}
		return tuples{p.tupleAt(kept), l.selector.width}
	}
	for ; len(held) > 0; held = held[2:] {
		if p.isLarge {
			l.fetchAhead(p, held)
		}
		l.taken = change{side(&held[0]), side(&held[1])}
		visit(p, &l.taken)
		p.Drop(held[0])
		p.Drop(held[1])
	}
	changes.Clear(&p.Arena)
}

// fetchAhead asks for the rows of a later change. Those of an earlier one have arrived, so it asks for their group.
func (l *limiter) fetchAhead(p place, held []row) {
	const rowsAhead, groupsAhead = 2 * 6 * arena.StepsPerRound, 2 * 4 * arena.StepsPerRound // a change takes two places
	fetcher, s := &p.engine.fetchers.loop, l.selector
	if len(held) <= rowsAhead {
		return
	}
	fetcher.Record(&p.Arena, ref(cmp.Or(held[rowsAhead], held[rowsAhead+1])), &s.statement.streams[0].shelf.Layout)
	if r := held[groupsAhead]; l.foreseenKey != nil && r != rows.None && !p.IsList(r) {
		fetcher.Member(&p.Arena, s.grouping.groups, p.at, l.foreseenKey(p.over(r)))
	}
	fetcher.Step()
}

// hasNews reports whether anything has happened since the last release.
func (l *limiter) hasNews(p place) bool {
	for at := range l.groups.All(&p.Arena, p.at) {
		if g := l.group.In(at); g.changed || g.results.box != 0 {
			return true
		}
	}
	state := l.state.In(p.at)
	return state.changes.Len() > 0 || state.results.box != 0
}
