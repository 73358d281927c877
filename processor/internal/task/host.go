// Package task runs a site's state machines: each task's fetching, transactions and recovery.
// It starts no goroutine, and reaches Kafka and the clock only through a Host, so a seed can replay it.
package task

import (
	"context"
	"time"

	"insitu/internal/config"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/foreign/intake"
	"insitu/topics/kafka"
)

// Host is the world as the tasks of one site see it. Topics are the site's own, unless another is named.
type Host interface {
	Now() time.Time
	// Sleep reports false if ctx ended first.
	Sleep(ctx context.Context, pause time.Duration) bool

	// Fence ends the work of every earlier owner of a transactional id. The writer compresses harder if it is remote.
	Fence(ctx context.Context, id string, remote bool) (Writer, error)
	Spans(ctx context.Context, topics ...string) ([]kafka.Span, error)
	// Span is that of one partition, at any site.
	Span(ctx context.Context, site, topic string, partition int32) (kafka.Span, error)
	// Topics lists all, with their numbers of partitions.
	Topics(ctx context.Context) (map[string]int, error)
	// OffsetAt returns that of a partition's first record whose timestamp is at least millis, or else its end.
	OffsetAt(ctx context.Context, topic string, partition int32, millis int64) (int64, error)
	// Read passes on the committed records of a span, and waits for the transactions that are open in it.
	Read(ctx context.Context, span kafka.Span, visit func(*kafka.Record) error) error
	Trim(ctx context.Context, at kafka.Position) error
	// Seek returns where the log has all events from a time on.
	Seek(ctx context.Context, from int64) (kafka.Position, error)
	NewFetcher(ctx context.Context) Fetcher
	// Shortcuts returns the same for all tasks of the process.
	Shortcuts() *Shortcuts
	// Demand returns the same for all tasks of the process. Listen has it hear a site's asks, at least until ctx ends.
	Demand() *Demand
	Listen(ctx context.Context, site string)
	// Ask tries to ask another site for marks, and does not wait.
	Ask(ctx context.Context, site string, ask wire.Ask)
	// Outage returns why a site's brokers cannot be reached, or nil.
	Outage(site string) error
	// LastUnreachable returns when the process last failed to connect to one of them, or the zero time.
	LastUnreachable(site string) time.Time

	// Convert returns the events in an input's record. registry.Patience says which errors are verdicts on it.
	Convert(ctx context.Context, input *config.Input, record *kafka.Record) ([]intake.Event, error)

	// Ledger returns the site's own copy of the plans as far as it has been read, and SyncLedger with all that it has.
	Ledger() *ledger.Ledger
	SyncLedger(ctx context.Context) (*ledger.Ledger, error)
	// Delivered returns the last mark within which the process has seen the detections complete, or event.NoMark.
	Delivered() int64
	// Suggest tries to append an entry at the control site, and does not wait.
	Suggest(ctx context.Context, control string, e ledger.Entry)
}

// Writer is the owner of a transactional id. After an error it must be closed.
type Writer interface {
	// Commit writes the records in one transaction, and sets their offsets. After an error, all or none may be there.
	Commit(ctx context.Context, records []*kafka.Record) error
	Close()
}

// ControlSite stands for the site that has the plans, once it is known which that is.
const ControlSite = ""

// Fetcher follows partitions, each known by a number, and gets a batch of one only when asked.
type Fetcher interface {
	// Follow asks for a partition's first batch, and More for its next.
	Follow(index int, site string, from kafka.Position)
	More(index int)
	// Drop ends the following. A batch that was on its way may still come.
	Drop(index int)
	// Next returns nil at the deadline, and the error of its context once that ends.
	Next(deadline time.Time) (*Arrival, error)
	// Wake has Next return nil, now or when it is next called. Any goroutine may call it, and it does not block.
	Wake()
	Close()
}

// Arrival is a batch, or why none will ever come.
type Arrival struct {
	kafka.Batch
	Index int
	Err   error
}
