package place

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/ir"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A version that resumes has the rules of its base, so a unit has the same number in both.

// A revival is how a unit that has stopped goes on.
type revival int

const (
	staysAsItIs revival = iota
	restored            // from the state that it set aside, over the events since
	replayed            // from the logs alone
	restarted           // at the cutover, without the rows that it has missed
)

// resume decides for each group of stopped units whether it makes up for what it has missed.
func (pl *placer) resume() error {
	if pl.Base == nil || pl.Base.Resume == nil {
		return nil
	}
	for _, id := range pl.Base.Resume.Units {
		if pl.pasts[id].revival != staysAsItIs {
			continue
		}
		group := pl.stoppedAround(pl.program.Units[id])
		pasts, obstacle := pl.makeUp(group)
		relieved := !slices.ContainsFunc(group, func(unit *ir.Unit) bool { return !pl.Base.Stopped[unit.ID].Relieved })
		switch {
		case obstacle == "" && (relieved || !pl.Base.Resume.AcceptLoss):
			pl.pasts = pasts
		case pl.Base.Resume.AcceptLoss:
			for _, unit := range group {
				pl.pasts[unit.ID].revival = restarted
			}
		default:
			return fmt.Errorf("%s: %s: %w", strings.Join(pl.Base.Names(id), ", "), obstacle, planning.ErrLoss)
		}
	}
	return nil
}

// stoppedAround returns a stopped unit, and the stopped ones that it feeds or reads, however indirectly.
func (pl *placer) stoppedAround(first *ir.Unit) []*ir.Unit {
	group := []*ir.Unit{first}
	for i := 0; i < len(group); i++ {
		reached := pl.program.Dependants(group[i])
		for _, other := range pl.program.Units {
			if pl.Base.Stopped[other.ID] == nil || slices.Contains(group, other) {
				continue
			}
			if slices.Contains(reached, other) || slices.Contains(pl.program.Dependants(other), group[i]) {
				group = append(group, other)
			}
		}
	}
	return group
}

// makeUp returns the pasts with which a group misses nothing, or says why there are none.
// It works back from the readers, since they decide from when their feeders must give rows again.
func (pl *placer) makeUp(group []*ir.Unit) (pasts []past, obstacle string) {
	pasts = slices.Clone(pl.pasts)
	needs := rulediff.Needs{}
	for _, unit := range slices.Backward(pl.program.Units) {
		p := &pasts[unit.ID]
		right, _ := needs.Earliest(unit.Outputs, plan.AtCutover) // from when its rows must be right
		start := right
		if slices.Contains(group, unit) {
			stopped := pl.Base.Stopped[unit.ID]
			if stopped.Obstacle() != "" {
				return nil, stopped.Obstacle()
			}
			if pl.Base.IsHomed(unit) && unit.Combines {
				return nil, "it is combined, and what its other homes would have reported has not been kept"
			}
			if pl.Base.IsHomed(unit) && !pl.canRetrace(unit) {
				return nil, "the site of its directory is leaving"
			}
			earliest, latest, saved := stopped.Saved()
			earlyEnough := right == plan.AtCutover || pl.stoppedWhole(unit) && latest <= right
			p.revival = replayed
			if saved && earlyEnough {
				p.revival = restored
				start = earliest
			}
			right = min(right, stopped.Mark())
		}
		if right == plan.AtCutover {
			continue
		}
		if !unit.Stateless && p.revival != restored {
			if !pl.replayable(unit) {
				return nil, fmt.Sprintf("the rows that %s gave at that time are needed, and cannot be made again from the logs", unit.Statements[0].Name)
			}
			start = max(rulediff.Before(right, pl.horizons[unit.ID]), pl.born(p))
		}
		obstacle = pl.lacksSince(start, 0)
		if obstacle != "" {
			return nil, obstacle
		}
		p.replays = min(p.replays, start)
		needs.Add(unit.Inputs, start)
	}
	return pasts, ""
}

// canRetrace reports whether a homed unit's directory stays at the site that has the base's snapshots.
func (pl *placer) canRetrace(unit *ir.Unit) bool {
	domain, _, _ := pl.Base.HomeOf(unit)
	return pl.stays(pl.Base.Domains[domain].Homes[0])
}

// stoppedWhole reports whether all of a unit's keys have stopped.
func (pl *placer) stoppedWhole(unit *ir.Unit) bool {
	return len(pl.Base.Stopped[unit.ID].Tasks) == len(pl.Base.TasksOf(unit))
}

// resumedPlace returns the place, among the resumptions, of the mark beyond which a unit's fragment publishes.
func (pl *placer) resumedPlace(unit *ir.Unit) int {
	p := &pl.pasts[unit.ID]
	if p.makesUp() {
		// It gets a fragment of its own, since its shards differ in where they stopped. addResumptions sets the mark.
		pl.resumptions = append(pl.resumptions, plan.AtCutover)
		return len(pl.resumptions) - 1
	}
	return pl.placeOfResumption(p.resumes)
}

func (g *graph) placeOfResumption(mark int64) int {
	if !slices.Contains(g.resumptions, mark) {
		g.resumptions = append(g.resumptions, mark)
	}
	return slices.Index(g.resumptions, mark)
}

// addResumptions says how each shard of a fragment goes on with a unit that had stopped.
func (pl *placer) addResumptions(f *plan.Fragment, unit *ir.Unit) {
	p := &pl.pasts[unit.ID]
	if p.revival == staysAsItIs {
		return
	}
	for shard := range f.Shards {
		stop, stopped := pl.stopOf(unit, f, shard)
		if !stopped || !f.Runs(unit, shard) {
			continue
		}
		r := plan.Resumption{Unit: unit.ID, Shard: shard, From: plan.AtCutover, Published: plan.AtCutover}
		switch {
		case p.revival == restored:
			r.From = stop.Saved[0].Mark
			r.Published = stop.Mark
			r.Saved = stop.Saved
		case p.revival == replayed:
			r.From = p.replays
			r.Published = stop.Mark
		case unit.Shares:
			r.Saved = stop.Saved
		}
		f.Resumptions = append(f.Resumptions, r)
		f.Resumes = min(f.Resumes, r.Published)
	}
}

// stopOf returns the stop of the task of the base that had a shard's keys.
func (pl *placer) stopOf(unit *ir.Unit, f *plan.Fragment, shard int) (wire.Stop, bool) {
	for task, stop := range pl.Base.Stopped[unit.ID].Tasks {
		host := &pl.Base.Fragments[task.Fragment]
		sameKeys := !unit.Keyed || host.Shards == 1 || task.Shard == shard
		isAtEachSite := pl.pasts[unit.ID].bySite() || pl.Base.Replicates(unit) || pl.Base.IsHomed(unit)
		sameSite := !isAtEachSite || origin(host) == origin(f)
		if sameKeys && sameSite {
			return stop, true
		}
	}
	return wire.Stop{}, false
}
