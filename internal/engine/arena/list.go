package arena

import "iter"

// List is some records in an order. It lies in a record, and so do its members' Links.
type List struct {
	First, Last Ref
	Len         int32
}

// Links are a record's neighbours in one list. The first member's prev is stale, which saves a visit to it.
type Links struct{ prev, next Ref }

// Linkage says where the members of a list have their Links.
type Linkage Part[Links]

// ReserveLinks makes room for a record to be a member of one more list.
func ReserveLinks(l *Layout) Linkage { return Linkage(Reserve[Links](l)) }

func (k Linkage) of(a *Arena, member Ref) *Links { return Part[Links](k).Of(a, member) }

// Push adds a member at the end.
func (k Linkage) Push(a *Arena, l *List, member Ref) {
	*k.of(a, member) = Links{prev: l.Last}
	if l.Last == 0 {
		l.First = member
	} else {
		k.of(a, l.Last).next = member
	}
	l.Last = member
	l.Len++
}

// Remove takes a member out. Its Next stays as it is.
func (k Linkage) Remove(a *Arena, l *List, member Ref) {
	links := *k.of(a, member)
	l.Len--
	switch {
	case l.Len == 0:
		*l = List{}
	case member == l.First:
		l.First = links.next
	case member == l.Last:
		l.Last = links.prev
		k.of(a, links.prev).next = 0
	default:
		k.of(a, links.prev).next = links.next
		k.of(a, links.next).prev = links.prev
	}
}

// Replace puts another member in the place of one.
func (k Linkage) Replace(a *Arena, l *List, member, other Ref) {
	links := *k.of(a, member)
	*k.of(a, other) = links
	if member == l.First {
		l.First = other
	} else {
		k.of(a, links.prev).next = other
	}
	if member == l.Last {
		l.Last = other
	} else {
		k.of(a, links.next).prev = other
	}
}

// Next returns the member after one, or zero.
func (k Linkage) Next(a *Arena, member Ref) Ref { return k.of(a, member).next }

// Previous returns the member before one, or zero.
func (k Linkage) Previous(a *Arena, l *List, member Ref) Ref {
	if member == l.First {
		return 0
	}
	return k.of(a, member).prev
}

// All visits the members in order. The one at hand may be removed meanwhile.
func (k Linkage) All(a *Arena, l *List) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for member := l.First; member != 0; {
			next := k.Next(a, member)
			if !yield(member) {
				return
			}
			member = next
		}
	}
}

// Ring is a record's place in a circular list, from which it can be taken without knowing the list.
// A member is named by the Ref of its Ring, which must therefore begin a word.
type Ring struct {
	_          [0]uint64
	prev, next Ref
}

// The methods below take records that begin with a Ring.

// StartRing makes a ring of one.
func (a *Arena) StartRing(ring Record) { *As[Ring](ring) = Ring{prev: ring.Ref, next: ring.Ref} }

func (a *Arena) ring(ref Ref) *Ring { return (*Ring)(a.Address(ref)) }

// After returns the next in the ring.
func (a *Arena) After(ring Record) Record { return a.At(As[Ring](ring).next) }

// Shift takes out the member that comes after another, and returns the one that does so from now on.
func (a *Arena) Shift(before, member Record) Record {
	next := a.After(member)
	As[Ring](before).next = next.Ref
	As[Ring](next).prev = before.Ref
	*As[Ring](member) = Ring{}
	return next
}

// JoinRing puts a member in front of another.
func (a *Arena) JoinRing(member, before Record) {
	other := As[Ring](before)
	*As[Ring](member) = Ring{prev: other.prev, next: before.Ref}
	a.ring(other.prev).next = member.Ref
	other.prev = member.Ref
}

// LeaveRing does nothing if the member is in no ring.
func (a *Arena) LeaveRing(member Record) {
	own := As[Ring](member)
	if own.next == 0 {
		return
	}
	a.ring(own.prev).next = own.next
	a.ring(own.next).prev = own.prev
	*own = Ring{}
}
