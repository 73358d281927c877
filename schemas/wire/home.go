package wire

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/event"
)

// The entries of homes are so short that Avro's framing would double them.

// A Slot is a short hash of a key. Keys with one slot share a home.
type Slot uint32

// A slot has so many bits, and takes so many bytes.
const (
	SlotBits  = 24
	SlotBytes = SlotBits / 8
)

// SlotOf returns that of a key. Stored state depends on it.
func SlotOf(key event.Value) Slot {
	var room [64]byte
	return SlotOfKey(event.AppendKey(room[:0], key))
}

// SlotOfKey is SlotOf for what event.AppendKey gives.
func SlotOfKey(key []byte) Slot { return Slot(xxhash.Sum64(key) >> (64 - SlotBits)) }

// AppendClaim appends the entry with which a site asks for a slot.
func AppendClaim(b []byte, slot Slot) []byte {
	return append(b, byte(slot), byte(slot>>8), byte(slot>>16))
}

// DecodeClaim is the reverse of AppendClaim.
func DecodeClaim(data []byte) (Slot, error) {
	if len(data) != SlotBytes {
		return 0, ErrDamaged
	}
	return Slot(data[0]) | Slot(data[1])<<8 | Slot(data[2])<<16, nil
}

// A Referral tells a site which home has a slot that it has claimed. A claim that is granted gets no answer.
// If Gone is set, it has no slot, and says that the home is lost.
type Referral struct {
	Home int
	Slot Slot
	Gone bool
	// Stray is set if the slot is to move to the site that has claimed it.
	Stray bool
}

// Append appends the referral's entry.
func (r Referral) Append(b []byte) []byte {
	head := uint64(r.Home) << 1
	if r.Stray {
		head++
	}
	b = binary.AppendUvarint(b, head)
	if r.Gone {
		return b
	}
	return AppendClaim(b, r.Slot)
}

// DecodeReferral reads one of a domain that has so many homes.
func DecodeReferral(data []byte, homes int) (r Referral, err error) {
	head, size := binary.Uvarint(data)
	if size <= 0 || head>>1 >= uint64(homes) {
		return r, ErrDamaged
	}
	r = Referral{Home: int(head >> 1), Gone: size == len(data), Stray: head&1 != 0}
	if !r.Gone {
		r.Slot, err = DecodeClaim(data[size:])
	}
	return r, err
}

// Takers have a bit for each reader of a channel. They come before a row that is sent to a home,
// and say which units have its key there.
type Takers []byte

// NewTakers returns none of so many readers.
func NewTakers(readers int) Takers { return make(Takers, (readers+7)/8) }

// CutTakers parts an entry into its takers and its row.
func CutTakers(data []byte, readers int) (Takers, []byte, error) {
	size := (readers + 7) / 8
	if len(data) < size {
		return nil, nil, ErrDamaged
	}
	return data[:size], data[size:], nil
}

// Add takes a place among the readers.
func (t Takers) Add(reader int) { t[reader/8] |= 1 << (reader % 8) }

// Has takes a place among the readers.
func (t Takers) Has(reader int) bool { return t[reader/8]&(1<<(reader%8)) != 0 }
