package fragment

import (
	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// NoMarks is the order that covers nothing, and changes none that it is joined with.
var NoMarks = wire.Order{From: event.Forever, Until: event.NoMark}

// wanted returns the marks that the shard waits for itself: those that cover what it holds, or else its next timer's.
func (s *shard) wanted() wire.Order {
	held := NoMarks
	if s.start == event.NoMark || s.isDone() {
		return held
	}
	for _, l := range s.lanes {
		if len(l.blocks) > 0 && !s.canWait(l) {
			held = held.With(l.held())
		}
	}
	next := s.milestone
	for _, t := range s.testators {
		if len(t.waiting) > 0 {
			next = min(next, max(t.waiting[0].Mark, s.mark+1))
		}
	}
	if c, corrects := s.core.(*corrector); corrects && c.isBehind() && !s.out.isOpenAt(s.mark) {
		next = s.mark + 1
	}
	due, ok := s.core.nextDue()
	if ok {
		next = min(next, due)
	}
	held.From = min(held.From, next)
	if held.Until == event.NoMark && next < event.Forever {
		held.Until = next
	}
	return held
}

// canWait reports whether a lane's entries can give nothing until another lane brings an entry.
// So it is with a time machine's events while no key is pulled. They wait until they fill the lane,
// so that a request never finds much work in its way.
func (s *shard) canWait(l *lane) bool {
	m, ok := s.core.(*timeMachine)
	return ok && l == m.events && len(m.spans) == 0 && l.bytes < maxLaneBytes
}

// held returns the marks that cover the lane's first entry, and its last.
func (l *lane) held() wire.Order {
	return wire.Order{From: wire.MarkBefore(&l.head().Stamp) + 1, Until: l.lastEntry}
}
