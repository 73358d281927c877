package engine

import "hash/maphash"

// hashIndex finds items by the hashes of their keys, which the items keep. Unlike a Go map it stores no key, and
// removes an item without hashing or comparing one. BenchmarkHashIndex shows the gain. Its order must never show.
type hashIndex[T comparable] struct {
	slots []hashSlot[T] // a power of two, probed linearly
	used  int
}

type hashSlot[T comparable] struct {
	item T
	hash uint32 // 0 if the slot is free
}

const (
	fewestSlots = 4
	inUse       = 1 << 31 // is set in every hash
)

// hashSeed is random, so that no input can be made to collide.
var hashSeed = maphash.MakeSeed()

func hashOf(key string) uint32 { return uint32(maphash.String(hashSeed, key)) | inUse }

// find returns the place of an item with the hash that is accepted, or nil. A nil accept takes any.
// The place is valid until the next add or remove.
func (x *hashIndex[T]) find(hash uint32, accept func(T) bool) *T {
	if x.used == 0 {
		return nil
	}
	mask := uint32(len(x.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		switch slot := &x.slots[i]; {
		case slot.hash == hash && (accept == nil || accept(slot.item)):
			return &slot.item
		case slot.hash == 0:
			return nil
		}
	}
}

func (x *hashIndex[T]) add(hash uint32, item T) {
	if x.used++; 2*x.used > len(x.slots) {
		x.resize(max(2*len(x.slots), fewestSlots))
	}
	x.place(hashSlot[T]{item, hash})
}

func (x *hashIndex[T]) place(slot hashSlot[T]) {
	mask := uint32(len(x.slots) - 1)
	i := slot.hash & mask
	for x.slots[i].hash != 0 {
		i = (i + 1) & mask
	}
	x.slots[i] = slot
}

// remove takes out an item that is there. Later slots move back into the gap, so it leaves no tombstone.
func (x *hashIndex[T]) remove(hash uint32, item T) {
	mask := uint32(len(x.slots) - 1)
	gap := hash & mask
	for x.slots[gap] != (hashSlot[T]{item, hash}) {
		gap = (gap + 1) & mask
	}
	for i := (gap + 1) & mask; x.slots[i].hash != 0; i = (i + 1) & mask {
		if (i-x.slots[i].hash)&mask >= (i-gap)&mask {
			x.slots[gap], gap = x.slots[i], i
		}
	}
	x.slots[gap] = hashSlot[T]{}
	if x.used--; 16*x.used < len(x.slots) && len(x.slots) > 16*fewestSlots {
		x.resize(len(x.slots) / 4)
	}
}

func (x *hashIndex[T]) resize(slots int) {
	old := x.slots
	x.slots = make([]hashSlot[T], slots)
	for _, slot := range old {
		if slot.hash != 0 {
			x.place(slot)
		}
	}
}
