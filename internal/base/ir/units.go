package ir

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
)

// Unit is the smallest thing that a plan can place: one statement, or several
// that share a variable or a store, feed each other in a cycle, or intercept each other's events.
type Unit struct {
	ID         int // index in Program.Units
	Statements []*Statement
	// Inputs are the exact types of the events that it may react to, its Loads among them, and
	// Outputs of those that it may insert. Both are sorted by ID.
	Inputs, Outputs []*event.Schema
	// Stores and Variables are those that it uses, by ID. No other unit uses them.
	Stores    []*Store
	Variables []*Variable

	// Stateless units handle each event on its own, so they can run wherever it arises.
	Stateless bool
	// Keyed units can be split into shards. They are one statement, with Keys.
	Keyed bool
	// BySite units are Keyed by, among others, the site of each event, so each
	// site can run its own copy on the events that carry its name.
	BySite bool
	// Splits are the ways in which it can be divided among sites. A unit that is not Keyed may have some too.
	Splits []Split
	// Combines is set if it has Splits only as long as the rows of its parts are merged, by their Place.
	Combines bool
	// NeedsStart units may depend on the time at which the deployment started.
	NeedsStart bool
	// Shares is set if the unit has a variable or a store, or Intercepts.
	Shares bool
	// Intercepts is set if one of its statements drops or rewrites events, which the others then see through that one.
	Intercepts bool
	// Cyclic units read events that they insert.
	Cyclic bool
	// Publishes is set if the unit can produce detections.
	Publishes bool
}

// Analyse groups the statements into units and works out their keys and identities.
func (p *Program) Analyse() {
	p.rankByPriority()
	interceptions := p.interceptions()
	for _, members := range p.components(interceptions) {
		unit := &Unit{ID: len(p.Units), Statements: members}
		p.Units = append(p.Units, unit)
		unit.analyse()
	}
	p.Writers = make([][]*Statement, len(p.Schemas))
	for _, s := range p.Statements {
		for _, output := range s.Outputs {
			p.Writers[output.ID] = append(p.Writers[output.ID], s)
		}
	}
	p.identify(interceptions)
	p.addLoads()
}

