package lineage

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// followWrites gives each holder that a statement writes the origins of what it writes there.
func (l *Lineage) followWrites(statement *ir.Statement) {
	s := l.scopeOf(statement)
	for _, stream := range statement.Streams {
		s.followStream(stream)
	}
	for _, subquery := range statement.Subqueries {
		s.followStream(subquery.Stream)
	}
	if statement.Select != nil {
		s.followSelect(statement.Select)
	}
	for _, events := range statement.ContainedEvents() {
		s.followContained(events)
	}
	for _, branch := range statement.Branches {
		for _, action := range branch.Actions {
			s.insert(action.Project, action.Into)
			s.assign(action.Assign)
		}
	}
	if statement.Agent != nil {
		for _, d := range statement.Agent.Derivations {
			s.insert(d.Project, nil)
		}
	}
}

func (s scope) followStream(stream *ir.Stream) {
	if stream.Recognize != nil {
		s.insert(stream.Recognize.Measures, nil)
	}
	if stream.Windows != nil && stream.Windows.Summary != nil {
		summary := stream.Windows.Summary
		s.query = &ir.Select{Aggregates: summary.Aggregates}
		s.insert(summary.Row, nil)
	}
}

// followContained gives each field of the events inside another the origins of what they are taken from.
func (s scope) followContained(events *ir.Expr) {
	origins := s.own(events)
	for _, own := range schemaIn(events.Type).Family() {
		for slot := range own.Fields {
			s.add(Holder{Schema: own, Slot: slot}, origins)
		}
	}
}

func (s scope) followSelect(q *ir.Select) {
	s.insert(q.Project, q.Into)
	if q.Output != nil {
		s.assign(q.Output.Then)
		s.assign(q.Output.EndThen)
	}
	table := q.IntoTable
	if table == nil {
		return
	}
	for i, key := range q.GroupBy {
		s.store(table.Schema, table.Key[i], key)
	}
	for i, column := range q.TableColumns {
		slot := table.Aggregates[column].Slot
		s.add(Holder{Schema: table.Schema, Slot: slot}, s.aggregate(q.Aggregates[i]))
	}
}

func (s scope) insert(p ir.Projection, target *ir.Target) {
	if p.Schema == nil {
		return
	}
	s.project(p, p.Schema)
	if target != nil && target.Store != nil {
		s.project(p, target.Store.Schema)
	}
}

// project gives the fields of a type what a projection has under their names.
func (s scope) project(p ir.Projection, schema *event.Schema) {
	for i, column := range p.Columns {
		if slot, has := schema.Slot(p.Schema.Fields[i].Name); has {
			s.store(schema, slot, column)
		}
	}
	if p.Whole == nil {
		return
	}
	from := p.Whole.Type.Schema
	for _, own := range schema.Family() {
		for slot, field := range own.Fields {
			s.add(Holder{Schema: own, Slot: slot}, s.own(p.Whole))
			if same, has := from.Slot(field.Name); has && from != schema {
				s.store(own, slot, ir.FieldOf(p.Whole, same))
			}
		}
	}
}

func (s scope) assign(list []ir.Assignment) {
	for _, a := range list {
		switch schema := s.statement.Schema; {
		case a.Variable != nil:
			s.add(Holder{Variable: a.Variable}, s.into(a.Variable.Type, a.Value))
		case s.statement.Rewrites:
			for _, own := range schema.Family() {
				slot, _ := own.Slot(schema.Fields[a.Slot].Name)
				s.store(own, slot, a.Value)
			}
		default:
			s.store(s.statement.Streams[1].Store.Schema, a.Slot, a.Value)
		}
	}
}

func (s scope) store(schema *event.Schema, slot int, e *ir.Expr) {
	s.add(Holder{Schema: schema, Slot: slot}, s.into(schema.Fields[slot].Type, e))
}

func (l *Lineage) add(h Holder, origins Origins) {
	all := l.origins[h].With(origins)
	if len(all) > len(l.origins[h]) {
		l.origins[h] = all
		l.grown = true
	}
}
