package fragment

import (
	"cmp"

	"insitu/internal/analysis/safezone"
	"insitu/internal/base/agenda"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// A source runs the stateless rules, and is the site's gatekeeper: it reports triggers and violations.
type source struct {
	*rules
	picker  *engine.Picker
	watches []*watch // by pick
	agenda  agenda.Agenda[*watch]
	err     error
}

// A watch is a pulled unit at a source.
type watch struct {
	unit   *ir.Unit
	rule   *safezone.Rule
	keeper *safezone.Keeper // nil if each event is a trigger
	meter  func(*event.Event) []event.Value
	timer  agenda.Entry[*watch]
}

func newSource(s *setting) *source {
	src := &source{}
	src.rules = newRules(s, src.born)
	var picks []engine.Pick
	for id, lanes := range s.out.pulls {
		if lanes == nil {
			continue
		}
		pulled := s.plan.Pulled[id]
		w := &watch{unit: s.plan.Program.Units[id], rule: pulled.Rule}
		w.timer.Owner = w
		if w.rule.Watch != nil {
			w.keeper = src.newKeeper(w)
			w.meter = engine.NewMeter(w.rule.Watch.Measures)
		}
		src.watches = append(src.watches, w)
		picks = append(picks, pulled.Watched)
	}
	src.picker = engine.NewPicker(s.plan.Program, picks)
	return src
}

func (s *source) newKeeper(w *watch) *safezone.Keeper {
	return safezone.NewKeeper(w.rule, s.plan.SiteIndex(s.fragment.Site), func(r safezone.Report) { s.report(w, r) })
}

func (s *source) stop(unit *ir.Unit) {
	for _, w := range s.watches {
		if w.unit == unit && w.keeper != nil {
			w.keeper = s.newKeeper(w)
			s.charge(unit, 0)
		}
	}
}

func (s *source) born(ev *event.Event) {
	s.out.route(ev)
	if len(s.watches) == 0 {
		return
	}
	s.picker.Each(ev, func(pick int, key string) {
		w := s.watches[pick]
		if !s.life.reads(w.unit, ev) || s.isStopped(w.unit) {
			return
		}
		if w.keeper == nil {
			s.report(w, safezone.Report{Time: ev.Stamp.Time, Key: key})
			return
		}
		w.keeper.Add(ev.Stamp.Time, key, w.meter(ev))
		s.schedule(w)
		s.err = cmp.Or(s.err, s.limit(w.unit, w.keeper.Size(), keyBytes*int64(w.keeper.Size())))
	})
}

func (s *source) report(w *watch, r safezone.Report) {
	// Time and site are enough to merge reports in the order of their causes.
	place := amongEventsOf(s.site.Name)
	if r.Timer {
		place = amongTimers
	}
	stamp := place.at(r.Time)
	s.out.count(stamp).Reports++
	signal(s.out, w.unit, r.Key, stamp, wire.ReportFormat, &wire.Report{Key: []byte(r.Key), Zone: r.Zone})
}

func (s *source) schedule(w *watch) {
	due, ok := w.keeper.NextDue()
	if ok {
		s.agenda.Set(&w.timer, due)
	}
}

func (s *source) nextDue() (int64, bool) { return s.agenda.Next() }

func (s *source) advance(mark int64) error {
	for timer := s.agenda.Take(mark); timer != nil; timer = s.agenda.Take(mark) {
		timer.Owner.keeper.Advance(mark)
		s.schedule(timer.Owner)
	}
	return cmp.Or(s.err, s.rules.advance(mark))
}

func (s *source) size() (items int) {
	for _, w := range s.watches {
		if w.keeper != nil {
			items += w.keeper.Size()
		}
	}
	return items
}

func (s *source) transfer(c *event.Codec) {
	transferEngine(c, s.engine, &s.err)
	for _, w := range s.watches {
		if w.keeper != nil {
			w.keeper.Transfer(c)
			s.schedule(w)
		}
	}
}

func (s *source) checkpoint(head []byte, _ bool) wire.Checkpoint {
	return saveInHead(head, s.transfer)
}

func (s *source) restore(pages [][]byte, _ int64) error {
	err := restoreHead(pages, s.transfer)
	return cmp.Or(err, s.err)
}
