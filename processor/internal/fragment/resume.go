package fragment

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// resume starts a unit that had stopped, from the state that was set aside then.
func (s *shard) resume(unit *ir.Unit) error {
	r := s.resumption(unit)
	var pieces []wire.Clause
	var taken shared
	for _, place := range r.Saved {
		saved := s.estate.saved[NeedSaved(place)]
		if saved.Err != nil { // it is gone, and the unit does without it
			continue
		}
		for _, gap := range saved.State.Notices {
			gap.Unit = unit.ID
			s.notifyAll(s.plan.Spread(wire.Notices{gap}))
		}
		parcel, err := s.thaw(place, unit, r.Lossless(), &taken)
		if err != nil {
			return err
		}
		pieces = append(pieces, wire.Clause{Donor: len(pieces), Heir: unit.ID, Split: wire.NoSplit, State: parcel})
	}
	clear(s.estate.saved) // the unit needs the memory
	if !r.Lossless() {
		s.addGap(unit)
	}
	return s.startUnit(unit, pieces)
}

// shared lists stores and variables of the new rules.
type shared struct {
	stores    []*ir.Store
	variables []*ir.Variable
}

// thaw turns saved state into a parcel for the present rules, at the present mark.
// Unless it is to be whole, the parcel has only the stores and variables which have not been taken yet.
func (s *shard) thaw(saved wire.Saved, heir *ir.Unit, whole bool, taken *shared) ([]byte, error) {
	fetched := s.estate.saved[NeedSaved(saved)]
	then := fetched.Plan
	if saved.Unit < 0 || saved.Unit >= len(then.Program.Units) {
		return nil, wire.ErrDamaged
	}
	donor := then.Program.Units[saved.Unit]
	c := rulediff.Compare(then.Program, s.plan.Program)
	if !whole {
		clear(c.From)
	}
	if !whole && !then.IsHomed(donor) { // each home has other rows
		taken.stores = keepOnce(c.Stores, c.New.Stores, donor.Stores, taken.stores)
		taken.variables = keepOnce(c.Variables, c.New.Variables, donor.Variables, taken.variables)
	}
	var parcels [][]byte
	for _, parcel := range fetched.State.Parcels {
		parcels = append(parcels, parcel.State)
	}
	e, err := engineWith(then.Program, donor, saved.Mark, parcels...)
	if err := errors.Join(err, e.Advance(s.mark)); err != nil {
		return nil, fmt.Errorf("the state that version %d set aside: %w", saved.Version, err)
	}
	return e.Bequeath(c.Bequest(), donor, heir), nil
}

const unlimited = 1 << 62

// keepOnce lets each new store or variable inherit from one donor only. from[i] is the old one that next[i] inherits.
// It clears from[i] if next[i] is already taken, and returns taken with those that this donor owns.
func keepOnce[T any](from, next, own, taken []*T) []*T {
	for i, old := range from {
		if slices.Contains(taken, next[i]) {
			from[i] = nil
		} else if slices.Contains(own, old) {
			taken = append(taken, next[i])
		}
	}
	return taken
}

func (s *shard) resumption(unit *ir.Unit) *plan.Resumption {
	return s.fragment.Resumption(unit.ID, s.shard)
}

// resumes reports whether a unit has yet to start from the state that was set aside when it stopped.
func (s *shard) resumes(unit *ir.Unit) bool {
	return s.resumption(unit) != nil && !s.core.(heir).awake(unit) && !s.isStopped(unit)
}

// gatherSaved asks for the next piece of saved state that a unit lacks to resume.
func (s *shard) gatherSaved(unit *ir.Unit) error {
	if !s.resumes(unit) {
		return nil
	}
	r := s.resumption(unit)
	for _, place := range r.Saved {
		saved, known := s.estate.saved[NeedSaved(place)]
		if !known {
			return askInto(s.estate.saved, NeedSaved(place))
		}
		dispensable := errors.Is(saved.Err, ErrGone) && !r.Lossless()
		if saved.Err != nil && !dispensable {
			return s.cannotTakeOver(unit, saved.Err)
		}
	}
	return nil
}
