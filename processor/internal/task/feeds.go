package task

import (
	"context"
	"errors"
	"time"

	"insitu/internal/kafka"
)

// feeds fetches a task's input partitions, each only when the task asks for more of it.
type feeds struct {
	Fetcher
	all    []*feed
	parked []*Arrival // that came while none was wanted
}

// asideIndex is that of batches which are none of the feeds'.
const asideIndex = -1

type feed struct {
	site    string
	at      kafka.Position // after the last arrival
	end     int64
	held    bool // its next batch has not been asked for
	dropped bool
}

func (t *Task) newFeeds(ctx context.Context) *feeds { return &feeds{Fetcher: t.NewFetcher(ctx)} }

func (f *feeds) add(site string, from kafka.Position) {
	f.Follow(len(f.all), site, from)
	f.all = append(f.all, &feed{site: site, at: from})
}

func (f *feeds) drop(index int) {
	if feed := f.all[index]; !feed.dropped {
		feed.dropped, feed.held = true, false
		f.Drop(index)
	}
}

// next lets the wanted partitions be fetched, and waits for a batch. It returns nil at the deadline.
// With no wants, it takes only what comes aside.
func (f *feeds) next(wants func(index int) bool, deadline time.Time) (a *Arrival, err error) {
	for i, feed := range f.all {
		if feed.held && wants != nil && wants(i) {
			feed.held = false
			f.More(i)
		}
	}
	if wants != nil && len(f.parked) > 0 {
		a, f.parked = f.parked[0], f.parked[1:]
	} else if a, err = f.Next(deadline); a == nil || a.Index == asideIndex {
		return a, err
	}
	switch feed := f.all[a.Index]; {
	case feed.dropped:
	case wants == nil:
		f.parked = append(f.parked, a)
	case a.Err != nil:
		return nil, advised(a.Err)
	default:
		feed.held, feed.at, feed.end = true, a.Next, a.End
		return a, nil
	}
	return nil, nil
}

func advised(err error) error {
	if errors.Is(err, kafka.ErrGone) {
		return kafka.Finalf("%w; %s", err, startAfresh)
	}
	return err
}

func (f *feeds) lag() (offsets int64) {
	for _, feed := range f.all {
		if !feed.dropped {
			offsets += max(0, feed.end-max(0, feed.at.Offset))
		}
	}
	return offsets
}

// scan reads a partition for as long as visit asks for more. Now and then, visit gets a nil batch.
func (t *Task) scan(ctx context.Context, site string, from kafka.Position, visit func(*kafka.Batch) (more bool, err error)) error {
	f := t.newFeeds(ctx)
	defer f.Close()
	for f.add(site, from); ; {
		a, err := f.next(func(int) bool { return true }, t.Now().Add(reportInterval))
		if err != nil {
			return err
		}
		var batch *kafka.Batch
		if a != nil {
			batch = &a.Batch
		}
		if more, err := visit(batch); !more || err != nil {
			return err
		}
	}
}
