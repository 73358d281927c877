package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// retirement is the end of a program that another has replaced. At the cutover, what is open in the retiring
// statements is marked. Everything runs on as before, but only the finishing rows, which come from what is marked, are published.
type retirement struct {
	at, until int64
	retiring  []bool // by rank
	passed    bool
	// heldUntil is the last mark by which something that is not counted can give a finishing row.
	heldUntil int64
	queued    map[*event.Event]bool // finishing rows in the engine's queue

	holders     []Holder // by rank
	mustRelease bool     // output clauses have yet to release their rows
}

// Retire publishes only finishing rows past the mark at, and none past the mark until. No fault past at is reported.
// retiring is by rank. Call it before anything past at is sent; once at has been passed, a call does nothing.
func (e *Engine) Retire(at, until int64, retiring []bool) {
	if !e.pastCutover() {
		e.retirement = newRetirement(at, until, slices.Clone(retiring))
		e.catchUpWithRetirement()
	}
}

func newRetirement(at, until int64, retiring []bool) *retirement {
	return &retirement{at: at, until: until, retiring: retiring, heldUntil: event.NoMark, queued: map[*event.Event]bool{}}
}

// Open counts the marked things that are alive. Zero means that no finishing row can come any more,
// so it is 1 from Retire until the engine has reached the cutover.
func (e *Engine) Open() int {
	switch r := e.retirement; {
	case r == nil:
		return 0
	case !r.passed || r.mustRelease:
		return 1
	case e.reached(r.until):
		return 0
	case e.reached(r.heldUntil):
		return e.open + len(r.queued)
	default:
		return e.open + len(r.queued) + 1
	}
}

// reached reports whether all that is within a mark has been done.
func (e *Engine) reached(mark int64) bool { return e.advanced >= mark || e.now > mark }

func (e *Engine) pastCutover() bool { return e.retirement != nil && e.retirement.passed }

// catchUpWithRetirement passes a cutover that the clock has reached without knowing of it.
func (e *Engine) catchUpWithRetirement() {
	switch r := e.retirement; {
	case r == nil || !e.started:
	case e.now > r.at:
		r.passed = true // nothing here is from before it
	case e.advanced >= r.at:
		e.passCutover()
	}
}

func (e *Engine) passCutover() {
	if r := e.retirement; !r.passed {
		r.passed = true
		e.eachStatement((*unit).markOpen)
		e.awaitHeld()
	}
}

func (u *unit) markOpen(s *statement) {
	retiring := u.engine.retirement.retiring
	if s.Rank >= len(retiring) || !retiring[s.Rank] || u.dormant {
		return
	}
	u.of(s).draining = true
	u.changes.any = true
	if s.agent != nil {
		s.agent.markOpen(u)
	} else {
		s.tops(u, func(top place) { s.markOpen(top, 0) })
	}
}

// publishes reports whether a row is still this program's to publish. r may be nil.
func (r *retirement) publishes(out *emission) bool {
	return r == nil || !r.passed || out.finishing && out.event.Stamp.Within(r.until)
}

func (r *retirement) holdUntil(mark int64) { r.heldUntil = max(r.heldUntil, mark) }

// addFinisher notes a row of this turn that something marked has completed.
func (u *unit) addFinisher(match row) {
	if u.finishers == nil {
		u.finishers = map[row]bool{}
	}
	u.finishers[match] = true
}

// CanStayOpen reports whether the statement can have anything to finish after a cutover.
func CanStayOpen(s *ir.Statement) bool {
	if a := s.Agent; a != nil {
		return a.Period > 0 || slices.ContainsFunc(a.Spans, spansEnd)
	}
	return slices.ContainsFunc(s.Context, func(level *ir.ContextLevel) bool { return level.End != nil }) ||
		slices.ContainsFunc(s.Streams, func(stream *ir.Stream) bool {
			return passesMatchesOn(s, stream) && hasTimedMatches(stream)
		})
}

func hasTimedMatches(stream *ir.Stream) bool {
	return stream.Pattern != nil && hasEventAndTimer(stream.Pattern) || recognizeLife(stream) > 0
}

// passesMatchesOn reports whether a match in the stream gives its rows at once, not mixed with those of later matches.
func passesMatchesOn(s *ir.Statement, stream *ir.Stream) bool {
	if s.Select != nil && s.Select.Output != nil && s.Select.Output.Limited() {
		return false
	}
	return !hasBatch(stream)
}

func hasBatch(stream *ir.Stream) bool {
	return stream.Windows != nil && slices.ContainsFunc(stream.Windows.List, func(w *ir.Window) bool { return w.Kind.Batch() })
}

func (s *statement) markOpen(p place, depth int) {
	if depth == len(s.levels) {
		for _, stream := range s.streams {
			if passesMatchesOn(s.Statement, stream.Stream) {
				stream.markOpen(p)
			}
		}
		return
	}
	l := s.levels[depth]
	for child := range l.children.All(&p.Arena, p.at) {
		if l.ender == nil {
			s.markOpen(place{p.unit, child}, depth+1)
		} else {
			p.engine.open++
			s.markFinishing(place{p.unit, child}, depth+1)
		}
	}
}

func (s *stream) markOpen(p place) {
	switch {
	case s.pattern != nil && attempt{s.pattern.root, p}.isLive():
		attempt{s.pattern.root, p}.markOpen(false, true)
	case s.recognizer != nil:
		s.recognizer.markOpen(p)
	}
}

func (s *statement) markFinishing(p place, depth int) {
	partitionPart.In(p.at).finishing = true
	if depth == len(s.levels) {
		return
	}
	for child := range s.levels[depth].children.All(&p.Arena, p.at) {
		s.markFinishing(place{p.unit, child}, depth+1)
	}
}

// transferRetirement, if it loads none, leaves an earlier call of Retire in force.
func (e *Engine) transferRetirement(c *event.Codec) {
	if !c.Flag(e.retirement != nil) {
		return
	}
	if c.Loading() {
		e.retirement = newRetirement(0, 0, nil)
	}
	r := e.retirement
	event.Int(c, &r.at)
	event.Int(c, &r.until)
	event.Slice(c, &r.retiring, c.Bool)
	c.Bool(&r.passed)
	event.Int(c, &r.heldUntil)
	event.Int(c, &e.open)
	e.eachStatement(func(u *unit, s *statement) { c.Bool(&u.of(s).draining) })
	if c.Flag(r.holders != nil) {
		event.Slice(c, &r.holders, func(h *Holder) { event.Int(c, h) })
		c.Bool(&r.mustRelease)
	}
}
