// Package client is a deployment as any of its clients sees it: each site's
// cluster, the topics there, and the plans, events, detections and statuses on them.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics"
	"insitu/topics/kafka"
	"insitu/topics/secure"
)

// Deployment is safe for concurrent use.
type Deployment struct {
	Config *config.Config
	Names  Names
	Log    *slog.Logger
	// ConfigPath is that of the configuration's file, for commands that a person is advised to run. It may be empty.
	ConfigPath string
	// IsController has the process count as being at the control site, unless the configuration says where it is.
	IsController bool
	dialer       kafka.Dialer

	mu       sync.Mutex
	clusters map[string]*kafka.Cluster // of the configuration's sites, and of those that plans have named
	furthest *ledger.Ledger            // of all that it has read
}

// Open connects to nothing yet. The dialer may be nil.
func Open(c *config.Config, log *slog.Logger, dialer kafka.Dialer) *Deployment {
	d := &Deployment{Config: c, Names: Names{topics.Deployment(c.Name).Under(c.TopicPrefix)}, Log: log, dialer: dialer, clusters: map[string]*kafka.Cluster{}}
	d.furthest = &ledger.Ledger{}
	for name, site := range c.Sites {
		cluster := kafka.NewCluster(name, site.Brokers, dialer, log)
		cluster.Security = kafka.Security{TLS: secure.ClientTLS(site.TLS), SASL: secure.Mechanism(site.SASL)}
		cluster.Replication, d.clusters[name] = cmp.Or(site.Replication, c.Replication), cluster
	}
	return d
}

// Close ends the connections.
func (d *Deployment) Close() {
	for _, site := range d.Sites() {
		d.Cluster(site).Close()
	}
}

// Cluster returns the brokers of a site that the configuration or a plan has named.
func (d *Deployment) Cluster(site string) *kafka.Cluster {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.clusters[site]
}

// Sites lists those sites in order.
func (d *Deployment) Sites() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.clusters))
}

// meet learns from a plan the brokers of the sites that the configuration lacks.
func (d *Deployment) meet(p *plan.Plan) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, site := range p.Sites {
		if d.clusters[site.Name] == nil {
			d.clusters[site.Name] = d.learnt(site)
		}
	}
}

// learnt returns the cluster of a site that only a plan names. Whoever can write a plan could name any address,
// so none gets credentials, and a secured deployment does not fall back to plain text for one.
func (d *Deployment) learnt(site plan.Site) *kafka.Cluster {
	whole := part.Site(site.Name)
	if _, configured := d.Config.Sites[whole]; configured && d.Config.Secured() { // a new part of a known site
		cluster := kafka.NewCluster(site.Name, d.Config.Sites[whole].Brokers, d.dialer, d.Log)
		cluster.Security, cluster.Replication = d.clusters[whole].Security, d.clusters[whole].Replication
		return cluster
	}
	dialer := d.dialer
	if d.Config.Secured() {
		dialer = func(context.Context, string, string) (net.Conn, error) { return nil, errNotConfigured }
	}
	return kafka.NewCluster(site.Name, site.Brokers, dialer, d.Log)
}

var errNotConfigured = errors.New("only a plan names the site, and a deployment with TLS or SASL connects to none such: add it to the configuration, and restart this process")

// CheckSite says why a site cannot be used.
func (d *Deployment) CheckSite(site string) error {
	if _, configured := d.Config.Sites[site]; !configured {
		return fmt.Errorf("the configuration has no site %q; its sites are %s", site, strings.Join(d.Config.SiteNames(), ", "))
	}
	return nil
}

// CheckSites says which of a plan's sites cannot be used.
func (d *Deployment) CheckSites(p *plan.Plan) error {
	for _, site := range p.Sites {
		if err := d.CheckSite(site.Name); err != nil && !site.Leaves {
			return fmt.Errorf("version %d needs the brokers of each site in its network, but %w", p.Version, err)
		}
	}
	return nil
}

// Links returns the bytes that have passed between this process, which is at home, and each other site.
func (d *Deployment) Links(home string) []wire.Link {
	var links []wire.Link
	for _, site := range d.Sites() {
		if bytes := d.Cluster(site).Bytes(); part.Site(site) != part.Site(home) && bytes > 0 {
			links = append(links, wire.Link{From: site, To: home, Bytes: bytes})
		}
	}
	return links
}
