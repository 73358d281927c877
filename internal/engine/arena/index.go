package arena

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// index finds the members of all of an arena's large families. Unlike a Go map it holds no pointer and no key,
// and removes a member without hashing. BenchmarkFamily shows the gain. Its order must never show.
type index struct {
	slots []slot // a power of two, probed linearly
	used  int
}

type slot struct {
	hash   uint32
	member Ref // zero if the slot is free
}

const fewestSlots = 16

// The seeds are random, so that no input can be made to collide.
var (
	seed              = maphash.MakeSeed()
	lowSeed, highSeed = maphash.String(seed, "low"), maphash.String(seed, "high")
)

// shortKey is the most bytes that a digest holds.
const shortKey = 2 * WordSize

// A digest is a short key, padded with zeros, or the hash of a longer one. Hashing and comparing it take no call.
type digest struct{ low, high uint64 }

// digestOf reads a short key in two pieces that may overlap.
func digestOf(key string) digest {
	b := unsafe.Slice(unsafe.StringData(key), len(key))
	switch n := uint(len(b)); {
	case n > shortKey:
		return digest{low: maphash.String(seed, key)}
	case n > 8:
		return digest{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n-8:]) >> (8 * (16 - n) % 64)}
	case n >= 4:
		return digest{low: uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<(8*(n-4)%64)}
	case n > 0:
		return digest{low: uint64(b[0]) | uint64(b[n/2])<<(8*(n/2)) | uint64(b[n-1])<<(8*(n-1))}
	}
	return digest{}
}

func (d digest) hash(salt uint64) uint32 {
	return uint32(mix(mix(d.low^lowSeed, d.high^highSeed), salt^lowSeed))
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

func (x *index) bytes() int64 { return int64(len(x.slots)) * int64(unsafe.Sizeof(slot{})) }

func (a *Arena) addToIndex(hash uint32, member Ref) {
	x := &a.index
	x.used++
	if 8*x.used > 5*len(x.slots) {
		x.resize(max(2*len(x.slots), fewestSlots))
		a.Grown = true
	}
	x.place(slot{hash, member})
}

func (x *index) place(s slot) {
	mask := uint32(len(x.slots) - 1)
	i := s.hash & mask
	for x.slots[i].member != 0 {
		i = (i + 1) & mask
	}
	x.slots[i] = s
}

// remove moves later slots back into the gap, so it leaves no tombstone.
func (x *index) remove(hash uint32, member Ref) {
	slots := x.slots
	mask := uint32(len(slots) - 1)
	gap := hash & mask
	for slots[gap].member != member {
		gap = (gap + 1) & mask
	}
	for i := (gap + 1) & mask; slots[i].member != 0; i = (i + 1) & mask {
		fromHome := (i - slots[i].hash) & mask
		if fromHome >= (i-gap)&mask {
			slots[gap] = slots[i]
			gap = i
		}
	}
	slots[gap] = slot{}
	x.used--
}

func (x *index) resize(size int) {
	old := x.slots
	x.slots = make([]slot, size)
	for _, s := range old {
		if s.member != 0 {
			x.place(s)
		}
	}
}

// guess returns the first member with a hash, or zero.
func (x *index) guess(hash uint32) Ref {
	if x.used == 0 {
		return 0
	}
	mask := uint32(len(x.slots) - 1)
	i := hash & mask
	for x.slots[i].member != 0 && x.slots[i].hash != hash {
		i = (i + 1) & mask
	}
	return x.slots[i].member
}
