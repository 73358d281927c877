package locality

import (
	"slices"

	"insitu/internal/base/ir"
)

// Filters lists what can be a statement's trigger: its SourceFilters, and after those some narrower ones.
func Filters(s *ir.Statement) []*ir.Filter { return append(s.SourceFilters(), narrowFilters(s)...) }

// narrowFilters returns, for match_recognize, what each variable asks of its event.
// For any other statement over one window, it returns what an event must pass to have a row of its own.
func narrowFilters(s *ir.Statement) []*ir.Filter {
	if !hasOneWindow(s) {
		return nil
	}
	stream := s.Streams[0]
	if stream.Recognize == nil {
		return []*ir.Filter{narrowed(stream.Filter, s.Select.Where, s.Select.Having)}
	}
	var filters []*ir.Filter
	for _, variable := range stream.Recognize.Variables {
		filters = append(filters, narrowed(stream.Filter, variable.Where))
	}
	return filters
}

// narrowed returns the parts of a filter, and of some further conditions, that can be tested on the event alone.
func narrowed(f *ir.Filter, conditions ...*ir.Expr) *ir.Filter {
	parts := ir.And(f.Where, ir.And(conditions...)).Conjuncts()
	parts = slices.DeleteFunc(parts, func(e *ir.Expr) bool { return !e.OfEventAlone(0) })
	return &ir.Filter{Schema: f.Schema, Where: ir.And(parts...)}
}

// hasOneWindow reports whether a statement reads nothing but one filter's events of the last so many milliseconds.
func hasOneWindow(s *ir.Statement) bool {
	if s.Select == nil || len(s.Streams) != 1 || len(s.Subqueries) > 0 {
		return false
	}
	stream := s.Streams[0]
	w := stream.Windows.ByClock()
	if stream.Filter == nil || stream.Priors > 0 || w == nil || w.Kind != ir.WindowTime {
		return false
	}
	hasSteadyGroups := !slices.ContainsFunc(stream.Windows.GroupBy, (*ir.Expr).Changeable)
	return hasSteadyGroups && isNumber(w.Period) && longest(w.Period) < unbounded
}

func windowOf(stream *ir.Stream) int64 { return max(1, longest(stream.Windows.ByClock().Period)) }

func reportsLeaving(q *ir.Select) bool {
	return q.Streams != ir.InsertStream || q.Into != nil && q.Into.Streams != ir.InsertStream
}

// judged accepts a statement that judges each event, as it arrives, by the aggregates or the prev of its window.
// An event that fails a condition of its own then has no row, whatever the window holds.
func (x *search) judged(s *ir.Statement) (best cover, reach int64, _ *Obstacle) {
	q := s.Select
	obstacle := &Obstacle{"it aggregates, so any event can change a row", ""}
	if s.LooksBack() {
		obstacle = errLooksBack
	}
	if !hasOneWindow(s) || q.Aggregated() && !q.PerEvent || !followsContents(s) {
		return noCover, 0, obstacle
	}
	if reportsLeaving(q) {
		return noCover, 0, &Obstacle{"it gives rows as events leave, too", "select istream only"}
	}
	own := x.narrow[0]
	if allAmong(own.Where.Conjuncts(), s.SourceFilters()[0].Where.Conjuncts()) {
		return noCover, 0, &Obstacle{"any of its events can have a row, so each would be a trigger", ""}
	}
	watch, _ := FindWatch(s)
	if watch != nil {
		return noCover, 0, &Obstacle{"it has a threshold that can be monitored", ""}
	}
	return x.of(own, 0), windowOf(s.Streams[0]), nil
}

// splitByArrival returns the statement with its ArrivalKeys, if it has no other keys and one filter gives all its rows.
func splitByArrival(s *ir.Statement) *ir.Statement {
	if s.Keys != nil || s.Agent != nil || len(s.Streams) > 1 || s.Streams[0].Filter == nil || s.Streams[0].Recognize != nil {
		return s
	}
	split := *s
	split.Keys = s.ArrivalKeys()
	if split.Keys == nil {
		return s
	}
	return &split
}