func (u *Unit) analyse() {
	for _, s := range u.Statements {
		s.Unit = u
		use := func(variable *Variable) { u.Variables = append(u.Variables, variable) }
		s.Walk(Visitor{
			Filter: func(f *Filter) { s.Inputs = append(s.Inputs, f.Schema.Family()...) },
			Insert: func(schema *event.Schema) { s.Outputs = append(s.Outputs, schema) },
			Store:  func(store *Store) { u.Stores = append(u.Stores, store) },
			Assign: use,
			Expr:   func(e *Expr) { e.EachVariable(use) },
		})
		s.Inputs, s.Outputs = SortedSet(s.Inputs), SortedSet(s.Outputs)
		u.Inputs, u.Outputs = append(u.Inputs, s.Inputs...), append(u.Outputs, s.Outputs...)
		u.Publishes = u.Publishes || s.Published || slices.ContainsFunc(s.Branches, func(b *Branch) bool {
			return slices.ContainsFunc(b.Actions, func(a *Action) bool { return a.Published })
		})
	}
	u.Inputs, u.Outputs = SortedSet(u.Inputs), SortedSet(u.Outputs)
	slices.SortFunc(u.Stores, func(a, b *Store) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(u.Variables, func(a, b *Variable) int { return cmp.Compare(a.ID, b.ID) })
	u.Stores, u.Variables = slices.Compact(u.Stores), slices.Compact(u.Variables)
	u.Intercepts = slices.ContainsFunc(u.Statements, (*Statement).intercepts)
	u.Shares = len(u.Stores)+len(u.Variables) > 0 || u.Intercepts
	u.rankTimers()
	u.Cyclic = slices.ContainsFunc(u.Outputs, func(s *event.Schema) bool { return slices.Contains(u.Inputs, s) })
	if s := u.Statements[0]; len(u.Statements) == 1 && !u.Shares && !u.Cyclic {
		if u.Stateless = s.KeepsNothing() && !s.Hints.Gathers(); !u.Stateless {
			s.Keys = s.findKeys()
			u.Keyed, u.BySite = s.Keys != nil, s.Keys != nil && keyedBySite(s.Keys)
		}
	}
	for _, s := range u.Statements {
		s.StaysInPartition = u.Shares && s.staysInPartition()
	}
	u.Splits = u.findSplits()
	u.addAskedSplit()
	u.Combines = u.Splits != nil && !u.Shares && !u.Keyed && u.Statements[0].reportsGroups()
	u.NeedsStart = !u.Stateless && !u.Keyed && slices.ContainsFunc(u.Statements, (*Statement).needsStart)
}

// SortedSet orders schemas by ID and drops the repeats, in place.
func SortedSet(schemas []*event.Schema) []*event.Schema {
	slices.SortFunc(schemas, func(a, b *event.Schema) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(schemas)
}

// KeepsNothing reports whether the statement has no state of its own, wherever it is placed.
func (s *Statement) KeepsNothing() bool {
	if s.Agent != nil {
		return s.Agent.stateless()
	}
	if len(s.Context) > 0 || len(s.Streams) != 1 || len(s.Subqueries) > 0 || s.Iterable {
		return false
	}
	stream := s.Streams[0]
	if stream.Filter == nil && stream.Contained == nil || stream.Windows != nil || stream.Recognize != nil || stream.Priors > 0 {
		return false
	}
	return s.Select == nil || !s.Select.Aggregated() && s.Select.Output == nil
}

// needsStart errs towards true: only filters and windows that wait for an event are known not to.
func (s *Statement) needsStart() bool {
	if s.Agent != nil {
		return s.Agent.NeedsStart()
	}
	if s.StaysInPartition {
		return false
	}
	return len(s.Context) > 0 || s.Select != nil && s.Select.Output != nil ||
		slices.ContainsFunc(s.AllStreams(), func(stream *Stream) bool {
			windows := stream.Windows
			if stream.Store != nil {
				windows = stream.Store.Windows
			}
			return stream.Pattern != nil || windows != nil && slices.ContainsFunc(windows.List, func(w *Window) bool {
				return w.StartEager || w.Kind == WindowFirstTime
			})
		})
}

// components returns the strongly connected components of the statements,
// producers first. Sharing a variable, a store or an intercepted type connects in both directions.
func (p *Program) components(interceptions []interception) [][]*Statement {
	// Schemas, variables and stores are nodes too, which keeps the edges linear in the program's size.
	schemas := len(p.Statements)
	variables := schemas + len(p.Schemas)
	stores := variables + len(p.Variables)
	intercepted := stores + len(p.Stores)
	needs := make([][]int, intercepted+len(p.Schemas))
	share := func(a, b int) { needs[a], needs[b] = append(needs[a], b), append(needs[b], a) }
	for i, s := range p.Statements {
		for _, schema := range interceptions[i].types {
			share(i, intercepted+schema.ID)
		}
		use := func(variable *Variable) { share(i, variables+variable.ID) }
		s.Walk(Visitor{
			Filter: func(f *Filter) {
				for _, schema := range f.Schema.Family() {
					needs[i] = append(needs[i], schemas+schema.ID)
				}
			},
			Insert: func(schema *event.Schema) { needs[schemas+schema.ID] = append(needs[schemas+schema.ID], i) },
			Store:  func(store *Store) { share(i, stores+store.ID) },
			Assign: use,
			Expr:   func(e *Expr) { e.EachVariable(use) },
		})
	}
	var components [][]*Statement
	for _, nodes := range stronglyConnected(needs) {
		if members := p.statementsAmong(nodes); members != nil {
			components = append(components, members)
		}
	}
	return components
}

// statementsAmong returns, by rank, the statements among some nodes of a graph whose first nodes are the statements.
func (p *Program) statementsAmong(nodes []int) (members []*Statement) {
	slices.Sort(nodes)
	for _, node := range nodes {
		if node < len(p.Statements) {
			members = append(members, p.Statements[node])
		}
	}
	return members
}

// stronglyConnected is Tarjan's algorithm. A component comes after all that it has edges to.
func stronglyConnected(edges [][]int) [][]int {
	var components [][]int
	var stack []int
	low := make([]int, len(edges)) // 0 is unseen, and done is in a finished component
	done := len(edges) + 1
	var visit func(node int)
	visit = func(node int) {
		stack = append(stack, node)
		depth := len(stack)
		low[node] = depth
		for _, next := range edges[node] {
			if low[next] == 0 {
				visit(next)
			}
			low[node] = min(low[node], low[next])
		}
		if low[node] < depth {
			return
		}
		component := slices.Clone(stack[depth-1:])
		for _, member := range component {
			low[member] = done
		}
		stack, components = stack[:depth-1], append(components, component)
	}
	for node := range edges {
		if low[node] == 0 {
			visit(node)
		}
	}
	return components
}
