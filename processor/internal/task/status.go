package task

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// Status returns the task's last report.
func (t *Task) Status() wire.TaskStatus {
	t.reportMu.Lock()
	defer t.reportMu.Unlock()
	return t.status
}

func (t *Task) update(change func(*wire.TaskStatus)) {
	t.reportMu.Lock()
	before := t.status
	change(&t.status)
	after := t.status
	t.reportMu.Unlock()
	urgent := urgencyOf(&after) != urgencyOf(&before)
	if urgent || after.Mark != before.Mark {
		t.Changed(urgent)
	}
}

// An urgency is the part of a status whose change a cutover may wait for.
type urgency struct {
	state          wire.State
	holds, round   int
	settled, heard bool
	drained        int64
	closed, stops  int
}

func urgencyOf(s *wire.TaskStatus) urgency {
	hasHeard := len(s.Heard) > 0 && s.Heard[0] != event.NoMark
	return urgency{s.State, s.Holds, s.Round, s.Settled, hasHeard, s.Drained, len(s.Closed), len(s.Stops)}
}

func (t *Task) setState(state wire.State, waiting string) {
	t.update(func(s *wire.TaskStatus) {
		s.State = state
		s.Waiting = waiting
		s.Loss = 0
	})
}

// report says that the task runs, and what it has committed. more adds what only one kind of task has.
func (s *store) report(lag, stateSize int64, waiting string, more func(*wire.TaskStatus)) {
	s.update(func(status *wire.TaskStatus) {
		status.State = wire.Running
		status.Lag = lag
		status.StateSize = stateSize
		status.Waiting = waiting
		if s.progress != nil {
			copyProgress(status, s.progress)
		}
		more(status)
	})
}

func copyProgress(status *wire.TaskStatus, progress *wire.Progress) {
	status.Mark = progress.Mark
	status.Counts = progress.Counts
	status.Settled = progress.Settled
	status.Drained = progress.Drained
	status.Closed = progress.Closed
	status.Stops = progress.Stops
	status.Delivered = progress.Delivered
	status.Heard = progress.Heard
	status.AmendsAt = progress.AmendsAt
	status.Corrected = nil
	for _, arrears := range progress.Arrears {
		status.Corrected = []int64{arrears.Within}
	}
	status.Gaps = slices.DeleteFunc(slices.Clone(progress.Notices), func(n wire.Notice) bool { return n.Stops || n.OnLog() })
}

// noteOffsets records how far the task has read at its own site.
func (t *Task) noteOffsets(f *feeds) {
	t.reportMu.Lock()
	defer t.reportMu.Unlock()
	t.offsets = nil
	for _, feed := range f.all {
		if feed.site == t.Site && !feed.dropped && feed.at.Offset != kafka.Oldest {
			t.offsets = append(t.offsets, feed.at)
		}
	}
}

// TakeOffsets returns how far the task has read at its own site, if it has committed since the last call.
func (t *Task) TakeOffsets() (offsets []kafka.Position) {
	t.reportMu.Lock()
	defer t.reportMu.Unlock()
	offsets = t.offsets
	t.offsets = nil
	return offsets
}
