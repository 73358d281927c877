package epl

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

func (c *checker) onStatement(syntax *onSyntax) {
	s := c.scope("the statement")
	trigger := streamName{schema: &event.Schema{}, stream: &ir.Stream{}}
	if syntax.trigger != nil {
		if trigger = s.stream(syntax.trigger); trigger.stream.Windows != nil || trigger.stream.Unidirectional {
			fail(syntax.trigger.pos, "the trigger of an on statement cannot have a data window or be unidirectional")
		}
		if store := trigger.stream.Store; store != nil && store.IsTable() {
			fail(syntax.trigger.pos, "a table sends no events, so it cannot be a trigger")
		}
	}
	c.statement.Streams, c.statement.Schema = []*ir.Stream{trigger.stream}, trigger.schema
	trigger.stream.Unidirectional = true
	s.streams = []streamName{trigger}
	if syntax.store != nil {
		store := c.store(syntax.store.filter.name)
		target := streamName{name: store.Name, schema: store.Schema}
		if syntax.store.alias.given() {
			target.name = syntax.store.alias.text
		}
		target.stream = &ir.Stream{Schema: store.Schema, Store: store, Filter: &ir.Filter{Schema: store.Schema}}
		c.statement.Streams, c.statement.Schema = append(c.statement.Streams, target.stream), store.Schema
		s.streams = append(s.streams, target)
	}
	if syntax.query != nil {
		s.onSelect(syntax)
	} else {
		s.branches(syntax)
	}
	if syntax.trigger != nil {
		c.checkPartitioned(syntax.trigger.pos)
	}
}

// onSelect is a join of the trigger with the store, which only the trigger drives.
func (s scope) onSelect(syntax *onSyntax) {
	query := syntax.query
	if query.output != nil {
		fail(query.output.pos, "on select cannot have an output clause")
	}
	s.streams[0].column, s.streams[1].column = cmp.Or(syntax.trigger.alias.text, "stream_1"), cmp.Or(syntax.store.alias.text, "stream_0")
	s.statement.Triggered, s.statement.Consumes = true, syntax.andDelete
	s.mainQuery(query)
}

func (s scope) branches(syntax *onSyntax) {
	statement := s.statement
	statement.AllBranches, statement.Merges = syntax.allBranches, syntax.merge
	if statement.Where = s.in(whereClause).condition(syntax.where); syntax.alwaysUnmatched {
		statement.Where = ir.Const(event.BoolType, event.Bool(false))
	}
	for _, one := range syntax.branches {
		visible := s
		if !one.matched {
			visible.streams = s.streams[:1]
		}
		branch := &ir.Branch{Matched: one.matched, Contained: visible.contained(one.contained, visible.streams[0]).Events}
		if branch.Contained != nil {
			visible.streams = []streamName{{name: one.alias.text, schema: branch.Contained.Type.Elem.Schema}}
		}
		branch.When = visible.in("the condition").condition(one.when)
		for _, action := range one.actions {
			branch.Actions = append(branch.Actions, visible.action(action))
		}
		statement.Branches = append(statement.Branches, branch)
	}
}

func (s scope) action(syntax actionSyntax) *ir.Action {
	action := &ir.Action{Kind: syntax.kind, When: s.in(whereClause).condition(syntax.when)}
	switch syntax.kind {
	case ir.ActionInsert:
		insert := *syntax.insert
		if !insert.given() {
			insert.text = s.statement.Streams[1].Store.Name
		}
		if syntax.positional && insert.columns == nil {
			fields := s.eventType(insert.name).FieldNames()
			for _, field := range fields[:min(len(fields), len(syntax.items))] {
				insert.columns = append(insert.columns, name{field, insert.pos})
			}
		}
		if only := syntax.items[0].expr; len(syntax.items) == 1 && only.kind == exprStar && only.args == nil {
			s.streams = s.streams[:1]
		}
		action.Project = s.project(s.in("the select clause").columns(syntax.items), &insert)
		action.Into = &ir.Target{Store: s.stores[insert.text]}
	case ir.ActionUpdate:
		row := s.streams[1]
		s.streams = []streamName{s.streams[0], row, {name: "initial", schema: row.schema, shy: true}}
		s.streams[0].shy = true
		action.Assign = s.assignments(syntax.assign, row.stream.Store)
	case ir.ActionSet:
		action.Assign = s.assignments(syntax.assign, nil)
		s.statement.Schema = s.newSchema("")
		for _, assignment := range action.Assign {
			s.statement.Schema.Add(assignment.Variable.Name, assignment.Variable.Type)
		}
	}
	return action
}

