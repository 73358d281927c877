package repeats

import (
	"bytes"
	"encoding/binary"
	"math"
)

// DefaultLimit is how many ids are remembered, unless the user says otherwise.
const DefaultLimit = 4_000_000

// EntryBytes is what an id and its event's time take in a page.
const EntryBytes = len(ID{}) + 8

// Memory has the ids of recent events, in pages by their arrival. It forgets a page at a time.
// So its pages, taken again in order, give the same memory.
type Memory struct {
	Within int64 // the milliseconds by which a repeat's time may differ
	Limit  int   // of the ids in closed pages

	times  map[ID]int64
	open   []byte
	closed []page
	count  int // of the ids in closed pages
}

type page struct {
	entries []byte
	latest  int64 // of their times
}

// Has reports whether an event repeats one that has been noted.
func (m *Memory) Has(id ID, time int64) bool {
	first, known := m.times[id]
	return known && max(time-first, first-time) <= m.Within
}

// Note adds an event to the open page.
func (m *Memory) Note(id ID, time int64) {
	if m.times == nil {
		m.times = map[ID]int64{}
	}
	m.times[id] = time
	m.open = binary.BigEndian.AppendUint64(append(m.open, id[:]...), uint64(time))
}

// OpenBytes returns the size of the open page.
func (m *Memory) OpenBytes() int { return len(m.open) }

// Close ends the open page, and returns it. It must not be changed.
func (m *Memory) Close() []byte {
	p := page{entries: bytes.Clone(m.open), latest: math.MinInt64}
	for _, time := range p.all {
		p.latest = max(p.latest, time)
	}
	m.open = m.open[:0]
	m.closed = append(m.closed, p)
	m.count += len(p.entries) / EntryBytes
	return p.entries
}

// Restore takes a page that Close has returned.
func (m *Memory) Restore(entries []byte) {
	for id, time := range (page{entries: entries}).all {
		m.Note(id, time)
	}
	m.Close()
}

// Pages counts those that are closed, and not forgotten.
func (m *Memory) Pages() int { return len(m.closed) }

// Forget drops the first pages for as long as time has left them behind, or there are too many ids.
// It counts the ids that go before their time.
func (m *Memory) Forget(reached int64) (early int64) {
	isPast := func(time int64) bool { return time+m.Within < reached }
	for len(m.closed) > 0 && (isPast(m.closed[0].latest) || m.count > m.Limit) {
		for id, time := range m.closed[0].all {
			if m.times[id] != time { // a later event has had it since
				continue
			}
			delete(m.times, id)
			if !isPast(time) {
				early++
			}
		}
		m.count -= len(m.closed[0].entries) / EntryBytes
		m.closed[0] = page{}
		m.closed = m.closed[1:]
	}
	return early
}

func (p page) all(yield func(ID, int64) bool) {
	for rest := p.entries; len(rest) >= EntryBytes; rest = rest[EntryBytes:] {
		if !yield(ID(rest), int64(binary.BigEndian.Uint64(rest[len(ID{}):]))) {
			return
		}
	}
}
