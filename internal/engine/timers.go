package engine

import (
	"unsafe"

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
	alarm     arena.Part[alarm]

	nodeAt int               // the offset of a node in its record or row
	time   arena.Part[int64] // as seen from the node
	nodes  *arena.Layout     // of those records or rows, with the leads that a firing follows
	rows   *rowNodes         // nil unless the nodes lie in rows
	// onePerKey is set if a key has just one such alarm.
	onePerKey bool
	// silent timers only free memory, so Drain does not wait for them.
	silent bool
}

// rowNodes is where a time window has what a site needs.
type rowNodes struct {
	owner arena.Part[ref]   // of a row: the record with the alarm
	taken arena.Part[int32] // of that record: how many of its rows have fallen due
}

// ownerOf returns the record that has a node's alarm.
func (t *timerSite) ownerOf(u *unit, node record) record {
	holder := node.Inner(-t.nodeAt)
	if t.rows == nil {
		return holder
	}
	return u.At(*t.rows.owner.In(holder))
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
	site := &timerSite{statement: s, number: s.unit.timerSites, class: class, fire: fire, alarm: arena.Reserve[alarm](l)}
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

// transferAlarm reports whether the stored alarm is set. In a merge, one that is set here stays as it is.
func (t *timerSite) transferAlarm(tr *transfer, p place) bool {
	a := t.alarm.In(p.at)
	if tr.merger != nil && a.ticket != 0 {
		var other uint64
		event.Int(tr.Codec, &other)
		return other != 0
	}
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
	if s := c.statement; s.keys != nil {
		l.Leads(int(t.alarm)+int(unsafe.Offsetof(alarm{}.origin)), arena.Few)
		if l != s.top {
			l.Leads(int(t.alarm)+int(unsafe.Offsetof(alarm{}.key)), s.top)
		}
	}
	t.nodes = l
	t.nodeAt = int(t.node)
	t.time = arena.WordSize
	return t
}

func (t *timer) due(p place) int64 { return t.node.In(p.at).due }

// set schedules the timer, no earlier than the next millisecond: the timers of this one are over.
func (t *timer) set(p place, due int64, recurring bool) {
	t.cancel(p)
	t.arm(p, recurring)
	if t.statement.keys != nil && !t.silent {
		t.alarm.In(p.at).origin = p.Hold(p.keep(p.origin))
	}
	t.node.In(p.at).due = max(due, p.now()+1)
	p.lineUp(t.timerSite, p.at.Inner(t.nodeAt), 0)
}

// cancel does nothing for a nil timer.
func (t *timer) cancel(p place) {
	if t != nil && t.isSet(p) {
		t.disarm(p)
		p.leaveLine(t.timerSite, p.at.Inner(t.nodeAt))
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
	stays := tr.merger != nil && t.isSet(p)
	if !t.transferAlarm(tr, p) {
		return
	}
	if stays {
		event.Int(tr.Codec, new(int64))
		tr.nothing() // only the timer of a key has an origin
		return
	}
	event.Int(tr.Codec, &t.node.In(p.at).due)
	tr.stamp(&t.alarm.In(p.at).origin)
	if tr.Loading() {
		p.lineUp(t.timerSite, p.at.Inner(t.nodeAt), 0)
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
