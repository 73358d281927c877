package engine

import "insitu/internal/base/event"

// queue holds whole events in the order of their arrival.
type queue struct {
	items []*event.Event
	head  int
}

func (q *queue) len() int { return len(q.items) - q.head }

func (q *queue) empty() bool { return q.head == len(q.items) }

func (q *queue) front() *event.Event { return q.items[q.head] }

func (q *queue) push(ev *event.Event) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		count := copy(q.items, q.items[q.head:])
		clear(q.items[count:])
		*q = queue{items: q.items[:count]}
	}
	q.items = append(q.items, ev)
}

func (q *queue) pop() *event.Event {
	ev := q.items[q.head]
	q.items[q.head] = nil
	q.head++
	if q.empty() {
		q.items = q.items[:0]
		q.head = 0
	}
	return ev
}

func (q *queue) transfer(c *event.Codec) {
	events := q.items[q.head:]
	c.Events(&events)
	if c.Loading() {
		*q = queue{items: events}
	}
}
