package fragment

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/base/agenda"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// What an instance counts against the limits, besides what it keeps.
const instanceItems, instanceBytes = 32, 4 << 10

// An evaluator runs each pulled statement, unchanged, on the events of each pulled key of its shard.
//
// A key has an engine of its own, whose clock moves only while a request covers it. Between spans it is
// frozen, and the next reply brings the events that it has missed. The rows that it gives while it catches up
// are dropped, since they have been given before or lack events.
type evaluator struct {
	*setting
	reader *replyReader
	units  map[int]*pulledUnit

	instances map[unitKey]*instance
	agenda    agenda.Agenda[*instance]
	log       keyLog
	redos     map[unitKey]*redo
	err       error

	// The tick at hand: the events that have come for it, and what the instances have made of them.
	tick       int64
	replies    []pulledEvent
	born       []*event.Event
	detections []ir.Detection
}

type pulledUnit struct {
	*ir.Unit
	// model is never started. It has compiled the unit, and the stateless ones that read it, for every key's engine.
	model *engine.Engine
	size  int
	bytes int64
}

type instance struct {
	unitKey
	engine *engine.Engine
	until  int64 // the last tick that a request covers
	size   int
	bytes  int64
	timer  agenda.Entry[*instance]
}

type pulledEvent struct {
	*event.Event
	unit *pulledUnit
}

func newEvaluator(s *setting) *evaluator {
	e := &evaluator{setting: s, reader: newReplyReader(s), units: map[int]*pulledUnit{}, instances: map[unitKey]*instance{}, redos: map[unitKey]*redo{}}
	hosted := s.plan.Units(s.fragment.Units)
	for i, unit := range hosted {
		if s.plan.Pulled[unit.ID] != nil {
			e.units[unit.ID] = &pulledUnit{Unit: unit, model: e.compile(withReaders(unit, hosted[i+1:]))}
		}
	}
	return e
}

func (e *evaluator) compile(units []*ir.Unit) *engine.Engine {
	return engine.New(e.plan.Program, engine.Options{
		Units: units, StateLimit: e.StateLimit, Memory: e.room(),
		Born: e.noteBorn, Detected: e.noteDetection, Faulted: e.noteFault,
	})
}

// withReaders returns a unit, and those of some later ones that its rows reach.
func withReaders(unit *ir.Unit, later []*ir.Unit) []*ir.Unit {
	running := []*ir.Unit{unit}
	made := slices.Clone(unit.Outputs)
	isMade := func(schema *event.Schema) bool { return slices.Contains(made, schema) }
	for _, other := range later {
		if other.Stateless && slices.ContainsFunc(other.Inputs, isMade) {
			running = append(running, other)
			made = append(made, other.Outputs...)
		}
	}
	return running
}

func (e *evaluator) feed(l *lane, entry *wire.Entry) error {
	if e.cargo(l) == plan.Replies {
		return e.takeReply(l, entry)
	}
	request, err := e.readRequest(l, entry)
	if err != nil || e.isStopped(e.plan.Program.Units[request.Rule]) {
		return err
	}
	id := keyOf(request)
	e.noteChange(id)
	in := e.instances[id]
	// A resolver that has had to recover without a lost site's reports may ask again for what it has had.
	if in == nil || request.From < request.Tick && request.From <= in.until {
		in = e.renew(id)
		if e.life.phase >= draining {
			e.life.retire(in.engine)
		}
		err = in.engine.Start(request.From)
	}
	in.until = request.Until
	e.agenda.Set(&in.timer, request.Tick+1)
	return err
}

// renew gives a key a new engine.
func (e *evaluator) renew(id unitKey) *instance {
	in := e.instances[id]
	if in == nil {
		in = &instance{unitKey: id}
		in.timer.Owner = in
		e.instances[id] = in
	}
	in.engine = e.units[id.unit].model.Sibling()
	return in
}

func (e *evaluator) takeReply(l *lane, entry *wire.Entry) error {
	unit, err := e.pulled(l, entry)
	if err != nil || e.isStopped(unit) {
		return err
	}
	ev := &event.Event{}
	if err := e.reader.read(l, entry, ev); err != nil {
		return err
	}
	e.out.count(&entry.Stamp).Events++
	e.replies = append(e.replies, pulledEvent{ev, e.units[unit.ID]})
	return nil
}

func (e *evaluator) noteBorn(ev *event.Event) {
	if !ev.Stamp.Within(e.tick) {
		e.born = append(e.born, ev.Clone())
	}
}

func (e *evaluator) noteDetection(d *ir.Detection) {
	if !d.Row.Stamp.Within(e.tick) {
		e.detections = append(e.detections, *d)
	}
}

func (e *evaluator) noteFault(f engine.Fault) {
	if !f.Cause.Within(e.tick) {
		e.out.fault(f)
	}
}

