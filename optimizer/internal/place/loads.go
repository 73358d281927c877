package place

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// routeLoads lets the loads of n's stores come from each site that feeds n directly. They are rare, and a
// lane costs marks all the time, so they get none between sites. If no site feeds n, its own site does.
func (pl *placer) routeLoads(n *node) {
	for _, unit := range n.units {
		loads := unit.Loads()
		if loads == nil {
			continue
		}
		for _, e := range pl.feedsFromSites(n) {
			e.include(&edge{types: loads, readers: []*ir.Unit{unit}})
			if e.from.kind != plan.Gather {
				continue
			}
			for _, whole := range e.from.feeds {
				whole.include(&edge{types: loads})
			}
		}
	}
}

// feedsFromSites returns the edges into n from where input events arise, and adds one if none is from a site that stays.
func (pl *placer) feedsFromSites(n *node) []*edge {
	feeds := filter(n.feeds, func(e *edge) bool { return slices.Contains(pl.roots, e.from) })
	own := slices.IndexFunc(pl.roots, func(root *node) bool { return root.site == n.site })
	stays := func(e *edge) bool { return pl.stays(e.from.site) }
	if !slices.ContainsFunc(feeds, stays) && own >= 0 {
		return append(feeds, n.feed(pl.roots[own]))
	}
	return feeds
}
