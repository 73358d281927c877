package fragment

import (
	"cmp"
	"container/heap"
)

// merge is a heap of the lanes that have an entry, by the stamp of that entry.
type merge []*lane

func (in *inputs) merge() *merge {
	var m merge
	for _, l := range in.lanes {
		if len(l.blocks) > 0 {
			m = append(m, l)
		}
	}
	heap.Init(&m)
	return &m
}

// next returns the lane with the first entry, or nil if no entry is within the mark.
func (m merge) next(mark int64) *lane {
	if len(m) == 0 || !m[0].head().Stamp.Within(mark) {
		return nil
	}
	return m[0]
}

// consume drops the first entry.
func (m *merge) consume() {
	l := (*m)[0]
	l.blocks[0].Next()
	if l.blocks[0].Len() == 0 {
		l.settle()
	}
	if len(l.blocks) == 0 {
		heap.Pop(m)
	} else if len(*m) > 1 {
		heap.Fix(m, 0)
	}
}

func (m merge) Len() int      { return len(m) }
func (m merge) Swap(i, j int) { m[i], m[j] = m[j], m[i] }
func (m *merge) Push(l any)   { *m = append(*m, l.(*lane)) }

// Less orders equal stamps, which the lanes of a pull have, in a way that a replay repeats.
func (m merge) Less(i, j int) bool {
	return cmp.Or(m[i].head().Stamp.Compare(&m[j].head().Stamp), m[i].index-m[j].index) < 0
}

func (m *merge) Pop() any {
	l := (*m)[len(*m)-1]
	*m = (*m)[:len(*m)-1]
	return l
}
