// Package host is the Kafka shell of a site's tasks: their clients, goroutines and clock, and the consumer group that hands them out.
package host

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/base/event"
	"insitu/processor/internal/task"
	"insitu/schemas/ledger"
	"insitu/topics/client"
	"insitu/topics/client/sitelog"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// Kafka is the task.Host of a site. It must be closed.
type Kafka struct {
	*kafka.Cluster
	deployment *client.Deployment
	// Plans follows the site's own copy.
	Plans     *client.Follower
	errands   sync.WaitGroup // that nobody waits for
	delivered atomic.Int64
	shortcuts task.Shortcuts
	demand    task.Demand
	listeners listeners

	registry   *registry.Client
	converters sync.Map // by *config.Input
}

// New returns the host of a site whose topics have been created.
func New(d *client.Deployment, site string) *Kafka {
	k := &Kafka{Cluster: d.Cluster(site), deployment: d, Plans: d.FollowCopy(site), registry: registry.New(d.Config.Sites[site].Registry)}
	k.delivered.Store(event.NoMark)
	k.listeners.bySite = map[string]*listener{}
	return k
}

// Close returns once the contexts of all calls have ended.
func (k *Kafka) Close() {
	k.errands.Wait()
	k.Plans.Close()
	k.registry.Close()
}

// Now is the wall clock.
func (*Kafka) Now() time.Time { return time.Now() }

// Sleep implements task.Host.
func (*Kafka) Sleep(ctx context.Context, pause time.Duration) bool { return kafka.Sleep(ctx, pause) }

// Shortcuts implements task.Host.
func (k *Kafka) Shortcuts() *task.Shortcuts { return &k.shortcuts }

// Outage implements task.Host.
func (k *Kafka) Outage(site string) error { return k.deployment.Cluster(site).Outage() }

// LastUnreachable implements task.Host.
func (k *Kafka) LastUnreachable(site string) time.Time {
	return k.deployment.Cluster(site).LastUnreachable()
}

// Span implements task.Host.
func (k *Kafka) Span(ctx context.Context, site, topic string, partition int32) (kafka.Span, error) {
	return k.deployment.Cluster(site).Span(ctx, topic, partition)
}

// Delivered implements task.Host.
func (k *Kafka) Delivered() int64 { return k.delivered.Load() }

// LookAtDelivery reads how far the detections are complete. Only one goroutine may call it.
// If the control site is lost with its brokers, only the detections after that mark have to come again.
func (k *Kafka) LookAtDelivery(ctx context.Context) {
	control := k.Ledger().Control
	if control == "" || k.deployment.ShareBrokers(control, k.Site) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, k.deployment.Config.SessionTimeout)
	defer cancel()
	mark, _ := k.deployment.CompleteMark(ctx, control) // an older mark only repeats more
	k.delivered.Store(max(mark, k.delivered.Load()))
}

// Trim implements task.Host.
func (k *Kafka) Trim(ctx context.Context, at kafka.Position) error {
	return k.Cluster.Trim(ctx, at.Topic, at.Partition, at.Offset)
}

// Seek implements task.Host.
func (k *Kafka) Seek(ctx context.Context, from int64) (kafka.Position, error) {
	return sitelog.Seek(ctx, k.Cluster, k.deployment.Names.Log(k.Site), from)
}

// Ledger implements task.Host.
func (k *Kafka) Ledger() *ledger.Ledger {
	l, _, _ := k.Plans.Now() // a failure ends the site
	return l
}

// SyncLedger implements task.Host.
func (k *Kafka) SyncLedger(ctx context.Context) (*ledger.Ledger, error) { return k.Plans.Sync(ctx) }

// Suggest implements task.Host.
func (k *Kafka) Suggest(ctx context.Context, control string, e ledger.Entry) {
	k.errands.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, k.deployment.Config.SessionTimeout)
		defer cancel()
		_ = k.deployment.AppendEntry(ctx, control, e) // the task tries again
	})
}

// withGrace returns a context that outlives ctx for long enough to stop cleanly.
func (k *Kafka) withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return kafka.WithGrace(ctx, k.deployment.Config.SessionTimeout/2)
}

type writer struct {
	*kafka.Writer
	host *Kafka
}

// Fence implements task.Host.
func (k *Kafka) Fence(ctx context.Context, id string, remote bool) (task.Writer, error) {
	compression := kafka.CompressIfItPays()
	if remote {
		compression = kgo.ProducerBatchCompression(kgo.ZstdCompression())
	}
	w, err := k.NewWriter(ctx, id, kgo.ProducerBatchMaxBytes(kafka.MaxBatchBytes), compression)
	if err != nil {
		return nil, err
	}
	return writer{w, k}, nil
}

// Commit is finished even by a process that is told to stop, if the brokers let it.
// A record that is written in pieces gets no offset; a snapshot's are never that large.
func (w writer) Commit(ctx context.Context, records []*kafka.Record) error {
	ctx, cancel := w.host.withGrace(ctx)
	defer cancel()
	var pieces []*kafka.Record
	for _, record := range records {
		pieces = append(pieces, kafka.InPieces(record)...)
	}
	return w.Writer.Commit(ctx, pieces)
}
