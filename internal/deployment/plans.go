package deployment

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"insitu/internal/kafka"
	"insitu/internal/ledger"
)

// planPoll is how often a deployment that has no plan is asked for one.
const planPoll = 250 * time.Millisecond

// readLedger returns what a site's plans topic holds, or nil if it has no version.
func (d *Deployment) readLedger(ctx context.Context, site string) (l *ledger.Ledger, err error) {
	cluster := d.Cluster(site)
	err = cluster.Retry(ctx, func() error {
		l = &ledger.Ledger{}
		span, err := cluster.Span(ctx, d.Names.Plans(), 0)
		if errors.Is(err, kafka.ErrNoTopic) {
			return nil
		} else if err != nil {
			return err
		}
		return cluster.Read(ctx, span, func(record *kafka.Record) (err error) {
			l, err = d.fold(l, record)
			return err
		})
	})
	if err != nil || l.Live() == nil {
		return nil, err
	}
	return l, nil
}

// distinct returns one of some sites for each cluster.
func (d *Deployment) distinct(all []string) (sites []string) {
	for _, site := range all {
		if !slices.ContainsFunc(sites, func(other string) bool {
			return slices.Equal(d.Config.Sites[site].Brokers, d.Config.Sites[other].Brokers)
		}) {
			sites = append(sites, site)
		}
	}
	return sites
}

// search asks the control site or, if none is configured, all sites at once, and returns the first ledger to be found.
func (d *Deployment) search(ctx context.Context, ask func(ctx context.Context, site string) (*ledger.Ledger, error)) (*ledger.Ledger, error) {
	sites := []string{d.Config.Control}
	if d.Config.Control == "" {
		sites = d.distinct(d.Config.SiteNames())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found, failures := make([]*ledger.Ledger, len(sites)), make([]error, len(sites))
	var asking sync.WaitGroup
	for i, site := range sites {
		asking.Go(func() {
			if found[i], failures[i] = ask(ctx, site); found[i] != nil || kafka.IsFinal(failures[i]) {
				cancel()
			}
		})
	}
	asking.Wait()
	if i := slices.IndexFunc(found, func(l *ledger.Ledger) bool { return l != nil }); i >= 0 {
		return found[i], nil
	}
	if i := slices.IndexFunc(failures, kafka.IsFinal); i >= 0 {
		return nil, failures[i]
	}
	return nil, errors.Join(failures...)
}

// FindLedger returns the deployment's versions, or nil if it is certain that no rules have been applied.
func (d *Deployment) FindLedger(ctx context.Context) (*ledger.Ledger, error) {
	return d.search(ctx, d.readLedger)
}

// AwaitLedger returns the deployment's versions, once there is one.
func (d *Deployment) AwaitLedger(ctx context.Context) (*ledger.Ledger, error) {
	var once sync.Once
	return d.search(ctx, func(ctx context.Context, site string) (*ledger.Ledger, error) {
		for tries := 0; ; tries++ {
			if l, err := d.readLedger(ctx, site); l != nil || err != nil {
				return l, err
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
