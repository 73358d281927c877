package ir

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
)

// FitsStateOf reports whether s can go on with the state of a statement of another program. That is so if they
// differ only in how they make rows from their state, as in a having clause, and read the same of it to do so.
func (s *Statement) FitsStateOf(old *Statement) bool {
	keeping, making := s.split()
	oldKeeping, oldMaking := old.split()
	return alike(keeping, oldKeeping) && s.keyedLike(old) && s.usage() == old.usage() &&
		maps.Equal(readings(making), readings(oldMaking)) && len(s.AnonymousSchemas()) == len(old.AnonymousSchemas())
}

// split returns a statement with only the parts that decide what s keeps, and the expressions that only make rows of that.
func (s *Statement) split() (keeping *Statement, making []*Expr) {
	keeping = &Statement{
		Iterable: s.Iterable, Context: s.Context, Streams: s.Streams, Subqueries: s.Subqueries,
		Triggered: s.Triggered, Consumes: s.Consumes, Where: s.Where, Branches: s.Branches, AllBranches: s.AllBranches, Merges: s.Merges,
		Drops: s.Drops, Rewrites: s.Rewrites, StaysInPartition: s.StaysInPartition,
	}
	if s.Select != nil {
		keeping.Select, making = s.splitSelect()
	}
	if s.Agent != nil {
		keeping.Agent, making = s.Agent.split()
	}
	return keeping, making
}

func (s *Statement) splitSelect() (*Select, []*Expr) {
	q := *s.Select
	making := []*Expr{q.Having, q.Limit, q.Offset}
	q.Having, q.Limit, q.Offset = nil, nil, nil
	// Elsewhere the where clause decides which events are aggregated, indexed, or sent from their site at all.
	if len(s.Streams) == 1 && !q.Aggregated() && !s.whereMayComeFirst() {
		making = append(making, q.Where)
		q.Where = nil
	}
	holdsRows := q.Output != nil && (q.Output.Mode == OutputLast || q.Output.Mode == OutputAll)
	// Whether such a clause holds rows or events depends on what they read at their release.
	if holdsRows && s.Select.Having.HasOp(OpVariable, OpNow, OpPrev, OpPrevAll, OpSubquery, OpExists, OpTableRow, OpTableRows) {
		q.Having = s.Select.Having
	}
	if holdsRows || q.Project.Whole != nil {
		return &q, making
	}
	making = append(making, q.Project.Columns...)
	q.Project = Projection{Schema: &event.Schema{Name: q.Project.Schema.Name}}
	for _, key := range q.OrderBy {
		making = append(making, key.Expr)
	}
	q.OrderBy = nil
	return &q, making
}

func (a *Agent) split() (*Agent, []*Expr) {
	keeping := *a
	var making []*Expr
	// The other kinds index their waiting events by the assertion.
	if a.Kind == AgentTotal || a.Kind == AgentTrend {
		making = append(making, a.Assertion)
		keeping.Assertion = nil
	}
	keeping.Derivations = nil
	for _, d := range a.Derivations {
		making = append(making, d.When, d.Project.Whole)
		making = append(making, d.Project.Columns...)
	}
	return &keeping, making
}

// readings lists how some expressions use events. An engine keeps, and a site sends, only what is used.
func readings(list []*Expr) map[string]bool {
	found := map[string]bool{}
	var note func(e *Expr, use string)
	note = func(e *Expr, use string) {
		if e.Type.Schema != nil || e.Type.Elem != nil && e.Op != OpConst && e.Op != OpArray {
			found[fmt.Sprint(use, " of ", e.Op, e.Index, e.Level, e.Type)] = true
		}
		for i, arg := range e.Args {
			if e.Op == OpField {
				note(arg, fmt.Sprint("field ", fieldRead(e)))
			} else {
				note(arg, fmt.Sprint("argument ", i, " to ", e.Op))
			}
		}
	}
	for _, e := range list {
		if e != nil {
			note(e, "all")
		}
	}
	return found
}

// fieldRead describes the field that an OpField reads, whatever its slot.
func fieldRead(e *Expr) string {
	field := e.Args[0].Type.Schema.Fields[e.Index]
	return fmt.Sprintf("%q %s %s %v", field.Name, field.Type, field.Default, field.Date)
}

func (s *Statement) keyedLike(old *Statement) bool {
	byName := func(keys map[*event.Schema][]*Expr) map[string][]*Expr {
		named := map[string][]*Expr{}
		for schema, key := range keys {
			named[schema.Name] = key
		}
		return named
	}
	return maps.EqualFunc(byName(s.Keys), byName(old.Keys), func(a, b []*Expr) bool { return alike(a, b) })
}

// alike compares parts of two programs. It goes by reflection so that no field, now or later, is overlooked.
func alike(a, b any) bool { return alikeValues(reflect.ValueOf(a), reflect.ValueOf(b)) }

func alikeValues(a, b reflect.Value) bool {
	// Where and how a part is written changes nothing that it does.
	if a.Type() == reflect.TypeFor[diag.Excerpt]() {
		return true
	}
	if a.IsZero() || b.IsZero() {
		return a.IsZero() && b.IsZero()
	}
	same, known := alikeByMeaning(a.Interface(), b.Interface())
	if known {
		return same
	}
	switch a.Kind() {
	case reflect.Pointer:
		return alikeValues(a.Elem(), b.Elem())
	case reflect.Slice:
		return a.Len() == b.Len() && allAlike(a.Len(), a.Index, b.Index)
	case reflect.Struct:
		return allAlike(a.NumField(), a.Field, b.Field)
	}
	// A plug-in is a function, and nothing tells whether two of those are the same.
	return a.Comparable() && a.Equal(b)
}

func allAlike(count int, a, b func(int) reflect.Value) bool {
	for i := range count {
		if !alikeValues(a(i), b(i)) {
			return false
		}
	}
	return true
}

// alikeByMeaning compares the parts whose numbers and addresses differ between programs.
func alikeByMeaning(a, b any) (same, known bool) {
	switch a := a.(type) {
	case *Expr:
		b := b.(*Expr)
		if a.Op != OpField || b.Op != OpField {
			return false, false
		}
		return fieldRead(a) == fieldRead(b) && alike(a.Args, b.Args), true
	case *event.Schema:
		b := b.(*event.Schema)
		return a.Name == b.Name && (a.Name != "" || slices.Equal(a.FieldNames(), b.FieldNames())), true
	case event.Value:
		b := b.(event.Value)
		return a.Kind() == b.Kind() && event.Equal(a, b), true
	case *Func:
		return a.Name == b.(*Func).Name, true
	case *Store:
		return a.Declaration == b.(*Store).Declaration, true
	case *Variable:
		return a.Declaration == b.(*Variable).Declaration, true
	case *time.Location:
		return a.String() == b.(*time.Location).String(), true
	}
	return false, false
}
