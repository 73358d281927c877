package fragment

import (
	"cmp"
	"errors"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A late event of a pulled rule is a trigger of its own kind. The resolver asks for all that can have a part in the rows
// which it may change. The evaluator runs the rule on that twice, and goes on with the second engine if the key is pulled.

// reportLate tells the resolvers of the units that read a late event.
func (s *source) reportLate(ev *event.Event) {
	if s.latePicker == nil {
		var picks []engine.Pick
		for _, w := range s.watches {
			picks = append(picks, s.plan.Pulled[w.unit.ID].Watched, s.plan.Pulled[w.unit.ID].Needed)
		}
		s.latePicker = engine.NewPicker(s.plan.Program, picks)
	}
	reported := -1
	s.latePicker.Each(ev, func(pick int, key string) {
		w := s.watches[pick/2]
		if reported == pick/2 || !s.life.reads(w.unit, ev) || s.isStopped(w.unit) {
			return
		}
		reported = pick / 2
		if isWatched := pick%2 == 0; !isWatched {
			s.out.amendment.change = wire.Context
		}
		signal(s.out, w.unit, key, amongEventsOf(s.site.Name).at(ev.Stamp.Time), wire.ReportFormat, &wire.Report{Key: []byte(key)})
		s.out.amendment.change = wire.Added
	})
}

// A cover is a key that must be pulled from a tick on, for a late event's sake.
type cover struct {
	unitKey
	tick, until int64
}

func (r *resolver) amend(l *lane, a *wire.Amendment) error {
	unit, err := r.pulled(l, &a.Entry)
	if err != nil || r.isStopped(unit) {
		return err
	}
	report, err := wire.ReportFormat.DecodeBare(a.Data)
	if err != nil {
		return l.unreadable(err)
	}
	rule, key := r.plan.Pulled[unit.ID], string(report.Key)
	time, tick := a.Stamp.Time, a.Carrier.Time
	reach := rule.Before + rule.After
	until := time + rule.After
	if rule.Watch != nil { // no zone counts the event
		until = time + rule.Before
	}
	change := wire.Context
	if a.Change == wire.Added && until >= tick {
		change = wire.Added
	} else if time+reach >= tick && r.gate.Knows(unit.ID, key) {
		change, until = wire.Added, tick
	}
	if change == wire.Added {
		r.covers = append(r.covers, cover{unitKey{unit.ID, key}, tick, until})
	}
	request := &wire.Request{Key: report.Key, Back: reach, Ahead: min(reach+1, tick-time)}
	return r.out.amending(change, a.Carrier, func() error {
		r.out.count(&a.Stamp).Pulls++
		signal(r.out, unit, key, beforeEvents.at(time), wire.RequestFormat, request)
		return nil
	})
}

// coverAll follows the amendments of a tick, since its requests must.
func (r *resolver) coverAll() {
	for _, c := range r.covers {
		r.gate.Cover(c.unit, c.key, c.tick, c.until)
	}
	r.covers = nil
}

// A redo is the stretch between two marks for which a key is run again.
type redo struct {
	from, until int64
	stays       bool // the key is pulled from there on
	events      [views][]*event.Event
}

// noteRedo joins a request for a correction to those of its key.
func (s *setting) noteRedo(redos map[unitKey]*redo, l *lane, a *wire.Amendment) error {
	request, err := s.readRequest(l, &a.Entry)
	if err != nil {
		return err
	}
	r := redos[keyOf(request)]
	if r == nil {
		r = &redo{from: request.From, until: request.Until}
		redos[keyOf(request)] = r
	}
	r.from = min(r.from, request.From)
	r.until = max(r.until, request.Until)
	r.stays = r.stays || a.Change == wire.Added
	return nil
}

func (m *timeMachine) amend(l *lane, a *wire.Amendment) error {
	if l == m.requests {
		return m.noteRedo(m.redos, l, a)
	}
	if err := m.readRow(l, &a.Entry); err != nil {
		return l.unreadable(err)
	}
	m.each(&m.event, func(id unitKey) { m.past.rememberLate(id, &a.Entry) })
	return nil
}

// answerRedos sends the events of all keys that are run again at a mark.
func (m *timeMachine) answerRedos(mark int64) error {
	if len(m.redos) > 0 && m.revision == nil && mark > m.out.committed {
		from, until := event.Forever, event.NoMark
		for _, r := range m.redos {
			from, until = min(from, r.from), max(until, r.until)
		}
		m.revision = m.journal.revise([]*lane{m.events}, from, until, [views]int64{mark - 1, mark}, func(*lane, *wire.Entry) bool { return true })
	}
	for m.revision != nil {
		entry, err := m.revision.next()
		switch {
		case errors.Is(err, errPastGone):
			m.noteLoss(mark)
			m.revision = nil
		case err != nil:
			return err
		case entry == nil:
			m.revision = nil
		default:
			if err := m.answerRedo(entry, mark); err != nil {
				return err
			}
		}
	}
	clear(m.redos)
	return nil
}

func (m *timeMachine) answerRedo(entry *revised, mark int64) error {
	if err := m.readRow(m.events, entry.Entry); err != nil {
		return m.events.unreadable(err)
	}
	change := wire.Added
	if entry.count[before] > 0 {
		change = wire.Context
	}
	return m.out.amending(change, wire.AtMark(mark), func() error {
		m.each(&m.event, func(id unitKey) {
			if r := m.redos[id]; r != nil && !entry.Stamp.Within(r.from) && entry.Stamp.Within(r.until) {
				m.reply(id, mark-1, &m.event)
			}
		})
		return nil
	})
}

func (e *evaluator) amend(l *lane, a *wire.Amendment) error {
	unit, err := e.pulled(l, &a.Entry)
	if err != nil || e.isStopped(unit) {
		return err
	}
	if e.cargo(l) != plan.Replies {
		return e.noteRedo(e.redos, l, a)
	}
	ev := &event.Event{}
	if err := e.reader.read(l, &a.Entry, ev); err != nil {
		return err
	}
	r := e.redos[unitKey{unit.ID, e.reader.key(unit.ID, ev)}]
	switch {
	case r == nil && e.hasGap(unit):
	case r == nil:
		return errUnasked
	case a.Change == wire.Context:
		r.events[before] = append(r.events[before], ev)
		fallthrough
	default:
		r.events[after] = append(r.events[after], ev)
	}
	return nil
}

// redoAll runs the keys again that have had late events. It returns what each view has given.
func (e *evaluator) redoAll() (twins [views]*outputs, err error) {
	lacksSite := slices.ContainsFunc(e.lanes, func(l *lane) bool { return l.cursor.Partial != event.Forever })
	for id, r := range e.redos {
		if lacksSite || e.hasGap(e.plan.Program.Units[id.unit]) { // the rows that stand may have had events that no longer come
			r.events[before] = r.events[after]
		}
	}
	for view := range views {
		twin := newEvaluator(e.twin(event.NoMark))
		twin.tick = event.NoMark
		for _, id := range sortedKeys(e.redos) {
			r := e.redos[id]
			redone := twin.units[id.unit].model.Sibling()
			if e.life.phase >= draining {
				e.life.retire(redone)
			}
			err := r.run(redone, view)
			if in := e.instances[id]; err == nil && view == after && r.stays && in != nil {
				e.noteChange(id)
				err = e.renew(id).engine.Restore(redone.Snapshot())
				e.agenda.Set(&in.timer, r.until+1)
			}
			if err != nil {
				return twins, err
			}
		}
		twin.emit()
		twins[view] = twin.out
	}
	clear(e.redos)
	return twins, nil
}

func (r *redo) run(e *engine.Engine, view int) error {
	slices.SortFunc(r.events[view], func(a, b *event.Event) int { return a.Stamp.Compare(&b.Stamp) })
	err := e.Start(r.from)
	for _, ev := range r.events[view] {
		err = cmp.Or(err, e.Import(ev))
	}
	return cmp.Or(err, e.Advance(r.until))
}
