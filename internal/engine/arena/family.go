package arena

import (
	"iter"
	"unsafe"
)

// A Family is the records that a parent record has for its keys, oldest first. It is the one keyed index:
// keys of a statement, groups, partitions, buckets, rows of a table and distinct values are all families.
//
// If a parent can have only one key, the family is single. Its member is then the parent itself, and costs no lookup.
type Family struct {
	// Layout is that of a member.
	Layout *Layout

	members Part[members]
	single  bool
	present Part[bool] // of a single family
	items   int
}

type members struct {
	List
	hashed bool
}

// entry begins each member. Its key follows in the words after the member's last part, padded with zeros.
type entry struct {
	Links
	parent  Ref
	family  Part[members]
	hash    uint32
	keySize uint32
}

// siblings links the members of a family.
const siblings Linkage = 0

// few is how many members are searched one by one. That is quicker than a visit to the index, which is seldom in the cache.
const few = 4

// recentRemovals is how many are remembered.
const recentRemovals = 16

// MemberLayout returns the layout of a member that has no parts yet.
func MemberLayout() *Layout {
	l := &Layout{tail: shortKey, isMember: true}
	Reserve[entry](l)
	return l
}

// NewFamily returns a family of which each member counts as so many of the arena's Items.
func NewFamily(parent *Layout, items int) *Family {
	return &Family{Layout: MemberLayout(), members: Reserve[members](parent), items: items}
}

// NewSingle returns a family that takes any key for the same. The parts of a member must be zero again when it is removed.
func NewSingle(parent *Layout) *Family {
	return &Family{Layout: parent, single: true, present: Reserve[bool](parent)}
}

// Single reports whether keys make no difference.
func (f *Family) Single() bool { return f.single }

// Len counts a parent's members.
func (f *Family) Len(parent Record) int {
	switch {
	case !f.single:
		return int(f.members.In(parent).Len)
	case *f.present.In(parent):
		return 1
	}
	return 0
}

// Find returns the member with a key, or the zero Record.
func (f *Family) Find(a *Arena, parent Record, key string) Record {
	switch {
	case !f.single:
		member, _ := f.Search(a, parent, key)
		return member
	case *f.present.In(parent):
		return parent
	}
	return Record{}
}

// Ensure returns the member with a key, and adds it if there is none.
func (f *Family) Ensure(a *Arena, parent Record, key string) (member Record, added bool) {
	if f.single {
		return parent, f.EnsureSingle(parent)
	}
	member, hash := f.Search(a, parent, key)
	if member.Exists() {
		return member, false
	}
	return f.Add(a, parent, key, hash), true
}

// EnsureSingle is Ensure for a single family, and takes no call.
func (f *Family) EnsureSingle(parent Record) (added bool) {
	present := f.present.In(parent)
	added = !*present
	*present = true
	return added
}

// Search is Find for a family that is not single. It also returns what Add needs.
func (f *Family) Search(a *Arena, parent Record, key string) (member Record, hash uint32) {
	if all := f.members.In(parent); !all.hashed {
		return f.scan(a, all.First, key), 0
	}
	wanted := digestOf(key)
	hash = wanted.hash(f.salt(parent, key))
	slots := a.index.slots
	mask := uint32(len(slots) - 1)
	for i := hash & mask; slots[i].member != 0; i = (i + 1) & mask {
		if slots[i].hash != hash {
			continue
		}
		member = a.At(slots[i].member)
		e := As[entry](member)
		isOwn := e.parent == parent.Ref && e.family == f.members
		if isOwn && f.mayHave(member, len(key), wanted) && (len(key) <= shortKey || f.keyOf(member) == key) {
			return member, hash
		}
	}
	return Record{}, hash
}

func (f *Family) scan(a *Arena, first Ref, key string) (member Record) {
	for ref := first; ref != 0; ref = As[entry](member).next {
		member = a.At(ref)
		if f.keyOf(member) == key {
			return member
		}
	}
	return Record{}
}

