package why

import (
	"cmp"
	"context"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/run"
)

// A row of a table may be older than all that retention has kept, and finding it in the logs means reading them whole.
// But it has the stamp of its last write. So for a rule that only looks rows up, the present ones are tried first.

// mostWrites is at how many times the events are looked for that have written the rows of one explanation.
const mostWrites = 16

// A shortcut is a replay that has given the target over the present rows.
type shortcut struct {
	*replay
	seen *sighting
	// written has when each row that was read got its values. If isStale is set, some may have changed since the target.
	written []int64
	isStale bool
}

// tryPresent returns nil unless it gives the target.
func (h *History) tryPresent(ctx context.Context, t *target) (*shortcut, error) {
	rule := t.statements[0]
	if h.Present == nil || len(t.statements) > 1 || len(rule.Unit.Stores) == 0 || !rule.IsLookup() {
		return nil, nil
	}
	millis := fedReaches(h.Program, t.statements)[rule.Unit.ID]
	from := h.earlier(t.time, millis)
	if from == event.MinTime {
		return nil, nil
	}
	parcels := h.Present(ctx, rule.Unit)
	if parcels == nil {
		return nil, nil
	}
	s := &shortcut{replay: h.newReplay(t.statements)}
	s.parcels = parcels
	var err error
	if s.seen, err = s.search(ctx, t, from); s.seen == nil || err != nil {
		return nil, err
	}
	rule.Walk(ir.Visitor{Expr: func(e *ir.Expr) { s.isStale = s.isStale || e.HasOp(ir.OpVariable) }})
	facts, _ := s.seen.grounds.Facts()
	for _, f := range facts {
		if f.Kind == engine.Read && f.Row != nil {
			s.written = append(s.written, f.Event.Time)
			s.isStale = s.isStale || f.Event.Time >= from
		}
	}
	slices.Sort(s.written)
	s.written = slices.Compact(s.written)
	return s, nil
}

// contradicts reports whether a replay of the logs has read other rows than there were. Retention can cause that.
func (s *shortcut) contradicts(other *sighting) bool {
	return !s.isStale && fingerprint(other.grounds) != fingerprint(s.seen.grounds)
}

// explain tells of the events that have written the rows too, if those alone give the rows their values.
func (s *shortcut) explain(ctx context.Context, t *target) (*Explanation, error) {
	r, seen := s.replay, s.seen
	if !s.isStale && len(s.written) <= mostWrites {
		sparse := s.withWrites().newReplay(t.statements)
		again, err := sparse.search(ctx, t, s.from)
		if err != nil {
			return nil, err
		}
		if again != nil && !s.contradicts(again) {
			r, seen = sparse, again
		}
	}
	x, err := prove(ctx, t, r, seen)
	if err != nil {
		return nil, err
	}
	switch {
	case s.isStale:
		x.Notes = append(x.Notes, "the logs do not give it again, so the rows are shown as they are now, and have changed since it fired")
	case r == s.replay || s.written == nil:
		x.Notes = append(x.Notes, "the rows were looked up as they are now; none that is shown has changed since it fired")
	}
	return x, nil
}

// withWrites returns a history that has only the instants of the writes, before what is asked for.
func (s *shortcut) withWrites() *History {
	h := *s.History
	h.Births = nil
	h.Read = func(ctx context.Context, from, to int64, visit run.Visitor) error {
		var err error
		for _, time := range s.written {
			if time >= s.Start && time != ir.BeforeStart && err == nil {
				err = s.Read(ctx, time, time, visit)
			}
		}
		return cmp.Or(err, s.Read(ctx, from, to, visit))
	}
	return &h
}
