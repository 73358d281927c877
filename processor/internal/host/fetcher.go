package host

import (
	"cmp"
	"context"
	"sync"
	"time"

	"insitu/internal/kafka"
	"insitu/processor/internal/task"
)

// arrivalBytes bounds what a task decodes at once. A fetch is bounded only before it is decompressed.
const arrivalBytes = 512 << 10

// A fetcher has a goroutine and a reader for each partition.
type fetcher struct {
	host     *Kafka
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	followed map[int]followed
	arrivals chan *task.Arrival
	timer    *time.Timer
}

type followed struct {
	more chan struct{}
	drop context.CancelFunc
}

// NewFetcher implements task.Host.
func (k *Kafka) NewFetcher(ctx context.Context) task.Fetcher {
	ctx, cancel := context.WithCancel(ctx)
	return &fetcher{host: k, ctx: ctx, cancel: cancel, followed: map[int]followed{}, arrivals: make(chan *task.Arrival), timer: time.NewTimer(0)}
}

func (f *fetcher) Close() {
	f.cancel()
	f.running.Wait()
}

func (f *fetcher) More(index int) { f.followed[index].more <- struct{}{} }
func (f *fetcher) Drop(index int) { f.followed[index].drop() }

func (f *fetcher) Follow(index int, site string, from kafka.Position) {
	ctx, drop := context.WithCancel(f.ctx)
	more := make(chan struct{}, 1)
	f.followed[index] = followed{more, drop}
	f.running.Go(func() {
		cluster, err := f.host.cluster(ctx, site)
		if err != nil {
			f.send(ctx, &task.Arrival{Index: index, Err: err})
			return
		}
		reader := cluster.NewReader(from)
		defer reader.Close()
		if cluster == f.host.Cluster {
			reader.Nearby()
		}
		var rest kafka.Batch
		for {
			arrival := &task.Arrival{Index: index}
			if len(rest.Records) == 0 {
				rest, arrival.Err = reader.Next(ctx)
			}
			arrival.Batch = rest.Cut(arrivalBytes)
			f.send(ctx, arrival)
			select {
			case <-more:
			case <-ctx.Done():
				return
			}
		}
	})
}

func (f *fetcher) send(ctx context.Context, a *task.Arrival) {
	if ctx.Err() != nil {
		return
	}
	select {
	case f.arrivals <- a:
	case <-ctx.Done():
	}
}

func (f *fetcher) Next(deadline time.Time) (*task.Arrival, error) {
	f.timer.Reset(time.Until(deadline))
	select {
	case <-f.ctx.Done():
		return nil, f.ctx.Err()
	case <-f.timer.C:
		return nil, nil
	case a := <-f.arrivals:
		return a, nil
	}
}

// cluster waits, for the control site, until it is known which that is.
func (k *Kafka) cluster(ctx context.Context, site string) (*kafka.Cluster, error) {
	if site != task.ControlSite {
		return k.deployment.Cluster(site), nil
	}
	l, err := k.Ledger(), error(nil)
	if l.Live() == nil && k.deployment.Config.Control != "" {
		return k.deployment.Cluster(k.deployment.Config.Control), nil
	}
	if l.Live() == nil {
		l, err = k.deployment.AwaitLedger(ctx)
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	return k.deployment.Cluster(l.Live().Control), nil
}
