package plan

import (
	"fmt"
	"slices"

	"insitu/internal/analysis/replica"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
)

// A replicated unit has a copy at each site, which gets that site's events from its source. The events that its
// state depends on also go to a collector at its coordinator, the hub, and from there to all other copies.

// Replicates reports whether a unit runs as a copy at each site.
func (p *Plan) Replicates(unit *ir.Unit) bool {
	return p.Statements[unit.Statements[0].Rank].Strategy == Replicate
}

func (b *Bound) bindKeepers() (err error) {
	b.keepers = make([]*ir.Unit, len(b.Program.Units))
	for _, unit := range b.Program.Units {
		if !b.Replicates(unit) {
			continue
		}
		b.keepers[unit.ID], err = replica.Keepers(unit)
		if err != nil {
			return fmt.Errorf("%s cannot be replicated here: %w", unit.Statements[0].Name, err)
		}
	}
	return nil
}

// Takers returns the units whose filters choose a channel's events. On the ways through a hub, those have only their keepers.
func (b *Bound) Takers(channel int) []*ir.Unit {
	c := &b.Channels[channel]
	units := b.Units(c.Readers)
	passesHub := b.Fragments[c.From].Kind == Collector || b.Fragments[c.To].Kind == Collector
	for i, unit := range units {
		if passesHub && b.keepers[unit.ID] != nil {
			units[i] = b.keepers[unit.ID]
		}
	}
	return units
}

// A Copy is a fragment that runs replicated units.
type Copy struct {
	Site string // without its part
	// Others are the sites of the other copies. They are set only at the coordinator.
	Others    []string
	isPrimary bool
}

// Copy returns nil for any other fragment.
func (b *Bound) Copy(fragment int) *Copy {
	f := &b.Fragments[fragment]
	i := slices.IndexFunc(f.Units, func(unit int) bool { return b.keepers[unit] != nil })
	if i < 0 {
		return nil
	}
	unit := b.Program.Units[f.Units[i]]
	c := &Copy{Site: part.Site(f.Site)}
	c.isPrimary = c.Site == part.Site(b.Statements[unit.Statements[0].Rank].Coordinator)
	for _, task := range b.TasksOf(unit) {
		if c.isPrimary && task.Fragment != fragment {
			c.Others = append(c.Others, part.Site(b.Fragments[task.Fragment].Site))
		}
	}
	return c
}

// Gives reports whether a copy is the one to give the rows that stem from a site's event, or with no site from a timer.
// Every copy may make such a row. That of the event's own site has all its fields, and the coordinator's gives the rest.
// A nil Copy gives all.
func (c *Copy) Gives(site string) bool {
	return c == nil || site == c.Site || c.isPrimary && !slices.Contains(c.Others, site)
}
