package engine

import (
	"slices"

	"insitu/internal/engine/arena"
)

// current returns the query's rows over what its streams hold now. It may leave out those that arrange would.
func (s *selector) current(p place) []result {
	if s.statement.streams[0].passive && s.streams == 1 || s.statement.capture != nil {
		return s.recompute(p)
	}
	top := s.newRanking(p)
	switch {
	case s.perGroup && s.GroupBy == nil:
		s.rank(top, s.at(p, s.noRow, false), s.grouping.peek(p, ""))
	case s.keepsSamples:
		for group := range s.grouping.groups.All(&p.Arena, p.at) {
			s.rank(top, s.at(p, p.tupleAt(&s.grouping.head.In(group).sample), false), group)
		}
	default:
		s.rankAll(p, top, s.held(p))
	}
	return top.kept
}

// held returns the tuples of the from clause that meet the where clause.
func (s *selector) held(p place) tuples {
	all := s.statement.contents(p)
	if s.where != nil {
		all = s.passing(p, all, new([]row), false)
	}
	if s.GroupingSets > 0 {
		all = s.inEachSet(p, all)
	}
	return all
}

// rankAll gives a row for each tuple or, if the query has one for each group, for the first of each.
func (s *selector) rankAll(p place, top *ranking, held tuples) {
	var met []record
	var missing map[string]bool // the keys of groups that no change has made yet
	for i := range held.len() {
		f := s.at(p, held.at(i), false)
		if s.grouping == nil {
			s.rank(top, f, record{})
			continue
		}
		group, key := s.presentGroup(p, f)
		switch {
		case group.Exists() && s.grouping.head.In(group).pins&listed != 0:
			continue
		case group.Exists() && s.perGroup:
			s.grouping.head.In(group).pins |= listed
			met = append(met, group)
		case group.Exists():
		case missing[key]:
			continue
		default:
			group = s.grouping.peek(p, key)
			missing = withKey(missing, key, s.perGroup)
		}
		s.rank(top, f, group)
	}
	for _, group := range met {
		s.grouping.head.In(group).pins &^= listed
	}
}

func withKey(set map[string]bool, key string, in bool) map[string]bool {
	if set == nil {
		set = map[string]bool{}
	}
	set[string([]byte(key))] = in
	return set
}

// presentGroup returns the group of the frame's tuple or, if it has none, its key.
func (s *selector) presentGroup(p place, f *frame) (group record, key string) {
	if v := s.verdicts; v != nil && *v.of(p.unit, f.rows[0]) >= arena.Reserved {
		return p.At(*v.of(p.unit, f.rows[0])), ""
	}
	key = s.grouping.key(f)
	return s.grouping.find(p, key), key
}

// recompute is current for stores whose changes the aggregates have not followed.
func (s *selector) recompute(p place) []result {
	if s.grouping != nil {
		s.grouping.free(p)
		defer s.grouping.free(p)
	}
	entered, _ := s.process(p, &change{in: s.held(p)})
	return slices.Clone(entered)
}
