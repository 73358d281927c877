package rows

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
)

const (
	// stampColumns are those of a derived event: its depth and its path.
	stampColumns = 2
	// mostText is how many bytes of strings follow a row's columns. Any more go into boxes.
	mostText = tailMask*arena.WordSize - stampColumns*slotSize
)

// Slot returns where a packed event has a field.
func (h *Heap) Slot(r Row, c Column) *Slot { return (*Slot)(unsafe.Add(h.Address(arena.Ref(r)), c)) }

// Field returns a field of a packed event, to keep.
func (h *Heap) Field(r Row, c Column) event.Value { return h.Get(h.Slot(r, c)) }

// PeekField is Field for a caller that does not keep a string.
func (h *Heap) PeekField(r Row, c Column) event.Value { return h.Peek(h.Slot(r, c)) }

// Inner returns the row in a field of a linked type, or None.
func (h *Heap) Inner(r Row, c Column) Row {
	s := h.Slot(r, c)
	if s.tag != rowTag {
		return None
	}
	return Row(s.bits())
}

// tailSize returns how many bytes a value needs after the columns, if so many are taken already.
func tailSize(v event.Value, taken int) int {
	size := len(v.Str())
	if size <= inlineText || taken+size > mostText {
		return 0
	}
	return size
}

// Pack copies an event into a new row, which nothing holds yet. Any fields beyond its type's are its priors.
func (h *Heap) Pack(s *Shelf, ev *event.Event) Row {
	f := s.latest
	if f.schema != ev.Schema {
		f = s.formatFor(ev.Schema)
	}
	text := 0
	for _, slot := range f.texts {
		text += tailSize(ev.Fields[slot], text)
	}
	var w writer
	w.begin(h, f, &ev.Stamp, text)
	for _, slot := range f.slots {
		v := ev.Fields[slot]
		if kind, isScalar := v.Scalar(); isScalar {
			w.nextSlot().set(byte(kind), v.Bits())
		} else {
			w.put(h, v)
		}
	}
	if ev.Stamp.Depth > 0 {
		w.putPath(h, &ev.Stamp)
	}
	if len(ev.Fields) > len(f.schema.Fields) && s.priors > 0 {
		h.packPriors(w.row, ev.Fields[len(f.schema.Fields):])
	}
	return w.row
}

// PackMatch is Pack for an event of a linked type whose fields are the rows of a list.
func (h *Heap) PackMatch(s *Shelf, schema *event.Schema, stamp *event.Stamp, tags Row) Row {
	f := s.formatFor(schema)
	var w writer
	w.begin(h, f, stamp, 0)
	items := h.List(tags)
	for _, slot := range f.slots {
		inner := None
		if slot < len(items) {
			inner = items[slot]
		}
		w.putRow(h, inner)
	}
	if stamp.Depth > 0 {
		w.putPath(h, stamp)
	}
	return w.row
}

func (h *Heap) packPriors(r Row, values []event.Value) {
	earlier := make([]Row, len(values))
	for i, v := range values {
		earlier[i] = h.PackValue(v)
	}
	h.SetPriors(r, earlier)
}

// A writer fills in a new row's columns in order.
type writer struct {
	row          Row
	event        *packedEvent
	linked       bool
	column, tail int // the offsets of what comes next
	room         int // for strings
}

func (w *writer) begin(h *Heap, f *format, stamp *event.Stamp, text int) {
	site := h.sites.number(stamp.Site)
	columnsEnd := f.size
	if stamp.Depth > 0 {
		site |= derived
		columnsEnd += stampColumns * slotSize
		text += tailSize(event.String(stamp.Path), text)
	}
	words := arena.Words(columnsEnd + text)
	record := h.New(f.front + words).Inner(f.front * arena.WordSize)
	packed := arena.As[packedEvent](record)
	packed.holders = doubtful
	packed.shape = f.number<<formatShift | uint32(words-arena.Words(f.size))
	packed.time = stamp.Time
	packed.rank = stamp.Rank
	packed.site = site
	h.Items += f.items
	h.doubtful = append(h.doubtful, Row(record.Ref))
	w.row = Row(record.Ref)
	w.event = packed
	w.linked = f.linked
	w.column = firstColumn
	w.tail = columnsEnd
	w.room = text
}

func (w *writer) nextSlot() *Slot {
	s := (*Slot)(unsafe.Add(unsafe.Pointer(w.event), w.column))
	w.column += slotSize
	return s
}

func (w *writer) put(h *Heap, v event.Value) {
	text := v.Str()
	switch size := len(text); {
	case size > 0 && size <= inlineText:
		w.nextSlot().setText(text)
	case size > 0 && size <= w.room:
		copy(unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(w.event), w.tail)), size), text)
		distance := w.tail - w.column
		w.nextSlot().set(tailTag, uint64(size)<<32|uint64(distance))
		w.tail += size
		w.room -= size
	case w.linked && isRows(v):
		w.putRow(h, h.PackValue(v))
	default:
		s := w.nextSlot()
		h.Put(s, v)
		if s.tag == boxTag {
			w.event.shape |= ownsMore
		}
	}
}

