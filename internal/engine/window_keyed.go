package engine

import (
	"slices"
	"sort"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
	"insitu/internal/expr"
)

// uniqueWindow keeps one row for each key: the latest, or the first.
type uniqueWindow struct {
	windowBase
	keys *arena.Family
	key  keyFunc
	held arena.Part[row] // of a key
}

func (c *compiler) uniqueWindow(base windowBase) *uniqueWindow {
	w := &uniqueWindow{windowBase: base}
	w.keys, w.key = c.index(w.layout, w.Keys)
	w.held = arena.Reserve[row](w.keys.Layout)
	return w
}

func (w *uniqueWindow) insert(p place, r row) {
	if w.add(p, r) {
		w.report(p, r)
	}
}

func (w *uniqueWindow) add(p place, r row) (entered bool) {
	key, added := w.keys.Ensure(&p.Arena, p.at, w.key(w.over(p, r)))
	held := w.held.In(key)
	switch {
	case added:
	case w.Kind == ir.WindowFirstUnique:
		return false
	default:
		w.expel(p, *held)
	}
	*held = r
	w.rows.push(p, r)
	return true
}

func (w *uniqueWindow) evict(p place, r row) {
	if key := w.keys.Find(&p.Arena, p.at, w.key(w.over(p, r))); key.Exists() {
		w.keys.Remove(&p.Arena, key)
	}
	w.rows.remove(p, r)
}

func (w *uniqueWindow) free(p place) {
	w.rows.clear(p)
	for key := range w.keys.All(&p.Arena, p.at) {
		w.keys.Remove(&p.Arena, key)
	}
}

func (w *uniqueWindow) transfer(t *transfer, p place) {
	w.rows.transfer(t, p, func(p place, r row) { w.add(p, r) })
	w.out = w.out[:0]
}

// sortWindow keeps the rows that sort first. As rank, it also keeps only the latest for each key.
type sortWindow struct {
	windowBase
	order   order
	key     keyFunc
	entries arena.Part[arena.Box[[]sortEntry]]
}

type sortEntry struct {
	row   row
	order []event.Value
	key   string
}

// sortEntryBytes is what an entry takes besides its strings.
const sortEntryBytes = 80

func (c *compiler) sortWindow(base windowBase) *sortWindow {
	return &sortWindow{base, c.order(base.Order), c.key(base.Keys), arena.Reserve[arena.Box[[]sortEntry]](base.layout)}
}

func (w *sortWindow) all(p place) []sortEntry {
	if entries := w.entries.In(p.at).Get(&p.Arena); entries != nil {
		return *entries
	}
	return nil
}

func (w *sortWindow) insert(p place, r row) {
	f, isRank := w.over(p, r), w.Kind == ir.WindowRank
	entry := sortEntry{r, expr.EvalAll(w.order.keys, f), w.key(f)}
	if isRank {
		if i := slices.IndexFunc(w.all(p), func(other sortEntry) bool { return other.key == entry.key }); i >= 0 {
			w.expelAt(p, i)
		}
	}
	// Among equals, sort lists the newest first and rank the oldest. Both expel the oldest.
	w.addAt(p, w.search(p, entry.order, isRank), entry)
	switch last := len(w.all(p)) - 1; {
	case int64(last) < w.limits(p).size:
	case isRank:
		w.expelAt(p, w.search(p, w.all(p)[last].order, false))
	default:
		w.expelAt(p, last)
	}
	w.report(p, r)
}

func (w *sortWindow) search(p place, keys []event.Value, afterEquals bool) int {
	entries := w.all(p)
	return sort.Search(len(entries), func(i int) bool {
		sign := w.order.compare(entries[i].order, keys)
		return sign > 0 || sign == 0 && !afterEquals
	})
}

func (w *sortWindow) addAt(p place, i int, entry sortEntry) {
	entries := w.entries.In(p.at).Open(&p.Arena)
	*entries = slices.Insert(*entries, i, sortEntry{p.Hold(entry.row), p.retainAll(entry.order), strings.Clone(entry.key)})
	p.Charge(sortEntryBytes + int64(len(entry.key)))
}

func (w *sortWindow) removeAt(p place, i int) {
	entries := w.entries.In(p.at).Open(&p.Arena)
	entry := (*entries)[i]
	*entries = slices.Delete(*entries, i, i+1)
	p.Drop(entry.row)
	p.releaseAll(entry.order)
	p.Charge(-sortEntryBytes - int64(len(entry.key)))
}

func (w *sortWindow) expelAt(p place, i int) {
	w.out = append(w.out, w.all(p)[i].row)
	w.removeAt(p, i)
}

func (w *sortWindow) evict(p place, r row) {
	w.removeAt(p, slices.IndexFunc(w.all(p), func(entry sortEntry) bool { return entry.row == r }))
}

func (w *sortWindow) free(p place) {
	for i := len(w.all(p)) - 1; i >= 0; i-- {
		w.removeAt(p, i)
	}
	w.entries.In(p.at).Clear(&p.Arena)
}

func (w *sortWindow) appendTo(p place, all []row) []row {
	for _, entry := range w.all(p) {
		all = append(all, entry.row)
	}
	return all
}

// recent has prev count from the row that sorts first.
func (w *sortWindow) recent(p place, _ row) []row {
	all := w.appendTo(p, nil)
	slices.Reverse(all)
	return all
}

func (w *sortWindow) reach(p place, _ row, places int64, fromOldest bool) row {
	entries := w.all(p)
	switch {
	case places >= int64(len(entries)):
		return rows.None
	case fromOldest:
		return entries[len(entries)-1-int(places)].row
	}
	return entries[places].row
}

func (w *sortWindow) idle(p place) bool { return len(w.all(p)) == 0 }

func (w *sortWindow) transfer(t *transfer, p place) {
	w.transferLimits(t, p)
	for i := range t.Len(len(w.all(p))) {
		var entry sortEntry
		if t.Loading() {
			entry.row = t.loadRowOn(w.shelf)
		} else {
			entry = w.all(p)[i]
			t.saveRow(entry.row)
		}
		t.Values(&entry.order)
		t.Borrowed(&entry.key)
		if t.Loading() {
			w.addAt(p, i, entry)
		}
	}
}
