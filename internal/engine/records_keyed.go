package engine

import "math/bits"

// keyedPool is a pool whose records are found by their keys. Its index takes about six bytes for a record,
// a third of what a hashIndex does, so that far more of it stays in the processor's cache.
type keyedPool struct {
	pool
	key column
	// A slot has a record's number plus firstRecord in its low numberBits, and above those a part of the key's hash.
	slots      []uint32
	numberBits uint8
	filled     int // slots that are not empty
}

// What the low bits of a slot hold.
const (
	emptySlot = iota
	vacatedSlot
	firstRecord
)

func (p *keyedPool) home(hash uint32) int { return int(uint64(hash<<1) * uint64(len(p.slots)) >> 32) }

func (p *keyedPool) after(i int) int {
	if i+1 == len(p.slots) {
		return 0
	}
	return i + 1
}

func (p *keyedPool) slotFor(hash, record uint32) uint32 {
	return hash<<p.numberBits | (record + firstRecord)
}

// holds reports whether a record is taken. A key's first byte is a tag, which is never zero.
func (p *keyedPool) holds(record uint32) bool { return p.at(record)[p.key.offset] != 0 }

func (p *keyedPool) find(key recordKey) (record uint32, found bool) {
	if p.taken == 0 {
		return 0, false
	}
	hash := key.hash()
	mark, numbers := hash<<p.numberBits, uint32(1)<<p.numberBits
	for i := p.home(hash); p.slots[i] != emptySlot; i = p.after(i) {
		if number := p.slots[i] ^ mark; number < numbers && number >= firstRecord && p.hasKey(number-firstRecord, p.key, key) {
			return number - firstRecord, true
		}
	}
	return 0, false
}

// add takes a record for a key that has none.
func (p *keyedPool) add(key recordKey, text *textArena) (record uint32) {
	record = p.take()
	if p.putKey(record, p.key, key, text); 5*(p.filled+1) > 4*len(p.slots) {
		p.reindex()
	} else {
		p.index(key.hash(), record)
	}
	return record
}

func (p *keyedPool) index(hash, record uint32) {
	i := p.home(hash)
	for p.slots[i] > vacatedSlot {
		i = p.after(i)
	}
	if p.slots[i] == emptySlot {
		p.filled++
	}
	p.slots[i] = p.slotFor(hash, record)
}

// reindex drops the vacated slots, and makes room for as many records as the pool has, and a quarter more.
func (p *keyedPool) reindex() {
	if size := 4 + p.len()*8/5; size > len(p.slots) {
		p.slots, p.numberBits = make([]uint32, size), uint8(bits.Len(uint(size+firstRecord)))
	}
	clear(p.slots)
	p.filled = 0
	for record := range uint32(p.len()) {
		if p.holds(record) {
			p.index(p.hashOfKey(record, p.key), record)
		}
	}
}

func (p *keyedPool) remove(record uint32) {
	hash := p.hashOfKey(record, p.key)
	i := p.home(hash)
	for p.slots[i] != p.slotFor(hash, record) {
		i = p.after(i)
	}
	if p.slots[i] = vacatedSlot; p.slots[p.after(i)] == emptySlot {
		p.slots[i], p.filled = emptySlot, p.filled-1
	}
	p.giveBack(record)
}
