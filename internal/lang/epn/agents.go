package epn

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// agentBuilder lowers one agent.
type agentBuilder struct {
	*ir.Agent
	network    *network
	definition *node
	aliases    []string
	// scope is that of the assertion and the derivations.
	scope *scope
}

// agentTypes follows ir.AgentKind, and ends with the one type that is lowered to a select.
var agentTypes = []string{"Basic", "All", "Sequence", "Absence", "Aggregate", "Trend", "GM"}

func (n *network) addAgent(definition *node) {
	name := definition.get("name").required()
	if n.agents[name] {
		definition.get("name").fail("another agent is already named %q", name)
	}
	n.agents[name] = true
	var statements []*ir.Statement
	if kind := definition.get("epaType").oneOf(agentTypes...); agentTypes[kind] == "GM" {
		statements = n.thresholdStatements(definition)
	} else if weights := definition.get("siteWeights"); !weights.blank() {
		weights.fail("only a GM agent has a threshold to divide among the sites")
	} else {
		statements = []*ir.Statement{{Agent: n.agent(definition, ir.AgentKind(kind))}}
	}
	text := definition.without(hintKeys).canonical() + strings.Join(sortedKeys(n.uses), "\n")
	for _, s := range statements {
		s.Type, s.Pos, s.Text, s.Hints = name, definition.pos, text+s.Text, n.hints(definition, s)
		s.Written = name
		n.register(s)
	}
}

func (n *network) agent(definition *node, kind ir.AgentKind) *ir.Agent {
	b := &agentBuilder{
		Agent:   &ir.Agent{Kind: kind},
		network: n, definition: definition, scope: &scope{network: n, events: map[string]*ir.Expr{}, values: map[string]*ir.Expr{}},
	}
	for _, entry := range atLeastOne(definition.get("inputEvents"), "input event") {
		b.addOperand(entry)
	}
	n.place(b.Agent, definition)
	b.nameContext()
	b.body()
	for _, entry := range atLeastOne(definition.get("derivedEvents"), "derived event") {
		b.Derivations = append(b.Derivations, &ir.Derivation{When: n.condition(entry.get("condition"), b.scope), Project: n.projection(entry, b.scope)})
	}
	if len(b.Spans) == 0 && b.Reads(func(e *ir.Expr) bool { return e.Op == ir.OpContext && e.Index == ir.SlotStartTime }) {
		b.Spans = []*ir.Spans{{AtStart: true}}
	}
	b.addSightings()
	return b.Agent
}

func atLeastOne(entries *node, what string) []*node {
	if len(entries.parts()) == 0 {
		entries.fail("an agent needs at least one %s%s", what, entries.misspelt())
	}
	return entries.children
}

func (b *agentBuilder) matches() bool { return b.Kind == ir.AgentAll || b.Kind == ir.AgentSequence }

func (b *agentBuilder) addOperand(entry *node) {
	schema := b.network.eventType(entry.get("name"))
	alias := cmp.Or(entry.get("alias").text(), schema.Name)
	if slices.Contains(b.aliases, alias) {
		entry.fail("two operands are called %s; give each its own alias", alias)
	}
	operand := &ir.Operand{Filter: &ir.Filter{Schema: schema, Written: entry.get("name").written()}}
	if alias != schema.Name {
		operand.Filter.Written.Text += " as " + alias
	}
	b.aliases, b.Operands = append(b.aliases, alias), append(b.Operands, operand)
	operand.Filter.Where = b.network.condition(entry.get("filterExpression"), b.operandScope(len(b.Operands)-1))
	if b.Kind != ir.AgentEach {
		operand.Consumes = entry.get("consumptionPolicy").optionOf("Consume", "Reuse") == 0
	}
	if b.matches() {
		operand.Selection = ir.Selection(entry.get("instanceSelectionPolicy").optionOf("First", "Last", "Override", "Every"))
	}
	if b.Kind == ir.AgentSequence && operand.Selection == ir.SelectEvery && operand.Consumes {
		operand.Selection = ir.SelectOldest
	}
}

// operandScope has one operand's event, by its alias or by its type.
func (b *agentBuilder) operandScope(operand int) *scope {
	schema := b.Operands[operand].Filter.Schema
	s := b.network.eventScope(b.aliases[operand], schema)
	if !slices.Contains(b.aliases, schema.Name) {
		s.events[schema.Name] = s.events[b.aliases[operand]]
	}
	return s
}

func (b *agentBuilder) nameContext() {
	property := func(slot int, t event.Type) *ir.Expr { return &ir.Expr{Op: ir.OpContext, Type: t, Index: slot} }
	b.scope.values["context.windowSize"] = ir.New(ir.OpSub, event.LongType, ir.New(ir.OpNow, event.LongType), property(ir.SlotStartTime, event.LongType))
	for i, segmentation := range slices.Concat(b.Global, b.Local) {
		b.scope.values["context."+segmentation.Name] = property(ir.SlotFirstKey+i, event.StringType)
	}
}

func tag(index int, t event.Type) *ir.Expr { return &ir.Expr{Op: ir.OpTag, Type: t, Index: index} }

