package epn

import (
	"maps"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/wallclock"
)

// Limits on a context.
const (
	// maxDuration is the longest time in milliseconds, 1,000 years.
	maxDuration = 1000 * 365 * 24 * 3600 * 1000
	// maxSlidingWindows is the most windows of one series that may be open at once.
	maxSlidingWindows = 100_000
)

// always is the built-in context, whose one window never closes.
const always = "Always"

// timeStampLayout is dd/MM/yyyy-HH:mm:ss, in which Java lets leading zeros go.
const timeStampLayout = "2/1/2006-15:4:5"

// contextDef is a context of any kind: a temporal one has one entry, a segmentation has one, and a composite has its members'.
type contextDef struct {
	kind          string
	temporal      []*temporalDef
	segmentations []*segmentationDef
}

type temporalDef struct {
	name             string
	spans            *ir.Spans
	period, duration int64
	uses             map[string]bool
}

type segmentationDef struct {
	name string
	keys []keyDef
}

type keyDef struct {
	ir.TypeKey
	uses map[string]bool
}

// The kinds of context, as the file names their lists.
const (
	temporalKind     = "temporal"
	segmentationKind = "segmentation"
	compositeKind    = "composite"
)

func (n *network) defineContexts() {
	n.contexts[always] = &contextDef{kind: temporalKind}
	define := func(kind string, read func(*node, *contextDef)) {
		n.each(func(definition *node) {
			name := definition.get("name").required()
			if _, taken := n.contexts[name]; name == always {
				return
			} else if taken {
				definition.get("name").fail("another context is already named %q", name)
			}
			n.contexts[name] = nil // faulty, unless it gets through
			context := &contextDef{kind: kind}
			read(definition, context)
			n.contexts[name] = context
		}, "contexts", kind)
	}
	define(temporalKind, n.temporal)
	define(segmentationKind, n.segmentation)
	define(compositeKind, n.composite)
}

// context returns the one that a node names, which must be of the kind unless that is empty.
func (n *network) context(name *node, kind string) *contextDef {
	context, defined := n.contexts[name.required()]
	switch {
	case !defined:
		name.fail("no context is named %q%s", name.text(), diag.Suggest(name.text(), sortedKeys(n.contexts)))
	case context == nil:
		panic(errFollowOn)
	case kind != "" && context.kind != kind:
		name.fail("%s is a %s context, but a %s one is needed here", name.text(), context.kind, kind)
	}
	return context
}

func (n *network) temporal(definition *node, into *contextDef) {
	t := &temporalDef{name: definition.get("name").text(), spans: &ir.Spans{AtStart: definition.get("atStartup").flag()}, uses: n.uses}
	t.spans.Written = definition.get("name").written()
	if definition.get("type").optionOf("TemporalInterval", "SlidingTimeWindow") == 1 {
		t.duration, t.period = definition.get("duration").whole(1, maxDuration), definition.get("slidingPeriod").whole(1, maxDuration)
		if t.duration/t.period > maxSlidingWindows {
			definition.get("slidingPeriod").fail("more than %d windows would be open at once", maxSlidingWindows)
		}
	}
	for _, entry := range definition.get("initiators").parts() {
		t.spans.Initiators = append(t.spans.Initiators, n.initiator(entry))
	}
	for _, entry := range definition.get("terminators").parts() {
		n.addTerminator(t.spans, entry)
	}
	n.uses[definition.canonical()] = true
	if s := t.spans; !s.AtStart || t.period > 0 || len(s.Initiators)+len(s.Terminators) > 0 || s.Lifetime > 0 {
		into.temporal = []*temporalDef{t} // or else it is Always by another name
	}
}

func (n *network) initiator(entry *node) *ir.Initiator {
	initiator := &ir.Initiator{Adds: entry.get("initiatorPolicy").oneOf("Add", "Ignore") == 0}
	if entry.get("initiatorType").oneOf("Event", "AbsoluteTime") == 0 {
		initiator.Filter = n.filter(entry)
		return initiator
	}
	initiator.At = n.timeStamp(entry.get("timeStamp"))
	if every := entry.get("repeatingInterval"); every.given() {
		initiator.Every = every.whole(0, maxDuration)
	}
	return initiator
}

func (n *network) timeStamp(text *node) int64 {
	at, err := wallclock.Parse(timeStampLayout, text.required(), n.program.Zone)
	if err != nil {
		text.fail("%q is not a time of the form dd/MM/yyyy-HH:mm:ss", text.text())
	}
	return at.UnixMilli()
}

func (n *network) addTerminator(spans *ir.Spans, entry *node) {
	kind := entry.get("terminatorType").oneOf("Event", "AbsoluteTime", "RelativeTime")
	t := &ir.Terminator{Discards: entry.get("terminationType").optionOf("Terminate", "Discard") == 1}
	switch policy, policies := entry.get("terminatorPolicy"), []string{"First", "Last", "Each"}; kind {
	case 0:
		t.Ends = ir.Quantifier(policy.oneOf(policies...))
		n.eventTerminator(t, spans, entry)
	case 1:
		if t.At, t.Ends = n.timeStamp(entry.get("timeStamp")), ir.EndEach; policy.given() {
			t.Ends = ir.Quantifier(policy.oneOf(policies...))
		}
	default:
		if lifetime := max(entry.get("relativeTime").whole(0, maxDuration), 1); spans.Lifetime == 0 || lifetime < spans.Lifetime {
			spans.Lifetime, spans.ExpiryDiscards = lifetime, t.Discards
		}
		return
	}
	spans.Terminators = append(spans.Terminators, t)
}

