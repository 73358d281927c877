package kafka

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// spares is the memory that a reader's caller has given back through Batch.Recycle, for later fetches.
// Without it, a fetched record takes more memory than everything else that is done with an event.
type spares struct {
	records spare[Record]
	bytes   spare[byte]
}

func (s *spares) GetRecords(int) []Record     { return s.records.get() }
func (s *spares) PutRecords(records []Record) { s.records.put(records) }
func (s *spares) PutDecompressBytes(b []byte) { s.bytes.put(b) }

func (s *spares) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return s.bytes.get() }

// A spare keeps slices until the garbage collector has run twice.
type spare[T any] struct{ pool sync.Pool }

// get returns nil if there is none. The client grows a slice that is too small.
func (s *spare[T]) get() []T {
	items, _ := s.pool.Get().([]T)
	return items
}

func (s *spare[T]) put(items []T) { s.pool.Put(items) } //nolint:staticcheck // one allocation for a whole batch

// Recycle ends the use of the batch's records, and of all the bytes that they point to.
func (b *Batch) Recycle() {
	for _, record := range b.Records {
		record.Recycle()
	}
	b.Records = nil
}
