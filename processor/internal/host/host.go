// Package host is the Kafka shell of a site's tasks: their clients, goroutines and clock, and the consumer group that hands them out.
package host

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/deployment"
	"insitu/internal/kafka"
	"insitu/internal/ledger"
	"insitu/internal/registry"
	"insitu/internal/replay"
	"insitu/processor/internal/task"
)

// transactionTimeout is how long a dead writer can hold up its readers, if no other takes its place.
const transactionTimeout = time.Minute

// Kafka is the task.Host of a site. It must be closed.
type Kafka struct {
	*kafka.Cluster
	deployment *deployment.Deployment
	// Plans follows the site's own copy.
	Plans      *deployment.Follower
	suggesting sync.WaitGroup

	registry    *registry.Client
	converters  sync.Map // by *config.Input
	batchLimits sync.Map // of the outputs, by topic
}

// New returns the host of a site whose topics have been created.
func New(d *deployment.Deployment, site string) *Kafka {
	return &Kafka{Cluster: d.Cluster(site), deployment: d, Plans: d.FollowCopy(site), registry: registry.New(d.Config.Sites[site].Registry)}
}

// Close returns once the contexts of all calls have ended.
func (k *Kafka) Close() {
	k.suggesting.Wait()
	k.Plans.Close()
	k.registry.Close()
}

// Now is the wall clock.
func (*Kafka) Now() time.Time { return time.Now() }

// Sleep implements task.Host.
func (*Kafka) Sleep(ctx context.Context, pause time.Duration) bool { return kafka.Sleep(ctx, pause) }

// Outage implements task.Host.
func (k *Kafka) Outage(site string) error { return k.deployment.Cluster(site).Outage() }

// Trim implements task.Host.
func (k *Kafka) Trim(ctx context.Context, at kafka.Position) error {
	return k.Cluster.Trim(ctx, at.Topic, at.Partition, at.Offset)
}

// Seek implements task.Host.
func (k *Kafka) Seek(ctx context.Context, from int64) (kafka.Position, error) {
	return replay.Seek(ctx, k.Cluster, k.deployment.Names.Log(k.Site), from)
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
	k.suggesting.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, k.deployment.Config.SessionTimeout)
		defer cancel()
		_ = k.deployment.AppendEntry(ctx, control, e) // the task tries again
	})
}

// withGrace returns a context that outlives ctx for long enough to stop cleanly.
func (k *Kafka) withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		kafka.Sleep(grace, k.deployment.Config.SessionTimeout/2)
		cancel()
	})
	return grace, func() {
		stop()
		cancel()
	}
}

type writer struct {
	host   *Kafka
	client *kgo.Client
	cancel context.CancelFunc
}

// Fence implements task.Host.
func (k *Kafka) Fence(ctx context.Context, id string, remote bool) (task.Writer, error) {
	compression := kgo.SnappyCompression()
	if remote {
		compression = kgo.ZstdCompression()
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	client, err := k.NewClient(kgo.WithContext(life), kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout),
		kgo.ProducerBatchMaxBytesFn(k.batchLimit), kgo.ProducerBatchCompression(compression),
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32)) // so that each partition gets one batch
	if err != nil {
		cancel()
		return nil, err
	}
	w := &writer{k, client, cancel}
	if _, _, err = client.ProducerID(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *writer) Close() {
	w.cancel()
	w.client.Close()
}

func (w *writer) Commit(ctx context.Context, records []*kafka.Record) error {
	// A process that is told to stop still finishes its commit, if the brokers let it.
	ctx, cancel := w.host.withGrace(ctx)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, w.cancel)()

	if err := w.client.BeginTransaction(); err != nil {
		return err
	}
	// After a failure nothing aborts here: the next owner's fence does.
	var written kgo.FirstErrPromise
	for _, record := range records {
		w.client.Produce(ctx, record, written.Promise())
	}
	if err := w.client.Flush(ctx); err != nil {
		return err
	}
	if err := written.Err(); err != nil {
		return err
	}
	return w.client.EndTransaction(ctx, kgo.TryCommit)
}