// eventTerminator lets the condition read the initiator too, if all initiating events are of one other type.
func (n *network) eventTerminator(t *ir.Terminator, spans *ir.Spans, entry *node) {
	schema := n.eventType(entry.get("name"))
	in := n.eventScope(schema.Name, schema)
	var initiating []*event.Schema
	for _, initiator := range spans.Initiators {
		if initiator.Filter != nil && !slices.Contains(initiating, initiator.Filter.Schema) {
			initiating = append(initiating, initiator.Filter.Schema)
		}
	}
	if len(initiating) == 1 && initiating[0] != schema {
		in.events[initiating[0].Name] = ir.StreamRef(1, initiating[0])
		in.hint = "only " + schema.Name + " and " + initiating[0].Name + " can be read here"
	}
	t.Filter = &ir.Filter{Schema: schema, Written: entry.get("name").written()}
	for _, condition := range n.condition(entry.get("condition"), in).Conjuncts() {
		if condition.Reads(1) {
			t.When = ir.And(t.When, condition)
		} else {
			t.Filter.Where = ir.And(t.Filter.Where, condition)
		}
	}
}

func (n *network) segmentation(definition *node, into *contextDef) {
	s, listed := &segmentationDef{name: definition.get("name").text()}, map[*event.Schema]bool{}
	for _, entry := range definition.get("participantEvents").items() {
		schema := n.eventType(entry.get("name"))
		if listed[schema] {
			entry.get("name").fail("%s is listed twice; for a key of two values, use two segmentations", schema.Name)
		}
		listed[schema], n.uses = true, map[string]bool{s.name + entry.canonical(): true}
		key := n.value(entry.get("expression"), n.eventScope(schema.Name, schema), event.StringType)
		s.keys = append(s.keys, keyDef{ir.TypeKey{Schema: schema, Expr: key}, n.uses})
	}
	into.segmentations = []*segmentationDef{s}
}

func (n *network) composite(definition *node, into *contextDef) {
	for _, member := range definition.get("temporalContexts").parts() {
		for _, t := range n.context(member.get("name"), temporalKind).temporal {
			if slices.Contains(into.temporal, t) {
				continue
			}
			if t.period > 0 && slices.ContainsFunc(into.temporal, func(other *temporalDef) bool { return other.period > 0 }) {
				member.get("name").fail("a composite may have only one sliding window")
			}
			into.temporal = append(into.temporal, t)
		}
	}
	into.segmentations = n.addSegmentations(nil, definition.get("segmentationContexts"))
}

func (n *network) addSegmentations(to []*segmentationDef, members *node) []*segmentationDef {
	for _, member := range members.parts() {
		if s := n.context(member.get("name"), segmentationKind).segmentations[0]; !slices.Contains(to, s) {
			to = append(to, s)
		}
	}
	if len(to) > ir.MaxSegmentations {
		members.fail("there may be at most %d segmentations, global and local together", ir.MaxSegmentations)
	}
	return to
}

// place gives an agent, which has its operands, its spans and segmentations.
func (n *network) place(a *ir.Agent, definition *node) {
	context := n.context(definition.get("context"), "")
	for _, t := range context.temporal {
		if !t.spans.AtStart && len(t.spans.Initiators) == 0 {
			definition.get("context").fail("%s never opens: it needs an initiator, or atStartup", t.name)
		}
		a.Spans, a.Period, a.Duration = append(a.Spans, t.spans), max(a.Period, t.period), max(a.Duration, t.duration)
		maps.Copy(n.uses, t.uses)
	}
	segmentations := slices.Clone(context.segmentations)
	if a.Kind != ir.AgentEach {
		segmentations = n.addSegmentations(segmentations, definition.get("internalSegmentation"))
	}
	bounds, operands := (&ir.Agent{Spans: a.Spans}).Inputs(), (&ir.Agent{Operands: a.Operands}).Inputs()
	for i, s := range segmentations {
		// Where no initiator or terminator has a key, all keys have the same windows, which makes it a local one.
		if i < len(context.segmentations) && slices.ContainsFunc(s.keys, func(key keyDef) bool { return key.covers(bounds) }) {
			a.Global = append(a.Global, n.keysFor(s, slices.Concat(bounds, operands)))
		} else if a.Kind != ir.AgentEach {
			a.Local = append(a.Local, n.keysFor(s, operands))
		}
	}
}

func (k keyDef) covers(types []*event.Schema) bool {
	return slices.ContainsFunc(types, func(exact *event.Schema) bool { return exact.Is(k.Schema) })
}

func (n *network) keysFor(s *segmentationDef, types []*event.Schema) *ir.Segmentation {
	lowered := &ir.Segmentation{Name: s.name}
	for _, key := range s.keys {
		if key.covers(types) {
			lowered.Keys = append(lowered.Keys, key.TypeKey)
			maps.Copy(n.uses, key.uses)
		}
	}
	return lowered
}
