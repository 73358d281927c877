package place

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/optimizer/internal/cost"
	"insitu/schemas/plan"
)

// A homing is how a unit would run at the homes of its keys.
type homing struct {
	cost.Homed
	unit      *ir.Unit
	split     int
	directory int       // the site
	offers    cost.Flow // what each home sends of its reports, if the unit is combined
}

func (h *homing) name() string { return h.unit.Splits[h.split].Name }

// offerHomes gives a choice a homing, if one is sound and allowed.
func (pl *placer) offerHomes(c *choice, wanted plan.Strategy) {
	directory := pl.directorySite(c.Unit)
	why := pl.whyNoHomes(c, wanted, directory)
	if why != "" {
		c.whyNot[plan.Home] = why
		return
	}
	c.HomeBeat = pl.beatFor(c.Unit, pl.homeDelay(c, directory))
	past := pl.pasts[c.ID].homes
	lowest := 0.0
	for split := range c.Splits {
		isOther := pl.hints[c.ID].Home != nil && !c.Splits[split].IsAsked()
		if past != nil && split != past.split || past == nil && isOther {
			continue
		}
		h := &homing{pl.Model.Home(&c.Demand, split), c.Unit, split, directory, cost.Offers(c.Unit, pl.pushTraffic(nil, c))}
		bytes := pl.priceOfHoming(&homeShipment{}, h).bytes
		if c.homing == nil || bytes < lowest {
			c.homing = h
			lowest = bytes
		}
	}
}

// directorySite is one for all units unless they ask otherwise, so that they share their lanes.
func (pl *placer) directorySite(unit *ir.Unit) int {
	p := &pl.pasts[unit.ID]
	site := pl.plan.Control
	switch {
	case pl.hints[unit.ID].Coordinator != "":
		site = part.Site(pl.hints[unit.ID].Coordinator)
	case p.homes != nil && p.stopped && pl.stays(pl.Base.Domains[p.homes.domain].Homes[0]):
		site = pl.Base.Domains[p.homes.domain].Homes[0]
	}
	return pl.sites[site]
}

func (pl *placer) whyNoHomes(c *choice, wanted plan.Strategy, directory int) string {
	p := &pl.pasts[c.ID]
	bound := pl.latencyBound(c.Unit)
	switch {
	case c.Splits == nil:
		return "no key divides all of its state; tie its events, and its groups, partitions or table rows, together by one field"
	case pl.Confines[c.ID].bars(plan.Home) != "":
		return pl.Confines[c.ID].bars(plan.Home)
	case wanted != "" && wanted != plan.Home:
		return string(wanted) + " was asked for"
	case len(pl.plan.Sites) > plan.MaxHomes && p.homes == nil:
		return fmt.Sprintf("there are more than %d sites, and each would need a lane to every other", plan.MaxHomes)
	case p.homes == nil && pl.whyStuck(c.Unit) != "":
		return pl.whyStuck(c.Unit)
	}
	least := pl.homeDelay(c, directory).with(min(pl.Pace.Commit, pl.Pace.Mark))
	if bound > 0 && least > bound && !p.stopped {
		return fmt.Sprintf("it would take at least %s; raise its latency bound", period(least.Milliseconds()))
	}
	return ""
}

// whyStuck says why a unit cannot get homes in this version, if it has none.
func (pl *placer) whyStuck(unit *ir.Unit) string {
	p := &pl.pasts[unit.ID]
	switch {
	case p.stopped:
		return "it has stopped"
	case p.pinned && unit.Combines && !p.donors[0].Combines:
		return "it inherits from a rule that could not be combined"
	}
	return ""
}

// A homeShipment is what the homed units of one directory, whose keys have one name, send.
type homeShipment struct{ claims, referrals, events cost.Shipment }

// homeTraffic is by the site that claims, and for events by pairs of sites.
type homeTraffic struct{ claims, referrals, events cost.Traffic }

