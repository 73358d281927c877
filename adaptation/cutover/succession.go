package cutover

import (
	"slices"

	"insitu/adaptation/status"
	"insitu/internal/base/event"
	"insitu/optimizer/planning"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Succession returns where the next version would take over from the live one.
func Succession(r *status.Report) *planning.Succession {
	l := r.Ledger
	live := l.Live()
	s := &planning.Succession{
		Version: len(l.Versions) + 1, Base: live.Plan, Cutover: live.Cutover, Anchor: event.NoMark, Lost: l.Lost,
		Stopped: stopped(r), Gaps: gaps(r), TakesAmendments: l.WriteFormat() >= wire.AmendmentsFormat,
		Draining: slices.ContainsFunc(l.Running(), func(v *ledger.Version) bool { return v.State == ledger.Draining && l.Successor(v).Drains }),
	}
	for _, v := range l.Versions {
		if v.Committed() && v.Losses != nil {
			s.LostUntil = new(v.Cutover)
		}
	}
	for _, sequencer := range r.Tasks(0) {
		site := live.Site(sequencer.Site())
		if site != nil && !site.Leaves {
			s.Anchor = max(s.Anchor, int64(sequencer.Mark))
		}
	}
	return s
}

// Recovery is Succession for the version that follows a drop. It may have to wait for a task to close its lanes, and then says why.
func Recovery(r *status.Report) (s *planning.Succession, missing string) {
	lost := r.Ledger.Undelivered()
	if lost != nil {
		return nil, "no site has taken the place of the control site " + lost[0].Control
	}
	s = staying(r)
	s.Position = s.Anchor
	s.Delivered = map[int]int64{}
	for _, v := range r.Ledger.Running() {
		closed, missing := r.Closed(v)
		if missing != "" {
			return nil, missing
		}
		for task, closures := range closed {
			if v.State == ledger.Correcting { // it has given all its rows
				break
			}
			deliversBase := v.Plan == s.Base && v.Fragments[task.Fragment].Kind == plan.Delivery
			for _, closure := range closures {
				// Before its cutover, a version's lanes matter only to its state.
				s.Position = min(s.Position, max(closure.Mark, v.Cutover))
				// The shards of a fragment may have got to different marks. The highest doubles no detection.
				mark, known := s.Delivered[closure.Fragment]
				if deliversBase && (!known || closure.Mark > mark) {
					s.Delivered[closure.Fragment] = closure.Mark
				}
			}
		}
	}
	return s, ""
}

// staying is Succession for a version that moves only what it must.
func staying(r *status.Report) *planning.Succession {
	s := Succession(r)
	s.Stay = true
	s.Rates = s.Base.Rates
	return s
}
