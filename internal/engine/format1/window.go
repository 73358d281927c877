package format1

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

func (r *reader) windows(source *ir.Windows, on *shelf) part {
	if source.GroupBy == nil {
		return r.windowsOfGroup(source, on)
	}
	groups := r.members(func(r *reader, group *member) {
		group.age = r.int()
		group.state = r.windowsOfGroup(source, on)
	})
	return r.family(groups, source.GroupBy)
}

func (r *reader) windowsOfGroup(source *ir.Windows, on *shelf) part {
	if len(source.List) == 1 {
		return r.window(source.List[0], on)
	}
	events := r.events()
	holders := map[*event.Event]int64{}
	for _, ev := range events {
		holders[ev] = r.int()
	}
	own := divide(r, events, r.keyOf)
	parts := []part{func(w *writer) {
		w.rows(own(w), on)
		for _, ev := range own(w) {
			w.ints(holders[ev])
		}
	}}
	for _, window := range source.List {
		parts = append(parts, r.window(window, on))
	}
	return sequence(parts...)
}

func (r *reader) window(source *ir.Window, on *shelf) part {
	kind := source.Kind
	if kind == ir.WindowUnique || kind == ir.WindowFirstUnique {
		return r.rows(on)
	}
	limits := r.limits()
	switch {
	case kind.Batch():
		return sequence(limits, r.batches(on))
	case kind == ir.WindowSort || kind == ir.WindowRank:
		return sequence(limits, r.copyList(func() part { return r.sortEntry(on) }))
	}
	own := divide(r, r.events(), r.keyOf)
	expiry := r.timer()
	closed := r.flag()
	return sequence(limits, func(w *writer) { w.slidingWindow(kind, own(w), on, expiry, closed) })
}

// limits reads a window's size and period.
func (r *reader) limits() part { return sequence(present, r.copyInts(2)) }

func (w *writer) slidingWindow(kind ir.WindowKind, events []*event.Event, on *shelf, expiry timer, closed bool) {
	w.rows(events, on)
	switch {
	case kind != ir.WindowTime:
		expiry.write(w)
		w.Flag(closed)
	case len(events) > 0:
		w.ints(expiry.ticket) // the rows tell when it is due
	default:
		absent(w)
	}
}

func (r *reader) batches(on *shelf) part {
	current := divide(r, r.events(), r.keyOf)
	released := divide(r, r.events(), r.keyOf)
	next := r.timer()
	grid := r.copyInts(2)
	return func(w *writer) {
		w.rows(current(w), on)
		w.rows(released(w), on)
		if r.keys != nil && len(current(w))+len(released(w)) == 0 {
			absent(w) // the timer was for other keys
		} else {
			next.write(w)
		}
		grid(w)
	}
}

func (r *reader) sortEntry(on *shelf) part {
	ev := r.event()
	order := r.copyValues()
	key := r.copyText()
	return sequence(func(w *writer) { w.row(ev, on) }, order, key)
}