// isRows reports whether a value is an event, or an array of nothing else.
func isRows(v event.Value) bool {
	isOther := func(item event.Value) bool { return item.Kind() != event.KindRow }
	return !isOther(v) || v.Kind() == event.KindArray && !slices.ContainsFunc(v.Items(), isOther)
}

func (w *writer) putRow(h *Heap, inner Row) {
	s := w.nextSlot()
	if inner != None {
		s.set(rowTag, uint64(h.Hold(inner)))
		w.event.shape |= ownsMore
	}
}

func (w *writer) putPath(h *Heap, stamp *event.Stamp) {
	w.put(h, event.Long(int64(stamp.Depth)))
	w.put(h, event.String(stamp.Path))
}

// Event unpacks a row into a new event. The fields that are not kept are null.
func (h *Heap) Event(r Row) *event.Event {
	f := h.formatOf(r)
	ev := event.New(f.schema)
	ev.Stamp = h.Stamp(r)
	ev.Stamp.Path = strings.Clone(ev.Stamp.Path)
	for n, slot := range f.slots {
		ev.Fields[slot] = h.Field(r, columnNumber(n))
	}
	return ev
}

// Borrow is Event, with the row's priors, for a caller that keeps nothing. The event is valid until the next call.
func (h *Heap) Borrow(r Row) *event.Event {
	f := h.formatOf(r)
	ev := &h.scratch
	ev.Schema = f.schema
	ev.Stamp = h.Stamp(r)
	ev.Fields = append(ev.Fields[:0], make([]event.Value, len(f.schema.Fields))...)
	for n, slot := range f.slots {
		ev.Fields[slot] = h.PeekField(r, columnNumber(n))
	}
	for _, prior := range slices.Backward(h.priors(r, f.shelf)) {
		ev.Fields = append(ev.Fields, h.Value(prior))
	}
	return ev
}

// With returns a row that has another value in one field. It may change r itself, which nothing else must see.
func (h *Heap) With(r Row, slot int, v event.Value) Row {
	packed := h.packed(r)
	f := h.catalog.formats[packed.shape>>formatShift]
	column := f.bySlot[slot]
	if column == 0 {
		return r
	}
	kind, isScalar := v.Scalar()
	if s := (*Slot)(unsafe.Add(unsafe.Pointer(packed), column)); isScalar && s.tag < boxTag {
		s.set(byte(kind), v.Bits())
		return r
	}
	return h.withOther(r, slot, v)
}

func (h *Heap) withOther(r Row, slot int, v event.Value) Row {
	f := h.formatOf(r)
	if v.Kind() < event.KindString {
		s := h.Slot(r, f.bySlot[slot])
		h.Clear(s)
		h.Put(s, v)
		return r
	}
	ev := h.Borrow(r)
	ev.Fields[slot] = v
	return h.Pack(f.shelf, ev)
}

// SetInner gives a field of a linked type another row, in place.
func (h *Heap) SetInner(r Row, c Column, inner Row) {
	s := h.Slot(r, c)
	h.Hold(inner)
	h.Clear(s)
	if inner != None {
		s.set(rowTag, uint64(inner))
		h.head(r).shape |= ownsMore
	}
}

// Restamp gives a row another stamp, and reports whether that could be done in place.
func (h *Heap) Restamp(r Row, stamp *event.Stamp) bool {
	packed := h.packed(r)
	if (stamp.Depth > 0) != (packed.site&derived != 0) || len(stamp.Path) > inlineText {
		return false
	}
	if stamp.Depth > 0 {
		columns := (*[stampColumns]Slot)(unsafe.Add(unsafe.Pointer(packed), h.catalog.formats[packed.shape>>formatShift].size))
		if columns[1].tag == boxTag {
			return false
		}
		columns[0].set(byte(event.KindLong), uint64(stamp.Depth))
		columns[1].setText(stamp.Path)
	}
	packed.time = stamp.Time
	packed.rank = stamp.Rank
	packed.site = packed.site&derived | h.sites.number(stamp.Site)
	return true
}

// Restamped returns a copy of a row with another stamp.
func (h *Heap) Restamped(r Row, stamp *event.Stamp) Row {
	ev := h.Borrow(r)
	ev.Stamp = *stamp
	return h.Pack(h.formatOf(r).shelf, ev)
}

// Time returns the time in a row's stamp.
func (h *Heap) Time(r Row) int64 { return h.packed(r).time }

// Stamp returns a row's stamp, whose Path is valid only as long as the row is.
func (h *Heap) Stamp(r Row) event.Stamp {
	packed := h.packed(r)
	stamp := event.Stamp{Time: packed.time, Site: h.sites.names[packed.site&^derived], Rank: packed.rank}
	if packed.site&derived != 0 {
		depth := Column(h.formatOf(r).size)
		stamp.Depth = uint32(h.PeekField(r, depth).Long())
		stamp.Path = h.PeekField(r, depth+Column(slotSize)).Str()
	}
	return stamp
}

// CompareStamps orders two rows.
func (h *Heap) CompareStamps(a, b Row) int {
	if h.Time(a) != h.Time(b) {
		return cmp.Compare(h.Time(a), h.Time(b))
	}
	first, second := h.Stamp(a), h.Stamp(b)
	return first.Compare(&second)
}