// body reads the pattern and its policies, and names what a detection holds.
func (b *agentBuilder) body() {
	for i, operand := range b.Operands {
		switch schema := operand.Filter.Schema; b.Kind {
		case ir.AgentAbsence:
			b.scope.hint = "an absence has no events, so only constants and context values can be read"
		case ir.AgentTotal, ir.AgentTrend:
			b.scope.events[b.aliases[i]] = tag(b.OperandTag(i), event.ArrayOf(event.RowOf(schema)))
		default:
			b.scope.events[b.aliases[i]] = ir.StreamRef(i, schema)
		}
	}
	if b.Kind == ir.AgentEach {
		return
	}
	evaluation := b.definition.get("evaluationPolicy")
	b.Deferred = evaluation.oneOf("Immediate", "Deferred") == 1
	b.Single = b.definition.get("cardinalityPolicy").oneOf("Single", "Unrestricted") == 0
	switch b.Kind {
	case ir.AgentAbsence:
		if !b.Deferred {
			evaluation.fail("an absence is known only when its window ends, so this must be Deferred")
		}
		return
	case ir.AgentTotal:
		for _, entry := range b.definition.get("computedVariables").parts() {
			b.addTotal(entry)
		}
	case ir.AgentTrend:
		b.trend()
	}
	b.Assertion = b.network.condition(b.definition.get("assertion"), b.scope)
}

func (b *agentBuilder) addTotal(entry *node) {
	name := entry.get("name").required()
	if b.scope.values[name] != nil {
		entry.get("name").fail("another variable is already named %q", name)
	}
	kind := entry.get("aggregationType").oneOf("Count", "Sum", "Min", "Max", "Average")
	total := &ir.Total{Kind: []ir.AggregateKind{ir.AggSum, ir.AggSum, ir.AggMin, ir.AggMax, ir.AggAvg}[kind]}
	for i, alias := range b.aliases {
		var term *ir.Expr
		if text := entry.get(alias); text.given() {
			term = b.network.value(text, b.operandScope(i), event.DoubleType)
		} else if kind == 0 {
			term = ir.Const(event.DoubleType, event.Double(1))
		}
		total.Terms = append(total.Terms, term)
	}
	if !slices.ContainsFunc(total.Terms, func(term *ir.Expr) bool { return term != nil }) {
		entry.fail("%s needs an expression under the alias of an operand, such as %q", name, b.aliases[0])
	}
	b.scope.values[name] = tag(b.TotalTag(len(b.Totals)), event.DoubleType)
	b.Totals = append(b.Totals, total)
}

func (b *agentBuilder) trend() {
	b.Trend = &ir.Trend{
		Op:     []ir.Op{ir.OpGt, ir.OpLt, ir.OpEq}[b.definition.get("trendRelation").oneOf("Increase", "Decrease", "Stable")],
		Length: max(b.definition.get("trendN").whole(1, math.MaxInt32), 2), // one value is no trend
		Ratio:  1,
	}
	if ratio := b.definition.get("trendRatio"); ratio.given() {
		b.Trend.Ratio = ratio.number()
	}
	participant := event.RowOf(b.Operands[0].Filter.Schema)
	for i, entry := range b.definition.get("inputEvents").items() {
		b.Trend.Values = append(b.Trend.Values, b.network.value(entry.get("expression"), b.operandScope(i), event.DoubleType))
		if b.Operands[i].Filter.Schema != participant.Schema {
			participant = event.AnyType
		}
	}
	b.scope.values["trend.count"] = tag(ir.TagRunLength, event.IntType)
	b.scope.values["trend.participants"] = tag(ir.TagRunEvents, event.ArrayOf(participant))
}

func (n *network) projection(entry *node, in *scope) ir.Projection {
	schema := n.eventType(entry.get("name"))
	columns := make([]*ir.Expr, len(schema.Fields))
	for _, text := range entry.get("expressions").members() {
		// Proton's editor leaves behind the expression of an attribute that was renamed, and real networks have such.
		if slot, ok := schema.Slot(text.key); !ok {
			n.warn(text, "%s has no attribute %q, so this is not used%s", schema.Name, text.key, diag.Suggest(text.key, schema.FieldNames()))
		} else if text.given() {
			columns[slot] = n.value(text, in, schema.Fields[slot].Type)
			n.uses[schema.Name+"."+describe(schema.Fields[slot])] = true
		}
	}
	for slot, field := range schema.Fields {
		if columns[slot] == nil {
			columns[slot] = ir.Const(field.Type, field.Default)
		}
	}
	return ir.Projection{Schema: schema, Columns: columns}
}

// addSightings follows Proton, where an event that fails its filter still makes
// a segment, which then reports an absence or an empty total.
func (b *agentBuilder) addSightings() {
	if !b.Deferred || b.Kind != ir.AgentAbsence && b.Kind != ir.AgentTotal || len(b.Local) == 0 && (len(b.Global) == 0 || !b.NeedsStart()) {
		return
	}
	for _, operand := range b.Operands {
		if operand.Filter.Where != nil {
			b.Sightings = append(b.Sightings, &ir.Filter{Schema: operand.Filter.Schema})
		}
	}
}
