package ledger

import (
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A retired version is kept for as long as a late event can concern it. A site that logs one reopens it, with all later ones.

// MostKept is how many retired versions may be kept. The controller makes no change of its own once half as many are.
const MostKept = 64

// IsKept reports whether the version is retired, and its topics must stay.
func (v *Version) IsKept() bool {
	return v.State == Retired && v.CorrectWithin > 0 && v.Drained != event.MinTime && !v.Discarded
}

// IsGone reports whether the version's topics may be deleted.
func (v *Version) IsGone() bool { return !v.Runs() && !v.IsKept() }

// Kept returns the versions that are kept, oldest first.
func (l *Ledger) Kept() []*Version { return l.where((*Version).IsKept) }

// replaced returns the committed versions that have a successor, oldest first.
func (l *Ledger) replaced() []*Version {
	return l.where(func(v *Version) bool { return v.Committed() && v.State != Live })
}

// CanCorrect reports whether a version that has a successor runs, or can be reopened.
func (l *Ledger) CanCorrect(v *Version) bool {
	isLost := func(site plan.Site) bool { return !site.Leaves && l.Lost.Has(site.Name) }
	isInTheWay := func(own *Version) bool {
		return own.Version >= v.Version && (own.IsGone() || slices.ContainsFunc(own.Sites, isLost))
	}
	return v.Runs() || !slices.ContainsFunc(l.replaced(), isInTheWay)
}

func (l *Ledger) reopen(next *Ledger, v *Version, mark int64) *Ledger {
	if v == nil || v.State != Retired || v.Corrected > mark || !l.CanCorrect(v) {
		return l
	}
	for _, own := range next.replaced() {
		if own.Version < v.Version {
			continue
		}
		own.Reopened = max(own.Reopened, mark)
		if own.State == Retired {
			own.State = Correcting
		}
	}
	return next
}

// Serves reports whether every version has seen a batch of late events, if those concern it and it can. If not, it may return one to reopen.
func (l *Ledger) Serves(r wire.Recall) (isServed bool, closed *Version) {
	isServed = true
	for _, v := range l.replaced() {
		switch {
		case r.Time > l.lastConcern(v) || v.CorrectWithin == 0:
		case v.Runs():
			isServed = false
		case v.Corrected <= r.Mark && l.CanCorrect(v):
			return false, v
		}
	}
	return isServed, nil
}

// lastConcern returns the time of the last event that can have a part in the rows of a version which has a successor.
func (l *Ledger) lastConcern(v *Version) int64 {
	next := l.Successor(v)
	switch {
	case !next.Drains:
		return next.Cutover - 1
	case v.State == Retired:
		return min(v.Drained, next.Cutover+next.DrainLimit-1)
	}
	return next.Cutover + next.DrainLimit - 1
}

// IsBeyond reports whether no event that a site logs from a mark on can concern a version which is kept.
func (l *Ledger) IsBeyond(v *Version, site string, mark int64) bool {
	oldest, _ := l.Horizon(site, mark, time.Duration(l.Live().CorrectWithin)*time.Millisecond)
	return oldest > l.lastConcern(v)
}

// Horizon returns the time of the oldest event that can still be corrected for when a site is at a mark, and why no older can.
// The site's own setting is within.
func (l *Ledger) Horizon(site string, mark int64, within time.Duration) (oldest int64, why string) {
	reach := within.Milliseconds()
	floor, whyFloor := event.NoMark, ""
	for _, v := range l.where(func(v *Version) bool { return v.Committed() && v.Cutover <= mark }) {
		reach = min(within.Milliseconds(), v.CorrectWithin)
		if v.Cutover == event.MinTime {
			continue
		}
		base := l.Version(v.Base)
		until, cause := l.lastConcern(base)+1, barrier(base, v, site)
		if cause == "" {
			until, cause = min(until, mark-base.CorrectWithin), "the one before had a shorter correct_within"
		}
		if until >= floor {
			floor = until
			whyFloor = fmt.Sprintf("corrections reach back only to when version %d took over, since %s", v.Version, cause)
		}
	}
	switch {
	case within == 0:
		return mark, "correct_within is 0"
	case reach == 0:
		return mark, "the live version was planned without corrections, which insitu apply mends"
	case len(l.Unrecovered()) > 0:
		return mark, "nothing is corrected while a dropped site is being replaced"
	case floor > mark-reach:
		return min(floor, mark), whyFloor
	}
	return mark - reach, fmt.Sprintf("correct_within is %s", time.Duration(reach)*time.Millisecond)
}

// barrier says why a site's late events cannot go back from a version to its base, or returns "".
func barrier(base, v *Version, site string) string {
	isGone := func(old plan.Site) bool {
		next := v.Site(old.Name)
		return !old.Leaves && (next == nil || next.Leaves || v.Parts(old.Whole()) != base.Parts(old.Whole()))
	}
	switch {
	case base.CorrectWithin == 0:
		return "the one before was planned without corrections"
	case slices.ContainsFunc(base.Sites, isGone):
		return "a site was removed, dropped or split then"
	case base.Site(site) == nil || base.Site(site).Leaves:
		return "this site joined then"
	case base.Residency.Lacks(v.Residency) != nil:
		return "some values had to stay at their sites from then on"
	case base.Control != v.Control:
		return "the control site moved then"
	case v.Resumes() || v.Resumed() != nil:
		return "a stopped rule was resumed then"
	case base.Discarded:
		return "the one before is no longer kept"
	}
	return ""
}