func (pl *placer) newHomeTraffic() homeTraffic {
	sites := len(pl.plan.Sites)
	return homeTraffic{make(cost.Traffic, sites), make(cost.Traffic, sites), make(cost.Traffic, sites*sites)}
}

func (s *homeShipment) add(t homeTraffic, h *homing) {
	t.claims.AddAll(s.claims.Add(len(t.claims), h.Claims))
	t.referrals.AddAll(s.referrals.Add(len(t.referrals), h.Referrals))
	t.events.AddAll(s.events.Add(len(t.events), h.Events))
}

// trafficOfHomes returns what some units of one directory send together.
func (pl *placer) trafficOfHomes(homed []*choice) homeTraffic {
	traffic := pl.newHomeTraffic()
	for _, group := range groupBy(homed, func(c *choice) string { return c.homing.name() }) {
		var shipment homeShipment
		for _, c := range group {
			shipment.add(traffic, c.homing)
		}
	}
	return traffic
}

// priceOfHoming returns what a unit adds to a shipment, without marks.
func (pl *placer) priceOfHoming(s *homeShipment, h *homing) price {
	sites := len(pl.plan.Sites)
	extra := homeTraffic{s.claims.Extra(sites, h.Claims), s.referrals.Extra(sites, h.Referrals), s.events.Extra(sites*sites, h.Events)}
	return pl.priceOfHomeTraffic(extra, h.directory, func(cost.Flow, int, int) float64 { return 0 }).plus(pl.priceOfOffers(h))
}

func (pl *placer) priceOfOffers(h *homing) (total price) {
	for site := range pl.plan.Sites {
		total = total.plus(pl.priceOf(h.offers.Bytes, site, h.directory))
	}
	return total
}

// priceOfHomeTraffic takes the price of the lane that a flow has between two sites.
func (pl *placer) priceOfHomeTraffic(t homeTraffic, directory int, lane func(flow cost.Flow, from, to int) float64) (total price) {
	add := func(flow cost.Flow, from, to int) {
		if pl.plan.Sites[from].Whole() != pl.plan.Sites[to].Whole() {
			total = total.plus(pl.priceOf(flow.Bytes+lane(flow, from, to), from, to))
		}
	}
	sites := len(pl.plan.Sites)
	for site := range sites {
		add(t.claims[site], site, directory)
		add(t.referrals[site], directory, site)
		for home := range sites {
			add(t.events[cost.Pair(sites, site, home)], site, home)
		}
	}
	return total
}

// priceOfHomes prices all that some homed units send, lanes included.
func (pl *placer) priceOfHomes(homed []*choice) (total price) {
	for _, group := range groupBy(homed, func(c *choice) int { return c.homing.directory }) {
		directory := group[0].homing.directory
		beat := shortest(group, func(c *choice) time.Duration { return c.HomeBeat })
		needs := cost.Needs(pl.pushTraffic(nil, group...).Sum().Entries)
		takesPart := func(site int) bool { return site == directory || supplies(site, group) }
		total = total.plus(pl.priceOfHomeTraffic(pl.trafficOfHomes(group), directory, func(flow cost.Flow, from, to int) float64 {
			if !takesPart(from) || !takesPart(to) {
				return 0
			}
			return pl.Pace.Lane(cost.Lane{Entries: flow.Entries, Needs: needs, Beat: beat})
		}))
		for _, c := range group {
			total = total.plus(pl.priceOfOffers(c.homing))
		}
		for site := range pl.plan.Sites { // each home has a lane for its detections
			if takesPart(site) {
				total = total.plus(pl.priceOf(pl.Pace.Lane(cost.Lane{Beat: beat}), site, pl.sites[pl.plan.Control]))
			}
		}
	}
	return total
}

