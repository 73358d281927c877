package place

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/optimizer/internal/cost"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

func (n *node) stateful() []*ir.Unit {
	return filter(n.units, func(u *ir.Unit) bool { return !u.Stateless })
}

func (pl *placer) shards(n *node) int {
	if n.like != nil {
		return pl.shards(n.like)
	}
	if n.kind != plan.Rules && n.kind != plan.Evaluator {
		return 1
	}
	if n.shards > 0 {
		return n.shards
	}
	units := n.stateful()
	if slices.ContainsFunc(units, func(u *ir.Unit) bool { return u.Keyed }) {
		return pl.plan.Shards
	}
	return max(1, min(pl.plan.Shards, len(units)))
}

// connect completes the edges, and writes the graph into the plan.
func (pl *placer) connect() error {
	pl.sortNodes()
	for _, n := range pl.nodes {
		if n.kind == plan.Rules && !n.homed {
			pl.route(n)
			pl.addMarks(n)
		}
	}
	pl.routeLoads()
	pl.lengthenBeats()
	pl.addDelivery()
	pl.addFlows()
	pl.addRelays()
	pl.sortNodes()
	pl.boundLatencies()
	pl.estimate()
	numbers := map[*node]int{}
	for to, n := range pl.nodes {
		numbers[n] = to
		pl.plan.Fragments = append(pl.plan.Fragments, pl.fragment(n))
		for _, e := range n.feeds {
			routes, err := pl.routes(e)
			if err != nil {
				return err
			}
			pl.plan.Channels = append(pl.plan.Channels, plan.Channel{
				From: numbers[e.from], To: to, MarkMillis: pl.markMillis(e, n), Readers: ids(e.readers), Routes: routes,
			})
		}
	}
	pl.addDomains(numbers)
	return nil
}

func (pl *placer) fragment(n *node) plan.Fragment {
	f := plan.Fragment{
		Name: n.name(), Kind: n.kind, Site: n.site, Stage: n.stage, Serves: n.serves,
		Shards: pl.shards(n), Units: ids(n.units), Resumes: pl.resumptions[n.resumed],
	}
	for _, unit := range n.units {
		pl.addDonors(&f, n, unit)
		pl.addResumptions(&f, unit)
	}
	return f
}

// sortNodes puts each node before those that it feeds.
func (pl *placer) sortNodes() {
	order := []plan.Kind{
		plan.Source, plan.Gather, plan.Rekey, plan.Resolver, plan.History, plan.Evaluator,
		plan.Directory, plan.Dispatcher, plan.Rules, plan.Collector, plan.Delivery,
	}
	slices.SortFunc(pl.nodes, func(a, b *node) int {
		return cmp.Or(
			cmp.Compare(a.stage, b.stage),
			cmp.Compare(slices.Index(order, a.kind), slices.Index(order, b.kind)),
			cmp.Compare(a.site, b.site),
			cmp.Compare(a.serves, b.serves),
			cmp.Compare(a.shards, b.shards),
			cmp.Compare(a.wing, b.wing),
			cmp.Compare(a.resumed, b.resumed),
			cmp.Compare(a.beside, b.beside),
			cmp.Compare(a.hub, b.hub),
			cmp.Compare(a.group, b.group),
			cmp.Compare(a.name(), b.name()),
		)
	})
}

// name tells a fragment from the others at its site.
func (p address) name() string {
	name := p.nameOf(p.kind)
	if p.beside != "" {
		name += "-" + p.nameOf(p.beside)
	}
	if p.shards > 0 && (p.hub == "" || p.homed) {
		name += fmt.Sprint("x", p.shards)
	}
	if p.wing > 0 {
		name += fmt.Sprint("w", p.wing)
	}
	if p.resumed > 0 {
		name += fmt.Sprint("r", p.resumed)
	}
	if p.group > 0 {
		name += fmt.Sprint("g", p.group)
	}
	if p.hub != "" {
		name += "-via-" + p.hub
	}
	if p.serves != "" {
		name += "-for-" + p.serves
	}
	return name
}

