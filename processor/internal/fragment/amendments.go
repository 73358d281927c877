package fragment

import (
	"bytes"
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A late event takes the same lanes as any other, as an amendment. A task that keeps nothing passes it on. One with
// rules runs those again, once without the latest amendments and once with them. It amends its own lanes by the difference.

// An amender is a core that does more with an amendment than with the entry that it is about.
type amender interface {
	amend(l *lane, a *wire.Amendment) error
}

func (s *shard) feedAmendment(l *lane, carrier *wire.Entry) error {
	a, err := carrier.Amendment()
	if err != nil {
		return l.unreadable(err)
	}
	if l.Origin == FromLog && !a.Stamp.Within(s.life.halt) {
		return nil
	}
	if l.Origin == FromLog || !a.HasEntry() {
		s.spreadNews(a)
	}
	if s.rereads() && a.Change != wire.Recalled {
		s.journal.noteCarrier(l, a)
	}
	if c, corrects := s.core.(*corrector); corrects {
		c.noteAmendment(a)
		s.noteArrears()
		return nil
	}
	if !a.HasEntry() {
		return nil
	}
	if core, ok := s.core.(amender); ok {
		return core.amend(l, a)
	}
	return s.out.amending(a.Change, a.Carrier, func() error { return s.core.feed(l, &a.Entry) })
}

// spreadNews tells all later tasks if a late event is older than the start of time, or than the version.
func (s *shard) spreadNews(a *wire.Amendment) {
	switch {
	case s.life.first() && a.Stamp.Time < s.earliest:
		s.earliest = a.Stamp.Time
		s.out.broadcast(wire.Started, a)
	case s.plan.BaseCorrects && s.life.phase >= live && a.Stamp.Within(s.life.begin) && carriedBy(a) > s.recalled:
		s.recalled = carriedBy(a)
		s.out.broadcast(wire.Recalled, a)
	}
}

// broadcast spares the directory, whose referrals would carry the news to every site.
func (o *outputs) broadcast(news wire.Change, a *wire.Amendment) {
	for _, lane := range o.lanes {
		if lane.cargo != plan.Claims && !a.Carrier.Within(o.committed) {
			o.write(lane, &a.Carrier, 0, wire.AppendAmendment(nil, news, &a.Carrier, &a.Stamp, nil))
		}
	}
}

// An amending is how all entries are written for a while.
type amending struct {
	change  wire.Change
	carrier event.Stamp
}

// amending has all that a function writes be amendments. Their carrier decides whether they have been committed.
func (o *outputs) amending(change wire.Change, carrier event.Stamp, write func() error) error {
	committed := o.committed
	o.committed = event.NoMark
	if carrier.Within(committed) {
		o.committed = event.Forever
	}
	o.amendment = &amending{change, carrier}
	err := write()
	o.amendment = nil
	o.committed = committed
	return err
}

// arrival returns the stamp with which an event takes its turn.
func (o *outputs) arrival(stamp *event.Stamp) *event.Stamp {
	if o.amendment != nil {
		return &o.amendment.carrier
	}
	return stamp
}

// twin returns a setting for a core that runs the past again. What that writes beyond a mark is only noted, for amendBy.
func (s *setting) twin(from int64) *setting {
	other := *s
	other.Memory = s.room()
	other.charged = map[*ir.Unit]int64{}
	other.out = newOutputs(&other, &wire.Progress{Mark: from, Notices: s.out.notices})
	other.out.onlyNotes = true
	return &other
}

// amendBy writes what two twins have noted differently so far, as amendments at a mark, and has them forget all.
func (o *outputs) amendBy(before, after *outputs, mark int64) error {
	for i, lane := range o.lanes {
		removed, added := difference(before.lanes[i].noted, after.lanes[i].noted)
		o.amendLane(lane, wire.Removed, mark, removed)
		o.amendLane(lane, wire.Added, mark, added)
		before.lanes[i].noted = nil
		after.lanes[i].noted = nil
	}
	for _, fault := range after.faults {
		isKnown := slices.ContainsFunc(before.faults, func(f engine.Fault) bool { return f.Statement == fault.Statement && f.Cause == fault.Cause })
		if !isKnown && o.isOpenAt(mark) {
			o.counts.Faults++
			o.faults = append(o.faults, fault)
		}
	}
	before.faults = nil
	after.faults = nil
	return cmp.Or(o.err, after.err)
}

func (o *outputs) amendLane(lane *outLane, change wire.Change, mark int64, entries []wire.Entry) {
	carrier := wire.AtMark(mark)
	for i := 0; i < len(entries) && o.isOpenAt(mark); i++ {
		entry := &entries[i]
		o.scratch = wire.AppendAmendment(o.scratch[:0], change, &carrier, &entry.Stamp, entry.Data)
		o.write(lane, &carrier, entry.Route, o.scratch)
		o.amended++
	}
}

func compareEntries(a, b *wire.Entry) int {
	return cmp.Or(a.Stamp.Compare(&b.Stamp), a.Route-b.Route, bytes.Compare(a.Data, b.Data))
}

// difference takes two lists in stamp order, and returns the entries that only the first has, and those that only the second has.
func difference(a, b []wire.Entry) (onlyA, onlyB []wire.Entry) {
	for len(a) > 0 && len(b) > 0 {
		switch order := compareEntries(&a[0], &b[0]); {
		case order < 0:
			onlyA, a = append(onlyA, a[0]), a[1:]
		case order > 0:
			onlyB, b = append(onlyB, b[0]), b[1:]
		default:
			a, b = a[1:], b[1:]
		}
	}
	return append(onlyA, a...), append(onlyB, b...)
}

// rereads reports whether the task may have to read its lanes again.
func (s *shard) rereads() bool {
	switch s.core.(type) {
	case *corrector, *combiner, *timeMachine:
		return s.plan.CorrectWithin > 0
	}
	return false
}

func (s *shard) transferPast(c *event.Codec) {
	event.Int(c, &s.earliest)
	s.inputs.transferPast(c)
	s.journal.transfer(c)
	if core, ok := s.core.(*corrector); ok {
		core.transferPast(c)
	}
}

// savePast returns what corrections need, if a plan has those.
func savePast(p *plan.Bound, transfer func(*event.Codec)) []byte {
	if p.CorrectWithin == 0 {
		return nil
	}
	c := event.NewEncoder(nil)
	transfer(c)
	return c.Bytes()
}

func restorePast(past []byte, transfer func(*event.Codec)) error {
	if past == nil {
		return nil
	}
	c := event.NewDecoder(past, nil)
	transfer(c)
	return c.Finish()
}
