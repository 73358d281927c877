package engine

import (
	"unsafe"

	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// timeWindow keeps each row for a period. Its rows stand in a line of timers, together with those of all other keys.
type timeWindow struct {
	windowBase
	expiry *timerSite
	node   arena.Part[arena.Ring] // of a row
	owner  arena.Part[ref]        // of a row
}

func (c *compiler) timeWindow(base windowBase) *timeWindow {
	w := &timeWindow{windowBase: base}
	w.node = arena.Reserve[arena.Ring](&w.shelf.Layout)
	w.owner = arena.Reserve[ref](&w.shelf.Layout)
	w.expiry = c.timerSite(w.layout, windowTimer, w.expire)
	w.layout.Leads(int(w.rows.list)+int(unsafe.Offsetof(arena.List{}.Last)), arena.Front)
	if w.layout != c.statement.root { // which is always in the cache
		w.shelf.Layout.Leads(int(w.owner), w.layout)
	}
	w.expiry.nodes = &w.shelf.Layout
	w.expiry.nodeAt = int(w.node)
	w.expiry.time = arena.Part[int64](rows.TimeOffset - int(w.node))
	w.expiry.rows = &rowNodes{w.owner, arena.Reserve[int32](w.layout)}
	w.expiry.onePerKey = w.layout == c.statement.top
	return w
}

func (w *timeWindow) insert(p place, r row) {
	if !w.expiry.isSet(p) {
		w.expiry.arm(p, false)
	}
	w.add(p, r)
	w.report(p, r)
}

func (w *timeWindow) add(p place, r row) {
	at := p.At(ref(r))
	w.rows.push(p, r)
	*w.owner.In(at) = p.at.Ref
	p.lineUp(w.expiry, at.Inner(int(w.node)), w.limits(p).period)
}

// expire comes after the rows that are due have left their line.
func (w *timeWindow) expire(p place) {
	cutOff := p.now() - w.limits(p).period
	p.origin = w.rows.first(p)
	// The count spares a visit to the first row that stays.
	due := w.expiry.rows.taken.In(p.at)
	for ; *due > 0 && w.rows.len(p) > 0 && p.Time(w.rows.first(p)) <= cutOff; *due-- {
		w.expel(p, w.rows.first(p))
	}
	*due = 0
	if w.rows.len(p) > 0 {
		w.expiry.arm(p, false)
	}
	w.report(p, rows.None)
}

func (w *timeWindow) evict(p place, r row) {
	p.leaveLine(w.expiry, p.At(ref(r)).Inner(int(w.node)))
	w.rows.remove(p, r)
	if w.rows.len(p) == 0 {
		w.expiry.disarm(p)
	}
}

func (w *timeWindow) free(p place) {
	for w.rows.len(p) > 0 {
		w.evict(p, w.rows.first(p))
	}
}

func (w *timeWindow) transfer(t *transfer, p place) {
	w.transferLimits(t, p)
	if t.sieve != nil {
		w.saveSieved(t, p)
		return
	}
	earlier := 0
	if t.merger != nil {
		earlier = t.merger.earlierRows
	}
	w.rows.transfer(t, p, w.add)
	t.check(w.expiry.transferAlarm(t, p) == (w.rows.len(p) > earlier))
}

func (w *timeWindow) saveSieved(t *transfer, p place) {
	kept := t.sieve.windowRows(w.expiry.statement.selector, p)
	t.saveRows(kept)
	if len(kept) == 0 {
		t.nothing()
	} else {
		w.expiry.transferAlarm(t, p)
	}
}

// slidingWindow is every other window that rows leave in the order in which they came.
type slidingWindow struct {
	windowBase
	timer  *timer           // nil unless the kind has one
	closed arena.Part[bool] // firsttime: the period is over
}

func (c *compiler) slidingWindow(base windowBase) *slidingWindow {
	w := &slidingWindow{windowBase: base, closed: arena.Reserve[bool](base.layout)}
	w.layout.Leads(int(w.rows.list), &w.shelf.Layout)
	if w.Kind == ir.WindowFirstTime || w.Kind == ir.WindowTimeAccum {
		w.timer = c.timer(w.layout, windowTimer, w.fire)
	}
	return w
}

func (w *slidingWindow) start(p place) {
	w.windowBase.start(p)
	if w.Kind == ir.WindowFirstTime {
		w.timer.set(p, w.after(p, p.now()), true)
	}
}

func (w *slidingWindow) insert(p place, r row) {
	switch w.Kind {
	case ir.WindowLength:
		if w.isFull(p) {
			w.expel(p, w.rows.first(p))
		}
	case ir.WindowTimeAccum:
		w.timer.set(p, w.after(p, p.now()), false)
	case ir.WindowExtTimed:
		now, ok := w.timestampOf(p, r)
		if !ok {
			return
		}
		w.expelUntil(p, w.before(p, now))
	case ir.WindowFirstLength, ir.WindowFirstTime:
		if *w.closed.In(p.at) || w.Kind == ir.WindowFirstLength && w.isFull(p) {
			return
		}
	}
	w.rows.push(p, r)
	w.report(p, r)
}

func (w *slidingWindow) expelUntil(p place, timestamp int64) {
	for w.rows.len(p) > 0 && w.timestamp.Long(w.over(p, w.rows.first(p)), 0) <= timestamp {
		w.expel(p, w.rows.first(p))
	}
}

func (w *slidingWindow) fire(p place) {
	if w.Kind == ir.WindowFirstTime {
		*w.closed.In(p.at) = true
		return
	}
	p.origin = w.rows.first(p)
	for w.rows.len(p) > 0 {
		w.expel(p, w.rows.first(p))
	}
	w.report(p, rows.None)
}

func (w *slidingWindow) evict(p place, r row) {
	w.rows.remove(p, r)
	if w.idle(p) {
		w.timer.cancel(p)
	}
}

func (w *slidingWindow) free(p place) {
	w.rows.clear(p)
	w.timer.cancel(p)
	*w.closed.In(p.at) = false
}

func (w *slidingWindow) idle(p place) bool { return w.rows.len(p) == 0 && w.Kind != ir.WindowFirstTime }

func (w *slidingWindow) transfer(t *transfer, p place) {
	w.transferLimits(t, p)
	w.rows.transfer(t, p, w.rows.push)
	w.timer.transfer(t, p)
	t.Bool(w.closed.In(p.at))
}
