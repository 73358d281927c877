package arena

import "unsafe"

// Vector is a growing array of items without pointers. It lies in a record, and its items in another.
type Vector[T any] struct {
	items            Ref
	start, end, room int32
}

// leastBytes is the room that a first Push makes.
const leastBytes = 2 * WordSize

func wordsFor[T any](count int32) int {
	var item T
	return Words(int(count) * int(unsafe.Sizeof(item)))
}

// Len counts the items.
func (v *Vector[T]) Len() int { return int(v.end - v.start) }

// Items is valid until the vector changes.
func (v *Vector[T]) Items(a *Arena) []T {
	if v.room == 0 {
		return nil
	}
	return unsafe.Slice((*T)(a.Address(v.items)), v.end)[v.start:]
}

// Push adds an item at the end.
func (v *Vector[T]) Push(a *Arena, item T) {
	if v.end == v.room {
		v.move(a, max(2*int32(v.Len()), int32(leastBytes/unsafe.Sizeof(item)), 2))
	}
	*(*T)(unsafe.Add(a.Address(v.items), uintptr(v.end)*unsafe.Sizeof(item))) = item
	v.end++
}

func (v *Vector[T]) move(a *Arena, room int32) {
	if v.room == 0 {
		*v = Vector[T]{items: a.New(wordsFor[T](room)).Ref, room: room}
		return
	}
	items := v.Items(a)
	v.Clear(a)
	v.items = a.New(wordsFor[T](room)).Ref
	v.room = room
	v.end = int32(len(items))
	copy(v.Items(a), items)
}

// Set replaces the items with others, which must lie elsewhere.
func (v *Vector[T]) Set(a *Arena, items []T) {
	count := int32(len(items))
	if count > v.room || 4*count < v.room {
		v.Clear(a)
		if count == 0 {
			return
		}
		v.move(a, count)
	}
	v.start = 0
	v.end = count
	copy(v.Items(a), items)
}

// Delete removes the items from i up to j, in constant time if they are at either end.
func (v *Vector[T]) Delete(a *Arena, i, j int) {
	switch {
	case j-i == v.Len():
		v.Clear(a)
	case i == 0:
		v.start += int32(j)
	default:
		items := v.Items(a)
		copy(items[i:], items[j:])
		v.end -= int32(j - i)
	}
}

// Clear frees the items.
func (v *Vector[T]) Clear(a *Arena) {
	if v.room > 0 {
		a.Free(v.items, wordsFor[T](v.room))
	}
	*v = Vector[T]{}
}
