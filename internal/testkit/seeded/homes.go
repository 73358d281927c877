package seeded

import (
	"slices"

	"insitu/schemas/plan"
)

// MergesHomes reports whether a fragment of a plan inherits one unit from several sites.
func MergesHomes(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Fragments, func(f plan.Fragment) bool {
		return len(f.Donors) > 1 && f.Donors[0].Unit == f.Donors[1].Unit && f.Donors[0].Heir == f.Donors[1].Heir
	})
}

// ShortenLeases has the keys of a plan lapse within the seconds that a workload lasts.
func ShortenLeases(p *plan.Plan) {
	for i := range p.Domains {
		p.Domains[i].Lease = 100
		p.Domains[i].Keep = 0
	}
}
