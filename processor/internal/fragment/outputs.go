package fragment

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/eventjson"
	"insitu/internal/ir"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// outputs gathers what a shard produces. It drops all that is within the
// committed mark: that is a replay, and has been written before.
type outputs struct {
	options   Options
	life      *life
	origin    bool       // events arise here, rather than pass through
	cargo     plan.Cargo // of its pulls
	tally     tally
	handover  [][]byte
	committed int64
	lanes     []*outLane
	routes    [][]route    // by schema
	pulls     [][]*outLane // by unit: where its reports, requests or replies go
	results   *outLane     // nil if the shard publishes nothing
	letters   [][]byte
	size      int // estimates the bytes to take
	counts    wire.Counts
	replayed  wire.Counts // never read
	scratch   []byte
	err       error
}

type outLane struct {
	wire.BlockWriter
	remote   bool
	interval time.Duration // the least time before a bare mark
	mark     int64         // of the last block taken
	written  time.Time     // when that was
}

// A route takes events of one type to the shards of one fragment.
type route struct {
	index  int
	codec  *wire.RowCodec
	router *engine.Router // nil sends all to the one shard
	lanes  []*outLane     // by shard
}

func newOutputs(s *setting, lanes []plan.Lane, progress wire.Progress) *outputs {
	p, options := s.plan, s.Options
	o := &outputs{options: options, life: s.life, tally: newTally(p), committed: progress.Mark, counts: progress.Counts.Clone(), routes: make([][]route, len(p.Program.Schemas))}
	o.pulls, o.origin = make([][]*outLane, len(p.Program.Units)), s.fragment.Kind != plan.Rekey && s.fragment.Kind != plan.Gather
	if o.replayed.Types = map[string]int64{}; o.counts.Types == nil {
		o.counts.Types = map[string]int64{}
	}
	for _, lane := range lanes {
		// A mark that was held back before a restart is owed still, so every lane gets one.
		out := &outLane{remote: lane.Remote(), interval: options.MarkInterval, mark: event.NoMark}
		if millis := p.Channels[lane.Channel].MarkMillis; millis > 0 {
			out.interval = min(out.interval, time.Duration(millis)*time.Millisecond)
		}
		o.lanes = append(o.lanes, out)
	}
	for i, lane := range lanes {
		switch channel := &p.Channels[lane.Channel]; {
		case p.Cargo(channel) == plan.Detections:
			o.results = o.lanes[i]
		case p.Cargo(channel) != plan.Events:
			o.cargo = p.Cargo(channel)
			for _, unit := range channel.Readers {
				o.pulls[unit] = append(o.pulls[unit], o.lanes[i])
			}
		case lane.Reader.Shard == 0:
			o.addRoutes(p, lane.Channel, o.lanes[i:i+p.Fragments[channel.To].Shards])
		}
	}
	for _, cutover := range s.life.cutovers {
		if cutover.Version == p.Version || cutover.Version == s.life.successor {
			o.announce(cutover)
		}
	}
	return o
}

// announce has each lane's next block carry a cutover.
func (o *outputs) announce(cutover wire.Cutover) {
	cutover.Leaves = false
	for _, lane := range o.lanes {
		lane.Cutovers = append(lane.Cutovers, cutover)
	}
}

// lack has the lanes say that what lies beyond a mark is made without a lost site.
func (o *outputs) lack(partial int64) {
	if partial == event.Forever {
		return
	}
	for _, lane := range o.lanes {
		lane.Partial = &partial
	}
}

func (o *outputs) hasNews() bool {
	return slices.ContainsFunc(o.lanes, func(lane *outLane) bool { return lane.Cutovers != nil })
}

// sees is asked once for each unit whose filters an event passes.
func (o *outputs) sees(unit *ir.Unit, ev *event.Event) bool {
	if o.origin {
		o.tally.of(unit).passed[slices.Index(unit.Inputs, ev.Schema)]++
	}
	return o.life.reads(unit, ev)
}

func (o *outputs) addRoutes(p *plan.Bound, channel int, lanes []*outLane) {
	var router *engine.Router
	if readers := p.Channels[channel].Readers; len(readers) > 0 {
		router = engine.NewRouter(p.Program, p.Units(readers), len(lanes))
		router.Sees = o.sees
	}
	for i, r := range p.Channels[channel].Routes {
		id := p.Program.Schema(r.Type).ID
		o.routes[id] = append(o.routes[id], route{i, p.Rows[channel][i], router, lanes})
	}
}

func (o *outputs) begin(start int64) {
	for _, lane := range o.lanes {
		lane.Start = start
	}
}

