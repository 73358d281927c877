package place

import (
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// Recovery is given for the version that follows the loss of a site. It has the rules of its base.
type Recovery struct {
	plan.Damage // to the base
	// Delivered has, for each dead fragment that published, a mark that covers all of its detections that arrived.
	Delivered map[int]int64
}

func (pl *placer) dead(host int) bool { return pl.Recovery != nil && pl.Recovery.Dead[host] }

// lostState reports whether a unit's state was lost with all fragments that held it, which makes it an orphan.
func (pl *placer) lostState(unit *ir.Unit) bool {
	isAlive := func(host int) bool { return !pl.dead(host) }
	return pl.Recovery != nil && !unit.Stateless && !pl.pasts[unit.ID].bySite() && !slices.ContainsFunc(pl.hosts[unit.ID], isAlive)
}

// gathersResume returns the mark beyond which gathers publish. They have no state, but they run the stateless
// units of a central plan, and so they make up for those of a lost site.
func (pl *placer) gathersResume() int64 {
	var lost []int
	for host := 0; pl.Recovery != nil && host < len(pl.Base.Fragments); host++ {
		f := &pl.Base.Fragments[host]
		if f.Kind == plan.Gather && pl.Lost.Has(f.Site) && len(f.Units) > 0 {
			lost = append(lost, host)
		}
	}
	if lost == nil {
		return plan.AtCutover
	}
	return pl.lastPublished(lost)
}

// lastPublished returns the mark that some dead fragments had got to.
func (pl *placer) lastPublished(hosts []int) int64 {
	began := min(pl.Base.Fragments[hosts[0]].Resumes, pl.Base.Cutover)
	latest := began
	publishes := false
	for _, host := range hosts { // homes may have got to different marks, and the highest doubles no detection
		delivered, known := pl.Recovery.Delivered[pl.Base.Publisher(host)]
		if known {
			latest = max(latest, delivered)
			publishes = true
		}
	}
	if publishes {
		return latest
	}
	// Its rows matter only to its readers. Those may be orphans too, so it goes back as far as any of them.
	earliest := pl.plan.Anchor
	for _, mark := range pl.Recovery.Delivered {
		earliest = min(earliest, mark)
	}
	return max(began, earliest)
}

func (p *past) orphaned() bool { return p.resumes != plan.AtCutover }

// tainted reports whether a unit's state in the base lacks something of a lost site.
// What a site keeps of its own events alone is lost with it, and concerns no other.
func (pl *placer) tainted(unit *ir.Unit) bool {
	if pl.Recovery == nil || unit.Stateless {
		return false
	}
	domain, _, homed := pl.Base.HomeOf(unit)
	if homed && pl.Lost.Has(pl.Base.Domains[domain].Past.Site) {
		return true
	}
	fromLostSite := func(d plan.Donor) bool { return d.Heir == unit.ID && pl.Lost.Has(d.Site) }
	return slices.ContainsFunc(pl.hosts[unit.ID], func(host int) bool {
		if pl.pasts[unit.ID].bySite() && pl.dead(host) {
			return false
		}
		return pl.Recovery.Tainted[host] || slices.ContainsFunc(pl.Base.Fragments[host].Donors, fromLostSite)
	})
}

// markPartial works out until when each unit's rows depend on a time in which a lost site's events are missing.
func (pl *placer) markPartial() {
	anchor := max(pl.plan.Anchor, event.MinTime)
	untils := map[*event.Schema]int64{}
	for _, unit := range pl.program.Units {
		lacks := event.NoMark // until when its input is incomplete
		if pl.tainted(unit) {
			lacks = anchor
		}
		for _, schema := range unit.Inputs {
			upstream, derived := untils[schema]
			if derived && upstream > anchor {
				lacks = max(lacks, upstream)
			}
		}
		until := max(pl.forgets(unit, lacks), pl.warmedWithout(unit), pl.inheritedPartial(unit))
		for _, schema := range unit.Outputs {
			other, known := untils[schema]
			if !known || until > other {
				untils[schema] = until
			}
		}
		if pl.plan.Losses != nil && until != event.NoMark && until != event.Forever {
			until -= anchor // as plan.PartialUntil reads it
		}
		for _, s := range unit.Statements {
			pl.plan.Statements[s.Rank].Partial = until
		}
	}
}

// forgets returns the time from which a unit's rows no longer depend on the events before another.
func (pl *placer) forgets(unit *ir.Unit, time int64) int64 {
	switch {
	case time == event.NoMark || unit.Stateless:
		return time
	case pl.horizons[unit.ID] == rulediff.NoHorizon:
		return event.Forever
	}
	return min(time+pl.horizons[unit.ID]+1, event.Forever)
}

// warmedWithout returns until when a unit lacks the events of a dropped site in the history that it is warmed from.
func (pl *placer) warmedWithout(unit *ir.Unit) int64 {
	until := event.NoMark
	if pl.Base.LostUntil == nil {
		return until
	}
	for _, s := range unit.Statements {
		depth := pl.Base.Change.Depths[s.Rank]
		if depth > 0 {
			until = max(until, *pl.Base.LostUntil+depth+1)
		}
	}
	if until <= pl.plan.Anchor {
		return event.NoMark
	}
	// What it has put in a table, or held back, can show at any later time.
	if unit.Shares || unit.Statements[0].Select.Output != nil {
		return event.Forever
	}
	return until
}

// inheritedPartial returns until when the state that a unit goes on with is partial or has a gap, or event.NoMark.
func (pl *placer) inheritedPartial(unit *ir.Unit) int64 {
	until := event.NoMark
	for _, donor := range pl.Base.Change.Donors(unit) {
		for _, old := range donor.Statements {
			until = max(until, pl.Base.PartialUntil(old.Rank, pl.Base.Cutover))
		}
		for _, gap := range pl.Base.Gaps {
			if gap.Unit == donor.ID {
				until = max(until, gap.Until)
			}
		}
	}
	return until
}
