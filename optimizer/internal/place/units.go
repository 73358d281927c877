package place

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/schemas/plan"
)

// placeUnit runs a unit wherever its events arise, once for each site, or at one coordinator.
func (pl *placer) placeUnit(unit *ir.Unit) (decision plan.Statement, err error) {
	suppliers := pl.suppliers(unit)
	hasWork := len(suppliers) > 0 || pl.pasts[unit.ID].pinned
	switch {
	case unit.Stateless:
		for _, supplier := range suppliers {
			pl.host(supplier, unit, supplier)
		}
		decision = plan.Statement{Strategy: plan.Local, Reason: "it looks at one event at a time, so it runs wherever the event arises"}
	case pl.maySplitBySite(unit) && allSources(suppliers) && hasWork:
		pl.splitBySite(unit, suppliers)
		decision = plan.Statement{Strategy: plan.Local, Reason: "it is keyed by @site, so each site runs it on its own events"}
	default:
		decision, err = pl.coordinate(unit, suppliers)
	}
	if pl.Forced == plan.Central {
		decision = plan.Statement{Strategy: plan.Central, Coordinator: pl.roots[0].site, Reason: "every event is sent, whole, to one site, as was asked"}
	}
	return decision, err
}

func (pl *placer) maySplitBySite(unit *ir.Unit) bool {
	past := &pl.pasts[unit.ID]
	if past.pinned {
		return unit.BySite && past.bySite()
	}
	hints := pl.hints[unit.ID]
	forcedToGather := pl.Forced == plan.Central || pl.Forced == plan.Push && hints.Strategy == ""
	return unit.BySite && !hints.Gathers() && !forcedToGather
}

// splitBySite runs a unit at each site, on the events of all of that site's parts.
func (pl *placer) splitBySite(unit *ir.Unit, sources []*node) {
	resumed := pl.resumedPlace(unit)
	nodeFor := func(site string) *node {
		at := address{kind: plan.Rules, site: site, stage: 1, shards: pl.pinnedShards(unit), resumed: resumed}
		if !pl.stays(site) { // the control site stands in for it, so that its timers still fire
			at.site = pl.plan.Control
			at.serves = site
		}
		return pl.node(at)
	}
	for _, first := range sources {
		if part.Index(first.site) > 0 {
			continue
		}
		parts := filter(sources, func(source *node) bool { return part.Site(source.site) == first.site })
		n := nodeFor(first.site)
		pl.host(n, unit, parts...)
		n.own = nil
		for _, source := range parts {
			n.own = append(n.own, source.own...)
		}
	}
	for _, site := range pl.departed(unit) {
		pl.host(nodeFor(site), unit)
	}
}

// stays reports whether a site is in the plan, and does not leave with it.
func (pl *placer) stays(site string) bool {
	planned := pl.plan.Site(site)
	return planned != nil && !planned.Leaves
}

// coordinate places a unit at one site.
func (pl *placer) coordinate(unit *ir.Unit, suppliers []*node) (plan.Statement, error) {
	sites := sitesOf(suppliers)
	coordinator := pl.coordinator(unit, suppliers, sites)
	decision := plan.Statement{Strategy: plan.Local, Coordinator: coordinator}
	asked := pl.asked(unit)
	allThere := len(sites) == 1 && sites[0] == coordinator
	staysHomed := pl.pasts[unit.ID].homes != nil && pl.pasts[unit.ID].stopped
	mayBeLocal := asked == "" && !staysHomed || asked == plan.Local || pl.Forced == plan.Central
	switch {
	case len(sites) == 0:
		decision.Reason = "no event reaches it, so it needs only the time"
	case allThere && mayBeLocal:
		decision.Reason = "all of its events arise at " + coordinator
	case pl.chosen:
		if c := pl.choices[unit.ID]; c != nil && c.strategy == plan.Home {
			decision.Coordinator = pl.plan.Sites[c.homing.directory].Name
		}
		strategy, sent := pl.outcome(unit, suppliers, pl.sites[coordinator])
		decision.Strategy = strategy
		decision.Bytes = sent.bytes
		decision.Cost = sent.cost
		pl.explain(&decision, unit, sites)
	case allSources(suppliers) && (sendsLess(asked) || staysHomed || !allThere):
		pl.choices[unit.ID] = &choice{Demand: pl.demand(unit, suppliers), coordinator: pl.sites[coordinator]}
	}
	if pulls(decision.Strategy) {
		return decision, pl.pull(unit, coordinator, suppliers)
	}
	if decision.Strategy == plan.Home {
		pl.home(unit, decision.Coordinator, suppliers)
		return decision, nil
	}
	if decision.Strategy == plan.Replicate {
		pl.replicate(unit, coordinator, suppliers)
		return decision, nil
	}
	pl.push(unit, coordinator, suppliers)
	return decision, nil
}