func (e *evaluator) advance(mark int64) error {
	if len(e.redos) == 0 {
		return e.runTick(mark)
	}
	twins, err := e.redoAll()
	if err != nil {
		return err
	}
	return cmp.Or(e.runTick(mark), e.out.amendBy(twins[before], twins[after], mark))
}

func (e *evaluator) runTick(mark int64) error {
	e.tick = mark - 1
	if err := e.play(mark); err != nil {
		return err
	}
	for timer := e.agenda.Take(mark); timer != nil; timer = e.agenda.Take(mark) {
		if err := e.rouse(timer.Owner, mark); err != nil {
			return err
		}
	}
	e.emit()
	return nil
}

// play gives each key's instance its events from all sites, in order.
func (e *evaluator) play(mark int64) error {
	slices.SortFunc(e.replies, func(a, b pulledEvent) int { return a.Stamp.Compare(&b.Stamp) })
	for _, ev := range e.replies {
		in := e.instances[unitKey{ev.unit.ID, e.reader.key(ev.unit.ID, ev.Event)}]
		unasked := in == nil || in.until < e.tick
		if e.hasGap(ev.unit.Unit) && (unasked || ev.Stamp.Time < in.engine.Now()) {
			continue // some requests are gone
		}
		if unasked {
			return errUnasked
		}
		e.noteChange(in.unitKey)
		if err := in.engine.Import(ev.Event); err != nil {
			return err
		}
		e.agenda.Set(&in.timer, mark)
	}
	clear(e.replies)
	e.replies = e.replies[:0]
	return nil
}

var errUnasked = fmt.Errorf("%w: a site has sent an event that no request covers", wire.ErrDamaged)

// rouse advances an instance inside its span, or drops one that no later reply could catch up.
func (e *evaluator) rouse(in *instance, mark int64) error {
	if mark > in.until+1 {
		e.drop(in)
		return nil
	}
	e.noteChange(in.unitKey)
	if err := in.engine.Advance(mark); err != nil {
		return err
	}
	e.settle(in)
	unit := e.units[in.unit]
	return e.limit(unit.Unit, unit.size, unit.bytes)
}

func (e *evaluator) drop(in *instance) {
	e.noteChange(in.unitKey)
	e.agenda.Cancel(&in.timer)
	unit := e.units[in.unit]
	delete(e.instances, in.unitKey)
	unit.size -= in.size
	unit.bytes -= in.bytes
	e.charge(unit.Unit, unit.bytes)
}

func (e *evaluator) stop(unit *ir.Unit) {
	e.abandonCheckpoint()
	for id, in := range e.instances {
		if id.unit == unit.ID {
			e.drop(in)
		}
	}
}

// settle counts an instance's state, and sets when it must next wake.
func (e *evaluator) settle(in *instance) {
	due, ok := in.engine.NextDue()
	if !ok || due > in.until+1 {
		due = e.plan.Pulled[in.unit].Stale(in.until)
	}
	e.agenda.Set(&in.timer, due)
	size := instanceItems + in.engine.StateSize()
	bytes := instanceBytes + in.engine.StateBytes()
	unit := e.units[in.unit]
	unit.size += size - in.size
	unit.bytes += bytes - in.bytes
	in.size = size
	in.bytes = bytes
}

// emit puts the rows of all keys in order.
func (e *evaluator) emit() {
	slices.SortFunc(e.born, func(a, b *event.Event) int { return a.Stamp.Compare(&b.Stamp) })
	for _, ev := range e.born {
		e.out.route(ev)
	}
	slices.SortStableFunc(e.detections, func(a, b ir.Detection) int { return a.Row.Stamp.Compare(&b.Row.Stamp) })
	for i := range e.detections {
		e.out.detect(&e.detections[i])
	}
	e.born = nil
	e.detections = nil
}

// A pulled unit is rebuilt from history, so it neither inherits nor hands over.
func (e *evaluator) awake(*ir.Unit) bool { return false }

func (e *evaluator) wake(*ir.Unit, []wire.Clause) error { return nil }

func (e *evaluator) bequeath(*engine.Bequest, *ir.Unit, *ir.Unit, *engine.Sieve) []byte { return nil }

func (e *evaluator) retire() {
	e.abandonCheckpoint()
	for _, in := range e.instances {
		e.life.retire(in.engine)
	}
}

// open cannot know the partial matches of keys that have not been pulled, so it waits until any would have ended.
func (e *evaluator) open(mark int64) bool {
	for id, unit := range e.units {
		finishing := !e.isStopped(unit.Unit) && e.life.finishing[unit.Statements[0].Rank]
		rule := e.plan.Pulled[id]
		if finishing && mark <= e.life.end+rule.Before+rule.After {
			return true
		}
	}
	return false
}

func (e *evaluator) size() (items int) {
	for _, unit := range e.units {
		items += unit.size
	}
	return items
}

func (e *evaluator) start(int64) error      { return nil }
func (e *evaluator) nextDue() (int64, bool) { return e.agenda.Next() }
