// Package task is the shell around a site's state machines: the consumer group
// that hands out tasks, and each task's readers, transactions and recovery.
package task

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/kafka"
	"insitu/internal/wire"
)

const (
	progressKey = "progress"
	// transactionTimeout is how long a dead writer can hold up its readers, if no other takes its place.
	transactionTimeout = time.Minute
	// A state partition is trimmed once it has grown by this much, or for this long.
	trimBytes, trimInterval = 8 << 20, time.Minute
)

// A store is a task's transactional writer and its partition of the state topic.
// After any error it must be closed: only a new one can know what was committed.
type store struct {
	*Task
	client *kgo.Client
	cancel context.CancelFunc

	progress *wire.Progress // the last committed; nil if there is none
	snapshot []byte         // as recovered

	untrimmed int
	trimmedAt time.Time
}

// open fences every earlier owner of the task, and then reads what they committed.
func (t *Task) open(ctx context.Context, compression kgo.CompressionCodec) (*store, error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	client, err := t.home().NewClient(kgo.WithContext(life),
		kgo.TransactionalID(t.Names.TransactionalID(t.Site, t.Version, t.index)), kgo.TransactionTimeout(transactionTimeout),
		kgo.ProducerBatchMaxBytes(kafka.MaxBatchBytes), kgo.ProducerBatchCompression(compression),
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32)) // so that each partition gets one batch
	if err != nil {
		cancel()
		return nil, err
	}
	s := &store{Task: t, client: client, cancel: cancel, trimmedAt: time.Now()}
	if _, _, err = client.ProducerID(ctx); err == nil {
		err = s.recover(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *store) close() {
	s.cancel()
	s.client.Close()
}

func (s *store) stateTopic() string { return s.Names.State(s.Site, s.Version) }

// recover reads to the high watermark. The last stable offset could hide the last commit.
func (s *store) recover(ctx context.Context) error {
	span, err := s.home().Span(ctx, s.stateTopic(), int32(s.index))
	if err != nil {
		return err
	}
	var snapshots wire.SnapshotReader
	var damage error
	err = s.home().Read(ctx, span, func(record *kafka.Record) error {
		if string(record.Key) == progressKey {
			s.progress, damage = wire.ProgressFormat.Decode(record.Value)
		} else {
			damage = snapshots.Add(record.Value)
		}
		return damage
	})
	if errors.Is(err, kafka.ErrGone) {
		return errors.New("the last owner trimmed the state while it was being read")
	} else if err != nil && damage == nil {
		return err
	}
	if damage == nil {
		s.snapshot, damage = snapshots.Last()
	}
	if whole, fresh := s.snapshot != nil && s.progress != nil, s.snapshot == nil && s.progress == nil && span.Offset == 0; damage == nil && !whole && !fresh {
		damage = errors.New("its last snapshot has been deleted")
	}
	if damage != nil {
		return s.badState(damage)
	}
	return nil
}

// startAfresh is the advice for a fault from which nothing can recover exactly.
const startAfresh = "nothing was reset: restore the topic, or deploy under a new name and produce the events again"

func (s *store) badState(cause error) error {
	return kafka.Finalf("partition %d of %s cannot be loaded: %w; %s", s.index, s.stateTopic(), cause, startAfresh)
}

// checkOutputs refuses to go on if the state and the partitions that the task writes disagree on whether it has
// written. Starting from nothing would write all again, and going on in a new topic would leave a gap.
func (s *store) checkOutputs(ctx context.Context, outputs []kafka.Position, written bool) error {
	var topics []string
	for _, output := range outputs {
		topics = append(topics, output.Topic)
	}
	if topics == nil {
		return nil
	}
	spans, err := s.home().Spans(ctx, slices.Compact(slices.Sorted(slices.Values(topics)))...)
	for _, span := range spans {
		own := slices.ContainsFunc(outputs, func(p kafka.Position) bool { return p.Topic == span.Topic && p.Partition == span.Partition })
		if own && err == nil {
			err = s.checkOutput(ctx, span, written)
		}
	}
	return err
}

func (s *store) checkOutput(ctx context.Context, span kafka.Span, written bool) error {
	forgotten := s.badState(fmt.Errorf("it is empty, although the task has written to %s", span.Topic))
	switch {
	case written && span.End == 0:
		return recreated(span.Topic)
	case written:
		return nil
	case span.Offset > 0:
		return forgotten
	}
	return s.home().Read(ctx, span, func(*kafka.Record) error { return forgotten })
}

func recreated(topic string) error {
	return kafka.Finalf("topic %s was deleted and created again; %s", topic, startAfresh)
}

// commit writes records, a snapshot unless that is nil, and progress, all or none.
func (s *store) commit(ctx context.Context, records []*kgo.Record, snapshot []byte, progress wire.Progress) error {
	// A process that is told to stop still finishes its commit, if the brokers let it.
	ctx, cancel := s.withGrace(ctx)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.cancel)()

	if s.progress != nil {
		progress.Commit = s.progress.Commit + 1
	}
	firstState := len(records)
	for i, chunk := range wire.SplitSnapshot(snapshot) {
		records = append(records, s.stateRecord(fmt.Sprintf("snapshot-%d-%d", progress.Commit, i), chunk))
	}
	records = append(records, s.stateRecord(progressKey, wire.ProgressFormat.Append(nil, &progress)))
	if err := s.transact(ctx, records); err != nil {
		return fmt.Errorf("cannot commit at %s: %w", s.home(), err)
	}
	s.progress, s.snapshot = &progress, nil
	if s.untrimmed += len(snapshot); snapshot != nil && (s.untrimmed >= trimBytes || time.Since(s.trimmedAt) >= trimInterval) {
		s.untrimmed, s.trimmedAt = 0, time.Now()
		if err := s.home().Trim(ctx, s.stateTopic(), int32(s.index), records[firstState].Offset); err != nil {
			s.log.Warn("cannot delete old snapshots", "topic", s.stateTopic(), "cause", err)
		}
	}
	return nil
}

func (s *store) stateRecord(key string, value []byte) *kgo.Record {
	return &kgo.Record{Topic: s.stateTopic(), Partition: int32(s.index), Key: []byte(key), Value: value}
}

func (s *store) transact(ctx context.Context, records []*kgo.Record) error {
	if err := s.client.BeginTransaction(); err != nil {
		return err
	}
	// After a failure nothing aborts here: the next owner's fence does.
	var written kgo.FirstErrPromise
	for _, record := range records {
		s.client.Produce(ctx, record, written.Promise())
	}
	if err := s.client.Flush(ctx); err != nil {
		return err
	}
	if err := written.Err(); err != nil {
		return err
	}
	return s.client.EndTransaction(ctx, kgo.TryCommit)
}

func appendRecords(records []*kgo.Record, topic string, partition int32, values [][]byte) []*kgo.Record {
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: value})
	}
	return records
}
