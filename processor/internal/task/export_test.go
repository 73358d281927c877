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

// Begin starts a checkpoint of so many pages if it has to be whole, and otherwise of one.
func (s Store) Begin(head string, page []byte, pages int) error {
	c := wire.Checkpoint{Head: []byte(head), OnlyChanges: !s.needsWhole()}
	if c.OnlyChanges {
		pages = 1
	}
	c.Next = func(int) ([]byte, bool, error) {
		pages--
		return page, pages > 0, nil
	}
	return s.begin(c)
}

func (s Store) IsWriting() bool                      { return s.draft != nil }
func (s Store) WritePages(ctx context.Context) error { return s.writePages(ctx) }
func (s Store) RecoveredPages() int                  { return len(s.snapshot.Pages) }
func (s Store) UseFormat(format int)                 { s.format = format }
