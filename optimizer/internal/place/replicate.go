package place

import (
	"fmt"
	"slices"

	"insitu/internal/analysis/replica"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/optimizer/internal/cost"
	"insitu/schemas/plan"
)

// offerCopies makes replicate a choice's offer, if it is sound.
func (pl *placer) offerCopies(c *choice) {
	keepers, err := replica.Keepers(c.Unit)
	if err != nil {
		c.whyNot[plan.Replicate] = err.Error()
		return
	}
	c.offer = plan.Replicate
	c.keepers = keepers
}

// exchangeOfCopies has a site's own writes as its reports, and those of all others as its requests.
func (pl *placer) exchangeOfCopies(c *choice) cost.Exchange {
	sent := cost.NewExchange(len(pl.plan.Sites))
	sent.Reports = pl.Model.Writes(&c.Demand, c.keepers)
	for site, writes := range sent.Reports {
		for other, planned := range pl.plan.Sites {
			if planned.Whole() != pl.plan.Sites[site].Whole() && part.Index(planned.Name) == 0 && c.Rates[other] != nil {
				sent.Requests.Add(other, writes)
			}
		}
	}
	return sent
}

// replicate gives each site a copy of a unit, and joins the copies through a hub at the coordinator.
// All replicated units of one coordinator and wing share these fragments.
func (pl *placer) replicate(unit *ir.Unit, coordinator string, sources []*node) {
	at := address{
		kind: plan.Rules, stage: pl.firstStage + 1, shards: 1, wing: pl.wing(unit, sources), resumed: pl.resumedPlace(unit),
		hub: part.Site(coordinator),
	}
	keepers := pl.choices[unit.ID].keepers
	hub := pl.addHub(at, keepers, sources)
	for _, site := range pl.copySites(coordinator, sources) {
		at.site = site
		n := pl.node(at)
		pl.host(n, unit, filter(sources, func(source *node) bool { return part.Site(source.site) == site })...)
		if hub == nil {
			continue
		}
		fromHub := n.feed(hub)
		for _, e := range hub.feeds {
			if slices.Contains(e.readers, keepers) {
				fromHub.include(&edge{types: e.types, readers: []*ir.Unit{keepers}})
			}
		}
	}
}

// copySites returns those where a unit's events arise, and its coordinator. The parts of a site share one copy.
func (pl *placer) copySites(coordinator string, sources []*node) []string {
	sites := []string{part.Site(coordinator)}
	for _, source := range sources {
		if pl.stays(source.site) {
			sites = append(sites, part.Site(source.site))
		}
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// addHub leads the keepers' events to the collector for the copies at an address. It returns nil if they need nothing from afar.
func (pl *placer) addHub(copies address, keepers *ir.Unit, sources []*node) *node {
	writers := filter(sources, func(source *node) bool { return source.arising(keepers.Inputs) != nil })
	if len(writers) == 0 && !keepers.NeedsStart {
		return nil
	}
	hub := pl.node(copies.hubAddress())
	for _, source := range writers {
		hub.feed(source).include(&edge{types: source.arising(keepers.Inputs), readers: []*ir.Unit{keepers}})
	}
	for _, root := range pl.roots {
		if keepers.NeedsStart && pl.stays(root.site) {
			hub.feed(root)
		}
	}
	return hub
}

// hubAddress returns that of the collector for the copies at p.
func (p address) hubAddress() address {
	at := p.relay(plan.Collector)
	at.site = p.hub
	at.stage--
	return at
}

// addWrites gives the edges into a hub or a copy the writes that they carry.
func (pl *placer) addWrites(n *node) {
	for _, e := range n.feeds {
		for _, c := range pl.choicesOf(e.readers) {
			switch {
			case n.kind == plan.Collector:
				e.flow = e.flow.Add(c.exchange.Reports[pl.sites[e.from.site]])
			case e.from.kind == plan.Collector:
				e.flow = e.flow.Add(c.exchange.Requests[pl.sites[n.site]])
			default:
				n.needs += pl.rate(e.from, c.Unit) // each lookup waits for the hub's mark
			}
		}
		n.needs += cost.Needs(e.flow.Entries)
	}
}

func (w *weighing) priceOfCopies(copies []*choice) (total price) {
	sent := w.exchangeOf(copies)
	var lookups float64
	for _, c := range copies {
		lookups = max(lookups, w.pushTraffic(nil, c).Sum().Entries)
	}
	beat := shortest(copies, (*choice).pushBeat)
	for site := range w.plan.Sites {
		if supplies(site, copies) {
			total = total.plus(w.priceOfLane(site, sent.Reports[site], lookups, beat))
			total = total.plus(w.priceOfLane(site, sent.Requests[site], lookups, beat))
		}
	}
	return total
}

// addCopyDonors names the one copy of an old unit whose state a fragment takes over: that of its own site, if there is one.
//
// A copy that stops owes the rows of its site. It can make up for them only while each site has a copy with the same
// duties as before. Otherwise the coordinator must hear of the stop, so all other copies are its witnesses.
func (pl *placer) addCopyDonors(f *plan.Fragment, unit, old *ir.Unit) {
	var copies []plan.Donor
	for _, task := range pl.Base.TasksOf(old) {
		if !pl.dead(task.Fragment) {
			copies = append(copies, plan.Donor{Heir: unit.ID, Unit: old.ID, Site: pl.Base.Fragments[task.Fragment].Site, Task: pl.Base.TaskIndex(task)})
		}
	}
	if copies == nil {
		return
	}
	own := max(0, slices.IndexFunc(copies, func(d plan.Donor) bool { return d.Site == part.Site(f.Site) }))
	f.Donors = append(f.Donors, copies[own])
	coordinator := part.Site(pl.planned(unit).Coordinator)
	if part.Site(f.Site) == coordinator && !pl.keepsCopies(unit, old, copies) {
		f.Witnesses = append(f.Witnesses, slices.Delete(copies, own, own+1)...)
	}
}

func (pl *placer) keepsCopies(unit, old *ir.Unit, copies []plan.Donor) bool {
	now := pl.planned(unit)
	before := pl.Base.Statements[old.Statements[0].Rank]
	hasNoHeir := func(d plan.Donor) bool {
		return !slices.ContainsFunc(pl.nodes, func(n *node) bool { return n.site == d.Site && slices.Contains(n.units, unit) })
	}
	return now.Strategy == plan.Replicate && now.Coordinator == before.Coordinator && !slices.ContainsFunc(copies, hasNoHeir)
}

func describeCopies(c *choice) string {
	var types []string
	for _, schema := range c.keepers.Inputs {
		if !schema.IsLoad {
			types = append(types, schema.Name)
		}
	}
	const lookups = "Each site runs a copy, and looks its own events up there"
	if types == nil && c.Stores != nil {
		return lookups + ". Only a load changes what it keeps"
	}
	if types == nil {
		return lookups + ". No event changes what it keeps"
	}
	return fmt.Sprintf("%s. Only the %s events that change what it keeps go to all copies", lookups, list(types, "and"))
}
