package fragment

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A slot is where a report, a request or a reply sorts within its millisecond.
// Its stamp holds the slot in place of a site, so the values are stored.
type slot string

const (
	amongTimers      slot = ""
	beforeAmendments slot = wire.CarrierSite
	beforeEvents     slot = "!" // no site's name sorts lower
)

// amongEventsOf returns the slot of a site's own events.
func amongEventsOf(site string) slot { return slot(site) }

func (s slot) at(time int64) *event.Stamp { return &event.Stamp{Time: time, Site: string(s)} }

// signal writes a report, a request or a reply that concerns a key of a unit.
func signal[T any](o *outputs, unit *ir.Unit, key string, stamp *event.Stamp, format wire.Format[T], value *T) {
	if stamp.Within(o.committed) {
		return
	}
	o.tally.of(unit).signals[o.cargo]++
	o.scratch = format.AppendBare(o.scratch[:0], value)
	o.send(unit, key, stamp)
}

// send writes scratch to each channel that carries a unit's signals, on the lane to the shard that has the key.
func (o *outputs) send(unit *ir.Unit, key string, stamp *event.Stamp) {
	for _, lanes := range o.pulls[unit.ID] {
		fits := o.add(lanes[shardOf(unit, key, len(lanes))], stamp, unit.ID)
		if !fits {
			o.err = tooLarge(unit, "an event", stamp)
		}
	}
}

// shardOf splits a pulled unit as an engine's router splits a pushed one.
// So when a shard has stopped, the shard of that number goes on with its keys under either strategy.
func shardOf(unit *ir.Unit, key string, shards int) int {
	if !unit.Keyed || shards == 1 {
		return engine.HomeShard(unit, shards)
	}
	return engine.KeyShard(key, shards)
}

// sender returns the place, among the plan's sites, of the one that made a report or a reply.
// A rekey merges those of several sites, so it writes that place as the stamp's rank.
func (s *setting) sender(l *lane, entry *wire.Entry) (int, error) {
	if s.plan.Fragments[l.Writer.Fragment].Kind != plan.Rekey {
		return l.site, nil
	}
	if entry.Stamp.Rank >= uint32(len(s.plan.Sites)) {
		return 0, l.unreadable(wire.ErrDamaged)
	}
	return int(entry.Stamp.Rank), nil
}
