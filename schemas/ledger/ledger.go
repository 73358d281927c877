// Package ledger folds the entries of the plans topic into the state of each version. It is pure.
//
// Anyone may append, and an entry counts only if it follows from those before it. So all readers
// agree, the first verdict on a version wins, and writers need no lock.
package ledger

import (
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// State is where a version is in its life.
type State string

// The states.
const (
	Starting State = "starting" // it runs beside the live version, and publishes nothing
	Holding  State = "holding"  // the sites hold their marks while its cutover is agreed
	Live     State = "live"
	Draining State = "draining" // a later version is live, and this one finishes what was open
	Retired  State = "retired"
	// Correcting is the state of a version that was retired, and that late events have reopened.
	Correcting State = "correcting"
	Aborted    State = "aborted"
)

// Version is a plan and what has become of it.
type Version struct {
	*plan.Plan
	State    State
	Proposed int64 // wall time
	Round    int
	// Cutover is the event time from which it publishes, once it is committed. event.MinTime is from the start.
	Cutover int64
	Drained int64 // the event time at which a retired version had finished
	// A retired version is Corrected for the late events that were logged within a mark. One that was reopened is for those at Reopened.
	Corrected, Reopened int64
	Discarded           bool
	Cause               string // why it was aborted
	Tallies             []Tally
	// Moved is the entry that gave its delivery to another site, or nil.
	Moved *Entry
}

// Runs reports whether the sites should have the version's tasks.
func (v *Version) Runs() bool { return v.State != Retired && v.State != Aborted }

// Committed reports whether the version has a cutover.
func (v *Version) Committed() bool {
	return v.State == Live || v.State == Draining || v.State == Retired || v.State == Correcting
}

// isThrough refuses a retirement that was decided before the version was reopened.
func (v *Version) isThrough(retirement *Entry) bool {
	return v.Reopened == event.NoMark || retirement.Corrected > v.Reopened
}

func (v *Version) abort(cause string) {
	v.State = Aborted
	v.Cause = cause
}

// Ledger is immutable. Its zero value has no version.
type Ledger struct {
	Versions []Version // by number, from 1
	Leader   string
	Lost     plan.Lost
	// Control is the site whose plans topic takes new entries. Term counts how often that has changed.
	Control  string
	Term     int
	Controls []string // by term
	// Entries are those that have counted.
	Entries []*Entry
	Local
	format int
}

// Version returns a version by its number, or nil.
func (l *Ledger) Version(number int) *Version {
	if number < 1 || number > len(l.Versions) {
		return nil
	}
	return &l.Versions[number-1]
}

// Live returns the version that was committed last, or nil if no rules have been applied.
func (l *Ledger) Live() *Version {
	last := l.Version(len(l.Versions))
	if last == nil || last.State == Live {
		return last
	}
	return l.Version(last.Base)
}

// Pending returns the version that awaits its verdict, or nil.
func (l *Ledger) Pending() *Version {
	last := l.Version(len(l.Versions))
	if last != nil && (last.State == Starting || last.State == Holding) {
		return last
	}
	return nil
}

// Running returns the versions that run, oldest first.
func (l *Ledger) Running() []*Version { return l.where((*Version).Runs) }

func (l *Ledger) where(wanted func(*Version) bool) (versions []*Version) {
	for i := range l.Versions {
		if wanted(&l.Versions[i]) {
			versions = append(versions, &l.Versions[i])
		}
	}
	return versions
}

// Successor returns the version that has taken over from one, or nil.
func (l *Ledger) Successor(v *Version) *Version {
	for i := v.Version; i < len(l.Versions); i++ {
		if l.Versions[i].Committed() {
			return &l.Versions[i]
		}
	}
	return nil
}

// Needs reports whether a version runs, and has work for a site. One that leaves has none once the base is retired.
func (l *Ledger) Needs(v *Version, site string) bool {
	own := v.Site(site)
	return v.Runs() && own != nil && !l.Lost.Has(site) && (!own.Leaves || l.Version(v.Base).Runs())
}

// Cutovers returns the cutovers of the committed versions from one on, as a site's log has them.
func (l *Ledger) Cutovers(site string, from int) (cutovers []wire.Cutover) {
	for _, v := range l.Versions {
		if v.Version >= from && v.Committed() && v.Base > 0 {
			own := v.Site(site)
			cutovers = append(cutovers, wire.Cutover{Version: v.Version, Base: v.Base, Time: v.Cutover, Leaves: own != nil && own.Leaves})
		}
	}
	return cutovers
}

// Read is Add for a record. A damaged one is an error that leaves the ledger as it is.
func (l *Ledger) Read(record []byte) (*Ledger, error) {
	e, err := Format.Decode(record)
	if err != nil {
		return l, err
	}
	if e.Format > wire.NewestFormat {
		return l, fmt.Errorf("%w: the deployment has write format %d, and this release reads up to %d", wire.ErrFormat, e.Format, wire.NewestFormat)
	}
	return l.Add(e)
}

// Add returns the ledger after an entry, which is l itself if the entry has no effect.
func (l *Ledger) Add(e *Entry) (*Ledger, error) {
	if slices.Contains([]Step{Accept, Appeal, Abstain}, e.Step) {
		return l.addLocal(e), nil
	}
	if e.Step == Raise {
		return l.raise(e), nil
	}
	misplacedCopy := e.Place != 0 && e.Place != len(l.Entries)+1
	if e.Term != l.Term || misplacedCopy {
		return l, nil
	}
	next, err := l.step(e)
	if next != l {
		next.Entries = append(slices.Clip(l.Entries), e)
		next.format = max(l.format, e.Format)
	}
	return next, err
}

func (l *Ledger) step(e *Entry) (*Ledger, error) {
	next := new(*l)
	next.Versions = slices.Clone(l.Versions)
	pending := next.Pending()
	if pending != nil && pending.Version != e.Version {
		pending = nil
	}
	held := pending != nil && pending.State == Holding && pending.Round == e.Round
	v := next.Version(e.Version)
	switch {
	case e.Step == Lead:
		next.Leader = e.Author
	case e.Author != "" && e.Author != l.Leader:
		return l, nil
	case e.Step == Propose:
		return l.propose(next, e)
	case e.Step == Drop:
		return l.drop(next, e.Site), nil
	case e.Step == Move:
		return l.move(next, e), nil
	case e.Step == Hold && pending != nil && pending.State == Starting && e.Round == pending.Round+1:
		pending.State = Holding
		pending.Round = e.Round
	case e.Step == Release && held:
		pending.State = Starting
	case e.Step == Commit && held && e.Time >= max(next.Live().Cutover, pending.Anchor):
		next.Live().State = Draining
		pending.State = Live
		pending.Cutover = e.Time
		next.setControl(pending.Control)
	case e.Step == Abort && pending != nil:
		pending.abort(e.Reason)
	case e.Step == Retire && v != nil && (v.State == Draining || v.State == Correcting) && next.Running()[0] == v && v.isThrough(e):
		v.State = Retired
		v.Drained = e.Time
		v.Corrected = e.Corrected
		v.Tallies = e.Tallies
	case e.Step == Reopen:
		return l.reopen(next, v, e.Time), nil
	case e.Step == Discard && v != nil && v.IsKept():
		v.Discarded = true
	case !slices.Contains([]Step{Hold, Release, Commit, Abort, Retire, Discard}, e.Step):
		return l, fmt.Errorf("%w: it has the step %q", wire.ErrFormat, e.Step)
	default:
		return l, nil
	}
	return next, nil
}

// Unrecovered lists the lost sites that the live version still has.
func (l *Ledger) Unrecovered() []string {
	return slices.DeleteFunc(slices.Clone(l.Lost), func(site string) bool { return l.Live().Site(site) == nil })
}

// drop aborts a version that is starting, since that was planned without knowing.
func (l *Ledger) drop(next *Ledger, site string) *Ledger {
	if l.Live() == nil || site != part.Site(site) || l.Lost.Has(site) {
		return l
	}
	if next.Pending() != nil {
		next.Pending().abort("site " + site + " was dropped")
	}
	next.Lost = append(slices.Clone(l.Lost), site)
	return next
}

// propose lets a plan take the place of one that is still starting.
func (l *Ledger) propose(next *Ledger, e *Entry) (*Ledger, error) {
	p, err := plan.Decode(e.Plan)
	if err != nil {
		return l, err
	}
	live, pending := next.Live(), next.Pending()
	v := Version{Plan: p, State: Starting, Proposed: e.Wall, Reopened: event.NoMark}
	switch {
	case p.Version != len(l.Versions)+1:
		return l, nil
	case live == nil && p.Base == 0:
		v.State = Live
		v.Cutover = event.MinTime
		next.Control = p.Control
		next.Controls = []string{p.Control}
	case slices.ContainsFunc(p.Sites, func(s plan.Site) bool { return l.Lost.Has(s.Name) }):
		return l, nil
	case live == nil || p.Base != live.Version || l.Undelivered() != nil || pending != nil && pending.State == Holding:
		return l, nil
	case pending != nil:
		pending.abort(fmt.Sprintf("version %d took its place", p.Version))
	}
	next.Versions = append(next.Versions, v)
	return next, nil
}
