package fragment

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A slotter finds which of some homed units want an event, and the slot of its key in each.
type slotter struct {
	router *engine.Router
	splits map[*ir.Unit]*ir.Split
	keys   map[*ir.Unit][]*slotKey // by place among the unit's inputs
	found  []*ir.Unit
	turn   int // counts events
}

// A slotKey is worked out once for an event, however many units have it.
type slotKey struct {
	expr  *ir.Expr
	value func(*event.Event) []event.Value
	turn  int
	slot  wire.Slot
}

func newSlotter(program *ir.Program, homings []plan.Homing) *slotter {
	s := &slotter{splits: map[*ir.Unit]*ir.Split{}, keys: map[*ir.Unit][]*slotKey{}}
	var units []*ir.Unit
	var known []*slotKey
	for _, homing := range homings {
		unit := program.Units[homing.Unit]
		units = append(units, unit)
		s.splits[unit] = &unit.Splits[homing.Split]
		for _, schema := range unit.Inputs {
			expr := s.splits[unit].Keys[schema] // a load has none
			i := slices.IndexFunc(known, func(k *slotKey) bool { return ir.Same(k.expr, expr) })
			if i < 0 {
				i = len(known)
				known = append(known, &slotKey{expr: expr, value: engine.NewMeter([]*ir.Expr{expr})})
			}
			s.keys[unit] = append(s.keys[unit], known[i])
		}
	}
	s.router = engine.NewRouter(program, units, 1)
	s.router.Sees = func(unit *ir.Unit, _ *event.Event) bool {
		s.found = append(s.found, program.Units[unit.ID])
		return false
	}
	return s
}

// takers returns the units whose filters an event passes. They are valid until the next call.
func (s *slotter) takers(ev *event.Event) []*ir.Unit {
	s.turn++
	s.found = s.found[:0]
	s.router.Route(ev)
	return s.found
}

// slot takes the event that takers has last been given.
func (s *slotter) slot(unit *ir.Unit, ev *event.Event) wire.Slot {
	key := s.keys[unit][slices.Index(unit.Inputs, ev.Schema)]
	if key.turn != s.turn {
		key.turn = s.turn
		key.slot = wire.SlotOf(key.value(ev)[0])
	}
	return key.slot
}

// eachRow visits the rows in a part of a load, with their slots.
func (s *slotter) eachRow(unit *ir.Unit, load *event.Event, visit func(row event.Value, slot wire.Slot)) {
	table := unit.Stores[slices.IndexFunc(unit.Stores, func(store *ir.Store) bool { return store.Load == load.Schema })]
	key := engine.NewMeter([]*ir.Expr{s.splits[unit].KeyOfRow(table)})
	for _, row := range load.Fields[ir.LoadRows].Items() {
		if row.Row() != nil {
			visit(row, wire.SlotOf(key(row.Row())[0]))
		}
	}
}

// leasedSlots are those that a site has dealt with in the present lease of a domain.
type leasedSlots struct {
	lease int64
	homeTable
}

// at returns the table for a time.
func (l *leasedSlots) at(domain *plan.Domain, time int64) *homeTable {
	lease := domain.LeaseAt(time)
	if lease != l.lease {
		*l = leasedSlots{lease: lease}
	}
	return &l.homeTable
}

// A claimer is a domain at a source. It is not saved, since a claim that is made again changes nothing.
type claimer struct {
	*setting
	*slotter
	domain  int
	lane    *outLane
	claimed leasedSlots
}

func newClaimers(s *setting) (claimers []*claimer) {
	for i, d := range s.plan.Domains {
		lane := s.out.laneTo(d.Directory)
		if lane != nil {
			claimers = append(claimers, &claimer{setting: s, slotter: newSlotter(s.plan.Program, d.Claimers), domain: i, lane: lane})
		}
	}
	return claimers
}

// see claims even for a unit that has stopped, so that its homes can be retraced.
func (c *claimer) see(ev *event.Event) {
	if c.out.arrival(&ev.Stamp).Within(min(c.plan.Domains[c.domain].From, c.life.begin)) {
		return
	}
	units := c.takers(ev)
	claimed := false
	for _, unit := range units {
		switch {
		case c.life.phase >= draining && !c.life.reads(unit, ev):
		case ev.Schema.IsLoad:
			c.eachRow(unit, ev, func(_ event.Value, slot wire.Slot) { c.claim(slot, &ev.Stamp) })
		default:
			claimed = c.claim(c.slot(unit, ev), &ev.Stamp) || claimed
		}
	}
	for i := 0; claimed && i < len(units); i++ {
		c.out.tally.of(units[i]).signals[plan.Claims]++
	}
}

// claim reports whether it has sent one.
func (c *claimer) claim(slot wire.Slot, cause *event.Stamp) bool {
	stamp := amongEventsOf(c.fragment.Site).at(cause.Time)
	if c.out.amendment != nil {
		stamp = beforeAmendments.at(c.out.arrival(cause).Time)
	}
	isNew := c.claimed.at(&c.plan.Domains[c.domain], stamp.Time).set(slot, tenancy{})
	if !isNew || cause.Within(c.out.committed) {
		return false
	}
	c.out.scratch = wire.AppendClaim(c.out.scratch[:0], slot)
	c.out.write(c.lane, stamp, c.domain, c.out.scratch)
	return true
}
