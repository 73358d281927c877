package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// resendBytes is how much one transaction of a Resender takes.
const resendBytes = 4 << 20

// Resender writes the events of dead letters to a site's input. It notes each letter in the same transaction, so none goes twice.
type Resender struct {
	writer   *kafka.Writer
	input    kafka.Position
	notes    string // the topic
	maxBytes int

	sent    map[string]bool
	alike   map[string]int // how many letters have been given that nothing tells apart
	pending []*kafka.Record
	bytes   int
}

// NewResender ends the work of any other at the site. It must be closed.
func (d *Deployment) NewResender(ctx context.Context, site string) (*Resender, error) {
	if !d.Config.Sites[site].HasOwnInput() {
		return nil, fmt.Errorf("site %s has no input topic of its own: give it own_input: true, or write to %v with any Kafka client", site, d.Config.Sites[site].Inputs)
	}
	if err := d.CreateSite(ctx, site); err != nil {
		return nil, err
	}
	cluster := d.Cluster(site)
	r := &Resender{
		input: kafka.Position{Topic: d.Names.Input(part.Site(site)), Partition: int32(part.Index(site))},
		notes: d.Names.Resent(site), sent: map[string]bool{}, alike: map[string]int{},
	}
	limit := cluster.BatchLimit(ctx, r.input.Topic)
	r.maxBytes = limit - kafka.BatchOverhead
	err := cluster.Retry(ctx, func() (err error) {
		r.writer, err = cluster.NewWriter(ctx, r.notes, kgo.ProducerBatchMaxBytes(int32(limit)))
		return err
	})
	if err != nil {
		return nil, err
	}
	span, err := awaitSpan(ctx, cluster, r.notes)
	if err == nil {
		err = cluster.Read(ctx, span, func(note *kafka.Record) error {
			r.sent[string(note.Value)] = true
			return nil
		})
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Send queues a letter's event, and reports false if the letter has been sent before.
func (r *Resender) Send(ctx context.Context, letter *wire.Letter, event []byte) (isNew bool, _ error) {
	if len(event) > r.maxBytes {
		return false, ErrTooLarge
	}
	name := r.nameOf(letter, event)
	if r.sent[name] {
		return false, nil
	}
	r.sent[name] = true
	r.pending = append(r.pending, &kafka.Record{Topic: r.input.Topic, Partition: r.input.Partition, Value: event}, &kafka.Record{Topic: r.notes, Value: []byte(name)})
	r.bytes += len(event)
	if r.bytes < resendBytes {
		return true, nil
	}
	return true, r.Flush(ctx)
}

// nameOf stays the same when a letter is mended, unless it came from an adapter, whose letters have no offsets.
func (r *Resender) nameOf(letter *wire.Letter, event []byte) string {
	if letter.Origin.Offset >= 0 {
		return fmt.Sprint(letter.Origin.Topic, " ", letter.Origin.Partition, " ", letter.Origin.Offset)
	}
	digest := sha256.Sum256(append([]byte(letter.Origin.Topic+letter.Reason), event...))
	name := hex.EncodeToString(digest[:16])
	r.alike[name]++
	return fmt.Sprint(name, "-", r.alike[name])
}

// Flush commits what is queued. After an error, all or none of that has been sent.
func (r *Resender) Flush(ctx context.Context) error {
	if r.pending == nil {
		return nil
	}
	records := r.pending
	r.pending, r.bytes = nil, 0
	return r.writer.Commit(ctx, records)
}

// Close drops what has not been flushed.
func (r *Resender) Close() { r.writer.Close() }
