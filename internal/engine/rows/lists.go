package rows

import (
	"unsafe"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
)

// packedList is followed by its rows. It never changes, so partial matches can share it.
type packedList struct {
	head
	count int32
	label int32
}

const firstItem = int(unsafe.Sizeof(packedList{}))

func listWords(count int) int { return arena.Words(firstItem + count*rowSize) }

// NewList returns a list that holds some packed rows, which may be None or lists. The label is the caller's.
func (h *Heap) NewList(label int, items []Row) Row {
	record := h.New(listWords(len(items)))
	*arena.As[packedList](record) = packedList{head: head{holders: doubtful}, count: int32(len(items)), label: int32(label)}
	own := arena.Items[Row](record, firstItem, len(items))
	for i, item := range items {
		own[i] = h.Hold(item)
	}
	h.doubtful = append(h.doubtful, Row(record.Ref))
	return Row(record.Ref)
}

// IsList tells a list from any other row.
func (h *Heap) IsList(r Row) bool { return r > Arriving && h.head(r).shape>>formatShift == listFormat }

// List returns the rows of a list, which must not be changed. None has none.
func (h *Heap) List(list Row) []Row {
	if list == None {
		return nil
	}
	record := h.At(arena.Ref(list))
	return arena.Items[Row](record, firstItem, int(arena.As[packedList](record).count))
}

// Label returns what NewList was given.
func (h *Heap) Label(list Row) int { return int(arena.As[packedList](h.At(arena.Ref(list))).label) }

func (h *Heap) destroyList(list Row) {
	items := h.List(list)
	for _, item := range items {
		h.Drop(item)
	}
	h.FreeNow(arena.Ref(list), listWords(len(items)))
}

// Value unpacks a row: an event, an array for a list, or null for None.
func (h *Heap) Value(r Row) event.Value {
	switch {
	case r == None:
		return event.Null
	case h.IsList(r):
		return h.Array(h.List(r))
	}
	return event.Row(h.Event(r))
}

// Array unpacks some rows.
func (h *Heap) Array(items []Row) event.Value {
	values := make([]event.Value, len(items))
	for i, item := range items {
		values[i] = h.Value(item)
	}
	return event.Array(values)
}

// PackValue is the reverse of Value.
func (h *Heap) PackValue(v event.Value) Row {
	switch v.Kind() {
	case event.KindRow:
		return h.Pack(h.catalog.Plain, v.Row())
	case event.KindArray:
		items := make([]Row, len(v.Items()))
		for i, item := range v.Items() {
			items[i] = h.PackValue(item)
		}
		return h.NewList(0, items)
	}
	return None
}

// Queue is a vector that holds its rows.
type Queue struct{ arena.Vector[Row] }

// QueueLayout stands for that of a short queue's items, to fetch them early.
var QueueLayout = func() *arena.Layout {
	const usualRows = 2
	l := &arena.Layout{}
	for range usualRows {
		l.Leads(int(arena.Reserve[Row](l)), arena.Few)
	}
	return l
}()

// Rows is valid until the queue changes.
func (q *Queue) Rows(h *Heap) []Row { return q.Items(&h.Arena) }

// Add appends a packed row.
func (q *Queue) Add(h *Heap, r Row) { q.Push(&h.Arena, h.Hold(r)) }

// Remove drops the rows from i up to j.
func (q *Queue) Remove(h *Heap, i, j int) {
	for _, r := range q.Rows(h)[i:j] {
		h.Drop(r)
	}
	q.Delete(&h.Arena, i, j)
}

// Empty drops all rows.
func (q *Queue) Empty(h *Heap) { q.Remove(h, 0, q.Len()) }

// Slide appends a row, and drops the oldest if there are then more than a number.
func (q *Queue) Slide(h *Heap, r Row, most int) {
	if q.Len() < most {
		q.Add(h, r)
		return
	}
	items := q.Rows(h)
	h.Drop(items[0])
	copy(items, items[1:])
	items[most-1] = h.Hold(r)
}
