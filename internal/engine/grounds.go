package engine

import (
	"iter"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/expr"
)

// A Fact is one thing that a statement has done.
type Fact struct {
	Kind      FactKind
	Statement *ir.Statement
	Place     *diag.Excerpt // in the rule; its text may be empty
	Time      int64
	// Event is the one that the fact is about, or else the one whose step it happened in.
	Event event.Stamp

	Since    int64          // Waited
	Verdicts []expr.Verdict // Tested, Weighed
	Store    *ir.Store      // Read
	Row      *event.Event   // Read; nil if there was none
}

// FactKind names a kind of fact.
type FactKind uint8

// The kinds. Those from Awaits on are only told to Tracer.Noted.
const (
	Took    FactKind = iota // a filter has taken the event
	Counted                 // the event is in an aggregate
	Tested                  // conditions on some events
	Weighed                 // conditions on aggregates
	Read                    // a row of a store, which the event has written
	Waited                  // a time has run out
	Missed                  // no such event has come
	Awaits                  // a match waits for such an event
	Ended                   // a match or a window has ended, at the event or at a timer
	Unheard                 // no window was open for the event
)

// Grounds are the facts that a row or a partial match rests on. They never change, so many share their parts. Nil has none.
type Grounds struct {
	fact    *Fact
	parts   []*Grounds
	members *enrolment
	// followed is set if Tracer.Follows has picked one of its events, those of its aggregates aside.
	followed bool
	cut      bool
}

// noGrounds stands for nil where that has another meaning.
var noGrounds = &Grounds{}

func together(parts ...*Grounds) *Grounds {
	parts = slices.DeleteFunc(slices.Clone(parts), func(g *Grounds) bool { return g == nil })
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return &Grounds{parts: parts, followed: slices.ContainsFunc(parts, (*Grounds).IsFollowed)}
}

// IsFollowed reports whether it has an event that Tracer.Follows has picked.
func (g *Grounds) IsFollowed() bool { return g != nil && g.followed }

// Facts returns them in the order in which they were gathered. They are not whole if an aggregate had more events than a trace keeps.
func (g *Grounds) Facts() (facts []*Fact, whole bool) {
	whole = true
	seen := map[*Grounds]bool{nil: true}
	for stack := []*Grounds{g}; len(stack) > 0; {
		next := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[next] {
			continue
		}
		seen[next] = true
		whole = whole && !next.cut
		if next.fact != nil {
			facts = append(facts, next.fact)
		}
		for member := range next.members.present() {
			stack = append(stack, member.grounds)
		}
		for _, part := range slices.Backward(next.parts) {
			stack = append(stack, part)
		}
	}
	return facts, whole
}

// A membership knows the tuples of a group, now and at any earlier time that some Grounds still name.
type membership struct {
	latest       *enrolment
	live, logged int
	cut          bool
}

// An enrolment says that a tuple has entered a group or, with no grounds, that it has left.
type enrolment struct {
	before  *enrolment
	key     string
	grounds *Grounds
}

// present visits the tuples that have entered and not left, newest first.
func (e *enrolment) present() iter.Seq[*enrolment] {
	return func(yield func(*enrolment) bool) {
		var gone map[string]int
		for at := e; at != nil; at = at.before {
			switch {
			case at.grounds == nil && gone == nil:
				gone = map[string]int{at.key: 1}
			case at.grounds == nil:
				gone[at.key]++
			case gone[at.key] > 0:
				gone[at.key]--
			case !yield(at):
				return
			}
		}
	}
}

func (m *membership) log(key string, grounds *Grounds) {
	m.latest = &enrolment{m.latest, key, grounds}
	m.logged++
	const slack = 16
	if m.logged <= 3*m.live+slack {
		return
	}
	present := slices.Collect(m.latest.present())
	m.latest = nil
	m.logged = len(present)
	for _, one := range slices.Backward(present) {
		m.latest = &enrolment{m.latest, one.key, one.grounds}
	}
}
