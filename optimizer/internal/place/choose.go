package place

import (
	"cmp"
	"fmt"
	"time"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/safezone"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/optimizer/internal/cost"
	"insitu/schemas/plan"
)

// A choice is how a unit gets its events from the sources of several sites.
type choice struct {
	cost.Demand
	coordinator int
	strategy    plan.Strategy
	forced      bool
	parcels     []cost.Parcel // what a push would send

	// offer is the pull, monitor or replicate that is sound for it, if any. The fields after it describe that.
	offer    plan.Strategy
	pulling  plan.Pulling
	trigger  *locality.Trigger
	watch    *locality.Watch
	keepers  *ir.Unit
	exchange cost.Exchange

	homing *homing // nil unless it may have homes

	// unsound has the part of whyNot that no price has a part in.
	whyNot, unsound map[plan.Strategy]string
}

func (c *choice) pushBeat() time.Duration { return c.PushBeat }

func (pl *placer) demand(unit *ir.Unit, suppliers []*node) cost.Demand {
	d := cost.Demand{Unit: unit, Rates: make([]map[*event.Schema]float64, len(pl.plan.Sites))}
	for _, supplier := range suppliers {
		site := pl.sites[supplier.site]
		if d.Rates[site] == nil {
			d.Rates[site] = map[*event.Schema]float64{}
		}
		for _, schema := range supplier.arising(unit.Inputs) {
			d.Rates[site][schema] += supplier.born[schema]
		}
	}
	return d
}

// choose gives each choice its strategy.
func (pl *placer) choose() error {
	choices := filter(pl.choices, func(c *choice) bool { return c != nil })
	for _, c := range choices {
		err := pl.consider(c)
		if err != nil {
			return err
		}
		c.unsound = c.whyNot
	}
	pl.weighAll(choices)
	pl.chosen = true
	return nil
}

// outcome returns the strategy of a unit that has a coordinator, and what its events cost if no other unit needs them.
func (pl *placer) outcome(unit *ir.Unit, suppliers []*node, coordinator int) (plan.Strategy, price) {
	c := pl.choices[unit.ID]
	if c != nil && c.strategy == plan.Home {
		return plan.Home, pl.priceOfHoming(&homeShipment{}, c.homing)
	}
	if c != nil && c.strategy != plan.Push {
		return c.strategy, pl.price(c.exchange.Traffic(), coordinator)
	}
	if c != nil {
		return plan.Push, pl.price(pl.pushTraffic(nil, c), coordinator)
	}
	return plan.Push, pl.price(pl.pushTraffic(nil, pl.assumedPush(unit, suppliers...)), coordinator)
}

// assumedPush stands in for the choice of a unit that has none. No sample holds the rows of a rule that keeps state.
func (pl *placer) assumedPush(unit *ir.Unit, suppliers ...*node) *choice {
	return &choice{parcels: pl.Assumed.Push(new(pl.demand(unit, suppliers)))}
}

// consider finds what is sound for a unit. It takes a pull or a monitor if there is one, which weigh may take back.
func (pl *placer) consider(c *choice) error {
	c.strategy = plan.Push
	c.PushBeat = pl.beatFor(c.Unit, pl.pushDelay(c))
	c.PullBeat = pl.beatFor(c.Unit, pl.pullDelay(c))
	c.parcels = pl.Model.Push(&c.Demand)
	c.whyNot = map[plan.Strategy]string{}
	wanted := pl.wanted(c.Unit)
	pl.findOffer(c)
	if c.offer != "" {
		why := pl.rulesOut(c, wanted)
		if why != "" {
			c.whyNot[c.offer] = why
			c.offer = ""
		}
	}
	pl.offerHomes(c, wanted)
	if wanted == plan.Home && c.homing != nil {
		c.strategy = plan.Home
		c.forced = true
		return nil
	}
	asked := pl.asked(c.Unit)
	if sendsLess(asked) && asked != c.offer {
		return pl.refusal(c.Unit, c.whyNot[asked])
	}
	if c.offer == "" {
		return nil
	}
	c.strategy = c.offer
	c.forced = wanted != ""
	switch c.offer {
	case plan.Monitor:
		return pl.divideThreshold(c)
	case plan.Replicate:
		c.exchange = pl.exchangeOfCopies(c)
	default:
		c.exchange = pl.Model.Pull(&c.Demand, c.trigger)
	}
	return nil
}

