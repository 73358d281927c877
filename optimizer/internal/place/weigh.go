package place

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/optimizer/internal/cost"
	"insitu/schemas/plan"
)

// A price is bytes a second, and those times milliseconds of latency.
type price struct{ bytes, cost float64 }

func (p price) plus(other price) price { return price{p.bytes + other.bytes, p.cost + other.cost} }

func (pl *placer) priceOf(bytes float64, site, coordinator int) price {
	if site == coordinator {
		return price{}
	}
	return price{bytes, bytes * pl.Network.Between(site, coordinator)}
}

func (pl *placer) price(traffic cost.Traffic, coordinator int) (total price) {
	for site, flow := range traffic {
		total = total.plus(pl.priceOf(flow.Bytes, site, coordinator))
	}
	return total
}

// beats requires a pull to be clearly cheaper, since both prices are estimates and a push is quicker.
func (pl *placer) beats(pull, push price) bool {
	margin := 0.75
	if pl.plan.Estimate.Sampled > 0 {
		margin = 0.95
	}
	return pull.bytes < margin*push.bytes && pull.cost <= margin*push.cost
}

// pushTraffic returns what it would add to a shipment to push some units too.
func (pl *placer) pushTraffic(pushed cost.Shipment, choices ...*choice) cost.Traffic {
	lists := make([][]cost.Parcel, len(choices))
	for i, c := range choices {
		lists[i] = c.parcels
	}
	return pushed.Extra(len(pl.plan.Sites), lists...)
}

// A weighing compares pulls with pushes at one coordinator.
type weighing struct {
	*placer
	choices     []*choice
	coordinator int
	pushed      cost.Shipment
}

// weigh keeps the pulls at one coordinator that beat a push.
// A pull must win three times: alone, with those that could share its events, and with all others and their marks.
// It returns the price of all that the units then send.
func (pl *placer) weigh(choices []*choice, coordinator int) price {
	w := &weighing{pl, choices, coordinator, nil}
	for _, c := range choices {
		if c.strategy == plan.Push {
			w.pushed.Add(len(pl.plan.Sites), c.parcels)
		}
	}
	// Each pull that becomes a push makes it cheaper to push the others.
	for changed := true; changed; {
		changed = false
		for _, c := range w.open() {
			w.compare([]*choice{c}, "beyond what other rules push")
			changed = changed || c.strategy == plan.Push
		}
	}
	for _, group := range sharing(w.open()) {
		w.compare(group, "with the rules that read the same events")
	}
	rest := w.open()
	if len(rest) > 0 {
		w.judge(rest, w.total(nil), w.total(rest), "with its marks, and the other rules at its coordinator")
	}
	return w.total(nil)
}

// open returns the pulls that may still become pushes.
func (w *weighing) open() []*choice {
	return filter(w.choices, func(c *choice) bool { return c.strategy != plan.Push && !c.forced })
}

// compare judges some pulls by their events alone, without marks.
func (w *weighing) compare(group []*choice, how string) {
	var pull price
	for _, c := range group {
		pull = pull.plus(w.price(c.exchange.Traffic(), w.coordinator))
	}
	push := w.price(w.pushTraffic(w.pushed, group...), w.coordinator)
	w.judge(group, pull, push, how)
}

// judge turns some pulls into pushes unless their price is the better, and notes the reason either way.
func (w *weighing) judge(group []*choice, pull, push price, how string) {
	for _, c := range group {
		if w.beats(pull, push) {
			c.whyNot[plan.Push] = cmp.Or(c.whyNot[plan.Push], fmt.Sprintf("it would send %s %s", plan.Rate(push.bytes), how))
			continue
		}
		c.whyNot[c.offer] = fmt.Sprintf("it would send %s %s, against %s for push", plan.Rate(pull.bytes), how, plan.Rate(push.bytes))
		c.strategy = plan.Push
		w.pushed.Add(len(w.plan.Sites), c.parcels)
	}
}

