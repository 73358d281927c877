package engine

import (
	"slices"

	"insitu/internal/base/ir"
)

// accepted stands, among the positions that can follow another, for the end of the pattern.
const accepted = -1

// automaton is a match_recognize pattern. A position is one occurrence of a variable.
type automaton struct {
	variable []int   // by position
	follow   [][]int // by position
	first    []int
	loops    int
}

func newAutomaton(regex *ir.Regex) automaton {
	var a automaton
	a.first = a.repeat(regex, []int{accepted})
	return a
}

// repeat adds the positions of a repeated expression, which next may follow, and returns those that it can begin with.
func (p *automaton) repeat(regex *ir.Regex, next []int) []int {
	entry := next
	if regex.Max == ir.Unbounded {
		// The loop's way back is known only once its body exists, so a placeholder stands in for it.
		from := len(p.variable)
		p.loops++
		placeholder := accepted - p.loops
		body := slices.DeleteFunc(slices.Clone(p.once(regex, []int{placeholder})), func(position int) bool { return position == placeholder })
		// The order of positions decides between matches that the variables' preferences do not.
		entry = union(body, next)
		back := entry
		if regex.Min == 0 {
			entry = union(next, body)
		}
		for position := from; position < len(p.variable); position++ {
			if i := slices.Index(p.follow[position], placeholder); i >= 0 {
				p.follow[position] = union(p.follow[position][:i], back, p.follow[position][i+1:])
			}
		}
	} else {
		for range regex.Max - regex.Min {
			entry = union(next, p.once(regex, entry))
		}
	}
	for range regex.Min {
		entry = p.once(regex, entry)
	}
	return entry
}

func (p *automaton) once(regex *ir.Regex, next []int) []int {
	switch {
	case regex.Parts == nil:
		p.variable = append(p.variable, regex.Variable)
		p.follow = append(p.follow, next)
		return []int{len(p.variable) - 1}
	case regex.Choice:
		var entry []int
		for _, part := range regex.Parts {
			entry = append(entry, p.repeat(part, next)...)
		}
		return union(entry)
	}
	for _, part := range slices.Backward(regex.Parts) {
		next = p.repeat(part, next)
	}
	return next
}

// union lists each position once, in the order of its first mention.
func union(lists ...[]int) []int {
	return withoutRepeats(slices.Concat(lists...), func(position int) int { return position })
}
