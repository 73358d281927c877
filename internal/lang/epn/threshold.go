package epn

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// thresholdBuilder lowers a GM agent to the grouped select that EPL would give, which the optimizer knows how to monitor.
type thresholdBuilder struct {
	network    *network
	definition *node
	schema     *event.Schema
	// input has the event, and result what a derivation can read.
	input, result *scope
	aggregates    []*ir.Aggregate
}

// thresholdStatements returns a statement for each derived event, since a select has one kind of row.
func (n *network) thresholdStatements(definition *node) []*ir.Statement {
	inputs := atLeastOne(definition.get("inputEvents"), "input event")
	if len(inputs) > 1 {
		inputs[1].fail("a GM agent has one input event; to watch several types, derive a common one from them with Basic agents")
	}
	if assertion := definition.get("assertion"); assertion.given() {
		assertion.fail("a GM agent has relation and threshold instead; put a further condition in its derived event")
	}
	b := &thresholdBuilder{network: n, definition: definition, schema: n.eventType(inputs[0].get("name"))}
	b.input = n.eventScope(cmp.Or(inputs[0].get("alias").text(), b.schema.Name), b.schema)
	b.input.events[b.schema.Name] = ir.StreamRef(0, b.schema)
	b.result = &scope{network: n, values: map[string]*ir.Expr{}, hint: "a GM agent's derivations read only value and context.<segmentation>"}

	where := n.condition(inputs[0].get("filterExpression"), b.input)
	keys, crossed, window := b.keys(), b.comparison(), b.window()
	var statements []*ir.Statement
	for i, entry := range atLeastOne(definition.get("derivedEvents"), "derived event") {
		q := &ir.Select{
			GroupBy: keys, Aggregates: b.aggregates, Having: ir.And(crossed, n.condition(entry.get("condition"), b.result)),
			Project: n.projection(entry, b.result), Into: &ir.Target{},
		}
		filter := &ir.Filter{Schema: b.schema, Where: where, Written: inputs[0].get("name").written()}
		stream := &ir.Stream{Schema: b.schema, Filter: filter, Windows: &ir.Windows{List: []*ir.Window{window}}}
		statements = append(statements, &ir.Statement{Text: fmt.Sprint("derivation ", i), Streams: []*ir.Stream{stream}, Select: q, Schema: q.Project.Schema})
	}
	return statements
}

func (b *thresholdBuilder) keys() (keys []*ir.Expr) {
	n, name := b.network, b.definition.get("context")
	context := n.context(name, "")
	if len(context.temporal) > 0 {
		name.fail("a GM agent has its own window, so its context must be Always or made of segmentations, but %s is temporal", context.temporal[0].name)
	}
	family := b.schema.Family()
	for _, s := range n.addSegmentations(slices.Clone(context.segmentations), b.definition.get("internalSegmentation")) {
		segmentation := n.keysFor(s, family)
		key := segmentation.KeyOf(b.schema)
		switch {
		case key == nil:
			name.fail("the segmentation %s has no key for %s; add it to its participantEvents", s.name, b.schema.Name)
		case !key.OfStream(0) || len(segmentation.Keys) > 1:
			name.fail("the segmentation %s must compute one key from each %s alone, not from the clock, a constant or its subtype", s.name, b.schema.Name)
		}
		keys, b.result.values["context."+s.name] = append(keys, key), key
	}
	return keys
}

func (b *thresholdBuilder) comparison() *ir.Expr {
	value := b.function()
	if b.result.values["value"] = value; value.Type.Kind != event.KindDouble {
		b.result.values["value"] = ir.New(ir.OpConvert, event.DoubleType, value) // as an Aggregate's variables are
	}
	symbols := []string{">", ">=", "<", "<="}
	choice := b.definition.get("relation").optionOf(symbols...)
	threshold := b.definition.get("threshold")
	relation := []ir.Op{ir.OpGt, ir.OpGe, ir.OpLt, ir.OpLe}[choice]
	crossed := ir.New(relation, event.BoolType, value, ir.Const(event.DoubleType, event.Double(threshold.number())))
	value.Written = b.definition.get("function").written()
	crossed.Written = diag.Excerpt{Pos: threshold.pos, Text: value.Written.Text + " " + symbols[choice] + " " + threshold.value}
	return crossed
}

func (b *thresholdBuilder) function() *ir.Expr {
	names := []string{"Count", "Sum", "Min", "Max", "Average", "Ratio", "Variance"}
	function := names[b.definition.get("function").oneOf(names...)]
	expression, denominator := b.definition.get("expression"), b.definition.get("denominator")
	if function != "Ratio" && denominator.given() {
		denominator.fail("only Ratio has a denominator, and the function is %s", function)
	}
	switch function {
	case "Count":
		if expression.given() {
			expression.fail("Count counts events and has no expression; choose them with filterExpression, or use Sum")
		}
		return b.aggregate(&ir.Aggregate{Kind: ir.AggCount, Type: event.LongType})
	case "Ratio":
		return ir.New(ir.OpDiv, event.DoubleType, b.summary(ir.AggSum, expression), b.summary(ir.AggSum, denominator))
	case "Variance":
		deviation := b.summary(ir.AggStddev, expression)
		return ir.New(ir.OpMul, event.DoubleType, deviation, deviation)
	}
	return b.summary(map[string]ir.AggregateKind{"Sum": ir.AggSum, "Min": ir.AggMin, "Max": ir.AggMax, "Average": ir.AggAvg}[function], expression)
}

func (b *thresholdBuilder) summary(kind ir.AggregateKind, text *node) *ir.Expr {
	term := b.network.value(text, b.input, event.DoubleType)
	if !term.OfEventAlone(0) { // it is computed again when the event leaves the window
		text.fail("this must be computed from the event alone, not from the clock")
	}
	return b.aggregate(&ir.Aggregate{Kind: kind, Type: event.DoubleType, Arg: term})
}

func (b *thresholdBuilder) aggregate(a *ir.Aggregate) *ir.Expr {
	b.aggregates = append(b.aggregates, a)
	return &ir.Expr{Op: ir.OpAggregate, Type: a.Type, Index: len(b.aggregates) - 1}
}

func (b *thresholdBuilder) window() *ir.Window {
	w := &ir.Window{Kind: ir.WindowTime, Period: ir.Const(event.LongType, event.Long(b.definition.get("window").whole(1, maxDuration)))}
	if b.definition.get("windowType").optionOf("Sliding", "Batch") == 1 {
		w.Kind, w.Reference = ir.WindowTimeBatch, ir.Const(event.LongType, event.Long(0))
	}
	return w
}
