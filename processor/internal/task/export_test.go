package task

import (
	"context"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// Store lets the tests use a store over the Kafka host, which imports this package.
type Store struct{ *store }

const TrimBytes = trimBytes

func (t *Task) Open(ctx context.Context) (Store, error) {
	s, err := t.open(ctx, false)
	if err == nil && s.damage != nil {
		s.close()
		return Store{}, s.damage
	}
	return Store{s}, err
}

func (s Store) Close()                              { s.close() }
func (s Store) Recovered() (*wire.Progress, []byte) { return s.progress, s.snapshot.Head }

func (s Store) Commit(ctx context.Context, records []*kafka.Record, snapshot []byte, mark int64) error {
	if snapshot == nil {
		return s.commitSome(ctx, records, wire.Progress{Mark: mark})
	}
	return s.commit(ctx, records, snapshot, wire.Progress{Mark: mark})
}
