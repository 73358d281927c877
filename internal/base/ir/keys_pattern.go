package ir

import (
	"maps"
	"slices"

	"insitu/internal/base/event"
)

// branchCandidates is patternCandidates for an `or` of such patterns too. None of them ever ends, so none stops another.
func branchCandidates(p *Pattern, subqueries ...*Subquery) []*candidate {
	branches := []*PatternNode{p.Root}
	if p.Root.Kind == PatternOr {
		branches = p.Root.Children
	}
	var found []*candidate
	for i, branch := range branches {
		options := append(patternCandidates(&Pattern{Root: branch, Schema: p.Schema}), loneCandidates(branch, subqueries)...)
		if i == 0 {
			found = options
			continue
		}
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

// loneCandidates handles `every A`, perhaps followed by timers. Any key splits it, so it offers those that the subqueries ask for.
func loneCandidates(branch *PatternNode, subqueries []*Subquery) (found []*candidate) {
	every, atoms := branch, 0
	if branch.Kind == PatternFollowedBy && branch.Limits == nil {
		every = branch.Children[0]
	}
	branch.Walk(func(n *PatternNode) {
		if n.Kind == PatternFilter {
			atoms++
		}
	})
	if atoms != 1 || every.Kind != PatternEvery || every.Args != nil || every.Children[0].Kind != PatternFilter || subqueries == nil {
		return nil
	}
	atom := every.Children[0]
	subqueries[0].Select.Where.Has(func(e *Expr) bool {
		if tag := tagOfMatch(e); tag != nil && tag.Index == atom.Tag && tag.Type.Schema == atom.Filter.Schema {
			key := *e
			key.Args = []*Expr{StreamRef(0, atom.Filter.Schema)}
			c := &candidate{events: map[*event.Schema]*Expr{}}
			c.assign(atom.Filter.Schema, &key)
			found = append(found, c)
		}
		return false
	})
	return found
}

// tagOfMatch returns the event of the outer row whose field or site e is, in a subquery, or nil.
func tagOfMatch(e *Expr) *Expr {
	if e.Op != OpField && e.Op != OpSite {
		return nil
	}
	if tag := e.Args[0]; tag.Op == OpField && tag.Args[0].Op == OpStream && tag.Args[0].Level == 1 {
		return tag
	}
	return nil
}

func (c *candidate) agreesWith(other *candidate) bool {
	for schema, key := range other.events {
		if known, ok := c.events[schema]; ok && !Same(known, key) {
			return false
		}
	}
	return true
}

// lookBackCandidates splits a pattern whose matches look into time windows, but only at events with their own key.
func (s *Statement) lookBackCandidates() []*candidate {
	q, stream := s.Select, s.Streams[0]
	if len(s.Streams) > 1 || stream.Pattern == nil || stream.Windows != nil || stream.Recognize != nil || q == nil || q.Aggregated() {
		return nil
	}
	return slices.DeleteFunc(branchCandidates(stream.Pattern, s.Subqueries...), func(c *candidate) bool {
		ofPattern := &candidate{events: maps.Clone(c.events)}
		return slices.ContainsFunc(s.Subqueries, func(sub *Subquery) bool { return !c.tieSubquery(sub, ofPattern, stream.Pattern) })
	})
}

func (c *candidate) tieSubquery(sub *Subquery, ofPattern *candidate, p *Pattern) bool {
	stream := sub.Stream
	if stream.Filter == nil || stream.Priors > 0 || sub.Select.Aggregated() ||
		stream.Windows.ByClock() == nil || stream.Windows.GroupBy != nil || stream.Windows.ByClock().Kind != WindowTime {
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
	tag := tagOfMatch(e)
	if tag == nil || tag.Args[0].Type.Schema != p.Schema {
		return false
	}
	key := c.events[tag.Type.Schema]
	return key != nil && Same(e, key.Of(tag))
}
