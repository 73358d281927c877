package engine

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// In a traced pattern, the grounds of a partial match go with its list of tags. So whatever adds to them makes a new list.

func (p *pattern) tagsWith(u *unit, tags row, more ...*Grounds) row {
	grounds := together(append([]*Grounds{u.trace.of[ref(tags)]}, more...)...)
	list := u.NewList(0, p.copyOf(u, tags))
	u.trace.of[ref(list)] = grounds
	return list
}

func (a attempt) newFact(kind FactKind) *Fact {
	place := &a.node.Written
	if a.node.Kind == ir.PatternFilter {
		place = &a.node.Filter.Written
	}
	return a.p.newFact(kind, a.node.pattern.statement, place)
}

func (a attempt) note(f *Fact, g *Grounds) { a.p.note(a.node.pattern.statement, f, g) }

func (n *patternNode) isNegated() bool {
	return n.parent != nil && (n.parent.Kind == ir.PatternNot || n.parent.isNegated())
}

func (a attempt) traceWait() {
	if !a.node.isNegated() {
		a.note(a.newFact(Awaits), a.p.trace.of[ref(a.tags())])
	}
}

// traceHearing returns the tags with the arriving event among their grounds.
func (a attempt) traceHearing(tags row) row {
	u, fact := a.p.unit, a.newFact(Took)
	own := u.trace.gather(func() *Grounds {
		f := a.ownFrame()
		f.rows[0] = rows.Arriving
		return together(u.about(fact, rows.Arriving), a.node.filter.judge.grounds(f))
	})
	tags = a.node.pattern.tagsWith(u, tags, own)
	if !a.node.isNegated() {
		a.note(fact, u.trace.of[ref(tags)])
	}
	return tags
}

// ownTags returns those with which an atom that takes no event, or a negation, matches.
func (a attempt) ownTags(kind FactKind) row {
	if a.p.trace == nil || a.node.Written.Text == "" {
		return a.tags()
	}
	fact := a.newFact(kind)
	fact.Since = fact.Time - a.node.period.Long(a.ownFrame(), 0)
	return a.node.pattern.tagsWith(a.p.unit, a.tags(), fact.alone())
}

// giveUp is fail for the attempt that is the reason, and not a consequence.
func (a attempt) giveUp() {
	if a.p.trace != nil && a.isLive() && a.node.pattern.statement.isWatched() {
		a.note(a.newFact(Ended), a.doomed().progress())
	}
	a.fail()
}

// doomed returns the outermost attempt that fails if this one does, and is still one match.
func (a attempt) doomed() attempt {
	spares := []ir.PatternKind{ir.PatternEvery, ir.PatternFollowedBy, ir.PatternOr, ir.PatternFork, ir.PatternNot}
	for a.node.parent != nil && !slices.Contains(spares, a.node.parent.Kind) {
		a = a.parent()
	}
	return a
}

// progress returns the grounds of all that an attempt has so far.
func (a attempt) progress() *Grounds {
	parts := append(a.remembered(), a.p.trace.of[ref(a.tags())])
	for child := range a.children {
		parts = append(parts, child.progress())
	}
	return together(parts...)
}

func (a attempt) remembered() (all []*Grounds) {
	for _, match := range a.matches() {
		all = append(all, a.p.trace.of[ref(match.tags)])
	}
	return all
}

// groundsOfTaken is for the events of a thread.
func (r *recognizer) groundsOfTaken(u *unit, t thread) *Grounds {
	var parts []*Grounds
	u.steps(t, func(ev row, variable int) { parts = append(parts, r.took(u, ev, variable)) })
	slices.Reverse(parts)
	return together(parts...)
}

func (r *recognizer) took(u *unit, ev row, variable int) *Grounds {
	if r.stream.filter == nil {
		return r.stream.groundsOfInput(u, ev, Took)
	}
	return u.about(u.newFact(Took, r.stream.statement, &r.Variables[variable].Written), ev)
}

// traceTry notes whether a thread takes an event, and if not, why.
func (r *recognizer) traceTry(p place, t thread, ev row) {
	variable, s := r.variable[t.position], r.stream.statement
	if !s.isWatched() {
		return
	}
	g := together(r.groundsOfTaken(p.unit, t), r.took(p.unit, ev, variable))
	if !g.IsFollowed() {
		return
	}
	f, condition := r.frame(p, ev), &r.conditions[variable]
	f.tags = r.tagsOf(p.unit, t)
	if condition.untagged.Passes(f) && condition.rest.Passes(f) {
		p.note(s, p.newFact(Took, s, &r.Variables[variable].Written), g)
	} else {
		p.noteVerdicts(condition.judge, f, g)
	}
}

// traceLoss notes the end of the threads that have an event which leaves the window.
func (r *recognizer) traceLoss(p place, gone row) {
	for _, t := range r.threads(p) {
		if p.hasTaken(t, gone) && r.stream.Filter != nil {
			p.note(r.stream.statement, p.newFact(Ended, r.stream.statement, &r.stream.Filter.Written), r.groundsOfTaken(p.unit, t))
		}
	}
}

func (r *recognizer) groundsOfMatch(u *unit, t thread) *Grounds {
	if r.Interval == nil {
		return r.groundsOfTaken(u, t)
	}
	wait := u.newFact(Waited, r.stream.statement, &r.Interval.Written)
	wait.Since = u.Time(t.first)
	return together(r.groundsOfTaken(u, t), wait.alone())
}
