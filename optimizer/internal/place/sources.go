package place

import (
	"insitu/internal/base/event"
	"insitu/optimizer/internal/cost"
	"insitu/schemas/plan"
)

// addSources gives each site the node in which its own events arise.
func (pl *placer) addSources() {
	for i, site := range pl.plan.Sites {
		source := pl.node(address{kind: plan.Source, site: site.Name})
		source.own = []int{i}
		pl.roots = append(pl.roots, source)
		for _, schema := range pl.program.Schemas {
			if site.Admits(pl.program, schema) {
				pl.arises(source, schema, pl.Rate(i, schema))
			}
		}
	}
}

// priceCentral estimates what it costs to send every event whole, and returns the best place to send them.
func (pl *placer) priceCentral() (centre string) {
	rates := make([]float64, len(pl.roots))
	flows := make(cost.Traffic, len(pl.roots))
	for site, source := range pl.roots {
		for _, schema := range source.arising(pl.program.Schemas) {
			each := cost.Flow{Bytes: pl.Model.Whole(schema), Entries: 1}
			rates[site] += source.born[schema]
			flows.Add(site, each.Times(pl.trueRate(site, schema)))
		}
		flows[site].Bytes += pl.Pace.Lane(flows[site].Entries)
	}
	centre = pl.cheapest(pl.roots, rates)
	pl.plan.Estimate.Central = pl.price(flows, pl.sites[centre]).bytes
	return centre
}

// trueRate prefers a sample to the network file, so that all estimates of bytes have one source.
func (pl *placer) trueRate(site int, schema *event.Schema) float64 {
	sample, sampled := pl.Model.(*cost.Sample)
	if sampled {
		return sample.SiteRate(site, schema)
	}
	return pl.Rate(site, schema)
}

// addGathers makes all input events arise anew at one site. The sources are shared among as many gathers as there are shards.
func (pl *placer) addGathers(site string) {
	var edges []*edge
	for _, source := range pl.roots {
		whole := &edge{from: source, types: source.arising(pl.program.Schemas)}
		for _, schema := range whole.types {
			whole.rate += source.born[schema]
		}
		edges = append(edges, whole)
	}
	clear(pl.origins)
	pl.roots = nil
	for i, group := range pl.spread(edges, pl.plan.Shards) {
		gather := pl.node(address{kind: plan.Gather, site: site, stage: 1, group: i})
		gather.feeds = group
		for _, whole := range group {
			for _, schema := range whole.types {
				pl.arises(gather, schema, whole.from.born[schema])
			}
		}
		pl.roots = append(pl.roots, gather)
	}
	pl.firstStage = 2
}
