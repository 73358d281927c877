package place

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/internal/format/eventjson"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Base is the live version, from which a plan takes over.
type Base struct {
	*plan.Bound
	Cutover int64
	Change  *rulediff.Change
	// LostUntil, if set, is the time before which the logs lack a site that was dropped.
	LostUntil *int64
	// These are as in planning.Succession.
	Stopped   map[int]*planning.Stopped
	Gaps      wire.Notices
	Resume    *planning.Resume
	MovesKeys bool
}

// A past is what a unit brings from the base.
//
// Its state is handed over as it is, wherever the unit goes. That does not work if the state must be split anew,
// or if the unit is pulled, since then no task holds all of it. Such a unit is rebuilt from the logs, if it can be.
type past struct {
	kept        *plan.Statement // if the unit is one kept statement
	coordinator string          // of its first statement, if that is kept
	strategy    plan.Strategy   // likewise
	donors      []*ir.Unit      // the units of the base whose state it goes on with
	homes       *homePast       // nil unless that state lies in homes that it can keep
	replayed    bool            // it is warmed by running from before the cutover
	// A unit that is pinned has state which cannot be rebuilt, so it is not pulled, and is split as before.
	pinned bool
	// An orphan's state was lost with a site. It publishes beyond resumes, and starts empty there if it cannot be rebuilt.
	resumes int64
	empty   bool
	// If the unit has stopped, revival says how it goes on.
	stopped bool
	revival revival
	// replays is from when it gets events again, so that it or one of its readers can make up for a stop.
	replays int64
}

func (p *past) pulled() bool { return p.kept != nil && pulls(p.kept.Strategy) }

// makesUp reports whether the unit gives the rows that it has missed since a stop.
func (p *past) makesUp() bool { return p.revival == restored || p.revival == replayed }

func (p *past) bySite() bool { return p.kept != nil && p.kept.Coordinator == "" && len(p.donors) > 0 }

// recall fills in each unit's past.
func (pl *placer) recall() {
	pl.pasts = slices.Repeat([]past{{resumes: plan.AtCutover, replays: plan.AtCutover}}, len(pl.program.Units))
	if pl.Base == nil {
		return
	}
	pl.hosts = map[int][]int{}
	for i, f := range pl.Base.Fragments {
		for _, unit := range f.Units {
			pl.hosts[unit] = append(pl.hosts[unit], i)
		}
	}
	pl.horizons = rulediff.Horizons(pl.program)
	depths := map[*event.Schema]int64{}
	for _, unit := range pl.program.Units {
		depth := int64(0) // of history that it and its ancestors need
		for _, schema := range unit.Inputs {
			depth = max(depth, depths[schema])
		}
		depth += max(0, pl.horizons[unit.ID])
		for _, schema := range unit.Outputs {
			depths[schema] = max(depths[schema], depth)
		}
		pl.recallUnit(unit, depth)
	}
}

// recallUnit fills in the past of a unit that takes so many milliseconds of history to rebuild.
func (pl *placer) recallUnit(unit *ir.Unit, depth int64) {
	p := &pl.pasts[unit.ID]
	first := unit.Statements[0]
	old := pl.Base.Change.From[first.Rank]
	if old != nil {
		p.coordinator = pl.Base.Statements[old.Rank].Coordinator
		p.strategy = pl.Base.Statements[old.Rank].Strategy
		if p.strategy == plan.Combine {
			p.strategy = plan.Home
		}
		if len(unit.Statements) == 1 {
			p.kept = &pl.Base.Statements[old.Rank]
		}
	}
	p.donors = pl.Base.Change.Donors(unit)
	p.replayed = pl.Base.Change.Replays(first)
	p.stopped = slices.ContainsFunc(p.donors, func(donor *ir.Unit) bool { return pl.Base.Stopped[donor.ID] != nil })
	if pl.lostState(unit) {
		p.donors = nil
		p.resumes = pl.lastPublished(pl.hosts[unit.ID])
		p.empty = !pl.replayable(unit) || pl.lacksSince(p.resumes, depth) != ""
		return
	}
	p.homes = pl.recallHomes(unit, p.donors)
	rebuildable := pl.replayable(unit) && !p.stopped && pl.Base.Lacks(pl.plan.Anchor, pl.Retention)(depth) == ""
	p.pinned = len(p.donors) > 0 && !p.pulled() && !rebuildable
}

