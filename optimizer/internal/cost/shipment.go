package cost

import (
	"math/bits"
	"slices"

	"insitu/internal/base/event"
)

// Parcel is a part of a site's events that is sent once, however many units need it. IDs are small.
type Parcel struct {
	ID   int32
	Site int32
	*Cargo
}

// Cargo is what some parcels each hold.
type Cargo struct {
	Flow
	// fields has a bit for the stamp and for each field, and wide for those that take more than a small number does.
	fields, wide uint64
}

const stampBit = 1 << 63

// newCargo takes the flow of rows with some fields. With none, an entry is as a stamp.
func newCargo(flow Flow, schema *event.Schema, slots []int) *Cargo {
	c := &Cargo{Flow: flow, fields: stampBit}
	for _, slot := range slots {
		bit := uint64(1) << (slot % 63)
		c.fields |= bit
		if isWide(schema.Fields[slot].Type.Kind) {
			c.wide |= bit
		}
	}
	return c
}

// What is assumed of the parts of a row.
const stampBytes, narrowBytes, wideBytes = 3, 2, 5

func isWide(kind event.Kind) bool { return !kind.Integral() && kind != event.KindBool }

// weight returns the assumed bytes of some of the cargo's fields.
func (c *Cargo) weight(fields uint64) float64 {
	wide := bits.OnesCount64(fields & c.wide)
	narrow := bits.OnesCount64(fields &^ c.wide &^ stampBit)
	return float64(stampBytes*bits.OnesCount64(fields&stampBit) + narrowBytes*narrow + wideBytes*wide)
}

// beyond returns what the cargo adds to some fields that travel anyway.
func (c *Cargo) beyond(held uint64) Flow {
	switch {
	case held == 0:
		return c.Flow
	case c.fields&^held == 0:
		return Flow{}
	}
	return Flow{Bytes: c.Bytes * c.weight(c.fields&^held) / c.weight(c.fields)}
}

// A Shipment has the fields that travel, by parcel.
type Shipment []uint64

// Add adds some parcels, and returns what that adds to the traffic of so many sites.
func (s *Shipment) Add(sites int, lists ...[]Parcel) Traffic {
	traffic := make(Traffic, sites)
	for _, parcels := range lists {
		for _, p := range parcels {
			for int(p.ID) >= len(*s) {
				*s = append(*s, 0)
			}
			traffic.Add(int(p.Site), p.beyond((*s)[p.ID]))
			(*s)[p.ID] |= p.fields
		}
	}
	return traffic
}

// Extra is Add without the change.
func (s Shipment) Extra(sites int, lists ...[]Parcel) Traffic {
	copied := slices.Clone(s)
	return copied.Add(sites, lists...)
}
