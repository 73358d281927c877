package fragment

import (
	"fmt"
	"slices"
	"time"

	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/eventjson"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// stepWork is how many entries and timer rounds one step handles before it looks for a place to stop.
const stepWork = 8192

// A shard merges its lanes up to their lowest mark, and feeds an engine.
// Between steps it stands exactly at a mark, so a mark is all its progress.
type shard struct {
	inputs
	out     *outputs
	plan    *plan.Bound
	kind    plan.Kind
	site    *plan.Site
	rows    [][]*wire.RowCodec // by lane, then route
	decoder *eventjson.Decoder // of a source
	engine  *engine.Engine     // nil if the fragment only passes events on

	start int64 // event.NoMark until it has started
	mark  int64
	floor int64 // the lowest mark that covers all that has been fed
	work  int
	event event.Event
}

func newShard(p *plan.Bound, task plan.Task, options Options, state *wire.ShardState, engineState []byte, committed wire.Progress) (*shard, error) {
	f := &p.Fragments[task.Fragment]
	in, out := p.LanesOf(task)
	s := &shard{
		inputs: newInputs(state.Cursors), out: newOutputs(p, out, options, committed),
		plan: p, kind: f.Kind, site: p.Site(f.Site), start: state.Start, mark: state.Mark, floor: state.Mark,
	}
	s.out.begin(s.start)
	for _, lane := range in {
		s.rows = append(s.rows, p.Rows[lane.Channel])
	}
	if f.Kind == plan.Source {
		s.decoder = eventjson.NewDecoder(p.Program)
	}
	// The engine in which an input event first arrives fills in what comes from its stamp, even if no rule runs there.
	gathered := slices.ContainsFunc(p.Fragments, func(other plan.Fragment) bool { return other.Kind == plan.Gather })
	if f.Kind == plan.Rekey || f.Kind == plan.Source && gathered {
		return s, nil
	}
	s.engine = engine.New(p.Program, engine.Options{
		Units: p.Units(f.Units), Shard: task.Shard, Shards: f.Shards, StateLimit: options.StateLimit,
		Born: s.out.route, Detected: s.out.detect, Faulted: s.out.fault,
	})
	if s.start == event.NoMark {
		return s, nil
	}
	return s, s.engine.Restore(engineState)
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
	if s.engine == nil || s.start == event.NoMark {
		return 0
	}
	return s.engine.StateSize()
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
	if s.out.begin(start); s.engine == nil {
		return nil
	}
	return s.engine.Start(start)
}

// advance moves to the target timer by timer, so that it can pause however many are due.
// It stays put if the target does not cover all that has been fed.
func (s *shard) advance(target int64) (paused bool, err error) {
	for s.mark < target && s.floor <= target {
		next := target
		if s.engine != nil {
			next = s.nextStop(target)
			if err := s.engine.Advance(next); err != nil {
				return false, err
			}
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
	if due, ok := s.engine.NextDue(); ok {
		return min(max(due, s.mark+1), target)
	}
	return target
}

func (s *shard) feed(l *lane) error {
	entry := l.head()
	s.floor = wire.MarkBefore(&entry.Stamp) + 1
	s.work++
	s.event.Stamp = entry.Stamp
	switch ok, err := s.decode(l, entry); {
	case err != nil:
		return fmt.Errorf("offset %d of input %d: %w", l.blocks[0].offset, l.index, err)
	case !ok:
		return nil
	case s.engine == nil:
		s.out.route(&s.event)
		return nil
	case s.kind == plan.Rules:
		return s.engine.Import(&s.event)
	}
	return s.engine.Send(&s.event)
}

// decode fills s.event, and reports whether the entry is an event that the rules should see.
func (s *shard) decode(l *lane, entry *wire.Entry) (bool, error) {
	if s.kind != plan.Source {
		if entry.Route >= len(s.rows[l.index]) {
			return false, wire.ErrDamaged
		}
		s.out.count(&entry.Stamp).Events++
		return true, s.rows[l.index][entry.Route].Decode(entry.Data, &s.event)
	}
	inputs := l.blocks[0].Inputs
	if entry.Route >= len(inputs) {
		return false, wire.ErrDamaged
	}
	declared, reason := s.decoder.Decode(entry.Data, &s.event)
	if reason == nil && declared && !s.site.Admits(s.plan.Program, s.event.Schema) {
		reason = fmt.Errorf("%s is not among the types of site %s", s.event.Schema.Name, s.site.Name)
	}
	switch counts := s.out.count(&entry.Stamp); {
	case reason != nil:
		s.out.reject(&entry.Stamp, wire.EncodeLetter(s.site.Name, wire.Origin{Input: inputs[entry.Route], Offset: entry.Offset}, entry.Data, reason))
	case !declared:
		counts.Skipped++
	default:
		counts.Events++
		counts.Types[s.event.Schema.Name]++
	}
	return declared && reason == nil, nil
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
	snapshot := wire.ShardStateFormat.Append(nil, &wire.ShardState{Start: s.start, Mark: s.mark, Cursors: s.Cursors()})
	if s.engine == nil {
		return snapshot
	}
	return append(snapshot, s.engine.Snapshot()...)
}
