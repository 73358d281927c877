package place

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// longestBeat is the most to which a loose latency bound lengthens a beat. A longer one would save little.
const longestBeat = 10 * time.Second

// A delay bounds the time from an event's release by its sequencer until a node has committed what follows from it.
// The beats of all lanes begin together, so it waits for one beat, and then for a lull on each later lane.
type delay struct {
	fixed time.Duration // commits and paths
	beat  int           // in mark intervals
	lulls int           // of half a mark interval each
}

func (d delay) with(mark time.Duration) time.Duration {
	return d.fixed + time.Duration(d.beat)*mark + time.Duration(d.lulls)*mark/2
}

// markWithin returns the longest mark interval that keeps the delay within a bound.
func (d delay) markWithin(bound time.Duration) time.Duration {
	return (bound - d.fixed) / time.Duration(max(2*d.beat+d.lulls, 2)) * 2
}

func (d delay) plus(fixed time.Duration) delay {
	d.fixed += fixed
	return d
}

// paced adds a lane whose beat has so many mark intervals.
func (d delay) paced(beat int) delay {
	if d.beat > 0 {
		d.lulls++
	}
	d.beat = max(d.beat, beat)
	return d
}

// or returns a delay that bounds both.
func (d delay) or(other delay) delay {
	return delay{max(d.fixed, other.fixed), max(d.beat, other.beat), max(d.lulls, other.lulls)}
}

func (pl *placer) path(from, to string) time.Duration {
	const longest = 1e9 // milliseconds, so that sums cannot overflow
	return time.Duration(min(pl.Network.Latency(from, to), longest) * float64(time.Millisecond))
}

// merged adds a lane between sites whose reader, once it has an entry, may have to ask for a mark and await it.
// The answer takes a commit of its own, which on the first lane falls within the beat.
func (pl *placer) merged(d delay, beat int, path time.Duration) delay {
	const trips = 3 // of the entry, the ask and the mark
	if d.beat > 0 {
		d = d.plus(pl.Pace.Commit)
	}
	return d.paced(beat).plus(trips * path)
}

// delivered adds the way of a detection from a site to its topic, on which nothing waits for a mark.
func (pl *placer) delivered(d delay, site string, isPaced bool) delay {
	if isPaced || site != pl.plan.Control {
		d = d.paced(1)
	}
	return d.plus(pl.path(site, pl.plan.Control) + pl.Pace.Commit)
}

// published is delivered for a node's detections, which may pass a collector first.
func (pl *placer) published(n *node) delay {
	d := n.delay
	if combiner := pl.combinerOf(n); combiner != nil {
		return pl.published(combiner)
	}
	if pl.collects(n, plan.Delivery, pl.plan.Control) {
		d = d.plus(pl.Pace.Commit)
	}
	return pl.delivered(d, n.site, n.writesAfar)
}

// farthest returns the longest path on which a unit's events come.
func (pl *placer) farthest(c *choice) time.Duration { return pl.farthestFrom(c, c.coordinator) }

func (pl *placer) farthestFrom(c *choice, to int) (path time.Duration) {
	for site, rates := range c.Rates {
		if rates != nil {
			path = max(path, pl.path(pl.plan.Sites[site].Name, pl.plan.Sites[to].Name))
		}
	}
	return path
}

func (pl *placer) isSharded(unit *ir.Unit) bool {
	return cmp.Or(pl.pinnedShards(unit), pl.plan.Shards) > 1
}

// pushDelay is what timeNodes will find for a unit that is pushed.
func (pl *placer) pushDelay(c *choice) delay {
	commits := time.Duration(3) // of the sequencer, the source and the rules
	if pl.isSharded(c.Unit) {
		commits++ // of a rekey
	}
	d := pl.merged(delay{fixed: commits * pl.Pace.Commit}, 1, pl.farthest(c))
	return pl.delivered(d, pl.plan.Sites[c.coordinator].Name, false)
}

// pullDelay is the most that timeNodes will find for a unit that is pulled.
func (pl *placer) pullDelay(c *choice) delay {
	const hops = 3              // of the report, the request and the reply
	commits := time.Duration(5) // of the sequencer, the source, the resolver, the time machine and the evaluator
	coordinator := pl.plan.Sites[c.coordinator].Name
	if pl.isSharded(c.Unit) {
		commits += hops // each passes a relay
		if coordinator != pl.plan.Control {
			commits++ // of the detections' collector
		}
	}
	d := delay{fixed: commits * pl.Pace.Commit}
	for range hops {
		d = pl.merged(d, plan.LongBeat, pl.farthest(c))
	}
	return pl.delivered(d, coordinator, false)
}

// homeDelay is the most that timeNodes will find for a unit whose directory is at a site.
func (pl *placer) homeDelay(c *choice, directory int) delay {
	const hops = 3              // of the claim, the referral and the event
	commits := time.Duration(5) // of the sequencer, the source, the directory, the dispatcher and the home
	if pl.isSharded(c.Unit) {
		commits++ // of a rekey
	}
	var widest time.Duration
	for site, rates := range c.Rates {
		if rates != nil || site == directory {
			widest = max(widest, pl.farthestFrom(c, site), pl.path(pl.plan.Sites[site].Name, pl.plan.Control))
		}
	}
	d := delay{fixed: commits * pl.Pace.Commit}
	for range hops {
		d = pl.merged(d, plan.LongBeat, widest)
	}
	if c.Combines {
		d = pl.merged(d, 1, widest).plus(pl.Pace.Commit)
	}
	return d.paced(1).plus(widest + pl.Pace.Commit)
}

