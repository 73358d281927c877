package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// A Split is a way to divide a unit among engines by one value of each event, its key. The engines together give
// the rows that one would give, with the same stamps. Their states can be joined into that of one.
type Split struct {
	Name string // of the field that the key is read from, or "key"
	Keys map[*event.Schema]*Expr
	// Columns have, for each of the unit's tables, the slot that holds the key.
	Columns map[*Store]int
}

// findSplits returns none for a unit whose events of any two keys may meet.
func (u *Unit) findSplits() []Split {
	s := u.Statements[0]
	switch {
	case u.Stateless || u.Cyclic:
		return nil
	case u.Shares:
		return u.tableSplits()
	case u.Keyed:
		return splitsOfKeys(s)
	case s.limitsGroupsApart():
		return splitsOfGroups(s)
	}
	return nil
}

// splitsOfKeys has one for each part of the statement's Keys.
func splitsOfKeys(s *Statement) (splits []Split) {
	if len(s.Inputs) == 0 {
		return nil
	}
	for part := range s.Keys[s.Inputs[0]] {
		keys := map[*event.Schema]*Expr{}
		for _, schema := range s.Inputs {
			if part >= len(s.Keys[schema]) {
				return splits
			}
			keys[schema] = s.Keys[schema][part]
		}
		splits = append(splits, Split{Name: nameOf(keys[s.Inputs[0]]), Keys: keys})
	}
	return splits
}

func splitsOfGroups(s *Statement) (splits []Split) {
	for _, key := range s.Select.GroupBy {
		c := &candidate{events: map[*event.Schema]*Expr{}}
		c.assign(s.Streams[0].Filter.Schema, key)
		splits = append(splits, Split{Name: nameOf(key), Keys: c.events})
	}
	return splits
}

func nameOf(key *Expr) string {
	if key.Op != OpField {
		return "key"
	}
	return key.Args[0].Type.Schema.Fields[key.Index].Name
}

// limitsGroupsApart reports whether the statement has `output first` with an interval for each group, and no row reads another group.
func (s *Statement) limitsGroupsApart() bool {
	q := s.Select
	if q == nil || q.Output == nil || q.GroupBy == nil || !s.readsOneFilter() || len(s.Subqueries) > 0 {
		return false
	}
	o := q.Output
	isPeriodic := o.Mode == OutputFirst && o.Period != nil && o.Period.Op == OpConst && o.Period.Value.Long() > 0
	hasConditions := o.AfterPeriod != nil || o.AfterEvents != nil || o.AtEnd
	comparesRows := q.OrderBy != nil || q.Limit != nil || q.Distinct
	givesLeaving := q.Streams != InsertStream || q.Into != nil && q.Into.Streams != InsertStream
	isOther := func(key *Expr) bool { return !key.OfStream(0) }
	if !isPeriodic || hasConditions || comparesRows || givesLeaving || q.Where.Changeable() || slices.ContainsFunc(q.GroupBy, isOther) {
		return false
	}
	windows := s.Streams[0].Windows
	only := windows.ByClock()
	return windows == nil || only != nil && windows.GroupBy == nil && only.Kind == WindowTime && only.Period.Op == OpConst
}

// readsOneFilter reports whether the statement's only stream is a filter, whose events it does not read by their place.
func (s *Statement) readsOneFilter() bool { return len(s.Streams) == 1 && s.beginsWithFilter() }

func (s *Statement) beginsWithFilter() bool {
	if s.Agent != nil || len(s.Context) > 0 || s.Iterable || len(s.Streams) == 0 || s.LooksBack() {
		return false
	}
	first := s.Streams[0]
	return first.Filter != nil && first.Store == nil && first.Recognize == nil
}

// NumbersByOrigin reports whether the rows that a timer gives are ordered and numbered by the events that they stem from.
// Their stamps then do not depend on other keys.
func (s *Statement) NumbersByOrigin() bool { return s.Keys != nil || s.Unit.Splits != nil }

// Continues reports whether a split puts all that a unit inherits from an old one where the old one's split has it.
// Each is given by its place among the unit's Splits.
func (u *Unit) Continues(split int, old *Unit, oldSplit int) bool {
	if u.Shares != old.Shares {
		return false
	}
	if !u.Shares { // a statement inherits only from one with the same keys
		return split == oldSplit
	}
	return u.Splits[split].Name == old.Splits[oldSplit].Name
}
