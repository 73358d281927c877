package engine

import "insitu/internal/base/ir"

// With grouping sets, each tuple of the from clause is taken once for each set. It has one more row then:
// an empty list, whose label is the set's number. The group keys read that, so all else works as for any groups.

// inEachSet returns the tuples for each of the query's grouping sets in turn.
func (s *selector) inEachSet(p place, all tuples) tuples {
	repeated := tuples{make([]row, 0, all.len()*s.width*s.GroupingSets), s.width}
	for set := 0; set < s.GroupingSets && all.len() > 0; set++ {
		number := p.NewList(set, nil)
		for i := range all.len() {
			repeated.rows = append(append(repeated.rows, all.at(i)...), number)
		}
	}
	return repeated
}

// arrivals counts the tuples as they were in the from clause.
func (s *selector) arrivals(all tuples) int { return all.len() / max(s.GroupingSets, 1) }

// tupleWidth returns how many rows a tuple of the statement's query has.
func tupleWidth(s *ir.Statement) int {
	if s.Select != nil && s.Select.GroupingSets > 0 {
		return len(s.Streams) + 1
	}
	return len(s.Streams)
}
