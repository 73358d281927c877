package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"insitu/internal/event"
	"insitu/internal/kafka"
	"insitu/internal/ledger"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// logStart returns where a source that has never committed starts, and the cutovers that may lie before that.
func (s *sharding) logStart(ctx context.Context) (at kafka.Position, cutovers []wire.Cutover, err error) {
	at = kafka.Position{Topic: s.Names.Log(s.Site), Offset: kafka.Oldest}
	if s.Plan.From == event.NoMark {
		return at, nil, nil
	}
	if at, err = s.Seek(ctx, s.Plan.From); err != nil {
		return at, nil, err
	}
	// The copy of the plans is written with the log, so it now has every cutover that the seek has passed.
	l, err := s.SyncLedger(ctx)
	if err != nil {
		return at, nil, err
	}
	return at, l.Cutovers(s.Site, s.Plan.Version), nil
}

// baseMarks returns the partition on which the base's delivery hands on its marks.
func (s *sharding) baseMarks() kafka.Position {
	base := s.Ledger().Version(s.Plan.Base)
	delivery := plan.Task{Fragment: len(base.Fragments) - 1}
	return kafka.Position{Topic: s.Names.Handover(s.Site, base.Version), Partition: int32(base.TaskIndex(delivery))}
}

// inherit waits for the state that a task of the base hands over. It returns nil if that task is lost.
func (s *sharding) inherit(ctx context.Context, site string, task int) (*wire.Bequest, error) {
	s.setState(wire.Running, fmt.Sprintf("the state that version %d hands over at %s", s.Plan.Base, site))
	var chunks wire.SnapshotReader
	lost := false
	err := s.scan(ctx, site, kafka.Position{Topic: s.Names.Handover(site, s.Plan.Base), Partition: int32(task)}, func(batch *kafka.Batch) (more bool, err error) {
		if batch == nil {
			l := s.Ledger()
			base := l.Version(s.Plan.Base)
			lost = base.Damage(l.Lost).Dead[base.Tasks(site)[task].Fragment]
			return !lost, nil
		}
		for _, record := range batch.Records {
			err = errors.Join(err, chunks.Add(record.Value))
		}
		return !chunks.Whole(), err
	})
	if lost || err != nil {
		return nil, err
	}
	data, err := chunks.Last()
	if err != nil {
		return nil, err
	}
	return wire.BequestFormat.Decode(data)
}

// awaitVersion returns a version once the site's copy of the plans has it, and it meets a condition.
func (t *Task) awaitVersion(ctx context.Context, number int, met func(*ledger.Version) bool) (*ledger.Version, error) {
	const poll = 20 * time.Millisecond
	for {
		if v := t.Ledger().Version(number); v != nil && met(v) {
			return v, nil
		}
		if !t.Sleep(ctx, poll) {
			return nil, ctx.Err()
		}
	}
}
