package fragment

import (
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A relay only passes on what it gets, to the shards that need it.
type relay struct {
	*reader
	replies *replyReader // if those are its cargo
}

func newRelay(s *setting) *relay {
	r := &relay{reader: newReader(s)}
	if s.out.cargo == plan.Replies {
		r.replies = newReplyReader(s)
	}
	return r
}

func (r *relay) feed(l *lane, entry *wire.Entry) error {
	if l.Origin == FromLog || r.cargo(l) == plan.Events {
		return r.passEvent(l, entry)
	}
	if r.cargo(l) == plan.Dispatches {
		return r.passDispatch(l, entry)
	}
	r.out.count(&entry.Stamp).Events++
	if entry.Stamp.Within(r.out.committed) {
		return nil
	}
	if r.cargo(l) == plan.Detections {
		r.out.scratch = append(r.out.scratch[:0], entry.Data...)
		r.out.add(r.out.results, &entry.Stamp, entry.Route) // it has fitted once
		return nil
	}
	return r.passSignal(l, entry)
}

func (r *relay) passEvent(l *lane, entry *wire.Entry) error {
	ev, err := r.read(l, entry)
	if ev != nil {
		r.out.route(ev)
	}
	return err
}

func (r *relay) passDispatch(l *lane, entry *wire.Entry) error {
	w := r.out.ways[0]
	if unit := r.startedBy(l, entry); unit != nil {
		w.startReports(unit, &entry.Stamp)
		return nil
	}
	ev, err := r.read(l, entry)
	if err != nil || ev.Stamp.Within(r.out.committed) {
		return err
	}
	takers, _, _ := r.takersOf(l, entry) // the row has been read
	for place, unit := range r.plan.Channels[l.Channel].Readers {
		if takers.Has(place) {
			w.units = append(w.units, r.plan.Program.Units[unit])
		}
	}
	w.send(ev)
	return nil
}

func (r *relay) passSignal(l *lane, entry *wire.Entry) error {
	unit, err := r.pulled(l, entry)
	if err != nil {
		return err
	}
	key, err := r.signalKey(l, entry)
	if err != nil {
		return err
	}
	stamp := entry.Stamp
	if r.fragment.Kind == plan.Rekey {
		stamp.Rank = uint32(l.site) // as sender reads it
	}
	r.out.scratch = append(r.out.scratch[:0], entry.Data...)
	r.out.send(unit, key, &stamp)
	return nil
}

// signalKey returns the key of a report or a reply. A request needs none here, since time machines have no shards.
func (r *relay) signalKey(l *lane, entry *wire.Entry) (string, error) {
	switch r.cargo(l) {
	case plan.Reports:
		report, err := wire.ReportFormat.DecodeBare(entry.Data)
		if err != nil {
			return "", l.unreadable(err)
		}
		return string(report.Key), nil
	case plan.Replies:
		if err := r.replies.read(l, entry, &r.event); err != nil {
			return "", err
		}
		return r.replies.key(entry.Route, &r.event), nil
	}
	return "", nil
}

func (*relay) start(int64) error      { return nil }
func (*relay) nextDue() (int64, bool) { return 0, false }
func (*relay) advance(int64) error    { return nil }
func (*relay) size() int              { return 0 }

func (*relay) checkpoint(head []byte, _ bool) wire.Checkpoint { return wire.Checkpoint{Head: head} }
func (*relay) restore([][]byte, int64) error                  { return nil }
