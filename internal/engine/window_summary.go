package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// summaryWindow passes on one row about the events in some windows, and replaces it whenever they change.
type summaryWindow struct {
	inner      window // nil if no event ever leaves
	then       window // nil if a row leaves as the next enters
	stream     *stream
	totals     *windowTotals
	projection projection
	windowSetting
	state arena.Part[summaryState]
	*ir.Summary
}

type summaryState struct {
	_               [0]uint64 // it begins a word, so that the trace can name it
	latest, current row
}

func (c *compiler) summaryWindow(source *ir.Windows, setting windowSetting) *summaryWindow {
	w := &summaryWindow{stream: c.streams[0], windowSetting: setting, Summary: source.Summary, state: arena.Reserve[summaryState](setting.layout)}
	totals, inside := c.totals(source.Summary.Aggregates, setting)
	w.totals = totals
	w.projection = inside.projection(source.Summary.Row)
	c.catalog.KeepAll(source.Summary.Row.Schema)
	if source.Summary.Then != nil {
		w.then = c.windows(source.Summary.Then, windowSetting{layout: setting.layout, shelf: setting.summaries, sink: setting.sink, groups: setting.groups})
	}
	if source.List != nil {
		plain := *source
		plain.Summary = nil
		setting.sink = new(consumer(w))
		w.inner = c.windows(&plain, setting)
	}
	return w
}

func (w *summaryWindow) start(p place) {
	for _, own := range w.windows() {
		own.start(p)
	}
	// As in Esper, a join has the count of no events from the start.
	if w.IsCount && w.groups == nil && w.then == nil && w.stream.isJoined() {
		w.replace(p, rows.None, rows.None)
		wasPreloading := p.step.preloading
		p.step.preloading = true
		(*w.sink).consume(p, []row{w.state.In(p.at).current}, nil)
		p.step.preloading = wasPreloading
	}
}

func (s *stream) isJoined() bool {
	_, is := s.sink.(*side)
	return is
}

func (w *summaryWindow) windows() []window {
	return slices.DeleteFunc([]window{w.inner, w.then}, func(own window) bool { return own == nil })
}

func (w *summaryWindow) insert(p place, r row) {
	if w.inner != nil {
		w.inner.insert(p, r)
	} else {
		w.consume(p, []row{r}, nil)
	}
}

// consume takes what enters and leaves the windows.
func (w *summaryWindow) consume(p place, in, out []row) {
	state := w.state.In(p.at)
	member := cmp.Or(append(slices.Clip(in), out...)...)
	var before []row
	if _, isQuery := w.stream.sink.(*selector); isQuery || state.current != rows.None { // the others keep rows, and have only been given real ones
		before = []row{w.present(p, member)}
	}
	for _, r := range in {
		w.count(p, r, 1)
		p.Replace(&state.latest, r)
	}
	for _, r := range out {
		w.count(p, r, -1)
	}
	if w.IsCount && len(in) == len(out) {
		return
	}
	w.replace(p, member, p.origin)
	if w.stream.Priors > 0 {
		partition := p
		if w.groups != nil {
			partition.at = w.groups.Parent(&p.Arena, p.at)
		}
		w.stream.givePriors(partition, state.current)
	}
	if slices.ContainsFunc(in, func(r row) bool { return p.finishers[r] }) {
		p.addFinisher(state.current)
	}
	if w.then != nil {
		w.then.insert(p, state.current)
	} else {
		(*w.sink).consume(p, []row{state.current}, before)
	}
}

func (w *summaryWindow) count(p place, r row, sign int64) {
	w.totals.apply(p, r, sign)
	if p.trace != nil {
		members := &grouping{aggregates: w.totals.aggregates, streams: []*stream{w.stream}}
		p.trace.enrol(members, w.traceName(p), w.totals.over(p, r), sign)
	}
}

func (w *summaryWindow) traceName(p place) ref { return p.at.Inner(int(w.state)).Ref }

// present returns the row as it stands, which before the first change is that of no events.
func (w *summaryWindow) present(p place, member row) row {
	if current := w.state.In(p.at).current; current != rows.None {
		return current
	}
	return w.build(p, member, rows.None)
}

func (w *summaryWindow) replace(p place, member, origin row) {
	p.Replace(&w.state.In(p.at).current, w.build(p, member, origin))
}

// build takes any event of the group, and the one that has caused the change. The stamp of that orders the row among those of other keys.
func (w *summaryWindow) build(p place, member, origin row) row {
	f := w.totals.over(p, w.state.In(p.at).latest)
	f.rows[ir.GroupStream] = member
	ev := w.projection.build(f)
	ev.Stamp = p.stampOf(origin)
	r := p.Pack(w.summaries, ev)
	if p.trace != nil {
		p.trace.of[ref(r)] = p.trace.membersOf(w.traceName(p))
	}
	return r
}

func (w *summaryWindow) appendTo(p place, all []row) []row {
	if w.then != nil {
		return w.then.appendTo(p, all)
	}
	if w.groups != nil && w.state.In(p.at).current == rows.None {
		return all
	}
	return append(all, w.present(p, rows.None))
}

// A front end allows a summary neither in a named window, nor with prev.
func (w *summaryWindow) evict(place, row)                  {}
func (w *summaryWindow) recent(place, row) []row           { return nil }
func (w *summaryWindow) reach(place, row, int64, bool) row { return rows.None }

func (w *summaryWindow) idle(p place) bool {
	return w.state.In(p.at).current == rows.None && (w.inner == nil || w.inner.idle(p))
}

func (w *summaryWindow) free(p place) {
	for _, own := range w.windows() {
		own.free(p)
	}
	if p.trace != nil {
		p.trace.forgetGroup(w.traceName(p))
	}
	w.totals.free(p)
	state := w.state.In(p.at)
	p.Replace(&state.latest, rows.None)
	p.Replace(&state.current, rows.None)
}

func (w *summaryWindow) transfer(t *transfer, p place) {
	for _, own := range w.windows() {
		own.transfer(t, p)
	}
	w.totals.transfer(t, p)
	state := w.state.In(p.at)
	t.tuples(&state.latest, []*rows.Shelf{w.shelf})
	t.tuples(&state.current, []*rows.Shelf{w.summaries})
}

// A summariser is a summary, or one for each group, over rows that a named window keeps.
type summariser interface {
	summarise(p place, in, out []row)
}

func (w *summaryWindow) summarise(p place, in, out []row) { w.consume(p, in, out) }

func (w *groupedWindow) summarise(p place, in, out []row) {
	for _, own := range w.byGroup(p, in, out, w.groupFor) {
		w.inner.(summariser).summarise(own.group, own.in, own.out)
	}
}
