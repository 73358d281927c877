package plan

import (
	"slices"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/wire"
)

// Gaps returns the gaps that result if some units lack their input from a mark until a time. The units that read
// their rows have gaps too. A stateless unit that lacks input has none: it misses rows, but gives no wrong ones.
func (b *Bound) Gaps(from, until int64, lacks func(*ir.Unit) bool) wire.Notices {
	var gaps wire.Notices
	for _, unit := range b.Program.Units {
		if !unit.Stateless && lacks(unit) {
			gaps = append(gaps, wire.Notice{Unit: unit.ID, From: from, Until: b.GapEnd(unit, until)})
		}
	}
	return b.Spread(gaps)
}

// GapEnd returns the time from which a unit's rows are right again, if it lacked input until some time.
func (b *Bound) GapEnd(unit *ir.Unit, until int64) int64 {
	if unit.Stateless {
		return until
	}
	horizon, bounded := locality.Horizon(unit.Statements[0])
	if !bounded {
		return event.Forever
	}
	return min(until+horizon+1, event.Forever)
}

// Spread adds to some gaps those of the units that read rows from them.
func (b *Bound) Spread(gaps wire.Notices) wire.Notices {
	for _, unit := range b.Program.Units {
		for _, gap := range slices.Clone(gaps) {
			if gap.Unit != unit.ID && unit.ReadsAny(b.Program.Units[gap.Unit].Outputs) {
				gaps.Add(wire.Notice{Unit: unit.ID, From: gap.From, Until: b.GapEnd(unit, gap.Until)})
			}
		}
	}
	return gaps
}

// Arising returns the types that a site's own events can have, or can be turned into without any state.
func (b *Bound) Arising(site *Site) []*event.Schema {
	var types []*event.Schema
	for _, schema := range b.Program.Schemas {
		if site.Admits(b.Program, schema) || schema.IsLoad && slices.Contains(b.Loaders(schema.Name), site.Name) {
			types = append(types, schema)
		}
	}
	for _, unit := range b.Program.Units {
		if unit.Stateless && unit.ReadsAny(types) {
			types = append(types, unit.Outputs...)
		}
	}
	return types
}

// UnitsFrom returns, by unit, whether it runs in a fragment or in one that this feeds, however indirectly.
func (b *Bound) UnitsFrom(fragment int) []bool {
	reached := []int{fragment}
	for _, c := range b.Channels { // those into a fragment come before those out of it
		if slices.Contains(reached, c.From) && !slices.Contains(reached, c.To) {
			reached = append(reached, c.To)
		}
	}
	units := make([]bool, len(b.Program.Units))
	for _, i := range reached {
		for _, unit := range b.Fragments[i].Units {
			units[unit] = true
		}
	}
	return units
}
