package fragment

import (
	"errors"
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A key moves, with its state, only at a cutover. The old directory hands over first, and so says where each key is to be.
// Each old home then gives every other site a share with the keys that go there.
//
// State that has had no homes is not divided at once, since nothing says where its keys are seen.
// They lodge at the directory's site, and move at a later cutover.

// afterMoves returns one register for the domains that a lineage names, in which the slots that are leaving have left.
// The old ones stay as they are, for what drains.
func (d *directory) afterMoves(past plan.Lineage) *register {
	domains := append([]int{past.Domain}, past.Joins...)
	joined := newRegister(d.registers[past.Domain].Domain)
	for _, domain := range domains {
		joined.lease = max(joined.lease, d.registers[domain].lease)
	}
	for _, domain := range domains {
		old := d.registers[domain]
		joined.forgotten = max(joined.forgotten, old.forgotten)
		for slot, t := range old.table.all {
			t = t.moved()
			t.age += int(min(joined.lease-old.lease, oldestAge))
			if earlier, taken := joined.table.get(slot); taken {
				age := min(t.age, earlier.age)
				if earlier.drift != lodger {
					t = earlier
				}
				t.age = age
			}
			joined.table.set(slot, t)
		}
	}
	return joined
}

// lodge gives the first home all keys of the state that it inherits. It reads one bequest at a time.
func (d *directory) lodge(s *shard, r *register) error {
	needs := d.lodgings(r)
	if s.estate.lodged == len(needs) {
		s.estate.lodged = 0
		r.inherited = true
		return nil
	}
	return ask(needs[s.estate.lodged], func(bequest Bequest) error {
		s.estate.lodged++
		state, err := d.accept(s, r, bequest)
		if state == nil {
			return err
		}
		r.age(r.LeaseAt(s.mark))
		for _, parcel := range state.Parcels {
			if err := d.lodgeParcel(r, parcel, s.mark); err != nil {
				return r.cannotInherit(err)
			}
		}
		return nil
	})
}

// lodgings returns the bequests from which a register's first home inherits.
func (d *directory) lodgings(r *register) (needs []NeedBequest) {
	for _, f := range d.plan.Fragments {
		for _, donor := range f.Donors {
			if _, lodges := r.homing(donor.Heir); !lodges || donor.Share != plan.NoShare {
				continue
			}
			shards := 1
			if d.plan.Program.Units[donor.Heir].Keyed {
				shards = f.Shards
			}
			for shard := range shards {
				need := NeedBequest{Version: d.plan.Base, Site: donor.Site, Task: donor.Task + shard}
				if !slices.Contains(needs, need) {
					needs = append(needs, need)
				}
			}
		}
	}
	return needs
}

func (r *register) homing(unit int) (plan.Homing, bool) {
	i := slices.IndexFunc(r.Units, func(h plan.Homing) bool { return h.Unit == unit })
	if i < 0 {
		return plan.Homing{}, false
	}
	return r.Units[i], true
}

func (d *directory) lodgeParcel(r *register, parcel wire.Parcel, mark int64) error {
	homing, lodges := r.homing(parcel.Heir)
	if !lodges {
		return nil
	}
	unit := d.plan.Program.Units[homing.Unit]
	e, err := engineWith(d.plan.Program, unit, mark, parcel.State)
	if err != nil {
		return err
	}
	e.EachKey(unit, &unit.Splits[homing.Split], func(key []byte) { r.table.set(wire.SlotOfKey(key), tenancy{drift: lodger}) })
	return nil
}

// engineWith returns an engine that has only one unit, with the state that some parcels have of it at a mark.
func engineWith(program *ir.Program, unit *ir.Unit, mark int64, parcels ...[]byte) (*engine.Engine, error) {
	return engineWithSome(program, unit, mark, nil, parcels...)
}

// engineWithSome may leave out the keys that a sieve does not keep.
func engineWithSome(program *ir.Program, unit *ir.Unit, mark int64, only *engine.Sieve, parcels ...[]byte) (*engine.Engine, error) {
	e := engine.New(program, engine.Options{Units: []*ir.Unit{unit}, StateLimit: unlimited, Dormant: func(*ir.Unit) bool { return true }})
	return e, errors.Join(e.Start(mark), e.WakeSome(unit, only, parcels...))
}

// gatherMoves asks the task's own directory where the keys of its units are to be in the next version.
func (s *shard) gatherMoves(successor *plan.Bound) error {
	for domain := range successor.Domains {
		next := &successor.Domains[domain]
		if _, known := s.moves[domain]; known || !next.Past.Moves || !s.givesTo(successor, next) {
			continue
		}
		return ask(NeedBequest{Version: s.plan.Version, Site: next.Past.Site, Task: next.Past.Task}, func(bequest Bequest) error {
			r := newRegister(next)
			if s.moves == nil {
				s.moves = map[int]*register{}
			}
			s.moves[domain] = r
			if bequest.Err != nil && !errors.Is(bequest.Err, ErrGone) {
				return r.cannotInherit(bequest.Err)
			}
			if bequest.State == nil {
				return nil
			}
			r.inherited = true
			return r.adoptFrom(bequest.State, domain)
		})
	}
	return nil
}

// givesTo reports whether one of the task's units hands its state to a unit of a domain.
func (s *shard) givesTo(successor *plan.Bound, domain *plan.Domain) bool {
	return slices.ContainsFunc(domain.Units, func(h plan.Homing) bool {
		return slices.ContainsFunc(s.life.change.Donors(successor.Program.Units[h.Unit]), func(old *ir.Unit) bool {
			return slices.Contains(s.hosted, old)
		})
	})
}

// movesOf returns the homes that a new unit's keys have in the next version, or nil if none moves.
func (s *shard) movesOf(successor *plan.Bound, unit *ir.Unit) *register {
	domain, _, homed := successor.HomeOf(unit)
	if !homed {
		return nil
	}
	return s.moves[domain]
}

// sieveFor picks the keys of an old unit that have their next home at a site. One that the directory does not know stays.
func (s *shard) sieveFor(old *ir.Unit, next *register, site string) *engine.Sieve {
	_, split, _ := s.plan.HomeOf(old)
	home := next.Home(site)
	return &engine.Sieve{Split: &old.Splits[split], Keeps: func(key []byte) bool {
		t, known := next.table.get(wire.SlotOfKey(key))
		return known && t.home == home || !known && site == s.fragment.Site
	}}
}
