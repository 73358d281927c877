package fragment

import (
	"maps"
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// A homeTable has a home and an age for some slots, in four bytes each.
// There are only so many slots, so it never takes much over 64 MiB.
type homeTable struct {
	pages map[uint32][]tenancy // by the high bits of the slot; each is sorted
	size  int
}

// A tenancy packs the low bits of a slot, a home and an age.
type tenancy uint32

const (
	pageBits, homeBits, ageBits = 12, 12, 8
	oldestAge                   = 1<<ageBits - 1
)

func newTenancy(slot wire.Slot, home, age int) tenancy {
	return tenancy(slot%(1<<pageBits))<<(homeBits+ageBits) | tenancy(home)<<ageBits | tenancy(min(age, oldestAge))
}

func (t tenancy) slot(page uint32) wire.Slot {
	return wire.Slot(page<<pageBits) | wire.Slot(t>>(homeBits+ageBits))
}

func (t tenancy) home() int { return int(t>>ageBits) % (1 << homeBits) }
func (t tenancy) age() int  { return int(t) % (1 << ageBits) }

func (h *homeTable) search(slot wire.Slot) (page uint32, place int, found bool) {
	page = uint32(slot >> pageBits)
	list := h.pages[page]
	place, _ = slices.BinarySearch(list, newTenancy(slot, 0, 0))
	return page, place, place < len(list) && list[place].slot(page) == slot
}

func (h *homeTable) get(slot wire.Slot) (home int, found bool) {
	page, place, found := h.search(slot)
	if !found {
		return 0, false
	}
	return h.pages[page][place].home(), true
}

// set gives a slot a home, and the age 0. It reports whether the slot is new.
func (h *homeTable) set(slot wire.Slot, home int) (added bool) {
	page, place, found := h.search(slot)
	if found {
		h.pages[page][place] = newTenancy(slot, home, 0)
		return false
	}
	if h.pages == nil {
		h.pages = map[uint32][]tenancy{}
	}
	h.pages[page] = slices.Insert(h.pages[page], place, newTenancy(slot, home, 0))
	h.size++
	return true
}

// rewrite gives each slot another home and age, or drops it.
func (h *homeTable) rewrite(change func(home, age int) (newHome, newAge int, keep bool)) {
	for page, list := range h.pages {
		kept := list[:0]
		for _, t := range list {
			home, age, keep := change(t.home(), t.age())
			if keep {
				kept = append(kept, newTenancy(t.slot(page), home, age))
			}
		}
		h.size -= len(list) - len(kept)
		h.pages[page] = kept
	}
}

func (h *homeTable) transfer(c *event.Codec) {
	pages := slices.Sorted(maps.Keys(h.pages))
	if c.Loading() {
		*h = homeTable{pages: map[uint32][]tenancy{}}
	}
	event.Slice(c, &pages, func(page *uint32) {
		event.Int(c, page)
		list := h.pages[*page]
		event.Slice(c, &list, func(t *tenancy) { event.Int(c, t) })
		if c.Loading() {
			h.pages[*page] = list
			h.size += len(list)
		}
	})
}
