package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// consumer takes the rows that enter and leave something. It must not keep the slices.
// Both may be empty, when a batch window reports an empty batch.
type consumer interface {
	consume(p place, in, out []row)
}

// stream takes events from a filter, a pattern or a named window, and passes them through its data windows to a consumer.
type stream struct {
	*ir.Stream
	statement *statement
	sink      consumer
	next      *consumer // after the windows: the recognizer, or else the sink

	filter     *filter
	pattern    *pattern
	contained  eval
	window     window
	recognizer *recognizer
	disjoint   *disjoint

	// input has the events that enter, and shelf the rows that the sink gets. They differ under match_recognize, and with a summary.
	input, shelf *rows.Shelf
	// packs is set if something keeps each event in a list. Otherwise the sink gets the arriving event as it is.
	packs   bool
	earlier arena.Part[rows.Queue] // for prior, oldest first
	last    arena.Part[row]        // of an iterable statement

	batch        *batchWindow // that the clock ends, unless the stream is a subquery's
	countedUntil int64        // the batch leaves out the events within this mark

	store     *store
	admits    test               // which of the store's rows belong to the stream
	passive   bool               // the store is looked into, but its changes are not followed
	mirrors   bool               // as mirrorsStore has it
	following arena.Part[uint64] // the serial of its subscription

	one [1]row
}

func (c *compiler) stream(source *ir.Stream, priority int, passive bool) *stream {
	s := &stream{Stream: source, statement: c.statement, passive: passive, input: c.catalog.NewShelf()}
	leaf, level := c.statement.leaf, len(c.statement.Context)
	switch {
	case source.Store != nil:
		s.store = c.store(source.Store)
		c.countScanners(s.store, 1)
		if !passive && source.Store.Owner != c.statement.Statement {
			c.noteScan(s.store)
		}
		if source.Contained == nil {
			s.input = s.store.shelf
		}
		s.admits = c.Test(source.Filter.Where)
		s.following = arena.Reserve[uint64](leaf)
	case source.Filter != nil:
		s.listen(c, source.Filter, priority)
	case source.Contained != nil:
		s.listen(c, source.Contained.Filter, priority)
	case source.Pattern != nil:
		c.catalog.Link(source.Pattern.Schema)
		s.pattern = c.pattern(source.Pattern, leaf, patternOptions{level, priority, patternTimer, s.matched})
	}
	if source.Contained != nil {
		s.contained = c.contained(source.Contained.Events)
	}
	s.shelf = s.input
	s.next = &s.sink
	if source.Recognize != nil {
		s.shelf = c.catalog.NewShelf()
		s.recognizer = c.recognize(s, priority)
		s.next = new(consumer(s.recognizer))
	}
	if source.Windows != nil {
		s.compileWindows(c)
	}
	if source.Priors > 0 {
		s.priorsOf().ReservePriors(source.Priors)
		s.earlier = arena.Reserve[rows.Queue](leaf)
	}
	if c.statement.Iterable {
		s.last = arena.Reserve[row](leaf)
	}
	s.packs = s.window != nil || source.Priors > 0
	if s.filter != nil {
		_, s.filter.fills = s.window.(*timeWindow)
	}
	return s
}

func (s *stream) compileWindows(c *compiler) {
	if s.Windows.Summary != nil {
		s.shelf = c.catalog.NewShelf()
	}
	own := c.with(func(c *compiler) { c.streams = []*stream{s} })
	s.window = own.windows(s.Windows, windowSetting{layout: c.statement.leaf, shelf: s.input, summaries: s.shelf, sink: s.next, inBulk: s.Contained != nil})
	c.watchVariables(s.Windows, func(p place) { recheck(s.window, p) })
}

func (s *stream) listen(c *compiler, source *ir.Filter, priority int) {
	level := len(c.statement.Context)
	if c.statement.levels == nil {
		s.filter = c.filter(source, level, priority)
		s.filter.opens = true
	} else {
		s.filter = c.awaitedFilter(source, level, priority, c.statement.leaf)
	}
}

// keepAll has the stream's rows keep every field, and those of the events in a match.
func (s *stream) keepAll(c *compiler) {
	c.catalog.KeepAll(s.Schema)
	for _, input := range s.statement.Inputs {
		c.catalog.KeepAll(input)
	}
}

