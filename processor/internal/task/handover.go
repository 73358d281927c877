package task

import (
	"context"
	"errors"
	"fmt"

	"insitu/internal/event"
	"insitu/internal/kafka"
	"insitu/internal/plan"
	"insitu/internal/replay"
	"insitu/internal/wire"
)

// logStart returns where a source that has never committed starts, and the cutovers that may lie before that.
func (s *sharding) logStart(ctx context.Context) (at kafka.Position, cutovers []wire.Cutover, err error) {
	at = kafka.Position{Topic: s.Names.Log(s.Site), Offset: kafka.Oldest}
	if s.Plan.From == event.NoMark {
		return at, nil, nil
	}
	if at, err = replay.Seek(ctx, s.home(), at.Topic, s.Plan.From); err != nil {
		return at, nil, err
	}
	// The copy of the plans is written with the log, so it now has every cutover that the seek has passed.
	l, err := s.Plans.Sync(ctx)
	if err != nil {
		return at, nil, err
	}
	return at, l.Cutovers(s.Site, s.Plan.Version), nil
}

// baseMarks returns the partition on which the base's delivery hands on its marks.
func (s *sharding) baseMarks() kafka.Position {
	l, _, _ := s.Plans.Now()
	base := l.Version(s.Plan.Base)
	delivery := plan.Task{Fragment: len(base.Fragments) - 1}
	return kafka.Position{Topic: s.Names.Handover(s.Site, base.Version), Partition: int32(base.TaskIndex(delivery))}
}

// inherit waits for the state that a task of the base hands over.
func (s *sharding) inherit(ctx context.Context, site string, task int) (*wire.Bequest, error) {
	s.setState(wire.Running, fmt.Sprintf("the state that version %d hands over at %s", s.Plan.Base, site))
	reader := s.Cluster(site).NewReader(kafka.Position{Topic: s.Names.Handover(site, s.Plan.Base), Partition: int32(task)})
	defer reader.Close()
	var chunks wire.SnapshotReader
	for !chunks.Whole() {
		batch, err := reader.Next(ctx)
		for _, record := range batch.Records {
			err = errors.Join(err, chunks.Add(record.Value))
		}
		if err != nil {
			return nil, advised(err)
		}
	}
	data, err := chunks.Last()
	if err != nil {
		return nil, err
	}
	return wire.BequestFormat.Decode(data)
}
