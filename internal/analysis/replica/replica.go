// Package replica finds the units of which each site can run a copy.
//
// A lookup is a statement that only compares an event with tables, named windows and variables. It keeps nothing
// and changes nothing. So copies that all get the events of the other statements, the keepers, have the same state,
// and an event that only lookups read need go no further than its own site's copy.
package replica

import (
	"errors"
	"slices"

	"insitu/internal/base/ir"
)

// Keepers returns a unit with only the statements that its state depends on, or says why copies would save nothing.
// Those statements still name the whole as their unit.
func Keepers(unit *ir.Unit) (*ir.Unit, error) {
	switch {
	case !unit.Shares:
		return nil, errors.New("it reads no table, named window or variable")
	case unit.Cyclic:
		return nil, errors.New("it is part of a cycle of rules, so any of its events may change its state")
	case !slices.ContainsFunc(unit.Statements, isLookup):
		return nil, errors.New("each of its statements keeps or changes state, and none only looks an event up")
	}
	keepers := *unit
	keepers.Statements = slices.DeleteFunc(slices.Clone(unit.Statements), isLookup)
	keepers.Inputs = unit.Loads()
	for _, s := range keepers.Statements {
		keepers.Inputs = append(keepers.Inputs, s.Inputs...)
	}
	keepers.Inputs = ir.SortedSet(keepers.Inputs)
	return &keepers, nil
}

func isLookup(s *ir.Statement) bool {
	if !s.OnlyReads() || len(s.Context) > 0 || s.Select.Output != nil || s.Iterable || s.LooksBack() {
		return false
	}
	readsEvents := func(subquery *ir.Subquery) bool { return subquery.Stream.Store == nil }
	streams := slices.DeleteFunc(slices.Clone(s.Streams), func(stream *ir.Stream) bool { return stream.Store != nil })
	if len(streams) != 1 || !isPlain(streams[0]) || slices.ContainsFunc(s.Subqueries, readsEvents) {
		return false
	}
	if len(s.Streams) == 1 {
		return !s.Select.Aggregated()
	}
	// The aggregates of these begin anew for each event.
	return s.Triggered || streams[0].Unidirectional
}

// isPlain reports whether a stream passes its events on, and remembers none.
func isPlain(stream *ir.Stream) bool {
	return stream.Filter != nil && stream.Pattern == nil && stream.Windows == nil && stream.Recognize == nil
}
