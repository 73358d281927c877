package ir

import "insitu/internal/base/event"

// Visitor is told of a statement's parts. Any of its functions may be nil.
type Visitor struct {
	Expr   func(*Expr)   // each whole expression
	Filter func(*Filter) // each filter on arriving events
	Store  func(*Store)  // each store that is read or written
	Insert func(*event.Schema)
	Assign func(*Variable)
}

// Walk visits all parts of s, those of its subqueries and context included.
func (s *Statement) Walk(v Visitor) {
	for _, level := range s.Context {
		for _, partition := range level.Partitions {
			v.filter(partition.Filter)
			v.exprs(partition.Keys...)
		}
		v.condition(level.Start)
		v.condition(level.End)
		v.exprs(level.Distinct...)
	}
	for _, stream := range s.Streams {
		v.stream(stream)
	}
	for _, subquery := range s.Subqueries {
		v.stream(subquery.Stream)
		v.query(subquery.Select)
		v.exprs(subquery.Value)
	}
	if store := s.OwnWindow(); store != nil {
		v.windowState(store.Windows)
		if store.Entry != nil {
			v.exprs(store.Entry.Where)
		}
	}
	v.agent(s.Agent)
	v.query(s.Select)
	v.exprs(s.Where)
	for _, branch := range s.Branches {
		v.exprs(branch.Contained, branch.When)
		for _, action := range branch.Actions {
			v.exprs(action.When)
			v.projection(action.Project)
			v.target(action.Into, action.Project)
			v.assignments(action.Assign)
		}
	}
}

// OwnWindow returns the named window that the statement creates, or nil.
func (s *Statement) OwnWindow() *Store {
	if len(s.Streams) == 0 || s.Streams[0].Store == nil || s.Streams[0].Store.Owner != s {
		return nil
	}
	return s.Streams[0].Store
}

// Walk calls visit for n and all nodes below it, parents first.
func (n *PatternNode) Walk(visit func(*PatternNode)) {
	visit(n)
	for _, child := range n.Children {
		child.Walk(visit)
	}
}

func (v Visitor) exprs(list ...*Expr) {
	for _, e := range list {
		if e != nil && v.Expr != nil {
			v.Expr(e)
		}
		if v.Store != nil {
			e.Has(func(part *Expr) bool { v.store(part.Store); return false })
		}
	}
}

func (v Visitor) store(store *Store) {
	if store != nil && v.Store != nil {
		v.Store(store)
	}
}

func (v Visitor) filter(filter *Filter) {
	if v.store(filter.Window); v.Filter != nil && filter.Window == nil {
		v.Filter(filter)
	}
	v.exprs(filter.Where)
}

func (v Visitor) order(keys []SortKey) {
	for _, key := range keys {
		v.exprs(key.Expr)
	}
}

func (v Visitor) condition(c *Condition) {
	if c != nil {
		v.exprs(c.Period)
		v.pattern(c.Pattern)
	}
}

func (v Visitor) pattern(p *Pattern) {
	if p == nil {
		return
	}
	p.Root.Walk(func(n *PatternNode) {
		if n.Filter != nil {
			v.filter(n.Filter)
		}
		v.exprs(n.Period, n.Low, n.High, n.Cond, n.Contained, n.Schedule)
		v.exprs(n.Args...)
		v.exprs(n.Limits...)
	})
}

func (v Visitor) stream(s *Stream) {
	switch {
	case s.Store != nil:
		v.store(s.Store)
		v.exprs(s.Filter.Where)
	case s.Filter != nil:
		v.filter(s.Filter)
	}
	if s.Contained != nil {
		if s.Contained.Filter != nil {
			v.filter(s.Contained.Filter)
		}
		v.exprs(s.Contained.Events)
	}
	v.pattern(s.Pattern)
	v.exprs(s.On)
	v.windows(s.Windows)
	if r := s.Recognize; r != nil {
		v.exprs(r.PartitionBy...)
		v.exprs(r.Interval)
		v.projection(r.Measures)
		for _, variable := range r.Variables {
			v.exprs(variable.Where)
		}
	}
}

func (v Visitor) windows(windows *Windows) {
	if windows == nil {
		return
	}
	v.exprs(windows.GroupBy...)
	for _, w := range windows.List {
		v.exprs(w.Size, w.Period, w.Reference, w.Timestamp)
		v.exprs(w.Keys...)
		v.order(w.Order)
	}
	v.windowState(windows)
}

// windowState visits what some windows evaluate besides their limits and keys.
func (v Visitor) windowState(windows *Windows) {
	for _, w := range windows.List {
		v.exprs(w.Condition)
		v.aggregates(w.Aggregates)
	}
	v.reclaim(windows.Reclaim)
	if summary := windows.Summary; summary != nil {
		v.aggregates(summary.Aggregates)
		v.projection(summary.Row)
		v.windows(summary.Then)
	}
}

func (v Visitor) reclaim(r *Reclaim) {
	if r != nil {
		v.exprs(r.Age, r.Every)
	}
}

func (v Visitor) aggregates(list []*Aggregate) {
	for _, a := range list {
		v.exprs(a.Arg, a.Filter, a.Index)
		v.order(a.Order)
	}
}

func (v Visitor) query(q *Select) {
	if q == nil {
		return
	}
	v.exprs(q.Where, q.Having, q.Limit, q.Offset)
	v.exprs(q.GroupBy...)
	v.exprs(q.IgnoredKeys...)
	v.aggregates(q.Aggregates)
	v.reclaim(q.Reclaim)
	v.projection(q.Project)
	v.order(q.OrderBy)
	v.target(q.Into, q.Project)
	v.store(q.IntoTable)
	if o := q.Output; o != nil {
		v.exprs(o.Period, o.Events, o.When, o.AfterPeriod, o.AfterEvents, o.EndWhen)
		v.assignments(o.Then)
		v.assignments(o.EndThen)
	}
}

func (v Visitor) projection(p Projection) {
	v.exprs(p.Columns...)
	v.exprs(p.Whole)
}

func (v Visitor) target(t *Target, p Projection) {
	if t == nil {
		return
	}
	v.store(t.Store)
	if t.Store != nil || v.Insert == nil {
		return
	}
	if p.Whole == nil {
		v.Insert(p.Schema)
		return
	}
	for _, schema := range p.Schema.Family() {
		v.Insert(schema)
	}
}

func (v Visitor) assignments(list []Assignment) {
	for _, a := range list {
		v.exprs(a.Value)
		if a.Variable != nil && v.Assign != nil {
			v.Assign(a.Variable)
		}
	}
}
