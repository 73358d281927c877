package epl

import "insitu/internal/base/ir"

func (p *parser) on() *onSyntax {
	on := &onSyntax{trigger: p.stream()}
	switch pos := p.pos(); {
	case p.sees("set"):
		on.branches = []branchSyntax{{actions: []actionSyntax{{pos: pos, kind: ir.ActionSet, assign: p.assignments()}}}}
	case p.seesAny("delete", "update"):
		p.change(on)
	case p.accept("merge"):
		p.merge(on)
	case p.sees("select", "and", "delete") || p.sees("select", "delete"):
		on.query, on.andDelete = &selectSyntax{pos: p.take().pos}, true
		p.accept("and")
		p.take()
		on.query.distinct = p.accept("distinct")
		on.query.items = p.selectItems()
		p.onSelect(on)
	case p.seesAny("select", "insert"):
		if q := p.selectClause(); q.insert == nil || p.sees("from") && !p.sees("from", "[") {
			on.query = q
			p.onSelect(on)
		} else {
			p.split(on, q)
		}
	default:
		p.expected("select, insert, set, update, delete or merge", "select", "insert", "update", "delete", "merge")
	}
	return on
}

func (p *parser) storeReference() *streamSyntax {
	pos := p.pos()
	filter := &filterSyntax{name: p.name("a table or a named window")}
	filter.written = p.since(pos)
	return &streamSyntax{pos: pos, filter: filter, alias: p.alias()}
}

func (p *parser) onSelect(on *onSyntax) {
	p.expect("from")
	on.store = p.storeReference()
	p.laterClauses(on.query)
}

// change parses `delete from ...` or `update ... set ...`.
func (p *parser) change(on *onSyntax) {
	action := actionSyntax{pos: p.pos(), kind: ir.ActionDelete}
	if p.accept("delete") {
		p.expect("from")
		on.store = p.storeReference()
	} else {
		p.expect("update")
		on.store = p.storeReference()
		action.kind, action.assign = ir.ActionUpdate, p.assignments()
	}
	on.where = p.optional("where")
	on.branches = []branchSyntax{{matched: true, actions: []actionSyntax{action}}}
}

func (p *parser) split(on *onSyntax, q *selectSyntax) {
	for {
		if q.insert == nil || q.distinct || q.streams != ir.InsertStream || q.insert.streams != ir.InsertStream {
			fail(q.pos, "each part of a split is `insert into NAME select COLUMNS [where CONDITION]`")
		}
		action := actionSyntax{pos: q.pos, kind: ir.ActionInsert, insert: q.insert, items: q.items}
		branch := branchSyntax{actions: []actionSyntax{action}}
		if p.sees("from", "[") {
			p.take()
			branch.contained = p.containedEvents()
			branch.alias = p.alias()
		}
		branch.when = p.optional("where")
		on.branches = append(on.branches, branch)
		if !p.sees("insert") {
			break
		}
		q = p.selectClause()
	}
	if !p.accept("output", "first") {
		on.allBranches = p.accept("output", "all")
	}
}

func (p *parser) merge(on *onSyntax) {
	p.accept("into")
	on.merge, on.store = true, p.storeReference()
	if on.where = p.optional("where"); on.where == nil && p.sees("insert") {
		on.alwaysUnmatched = true
		on.branches = []branchSyntax{{actions: []actionSyntax{p.mergeAction(false)}}}
		return
	}
	for on.branches == nil || p.sees("when") {
		p.expect("when")
		branch := branchSyntax{matched: !p.accept("not")}
		p.expect("matched")
		branch.when = p.optional("and")
		for branch.actions == nil || p.sees("then") {
			p.expect("then")
			branch.actions = append(branch.actions, p.mergeAction(branch.matched))
		}
		on.branches = append(on.branches, branch)
	}
}

func (p *parser) mergeAction(matched bool) actionSyntax {
	action := actionSyntax{pos: p.pos(), kind: ir.ActionInsert}
	switch {
	case p.sees("insert", "into"):
		action.insert = p.insertInto()
	case p.accept("insert"):
		if action.insert = (&insertSyntax{name: name{pos: action.pos}}); p.sees("(") {
			action.insert.columns = list(p, p.columnName)
		}
	case !matched:
		p.expected(`"insert", since no row has matched,`, "insert")
	case p.accept("update"):
		action.kind, action.assign = ir.ActionUpdate, p.assignments()
	case p.accept("delete"):
		action.kind = ir.ActionDelete
	default:
		p.expected("insert, update or delete", "insert", "update", "delete")
	}
	if action.kind == ir.ActionInsert {
		p.expect("select")
		action.items = p.selectItems()
	}
	action.when = p.optional("where")
	return action
}

// fireAndForget parses a query that runs once: a select, or a change with no trigger.
func (p *parser) fireAndForget() (body any) {
	on := &onSyntax{}
	switch pos := p.pos(); {
	case p.sees("select"):
		body = p.query()
	case p.seesAny("delete", "update"):
		p.change(on)
		body = on
	case p.sees("insert"):
		action := actionSyntax{pos: pos, kind: ir.ActionInsert, insert: p.insertInto()}
		if p.accept("values") {
			action.positional = true
			for _, value := range bracketed(p, "(", ")", p.expressions) {
				action.items = append(action.items, selectItem{expr: value})
			}
		} else {
			p.expect("select")
			action.items = p.selectItems()
		}
		on.store = &streamSyntax{pos: action.insert.pos, filter: &filterSyntax{name: action.insert.name}}
		on.merge, on.alwaysUnmatched, on.branches = true, true, []branchSyntax{{actions: []actionSyntax{action}}}
		body = on
	default:
		p.expected("select, insert, update or delete", "select", "insert", "update", "delete")
	}
	p.finish()
	return body
}
