package engine

import "insitu/internal/base/ir"

// Nearly every change is one row that enters or leaves. This file does for such a change what update does,
// without the lists of tuples and groups, which take three times as long as the work itself.

func (s *selector) planSingles() {
	s.singly = s.width == 1 && !s.resets && (!s.perGroup || !s.wantsLeft)
	if l := s.limiter; l != nil {
		lastOfGroups := l.Mode == ir.OutputLast && s.perGroup && !l.readsLate
		s.singly = s.singly && l.Limited() && (l.perGroup || lastOfGroups || l.Mode == ir.OutputSnapshot)
	}
}

func (s *selector) takesSingly(p place) bool {
	if s.limiter == nil {
		return s.singly && !p.step.preloading
	}
	state := s.limiter.state.In(p.at)
	return s.singly && !p.step.preloading && !state.suppressing && state.changes.Len() == 0
}

// atSingle returns the frame of a tuple that has one row.
func (p place) atSingle(r row, leaving bool) *frame {
	f := p.over(r)
	f.width = 1
	f.leaving = leaving
	return f
}

// takeSingle takes a row that enters with the sign 1, or leaves with -1.
func (s *selector) takeSingle(p place, r row, sign int64) {
	if s.where != nil && !s.admits(p, r, sign < 0) {
		return
	}
	var group record
	if s.grouping != nil {
		group = s.applySingle(p, r, sign)
	}
	l := s.limiter
	if l != nil && !l.perGroup {
		l.noteSingle(p, r, group, sign)
		return
	}
	f := p.atSingle(r, sign < 0 && !s.perGroup && l == nil)
	f.group = group.Ref
	var gives bool
	if l == nil {
		gives = (!f.leaving || s.wantsLeft) && s.statement.isHeard(p.engine) && s.having.Passes(f)
	} else {
		l.beginChange(p)
		gives = s.having.Passes(f) && l.groupMayPass(p, group.Ref, sign)
	}
	if gives {
		s.giveSingle(p, p.atSingle(r, f.leaving), group)
	} else {
		s.settleSingle(p, group)
	}
}

func (s *selector) admits(p place, r row, leaving bool) bool {
	if s.verdicts != nil {
		return s.verdicts.passes(p, r, leaving)
	}
	return s.where(p.atSingle(r, leaving))
}

func (s *selector) applySingle(p place, r row, sign int64) (group record) {
	g := s.grouping
	if s.verdicts != nil {
		group = s.verdicts.groupOf(p, r, sign)
	} else {
		group = g.of(p, p.atSingle(r, sign < 0))
	}
	f := p.atSingle(r, sign < 0)
	if s.keepsSamples {
		g.head.In(group).keepSample(p.unit, f.rows[:1])
	}
	g.apply(group, f, sign)
	return group
}

func (s *selector) settleSingle(p place, group record) {
	if group.Exists() {
		s.grouping.settle(place{p.unit, group}, s.GroupBy == nil)
	}
}

func (s *selector) giveSingle(p place, f *frame, group record) {
	leaves := f.leaving
	s.entered = append(s.entered[:0], s.build(f))
	s.settleSingle(p, group)
	if leaves {
		s.release(p, nil, s.entered)
	} else {
		s.release(p, s.entered, nil)
	}
}

// noteSingle follows a row that has been applied under `output snapshot` or `output last`.
func (l *limiter) noteSingle(p place, r row, group record, sign int64) {
	l.selector.settleSingle(p, group)
	if l.Mode == ir.OutputLast {
		l.noteChanged(p, group.Ref, p.keep(r))
	}
	l.count(p, max(sign, 0), max(-sign, 0))
}