// wanted returns the strategy that takes the place of the cost model for a unit, if any does.
func (pl *placer) wanted(unit *ir.Unit) plan.Strategy {
	wanted := cmp.Or(pl.asked(unit), pl.Forced)
	p := &pl.pasts[unit.ID]
	if c := pl.Confines[unit.ID]; c != nil && c.replicates && pl.asked(unit) == "" {
		return plan.Replicate
	}
	if p.stopped && pl.asked(unit) == "" { // each copy or home goes on from its own stop
		if p.strategy == plan.Replicate {
			return plan.Replicate
		}
		if p.homes != nil {
			return plan.Home
		}
	}
	if wanted == "" && pl.Stay {
		return p.strategy
	}
	return wanted
}

func (pl *placer) findOffer(c *choice) {
	pl.offerCopies(c)
	s := c.Statements[0]
	trigger, obstacle := locality.FindTrigger(s, func(filter int) float64 { return pl.Model.Rate(&c.Demand, filter) })
	if obstacle != nil {
		c.whyNot[plan.Pull] = obstacle.String()
	} else {
		c.offer = plan.Pull
		c.trigger = trigger
		c.pulling = plan.Pulling{
			Unit: c.ID, Triggers: trigger.Filters, Before: trigger.Before, After: trigger.After,
			Split: trigger.Split != s, Alibis: trigger.Alibi != nil,
		}
	}
	watch, obstacle := locality.FindWatch(s)
	if obstacle != nil {
		c.whyNot[plan.Monitor] = obstacle.String()
	} else {
		c.offer = plan.Monitor
		c.watch = watch
		c.pulling = plan.Pulling{Unit: c.ID, Before: watch.Window, Distinct: watch.Distinct != nil}
	}
}

func (pl *placer) divideThreshold(c *choice) error {
	weights, err := pl.weights(pl.hints[c.ID])
	if err != nil {
		return err
	}
	c.pulling.Shares, c.exchange = pl.Model.Monitor(&c.Demand, c.watch, weights)
	_, err = safezone.Watched(c.watch, c.pulling.Shares)
	if err != nil {
		return fmt.Errorf("%s cannot be monitored: %w", c.Statements[0].Name, err)
	}
	return nil
}

// rulesOut says why a sound pull or monitor is not to be had.
func (pl *placer) rulesOut(c *choice, wanted plan.Strategy) string {
	why := pl.mustPush(c.Unit)
	switch {
	case pl.Confines[c.ID].bars(c.offer) != "":
		return pl.Confines[c.ID].bars(c.offer)
	case wanted == plan.Push && (why == "" || c.offer == plan.Replicate):
		return pushAsked
	case c.offer == plan.Replicate:
		return ""
	case why != "":
		return why
	case pl.Retention > 0 && c.pulling.Before > pl.Retention.Milliseconds()/2: // the other half is for a time machine that has fallen behind
		enough := 2 * time.Duration(c.pulling.Before) * time.Millisecond
		return fmt.Sprintf("it looks back %s, which is more than half the retention; set retention to %s or more", period(c.pulling.Before), enough)
	}
	return pl.breaksBound(c)
}

// breaksBound says why a pull cannot keep its latency bound, however often marks are sent.
func (pl *placer) breaksBound(c *choice) string {
	bound := pl.latencyBound(c.Unit)
	least := pl.pullDelay(c).with(min(pl.Pace.Commit, pl.Pace.Mark))
	if bound == 0 || least <= bound {
		return ""
	}
	return fmt.Sprintf("it would take at least %s; raise its latency bound", period(least.Milliseconds()))
}
