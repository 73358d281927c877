// Package optimizer turns rules and a network into a plan. It does no I/O, and
// equal requests give equal plans.
package optimizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/engine"
	"insitu/internal/ir"
	"insitu/internal/lang"
	"insitu/internal/lang/diag"
	"insitu/internal/plan"
	"insitu/optimizer/internal/network"
	"insitu/optimizer/internal/place"
)

// MaxNetworkBytes is the size limit of a network file.
const MaxNetworkBytes = network.MaxFileBytes

// Request is all that a plan depends on.
type Request struct {
	Queries  []diag.Source
	Timezone string
	Plugins  *ir.Plugins

	// Network is a file in FERARI's format or YAML. With no name, Sites are a full mesh.
	Network diag.Source
	// Sites must all be in the network, which may have more.
	Sites []string
	Types map[string][]string // the types that some sites are confined to
	// Control is the site of the plans and the detections; empty is the network's centre.
	Control  string
	Shards   int    // zero means one
	Strategy string // auto, push or central; empty is auto
}

// Plan returns version 1 of a deployment.
func Plan(r Request) (*plan.Plan, error) {
	forced, known := map[string]plan.Strategy{"": "", "auto": "", "push": plan.Push, "central": plan.Central}[r.Strategy]
	if !known {
		return nil, fmt.Errorf("unknown strategy %q: give auto, push or central", r.Strategy)
	}
	if r.Shards < 0 || r.Shards > engine.MaxShards {
		return nil, fmt.Errorf("the number of shards must be from 1 to %d, not %d", engine.MaxShards, r.Shards)
	}
	program, err := lang.Compile(r.Queries, lang.Options{Timezone: r.Timezone, Plugins: r.Plugins})
	if err != nil {
		return nil, err
	}
	net, err := r.network()
	if err != nil {
		return nil, err
	}
	p := &plan.Plan{Version: 1, Timezone: r.Timezone, Shards: max(1, r.Shards), Control: cmp.Or(r.Control, net.Centre())}
	for _, query := range r.Queries {
		p.Queries = append(p.Queries, plan.Query{Name: query.Name, Text: []byte(query.Text)})
	}
	for _, site := range net.Sites() {
		p.Sites = append(p.Sites, plan.Site{Name: site, Types: r.Types[site]})
	}
	if p.Site(p.Control) == nil {
		return nil, fmt.Errorf("the control site %s is not in the network", p.Control)
	}
	if err := place.Place(p, program, net, forced); err != nil {
		return nil, err
	}
	return p, nil
}

func (r *Request) network() (*network.Network, error) {
	if r.Network.Name == "" {
		return network.Mesh(r.Sites)
	}
	net, err := network.Parse(r.Network.Name, r.Network.Text)
	if err != nil {
		return nil, err
	}
	sites := net.Sites()
	for _, site := range r.Sites {
		if !slices.Contains(sites, site) {
			return nil, fmt.Errorf("%s has no site %s; its sites are %s", r.Network.Name, site, strings.Join(sites, ", "))
		}
	}
	return net, nil
}
