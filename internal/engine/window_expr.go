package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// windowCondition is the expression that decides what an expr or an expr_batch window keeps.
type windowCondition struct {
	*windowTotals
	holds         test
	held, expired int64 // what its counters read
}

func (c *compiler) windowCondition(source *ir.Window, setting windowSetting) *windowCondition {
	totals, inside := c.totals(source.Aggregates, setting)
	w := &windowCondition{windowTotals: totals}
	inside.windowCounts = w
	w.holds = inside.Test(source.Condition)
	return w
}

func (w *windowCondition) counter(which int) eval {
	count := &w.held
	if which == ir.CountExpired {
		count = &w.expired
	}
	return func(*frame) event.Value { return event.Long(*count) }
}

// test takes the row whose fields the condition reads, and how many rows have just left.
func (w *windowCondition) test(p place, list *rowList, subject row, expired int) bool {
	f := w.over(p, subject)
	f.rows[ir.OldestStream] = list.first(p)
	f.rows[ir.NewestStream] = list.last(p)
	w.held = int64(list.len(p))
	w.expired = int64(expired)
	return w.holds(f)
}

// exprWindow lets its oldest row go for as long as its condition does not hold.
type exprWindow struct {
	windowBase
	condition *windowCondition
}

func (w *exprWindow) insert(p place, r row) {
	w.rows.push(p, r)
	w.condition.apply(p, r, 1)
	w.trim(p)
	w.report(p, r)
}

func (w *exprWindow) recheck(p place) {
	w.trim(p)
	w.report(p, rows.None)
}

func (w *exprWindow) trim(p place) {
	for w.rows.len(p) > 0 && !w.condition.test(p, &w.rows, w.rows.first(p), len(w.out)) {
		w.condition.apply(p, w.rows.first(p), -1)
		w.expel(p, w.rows.first(p))
	}
}

func (w *exprWindow) evict(p place, r row) {
	w.condition.apply(p, r, -1)
	w.rows.remove(p, r)
}

func (w *exprWindow) idle(p place) bool { return w.rows.len(p) == 0 && w.condition.areEmpty(p) }

func (w *exprWindow) free(p place) {
	w.rows.clear(p)
	w.condition.free(p)
}

func (w *exprWindow) transfer(t *transfer, p place) {
	w.rows.transfer(t, p, w.rows.push)
	w.condition.transfer(t, p)
}

// exprBatchWindow releases its batch once its condition holds.
type exprBatchWindow struct {
	*batchWindow
	condition *windowCondition
}

func (w *exprBatchWindow) insert(p place, r row) {
	w.collect(p, r)
	if w.condition.test(p, &w.rows, r, 0) {
		w.endWith(p, r)
	}
}

// endWith takes the newest row, which has met the condition.
func (w *exprBatchWindow) endWith(p place, trigger row) {
	if !w.KeepsTrigger {
		w.end(p, rows.None)
		return
	}
	w.rows.remove(p, trigger)
	w.end(p, trigger)
}

func (w *exprBatchWindow) collect(p place, r row) {
	w.rows.push(p, r)
	w.condition.apply(p, r, 1)
}

func (w *exprBatchWindow) recheck(p place) {
	if !w.isEmpty(p) && w.condition.test(p, &w.rows, rows.None, 0) {
		w.end(p, rows.None)
	}
}

// end releases the batch. The next begins with a row, unless that is None.
func (w *exprBatchWindow) end(p place, next row) {
	batch, before := w.rotate(p)
	w.condition.free(p)
	if next != rows.None {
		w.collect(p, next)
	}
	w.release(p, batch, before)
}

func (w *exprBatchWindow) evict(p place, r row) {
	if !w.isInBatch(p, r) {
		w.condition.apply(p, r, -1)
	}
	w.batchWindow.evict(p, r)
}

func (w *exprBatchWindow) idle(p place) bool { return w.isEmpty(p) && w.condition.areEmpty(p) }

func (w *exprBatchWindow) free(p place) {
	w.batchWindow.free(p)
	w.condition.free(p)
}

func (w *exprBatchWindow) transfer(t *transfer, p place) {
	w.batchWindow.transfer(t, p)
	w.condition.transfer(t, p)
}

// recheck tests the conditions in a window again, when something has changed that they read.
func recheck(w window, p place) {
	if own, hasConditions := w.(interface{ recheck(place) }); hasConditions {
		own.recheck(p)
	}
}

func (w *groupedWindow) recheck(p place) {
	for group := range w.groups.All(&p.Arena, p.at) {
		recheck(w.inner, place{p.unit, group})
	}
}

func (w *combinedWindow) recheck(p place) {
	for _, m := range w.members {
		recheck(m.window, p)
	}
}

func (w *summaryWindow) recheck(p place) { recheck(w.inner, p) }

// A windowWatch has a window, in each partition of a statement, follow some variables.
type windowWatch struct {
	statement *statement
	variables []*ir.Variable
	recheck   func(place)
}

func (c *compiler) watchVariables(windows *ir.Windows, recheck func(place)) {
	if variables := windows.WatchedVariables(); variables != nil {
		plan := c.statement.unit
		plan.windowWatches = append(plan.windowWatches, windowWatch{c.statement, variables, recheck})
		plan.program.watchesVariables = true
	}
}

// recheckWindows takes a statement that has just set variables.
func (u *unit) recheckWindows(setter *statement) {
	for _, watch := range u.plan.windowWatches {
		if setter.trigger.setsAny(watch.variables) {
			u.origin = rows.None
			watch.statement.leaves(u, watch.recheck)
			u.finish(watch.statement)
		}
	}
}

func (t *trigger) setsAny(variables []*ir.Variable) bool {
	isAmong := func(a assignment) bool { return slices.Contains(variables, a.variable) }
	return slices.ContainsFunc(t.branches[0].actions[0].assign, isAmong)
}
