package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// reclaimer tells when the groups of a window or a query are looked through, and which have been idle for too long.
type reclaimer struct {
	age, every eval
	state      arena.Part[reclaimState] // of the partition
}

type reclaimState struct {
	next  int64
	begun bool
}

func (c *compiler) reclaimer(source *ir.Reclaim, l *arena.Layout) reclaimer {
	return reclaimer{c.Expr(source.Age), c.Expr(source.Every), arena.Reserve[reclaimState](l)}
}

// defaultReclaimPeriod stands for a variable that is null, or not above zero.
const defaultReclaimPeriod = 60_000

// due is called as an event enters. If it is time to look, it returns the time before which a group must have been last used to go.
func (r *reclaimer) due(p place, f *frame) (cutOff int64, isDue bool) {
	state := r.state.In(p.at)
	if state.begun && p.now() < state.next {
		return 0, false
	}
	period := func(e eval) int64 { return cmp.Or(max(e.Long(f, 0), 0), defaultReclaimPeriod) }
	*state = reclaimState{p.now() + period(r.every), true}
	return p.now() - period(r.age), true
}

func (r *reclaimer) transferState(t *transfer, p place) {
	state := r.state.In(p.at)
	event.Int(t.Codec, &state.next)
	t.Bool(&state.begun)
}

// reclaimingWindow is a grouped window that drops the windows of idle groups. Their rows never leave.
type reclaimingWindow struct {
	*groupedWindow
	reclaimer
	usedAt arena.Part[int64] // of a group
	forget func(place, []row)
}

func (c *compiler) reclaimingWindow(w *groupedWindow, source *ir.Reclaim, setting windowSetting) *reclaimingWindow {
	return &reclaimingWindow{w, c.reclaimer(source, setting.layout), arena.Reserve[int64](w.groups.Layout), setting.forget}
}

func (w *reclaimingWindow) insert(p place, r row) { w.inner.insert(w.groupFor(p, r), r) }

func (w *reclaimingWindow) groupFor(p place, r row) place {
	if cutOff, isDue := w.due(p, p.over(r)); isDue {
		w.sweep(p, cutOff)
	}
	group := w.groupedWindow.groupFor(p, r)
	*w.usedAt.In(group.at) = p.now()
	return group
}

func (w *reclaimingWindow) sweep(p place, cutOff int64) {
	for at := range w.groups.All(&p.Arena, p.at) {
		if *w.usedAt.In(at) >= cutOff {
			continue
		}
		group := place{p.unit, at}
		if w.forget != nil {
			w.forget(p, w.inner.appendTo(group, nil))
		}
		w.inner.free(group)
		w.groups.Remove(&p.Arena, at)
	}
}

func (w *reclaimingWindow) idle(p place) bool { return !w.state.In(p.at).begun }

func (w *reclaimingWindow) transfer(t *transfer, p place) {
	w.transferState(t, p)
	t.family(w.groups, p, func(group place) {
		event.Int(t.Codec, w.usedAt.In(group.at))
		w.inner.transfer(t, group)
	})
}

// groupReclaimer forgets the idle groups of a query. It is told of each row before the aggregates are, as if it were the first of them.
// Its state in a group is the time of the latest row.
type groupReclaimer struct {
	counter
	reclaimer
	grouping *grouping
	offset   int
}

func (c *compiler) reclaimGroups(g *grouping, source *ir.Reclaim) {
	r := &groupReclaimer{reclaimer: c.reclaimer(source, c.statement.leaf), grouping: g}
	r.offset = reserveState(g.groups.Layout, r)
	g.reclaimer = r
	g.aggregates = slices.Insert(g.aggregates, 0, &aggregate{state: r, offset: r.offset})
}

func (r *groupReclaimer) change(at record, _ event.Value, sign int64, f *frame) {
	if sign > 0 {
		r.sweep(f, at.Inner(-r.offset))
	}
	*arena.As[int64](at) = f.now()
}

// sweep takes the group that a row is entering. That, and any other that the change at hand has, is emptied but stays.
func (r *groupReclaimer) sweep(f *frame, entered record) {
	g, p := r.grouping, f.partition()
	cutOff, isDue := r.due(p, f)
	if !isDue {
		return
	}
	for at := range g.groups.All(&p.Arena, p.at) {
		group, head := place{p.unit, at}, g.head.In(at)
		switch {
		case *arena.As[int64](at.Inner(r.offset)) >= cutOff:
		case at == entered:
			g.empty(group)
			head.rows = 1
		case head.pins != 0:
			g.empty(group)
			head.rows = 0
		default:
			g.remove(group)
		}
	}
}
