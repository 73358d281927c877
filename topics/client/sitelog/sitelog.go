// Package sitelog finds a time in a site's log, and reads the events from there.
package sitelog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// Log is a site's log as it was when it was opened. Later blocks are not seen.
type Log struct {
	Site    string
	Exists  bool
	Trimmed bool // by retention

	Start int64 // the time of the site's first line
	Mark  int64 // event.NoMark if there is no block
	Kept  int64 // retention has taken no event from this time on

	cluster *kafka.Cluster
	timeout time.Duration
	span    kafka.Span
}

// Open returns a log, narrowed to the blocks that may have events from a time on. The timeout is for each exchange with the brokers.
func Open(ctx context.Context, cluster *kafka.Cluster, topic string, from int64, timeout time.Duration) (*Log, error) {
	l := &Log{Site: cluster.Site, cluster: cluster, timeout: timeout}
	return l, l.survey(ctx, topic, from)
}

// Seek returns the place in a log from which it has every event from a time on. It is a final error if retention has taken some.
func Seek(ctx context.Context, cluster *kafka.Cluster, topic string, from int64) (kafka.Position, error) {
	l, err := Open(ctx, cluster, topic, from, time.Minute)
	if err != nil {
		return kafka.Position{}, err
	}
	if l.Lacks(from) {
		return kafka.Position{}, kafka.Finalf("history is needed from %s, but retention has left %s complete only from %s",
			eventjson.FormatTime(from), topic, eventjson.FormatTime(l.Kept))
	}
	l.span.Topic = topic
	return l.span.Position, nil
}

// survey finds the ends of the log, and narrows it to the blocks that may have events from a time on.
func (l *Log) survey(ctx context.Context, topic string, from int64) error {
	l.Mark, l.Kept = event.NoMark, event.NoMark
	if err := l.list(ctx, topic); err != nil || !l.Exists {
		return err
	}
	l.Trimmed = l.span.Offset > 0
	oldest, _, err := l.firstBlock(ctx, l.span.Offset, l.span.End)
	if err != nil || oldest == nil {
		return err
	}
	if l.Start, l.Mark = oldest.Start, oldest.Mark; l.Trimmed {
		l.Kept = completeFrom(oldest)
	}
	if err := l.findMark(ctx); err != nil || oldest.Mark >= from {
		return err
	}
	return l.seek(ctx, from)
}

// ask bounds one exchange with the brokers, and not the whole replay, which may be long.
func (l *Log) ask(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	err := exchange(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer within %s; check its brokers, or raise --timeout", l.cluster, l.timeout)
	}
	return err
}

func (l *Log) list(ctx context.Context, topic string) error {
	return l.ask(ctx, func(ctx context.Context) error {
		return l.cluster.Retry(ctx, func() (err error) {
			l.span, err = l.cluster.StableSpan(ctx, topic)
			if l.Exists = err == nil; errors.Is(err, kafka.ErrNoTopic) {
				return nil
			}
			return err
		})
	})
}

// Lacks reports whether retention may have taken events from a time on.
func (l *Log) Lacks(from int64) bool { return max(from, l.Start) < l.Kept }

// completeFrom returns the earliest time of which no event can lie before the block.
func completeFrom(block *wire.Block) int64 {
	if len(block.Entries) == 0 {
		return block.Mark
	}
	first := block.Entries[0].Stamp
	if first.Rank > 0 && !block.Entries[0].IsCarrier() { // a full block can end within a millisecond
		return first.Time + 1
	}
	return first.Time
}

// firstBlock returns the first committed block from one offset and below another, or nil, and the offset after it.
func (l *Log) firstBlock(ctx context.Context, from, below int64) (block *wire.Block, next int64, err error) {
	span := l.span
	span.Offset, span.End = from, below
	var record *kafka.Record
	err = l.ask(ctx, func(ctx context.Context) (err error) {
		record, err = l.cluster.First(ctx, span)
		return err
	})
	if record == nil {
		return nil, below, err
	}
	block, err = l.decode(record)
	return block, record.Offset + 1, err
}

func (l *Log) decode(record *kafka.Record) (*wire.Block, error) {
	block, err := wire.DecodeBlock(record.Value)
	if err != nil {
		return nil, l.unreadable(record, err)
	}
	for i := range block.Entries {
		if block.Entries[i].Route >= len(block.Inputs) {
			return nil, l.unreadable(record, wire.ErrDamaged)
		}
	}
	return block, nil
}

func (l *Log) unreadable(record *kafka.Record, cause error) error {
	return fmt.Errorf("offset %d of %s at %s: %w", record.Offset, record.Topic, l.cluster, cause)
}

// findMark looks back for the last block, which markers and aborted records may follow.
func (l *Log) findMark(ctx context.Context) error {
	const blockAndMarker = 2
	for below, width := l.span.End, int64(blockAndMarker); below > l.span.Offset; below, width = below-width, 2*width {
		found := false
		for at := max(l.span.Offset, below-width); at < below; {
			block, next, err := l.firstBlock(ctx, at, below)
			if err != nil {
				return err
			}
			if at = next; block != nil {
				l.Mark, found = block.Mark, true
			}
		}
		if found {
			break
		}
	}
	return nil
}

// seek bisects the marks, which never fall. A block has no event later than its mark.
func (l *Log) seek(ctx context.Context, from int64) error {
	for high := l.span.End; l.span.Offset < high; {
		middle := l.span.Offset + (high-l.span.Offset)/2
		block, next, err := l.firstBlock(ctx, middle, high)
		switch {
		case err != nil:
			return err
		case block != nil && block.Mark < from:
			l.span.Offset = next
		default:
			high = middle
		}
	}
	return nil
}
