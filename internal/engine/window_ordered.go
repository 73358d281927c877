package engine

import (
	"slices"
	"sort"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// orderedWindow keeps each row until a time that the row names, and lets rows go in the order of those times.
// It is also the time window of a period with months, since its rows do not all stay equally long.
type orderedWindow struct {
	windowBase
	timer   *timer
	entries arena.Part[arena.Vector[orderedEntry]]
}

type orderedEntry struct {
	due int64
	row row
}

func (c *compiler) orderedWindow(base windowBase) *orderedWindow {
	w := &orderedWindow{windowBase: base, entries: arena.Reserve[arena.Vector[orderedEntry]](base.layout)}
	w.timer = c.timer(w.layout, windowTimer, w.expire)
	return w
}

func (w *orderedWindow) all(p place) []orderedEntry { return w.entries.In(p.at).Items(&p.Arena) }

// dueOf returns when a new row is to leave.
func (w *orderedWindow) dueOf(p place, r row) (due int64, ok bool) {
	if w.timestamp == nil {
		due = w.after(p, p.now())
		if all := w.all(p); len(all) > 0 { // the last days of a month may all lead to one day, and rows leave in order
			due = max(due, all[len(all)-1].due)
		}
		return due, true
	}
	due, ok = w.timestampOf(p, r)
	due = min(max(due, -never), never)
	if w.Period != nil {
		due = w.after(p, due)
	}
	return due, ok
}

func (w *orderedWindow) insert(p place, r row) {
	switch due, ok := w.dueOf(p, r); {
	case !ok:
		return
	case due <= p.now():
		w.out = append(w.out, r)
	case w.add(p, orderedEntry{due, r}) == 0:
		w.schedule(p)
	}
	w.report(p, r)
}

// add puts an entry after those with its time, and returns its place.
func (w *orderedWindow) add(p place, entry orderedEntry) int {
	w.entries.In(p.at).Push(&p.Arena, entry)
	p.Hold(entry.row)
	all := w.all(p)
	i := sort.Search(len(all)-1, func(i int) bool { return all[i].due > entry.due })
	copy(all[i+1:], all[i:])
	all[i] = entry
	return i
}

func (w *orderedWindow) schedule(p place) {
	if all := w.all(p); len(all) > 0 {
		w.timer.set(p, all[0].due, false)
	} else {
		w.timer.cancel(p)
	}
}

func (w *orderedWindow) expire(p place) {
	p.origin = w.all(p)[0].row
	for len(w.all(p)) > 0 && w.all(p)[0].due <= p.now() {
		w.out = append(w.out, w.all(p)[0].row)
		w.removeAt(p, 0)
	}
	w.schedule(p)
	w.report(p, rows.None)
}

func (w *orderedWindow) removeAt(p place, i int) {
	p.Drop(w.all(p)[i].row)
	w.entries.In(p.at).Delete(&p.Arena, i, i+1)
}

func (w *orderedWindow) evict(p place, r row) {
	w.removeAt(p, slices.IndexFunc(w.all(p), func(entry orderedEntry) bool { return entry.row == r }))
	w.schedule(p)
}

func (w *orderedWindow) free(p place) {
	for !w.idle(p) {
		w.removeAt(p, 0)
	}
	w.entries.In(p.at).Clear(&p.Arena)
	w.timer.cancel(p)
}

func (w *orderedWindow) appendTo(p place, all []row) []row {
	for _, entry := range w.all(p) {
		all = append(all, entry.row)
	}
	return all
}

// recent has prev count from the earliest timestamp or, in a time window, from the newest row.
func (w *orderedWindow) recent(p place, _ row) []row {
	all := w.appendTo(p, nil)
	if w.timestamp != nil {
		slices.Reverse(all)
	}
	return all
}

func (w *orderedWindow) reach(p place, _ row, places int64, fromOldest bool) row {
	all := w.all(p)
	switch {
	case places >= int64(len(all)):
		return rows.None
	case fromOldest == (w.timestamp == nil):
		return all[places].row
	}
	return all[len(all)-1-int(places)].row
}

func (w *orderedWindow) idle(p place) bool { return w.entries.In(p.at).Len() == 0 }

func (w *orderedWindow) transfer(t *transfer, p place) {
	w.transferLimits(t, p)
	for i := range t.Len(len(w.all(p))) {
		if t.Loading() {
			entry := orderedEntry{row: t.loadRowOn(w.shelf)}
			event.Int(t.Codec, &entry.due)
			w.add(p, entry)
		} else {
			t.saveRow(w.all(p)[i].row)
			event.Int(t.Codec, &w.all(p)[i].due)
		}
	}
	w.timer.transfer(t, p)
}
