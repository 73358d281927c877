package fragment

import (
	"math/bits"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A way is a channel that leads to a home. An event takes it once, however many units have its key there,
// and with only the fields that those need.
type way struct {
	out      *outputs
	site     string
	channel  *plan.Channel
	codecs   []*wire.RowCodec
	lanes    []*outLane     // by shard
	router   *engine.Router // nil if there is one
	trimmers []*trimmer     // by route

	units  []*ir.Unit // that the next event is for
	takers wire.Takers
}

func newWay(o *outputs, channel int, lanes []*outLane) *way {
	p := o.setting.plan
	c := &p.Channels[channel]
	w := &way{
		out: o, site: p.Fragments[c.To].Site, channel: c, codecs: p.Rows[channel], lanes: lanes,
		takers: wire.NewTakers(len(c.Readers)),
	}
	for _, codec := range w.codecs {
		w.trimmers = append(w.trimmers, newTrimmer(codec.Schema()))
	}
	if len(lanes) > 1 {
		w.router = engine.NewRouter(p.Program, p.Units(c.Readers), len(lanes))
		w.router.Sees = func(unit *ir.Unit, _ *event.Event) bool { return slices.Contains(w.units, unit) }
	}
	return w
}

func (w *way) serves(unit *ir.Unit) bool { return slices.Contains(w.channel.Readers, unit.ID) }

// send writes an event for the way's units, and forgets those.
func (w *way) send(ev *event.Event) {
	route := slices.IndexFunc(w.codecs, func(codec *wire.RowCodec) bool { return codec.Schema() == ev.Schema })
	clear(w.takers)
	for _, unit := range w.units {
		place, _ := slices.BinarySearch(w.channel.Readers, unit.ID)
		w.takers.Add(place)
	}
	o := w.out
	o.scratch = w.codecs[route].Append(append(o.scratch[:0], w.takers...), w.trimmers[route].trim(ev, w.units))
	shards := uint64(1)
	if w.router != nil {
		shards = w.router.Route(ev)
	}
	for ; shards != 0; shards &= shards - 1 {
		o.push(w.lanes[bits.TrailingZeros64(shards)], ev, route, w.units)
	}
	w.units = w.units[:0]
}

// startReports tells the home that a combined unit has had an event, there or elsewhere.
// The entry has no row. Its route lies beyond those of the events by the unit's place among the readers.
func (w *way) startReports(unit *ir.Unit, stamp *event.Stamp) {
	if stamp.Within(w.out.committed) {
		return
	}
	place, _ := slices.BinarySearch(w.channel.Readers, unit.ID)
	w.out.scratch = w.out.scratch[:0]
	w.out.add(w.lanes[engine.HomeShard(unit, len(w.lanes))], stamp, len(w.codecs)+place)
}

// startedBy returns the unit of an entry that startReports has written, and nil for any other.
func (s *setting) startedBy(l *lane, entry *wire.Entry) *ir.Unit {
	c := &s.plan.Channels[l.Channel]
	place := entry.Route - len(c.Routes)
	if place < 0 || place >= len(c.Readers) || s.cargo(l) != plan.Dispatches {
		return nil
	}
	return s.plan.Program.Units[c.Readers[place]]
}

// takersOf parts an entry that has come by a way. An entry of any other lane is a row alone.
func (s *setting) takersOf(l *lane, entry *wire.Entry) (takers wire.Takers, row []byte, err error) {
	if s.cargo(l) != plan.Dispatches {
		return nil, entry.Data, nil
	}
	return wire.CutTakers(entry.Data, len(s.plan.Channels[l.Channel].Readers))
}

// isFor reports whether the takers of a lane's entry have a unit.
func (s *setting) isFor(l *lane, takers wire.Takers, unit *ir.Unit) bool {
	place, listed := slices.BinarySearch(s.plan.Channels[l.Channel].Readers, unit.ID)
	return listed && takers.Has(place)
}
