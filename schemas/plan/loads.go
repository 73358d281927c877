package plan

import (
	"slices"

	"insitu/internal/base/ir"
)

// Loaders returns the sites from which a load, of the type with this name, reaches its store.
func (p *Plan) Loaders(load string) (sites []string) {
	for _, c := range p.Channels {
		from := &p.Fragments[c.From]
		carries := slices.ContainsFunc(c.Routes, func(r Route) bool { return r.Type == load })
		if carries && from.Kind == Source && !slices.Contains(sites, from.Site) {
			sites = append(sites, from.Site)
		}
	}
	slices.Sort(sites)
	return sites
}

// TakesLoads reports whether any store can be loaded. None can under a plan of the first release.
func (p *Plan) TakesLoads() bool {
	return slices.ContainsFunc(p.Channels, func(c Channel) bool { return slices.ContainsFunc(c.Routes, Route.isLoad) })
}

func (r Route) isLoad() bool { return ir.IsLoad(r.Type) }
