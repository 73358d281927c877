package place

import (
	"cmp"
	"slices"
	"time"

	"insitu/internal/base/ir"
	"insitu/optimizer/internal/cost"
	"insitu/schemas/plan"
)

// addFlows notes what each edge carries. Relays keep the edges between sites, so it comes before them.
func (pl *placer) addFlows() {
	for _, n := range pl.nodes {
		if n.homed && n.kind == plan.Collector {
			pl.addDetections(n)
			continue
		}
		if n.homed {
			pl.addHomeFlows(n)
			continue
		}
		if n.hub != "" {
			pl.addWrites(n)
			continue
		}
		switch n.kind {
		case plan.Gather:
			pl.addWholeEvents(n)
		case plan.Rules:
			pl.addPushedEvents(n)
		case plan.Resolver, plan.History, plan.Evaluator:
			pl.addSignals(n)
		case plan.Delivery:
			pl.addDetections(n)
		}
	}
}

func (pl *placer) addWholeEvents(n *node) {
	for _, e := range n.feeds {
		for _, schema := range e.from.arising(e.types) { // loads have no rate
			each := cost.Flow{Bytes: pl.Model.Whole(schema).Paced, Entries: 1}
			e.flow = e.flow.Add(each.Times(pl.trueRate(pl.sites[e.from.site], schema)))
		}
		n.needs += e.flow.Entries
	}
}

func (pl *placer) addPushedEvents(n *node) {
	chosen := pl.pushTraffic(nil, pl.choicesOf(n.units)...)
	for _, e := range n.feeds {
		if e.from.kind == plan.Source {
			e.flow = chosen[pl.sites[e.from.site]]
		}
		var others []*choice
		for _, unit := range e.readers {
			if pl.choices[unit.ID] == nil {
				others = append(others, pl.assumedPush(unit, e.from))
			}
		}
		e.flow = e.flow.Add(pl.pushTraffic(nil, others...).Sum())
		n.needs += cost.Needs(e.flow.Entries)
	}
}

func (pl *placer) choicesOf(units []*ir.Unit) (choices []*choice) {
	for _, unit := range units {
		if pl.choices[unit.ID] != nil {
			choices = append(choices, pl.choices[unit.ID])
		}
	}
	return choices
}

// addSignals gives the edges of a pull their reports, requests and replies.
func (pl *placer) addSignals(n *node) {
	for _, e := range n.feeds {
		for _, c := range pl.choicesOf(e.readers) {
			switch {
			case n.kind == plan.Resolver:
				e.flow = e.flow.Add(c.exchange.Reports[pl.sites[e.from.site]])
			case n.kind == plan.History && e.from.kind == plan.Resolver:
				e.flow = e.flow.Add(c.exchange.Requests[pl.sites[n.site]])
			case e.from.kind == plan.History:
				e.flow = e.flow.Add(c.exchange.Replies[pl.sites[e.from.site]])
			}
		}
		if n.kind == plan.Resolver {
			n.needs += e.flow.Entries
		}
	}
}

func (pl *placer) addDetections(n *node) {
	for _, e := range n.feeds {
		for i, unit := range e.from.units {
			if unit.Publishes {
				e.flow = e.flow.Add(pl.detectionsAt(e.from, i))
			}
		}
		if n.kind == plan.Collector { // it waits for the marks of all homes
			n.needs += e.flow.Entries
		}
	}
}

// detectionsAt returns those of one of a node's units. A home has its share of them.
func (pl *placer) detectionsAt(n *node, place int) cost.Flow {
	unit := n.units[place]
	if !n.homed {
		return pl.Model.Detections(unit, n.own, n.reads[place])
	}
	if unit.Combines {
		return pl.choices[unit.ID].homing.offers
	}
	homes := float64(len(pl.homeSites(n.directory)))
	return pl.Model.Detections(unit, nil, homes*n.reads[place]).Times(1 / homes)
}

// estimate adds up all that crosses the WAN. The nodes must be in order, and have their marks.
func (pl *placer) estimate() {
	pl.passNeedsUpstream()
	flushes := pl.flushes()
	total := &pl.plan.Estimate
	for _, n := range pl.nodes {
		for _, e := range filter(n.feeds, n.isRemote) {
			lanes := float64(pl.shards(e.from))
			lane := cost.Lane{Entries: e.flow.Entries / lanes, Needs: n.needs, Beat: pl.beat(e, n), Flush: flushes[e.from]}
			bytes := e.flow.Bytes + lanes*pl.Pace.Lane(lane)
			total.Bytes += bytes
			if n.kind == plan.Delivery {
				total.Detections += bytes
			}
		}
	}
	others := filter(pl.plan.Sites, func(s plan.Site) bool { return s.Whole() != pl.plan.Control })
	total.Statuses = pl.Pace.Statuses(len(others))
	total.Bytes += total.Statuses
}

// passNeedsUpstream gives each node the needs of those that it feeds, since a task that is asked for a mark asks in turn.
// Those mostly stem from the same events as its own, so they are not added.
func (pl *placer) passNeedsUpstream() {
	for _, n := range slices.Backward(pl.nodes) {
		if n.kind == plan.Evaluator {
			beat := pl.Pace.Beat(plan.LongBeat, cmp.Or(n.mark, pl.Pace.Mark))
			n.needs = max(n.needs, pl.exchangeOf(pl.choicesOf(n.units)).Needs(beat))
		}
		for _, e := range n.feeds {
			e.from.needs = max(e.from.needs, n.needs)
		}
	}
}

// flushes returns the shortest beat among each node's lanes. Those for detections cause no commit by their marks.
func (pl *placer) flushes() map[*node]time.Duration {
	flushes := map[*node]time.Duration{}
	for _, n := range pl.nodes {
		for _, e := range n.feeds {
			beat := pl.beat(e, n)
			if n.kind != plan.Delivery && (flushes[e.from] == 0 || beat < flushes[e.from]) {
				flushes[e.from] = beat
			}
		}
	}
	return flushes
}
