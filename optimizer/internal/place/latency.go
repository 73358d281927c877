package place

import (
	"cmp"
	"fmt"
	"time"

	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// A delay bounds the time from an event's release by its sequencer until a node has committed what follows from it.
type delay struct {
	fixed time.Duration // commits and paths
	marks int           // lanes between sites, on each of which a bare mark may be held back
}

func (d delay) with(mark time.Duration) time.Duration { return d.fixed + time.Duration(d.marks)*mark }

// markWithin returns the longest mark interval that keeps the delay within a bound.
func (d delay) markWithin(bound time.Duration) time.Duration {
	return (bound - d.fixed) / time.Duration(max(d.marks, 1))
}

func (pl *placer) path(from, to string) time.Duration {
	const longest = 1e9 // milliseconds, so that sums cannot overflow
	return time.Duration(min(pl.Network.Latency(from, to), longest) * float64(time.Millisecond))
}

// delivered adds the way of a detection from a site to its topic, on which nothing waits for a mark.
func (pl *placer) delivered(d delay, site string) delay {
	return delay{d.fixed + pl.path(site, pl.plan.Control) + pl.Pace.Commit, d.marks}
}

// published is delivered for a node's detections, which may pass a collector first.
func (pl *placer) published(n *node) delay {
	d := n.delay
	if pl.collects(n, plan.Delivery, pl.plan.Control) {
		d.fixed += pl.Pace.Commit
	}
	return pl.delivered(d, n.site)
}

// pullDelay is the most that timeNodes will find for a unit that is pulled.
func (pl *placer) pullDelay(c *choice) delay {
	const (
		commits = 5 // of the sequencer, the source, the resolver, the time machine and the evaluator
		hops    = 3 // of the report, the request and the reply
		relays  = 3 // of the same, if there are shards
	)
	coordinator := pl.plan.Sites[c.coordinator].Name
	var farthest time.Duration
	for site, rates := range c.Rates {
		if rates != nil {
			farthest = max(farthest, pl.path(pl.plan.Sites[site].Name, coordinator))
		}
	}
	fixed := commits*pl.Pace.Commit + hops*farthest
	if cmp.Or(pl.pinnedShards(c.Unit), pl.plan.Shards) > 1 {
		fixed += relays * pl.Pace.Commit
		if coordinator != pl.plan.Control {
			fixed += pl.Pace.Commit // of the detections' collector
		}
	}
	return pl.delivered(delay{fixed, hops}, coordinator)
}

// latencyBound returns the bound that a unit asks for, or zero.
func (pl *placer) latencyBound(unit *ir.Unit) time.Duration {
	return time.Duration(pl.hints[unit.ID].Latency) * time.Millisecond
}

// timeNodes works out the delay of each node, which must be in order.
func (pl *placer) timeNodes() {
	for _, n := range pl.nodes {
		if n.kind == plan.Source {
			n.delay.fixed = pl.Pace.Commit
		}
		for _, e := range n.feeds {
			before := e.from.delay
			if e.from.site != n.site {
				before = delay{before.fixed + pl.path(e.from.site, n.site), before.marks + 1}
			}
			n.delay = delay{max(n.delay.fixed, before.fixed), max(n.delay.marks, before.marks)}
		}
		n.delay.fixed += pl.Pace.Commit
	}
}

// boundLatencies sends marks more often wherever a statement's bound needs that, and notes the latency of each.
func (pl *placer) boundLatencies() {
	pl.timeNodes()
	for _, n := range pl.nodes {
		mark := pl.markFor(n)
		if mark < pl.Pace.Mark {
			n.hurry(mark.Truncate(time.Millisecond))
		}
		latency := pl.published(n).with(mark).Milliseconds()
		for _, unit := range n.units {
			for _, s := range unit.Statements {
				planned := &pl.plan.Statements[s.Rank]
				planned.Latency = max(planned.Latency, latency)
			}
		}
	}
	for i := range pl.plan.Statements {
		planned := &pl.plan.Statements[i]
		bound := pl.hints[planned.Unit].Latency
		if bound > 0 && planned.Latency > bound {
			planned.Reason += fmt.Sprintf(". It cannot keep its latency bound of %s: lower commit_interval, or choose a nearer coordinator", period(bound))
		}
	}
}

// markFor returns the mark interval that keeps the bounds of a node's units, as far as commits allow.
func (pl *placer) markFor(n *node) time.Duration {
	mark := pl.Pace.Mark
	for _, unit := range n.units {
		bound := pl.latencyBound(unit)
		if bound > 0 {
			needed := pl.published(n).markWithin(bound)
			mark = min(mark, max(needed, pl.Pace.Commit))
		}
	}
	return mark
}

// hurry has all lanes that lead to n carry a mark at least that often.
func (n *node) hurry(mark time.Duration) {
	if n.mark != 0 && n.mark <= mark {
		return
	}
	n.mark = mark
	for _, e := range n.feeds {
		e.from.hurry(mark)
	}
}
