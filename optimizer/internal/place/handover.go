package place

import (
	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// succeed sets from when each unit gets events. One that gets them from before the cutover is rebuilt from those.
func (pl *placer) succeed() {
	p := pl.plan
	starts := pl.starts()
	pl.markPartial()
	p.From = min(p.Anchor, pl.gathersResume())
	for _, s := range pl.program.Statements {
		planned := &p.Statements[s.Rank]
		planned.Born = pl.birth(s.Unit)
		span := pl.Base.Change.Spans[s.Rank]
		if span > 0 {
			planned.From = rulediff.Before(p.Anchor, span)
		} else if !s.Unit.Stateless {
			planned.From = min(starts[s.Unit.ID], pl.pasts[s.Unit.ID].replays)
		}
		p.From = min(p.From, planned.From)
	}
}

// starts returns, by unit, from when it must run so that those which are rebuilt have their state in time.
func (pl *placer) starts() []int64 {
	wanted := make([]bool, len(pl.program.Units))
	floors := make([]int64, len(pl.program.Units))
	rightFrom := pl.plan.Anchor
	for id, unit := range pl.program.Units {
		wanted[id] = pl.needsHistory(unit)
		floors[id] = pl.birth(unit)
		if pl.pasts[id].pinned { // an orphan that reads it gets its rows from the cutover on
			floors[id] = plan.AtCutover
		}
		rightFrom = min(rightFrom, pl.pasts[id].resumes)
	}
	return rulediff.Starts(pl.program, wanted, pl.Base.Change.Spans, floors, rightFrom)
}

// birth returns from when a unit will have seen events.
func (pl *placer) birth(unit *ir.Unit) int64 {
	p := &pl.pasts[unit.ID]
	switch {
	case unit.Stateless || p.replayed:
		return event.NoMark
	case p.kept == nil || p.empty:
		return p.resumes
	}
	return min(p.resumes, pl.born(p))
}

// needsHistory reports whether a unit must get its own state from the logs.
func (pl *placer) needsHistory(unit *ir.Unit) bool {
	p := &pl.pasts[unit.ID]
	if p.replayed || p.orphaned() {
		return true
	}
	if p.kept == nil || len(p.donors) == 0 || p.pinned || p.revival != staysAsItIs {
		return false
	}
	splitAnew := unit.Keyed && (pl.oldShards(p) != pl.plan.Shards || p.bySite() != pl.atEachSite(unit))
	dealtAnew := pl.planned(unit).Strategy.HasHomes() && p.homes == nil
	return splitAnew || dealtAnew || p.pulled() || pulls(pl.planned(unit).Strategy)
}

func (pl *placer) atEachSite(unit *ir.Unit) bool { return pl.planned(unit).Coordinator == "" }

// addDonors names the tasks of the base that hand a unit's state to a fragment. If the unit is rebuilt, they are only witnesses.
func (pl *placer) addDonors(f *plan.Fragment, n *node, unit *ir.Unit) {
	if pl.lodges(unit) && n.site != n.directory.site {
		pl.addLodgerDonors(f, n, unit)
		return
	}
	p := &pl.pasts[unit.ID]
	staysBySite := p.bySite() && pl.atEachSite(unit)
	for _, donor := range p.donors {
		if pl.Base.Replicates(donor) && !pl.rebuilt(unit) {
			pl.addCopyDonors(f, unit, donor)
			continue
		}
		for _, task := range pl.Base.TasksOf(donor) {
			host := &pl.Base.Fragments[task.Fragment]
			if pl.dead(task.Fragment) || staysBySite && origin(host) != origin(f) {
				continue
			}
			from := plan.Donor{Heir: unit.ID, Unit: donor.ID, Site: host.Site, Task: pl.Base.TaskIndex(task)}
			if n.homed && pl.keepsHomes(unit) && !pl.inherits(n, host) {
				if !pl.moves(unit) {
					continue
				}
				from.Share = plan.MovedKeys
			}
			if pl.rebuilt(unit) || pl.startsAnew(unit) {
				f.Witnesses = append(f.Witnesses, from)
			} else if !donor.Keyed || task.Shard == 0 {
				f.Donors = append(f.Donors, from)
			}
		}
	}
	pl.addPeriodDonor(f, unit)
}

// rebuilt reports whether a unit that had state in the base gets none from there.
func (pl *placer) rebuilt(unit *ir.Unit) bool {
	p := &pl.pasts[unit.ID]
	startsEarly := pl.planned(unit).From != plan.AtCutover
	filled := pl.Base.Change.Spans[unit.Statements[0].Rank] > 0
	return p.revival != restored && (p.pulled() || startsEarly && !filled)
}
