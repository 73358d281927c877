package place

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// lodges reports whether a unit gets homes though its state cannot be rebuilt. All of that goes to the directory's site at first.
func (pl *placer) lodges(unit *ir.Unit) bool {
	p := &pl.pasts[unit.ID]
	return p.pinned && p.homes == nil && pl.planned(unit).Strategy.HasHomes()
}

// addLodgerDonors gives one of the other homes of such a unit a share, with no keys, from each task that the first hears from.
func (pl *placer) addLodgerDonors(f *plan.Fragment, n *node, unit *ir.Unit) {
	firstNode := *n
	firstNode.site = n.directory.site
	first := plan.Fragment{Site: firstNode.site}
	pl.addDonors(&first, &firstNode, unit)
	for _, donor := range slices.Concat(first.Donors, first.Witnesses) {
		donor.Share = plan.NoKeys
		f.Donors = append(f.Donors, donor)
	}
}

// moves reports whether the keys of a homed unit may get other homes at the cutover.
// All state must be at hand then, and all units that share the homes must keep the same sites.
func (pl *placer) moves(unit *ir.Unit) bool {
	if !pl.keepsHomes(unit) || !pl.Base.MovesKeys || pl.Recovery != nil || len(pl.Base.Stopped) > 0 {
		return false
	}
	before := pl.Base.Domains[pl.pasts[unit.ID].homes.domain].Homes
	after := pl.homeSites(pl.directoryOf(unit))
	return slices.Equal(slices.Sorted(slices.Values(before)), slices.Sorted(slices.Values(after)))
}

// leadingDomain returns the domain of the base whose homes a unit goes on with. As keys move, those with one name become one.
func (pl *placer) leadingDomain(unit *ir.Unit) int {
	own := pl.pasts[unit.ID].homes.domain
	if !pl.moves(unit) {
		return own
	}
	old := &pl.Base.Domains[own]
	return slices.IndexFunc(pl.Base.Domains, func(d plan.Domain) bool {
		return d.Directory == old.Directory && d.Name == old.Name && d.Lease == old.Lease
	})
}
