package fragment

import (
	"cmp"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// stepWork is how many entries and timer rounds one step handles before it looks for a place to stop.
const stepWork = 8192

// A shard merges its lanes up to their lowest mark, and feeds a core.
// Between steps it stands exactly at a mark, so a mark is all its progress.
type shard struct {
	*setting
	core   core
	hosted []*ir.Unit

	start     int64 // event.NoMark until it has started
	earliest  int64 // the start, or the time of a late event before that
	mark      int64
	lastHeard []int64  // as last taken
	floor     int64    // the lowest mark that covers all that has been fed
	milestone int64    // the next mark at which its life has work
	standing  standing // as of the last step
	saved     stage
	headSize  int         // of the last checkpoint
	stopping  []wire.Stop // that it has yet to reach

	round  round
	estate estate
	moves  map[int]*register // by the successor's domains, while it hands over
}

// A round is how far the step at hand has got. It outlasts a need, so that the step goes on where it stopped.
type round struct {
	begun    bool
	arriving bool // the core is at the mark, but what is due there for the version's life is not done
	work     int
}

func newShard(setting *setting, state *wire.ShardState, committed *wire.Progress) *shard {
	s := &shard{
		setting: setting, core: newCore(setting, committed), hosted: setting.plan.Units(setting.fragment.Units),
		start: state.Start, mark: state.Mark, floor: state.Mark, milestone: event.Forever, standing: standing{mark: state.Mark},
	}
	s.out.begin(s.start)
	for _, halt := range s.Halts {
		s.awaitStop(halt.Stop)
	}
	for _, lane := range s.Emptied {
		lost := hole{from: event.MinTime, until: committed.Mark + 1}
		s.notifyAll(lost.gaps(s.plan, lane))
	}
	for _, n := range committed.Notices {
		if n.Stops {
			s.awaitStops(n)
		}
	}
	return s
}

// restore loads the core. A shard that is past its end then lacks the next plan, which says how long it goes on.
func (s *shard) restore(past []byte, pages [][]byte) (*lack, error) {
	if s.start == event.NoMark {
		return nil, nil
	}
	if err := restorePast(past, s.transferPast); err != nil {
		return nil, err
	}
	if err := s.core.restore(pages, s.mark); err != nil {
		return nil, err
	}
	if s.life.phase >= draining && s.life.neverRan() {
		s.life.halt = s.life.end
	}
	s.takeBearings()
	if s.life.phase < draining || s.life.neverRan() {
		return nil, nil
	}
	return ask(NeedSuccessor{s.life.successor}, func(next Successor) error {
		err := s.life.meet(next.Plan)
		s.takeBearings()
		return err
	}), nil
}

// takeBearings works out what a snapshot does not hold.
func (s *shard) takeBearings() {
	s.milestone = s.nextMilestone()
	s.saved = s.stage()
}

func (s *shard) receive(next Block) error {
	reached := s.mark
	if s.fragment.Kind == plan.Source {
		reached = max(reached, s.plan.From)
	}
	l := s.lanes[next.Lane]
	from := l.afterLast
	block, err := s.admit(next, reached)
	if block == nil {
		return err
	}
	if s.rereads() && l.hole == nil && (l.Remote() || s.journal.cachesAll) {
		s.journal.remember(l.index, cachedBlock{from, next.Offset, block.Mark, next.Record})
	}
	hole := l.takeHole(block)
	if hole != nil {
		err = s.bridge(l, next.Offset, hole)
	}
	err = cmp.Or(err, s.takeNotices(block.Notices))
	s.hear(block.Cutovers)
	return err
}

// wants is always true of a lane that holds the shard back.
func (s *shard) wants(l *lane) bool {
	if l.bytes < maxLaneBytes || l.mark <= max(s.mark, s.start) {
		return true
	}
	return s.start == event.NoMark && l.mark <= s.firstMark()
}

func (s *shard) isOver(l *lane) bool { return l.cursor.Mark == event.Forever || s.isDone() }
func (s *shard) isDone() bool        { return s.halted() && !s.life.lingers() }
func (s *shard) halted() bool        { return s.mark >= s.life.halt }
func (s *shard) isFull() bool        { return s.out.size >= CommitBytes }

// firstMark returns where the shard starts, or event.NoMark until each lane has had a block.
func (s *shard) firstMark() int64 {
	start := s.earliestStart()
	if start == event.NoMark {
		return start
	}
	start = max(start, s.plan.From)
	switch {
	case !s.life.first():
		start = min(start, s.life.begin)
	case s.life.leaving:
		return event.Forever // it has had no part in the deployment, and so none in its start
	}
	return min(start, s.life.end)
}

// reach returns the mark up to which all input has come.
func (s *shard) reach() int64 {
	limit := s.lowest().mark
	if limit >= s.life.leaves {
		return event.Forever
	}
	return limit
}

func (s *shard) order(orders Orders) { s.out.lanes[orders.Lane].orders = orders.Orders }

func (s *shard) work(now time.Time) (more bool, err error) {
	s.wall = now
	limit := s.reach()
	if !s.round.begun {
		started, err := s.beginRound(limit)
		if !started || err != nil {
			return false, s.halting(err)
		}
		s.round.begun = true
	}
	if err := s.runTo(limit); err != nil {
		return false, s.halting(err)
	}
	s.round = round{}
	if s.rereads() {
		s.journal.noteMark(s.mark, s.lanes)
	}
	if s.standing.mark != s.mark {
		s.standing = standing{s.mark, now}
	}
	correcting, err := s.tendPast()
	return correcting || s.mark < s.bound(limit) && !s.isDone(), s.halting(err)
}

// tendPast follows each live step. It reports whether corrections have more to do at once.
func (s *shard) tendPast() (more bool, err error) {
	if s.life.phase == drained && !s.collectsMore() {
		s.out.noteDrained()
	}
	if s.plan.CorrectWithin == 0 || !s.isBack() {
		return false, nil
	}
	err = s.heedCodicils()
	if c, corrects := s.core.(*corrector); corrects && err == nil {
		more, err = c.correct(s.mark)
	}
	s.noteArrears()
	return more, err
}

// bound keeps a task whose lanes have all ended from passing beyond the reach of its corrections.
func (s *shard) bound(target int64) int64 {
	if c, corrects := s.core.(*corrector); target == event.Forever && corrects && (c.isBehind() || s.awaitedCodicils(s.life) < event.Forever) {
		return max(s.floor, s.mark, s.out.committed+1)
	}
	return target
}

// beginRound acts on what has been heard since the last step. It reports false if the shard cannot start yet.
func (s *shard) beginRound(limit int64) (started bool, err error) {
	s.out.notePartial(s.partial())
	s.noteArrears()
	if s.start != event.NoMark {
		return true, s.age()
	}
	start := s.firstMark()
	if start == event.NoMark || limit < start {
		return false, nil
	}
	return true, s.begin(start)
}

// runTo feeds the core the entries of all lanes in order, until it reaches a mark or has to pause.
func (s *shard) runTo(limit int64) error {
	merged := s.merge()
	for {
		l := merged.next(limit)
		target := s.bound(limit)
		if l != nil {
			target = wire.MarkBefore(&l.head().Stamp)
		}
		paused, err := s.advance(target)
		if paused || err != nil || l == nil || s.isDone() {
			return err
		}
		if err := s.feed(l); err != nil {
			return err
		}
		merged.consume()
	}
}

func (s *shard) begin(start int64) error {
	s.start = start
	s.earliest = start
	s.floor = start
	s.milestone = start
	s.out.begin(start)
	if s.life.first() {
		s.life.phase = live
	}
	return s.core.start(start)
}

// advance moves to the target timer by timer, so that it can pause however many are due.
// It stays put if the target does not cover all that has been fed.
func (s *shard) advance(target int64) (paused bool, err error) {
	for s.round.arriving || s.mark < target && s.floor <= target && !s.isDone() {
		if err := s.moveTowards(target); err != nil {
			return false, err
		}
		s.round.work++
		if s.round.work >= stepWork || s.isFull() || s.out.err != nil {
			return true, s.out.err
		}
	}
	return false, nil
}

// moveTowards moves the mark once, or finishes the move that a need has interrupted.
func (s *shard) moveTowards(target int64) error {
	if !s.round.arriving {
		next := s.nextStop(min(target, s.milestone))
		if err := s.core.advance(next); err != nil {
			return err
		}
		s.mark = next
		s.moved = true
	}
	err := s.age()
	s.round.arriving = err != nil
	return err
}

func (s *shard) nextStop(target int64) int64 {
	if s.floor > s.mark {
		return s.floor // the timers that an import starts are known only after this
	}
	due, ok := s.core.nextDue()
	if !ok {
		return target
	}
	return min(max(due, s.mark+1), target)
}

func (s *shard) feed(l *lane) error {
	entry := l.head()
	s.floor = max(s.floor, wire.MarkBefore(&entry.Stamp)+1) // a load may lie before the start
	s.round.work++
	if entry.IsCarrier() {
		return s.feedAmendment(l, entry)
	}
	if l.Origin == FromLog && s.halted() {
		return nil
	}
	return s.core.feed(l, entry)
}

// replaying reports whether the shard has yet to reach the mark of its last commit.
func (s *shard) replaying() bool { return s.mark == event.NoMark || s.mark < s.out.committed }

// isAwaited reports whether a cutover waits for the output.
func (s *shard) isAwaited() bool {
	return !s.replaying() && (s.stage() != s.saved || s.out.hasNews() || s.owesCodicils() || !slices.Equal(s.heardOf(), s.lastHeard))
}

func (s *shard) describe(status *Status) {
	status.Mark = s.mark
	status.Slowest = s.lowest().index
	status.Unsaved = s.moved && !s.replaying()
	if s.start != event.NoMark {
		status.StateSize = s.core.size()
	}
	for i, l := range s.lanes {
		status.Lanes[i].Wanted = s.wants(l)
		status.Lanes[i].Over = s.isOver(l)
	}
	status.Wanted = s.wanted()
	status.Sent = status.Sent[:0]
	for _, lane := range s.out.lanes {
		status.Sent = append(status.Sent, lane.mark)
	}
	awaited := s.isAwaited()
	status.Urgent = awaited || s.isFull()
	status.Owes = awaited
	status.Due = time.Time{}
	if !awaited && !s.replaying() {
		status.Due, status.Owes = s.out.due(s.standing)
	}
}

func (s *shard) take(now time.Time, hurry bool) Output {
	stage := s.stage()
	out := s.out.take(s.standing, now, hurry || s.isAwaited())
	out.Codicils = s.takeOwnCodicils()
	s.lastHeard = s.heardOf()
	out.Heard = s.lastHeard
	if c, corrects := s.core.(*corrector); corrects {
		out.AmendsAt = c.amendsAt
	}
	out.Save = stage != s.saved
	out.Settled = stage.settled
	out.Drained = s.life.drained
	out.Closed = s.closures()
	out.Stops = slices.Clone(s.stops)
	return out
}

func (s *shard) takeFaults() []engine.Fault {
	faults := s.out.faults
	s.out.faults = nil
	return faults
}

func (s *shard) epoch() wire.Epoch { return s.out.tally.take(s.plan, s.mark) }

func (s *shard) format() int {
	_, hasEngines := s.core.(heir)
	if hasEngines || s.plan.CorrectWithin > 0 {
		return engineFormat
	}
	return wire.FirstFormat
}

func (s *shard) checkpoint(whole bool) wire.Checkpoint {
	s.moved = false
	s.saved = s.stage()
	head := make([]byte, 0, s.headSize+s.headSize/8) // growing it would leave several times its size as garbage
	head = wire.ShardStateFormat.Append(head, &wire.ShardState{
		Start: s.start, Mark: s.mark, Cursors: s.storedCursors(),
		Cutovers: s.life.cutovers, Phase: int(s.life.phase), Drained: s.life.drained, Past: savePast(s.plan, s.transferPast),
	})
	c := s.core.checkpoint(head, whole)
	s.headSize = len(c.Head)
	return c
}