// mayHave compares the size of a member's key and, if that is short, the key.
func (f *Family) mayHave(member Record, size int, wanted digest) bool {
	own := (*digest)(f.keyAt(member))
	return int(As[entry](member).keySize) == size && (size > shortKey || *own == wanted)
}

func (f *Family) keyAt(member Record) unsafe.Pointer {
	return unsafe.Add(member.addr, f.Layout.words*WordSize)
}

func (f *Family) salt(parent Record, key string) uint64 {
	return uint64(parent.Ref)<<32 + uint64(f.members)<<8 + uint64(len(key))
}

func (f *Family) hash(parent Record, key string) uint32 {
	return digestOf(key).hash(f.salt(parent, key))
}

func (f *Family) words(keySize int) int { return f.Layout.words + Words(max(keySize, shortKey)) }

// Add follows a Search that has found nothing.
func (f *Family) Add(a *Arena, parent Record, key string, hash uint32) Record {
	member := a.New(f.words(len(key)))
	*As[entry](member) = entry{parent: parent.Ref, family: f.members, hash: hash, keySize: uint32(len(key))}
	copy(unsafe.Slice((*byte)(f.keyAt(member)), len(key)), key)
	a.Items += f.items
	all := f.members.In(parent)
	siblings.Push(a, &all.List, member.Ref)
	switch {
	case all.hashed:
		a.addToIndex(hash, member.Ref)
	case all.Len > few:
		f.hashAll(a, parent)
	}
	return member
}

func (f *Family) hashAll(a *Arena, parent Record) {
	f.members.In(parent).hashed = true
	for member := range f.All(a, parent) {
		e := As[entry](member)
		e.hash = f.hash(parent, f.keyOf(member))
		a.addToIndex(e.hash, member.Ref)
	}
}

// Remove frees a member.
func (f *Family) Remove(a *Arena, member Record) {
	if f.single {
		*f.present.In(member) = false
		return
	}
	e := As[entry](member)
	all := f.members.Of(a, e.parent)
	siblings.Remove(a, &all.List, member.Ref)
	if all.hashed {
		a.index.remove(e.hash, member.Ref)
		all.hashed = all.Len > 0
		a.removals = min(a.removals+1, recentRemovals)
	}
	a.Items -= f.items
	a.Free(member.Ref, f.words(int(e.keySize)))
}

// Key returns a member's key, which is valid as long as the member is. That of a single family is empty.
func (f *Family) Key(member Record) string {
	if f.single {
		return ""
	}
	return f.keyOf(member)
}

func (f *Family) keyOf(member Record) string {
	return unsafe.String((*byte)(f.keyAt(member)), As[entry](member).keySize)
}

// Parent returns the record that a member belongs to.
func (f *Family) Parent(a *Arena, member Record) Record {
	if f.single {
		return member
	}
	return a.At(ParentOf(member))
}

// ParentOf is Parent for a family that is not single.
func ParentOf(member Record) Ref { return As[entry](member).parent }

// First returns a parent's oldest member, or zero.
func (f *Family) First(parent Record) Ref {
	switch {
	case !f.single:
		return f.members.In(parent).First
	case *f.present.In(parent):
		return parent.Ref
	}
	return 0
}

// Next returns the member after one, or zero.
func (f *Family) Next(member Record) Ref {
	if f.single {
		return 0
	}
	return As[entry](member).next
}

// All visits a parent's members, oldest first. The one at hand may be removed meanwhile.
func (f *Family) All(a *Arena, parent Record) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for ref := f.First(parent); ref != 0; {
			member := a.At(ref)
			ref = f.Next(member)
			if !yield(member) {
				return
			}
		}
	}
}

// MoveToEnd makes a member of a family that is not single the newest.
func (f *Family) MoveToEnd(a *Arena, member Record) {
	all := f.members.Of(a, ParentOf(member))
	siblings.Remove(a, &all.List, member.Ref)
	siblings.Push(a, &all.List, member.Ref)
}
