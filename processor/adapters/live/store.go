package live

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

const (
	// positionKey is also the version of the record's format.
	positionKey = "position-v1"
	// recentOffsets is how far from the end a position is first looked for.
	recentOffsets = 8
)

// A store writes what an adapter has made together with its position. After an error it must be closed.
type store struct {
	*adapter
	writer     *kafka.Writer
	batchBytes int // the limit of a batch in the adapter's target
	format     int // the deployment's write format, when it last looked

	position  []byte       // the last committed; empty at first
	offset    int64        // of that position; -1 at first
	unsettled *transaction // the commit that has failed
}

// A transaction is some records, and the position that follows them.
type transaction struct {
	records  []*kafka.Record
	position []byte
	after    int64 // the offset of the position before it
}

// openStore fences the earlier leaders, and then reads what they committed.
func (a *adapter) openStore(ctx context.Context) (s *store, err error) {
	defer a.awaits("the brokers")()
	cluster := a.deployment.Cluster(a.site)
	s = &store{adapter: a, offset: -1}
	if a.target != "" {
		s.batchBytes = cluster.BatchLimit(ctx, a.target)
	}
	s.writer, err = cluster.NewWriter(ctx, a.topic, kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
		if topic != "" && topic == a.target {
			return int32(s.batchBytes)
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
			if string(record.Key) != positionKey {
				return fmt.Errorf("offset %d of %s: %w", record.Offset, s.topic, wire.ErrFormat)
			}
			s.position = record.Value
			s.offset = record.Offset
			found = true
			return nil
		})
	}
	return err
}

func (s *store) close() { s.writer.Close() }

// commit is finished even by a process that is told to stop, since an open transaction would hold up the site.
func (s *store) commit(ctx context.Context, records []*kafka.Record, position []byte) error {
	defer s.awaits("the brokers")()
	ctx, cancel := kafka.WithGrace(ctx, s.deployment.Config.SessionTimeout/2)
	defer cancel()
	position = append([]byte{}, position...) // nil would be a tombstone
	stored, err := s.storable(ctx, position)
	last := &kafka.Record{Topic: s.topic, Key: []byte(positionKey), Value: stored}
	if err == nil {
		err = s.writer.Commit(ctx, append(records, last))
	}
	if err != nil {
		s.unsettled = &transaction{records: records, position: position, after: s.offset}
		return fmt.Errorf("cannot commit at site %s: %w", s.site, err)
	}
	s.position = position
	s.offset = last.Offset
	return nil
}

// settle commits what an earlier store could not, unless that went through after all or another process has gone on.
// So a webhook is not called again, nor a service's response lost, only because the transactional id had expired.
func (s *store) settle(ctx context.Context, failed *transaction) error {
	if failed == nil || failed.after != s.offset {
		return nil
	}
	var records []*kafka.Record
	for _, r := range failed.records { // a record keeps the context of its first attempt
		records = append(records, &kafka.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value})
	}
	return s.commit(ctx, records, failed.position)
}

// letter returns the dead letter of a record. Its origin is the adapter's topic, with no offset.
func (s *store) letter(record []byte, reason error) *kafka.Record {
	origin := wire.Origin{Input: wire.Input{Topic: s.topic}, Place: wire.Place{Offset: -1}}
	record = record[:min(len(record), eventjson.MaxRecordBytes)]
	return &kafka.Record{Topic: s.deployment.Names.Dead(s.site), Value: wire.EncodeLetter(s.site, origin, record, reason)}
}
