package format1

import (
	"encoding/binary"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A part writes some state in format 2. If that is divided, it writes the share of the writer's key.
type part func(*writer)

func sequence(parts ...part) part {
	return func(w *writer) {
		for _, p := range parts {
			p(w)
		}
	}
}

// repeat reads so many parts.
func repeat(count int, read func() part) part {
	parts := make([]part, count)
	for i := range parts {
		parts[i] = read()
	}
	return sequence(parts...)
}

func counted(parts []part) part { return sequence(ints(int64(len(parts))), sequence(parts...)) }

func ints(numbers ...int64) part { return func(w *writer) { w.ints(numbers...) } }

func text(s string) part { return func(w *writer) { w.Borrowed(&s) } }

// absent is a flag that is not set, a count of zero, or a timer or a waiter that does not wait.
func absent(w *writer) { w.ints(0) }

func present(w *writer) { w.ints(1) }

type writer struct {
	*event.Codec
	key string
	// codes refer to the rows of this section.
	codes map[shelved]int64
	// feeding lists the shelves on which an event may be the source of a value in a table.
	feeding map[*event.Event][]*shelf
}

// A shelf stands for the rows of a store, or of a stream in one partition. An event on two shelves is two rows.
// One that is in no list, such as a tag, is on the nil shelf.
type shelf struct {
	statement *ir.Statement // nil for a store
	stream    int
}

type shelved struct {
	event *event.Event
	shelf *shelf
}

func newWriter() *writer {
	return &writer{Codec: event.NewEncoder(nil), codes: map[shelved]int64{}, feeding: map[*event.Event][]*shelf{}}
}

func (w *writer) ints(numbers ...int64) {
	for _, n := range numbers {
		event.Int(w.Codec, &n)
	}
}

// sectionLength is how many bytes give the length of a section.
const sectionLength = 5

// section writes something that refers to nothing outside.
func (w *writer) section(contents part) {
	inner := newWriter()
	inner.key = w.key
	contents(inner)
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(inner.Bytes())))
	w.Reset(append(append(w.Bytes(), length[:sectionLength]...), inner.Bytes()...))
}

func (w *writer) family(members []member) {
	w.Len(len(members))
	for _, m := range members {
		w.Borrowed(&m.key)
		m.state(w)
	}
}

// The codes that begin a row.
const (
	noRow       = 0
	sharedEvent = 2
	loneList    = 3
	firstShared = 5
)

func (w *writer) row(ev *event.Event, on *shelf) {
	code, isKnown := w.codes[shelved{ev, on}]
	switch {
	case ev == nil:
		w.ints(noRow)
	case isKnown:
		w.ints(code)
	default:
		w.codes[shelved{ev, on}] = firstShared + int64(len(w.codes))
		if on.mayFeedTable() {
			w.feeding[ev] = append(w.feeding[ev], on)
		}
		w.ints(sharedEvent)
		w.Contents(ev)
	}
}

// passingRow is for a place from which the engine cannot put a row on its shelf, but can find one that is there.
func (w *writer) passingRow(ev *event.Event, on *shelf) {
	if _, isThere := w.codes[shelved{ev, on}]; !isThere {
		on = nil
	}
	w.row(ev, on)
}

func (w *writer) rows(events []*event.Event, on *shelf) {
	w.Len(len(events))
	for _, ev := range events {
		w.row(ev, on)
	}
}

func plainRows(events []*event.Event) part { return func(w *writer) { w.rows(events, nil) } }

// tuples writes a list of events, which come from the shelves in turn.
func (w *writer) tuples(events []*event.Event, shelves []*shelf) {
	if len(events) == 0 {
		w.ints(noRow)
		return
	}
	check(len(events)%len(shelves) == 0)
	w.ints(loneList, 0, int64(len(events)))
	for i, ev := range events {
		w.row(ev, shelves[i%len(shelves)])
	}
}

// tuple is tuples for one row of a from clause, which needs no list if it is one event.
func (w *writer) tuple(events []*event.Event, shelves []*shelf) {
	check(len(events) == 0 || len(events) == len(shelves))
	if len(events) == 1 {
		w.row(events[0], shelves[0])
	} else {
		w.tuples(events, shelves)
	}
}

// tags writes a list of events, nulls and arrays of events.
func (w *writer) tags(tags []event.Value) {
	w.ints(loneList, 0, int64(len(tags)))
	for _, tag := range tags {
		if tag.Kind() == event.KindArray {
			w.tags(tag.Items())
		} else {
			w.row(tag.Row(), nil)
		}
	}
}
