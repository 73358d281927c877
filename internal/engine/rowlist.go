package engine

import (
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// rowList holds some rows of one shelf in an order. Adding a row and removing any take constant time.
type rowList struct {
	list  arena.Part[arena.List]
	links arena.Linkage
	shelf *rows.Shelf
}

func newRowList(l *arena.Layout, shelf *rows.Shelf) rowList {
	return rowList{arena.Reserve[arena.List](l), arena.ReserveLinks(&shelf.Layout), shelf}
}

// twin returns another list, for rows that are never in both.
func (l *rowList) twin(layout *arena.Layout) rowList {
	return rowList{arena.Reserve[arena.List](layout), l.links, l.shelf}
}

func (l *rowList) len(p place) int   { return int(l.list.In(p.at).Len) }
func (l *rowList) first(p place) row { return row(l.list.In(p.at).First) }
func (l *rowList) last(p place) row  { return row(l.list.In(p.at).Last) }

func (l *rowList) push(p place, r row) { l.links.Push(&p.Arena, l.list.In(p.at), ref(p.Hold(r))) }

func (l *rowList) remove(p place, r row) {
	l.links.Remove(&p.Arena, l.list.In(p.at), ref(r))
	p.Drop(r)
}

func (l *rowList) appendTo(p place, all []row) []row {
	for r := range l.links.All(&p.Arena, l.list.In(p.at)) {
		all = append(all, row(r))
	}
	return all
}

func (l *rowList) clear(p place) {
	for l.len(p) > 0 {
		l.remove(p, l.first(p))
	}
}

// reach returns the row that lies some places before one, or after the oldest.
func (l *rowList) reach(p place, from row, places int64, fromOldest bool) row {
	list := l.list.In(p.at)
	if fromOldest {
		from = row(list.First)
	}
	at := ref(from)
	for ; places > 0 && at != 0; places-- {
		if fromOldest {
			at = l.links.Next(&p.Arena, at)
		} else {
			at = l.links.Previous(&p.Arena, list, at)
		}
	}
	return row(at)
}

// transfer gives each row that it reads to add, which must push it.
func (l *rowList) transfer(t *transfer, p place, add func(place, row)) {
	count := t.Len(l.len(p))
	if !t.Loading() {
		for r := range l.links.All(&p.Arena, l.list.In(p.at)) {
			t.saveRow(row(r))
		}
		return
	}
	for range count {
		add(p, t.loadRowOn(l.shelf))
	}
}
