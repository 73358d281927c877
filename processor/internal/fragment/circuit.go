package fragment

import (
	"slices"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A circuit is some units that feed each other within a task, and so must run again together.
type circuit struct {
	units    []*ir.Unit
	stateful []*ir.Unit
	// horizon is how far back its state reaches, or rulediff.NoHorizon if it needs images.
	horizon int64
	split   *ir.Split // nil unless its keys can run apart
	keyOf   map[*event.Schema]func(*event.Event) []event.Value
	images  images
	// Within soundFrom nothing is corrected, since a twin would not give the rows that stand. With no horizon, it is an image's mark.
	soundFrom int64
}

func newCircuits(s *setting) (circuits []*circuit) {
	for _, units := range connected(s.plan.Units(s.fragment.Units)) {
		next := &circuit{horizon: rulediff.NoHorizon, soundFrom: event.NoMark}
		for _, unit := range units {
			if unit.Stateless || s.owns(unit) {
				next.units = append(next.units, unit)
			}
			if s.owns(unit) {
				next.stateful = append(next.stateful, unit)
			}
		}
		if len(next.stateful) == 1 {
			next.narrow(s.plan)
		}
		if len(next.stateful) > 0 {
			circuits = append(circuits, next)
		}
	}
	return circuits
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
func (c *circuit) narrow(p *plan.Bound) {
	unit := c.stateful[0]
	if horizon, bounded := locality.Horizon(unit.Statements[0]); bounded && horizon <= p.CorrectWithin {
		c.horizon = horizon
	}
	split := splitOf(p, unit)
	if split == wire.NoSplit || unit.Combines {
		return
	}
	c.split = &unit.Splits[split]
	c.keyOf = map[*event.Schema]func(*event.Event) []event.Value{}
	for schema, key := range c.split.Keys {
		c.keyOf[schema] = engine.NewMeter([]*ir.Expr{key})
	}
}

// splitOf returns the place of the split by which a unit is corrected, or wire.NoSplit.
func splitOf(p *plan.Bound, unit *ir.Unit) int {
	if unit.Splits == nil {
		return wire.NoSplit
	}
	_, split, _ := p.HomeOf(unit)
	return split
}

// key returns false for an event that concerns all keys, or for none.
func (c *circuit) key(b []byte, ev *event.Event) ([]byte, bool) {
	if ev == nil || c.keyOf[ev.Schema] == nil {
		return b, false
	}
	return event.AppendKey(b, c.keyOf[ev.Schema](ev)[0]), true
}

func (c *circuit) has(unit *ir.Unit) bool { return slices.Contains(c.stateful, unit) }

func (c *circuit) needsStart() bool {
	return slices.ContainsFunc(c.stateful, func(unit *ir.Unit) bool { return unit.NeedsStart })
}

// distrust notes that the live state, at a mark, is not what the lanes give.
func (c *circuit) distrust(mark int64) {
	c.images = images{}
	c.soundFrom = event.Forever
	if c.horizon != rulediff.NoHorizon {
		c.soundFrom = mark + c.horizon + 1
	}
}

// awaitsImage reports whether nothing can be corrected before the next one.
func (c *circuit) awaitsImage() bool { return c.soundFrom == event.Forever }

func (c *circuit) transfer(codec *event.Codec) {
	event.Int(codec, &c.soundFrom)
	c.images.transfer(codec)
}