func (p address) nameOf(kind plan.Kind) string {
	switch {
	case kind != plan.Rules:
		return string(kind)
	case p.homed:
		return string(plan.Home)
	}
	return fmt.Sprintf("%s%d", kind, p.stage)
}

func ids(units []*ir.Unit) []int {
	var numbers []int
	for _, unit := range units {
		numbers = append(numbers, unit.ID)
	}
	return numbers
}

// route has each edge into n carry the types that arise at its start and that
// n reads. So an event enters n once, however many units there read it.
func (pl *placer) route(n *node) {
	stateful := n.stateful()
	for _, e := range n.feeds {
		for _, unit := range stateful {
			types := e.from.arising(unit.Inputs)
			if len(types) > 0 {
				e.types = append(e.types, types...)
				e.readers = append(e.readers, unit)
				e.rate += pl.rate(e.from, unit)
			}
		}
		e.types = ir.SortedSet(e.types)
	}
}

// addMarks gives n a path from every site if it must learn the start time, or would have no clock.
// A gather may have only sites that leave, so it is no clock by itself.
func (pl *placer) addMarks(n *node) {
	upstream := map[*node]bool{}
	n.visit(upstream)
	hasClock := slices.ContainsFunc(pl.roots, func(root *node) bool { return upstream[root] && pl.stays(root.site) })
	needsStart := slices.ContainsFunc(n.units, func(u *ir.Unit) bool { return u.NeedsStart })
	if hasClock && !needsStart && pl.Forced != plan.Central {
		return
	}
	for _, root := range pl.roots {
		if !upstream[root] && pl.stays(root.site) {
			n.feed(root)
		}
	}
}

func (n *node) visit(seen map[*node]bool) {
	if seen[n] {
		return
	}
	seen[n] = true
	for _, e := range n.feeds {
		e.from.visit(seen)
	}
}

func (pl *placer) addDelivery() {
	last := slices.MaxFunc(pl.nodes, func(a, b *node) int { return cmp.Compare(a.stage, b.stage) })
	delivery := pl.node(address{kind: plan.Delivery, site: pl.plan.Control, stage: last.stage + 1})
	for _, n := range pl.nodes {
		if slices.ContainsFunc(n.units, func(u *ir.Unit) bool { return u.Publishes }) {
			pl.publish(n, delivery)
		}
	}
	// With nothing to publish, or with all other sites lost, it must still have the time and hear of cutovers.
	delivery.feed(pl.node(address{kind: plan.Source, site: pl.plan.Control}))
}

func (pl *placer) publish(n, delivery *node) {
	combiner := pl.combinerOf(n)
	if combiner != nil {
		combiner.feed(n)
		n = combiner
	}
	delivery.feed(n)
}

func (pl *placer) routes(e *edge) ([]plan.Route, error) {
	var routes []plan.Route
	for _, schema := range e.types {
		fields := schema.FieldNames()
		if e.readers != nil {
			fields = pl.neededFields(e.readers, schema)
		}
		codec, err := wire.NewRowCodec(schema, fields, pl.program.Schemas)
		if err != nil {
			return nil, err
		}
		routes = append(routes, plan.Route{Type: schema.Name, Fields: fields, RowSchema: codec.AvroSchema()})
	}
	return routes, nil
}

func (pl *placer) neededFields(readers []*ir.Unit, schema *event.Schema) []string {
	var slots []int
	for _, unit := range readers {
		if !slices.Contains(unit.Inputs, schema) {
			continue
		}
		key := cost.UnitType{Unit: unit, Schema: schema}
		_, known := pl.fields[key]
		if !known {
			pl.fields[key] = ir.NeededFields(unit.Statements, schema)
		}
		slots = append(slots, pl.fields[key]...)
	}
	slices.Sort(slots)
	return schema.NamesOf(slices.Compact(slots))
}
