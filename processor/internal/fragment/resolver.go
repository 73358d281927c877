package fragment

import (
	"insitu/internal/analysis/safezone"
	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// A resolver turns the reports of all sites into pull requests, for the keys of its shard.
type resolver struct {
	*setting
	gate   *safezone.Resolver
	covers []cover
}

func newResolver(s *setting) *resolver {
	r := &resolver{setting: s}
	rules := make([]*safezone.Rule, len(s.plan.Pulled))
	for id, lanes := range s.out.pulls {
		if lanes != nil {
			rules[id] = s.plan.Pulled[id].Rule
		}
	}
	r.gate = safezone.NewResolver(rules, r.request)
	return r
}

func (r *resolver) feed(l *lane, entry *wire.Entry) error {
	r.coverAll()
	unit, err := r.pulled(l, entry)
	if err != nil || r.isStopped(unit) {
		return err
	}
	site, err := r.sender(l, entry)
	if err != nil {
		return err
	}
	r.out.count(&entry.Stamp).Events++
	report, err := wire.ReportFormat.DecodeBare(entry.Data)
	if err == nil {
		err = r.gate.Report(unit.ID, site, wire.MarkBefore(&entry.Stamp), event.View(report.Key), report.Zone)
	}
	if err != nil {
		return l.unreadable(err)
	}
	keys := r.gate.Size(unit.ID)
	return r.limit(unit, keys, keyBytes*int64(keys))
}

func (r *resolver) request(request safezone.Request) {
	if r.isStopped(r.plan.Program.Units[request.Rule]) {
		return
	}
	stamp := beforeEvents.at(request.Tick)
	r.out.count(stamp).Pulls++
	signal(r.out, r.plan.Program.Units[request.Rule], request.Key, stamp, wire.RequestFormat,
		&wire.Request{Key: []byte(request.Key), Back: request.Tick - request.From, Ahead: request.Until - request.Tick})
}

// readRequest is the reverse of request.
func (s *setting) readRequest(l *lane, entry *wire.Entry) (safezone.Request, error) {
	unit, err := s.pulled(l, entry)
	if err != nil {
		return safezone.Request{}, err
	}
	request, err := wire.RequestFormat.DecodeBare(entry.Data)
	if err != nil {
		return safezone.Request{}, l.unreadable(err)
	}
	tick := entry.Stamp.Time
	return safezone.Request{Rule: unit.ID, Key: string(request.Key), Tick: tick, From: tick - request.Back, Until: tick + request.Ahead}, nil
}

func (r *resolver) advance(mark int64) error {
	r.coverAll()
	r.gate.Advance(mark)
	return nil
}

func (r *resolver) size() (keys int) {
	for id := range r.plan.Pulled {
		keys += r.gate.Size(id)
	}
	return keys
}

func (r *resolver) start(int64) error      { return nil }
func (r *resolver) nextDue() (int64, bool) { return r.gate.NextDue() }

func (r *resolver) checkpoint(head []byte, _ bool) wire.Checkpoint {
	return saveInHead(head, r.gate.Transfer)
}

func (r *resolver) restore(pages [][]byte, _ int64) error {
	return restoreHead(pages, r.gate.Transfer)
}
