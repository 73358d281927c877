package place

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/schemas/plan"
)

// Loads are rare, and a lane costs marks all the time. So they use the lanes that are there, as far as they can.

// routeLoads leads the loads of all stores to the fragments that keep them.
func (pl *placer) routeLoads() {
	for _, n := range slices.Clone(pl.nodes) {
		for _, unit := range n.units {
			switch {
			case unit.Loads() == nil || n.homed: // a home gets them as it gets events
			case n.hub != "":
				pl.loadCopy(n, unit)
			default:
				pl.loadKeeper(n, unit)
			}
		}
	}
}

// loadKeeper lets a unit's loads come from each site that feeds its fragment directly.
func (pl *placer) loadKeeper(n *node, unit *ir.Unit) {
	for _, e := range pl.feedsFromSites(n) {
		e.include(loadsFor(unit))
		if e.from.kind != plan.Gather {
			continue
		}
		for _, whole := range e.from.feeds {
			whole.include(&edge{types: unit.Loads()})
		}
	}
}

// loadCopy lets them come from each site that feeds the hub, since every copy must get them.
func (pl *placer) loadCopy(n *node, unit *ir.Unit) {
	keepers := pl.choices[unit.ID].keepers
	hub := pl.node(n.hubAddress())
	n.feed(hub).include(loadsFor(keepers))
	for _, e := range pl.feedsFromSites(hub) {
		e.include(loadsFor(keepers))
		if part.Site(e.from.site) == n.site { // the hub sends no site its own events
			n.feed(e.from).include(loadsFor(unit))
		}
	}
}

func loadsFor(unit *ir.Unit) *edge { return &edge{types: unit.Loads(), readers: []*ir.Unit{unit}} }

// feedsFromSites returns the edges into n from where input events arise. If none is from a site that stays, it adds one from n's own.
func (pl *placer) feedsFromSites(n *node) []*edge {
	feeds := filter(n.feeds, func(e *edge) bool { return slices.Contains(pl.roots, e.from) })
	own := slices.IndexFunc(pl.roots, func(root *node) bool { return root.site == n.site })
	stays := func(e *edge) bool { return pl.stays(e.from.site) }
	if !slices.ContainsFunc(feeds, stays) && own >= 0 {
		return append(feeds, n.feed(pl.roots[own]))
	}
	return feeds
}
