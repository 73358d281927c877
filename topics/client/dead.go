package client

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// TailDead follows the dead letters of some sites until ctx ends. It calls visit one at a time.
func (d *Deployment) TailDead(ctx context.Context, sites []string, fromStart bool, visit func(letter []byte) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	for _, site := range sites {
		cluster := d.Cluster(site)
		group.Go(func() error {
			if err := d.CheckOriginals(site); err != nil {
				return err
			}
			span, err := awaitSpan(ctx, cluster, d.Names.Dead(site))
			if err != nil {
				return err
			}
			if !fromStart {
				span.Offset = span.End
			}
			return follow(ctx, cluster, span.Position, func(batch kafka.Batch) error {
				mu.Lock()
				defer mu.Unlock()
				return batch.Each(func(record *kafka.Record) error { return visit(record.Value) })
			})
		})
	}
	return group.Wait()
}

// ReadDead passes on the dead letters that a site has now.
func (d *Deployment) ReadDead(ctx context.Context, site string, visit func(letter []byte) error) error {
	return d.ReadDeadFrom(ctx, site, 0, visit)
}

// ReadDeadFrom is ReadDead for those from an offset on.
func (d *Deployment) ReadDeadFrom(ctx context.Context, site string, offset int64, visit func(letter []byte) error) error {
	span, err := awaitSpan(ctx, d.Cluster(site), d.Names.Dead(site))
	if err != nil {
		return err
	}
	span.Offset = max(span.Offset, offset)
	if err := d.CheckOriginals(site); err != nil && span.Offset < span.End {
		return err
	}
	return d.Cluster(site).Read(ctx, span, func(record *kafka.Record) error { return visit(record.Value) })
}

// AwaitDecoded returns once a site has decoded, or rejected, all its events within a mark.
func (d *Deployment) AwaitDecoded(ctx context.Context, site string, mark int64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reached := false
	err := d.FollowStatuses(ctx, site, func(status *wire.Status) {
		// Each version's source rejects from when it has settled until it has drained.
		there, behind := false, false
		for _, task := range status.Tasks {
			if task.Name == string(plan.Source) {
				behind = behind || task.Drained == event.NoMark && task.Settled && task.Mark < mark
				there = there || task.Settled && task.Drained == event.NoMark && task.Mark >= mark || task.Drained >= mark
			}
		}
		if there && !behind {
			reached = true
			cancel()
		}
	})
	if reached && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
