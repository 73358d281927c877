package index

import (
	"context"

	"golang.org/x/time/rate"

	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// LacksTopic reports whether there is a stretch to index, and no topic to write to.
func (h *Holder) LacksTopic() bool { return h.span.End >= StretchOffsets && len(h.index) == 0 }

// Extend indexes the full stretches after the last that the index has. Two callers at once only write the same twice.
// Each stretch waits for the pace.
func (h *Holder) Extend(ctx context.Context, pace *rate.Limiter) error {
	number, err := h.firstUnindexed(ctx)
	if err != nil || !h.isFull(number) {
		return err
	}
	// One reading serves them all, since a batch of records may span several stretches.
	span := h.span
	span.Offset = h.retained(number).Offset
	span.End -= span.End % StretchOffsets
	d := &draft{summariser: h.newSummariser(number), pace: pace}
	var e entry
	err = h.Cluster.Scan(ctx, span, func(record *kafka.Record) error {
		if err := h.writeBefore(ctx, d, record.Offset); err != nil {
			return err
		}
		if e.parse(record) {
			d.add(&e)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return h.writeBefore(ctx, d, span.End)
}

func (h *Holder) firstUnindexed(ctx context.Context) (int64, error) {
	number := h.span.Offset / StretchOffsets
	if len(h.index) == 0 {
		return number, nil
	}
	err := h.Cluster.Scan(ctx, h.index[summaryPartition].Last(1), func(record *kafka.Record) error {
		last, err := wire.StretchFormat.Decode(record.Value)
		if err == nil && h.isOwn(last.TopicID) {
			number = max(number, last.Number+1)
		}
		return nil
	})
	return number, err
}

// A draft is the index of the stretch that is being read.
type draft struct {
	*summariser
	pace   *rate.Limiter
	hashes [Partitions][]uint64 // of the values
	values int
	// recent keeps out nearly all repeats, at a fraction of a map's cost. One that slips through only wastes some bits.
	recent [8 * StretchOffsets]uint64
}

func (d *draft) add(e *entry) {
	d.summariser.add(e)
	for _, m := range e.members {
		if isFiltered(m.Key) && d.values <= maxValues {
			text, _ := eventjson.Text(m.Value)
			d.addHash(hashOf(text))
		}
	}
}

func (d *draft) addHash(hash uint64) {
	slot := &d.recent[hash%uint64(len(d.recent))]
	if *slot == hash && hash != 0 {
		return
	}
	*slot = hash
	d.hashes[partitionOf(hash)] = append(d.hashes[partitionOf(hash)], hash)
	d.values++
}

// reset keeps the room for the hashes.
func (d *draft) reset(s *summariser) {
	d.summariser = s
	d.values = 0
	clear(d.recent[:])
	for i := range d.hashes {
		d.hashes[i] = d.hashes[i][:0]
	}
}

// writeBefore writes the stretches that end by an offset, and leaves the draft at the one that has it.
func (h *Holder) writeBefore(ctx context.Context, d *draft, offset int64) error {
	for d.stretch.Number < offset/StretchOffsets {
		if err := d.pace.Wait(ctx); err != nil {
			return err
		}
		if err := h.Cluster.AppendAll(ctx, h.filtersOf(d)...); err != nil {
			return err
		}
		// The summary comes last, since the next caller goes on after it.
		summary := &kafka.Record{Topic: h.Index, Partition: summaryPartition, Value: wire.StretchFormat.Append(nil, d.finish())}
		if err := h.Cluster.AppendAll(ctx, summary); err != nil {
			return err
		}
		d.reset(h.newSummariser(d.stretch.Number + 1))
	}
	return nil
}

func (h *Holder) filtersOf(d *draft) (records []*kafka.Record) {
	if d.values > maxValues {
		return nil
	}
	for partition := int32(1); partition < Partitions; partition++ {
		f := wire.Filter{TopicID: h.span.TopicID, Number: d.stretch.Number, Bits: newFilter(d.hashes[partition])}
		records = append(records, &kafka.Record{Topic: h.Index, Partition: partition, Value: wire.FilterFormat.Append(nil, &f)})
	}
	return records
}
