package task

import (
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"insitu/topics/kafka"
)

// shortcutBytes is how much may wait in all shortcuts of a process. Beyond it, the fullest one is ended.
const shortcutBytes = 8 << 20

// Shortcuts pass committed blocks from a task to their readers in the same process, which then need not fetch them.
// Kafka has the same blocks at the same offsets, so a reader can go back to it at any point.
//
// It is safe for concurrent use, and the zero value is ready.
type Shortcuts struct {
	mu    sync.Mutex
	open  []*shortcut
	bytes int
}

type partitionID struct {
	topic string
	index int32
}

// A shortcut is an unbroken run of one writer's records in a partition.
type shortcut struct {
	writer    *store
	partition partitionID
	last      int64  // the offset of the last record
	lastHash  uint64 // of its value
	steady    bool   // one transaction has been seen to follow another with only a marker between
	ended     bool

	riders  []*rider
	records []*kafka.Record // that some rider has yet to take
	bytes   int
}

// A rider is a reader that takes a shortcut.
type rider struct {
	*shortcut
	next int64
	wake func()
}

// publish takes the records that a transaction has written to one partition. It must have committed.
func (s *Shortcuts) publish(writer *store, partition partitionID, records []*kafka.Record) {
	last := records[len(records)-1]
	hash := xxhash.Sum64(last.Value)
	s.mu.Lock()
	defer s.mu.Unlock()
	cut := s.find(partition)
	if cut != nil && cut.writer == writer && cut.isContinuedBy(records) {
		cut.steady = true
		s.hold(cut, records)
	} else {
		s.end(cut)
		cut = &shortcut{writer: writer, partition: partition}
		s.open = append(s.open, cut)
	}
	cut.last = last.Offset
	cut.lastHash = hash
	for s.bytes > shortcutBytes {
		s.end(slices.MaxFunc(s.open, func(a, b *shortcut) int { return a.bytes - b.bytes }))
	}
}

func (s *Shortcuts) find(partition partitionID) *shortcut {
	for _, cut := range s.open {
		if cut.partition == partition {
			return cut
		}
	}
	return nil
}

// isContinuedBy reports whether the offsets leave room for nothing but the marker of the transaction before.
func (cut *shortcut) isContinuedBy(records []*kafka.Record) bool {
	marker := cut.last + 1
	for i, record := range records {
		if record.Offset != marker+1+int64(i) {
			return false
		}
	}
	return true
}

func (s *Shortcuts) hold(cut *shortcut, records []*kafka.Record) {
	if len(cut.riders) == 0 {
		return
	}
	for _, record := range records {
		cut.records = append(cut.records, record)
		cut.bytes += footprint(record)
		s.bytes += footprint(record)
	}
	cut.wakeRiders()
}

func footprint(record *kafka.Record) int {
	const overhead = 256
	return overhead + len(record.Value)
}

func (cut *shortcut) wakeRiders() {
	for _, r := range cut.riders {
		r.wake()
	}
}

// end sends the riders back to Kafka.
func (s *Shortcuts) end(cut *shortcut) {
	if cut == nil {
		return
	}
	s.open = slices.DeleteFunc(s.open, func(other *shortcut) bool { return other == cut })
	s.bytes -= cut.bytes
	cut.bytes = 0
	cut.records = nil
	cut.ended = true
	cut.wakeRiders()
}

// withdraw ends the shortcuts of a writer that has stopped.
func (s *Shortcuts) withdraw(writer *store) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cut := range slices.Clone(s.open) {
		if cut.writer == writer {
			s.end(cut)
		}
	}
}

// board returns a rider if a record that has been fetched is the last of a shortcut, and otherwise nil.
// Its value is compared too, since the topic may have been created again. Wake must not block.
func (s *Shortcuts) board(fetched *kafka.Record, wake func()) *rider {
	s.mu.Lock()
	defer s.mu.Unlock()
	cut := s.find(partitionID{fetched.Topic, fetched.Partition})
	if cut == nil || !cut.steady || cut.last != fetched.Offset || cut.lastHash != xxhash.Sum64(fetched.Value) {
		return nil
	}
	r := &rider{shortcut: cut, next: cut.last + 1, wake: wake}
	cut.riders = append(cut.riders, r)
	return r
}

// take returns a rider's next record, or nil, and the offset after the last that there is. It reports false once the shortcut has ended.
func (s *Shortcuts) take(r *rider) (record *kafka.Record, end int64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(r.records, func(record *kafka.Record) bool { return record.Offset >= r.next })
	if i >= 0 {
		record = r.records[i]
		r.next = record.Offset + 1
		s.dropTaken(r.shortcut)
	}
	return record, r.last + 1, !r.ended
}

func (s *Shortcuts) leave(r *rider) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.riders = slices.DeleteFunc(r.riders, func(other *rider) bool { return other == r })
	s.dropTaken(r.shortcut)
}

func (s *Shortcuts) dropTaken(cut *shortcut) {
	for len(cut.records) > 0 {
		first := cut.records[0]
		if slices.ContainsFunc(cut.riders, func(r *rider) bool { return r.next <= first.Offset }) {
			return
		}
		cut.bytes -= footprint(first)
		s.bytes -= footprint(first)
		cut.records[0] = nil
		cut.records = cut.records[1:]
	}
}

// passOn offers the records that have just been committed to a partition to its readers in this process.
func (s *store) passOn(records []*kafka.Record, to kafka.Position) {
	var own []*kafka.Record
	for _, record := range records {
		if record.Partition == to.Partition && record.Topic == to.Topic {
			own = append(own, record)
		}
	}
	if own != nil {
		s.Shortcuts().publish(s, partitionID{to.Topic, to.Partition}, own)
	}
}
