package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// readPoll is how often a sequencer's state is looked at while it is behind.
const readPoll = 100 * time.Millisecond

// WriteNow is Write and Flush.
func (p *Producer) WriteNow(ctx context.Context, record []byte) error {
	err := p.Write(ctx, record)
	if err != nil {
		return err
	}
	return p.Flush(ctx)
}

// AwaitRead returns a sequencer's state once it has accepted, or rejected, all that a Producer has written for it by now.
func (d *Deployment) AwaitRead(ctx context.Context, site string) (*wire.SequencerState, error) {
	cluster := d.Cluster(site)
	input := wire.Input{Topic: d.Names.Input(part.Site(site)), Partition: int32(part.Index(site))}
	var written kafka.Span
	err := cluster.Retry(ctx, func() (err error) {
		written, err = cluster.Span(ctx, input.Topic, input.Partition)
		return err
	})
	if err != nil {
		return nil, err
	}
	for {
		state, err := d.sequencerState(ctx, site)
		if err == nil && max(readTo(state, input), written.Offset) >= written.End {
			return state, nil
		}
		if err != nil && ctx.Err() == nil {
			return nil, err
		}
		if !kafka.Sleep(ctx, readPoll) {
			return nil, fmt.Errorf("site %s has not read its input to the end, and insitu status says why (%w)", site, ctx.Err())
		}
	}
}

func readTo(state *wire.SequencerState, input wire.Input) int64 {
	for _, p := range state.Partitions {
		if p.Input == input {
			return p.Read
		}
	}
	return 0
}

// sequencerState returns that of the last commit, or of a sequencer that has read nothing.
func (d *Deployment) sequencerState(ctx context.Context, site string) (state *wire.SequencerState, _ error) {
	cluster := d.Cluster(site)
	state = &wire.SequencerState{Mark: event.NoMark, Clock: event.NoMark}
	err := cluster.Retry(ctx, func() error {
		span, err := cluster.Span(ctx, d.Names.State(site, 0), 0)
		if err != nil {
			return err
		}
		last, err := ReadTaskState(ctx, cluster, span.Last(recentOffsets))
		switch {
		case errors.Is(err, kafka.ErrGone):
			return errors.New("the sequencer trimmed its state while it was being read")
		case err != nil || last.Snapshot.Head == nil:
			return errors.Join(err, last.Damage)
		}
		state, err = wire.SequencerStateFormat.Decode(last.Snapshot.Head)
		return err
	})
	return state, err
}

// DeadEnd returns the offset that a site's next dead letter will have, at least.
func (d *Deployment) DeadEnd(ctx context.Context, site string) (int64, error) {
	span, err := awaitSpan(ctx, d.Cluster(site), d.Names.Dead(site))
	return span.End, err
}
