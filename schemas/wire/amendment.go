package wire

import (
	"math"

	"insitu/internal/base/event"
)

// A lane's past can be amended, when a late event has come or has changed what a task gave. An amendment lies in the lane
// at the time at which it was made, as an entry with a rank that no other has. That carries the entry which it is about.

// AmendmentsFormat is the write format from which a log or a lane may have them.
const AmendmentsFormat = 2

const carrierRank = math.MaxUint32

// CarrierSite sorts before the name of any site.
const CarrierSite = " "

// BeforeEvents returns the stamp of an amendment that comes ahead of the events of a time.
func BeforeEvents(time int64) event.Stamp {
	return event.Stamp{Time: time, Site: CarrierSite, Rank: carrierRank}
}

// AtMark returns the stamp of an amendment that comes after all else which a mark covers.
func AtMark(mark int64) event.Stamp { return event.Stamp{Time: mark, Rank: carrierRank} }

// A Change is what an amendment does. The numbers are stored.
type Change uint8

// The changes.
const (
	Added Change = iota
	Removed
	// Context is for the entries of a pull that change nothing by themselves: a late event that is no trigger,
	// a request whose key need not stay pulled, and an event that was known before.
	Context
	// Started has no entry but a stamp. It says that time began as early as that.
	Started
	// Recalled has no entry either. It says that an event has come for a time before the version's cutover.
	Recalled
)

// Amendment is an entry that a lane should have had, or should not have had.
type Amendment struct {
	Change  Change
	Carrier event.Stamp
	Entry
}

// HasEntry reports whether it is about more than a time.
func (a *Amendment) HasEntry() bool { return a.Change < Started }

// IsCarrier reports whether the entry holds an amendment.
func (e *Entry) IsCarrier() bool { return e.Stamp.Rank == carrierRank }

// AppendAmendment appends the data of a carrier, whose route is that of the entry which it is about.
func AppendAmendment(b []byte, change Change, carrier, about *event.Stamp, data []byte) []byte {
	stamp := *about
	stamp.Time = carrier.Time - about.Time // which takes fewer bytes
	c := event.NewEncoder(b)
	event.Int(c, &change)
	c.Stamp(&stamp)
	return append(c.Bytes(), data...)
}

// Amendment returns what a carrier holds. Its data aliases the carrier's.
func (e *Entry) Amendment() (*Amendment, error) {
	a := &Amendment{Carrier: e.Stamp, Entry: *e}
	c := event.NewDecoder(e.Data, nil)
	event.Int(c, &a.Change)
	c.Stamp(&a.Stamp)
	if c.Failed() || a.Change > Recalled {
		return nil, ErrDamaged
	}
	a.Stamp.Time = e.Stamp.Time - a.Stamp.Time
	a.Data = c.Bytes()
	return a, nil
}
