package fragment

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// rules runs a fragment's units in one engine.
type rules struct {
	*reader
	engine *engine.Engine
	late   *engine.Engine // nil until a late event has come
	// At a home, these say which units the event at hand is for.
	lane   *lane
	takers wire.Takers
}

func newRules(s *setting, born func(*event.Event)) *rules {
	isDormant := func(unit *ir.Unit) bool { return s.life.phase == shadow || s.isStopped(unit) || s.isUnborn(unit) }
	return newRulesOf(s, s.plan.Units(s.fragment.Units), born, isDormant)
}

// newTwinRules returns rules that run some of the fragment's units again.
func newTwinRules(s *setting, units []*ir.Unit, startsDormant bool) *rules {
	return newRulesOf(s, units, s.out.route, func(*ir.Unit) bool { return startsDormant })
}

func newRulesOf(s *setting, units []*ir.Unit, born func(*event.Event), isDormant func(*ir.Unit) bool) *rules {
	r := &rules{reader: newReader(s)}
	var takes func(*ir.Unit) bool
	if slices.ContainsFunc(units, s.plan.IsHomed) {
		takes = func(unit *ir.Unit) bool { return s.isFor(r.lane, r.takers, unit) }
	}
	r.engine = engine.New(s.plan.Program, engine.Options{
		Units: units, Shard: s.shard, Shards: s.fragment.Shards, StateLimit: s.StateLimit, Memory: s.Memory,
		Home: takes != nil, Takes: takes, Born: born, Detected: s.out.detect, Faulted: s.out.fault, Dormant: isDormant, Spans: s.life.spans,
	})
	return r
}

func (r *rules) awake(unit *ir.Unit) bool { return r.engine.Awake(unit) }
func (r *rules) stop(unit *ir.Unit)       { r.engine.Stop(unit) }
func (r *rules) open(int64) bool          { return r.engine.Open() > 0 }

func (r *rules) wake(unit *ir.Unit, pieces []wire.Clause) error {
	return r.engine.Wake(unit, statesOf(pieces)...)
}

func (r *rules) retire() {
	r.life.retire(r.engine)
	r.late = nil
}

func (r *rules) bequeath(b *engine.Bequest, donor, heir *ir.Unit, only *engine.Sieve) []byte {
	return r.engine.BequeathKeys(b, donor, heir, only)
}

func (r *rules) feed(l *lane, entry *wire.Entry) error {
	if r.fragment.Kind == plan.Rules {
		return r.importRow(l, entry)
	}
	ev, err := r.read(l, entry)
	if ev == nil {
		return err
	}
	return r.engine.Send(ev)
}

// amend runs the stateless units on a late event, in an engine whose clock is at that.
func (r *rules) amend(l *lane, a *wire.Amendment) error {
	return r.out.amending(a.Change, a.Carrier, func() error {
		ev, err := r.read(l, &a.Entry)
		if ev == nil {
			return err
		}
		if r.late == nil || r.late.Now() > ev.Stamp.Time {
			r.late = r.engine.Sibling()
			if r.life.phase >= draining {
				r.life.retire(r.late)
			}
			err = r.late.Start(ev.Stamp.Time)
		}
		return cmp.Or(err, r.late.Send(ev))
	})
}

func (r *rules) importRow(l *lane, entry *wire.Entry) error {
	if unit := r.startedBy(l, entry); unit != nil {
		return r.engine.StartReports(unit, &entry.Stamp)
	}
	ev, err := r.readAhead(l, entry)
	if err != nil {
		return err
	}
	r.lane = l
	r.takers, _, _ = r.takersOf(l, entry) // the row has been read
	return r.engine.Import(ev)
}

func (r *rules) start(time int64) error   { return r.engine.Start(time) }
func (r *rules) nextDue() (int64, bool)   { return r.engine.NextDue() }
func (r *rules) advance(mark int64) error { return r.engine.Advance(mark) }
func (r *rules) size() int                { return r.engine.StateSize() }

func (r *rules) checkpoint(head []byte, whole bool) wire.Checkpoint {
	c := r.engine.BeginCheckpoint(whole)
	return wire.Checkpoint{Head: head, Next: c.Next, OnlyChanges: !c.Whole}
}

func (r *rules) restore(pages [][]byte, _ int64) error { return r.engine.Restore(pages...) }
