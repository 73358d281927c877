package ir

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/event"
)

// rankByPriority puts the highest priority first. Before all come the statements that rewrite events, of which the highest has the last word.
func (p *Program) rankByPriority() {
	for i, s := range p.Statements {
		s.Number = i + 1
	}
	slices.SortStableFunc(p.Statements, func(a, b *Statement) int {
		switch {
		case a.Rewrites && b.Rewrites:
			return cmp.Compare(a.Priority, b.Priority)
		case a.Rewrites:
			return -1
		case b.Rewrites:
			return 1
		}
		return cmp.Compare(b.Priority, a.Priority)
	})
	for rank, s := range p.Statements {
		s.Rank = rank
	}
}

// NumberedName is the name that the statement has if nothing gives it another.
func (s *Statement) NumberedName() string { return fmt.Sprint("Statement", s.Number) }

// intercepts reports whether the statement changes or withholds what others see of its events.
func (s *Statement) intercepts() bool { return s.Drops || s.Rewrites }

// An interception says which types reach a statement only through itself or earlier ones that intercept them.
type interception struct {
	types []*event.Schema
	// by is a hash of the definitions of those statements. It is part of the identity, since the state depends on them.
	by uint64
}

// interceptions returns them by rank.
func (p *Program) interceptions() []interception {
	all := make([]interception, len(p.Statements))
	if !slices.ContainsFunc(p.Statements, (*Statement).intercepts) {
		return all
	}
	sums := map[*event.Schema]uint64{}
	for _, s := range p.Statements {
		var inputs []*event.Schema
		for _, f := range s.Filters() {
			inputs = append(inputs, f.Schema.Family()...)
		}
		own := &all[s.Rank]
		for _, input := range SortedSet(inputs) {
			if s.intercepts() {
				sums[input] += xxhash.Sum64String(fmt.Sprint(s.Text, s.Drops))
			}
			if sum, isIntercepted := sums[input]; isIntercepted {
				own.types = append(own.types, input)
				own.by += sum
			}
		}
	}
	return all
}

func (i interception) String() string {
	if i.types == nil {
		return ""
	}
	return fmt.Sprint(" intercepted by ", i.by)
}

// rankTimers has statements that share state take each other's places within a priority, last first. As in Esper,
// a periodic reader of a table or a named window then still sees what expires at that instant.
func (u *Unit) rankTimers() {
	for rest := u.Statements; len(rest) > 0; {
		peers := 1
		for u.Shares && peers < len(rest) && rest[peers].Priority == rest[0].Priority {
			peers++
		}
		for i, s := range rest[:peers] {
			s.TimerRank = rest[peers-1-i].Rank
		}
		rest = rest[peers:]
	}
}
