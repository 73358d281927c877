package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// transactionTimeout is how long a dead writer can hold up its readers, if no other takes its place.
const transactionTimeout = time.Minute

// flushBytes ends a batch, which its writer and each reader must hold whole.
const flushBytes = 1 << 20

// Writer is the owner of a transactional id. It must be closed, at once after an error.
type Writer struct {
	client *kgo.Client
	cancel context.CancelFunc
}

// NewWriter ends the work of every earlier owner of the id. The options must say how large a batch may be.
func (c *Cluster) NewWriter(ctx context.Context, id string, options ...kgo.Opt) (*Writer, error) {
	const unbounded = 1<<31 - 1 // so that each partition gets as few batches as can be
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	client, err := c.NewClient(append(options, kgo.WithContext(life), kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout),
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(unbounded))...)
	if err != nil {
		cancel()
		return nil, err
	}
	w := &Writer{client, cancel}
	if _, _, err = client.ProducerID(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close ends the connections.
func (w *Writer) Close() {
	w.cancel()
	w.client.Close()
}

// Commit writes the records in one transaction, and sets their offsets. After an error, all or none may be there.
func (w *Writer) Commit(ctx context.Context, records []*Record) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, w.cancel)()

	if err := w.client.BeginTransaction(); err != nil {
		return err
	}
	// After a failure nothing aborts here: the next owner's fence does.
	var written kgo.FirstErrPromise
	queued := 0
	for i, record := range records {
		w.client.Produce(ctx, record, written.Promise())
		if queued += len(record.Value); queued < flushBytes && i < len(records)-1 {
			continue
		}
		if err := w.client.Flush(ctx); err != nil {
			return err
		}
		queued = 0
	}
	if err := written.Err(); err != nil {
		return err
	}
	return w.client.EndTransaction(ctx, kgo.TryCommit)
}

// WithGrace returns a context that outlives ctx for a while, in which to stop cleanly.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(longer, grace)
		cancel()
	})
	return longer, func() {
		stop()
		cancel()
	}
}
