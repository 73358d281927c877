package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// combinedWindow keeps a row while all of its windows do or, as a union, while any does.
// With a batch window among them, the others thin out the batch that is being collected.
type combinedWindow struct {
	union   bool
	sink    *consumer
	members []*member
	batch   *member
	rows    rowList
	holding arena.Part[holding] // of a row

	inserting bool
	released  []row // let go by a member, and not yet dealt with
}

type holding struct {
	members uint32 // a bit for each
	kept    bool
}

type member struct {
	window
	owner *combinedWindow
	bit   uint32
}

func (c *compiler) combinedWindow(source *ir.Windows, setting windowSetting) *combinedWindow {
	w := &combinedWindow{union: source.Union, sink: setting.sink, rows: newRowList(setting.layout, setting.shelf)}
	w.holding = arena.Reserve[holding](&setting.shelf.Layout)
	for i, one := range source.List {
		m := &member{owner: w, bit: 1 << i}
		setting.sink = new(consumer(m))
		m.window = c.window(one, setting)
		w.members = append(w.members, m)
		if one.Kind.Batch() {
			w.batch = m
		}
	}
	return w
}

func (w *combinedWindow) all() uint32 { return 1<<len(w.members) - 1 }

func (w *combinedWindow) holdingOf(p place, r row) *holding { return w.holding.Of(&p.Arena, ref(r)) }

func (m *member) consume(p place, in, out []row) {
	w := m.owner
	if m == w.batch {
		for _, r := range in {
			w.holdingOf(p, r).members &^= m.bit
			w.evict(p, r)
		}
		(*w.sink).consume(p, in, out)
		return
	}
	for _, r := range in {
		w.holdingOf(p, r).members |= m.bit
	}
	for _, r := range out {
		w.holdingOf(p, r).members &^= m.bit
	}
	w.released = append(w.released, out...)
	if !w.inserting {
		w.report(p, nil, w.settle(p))
	}
}

func (w *combinedWindow) add(p place, r row) {
	w.rows.push(p, r)
	*w.holdingOf(p, r) = holding{kept: true}
}

func (w *combinedWindow) insert(p place, r row) {
	w.add(p, r)
	if !w.offer(p, r) {
		w.evict(p, r)
		w.report(p, nil, w.settle(p))
		return
	}
	out := w.settle(p)
	if own := w.holdingOf(p, r); w.batch != nil && own.kept {
		own.members |= w.batch.bit
		w.batch.insert(p, r)
	}
	w.report(p, []row{r}, out)
}

// offer gives a row to the members, apart from a batch window, and reports whether enough of them have taken it.
func (w *combinedWindow) offer(p place, r row) bool {
	w.inserting = true
	for _, m := range w.members {
		if m != w.batch {
			m.insert(p, r)
		}
	}
	w.inserting = false
	entered := w.holdingOf(p, r).members
	if slices.Contains(w.released, r) {
		entered = w.all() // it came and went in one step
	}
	if w.batch != nil {
		entered |= w.batch.bit
	}
	return entered == w.all() || entered != 0 && w.union
}

// settle returns the released rows that now leave.
func (w *combinedWindow) settle(p place) (out []row) {
	for _, r := range w.released {
		if own := w.holdingOf(p, r); own.kept && (own.members == 0 || !w.union) {
			w.evict(p, r)
			out = append(out, r)
		}
	}
	w.released = w.released[:0]
	return out
}

func (w *combinedWindow) report(p place, in, out []row) {
	if w.batch == nil && len(in)+len(out) > 0 {
		(*w.sink).consume(p, in, out)
	}
}

func (w *combinedWindow) evict(p place, r row) {
	own := w.holdingOf(p, r)
	if !own.kept {
		w.batch.evict(p, r) // it is in the batch that was released
		return
	}
	for _, m := range w.members {
		if own.members&m.bit != 0 {
			m.evict(p, r)
		}
	}
	*own = holding{}
	w.rows.remove(p, r)
}

func (w *combinedWindow) start(p place) {
	for _, m := range w.members {
		m.start(p)
	}
}

func (w *combinedWindow) free(p place) {
	w.rows.clear(p)
	for _, m := range w.members {
		m.free(p)
	}
}

func (w *combinedWindow) appendTo(p place, all []row) []row { return w.rows.appendTo(p, all) }

// A front end allows prev only with a single window.
func (w *combinedWindow) recent(place, row) []row           { return nil }
func (w *combinedWindow) reach(place, row, int64, bool) row { return rows.None }

func (w *combinedWindow) idle(p place) bool {
	return !slices.ContainsFunc(w.members, func(m *member) bool { return !m.idle(p) })
}

func (w *combinedWindow) transfer(t *transfer, p place) {
	w.rows.transfer(t, p, w.add)
	for _, r := range w.rows.appendTo(p, nil) {
		event.Int(t.Codec, &w.holdingOf(p, r).members)
	}
	for _, m := range w.members {
		m.transfer(t, p)
	}
}
