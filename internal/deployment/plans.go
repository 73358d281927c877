package deployment

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"insitu/internal/kafka"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// planPoll is how often a site that has no plan looks for one.
const planPoll = 250 * time.Millisecond

// readPlan returns the first valid plan on a topic, or nil.
func (d *Deployment) readPlan(ctx context.Context, site, topic string) (found *plan.Plan, err error) {
	cluster := d.clusters[site]
	err = cluster.Retry(ctx, func() error {
		span, err := cluster.Span(ctx, topic, 0)
		if errors.Is(err, kafka.ErrNoTopic) {
			return nil
		} else if err != nil {
			return err
		}
		return cluster.Read(ctx, span, func(record *kafka.Record) error {
			if found != nil {
				return nil
			}
			p, err := plan.Decode(record.Value)
			switch {
			case errors.Is(err, wire.ErrFormat):
				return kafka.Finalf("offset %d of %s at %s: %w", record.Offset, topic, cluster, err)
			case err != nil:
				d.Log.Warn("ignoring a record that is no plan", "topic", topic, "offset", record.Offset, "cause", err)
			case p.Version == 1:
				found = p
			}
			return nil
		})
	})
	return found, err
}

// candidates returns a site for each cluster that may hold the plans.
func (d *Deployment) candidates() []string {
	var sites []string
	for _, site := range d.Config.SiteNames() {
		if !slices.ContainsFunc(sites, func(other string) bool {
			return slices.Equal(d.Config.Sites[site].Brokers, d.Config.Sites[other].Brokers)
		}) {
			sites = append(sites, site)
		}
	}
	return sites
}

// search asks the control site or, if none is configured, all sites at once, and returns the first plan to be found.
func (d *Deployment) search(ctx context.Context, ask func(ctx context.Context, site string) (*plan.Plan, error)) (*plan.Plan, error) {
	sites := []string{d.Config.Control}
	if d.Config.Control == "" {
		sites = d.candidates()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	plans, failures := make([]*plan.Plan, len(sites)), make([]error, len(sites))
	var asking sync.WaitGroup
	for i, site := range sites {
		asking.Go(func() {
			if plans[i], failures[i] = ask(ctx, site); plans[i] != nil || kafka.IsFinal(failures[i]) {
				cancel()
			}
		})
	}
	asking.Wait()
	if i := slices.IndexFunc(plans, func(p *plan.Plan) bool { return p != nil }); i >= 0 {
		return plans[i], d.CheckSites(plans[i])
	}
	if i := slices.IndexFunc(failures, kafka.IsFinal); i >= 0 {
		return nil, failures[i]
	}
	return nil, errors.Join(failures...)
}

// FindPlan returns the deployment's plan, or nil if it is certain that none has been applied.
func (d *Deployment) FindPlan(ctx context.Context) (*plan.Plan, error) {
	return d.search(ctx, func(ctx context.Context, site string) (*plan.Plan, error) {
		return d.readPlan(ctx, site, d.Names.Plans())
	})
}

// AwaitPlan returns the deployment's plan, once there is one.
func (d *Deployment) AwaitPlan(ctx context.Context) (*plan.Plan, error) {
	var once sync.Once
	return d.search(ctx, func(ctx context.Context, site string) (*plan.Plan, error) {
		for tries := 0; ; tries++ {
			if p, err := d.readPlan(ctx, site, d.Names.Plans()); p != nil || err != nil {
				return p, err
			}
			if tries > 0 {
				once.Do(func() { d.Log.Info("waiting for rules: give them with insitu apply") })
			}
			if !kafka.Sleep(ctx, planPoll) {
				return nil, ctx.Err()
			}
		}
	})
}

// SubmitPlan appends a plan at its control site, and returns the plan that won its version.
func (d *Deployment) SubmitPlan(ctx context.Context, p *plan.Plan) (*plan.Plan, error) {
	if err := d.createControl(ctx, p.Control); err != nil {
		return nil, err
	}
	return d.appendPlan(ctx, p.Control, d.Names.Plans(), p)
}

func (d *Deployment) appendPlan(ctx context.Context, site, topic string, p *plan.Plan) (winner *plan.Plan, err error) {
	cluster, record := d.clusters[site], p.Encode()
	if len(record) > wire.MaxRecordBytes {
		return nil, kafka.Finalf("the plan, with its rules, is over the limit of %d MiB", wire.MaxRecordBytes>>20)
	}
	err = cluster.Retry(ctx, func() error {
		if err := cluster.Append(ctx, topic, record); err != nil {
			return err
		}
		if winner, err = d.readPlan(ctx, site, topic); err == nil && winner == nil {
			return errors.New("the plan was written, but cannot be read yet")
		}
		return err
	})
	return winner, err
}

// SitePlan returns a site's own copy of the plan, which it first makes if need be.
// So a site that has once had the plan restarts without the control site.
func (d *Deployment) SitePlan(ctx context.Context, site string) (*plan.Plan, error) {
	p, err := d.readPlan(ctx, site, d.Names.SitePlans(site))
	if err != nil {
		return nil, err
	}
	if p != nil {
		return p, d.CheckSites(p)
	}
	if p, err = d.AwaitPlan(ctx); err != nil {
		return nil, err
	}
	return d.appendPlan(ctx, site, d.Names.SitePlans(site), p)
}
