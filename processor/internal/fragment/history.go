package fragment

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/analysis/safezone"
	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// history is what a time machine keeps of its past, which is bounded however long that is:
// an index of its lane, a cache of the latest events, and what the last replay found.
type history struct {
	reach  int64 // the furthest that a request goes back
	budget int   // bytes, of the cache and again of the scan
	index  []landmark

	cache       []cached // in stamp order
	cachedFrom  int64    // the cache has every event from this time on
	cachedBytes int
	unsorted    bool // late events have been added

	scan scan
}

// A landmark says that no event from a time on lies before an offset.
type landmark struct{ time, offset int64 }

// landmarks is how many the index has for one reach.
const landmarks = 256

type cached struct {
	hash uint64
	*wire.Entry
}

// A scan has, for some keys, all events from some time until its own.
type scan struct {
	until int64
	keys  map[unitKey]*found
	first unitKey // whose request is being answered
	bytes int
}

type found struct {
	from    int64
	entries []*wire.Entry
}

func newHistory(reach int64, budget int) history {
	return history{reach: reach, budget: budget, index: []landmark{{math.MinInt64, 0}}, cachedFrom: math.MinInt64}
}

func (k unitKey) hash() uint64 { return xxhash.Sum64String(k.key) + uint64(k.unit) }

func heldBytes(entry *wire.Entry) int {
	const overhead = 128
	return overhead + len(entry.Data) + len(entry.Stamp.Path)
}

func (h *history) remember(id unitKey, entry *wire.Entry) {
	h.cache = append(h.cache, cached{id.hash(), new(*entry)}) // the lane uses its own again
	h.cachedBytes += heldBytes(entry)
	for h.cachedBytes > h.budget {
		h.evict()
	}
}

// rememberLate must be followed by settle.
func (h *history) rememberLate(id unitKey, entry *wire.Entry) {
	h.scan = scan{}
	if entry.Stamp.Time >= h.cachedFrom {
		h.cache = append(h.cache, cached{id.hash(), entry})
		h.cachedBytes += heldBytes(entry)
		h.unsorted = true
	}
}

func (h *history) settle() {
	if !h.unsorted {
		return
	}
	h.unsorted = false
	slices.SortStableFunc(h.cache, func(a, b cached) int { return a.Stamp.Compare(&b.Stamp) })
	for h.cachedBytes > h.budget {
		h.evict()
	}
}

func (h *history) evict() {
	oldest := h.cache[0].Entry
	h.cachedFrom = max(h.cachedFrom, oldest.Stamp.Time+1)
	h.cachedBytes -= heldBytes(oldest)
	h.cache[0] = cached{}
	h.cache = h.cache[1:]
}

// advance notes a mark, and the offset of the first event that it does not cover.
func (h *history) advance(mark, offset int64) {
	h.settle()
	for len(h.cache) > 0 && h.cache[0].Stamp.Time < mark-h.reach {
		h.evict()
	}
	last := h.index[len(h.index)-1]
	if offset > last.offset && last.time < mark-h.reach/landmarks {
		h.index = append(h.index, landmark{mark, offset})
	}
	for len(h.index) > 1 && h.index[1].time <= mark-h.reach {
		h.index = h.index[1:]
	}
	if h.scan.until < h.cachedFrom {
		h.scan = scan{}
	}
}

// has reports whether take can do without a replay.
func (h *history) has(id unitKey, from int64) bool {
	f := h.scan.keys[id]
	return from >= h.cachedFrom || f != nil && f.from <= from && h.scan.until >= h.cachedFrom
}

// take returns a key's events from a time on, in order, and perhaps some of other keys.
func (h *history) take(id unitKey, from int64) (entries []*wire.Entry) {
	if from < h.cachedFrom {
		entries = slices.DeleteFunc(h.scan.keys[id].entries, func(entry *wire.Entry) bool { return entry.Stamp.Time < from })
		from = max(from, h.scan.until)
	}
	delete(h.scan.keys, id)
	first, _ := slices.BinarySearchFunc(h.cache, from, func(c cached, time int64) int { return cmp.Compare(c.Stamp.Time, time) })
	hash := id.hash()
	for _, c := range h.cache[first:] {
		// Two units of one event may hash alike.
		if c.hash == hash && (len(entries) == 0 || entries[len(entries)-1] != c.Entry) {
			entries = append(entries, c.Entry)
		}
	}
	return entries
}

// beginScan prepares a scan up to the first request's tick, and returns the offset at which it starts.
func (h *history) beginScan(requests []safezone.Request) (offset int64) {
	h.scan = scan{until: requests[0].Tick, keys: map[unitKey]*found{}, first: keyOf(requests[0])}
	from := requests[0].From
	for _, request := range slices.Backward(requests) {
		h.scan.keys[keyOf(request)] = &found{from: request.From}
		from = min(from, request.From)
	}
	for _, l := range h.index {
		if l.time <= from {
			offset = l.offset
		}
	}
	return offset
}

// offer keeps a replayed event if a request wants it. Past the budget, only the first request is served.
func (h *history) offer(id unitKey, entry *wire.Entry) {
	f := h.scan.keys[id]
	if f == nil || entry.Stamp.Time < f.from {
		return
	}
	f.entries = append(f.entries, &wire.Entry{Stamp: entry.Stamp, Route: entry.Route, Data: bytes.Clone(entry.Data)})
	h.scan.bytes += heldBytes(entry)
	if h.scan.bytes > h.budget && len(h.scan.keys) > 1 {
		h.scan.keys = map[unitKey]*found{h.scan.first: h.scan.keys[h.scan.first]}
	}
}

func (h *history) transfer(c *event.Codec) {
	event.Slice(c, &h.index, func(l *landmark) {
		event.Int(c, &l.time)
		event.Int(c, &l.offset)
	})
	if len(h.index) == 0 {
		c.Fail()
	}
}
