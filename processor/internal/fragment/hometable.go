package fragment

import (
	"maps"
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// A homeTable has a tenancy for some slots, in four bytes each.
// There are only so many slots, so it never takes much over 64 MiB.
type homeTable struct {
	pages map[uint32][]packedTenancy // by the high bits of the slot; each is sorted
	size  int
}

// A tenancy is what is known of one slot.
type tenancy struct {
	home int
	age  int // leases since its last claim
	// drift says how far it has gone towards another home, its goal.
	drift drift
	goal  int
}

type drift int

const (
	settled drift = iota
	// A slot is straying if one other site was the first to claim it in its last lease, and its home did not.
	straying
	// It is leaving if that site was the first in the next lease with a claim too. It moves at a cutover that moves keys.
	leaving
	// A lodger is at the first home only because its state was. It leaves for the first site that claims it.
	lodger
)

// A packedTenancy begins with the low bits of its slot.
type packedTenancy uint32

const (
	pageBits, homeBits, driftBits, ageBits = 10, 6, 2, 8
	tenancyBits                            = 2*homeBits + driftBits + ageBits
	oldestAge                              = 1<<ageBits - 1
)

func (t tenancy) pack(slot wire.Slot) packedTenancy {
	packed := int(slot % (1 << pageBits))
	packed = packed<<homeBits | t.home
	packed = packed<<homeBits | t.goal
	packed = packed<<driftBits | int(t.drift)
	return packedTenancy(packed<<ageBits | min(t.age, oldestAge))
}

func (p packedTenancy) unpack() (t tenancy) {
	take := func(bits int) int {
		value := int(p) % (1 << bits)
		p >>= bits
		return value
	}
	t.age = take(ageBits)
	t.drift = drift(take(driftBits))
	t.goal = take(homeBits)
	t.home = take(homeBits)
	return t
}

func (p packedTenancy) slot(page uint32) wire.Slot {
	return wire.Slot(page<<pageBits) | wire.Slot(p>>tenancyBits)
}

// claimedBy returns the tenancy after a claim. The same claim again changes nothing.
func (t tenancy) claimedBy(site int) tenancy {
	isFirst := t.age > 0 || t.drift == lodger
	t.age = 0
	switch {
	case site == t.home && (isFirst || t.drift == straying):
		t.drift = settled
	case !isFirst:
	case t.drift == lodger || t.drift != settled && t.goal == site:
		t.drift = leaving
		t.goal = site
	default:
		t.drift = straying
		t.goal = site
	}
	return t
}

func (t tenancy) leavesFor(site int) bool { return t.drift == leaving && t.goal == site }

// moved returns the tenancy after a cutover that moves keys.
func (t tenancy) moved() tenancy {
	if t.drift != leaving {
		return t
	}
	return tenancy{home: t.goal, age: t.age}
}

func (h *homeTable) search(slot wire.Slot) (page uint32, place int, found bool) {
	page = uint32(slot >> pageBits)
	list := h.pages[page]
	place, _ = slices.BinarySearch(list, tenancy{}.pack(slot))
	return page, place, place < len(list) && list[place].slot(page) == slot
}

func (h *homeTable) get(slot wire.Slot) (t tenancy, found bool) {
	page, place, found := h.search(slot)
	if !found {
		return t, false
	}
	return h.pages[page][place].unpack(), true
}

// set reports whether the slot is new.
func (h *homeTable) set(slot wire.Slot, t tenancy) (added bool) {
	page, place, found := h.search(slot)
	if found {
		h.pages[page][place] = t.pack(slot)
		return false
	}
	if h.pages == nil {
		h.pages = map[uint32][]packedTenancy{}
	}
	h.pages[page] = slices.Insert(h.pages[page], place, t.pack(slot))
	h.size++
	return true
}

// all visits the slots in no order.
func (h *homeTable) all(yield func(wire.Slot, tenancy) bool) {
	for page, list := range h.pages {
		for _, packed := range list {
			if !yield(packed.slot(page), packed.unpack()) {
				return
			}
		}
	}
}

// rewritten returns a table in which each slot has another tenancy, or is dropped.
func (h *homeTable) rewritten(change func(tenancy) (changed tenancy, keep bool)) (other homeTable) {
	for slot, t := range h.all {
		if changed, keep := change(t); keep {
			other.set(slot, changed)
		}
	}
	return other
}

func (h *homeTable) transfer(c *event.Codec) {
	pages := slices.Sorted(maps.Keys(h.pages))
	if c.Loading() {
		*h = homeTable{pages: map[uint32][]packedTenancy{}}
	}
	event.Slice(c, &pages, func(page *uint32) {
		event.Int(c, page)
		list := h.pages[*page]
		event.Slice(c, &list, func(t *packedTenancy) { event.Int(c, t) })
		if c.Loading() {
			h.pages[*page] = list
			h.size += len(list)
		}
	})
}
