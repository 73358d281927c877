package fragment

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// outputs gathers what a shard produces. It drops all that is within the
// committed mark: that is a replay, and has been written before.
type outputs struct {
	setting   *setting
	life      *life
	origin    bool       // events arise here, rather than pass through
	cargo     plan.Cargo // of its pulls
	copy      *plan.Copy // nil unless the task runs replicated units
	tally     tally
	handover  [][]byte
	shares    []Share
	savings   []Saving
	keepings  []Keeping
	notices   wire.Notices
	amendment *amending // nil unless all that is written is one
	amended   int64     // how many amendments its reviews have written
	onlyNotes bool      // it is a twin's
	committed int64
	hasEnded  bool // its results have
	held      bool // the lanes have not been given that mark
	arrears   []wire.Arrears
	lanes     []*outLane
	routes    [][]route      // by schema
	pulls     [][][]*outLane // by unit, channel and shard: where its reports, requests or replies go
	ways      []*way         // to homes
	results   *outLane       // nil if the shard publishes nothing
	letters   [][]byte
	faults    []engine.Fault // of the step at hand
	size      int            // estimates the bytes to take
	counts    wire.Counts
	types     []int64     // by schema: what is yet to be added to counts.Types
	replayed  wire.Counts // never read
	passed    []*ir.Unit  // whose filters the event at hand has passed
	scratch   []byte
	err       error
}

type outLane struct {
	wire.BlockWriter
	pacer
	reader int    // the fragment
	ahead  []bool // by unit, once a notice has needed it: it runs there or further on
	remote bool
	cargo  plan.Cargo
	noted  []wire.Entry // by a twin
	told   tidings      // in its last block
}

func newOutputs(s *setting, progress *wire.Progress) *outputs {
	p := s.plan
	o := &outputs{
		setting: s, life: s.life, tally: newTally(p), committed: progress.Mark, held: isHeld(progress.Arrears), notices: slices.Clone(progress.Notices),
		copy:   p.Copy(s.task.Fragment),
		origin: !s.fragment.Kind.Relays() && s.fragment.Kind != plan.Gather && s.fragment.Kind != plan.Dispatcher,
		counts: progress.Counts.Clone(), types: make([]int64, len(p.Program.Schemas)),
		routes: make([][]route, len(p.Program.Schemas)), pulls: make([][][]*outLane, len(p.Program.Units)),
	}
	if o.counts.Types == nil {
		o.counts.Types = map[string]int64{}
	}
	_, lanes := p.LanesOf(s.task)
	byChannel := make([][]*outLane, len(p.Channels))
	for _, lane := range lanes {
		out := &outLane{pacer: newPacer(p.Pace(lane.Channel, s.MarkInterval)), reader: lane.Reader.Fragment, remote: lane.Remote(), cargo: p.Cargoes[lane.Channel]}
		out.told = tidings{corrected: wire.CorrectedBy(event.Forever, progress.Arrears), held: o.held}
		o.lanes = append(o.lanes, out)
		byChannel[lane.Channel] = append(byChannel[lane.Channel], out)
	}
	for channel, lanes := range byChannel {
		if lanes != nil {
			o.connect(channel, lanes)
		}
	}
	for _, cutover := range s.life.cutovers {
		if cutover.Version == p.Version || cutover.Version == s.life.successor {
			o.announce(cutover)
		}
	}
	o.post()
	o.owe(progress.Arrears)
	return o
}

// connect notes what the task's lanes of one channel are to be given.
func (o *outputs) connect(channel int, lanes []*outLane) {
	p := o.setting.plan
	switch p.Cargoes[channel] {
	case plan.Detections:
		o.results = lanes[0]
		if !o.results.remote {
			o.results.orders = nil // the delivery's mark is no reason to cut short another lane's beat
		}
	case plan.Events:
		o.addRoutes(p, channel, lanes)
	case plan.Dispatches:
		o.ways = append(o.ways, newWay(o, channel, lanes))
	case plan.Claims, plan.Referrals: // their cores pick the lanes
	default:
		o.cargo = p.Cargoes[channel]
		for _, unit := range p.Channels[channel].Readers {
			o.pulls[unit] = append(o.pulls[unit], lanes)
		}
	}
}

// laneTo returns the first lane to a fragment, or nil.
func (o *outputs) laneTo(fragment int) *outLane {
	i := slices.IndexFunc(o.lanes, func(lane *outLane) bool { return lane.reader == fragment })
	if i < 0 {
		return nil
	}
	return o.lanes[i]
}

// announce has each lane's next block carry a cutover.
func (o *outputs) announce(cutover wire.Cutover) {
	cutover.Leaves = false
	for _, lane := range o.lanes {
		lane.Cutovers = append(lane.Cutovers, cutover)
	}
}