// latencyBound returns the bound that a unit asks for, or zero.
func (pl *placer) latencyBound(unit *ir.Unit) time.Duration {
	return time.Duration(pl.hints[unit.ID].Latency) * time.Millisecond
}

// marks returns how many mark intervals the beat of an edge has.
func (e *edge) marks() int {
	if e.longBeat {
		return plan.LongBeat
	}
	return 1
}

// timeNodes works out the delay of each node, which must be in order.
func (pl *placer) timeNodes() {
	for _, n := range pl.nodes {
		for _, e := range filter(n.feeds, n.isRemote) {
			e.from.writesAfar = true
		}
	}
	for _, n := range pl.nodes {
		if n.kind == plan.Source {
			n.delay.fixed = pl.Pace.Commit
		}
		for _, e := range n.feeds {
			before := e.from.delay
			if n.isRemote(e) {
				before = pl.merged(before, e.marks(), pl.path(e.from.site, n.site))
			} else if e.from.writesAfar { // it puts off its commits for the sake of those lanes
				before = before.paced(e.marks())
			}
			n.delay = n.delay.or(before)
		}
		n.delay.fixed += pl.Pace.Commit
	}
}

// boundLatencies gives each channel the longest mark interval that all of its statements allow, and notes the latency of each.
func (pl *placer) boundLatencies() {
	pl.timeNodes()
	for _, n := range slices.Backward(pl.nodes) {
		own := pl.markOfUnits(n)
		n.mark = shorter(n.mark, own)
		for _, e := range n.feeds {
			e.from.mark = shorter(e.from.mark, n.mark)
		}
		pl.noteLatency(n, pl.published(n).with(cmp.Or(own, n.mark, pl.Pace.Mark)))
	}
	pl.paceDetections()
	for i := range pl.plan.Statements {
		planned := &pl.plan.Statements[i]
		bound := pl.hints[planned.Unit].Latency
		if bound > 0 && planned.Latency > bound {
			planned.Reason += fmt.Sprintf(". It cannot keep its latency bound of %s: lower commit_interval, or choose a nearer coordinator", period(bound))
		}
	}
}

// shorter takes zero for no limit.
func shorter(a, b time.Duration) time.Duration {
	return min(cmp.Or(a, b), cmp.Or(b, a))
}

func (pl *placer) noteLatency(n *node, latency time.Duration) {
	for _, unit := range n.units {
		for _, s := range unit.Statements {
			planned := &pl.plan.Statements[s.Rank]
			planned.Latency = max(planned.Latency, latency.Milliseconds())
		}
	}
}

// paceDetections gives the lanes of detections an interval if their maker has a bound. Without one they would have no beat.
func (pl *placer) paceDetections() {
	delivery := pl.nodes[len(pl.nodes)-1]
	isBounded := func(unit *ir.Unit) bool { return pl.latencyBound(unit) > 0 }
	for _, e := range delivery.feeds {
		firsts := []*edge{e}
		if e.from.kind == plan.Collector {
			firsts = e.from.feeds
		}
		for _, first := range firsts {
			if slices.ContainsFunc(first.from.units, isBounded) {
				first.mark = pl.markOfUnits(first.from)
				e.mark = shorter(e.mark, first.mark)
			}
		}
	}
}

// markOfUnits returns the longest mark interval that a node's own units allow, or zero if none minds.
func (pl *placer) markOfUnits(n *node) (mark time.Duration) {
	d := pl.published(n)
	for _, unit := range n.units {
		if unit.Publishes || pl.latencyBound(unit) > 0 {
			mark = shorter(mark, pl.markFor(unit, d))
		}
	}
	return mark
}

// markFor returns the mark interval that keeps a unit's bound, as far as commits allow.
func (pl *placer) markFor(unit *ir.Unit, d delay) time.Duration {
	bound := pl.latencyBound(unit)
	if bound == 0 {
		return pl.Pace.Mark
	}
	marks := max(d.beat, 1)
	allowed := d.markWithin(bound)
	least := min(pl.Pace.Commit, pl.Pace.Mark)
	if allowed >= pl.Pace.Mark {
		least = pl.Pace.Mark
	}
	return max(least, inStep(min(allowed, longestBeat/time.Duration(marks)), marks))
}

// inStep shortens a mark interval until a beat of so many divides the rest interval, and so begins together with others.
func inStep(mark time.Duration, marks int) time.Duration {
	mark = max(mark.Truncate(time.Millisecond), time.Millisecond)
	for plan.RestInterval%(time.Duration(marks)*mark) != 0 {
		mark -= time.Millisecond
	}
	return mark
}

// beatFor returns that of the lanes by which a unit's events come with some delay, if they serve no other unit.
func (pl *placer) beatFor(unit *ir.Unit, d delay) time.Duration {
	return pl.Pace.Beat(d.beat, pl.markFor(unit, d))
}

// beat returns that of an edge into n.
func (pl *placer) beat(e *edge, n *node) time.Duration {
	return pl.Pace.Beat(e.marks(), cmp.Or(e.mark, n.mark, pl.Pace.Mark))
}

// markMillis returns that of the channel for an edge into n.
func (pl *placer) markMillis(e *edge, n *node) int64 {
	if e.mark == 0 && n.mark == pl.Pace.Mark {
		return 0
	}
	return cmp.Or(e.mark, n.mark).Milliseconds()
}
