package kafka

import (
	"bytes"
	"slices"
)

const (
	// pieceHeader marks a piece of a record. Its two bytes are the piece's index and the number of pieces.
	pieceHeader = "insitu-piece-v1"
	// pieceBytes leaves room in a batch for a key and the framing.
	pieceBytes = MaxBatchBytes - 64<<10
	// maxPieces bounds what a reader holds.
	maxPieces = 32
)

// InPieces returns a record that no batch can hold as several, and any other as it is. They must follow each
// other in one transaction, on a topic that is not compacted. This package's readers join them again.
func InPieces(record *Record) []*Record {
	count := (len(record.Value) + pieceBytes - 1) / pieceBytes
	if count <= 1 || count > maxPieces {
		return []*Record{record}
	}
	var pieces []*Record
	for value := range slices.Chunk(record.Value, pieceBytes) {
		mark := Header{Key: pieceHeader, Value: []byte{byte(len(pieces)), byte(count)}}
		piece := *record
		piece.Value = value
		piece.Headers = append([]Header{mark}, record.Headers...)
		pieces = append(pieces, &piece)
	}
	return pieces
}

// pieceOf returns a count of 0 for a record that is no piece.
func pieceOf(record *Record) (index, count int) {
	if len(record.Headers) == 0 || !record.Attrs.IsTransactional() {
		return 0, 0
	}
	mark := record.Headers[0]
	if mark.Key != pieceHeader || len(mark.Value) != 2 || mark.Value[1] > maxPieces {
		return 0, 0
	}
	return int(mark.Value[0]), int(mark.Value[1])
}

// A joiner holds the first pieces of a record.
type joiner struct {
	held    []*Record
	started bool // it has passed the start of some record
	out     []*Record
}

func (j *joiner) empty() bool { return len(j.held) == 0 }

// isBetweenRecords reports whether a record that is no piece can pass without add.
func (j *joiner) isBetweenRecords() bool { return j.started && j.empty() }

// add takes a partition's next record, and returns those that are now whole. The result lasts until the next call.
// A joined record has the offset of its first piece. Pieces that do not fit together are returned as they are.
func (j *joiner) add(record *Record) []*Record {
	index, count := pieceOf(record)
	if index > 0 && !j.started {
		return nil // reading began after the record's offset
	}
	j.started = true
	j.out = j.out[:0]
	if count == 0 || index != len(j.held) {
		j.out = append(append(j.out, j.held...), record)
		j.held = nil
		return j.out
	}
	j.held = append(j.held, record)
	if len(j.held) < count {
		return nil
	}
	whole := join(j.held)
	j.held = nil
	return []*Record{whole}
}

func join(pieces []*Record) *Record {
	var values [][]byte
	for _, piece := range pieces {
		values = append(values, piece.Value)
	}
	whole := *pieces[0]
	whole.Value, whole.Headers = bytes.Join(values, nil), whole.Headers[1:]
	whole.Context = nil // which would have it recycled as the first piece
	return &whole
}
