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

// A source runs the stateless rules, and is the site's gatekeeper: it reports triggers and violations, and claims keys.
type source struct {
	*rules
	picker     *engine.Picker
	takers     []taker        // by pick
	latePicker *engine.Picker // nil until a late event has come
	watches    []*watch
	claimers   []*claimer
	agenda     agenda.Agenda[*watch]
	err        error
}

// A watch is a pulled unit at a source.
type watch struct {
	unit   *ir.Unit
	rule   *safezone.Rule
	keeper *safezone.Keeper // nil if each event is a trigger
	alibis *safezone.Alibis // nil if no event spares a trigger its report
	meter  func(*event.Event) []event.Value
	timer  agenda.Entry[*watch]
}

// A taker is what a watch does with the events of a pick.
type taker struct {
	*watch
	take func(w *watch, ev *event.Event, key string)
}

func newSource(s *setting) *source {
	src := &source{claimers: newClaimers(s)}
	src.rules = newRules(s, src.born)
	var picks []engine.Pick
	for id, lanes := range s.out.pulls {
		if lanes == nil {
			continue
		}
		pulled := s.plan.Pulled[id]
		w := &watch{unit: s.plan.Program.Units[id], rule: pulled.Rule}
		w.timer.Owner = w
		src.renew(w)
		src.watches = append(src.watches, w)
		take := src.trigger
		if w.keeper != nil {
			w.meter = engine.NewMeter(w.rule.Watch.Measures)
			take = src.measure
		}
		picks = append(picks, pulled.Watched)
		src.takers = append(src.takers, taker{w, take})
		if w.alibis != nil { // after the trigger, so that no event is its own alibi
			picks = append(picks, engine.Pick{Statement: pulled.Watched.Statement, Filters: []*ir.Filter{pulled.Alibi.Filter}})
			src.takers = append(src.takers, taker{w, src.noteAlibi})
		}
	}
	src.picker = engine.NewPicker(s.plan.Program, picks)
	return src
}

// renew gives a watch an empty state.
func (s *source) renew(w *watch) {
	if w.rule.Watch != nil {
		w.keeper = safezone.NewKeeper(w.rule, s.plan.SiteIndex(s.fragment.Site), func(r safezone.Report) { s.report(w, r) })
	}
	alibi := s.plan.Pulled[w.unit.ID].Alibi
	if alibi != nil {
		w.alibis = safezone.NewAlibis(alibi.Window)
	}
}

func (w *watch) size() int {
	switch {
	case w.keeper != nil:
		return w.keeper.Size()
	case w.alibis != nil:
		return w.alibis.Size()
	}
	return 0
}

func (s *source) stop(unit *ir.Unit) {
	for _, w := range s.watches {
		if w.unit == unit {
			s.renew(w)
			s.charge(unit, 0)
		}
	}
}

func (s *source) born(ev *event.Event) {
	s.out.route(ev)
	for _, c := range s.claimers {
		c.see(ev)
	}
	if len(s.watches) == 0 {
		return
	}
	if s.out.amendment != nil {
		s.reportLate(ev)
		return
	}
	s.picker.Each(ev, func(pick int, key string) {
		t := s.takers[pick]
		if s.life.reads(t.unit, ev) && !s.isStopped(t.unit) {
			t.take(t.watch, ev, key)
		}
	})
}

func (s *source) trigger(w *watch, ev *event.Event, key string) {
	if w.alibis == nil || !w.alibis.Has(ev.Stamp.Time, key) {
		s.report(w, safezone.Report{Time: ev.Stamp.Time, Key: key})
	}
}

func (s *source) noteAlibi(w *watch, ev *event.Event, key string) {
	w.alibis.Add(ev.Stamp.Time, key)
	s.checkSize(w)
}

func (s *source) measure(w *watch, ev *event.Event, key string) {
	w.keeper.Add(ev.Stamp.Time, key, w.meter(ev))
	s.schedule(w)
	s.checkSize(w)
}

func (s *source) checkSize(w *watch) {
	s.err = cmp.Or(s.err, s.limit(w.unit, w.size(), keyBytes*int64(w.size())))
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
		items += w.size()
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
		if w.alibis != nil {
			w.alibis.Transfer(c)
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
