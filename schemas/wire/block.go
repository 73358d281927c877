package wire

import (
	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
)

// A block ends once it has this many bytes or entries.
const (
	blockBytes   = 512 << 10
	blockEntries = 1 << 14
)

// MaxEntryBytes is the size limit of an entry with its stamp, which lets any block fit in a record.
const MaxEntryBytes = MaxRecordBytes - 4<<20

// ShapesFormat is the write format from which a log may hold events that are cut into a shape and values.
const ShapesFormat = 2

// Input is a partition of an input topic.
type Input struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// Entry is a raw event, a pushed row or a detection.
type Entry struct {
	Stamp event.Stamp
	Data  []byte
	// Route is the index of a row's route in its channel, or of a raw event's input in its block.
	Route int
	Place // of a raw event in its input
	// Shape is set if Data has only the values of a raw event.
	Shape *eventjson.Shape
}

// JSON returns a raw event as it came.
func (e *Entry) JSON() []byte {
	if e.Shape == nil {
		return e.Data
	}
	return e.Shape.Join(nil, e.Data, e.Stamp.Time)
}

// BlockHead is what a block says besides its entries.
type BlockHead struct {
	Start, Mark int64
	Cutovers    []Cutover
	// Partial is the mark beyond which its lane lacks a lost site, or event.Forever.
	Partial int64
	Inputs  []Input
	Notices Notices
	Arrears []Arrears // at most one
	// Drained is set on a result lane whose version has been replaced, once only corrections will follow.
	Drained bool
}

// Block is one record of a log or a lane.
type Block struct {
	BlockHead
	Entries []Entry // in stamp order; the last may be beyond the mark
}

// MarkBefore returns the highest mark that does not cover the stamp.
func MarkBefore(s *event.Stamp) int64 {
	if s.Site == "" {
		return s.Time - 1
	}
	return s.Time
}

// DecodeBlock reads a whole block, whose entries alias record.
func DecodeBlock(record []byte) (*Block, error) {
	r, err := ReadBlock(record)
	if err != nil {
		return nil, err
	}
	block := &Block{BlockHead: r.BlockHead, Entries: make([]Entry, 0, r.Len())}
	for ; r.Len() > 0; r.Next() {
		block.Entries = append(block.Entries, r.Entry)
	}
	return block, nil
}
