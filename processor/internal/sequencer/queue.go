package sequencer

import (
	"cmp"
	"container/heap"
	"strings"

	"insitu/internal/format/eventjson"
)

// A record is an accepted event that waits for the mark.
type record struct {
	time   int64
	from   *partition
	offset int64
	digest int64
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

// A stock hands out records that are free again, and room for their content in memory that many share.
type stock struct {
	free  []*record
	bytes []byte
}

const maxFreeRecords, stockBytes = 4096, 32 << 10

func (s *stock) newRecord() *record {
	last := len(s.free) - 1
	if last < 0 {
		return &record{}
	}
	r := s.free[last]
	s.free = s.free[:last]
	return r
}

// reclaim takes the released records from the front of those that a partition holds.
func (s *stock) reclaim(p *partition) {
	for len(p.held) > 0 && p.held[0].data == nil {
		if len(s.free) < maxFreeRecords {
			s.free = append(s.free, p.held[0])
		}
		p.held = p.held[1:]
	}
}

// room returns an empty slice that can take so many bytes. It is handed out again until keep is called.
func (s *stock) room(size int) []byte {
	if size > len(s.bytes) {
		s.bytes = make([]byte, max(size, stockBytes))
	}
	return s.bytes[:0:size]
}

func (s *stock) keep(size int) { s.bytes = s.bytes[size:] }

// size is the same whether or not the record is cut, so the format does not decide when the buffer is full.
func (r *record) size() int {
	const overhead = 64
	return r.jsonBytes + overhead
}

// before orders by time, then topic, partition and offset.
func (r *record) before(other *record) bool {
	switch {
	case r.time != other.time:
		return r.time < other.time
	case r.from == other.from:
		return r.offset < other.offset
	}
	return cmp.Or(strings.Compare(r.from.Input.Topic, other.from.Input.Topic), cmp.Compare(r.from.Input.Partition, other.from.Input.Partition)) < 0
}

// A queue gives its records back in order. Those that also came in order are spared the heap.
type queue struct {
	line   []*record
	others disorder
}

func (q *queue) len() int { return len(q.line) + len(q.others) }

func (q *queue) push(r *record) {
	if len(q.line) == 0 || q.line[len(q.line)-1].before(r) {
		q.line = append(q.line, r)
	} else {
		heap.Push(&q.others, r)
	}
}

// first needs a queue that is not empty.
func (q *queue) first() *record {
	if len(q.line) == 0 || len(q.others) > 0 && q.others[0].before(q.line[0]) {
		return q.others[0]
	}
	return q.line[0]
}

func (q *queue) pop() *record {
	r := q.first()
	if len(q.line) > 0 && q.line[0] == r {
		q.line[0] = nil
		q.line = q.line[1:]
	} else {
		heap.Pop(&q.others)
	}
	return r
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
