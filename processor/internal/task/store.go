package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"insitu/internal/engine"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// A state partition is trimmed once it has grown by so many chunks' worth, or for this long.
const (
	trimChunks   = 16
	trimBytes    = trimChunks * wire.ChunkBytes
	trimInterval = time.Minute
)

// A store is a task's transactional writer and its partition of the state topic.
// After any error it must be closed: only a new one can know what was committed.
type store struct {
	*Task
	writer Writer
	format int // the write format that it keeps to

	progress *wire.Progress // the last committed; nil if there is none
	snapshot wire.Snapshot  // as recovered
	end      int64          // of the state partition, after the fence
	damage   error          // why the snapshot cannot be had

	// rewritten has the topics in which the task goes on although they have been created again.
	rewritten []string

	chain     chain
	draft     *draft // nil unless a checkpoint is being written
	untrimmed int
	trimmedAt time.Time
	trimmedTo int64
}

// open fences every earlier owner of the task, and then reads what they committed.
func (t *Task) open(ctx context.Context, remote bool) (*store, error) {
	writer, err := t.Fence(ctx, t.Names.TransactionalID(t.Site, t.Version, t.index), remote)
	if err != nil {
		return nil, err
	}
	s := &store{Task: t, writer: writer, format: t.Ledger().WriteFormat(), trimmedAt: t.Now()}
	if err := s.recover(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *store) close() {
	s.draft = nil // it keeps the machine in memory
	s.Shortcuts().withdraw(s)
	s.writer.Close()
}

func (s *store) stateTopic() string { return s.Names.State(s.Site, s.Version) }

// recover reads to the high watermark. The last stable offset could hide the last commit.
func (s *store) recover(ctx context.Context) error {
	span, err := s.spanOf(ctx, kafka.Position{Topic: s.stateTopic(), Partition: int32(s.index)})
	if err != nil {
		return err
	}
	s.end = span.End
	state, err := client.ReadTaskState(ctx, s.Host, span)
	if errors.Is(err, kafka.ErrGone) {
		return errors.New("the last owner trimmed the state while it was being read")
	}
	if err != nil {
		return err
	}
	s.progress = state.Progress
	s.snapshot = state.Snapshot
	if state.Damage == nil {
		return nil
	}
	s.damage = s.unlessOvertaken(ctx, s.badState(state.Damage))
	if !isLoss(s.damage) {
		return s.damage
	}
	return nil
}

// trim deletes what lies before the latest whole checkpoint, if that is due.
func (s *store) trim(ctx context.Context) {
	due := s.untrimmed >= trimChunks*s.chunkBytes() || s.Now().Sub(s.trimmedAt) >= trimInterval
	if !due || s.trimmedTo == s.chain.start {
		return
	}
	s.untrimmed = 0
	s.trimmedAt = s.Now()
	err := s.Trim(ctx, kafka.Position{Topic: s.stateTopic(), Partition: int32(s.index), Offset: s.chain.start})
	if err != nil {
		s.log.Warn("cannot delete old snapshots", "topic", s.stateTopic(), "cause", err)
		return
	}
	s.trimmedTo = s.chain.start
}

// unlessOvertaken returns a fault that recovery has found, unless a later owner's commits may have made it seem so.
func (s *store) unlessOvertaken(ctx context.Context, fault error) error {
	if !kafka.IsFinal(fault) {
		return fault
	}
	spans, err := s.Spans(ctx, s.stateTopic())
	if err != nil {
		return retry{err}
	}
	if s.index < len(spans) && spans[s.index].End != s.end {
		return retry{errors.New("another process has written the state while it was being read")}
	}
	return fault
}

// errState is wrapped by the loss of a task's state.
var errState = errors.New("cannot be loaded")

// badState is a loss, unless another release could read the state.
func (s *store) badState(cause error) error {
	err := fmt.Errorf("partition %d of %s %w: %w", s.index, s.stateTopic(), errState, cause)
	if errors.Is(cause, wire.ErrFormat) || errors.Is(cause, engine.ErrFormat) {
		return kafka.Finalf("%w", err)
	}
	return lossf("%w", err)
}

func (s *store) forgotten(topic string) error {
	return s.badState(fmt.Errorf("it is empty, although the task has written to %s", topic))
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
	spans, err := s.Spans(ctx, slices.Compact(slices.Sorted(slices.Values(topics)))...)
	for _, span := range spans {
		own := slices.ContainsFunc(outputs, func(p kafka.Position) bool { return p.Topic == span.Topic && p.Partition == span.Partition })
		if own && err == nil {
			err = s.unlessOvertaken(ctx, s.checkOutput(ctx, span, written))
		}
	}
	return err
}

func (s *store) checkOutput(ctx context.Context, span kafka.Span, written bool) error {
	forgotten := s.forgotten(span.Topic)
	switch {
	case written && span.End == 0:
		err := recreated(span.Topic)
		if !s.forgives(err) {
			return err
		}
		s.rewritten = append(s.rewritten, span.Topic)
		return nil
	case written:
		return nil
	case span.Offset > 0:
		return forgotten
	}
	return s.Read(ctx, span, func(*kafka.Record) error { return forgotten })
}

func recreated(topic string) error {
	return lossf("topic %s was deleted and created again", topic)
}

// commit writes records, a checkpoint of one page, and progress, all or none.
func (s *store) commit(ctx context.Context, records []*kafka.Record, head []byte, progress wire.Progress) error {
	if err := s.begin(wire.Checkpoint{Head: head}); err != nil {
		return err
	}
	return s.commitFinished(ctx, records, progress)
}

// commitFinished writes all of the draft. The records and the progress go with its end, so that they count together.
func (s *store) commitFinished(ctx context.Context, records []*kafka.Record, progress wire.Progress) error {
	for {
		chunks, err := s.takeChunks()
		if err != nil {
			return err
		}
		if s.draft.Done() {
			return s.write(ctx, records, chunks, &progress)
		}
		if err := s.write(ctx, nil, chunks, nil); err != nil {
			return err
		}
	}
}

// commitSome writes records and progress, and some more of the draft if there is one.
func (s *store) commitSome(ctx context.Context, records []*kafka.Record, progress wire.Progress) error {
	chunks, err := s.takeChunks()
	if err != nil {
		return err
	}
	return s.write(ctx, records, chunks, &progress)
}

// write is one transaction. It ends with the progress, unless that is nil.
func (s *store) write(ctx context.Context, records, chunks []*kafka.Record, progress *wire.Progress) error {
	records = append(records, chunks...)
	if progress != nil {
		progress.Commit = s.nextCommit()
		progress.Counts = progress.Counts.Within(s.format)
		value := wire.ProgressFormat.Append(nil, progress)
		records = append(records, s.stateRecord(wire.ProgressKey, value))
		s.chain.grown += len(value)
	}
	if err := s.checkFormat(records); err != nil {
		return err
	}
	if err := s.writer.Commit(ctx, records); err != nil {
		return fmt.Errorf("cannot commit at site %s: %w", s.Site, err)
	}
	s.progress = cmp.Or(progress, s.progress)
	s.snapshot = wire.Snapshot{}
	if chunks != nil {
		s.noteChunks(ctx, chunks)
	}
	return nil
}

func (s *store) nextCommit() int64 {
	if s.progress == nil {
		return 0
	}
	return s.progress.Commit + 1
}

func (s *store) stateRecord(key string, value []byte) *kafka.Record {
	return &kafka.Record{Topic: s.stateTopic(), Partition: int32(s.index), Key: []byte(key), Value: value}
}

func appendRecords(records []*kafka.Record, topic string, partition int32, values [][]byte) []*kafka.Record {
	for _, value := range values {
		records = append(records, &kafka.Record{Topic: topic, Partition: partition, Value: value})
	}
	return records
}
