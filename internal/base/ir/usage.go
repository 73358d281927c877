package ir

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"insitu/internal/base/event"
)

// usage gathers what a text takes from the declarations around it, such as the fields that a * stands for.
type usage struct {
	facts  map[string]bool
	wholes map[*event.Schema]bool
}

func newUsage() *usage { return &usage{map[string]bool{}, map[*event.Schema]bool{}} }

func (u *usage) String() string { return strings.Join(slices.Sorted(maps.Keys(u.facts)), "\n") }

func (s *Statement) usage() string {
	u, carriers := newUsage(), s.carriers()
	filters := 0
	s.identifying().Walk(Visitor{
		Expr: func(e *Expr) { u.inspect(e, !carriers[e] && (s.Agent == nil || e.Op != OpStream)) },
		Filter: func(f *Filter) {
			filters++
			u.facts[fmt.Sprint("filter ", filters, " ", f.Schema.Name)] = true
		},
		Store: func(store *Store) { u.facts[store.Declaration] = true },
	})
	if s.Published && s.Branches != nil && len(s.Streams) == 1 && s.Schema != nil { // a split passes on what no branch takes
		u.whole(event.RowOf(s.Schema))
	}
	if s.Iterable {
		u.facts["iterable"] = true
	}
	return u.String()
}

// identifying returns the parts of s that its identity is made from. The group keys of a wildcard with no aggregates
// and no having are not among them, and must stay out: stored snapshots and @ids depend on the identity.
func (s *Statement) identifying() *Statement {
	q := s.Select
	if q == nil || !q.Wildcard || len(q.Aggregates) > 0 || q.Having != nil {
		return s
	}
	statement, query := *s, *q
	query.GroupBy = nil
	query.IgnoredKeys = nil
	statement.Select = &query
	return &statement
}

func (s *Store) usage() string {
	u := newUsage()
	Visitor{Expr: func(e *Expr) { u.inspect(e, true) }}.stream(&Stream{Windows: s.Windows})
	return u.String()
}

// carriers returns the expressions whose values only other expressions look at.
func (s *Statement) carriers() map[*Expr]bool {
	found := map[*Expr]bool{}
	queries := []*Select{s.Select}
	for _, subquery := range s.Subqueries {
		found[subquery.Value], queries = true, append(queries, subquery.Select)
	}
	for _, q := range queries {
		if q == nil {
			continue
		}
		for _, a := range q.Aggregates {
			found[a.Arg] = !a.Distinct && a.Kind != AggPlugin
		}
	}
	for _, stream := range s.Streams {
		if stream.Pattern == nil {
			continue
		}
		stream.Pattern.Root.Walk(func(n *PatternNode) {
			for _, arg := range n.Args {
				found[arg] = n.Kind == PatternFork
			}
		})
	}
	return found
}

// inspect notes the fields that e reads, and all those of the events that it yields if it is used whole.
func (u *usage) inspect(e *Expr, whole bool) {
	if whole && e.Op != OpConst {
		u.whole(e.Type)
	}
	if e.Op == OpField {
		of := e.Args[0].Type.Schema
		u.facts[of.Name+"."+of.Fields[e.Index].Name+" "+e.Type.String()] = true
	}
	for _, arg := range e.Args {
		u.inspect(arg, e.takesWhole())
	}
}

// takesWhole reports whether e compares the events among its arguments, or makes text or untyped values of them.
func (e *Expr) takesWhole() bool {
	switch e.Op {
	case OpEq, OpNe, OpIs, OpAny, OpAll:
		return !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op == OpConst })
	case OpField, OpSite, OpEach, OpWith:
		return false
	}
	result := e.Type
	for result.Elem != nil {
		result = *result.Elem
	}
	return result.Kind == event.KindString || result.Kind == event.KindAny
}

func (u *usage) whole(t event.Type) {
	if t.Elem != nil {
		u.whole(*t.Elem)
	}
	if t.Schema == nil || u.wholes[t.Schema] {
		return
	}
	u.wholes[t.Schema] = true
	fact := "all of " + t.Schema.Name
	for _, field := range t.Schema.Declared() {
		fact += fmt.Sprintf(" %q %s %s", field.Name, field.Type, field.Default)
		u.whole(field.Type)
	}
	u.facts[fact] = true
	for _, sub := range t.Schema.Subs {
		u.whole(event.RowOf(sub))
	}
}