// sharing returns the groups of two or more units that are linked by the types that they read.
func sharing(choices []*choice) (groups [][]*choice) {
	for len(choices) > 0 {
		var group []*choice
		group, choices = linked(choices[0], choices[1:])
		if len(group) > 1 {
			groups = append(groups, group)
		}
	}
	return groups
}

// linked returns a unit with all that share a type with it, however indirectly, and the rest.
func linked(first *choice, others []*choice) (group, rest []*choice) {
	read := map[*event.Schema]bool{}
	join := func(c *choice) {
		group = append(group, c)
		for _, schema := range c.Inputs {
			read[schema] = true
		}
	}
	join(first)
	for {
		rest = nil
		for _, c := range others {
			if slices.ContainsFunc(c.Inputs, func(schema *event.Schema) bool { return read[schema] }) {
				join(c)
			} else {
				rest = append(rest, c)
			}
		}
		if len(rest) == len(others) {
			return group, rest
		}
		others = rest
	}
}

// total prices all that the coordinator's units send, lanes included, if some were pushed instead.
func (w *weighing) total(instead []*choice) price {
	isPushed := func(c *choice) bool { return c.strategy == plan.Push || slices.Contains(instead, c) }
	pushes := filter(w.choices, isPushed)
	pulled := filter(w.choices, func(c *choice) bool { return !isPushed(c) && pulls(c.strategy) })
	copies := filter(w.choices, func(c *choice) bool { return !isPushed(c) && c.strategy == plan.Replicate })
	return w.priceOfPushes(pushes).plus(w.priceOfPulls(pulled)).plus(w.priceOfCopies(copies))
}

func (w *weighing) priceOfPushes(pushes []*choice) (total price) {
	beat := shortest(pushes, (*choice).pushBeat)
	traffic := w.pushTraffic(nil, pushes...)
	needs := cost.Needs(traffic.Sum().Entries)
	for site, flow := range traffic {
		if supplies(site, pushes) {
			total = total.plus(w.priceOfLane(site, flow, needs, beat))
		}
	}
	return total
}

func (w *weighing) priceOfPulls(pulls []*choice) (total price) {
	beat := shortest(pulls, func(c *choice) time.Duration { return c.PullBeat })
	sent := w.exchangeOf(pulls)
	needs := sent.Needs(beat)
	resolverNeeds := max(needs, sent.Reports.Sum().Entries)
	for site := range w.plan.Sites {
		if supplies(site, pulls) {
			total = total.plus(w.priceOfLane(site, sent.Reports[site], resolverNeeds, beat))
			total = total.plus(w.priceOfLane(site, sent.Requests[site], needs, beat))
			total = total.plus(w.priceOfLane(site, sent.Replies[site], needs, beat))
		}
	}
	return total
}

func (w *weighing) priceOfLane(site int, flow cost.Flow, needs float64, beat time.Duration) price {
	blocks := w.Pace.Lane(cost.Lane{Entries: flow.Entries, Needs: needs, Beat: beat})
	return w.priceOf(flow.Bytes+blocks, site, w.coordinator)
}

// exchangeOf returns what some pulls send together.
func (pl *placer) exchangeOf(pulls []*choice) cost.Exchange {
	sent := cost.NewExchange(len(pl.plan.Sites))
	for _, c := range pulls {
		sent.Add(c.exchange)
	}
	return sent
}

// shortest returns the beat of a lane that some units share.
func shortest(choices []*choice, beatOf func(*choice) time.Duration) (beat time.Duration) {
	for i, c := range choices {
		if i == 0 || beatOf(c) < beat {
			beat = beatOf(c)
		}
	}
	return beat
}

// supplies reports whether any events of some units can arise at a site.
func supplies(site int, choices []*choice) bool {
	return slices.ContainsFunc(choices, func(c *choice) bool { return c.Rates[site] != nil })
}