// notePartial has the lanes say that what lies beyond a mark is made without a lost site.
func (o *outputs) notePartial(partial int64) {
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

func (o *outputs) countType(ev *event.Event) {
	if !ev.Stamp.Within(o.committed) {
		o.types[ev.Schema.ID]++
	}
}

func (o *outputs) takeCounts() wire.Counts {
	for id, count := range o.types {
		if count > 0 {
			o.counts.Types[o.setting.plan.Program.Schemas[id].Name] += count
		}
	}
	clear(o.types)
	return o.counts.Clone()
}

// add writes scratch to a lane, and reports false if it is too large.
func (o *outputs) add(lane *outLane, stamp *event.Stamp, route int) bool {
	if len(o.scratch)+len(stamp.Path) > wire.MaxEntryBytes {
		return false
	}
	switch a := o.amendment; {
	case o.onlyNotes:
		entry := wire.Entry{Stamp: *stamp, Route: route, Data: slices.Clone(o.scratch)}
		entry.Stamp.Path = strings.Clone(stamp.Path)
		lane.noted = append(lane.noted, entry)
	case a != nil:
		o.write(lane, &a.carrier, route, wire.AppendAmendment(nil, a.change, &a.carrier, stamp, o.scratch))
	default:
		o.write(lane, stamp, route, o.scratch)
	}
	return true
}

func (o *outputs) write(lane *outLane, stamp *event.Stamp, route int, data []byte) {
	o.size -= lane.Size()
	lane.Add(stamp, route, data)
	o.size += lane.Size()
}

func tooLarge(reader *ir.Unit, what string, stamp *event.Stamp) error {
	cause := fmt.Sprintf("%s at %s is over the limit of %d MiB for one that moves between tasks: have its rule select less",
		what, eventjson.FormatTime(stamp.Time), wire.MaxEntryBytes>>20)
	return &HaltError{Stop: wire.Stop{Unit: reader.ID, Cause: cause, Limit: wire.Limit{Bytes: math.MaxInt64}}}
}

// checkFlood stops a unit whose detections of one millisecond, which no commit can part, would fill the memory.
func (o *outputs) checkFlood(s *ir.Statement) {
	if o.size < 4*CommitBytes || o.setting.Memory == nil || s.Unit.Stateless {
		return
	}
	allowed := o.setting.Memory.Resize(0)
	if int64(o.size) > allowed/4 {
		o.err = &engine.LimitError{Unit: s.Unit, What: "what the statement " + s.Name + " detects in one millisecond", Bytes: max(allowed/4, 1)}
	}
}

// owes reports whether a detection or a fault is for this task to give, and has not been given.
func (o *outputs) owes(stamp *event.Stamp) bool {
	return !stamp.Within(o.committed) && o.life.publishes(stamp) && o.copy.Gives(stamp.Site)
}

func (o *outputs) detect(d *ir.Detection) {
	if o.err != nil || !o.owes(&d.Row.Stamp) {
		return
	}
	var err error
	o.scratch = o.scratch[:0]
	if d.Place != nil {
		o.scratch = appendPlace(o.scratch, *d.Place, d.Row.Stamp.Time)
	}
	o.scratch, err = eventjson.AppendUnstamped(o.scratch, d)
	if err != nil {
		o.fault(engine.Fault{Statement: d.Statement, Cause: d.Row.Stamp, Err: UnwrittenError{err}})
		return
	}
	fits := o.add(o.results, &d.Row.Stamp, d.Statement.Rank)
	if !fits {
		o.err = tooLarge(d.Statement.Unit, "a detection", &d.Row.Stamp)
	}
	if d.Place == nil { // the combiner counts those that it gives
		o.counts.Detections++
	}
	o.checkFlood(d.Statement)
}

// UnwrittenError is the fault of a detection that is too large to publish.
type UnwrittenError struct{ error }

func (o *outputs) fault(f engine.Fault) {
	if o.owes(&f.Cause) {
		o.counts.Faults++
		f.Cause.Path = strings.Clone(f.Cause.Path) // it may lie in a buffer that the engine uses again
		o.faults = append(o.faults, f)
	}
}

func (o *outputs) reject(stamp *event.Stamp, letter []byte) {
	if !stamp.Within(o.committed) {
		o.letters = append(o.letters, letter)
		o.size += len(letter)
		o.counts.Rejected++
	}
}

func (o *outputs) take(task standing, now time.Time, hurry bool) Output {
	mark := task.mark
	out := Output{
		Blocks: make([][][]byte, len(o.lanes)), Letters: o.letters, Handover: o.handover, Shares: o.shares, Savings: o.savings,
		Complete: event.NoMark, Progress: wire.Progress{Mark: mark, Counts: o.takeCounts(), Arrears: o.arrears},
	}
	for _, keeping := range o.keepings {
		keeping.Records = wire.SplitSnapshot(wire.CodicilFormat.Append(nil, keeping.state))
		out.Keepings = append(out.Keepings, keeping)
	}
	o.held = isHeld(o.arrears)
	var withheld int64
	if o.held {
		withheld = 1
	}
	for i, lane := range o.lanes {
		own := o.standingOf(lane, task)
		if lane.isDue(own, now, hurry) {
			out.Blocks[i] = lane.Flush(own.mark - withheld)
			lane.told = lane.tidings()
			lane.mark = own.mark
			lane.written = now
		}
	}
	o.forgetNotices(mark)
	out.Notices = slices.Clone(o.notices)
	o.committed = mark
	o.letters = nil
	o.handover = nil
	o.shares = nil
	o.savings = nil
	o.keepings = nil
	o.size = 0
	return out
}
