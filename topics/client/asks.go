package client

import (
	"context"
	"errors"
	"maps"
	"slices"

	"insitu/internal/config"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// recentAsks is how many asks a process reads as it starts. Whoever still waits for an older one repeats it.
const recentAsks = 16

// WriteAsk has one site ask another for marks. It writes at the first, and the other fetches.
func (d *Deployment) WriteAsk(ctx context.Context, from, to string, ask *wire.Ask) error {
	return d.Cluster(from).Append(ctx, d.Names.Asks(from, to), wire.AskFormat.Append(nil, ask))
}

// FollowAsks passes on one site's latest asks of another, and then the new ones until ctx ends.
func (d *Deployment) FollowAsks(ctx context.Context, from, to string, visit func(*wire.Ask)) error {
	return followRecent(ctx, d.Cluster(from), d.Names.Asks(from, to), recentAsks, func(record *kafka.Record) error {
		ask, err := wire.AskFormat.Decode(record.Value)
		if err == nil { // one that cannot be read is as good as lost
			visit(ask)
		}
		return nil
	})
}

// AskForMarks asks, in the name of the deliveries, that the mark of the detections be moved on between two marks.
// Without that it moves once in a plan.RestInterval at least, so a failure only costs time.
func (d *Deployment) AskForMarks(ctx context.Context, l *ledger.Ledger, from, until int64) (err error) {
	if d.Config.Clock != config.WallClock || l.WriteFormat() < wire.AsksFormat {
		return nil // all marks are sent anyway
	}
	for _, v := range l.Running() {
		if !v.Committed() || l.Lost.Has(v.Control) {
			continue
		}
		channels := plan.ChannelsByWriter(v.CrossingsTo(v.DeliveryTask().Fragment))
		for _, site := range slices.Sorted(maps.Keys(channels)) {
			ask := wire.Ask{Version: v.Version, Channels: channels[site], Order: wire.Order{From: from, Until: until}}
			err = errors.Join(err, d.WriteAsk(ctx, v.Control, site, &ask))
		}
	}
	return err
}

// followRecent passes on the last records of a topic whose old ones are not missed, and goes on until ctx ends.
func followRecent(ctx context.Context, cluster *kafka.Cluster, topic string, offsets int64, visit func(*kafka.Record) error) error {
	for {
		span, err := awaitSpan(ctx, cluster, topic)
		if err != nil {
			return err
		}
		err = follow(ctx, cluster, span.Last(offsets).Position, func(batch kafka.Batch) error { return batch.Each(visit) })
		if !errors.Is(err, kafka.ErrGone) {
			return err
		}
	}
}
