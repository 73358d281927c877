package client

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// Holders lists the sites whose brokers hold detections: each that has been the control site, and of those that share a cluster the first.
func (d *Deployment) Holders(l *ledger.Ledger) []string { return d.distinct(l.Controls) }

// EachHolder runs work for each site that holds detections, or comes to, until ctx ends or some work fails.
// The work for a site that has left or is lost goes on for as long as its brokers answer.
func (d *Deployment) EachHolder(ctx context.Context, plans *Follower, work func(ctx context.Context, site string) error) error {
	const lookInterval = time.Second
	group, ctx := errgroup.WithContext(ctx)
	stops := map[string]context.CancelFunc{}
	for {
		l, changed, err := plans.Now()
		if err != nil {
			group.Go(func() error { return err })
		}
		for _, site := range d.Holders(l) {
			if stops[site] == nil {
				stops[site] = goUntilStopped(ctx, group, func(ctx context.Context) error { return work(ctx, site) })
			}
			if d.isGone(l, site) {
				stops[site]()
			}
		}
		select {
		case <-changed:
		case <-time.After(lookInterval):
		case <-ctx.Done():
			if err := group.Wait(); err != nil {
				return err
			}
			return ctx.Err()
		}
	}
}

func goUntilStopped(ctx context.Context, group *errgroup.Group, work func(context.Context) error) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	group.Go(func() error {
		defer stop()
		if err := work(ctx); ctx.Err() == nil {
			return err
		}
		return nil
	})
	return stop
}

// isGone reports whether a site's brokers are out of reach, and no site that runs a version has them.
func (d *Deployment) isGone(l *ledger.Ledger, site string) bool {
	for _, v := range l.Running() {
		for _, other := range v.Sites {
			if l.Needs(v, other.Name) && d.ShareBrokers(site, other.Name) {
				return false
			}
		}
	}
	return d.Cluster(site).Outage() != nil
}

// CompleteMark returns a late mark within which a control site has all detections, or event.NoMark if it finds none.
func (d *Deployment) CompleteMark(ctx context.Context, site string) (int64, error) {
	const lastOffsets = 2 // a commit, with its marker
	records, err := d.Cluster(site).Peek(ctx, d.Names.Progress(), lastOffsets)
	if err != nil || len(records) == 0 {
		return event.NoMark, err
	}
	progress, err := wire.ProgressFormat.Decode(records[len(records)-1].Value)
	if err != nil {
		return event.NoMark, err
	}
	return progress.Mark, nil
}

// mostDeliveryBytes lets the last commits of several deliveries fit in an entry of the ledger. Each grows with the rows that were corrected.
const mostDeliveryBytes = 2 << 20

// LastDelivery fences a version's delivery, and returns its last commit. It reports false if that cannot be loaded, or is too large.
func (d *Deployment) LastDelivery(ctx context.Context, v *ledger.Version) (last ledger.Delivery, whole bool, err error) {
	cluster, index := d.Cluster(v.Control), v.TaskIndex(v.DeliveryTask())
	last.Version = v.Version
	if err := cluster.Fence(ctx, d.Names.TransactionalID(v.Control, v.Version, index)); err != nil {
		return last, false, err
	}
	span, err := cluster.Span(ctx, d.Names.State(v.Control, v.Version), int32(index))
	if errors.Is(err, kafka.ErrNoTopic) {
		return last, !v.Committed() || v.Base == 0, nil
	} else if err != nil {
		return last, false, err
	}
	state, err := ReadTaskState(ctx, cluster, span)
	if err != nil {
		return last, false, err
	}
	if state.Snapshot.Head != nil {
		last.Snapshot = state.Snapshot.Head
		last.Pages = state.Snapshot.Pages
		last.Progress = wire.ProgressFormat.Append(nil, state.Progress)
	}
	return last, state.Damage == nil && state.Snapshot.Bytes() <= mostDeliveryBytes, nil
}
