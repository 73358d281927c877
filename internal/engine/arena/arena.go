// Package arena is the memory in which a unit keeps its state: records without pointers, named by 32-bit numbers.
// The garbage collector never looks into it, and a record that is freed is used again at once.
package arena

import (
	"math/bits"
	"unsafe"
)

// Ref names a record. It is the number of the record's first word, and zero names none.
type Ref uint32

// Reserved is how many of the lowest Refs name no record, so that a caller can give them a meaning.
const Reserved = 2

// MaxBytes is the most that an arena should hold. It is half of what Refs can name, which leaves time to notice.
const MaxBytes = 16 << 30

// WordSize is the unit of a record's size, and its alignment.
const WordSize = 8

const (
	pageBits  = 16
	pageWords = 1 << pageBits

	// A slab is one allocation from Go. The first is small, since a process may have many thousands of arenas.
	smallestSlab = 64
	largestSlab  = 8 * pageWords

	// Larger records are rounded up to a power of two.
	exactSizes = 64
)

// Record is a Ref together with its address, which never changes.
type Record struct {
	addr unsafe.Pointer
	Ref  Ref
}

// Exists is false for the zero Record.
func (r Record) Exists() bool { return r.Ref != 0 }

// Inner returns the part of the record from an offset on, which must be a whole number of words.
func (r Record) Inner(offset int) Record {
	return Record{unsafe.Add(r.addr, offset), r.Ref + Ref(offset/WordSize)}
}

// Arena hands out records. Its zero value is empty.
type Arena struct {
	// Items is the caller's count of what it keeps.
	Items int
	// Grown is set whenever Bytes has risen. The caller clears it.
	Grown bool

	pages     []unsafe.Pointer
	slabs     []extent // by page
	next, end Ref      // what is left of the newest slab
	free      []Ref    // by size class: a list through each record's first word
	freed     []extent
	used      int // words
	reserved  int

	// removals counts those from the index, less those that a Fetcher has prepared. So it prepares about as many as happen.
	removals int

	index index
	boxes boxes
}

type extent struct {
	ref   Ref
	words uint32
}

// Address returns where a record lies.
func (a *Arena) Address(ref Ref) unsafe.Pointer {
	return unsafe.Add(a.pages[ref>>pageBits], uintptr(ref%pageWords)*WordSize)
}

// At returns the record with a Ref that is not zero.
func (a *Arena) At(ref Ref) Record { return Record{a.Address(ref), ref} }

// Words returns how many words hold some bytes.
func Words(bytes int) int { return int(uint(bytes+WordSize-1) / WordSize) }

func sizeClass(words int) (class, rounded int) {
	if words <= exactSizes {
		return words, words
	}
	power := bits.Len(uint(words - 1))
	return exactSizes + power, 1 << power
}

// New returns a record of zeros, of at least one word.
func (a *Arena) New(words int) Record {
	class, words := sizeClass(words)
	a.used += words
	if class >= len(a.free) || a.free[class] == 0 {
		return a.carve(words)
	}
	r := a.At(a.free[class])
	a.free[class] = *(*Ref)(r.addr)
	clear(unsafe.Slice((*uint64)(r.addr), words))
	return r
}

func (a *Arena) carve(words int) Record {
	if words > int(a.end-a.next) {
		size := min(max(a.reserved/4, smallestSlab), largestSlab)
		if words > size/2 {
			first, _ := a.addSlab(words)
			return a.At(first)
		}
		a.next, a.end = a.addSlab(size)
	}
	r := a.At(a.next)
	a.next += Ref(words)
	return r
}

func (a *Arena) addSlab(words int) (first, end Ref) {
	first = Ref(len(a.pages) * pageWords)
	skipped := 0
	if first == 0 {
		skipped = Reserved
	}
	slab := make([]uint64, skipped+words)
	for start := 0; start < len(slab); start += pageWords {
		a.pages = append(a.pages, unsafe.Pointer(&slab[start]))
		a.slabs = append(a.slabs, extent{first, uint32(len(slab))})
	}
	a.reserved += len(slab)
	a.Grown = true
	return first + Ref(skipped), first + Ref(len(slab))
}

// Free gives a record up. It stays as it is until Sweep, so work that is under way may still read it.
func (a *Arena) Free(ref Ref, words int) { a.freed = append(a.freed, extent{ref, uint32(words)}) }

// FreeNow is Free for a record that nothing will read any more.
func (a *Arena) FreeNow(ref Ref, words int) {
	class, words := sizeClass(words)
	for class >= len(a.free) {
		a.free = append(a.free, 0)
	}
	*(*Ref)(a.Address(ref)) = a.free[class]
	a.free[class] = ref
	a.used -= words
}

// HasFreed reports whether Sweep has anything to do.
func (a *Arena) HasFreed() bool { return len(a.freed) > 0 }

// Sweep lets the records that have been freed be used again.
func (a *Arena) Sweep() {
	for _, e := range a.freed {
		a.FreeNow(e.ref, int(e.words))
	}
	a.freed = a.freed[:0]
}

// Bytes is the memory that the arena has taken, with that of its index and its boxes.
func (a *Arena) Bytes() int64 { return int64(a.reserved)*WordSize + a.index.bytes() + a.boxes.bytes }

// Used is the bytes of the records that have not been freed.
func (a *Arena) Used() int64 { return int64(a.used) * WordSize }

// Sparse reports whether so much is free that the rest is worth moving to a new arena.
func (a *Arena) Sparse() bool { return a.reserved > 4*a.used+2*pageWords }
