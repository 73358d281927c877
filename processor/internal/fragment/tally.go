package fragment

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A tally counts what the controller plans by. It is only a sample, so it is not saved and a restart loses an epoch.
type tally struct {
	from  int64
	born  []int64      // by schema
	units []*unitTally // by ID; nil until there is something to count
}

type unitTally struct {
	passed  []int64 // by place among the unit's inputs
	signals map[plan.Cargo]int64
	strays  int64
}

func newTally(p *plan.Bound) tally {
	return tally{event.NoMark, make([]int64, len(p.Program.Schemas)), make([]*unitTally, len(p.Program.Units))}
}

func (t *tally) of(unit *ir.Unit) *unitTally {
	if t.units[unit.ID] == nil {
		t.units[unit.ID] = &unitTally{passed: make([]int64, len(unit.Inputs)), signals: map[plan.Cargo]int64{}}
	}
	return t.units[unit.ID]
}

// take ends the epoch at a mark. The first has no beginning, and so nothing in it.
func (t *tally) take(p *plan.Bound, mark int64) wire.Epoch {
	epoch := wire.Epoch{Version: p.Version, From: t.from, To: mark, Born: map[string]int64{}}
	for id, count := range t.born {
		if count > 0 {
			epoch.Born[p.Program.Schemas[id].Name] += count
		}
	}
	for id, own := range t.units {
		if own == nil {
			continue
		}
		unit := p.Program.Units[id]
		counts := wire.UnitCounts{
			Unit: unit.ID, Passed: map[string]int64{},
			Reports: own.signals[plan.Reports] + own.signals[plan.Claims], Requests: own.signals[plan.Requests],
			Replies: own.signals[plan.Replies] + own.signals[plan.Dispatches], Strays: own.strays,
		}
		for i, count := range own.passed {
			counts.Passed[unit.Inputs[i].Name] += count
		}
		epoch.Units = append(epoch.Units, counts)
	}
	*t = newTally(p)
	t.from = mark
	return epoch
}
