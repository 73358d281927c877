package task

import (
	"context"
	"errors"
	"fmt"

	"insitu/processor/internal/fragment"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A correction reads two things again: the task's lanes, and the state that it has kept.

// oldBytes is how much of a lane is fetched at once. Each time takes a new connection, and the live work waits.
const oldBytes = 4 << 20

// readOldBlocks returns some of a lane, from an offset that the machine has passed.
func (s *sharding) readOldBlocks(ctx context.Context, need fragment.NeedBlocks) (fragment.OldBlocks, error) {
	lane := s.feeds.all[need.Lane]
	s.setState(wire.Running, "old events from "+lane.site+", for a correction")
	old, err := s.readBlocksFrom(ctx, need, need.Offset)
	if isLoss(err) {
		old, err = s.readBlocksFrom(ctx, need, kafka.Oldest)
		old.Skipped = true
	}
	if isLoss(err) {
		return fragment.OldBlocks{Skipped: true}, nil
	}
	return old, err
}

func (s *sharding) readBlocksFrom(ctx context.Context, need fragment.NeedBlocks, offset int64) (old fragment.OldBlocks, _ error) {
	lane := s.feeds.all[need.Lane]
	bytes := 0
	from := lane.at
	from.Offset = offset
	err := s.scan(ctx, lane.site, from, func(batch *kafka.Batch) (more bool, _ error) {
		if batch == nil {
			hasLeft := s.Plan.Site(lane.site).Leaves && s.Outage(lane.site) != nil
			old.Skipped = hasLeft || s.Ledger().Lost.Has(lane.site)
			return !old.Skipped, nil
		}
		for _, record := range batch.Records {
			old.Blocks = append(old.Blocks, fragment.Block{Lane: need.Lane, Offset: record.Offset, Record: record.Value})
			bytes += len(record.Value)
		}
		old.Next = batch.Next.Offset
		return old.Next <= offset || old.Next < need.Until && bytes < oldBytes, nil
	})
	return old, err
}

// keptKey tells the tasks apart, since all of a site's write to one partition.
func (s *sharding) keptKey(k fragment.Keepsake) string { return fmt.Sprintf("%d/%s", s.index, k.Key()) }

func (s *sharding) appendKeepings(records []*kafka.Record, keepings []fragment.Keeping) []*kafka.Record {
	for _, keeping := range keepings {
		for _, chunk := range keeping.Records {
			records = append(records, &kafka.Record{Topic: s.Names.Kept(s.Site, s.Plan.Version), Key: []byte(s.keptKey(keeping.Keepsake)), Value: chunk})
		}
	}
	return records
}

// readKept returns fragment.ErrGone for state that is not there whole.
func (s *sharding) readKept(ctx context.Context, k fragment.Keepsake) (*wire.Codicil, error) {
	s.setState(wire.Running, "state that was kept, for a correction")
	span, err := s.spanSince(ctx, s.Names.Kept(s.Site, s.Plan.Version), k.Written)
	if err != nil {
		return nil, retry{err}
	}
	var chunks wire.SnapshotReader
	if span.Offset < span.End {
		err = s.scan(ctx, s.Site, span.Position, func(batch *kafka.Batch) (more bool, _ error) {
			if batch == nil {
				return true, nil
			}
			isDamaged := addChunks(&chunks, batch, s.keptKey(k)) != nil
			return !isDamaged && !chunks.Whole() && batch.Next.Offset < span.End, nil
		})
	}
	if err != nil && !isLoss(err) {
		return nil, retry{err}
	}
	var state *wire.Codicil
	data, err := chunks.Last()
	if err == nil {
		state, err = wire.CodicilFormat.Decode(data)
	}
	if err != nil && !errors.Is(err, wire.ErrFormat) {
		return nil, fragment.ErrGone
	}
	return state, err
}
