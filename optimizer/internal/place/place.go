// Package place decides where each unit of a program runs, and joins the places with channels.
package place

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"insitu/internal/event"
	"insitu/internal/ir"
	"insitu/internal/plan"
	"insitu/optimizer/internal/network"
)

// A node is a fragment while the plan is being made.
type node struct {
	kind  plan.Kind
	site  string
	stage int
	units []*ir.Unit
	born  map[*event.Schema]float64 // the types that can arise in it, with their rates before filters
	feeds []*edge                   // the channels into it
}

type placer struct {
	plan    *plan.Plan
	program *ir.Program
	network *network.Network
	forced  plan.Strategy
	nodes   []*node
	roots   []*node                   // where input events first meet a rule
	origins map[*event.Schema][]*node // where each type can arise
	// firstStage is the lowest stage of a unit that runs at one site.
	firstStage int
}

// Place fills in the statements, fragments and channels of a plan that has its
// sites, control site and shard count. An empty strategy lets it choose.
func Place(p *plan.Plan, program *ir.Program, net *network.Network, forced plan.Strategy) error {
	pl := &placer{plan: p, program: program, network: net, forced: forced, origins: map[*event.Schema][]*node{}, firstStage: 1}
	pl.addSources()
	if forced == plan.Central {
		pl.addGather()
	} else if slices.ContainsFunc(program.Units, pl.maySplitBySite) {
		// An event from afar would reach a site's own copy of such a unit, so no other unit shares its stage.
		pl.firstStage = 2
	}
	p.Statements = make([]plan.Statement, len(program.Statements))
	for _, unit := range program.Units {
		decision := pl.place(unit)
		for _, s := range unit.Statements {
			decision.Name, decision.Identity, decision.Unit = s.Name, int64(s.Identity), unit.ID
			p.Statements[s.Rank] = decision
		}
	}
	return pl.connect()
}

func (pl *placer) node(kind plan.Kind, site string, stage int) *node {
	i := slices.IndexFunc(pl.nodes, func(n *node) bool { return n.kind == kind && n.site == site && n.stage == stage })
	if i < 0 {
		i = len(pl.nodes)
		pl.nodes = append(pl.nodes, &node{kind: kind, site: site, stage: stage, born: map[*event.Schema]float64{}})
	}
	return pl.nodes[i]
}

func (pl *placer) arises(n *node, schema *event.Schema, rate float64) {
	if _, known := n.born[schema]; !known {
		pl.origins[schema] = append(pl.origins[schema], n)
	}
	n.born[schema] += rate
}

func (pl *placer) addSources() {
	for _, site := range pl.plan.Sites {
		source := pl.node(plan.Source, site.Name, 0)
		pl.roots = append(pl.roots, source)
		for _, schema := range pl.program.Schemas {
			if site.Admits(pl.program, schema) {
				pl.arises(source, schema, pl.network.Rate(site.Name, schema.Name))
			}
		}
	}
}

// addGather makes all input events arise anew at one site.
func (pl *placer) addGather() {
	site, _ := pl.cheapest(pl.roots, pl.program.Schemas)
	gather := pl.node(plan.Gather, site, 1)
	clear(pl.origins)
	for _, source := range pl.roots {
		whole := gather.feed(source)
		for _, schema := range pl.program.Schemas {
			if rate, ok := source.born[schema]; ok {
				whole.types = append(whole.types, schema)
				pl.arises(gather, schema, rate)
			}
		}
	}
	pl.roots, pl.firstStage = []*node{gather}, 2
}

// suppliers returns the nodes in which a unit's inputs can arise.
func (pl *placer) suppliers(unit *ir.Unit) []*node {
	var nodes []*node
	for _, schema := range unit.Inputs {
		for _, origin := range pl.origins[schema] {
			if !slices.Contains(nodes, origin) {
				nodes = append(nodes, origin)
			}
		}
	}
	return nodes
}

func (n *node) rate(schemas []*event.Schema) (total float64) {
	for _, schema := range schemas {
		total += n.born[schema]
	}
	return total
}

