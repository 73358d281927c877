package format1

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// source is the old state, and what is known of all of it.
type source struct {
	Translator
	*event.Codec
	now, serial int64
	shelves     map[*ir.Store]*shelf
	meters      map[*ir.Expr]func(*event.Event) []event.Value
}

// reader reads one place in the old tree.
type reader struct {
	*source
	statement *ir.Statement
	// keys is set while the place has the state of several keys, which must be divided among them.
	keys *keySet
}

// whole returns a reader for something that belongs to one key.
func (r *reader) whole() *reader { return &reader{source: r.source, statement: r.statement} }

// check ends the translation of bytes that no engine wrote.
func check(sound bool) {
	if !sound {
		panic(event.ErrDamaged)
	}
}

func (r *reader) int() (n int64) {
	event.Int(r.Codec, &n)
	check(!r.Failed())
	return n
}

func (r *reader) flag() bool { return r.int() != 0 }

// skipSize passes over a count of items, which the engine now works out for itself.
func (r *reader) skipSize() { r.int() }

func (r *reader) text() (s string) {
	r.Borrowed(&s)
	return s
}

func (r *reader) value() (v event.Value) {
	r.Value(&v)
	return v
}

func (r *reader) values() []event.Value { return list(r, r.value) }

func (r *reader) event() (ev *event.Event) {
	r.Event(&ev)
	return ev
}

func (r *reader) events() []*event.Event { return list(r, r.event) }

// list reads a count, and so many items.
func list[T any](r *reader, item func() T) (items []T) {
	for range r.Len(0) {
		items = append(items, item())
		check(!r.Failed())
	}
	return items
}

// The copy methods are for what both formats store alike. A flag is an integer too.

func (r *reader) copyInts(count int) part {
	numbers := make([]int64, count)
	for i := range numbers {
		numbers[i] = r.int()
	}
	return ints(numbers...)
}

func (r *reader) copyFloat() part {
	var x float64
	r.Float(&x)
	return func(w *writer) { w.Float(&x) }
}

func (r *reader) copyText() part { return text(r.text()) }

func (r *reader) copyValue() part {
	v := r.value()
	return func(w *writer) { w.Value(&v) }
}

func (r *reader) copyValues() part {
	values := r.values()
	return func(w *writer) { w.Values(&values) }
}

func (r *reader) copyList(item func() part) part { return counted(list(r, item)) }

// A member is an entry of an old map, which is one of a family now.
type member struct {
	key string
	// age orders a family. The map was in the order of its keys.
	age   int64
	state part
}

// members reads a map: all its keys, and then what each has.
func (r *reader) members(read func(*reader, *member)) []member {
	members := list(r, func() member { return member{key: r.text()} })
	inner := r.whole()
	for i := range members {
		read(inner, &members[i])
	}
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.age, b.age) })
	return members
}

// family takes members whose keys are made of some expressions.
func (r *reader) family(members []member, by []*ir.Expr) part {
	own := divide(r, members, func(m member) string { return r.keyWithin(m.key, by) })
	return func(w *writer) { w.family(own(w)) }
}

type timer struct {
	// ticket is zero unless it is set. It is twice a serial, plus one if the timer recurs.
	ticket, due int64
	origin      *event.Stamp
}

func (r *reader) timer() (t timer) {
	if !r.flag() {
		return t
	}
	t.due = r.int()
	t.ticket = 2 * r.int()
	if r.flag() {
		t.ticket++
	}
	if r.flag() {
		t.origin = &event.Stamp{}
		r.Stamp(t.origin)
	}
	return t
}

func (r *reader) copyTimer() part { return r.timer().write }

func (t timer) write(w *writer) {
	w.ints(t.ticket)
	if t.ticket == 0 {
		return
	}
	w.ints(t.due)
	if w.Flag(t.origin != nil) {
		w.Stamp(t.origin)
	}
}

// waiter returns since when something waits at a filter, or zero. The key that it wants is no longer stored.
func (r *reader) waiter() (serial int64) {
	serial = r.int()
	if serial != 0 {
		r.text()
	}
	return serial
}

func (r *reader) copyWaiter() part { return ints(r.waiter()) }
