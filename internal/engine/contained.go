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
	events := s.contained(p.over(rows.Arriving))
	all := p.packContained(events, s.input, &p.step.cause)
	if s.batch != nil {
		all = slices.DeleteFunc(all, func(r row) bool { return !s.joinsBatch(p, r, false) })
	}
	for i := 0; i < len(all) && s.Priors > 0 && s.priorsOf() == s.input; i++ {
		s.givePriors(p, all[i])
	}
	switch {
	case events.IsNull():
	case s.window != nil:
		s.window.(bulkWindow).insertAll(p, all)
	default:
		if s.statement.Iterable && len(all) > 0 {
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
	if batch, isBatch := w.window.(interface{ collectAll(place, []row) }); isBatch {
		batch.collectAll(p, all)
		return
	}
	w.isGathering = true
	for _, r := range all {
		w.insert(p, r)
	}
	in, out := w.in, w.out
	*w = gatheringWindow{window: w.window, sink: w.sink}
	if len(in)+len(out) > 0 || len(all) == 0 && passesNothingOn(w.window) {
		(*w.sink).consume(p, in, out)
	}
}

// passesNothingOn reports whether Esper's window of this kind reports a change that has no events.
func passesNothingOn(w window) bool {
	one, isSimple := w.(interface{ kind() ir.WindowKind })
	silent := []ir.WindowKind{ir.WindowFirstLength, ir.WindowFirstTime, ir.WindowFirstUnique, ir.WindowTimeAccum}
	return isSimple && !slices.Contains(silent, one.kind())
}

// collectAll puts all rows into one batch, even if that is then too large.
func (w *batchWindow) collectAll(p place, all []row) {
	for i, r := range all {
		if i < len(all)-1 && w.Size != nil {
			w.rows.push(p, r)
		} else {
			w.insert(p, r)
		}
	}
}

// collectAll ends the batch after the last row, if any has met the condition.
func (w *exprBatchWindow) collectAll(p place, all []row) {
	ends := false
	for _, r := range all {
		w.collect(p, r)
		ends = ends || w.condition.test(p, &w.rows, r, 0)
	}
	if ends {
		w.endWith(p, all[len(all)-1])
	}
}

// triggerEach runs an on-select for each of some events, on its own.
func (s *side) triggerEach(p place, all []row) {
	for i := range all {
		s.join.runSide(p, s, all[i:i+1], nil)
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
		if s.Passing {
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
