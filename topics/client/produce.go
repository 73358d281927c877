package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

const producerBufferBytes = 16 << 20

// Producer writes events to a site's input topic. It uses one partition of the given part, which keeps the order of equal times.
type Producer struct {
	cluster   *kafka.Cluster
	client    *kgo.Client
	topic     string
	partition int32
	maxBytes  int
	failure   atomic.Pointer[error]
}

// NewProducer returns a producer that must be closed. It creates the site's topics if need be.
func (d *Deployment) NewProducer(ctx context.Context, site string) (*Producer, error) {
	if inputs := d.Config.Sites[site].Inputs; !d.Config.Sites[site].HasOwnInput() {
		return nil, fmt.Errorf("site %s takes its events from %v, and insitu only reads such topics: write to them with any Kafka client", site, inputs)
	}
	if err := d.CreateSite(ctx, site); err != nil {
		return nil, err
	}
	p := &Producer{cluster: d.Cluster(site), topic: d.Names.Input(part.Site(site)), partition: int32(part.Index(site))}
	limit := p.cluster.BatchLimit(ctx, p.topic)
	p.maxBytes = limit - kafka.BatchOverhead
	var err error
	p.client, err = p.cluster.NewClient(kgo.ProducerBatchMaxBytes(int32(limit)), kgo.MaxBufferedBytes(max(limit, producerBufferBytes)),
		kgo.ProducerLinger(5*time.Millisecond), kgo.StopProducerOnDataLossDetected())
	return p, err
}

// ErrTooLarge reports a record that the input topic would refuse. The producer can go on.
var ErrTooLarge = errors.New("the record is over the input topic's max.message.bytes")

// Write queues a record, which must not change. It waits while too much is queued.
func (p *Producer) Write(ctx context.Context, record []byte) error {
	if len(record) > p.maxBytes {
		return ErrTooLarge
	}
	p.client.Produce(ctx, &kgo.Record{Topic: p.topic, Partition: p.partition, Value: record}, p.written)
	return p.err()
}

func (p *Producer) written(_ *kgo.Record, err error) {
	if err != nil {
		failure := fmt.Errorf("cannot write to %s at %s: %w", p.topic, p.cluster, err)
		p.failure.CompareAndSwap(nil, &failure)
	}
}

func (p *Producer) err() error {
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Flush waits until the brokers have all that was queued.
func (p *Producer) Flush(ctx context.Context) error {
	if err := p.client.Flush(ctx); err != nil {
		return err
	}
	return p.err()
}

// Close drops what has not been flushed.
func (p *Producer) Close() { p.client.Close() }

// Horizon is the time before which a site would find an event late.
type Horizon struct {
	Time int64
	Wall bool // it is the wall clock less the lateness, rather than the site's mark
}

// recentOffsets is how far from a partition's end its last progress record is looked for.
const recentOffsets = 256

// Horizon returns the site's horizon now. Its Time is event.NoMark if no event would be late.
func (d *Deployment) Horizon(ctx context.Context, site string) (Horizon, error) {
	horizon, cluster := Horizon{Time: event.NoMark}, d.Cluster(site)
	err := cluster.Retry(ctx, func() error {
		err := cluster.ReadLast(ctx, d.Names.State(site, 0), recentOffsets, func(record *kafka.Record) error {
			if progress, err := wire.ProgressFormat.Decode(record.Value); err == nil { // the others are snapshots
				horizon.Time = progress.Mark
			}
			return nil
		})
		if errors.Is(err, kafka.ErrGone) {
			return errors.New("the sequencer trimmed its state while it was being read")
		}
		return err
	})
	// An idle site's mark follows the wall clock; it will do so as soon as the site runs.
	if wall := time.Now().Add(-d.Config.UsualLateness()).UnixMilli(); d.Config.Clock == config.WallClock && d.Config.IdleTimeout != config.Never && wall > horizon.Time {
		horizon = Horizon{wall, true}
	}
	return horizon, err
}
