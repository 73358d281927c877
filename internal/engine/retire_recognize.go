package engine

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/expr"
)

// recognizeLife returns how long after its first event a match may take to finish:
// the longer of a constant interval and a constant time window, or zero.
func recognizeLife(stream *ir.Stream) (life int64) {
	if stream.Recognize == nil {
		return 0
	}
	periods := []*ir.Expr{stream.Recognize.Interval}
	if w := stream.Windows.ByClock(); w != nil && w.Kind == ir.WindowTime {
		periods = append(periods, w.Period)
	}
	for _, period := range periods {
		if period == nil || !period.Constant() {
			continue
		}
		if value, err := expr.Evaluate(period); err == nil && !value.IsNull() {
			life = max(life, value.Long())
		}
	}
	return life
}

// markOpen needs no mark on a thread, whose first event tells its age.
func (r *recognizer) markOpen(p place) {
	if r.life == 0 {
		return
	}
	for partition := range r.partitions.All(&p.Arena, p.at) {
		state := r.state.In(partition)
		for _, t := range slices.Concat(state.threads.Items(&p.Arena), state.waiting.Items(&p.Arena)) {
			p.engine.retirement.holdUntil(p.Time(t.first) + r.life)
		}
	}
}

// finishes reports whether a match of a draining statement was under way at the cutover, and is in time.
func (r *recognizer) finishes(u *unit, t thread) bool {
	s := r.stream.statement
	if !u.of(s).draining || !u.holds(s, MatchHolder) && !passesMatchesOn(s.Statement, s.Streams[0]) {
		return false
	}
	began := u.Stamp(t.first)
	return r.life > 0 && began.Within(u.engine.retirement.at) && u.step.cause.Within(began.Time+r.life)
}
