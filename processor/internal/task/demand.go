package task

import (
	"slices"
	"sync"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// keptAsks is how many asks a process remembers of each site, either way. One that is forgotten is made again.
const keptAsks = 256

// An order that follows closely on another is rounded up to the first of these, and the one after it to the second.
// All tasks round alike, so one that passes an order on does not lengthen it.
const briefOrder, longOrder = plan.RestInterval / 5, plan.RestInterval

// Demand has the asks that a process has heard from other sites, and those that it has made of them.
// It is safe for concurrent use.
type Demand struct {
	mu          sync.Mutex
	heard, made asksBySite
	news        int // counts what has been heard
	watchers    []*watcher
}

type asksBySite map[string][]wire.Ask

func (asks *asksBySite) add(site string, ask wire.Ask) {
	if *asks == nil {
		*asks = asksBySite{}
	}
	kept := (*asks)[site]
	kept = append(kept, ask)
	(*asks)[site] = kept[max(0, len(kept)-keptAsks):]
}

// orders returns those for a channel that go beyond a mark.
func (asks asksBySite) orders(site string, version, channel int, beyond int64) (orders []wire.Order) {
	for _, ask := range asks[site] {
		if ask.Version == version && ask.Order.Until > beyond && slices.Contains(ask.Channels, channel) {
			orders = append(orders, ask.Order)
		}
	}
	return orders
}

// Hear takes another site's ask.
func (d *Demand) Hear(site string, ask wire.Ask) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.heard.add(site, ask)
	d.news++
	for _, w := range d.watchers {
		w.wake()
	}
}

// A watcher is a task that writes for other sites.
type watcher struct {
	wake func()
	news int // as it last saw them
}

func (d *Demand) watch(wake func()) *watcher {
	d.mu.Lock()
	defer d.mu.Unlock()
	w := &watcher{wake: wake, news: -1}
	d.watchers = append(d.watchers, w)
	return w
}

func (d *Demand) unwatch(w *watcher) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watchers = slices.DeleteFunc(d.watchers, func(other *watcher) bool { return other == w })
}

// hasNews reports whether an ask has been heard since the watcher's last call.
func (d *Demand) hasNews(w *watcher) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	seen := w.news
	w.news = d.news
	return seen != d.news
}

// orders returns those that a site has given for a channel, and that go beyond a mark.
func (d *Demand) orders(site string, version, channel int, beyond int64) []wire.Order {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.heard.orders(site, version, channel, beyond)
}

// place notes that an ask is wanted of a site. It returns the ask that is to be sent, without the channels for which
// the process has asked already, and an order that is sure to have been given for all.
//
// An order that begins less than gap after another one's end is lengthened, since an ask costs as much as a mark.
func (d *Demand) place(site string, wanted wire.Ask, gap time.Duration) (ask wire.Ask, given wire.Order) {
	d.mu.Lock()
	defer d.mu.Unlock()
	ask = wire.Ask{Version: wanted.Version, Order: wanted.Order}
	given = wire.Order{From: wanted.Order.From, Until: event.Forever}
	for _, channel := range wanted.Channels {
		earlier := d.made.orders(site, wanted.Version, channel, wanted.Order.From-gap.Milliseconds())
		reach := reachOf(earlier, wanted.Order.From)
		if reach >= wanted.Order.Until {
			given.Until = min(given.Until, reach)
			continue
		}
		ask.Channels = append(ask.Channels, channel)
		ask.Order.Until = max(ask.Order.Until, lengthened(wanted.Order.Until, earlier))
	}
	if ask.Channels != nil {
		d.made.add(site, ask)
		given.Until = min(given.Until, ask.Order.Until)
	}
	return ask, given
}

// reachOf returns the last mark up to which some orders cover all marks from one on.
func reachOf(orders []wire.Order, from int64) int64 {
	reach := from - 1
	for {
		i := slices.IndexFunc(orders, func(o wire.Order) bool { return o.Covers(reach + 1) })
		if i < 0 {
			return reach
		}
		reach = orders[i].Until
	}
}

// lengthened returns the end of an order, given those that it follows closely.
func lengthened(until int64, earlier []wire.Order) int64 {
	wasLengthened := func(o wire.Order) bool { return o.Until%briefOrder.Milliseconds() == 0 }
	switch {
	case slices.ContainsFunc(earlier, wasLengthened):
		return roundUp(until, longOrder)
	case earlier != nil:
		return roundUp(until, briefOrder)
	}
	return until
}

func roundUp(mark int64, grid time.Duration) int64 {
	return mark + (grid.Milliseconds()-mark%grid.Milliseconds())%grid.Milliseconds()
}
