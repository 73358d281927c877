package engine

import (
	"errors"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/wallclock"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// window keeps rows for a while, and tells a consumer as they enter and leave.
type window interface {
	operator
	start(place)
	insert(place, row)
	// evict drops a row that the window has taken in, and tells nobody.
	evict(place, row)
	appendTo(place, []row) []row
	// recent returns the rows that prev can reach from one, oldest first.
	recent(p place, from row) []row
	// reach returns the one of those that lies some places back, or some places after the oldest.
	reach(p place, from row, places int64, fromOldest bool) row
}

// windowSetting is where a window is compiled to.
type windowSetting struct {
	layout *arena.Layout
	shelf  *rows.Shelf
	sink   *consumer
	// groups is set if the window's place is one of its members, and not a partition.
	groups *arena.Family
	// summaries is the shelf of the rows that stand for the windows' events, if they have a summary.
	summaries *rows.Shelf
	// inBulk asks for a bulkWindow.
	inBulk bool
	// forget, if set, is told of the rows that a group had when it was reclaimed.
	forget func(place, []row)
}

func (c *compiler) windows(source *ir.Windows, setting windowSetting) window {
	switch {
	case source.Summary != nil && (source.GroupBy == nil || source.Summary.Merged):
		return c.summaryWindow(source, setting)
	case source.GroupBy != nil:
		return c.groupedWindow(source, setting)
	case setting.inBulk:
		return c.gatheringWindow(source, setting)
	case len(source.List) > 1:
		return c.combinedWindow(source, setting)
	}
	return c.window(source.List[0], setting)
}

func (c *compiler) window(source *ir.Window, setting windowSetting) window {
	base := c.windowBase(source, setting)
	switch kind := source.Kind; {
	case kind == ir.WindowExprBatch:
		return &exprBatchWindow{c.batchWindow(base), c.windowCondition(source, setting)}
	case kind.Batch():
		return c.batchWindow(base)
	case kind == ir.WindowExpr:
		return &exprWindow{base, c.windowCondition(source, setting)}
	case kind == ir.WindowTimeOrder || kind == ir.WindowTime && source.Period.HasMonths():
		return c.orderedWindow(base)
	case kind == ir.WindowTime:
		return c.timeWindow(base)
	case kind == ir.WindowUnique || kind == ir.WindowFirstUnique:
		return c.uniqueWindow(base)
	case kind == ir.WindowSort || kind == ir.WindowRank:
		return c.sortWindow(base)
	}
	return c.slidingWindow(base)
}

// windowBase is what the simple windows have in common.
type windowBase struct {
	*ir.Window
	windowSetting
	statement *statement
	rows      rowList

	size, period, timestamp eval
	// Each window has its own limits, unless they are constants.
	constant *windowLimits
	own      arena.Part[windowLimits]
	// A period with months takes the place of that in the limits.
	calendar calendar
	months   arena.Part[wallclock.Period]

	// Scratch space.
	in  [1]row
	out []row
}

type windowLimits struct{ size, period int64 }

func (c *compiler) windowBase(source *ir.Window, setting windowSetting) windowBase {
	w := windowBase{Window: source, windowSetting: setting, statement: c.statement, rows: newRowList(setting.layout, setting.shelf)}
	w.size = c.Expr(source.Size)
	w.period = c.Expr(source.Period)
	w.timestamp = c.Expr(source.Timestamp)
	if hasConstantLimits(source) {
		w.constant = new(w.evaluateLimits(nil))
	} else {
		w.own = arena.Reserve[windowLimits](setting.layout)
	}
	w.calendar = c.calendar(source.Period)
	if w.calendar != nil {
		w.months = arena.Reserve[wallclock.Period](setting.layout)
	}
	return w
}

func hasConstantLimits(w *ir.Window) bool {
	isConstant := func(e *ir.Expr) bool { return e == nil || e.Op == ir.OpConst }
	return isConstant(w.Size) && isConstant(w.Period)
}

func (w *windowBase) evaluateLimits(f *frame) windowLimits {
	return windowLimits{size: max(w.size.Long(f, 1), 1), period: max(w.period.Long(f, 1), 1)}
}

func (w *windowBase) limits(p place) *windowLimits {
	if w.constant != nil {
		return w.constant
	}
	return w.own.In(p.at)
}

func (w *windowBase) kind() ir.WindowKind { return w.Kind }

func (w *windowBase) isFull(p place) bool { return int64(w.rows.len(p)) >= w.limits(p).size }

func (w *windowBase) start(p place) {
	if w.constant != nil {
		return
	}
	*w.own.In(p.at) = w.evaluateLimits(w.over(p, rows.None))
	if w.calendar != nil {
		*w.months.In(p.at) = w.calendar(w.over(p, rows.None))
	}
}

func (w *windowBase) over(p place, r row) *frame {
	if w.groups != nil {
		p.at = w.groups.Parent(&p.Arena, p.at)
	}
	return p.over(r)
}

var errNoTimestamp = errors.New("an event's timestamp is null, so its window leaves it out")

func (w *windowBase) timestampOf(p place, r row) (time int64, ok bool) {
	value := w.timestamp(w.over(p, r))
	if value.IsNull() {
		p.fault(w.statement, errNoTimestamp)
	}
	return value.Long(), !value.IsNull()
}

// expel takes a row out, for the next report.
func (w *windowBase) expel(p place, r row) {
	w.rows.remove(p, r)
	w.out = append(w.out, r)
}

// report tells the consumer of a row that has entered, unless it is None, and of those that have been expelled.
func (w *windowBase) report(p place, entered row) {
	in, out := w.in[:0], w.out
	if entered != rows.None {
		in = append(in, entered)
	}
	w.out = w.out[:0]
	if len(in)+len(out) > 0 {
		(*w.sink).consume(p, in, out)
	}
}

func (w *windowBase) appendTo(p place, all []row) []row { return w.rows.appendTo(p, all) }
func (w *windowBase) recent(p place, _ row) []row       { return w.rows.appendTo(p, nil) }
func (w *windowBase) idle(p place) bool                 { return w.rows.len(p) == 0 }

func (w *windowBase) reach(p place, _ row, places int64, fromOldest bool) row {
	return w.rows.reach(p, w.rows.last(p), places, fromOldest)
}

// transferLimits stores the size and the period, if a variable may have given them.
func (w *windowBase) transferLimits(t *transfer, p place) {
	if !t.Flag(w.constant == nil) {
		return
	}
	if w.calendar != nil {
		transferPeriod(t, w.months.In(p.at))
	}
	limits := *w.limits(p)
	event.Int(t.Codec, &limits.size)
	event.Int(t.Codec, &limits.period)
	if w.constant == nil {
		*w.own.In(p.at) = limits
	}
}
