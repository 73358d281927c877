// Package sequencer puts a site's input in order. It is the one place where
// anything that depends on arrival or on the wall clock is decided, and it does
// no I/O: records, the time and the ends of partitions are given to it.
package sequencer

import (
	"fmt"
	"math"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/repeats"
	"insitu/schemas/wire"
)

// DefaultBufferBytes is how much may wait for the mark.
const DefaultBufferBytes = 256 << 20

// never is later than any time.
const never = math.MaxInt64

// Options are a sequencer's settings.
type Options struct {
	Site        string
	Wall        bool // the wall clock caps the mark, and moves it while the input is idle
	BufferBytes int
	Format      eventjson.Format
	Timing      func(topic string) Timing
	// Forgives turns records that are no longer what they were before a restart into a gap.
	Forgives bool
	Horizon  Horizon // nil takes no late events
	// An event is dropped if it has the id of one within so many milliseconds. So many ids are remembered.
	IDWithin int64
	IDLimit  int
}

// Timing is a topic's lateness and idle time-out, in milliseconds. A negative time-out is never.
type Timing struct {
	Lateness, IdleTimeout int64
	Auto                  bool // the lateness follows the delays
}

// Record is an input record, and the JSON that it has been converted to, or why it has none.
type Record struct {
	Offset         int64
	Item           int // from 1, if it is one of a document's
	ID             repeats.ID
	Original, JSON []byte
	Err            error
}

func (r *Record) place() wire.Place { return wire.Place{Offset: r.Offset, Item: r.Item} }

// Sequencer holds the records that wait for the mark.
type Sequencer struct {
	options    Options
	first      event.Stamp // has the site and the rank of the first event in any millisecond
	partitions []*partition
	waiting    queue
	bytes      int // of waiting
	stock      stock
	ids        ids

	late                  lateRecords
	amendments, amendedAt int64 // as in a checkpoint
	recalls               []wire.Recall
	lastReach             int64
	slotEnd, graceUntil   int64 // wall times, for an automatic lateness

	cutter *eventjson.Cutter // nil while the log must have whole records

	mark     int64 // records before it are late
	earliest int64 // of the accepted lines; the log has no mark until the mark is there
	// A clock line takes effect once every partition is read to where it then ended.
	clock   int64 // the latest that has been read
	alone   int64 // the latest that needs no barrier, since it was read from the only partition
	barrier int64 // the one that waits for the partitions' barriers

	gapOpen bool // some partition is Lost
	log     wire.BlockWriter
	logged  int64 // the last mark in the log
	// restates is set after a loss, which may have taken that mark from readers who have yet to see it.
	restates bool
	letters  [][]byte
	pending  int // bytes of letters
	counts   wire.Counts
	changed  bool
	err      error
}

type partition struct {
	wire.PartitionState       // Resume is set only in a checkpoint
	next                int64 // the offset to come, which is below Read during recovery
	end                 int64 // as last seen
	barrier             int64 // the end after the clock line that waits
	heard               int64 // wall time of the last record that was not rejected
	heardTime           int64 // the time that this record had, or 0
	held                fifo  // from the resume offset on, by offset; some may have been released
	digest              int64 // of the records that wait
	delays              delays
	screening
	Timing
}

// allowed returns the mark that the partition lets the site have.
func (p *partition) allowed() int64 {
	if p.Progress == event.NoMark {
		return event.NoMark
	}
	return p.Progress - p.Lateness
}

// New returns a sequencer that has read nothing.
func New(options Options) *Sequencer {
	return &Sequencer{
		options: options, mark: event.NoMark, logged: event.NoMark, earliest: never,
		first: event.Stamp{Site: part.Site(options.Site), Rank: part.FirstRank(options.Site)},
		clock: event.NoMark, alone: event.NoMark, barrier: event.NoMark,
		ids: ids{memory: repeats.Memory{Within: options.IDWithin, Limit: options.IDLimit}},
	}
}

