package locality

import (
	"slices"

	"insitu/internal/base/ir"
)

// Span bounds how far back a statement's windows reach. If it is given its events of that last stretch of time, its
// windows and aggregates hold what they would if it had always run. Unlike Horizon, this says nothing of its
// output clause, of the tables and variables that it shares, or of the order of its timers.
func Span(s *ir.Statement) (millis int64, ok bool) {
	if s.Select == nil || s.Triggered || s.Iterable || s.Unit.Intercepts || keyedContext(s) != nil || !followsContents(s) {
		return 0, false
	}
	streams := slices.Clone(s.Streams)
	for _, subquery := range s.Subqueries {
		if subquery.Stream.Store != nil {
			continue
		}
		if subquery.Stream.Windows == nil || !subquery.Select.Forgets() {
			return 0, false
		}
		streams = append(streams, subquery.Stream)
	}
	for _, stream := range streams {
		stay, ok := streamSpan(s, stream)
		if !ok {
			return 0, false
		}
		millis = max(millis, stay)
	}
	return millis, true
}

func streamSpan(s *ir.Statement, stream *ir.Stream) (int64, bool) {
	if stream.Filter == nil || stream.Store != nil || stream.Recognize != nil || stream.Priors > 0 || stream.Filter.Where.Changeable() {
		return 0, false
	}
	if stream.Windows == nil {
		return longestStay(s, stream)
	}
	if !stream.Windows.IsPlain() || slices.ContainsFunc(stream.Windows.GroupBy, (*ir.Expr).Changeable) {
		return 0, false
	}
	batch := stream.Windows.ByClock()
	if batch != nil && batch.Kind == ir.WindowTimeBatch {
		span := add(longest(batch.Period), longest(batch.Period))
		return span, isNumber(batch.Reference) && span < unbounded
	}
	return slidingSpan(stream.Windows)
}

// slidingSpan accepts the windows from which only time and later events remove an event.
func slidingSpan(windows *ir.Windows) (int64, bool) {
	var stays []int64
	for _, w := range windows.List {
		switch {
		case w.Size.Changeable() || slices.ContainsFunc(w.Keys, (*ir.Expr).Changeable):
			return 0, false
		case w.Kind == ir.WindowTime:
			stays = append(stays, max(1, longest(w.Period)))
		case w.Kind == ir.WindowLength || w.Kind == ir.WindowUnique || w.Kind == ir.WindowKeepAll:
			stays = append(stays, unbounded)
		default:
			return 0, false
		}
	}
	span := slices.Min(stays)
	if windows.Union {
		span = slices.Max(stays)
	}
	return span, span < unbounded
}
