package sequencer

import (
	"cmp"
	"strings"
)

// A record is an accepted event that waits for the mark.
type record struct {
	time   int64
	from   *partition
	offset int64
	data   []byte
}

func (r *record) size() int {
	const overhead = 64
	return len(r.data) + overhead
}

// queue is a heap by time, then topic, partition and offset.
type queue []*record

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(r any)   { *q = append(*q, r.(*record)) }

func (q queue) Less(i, j int) bool {
	a, b := q[i], q[j]
	if a.time != b.time {
		return a.time < b.time
	}
	return cmp.Or(strings.Compare(a.from.Input.Topic, b.from.Input.Topic),
		cmp.Compare(a.from.Input.Partition, b.from.Input.Partition), cmp.Compare(a.offset, b.offset)) < 0
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	r := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return r
}
