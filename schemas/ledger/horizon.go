package ledger

import (
	"fmt"
	"time"

	"insitu/internal/base/event"
)

// Horizon returns the time of the oldest event that can still be corrected for when a site is at a mark, and why no older can.
// The site's own setting is within.
func (l *Ledger) Horizon(mark int64, within time.Duration) (oldest int64, why string) {
	reach := within.Milliseconds()
	floor, whyFloor := event.NoMark, ""
	for i := range l.Versions {
		v := &l.Versions[i]
		if !v.Committed() || v.Cutover > mark {
			continue
		}
		reach = min(within.Milliseconds(), v.CorrectWithin)
		if until := l.takesOverUntil(v); v.Base > 0 && until >= floor {
			floor = until
			whyFloor = fmt.Sprintf("corrections reach back only to when version %d had taken over", v.Version)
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

// takesOverUntil returns the time from which a version's base has no part in the detections.
func (l *Ledger) takesOverUntil(v *Version) int64 {
	if !v.Drains {
		return v.Cutover
	}
	limit := v.Cutover + v.DrainLimit
	if base := l.Version(v.Base); base.State == Retired {
		return min(limit, max(v.Cutover, base.Drained+1))
	}
	return limit
}
