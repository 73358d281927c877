package place

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/schemas/plan"
)

// The stages of a homed unit, which follow the sources.
const (
	directoryStage = 1 + iota
	dispatcherStage
	homeStage
)

// claimLease is how often a site claims a key that it goes on seeing.
const claimLease = 24 * time.Hour

// home gives each site a fragment for the keys of a unit that have their home there. Claims go from the sources to
// the directory, its referrals to each source's dispatcher, and the events from there to the homes.
// All homed units of one directory and wing share these channels.
func (pl *placer) home(unit *ir.Unit, site string, suppliers []*node) {
	at := address{kind: plan.Directory, site: site, stage: directoryStage, wing: pl.wing(unit, suppliers), hub: site, homed: true}
	directory := pl.node(at)
	sources := pl.sourcesOfWing(at.wing, site)
	var homes []*node
	at.kind = plan.Rules
	at.stage = homeStage
	at.shards = pl.pinnedShards(unit)
	at.resumed = pl.resumedPlace(unit)
	for _, at.site = range pl.copySites(site, sources) {
		n := pl.node(at)
		n.directory = directory
		pl.settle(n, unit, filter(suppliers, func(source *node) bool { return part.Site(source.site) == n.site }))
		homes = append(homes, n)
	}
	for _, source := range sources {
		signals := &edge{readers: []*ir.Unit{unit}}
		events := &edge{readers: signals.readers, types: source.arising(unit.Inputs)}
		events.types = append(events.types, unit.Loads()...)
		dispatcher := pl.node(pl.dispatcherFor(source, directory))
		directory.feed(source).include(signals)
		dispatcher.feed(directory).include(signals)
		dispatcher.feed(source).include(events)
		for _, n := range homes {
			n.feed(dispatcher).include(events)
			n.feed(dispatcher).rate += pl.rate(source, unit)
		}
	}
}

// sourcesOfWing adds that of the directory's site if no other stays, since the homes need the time.
func (pl *placer) sourcesOfWing(wing int, directory string) []*node {
	sources := filter(pl.roots, func(source *node) bool { return pl.wings.sites[wing][pl.sites[source.site]] == 1 })
	if !slices.ContainsFunc(sources, func(source *node) bool { return pl.stays(source.site) }) {
		sources = append(sources, pl.roots[pl.sites[directory]])
	}
	return sources
}

// dispatcherFor has the directory's site stand in for one that leaves, which runs only its source.
func (pl *placer) dispatcherFor(source, directory *node) address {
	at := directory.address
	at.kind = plan.Dispatcher
	at.stage = dispatcherStage
	if pl.stays(source.site) {
		at.site = source.site
	} else {
		at.serves = source.site
	}
	return at
}

// lengthenBeats gives every edge so far the long beat, if there are homes. plan.Marks says why.
func (pl *placer) lengthenBeats() {
	if !slices.ContainsFunc(pl.nodes, func(n *node) bool { return n.homed }) {
		return
	}
	for _, n := range pl.nodes {
		for _, e := range n.feeds {
			e.longBeat = true
		}
	}
}

// A homePast is where the base has had the keys of a unit's state.
type homePast struct {
	domain int
	split  int // of the unit
}

// recallHomes returns nil unless all of a unit's state lies in the homes of one domain, by a key that still splits it.
func (pl *placer) recallHomes(unit *ir.Unit, donors []*ir.Unit) *homePast {
	for split := range unit.Splits {
		var domains []int
		for _, donor := range donors {
			domain, oldSplit, homed := pl.Base.HomeOf(donor)
			if homed && unit.Continues(split, donor, oldSplit) {
				domains = append(domains, domain)
			}
		}
		if len(domains) == len(donors) && len(slices.Compact(domains)) == 1 {
			return &homePast{domains[0], split}
		}
	}
	return nil
}

// A domainID tells apart the domains of a directory. One that goes on from the base has that one's place, and a new one its name.
type domainID struct {
	directory *node
	past      int
	name      string
	lodges    bool
}

const noPast = -1

// addDomains writes into the plan which units share their homes. The nodes must have their numbers.
func (pl *placer) addDomains(numbers map[*node]int) {
	var ids []domainID
	var newcomers []*ir.Unit
	join := func(unit *ir.Unit, id domainID) {
		i := slices.Index(ids, id)
		if i < 0 {
			i = len(ids)
			ids = append(ids, id)
			pl.plan.Domains = append(pl.plan.Domains, pl.newDomain(id, numbers))
		}
		pl.joinDomain(&pl.plan.Domains[i], unit)
	}
	for _, unit := range pl.program.Units {
		switch {
		case !pl.planned(unit).Strategy.HasHomes():
		case pl.keepsHomes(unit):
			join(unit, domainID{directory: pl.directoryOf(unit), past: pl.leadingDomain(unit)})
		case pl.lodges(unit):
			join(unit, domainID{pl.directoryOf(unit), noPast, pl.choices[unit.ID].homing.name(), true})
		default:
			newcomers = append(newcomers, unit)
		}
	}
	for _, unit := range newcomers {
		id := domainID{pl.directoryOf(unit), noPast, pl.choices[unit.ID].homing.name(), false}
		// The homes of the base are known only from the cutover on.
		for i, d := range pl.plan.Domains {
			if ids[i].directory == id.directory && d.Name == id.name && !d.Past.Retraces && pl.since(unit) == plan.AtCutover {
				id = ids[i]
				break
			}
		}
		join(unit, id)
	}
}

