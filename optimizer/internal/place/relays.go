package place

import (
	"cmp"
	"slices"

	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// Shards must add no lanes to the WAN, where each costs marks. So relays stand between the shards and the WAN:
// rekeys deal out what comes, and collectors merge what goes.

// addRelays puts them around all fragments that have several shards.
func (pl *placer) addRelays() {
	nodes := slices.Clone(pl.nodes)
	for _, n := range nodes {
		for _, e := range n.feeds {
			if pl.collects(e.from, n.kind, n.site) {
				pl.addCollector(e, n)
			}
		}
		pl.addRekeys(n)
	}
}

// collects reports whether what a node sends to a fragment of some kind, at a site, goes through a collector.
// That is so for requests, which each time machine must read whole anyway, and for the few rows of pulled rules.
// Pushed rules may give as many rows as they get events, so each of their shards has a lane of its own.
func (pl *placer) collects(from *node, to plan.Kind, site string) bool {
	asks := from.kind == plan.Resolver && to == plan.History
	sendsRows := from.kind == plan.Evaluator && from.site != site
	return (asks || sendsRows) && pl.shards(from) > 1
}

// addCollector leads an edge into n through a collector. All time machines of a resolver share one.
func (pl *placer) addCollector(e *edge, n *node) {
	sender := e.from
	at := sender.relay(plan.Collector)
	if sender.kind == plan.Evaluator {
		for pl.byAddress[at] != nil {
			at.group++
		}
	}
	e.from = pl.node(at)
	e.from.feed(sender).include(e)
	delete(n.edges, sender)
	n.edges[e.from] = e
}

// addRekeys shares the lanes that n would get from other sites among as many rekeys as it has shards.
func (pl *placer) addRekeys(n *node) {
	shards := pl.shards(n)
	if shards == 1 {
		return
	}
	remote := filter(n.feeds, func(e *edge) bool { return e.from.site != n.site })
	n.feeds = filter(n.feeds, func(e *edge) bool { return e.from.site == n.site })
	for i, edges := range pl.spread(remote, shards) {
		at := n.relay(plan.Rekey)
		at.group = i
		rekey := pl.node(at)
		rekey.feeds = edges
		rekey.like = edges[0].from
		dealt := n.feed(rekey)
		for _, e := range edges {
			dealt.include(e)
		}
	}
}

// relay returns the address of the first relay of a kind that works for the fragment at p.
func (p address) relay(kind plan.Kind) address {
	p.beside = p.kind
	p.kind = kind
	return p
}

// include has an edge also carry all that another does.
func (e *edge) include(other *edge) {
	e.types = ir.SortedSet(append(e.types, other.types...))
	e.readers = append(e.readers, other.readers...)
	slices.SortFunc(e.readers, func(a, b *ir.Unit) int { return cmp.Compare(a.ID, b.ID) })
	e.readers = slices.Compact(e.readers)
	e.longBeat = other.longBeat
}

// spread divides edges among fragments that have about so many tasks together.
// A fragment has a task for each shard of its senders, so those must be split alike.
func (pl *placer) spread(edges []*edge, tasks int) (groups [][]*edge) {
	for len(edges) > 0 {
		first := edges[0].from
		// A fragment dies with a lost site unless it has its time from one that stays.
		// What a site that leaves has sent must not die with it.
		alike := func(e *edge) bool {
			return pl.shards(e.from) == pl.shards(first) && pl.stays(e.from.site) == pl.stays(first.site)
		}
		groups = append(groups, balance(filter(edges, alike), max(1, tasks/pl.shards(first)))...)
		edges = filter(edges, func(e *edge) bool { return !alike(e) })
	}
	return groups
}

// balance gives each edge, the busiest first, to the group that has the least so far. The groups keep the edges' order.
func balance(edges []*edge, most int) [][]*edge {
	type load struct {
		rate  float64
		edges int
	}
	loads := make([]load, min(most, len(edges)))
	groupOf := map[*edge]int{}
	busiestFirst := slices.SortedStableFunc(slices.Values(edges), func(a, b *edge) int { return cmp.Compare(b.rate, a.rate) })
	for _, e := range busiestFirst {
		least := slices.MinFunc(loads, func(a, b load) int { return cmp.Or(cmp.Compare(a.rate, b.rate), a.edges-b.edges) })
		group := slices.Index(loads, least)
		loads[group] = load{least.rate + e.rate, least.edges + 1}
		groupOf[e] = group
	}
	groups := make([][]*edge, len(loads))
	for _, e := range edges {
		groups[groupOf[e]] = append(groups[groupOf[e]], e)
	}
	return groups
}
