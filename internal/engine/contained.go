package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// packContained returns a row for each event of an array. They get the stamp of the event that they were in.
func (u *unit) packContained(array event.Value, shelf *rows.Shelf, stamp *event.Stamp) (all []row) {
	for _, item := range array.Items() {
		inner := *item.Row()
		inner.Stamp = *stamp
		all = append(all, u.Pack(shelf, &inner))
	}
	return all
}

// contained compiles an array of the events inside another. Their rows keep all fields, since no input type says which are read.
func (c *compiler) contained(events *ir.Expr) eval {
	if events == nil {
		return nil
	}
	c.catalog.KeepAll(events.Type.Elem.Schema)
	return c.Expr(events)
}

// hearContained takes the events inside the arriving one as a single change.
func (s *stream) hearContained(p place) {
	all := s.inside(p, []row{rows.Arriving})
	if s.batch != nil {
		all = slices.DeleteFunc(all, func(r row) bool { return !s.joinsBatch(p, r, false) })
	}
	for i := 0; i < len(all) && s.Priors > 0; i++ {
		s.givePriors(p, all[i])
	}
	switch {
	case len(all) == 0:
	case s.window != nil:
		s.window.(bulkWindow).insertAll(p, all)
	default:
		if s.statement.Iterable {
			p.Replace(s.last.In(p.at), all[len(all)-1])
		}
		(*s.next).consume(p, all, nil)
	}
}

// inside returns new rows for the events that some others contain. For a stream with no Contained it returns those others.
func (s *stream) inside(p place, outer []row) (all []row) {
	if s.contained == nil {
		return outer
	}
	for _, r := range outer {
		all = append(all, p.packContained(s.contained(p.over(r)), s.input, new(p.stampOf(r)))...)
	}
	return all
}

// A bulkWindow can take several rows, and report them together.
type bulkWindow interface {
	insertAll(place, []row)
}

// gatheringWindow makes a bulkWindow of any that has no groups and no summary.
type gatheringWindow struct {
	window
	sink *consumer

	isGathering bool
	in, out     []row
}

func (c *compiler) gatheringWindow(source *ir.Windows, setting windowSetting) *gatheringWindow {
	w := &gatheringWindow{sink: setting.sink}
	setting.sink = new(consumer(w))
	setting.inBulk = false
	w.window = c.windows(source, setting)
	return w
}

func (w *gatheringWindow) consume(p place, in, out []row) {
	if !w.isGathering {
		(*w.sink).consume(p, in, out)
		return
	}
	w.in = append(w.in, in...)
	w.out = append(w.out, out...)
}

func (w *gatheringWindow) insertAll(p place, all []row) {
	// A batch that ends by its size takes them all, even if it is then too large.
	if batch, isBatch := w.window.(*batchWindow); isBatch && batch.Size != nil {
		for ; len(all) > 1; all = all[1:] {
			batch.rows.push(p, all[0])
		}
		batch.insert(p, all[0])
		return
	}
	w.isGathering = true
	for _, r := range all {
		w.insert(p, r)
	}
	in, out := w.in, w.out
	*w = gatheringWindow{window: w.window, sink: w.sink}
	if len(in)+len(out) > 0 {
		(*w.sink).consume(p, in, out)
	}
}

func (w *gatheringWindow) recheck(p place) { recheck(w.window, p) }

func (w *summaryWindow) insertAll(p place, all []row) {
	if w.inner != nil {
		w.inner.(bulkWindow).insertAll(p, all)
	} else {
		w.consume(p, all, nil)
	}
}

func (w *groupedWindow) insertAll(p place, all []row) {
	w.insertEach(w.byGroup(p, all, nil, w.groupFor))
}

func (w *reclaimingWindow) insertAll(p place, all []row) {
	w.insertEach(w.byGroup(p, all, nil, w.groupFor))
}

func (w *groupedWindow) insertEach(changes []groupChange) {
	for _, own := range changes {
		w.inner.(bulkWindow).insertAll(own.group, own.in)
	}
}

// forgetPassing ends the handling of an event whose contained events are joined only with each other.
func (j *join) forgetPassing(p place) {
	for _, s := range j.sides {
		if s.Contained != nil && s.Contained.Passing {
			s.rows.free(p)
		}
	}
}

// tryEach is a branch of a split for each event inside the trigger. It reports whether the branch has taken any.
func (t *trigger) tryEach(p place, b *branch) (taken bool) {
	f := &t.frame
	outer := f.rows[triggerStream]
	for _, inner := range p.packContained(b.contained(f), p.plan.catalog.Plain, new(p.stampOf(outer))) {
		if p.trace != nil {
			p.trace.of[ref(inner)] = p.trace.of[ref(outer)]
		}
		f.rows[triggerStream] = inner
		if b.when.Passes(f) {
			taken = true
			t.act(p, &b.actions[0])
		}
	}
	f.rows[triggerStream] = outer
	return taken
}
