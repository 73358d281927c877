package fragment

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// An heir is a core with statements. They begin, and end, with their version.
type heir interface {
	awake(*ir.Unit) bool
	wake(unit *ir.Unit, pieces []wire.Clause) error
	bequeath(b *engine.Bequest, donor, heir *ir.Unit, only *engine.Sieve) []byte
	// retire is called at the end, and open then reports whether anything may still be published.
	retire()
	open(mark int64) bool
}

var _, _ heir = (*rules)(nil), (*evaluator)(nil)

// hear takes the cutovers of a block, or of the ledger.
func (s *shard) hear(cutovers []wire.Cutover) {
	if cutovers == nil {
		return
	}
	for _, cutover := range cutovers {
		news := s.life.hear(cutover)
		if news {
			s.out.announce(cutover)
		}
	}
	s.milestone = min(s.milestone, s.nextMilestone())
	s.moved = true
	s.spreadLogGaps()
}

// age does what is due at the mark for the version's life. A cutover may be heard of only once the mark is at it.
func (s *shard) age() error {
	if s.mark >= s.milestone {
		if err := s.passMilestone(); err != nil {
			return err
		}
	}
	if s.life.phase == draining && !s.mayPublishMore() {
		s.life.phase = drained
		s.life.drained = s.mark
		s.moved = true
	}
	return nil
}

func (s *shard) passMilestone() error {
	if s.life.phase == shadow {
		if err := s.wake(); err != nil {
			return err
		}
	}
	if s.life.phase == live && s.life.successor != 0 && s.mark >= s.life.end {
		if err := s.retire(); err != nil {
			return err
		}
	}
	s.stopWhatIsDue()
	if c, corrects := s.core.(*corrector); corrects && c.committed != nil && s.mark >= c.committed.Mark && s.isBack() {
		if err := c.catchUp(s.mark); err != nil {
			return err
		}
	}
	if s.life.phase >= draining && s.halted() {
		s.freeWhatIsOver()
	}
	s.milestone = s.nextMilestone()
	return nil
}

func (s *shard) mayPublishMore() bool {
	h, ok := s.core.(heir)
	return ok && !s.halted() && h.open(s.mark)
}

// retire hands over what the next version inherits from this task, and goes on only for what is open.
func (s *shard) retire() error {
	if s.life.neverRan() {
		s.life.halt = s.life.end
	} else if s.life.heirs == nil {
		return ask(NeedSuccessor{s.life.successor}, func(next Successor) error { return s.life.meet(next.Plan) })
	} else if err := s.gatherMoves(s.life.heirs); err != nil {
		return err
	}
	s.life.phase = draining
	s.moved = true
	if s.life.neverRan() {
		return nil
	}
	switch core := s.core.(type) {
	case heir:
		w := s.bequeath(core, s.life.heirs)
		s.moves = nil
		core.retire()
		s.freeWhatIsOver()
		s.carryOut(w, s.life.heirs)
	case *directory:
		if bequest := core.bequeath(s.life.heirs); bequest != nil {
			s.out.handover = s.split(bequest)
		}
	}
	return nil
}

// rules returns nil unless the core is those of a rules fragment.
func (s *shard) rules() *rules {
	if c, corrects := s.core.(*corrector); corrects {
		return c.rules
	}
	r, _ := s.core.(*rules)
	return r
}

// freeWhatIsOver lets go of the units that have nothing to finish, so that their heirs have the memory.
func (s *shard) freeWhatIsOver() {
	r := s.rules()
	if r == nil {
		return
	}
	over := slices.DeleteFunc(slices.Clone(s.hosted), func(unit *ir.Unit) bool { return unit.Stateless || !s.halted() && s.life.finishes(unit) })
	r.engine.Stop(over...)
}

// A stage is what a snapshot must hold as soon as it changes, because a replay could not repeat it.
// A replay cannot read what was inherited, or what came from a site that has left or is lost.
// It might stop a unit at another mark, and it must not hand anything over twice.
type stage struct {
	phase   phase
	settled bool
	closed  int
	changes int
}

func (s *shard) stage() stage {
	now := stage{phase: s.life.phase, settled: s.life.phase > shadow, changes: s.changes}
	for _, l := range s.lanes {
		if l.closed {
			now.closed++
		}
		if l.leaves(s.plan) && !s.isOver(l) {
			now.settled = false
		}
	}
	return now
}
