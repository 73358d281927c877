package engine

import "insitu/internal/base/ir"

// Nearly every change is one row that enters or leaves. This file does for such a change what update does,
// without the lists of tuples and groups, which take three times as long as the work itself.

func (s *selector) planSingles() {
	s.singly = s.width == 1 && !s.resets && (!s.perGroup || !s.wantsLeft)
	if l := s.limiter; l != nil {
		lastOfGroups := l.Mode == ir.OutputLast && s.perGroup && !l.readsLate
		l.singly = s.singly && l.Limited() && (l.perGroup || lastOfGroups || l.Mode == ir.OutputSnapshot || l.Mode == ir.OutputDefault)
	}
}

func (s *selector) consume(p place, in, out []row) {
	if len(in)+len(out) != 1 || !s.singly || p.step.preloading || s.limiter != nil && !s.limiter.takesSingly(p) {
		s.update(p, &change{tuples{in, 1}, tuples{out, 1}}, len(in)+len(out) == 0)
		return
	}
	var f *frame
	switch {
	case len(in) == 1:
		f = p.atSingle(in[0], false)
	case s.onlyEntering:
		return
	default:
		f = p.atSingle(out[0], true)
	}
	switch {
	case s.where != nil && !s.admits(f):
	case s.limiter != nil:
		s.limiter.updateSingle(p, f)
	case s.processSingle(p, f, s.statement.isHeard(p.engine)):
		s.release(p, s.entered, s.left)
	}
}

// atSingle returns the frame of a tuple that has one row.
func (p place) atSingle(r row, leaving bool) *frame {
	f := p.over(r)
	f.width = 1
	f.leaving = leaving
	return f
}

func (f *frame) sign() int64 {
	if f.leaving {
		return -1
	}
	return 1
}

// processSingle is process for the frame's row. It reports whether that has given a row, which is then in entered or left.
func (s *selector) processSingle(p place, f *frame, isHeard bool) (gives bool) {
	group := s.applySingle(p, f)
	f.leaving = f.leaving && !s.perGroup
	gives = isHeard && (!f.leaving || s.wantsLeft) && s.having.Passes(f)
	if gives {
		s.noteSingle(f)
	}
	s.settleSingle(group)
	return gives
}

// applySingle adds the frame's row to its group or takes it out, and makes that group the frame's.
func (s *selector) applySingle(p place, f *frame) (group place) {
	g, r := s.grouping, f.rows[0]
	if g == nil {
		f.group = record{}
		return place{}
	}
	if s.verdicts != nil {
		f.group = s.verdicts.groupOf(p, f)
	} else {
		f.group = g.of(p, f)
	}
	if s.keepsSamples {
		g.head.In(f.group).keepSample(p.unit, f.rows[:1])
	}
	if g.writer != nil {
		p.over(r) // filing a new row of the table may have used the frame
	}
	g.apply(f.group, f, f.sign())
	return place{p.unit, f.group}
}

func (s *selector) settleSingle(group place) {
	if group.at.Exists() {
		s.grouping.settle(group, s.GroupBy == nil)
	}
}

func (s *selector) noteSingle(f *frame) {
	s.entered = s.entered[:0]
	s.left = s.left[:0]
	if f.leaving {
		s.left = append(s.left, s.build(f))
	} else {
		s.entered = append(s.entered, s.build(f))
	}
}

func (l *limiter) takesSingly(p place) bool {
	state := l.state.In(p.at)
	return l.singly && !state.suppressing && (state.changes.Len() == 0 || l.Mode == ir.OutputDefault)
}

// updateSingle is update for the frame's row.
func (l *limiter) updateSingle(p place, f *frame) {
	s, r, sign := l.selector, f.rows[0], f.sign()
	switch {
	case l.perGroup:
		l.passFirstSingle(p, f)
		return
	case l.Mode == ir.OutputDefault:
		l.holdSingle(p, r, f.leaving)
	case l.Mode == ir.OutputLast:
		group := s.applySingle(p, f)
		s.settleSingle(group)
		l.noteChanged(p, group.at.Ref, p.keep(r))
	default:
		s.settleSingle(s.applySingle(p, f))
	}
	l.count(p, max(sign, 0), max(-sign, 0))
}

func (l *limiter) passFirstSingle(p place, f *frame) {
	s, r, sign := l.selector, f.rows[0], f.sign()
	group := s.applySingle(p, f)
	f.leaving = false
	l.beginChange(p)
	gives := s.having.Passes(f) && l.groupMayPass(p, group.at.Ref, sign)
	if gives {
		s.noteSingle(p.over(r))
	}
	s.settleSingle(group)
	if gives {
		s.release(p, s.entered, nil)
	}
}
