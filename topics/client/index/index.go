// Package index finds detections without reading all of their topic.
//
// The topic is cut into stretches of offsets. For each whole stretch, the index topic has a summary in its first
// partition, and a Bloom filter of the values, which is spread over the other partitions by their hashes.
// So a search for one value reads only one part of each filter. A stretch that the index lacks is simply read.
package index

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// These numbers are part of the stored format.
const (
	// StretchOffsets is the length of a stretch.
	StretchOffsets = 4096
	// Partitions is how many the index topic has.
	Partitions       = 1 + filterParts
	summaryPartition = 0
	filterParts      = 8
)

// maxReads is how many stretches one search, or one count, reads at most.
const maxReads = 256

// Holder is the detections topic on one site's brokers, and its index.
type Holder struct {
	Cluster           *kafka.Cluster
	Detections, Index string // the topics

	span      kafka.Span              // of the detections, when it was opened
	index     []kafka.Span            // by partition; empty if there is no index
	summaries map[int64]*wire.Stretch // by number; nil until they are needed
}

// Open notes how far the topics reach. What is committed later is not seen.
func (h *Holder) Open(ctx context.Context) (err error) {
	h.span, err = h.Cluster.StableSpan(ctx, h.Detections)
	if err == nil && h.span.End >= StretchOffsets {
		h.index, err = h.Cluster.Spans(ctx, h.Index)
	}
	if errors.Is(err, kafka.ErrNoTopic) {
		return nil
	}
	if err == nil && len(h.index) > 0 && len(h.index) < Partitions {
		return fmt.Errorf("%s has %d partitions, and needs %d", h.Index, len(h.index), Partitions)
	}
	return err
}

// newestFirst gives the numbers of the stretches that are retained.
func (h *Holder) newestFirst() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for number := (h.span.End - 1) / StretchOffsets; h.retained(number).End > h.span.Offset; number-- {
			if !yield(number) {
				return
			}
		}
	}
}

// retained returns the offsets that the topic has of a stretch.
func (h *Holder) retained(number int64) kafka.Span {
	span := h.span
	span.Offset = max(span.Offset, number*StretchOffsets)
	span.End = min(span.End, (number+1)*StretchOffsets)
	return span
}

// isFull reports whether no record can be added to a stretch.
func (h *Holder) isFull(number int64) bool { return (number+1)*StretchOffsets <= h.span.End }

// isOwn is false for what was written of an earlier topic with the same name.
func (h *Holder) isOwn(topicID []byte) bool { return bytes.Equal(topicID, h.span.TopicID) }

// read passes on the entries of a stretch. Each lasts only for its call.
func (h *Holder) read(ctx context.Context, number int64, visit func(*entry)) error {
	var e entry
	return h.Cluster.Scan(ctx, h.retained(number), func(record *kafka.Record) error {
		if e.parse(record) {
			visit(&e)
		}
		return nil
	})
}

// summary returns nil for a stretch that the index lacks.
func (h *Holder) summary(ctx context.Context, number int64) (*wire.Stretch, error) {
	if !h.isFull(number) || len(h.index) == 0 {
		return nil, nil
	}
	if h.summaries != nil {
		return h.summaries[number], nil
	}
	h.summaries = map[int64]*wire.Stretch{}
	err := h.Cluster.Scan(ctx, h.index[summaryPartition], func(record *kafka.Record) error {
		s, err := wire.StretchFormat.Decode(record.Value)
		if err == nil && h.isOwn(s.TopicID) && isSound(s) { // any other is as good as lost
			h.summaries[s.Number] = s
		}
		return nil
	})
	return h.summaries[number], err
}

// lacking returns the stretches that are known not to have all of some values.
func (h *Holder) lacking(ctx context.Context, hashes []uint64) (map[int64]bool, error) {
	byPartition := map[int32][]uint64{}
	for _, hash := range hashes {
		byPartition[partitionOf(hash)] = append(byPartition[partitionOf(hash)], hash)
	}
	lacking := map[int64]bool{}
	for partition, own := range byPartition {
		err := h.Cluster.Scan(ctx, h.index[partition], func(record *kafka.Record) error {
			f, err := wire.FilterFormat.Decode(record.Value)
			if err == nil && h.isOwn(f.TopicID) && !filter(f.Bits).mayHaveAll(own) {
				lacking[f.Number] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return lacking, nil
}