// keepsHomes reports whether a homed unit needs the homes that its keys have in the base.
func (pl *placer) keepsHomes(unit *ir.Unit) bool {
	p := &pl.pasts[unit.ID]
	return p.homes != nil && pl.planned(unit).Strategy.HasHomes() && (p.makesUp() || !pl.rebuilt(unit))
}

// since returns from when a unit gets events.
func (pl *placer) since(unit *ir.Unit) int64 {
	from := plan.AtCutover
	for _, s := range unit.Statements {
		from = min(from, pl.plan.Statements[s.Rank].From)
	}
	return from
}

func (pl *placer) directoryOf(unit *ir.Unit) *node {
	return pl.nodes[slices.IndexFunc(pl.nodes, func(n *node) bool { return slices.Contains(n.units, unit) })].directory
}

// homeSites returns those of a directory, its own first.
func (pl *placer) homeSites(directory *node) []string {
	others := pl.copySites(directory.site, pl.sourcesOfWing(directory.wing, directory.site))
	return append([]string{directory.site}, filter(others, func(site string) bool { return site != directory.site })...)
}

func (pl *placer) newDomain(id domainID, numbers map[*node]int) plan.Domain {
	d := plan.Domain{
		Name: id.name, Directory: numbers[id.directory], Homes: pl.homeSites(id.directory), From: plan.AtCutover,
		Lease: claimLease.Milliseconds(), Keep: cmp.Or(pl.Retention.Milliseconds(), event.Forever), Lodges: id.lodges,
	}
	if id.past == noPast {
		return d
	}
	old := &pl.Base.Domains[id.past]
	d.Name = old.Name
	d.Lease = old.Lease
	d.Past = plan.Lineage{Site: old.Homes[0], Task: pl.Base.TaskIndex(plan.Task{Fragment: old.Directory}), Domain: id.past}
	return d
}

func (pl *placer) joinDomain(d *plan.Domain, unit *ir.Unit) {
	homing := plan.Homing{Unit: unit.ID, Split: pl.choices[unit.ID].homing.split}
	d.Units = append(d.Units, homing)
	d.From = min(d.From, pl.since(unit))
	if pl.moves(unit) {
		d.Past.Moves = true
		if own := pl.pasts[unit.ID].homes.domain; own != d.Past.Domain && !slices.Contains(d.Past.Joins, own) {
			d.Past.Joins = append(d.Past.Joins, own)
		}
	}
	if d.Past.Site != "" && pl.pasts[unit.ID].makesUp() {
		old := &pl.Base.Domains[d.Past.Domain] // the rules are the same
		d.Past.Retraces = true
		d.Claimers = old.Claimers
		d.Idle = old.Idle
		d.Keep = old.Keep
	}
	if d.Past.Retraces {
		return
	}
	d.Claimers = append(d.Claimers, homing)
	idle, bounded := locality.Idle(unit)
	if !bounded {
		idle = event.Forever
	}
	d.Idle = max(d.Idle, idle)
}

// inherits reports whether a home takes over the state of a home of the base.
// Each takes that of its own site, and the directory's also that of the sites which have none any more.
func (pl *placer) inherits(n *node, old *plan.Fragment) bool {
	hasHeir := slices.Contains(pl.homeSites(n.directory), old.Site)
	return n.site == old.Site || !hasHeir && n.site == n.directory.site
}

// startsAnew reports whether a combined unit that has stopped at one home starts empty at all, since they must report together.
func (pl *placer) startsAnew(unit *ir.Unit) bool {
	p := &pl.pasts[unit.ID]
	if !unit.Combines || !p.stopped || p.homes == nil {
		return false
	}
	return p.revival == restarted || pl.Base.Change.Statements[unit.Statements[0].Rank].Fate != rulediff.Kept
}

// addPeriodDonor has a home of a combined unit that inherits nothing learn from another when to report.
func (pl *placer) addPeriodDonor(f *plan.Fragment, unit *ir.Unit) {
	inherits := slices.ContainsFunc(f.Donors, func(d plan.Donor) bool { return d.Heir == unit.ID })
	if inherits || !unit.Combines || !pl.keepsHomes(unit) || pl.startsAnew(unit) {
		return
	}
	old := pl.pasts[unit.ID].donors[0]
	for _, task := range pl.Base.TasksOf(old) {
		if !pl.dead(task.Fragment) {
			site := pl.Base.Fragments[task.Fragment].Site
			f.Donors = append(f.Donors, plan.Donor{Heir: unit.ID, Unit: old.ID, Site: site, Task: pl.Base.TaskIndex(task), Share: plan.NoKeys})
			return
		}
	}
}

// combinerOf returns the collector through which a home publishes, or nil if it has no unit that needs one.
func (pl *placer) combinerOf(n *node) *node {
	if !n.homed || !slices.ContainsFunc(n.units, func(u *ir.Unit) bool { return u.Combines }) {
		return nil
	}
	at := n.relay(plan.Collector)
	at.site = n.directory.site
	return pl.node(at)
}

func describeHomes(c *choice, directory string) string {
	text := fmt.Sprintf("Each %s has its home at the site that first sees it, and the rule runs for it there. "+
		"Sites tell %s of new ones, and send on only the events that arise away from home", c.homing.name(), directory)
	if c.Splits[c.homing.split].IsAsked() {
		text = fmt.Sprintf("Its keys have their homes by %s: at the site of that name, or else the one that first sees the value. "+
			"Only the events that arise away from home are sent", c.homing.name())
	}
	if c.Combines {
		text += fmt.Sprintf(". In each period, %s merges the rows that the homes would report", directory)
	}
	return text
}
