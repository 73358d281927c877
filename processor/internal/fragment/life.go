package fragment

import (
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A phase is where a task is in its version's life. The numbers are stored.
type phase int

const (
	shadow   phase = iota // before its cutover: it rebuilds state, and publishes nothing
	live                  // until the next version's cutover
	draining              // it publishes only what finishes something that was open then
	drained               // it has nothing more to publish
)

// life is what a task knows of the cutovers that begin and end its version.
// A cutover comes on each lane before any mark that passes it, so a task never passes one unawares.
type life struct {
	plan     *plan.Bound
	fragment *plan.Fragment
	shard    int
	leaving  bool // the task is the source of a site that leaves as the version begins
	cutovers []wire.Cutover
	phase    phase
	drained  int64
	resumes  int64
	from     []int64 // by unit: the earliest From of its statements
	spans    []int64 // by rank

	// Each is event.Forever until it is known. From leaves on, a source's events do not count.
	begin, end, leaves int64
	successor          int

	// The rest is known from the end on.
	heirs     *plan.Bound // the successor's plan
	halt      int64       // the mark beyond which it gives no row
	change    *rulediff.Change
	draining  []bool          // by unit: it runs until the halt
	holders   []engine.Holder // by rank
	finishing []bool          // by rank
}

func (l *life) retire(e *engine.Engine) {
	e.Retire(l.end, l.halt, l.change.Retiring)
	e.FinishHeld(l.holders)
}

func newLife(p *plan.Bound, task plan.Task, state *wire.ShardState) *life {
	f := &p.Fragments[task.Fragment]
	l := &life{
		plan: p, fragment: f, shard: task.Shard, leaving: p.Site(f.Site).Leaves,
		phase: phase(state.Phase), drained: state.Drained, resumes: f.PublishesFrom(task.Shard),
		begin: event.Forever, end: event.Forever, leaves: event.Forever, halt: event.Forever,
	}
	l.spans = p.Spans()
	l.from = slices.Repeat([]int64{plan.AtCutover}, len(p.Program.Units))
	for _, s := range p.Statements {
		l.from[s.Unit] = min(l.from[s.Unit], s.From)
	}
	if p.Base == 0 {
		l.begin = event.MinTime
	}
	for _, cutover := range state.Cutovers {
		l.hear(cutover)
	}
	return l
}

// hear notes a cutover, and reports whether it is news that later fragments need.
func (l *life) hear(c wire.Cutover) (news bool) {
	own := l.plan.Version
	begins := c.Version == own
	ends := c.Base == own && !l.leaving
	leaves := c.Leaves && c.Version >= own
	if !begins && !ends && !leaves || slices.Contains(l.cutovers, c) {
		return false
	}
	l.cutovers = append(l.cutovers, c)
	if leaves {
		l.leaves = min(l.leaves, c.Time)
	}
	if begins {
		l.begin = c.Time
	} else if ends {
		l.end = c.Time
		l.successor = c.Version
	}
	return begins || ends
}

// neverRan reports whether the version was replaced before any site had a mark. It then has nothing to hand over.
func (l *life) neverRan() bool { return l.end == event.MinTime }

// first reports whether the version has no past, since no site had a mark when it was committed.
func (l *life) first() bool { return l.begin == event.MinTime }

// since returns the mark from which a unit gets events.
func (l *life) since(unit *ir.Unit) int64 {
	return min(l.from[unit.ID], l.begin)
}

// wakes returns the mark at which a unit starts. One that is filled only sets its events aside until the cutover.
func (l *life) wakes(unit *ir.Unit) int64 {
	r := l.fragment.Resumption(unit.ID, l.shard)
	if r != nil {
		return min(r.From, l.begin)
	}
	if slices.ContainsFunc(l.fragment.Donors, func(d plan.Donor) bool { return d.Heir == unit.ID }) {
		return l.begin
	}
	if slices.ContainsFunc(unit.Statements, func(s *ir.Statement) bool { return l.spans[s.Rank] > 0 }) {
		return l.begin
	}
	return l.since(unit)
}

// publishes reports whether a row is this version's to give.
func (l *life) publishes(stamp *event.Stamp) bool {
	if l.resumes != plan.AtCutover {
		return !stamp.Within(l.resumes)
	}
	return l.phase != shadow && !stamp.Within(l.begin)
}

// isInForce reports whether an input event is this version's to count, or to reject.
func (l *life) isInForce(stamp *event.Stamp) bool {
	return !stamp.Within(l.begin) && stamp.Within(l.end)
}

// reads reports whether a unit is to get an event.
func (l *life) reads(unit *ir.Unit, ev *event.Event) bool { return l.readsAt(unit, &ev.Stamp) }

func (l *life) readsAt(unit *ir.Unit, stamp *event.Stamp) bool {
	return !stamp.Within(l.since(unit)) && (stamp.Within(l.end) || l.draining != nil && l.draining[unit.ID])
}

// lingers reports whether the task goes on after its halt, to correct its own time.
func (l *life) lingers() bool { return l.plan.CorrectWithin > 0 && !l.neverRan() }

// reopen notes that a correction has had something to finish until a mark, or still has. It reports whether that is news.
func (l *life) reopen(mark int64, isOpen bool) (isNews bool) {
	isNews = l.phase == drained && (isOpen || mark > l.drained)
	if isNews && isOpen {
		l.phase, l.drained = draining, event.NoMark
	} else if isNews {
		l.drained = mark
	}
	return isNews
}

// feedsDrain reports whether the rows of some units go to another that runs after the end.
func (l *life) feedsDrain(units []*ir.Unit) bool {
	for id, drains := range l.draining {
		reader := l.plan.Program.Units[id]
		feeds := func(unit *ir.Unit) bool { return reader.ReadsAny(unit.Outputs) }
		if drains && !slices.Contains(units, reader) && slices.ContainsFunc(units, feeds) {
			return true
		}
	}
	return false
}

// next returns the next mark, from one on, at which the task has something to do for its life's sake.
func (l *life) next(mark int64, hosted []*ir.Unit) int64 {
	switch l.phase {
	case shadow:
		next := l.begin
		for _, unit := range hosted {
			wakes := l.wakes(unit)
			if wakes > mark {
				next = min(next, wakes)
			}
		}
		return next
	case live:
		return l.end
	}
	if mark >= l.halt && l.lingers() {
		return event.Forever
	}
	return l.halt
}

// meet learns from the next version's plan what is to run after the end.
func (l *life) meet(successor *plan.Bound) (err error) {
	l.change, err = successor.ChangeFrom(l.plan.Program)
	if err != nil {
		return err
	}
	l.heirs = successor
	l.holders = l.change.Holders()
	l.finishing = l.change.Finishing()
	l.halt = l.end
	if successor.FinishesHeld {
		l.halt++ // output clauses release their rows just past the cutover's mark
	}
	if successor.Drains {
		l.draining = l.change.Draining()
		l.halt = l.end + successor.DrainLimit
	}
	return nil
}

// finishes reports whether a unit may give rows after the end: it drains, releases rows that it holds, or reads those.
func (l *life) finishes(unit *ir.Unit) bool {
	if unit.Stateless || l.draining != nil && l.draining[unit.ID] {
		return true
	}
	program := l.plan.Program
	for rank, holder := range l.holders {
		if holder != engine.NoHolder && slices.Contains(program.StoppedWith(program.Statements[rank].Unit), unit) {
			return true
		}
	}
	return false
}
