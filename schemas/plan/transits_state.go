package plan

import (
	"slices"

	"insitu/internal/analysis/lineage"
	"insitu/internal/base/ir"
)

// bequest returns what an heir fetches along with its own state: all that the donor's task hands over, to any heir.
func (s *survey) bequest(base *survey, donor Donor) (values []Value) {
	heir := s.Program.Units[donor.Heir]
	fragment, isKnown := base.fragmentOf(donor.Site, donor.Task)
	if !isKnown {
		return []Value{{Name: "state", Units: []*ir.Unit{heir}}}
	}
	for _, id := range base.Fragments[fragment].Units {
		if s.inherits(donor.Site, id) {
			values = append(values, base.heldBy(base.Program.Units[id])...)
		}
	}
	return forSakeOf(values, heir)
}

func forSakeOf(values []Value, units ...*ir.Unit) []Value {
	for i := range values {
		values[i].Units = units
	}
	return values
}

func (s *survey) fragmentOf(site string, task int) (fragment int, isKnown bool) {
	if task < 0 || task >= len(s.Tasks(site)) {
		return 0, false
	}
	return s.Tasks(site)[task].Fragment, true
}

// inherits reports whether the plan takes the state that a unit of the base has at a site.
func (s *survey) inherits(site string, unit int) bool {
	return slices.ContainsFunc(s.Fragments, func(f Fragment) bool {
		return slices.ContainsFunc(f.Donors, func(d Donor) bool { return d.Site == site && d.Unit == unit })
	})
}

// oldHomes returns what a directory learns from that of the base.
func (s *survey) oldHomes(base *survey, d *Domain) []Value {
	var units []*ir.Unit
	for _, homing := range d.Units {
		units = append(units, s.Program.Units[homing.Unit])
	}
	directory, isKnown := base.fragmentOf(d.Past.Site, d.Past.Task)
	if !isKnown {
		return []Value{{Name: "homes", Units: units}}
	}
	return forSakeOf(base.slots(directory), units...)
}

// heldBy returns all that a unit's state can be made from.
func (s *survey) heldBy(unit *ir.Unit) (values []Value) {
	if unit.Stateless {
		return nil
	}
	var holders []lineage.Holder
	for _, schema := range unit.Inputs {
		for _, slot := range s.neededBy(unit, schema) {
			if !schema.IsLoad {
				holders = append(holders, lineage.Holder{Schema: schema, Slot: slot})
			}
		}
	}
	for _, store := range unit.Stores {
		for slot := range store.Schema.Fields {
			holders = append(holders, lineage.Holder{Schema: store.Schema, Slot: slot})
		}
	}
	for _, variable := range unit.Variables {
		holders = append(holders, lineage.Holder{Variable: variable})
	}
	for _, h := range holders {
		values = append(values, s.value(string(h.Name()), s.lineage.Held(h), unit))
	}
	return values
}

// keptIn returns all that a copy of a fragment's task reads: its state, and its lanes.
func (s *survey) keptIn(fragment int) (values []Value) {
	for _, unit := range s.Units(s.Fragments[fragment].Units) {
		values = append(values, s.heldBy(unit)...)
	}
	for _, channel := range s.into[fragment] {
		values = append(values, s.values[channel]...)
	}
	return values
}
