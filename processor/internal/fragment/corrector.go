package fragment

import (
	"cmp"
	"errors"
	"slices"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// A corrector is the core of a rules fragment. At the end of a millisecond that has brought amendments,
// it runs the circuits that they concern again, and takes over their state.
type corrector struct {
	*rules
	circuits []*circuit
	router   *engine.Router
	reached  []*ir.Unit // by the event at hand
	same     *engine.Bequest
	origins  map[int]*origin // by unit

	fed, keepsakes              int64 // counts of entries since the task started, and of all that it has kept
	nextImageFed, nextImageMark int64
}

// A circuit is some units that feed each other within the task, and so must run again together.
type circuit struct {
	units    []*ir.Unit
	stateful []*ir.Unit
	// horizon is how far back its state reaches, or rulediff.NoHorizon if it needs images.
	horizon int64
	split   *ir.Split // nil unless its keys can run apart
	keyOf   map[*event.Schema]func(*event.Event) []event.Value
	images  images
	started int64       // when time began, as its state has it
	due     *correction // nil unless something has been amended in this millisecond
}

// A correction is the work on one circuit.
type correction struct {
	earliest, latest int64 // the marks before the first entry that is amended, and after the last
	keys             *engine.Keys
	*rerun
	twins    [views]*rules
	base     *image // nil unless it starts from one
	recalled map[Keepsake]Kept
}

func newCorrector(s *setting) *corrector {
	c := &corrector{rules: newRules(s, s.out.route), origins: map[int]*origin{}, nextImageMark: event.NoMark}
	var owned []*ir.Unit
	for _, units := range connected(s.plan.Units(s.fragment.Units)) {
		next := &circuit{horizon: rulediff.NoHorizon}
		for _, unit := range units {
			if unit.Stateless || s.owns(unit) {
				next.units = append(next.units, unit)
			}
			if s.owns(unit) {
				next.stateful = append(next.stateful, unit)
			}
		}
		if len(next.stateful) == 1 {
			c.narrow(next, next.stateful[0])
		}
		if len(next.stateful) > 0 {
			c.circuits = append(c.circuits, next)
			owned = append(owned, next.stateful...)
		}
	}
	c.router = engine.NewRouter(s.plan.Program, owned, 1)
	c.router.Sees = func(unit *ir.Unit, _ *event.Event) bool {
		c.reached = append(c.reached, s.plan.Program.Units[unit.ID])
		return false
	}
	return c
}

// connected parts some units, which are in order, into those that feed each other.
func connected(units []*ir.Unit) (parts [][]*ir.Unit) {
	for _, unit := range units {
		feeds := func(other *ir.Unit) bool { return unit.ReadsAny(other.Outputs) }
		var joined []*ir.Unit
		parts = slices.DeleteFunc(parts, func(part []*ir.Unit) bool {
			isFeeder := slices.ContainsFunc(part, feeds)
			if isFeeder {
				joined = append(joined, part...)
			}
			return isFeeder
		})
		slices.SortFunc(joined, func(a, b *ir.Unit) int { return a.ID - b.ID })
		parts = append(parts, append(joined, unit))
	}
	return parts
}

// narrow notes what spares a circuit of one unit some work.
func (c *corrector) narrow(of *circuit, unit *ir.Unit) {
	if horizon, bounded := locality.Horizon(unit.Statements[0]); bounded && horizon <= c.plan.CorrectWithin {
		of.horizon = horizon
	}
	if unit.Splits == nil || unit.Combines {
		return
	}
	of.split = &unit.Splits[0]
	of.keyOf = map[*event.Schema]func(*event.Event) []event.Value{}
	for schema, key := range of.split.Keys {
		of.keyOf[schema] = engine.NewMeter([]*ir.Expr{key})
	}
}

// key returns false for an event that concerns all keys.
func (c *circuit) key(b []byte, ev *event.Event) ([]byte, bool) {
	meter := c.keyOf[ev.Schema]
	if meter == nil {
		return b, false
	}
	return event.AppendKey(b, meter(ev)[0]), true
}

func (c *corrector) start(time int64) error {
	for _, own := range c.circuits {
		own.started = time
	}
	return c.rules.start(time)
}

func (c *corrector) feed(l *lane, entry *wire.Entry) error {
	c.fed++
	return c.rules.feed(l, entry)
}

// readers returns the units that an entry is for, and its event if it has one. Both last until the next call.
func (c *corrector) readers(l *lane, entry *wire.Entry) ([]*ir.Unit, *event.Event, error) {
	c.reached = c.reached[:0]
	if unit := c.startedBy(l, entry); unit != nil {
		return append(c.reached, unit), nil, nil
	}
	if err := c.readRow(l, entry); err != nil {
		return nil, nil, l.unreadable(err)
	}
	c.router.Route(&c.event)
	if takers, _, _ := c.takersOf(l, entry); takers != nil {
		c.reached = slices.DeleteFunc(c.reached, func(unit *ir.Unit) bool { return !c.isFor(l, takers, unit) })
	}
	return c.reached, &c.event, nil
}

func (c *corrector) amend(l *lane, a *wire.Amendment) error {
	units, ev, err := c.readers(l, &a.Entry)
	for _, unit := range units {
		i := slices.IndexFunc(c.circuits, func(own *circuit) bool { return slices.Contains(own.stateful, unit) })
		stop := c.stopOf(unit)
		switch {
		case i < 0 || a.Stamp.Within(c.life.since(unit)) && !c.life.first():
		case stop == nil:
			c.circuits[i].note(wire.MarkBefore(&a.Stamp), ev)
		case a.Stamp.Within(stop.Mark) && stop.Obstacle == "":
			stop.Obstacle = "late events have come for the time before it stopped"
			c.changes++
		}
	}
	return err
}

// note has the circuit run again from a mark: for an event's key, or else for all.
func (c *circuit) note(mark int64, ev *event.Event) {
	if c.due == nil {
		c.due = &correction{earliest: mark, latest: mark + 1, keys: &engine.Keys{Split: c.split, Set: map[string]bool{}}, recalled: map[Keepsake]Kept{}}
	}
	c.due.earliest = min(c.due.earliest, mark)
	c.due.latest = max(c.due.latest, mark+1)
	if ev == nil || c.due.keys == nil {
		c.due.keys = nil
	} else if key, hasKey := c.key(nil, ev); hasKey {
		c.due.keys.Set[string(key)] = true
	} else {
		c.due.keys = nil
	}
}

func (c *corrector) advance(mark int64) error {
	if err := c.rules.advance(mark); err != nil {
		return err
	}
	for _, own := range c.circuits {
		if c.journal.start < own.started && own.needsStart() {
			own.note(c.journal.start-1, nil)
			own.due.latest = mark
		}
		if err := c.correct(own, mark); err != nil {
			return err
		}
		own.started = c.journal.start
	}
	c.takeImages(mark)
	return nil
}

func (c *circuit) needsStart() bool {
	return slices.ContainsFunc(c.stateful, func(unit *ir.Unit) bool { return unit.NeedsStart })
}

func (c *corrector) correct(of *circuit, mark int64) error {
	if of.due == nil {
		return nil
	}
	var err error
	if of.due.rerun == nil {
		err = c.prepare(of, mark)
	}
	if err == nil {
		err = of.due.run()
	}
	if err == nil && of.due.until == mark {
		err = c.takeOver(of)
	}
	if errors.Is(err, errPastGone) || errors.Is(err, ErrGone) {
		c.changes++
		c.addGaps(mark, mark, func(unit *ir.Unit) bool { return slices.Contains(of.stateful, unit) })
		err = nil
	}
	if err == nil {
		of.due = nil
	}
	return err
}

// prepare chooses where a correction begins, and sets up its engines. It changes nothing before it has all that it needs.
func (c *corrector) prepare(of *circuit, mark int64) error {
	due := of.due
	units := slices.DeleteFunc(slices.Clone(of.units), c.isStopped)
	from, until := event.NoMark, mark
	due.base = of.images.latestSound(due.earliest)
	switch {
	case due.base != nil:
		from = due.base.mark
	case of.horizon != rulediff.NoHorizon && due.earliest-of.horizon-1 >= c.awakeSince(of.stateful[0]):
		from = due.earliest - of.horizon - 1
	}
	if of.horizon != rulediff.NoHorizon {
		until = min(mark, due.latest+of.horizon+1)
	}
	wakings, err := c.wakings(of, from)
	if err != nil {
		return err
	}
	renewed := of.images.spoil(due.earliest, from)
	if renewed != nil || !c.engine.Awake(of.stateful[0]) {
		due.keys = nil
	}
	run := &rerun{out: c.out, pauses: slices.Clone(renewed), floor: event.NoMark}
	for _, w := range wakings {
		run.pauses = append(run.pauses, w.mark)
	}
	slices.Sort(run.pauses)
	run.pauses = slices.DeleteFunc(slices.Compact(run.pauses), func(pause int64) bool { return pause > until })
	run.pause = func(pause int64) error {
		err := c.wakeTwins(due, wakings, pause)
		if slices.Contains(renewed, pause) {
			of.images.put(c.imageOf(of, due.twins[after].engine, pause))
		}
		return err
	}
	for view := range views {
		twin := newTwinRules(c.twin(due.earliest), units, wakings != nil || from == event.NoMark && !c.life.first())
		due.twins[view], run.cores[view], run.twins[view] = twin, twin, twin.out
		if err := twin.start(c.startOf(of, view, from)); err != nil {
			return err
		}
	}
	run.revision = c.journal.revise(c.lanes, from, until, mark, func(l *lane, entry *wire.Entry) bool { return c.concerns(of, l, entry) })
	due.rerun = run
	return nil
}

// startOf returns the time at which one of a correction's engines starts.
func (c *corrector) startOf(of *circuit, view int, from int64) int64 {
	switch {
	case from != event.NoMark:
		return from
	case view == before && of.needsStart():
		return of.started
	}
	return c.journal.start
}

// awakeSince returns the mark from which a unit has had all its events.
func (c *corrector) awakeSince(unit *ir.Unit) int64 {
	switch o := c.origins[unit.ID]; {
	case o != nil:
		return o.mark
	case c.life.first():
		return c.journal.start
	}
	return event.Forever
}

// concerns reports whether a correction needs an entry. One that cannot be read is left for an engine to complain of.
func (c *corrector) concerns(of *circuit, l *lane, entry *wire.Entry) bool {
	units, ev, err := c.readers(l, entry)
	if !slices.ContainsFunc(units, func(unit *ir.Unit) bool { return slices.Contains(of.stateful, unit) }) {
		return err != nil
	}
	if of.due.keys == nil {
		return true
	}
	var room [64]byte
	key, hasKey := of.key(room[:0], ev)
	return !hasKey || of.due.keys.Set[string(key)]
}

func (c *corrector) wakeTwins(due *correction, wakings []waking, mark int64) (err error) {
	for _, w := range wakings {
		if w.mark != mark {
			continue
		}
		if due.keys != nil && w.parcels != nil {
			whole, failure := engineWith(c.plan.Program, w.unit, mark, w.parcels...)
			w.parcels = [][]byte{whole.BequeathKeys(c.identity(), w.unit, w.unit, due.keys.Sieve(true))}
			err = cmp.Or(err, failure)
		}
		for _, twin := range due.twins {
			err = cmp.Or(err, twin.wake(w.unit, w.parcels))
		}
	}
	return err
}

func (c *corrector) takeOver(of *circuit) (err error) {
	corrected := of.due.twins[after].engine
	for _, unit := range of.stateful {
		switch {
		case c.isStopped(unit):
		case of.due.keys != nil:
			err = cmp.Or(err, c.engine.OverwriteKeys(c.identity(), unit, corrected, of.due.keys))
		default:
			err = cmp.Or(err, c.engine.Overwrite(unit, corrected))
		}
	}
	return err
}

// identity returns the bequest by which the rules inherit from themselves.
func (c *corrector) identity() *engine.Bequest {
	if c.same == nil {
		c.same = rulediff.Compare(c.plan.Program, c.plan.Program).Bequest()
	}
	return c.same
}
