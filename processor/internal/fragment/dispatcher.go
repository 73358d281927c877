package fragment

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A dispatcher sends the events of one source to the homes of their keys.
// The directory's referrals come ahead of the events that they concern, so a slot with none is the site's own.
type dispatcher struct {
	*reader
	guides []*guide // by the plan's domains; nil for those of another directory
	ways   []*way   // that the event at hand goes
}

// A guide knows the homes of one domain.
type guide struct {
	*plan.Domain
	*slotter
	own      int
	foreign  leasedSlots
	gone     []bool              // by home
	ways     map[*ir.Unit][]*way // by home
	starters map[*ir.Unit]*starter
}

// A starter tells the homes of a combined unit to start reporting. It is not saved, since telling them again changes nothing.
type starter struct {
	where func(*event.Event) []event.Value
	told  int64 // the earliest time of which it has told them
}

func newDispatcher(s *setting) *dispatcher {
	d := &dispatcher{reader: newReader(s), guides: make([]*guide, len(s.plan.Domains))}
	var source string
	var directory int
	for _, l := range s.lanes {
		if s.cargo(l) == plan.Referrals {
			directory = l.Writer.Fragment
		} else {
			source = l.From
		}
	}
	for i := range s.plan.Domains {
		if domain := &s.plan.Domains[i]; domain.Directory == directory {
			d.guides[i] = d.newGuide(domain, source)
		}
	}
	return d
}

func (d *dispatcher) newGuide(domain *plan.Domain, source string) *guide {
	g := &guide{
		Domain: domain, slotter: newSlotter(d.plan.Program, domain.Units), own: domain.Home(source),
		gone: make([]bool, len(domain.Homes)), ways: map[*ir.Unit][]*way{}, starters: map[*ir.Unit]*starter{},
	}
	for _, homing := range domain.Units {
		unit := d.plan.Program.Units[homing.Unit]
		if unit.Combines {
			s := unit.Statements[0] // an event for which its filter faults comes here too
			always := ir.Const(event.BoolType, event.Bool(true))
			g.starters[unit] = &starter{engine.NewMeter([]*ir.Expr{ir.And(always, s.Streams[0].Filter.Where, s.Select.Where)}), event.Forever}
		}
		g.ways[unit] = make([]*way, len(domain.Homes))
		for _, w := range d.out.ways {
			if w.serves(unit) {
				g.ways[unit][domain.Home(w.site)] = w
			}
		}
	}
	return g
}

func (g *guide) tenancy(slot wire.Slot, time int64) tenancy {
	t, isForeign := g.foreign.at(g.Domain, time).get(slot)
	if !isForeign {
		t.home = g.own
	}
	if g.gone[t.home] {
		t.home = 0
	}
	return t
}

func (d *dispatcher) feed(l *lane, entry *wire.Entry) error {
	if d.cargo(l) == plan.Referrals {
		return d.hear(l, entry)
	}
	ev, err := d.read(l, entry)
	if err != nil || ev.Stamp.Within(d.out.committed) {
		return err
	}
	for _, g := range d.guides {
		if g != nil {
			d.dispatch(g, ev)
		}
	}
	for _, w := range d.ways {
		w.send(ev)
	}
	d.ways = d.ways[:0]
	return nil
}

func (d *dispatcher) hear(l *lane, entry *wire.Entry) error {
	if entry.Route >= len(d.guides) || d.guides[entry.Route] == nil {
		return l.unreadable(wire.ErrDamaged)
	}
	g := d.guides[entry.Route]
	referral, err := wire.DecodeReferral(entry.Data, len(g.Homes))
	switch {
	case err != nil:
		return l.unreadable(err)
	case referral.Gone:
		g.gone[referral.Home] = true
	default:
		t := tenancy{home: referral.Home, goal: g.own}
		if referral.Stray {
			t.drift = leaving
		}
		g.foreign.at(g.Domain, entry.Stamp.Time).set(referral.Slot, t)
	}
	return nil
}

func (d *dispatcher) dispatch(g *guide, ev *event.Event) {
	for _, unit := range g.takers(ev) {
		if !d.out.takes(unit, ev) {
			continue
		}
		if ev.Schema.IsLoad {
			d.deal(g, unit, ev)
			continue
		}
		if unit.Combines {
			d.startReports(g, unit, ev)
		}
		t := g.tenancy(g.slot(unit, ev), d.out.arrival(&ev.Stamp).Time)
		if t.home != g.own {
			d.out.tally.of(unit).signals[plan.Dispatches]++
		}
		if t.home != g.own && t.leavesFor(g.own) {
			d.out.tally.of(unit).strays++
		}
		w := g.ways[unit][t.home]
		if len(w.units) == 0 {
			d.ways = append(d.ways, w)
		}
		w.units = append(w.units, unit)
	}
}

// startReports follows the first event that counts for a combined unit. The period begins with the first of all sites.
func (d *dispatcher) startReports(g *guide, unit *ir.Unit, ev *event.Event) {
	s := g.starters[unit]
	if ev.Stamp.Time >= s.told || !event.Equal(s.where(ev)[0], event.Bool(true)) {
		return
	}
	s.told = ev.Stamp.Time
	for _, w := range g.ways[unit] {
		w.startReports(unit, &ev.Stamp)
	}
}

// deal gives every home a part of a load, with the rows that belong there.
func (d *dispatcher) deal(g *guide, unit *ir.Unit, load *event.Event) {
	rows := make([][]event.Value, len(g.Homes))
	g.eachRow(unit, load, func(row event.Value, slot wire.Slot) {
		home := g.tenancy(slot, load.Stamp.Time).home
		rows[home] = append(rows[home], row)
	})
	for home, w := range g.ways[unit] {
		load.Fields[ir.LoadRows] = event.Array(rows[home])
		w.units = append(w.units, unit)
		w.send(load)
	}
}

func (*dispatcher) start(int64) error      { return nil }
func (*dispatcher) nextDue() (int64, bool) { return 0, false }
func (*dispatcher) advance(int64) error    { return nil }

func (d *dispatcher) size() (slots int) {
	for _, g := range d.guides {
		if g != nil {
			slots += g.foreign.size
		}
	}
	return slots
}

func (d *dispatcher) transfer(c *event.Codec) {
	for _, g := range d.guides {
		if g == nil {
			continue
		}
		event.Int(c, &g.foreign.lease)
		g.foreign.transfer(c)
		for i := range g.gone {
			c.Bool(&g.gone[i])
		}
	}
}

func (d *dispatcher) checkpoint(head []byte, _ bool) wire.Checkpoint {
	return saveInHead(head, d.transfer)
}

func (d *dispatcher) restore(pages [][]byte, _ int64) error { return restoreHead(pages, d.transfer) }
