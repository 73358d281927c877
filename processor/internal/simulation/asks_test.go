package simulation

import (
	"context"
	"maps"
	"slices"
	"time"

	"insitu/processor/internal/task"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A post carries the sites' asks. Each is lost, delayed and repeated with a chance of one in fault, unless that is 0.
type post struct {
	onDemand bool
	fault    int
	sent     int
}

func (w *world) send(from, to string, ask wire.Ask) {
	w.sent++
	befalls := func(kind string) bool {
		happens := w.fault > 0 && w.chance(w.fault)
		if happens {
			w.seen[kind]++
		}
		return happens
	}
	if befalls("a lost ask") {
		return
	}
	delays := []time.Duration{homeDelay}
	if befalls("a delayed ask") {
		delays[0] = time.Minute
	}
	if befalls("a repeated ask") {
		delays = append(delays, time.Minute)
	}
	for _, delay := range delays {
		w.spawn(&w.own, func() {
			w.sleep(w.upTo(delay))
			topic := w.names.Asks(from, to)
			w.sites[from].create(topic, 1)
			w.check(w.sites[from].append(&kafka.Record{Topic: topic, Value: wire.AskFormat.Append(nil, &ask)}, nil))
		})
	}
}

func (p *process) Demand() *task.Demand { return &p.demand }

func (p *process) Ask(_ context.Context, site string, ask wire.Ask) {
	p.world.send(p.site.name, site, ask)
}

// Listen begins with the last few asks, and goes on for the life of the process.
func (p *process) Listen(_ context.Context, site string) {
	if slices.Contains(p.listens, site) {
		return
	}
	p.listens = append(p.listens, site)
	w := p.world
	there := w.sites[site]
	at := kafka.Position{Topic: w.names.Asks(site, p.site.name)}
	there.create(at.Topic, 1)
	if w.fault > 0 {
		at.Offset = max(0, there.partition(at.Topic, 0).end()-w.random.Int64N(3))
	}
	asks := there.partition(at.Topic, 0)
	w.noteFetch(there, p.site, at, asks)
	w.spawn(p.life, func() {
		hasMore := func() bool { return at.Offset < asks.end() && w.linked(p.site, there) }
		for w.wait(never, hasMore) && w.sleep(w.upTo(wanDelay/4)) {
			for _, record := range asks.entries[at.Offset:] {
				ask, err := wire.AskFormat.Decode(record.Value)
				w.check(err)
				p.demand.Hear(site, *ask)
			}
			at.Offset = asks.end()
		}
	})
}

// tail asks for a mark as insitu tail --until does.
func (w *world) tail(mark int64) {
	for w.sleep(5 * time.Second) {
		for _, v := range w.plans.Running() {
			channels := plan.ChannelsByWriter(v.CrossingsTo(v.DeliveryTask().Fragment))
			for _, site := range slices.Sorted(maps.Keys(channels)) {
				w.send(v.Control, site, wire.Ask{Version: v.Version, Channels: channels[site], Order: wire.Order{From: mark, Until: mark}})
			}
		}
	}
}
