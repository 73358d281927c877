package wire

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
)

var chunkFormat = NewFormat[chunk]("chunk")

// A chunk is a part of a page. State that is set aside or handed over is one page, and a checkpoint may be many.
type chunk struct {
	Index    int    `json:"index"`
	Count    int    `json:"count"`
	Checksum int64  `json:"checksum"`
	Data     []byte `json:"data"`
	Page     int    `json:"page"`
	More     bool   `json:"more"`
	Link     int    `json:"link"`
}

// ChunkBytes is the most of a page that one record holds.
const ChunkBytes = 512 << 10

// SplitSnapshot returns the records that hold one page.
func SplitSnapshot(snapshot []byte) (records [][]byte) {
	w := NewCheckpointWriter(Checkpoint{Head: snapshot}, 0, ChunkBytes)
	for len(w.rest) > 0 {
		records = append(records, w.cut())
	}
	return records
}

// SnapshotReader joins the records of successive pages.
type SnapshotReader struct {
	data  []byte
	last  chunk
	taken int
}

// Add takes the next record. The first of a page discards the one before.
func (r *SnapshotReader) Add(record []byte) error {
	c, err := chunkFormat.Decode(record)
	if err != nil {
		return err
	}
	r.add(c)
	return nil
}

func (r *SnapshotReader) add(c *chunk) {
	if c.Index == 0 {
		const mostTrusted = 2048 // the count may be damaged
		r.data = slices.Grow([]byte(nil), len(c.Data)*min(max(c.Count, 0), mostTrusted))
		r.taken = 0
	}
	r.data = append(r.data, c.Data...)
	r.last = *c
	r.taken++
}

// Whole reports whether the last record that was added ends a page.
func (r *SnapshotReader) Whole() bool { return r.taken > 0 && r.last.Index == r.last.Count-1 }

// Last returns the last page, or nil if no record was added.
func (r *SnapshotReader) Last() ([]byte, error) {
	switch {
	case r.taken == 0:
		return nil, nil
	case r.taken != r.last.Count:
		return nil, fmt.Errorf("%w: the snapshot has %d of its %d chunks", ErrDamaged, r.taken, r.last.Count)
	case int64(xxhash.Sum64(r.data)) != r.last.Checksum:
		return nil, fmt.Errorf("%w: the snapshot fails its checksum", ErrDamaged)
	}
	return r.data, nil
}
