package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// batchWindow collects rows and releases them together. The batch before then leaves.
type batchWindow struct {
	windowBase
	released   rowList
	isReleased arena.Part[bool] // of a row
	reference  eval
	timer      *timer
	state      arena.Part[batchState]
}

type batchState struct {
	reference int64 // a time on the grid of batches
	anchored  bool
	releasing bool // the released batch is on its way to the sink
}

func (c *compiler) batchWindow(base windowBase) *batchWindow {
	w := &batchWindow{windowBase: base, reference: c.Expr(base.Reference), state: arena.Reserve[batchState](base.layout)}
	w.released = w.rows.twin(w.layout)
	w.isReleased = arena.Reserve[bool](&w.shelf.Layout)
	if w.Kind == ir.WindowTimeBatch || w.Kind == ir.WindowTimeLengthBatch {
		w.timer = c.timer(w.layout, windowTimer, w.fire)
		w.timer.onePerKey = w.layout == c.statement.top
		c.statement.timedBatches = append(c.statement.timedBatches, w)
	}
	return w
}

func (w *batchWindow) start(p place) {
	w.windowBase.start(p)
	if w.reference != nil {
		w.anchor(p, w.reference.Long(w.over(p, rows.None), 0))
	}
	if w.StartEager {
		w.schedule(p)
	}
}

// anchor returns the time that the grid goes through, which is the first that it has been given.
func (w *batchWindow) anchor(p place, time int64) int64 {
	state := w.state.In(p.at)
	if !state.anchored {
		state.reference = time
		state.anchored = true
	}
	return state.reference
}

func (w *batchWindow) isEmpty(p place) bool { return w.rows.len(p)+w.released.len(p) == 0 }

func (w *batchWindow) schedule(p place) {
	switch w.Kind {
	case ir.WindowTimeBatch:
		w.timer.set(p, w.nextOnGrid(p, p.now(), w.anchor(p, p.now())), w.isEmpty(p))
	case ir.WindowTimeLengthBatch:
		w.timer.set(p, w.after(p, p.now()), w.isEmpty(p))
	}
}

func (w *batchWindow) insert(p place, r row) {
	if w.Kind == ir.WindowExtTimedBatch {
		w.insertTimestamped(p, r)
		return
	}
	w.rows.push(p, r)
	switch {
	case w.Size != nil && w.isFull(p):
		w.fire(p)
	case !w.timer.isRunning(p):
		w.schedule(p)
	}
}

func (w *batchWindow) insertTimestamped(p place, r row) {
	now, ok := w.timestampOf(p, r)
	if !ok {
		return
	}
	reference := w.anchor(p, now)
	ends := false
	if w.rows.len(p) > 0 {
		oldest := w.timestamp.Long(w.over(p, w.rows.first(p)), 0)
		ends = now >= w.nextOnGrid(p, oldest, reference)
	}
	if !ends {
		w.rows.push(p, r)
		return
	}
	batch, before := w.rotate(p)
	w.rows.push(p, r)
	w.release(p, batch, before)
}

func (w *batchWindow) fire(p place) {
	w.timer.cancel(p)
	if !w.isEmpty(p) || w.ForceUpdate {
		batch, before := w.rotate(p)
		w.release(p, batch, before)
	}
}

// rotate makes the batch that has been collected the released one.
func (w *batchWindow) rotate(p place) (batch, before []row) {
	all := w.rows.appendTo(p, w.released.appendTo(p, w.out[:0]))
	w.out = all[:0]
	before, batch = all[:w.released.len(p)], all[w.released.len(p):]
	w.clearReleased(p)
	w.rows.clear(p)
	for _, r := range batch {
		w.addReleased(p, r)
	}
	return batch, before
}

func (w *batchWindow) addReleased(p place, r row) {
	w.released.push(p, r)
	*w.isReleased.Of(&p.Arena, ref(r)) = true
}

func (w *batchWindow) release(p place, batch, before []row) {
	w.schedule(p)
	w.finishBatch(p, batch)
	w.state.In(p.at).releasing = true
	(*w.sink).consume(p, batch, before)
	w.state.In(p.at).releasing = false
}

func (w *batchWindow) evict(p place, r row) {
	if !w.isInBatch(p, r) {
		w.rows.remove(p, r)
		return
	}
	*w.isReleased.Of(&p.Arena, ref(r)) = false
	w.released.remove(p, r)
}

// appendTo gives the batch that is being collected. To a snapshot that a release causes, that is still the released one.
func (w *batchWindow) appendTo(p place, all []row) []row {
	if w.state.In(p.at).releasing && w.Kind != ir.WindowExtTimedBatch {
		return w.released.appendTo(p, all)
	}
	return w.rows.appendTo(p, all)
}

// isInBatch reports whether a row is in the released batch.
func (w *batchWindow) isInBatch(p place, r row) bool {
	return *w.isReleased.Of(&p.Arena, ref(r))
}

func (w *batchWindow) recent(p place, from row) []row {
	if !w.isInBatch(p, from) {
		return nil
	}
	return w.released.appendTo(p, nil)
}

func (w *batchWindow) reach(p place, from row, places int64, fromOldest bool) row {
	if !w.isInBatch(p, from) {
		return rows.None
	}
	return w.released.reach(p, from, places, fromOldest)
}

func (w *batchWindow) free(p place) {
	w.rows.clear(p)
	w.clearReleased(p)
	w.timer.cancel(p)
	*w.state.In(p.at) = batchState{}
}

func (w *batchWindow) clearReleased(p place) {
	for w.released.len(p) > 0 {
		w.evict(p, w.released.first(p))
	}
}

// idle is false for a window that has a grid of its own, or whose timer runs from its last release.
func (w *batchWindow) idle(p place) bool {
	if !w.isEmpty(p) || w.ForceUpdate {
		return false
	}
	return w.Reference != nil || !w.state.In(p.at).anchored && !w.timer.isRunning(p)
}

func (w *batchWindow) transfer(t *transfer, p place) {
	state := w.state.In(p.at)
	w.transferLimits(t, p)
	w.rows.transfer(t, p, w.rows.push)
	w.released.transfer(t, p, w.addReleased)
	w.timer.transfer(t, p)
	event.Int(t.Codec, &state.reference)
	t.Bool(&state.anchored)
}
