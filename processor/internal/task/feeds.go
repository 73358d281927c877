package task

import (
	"context"
	"errors"
	"time"

	"insitu/topics/kafka"
)

// feeds fetches a task's input partitions, each only when the task asks for more of it.
type feeds struct {
	Fetcher
	task *Task
	ride bool // it may take shortcuts
	all  []*feed
	// byIndex maps an index at the fetcher to a place in all.
	// A feed that starts anew gets a new index, so that a batch that was on its way is not taken for its own.
	byIndex []int
	parked  []*Arrival // that came while none was wanted
}

type feed struct {
	site    string
	index   int            // at the fetcher
	begun   bool           // a batch has come
	at      kafka.Position // after the last arrival
	end     int64
	held    bool // its next batch has not been asked for
	dropped bool

	rider   *rider // set while it takes a shortcut, and is not fetched
	heardAt time.Time
}

func (t *Task) newFeeds(ctx context.Context) *feeds {
	return &feeds{Fetcher: t.NewFetcher(ctx), task: t}
}

func (f *feeds) Close() {
	for _, feed := range f.all {
		f.leaveShortcut(feed)
	}
	f.Fetcher.Close()
}

func (f *feeds) add(site string, from kafka.Position) {
	f.all = append(f.all, nil)
	f.start(len(f.all)-1, site, from)
}

// addResting adds a feed that is not fetched until it is resumed.
func (f *feeds) addResting(site string, from kafka.Position) {
	f.all = append(f.all, &feed{site: site, at: from, index: -1, dropped: true})
}

// resume has a feed that was dropped go on where it was.
func (f *feeds) resume(place int) {
	if feed := f.all[place]; feed.dropped {
		f.start(place, feed.site, feed.at)
	}
}

func (f *feeds) start(place int, site string, from kafka.Position) {
	f.all[place] = &feed{site: site, at: from}
	f.fetch(place)
}

// fetch has the fetcher follow a feed from where that is.
func (f *feeds) fetch(place int) {
	feed := f.all[place]
	feed.index = len(f.byIndex)
	feed.held = false
	f.Follow(feed.index, feed.site, feed.at)
	f.byIndex = append(f.byIndex, place)
}

// restart has a feed take whatever a partition has.
func (f *feeds) restart(place int, site string, partition kafka.Position) {
	f.drop(place)
	f.start(place, site, kafka.Position{Topic: partition.Topic, Partition: partition.Partition, Offset: kafka.Oldest})
}

func (f *feeds) drop(index int) {
	feed := f.all[index]
	if !feed.dropped {
		feed.dropped = true
		feed.held = false
		f.Drop(feed.index)
		f.leaveShortcut(feed)
	}
}

// next lets the wanted partitions be fetched, and waits for a batch. It returns nil at the deadline, or sooner.
// With an error, the arrival says whose it is.
func (f *feeds) next(wants func(index int) bool, deadline time.Time) (*Arrival, error) {
	for i, feed := range f.all {
		if feed.held && feed.rider == nil && wants(i) {
			feed.held = false
			f.More(feed.index)
		}
	}
	if len(f.parked) > 0 {
		a := f.parked[0]
		f.parked = f.parked[1:]
		return f.accept(a)
	}
	a := f.nextByShortcut(wants)
	if a != nil {
		return a, nil
	}
	a, err := f.Next(deadline)
	if a == nil || a.isOfPlans() {
		return a, err
	}
	return f.accept(a)
}

// nextOfPlans waits for a batch of the plans alone. It keeps a batch of a feed for next.
func (f *feeds) nextOfPlans(deadline time.Time) (*Arrival, error) {
	a, err := f.Next(deadline)
	if a == nil || a.isOfPlans() {
		return a, err
	}
	if f.isCurrent(a) {
		f.parked = append(f.parked, a)
	}
	return nil, nil
}

// isOfPlans tells the batches of a scribe, whose indexes are below zero, from those of the feeds.
func (a *Arrival) isOfPlans() bool { return a.Index < 0 }

func (f *feeds) isCurrent(a *Arrival) bool {
	feed := f.all[f.byIndex[a.Index]]
	return !feed.dropped && feed.index == a.Index
}

// accept moves a feed past an arrival, and gives that the feed's place as its index.
func (f *feeds) accept(a *Arrival) (*Arrival, error) {
	if !f.isCurrent(a) {
		return nil, nil
	}
	a.Index = f.byIndex[a.Index]
	if errors.Is(a.Err, kafka.ErrGone) {
		return a, lossf("%w", a.Err)
	}
	if a.Err != nil {
		return a, a.Err
	}
	feed := f.all[a.Index]
	feed.held = true
	feed.begun = true
	feed.at = a.Next
	feed.end = a.End
	f.tryShortcut(feed, a.Records)
	return a, nil
}

func (f *feeds) lag() (offsets int64) {
	for _, feed := range f.all {
		if !feed.dropped {
			offsets += max(0, feed.end-max(0, feed.at.Offset))
		}
	}
	return offsets
}