func (s *stream) followsStore() bool { return s.store != nil && !s.passive }

// startsActive reports whether start does more than wait for an event.
func (s *stream) startsActive() bool {
	startsTimer := func(w *ir.Window) bool { return w.StartEager || w.Kind == ir.WindowFirstTime }
	return s.Windows != nil && slices.ContainsFunc(s.Windows.List, startsTimer) || s.pattern != nil && s.pattern.startsActive
}

func (s *stream) startsAsZeros() bool {
	evaluates := func(w *ir.Window) bool { return !hasConstantLimits(w) || w.Reference != nil }
	windowEvaluates := s.Windows != nil && slices.ContainsFunc(s.Windows.List, evaluates)
	hasSummary := s.Windows != nil && s.Windows.Summary != nil
	return s.filter != nil && s.filter.waiters == nil && !hasSummary && !windowEvaluates && !s.startsActive()
}

func (s *stream) start(p place) {
	if s.window != nil {
		s.window.start(p)
	}
	switch {
	case s.filter != nil:
		s.filter.wait(p)
	case s.pattern != nil:
		s.pattern.start(p)
	case s.followsStore():
		*s.following.In(p.at) = p.engine.nextSerial()
		s.store.follow(s, p)
		s.preload(p)
	}
}

// preload shows a new partition what a named window already holds, without giving rows.
func (s *stream) preload(p place) {
	held := s.inside(p, s.admitted(p, s.store.rows.appendAll(s.store.rootFor(s.statement, p), nil)))
	if len(held) > 0 && !s.Unidirectional {
		p.step.preloading = true
		s.passOn(p, held, nil)
		p.step.preloading = false
	}
}

func (s *stream) free(p place) {
	s.filter.cancel(p)
	if s.followsStore() {
		s.store.unfollow(s, p)
		*s.following.In(p.at) = 0
	}
	if s.pattern != nil {
		s.pattern.stop(p)
		s.disjoint.forget(p)
	}
	if s.window != nil {
		s.window.free(p)
	}
	if s.recognizer != nil {
		s.recognizer.free(p)
	}
	if s.Priors > 0 {
		s.earlier.In(p.at).Empty(&p.Heap)
	}
	if s.statement.Iterable {
		p.Replace(s.last.In(p.at), rows.None)
	}
}

func (s *stream) matched(p place, tags row, t trail) {
	stamp := p.rowStamp(s.statement)
	match := p.PackMatch(s.input, s.Pattern.Schema, &stamp, tags)
	if p.trace != nil {
		p.trace.of[ref(match)] = p.trace.of[ref(tags)]
	}
	s.take(p, match, t&marked != 0)
}

// connect has the filter's events go straight to the first operator that has work for them. The sink must be known.
func (s *stream) connect() {
	hasWork := s.batch != nil || s.Priors > 0 || s.statement.Iterable
	switch window, shelf := s.window, s.input; {
	case s.filter == nil:
	case s.contained != nil:
		s.filter.hear = s.hearContained
	case !hasWork && window != nil:
		s.filter.hear = func(p place) { window.insert(p, p.packOn(shelf)) }
	case s.packs:
		s.filter.hear = func(p place) { s.take(p, p.packOn(shelf), false) }
	case hasWork:
		s.filter.hear = func(p place) { s.take(p, rows.Arriving, false) }
	default:
		next, arriving := *s.next, []row{rows.Arriving}
		s.filter.hear = func(p place) {
			arriving[0] = rows.Arriving // a consumer may have put the packed row in its place
			next.consume(p, arriving, nil)
		}
	}
}

// packOn returns a row of the arriving event.
func (u *unit) packOn(shelf *rows.Shelf) row {
	u.origin = u.Pack(shelf, u.step.event) // the same stamp, and a timer can hold it as it is
	return u.origin
}

