package host

import (
	"context"
	"sync"
	"time"

	"insitu/processor/internal/task"
	"insitu/topics/kafka"
)

// arrivalBytes bounds what a task decodes at once. A fetch is bounded only before it is decompressed.
const arrivalBytes = 512 << 10

// A fetcher reads all of a task's partitions at its own site through one client. A lane from another site
// has a client of its own, since only then can a fetch wait long, and so cost the link next to nothing.
type fetcher struct {
	host     *Kafka
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	timer    *time.Timer
	woken    chan struct{}
	far      map[int]followed
	arrivals chan *task.Arrival // from afar

	near         *kafka.Readers
	nearWanted   chan struct{}
	nearArrivals chan *task.Arrival
	nearBusy     bool // a batch is wanted, and has not arrived
}

type followed struct {
	more chan struct{}
	drop context.CancelFunc
}

// NewFetcher implements task.Host.
func (k *Kafka) NewFetcher(ctx context.Context) task.Fetcher {
	ctx, cancel := context.WithCancel(ctx)
	f := &fetcher{
		host: k, ctx: ctx, cancel: cancel, timer: time.NewTimer(0), woken: make(chan struct{}, 1),
		far: map[int]followed{}, arrivals: make(chan *task.Arrival),
		near: k.NewReaders(), nearWanted: make(chan struct{}, 1), nearArrivals: make(chan *task.Arrival),
	}
	f.running.Go(f.readNear)
	return f
}

func (f *fetcher) Close() {
	f.cancel()
	f.running.Wait()
}

func (f *fetcher) Follow(index int, site string, from kafka.Position) {
	if site == f.host.Site {
		delete(f.far, index)
		f.near.Follow(index, from)
		return
	}
	ctx, drop := context.WithCancel(f.ctx)
	more := make(chan struct{}, 1)
	f.far[index] = followed{more, drop}
	f.running.Go(func() { f.readFar(ctx, index, site, from, more) })
}

func (f *fetcher) More(index int) {
	lane, far := f.far[index]
	if far {
		lane.more <- struct{}{}
	} else {
		f.near.More(index)
	}
}

func (f *fetcher) Drop(index int) {
	lane, far := f.far[index]
	if far {
		lane.drop()
	} else {
		f.near.Drop(index)
	}
}

// readNear reads only when the task is back for more.
// Before that, the task has not asked for more of the partition that it works on, and a fetch would leave it out.
func (f *fetcher) readNear() {
	defer f.near.Close()
	for receive(f.ctx, f.nearWanted) {
		arrival := &task.Arrival{}
		arrival.Index, arrival.Batch, arrival.Err = f.near.Next(f.ctx, arrivalBytes)
		send(f.ctx, f.nearArrivals, arrival)
	}
}

func (f *fetcher) readFar(ctx context.Context, index int, site string, from kafka.Position, more <-chan struct{}) {
	cluster, err := f.host.cluster(ctx, site)
	if err != nil {
		send(ctx, f.arrivals, &task.Arrival{Index: index, Err: err})
		return
	}
	reader := cluster.NewReader(from)
	defer reader.Close()
	var rest kafka.Batch
	for wanted := true; wanted; wanted = receive(ctx, more) {
		arrival := &task.Arrival{Index: index}
		if len(rest.Records) == 0 {
			rest, arrival.Err = reader.Next(ctx)
		}
		arrival.Batch = rest.Cut(arrivalBytes)
		send(ctx, f.arrivals, arrival)
	}
}

// receive reports false if ctx ends first.
func receive(ctx context.Context, signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-ctx.Done():
		return false
	}
}

func send(ctx context.Context, to chan<- *task.Arrival, a *task.Arrival) {
	if ctx.Err() != nil {
		return
	}
	select {
	case to <- a:
	case <-ctx.Done():
	}
}

func (f *fetcher) Wake() {
	select {
	case f.woken <- struct{}{}:
	default:
	}
}

func (f *fetcher) Next(deadline time.Time) (*task.Arrival, error) {
	if !f.nearBusy {
		f.nearBusy = true
		f.nearWanted <- struct{}{}
	}
	f.timer.Reset(time.Until(deadline))
	select {
	case <-f.ctx.Done():
		return nil, f.ctx.Err()
	case <-f.timer.C:
		return nil, nil
	case <-f.woken:
		return nil, nil
	case a := <-f.arrivals:
		return a, nil
	case a := <-f.nearArrivals:
		f.nearBusy = false
		return a, nil
	}
}

// cluster waits, for the control site, until it is known which that is.
func (k *Kafka) cluster(ctx context.Context, site string) (*kafka.Cluster, error) {
	if site != task.ControlSite {
		return k.deployment.Cluster(site), nil
	}
	l := k.Ledger()
	if l.Live() != nil {
		return k.deployment.Cluster(l.Control), ctx.Err()
	}
	if k.deployment.Config.Control != "" {
		return k.deployment.Cluster(k.deployment.Config.Control), nil
	}
	l, err := k.deployment.AwaitLedger(ctx)
	if err != nil {
		return nil, err
	}
	return k.deployment.Cluster(l.Control), ctx.Err()
}
