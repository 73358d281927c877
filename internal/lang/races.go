package lang

import (
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/expr"
)

// A race is two statements of one priority that can get the same event, of which one changes what the other reads.
// Here they run in the order written. Esper leaves their order open, so rules that come from there may give other rows.

// access is how a statement uses shared state as it handles an event. Each thing is named as in "the table T".
type access struct {
	statement     *ir.Statement
	filters       []*ir.Filter
	reads, writes []string
}

// maxRivals is how many writers of one thing each reader is compared with.
const maxRivals = 100

func warnOfRaces(program *ir.Program) {
	for _, unit := range program.Units {
		if !unit.Shares {
			continue
		}
		var all []*access
		writers := map[string][]*access{}
		for _, s := range unit.Statements {
			a := accessOf(s)
			all = append(all, a)
			for _, thing := range a.writes {
				if len(writers[thing]) < maxRivals {
					writers[thing] = append(writers[thing], a)
				}
			}
		}
		for _, reader := range all {
			if warning := reader.race(writers); warning != nil && len(program.Warnings) < diag.MaxErrors {
				program.Warnings = append(program.Warnings, warning)
			}
		}
	}
}

// race returns a warning of the reader's first race, or nil. That of two statements which both read and write is the later one's.
func (a *access) race(writers map[string][]*access) *diag.Error {
	for _, thing := range a.reads {
		for _, writer := range writers[thing] {
			s, other := a.statement, writer.statement
			isMutual := slices.Contains(a.writes, thing) && slices.Contains(writer.reads, thing)
			if other.Priority != s.Priority || other == s || isMutual && other.Rank > s.Rank {
				continue
			}
			if schema := a.sharedEvent(writer); schema != nil {
				return raceWarning(s, other, thing, schema)
			}
		}
	}
	return nil
}

func raceWarning(reader, writer *ir.Statement, thing string, schema *event.Schema) *diag.Error {
	sees, first := "sees the change", "the other"
	if reader.Rank < writer.Rank {
		sees, first = "does not see the change yet", "this one"
	}
	return diag.Errorf(reader.Pos, "this statement reads %s, and the one at %s changes it on the same %s. "+
		"They run in the order written, so this one %s; Esper leaves that order open. "+
		"The higher @Priority runs first: to keep the order, put @Priority(%d) before %s",
		thing, writer.Pos, schema.Name, sees, reader.Priority+1, first)
}

// sharedEvent returns a type of which one event can pass a filter of each, or nil.
func (a *access) sharedEvent(other *access) *event.Schema {
	for _, own := range a.filters {
		for _, rival := range other.filters {
			if own.Schema == rival.Schema && expr.Exclusive(own.Where, rival.Where) {
				continue
			}
			for _, exact := range own.Schema.Family() {
				if exact.Is(rival.Schema) {
					return exact
				}
			}
		}
	}
	return nil
}

func accessOf(s *ir.Statement) *access {
	a := &access{statement: s}
	if s.Rewrites || s.Agent != nil { // an update comes before all others
		return a
	}
	// The filters of a context or a subquery give no rows, and any filter sees the state from before the event.
	a.filters = (&ir.Statement{Streams: s.Streams}).Filters()
	isFilter := map[*ir.Expr]bool{}
	for _, f := range s.Filters() {
		isFilter[f.Where] = true
	}
	s.Walk(ir.Visitor{
		Expr: func(e *ir.Expr) {
			if !isFilter[e] {
				e.Has(a.noteRead)
			}
		},
		Assign: func(variable *ir.Variable) {
			a.reads = append(a.reads, "the variable "+variable.Name) // the last to set it wins
			a.writes = append(a.writes, "the variable "+variable.Name)
		},
	})
	a.noteStores(s)
	a.reads = slices.Compact(slices.Sorted(slices.Values(a.reads)))
	a.writes = slices.Compact(slices.Sorted(slices.Values(a.writes)))
	return a
}

func (a *access) noteRead(e *ir.Expr) (stop bool) {
	switch {
	case e.Variable != nil:
		a.reads = append(a.reads, "the variable "+e.Variable.Name)
	case e.Store != nil:
		a.reads = append(a.reads, describe(e.Store))
	case e.Subquery != nil && e.Subquery.Stream.Store != nil:
		a.reads = append(a.reads, describe(e.Subquery.Stream.Store))
	}
	return false
}

// noteStores leaves out inserts into a named window, and joins with one. Those wait until all statements have seen the event.
func (a *access) noteStores(s *ir.Statement) {
	for i, stream := range s.Streams {
		isTarget := i == 1 && (s.Triggered || s.Branches != nil)
		if stream.Store != nil && (isTarget || stream.Store.IsTable()) {
			a.reads = append(a.reads, describe(stream.Store))
		}
		if isTarget && (s.Consumes || s.Branches != nil) {
			a.writes = append(a.writes, describe(stream.Store))
		}
	}
	var targets []*ir.Target
	if q := s.Select; q != nil {
		targets = append(targets, q.Into, &ir.Target{Store: q.IntoTable})
	}
	for _, branch := range s.Branches {
		for _, action := range branch.Actions {
			targets = append(targets, action.Into)
		}
	}
	for _, target := range targets {
		if target != nil && target.Store != nil && target.Store.IsTable() {
			a.writes = append(a.writes, describe(target.Store))
		}
	}
}

func describe(store *ir.Store) string {
	if store.IsTable() {
		return "the table " + store.Name
	}
	return "the named window " + store.Name
}
