package task

import (
	"context"
	"errors"
	"sync"
	"time"

	"insitu/internal/kafka"
)

// feeds fetches a task's input partitions, each only when the task asks for more of it.
type feeds struct {
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	all      []*feed
	arrivals chan arrival
	// aside, if set, brings batches that are none of the feeds'. Their index is asideIndex.
	aside <-chan arrival
	timer *time.Timer
}

const asideIndex = -1

type feed struct {
	cluster *kafka.Cluster
	at      kafka.Position // after the last arrival
	end     int64
	more    chan struct{}
	drop    context.CancelFunc // ends the fetching for good
	held    bool               // it waits on more
}

type arrival struct {
	kafka.Batch
	index int
	err   error
}

func newFeeds(ctx context.Context) *feeds {
	ctx, cancel := context.WithCancel(ctx)
	return &feeds{ctx: ctx, cancel: cancel, arrivals: make(chan arrival), timer: time.NewTimer(0)}
}

func (f *feeds) close() {
	f.cancel()
	f.running.Wait()
}

func (f *feeds) add(cluster *kafka.Cluster, from kafka.Position) {
	index, more := len(f.all), make(chan struct{}, 1)
	ctx, drop := context.WithCancel(f.ctx)
	f.all = append(f.all, &feed{cluster: cluster, at: from, more: more, drop: drop})
	f.running.Go(func() {
		reader := cluster.NewReader(from)
		defer reader.Close()
		for {
			batch, err := reader.Next(ctx)
			if ctx.Err() != nil {
				return
			}
			select {
			case f.arrivals <- arrival{batch, index, err}:
			case <-ctx.Done():
				return
			}
			select {
			case <-more:
			case <-ctx.Done():
				return
			}
		}
	})
}

// next lets the wanted partitions be fetched, and waits for a batch. It returns nil at the deadline.
// With no wants, it takes only what comes aside.
func (f *feeds) next(wants func(index int) bool, deadline time.Time) (*arrival, error) {
	arrivals := f.arrivals
	if wants == nil {
		arrivals = nil
	}
	for i, feed := range f.all {
		if feed.held && wants != nil && wants(i) {
			feed.held = false
			feed.more <- struct{}{}
		}
	}
	f.timer.Reset(time.Until(deadline))
	select {
	case <-f.ctx.Done():
		return nil, f.ctx.Err()
	case <-f.timer.C:
		return nil, nil
	case a := <-f.aside:
		a.index = asideIndex
		return &a, nil
	case a := <-arrivals:
		if a.err != nil {
			return nil, advised(a.err)
		}
		feed := f.all[a.index]
		feed.held, feed.at, feed.end = true, a.Next, a.End
		return &a, nil
	}
}

func advised(err error) error {
	if errors.Is(err, kafka.ErrGone) {
		return kafka.Finalf("%w; %s", err, startAfresh)
	}
	return err
}

// replay reads a partition again from an offset to the end of the last arrival, or for as long as visit asks for more.
func (f *feeds) replay(index int, offset int64, visit func(value []byte) (more bool, err error)) error {
	at := f.all[index].at
	end := at.Offset
	at.Offset = offset
	reader := f.all[index].cluster.NewReader(at)
	defer reader.Close()
	for at.Offset < end {
		batch, err := reader.Next(f.ctx)
		if err != nil {
			return advised(err)
		}
		for _, record := range batch.Records {
			if more, err := visit(record.Value); !more || err != nil {
				return err
			}
		}
		at = batch.Next
	}
	return nil
}

func (f *feeds) lag() (offsets int64) {
	for _, feed := range f.all {
		offsets += max(0, feed.end-max(0, feed.at.Offset))
	}
	return offsets
}
