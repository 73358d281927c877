package engine

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// groupedWindow is one window for each key.
type groupedWindow struct {
	inner  window
	groups *arena.Family
	key    keyFunc
	sink   *consumer
	frame  frame
}

func (c *compiler) groupedWindow(source *ir.Windows, setting windowSetting) window {
	w := &groupedWindow{sink: setting.sink, frame: newFrame(1)}
	w.groups, w.key = c.family(setting.layout, source.GroupBy)
	own, inside := *source, setting
	own.GroupBy = nil
	inside.layout = w.groups.Layout
	inside.sink = new(consumer(w))
	inside.groups = w.groups
	w.inner = c.windows(&own, inside)
	if source.Reclaim != nil {
		return c.reclaimingWindow(w, source.Reclaim, setting)
	}
	return w
}

// consume takes what enters and leaves the window of a group.
func (w *groupedWindow) consume(group place, in, out []row) {
	(*w.sink).consume(place{group.unit, w.groups.Parent(&group.Arena, group.at)}, in, out)
	w.dropIfIdle(group)
}

func (w *groupedWindow) dropIfIdle(group place) {
	parent := w.groups.Parent(&group.Arena, group.at)
	if w.inner.idle(group) && w.groups.Find(&group.Arena, parent, w.groups.Key(group.at)) == group.at {
		w.inner.free(group)
		w.groups.Remove(&group.Arena, group.at)
	}
}

func (w *groupedWindow) start(place) {}

func (w *groupedWindow) free(p place) {
	for group := range w.groups.All(&p.Arena, p.at) {
		w.inner.free(place{p.unit, group})
		w.groups.Remove(&p.Arena, group)
	}
}

func (w *groupedWindow) insert(p place, r row) {
	w.inner.insert(w.groupFor(p, r), r)
}

// groupFor returns the place of a row's window, and starts that if need be.
func (w *groupedWindow) groupFor(p place, r row) place {
	found, added := w.groups.Ensure(&p.Arena, p.at, w.key(p.over(r)))
	group := place{p.unit, found}
	if added {
		w.inner.start(group)
	}
	return group
}

// groupChange is the part of a change that concerns one group.
type groupChange struct {
	group   place
	in, out []row
}

// byGroup divides a change among its groups, in the order of their first mention.
func (w *groupedWindow) byGroup(p place, in, out []row, groupFor func(place, row) place) (changes []groupChange) {
	places := map[ref]int{}
	for i, r := range slices.Concat(in, out) {
		group := groupFor(p, r)
		n, isKnown := places[group.at.Ref]
		if !isKnown {
			n = len(changes)
			places[group.at.Ref] = n
			changes = append(changes, groupChange{group: group})
		}
		if own := &changes[n]; i < len(in) {
			own.in = append(own.in, r)
		} else {
			own.out = append(own.out, r)
		}
	}
	return changes
}

// groupOf returns the place of a row's window. It may be called while an expression is being evaluated.
func (w *groupedWindow) groupOf(p place, r row) (group place, ok bool) {
	f := w.frame.in(p)
	f.rows[0] = r
	found := w.groups.Find(&p.Arena, p.at, w.key(f))
	return place{p.unit, found}, found.Exists()
}

func (w *groupedWindow) evict(p place, r row) {
	group, _ := w.groupOf(p, r)
	w.inner.evict(group, r)
	w.dropIfIdle(group)
}

func (w *groupedWindow) appendTo(p place, all []row) []row {
	for group := range w.groups.All(&p.Arena, p.at) {
		all = w.inner.appendTo(place{p.unit, group}, all)
	}
	return all
}

func (w *groupedWindow) recent(p place, from row) []row {
	group, ok := w.groupOf(p, from)
	if !ok {
		return nil
	}
	return w.inner.recent(group, from)
}

func (w *groupedWindow) reach(p place, from row, places int64, fromOldest bool) row {
	group, ok := w.groupOf(p, from)
	if !ok {
		return rows.None
	}
	return w.inner.reach(group, from, places, fromOldest)
}

func (w *groupedWindow) idle(p place) bool { return w.groups.Len(p.at) == 0 }

func (w *groupedWindow) transfer(t *transfer, p place) {
	t.family(w.groups, p, func(group place) { w.inner.transfer(t, group) })
}
