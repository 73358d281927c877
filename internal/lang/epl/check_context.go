package epl

import (
	"fmt"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

type contextDef struct {
	name   string
	text   string
	levels []*contextLevel
}

type contextLevel struct {
	*ir.ContextLevel
	name     string
	firstTag int // slot
	// divides has the types of a keyed level. They open its partitions too, unless it has initiators.
	divides []ir.ContextPartition
	// isHashed is set if the key is the number of a bucket. If those are all opened at the start, onDemand is the level without that.
	isHashed bool
	onDemand *ir.ContextLevel
	// A category level admits to partition i the events that pass from and groups[i].
	from   *ir.Filter
	groups []*ir.Expr
}

func (c *checker) declareContext(syntax *contextSyntax, text string) {
	if c.contexts[syntax.text] != nil {
		fail(syntax.pos, "the context %s is already declared", syntax.text)
	}
	c.context = &contextDef{name: syntax.text}
	for depth, one := range syntax.levels {
		if slices.ContainsFunc(c.context.levels, func(other *contextLevel) bool { return other.name == one.text }) {
			fail(one.pos, "two levels of the context are named %s", one.text)
		}
		level := &contextLevel{name: one.text, ContextLevel: &ir.ContextLevel{Kind: one.kind, Name: one.text, Properties: c.newSchema("")}}
		for _, property := range []event.Field{
			ir.SlotName: {Name: "name", Type: event.StringType}, ir.SlotID: {Name: "id", Type: event.IntType},
			ir.SlotLabel:     {Name: "label", Type: event.StringType},
			ir.SlotStartTime: {Name: "startTime", Type: event.LongType}, ir.SlotEndTime: {Name: "endTime", Type: event.LongType},
		} {
			level.Properties.Add(property.Name, property.Type)
		}
		c.context.levels = append(c.context.levels, level)
		s := c.scope("a context")
		s.levels = depth
		s.contextLevel(level, one)
	}
	if c.statement.Subqueries != nil {
		unsupported(syntax.pos, "a subquery in a context's declaration")
	}
	c.context.text = text + fmt.Sprint(c.uses)
	c.contexts[syntax.text] = c.context
}

func (s scope) contextLevel(level *contextLevel, syntax *levelSyntax) {
	level.firstTag = ir.SlotFirstKey
	switch level.Kind {
	case ir.ContextKeyed:
		s.keyedLevel(level, syntax)
		level.isHashed = syntax.hashed != nil
		if level.isHashed && syntax.hashed.preallocate {
			level.preallocate(s.constant(syntax.hashed.granularity, event.IntType).Long())
		}
	case ir.ContextCategory:
		level.from = s.contextFilter(syntax.from, "")
		for _, group := range syntax.groups {
			level.Labels = append(level.Labels, group.alias.text)
			level.groups = append(level.groups, s.over(streamName{schema: level.from.Schema}, "a category").condition(group.expr))
		}
	case ir.ContextTemporal:
		level.StartNow, level.Overlapping = syntax.startNow, syntax.overlapping
		level.Start = s.contextCondition(level, syntax.start)
		if syntax.distinct != nil {
			if !syntax.start.single {
				fail(syntax.start.pos, "distinct needs a filter to initiate the context")
			}
			initiator := streamName{name: syntax.start.pattern.tag.text, schema: level.Start.Pattern.Root.Filter.Schema}
			level.Distinct = s.over(initiator, "distinct").checkAll(syntax.distinct)
		}
	}
	s.levels++
	level.End = s.contextCondition(level, syntax.end)
}

func (s scope) contextFilter(syntax *filterSyntax, alias string) *ir.Filter {
	if s.stores[syntax.text] != nil {
		unsupported(syntax.pos, "a context over a table or a named window")
	}
	if syntax.contained != nil {
		unsupported(syntax.pos, "a context over contained events")
	}
	return s.filter(syntax, alias)
}

func (s scope) keyedLevel(level *contextLevel, syntax *levelSyntax) {
	for i, one := range syntax.partitions {
		partition := ir.ContextPartition{Filter: s.contextFilter(one.filter, one.alias.text), Slot: ir.NoTag}
		schema := partition.Filter.Schema
		if slices.ContainsFunc(level.Partitions, func(other ir.ContextPartition) bool {
			return schema.Is(other.Filter.Schema) || other.Filter.Schema.Is(schema)
		}) {
			fail(one.filter.pos, "the context already partitions %s, or a type related to it", schema.Name)
		}
		inside := s.over(streamName{name: one.alias.text, schema: schema}, "partition by")
		if syntax.hashed != nil {
			partition.Keys = []*ir.Expr{inside.bucket(one.keys[0], syntax.hashed)}
		} else {
			partition.Keys = inside.checkAll(one.keys)
		}
		if len(one.keys) != len(syntax.partitions[0].keys) {
			fail(one.filter.pos, "each type of a keyed context needs the same number of keys")
		}
		for k, key := range partition.Keys {
			if !key.OfStream(0) {
				fail(one.keys[k].pos, "a partition's key must be a field of %s", schema.Name)
			}
			if i == 0 {
				level.Properties.Add(fmt.Sprint("key", k+1), key.Type)
			} else if first := level.Partitions[0].Keys[k].Type; !first.Same(key.Type) {
				fail(one.keys[k].pos, "this key is %s, but that of the first type is %s", article(key.Type), article(first))
			}
		}
		if level.firstTag = ir.SlotFirstKey + len(one.keys); one.alias.given() {
			partition.Slot = len(level.Properties.Fields)
			addField(level.Properties, one.alias, event.RowOf(schema))
		}
		level.Partitions = append(level.Partitions, partition)
	}
	if level.divides = level.Partitions; syntax.initiators != nil {
		level.Partitions = nil
	}
	for _, one := range syntax.initiators {
		filter := s.contextFilter(one.filter, one.alias.text)
		i := slices.IndexFunc(level.divides, func(p ir.ContextPartition) bool { return filter.Schema.Is(p.Filter.Schema) })
		if i < 0 {
			fail(one.filter.pos, "%s cannot initiate a partition, since the context gives it no key", filter.Schema.Name)
		}
		initiator := ir.ContextPartition{Filter: filter, Keys: level.divides[i].Keys, Slot: ir.NoTag}
		if filter.Where = ir.And(level.divides[i].Filter.Where, filter.Where); one.alias.given() {
			initiator.Slot = len(level.Properties.Fields)
			addField(level.Properties, one.alias, event.RowOf(filter.Schema))
		}
		level.Partitions = append(level.Partitions, initiator)
	}
}

func (s scope) contextCondition(level *contextLevel, syntax *conditionSyntax) *ir.Condition {
	if syntax == nil {
		return nil
	}
	condition := &ir.Condition{Period: s.wait(syntax.period), Cron: s.cron(syntax.cron, syntax.pos), Inclusive: syntax.inclusive, Single: syntax.single}
	if syntax.pattern == nil {
		return condition
	}
	condition.Pattern = s.pattern(syntax.pattern)
	condition.Pattern.Root.Walk(func(n *ir.PatternNode) {
		if n.Contained != nil {
			unsupported(syntax.pos, "a context over contained events")
		}
	})
	for _, tag := range condition.Pattern.Schema.Fields {
		condition.Slots = append(condition.Slots, len(level.Properties.Fields))
		addField(level.Properties, name{tag.Name, syntax.pos}, tag.Type)
	}
	return condition
}

func (c *checker) enterContext(n name) {
	if c.context = c.contexts[n.text]; c.context == nil {
		c.unknown(n, "context", keysOf(c.contexts))
	}
	c.uses[c.context.text] = true
	for _, level := range c.context.levels {
		c.statement.Context = append(c.statement.Context, level.ContextLevel)
	}
}

func (s scope) knownLevels() []*contextLevel {
	if s.context == nil {
		return nil
	}
	return s.context.levels[:s.levels]
}

func (level *contextLevel) property(depth, slot int) *ir.Expr {
	return &ir.Expr{Op: ir.OpContext, Type: level.Properties.Fields[slot].Type, Level: depth, Index: slot}
}

// partitionConditions returns what an event of the type must meet to belong to the current partition.
func (s scope) partitionConditions(schema *event.Schema) []*ir.Expr {
	var conditions []*ir.Expr
	for depth, level := range s.knownLevels() {
		for _, partition := range level.divides {
			if !schema.Is(partition.Filter.Schema) {
				continue
			}
			conditions = append(conditions, partition.Filter.Where)
			for k, key := range partition.Keys {
				conditions = append(conditions, ir.New(ir.OpIs, event.BoolType, key, level.property(depth, ir.SlotFirstKey+k)))
			}
		}
		if level.from == nil || !schema.Is(level.from.Schema) {
			continue
		}
		category := ir.New(ir.OpCase, event.BoolType)
		for i, group := range level.groups {
			category.Args = append(category.Args, ir.New(ir.OpEq, event.BoolType, level.property(depth, ir.SlotID), longConst(int64(i))), group)
		}
		category.Args = append(category.Args, ir.Const(event.BoolType, event.Null))
		conditions = append(conditions, level.from.Where, category)
	}
	// An inner level's filter already holds the conditions of the outer ones.
	var distinct []*ir.Expr
	for _, condition := range ir.And(conditions...).Conjuncts() {
		if !slices.ContainsFunc(distinct, func(other *ir.Expr) bool { return ir.Same(condition, other) }) {
			distinct = append(distinct, condition)
		}
	}
	return distinct
}

// checkPartitioned fails if a keyed or category context divides none of the statement's events.
func (c *checker) checkPartitioned(pos diag.Pos) {
	if c.context == nil {
		return
	}
	body := *c.statement
	body.Context = nil
	for _, level := range c.context.levels {
		filters := []*ir.Filter{level.from}
		for _, partition := range level.divides {
			filters = append(filters, partition.Filter)
		}
		divided := level.Kind == ir.ContextTemporal
		body.Walk(ir.Visitor{
			Filter: func(f *ir.Filter) {
				divided = divided || slices.ContainsFunc(filters, func(own *ir.Filter) bool { return own != nil && f.Schema.Is(own.Schema) })
			},
			Store: func(store *ir.Store) { divided = divided || store.Context != nil },
		})
		if !divided {
			fail(pos, "the statement reads none of the event types that the context %s divides", level.name)
		}
	}
}

// contextProperty lowers context.x and context.Level.x, or returns nil if e is neither.
func (s scope) contextProperty(e *expr) *ir.Expr {
	isContext := func(e *expr) bool { return e.kind == exprName && e.text == "context" && !s.known(e.text) }
	levels, of := s.knownLevels(), e.args[0]
	depth := 0
	switch {
	case isContext(of) && levels == nil:
		fail(of.pos, "the statement has no context")
	case isContext(of) && len(s.context.levels) > 1 && e.text == "name":
		return stringConst(s.context.name)
	case isContext(of) && len(s.context.levels) > 1:
		fail(e.pos, "in a nested context, name the level, as in context.%s.%s", levels[0].name, e.text)
	case isContext(of):
	case of.kind == exprMember && isContext(of.args[0]) && levels != nil && len(s.context.levels) > 1:
		var names []string
		for _, level := range levels {
			names = append(names, level.name)
		}
		if depth = slices.Index(names, of.text); depth < 0 {
			s.unknown(name{of.text, of.pos}, "level of the context", names)
		}
	default:
		return nil
	}
	level := levels[depth]
	slot, ok := level.Properties.Slot(e.text)
	timed := slot == ir.SlotStartTime || slot == ir.SlotEndTime
	if level.onDemand != nil && slot == ir.SlotID { // the same, whether or not the statement opens all buckets
		slot = ir.SlotFirstKey
	}
	if !ok || slot == ir.SlotLabel && level.from == nil || timed && level.Kind != ir.ContextTemporal {
		fail(e.pos, "the context %s has no property %q%s", level.name, e.text, diag.Suggest(e.text, level.Properties.FieldNames()))
	}
	return level.property(depth, slot)
}

// contextTag resolves the bare name of an event that opened a partition, or returns nil.
func (s scope) contextTag(n name) *ir.Expr {
	for depth, level := range s.knownLevels() {
		if slot, ok := level.Properties.Slot(n.text); ok && slot >= level.firstTag {
			return level.property(depth, slot)
		}
	}
	return nil
}

// partitionFields lists the keys of a keyed context that is not nested, as read from each of the scope's streams in turn.
func (s scope) partitionFields() []*ir.Expr {
	levels := s.knownLevels()
	if len(levels) != 1 || levels[0].isHashed {
		return nil
	}
	var fields []*ir.Expr
	for _, partition := range levels[0].divides {
		for i, stream := range s.streams {
			if stream.schema.Is(partition.Filter.Schema) {
				for _, key := range partition.Keys {
					fields = append(fields, key.Of(s.streamRef(i, 0)))
				}
			}
		}
	}
	return fields
}

// readKeysFromContext is for a query whose row may have no event to read its partition's keys from.
func (s scope) readKeysFromContext(columns columnList, fields []*ir.Expr) {
	level := s.knownLevels()[0]
	swap := func(e *ir.Expr) *ir.Expr {
		if i := slices.IndexFunc(fields, func(field *ir.Expr) bool { return ir.Same(e, field) }); i >= 0 {
			return level.property(0, ir.SlotFirstKey+i%len(level.divides[0].Keys))
		}
		return nil
	}
	for i := range columns.list {
		columns.list[i].value = columns.list[i].value.Replace(swap)
	}
	s.query.Having = s.query.Having.Replace(swap)
}

// requireContext fails unless the statement is in the context, if any, that something is declared in.
func (c *checker) requireContext(declaredIn []*ir.ContextLevel, n name) {
	switch {
	case declaredIn == nil:
	case c.transient:
		unsupported(n.pos, "a query on what is declared in a context")
	case c.statement.Context == nil || c.statement.Context[0] != declaredIn[0]:
		fail(n.pos, "%s is declared in a context, so only a statement of that context can use it", n.text)
	}
}

// entry returns the conditions on which an event that is inserted into a named window belongs to a partition.
// They are those of the type that the window is modelled on, which may be nil.
func (c *checker) entry(window, model *event.Schema, pos diag.Pos) *ir.Filter {
	var conditions []*ir.Expr
	if model != nil {
		conditions = c.scope("").partitionConditions(model)
	}
	if conditions == nil && slices.ContainsFunc(c.context.levels, func(level *contextLevel) bool { return level.Kind != ir.ContextTemporal }) {
		fail(pos, "a named window in this context must be declared as one of the event types that the context divides")
	}
	return &ir.Filter{Schema: window, Where: ir.And(conditions...).Replace(func(e *ir.Expr) *ir.Expr {
		if e.Op != ir.OpField || e.Args[0].Op != ir.OpStream {
			return nil
		}
		return ir.FieldOf(ir.StreamRef(0, window), slotOf(window, name{e.Args[0].Type.Schema.Fields[e.Index].Name, pos}))
	})}
}
