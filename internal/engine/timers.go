package engine

import (
	"container/heap"

	"insitu/internal/event"
)

// timerClass orders the timers of one statement and instant. Its numbers are part of stamps.
type timerClass uint8

const (
	noTimer timerClass = iota
	contextTimer
	windowTimer
	patternTimer
	outputTimer
)

// timer is one deadline. It can be set again after it has fired.
type timer struct {
	part   *partition
	owner  interface{ fire() }
	origin *event.Stamp // the event that began what it belongs to, in a keyed statement
	due    int64
	serial uint64
	place  int // in the heap, from 1; 0 if not set
	rank   int32
	class  timerClass
	// recurring timers set themselves again without any event, so nothing waits for the last.
	recurring bool
}

func newTimer(part *partition, class timerClass, owner interface{ fire() }) timer {
	return timer{part: part, class: class, owner: owner, rank: int32(part.statement.TimerRank)}
}

func (t *timer) isSet() bool { return t.place > 0 }

// set schedules the timer, no earlier than the next millisecond: the timers of this one are over.
func (t *timer) set(due int64, recurring bool) {
	t.cancel()
	e := t.part.statement.engine
	t.due, t.serial, t.recurring = max(due, e.now+1), e.nextSerial(), recurring
	if t.part.statement.Keys != nil {
		t.origin = e.step.origin
	}
	heap.Push(&e.timers, t)
}

func (t *timer) cancel() {
	if t.isSet() {
		heap.Remove(&t.part.statement.engine.timers, t.place-1)
	}
}

func (t *timer) transfer(c *event.Codec) {
	if !c.Flag(t.isSet()) {
		return
	}
	event.Int(c, &t.due)
	event.Int(c, &t.serial)
	c.Bool(&t.recurring)
	if c.Flag(t.origin != nil) {
		if c.Loading() {
			t.origin = &event.Stamp{}
		}
		c.Stamp(t.origin)
	}
	if c.Loading() {
		heap.Push(&t.part.statement.engine.timers, t)
	}
}

// timerQueue is a heap of the timers that are set.
type timerQueue struct {
	heap    []*timer
	awaited int // timers that do not recur
}

func (q *timerQueue) first() *timer {
	if len(q.heap) == 0 {
		return nil
	}
	return q.heap[0]
}

func (q *timerQueue) Len() int { return len(q.heap) }

func (q *timerQueue) Less(i, j int) bool {
	switch a, b := q.heap[i], q.heap[j]; {
	case a.due != b.due:
		return a.due < b.due
	case a.rank != b.rank:
		return a.rank < b.rank
	case a.class != b.class:
		return a.class < b.class
	default:
		return a.serial < b.serial
	}
}

func (q *timerQueue) Swap(i, j int) {
	q.heap[i], q.heap[j] = q.heap[j], q.heap[i]
	q.heap[i].place, q.heap[j].place = i+1, j+1
}

func (q *timerQueue) Push(item any) {
	t := item.(*timer)
	q.heap = append(q.heap, t)
	if t.place = len(q.heap); !t.recurring {
		q.awaited++
	}
}

func (q *timerQueue) Pop() any {
	last := len(q.heap) - 1
	t := q.heap[last]
	q.heap[last], q.heap = nil, q.heap[:last]
	if t.place = 0; !t.recurring {
		q.awaited--
	}
	return t
}

// nextOnGrid returns the first time after now that is a whole number of periods from the reference.
func nextOnGrid(now, reference, period int64) int64 {
	past := (now%period - reference%period) % period
	if past < 0 {
		past += period
	}
	return now - past + period
}
