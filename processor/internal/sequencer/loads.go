package sequencer

import (
	"errors"

	"insitu/internal/base/ir"
)

// addLoad takes a part of a load. Its time was chosen ahead of the events, so it says nothing of how far they have come.
func (s *Sequencer) addLoad(p *partition, r *Record, body content, time int64) {
	switch {
	case time < s.mark:
		s.rejectLate(p, r, time)
	case time != ir.BeforeStart:
		s.earliest = min(s.earliest, time)
		s.accept(p, r.place(), time, body)
	case s.options.Wall:
		s.refuseLoad(p, r, "late: the wall clock has started time")
	case s.bytes+body.size() > s.options.BufferBytes: // nothing could make room for it
		s.refuseLoad(p, r, "the loads that wait for time to start have filled the site's buffer")
	default:
		s.accept(p, r.place(), time, body)
	}
}

func (s *Sequencer) refuseLoad(p *partition, r *Record, reason string) {
	s.reject(p, r, errors.New(reason))
	p.refuse(r.place())
}

// awaitsStart reports whether a load from before the start is waiting, and a mark would take it before the log has begun.
func (s *Sequencer) awaitsStart(mark int64) bool {
	return mark < s.earliest && s.waiting.len() > 0 && s.waiting.first().time == ir.BeforeStart
}
