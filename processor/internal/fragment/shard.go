package fragment

import (
	"time"

	"insitu/internal/event"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// stepWork is how many entries and timer rounds one step handles before it looks for a place to stop.
const stepWork = 8192

// A shard merges its lanes up to their lowest mark, and feeds a core.
// Between steps it stands exactly at a mark, so a mark is all its progress.
type shard struct {
	inputs
	out  *outputs
	core core

	start int64 // event.NoMark until it has started
	mark  int64
	floor int64 // the lowest mark that covers all that has been fed
	work  int
}

func newShard(p *plan.Bound, task plan.Task, options Options, state *wire.ShardState, coreState []byte, committed wire.Progress) (*shard, error) {
	in, out := p.LanesOf(task)
	s := &shard{inputs: newInputs(state.Cursors), out: newOutputs(p, out, options, committed), start: state.Start, mark: state.Mark, floor: state.Mark}
	s.out.begin(s.start)
	s.core = newCore(&setting{Options: options, plan: p, fragment: &p.Fragments[task.Fragment], shard: task.Shard, in: in, lanes: s.lanes, out: s.out})
	if s.start == event.NoMark {
		return s, nil
	}
	return s, s.core.restore(coreState, s.mark)
}

func (s *shard) Receive(lane int, offset int64, block []byte) error {
	return s.receive(lane, offset, block, s.mark)
}

// Wants is always true of a lane that holds the shard back.
func (s *shard) Wants(lane int) bool {
	l := s.lanes[lane]
	return l.bytes < maxLaneBytes || l.mark <= max(s.mark, s.start) || s.start == event.NoMark && l.mark <= s.inputs.start()
}

func (s *shard) Full() bool  { return s.out.size >= CommitBytes }
func (s *shard) Mark() int64 { return s.mark }

func (s *shard) StateSize() int {
	if s.start == event.NoMark {
		return 0
	}
	return s.core.size()
}

func (s *shard) Step() (more bool, err error) {
	limit := s.lowestMark()
	if s.start == event.NoMark {
		start := s.inputs.start()
		if start == event.NoMark || limit < start {
			return false, nil
		}
		if err := s.begin(start); err != nil {
			return false, err
		}
	}
	s.work = 0
	for merged := s.merge(); ; merged.consume() {
		l := merged.next(limit)
		target := limit
		if l != nil {
			target = wire.MarkBefore(&l.head().Stamp)
		}
		if paused, err := s.advance(target); paused || err != nil || l == nil {
			return s.mark < limit, err
		}
		if err := s.feed(l); err != nil {
			return false, err
		}
	}
}

func (s *shard) begin(start int64) error {
	s.start, s.floor = start, start
	s.out.begin(start)
	return s.core.start(start)
}

// advance moves to the target timer by timer, so that it can pause however many are due.
// It stays put if the target does not cover all that has been fed.
func (s *shard) advance(target int64) (paused bool, err error) {
	for s.mark < target && s.floor <= target {
		next := s.nextStop(target)
		if err := s.core.advance(next); err != nil {
			return false, err
		}
		s.mark, s.moved = next, true
		if s.work++; s.work >= stepWork || s.Full() || s.out.err != nil {
			return true, s.out.err
		}
	}
	return false, nil
}

func (s *shard) nextStop(target int64) int64 {
	if s.floor > s.mark {
		return s.floor // the timers that an import starts are known only after this
	}
	if due, ok := s.core.nextDue(); ok {
		return min(max(due, s.mark+1), target)
	}
	return target
}

func (s *shard) feed(l *lane) error {
	entry := l.head()
	s.floor = wire.MarkBefore(&entry.Stamp) + 1
	s.work++
	return s.core.feed(l, entry)
}

// replaying reports whether the shard has yet to reach the mark of its last commit.
func (s *shard) replaying() bool { return s.mark == event.NoMark || s.mark < s.out.committed }

func (s *shard) Due() (time.Time, bool) {
	if s.replaying() {
		return time.Time{}, false
	}
	return s.out.due(s.mark)
}

func (s *shard) Take(now time.Time, hurry bool) Output { return s.out.take(s.mark, now, hurry) }

func (s *shard) Unsaved() bool { return s.moved && !s.replaying() }

func (s *shard) Snapshot() []byte {
	s.moved = false
	return s.core.appendState(wire.ShardStateFormat.Append(nil, &wire.ShardState{Start: s.start, Mark: s.mark, Cursors: s.Cursors()}))
}
