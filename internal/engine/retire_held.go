package engine

import (
	"cmp"
	"encoding/hex"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// Holder says which parts of a retiring statement hold something back at the cutover. The bits are stored.
type Holder uint8

// The holders.
const (
	NoHolder     Holder = 0
	OutputHolder Holder = 1 // releases its rows at the cutover, and each finishing row at once
	BatchHolder  Holder = 2 // runs to its end, and gives the rows that have an event from before the cutover
	MatchHolder  Holder = 4 // has partial matches that finish by way of a batch or an output clause
)

// releaseSite is in the stamp of a release at the cutover. That lies beyond the cutover's mark, which may
// have been promised already, and before the events of every real site.
const releaseSite = "\x01"

// HolderOf returns what can hold rows of the statement that are sure to be due.
func HolderOf(s *ir.Statement) (h Holder) {
	if s.Select == nil || mayNeverRelease(s.Select.Output) {
		return NoHolder
	}
	if holdsRows(s.Select.Output) {
		h |= OutputHolder
	}
	for _, stream := range s.Streams {
		if TimedBatch(stream) != nil {
			h |= BatchHolder
		}
		if holdsMatches(s, stream) {
			h |= MatchHolder
		}
	}
	return h
}

// holdsRows reports whether an output clause, which may be nil, keeps rows until it releases them.
func holdsRows(o *ir.Output) bool {
	return o != nil && o.Limited() && o.Mode != ir.OutputFirst && o.Mode != ir.OutputSnapshot
}

// mayNeverRelease reports whether no row is sure to pass an output clause, which may be nil.
func mayNeverRelease(o *ir.Output) bool {
	if o == nil || !o.Limited() {
		return false
	}
	hasRate := o.Period != nil || o.Events != nil || o.Cron != nil
	return !hasRate || o.Mode == ir.OutputSnapshot
}

// holdsMatches reports whether the stream has matches that can finish, although their rows do not come at once.
func holdsMatches(s *ir.Statement, stream *ir.Stream) bool {
	switch {
	case passesMatchesOn(s, stream) || !hasTimedMatches(stream):
		return false
	case hasBatch(stream):
		return stream.Pattern != nil && TimedBatch(stream) != nil && !s.NeedsWholeBatches()
	}
	return true
}

// TimedBatch returns the stream's batch window, if it has one that the clock ends.
func TimedBatch(stream *ir.Stream) *ir.Window {
	if stream.Windows == nil {
		return nil
	}
	for _, w := range stream.Windows.List {
		if w.Kind == ir.WindowTimeBatch || w.Kind == ir.WindowTimeLengthBatch {
			return w
		}
	}
	return nil
}

// FinishHeld has the holders, which are by rank, publish what they hold at the cutover. Call it right after Retire.
func (e *Engine) FinishHeld(holders []Holder) {
	r := e.retirement
	if r.holders != nil {
		return
	}
	r.holders = slices.Clone(holders)
	// An engine that has only the readers of such a statement waits for its rows as well.
	r.mustRelease = slices.ContainsFunc(holders, func(h Holder) bool { return h&OutputHolder != 0 })
	if r.passed {
		e.awaitHeld()
	}
}

// awaitHeld keeps the engine open for what the holders have at the cutover.
func (e *Engine) awaitHeld() { e.eachStatement((*unit).awaitHeld) }

func (u *unit) awaitHeld(s *statement) {
	if u.holds(s, BatchHolder) {
		u.awaitBatches(s)
	}
	if !u.of(s).draining || !u.holds(s, MatchHolder) {
		return
	}
	u.changes.any = true
	s.leaves(u, func(p place) {
		for _, stream := range s.streams {
			if !s.isFinishing(p) && holdsMatches(s.Statement, stream.Stream) {
				stream.markOpen(p)
			}
		}
	})
}

// awaitBatches keeps the engine open until each batch that has events at the cutover has ended.
func (u *unit) awaitBatches(s *statement) {
	u.engine.eachNode(func(site *timerSite, owner place, due int64) {
		for _, w := range s.timedBatches {
			if site == w.timer.timerSite && w.rows.len(owner) > 0 {
				u.engine.retirement.holdUntil(due)
			}
		}
	})
}

func (u *unit) holds(s *statement, h Holder) bool {
	r := u.engine.retirement
	return r != nil && s.Rank < len(r.holders) && !u.dormant && r.holders[s.Rank]&h != 0
}

// endsBatchAtCutover reports whether the partition's batches leave the events from the cutover on to the next version.
func (s *statement) endsBatchAtCutover(p place) bool {
	return p.holds(s, BatchHolder) && !s.wholeBatches && !s.isFinishing(p)
}

// joinsBatch reports whether a row is this version's to count in the stream's timed batch.
func (s *stream) joinsBatch(p place, r row, finishes bool) bool {
	stamp, retirement := p.stampOf(r), p.engine.retirement
	if stamp.Within(s.countedUntil) {
		return false
	}
	if !s.statement.endsBatchAtCutover(p) || stamp.Within(retirement.at) {
		return true
	}
	if !finishes && stamp.Site != releaseSite {
		return false
	}
	retirement.holdUntil(p.now() + s.batch.period.Long(p.over(rows.None), 1))
	return true
}

// planBatch finds the stream's timed batch, and how far an earlier statement of this name has counted events in its own.
func (s *stream) planBatch() {
	window, batches := TimedBatch(s.Stream), s.statement.timedBatches
	if window == nil {
		return
	}
	s.batch = batches[slices.IndexFunc(batches, func(w *batchWindow) bool { return w.Window == window })]
	s.countedUntil = event.NoMark
	ending, ok := s.statement.unit.program.LastBatch(s.statement.Statement)
	if !ok {
		return
	}
	s.countedUntil = ending.At
	if ending.Period > 0 {
		s.countedUntil = nextOnGrid(ending.At, ending.Reference, ending.Period)
	}
}

// finishBatch marks the rows of a batch whose results are this version's to publish.
func (w *batchWindow) finishBatch(p place, batch []row) {
	if !p.holds(w.statement, BatchHolder) {
		return
	}
	endsAtCutover := w.statement.endsBatchAtCutover(w.over(p, rows.None).partition())
	for _, r := range batch {
		if stamp := p.Stamp(r); endsAtCutover || stamp.Within(p.engine.retirement.at) {
			p.addFinisher(r)
		}
	}
}

// hasFinishingRow reports whether the output clause has just got a row that it must not hold, since no later one will count.
func (l *limiter) hasFinishingRow(p place) bool {
	s, cause := l.selector.statement, &p.step.cause
	if !p.holds(s, OutputHolder) || s.isFinishing(p) || cause.Within(p.engine.retirement.at) {
		return false
	}
	return p.finishers != nil || cause.Site == releaseSite
}

// answersRelease reports whether the statement gives rows for those that an output clause releases at the cutover.
// One that is carried does not if that would use up events, since its new version has them too.
func (s *statement) answersRelease(u *unit) bool {
	if u.of(s).draining || s.Unit.Stateless {
		return true
	}
	usesUp := func(stream *ir.Stream) bool {
		return stream.Pattern != nil || stream.Recognize != nil || hasBatch(stream)
	}
	if s.Select == nil || s.Consumes || holdsRows(s.Select.Output) || slices.ContainsFunc(s.Streams, usesUp) {
		return false
	}
	return !slices.ContainsFunc(s.Context, func(level *ir.ContextLevel) bool { return level.End != nil })
}

func (e *Engine) mustRelease() bool { return e.retirement != nil && e.retirement.mustRelease }

// releaseOutputs is the first step past the cutover.
func (e *Engine) releaseOutputs() {
	r := e.retirement
	r.mustRelease = false
	if e.Advance(r.at) != nil {
		return
	}
	e.begin(&event.Stamp{Time: r.at, Site: releaseSite})
	e.step.class = outputTimer
	var inTurn []*statement
	e.eachStatement(func(_ *unit, s *statement) { inTurn = append(inTurn, s) })
	slices.SortFunc(inTurn, func(a, b *statement) int { return cmp.Compare(a.TimerRank, b.TimerRank) })
	for _, s := range inTurn {
		if u := e.units[s.unit.index]; u.holds(s, OutputHolder) && e.err == nil {
			s.leaves(u, s.limiter().releaseAtCutover)
			u.finish(s)
		}
	}
	e.endStep()
}

func (l *limiter) releaseAtCutover(p place) {
	s := l.selector.statement
	if s.isFinishing(p) || !l.hasNews(p) || !l.opens(p, 0) {
		return
	}
	// Shards cannot count each other's rows, so the keys of the partition tell them apart.
	var origin event.Stamp
	at := p.at
	for _, level := range slices.Backward(s.levels) {
		origin.Site += hex.EncodeToString([]byte(level.children.Key(at))) + "/"
		at = p.At(arena.ParentOf(at))
	}
	if s.ContextIsKey() {
		origin.Site += hex.EncodeToString([]byte(s.keys.family.Key(at))) + "/"
	}
	origin.Site += "/"
	p.origin = p.bareRow(&origin)
	l.release(p)
}
