package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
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

// A timerSite is an operator's way to be called at a time, for any of its records.
//
// The record has an alarm, which says that it waits. A node, which has the time, stands in a line of the engine's
// queue. For a timer the node lies in the same record. For a time window each of its rows is a node.
type timerSite struct {
	statement *statement
	number    int // in its unit
	class     timerClass
	fire      func(place)
	layout    *arena.Layout
	alarm     arena.Part[alarm]
	// taken, unless it is nil, counts in a record its nodes that have fallen due.
	taken *arena.Part[int32]

	// time is where a node has its time, as seen from its ring.
	time arena.Part[int64]
	// owner returns the record that a node's ring belongs to.
	owner func(u *unit, ring ref) ref
	// onePerKey is set if a key has just one such alarm.
	onePerKey bool
	// silent timers only free memory, so Drain does not wait for them.
	silent bool
}

type alarm struct {
	// ticket is zero unless the alarm is set. It is twice a serial, plus recurs.
	ticket uint64
	// In a keyed statement: the event that began what the alarm belongs to, and the record of the key.
	origin row
	key    ref
}

// recurs marks an alarm that sets itself again without any event, so that nothing waits for the last.
const recurs = 1

func (c *compiler) timerSite(l *arena.Layout, class timerClass, fire func(place)) *timerSite {
	s := c.statement
	site := &timerSite{statement: s, number: s.unit.timerSites, class: class, fire: fire, layout: l, alarm: arena.Reserve[alarm](l)}
	s.unit.timerSites++
	s.timerSites = append(s.timerSites, site)
	return site
}

func (t *timerSite) isSet(p place) bool { return t.alarm.In(p.at).ticket != 0 }

// arm sets an alarm that is not set.
func (t *timerSite) arm(p place, recurring bool) {
	a := t.alarm.In(p.at)
	a.ticket = 2 * p.engine.nextSerial()
	a.key = p.key.Ref
	if recurring {
		a.ticket += recurs
	} else {
		p.awaited++
	}
}

func (t *timerSite) disarm(p place) {
	a := t.alarm.In(p.at)
	if a.ticket != 0 && a.ticket&recurs == 0 {
		p.awaited--
	}
	p.Drop(a.origin)
	*a = alarm{}
}

// transferAlarm reports whether the alarm is set.
func (t *timerSite) transferAlarm(tr *transfer, p place) bool {
	a := t.alarm.In(p.at)
	event.Int(tr.Codec, &a.ticket)
	if tr.Loading() && a.ticket != 0 {
		a.key = p.key.Ref
		if a.ticket&recurs == 0 {
			p.awaited++
		}
	}
	return a.ticket != 0
}

// timer is one deadline in each record of some kind. It can be set again after it has fired.
type timer struct {
	*timerSite
	node arena.Part[timerNode]
}

type timerNode struct {
	arena.Ring
	due int64
}

func (c *compiler) timer(l *arena.Layout, class timerClass, fire func(place)) *timer {
	t := &timer{timerSite: c.timerSite(l, class, fire), node: arena.Reserve[timerNode](l)}
	words := ref(t.node / arena.WordSize)
	t.time = arena.WordSize
	t.owner = func(_ *unit, ring ref) ref { return ring - words }
	return t
}

func (t *timer) ring(p place) ref { return p.at.Ref + ref(t.node/arena.WordSize) }

func (t *timer) due(p place) int64 { return t.node.In(p.at).due }

// set schedules the timer, no earlier than the next millisecond: the timers of this one are over.
func (t *timer) set(p place, due int64, recurring bool) {
	t.cancel(p)
	t.arm(p, recurring)
	if t.statement.keys != nil && !t.silent {
		t.alarm.In(p.at).origin = p.Hold(p.keep(p.origin))
	}
	due = max(due, p.now()+1)
	t.node.In(p.at).due = due
	p.lineUp(t.timerSite, t.ring(p), due, 0)
}

// cancel does nothing for a nil timer.
func (t *timer) cancel(p place) {
	if t != nil && t.isSet(p) {
		t.disarm(p)
		p.LeaveRing(t.ring(p))
	}
}

// isRunning is false for a nil timer.
func (t *timer) isRunning(p place) bool { return t != nil && t.isSet(p) }

// transfer stores a nil timer as one that is not set.
func (t *timer) transfer(tr *transfer, p place) {
	if t == nil {
		tr.nothing()
		return
	}
	if !t.transferAlarm(tr, p) {
		return
	}
	node := t.node.In(p.at)
	event.Int(tr.Codec, &node.due)
	tr.stamp(&t.alarm.In(p.at).origin)
	if tr.Loading() {
		p.lineUp(t.timerSite, t.ring(p), node.due, 0)
	}
}

// nextOnGrid returns the first time after now that is a whole number of periods from the reference.
func nextOnGrid(now, reference, period int64) int64 {
	past := (now%period - reference%period) % period
	if past < 0 {
		past += period
	}
	return now - past + period
}
