package arena

import "unsafe"

// Layout hands out the parts of one kind of record. It must be complete before the first such record is made.
type Layout struct {
	// The parts lie between these offsets, one of which is zero.
	from, to int
	words    int
	// tail is how many bytes usually follow the parts.
	tail               int
	leads              []lead
	backward, isMember bool
}

// BackwardLayout lays the parts out in front of the record's Ref. About so many bytes follow that.
func BackwardLayout(tail int) Layout { return Layout{tail: tail, backward: true} }

// Words is the size of the record.
func (l *Layout) Words() int { return l.words }

// Reserve makes room for some bytes, and returns their offset.
func (l *Layout) Reserve(size, alignment int) (offset int) {
	roundUp := func(n int) int { return (n + alignment - 1) / alignment * alignment }
	if l.backward {
		offset = -roundUp(size - l.from)
		l.from = offset
	} else {
		offset = roundUp(l.to)
		l.to = offset + size
	}
	l.words = Words(l.to - l.from)
	return offset
}

// Part is the offset of a T in a record. T must hold no pointer.
type Part[T any] int32

// Reserve makes room for a T.
func Reserve[T any](l *Layout) Part[T] {
	var value T
	return Part[T](l.Reserve(int(unsafe.Sizeof(value)), int(unsafe.Alignof(value))))
}

// In returns the part of a record.
func (p Part[T]) In(r Record) *T { return (*T)(unsafe.Add(r.addr, p)) }

// Of is In for a Ref.
func (p Part[T]) Of(a *Arena, ref Ref) *T { return (*T)(unsafe.Add(a.Address(ref), p)) }

// As returns a record that begins with a T.
func As[T any](r Record) *T { return (*T)(r.addr) }

// WordsOf is the size of a record that is one T.
func WordsOf[T any]() int {
	var value T
	return Words(int(unsafe.Sizeof(value)))
}

// Items returns the array that lies in a record from an offset on.
func Items[T any](r Record, offset, count int) []T {
	if count == 0 {
		return nil // a pointer to the end of a record might lie outside its slab
	}
	return unsafe.Slice((*T)(unsafe.Add(r.addr, offset)), count)
}

// One returns a part as a slice of one item.
func One[T any](item *T) []T { return unsafe.Slice(item, 1) }

// ReserveItems makes room for an array, and returns its offset.
func ReserveItems[T any](l *Layout, count int) (offset int) {
	var item T
	return l.Reserve(count*int(unsafe.Sizeof(item)), int(unsafe.Alignof(item)))
}
