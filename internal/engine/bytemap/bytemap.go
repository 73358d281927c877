// Package bytemap is a map of strings that takes about ten bytes for each entry, besides the text. Go's own takes about seventy.
package bytemap

import (
	"encoding/binary"
	"hash/maphash"
	"math"

	"insitu/internal/base/event"
)

// Map keeps its entries in the order in which they were put. Its zero value is empty.
// An entry that is deleted keeps its room until more than half of all are.
type Map struct {
	// An entry is a byte that is 1 once it is deleted, and then its key and its value, each after its length.
	chunks [][]byte
	// A slot has the number of an entry's chunk, counted from 1, above its offset there. A free slot is 0.
	slots      []uint32
	live, dead int
	bytes      int
}

const (
	offsetBits = 16
	chunkBytes = 1 << offsetBits
	mostChunks = math.MaxUint32 >> offsetBits
)

var seed = maphash.MakeSeed()

// Len counts the entries.
func (m *Map) Len() int { return m.live }

// Bytes is the memory that the map takes.
func (m *Map) Bytes() int64 { return int64(m.bytes + 4*len(m.slots)) }

type entry struct {
	deleted    *byte
	key, value string
	size       int
}

func entryIn(data []byte) entry {
	e := entry{deleted: &data[0], size: 1}
	for _, text := range []*string{&e.key, &e.value} {
		length, n := binary.Uvarint(data[e.size:])
		*text = event.View(data[e.size+n:][:length])
		e.size += n + int(length)
	}
	return e
}

// find returns the slot of a key's latest entry, which may be deleted, or else the free slot for it.
func (m *Map) find(key string) (*uint32, entry) {
	for i := int(maphash.String(seed, key) % uint64(len(m.slots))); ; i = (i + 1) % len(m.slots) {
		slot := &m.slots[i]
		if *slot == 0 {
			return slot, entry{}
		}
		if e := entryIn(m.chunks[*slot>>offsetBits-1][*slot%chunkBytes:]); e.key == key {
			return slot, e
		}
	}
}

// Get returns a value that never changes.
func (m *Map) Get(key string) (value string, found bool) {
	if m.live == 0 {
		return "", false
	}
	slot, e := m.find(key)
	if *slot == 0 || *e.deleted != 0 {
		return "", false
	}
	return e.value, true
}

// Delete does nothing if the key is not there.
func (m *Map) Delete(key string) {
	if m.live == 0 {
		return
	}
	if slot, e := m.find(key); *slot != 0 && *e.deleted == 0 {
		*e.deleted = 1
		m.live--
		m.dead++
	}
	if m.dead > m.live {
		old := *m
		*m = Map{}
		for key, value := range old.All {
			m.Put(key, value)
		}
	}
}

// Put replaces any entry with the key. It reports false, and only deletes that, if the map has reached 4 GiB.
func (m *Map) Put(key, value string) (fits bool) {
	m.Delete(key)
	if 3*(m.live+m.dead) >= 2*len(m.slots) {
		m.index(2*(m.live+m.dead) + 8)
	}
	size := 1 + 2*binary.MaxVarintLen32 + len(key) + len(value)
	last := len(m.chunks) - 1
	if last < 0 || len(m.chunks[last])+size > min(cap(m.chunks[last]), chunkBytes) {
		if len(m.chunks) == mostChunks {
			return false
		}
		room := max(size, min(m.bytes, chunkBytes))
		m.chunks = append(m.chunks, make([]byte, 0, room))
		m.bytes += room
		last++
	}
	chunk := m.chunks[last]
	slot, _ := m.find(key)
	*slot = uint32((last+1)<<offsetBits + len(chunk))
	chunk = append(chunk, 0)
	for _, text := range []string{key, value} {
		chunk = append(binary.AppendUvarint(chunk, uint64(len(text))), text...)
	}
	m.chunks[last] = chunk
	m.live++
	return true
}

func (m *Map) index(slots int) {
	m.slots = make([]uint32, slots)
	m.each(func(place uint32, e entry) bool {
		slot, _ := m.find(e.key)
		*slot = place
		return true
	})
}

func (m *Map) each(visit func(place uint32, e entry) bool) {
	for number, chunk := range m.chunks {
		for offset := 0; offset < len(chunk); {
			e := entryIn(chunk[offset:])
			if *e.deleted == 0 && !visit(uint32((number+1)<<offsetBits+offset), e) {
				return
			}
			offset += e.size
		}
	}
}

// All visits the entries, oldest first. The map must not change meanwhile.
func (m *Map) All(yield func(key, value string) bool) {
	m.each(func(_ uint32, e entry) bool { return yield(e.key, e.value) })
}