func (s *stream) take(p place, r row, finishes bool) {
	if s.batch != nil && !s.joinsBatch(p, r, finishes) {
		return
	}
	if s.Priors > 0 && s.priorsOf() == s.input {
		s.givePriors(p, r)
	}
	if finishes {
		p.addFinisher(r)
	}
	if s.window != nil {
		s.window.insert(p, r)
		return
	}
	if s.statement.Iterable {
		p.Replace(s.last.In(p.at), p.keep(r))
	}
	s.one[0] = r
	(*s.next).consume(p, s.one[:], nil)
}

// priorsOf returns the shelf of the rows that remember earlier ones: a summary's rows, or else the events.
func (s *stream) priorsOf() *rows.Shelf {
	if s.Windows != nil && s.Windows.Summary != nil && s.Recognize == nil {
		return s.shelf
	}
	return s.input
}

// givePriors has a row hold the events before it. Those are copies with no priors, or each row would hold all history.
func (s *stream) givePriors(p place, r row) {
	bare := p.Pack(p.plan.catalog.Plain, p.Borrow(r))
	if p.trace != nil {
		p.trace.of[ref(bare)] = p.trace.of[ref(r)]
	}
	earlier := s.earlier.In(p.at)
	p.SetPriors(r, earlier.Rows(&p.Heap))
	earlier.Slide(&p.Heap, bare, s.Priors)
}

// storeChanged passes on the part of a named window's change that the stream's filter admits.
func (s *stream) storeChanged(p place, in, out []row) {
	if p.step.preloading && s.Unidirectional {
		return
	}
	if s.admits != nil {
		in = s.admitted(p, slices.Clone(in))
		out = s.admitted(p, slices.Clone(out))
	}
	in, out = s.inside(p, in), s.inside(p, out)
	if len(in)+len(out) > 0 {
		s.passOn(p, in, out)
	}
}

// passOn takes rows of a named window. The only window that a stream can have on those is a summary.
func (s *stream) passOn(p place, in, out []row) {
	if s.window != nil {
		s.window.(summariser).summarise(p, in, out)
	} else {
		(*s.next).consume(p, in, out)
	}
}

// admitted removes the other rows, in place.
func (s *stream) admitted(p place, all []row) []row {
	return slices.DeleteFunc(all, func(r row) bool { return !s.admits.Passes(p.over(r)) })
}

// contents returns what the stream holds, oldest first.
func (s *stream) contents(p place) []row {
	switch {
	case s.recognizer != nil:
		return nil
	case s.store != nil && s.window == nil:
		s.statement.focus(p)
		return s.inside(p, s.admitted(p, s.store.appendContents(p.unit, nil)))
	case s.window != nil:
		return s.window.appendTo(p, nil)
	case s.statement.Iterable && *s.last.In(p.at) != rows.None:
		return []row{*s.last.In(p.at)}
	}
	return nil
}

// isInWindow reports whether prev can look back from the frame's row of this stream.
func (s *stream) isInWindow(f *frame, index int) bool {
	return !f.leaving && f.IsOn(f.rows[index], s.input)
}

func (s *stream) idle(p place) bool {
	switch {
	case s.window != nil && !s.window.idle(p):
		return false
	case s.pattern != nil && !s.pattern.fresh(p):
		return false
	case s.recognizer != nil && s.recognizer.partitions.Len(p.at) > 0:
		return false
	case s.Priors > 0 && s.earlier.In(p.at).Len() > 0:
		return false
	}
	return !s.statement.Iterable || *s.last.In(p.at) == rows.None
}

func (s *stream) transfer(t *transfer, p place) {
	s.filter.transfer(t, p)
	if s.followsStore() || s.mirrors {
		event.Int(t.Codec, s.following.In(p.at))
	}
	if s.followsStore() && t.Loading() {
		if s.mirrors {
			*s.following.In(p.at) = p.engine.nextSerial()
		}
		s.store.follow(s, p)
	}
	if s.pattern != nil {
		s.pattern.transfer(t, p)
	}
	if s.window != nil {
		s.window.transfer(t, p)
	}
	if s.recognizer != nil {
		s.recognizer.transfer(t, p)
	}
	if s.Priors > 0 {
		t.queue(s.earlier.In(p.at), nil)
	}
	if s.statement.Iterable {
		t.tuples(s.last.In(p.at), []*rows.Shelf{s.input})
	}
}