// weighAll settles which units have homes, and how the others get their events.
//
// Units with one key share their claims and events, so homes pay for all of those together or for none.
// It therefore starts from homes for all, and for all but those that a pull serves better, and takes them back key by key.
func (pl *placer) weighAll(choices []*choice) {
	open := filter(choices, func(c *choice) bool { return c.homing != nil && !c.forced })
	without := pl.try(choices, nil)
	if len(open) == 0 {
		return
	}
	best := open
	lowest := pl.try(choices, best)
	consider := func(homed []*choice) {
		total := pl.try(choices, homed)
		if len(homed) > 0 && total.bytes < lowest.bytes {
			best = homed
			lowest = total
		}
	}
	consider(pl.withoutBetterOffers(open))
	for _, group := range groupBy(best, func(c *choice) string { return c.homing.name() }) {
		consider(filter(best, func(c *choice) bool { return !slices.Contains(group, c) }))
	}
	why := "with them, the rules would send more in all"
	if !pl.beats(lowest, without) {
		why = fmt.Sprintf("with homes, the rules would send %s in all, against %s without", plan.Rate(lowest.bytes), plan.Rate(without.bytes))
		best = nil
	}
	pl.try(choices, best)
	for _, c := range open {
		c.whyNot[plan.Home] = why
	}
	for _, c := range best {
		better := fmt.Sprintf("without homes, the rules would send %s in all, against %s with them", plan.Rate(without.bytes), plan.Rate(lowest.bytes))
		c.whyNot[plan.Push] = better
		if c.offer != "" {
			c.whyNot[c.offer] = "it has homes, which cost less with the rules that share them"
		}
	}
}

// withoutBetterOffers leaves out the units whose offer costs less than what they would add to the homes of the units that have none.
func (pl *placer) withoutBetterOffers(open []*choice) (homed []*choice) {
	for _, group := range groupBy(open, func(c *choice) string { return c.homing.name() }) {
		var shipment homeShipment
		for _, c := range group {
			if c.offer == "" {
				shipment.add(pl.newHomeTraffic(), c.homing)
			}
		}
		homed = append(homed, filter(group, func(c *choice) bool {
			return c.offer == "" || pl.priceOfHoming(&shipment, c.homing).bytes < pl.price(c.exchange.Traffic(), c.coordinator).bytes
		})...)
	}
	return homed
}

// try gives some units homes, weighs the offers of the others, and returns the price of all.
func (pl *placer) try(choices, homed []*choice) (total price) {
	for _, c := range choices {
		c.whyNot = maps.Clone(c.unsound)
		switch {
		case c.forced:
		case slices.Contains(homed, c):
			c.strategy = plan.Home
		case c.offer != "":
			c.strategy = c.offer
		default:
			c.strategy = plan.Push
		}
	}
	others := filter(choices, func(c *choice) bool { return c.strategy != plan.Home })
	for _, group := range groupBy(others, func(c *choice) int { return c.coordinator }) {
		total = total.plus(pl.weigh(group, group[0].coordinator))
	}
	return total.plus(pl.priceOfHomes(filter(choices, func(c *choice) bool { return c.strategy == plan.Home })))
}

// addHomeFlows gives the edges into a directory, a dispatcher or a home what they carry.
func (pl *placer) addHomeFlows(n *node) {
	if n.feeds == nil {
		return
	}
	sites := len(pl.plan.Sites)
	homed := pl.choicesOf(n.feeds[0].readers) // all have the same
	traffic := pl.trafficOfHomes(homed)
	passing := pl.pushTraffic(nil, homed...)
	n.needs = cost.Needs(passing.Sum().Entries)
	for _, e := range n.feeds {
		switch {
		case n.kind == plan.Directory:
			e.flow = traffic.claims[pl.sites[e.from.site]]
		case e.from.kind == plan.Directory:
			e.flow = traffic.referrals[pl.sites[n.site]]
		case n.kind == plan.Dispatcher:
			e.flow = passing[pl.sites[e.from.site]]
		default:
			for home, site := range pl.plan.Sites {
				if site.Whole() == n.site {
					e.flow = e.flow.Add(traffic.events[cost.Pair(sites, pl.sites[e.from.site], home)])
				}
			}
		}
	}
}

// groupBy keeps the order in which the groups first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		i, known := places[key(item)]
		if !known {
			i = len(groups)
			places[key(item)] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