// UseFormat says which write format the log may have from now on. At first that is the oldest.
func (s *Sequencer) UseFormat(format int) {
	if format >= wire.ShapesFormat && s.cutter == nil {
		s.cutter = &eventjson.Cutter{Format: s.options.Format}
	}
}

// Add takes the next record of a partition. The log gets its JSON, and a dead letter the original.
// It keeps none of the record's bytes.
func (s *Sequencer) Add(index int, r Record, now int64) {
	s.judge(s.partitions[index], &r, now)
	s.endRecord(index, r.Offset, now)
}

// AddItems is Add for a record that gives any number of events. The mark waits for the last, so none makes another late.
func (s *Sequencer) AddItems(index int, offset int64, items []Record, now int64) {
	for i := range items {
		s.judge(s.partitions[index], &items[i], now)
	}
	s.endRecord(index, offset, now)
}

func (s *Sequencer) endRecord(index int, offset, now int64) {
	if s.ids.openBytes() >= pageBytes {
		s.closePage()
	}
	s.Reach(index, offset+1, s.partitions[index].end, now)
}

func (s *Sequencer) judge(p *partition, r *Record, now int64) {
	header, body, err := s.read(r)
	isLoad := ir.IsLoad(header.Type)
	isEvent := err == nil && header.Type != "" && !isLoad
	s.pass(p, r.Offset)
	if isEvent && s.isRepeat(p, r, header.Time) {
		return
	}
	if err == nil && header.Time >= s.mark && !isLoad {
		p.heard = now // rejected records are as good as silence, or a trickle of them would stop time
		p.heardTime = header.Time
	}
	switch {
	case r.Offset < p.Read: // it was judged before a restart
		if err == nil && header.Type != "" {
			s.holdAgain(p, r.place(), header.Time, body)
		}
	case err != nil:
		s.reject(p, r, err)
		p.refuse(r.place())
	case header.Type == "":
		s.addClockLine(s.capped(header.Time, now))
	case isLoad:
		s.addLoad(p, r, body, header.Time)
	default:
		s.addEvent(p, r, body, header.Time, now)
	}
}

// read is the one pass over a record's JSON. It leaves the values ready for the source, if it can.
func (s *Sequencer) read(r *Record) (header eventjson.Header, body content, err error) {
	if r.Err != nil {
		return header, body, r.Err
	}
	body.jsonBytes = len(r.JSON)
	body.data = s.stock.room(len(r.JSON)) // the values are never longer
	if s.cutter != nil {
		body.data, body.shape, header = s.cutter.Cut(body.data, r.JSON)
	}
	if body.shape == nil {
		body.data = append(body.data[:0], r.JSON...)
		header, err = s.options.Format.ReadHeader(r.JSON)
	}
	return header, body, err
}

func (s *Sequencer) addClockLine(time int64) {
	s.clock = max(s.clock, time)
	if len(s.partitions) == 1 {
		s.alone = max(s.alone, time)
	}
	if time >= s.mark {
		s.earliest = min(s.earliest, time)
	}
}

func (s *Sequencer) addEvent(p *partition, r *Record, body content, time, now int64) {
	s.noteDelay(p, time, now)
	// It takes two records in a row to move a partition, so one stray timestamp never does.
	s.progress(p, s.capped(min(p.Previous, time), now))
	p.Previous = time
	if time < s.mark {
		s.addLate(p, r, body, time)
		return
	}
	s.earliest = min(s.earliest, time)
	s.accept(p, r.place(), time, body)
}

func (s *Sequencer) rejectLate(p *partition, r *Record, time int64) {
	if r.Offset >= p.Judged { // one below that may be in the log already
		s.reject(p, r, fmt.Errorf("late: its time is %s, but the site had reached %s", eventjson.FormatTime(time), eventjson.FormatTime(s.mark)))
	}
}

