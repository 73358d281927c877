package fragment

import (
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A delivery copies detections from the result lanes without merging them, so
// that a lane from a site that is cut off delays no other.
//
// Its mark says that all detections within it have come, those of earlier versions too.
// So it reads the marks of the base's delivery, if its version has a base, and it hands on its own.
//
// Its output cannot be told apart by a mark, so it relies on a snapshot at every commit.
type delivery struct {
	*inputs
	plan *plan.Bound
	life *life

	detections  []Detection
	bytes       int
	mark, taken int64
	settled     bool // as last taken
	handed      bool // the mark as last taken has been handed on
	closed      int  // lanes, as last taken
	counts      wire.Counts

	gaps      wire.Notices // of the holes in its own lanes
	pastGaps  wire.Notices // all that it has known of, for as long as an amendment can fall into them
	overlaps  []wire.Overlap
	delivered map[string]bool
	editions  editions

	teller *teller
	wall   time.Time
	told   []int64 // how far it had corrected and heard, as last taken
}

func newDelivery(in *inputs, life *life, committed *wire.Progress, delivered map[string]bool) *delivery {
	d := &delivery{
		inputs: in, plan: life.plan, life: life,
		mark: committed.Mark, taken: committed.Mark, settled: committed.Settled, counts: committed.Counts,
		gaps: slices.Clone(committed.Notices), overlaps: committed.Overlaps, delivered: delivered,
		teller: newTeller(life.plan.TaskCodicils(life.plan.DeliveryTask())),
	}
	for _, overlap := range d.overlaps {
		for _, l := range d.lanes {
			l.cursor.Reached = max(l.cursor.Reached, overlap.From)
		}
	}
	return d
}

func (d *delivery) receive(next Block) error {
	block, err := d.admit(next, event.NoMark)
	if block == nil {
		return err
	}
	l := d.lanes[next.Lane]
	hole := l.takeHole(block)
	if hole != nil && l.Origin == FromTask {
		for _, gap := range hole.gaps(d.plan, l.Lane) {
			d.gaps.Add(gap)
		}
	}
	d.hear(block.Cutovers)
	return nil
}

func (d *delivery) hear(cutovers []wire.Cutover) {
	for _, cutover := range cutovers {
		d.life.hear(cutover)
	}
}

func (*delivery) order(Orders) {} // it has no lanes to write

func (d *delivery) takeFaults() []engine.Fault { return nil }
func (d *delivery) epoch() wire.Epoch          { return wire.Epoch{From: event.NoMark} }

func (d *delivery) isOver(l *lane) bool {
	return l.cursor.Mark == event.Forever || l.Origin == FromBase && d.life.first()
}

// slowest passes over a lane that will bring nothing, and over the base's until the cutover is known.
func (d *delivery) slowest() *lane {
	slowest := d.lanes[0]
	for _, l := range d.lanes {
		if d.isOver(l) || l.drained || l.Origin == FromBase && d.life.begin == event.Forever {
			continue
		}
		if l.mark < slowest.mark || d.isOver(slowest) || slowest.drained {
			slowest = l
		}
	}
	return slowest
}

func (d *delivery) work(now time.Time) (more bool, err error) {
	d.wall = now
	if err := d.takeCodicils(event.Forever, func(*testator, *wire.Codicil) error { return wire.ErrDamaged }); err != nil {
		return false, err
	}
	own := event.Forever
	earlier := event.Forever
	for _, l := range d.lanes {
		if err := d.copyAll(l); err != nil {
			return false, err
		}
		if l.Origin == FromBase {
			earlier = l.mark
		} else if !l.drained {
			own = min(own, l.mark)
		}
	}
	d.mark = max(d.mark, d.allCome(own, earlier))
	if d.overlaps != nil && !slices.ContainsFunc(d.lanes, d.mayRepeat) {
		d.overlaps = nil
		d.delivered = nil
	}
	return false, nil
}

// mayRepeat reports whether a lane can still bring something of the overlap. One that has drained can bring amendments.
func (d *delivery) mayRepeat(l *lane) bool {
	return l.Origin != FromBase && l.mark < d.overlaps[0].Until && (!l.drained || d.life.lingers())
}

// allCome returns a mark within which all detections have come, given that of its own lanes and that of the base.
func (d *delivery) allCome(own, earlier int64) int64 {
	begin := d.life.begin
	switch {
	case d.life.first():
		return own
	case begin == event.Forever || earlier < begin:
		return event.NoMark
	case d.plan.Resumes(): // it also gives rows from before its cutover
		return min(own, earlier)
	}
	return min(max(own, begin), earlier)
}

func (d *delivery) copyAll(l *lane) error {
	for _, block := range l.blocks {
		d.rememberGaps(block.Notices)
		for ; block.Len() > 0; block.Next() {
			if err := d.add(l, &block.Entry, block.Notices); err != nil {
				return l.unreadable(err)
			}
		}
		l.drained = l.drained || block.Drained
	}
	l.settle()
	return nil
}

func (d *delivery) rememberGaps(notices wire.Notices) {
	for _, notice := range notices {
		if !notice.Stops && d.plan.CorrectWithin > 0 {
			d.pastGaps.Add(notice)
		}
	}
}

// oldestAmendable returns a time before which no row can change any more.
func (d *delivery) oldestAmendable() int64 {
	return max(d.correctedBy(), event.MinTime) - d.plan.CorrectWithin
}

func (d *delivery) add(l *lane, entry *wire.Entry, gaps wire.Notices) (err error) {
	program := d.plan.Program
	arrival := entry.Stamp
	var a *wire.Amendment
	if entry.IsCarrier() {
		if a, err = entry.Amendment(); err != nil || !a.HasEntry() {
			d.noteNews(a)
			return err
		}
		entry = &a.Entry
		gaps = d.pastGaps // a block has only those that its mark has not passed
	}
	if entry.Route >= len(program.Statements) {
		return wire.ErrDamaged
	}
	id := program.RowID(program.Statements[entry.Route], &entry.Stamp)
	of, edition := id, int64(0)
	if a != nil {
		id, of, edition = d.editions.amend(id, l.index, a, d.plan.Fragments[l.Writer.Fragment].Shards > 1)
	}
	next := Detection{Stamp: wire.StampOf(&entry.Stamp, a, edition, d.plan.Version)}
	if d.overlaps != nil && (arrival.Within(d.overlaps[0].From) || d.delivered[string(next.Stamp)]) {
		return nil
	}
	if next.JSON, err = eventjson.Stamped(entry.Data, entry.Stamp.Time, of); err != nil {
		return err
	}
	if a != nil || l.drained {
		d.counts.Corrections++
	}
	switch {
	case a != nil && a.Change == wire.Removed:
		next.Withdrawn = next.JSON
		next.JSON, err = eventjson.Withdrawal(a.Data, a.Stamp.Time, id, of)
	case a != nil || l.drained: // a correction has left it something to finish, and the next version's mark may have passed that
		next.JSON = append(next.JSON[:len(next.JSON)-1], eventjson.LateEnd...)
	}
	if next.Withdrawn == nil && d.isPartial(l, entry, gaps) {
		next.JSON = append(next.JSON[:len(next.JSON)-1], partialEnd...)
	}
	d.detections = append(d.detections, next)
	d.bytes += len(next.JSON)
	return err
}

// noteNews takes an amendment that has no entry, or nil.
func (d *delivery) noteNews(a *wire.Amendment) {
	if a != nil && a.Change == wire.Recalled {
		d.recalled = max(d.recalled, carriedBy(a))
	}
}

// arrears returns how far its version's corrections have got, if that is not as far as its mark.
func (d *delivery) arrears() []wire.Arrears {
	within := min(d.corrected(), d.awaitedCodicils(d.life))
	for _, l := range d.lanes {
		if l.drained {
			within = min(within, l.mark)
		}
	}
	if within >= d.mark {
		return nil
	}
	return []wire.Arrears{{Within: within}}
}

func (d *delivery) correctedBy() int64 { return wire.CorrectedBy(d.mark, d.arrears()) }

// owesCodicil reports whether the next delivery is to hear how far the corrections have got.
func (d *delivery) owesCodicil() bool { return d.tells() && d.teller.isDue(d.correctedBy(), d.wall) }

func (d *delivery) tells() bool { return d.mark >= d.life.end && d.life.lingers() }

const partialEnd = `,"@partial":true}`

// isPartial reports whether a row could be otherwise if nothing had been lost. One that a source makes of one event could not.
func (d *delivery) isPartial(l *lane, entry *wire.Entry, gaps wire.Notices) bool {
	if d.plan.Fragments[l.Writer.Fragment].Kind == plan.Source {
		return false
	}
	unit := d.plan.Statements[entry.Route].Unit
	covers := func(gap wire.Notice) bool { return gap.Unit == unit && !gap.Stops && gap.Covers(&entry.Stamp) }
	if slices.ContainsFunc(gaps, covers) || slices.ContainsFunc(d.gaps, covers) {
		return true
	}
	return !entry.Stamp.Within(l.cursor.Partial) || entry.Stamp.Time < d.plan.PartialUntil(entry.Route, d.life.begin)
}

// isSettled is true once the base has delivered all, and so has any site that leaves.
func (d *delivery) isSettled() bool {
	for _, l := range d.lanes {
		ends := l.Origin == FromBase || l.leaves(d.plan)
		if ends && !d.isOver(l) {
			return false
		}
	}
	return true
}

func (d *delivery) owesMark() bool { return d.mark >= d.life.end && (d.mark > d.taken || !d.handed) }

// isAwaited reports whether a cutover waits for the output.
func (d *delivery) isAwaited() bool {
	return d.settled != d.isSettled() || d.owesMark() && !d.handed || len(d.closures()) > d.closed || d.owesCodicil()
}

func (d *delivery) tidings() []int64 { return append(d.heardOf(), d.correctedBy()) }

func (d *delivery) describe(status *Status) {
	full := d.bytes >= CommitBytes
	awaited := d.isAwaited()
	status.Mark = d.mark
	status.Slowest = d.slowest().index
	status.Wanted = NoMarks // it copies detections as they come
	status.Unsaved = d.moved
	status.Urgent = awaited || full
	status.Owes = awaited || d.detections != nil || d.mark > d.taken || d.plan.CorrectWithin > 0 && d.mark > event.NoMark && !slices.Equal(d.tidings(), d.told)
	for i, l := range d.lanes {
		status.Lanes[i].Wanted = !full
		status.Lanes[i].Over = d.isOver(l)
	}
}

func (d *delivery) take(time.Time, bool) Output {
	d.counts.Detections += int64(len(d.detections))
	hadArrears := d.told == nil || d.told[len(d.told)-1] < d.taken
	d.settled = d.isSettled()
	d.rememberGaps(d.gaps)
	d.gaps = d.gaps.After(d.mark)
	d.pastGaps = d.pastGaps.After(d.oldestAmendable())
	out := Output{Detections: d.detections, Complete: event.NoMark, Save: true}
	out.Progress = wire.Progress{
		Mark: d.mark, Settled: d.settled, Drained: event.NoMark, Counts: d.counts,
		Notices: slices.Clone(d.gaps), Overlaps: d.overlaps, Closed: d.closures(),
		Arrears: d.arrears(), Heard: d.heardOf(),
	}
	d.told = d.tidings()
	if d.tells() {
		out.Codicils = d.teller.take(nil, d.correctedBy(), min(d.corrected(), d.awaitedCodicils(d.life)) < event.Forever, d.wall)
	}
	// Past the end, or where a lost fragment stopped, only the next version can say that all is there.
	complete := min(d.mark, d.life.end)
	for _, closure := range out.Closed {
		complete = min(complete, closure.Mark)
	}
	if complete > d.taken || complete == d.mark && hadArrears {
		out.Complete = complete
	}
	if d.owesMark() {
		marks := wire.BlockWriter{Start: d.life.end}
		out.Handover = marks.Flush(d.mark)
		d.handed = true
	}
	d.closed = len(out.Closed)
	d.taken = d.mark
	d.detections = nil
	d.bytes = 0
	return out
}

func (d *delivery) format() int {
	if d.plan.CorrectWithin > 0 {
		return wire.AmendmentsFormat
	}
	return wire.FirstFormat
}

func (d *delivery) transferPast(c *event.Codec) {
	d.inputs.transferPast(c)
	event.Slice(c, (*[]wire.Notice)(&d.pastGaps), func(gap *wire.Notice) {
		event.Int(c, &gap.Unit)
		event.Int(c, &gap.From)
		event.Int(c, &gap.Until)
	})
}

func (d *delivery) checkpoint(whole bool) wire.Checkpoint {
	d.moved = false
	state := wire.ShardState{Start: event.NoMark, Mark: d.mark, Cursors: d.storedCursors(), Cutovers: d.life.cutovers, Past: savePast(d.plan, d.transferPast)}
	return d.editions.checkpoint(wire.ShardStateFormat.Append(nil, &state), whole, d.oldestAmendable())
}
