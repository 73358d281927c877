package sequencer

import (
	"cmp"
	"container/heap"
	"slices"
	"strings"

	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
)

// A record is an accepted event that waits for the mark.
type record struct {
	time   int64
	from   *partition
	place  wire.Place
	digest int64
	chunk  *chunk // in which its content lies, if in any
	content
}

// content is an event's JSON, or its values if it has a shape.
type content struct {
	shape     *eventjson.Shape
	data      []byte // nil once it has been released
	jsonBytes int
}

func (r *record) json() []byte {
	if r.shape == nil {
		return r.data
	}
	return r.shape.Join(nil, r.data, r.time)
}

// size is the same whether or not the record is cut, so the format does not decide when the buffer is full.
func (c *content) size() int {
	const overhead = 64
	return c.jsonBytes + overhead
}

// before orders by time, then topic, partition and place.
func (r *record) before(other *record) bool {
	switch {
	case r.time != other.time:
		return r.time < other.time
	case r.from == other.from:
		return r.place.Compare(other.place) < 0
	}
	return cmp.Or(strings.Compare(r.from.Input.Topic, other.from.Input.Topic), cmp.Compare(r.from.Input.Partition, other.from.Input.Partition)) < 0
}

// A fifo gives its records back in the order in which they came.
type fifo struct {
	records []*record
	gone    int // from the front of records
}

func (f *fifo) all() []*record { return f.records[f.gone:] }
func (f *fifo) len() int       { return len(f.records) - f.gone }
func (f *fifo) first() *record { return f.records[f.gone] }
func (f *fifo) last() *record  { return f.records[len(f.records)-1] }

func (f *fifo) push(r *record) {
	if len(f.records) == cap(f.records) {
		f.makeRoom()
	}
	f.records = append(f.records, r)
}

// makeRoom moves the records to the front, and keeps the memory unless that is too tight or far too large.
func (f *fifo) makeRoom() {
	const least = 256
	waiting := f.all()
	needed := max(2*len(waiting), least)
	if cap(f.records) < needed || cap(f.records) > 8*needed {
		f.records = append(make([]*record, 0, needed+needed/4), waiting...)
	} else {
		f.records = slices.Delete(f.records, 0, f.gone)
	}
	f.gone = 0
}

func (f *fifo) pop() *record {
	r := f.first()
	f.records[f.gone] = nil
	f.gone++
	return r
}

func (f *fifo) dropBefore(mark int64) {
	kept := slices.DeleteFunc(f.all(), func(r *record) bool { return r.time < mark })
	f.records = f.records[:f.gone+len(kept)]
}

// A queue gives its records back in order. Those that also came in order are spared the heap.
type queue struct {
	line   fifo
	others disorder
}

func (q *queue) len() int { return q.line.len() + len(q.others) }

func (q *queue) push(r *record) {
	if q.line.len() == 0 || q.line.last().before(r) {
		q.line.push(r)
	} else {
		heap.Push(&q.others, r)
	}
}

// first needs a queue that is not empty.
func (q *queue) first() *record {
	if len(q.others) > 0 && q.isFirstInHeap() {
		return q.others[0]
	}
	return q.line.first()
}

func (q *queue) isFirstInHeap() bool { return q.line.len() == 0 || q.others[0].before(q.line.first()) }

func (q *queue) pop() *record {
	if len(q.others) > 0 && q.isFirstInHeap() {
		return heap.Pop(&q.others).(*record)
	}
	return q.line.pop()
}

type disorder []*record

func (d disorder) Len() int           { return len(d) }
func (d disorder) Swap(i, j int)      { d[i], d[j] = d[j], d[i] }
func (d disorder) Less(i, j int) bool { return d[i].before(d[j]) }
func (d *disorder) Push(r any)        { *d = append(*d, r.(*record)) }

func (d *disorder) Pop() any {
	last := len(*d) - 1
	r := (*d)[last]
	(*d)[last] = nil
	*d = (*d)[:last]
	return r
}
