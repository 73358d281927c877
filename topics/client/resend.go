package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/internal/format/eventjson"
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
	format   eventjson.Format
	oldest   int64 // an earlier event would be a dead letter again
	tooOld   string

	sent    Resent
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
		notes: d.Names.Resent(site), alike: map[string]int{}, format: eventjson.Format{Zone: d.Config.Zone()},
	}
	if err := r.findOldest(ctx, d, site); err != nil {
		return nil, err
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
	if r.sent, err = d.ReadResent(ctx, site); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Resender) findOldest(ctx context.Context, d *Deployment, site string) error {
	l, err := d.ReadCopy(ctx, site)
	if err != nil {
		return err
	}
	horizon, err := d.Horizon(ctx, site)
	r.oldest = event.NoMark
	if err == nil && horizon.Time != event.NoMark {
		r.oldest, r.tooOld = l.Horizon(site, horizon.Time, d.Config.Correctable())
	}
	return err
}

// Resent has the names of the dead letters that have been sent again.
type Resent map[string]bool

// ReadResent returns those of a site that has its own input.
func (d *Deployment) ReadResent(ctx context.Context, site string) (Resent, error) {
	sent := Resent{}
	span, err := awaitSpan(ctx, d.Cluster(site), d.Names.Resent(site))
	if err != nil {
		return nil, err
	}
	return sent, d.Cluster(site).Read(ctx, span, func(note *kafka.Record) error {
		sent[string(note.Value)] = true
		return nil
	})
}

// Has knows only of the letters that came from a topic, and not from an adapter.
func (sent Resent) Has(letter *wire.Letter) bool { return sent[nameOfOrigin(letter.Origin)] }

func nameOfOrigin(origin wire.Origin) string {
	name := fmt.Sprint(origin.Topic, " ", origin.Partition, " ", origin.Offset)
	if origin.Item > 0 {
		return fmt.Sprint(name, " ", origin.Item)
	}
	return name
}

// RecordOf returns the record in a letter, and false if that is a detection which a consumer has refused.
func RecordOf(letter *wire.Letter) (record []byte, isInput bool) {
	record = append([]byte(letter.Text), letter.Binary...)
	return record, letter.Origin.Offset >= 0 || eventjson.IDOf(record) == ""
}

// Check says why the site would reject a record again, as far as that can be told without its rules.
func (r *Resender) Check(record []byte) error {
	header, err := r.format.ReadHeader(record)
	switch {
	case err != nil:
		return fmt.Errorf("its record must be mended first: %s", wire.Reason(err))
	case header.Time < r.oldest:
		return fmt.Errorf("its time, %s, is too old: %s", eventjson.FormatTime(header.Time), r.tooOld)
	}
	return nil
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
		return nameOfOrigin(letter.Origin)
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
