package client

import (
	"context"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// TaskState is the last commit in a task's partition of a state topic.
type TaskState struct {
	Progress *wire.Progress // nil if there is none, or if it is damaged
	Snapshot wire.Snapshot  // empty if the task has never committed, or with Damage
	// Damage says why the task cannot go on exactly. A commit during the reading can look like damage.
	Damage error
}

// SpanReader passes on the committed records of a span, as a kafka.Cluster does.
type SpanReader interface {
	Read(ctx context.Context, span kafka.Span, visit func(*kafka.Record) error) error
}

// ReadTaskState reads the whole span of a task's state partition. It fails with kafka.ErrGone if that is trimmed meanwhile.
func ReadTaskState(ctx context.Context, from SpanReader, span kafka.Span) (TaskState, error) {
	var reader wire.StateReader
	err := from.Read(ctx, span, func(record *kafka.Record) error {
		reader.Add(record.Key, record.Value)
		return nil
	})
	if err != nil {
		return TaskState{}, err
	}
	snapshot, damage := reader.Snapshot(span.Offset)
	return TaskState{Progress: reader.Progress, Snapshot: snapshot, Damage: damage}, nil
}