func (s *Sequencer) capped(time, now int64) int64 {
	if s.options.Wall {
		return min(time, now)
	}
	return time
}

// accept holds the record that has just been read.
func (s *Sequencer) accept(p *partition, at wire.Place, time int64, body content) {
	r := s.hold(p, at, time, body)
	s.stock.keep(r)
	p.held.push(r)
}

func (s *Sequencer) hold(p *partition, at wire.Place, time int64, body content) *record {
	r := s.stock.newRecord()
	r.time = time
	r.from = p
	r.place = at
	r.digest = digestOf(at)
	r.content = body
	s.waiting.push(r)
	s.bytes += r.size()
	p.digest += r.digest
	return r
}

func (s *Sequencer) reject(p *partition, r *Record, reason error) {
	letter := wire.EncodeLetter(s.options.Site, wire.Origin{Input: p.Input, Place: r.place()}, r.Original, reason)
	s.letters = append(s.letters, letter)
	s.pending += len(letter)
	s.counts.Rejected++
}

// Reach says that a partition has no record to come below next, and where it ends.
func (s *Sequencer) Reach(index int, next, end, now int64) {
	p := s.partitions[index]
	s.pass(p, next)
	p.end = end
	if next > p.Read {
		p.Read = next
		s.changed = true
	}
	s.advance(now)
}

// WantsEnds reports whether a clock line waits for a call of Probe.
func (s *Sequencer) WantsEnds() bool {
	return s.clock > max(s.mark, s.alone) && s.barrier <= s.mark && len(s.partitions) > 0
}

// Probe takes each partition's end, asked for at the wall time given, which
// is after the last Add. Only this can show that an input is idle.
func (s *Sequencer) Probe(ends []int64, asked int64) {
	setsBarrier := s.WantsEnds()
	if setsBarrier {
		s.barrier = s.clock
	}
	s.followDelays(asked)
	idle := false
	for i, p := range s.partitions {
		p.end = ends[i]
		if setsBarrier {
			p.barrier = p.end
		}
		if s.options.Wall && p.isIdle(asked) {
			s.progress(p, asked)
			idle = true
		} else if s.options.Wall && p.keepsTime() {
			s.progress(p, p.presumed(asked))
		}
	}
	s.advance(asked)
	if idle && s.mark != event.NoMark {
		s.earliest = min(s.earliest, s.mark) // the wall clock starts a site that no line has
	}
}

func (p *partition) isIdle(now int64) bool {
	return p.IdleTimeout >= 0 && p.next >= p.end && now-p.heard >= p.IdleTimeout
}

// keepsTime reports whether the partition is read to its end, and its last record came within the lateness of its time.
func (p *partition) keepsTime() bool {
	return p.IdleTimeout >= 0 && p.next >= p.end && p.heard-p.heardTime <= p.Lateness
}

// presumed returns the time that a record would have if it came now, with the same delay as the last.
// So a sparse input has the lateness of a dense one. Until the partition is idle, that takes the mark
// no further than its last record, so a producer that pauses and goes on in order loses nothing.
func (p *partition) presumed(now int64) int64 {
	delay := max(0, p.heard-p.heardTime)
	return min(now-delay, p.heardTime+p.Lateness)
}

// Announce puts a cutover in the log, whose mark must not have passed it.
func (s *Sequencer) Announce(cutover wire.Cutover) {
	if s.mark < cutover.Time {
		s.EndBatch()
	}
	s.log.Cutovers = append(s.log.Cutovers, cutover)
	s.changed = true
}

// Leave takes the mark to the time at which the site leaves, once the input is read to its end. Call it after Probe.
func (s *Sequencer) Leave(time int64) {
	_, lag := s.Backlog()
	if lag == 0 && s.logged < time {
		s.earliest = min(s.earliest, time)
		s.changed = true
		s.release(time)
	}
}

// Logged returns the last mark that Take has put in the log, or event.NoMark.
func (s *Sequencer) Logged() int64 { return s.logged }

