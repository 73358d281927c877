package arena

import "unsafe"

// A record that is not in the cache takes as long to read as a whole event takes to handle.
// What is in this file only asks the processor to fetch memory early. It changes nothing.

// A lead is a part that begins with the Ref of a record, or with zero.
type lead struct {
	part   Part[Ref]
	to     *Layout
	goesOn bool
}

// Leads notes that most work on a record also needs the one that a part names.
func (l *Layout) Leads(offset int, to *Layout) {
	l.leads = append(l.leads, lead{Part[Ref](offset), to, false})
}

// LeadsOn is Leads for work that also needs what that other record leads to. Such leads must form no cycle.
func (l *Layout) LeadsOn(offset int, to *Layout) {
	l.leads = append(l.leads, lead{Part[Ref](offset), to, true})
}

// LeadsToFirst is Leads for the oldest member of a family whose parent lies at an offset.
func (l *Layout) LeadsToFirst(offset int, f *Family) { l.Leads(offset+int(f.members), f.Layout) }

// These stand for the layout of any record, if only a few words are needed: the first ones, or the one in front.
var (
	Few   = &Layout{tail: 3 * WordSize}
	Front = &Layout{from: -WordSize}

	oneWord = &Layout{tail: WordSize}
	// neighbours leads from a member to those before and after it.
	neighbours = &Layout{leads: []lead{{part: 0, to: oneWord}, {part: Part[Ref](unsafe.Offsetof(Links{}.next)), to: oneWord}}}
)

// StepsPerRound is how many steps of a Fetcher a record has to arrive in.
const StepsPerRound = 4

// A Fetcher fetches records in one round, and those that they lead to in the next. It asks for all of a round
// together, so that the processor translates their addresses side by side. It drops what it has no room for.
//
// A record may have been freed meanwhile, so a Fetcher trusts nothing that it reads.
type Fetcher struct {
	// Removes is set if the work often removes the members that leads name.
	Removes bool

	steps uint

	// wanted is what the next round asks for.
	wanted      [256]span
	wantedCount uint8
	// awaited is a ring. Those from first up to asked are on their way, and the rest is among the wanted.
	awaited           [256]arrival
	first, asked, end uint8
}

// A span is some memory, which need not be valid.
type span struct{ from, to uintptr }

// An arrival is a record or, if that is nil, the place of a hash in the index.
type arrival struct {
	arena  *Arena
	layout *Layout
	record unsafe.Pointer
	hash   uint32
}

func (f *Fetcher) want(address uintptr, l *Layout) {
	f.wanted[f.wantedCount] = span{address + uintptr(l.from), address + uintptr(l.to+l.tail)}
	f.wantedCount++
}

func (f *Fetcher) await(next arrival) {
	if f.end+1 != f.first {
		f.awaited[f.end] = next
		f.end++
	}
}

// Member fetches the member of a family that has a key.
func (f *Fetcher) Member(a *Arena, family *Family, parent Record, key string) {
	if family.single || !family.members.In(parent).hashed {
		return
	}
	hash := digestOf(key).hash(family.salt(parent, key))
	f.slot(a, hash)
	f.await(arrival{arena: a, layout: family.Layout, hash: hash})
}

func (f *Fetcher) slot(a *Arena, hash uint32) {
	f.want(uintptr(unsafe.Pointer(&a.index.slots[hash&uint32(len(a.index.slots)-1)])), oneWord)
}

// leaving fetches a member, and then what removing it touches.
func (f *Fetcher) leaving(a *Arena, member Ref, l *Layout) {
	if a.has(member, l) {
		f.want(uintptr(a.Address(member)), l)
		f.await(arrival{arena: a, layout: neighbours, record: a.Address(member)})
	}
}

// Record fetches one that has a layout, and what it leads to.
func (f *Fetcher) Record(a *Arena, ref Ref, l *Layout) {
	if !a.has(ref, l) {
		return
	}
	record := a.Address(ref)
	f.want(uintptr(record), l)
	if l.leads != nil {
		f.await(arrival{arena: a, layout: l, record: record})
	}
}

// AtOnce fetches the first word of a record without waiting for a round.
func AtOnce(r Record) { prefetch([]span{{uintptr(r.addr), uintptr(r.addr) + WordSize}}) }

// has reports whether a record with a layout could lie at any number.
func (a *Arena) has(ref Ref, l *Layout) bool {
	page := int(ref >> pageBits)
	if ref < Reserved || page >= len(a.slabs) {
		return false
	}
	at := int(ref-a.slabs[page].ref) * WordSize
	return at+l.from >= 0 && at+l.to < int(a.slabs[page].words)*WordSize
}

// Step lets time pass. Call it once for each piece of work.
func (f *Fetcher) Step() {
	f.steps++
	if f.steps%StepsPerRound == 0 {
		f.round()
	}
}

func (f *Fetcher) round() {
	for ; f.first != f.asked; f.first++ {
		arrived := &f.awaited[f.first]
		a := arrived.arena
		if arrived.record == nil {
			f.Record(a, a.index.guess(arrived.hash), arrived.layout)
			continue
		}
		if arrived.layout == neighbours && a.index.used > 0 {
			f.slot(a, (*entry)(arrived.record).hash)
		}
		for _, lead := range arrived.layout.leads {
			switch next := *(*Ref)(unsafe.Add(arrived.record, lead.part)); {
			case next < Reserved || int(next>>pageBits) >= len(a.pages):
			case lead.goesOn:
				f.Record(a, next, lead.to)
			case f.Removes && lead.to.isMember && a.removals > 0:
				a.removals--
				f.leaving(a, next, lead.to)
			default:
				f.want(uintptr(a.pages[next>>pageBits])+uintptr(next%pageWords)*WordSize, lead.to)
			}
		}
		arrived.record = nil // or it would keep a slab of an arena that is gone
	}
	if f.wantedCount > 0 {
		prefetch(f.wanted[:f.wantedCount])
	}
	f.wantedCount = 0
	f.asked = f.end
}