// count returns the counts to which something with this stamp adds.
func (o *outputs) count(stamp *event.Stamp) *wire.Counts {
	if stamp.Within(o.committed) {
		return &o.replayed
	}
	return &o.counts
}

func (o *outputs) route(ev *event.Event) {
	if ev.Stamp.Within(o.committed) {
		return
	}
	if o.origin {
		o.tally.born[ev.Schema.ID]++
	}
	for _, r := range o.routes[ev.Schema.ID] {
		shards := uint64(1)
		if r.router != nil {
			shards = r.router.Route(ev)
		}
		if shards == 0 {
			continue
		}
		o.scratch = r.codec.Append(o.scratch[:0], ev)
		for ; shards != 0; shards &= shards - 1 {
			lane := r.lanes[bits.TrailingZeros64(shards)]
			if o.add(lane, &ev.Stamp, r.index, ev.Schema.Name); lane.remote {
				o.counts.Pushed++
			}
		}
	}
}

// signal writes a report, a request or a reply to the lanes that carry those for a unit.
func signal[T any](o *outputs, unit *ir.Unit, stamp *event.Stamp, format wire.Format[T], value *T) {
	if stamp.Within(o.committed) {
		return
	}
	o.tally.of(unit).signals[o.cargo]++
	o.scratch = format.AppendBare(o.scratch[:0], value)
	for _, lane := range o.pulls[unit.ID] {
		o.add(lane, stamp, unit.ID, unit.Statements[0].Name)
	}
}

// add writes scratch to a lane.
func (o *outputs) add(lane *outLane, stamp *event.Stamp, route int, name string) {
	if len(o.scratch)+len(stamp.Path) > wire.MaxEntryBytes {
		o.err = fmt.Errorf("an event of %s at %s is over the limit of %d MiB for one that moves between fragments: have its rule select less",
			name, eventjson.FormatTime(stamp.Time), wire.MaxEntryBytes>>20)
		return
	}
	o.size -= lane.Size()
	lane.Add(stamp, route, o.scratch)
	o.size += lane.Size()
}

func (o *outputs) detect(d *engine.Detection) {
	if d.Row.Stamp.Within(o.committed) || !o.life.publishes(&d.Row.Stamp) {
		return
	}
	var err error
	if o.scratch, err = eventjson.AppendUnstamped(o.scratch[:0], d); err != nil {
		o.fault(engine.Fault{Statement: d.Statement, Cause: d.Row.Stamp, Err: UnwrittenError{err}})
		return
	}
	o.add(o.results, &d.Row.Stamp, d.Statement.Rank, d.Type)
	o.counts.Detections++
}

// UnwrittenError is the fault of a detection that is too large to publish.
type UnwrittenError struct{ error }

func (o *outputs) fault(f engine.Fault) {
	if !f.Cause.Within(o.committed) && o.life.publishes(&f.Cause) {
		o.counts.Faults++
		o.options.Faulted(f)
	}
}

func (o *outputs) reject(stamp *event.Stamp, letter []byte) {
	if !stamp.Within(o.committed) {
		o.letters, o.size = append(o.letters, letter), o.size+len(letter)
		o.counts.Rejected++
	}
}

// bareAt returns when a lane may next get a mark with no data.
func (o *outputs) bareAt(lane *outLane) time.Time {
	if !lane.remote || lane.written.IsZero() {
		return time.Time{}
	}
	return lane.written.Add(lane.interval)
}

// markOf returns the mark that a lane is to get. The delivery need not wait for a task that has drained.
func (o *outputs) markOf(lane *outLane, mark int64) int64 {
	if lane == o.results && o.life.phase == drained {
		return event.Forever
	}
	return mark
}

func (o *outputs) due(mark int64) (at time.Time, ok bool) {
	if mark > o.committed {
		return time.Time{}, true
	}
	for _, lane := range o.lanes {
		if lane.mark < o.markOf(lane, mark) && (!ok || o.bareAt(lane).Before(at)) {
			at, ok = o.bareAt(lane), true
		}
	}
	return at, ok
}

func (o *outputs) take(mark int64, now time.Time, hurry bool) Output {
	out := Output{Blocks: make([][][]byte, len(o.lanes)), Letters: o.letters, Handover: o.handover, Complete: event.NoMark, Mark: mark, Counts: o.counts.Clone()}
	for i, lane := range o.lanes {
		if mark := o.markOf(lane, mark); lane.Size() > 0 || lane.Cutovers != nil || lane.mark < mark && (hurry || !now.Before(o.bareAt(lane))) {
			out.Blocks[i], lane.mark, lane.written = lane.Flush(mark), mark, now
		}
	}
	o.committed, o.letters, o.handover, o.size = mark, nil, nil, 0
	return out
}
