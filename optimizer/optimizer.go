// Package optimizer turns rules and a network into a plan. It does no I/O, and
// equal requests give equal plans.
//
// It takes internal types, so it serves insitu's own commands and no other program.
package optimizer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/internal/lang"
	"insitu/optimizer/internal/network"
	"insitu/optimizer/internal/place"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// MaxNetworkBytes is the size limit of a network file.
const MaxNetworkBytes = network.MaxFileBytes

type request planning.Request

// Plan returns version 1 of a deployment or, with a Succession, a later one.
func Plan(r planning.Request) (*plan.Plan, error) {
	return (*request)(&r).plan(r.Succession != nil && r.Succession.Stay)
}

// plan makes the plan. With stay, it leaves each kept statement where and how the base has it.
func (r *request) plan(stay bool) (*plan.Plan, error) {
	forced, known := strategies[r.Strategy]
	if !known {
		return nil, fmt.Errorf("unknown strategy %q: give auto, push, pull, home or central", r.Strategy)
	}
	if r.Shards < 0 || r.Shards > ir.MaxShards {
		return nil, fmt.Errorf("the number of shards must be from 1 to %d, not %d", ir.MaxShards, r.Shards)
	}
	inForce := r.Succession != nil && slices.Equal(lang.WithoutSecrets(r.Queries), lang.WithoutSecrets(r.Succession.Base.Sources()))
	program, err := lang.Compile(r.Queries, lang.Options{Timezone: r.Timezone, Plugins: r.Plugins, InForce: inForce})
	if err != nil {
		return nil, err
	}
	net, err := r.network()
	if err != nil {
		return nil, err
	}
	p := r.outline(net, forced)
	options := place.Options{Network: net, Forced: forced, Retention: max(0, r.Retention), Stay: stay, Lost: r.lost()}
	if r.Succession != nil {
		options.Base, err = r.follow(p, program, net)
		if err != nil {
			return nil, err
		}
	}
	if p.Site(p.Control) == nil {
		return nil, fmt.Errorf("the control site %s is not in the network", p.Control)
	}
	if p.Losses != nil {
		options.Recovery = &place.Recovery{Damage: options.Base.Damage(options.Lost), Delivered: r.Succession.Delivered}
	}
	r.addEstimates(&options, p, program)
	p, err = r.place(p, program, options)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// outline returns a first version with its rules and sites.
func (r *request) outline(net *network.Network, forced plan.Strategy) *plan.Plan {
	file := func(source diag.Source) plan.Query { return plan.Query{Name: source.Name, Text: []byte(source.Text)} }
	p := &plan.Plan{
		Version: 1, Timezone: r.Timezone, Network: file(r.Network), Strategy: forced,
		Shards: max(1, r.Shards), Control: cmp.Or(r.Control, net.Centre()), CorrectWithin: r.correctWithin(), Residency: r.Residency,
		Succession: plan.Succession{Anchor: event.NoMark, From: event.NoMark, Floor: event.NoMark},
	}
	for _, query := range r.Queries {
		p.Queries = append(p.Queries, file(query))
	}
	for _, site := range net.Sites() {
		p.Sites = append(p.Sites, plan.Site{Name: site, Types: r.Types[site], Brokers: r.Brokers[site], Since: event.NoMark})
	}
	return p
}

// SitesOf returns the sites of a network file.
func SitesOf(file diag.Source) ([]string, error) {
	net, err := network.Parse(file.Name, file.Text)
	if err != nil {
		return nil, err
	}
	return net.Sites(), nil
}

// network returns the request's network, with the parts of each site, and without the sites that are lost.
func (r *request) network() (net *network.Network, err error) {
	parts := map[string][]string{}
	for _, name := range r.Sites {
		site := part.Site(name)
		if !r.lost().Has(site) {
			parts[site] = append(parts[site], name)
		}
	}
	wanted := slices.Sorted(maps.Keys(parts))
	if r.Network.Name == "" {
		net, err = network.Mesh(wanted)
	} else {
		net, err = network.Parse(r.Network.Name, r.Network.Text)
	}
	if err != nil {
		return nil, err
	}
	sites := net.Sites()
	for _, site := range wanted {
		if !slices.Contains(sites, site) {
			return nil, fmt.Errorf("%s has no site %s; its sites are %s", r.Network.Name, site, strings.Join(sites, ", "))
		}
		net.Split(site, slices.DeleteFunc(parts[site], func(name string) bool { return name == site }))
	}
	for _, site := range r.lost() {
		net.Remove(site)
	}
	return net, nil
}

func (r *request) lost() plan.Lost {
	if r.Succession == nil {
		return r.Without
	}
	return r.Succession.Lost
}

// strategies are the names that a request may give, with what they force.
var strategies = map[string]plan.Strategy{
	"": "", "auto": "", "push": plan.Push, "pull": plan.Pull, "monitor": plan.Pull, "replicate": plan.Pull, "home": plan.Home, "combine": plan.Home, "central": plan.Central,
}

// correctWithin is never 0 after a base that corrects, since the new version reads the late events that the base takes.
func (r *request) correctWithin() int64 {
	switch s := r.Succession; {
	case s != nil && s.Base.CorrectWithin > 0:
		return cmp.Or(r.CorrectWithin.Milliseconds(), s.Base.CorrectWithin)
	case s != nil && !s.TakesAmendments:
		return 0
	}
	return r.CorrectWithin.Milliseconds()
}
