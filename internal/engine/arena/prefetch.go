package arena

import "unsafe"

// A record that is not in the cache takes as long to read as a whole event takes to handle.
// What is in this file only asks the processor to fetch memory early. It changes nothing.

// Prefetch asks for the first words of a record.
func (a *Arena) Prefetch(ref Ref, words int) { prefetch(a.Address(ref), 0, words*WordSize) }

// Leads notes that a part begins with the Ref of a record, or with zero, and that most events go on to that record.
func (l *Layout) Leads(offset int) { l.leads = append(l.leads, Part[Ref](offset)) }

// A Forecast is a search that is going to be made. Its member is fetched in three stages, each of which needs the one before.
type Forecast struct {
	arena  *Arena
	family *Family
	parent Ref
	hash   uint32
}

// Forecast is the first stage, which fetches the key's place in the index. It reports false for a family that needs none.
func (f *Family) Forecast(a *Arena, parent Record, key string) (Forecast, bool) {
	if f.single || !f.members.In(parent).hashed {
		return Forecast{}, false
	}
	hash := f.hash(parent, key)
	prefetch(unsafe.Pointer(&a.index.slots[hash&uint32(len(a.index.slots)-1)]), 0, 1)
	return Forecast{a, f, parent.Ref, hash}, true
}

// FetchMember is the second stage.
func (f *Forecast) FetchMember() {
	const usualKey = 2 // words
	if member := f.member(); member != 0 {
		f.arena.Prefetch(member, f.family.Layout.Words()+usualKey)
	}
}

// FetchLeads is the third stage.
func (f *Forecast) FetchLeads() {
	if f.arena == nil || f.family.Layout.leads == nil {
		return
	}
	const front, usualRecord = 8, 56 // bytes; a row has its links in front
	member := f.member()
	if member == 0 {
		return
	}
	if e := As[entry](f.arena.At(member)); e.parent != f.parent || e.family != f.family.members {
		return // another family's, with the same hash
	}
	for _, lead := range f.family.Layout.leads {
		if next := *lead.Of(f.arena, member); next >= Reserved {
			prefetch(f.arena.Address(next), -front, usualRecord)
		}
	}
}

// member returns the first with the hash, or zero.
func (f *Forecast) member() Ref {
	if f.arena == nil || f.arena.index.used == 0 {
		return 0
	}
	slots := f.arena.index.slots
	mask := uint32(len(slots) - 1)
	i := f.hash & mask
	for slots[i].member != 0 && slots[i].hash != f.hash {
		i = (i + 1) & mask
	}
	return slots[i].member
}
