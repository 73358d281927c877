package task

import (
	"context"
	"time"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

func (t *Task) spanOf(ctx context.Context, at kafka.Position) (kafka.Span, error) {
	return t.Span(ctx, t.Site, at.Topic, at.Partition)
}

// clockSlack is how far a broker's clock may be behind that of a process.
const clockSlack = 10 * time.Minute

// spanSince returns a span of a topic's first partition that has all records which were written from a wall time on.
func (t *Task) spanSince(ctx context.Context, topic string, millis int64) (kafka.Span, error) {
	span, err := t.spanOf(ctx, kafka.Position{Topic: topic})
	if err != nil {
		return span, err
	}
	since, err := t.OffsetAt(ctx, topic, 0, max(0, millis-clockSlack.Milliseconds()))
	span.Offset = max(span.Offset, since)
	return span, err
}

// lastRecord returns the last committed record of a partition at the task's site, or nil.
func (t *Task) lastRecord(ctx context.Context, at kafka.Position) (last *kafka.Record, _ error) {
	span, err := t.spanOf(ctx, at)
	if err != nil {
		return nil, err
	}
	// The last offsets may all be markers or aborted records, so it looks further back each time.
	for offsets := int64(16); ; offsets *= 8 {
		err := t.Read(ctx, span.Last(offsets), func(record *kafka.Record) error {
			last = record
			return nil
		})
		if err != nil || last != nil || offsets >= span.End-span.Offset {
			return last, err
		}
	}
}

func unreadable(record *kafka.Record, cause error) error {
	return kafka.Finalf("offset %d of %s: %w", record.Offset, record.Topic, cause)
}

func (t *Task) lastBlock(ctx context.Context, at kafka.Position) (*wire.Block, error) {
	record, err := t.lastRecord(ctx, at)
	if record == nil || err != nil {
		return nil, err
	}
	block, err := wire.DecodeBlock(record.Value)
	if err != nil {
		return nil, unreadable(record, err)
	}
	return block, nil
}

// scan reads a partition for as long as visit asks for more. Now and then, visit gets a nil batch.
func (t *Task) scan(ctx context.Context, site string, from kafka.Position, visit func(*kafka.Batch) (more bool, err error)) error {
	f := t.newFeeds(ctx)
	defer f.Close()
	f.add(site, from)
	for {
		a, err := f.next(func(int) bool { return true }, t.Now().Add(reportInterval))
		if err != nil {
			return err
		}
		var batch *kafka.Batch
		if a != nil {
			batch = &a.Batch
		}
		more, err := visit(batch)
		if !more || err != nil {
			return err
		}
	}
}

func (t *Task) logPosition() kafka.Position { return kafka.Position{Topic: t.Names.Log(t.Site)} }
