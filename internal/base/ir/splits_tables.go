package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// tableSplits has one for each column that is in the primary key of all the unit's tables,
// if each event reads and writes only the rows that have its own key there, and no statement keeps anything else.
func (u *Unit) tableSplits() (splits []Split) {
	isWindow := func(store *Store) bool { return !store.IsTable() }
	keepsMore := func(s *Statement) bool { return !s.keepsOnlyTables() }
	if u.Intercepts || u.Variables != nil || slices.ContainsFunc(u.Stores, isWindow) || slices.ContainsFunc(u.Statements, keepsMore) {
		return nil
	}
	first := u.Stores[0]
	for _, slot := range first.Key {
		split, holds := u.splitByColumn(first.Schema.Fields[slot].Name)
		if holds {
			splits = append(splits, split)
		}
	}
	return splits
}

func (s *Statement) keepsOnlyTables() bool {
	if !s.beginsWithFilter() || s.Streams[0].Windows != nil {
		return false
	}
	q := s.Select
	switch {
	case q != nil && q.Output != nil:
		return false
	case len(s.Streams) == 1:
		return q == nil || q.IntoTable != nil || !q.Aggregated()
	case len(s.Streams) > 2 || s.Streams[1].Store == nil || s.Subqueries != nil:
		return false
	}
	return q == nil || q.IntoTable == nil && (s.Triggered || s.Streams[0].Unidirectional)
}

func (u *Unit) splitByColumn(name string) (split Split, holds bool) {
	c := &candidate{events: map[*event.Schema]*Expr{}}
	split = Split{Name: name, Keys: c.events, Columns: map[*Store]int{}}
	for _, store := range u.Stores {
		slot, _ := store.Schema.Slot(name)
		if !slices.Contains(store.Key, slot) || store.Schema.Fields[slot].Name != name {
			return split, false
		}
		split.Columns[store] = slot
	}
	for _, s := range u.Statements {
		t := &tableTies{columns: split.Columns}
		t.noteAll(s)
		if t.loose || t.key == nil || !c.assign(s.Streams[0].Filter.Schema, t.key) {
			return split, false
		}
	}
	return split, true
}

// tableTies finds the one value of its event that a statement puts in, or asks of, the key column of every table that it touches.
type tableTies struct {
	columns map[*Store]int
	key     *Expr
	loose   bool // some access has another value there, or any
}

// note takes an access, and the values that it is known to have in the key column.
func (t *tableTies) note(store *Store, values ...*Expr) {
	column := store.Schema.Fields[t.columns[store]].Type.Kind
	fits := func(value *Expr) bool {
		kind := value.Type.Kind
		isExact := column == event.KindString && kind == column || column.Integral() && kind.Integral()
		return isExact && value.OfStream(0) && (t.key == nil || Same(t.key, value))
	}
	i := slices.IndexFunc(values, fits)
	if i < 0 {
		t.loose = true
		return
	}
	t.key = values[i]
}

func (t *tableTies) noteAll(s *Statement) {
	t.noteExpressions(s)
	if len(s.Streams) == 2 {
		t.noteJoin(s)
	}
	for _, sub := range s.Subqueries {
		t.noteSubquery(s, sub)
	}
	if q := s.Select; q != nil {
		t.noteInsert(q.Into, q.Project)
		if q.IntoTable != nil {
			t.note(q.IntoTable, q.GroupBy[t.placeInKey(q.IntoTable)])
		}
	}
	for _, branch := range s.Branches {
		for _, action := range branch.Actions {
			t.noteInsert(action.Into, action.Project)
			setsKey := func(a Assignment) bool { return a.Slot == t.columns[s.Streams[1].Store] }
			t.loose = t.loose || slices.ContainsFunc(action.Assign, setsKey)
		}
	}
}

func (t *tableTies) placeInKey(store *Store) int { return slices.Index(store.Key, t.columns[store]) }

func readsTables(e *Expr) bool { return e.HasOp(OpTableRow, OpTableRows, OpSubquery, OpExists) }

// noteExpressions takes an access by key only where stream 0 is sure to be the statement's event.
func (t *tableTies) noteExpressions(s *Statement) {
	inner := Statement{Subqueries: s.Subqueries}
	inner.Walk(Visitor{Expr: func(e *Expr) { t.loose = t.loose || readsTables(e) }})
	t.loose = t.loose || len(s.Streams) == 2 && readsTables(s.Streams[1].Filter.Where)
	s.Walk(Visitor{Expr: func(e *Expr) {
		t.loose = t.loose || e.HasOp(OpTableRows) || e.HasOp(OpWith) && readsTables(e)
		e.Has(func(part *Expr) bool {
			if part.Op == OpTableRow {
				t.note(part.Store, part.Args[t.placeInKey(part.Store)])
			}
			return false
		})
	}})
}

func (t *tableTies) isColumn(store *Store, e *Expr) bool {
	return e.Op == OpField && e.Args[0].Op == OpStream && e.Index == t.columns[store]
}

func (t *tableTies) noteJoin(s *Statement) {
	table := s.Streams[1]
	conditions := And(s.Where, table.On)
	if s.Select != nil && table.Join == InnerJoin {
		conditions = And(conditions, s.Select.Where)
	}
	var values []*Expr
	for _, condition := range conditions.Conjuncts() {
		eq, ok := condition.AsEquality(1)
		if ok && t.isColumn(table.Store, eq.Own) && table.Join <= LeftJoin {
			values = append(values, eq.Other)
		}
	}
	t.note(table.Store, values...)
}

func (t *tableTies) noteSubquery(s *Statement, sub *Subquery) {
	store := sub.Stream.Store
	if store == nil {
		t.loose = true
		return
	}
	var values []*Expr
	for _, condition := range sub.Select.Where.Conjuncts() {
		tie, ok := s.AsTie(condition)
		if ok && t.isColumn(store, tie.Own) {
			values = append(values, tie.Other)
		}
	}
	t.note(store, values...)
}

func (t *tableTies) noteInsert(into *Target, p Projection) {
	switch {
	case into == nil || into.Store == nil:
	case p.Whole != nil || p.Columns[t.columns[into.Store]] == nil:
		t.loose = true
	default:
		t.note(into.Store, p.Columns[t.columns[into.Store]])
	}
}
