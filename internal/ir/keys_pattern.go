package ir

import (
	"maps"
	"slices"

	"insitu/internal/event"
)

// branchCandidates is patternCandidates for an `or` of such patterns too. None of them ever ends, so none stops another.
func branchCandidates(p *Pattern) []*candidate {
	if p.Root.Kind != PatternOr {
		return patternCandidates(p)
	}
	found := patternCandidates(&Pattern{Root: p.Root.Children[0], Schema: p.Schema})
	for _, branch := range p.Root.Children[1:] {
		options := patternCandidates(&Pattern{Root: branch, Schema: p.Schema})
		found = slices.DeleteFunc(found, func(c *candidate) bool {
			i := slices.IndexFunc(options, c.agreesWith)
			if c.rows = nil; i >= 0 {
				maps.Copy(c.events, options[i].events)
			}
			return i < 0
		})
	}
	return found
}

func (c *candidate) agreesWith(other *candidate) bool {
	for schema, key := range other.events {
		if known, ok := c.events[schema]; ok && !Same(known, key) {
			return false
		}
	}
	return true
}

// lookBackKeys splits a pattern whose matches look into time windows, but only at events with their own key.
func (s *Statement) lookBackKeys() map[*event.Schema][]*Expr {
	q, stream := s.Select, s.Streams[0]
	if len(s.Streams) > 1 || stream.Pattern == nil || stream.Windows != nil || stream.Recognize != nil || q == nil || q.Aggregated() {
		return nil
	}
	var keys map[*event.Schema][]*Expr
	for _, c := range branchCandidates(stream.Pattern) {
		ofPattern := &candidate{events: maps.Clone(c.events)}
		if slices.ContainsFunc(s.Subqueries, func(sub *Subquery) bool { return !c.tieSubquery(sub, ofPattern, stream.Pattern) }) {
			continue
		}
		if keys == nil {
			keys = map[*event.Schema][]*Expr{}
		}
		for schema, key := range c.events {
			keys[schema] = append(keys[schema], key)
		}
	}
	return keys
}

func (c *candidate) tieSubquery(sub *Subquery, ofPattern *candidate, p *Pattern) bool {
	stream := sub.Stream
	if stream.Filter == nil || stream.Priors > 0 || sub.Select.Aggregated() ||
		stream.Windows == nil || stream.Windows.GroupBy != nil || len(stream.Windows.List) != 1 || stream.Windows.List[0].Kind != WindowTime {
		return false
	}
	return slices.ContainsFunc(sub.Select.Where.Conjuncts(), func(e *Expr) bool {
		eq, ok := e.AsEquality(0)
		return ok && !eq.NullSafe && ofPattern.keyOfMatch(eq.Other, p) && c.assign(stream.Filter.Schema, eq.Own)
	})
}

// keyOfMatch reports whether e, in a subquery, is null or the key of the outer match. All events of a match have one key.
func (c *candidate) keyOfMatch(e *Expr, p *Pattern) bool {
	if e.Op == OpCoalesce {
		return !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !c.keyOfMatch(arg, p) })
	}
	if e.Op != OpField && e.Op != OpSite || e.Args[0].Op != OpField {
		return false
	}
	tag := e.Args[0]
	match, key := tag.Args[0], c.events[tag.Type.Schema]
	return match.Op == OpStream && match.Level == 1 && match.Type.Schema == p.Schema && key != nil && Same(e, key.Of(tag))
}
