package locality

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/expr"
)

// recognize accepts a match_recognize whose matches depend only on the events in its time window.
func (x *search) recognize(s *ir.Statement) (best cover, reach int64, _ *Obstacle) {
	stream := s.Streams[0]
	r := stream.Recognize
	switch {
	case s.Select.Aggregated() || s.LooksBack():
		return noCover, 0, &Obstacle{"it aggregates its matches, or looks back at them", "move that to a second rule that reads this one"}
	case !hasOneWindow(s) || stream.Windows.GroupBy != nil:
		return noCover, 0, errWindow
	case r.Interval != nil:
		return noCover, 0, &Obstacle{"its matches wait for an interval", ""}
	case looksBeforeMatch(r, r.Regex, 0):
		return noCover, 0, &Obstacle{"a prev can reach an event before the match, which may be of any age", "begin the pattern with a variable for that event"}
	case r.Skip == ir.SkipPastLast && canOverlap(r):
		return noCover, 0, &Obstacle{
			"each match rules out those that overlap it, so it depends on all earlier matches",
			"use after match skip to next row, or define the first or the last variable so that no other takes its events",
		}
	}
	reach = windowOf(stream)
	return cheaper(x.of(stream.Filter, 0), x.regex(r.Regex, reach, 0)), reach, nil
}

// regex returns the rarest cover of a part of a pattern. A match ends at most after so long from that part's last event.
func (x *search) regex(part *ir.Regex, window, after int64) cover {
	switch {
	case part.Min == 0:
		return noCover
	case part.Parts == nil:
		return x.of(x.narrow[part.Variable], after)
	case part.Choice:
		var all cover
		for _, option := range part.Parts {
			all = either(all, x.regex(option, window, after))
		}
		return all
	}
	best := noCover
	for _, step := range slices.Backward(part.Parts) {
		best = cheaper(best, x.regex(step, window, after))
		after = window
	}
	return best
}

// looksBeforeMatch reports whether a prev in a part can reach past the match's first event, if so many events precede the part.
func looksBeforeMatch(r *ir.Recognize, part *ir.Regex, preceding int) bool {
	if part.Parts == nil {
		return r.Variables[part.Variable].Where.Has(func(e *ir.Expr) bool { return e.Op == ir.OpPrior && e.Level > preceding })
	}
	for _, step := range part.Parts {
		if looksBeforeMatch(r, step, preceding) {
			return true
		}
		if !part.Choice {
			preceding += fewestEvents(step)
		}
	}
	return false
}

func fewestEvents(part *ir.Regex) int {
	if part.Parts == nil {
		return part.Min
	}
	var counts []int
	total := 0
	for _, step := range part.Parts {
		counts = append(counts, fewestEvents(step))
		total += counts[len(counts)-1]
	}
	if part.Choice {
		return part.Min * slices.Min(counts)
	}
	return part.Min * total
}

// canOverlap reports whether a match may rule out one that has neither its first event nor its last.
// None can if only the first variable takes a first event, or only the last variable a last one: that event ends all other attempts.
func canOverlap(r *ir.Recognize) bool {
	variables := variablesOf(r.Regex)
	standsApart := func(place int) bool {
		own := r.Variables[variables[place]].Where
		others := slices.Delete(slices.Clone(variables), place, place+1)
		return !slices.ContainsFunc(others, func(other int) bool { return !expr.Exclusive(own, r.Variables[other].Where) })
	}
	last := len(variables) - 1
	beginsApart := isOneEvent(r.Regex, func([]*ir.Regex) int { return 0 }) && standsApart(0)
	endsApart := isOneEvent(r.Regex, func(steps []*ir.Regex) int { return len(steps) - 1 }) && standsApart(last)
	return !beginsApart && !endsApart
}

// isOneEvent reports whether the variable at one end of a pattern takes exactly one event of each match.
func isOneEvent(part *ir.Regex, end func(steps []*ir.Regex) int) bool {
	if part.Min != 1 || part.Max != 1 || part.Choice && len(part.Parts) > 1 {
		return false
	}
	return part.Parts == nil || isOneEvent(part.Parts[end(part.Parts)], end)
}

// variablesOf lists the variables of a pattern as they are written.
func variablesOf(part *ir.Regex) (variables []int) {
	if part.Parts == nil {
		return []int{part.Variable}
	}
	for _, step := range part.Parts {
		variables = append(variables, variablesOf(step)...)
	}
	return variables
}