func sitesOf(nodes []*node) (sites []string) {
	for _, n := range nodes {
		sites = append(sites, n.site)
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// push puts a unit at its coordinator, in the first stage that all of its events can reach.
func (pl *placer) push(unit *ir.Unit, coordinator string, suppliers []*node) {
	at := address{
		kind:    plan.Rules,
		site:    coordinator,
		stage:   pl.firstStage,
		shards:  pl.pinnedShards(unit),
		wing:    pl.wing(unit, suppliers),
		resumed: pl.resumedPlace(unit),
	}
	for _, supplier := range suppliers {
		if pl.mayJoin(supplier, at) {
			at.stage = max(at.stage, supplier.stage)
		} else {
			at.stage = max(at.stage, supplier.stage+1)
		}
	}
	pl.host(pl.node(at), unit, suppliers...)
}

// mayJoin reports whether a unit that is bound for an address may run in the fragment of its supplier.
// Within a fragment, an event reaches only the shard in which it arose, so there must be just one.
func (pl *placer) mayJoin(supplier *node, at address) bool {
	at.stage = supplier.stage
	oneShard := pl.plan.Shards == 1 && at.shards == 0
	return supplier.address == at && supplier.own == nil && oneShard
}

func (pl *placer) coordinator(unit *ir.Unit, suppliers []*node, sites []string) string {
	asked := pl.hints[unit.ID].Coordinator
	earlier := pl.pasts[unit.ID].coordinator
	isAllowed := pl.mayCoordinate(unit)
	switch {
	case pl.Forced == plan.Central:
		return pl.roots[0].site
	case asked != "":
		return asked
	case len(sites) == 1 && pl.stays(sites[0]) && isAllowed(sites[0]):
		return sites[0]
	case pl.Stay && pl.plan.Site(earlier) != nil && isAllowed(earlier):
		return earlier
	case pl.pasts[unit.ID].strategy == plan.Replicate && pl.stays(earlier) && isAllowed(earlier): // it matters little where a hub is
		return earlier
	case pl.choices[unit.ID] != nil:
		return pl.plan.Sites[pl.choices[unit.ID].coordinator].Name
	}
	rates := make([]float64, len(suppliers))
	for i, supplier := range suppliers {
		rates[i] = pl.rate(supplier, unit)
	}
	return pl.cheapest(suppliers, rates, isAllowed)
}

// cheapest returns the allowed site with the lowest sum of rate times latency. A tie
// goes to the one nearest the control site, which receives the detections.
func (pl *placer) cheapest(suppliers []*node, rates []float64, isAllowed func(site string) bool) string {
	costs := make([]float64, len(pl.plan.Sites))
	for i, supplier := range suppliers {
		from := pl.sites[supplier.site]
		for site := range costs {
			costs[site] += rates[i] * pl.Network.Between(from, site)
		}
	}
	const rounding = 1e-12
	control := pl.sites[pl.plan.Control]
	isOpen := func(s plan.Site) bool { return !s.Leaves && isAllowed(s.Name) }
	best := slices.IndexFunc(pl.plan.Sites, isOpen)
	for site, total := range costs {
		cheaper := total < costs[best]*(1-rounding)
		tied := total <= costs[best]*(1+rounding)
		nearer := pl.Network.Between(site, control) < pl.Network.Between(best, control)
		if isOpen(pl.plan.Sites[site]) && (cheaper || tied && nearer) {
			best = site
		}
	}
	return pl.plan.Sites[best].Name
}

// filter returns a new list of the items that are wanted.
func filter[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}
