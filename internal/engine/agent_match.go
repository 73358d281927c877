package engine

import (
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// maxSearchSteps is the most candidates that an agent tries in one evaluation of one segment.
const maxSearchSteps = 10_000_000

// matcher looks for a different event for each operand, by backtracking in operand order.
type matcher struct {
	agent   *agent
	ordered bool
	// tests holds, by operand, the conditions that can be decided once it has its event.
	tests []test
	// steady is set if a combination that has failed will fail for ever.
	steady bool

	waiting eventLists // by operand, oldest first
	// hopeful is set unless the events that waited at the last evaluation hold no match.
	hopeful arena.Part[bool]

	// The search at hand.
	required row // every match must have it, at lastHope or before
	lastHope int
	ends     []int // by operand, how many of its events leave room for the operands after it
	steps    int
	consumed []row
}

func (c *compiler) matcher(a *agent, segment *arena.Layout) *matcher {
	operands := len(a.Operands)
	conditions := make([][]*ir.Expr, operands)
	for _, condition := range a.Assertion.Conjuncts() {
		last := operands - 1
		for last > 0 && !condition.Reads(last) {
			last--
		}
		conditions[last] = append(conditions[last], condition)
	}
	m := &matcher{agent: a, ordered: a.Kind == ir.AgentSequence, steady: !a.Assertion.Changeable(), ends: make([]int, operands)}
	m.hopeful = arena.Reserve[bool](segment)
	m.waiting = newEventLists(segment, slices.Repeat([]bool{true}, operands))
	for operand, own := range conditions {
		chosen := func(f *frame) *Grounds { return a.chosen(f, operand+1) }
		m.tests = append(m.tests, c.watched(c.Test(ir.And(own...)), c.judge(Tested, ir.And(own...)), chosen))
	}
	return m
}

func (m *matcher) events(p place, operand int) []row { return m.waiting.in(p)[operand].Rows(&p.Heap) }

func (m *matcher) add(p place) bool {
	a := m.agent
	for i, operand := range a.fills {
		// In a sequence, the event cannot displace the one that it is about to follow.
		follows := m.ordered && !a.Deferred && i < len(a.fills)-1
		if !follows {
			m.override(p, operand, 0)
		}
		m.waiting.note(p, operand)
	}
	return true
}

// override leaves an operand that keeps only its newest event with at most that many.
func (m *matcher) override(p place, operand, keep int) {
	events := &m.waiting.in(p)[operand]
	if m.agent.Operands[operand].Selection == ir.SelectOnlyNewest && events.Len() > keep {
		events.Remove(&p.Heap, 0, events.Len()-keep)
	}
}

func (m *matcher) evaluate(p place) bool {
	a, hopeful := m.agent, m.hopeful.In(p.at)
	m.required = rows.None
	m.steps = 0
	m.consumed = m.consumed[:0]
	if !*hopeful && m.steady && !a.Deferred {
		m.required = p.keep(rows.Arriving)
		m.lastHope = a.fills[len(a.fills)-1]
	}
	found := m.possible(p) && m.search(p, 0)
	clear(a.frame.rows)
	if m.steps > maxSearchSteps {
		p.fault(a.statement, fmt.Errorf("the search for a match was given up after %d steps; divide the events with a segmentation, or shorten the window", maxSearchSteps))
	}
	for operand := range a.Operands {
		m.override(p, operand, 1)
		if a.Operands[operand].Consumes {
			m.removeConsumed(p, operand)
		}
	}
	*hopeful = found && (m.required == rows.None || m.stillWaits(p, m.required))
	return found
}

// stillWaits is for the newest event.
func (m *matcher) stillWaits(p place, newest row) bool {
	for operand := range m.ends {
		if events := m.events(p, operand); len(events) > 0 && events[len(events)-1] == newest {
			return true
		}
	}
	return false
}

func (m *matcher) removeConsumed(p place, operand int) {
	for _, r := range m.consumed {
		if i, waits := slices.BinarySearchFunc(m.events(p, operand), r, p.CompareStamps); waits {
			m.waiting.in(p)[operand].Remove(&p.Heap, i, i+1)
		}
	}
}

// possible works out where the search of each operand ends, and reports whether each has a candidate.
func (m *matcher) possible(p place) bool {
	last := len(m.ends) - 1
	if m.ordered && m.required != rows.None && m.lastHope < last {
		return false
	}
	for operand := last; operand >= 0; operand-- {
		events := m.events(p, operand)
		m.ends[operand] = len(events)
		if m.ordered && operand < last {
			latestNext := m.events(p, operand+1)[m.ends[operand+1]-1]
			m.ends[operand], _ = slices.BinarySearchFunc(events, latestNext, p.CompareStamps)
		}
		if m.ends[operand] == 0 {
			return false
		}
	}
	return true
}

// search derives from the matches that complete the events chosen so far, and reports whether there was one.
func (m *matcher) search(p place, operand int) (found bool) {
	a := m.agent
	if operand == len(m.ends) {
		m.match()
		return true
	}
	chosen, selection := a.frame.rows[:operand], a.Operands[operand].Selection
	candidates := m.candidates(p, chosen)
	for i, r := range candidates {
		m.steps++
		if m.steps > maxSearchSteps || p.engine.err != nil {
			break
		}
		if selection == ir.SelectNewest {
			r = candidates[len(candidates)-1-i]
		}
		a.frame.rows[operand] = r
		if slices.Contains(chosen, r) || !a.holds(m.tests[operand]) || !m.search(p, operand+1) {
			continue
		}
		found = true
		if selection != ir.SelectEvery {
			break
		}
	}
	return found
}

// candidates returns the events that may follow those chosen so far.
func (m *matcher) candidates(p place, chosen []row) []row {
	operand := len(chosen)
	events := m.events(p, operand)[:m.ends[operand]]
	switch {
	case m.required != rows.None && operand == m.lastHope && !slices.Contains(chosen, m.required):
		return events[len(events)-1:]
	case m.ordered && operand > 0:
		first, _ := slices.BinarySearchFunc(events, chosen[operand-1], p.CompareStamps)
		return events[first:]
	}
	return events
}

func (m *matcher) match() {
	a := m.agent
	a.derive()
	for i, operand := range a.Operands {
		if operand.Consumes {
			m.consumed = append(m.consumed, a.frame.rows[i])
		}
	}
}

func (m *matcher) tag(place, int) event.Value { return event.Null }
func (m *matcher) idle(p place) bool          { return m.waiting.areEmpty(p) }

func (m *matcher) copy(to, from place) {
	*m.hopeful.In(to.at) = *m.hopeful.In(from.at)
	m.waiting.copy(to, from)
}

func (m *matcher) free(p place) {
	*m.hopeful.In(p.at) = false
	m.waiting.free(p)
}

func (m *matcher) transfer(t *transfer, p place) {
	t.Bool(m.hopeful.In(p.at))
	m.waiting.transfer(t, p)
}
