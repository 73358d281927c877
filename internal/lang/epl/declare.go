package epl

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// variable is a declared variable, or a constant, which is written into its users.
type variable struct {
	shared   *ir.Variable
	constant *ir.Expr
	text     string
}

func (c *checker) declare(syntax *statementSyntax) {
	switch body := syntax.body.(type) {
	case *schemaSyntax:
		c.declareSchema(body)
	case *variantSyntax:
		c.declareVariant(body)
	case *variableSyntax:
		c.declareVariable(body, syntax.text)
	case *tableSyntax:
		c.addStore(c.table(body), syntax.text)
	case *windowSyntax:
		c.addStore(c.namedWindow(body), syntax.text)
	case *contextSyntax:
		c.declareContext(body, syntax.text)
	case *declaration:
		if c.expressions[body.text] != nil {
			fail(body.pos, "the expression %s is already declared", body.text)
		}
		c.expressions[body.text] = body
	case *indexSyntax: // lookups are indexed whether asked for or not
		schema := c.anyStore(body.store).Schema
		for _, column := range body.columns {
			slotOf(schema, column)
		}
	}
}

func (c *checker) claimTypeName(n name) {
	if c.types[n.text] != nil || c.stores[n.text] != nil {
		fail(n.pos, "%s is already declared", n.text)
	}
}

func (c *checker) eventType(n name) *event.Schema {
	if store := c.stores[n.text]; store != nil {
		return store.Schema
	}
	if c.types[n.text] == nil {
		c.unknown(n, "event type", append(keysOf(c.types), keysOf(c.stores)...))
	}
	return c.types[n.text]
}

// store returns one that the statement is to read or change.
func (c *checker) store(n name) *ir.Store {
	store := c.anyStore(n)
	c.requireContext(store.Context, n)
	return store
}

// target returns one that the statement inserts into. A named window finds the partitions itself, so it takes events from outside its context.
func (c *checker) target(n name) *ir.Store {
	if store := c.anyStore(n); !store.IsTable() && !c.transient {
		return store
	}
	return c.store(n)
}

func (c *checker) anyStore(n name) *ir.Store {
	store := c.stores[n.text]
	if store == nil && c.types[n.text] != nil {
		fail(n.pos, "%s is an event type, but a table or a named window is needed here", n.text)
	}
	if store == nil {
		c.unknown(n, "table or named window", keysOf(c.stores))
	}
	c.uses[store.Declaration] = true
	return store
}

// Limits on an event type.
const (
	maxFields     = 10_000
	maxSupertypes = 100 // direct and indirect
)

func addField(schema *event.Schema, n name, t event.Type) {
	if strings.HasPrefix(n.text, "@") && slices.Contains([]string{"@type", "@time", "@id", "@remove"}, n.text) {
		fail(n.pos, "a column cannot be named %s, which every detection has; name it with `as`", n.text)
	}
	if !schema.Add(n.text, t) {
		fail(n.pos, "the name %q is used for two columns", n.text)
	}
	if len(schema.Fields) > maxFields {
		fail(n.pos, "an event may have at most %d fields", maxFields)
	}
}

func (c *checker) declareSchema(syntax *schemaSyntax) {
	if known := c.types[syntax.text]; c.adopted[known] && syntax.inherits == nil && syntax.copyFrom == nil {
		c.redeclare(known, syntax)
		return
	}
	c.claimTypeName(syntax.name)
	schema := c.newSchema(syntax.text)
	schema.Input = true
	include := func(n name, t event.Type) {
		if slot, inherited := schema.Slot(n.text); !inherited {
			addField(schema, n, t)
		} else if have := schema.Fields[slot].Type; !have.Same(t) {
			fail(n.pos, "the field %s would be both %s and %s", n.text, have, t)
		}
	}
	for _, parent := range slices.Concat(syntax.inherits, syntax.copyFrom) {
		for _, field := range c.eventType(parent).Fields {
			include(name{field.Name, parent.pos}, field.Type)
		}
	}
	for i, column := range syntax.columns {
		if slices.ContainsFunc(syntax.columns[:min(i, maxFields)], func(other columnSyntax) bool { return other.text == column.text }) {
			fail(column.pos, "the field %s is declared twice", column.text)
		}
		include(column.name, c.plainColumn(column))
	}
	for _, parent := range syntax.inherits {
		if c.stores[parent.text] != nil {
			fail(parent.pos, "a schema cannot inherit from a table or a named window")
		}
		schema.Inherit(c.eventType(parent))
	}
	if len(ancestors(schema, nil)) > maxSupertypes {
		fail(syntax.pos, "an event type may have at most %d supertypes", maxSupertypes)
	}
	c.types[syntax.text] = schema
}

// redeclare accepts a declaration that agrees with one in another language.
func (c *checker) redeclare(known *event.Schema, syntax *schemaSyntax) {
	for _, column := range syntax.columns {
		if have, want := known.Fields[slotOf(known, column.name)].Type, c.plainColumn(column); !have.Same(want) {
			fail(column.pos, "another file declares %s.%s as %s", known.Name, column.text, have)
		}
	}
}

func ancestors(schema *event.Schema, found []*event.Schema) []*event.Schema {
	for _, super := range schema.Supers {
		if !slices.Contains(found, super) {
			found = ancestors(super, append(found, super))
		}
	}
	return found
}

