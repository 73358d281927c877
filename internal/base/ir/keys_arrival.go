package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// ArrivalKeys returns keys for a statement over one filter that gives a row only for an event that arrives, or nil.
// Such a row depends only on events with the same key. Unlike Keys, these leave the engine's state and stamps alone.
func (s *Statement) ArrivalKeys() map[*event.Schema][]*Expr {
	var keys map[*event.Schema][]*Expr
	var taken []*Expr
	for _, key := range s.arrivalOptions() {
		c := &candidate{events: map[*event.Schema]*Expr{}, rows: []*Expr{key}}
		if !key.OfStream(0) || c.among(taken) || !s.splitsArrivals(c) {
			continue
		}
		taken = append(taken, key)
		if keys == nil {
			keys = map[*event.Schema][]*Expr{}
		}
		for schema, own := range c.events {
			keys[schema] = append(keys[schema], own)
		}
	}
	return keys
}

// arrivalOptions lists the expressions on the arriving event that may be keys.
func (s *Statement) arrivalOptions() []*Expr {
	if len(s.Subqueries) == 0 {
		return s.mentionedKeys()
	}
	var options []*Expr
	for _, condition := range s.Subqueries[0].Select.Where.Conjuncts() {
		tie, ok := s.AsTie(condition)
		if ok {
			options = append(options, tie.Other)
		}
	}
	return options
}

// splitsArrivals reports whether all that a row reads has the candidate's key. It gives each type its key.
func (s *Statement) splitsArrivals(c *candidate) bool {
	stream := s.Streams[0]
	switch {
	case s.Select.Aggregated() && !c.among(s.Select.GroupBy):
		return false
	case s.LooksBack() && (stream.Windows == nil || !c.among(stream.Windows.GroupBy)):
		return false
	}
	c.assign(stream.Filter.Schema, c.rows[0])
	for _, sub := range s.Subqueries {
		tiesKey := func(condition *Expr) bool {
			tie, ok := s.AsTie(condition)
			return ok && Same(tie.Other, c.rows[0]) && c.assign(sub.Stream.Filter.Schema, tie.Own)
		}
		if !slices.ContainsFunc(sub.Select.Where.Conjuncts(), tiesKey) {
			return false
		}
	}
	return true
}

// AsTie returns a subquery's condition as an equality of something of its own event with something of the
// event of the statement's only stream. Each side has its event as stream 0.
func (s *Statement) AsTie(condition *Expr) (Equality, bool) {
	eq, ok := condition.AsEquality(0)
	if !ok || condition.HasOp(OpLocal) {
		return Equality{}, false
	}
	eq.Other = eq.Other.Of(StreamRef(0, s.Streams[0].Filter.Schema))
	return eq, eq.Other.OfStream(0)
}
