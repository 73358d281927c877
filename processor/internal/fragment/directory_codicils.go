package fragment

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A key that only a late event has shown may have had other homes in two versions. So the directory deals out the codicils.

// newHomeTellers returns one for each of a directory's homes, in the order of HomesOf, unless no codicil can come.
func newHomeTellers(s *setting) (tellers []*teller) {
	for _, home := range s.plan.HomesOf(s.task.Fragment) {
		if s.testators != nil {
			tellers = append(tellers, newTeller(s.plan.HomeCodicils(home)))
		}
	}
	return tellers
}

func (d *directory) takeCodicil(from *testator, codicil *wire.Codicil, mark int64) error {
	for _, clause := range codicil.Clauses {
		if err := checkClause(d.plan, &clause); err != nil {
			return err
		}
		unit := d.plan.Program.Units[clause.Heir]
		domain, _, isHomed := d.plan.HomeOf(unit)
		if !isHomed || d.registers[domain] == nil {
			continue
		}
		r := d.registers[domain]
		keys := make([][][]byte, len(r.Homes))
		for _, key := range clause.Keys {
			home := r.homeOf(wire.SlotOfKey(key), r.Home(from.Site), mark)
			keys[home] = append(keys[home], key)
		}
		if err := d.deal(clause, r.Domain, keys, codicil.Mark); err != nil {
			return err
		}
	}
	return nil
}

// homeOf gives a slot that has no home to a claimant.
func (r *register) homeOf(slot wire.Slot, claimant int, mark int64) int {
	t, taken := r.table.get(slot)
	if !taken {
		t = r.decide(slot, claimant, &event.Stamp{Time: mark, Site: wire.CarrierSite})
	}
	return t.home
}

// deal gives each home the part of a clause that has its keys. All must hear when a combined unit reports, and of a change that is lost.
func (d *directory) deal(clause wire.Clause, domain *plan.Domain, keys [][][]byte, cause int64) error {
	unit := d.plan.Program.Units[clause.Heir]
	whole, err := engineWith(d.plan.Program, unit, d.life.begin, clause.State)
	if err != nil {
		return err
	}
	for i, home := range d.plan.HomesOf(d.task.Fragment) {
		f := &d.plan.Fragments[home]
		part := clause
		part.Keys = keys[domain.Home(f.Site)]
		if !slices.Contains(f.Units, unit.ID) || part.Keys == nil && !unit.Combines && clause.State != nil {
			continue
		}
		if clause.State != nil {
			part.State = whole.BequeathKeys(d.identity(), unit, unit, keysOf(unit, &part).Sieve(true))
		}
		d.tellers[i].add(cause, part)
	}
	return nil
}

func checkClause(p *plan.Bound, clause *wire.Clause) error {
	units := p.Program.Units
	if clause.Heir < 0 || clause.Heir >= len(units) || clause.Split < wire.NoSplit || clause.Split >= len(units[clause.Heir].Splits) {
		return wire.ErrDamaged
	}
	return nil
}

// keysOf takes a clause that has a split.
func keysOf(heir *ir.Unit, clause *wire.Clause) *engine.Keys {
	keys := &engine.Keys{Split: &heir.Splits[clause.Split], Set: map[string]bool{}}
	for _, key := range clause.Keys {
		keys.Set[string(key)] = true
	}
	return keys
}
