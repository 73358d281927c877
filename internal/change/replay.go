package change

import (
	"math"
	"slices"

	"insitu/internal/event"
	"insitu/internal/ir"
	"insitu/internal/locality"
)

// noHorizon is the horizon of a unit whose state may depend on all history.
const noHorizon = -1

// Horizons returns, by unit, its own horizon in milliseconds if it and all that feed it have one, and otherwise -1.
func Horizons(p *ir.Program) []int64 {
	horizons, unbounded := make([]int64, len(p.Units)), streams{}
	for _, u := range p.Units {
		horizon, ok := locality.Horizon(u.Statements[0]) // a unit of several statements has none
		if !ok || unbounded.hasAny(u.Inputs) {
			horizon = noHorizon
			unbounded.add(u.Outputs)
		}
		horizons[u.ID] = horizon
	}
	return horizons
}

// Starts returns, by unit, from when it must see events so that the wanted units are right from at on. None starts
// before its birth, and one with no horizon starts then. Those that are not needed get math.MaxInt64.
// Nil births are all event.NoMark, which is also the result for a time before any event.
func Starts(p *ir.Program, wanted []bool, births []int64, at int64) []int64 {
	horizons := Horizons(p)
	starts := slices.Repeat([]int64{math.MaxInt64}, len(p.Units))
	neededFrom := map[*event.Schema]int64{}
	for _, u := range slices.Backward(p.Units) {
		needed, right := wanted[u.ID], at
		for _, output := range u.Outputs {
			if from, ok := neededFrom[output]; ok {
				needed, right = true, min(right, from)
			}
		}
		if !needed {
			continue
		}
		start := event.NoMark
		if horizon := horizons[u.ID]; horizon != noHorizon && right >= event.MinTime+horizon {
			start = right - horizon
		}
		if births != nil {
			start = max(start, births[u.ID])
		}
		starts[u.ID] = start
		for _, input := range u.Inputs {
			if from, ok := neededFrom[input]; !ok || start < from {
				neededFrom[input] = start
			}
		}
	}
	return starts
}

// Births takes the births of the old units, nil if they are the first, and returns those of the new ones: the cutover
// at which each was last added or reset, and event.NoMark if it never was, has been warmed since, or has no state.
func (c *Change) Births(old []int64, at int64) []int64 {
	births := slices.Repeat([]int64{event.NoMark}, len(c.New.Units))
	for _, s := range c.New.Statements {
		switch birth, from := &births[s.Unit.ID], c.From[s.Rank]; {
		case s.Unit.Stateless:
		case from != nil && old != nil:
			*birth = max(*birth, old[from.Unit.ID])
		case from == nil && c.Statements[s.Rank].Fate != Warmed:
			*birth = at
		}
	}
	return births
}
