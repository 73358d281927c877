package engine

import (
	"fmt"

	"insitu/internal/base/event"
)

// MaxCycleSpread limits a cycle that fans out, which would fill the memory long
// before MaxDepth. It is the most events that one statement of a cycle may insert
// because of one event or instant, beyond MaxDepth for each of its first round.
const MaxCycleSpread = 100_000

// spread counts what a statement has inserted since the last input event or
// instant. A cycle runs in one shard, so the count is the same in every plan.
type spread struct {
	first event.Stamp
	room  int
}

// spreadsTooFar counts an insert, and reports whether it must be dropped.
func (u *unit) spreadsTooFar(s *statement, stamp *event.Stamp) bool {
	if s.Unit == nil || !s.Unit.Cyclic {
		return false
	}
	own := &u.of(s).spread
	first := &own.first
	if first.Depth == 0 || first.Time != stamp.Time || first.Site != stamp.Site || first.Rank != stamp.Rank {
		*own = spread{*stamp, MaxCycleSpread}
	}
	if stamp.Depth == first.Depth {
		own.room += MaxDepth
		return own.room < 0
	}
	own.room--
	if own.room == -1 {
		u.fault(s, fmt.Errorf("one event has led to more than %d inserts here, and the rest were cut at depth %d; do rules feed each other without end?",
			MaxCycleSpread, stamp.Depth))
	}
	return own.room < 0
}