// assignments lowers a set list, whose targets are variables or columns of store, which may be nil.
func (s scope) assignments(list []assignmentSyntax, store *ir.Store) []ir.Assignment {
	var assignments []ir.Assignment
	for _, syntax := range list {
		target, key := syntax.whole()
		assignment, t := s.assignee(target, store)
		switch inside := s.in("the set clause"); {
		case key == nil:
			assignment.Value = inside.typed(syntax.value, t, target.text)
		case assignment.Variable != nil:
			assignment.Value = inside.withPart(s.global(name{target.text, target.pos}), key, syntax)
		default:
			assignment.Value = inside.withPart(s.check(target), key, syntax)
		}
		assignments = append(assignments, assignment)
	}
	return assignments
}

func (s scope) assignee(target *expr, store *ir.Store) (ir.Assignment, event.Type) {
	if store != nil {
		if column := s.check(target); column.Op == ir.OpField && column.Args[0].Op == ir.OpStream && column.Args[0].Index == 1 {
			if slices.ContainsFunc(store.Aggregates, func(a ir.TableAggregate) bool { return a.Slot == column.Index }) {
				fail(target.pos, "%s is an aggregate, which only into table can change", target.text)
			}
			return ir.Assignment{Slot: column.Index}, column.Type
		}
	}
	v := s.variables[target.text]
	switch {
	case store != nil && (v == nil || target.kind != exprName):
		fail(target.pos, "%s is neither a column of %s nor a variable", target, store.Name)
	case v == nil || target.kind != exprName:
		s.unknown(name{target.String(), target.pos}, "variable", keysOf(s.variables))
	case v.constant != nil:
		fail(target.pos, "%s is a constant and cannot be set", target.text)
	}
	s.uses[v.text] = true
	s.requireContext(v.shared.Context, name{target.text, target.pos})
	return ir.Assignment{Variable: v.shared}, v.shared.Type
}

// updateStatement lowers update istream. Each assignment reads the event as it was before all of them.
func (c *checker) updateStatement(syntax *updateSyntax) {
	if c.context != nil {
		fail(syntax.stream.pos, "update istream cannot be in a context")
	}
	s, of := c.scope("the set clause"), syntax.stream.filter.name
	alias := cmp.Or(syntax.stream.alias.text, of.text)
	filter := s.filter(syntax.stream.filter, alias)
	if c.stores[of.text] != nil {
		filter.Window = c.target(of)
		if filter.Window.IsTable() {
			fail(of.pos, "a table has no stream to update; use on ... update")
		}
	}
	s.streams = []streamName{{name: alias, schema: filter.Schema}}
	action := &ir.Action{Kind: ir.ActionUpdate}
	for _, one := range syntax.assign {
		target, key := one.whole()
		field := s.check(target)
		if field.Op != ir.OpField || field.Args[0].Op != ir.OpStream {
			unsupported(one.target.pos, "assigning to anything but a field of "+of.text)
		}
		earlier := slices.IndexFunc(action.Assign, func(a ir.Assignment) bool { return a.Slot == field.Index })
		switch {
		case key == nil:
			action.Assign = append(action.Assign, ir.Assignment{Slot: field.Index, Value: s.typed(one.value, field.Type, target.text)})
		case earlier < 0:
			action.Assign = append(action.Assign, ir.Assignment{Slot: field.Index, Value: s.withPart(field, key, one)})
		default:
			action.Assign[earlier].Value = s.withPart(action.Assign[earlier].Value, key, one)
		}
	}
	c.statement.Rewrites = true
	c.statement.Schema = filter.Schema
	c.statement.Streams = []*ir.Stream{{Schema: filter.Schema, Filter: filter}}
	c.statement.Branches = []*ir.Branch{{When: s.in(whereClause).condition(syntax.where), Actions: []*ir.Action{action}}}
}

func (c *checker) fireAndForget(body any) {
	switch syntax := body.(type) {
	case *selectSyntax:
		for _, stream := range syntax.from {
			if stream.filter == nil || stream.unidirectional || syntax.output != nil || syntax.recognize != nil {
				fail(stream.pos, "a fire-and-forget query has no pattern, match_recognize, unidirectional or output clause")
			}
			c.store(stream.filter.name)
		}
		c.selectStatement(syntax)
	case *onSyntax:
		c.onStatement(syntax)
	}
}