func (c *checker) plainColumn(column columnSyntax) event.Type {
	if column.typ == nil || column.primaryKey || column.eventType.given() {
		fail(column.pos, "only a table can have a primary key or an aggregate as a column")
	}
	return c.dataType(column.typ)
}

func (c *checker) declareVariable(syntax *variableSyntax, text string) {
	if c.variables[syntax.text] != nil {
		fail(syntax.pos, "the variable %s is already declared", syntax.text)
	}
	t, value := c.dataType(syntax.typ), event.Null
	if syntax.initial != nil {
		value = c.scope("an initial value").constant(syntax.initial, t)
	}
	declared := &variable{text: text + value.String()}
	if c.context != nil {
		declared.text += c.context.text
	}
	if syntax.constant {
		declared.constant = ir.Const(t, value)
	} else {
		declared.shared = &ir.Variable{ID: len(c.program.Variables), Name: syntax.text, Type: t, Initial: value, Declaration: declared.text, Context: c.statement.Context}
		c.program.Variables = append(c.program.Variables, declared.shared)
	}
	c.variables[syntax.text] = declared
}

func (c *checker) addStore(store *ir.Store, text string) {
	store.ID = len(c.program.Stores)
	store.Context = c.statement.Context
	c.program.Stores = append(c.program.Stores, store)
	c.stores[store.Name], store.Declaration = store, text+c.used()
}

func (c *checker) table(syntax *tableSyntax) *ir.Store {
	c.claimTypeName(syntax.name)
	table := &ir.Store{Name: syntax.text, Schema: c.newSchema(syntax.text)}
	for slot, column := range syntax.columns {
		if column.aggregate == nil {
			addField(table.Schema, column.name, c.dataType(column.typ))
			if column.primaryKey {
				table.Key = append(table.Key, slot)
			}
			continue
		}
		if column.primaryKey {
			fail(column.pos, "an aggregate cannot be a primary key")
		}
		aggregate := c.tableAggregate(column)
		addField(table.Schema, column.name, aggregate.Type)
		table.Aggregates = append(table.Aggregates, ir.TableAggregate{Slot: slot, Aggregate: aggregate})
	}
	return table
}

// tableAggregate checks a call whose argument is a type, as in sum(double), or reads the column's @type.
func (c *checker) tableAggregate(column columnSyntax) *ir.Aggregate {
	s := c.scope("a table's column")
	if column.eventType.given() {
		s.streams = []streamName{{schema: c.eventType(column.eventType)}}
	} else if args := column.aggregate.args; len(args) > 0 && args[0].kind == exprName {
		t := c.dataType(&typeSyntax{name: name{args[0].text, args[0].pos}})
		s = s.bind(args[0].text, ir.Const(t, event.Null))
	}
	aggregate := s.aggregate(column.aggregate)
	if aggregate == nil {
		c.unknown(name{column.aggregate.text, column.aggregate.pos}, "aggregate function", keysOf(aggregateFunctions))
	}
	return aggregate
}

func (c *checker) namedWindow(syntax *windowSyntax) *ir.Store {
	c.claimTypeName(syntax.name)
	schema := c.newSchema(syntax.text)
	for _, column := range syntax.columns {
		addField(schema, column.name, c.plainColumn(column))
	}
	var model *event.Schema
	if syntax.model.given() {
		model = c.eventType(syntax.model)
		s, items := c.scope("a window's columns"), syntax.items
		s.streams = []streamName{{name: syntax.model.text, schema: model}}
		if items == nil {
			items = []selectItem{{expr: &expr{kind: exprStar, pos: syntax.model.pos}}}
		}
		for _, column := range s.columns(items).list {
			addField(schema, column.name, column.value.Type)
		}
	}
	store := &ir.Store{Name: syntax.text, Schema: schema, Owner: c.statement}
	store.Windows = c.windowsOfStore(syntax, schema)
	if c.context != nil {
		store.Entry = c.entry(schema, model, syntax.pos)
	}
	// The statement that creates the window delivers what enters and leaves it.
	c.statement.Schema = schema
	c.statement.Streams = []*ir.Stream{{Schema: schema, Store: store, Filter: &ir.Filter{Schema: schema}}}
	c.statement.Select = &ir.Select{Project: ir.Projection{Schema: schema, Whole: ir.StreamRef(0, schema)}, Streams: ir.BothStreams}
	return store
}

func (c *checker) windowsOfStore(syntax *windowSyntax, schema *event.Schema) *ir.Windows {
	windows := c.scope("").windows(syntax.windows, streamName{schema: schema})
	switch {
	case windows == nil:
		fail(syntax.pos, "a named window needs a data window, such as %s#keepall", syntax.text)
	case windows.Summary != nil:
		fail(syntax.pos, "a named window keeps events, so it cannot have a statistics view; put that on a query of the window")
	case windows.Reclaim != nil && slices.ContainsFunc(windows.List, func(w *ir.Window) bool { return w.Kind.Batch() }):
		unsupported(syntax.pos, "the hint reclaim_group_aged on a named window with batches")
	}
	// The window's state lies apart from the partitions of the statement that creates it.
	readsPartition := func(e *ir.Expr) bool {
		return e.Op == ir.OpContext || e.Op == ir.OpVariable && e.Variable.Context != nil
	}
	(&ir.Statement{Streams: []*ir.Stream{{Windows: windows}}}).Walk(ir.Visitor{Expr: func(e *ir.Expr) {
		if e.Has(readsPartition) {
			unsupported(syntax.pos, "a named window whose parameters read a property or a variable of its context")
		}
	}})
	return windows
}
