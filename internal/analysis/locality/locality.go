// Package locality proves that a statement is window-local: that its rows for a
// key at time t depend only on that key's events in a bounded span before t.
// Each proof is a list of shapes known to be safe; all else meets an Obstacle.
package locality

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/expr"
)

// Obstacle says why a proof fails and, if there is one, the change to the rule that would allow it.
type Obstacle struct{ Cause, Advice string }

func (o *Obstacle) String() string {
	if o.Advice == "" {
		return o.Cause
	}
	return o.Cause + "; " + o.Advice
}

// unbounded is a duration with no known bound. It leaves room to add a few.
const unbounded = int64(1) << 56

func add(a, b int64) int64 { return min(a+b, unbounded) }

// number returns the value of a constant number.
func number(e *ir.Expr) (event.Value, bool) {
	if e == nil || !e.Constant() || !e.Type.Kind.Numeric() {
		return event.Null, false
	}
	value, err := expr.Evaluate(e)
	return value, err == nil && !value.IsNull()
}

// longest bounds a period from above, in milliseconds.
func longest(period *ir.Expr) int64 {
	value, constant := number(period)
	switch {
	case constant:
		return max(0, min(value.Long(), unbounded))
	case isConstantLessAge(period):
		return longest(period.Args[0])
	case period.Op == ir.OpCase && len(period.Args) == 3:
		return max(longest(period.Args[1]), longest(period.Args[2]))
	}
	return unbounded
}

// isConstantLessAge reports whether a period has the form c - (now - the time of an event).
func isConstantLessAge(period *ir.Expr) bool {
	if period.Op != ir.OpSub || !isNumber(period.Args[0]) {
		return false
	}
	age := period.Args[1]
	return age.Op == ir.OpSub && age.Args[0].Op == ir.OpNow && age.Args[1].Op == ir.OpTime
}

func isNumber(e *ir.Expr) bool {
	_, ok := number(e)
	return ok
}

// Window returns the longest fixed period of a statement's windows, guards and timers, in milliseconds.
func Window(s *ir.Statement) (most int64) {
	note := func(period *ir.Expr) {
		if period != nil && longest(period) < unbounded {
			most = max(most, longest(period))
		}
	}
	for _, stream := range s.AllStreams() {
		if stream.Windows != nil {
			for _, w := range stream.Windows.List {
				note(w.Period)
			}
		}
		if stream.Pattern != nil {
			stream.Pattern.Root.Walk(func(n *ir.PatternNode) { note(n.Period) })
		}
	}
	if s.Agent != nil {
		for _, spans := range s.Agent.Spans {
			most = max(most, spans.Lifetime)
		}
	}
	return most
}

// standsAlone checks what every proof needs: that the statement's state comes from its own events only.
func standsAlone(s *ir.Statement) *Obstacle {
	q := s.Select
	switch {
	case s.Unit.Intercepts:
		return &Obstacle{"it runs with a rule that drops or updates its events", "use a filter instead of @Drop, and insert into instead of update istream"}
	case s.Unit.Shares:
		return &Obstacle{"it uses a variable, a table or a named window, whose contents depend on all history", "use constants and a data window instead"}
	case s.Unit.Cyclic:
		return &Obstacle{"it is part of a cycle of rules, so it depends on all history", ""}
	case s.Agent != nil:
		return nil
	case q == nil || s.Triggered:
		return &Obstacle{"it is not a select", ""}
	case s.ContainedEvents() != nil:
		return &Obstacle{"it reads the events inside others", "insert them into a stream, and read that in a second rule"}
	case s.Streams[0].Disjoint:
		return &Obstacle{"whether a match counts depends on the other matches", "remove @SuppressOverlappingMatches"}
	case q.Reclaim != nil:
		return &Obstacle{"when its idle groups are forgotten depends on the events of all groups", "remove the hint reclaim_group_aged"}
	case s.Iterable:
		return &Obstacle{"@IterableUnbound keeps its last row for ever", "remove that"}
	case q.Output != nil:
		return &Obstacle{"its output clause counts or times the rows of all keys", "move that clause to a second rule that reads this one"}
	}
	return keyedContext(s)
}

var errLooksBack = &Obstacle{"it reads earlier events by their place, with prev or prior", "use first() or last() over a time window"}

// ignoresPlaces checks that a statement does not read events by their place among the others.
func ignoresPlaces(s *ir.Statement) *Obstacle {
	switch {
	case s.LooksBack():
		return errLooksBack
	case hasRecognize(s):
		return &Obstacle{"it aggregates the matches of match_recognize", ""}
	}
	return nil
}

func hasRecognize(s *ir.Statement) bool {
	return slices.ContainsFunc(s.Streams, func(stream *ir.Stream) bool { return stream.Recognize != nil })
}

// keyedContext accepts a context only if it does no more than divide events by key.
func keyedContext(s *ir.Statement) *Obstacle {
	if len(s.Context) == 0 || onlyPartitions(s) {
		return nil
	}
	return &Obstacle{"when its context's partitions open and close depends on all history", "use a context that only has partition by, or a time window"}
}

// onlyPartitions reports whether a statement cannot tell when the partitions of its context were opened.
func onlyPartitions(s *ir.Statement) bool {
	level := s.Context[0]
	opensOrCloses := level.Start != nil || level.End != nil
	keepsFirstEvent := slices.ContainsFunc(level.Partitions, func(p ir.ContextPartition) bool { return p.Slot != ir.NoTag })
	if len(s.Context) > 1 || s.Keys == nil || opensOrCloses || keepsFirstEvent {
		return false
	}
	isStartTime := func(e *ir.Expr) bool { return e.Op == ir.OpContext && e.Index == ir.SlotStartTime }
	plain := true
	s.Walk(ir.Visitor{
		Filter: func(f *ir.Filter) {
			opensPartition := slices.ContainsFunc(level.Partitions, func(p ir.ContextPartition) bool { return implies(f, p.Filter) })
			plain = plain && opensPartition
		},
		Expr: func(e *ir.Expr) { plain = plain && !e.Has(isStartTime) },
	})
	return plain
}

// implies reports whether an event that passes f is known to pass other.
func implies(f, other *ir.Filter) bool {
	return f.Schema.Is(other.Schema) && allAmong(other.Where.Conjuncts(), f.Where.Conjuncts())
}

func allAmong(some, list []*ir.Expr) bool {
	return !slices.ContainsFunc(some, func(e *ir.Expr) bool { return indexOf(e, list) < 0 })
}

func indexOf(e *ir.Expr, list []*ir.Expr) int {
	return slices.IndexFunc(list, func(other *ir.Expr) bool { return ir.Same(e, other) })
}

var errWindow = &Obstacle{"it keeps events by their number or value, or for ever, so they can be of any age", "give each stream one #time(...) window of a fixed length"}

// sliding returns the period of a stream that is a filter with a time window.
func sliding(stream *ir.Stream) (int64, *Obstacle) {
	w := stream.Windows.ByClock()
	if stream.Filter == nil || w == nil || w.Kind != ir.WindowTime {
		return 0, errWindow
	}
	if stream.Windows.GroupBy != nil || stream.Priors > 0 || longest(w.Period) == unbounded {
		return 0, errWindow
	}
	return max(1, longest(w.Period)), nil
}
