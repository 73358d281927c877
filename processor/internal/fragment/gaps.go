package fragment

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// takeNotices passes on those of a block, and acts on them.
func (s *shard) takeNotices(notices wire.Notices) error {
	for _, n := range notices {
		if !n.OnLog() && (n.Unit < 0 || n.Unit >= len(s.plan.Program.Units)) {
			return wire.ErrDamaged
		}
		if n.From >= n.Until {
			continue
		}
		news := s.out.notify(n)
		switch {
		case news && n.OnLog():
			s.spreadLogGaps()
		case news && n.Stops:
			s.awaitStops(n)
		}
	}
	return nil
}

// spreadLogGaps gives a gap to each unit that would have had some of the events which the log lacks.
// That may be known only once the cutover is.
func (s *shard) spreadLogGaps() {
	for _, n := range slices.Clone(s.out.notices) {
		if !n.OnLog() {
			continue
		}
		types := s.plan.Arising(s.plan.Site(s.fragment.Site))
		s.addGaps(n.From, n.Until, func(unit *ir.Unit) bool { return unit.ReadsAny(types) && s.life.since(unit) < n.Until })
	}
}

func (s *setting) addGaps(from, until int64, lacks func(*ir.Unit) bool) {
	s.notifyAll(s.plan.Gaps(from, until, lacks))
}

func (s *setting) notifyAll(gaps wire.Notices) {
	for _, gap := range gaps {
		s.out.notify(gap)
	}
}

// addGap says that a unit goes on from the mark without some of its state.
func (s *shard) addGap(unit *ir.Unit) {
	s.addGaps(s.mark, s.mark, func(other *ir.Unit) bool { return other == unit })
	if c, corrects := s.core.(*corrector); corrects && s.out.committed > s.mark { // the rows that stand were made with that state
		c.circuitOf(unit).distrust(s.out.committed)
	}
}

// gapsOf returns a unit's gaps that reach beyond a mark.
func (s *setting) gapsOf(unit *ir.Unit, mark int64) wire.Notices {
	return slices.DeleteFunc(s.out.notices.After(mark), func(n wire.Notice) bool { return n.Unit != unit.ID || n.Stops })
}

// hasGap reports whether a unit may lack something now.
func (s *setting) hasGap(unit *ir.Unit) bool {
	return slices.ContainsFunc(s.out.notices, func(n wire.Notice) bool { return n.Unit == unit.ID })
}

// A hole is what a lane has lost: all beyond a mark, up to the first block that is left.
type hole struct {
	from, until int64
	// recreated is set if its topic is a new one. Its writer may then have lost its state as well.
	recreated bool
}

// gaps returns what a hole in a lane between two tasks does to the units.
func (h *hole) gaps(p *plan.Bound, lane plan.Lane) wire.Notices {
	channel := &p.Channels[lane.Channel]
	all := channel.Readers == nil && channel.Routes != nil
	until := h.until
	if cargo := p.Cargoes[lane.Channel]; cargo == plan.Claims || cargo == plan.Referrals {
		until = p.LeasesEnd(until) // no site asks again before that
	}
	return p.Gaps(h.from, until, func(unit *ir.Unit) bool {
		return all || slices.Contains(channel.Readers, unit.ID) || h.recreated && slices.Contains(p.Fragments[channel.From].Units, unit.ID)
	})
}

// bridge notes the hole before a lane's block, which lies at an offset.
func (s *shard) bridge(l *lane, offset int64, h *hole) error {
	s.changes++
	machine, ok := s.core.(*timeMachine)
	if ok && machine.events == l {
		machine.past.index = []landmark{{event.NoMark, offset}}
	}
	s.journal.noteHole(l.index, offset, h.until)
	if s.fragment.Kind == plan.Directory { // what it has answered since may rest on the claims that are gone
		h.until = max(h.until, s.out.committed)
	}
	if l.Origin == FromLog {
		return s.takeNotices(wire.Notices{wire.LogGap(h.from, h.until)})
	}
	return s.takeNotices(h.gaps(s.plan, l.Lane))
}

// notify reports whether a notice is news. Each lane gets it from its next block on, if it concerns what lies that way.
func (o *outputs) notify(n wire.Notice) (news bool) {
	news = o.notices.Add(n)
	if news {
		o.post()
	}
	return news
}

func (o *outputs) post() {
	for _, lane := range o.lanes {
		lane.Notices = nil
		for _, n := range o.notices.After(lane.mark) {
			if !n.OnLog() && o.concerns(lane, n) {
				lane.Notices = append(lane.Notices, n)
			}
		}
	}
}

func (o *outputs) concerns(lane *outLane, n wire.Notice) bool {
	if lane == o.results {
		return o.setting.isCollector() || slices.Contains(o.setting.fragment.Units, n.Unit)
	}
	if lane.ahead == nil {
		lane.ahead = o.setting.plan.UnitsFrom(lane.reader)
	}
	if !n.Stops {
		return lane.ahead[n.Unit]
	}
	program := o.setting.plan.Program
	return slices.ContainsFunc(program.StoppedWith(program.Units[n.Unit]), func(unit *ir.Unit) bool { return lane.ahead[unit.ID] })
}

// forgetNotices drops those that the task and all of its lanes have passed.
func (o *outputs) forgetNotices(mark int64) {
	if o.notices == nil {
		return
	}
	for _, lane := range o.lanes {
		mark = min(mark, lane.mark)
	}
	o.notices = o.notices.After(mark)
	o.post()
}