// replayable reports whether a bounded stretch of history gives a unit the state that it has in the base.
func (pl *placer) replayable(unit *ir.Unit) bool {
	return pl.pasts[unit.ID].kept != nil && pl.horizons[unit.ID] != rulediff.NoHorizon
}

// born returns from when a kept statement has seen events.
func (pl *placer) born(p *past) int64 { return plan.Resolve(p.kept.Born, pl.Base.Cutover) }

// lacksSince says why the logs cannot be replayed from so long before a mark.
// It leaves it to the sources to find that a log no longer has its very beginning.
func (pl *placer) lacksSince(mark, depth int64) string {
	if mark <= event.MinTime {
		return ""
	}
	age := max(pl.plan.Anchor, mark) - mark
	return pl.Base.Lacks(pl.plan.Anchor, pl.Retention)(age + depth)
}

// Lacks says why the logs cannot be replayed from so long before an anchor.
func (b *Base) Lacks(anchor int64, retention time.Duration) rulediff.Lacks {
	floor := plan.Resolve(b.Floor, b.Cutover)
	return func(depth int64) string {
		switch {
		case retention > 0 && depth > retention.Milliseconds():
			return fmt.Sprintf("it needs %s of history, which is more than the retention", period(depth))
		case floor > event.MinTime && max(anchor, floor)-depth < floor:
			return fmt.Sprintf("it needs %s of history, and a site left with its log at %s", period(depth), eventjson.FormatTime(floor))
		}
		return ""
	}
}

// mustPush says why a unit cannot be pulled in this version.
func (pl *placer) mustPush(unit *ir.Unit) string {
	p := &pl.pasts[unit.ID]
	switch {
	case pl.plan.Floor == plan.AtCutover:
		return "a site leaves with this version, and would have to go on answering requests"
	case p.orphaned():
		return "it is catching up after the loss of its coordinator"
	case p.revival != staysAsItIs:
		return "it goes on after a stop"
	case p.stopped && p.pinned:
		return "it has stopped"
	case p.pinned:
		return "its window cannot be rebuilt from the logs yet"
	}
	return ""
}

// pinnedShards returns the shard count that a unit must keep, if that is not the plan's.
// One that has stopped keeps it even if it is pulled, since each shard goes on from its own stop.
func (pl *placer) pinnedShards(unit *ir.Unit) int {
	p := &pl.pasts[unit.ID]
	keeps := p.pinned || p.pulled() && p.stopped
	if keeps && unit.Keyed && pl.oldShards(p) != pl.plan.Shards {
		return pl.oldShards(p)
	}
	return 0
}

func (pl *placer) oldShards(p *past) int { return pl.Base.Fragments[pl.hosts[p.kept.Unit][0]].Shards }

// origin returns the site whose own events a fragment's rules see, if they are keyed by site.
func origin(f *plan.Fragment) string { return cmp.Or(f.Serves, part.Site(f.Site)) }

// departed returns the sites that are gone, and of which a unit keyed by site still has state that may give rows.
func (pl *placer) departed(unit *ir.Unit) (sites []string) {
	p := &pl.pasts[unit.ID]
	if !p.pinned {
		return nil
	}
	for _, host := range pl.hosts[p.kept.Unit] {
		site := origin(&pl.Base.Fragments[host])
		if pl.plan.Site(site) == nil && !pl.dead(host) {
			sites = append(sites, site)
		}
	}
	return sites
}
