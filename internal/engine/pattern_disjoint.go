package engine

import (
	"slices"

	"insitu/internal/base/event"
)

// disjoint drops each match that shares an event with an earlier match of the same step. It keeps nothing between steps.
type disjoint struct {
	next  consumer
	where test // a match that fails it suppresses no other
	step  uint64
	taken map[ref]map[event.Stamp]bool // by partition
}

func (c *compiler) disjoint(next *selector) *disjoint {
	return &disjoint{next: next, where: c.quiet().Test(next.Where), taken: map[ref]map[event.Stamp]bool{}}
}

func (d *disjoint) consume(p place, in, _ []row) {
	if d.step != p.step.id {
		d.step = p.step.id
		clear(d.taken)
	}
	for i, match := range in {
		if !d.where.Passes(p.over(match)) || d.claim(p, p.Borrow(match)) {
			d.next.consume(p, in[i:i+1], nil)
		}
	}
}

// claim takes the events of a match, unless one of them is taken.
func (d *disjoint) claim(p place, match *event.Event) bool {
	var stamps []event.Stamp
	for _, tag := range match.Visible() {
		events := []event.Value{tag}
		if tag.Kind() == event.KindArray {
			events = tag.Items()
		}
		for _, ev := range events {
			if !ev.IsNull() {
				stamps = append(stamps, ev.Row().Clone().Stamp)
			}
		}
	}
	taken := d.taken[p.at.Ref]
	if slices.ContainsFunc(stamps, func(s event.Stamp) bool { return taken[s] }) {
		return false
	}
	if taken == nil {
		taken = map[event.Stamp]bool{}
		d.taken[p.at.Ref] = taken
	}
	for _, s := range stamps {
		taken[s] = true
	}
	return true
}

// forget is for a partition that ends, since another may take its place within the step. d may be nil.
func (d *disjoint) forget(p place) {
	if d != nil {
		delete(d.taken, p.at.Ref)
	}
}
