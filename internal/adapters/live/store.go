package live

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/eventjson"
	"insitu/internal/kafka"
	"insitu/internal/wire"
)

const (
	// positionKey is also the version of the record's format.
	positionKey = "position-v1"
	// MaxPositionBytes is the limit of a position.
	MaxPositionBytes = 64 << 10
	// recentOffsets is how far from the end a position is first looked for.
	recentOffsets = 256
)

// A store writes what an adapter has made together with its position. After an error it must be closed.
type store struct {
	*adapter
	writer     *kafka.Writer
	topic      string
	position   []byte // the last committed; empty at first
	inputLimit int    // of a batch
}

// openStore fences the earlier leaders, and then reads what they committed.
func (a *adapter) openStore(ctx context.Context) (s *store, err error) {
	cluster, input := a.deployment.Cluster(a.site), a.deployment.Names.Input(a.site)
	s = &store{adapter: a, topic: a.deployment.Names.Adapter(a.site, a.Name), inputLimit: cluster.BatchLimit(ctx, input)}
	s.writer, err = cluster.NewWriter(ctx, s.topic, kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
		if topic == input {
			return int32(s.inputLimit)
		}
		return kafka.MaxBatchBytes
	}))
	if err != nil {
		return nil, err
	}
	if err := s.recover(ctx, cluster); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *store) recover(ctx context.Context, cluster *kafka.Cluster) error {
	span, err := cluster.Span(ctx, s.topic, 0)
	found := false
	for _, part := range []kafka.Span{span.Last(recentOffsets), span} {
		if err != nil || found {
			break
		}
		err = cluster.Read(ctx, part, func(record *kafka.Record) error {
			if s.position, found = record.Value, true; string(record.Key) != positionKey {
				return fmt.Errorf("offset %d of %s: %w", record.Offset, s.topic, wire.ErrFormat)
			}
			return nil
		})
	}
	return err
}

func (s *store) close() { s.writer.Close() }

// commit is finished even by a process that is told to stop, since an open transaction would hold up the site.
func (s *store) commit(ctx context.Context, records []*kafka.Record, position []byte) error {
	if len(position) > MaxPositionBytes {
		return fmt.Errorf("the position is over the limit of %d KiB", MaxPositionBytes>>10)
	}
	ctx, cancel := kafka.WithGrace(ctx, s.deployment.Config.SessionTimeout/2)
	defer cancel()
	position = append([]byte{}, position...) // nil would be a tombstone
	if err := s.writer.Commit(ctx, append(records, &kafka.Record{Topic: s.topic, Key: []byte(positionKey), Value: position})); err != nil {
		return fmt.Errorf("cannot commit at site %s: %w", s.site, err)
	}
	s.position = position
	return nil
}

// letter returns the dead letter of a record. Its origin is the adapter's topic, with no offset.
func (s *store) letter(record []byte, reason error) *kafka.Record {
	origin := wire.Origin{Input: wire.Input{Topic: s.topic}, Offset: -1}
	record = record[:min(len(record), eventjson.MaxRecordBytes)]
	return &kafka.Record{Topic: s.deployment.Names.Dead(s.site), Value: wire.EncodeLetter(s.site, origin, record, reason)}
}
