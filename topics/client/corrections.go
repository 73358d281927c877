package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

const (
	// intakePatience is how long a site may take to read what it has been sent, and batchPatience to log its late events.
	intakePatience, batchPatience = 5 * time.Second, time.Minute
)

// CorrectedBy returns a mark at which the detections are corrected for all the late events that the sites have now.
// It is event.NoMark if there are none. It warns of a site that does not say, and leaves that out.
func (d *Deployment) CorrectedBy(ctx context.Context, l *ledger.Ledger) int64 {
	sites := l.Live().Sites
	marks := slices.Repeat([]int64{event.NoMark}, len(sites))
	var asking sync.WaitGroup
	for i, site := range sites {
		if _, known := d.Config.Sites[site.Name]; known && !site.Leaves && !l.Lost.Has(site.Name) && l.Live().CorrectWithin > 0 {
			asking.Go(func() { marks[i] = d.correctedAt(ctx, site.Name) })
		}
	}
	asking.Wait()
	mark := slices.Max(marks)
	if mark != event.NoMark {
		bounded, cancel := context.WithTimeout(ctx, askInterval)
		defer cancel()
		_ = d.AskForMarks(bounded, l, mark, mark) // otherwise it only takes longer
	}
	return mark
}

func (d *Deployment) correctedAt(ctx context.Context, site string) int64 {
	state, err := d.awaitBatch(ctx, site)
	switch {
	case err != nil:
		d.Log.Warn("corrections may be missing, since a site does not say whether it has late events", "site", site, "cause", err)
	case state.Amendments == 0:
	case state.AmendedAt < state.Mark || d.Config.Clock == config.WallClock && d.Config.IdleTimeout != config.Never:
		return state.AmendedAt + 1
	default:
		d.Log.Warn("late events count once time moves on, by an event or a clock line", "site", site)
	}
	return event.NoMark
}

// awaitBatch returns a sequencer's state once the late events that it has now are in its log.
func (d *Deployment) awaitBatch(ctx context.Context, site string) (*wire.SequencerState, error) {
	if d.Config.Sites[site].HasOwnInput() {
		bounded, cancel := context.WithTimeout(ctx, intakePatience)
		_, _ = d.AwaitRead(bounded, site) // what it has yet to read is not under way
		cancel()
	}
	ctx, cancel := context.WithTimeout(ctx, batchPatience)
	defer cancel()
	bounded, cancelFirst := context.WithTimeout(ctx, intakePatience)
	defer cancelFirst()
	first, err := d.sequencerState(bounded, site)
	holdsLate := func(p wire.PartitionState) bool { return len(p.Late) > 0 }
	state := first
	for err == nil && state.Amendments == first.Amendments && slices.ContainsFunc(state.Partitions, holdsLate) {
		if !kafka.Sleep(ctx, readPoll) {
			return nil, ctx.Err()
		}
		state, err = d.sequencerState(ctx, site)
	}
	return state, err
}
