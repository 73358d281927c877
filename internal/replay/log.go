package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"insitu/internal/event"
	"insitu/internal/eventjson"
	"insitu/internal/kafka"
	"insitu/internal/wire"
)

// siteLog is a site's log as it was when it was opened. Later blocks are not seen.
type siteLog struct {
	site    string
	cluster *kafka.Cluster
	timeout time.Duration
	span    kafka.Span
	exists  bool
	trimmed bool // by retention

	start int64 // the time of the site's first line
	mark  int64 // event.NoMark if there is no block
	kept  int64 // retention has taken no event from this time on
}

// Seek returns the place in a log from which it has every event from a time on. It is a final error if retention has taken some.
func Seek(ctx context.Context, cluster *kafka.Cluster, topic string, from int64) (kafka.Position, error) {
	l := &siteLog{site: cluster.Site, cluster: cluster, timeout: time.Minute}
	switch err := l.survey(ctx, topic, from); {
	case err != nil:
		return kafka.Position{}, err
	case l.lost(from):
		return kafka.Position{}, kafka.Finalf("history is needed from %s, but retention has left %s complete only from %s",
			eventjson.FormatTime(from), topic, eventjson.FormatTime(l.kept))
	}
	l.span.Topic = topic
	return l.span.Position, nil
}

// survey finds the ends of the log, and narrows it to the blocks that may have events from a time on.
func (l *siteLog) survey(ctx context.Context, topic string, from int64) error {
	l.mark, l.kept = event.NoMark, event.NoMark
	if err := l.list(ctx, topic); err != nil || !l.exists {
		return err
	}
	l.trimmed = l.span.Offset > 0
	oldest, _, err := l.firstBlock(ctx, l.span.Offset, l.span.End)
	if err != nil || oldest == nil {
		return err
	}
	if l.start, l.mark = oldest.Start, oldest.Mark; l.trimmed {
		l.kept = completeFrom(oldest)
	}
	if err := l.findMark(ctx); err != nil {
		return err
	}
	return l.seek(ctx, from)
}

// ask bounds one exchange with the brokers, and not the whole replay, which may be long.
func (l *siteLog) ask(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	err := exchange(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer within %s; check its brokers, or raise --timeout", l.cluster, l.timeout)
	}
	return err
}

func (l *siteLog) list(ctx context.Context, topic string) error {
	return l.ask(ctx, func(ctx context.Context) error {
		return l.cluster.Retry(ctx, func() (err error) {
			l.span, err = l.cluster.StableSpan(ctx, topic)
			if l.exists = err == nil; errors.Is(err, kafka.ErrNoTopic) {
				return nil
			}
			return err
		})
	})
}

// lost reports whether retention may have taken events from a time on.
func (l *siteLog) lost(from int64) bool { return max(from, l.start) < l.kept }

// completeFrom returns the earliest time of which no event can lie before the block.
func completeFrom(block *wire.Block) int64 {
	if len(block.Entries) == 0 {
		return block.Mark
	}
	first := block.Entries[0].Stamp
	if first.Rank > 0 { // a full block can end within a millisecond
		return first.Time + 1
	}
	return first.Time
}

// firstBlock returns the first committed block from one offset and below another, or nil, and the offset after it.
func (l *siteLog) firstBlock(ctx context.Context, from, below int64) (block *wire.Block, next int64, err error) {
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

func (l *siteLog) decode(record *kafka.Record) (*wire.Block, error) {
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

func (l *siteLog) unreadable(record *kafka.Record, cause error) error {
	return fmt.Errorf("offset %d of %s at %s: %w", record.Offset, record.Topic, l.cluster, cause)
}

// findMark looks back for the last block, which markers and aborted records may follow.
func (l *siteLog) findMark(ctx context.Context) error {
	const blockAndMarker = 2
	for below, width := l.span.End, int64(blockAndMarker); below > l.span.Offset; below, width = below-width, 2*width {
		found := false
		for at := max(l.span.Offset, below-width); at < below; {
			block, next, err := l.firstBlock(ctx, at, below)
			if err != nil {
				return err
			}
			if at = next; block != nil {
				l.mark, found = block.Mark, true
			}
		}
		if found {
			break
		}
	}
	return nil
}

// seek bisects the marks, which never fall. A block has no event later than its mark.
func (l *siteLog) seek(ctx context.Context, from int64) error {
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
