package locality

import (
	"slices"

	"insitu/internal/base/ir"
)

// Horizon bounds how far back a statement's state reaches. An engine that starts at S, and is given the
// statement's events from S, gives the right rows and @ids for all that is past the mark S+millis.
func Horizon(s *ir.Statement) (millis int64, ok bool) {
	if s.KeepsNothing() && !s.Unit.Shares && !s.Unit.Cyclic {
		return 0, true
	}
	if standsAlone(s) != nil {
		return 0, false
	}
	_, reach, obstacle := newSearch(s, anyRate).statement(s)
	if obstacle == nil {
		lookBack, obstacle := subqueryReach(s)
		return add(reach, lookBack), obstacle == nil
	}
	if s.Agent != nil || len(s.Subqueries) > 0 || ignoresPlaces(s) != nil || !followsContents(s) {
		return 0, false
	}
	for _, stream := range s.Streams {
		stay, ok := longestStay(s, stream)
		if !ok {
			return 0, false
		}
		millis = max(millis, stay)
	}
	return millis, true
}

// longestStay bounds the time from an event's arrival in a stream until it has left.
func longestStay(s *ir.Statement, stream *ir.Stream) (int64, bool) {
	if stream.Filter == nil {
		return 0, false
	}
	if stream.Windows == nil {
		return 0, stream.Unidirectional || len(s.Streams) == 1 && !s.Select.Aggregated()
	}
	w := stream.Windows.ByClock()
	if w == nil || longest(w.Period) == unbounded {
		return 0, false
	}
	// The order in which the timers of one key's windows fire depends on all their history.
	if !allAmong(stream.Windows.GroupBy, s.Keys[stream.Filter.Schema]) {
		return 0, false
	}
	period := max(1, longest(w.Period))
	if w.Kind == ir.WindowTime {
		return period, true
	}
	// In a context, a batch's rows are numbered from the event that first set its timer.
	return add(period, period), isNumber(w.Reference) && len(s.Context) == 0
}

// followsContents reports whether each row leaves the aggregates, if there are any, just as it entered them.
func followsContents(s *ir.Statement) bool {
	q := s.Select
	if !q.Aggregated() {
		return true
	}
	inputs := append([]*ir.Expr{q.Where}, q.GroupBy...)
	for _, a := range q.Aggregates {
		inputs = append(inputs, a.Arg, a.Filter)
	}
	for _, stream := range s.Streams {
		if stream.Join != ir.InnerJoin { // a row may enter without a partner and leave with one
			return false
		}
		inputs = append(inputs, stream.On)
	}
	return q.Forgets() && !slices.ContainsFunc(inputs, (*ir.Expr).Changeable)
}
