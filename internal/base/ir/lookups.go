package ir

import "slices"

// IsLookup reports whether the statement only compares an event with tables, named windows and variables. It keeps and changes nothing.
func (s *Statement) IsLookup() bool {
	if !s.OnlyReads() || len(s.Context) > 0 || s.Select.Output != nil || s.Iterable || s.LooksBack() {
		return false
	}
	readsEvents := func(subquery *Subquery) bool { return subquery.Stream.Store == nil }
	streams := slices.DeleteFunc(slices.Clone(s.Streams), func(stream *Stream) bool { return stream.Store != nil })
	if len(streams) != 1 || !isPlainStream(streams[0]) || slices.ContainsFunc(s.Subqueries, readsEvents) {
		return false
	}
	if len(s.Streams) == 1 {
		return !s.Select.Aggregated()
	}
	// The aggregates of these begin anew for each event.
	return s.Triggered || streams[0].Unidirectional
}

// isPlainStream reports whether a stream passes its events on, and remembers none.
func isPlainStream(stream *Stream) bool {
	return stream.Filter != nil && stream.Pattern == nil && stream.Windows == nil && stream.Recognize == nil
}
