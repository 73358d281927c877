package rows

import (
	"unsafe"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
)

// Row names a packed event, or a list of rows.
type Row arena.Ref

const (
	// None is the missing row.
	None Row = 0
	// Arriving stands for an event that has not been packed. A Heap only holds and drops it, which does nothing.
	Arriving Row = arena.Reserved - 1
)

const rowSize = int(unsafe.Sizeof(None))

// head begins a row.
type head struct {
	holders uint32
	// shape has the number of the format, then ownsMore, and then the words that follow the columns.
	shape uint32
}

const (
	// doubtful is added to the holders of a row that the next Sweep looks at.
	doubtful = 1 << 31

	tailBits    = 8
	tailMask    = 1<<tailBits - 1
	ownsMore    = 1 << tailBits // the row holds boxes or other rows
	formatShift = tailBits + 1
)

// packedEvent is followed by its columns, and then by the bytes of its longer strings.
type packedEvent struct {
	head
	time int64
	rank uint32
	site uint32 // a number in the heap's list, plus derived
}

// derived says that two more columns have the stamp's depth and path.
const derived = 1 << 31

const firstColumn = int(unsafe.Sizeof(packedEvent{}))

// TimeOffset is where a row has its stamp's time.
const TimeOffset = int(unsafe.Offsetof(packedEvent{}.time))

// Heap is an arena with rows.
type Heap struct {
	arena.Arena

	catalog  *Catalog
	doubtful []Row
	sites    siteNumbers
	text     []byte // the chunk that strings are copied to, when they are read
	scratch  event.Event
}

// NewHeap returns an empty one.
func NewHeap(c *Catalog) Heap { return Heap{catalog: c} }

func (h *Heap) head(r Row) *head { return (*head)(h.Address(arena.Ref(r))) }

func (h *Heap) packed(r Row) *packedEvent { return (*packedEvent)(h.Address(arena.Ref(r))) }

func (h *Heap) formatOf(r Row) *format { return h.catalog.formats[h.head(r).shape>>formatShift] }

// Schema returns the exact type of a packed event.
func (h *Heap) Schema(r Row) *event.Schema { return h.formatOf(r).schema }

// IsOn reports whether a row has the parts of a shelf.
func (h *Heap) IsOn(r Row, s *Shelf) bool { return r > Arriving && h.formatOf(r).shelf == s }

// Hold keeps a row until Drop, and returns it.
func (h *Heap) Hold(r Row) Row {
	if r > Arriving {
		h.head(r).holders++
	}
	return r
}

// Drop undoes Hold. The row can be read until the next Sweep.
func (h *Heap) Drop(r Row) {
	if r <= Arriving {
		return
	}
	own := h.head(r)
	own.holders--
	if own.holders == 0 {
		own.holders = doubtful
		h.doubtful = append(h.doubtful, r)
	}
}

// Replace holds a row in the place of another.
func (h *Heap) Replace(holder *Row, r Row) {
	h.Hold(r)
	h.Drop(*holder)
	*holder = r
}

// IsShared reports whether more than one thing holds a row.
func (h *Heap) IsShared(r Row) bool { return h.head(r).holders&^doubtful > 1 }

// NeedsSweep reports whether Sweep has anything to do.
func (h *Heap) NeedsSweep() bool { return len(h.doubtful) > 0 || h.HasFreed() }

// Sweep frees the rows that nothing holds, and lets the arena use its freed records again.
func (h *Heap) Sweep() {
	for i := 0; i < len(h.doubtful); i++ { // freeing a row can add others
		r := h.doubtful[i]
		own := h.head(r)
		own.holders &^= doubtful
		if own.holders == 0 {
			h.destroy(r, own.shape)
		}
	}
	h.doubtful = h.doubtful[:0]
	h.Arena.Sweep()
}

func (h *Heap) destroy(r Row, shape uint32) {
	if shape>>formatShift == listFormat {
		h.destroyList(r)
		return
	}
	f := h.catalog.formats[shape>>formatShift]
	if shape&ownsMore != 0 {
		h.dropContents(r, f)
	}
	h.Items -= f.items
	h.FreeNow(arena.Ref(r)-arena.Ref(f.front), f.front+arena.Words(f.size)+int(shape&tailMask))
}

func (h *Heap) dropContents(r Row, f *format) {
	columns := len(f.slots)
	if h.packed(r).site&derived != 0 {
		columns += stampColumns
	}
	for n := range columns {
		h.Clear(h.Slot(r, columnNumber(n)))
	}
	for _, prior := range h.priors(r, f.shelf) {
		h.Drop(prior)
	}
}

func (h *Heap) priors(r Row, s *Shelf) []Row {
	return arena.Items[Row](h.At(arena.Ref(r)), s.priorsAt, s.priors)
}

// SetPriors has a new row hold some earlier ones, which are given oldest first.
func (h *Heap) SetPriors(r Row, earlier []Row) {
	h.head(r).shape |= ownsMore
	priors := h.priors(r, h.formatOf(r).shelf)
	for i, prior := range earlier {
		priors[len(earlier)-1-i] = h.Hold(prior)
	}
}

// Prior returns the row that came so many places before one, or None.
func (h *Heap) Prior(r Row, distance int) Row {
	priors := h.priors(r, h.formatOf(r).shelf)
	if distance > len(priors) {
		return None
	}
	return priors[distance-1]
}
