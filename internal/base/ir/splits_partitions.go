package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// partitionSplits has one for each key of a keyed context, if all that the unit keeps lies in that context's partitions.
func (u *Unit) partitionSplits() (splits []Split) {
	first := slices.IndexFunc(u.Statements, func(s *Statement) bool { return s.StaysInPartition })
	if first < 0 {
		return nil
	}
	for part, key := range u.Statements[first].Context[0].Partitions[0].Keys {
		c := &candidate{events: map[*event.Schema]*Expr{}}
		strays := func(s *Statement) bool { return !s.tieToPartitions(c, part) }
		if !slices.ContainsFunc(u.Statements, strays) {
			splits = append(splits, Split{Name: nameOf(key), Keys: c.events, Part: part})
		}
	}
	return splits
}

// tieToPartitions gives the statement's events their key. It reports false if one of them may reach a partition with another.
func (s *Statement) tieToPartitions(c *candidate, part int) bool {
	if s.StaysInPartition {
		for schema, keys := range s.contextKeys() {
			if !c.assign(schema, keys[part]) {
				return false
			}
		}
		return true
	}
	// From outside the context, a statement can only fill a named window.
	if !s.KeepsNothing() || !s.readsOneFilter() || s.Select == nil || s.Select.Into == nil || !s.sharesOnlyPartitions() {
		return false
	}
	key := entryKey(s.Select.Into, s.Select.Project, part)
	return key != nil && key.OfStream(0) && c.assign(s.Streams[0].Filter.Schema, key)
}

// staysInPartition works out StaysInPartition, for a statement of a unit that Shares.
func (s *Statement) staysInPartition() bool {
	if len(s.Context) == 0 || s.Unit.Intercepts || !s.sharesOnlyPartitions() || s.watchesVariables() {
		return false
	}
	keys := s.contextKeys()
	if keys == nil || s.Select != nil && !s.insertsHere(s.Select.Into, s.Select.Project, keys) {
		return false
	}
	for _, branch := range s.Branches {
		strays := func(a *Action) bool { return !s.insertsHere(a.Into, a.Project, keys) }
		if branch.Contained != nil || slices.ContainsFunc(branch.Actions, strays) {
			return false
		}
	}
	return true
}

// sharesOnlyPartitions reports whether the statement uses variables or stores, and all are declared in a context.
func (s *Statement) sharesOnlyPartitions() bool {
	var inside, outside bool
	note := func(context []*ContextLevel) {
		inside = inside || context != nil
		outside = outside || context == nil
	}
	s.Walk(Visitor{
		Store:  func(store *Store) { note(store.Context) },
		Assign: func(variable *Variable) { note(variable.Context) },
		Expr:   func(e *Expr) { e.EachVariable(func(variable *Variable) { note(variable.Context) }) },
	})
	return inside && !outside
}

// watchesVariables reports whether all partitions look at a condition again whenever one of them sets a variable.
func (s *Statement) watchesVariables() bool {
	hasCondition := func(stream *Stream) bool { return stream.Windows.WatchedVariables() != nil }
	waitsForVariable := s.Select != nil && s.Select.Output != nil && s.Select.Output.When.HasOp(OpVariable)
	return waitsForVariable || slices.ContainsFunc(s.AllStreams(), hasCondition)
}

// insertsHere reports whether some rows are sure to stay in the partition that gives them. A named window deals its rows by their own keys.
func (s *Statement) insertsHere(into *Target, p Projection, keys map[*event.Schema][]*Expr) bool {
	if into == nil || into.Store == nil || into.Store.IsTable() {
		return true
	}
	for part := range s.Context[0].Partitions[0].Keys {
		key := entryKey(into, p, part)
		if key == nil || !isContextKey(key, part) && !s.isKeyOfEvent(key, keys, part) {
			return false
		}
	}
	return true
}

// isKeyOfEvent reports whether e is a key of the event that each row is made from.
func (s *Statement) isKeyOfEvent(e *Expr, keys map[*event.Schema][]*Expr, part int) bool {
	first := s.Streams[0]
	mayLackEvent := s.HasOuterJoin() || s.Select != nil && s.Select.Aggregated() && !s.Select.PerEvent
	if mayLackEvent || first.Filter == nil || first.Store != nil || first.Schema != first.Filter.Schema {
		return false
	}
	key := keys[first.Schema][part]
	return Same(e, key) && readsAs(key, first.Schema)
}

func isContextKey(e *Expr, part int) bool {
	return e.Op == OpContext && e.Level == 0 && e.Index == SlotFirstKey+part
}

// entryKey returns the value by which a projection's rows find their partition of a named window, or nil.
func entryKey(into *Target, p Projection, part int) *Expr {
	if into.Store == nil || into.Store.Entry == nil || p.Whole != nil {
		return nil
	}
	for _, condition := range into.Store.Entry.Where.Conjuncts() {
		eq, ok := condition.AsEquality(0)
		if ok && isContextKey(eq.Other, part) {
			return p.valueOf(eq.Own)
		}
	}
	return nil
}

// valueOf turns an expression on the row of some columns into one on what that is made from.
func (p Projection) valueOf(e *Expr) *Expr {
	return e.Replace(func(part *Expr) *Expr {
		if part.Op != OpField || part.Args[0].Op != OpStream {
			return nil
		}
		if column := p.Columns[part.Index]; column != nil {
			return column
		}
		return Const(part.Type, event.Null)
	})
}
