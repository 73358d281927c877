package place

import (
	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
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

// priceCentral notes the baseline, and returns the best place to send every event.
func (pl *placer) priceCentral() (centre string) {
	rates := make([]float64, len(pl.roots))
	for site, source := range pl.roots {
		for _, schema := range source.arising(pl.program.Schemas) {
			rates[site] += source.born[schema]
		}
	}
	centre = pl.cheapest(pl.roots, rates, pl.mayGather)
	baseline := plan.Baseline{Centre: centre}
	for _, schema := range pl.program.Schemas {
		if schema.Input {
			size := pl.Model.Whole(schema)
			baseline.Sizes = append(baseline.Sizes, plan.EventSize{Type: schema.Name, Bytes: size.Packed, Measured: size.Measured})
		}
	}
	pl.plan.Baseline = baseline
	pl.plan.Estimate.Central = 0
	for site, source := range pl.roots {
		if part.Site(source.site) == part.Site(centre) {
			continue
		}
		for _, schema := range source.arising(pl.program.Schemas) {
			pl.plan.Estimate.Central += pl.Model.Whole(schema).Packed * pl.trueRate(site, schema)
		}
		if pl.Pace.IsReplay() { // a short one pays mostly for its connections
			pl.plan.Estimate.Central += pl.Pace.Lane(cost.Lane{})
		}
	}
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
	resumed := pl.placeOfResumption(pl.gathersResume())
	for i, group := range pl.spread(edges, pl.plan.Shards) {
		gather := pl.node(address{kind: plan.Gather, site: site, stage: 1, group: i, resumed: resumed})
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
