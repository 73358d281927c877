package cutover

import (
	"slices"

	"insitu/internal/event"
	"insitu/internal/ledger"
	"insitu/internal/status"
	"insitu/optimizer"
)

// Succession returns where the next version would take over from the live one.
func Succession(r *status.Report) *optimizer.Succession {
	l := r.Ledger
	live := l.Live()
	s := &optimizer.Succession{
		Version: len(l.Versions) + 1, Base: live.Plan, Cutover: live.Cutover, Anchor: event.NoMark, Lost: l.Lost,
		Draining: slices.ContainsFunc(l.Running(), func(v *ledger.Version) bool { return v.State == ledger.Draining && l.Successor(v).Drains }),
	}
	for _, sequencer := range r.Tasks(0) {
		if site := live.Site(sequencer.Site()); site != nil && !site.Leaves {
			s.Anchor = max(s.Anchor, int64(sequencer.Mark))
		}
	}
	return s
}