// host puts a unit in a node, to read the events that arise in the suppliers.
func (pl *placer) host(n *node, unit *ir.Unit, suppliers ...*node) {
	n.units = append(n.units, unit)
	rate := 0.0
	for _, supplier := range suppliers {
		if rate += supplier.rate(unit.Inputs); supplier != n {
			n.feed(supplier)
		}
	}
	for _, schema := range unit.Outputs {
		pl.arises(n, schema, min(rate, maxRate))
	}
}

// maxRate keeps estimates finite however many rules feed one another.
const maxRate = 1e15

func (pl *placer) maySplitBySite(unit *ir.Unit) bool { return unit.BySite && pl.forced == "" }

func (pl *placer) place(unit *ir.Unit) plan.Statement {
	suppliers := pl.suppliers(unit)
	var decision plan.Statement
	switch derived := slices.ContainsFunc(suppliers, func(n *node) bool { return n.kind != plan.Source }); {
	case unit.Stateless:
		for _, supplier := range suppliers {
			pl.host(supplier, unit, supplier)
		}
		decision = plan.Statement{Strategy: plan.Local, Reason: "it looks at one event at a time, so it runs wherever the event arises"}
	case pl.maySplitBySite(unit) && !derived && len(suppliers) > 0:
		for _, source := range suppliers {
			pl.host(pl.node(plan.Rules, source.site, 1), unit, source)
		}
		decision = plan.Statement{Strategy: plan.Local, Reason: "it is keyed by @site, so each site runs it on its own events"}
	default:
		decision = pl.coordinate(unit, suppliers)
	}
	if pl.forced == plan.Central {
		return plan.Statement{Strategy: plan.Central, Coordinator: pl.roots[0].site, Reason: "every event is sent, whole, to one site, as was asked"}
	}
	return decision
}

// coordinate places a unit at one site.
func (pl *placer) coordinate(unit *ir.Unit, suppliers []*node) plan.Statement {
	site, cost := pl.cheapest(suppliers, unit.Inputs)
	sites := map[string]bool{}
	for _, supplier := range suppliers {
		sites[supplier.site] = true
	}
	decision := plan.Statement{Strategy: plan.Local, Coordinator: site, Cost: cost}
	switch {
	case len(suppliers) == 0:
		decision.Reason = "no event reaches it, so it needs only the time"
		if pl.forced == plan.Central {
			decision.Coordinator = pl.roots[0].site
		}
	case len(sites) == 1:
		decision.Coordinator = suppliers[0].site
		decision.Reason = "all of its events arise at " + decision.Coordinator
	default:
		decision.Strategy = plan.Push
		decision.Reason = fmt.Sprintf("it combines events from %s, and %s is the cheapest place to gather them; it is not local because %s",
			list(slices.Sorted(maps.Keys(sites))), site, pl.whyNotLocal(unit))
	}
	stage := pl.firstStage
	for _, supplier := range suppliers {
		// Within a fragment, an event reaches only the shard in which it arose.
		if supplier.kind == plan.Rules && supplier.site == decision.Coordinator && pl.plan.Shards == 1 {
			stage = max(stage, supplier.stage)
		} else {
			stage = max(stage, supplier.stage+1)
		}
	}
	pl.host(pl.node(plan.Rules, decision.Coordinator, stage), unit, suppliers...)
	return decision
}

func (pl *placer) whyNotLocal(unit *ir.Unit) string {
	switch {
	case !unit.BySite:
		return "its state is not keyed by @site"
	case pl.forced != "":
		return "push was asked for"
	}
	return "some of its events come from a rule that keeps state"
}

func list(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%d sites", len(names))
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// cheapest returns the site with the lowest sum of rate times latency. A tie
// goes to the one nearest the control site, which receives the detections.
func (pl *placer) cheapest(suppliers []*node, schemas []*event.Schema) (best string, lowest float64) {
	rates := make([]float64, len(suppliers))
	for i, supplier := range suppliers {
		rates[i] = supplier.rate(schemas)
	}
	const rounding = 1e-12
	for _, site := range pl.plan.Sites {
		cost := 0.0
		for i, supplier := range suppliers {
			cost += rates[i] * pl.network.Latency(supplier.site, site.Name)
		}
		if best == "" || cost < lowest*(1-rounding) || cost <= lowest*(1+rounding) &&
			pl.network.Latency(site.Name, pl.plan.Control) < pl.network.Latency(best, pl.plan.Control) {
			best, lowest = site.Name, cost
		}
	}
	return best, lowest
}
