package arena

// Box names a Go value that a record needs and cannot hold, such as an array or a user's aggregate. Zero is empty.
type Box[T any] uint32

type boxes struct {
	values []any
	free   []uint32
	bytes  int64
}

// boxBytes is what a box takes besides that which its value refers to.
const boxBytes = 64

// Get returns the value, or nil if the box is empty.
func (b Box[T]) Get(a *Arena) *T {
	if b == 0 {
		return nil
	}
	return a.boxes.values[b-1].(*T)
}

// Open returns the value. An empty box gets a new one.
func (b *Box[T]) Open(a *Arena) *T {
	if *b == 0 {
		*b = Box[T](a.boxes.add(new(T)))
		a.Charge(boxBytes)
	}
	return b.Get(a)
}

func (b *boxes) add(value any) uint32 {
	last := len(b.free) - 1
	if last < 0 {
		b.values = append(b.values, value)
		return uint32(len(b.values))
	}
	number := b.free[last]
	b.free = b.free[:last]
	b.values[number-1] = value
	return number
}

// Clear lets go of the value, if there is one.
func (b *Box[T]) Clear(a *Arena) {
	if *b == 0 {
		return
	}
	a.boxes.values[*b-1] = nil
	a.boxes.free = append(a.boxes.free, uint32(*b))
	a.Charge(-boxBytes)
	*b = 0
}

// Charge counts bytes that boxed values have come to refer to, or no longer do.
func (a *Arena) Charge(bytes int64) {
	a.boxes.bytes += bytes
	a.Grown = a.Grown || bytes > 0
}