func (s *Sequencer) advance(now int64) {
	lowest := int64(never)
	pastBarriers := true
	for _, p := range s.partitions {
		if p.next < p.Read {
			return // not all that waits has been read again
		}
		lowest = min(lowest, p.allowed())
		if p.Auto && now < s.graceUntil {
			lowest = event.NoMark
		}
		pastBarriers = pastBarriers && p.next >= p.barrier
	}
	if lowest != event.NoMark && lowest != never {
		s.release(lowest)
	}
	s.obeyClockLine(s.alone)
	if pastBarriers {
		s.obeyClockLine(s.barrier)
	}
	if s.isBatchDue() {
		s.EndBatch()
	}
	// A full buffer shortens the lateness: its oldest records go, though never ahead of the wall clock.
	for s.bytes > s.options.BufferBytes {
		mark := max(s.waiting.first().time+1, s.earliest) // a load may lie before the start
		if s.capped(mark, now) < mark {
			return
		}
		logged := s.counts.Events
		s.release(mark)
		s.counts.Hurried += s.counts.Events - logged
	}
}

// obeyClockLine has a line cover the late events before it too, since it may be the last.
func (s *Sequencer) obeyClockLine(time int64) {
	if time > s.mark && !s.options.Wall {
		s.EndBatch()
	}
	s.release(time)
}

// release moves the mark. The records of one millisecond all leave together, so ranks need no state.
func (s *Sequencer) release(mark int64) {
	if mark <= s.mark || s.awaitsStart(mark) {
		return
	}
	if end := s.batchEnd(); end < mark {
		s.moveTo(end)
		s.EndBatch()
	}
	s.moveTo(mark)
}

func (s *Sequencer) moveTo(mark int64) {
	s.mark = mark
	s.changed = true
	s.log.Start = s.earliest
	s.widenOpenGap()
	stamp := event.Stamp{Time: event.NoMark, Site: s.first.Site}
	for s.waiting.len() > 0 && s.waiting.first().time < mark {
		r := s.waiting.pop()
		stamp.Rank++
		if r.time != stamp.Time {
			stamp.Time = r.time
			stamp.Rank = s.first.Rank
		}
		s.log.AddRaw(&stamp, r.from.Input, r.place, r.shape, r.data)
		s.bytes -= r.size()
		r.from.digest -= r.digest
		s.counts.Events++
		s.stock.replace(r, nil)
		s.stock.reclaim(r.from)
	}
}

// Wants reports whether more of a partition should be fetched. With the buffer
// filling, one that is ahead waits for those behind it that have records to give.
func (s *Sequencer) Wants(index int) bool {
	p := s.partitions[index]
	switch {
	case p.next < max(p.Read, p.barrier) || s.bytes <= s.options.BufferBytes/4:
		return true
	case s.bytes > s.options.BufferBytes:
		return false
	}
	for _, other := range s.partitions {
		if other.next < other.Read || other.allowed() < p.allowed() && other.next < other.end {
			return false
		}
	}
	return true
}

// Holding says what the mark waits for.
func (s *Sequencer) Holding() string {
	if s.bytes > s.options.BufferBytes {
		return "the wall clock: the buffer is full of events from the future"
	}
	var lowest *partition
	for _, p := range s.partitions {
		if lowest == nil || p.allowed() < lowest.allowed() {
			lowest = p
		}
	}
	if lowest == nil {
		return "a topic among its inputs"
	}
	return fmt.Sprintf("input on partition %d of %s", lowest.Input.Partition, lowest.Input.Topic)
}

// Backlog returns how many records wait for the mark, and how many offsets are yet to be fetched.
func (s *Sequencer) Backlog() (waiting, lag int64) {
	for _, p := range s.partitions {
		lag += max(0, p.end-p.next)
	}
	return int64(s.waiting.len() + len(s.late.records)), lag
}
