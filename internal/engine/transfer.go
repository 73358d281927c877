package engine

import (
	"encoding/binary"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// transfer writes or reads a unit's state, through the same calls. What it stores is logical: events, keys, aggregates
// and times, but no record's layout. A row that several things hold is stored once within a section.
type transfer struct {
	*event.Codec
	unit *unit

	saved   map[row]int
	loaded  []row
	scratch event.Event

	sieve     *sieve            // nil unless only some keys are written
	merger    *merger           // nil unless a statement's state is added to
	tableRows map[*store][]bool // whether each that has been read is kept; those that are, are the table's last
}

func newTransfer(c *event.Codec, u *unit) *transfer { return &transfer{Codec: c, unit: u} }

// sectionLength is how many bytes give the length of a section.
const sectionLength = 5

// section stores something that refers to nothing outside, so that a reader can pass over it with a nil function.
func (t *transfer) section(contents func()) {
	t.saved = nil
	t.loaded = t.loaded[:0]
	var length [8]byte
	if !t.Loading() {
		start := len(t.Bytes())
		t.Reset(append(t.Bytes(), length[:sectionLength]...))
		contents()
		binary.LittleEndian.PutUint64(length[:], uint64(len(t.Bytes())-start-sectionLength))
		copy(t.Bytes()[start:], length[:sectionLength])
		return
	}
	data := t.Bytes()
	copy(length[:], data[:sectionLength])
	end := sectionLength + int(binary.LittleEndian.Uint64(length[:]))
	if contents != nil {
		t.Reset(data[sectionLength:end:len(data)])
		contents()
		t.check(t.Finish() == nil)
		t.unit.Sweep()
	}
	t.Reset(data[end:])
}

// check ends a read that has met bytes which no engine wrote.
func (t *transfer) check(sound bool) {
	if !sound {
		panic(event.ErrDamaged)
	}
}

// nothing stands for a count of zero, or a flag that is not set, where an operator has no such part.
func (t *transfer) nothing() { t.check(!t.Flag(false)) }

// family stores each member's key, and then what contents stores. The key of a single family means nothing.
func (t *transfer) family(f *arena.Family, parent place, contents func(member place)) {
	count := t.Len(f.Len(parent.at))
	if !t.Loading() {
		for member := range f.All(&parent.Arena, parent.at) {
			t.Borrowed(new(f.Key(member)))
			contents(place{parent.unit, member})
		}
		return
	}
	for range count {
		var key string
		t.Borrowed(&key)
		member, added := f.Ensure(&parent.Arena, parent.at, key)
		t.check(added)
		contents(place{parent.unit, member})
	}
}

// A row is stored as one of these codes. An event or a list follows, unless the code refers to an earlier shared one.
const (
	noRow = iota
	loneEvent
	sharedEvent
	loneList
	sharedList
	firstShared
)

func (t *transfer) saveRow(r row) {
	u := t.unit
	isList := u.IsList(r)
	if r == rows.None || !isList && !t.Expresses(u.Schema(r)) {
		t.Len(noRow) // only an aggregate in a table can still name an event whose type is gone
		return
	}
	code, isShared := loneEvent, u.IsShared(r)
	if isList {
		code = loneList
	}
	if isShared {
		if earlier, seen := t.saved[r]; seen {
			t.Len(earlier)
			return
		}
		code++
	}
	t.Len(code)
	if isList {
		t.saveList(r)
	} else {
		t.Contents(u.borrowWhole(r))
	}
	if isShared {
		if t.saved == nil {
			t.saved = map[row]int{}
		}
		t.saved[r] = firstShared + len(t.saved)
	}
}

func (t *transfer) saveList(list row) {
	items := t.unit.List(list)
	event.Int(t.Codec, new(t.unit.Label(list)))
	t.Len(len(items))
	for _, item := range items {
		t.saveRow(item)
	}
}

// loadRow returns a row that nothing holds yet. A list's events go on the shelves in turn. With none, they are plain.
func (t *transfer) loadRow(shelves []*rows.Shelf) (r row) {
	var code int
	event.Int(t.Codec, &code)
	switch code {
	case noRow:
		return rows.None
	case loneEvent, sharedEvent:
		shelf := t.unit.plan.catalog.Plain
		if len(shelves) > 0 {
			shelf = shelves[0]
		}
		t.check(t.Contents(&t.scratch))
		r = t.unit.Pack(shelf, &t.scratch)
	case loneList, sharedList:
		r = t.loadList(shelves)
	default:
		return t.loaded[code-firstShared]
	}
	if code == sharedEvent || code == sharedList {
		t.loaded = append(t.loaded, r)
	}
	return r
}

func (t *transfer) loadList(shelves []*rows.Shelf) row {
	var label int
	event.Int(t.Codec, &label)
	items := make([]row, t.Len(0))
	for i := range items {
		items[i] = t.loadRow(shelves[i%max(len(shelves), 1):])
	}
	return t.unit.NewList(label, items)
}

// loadRowOn reads an event that is to be put into the lists of a shelf.
func (t *transfer) loadRowOn(shelf *rows.Shelf) row {
	r := t.loadRow([]*rows.Shelf{shelf})
	t.check(t.unit.IsOn(r, shelf))
	return r
}

// passingRow writes a row, or returns the one that it reads. The caller must hold that.
func (t *transfer) passingRow(r row) row {
	if t.Loading() {
		return t.loadRow(nil)
	}
	t.saveRow(r)
	return r
}

// tuples transfers a row that is held: an event, or a list of some tuples.
func (t *transfer) tuples(r *row, shelves []*rows.Shelf) {
	if t.Loading() {
		*r = t.unit.Hold(t.loadRow(shelves))
	} else {
		t.saveRow(*r)
	}
}

func (t *transfer) queue(q *rows.Queue, shelves []*rows.Shelf) {
	u := t.unit
	for i := range t.Len(q.Len()) {
		if t.Loading() {
			q.Add(&u.Heap, t.loadRow(shelves))
		} else {
			t.saveRow(q.Rows(&u.Heap)[i])
		}
	}
}

// stamp transfers a row that is held only for its stamp.
func (t *transfer) stamp(r *row) {
	if !t.Flag(*r != rows.None) {
		return
	}
	var stamp event.Stamp
	if !t.Loading() {
		stamp = t.unit.Stamp(*r)
	}
	t.Stamp(&stamp)
	if t.Loading() {
		*r = t.unit.Hold(t.unit.bareRow(&stamp))
	}
}

// unkeyed transfers all of the unit that belongs to no key.
func (t *transfer) unkeyed() {
	u := t.unit
	t.Bool(&u.dormant)
	for _, variable := range u.plan.Variables {
		if variable.Context != nil { // the others are stored with the clock
			t.transferVariable(variable)
		}
	}
	for _, st := range u.plan.stores {
		st.transfer(t)
	}
	for _, s := range u.plan.statements {
		t.backlog(s)
		if s.keys == nil && !u.dormant {
			s.transferPartition(t, u.top(s), 0)
		}
	}
	for _, st := range u.plan.stores {
		if st.IsTable() {
			st.transferAggregates(t, nil)
		}
	}
}

// keys transfers all keys of a statement.
func (t *transfer) keys(k *keySplit) {
	root := t.unit.of(k.statement).root
	if t.sieve != nil {
		t.sievedFamily(k.family, place{t.unit, root}, k.isText, func(key place) {
			t.unsieved(func() { t.section(func() { k.transferKey(t, key) }) })
		})
		return
	}
	count := t.Len(k.family.Len(root))
	if !t.Loading() {
		for key := range k.family.All(&t.unit.Arena, root) {
			t.saveKey(k, key)
		}
		return
	}
	for range count {
		var key string
		t.Borrowed(&key)
		if t.unit.engine.loadsOnly.keepsMember(key, k.isText) {
			t.section(func() { k.loadKey(t, key) })
		} else {
			t.section(nil)
		}
	}
}

func (t *transfer) saveKey(k *keySplit, key record) {
	t.Borrowed(new(k.family.Key(key)))
	t.section(func() { k.transferKey(t, place{t.unit, key}) })
}

// everything transfers the whole unit.
func (t *transfer) everything() {
	t.section(t.unkeyed)
	if k := t.unit.plan.keys(); k != nil {
		t.keys(k)
	}
}
