package task

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"insitu/internal/event"
	"insitu/internal/kafka"
	"insitu/internal/wire"
)

// reminderInterval is how often a stopped task says so again.
const reminderInterval = time.Minute

// Task is a task that a group has handed to this process.
type Task struct {
	*Group
	index  int
	log    *slog.Logger
	cancel context.CancelFunc
	done   chan struct{}

	reportMu sync.Mutex
	status   wire.TaskStatus
	offsets  []kafka.Position // not yet told to the group
}

func (g *Group) start(ctx context.Context, index int) *Task {
	ctx, cancel := context.WithCancel(ctx)
	t := &Task{Group: g, index: index, cancel: cancel, done: make(chan struct{})}
	t.status = wire.TaskStatus{Name: g.TaskName(index), Version: g.Version, State: wire.Starting, Mark: event.NoMark, Drained: event.NoMark}
	t.log = g.Log.With("task", t.status.Name)
	go func() {
		defer close(t.done)
		t.supervise(ctx)
		t.setState(wire.Released, "")
	}()
	return t
}

// supervise runs the task again after each failure, from what was committed.
func (t *Task) supervise(ctx context.Context) {
	for {
		err := t.Work(ctx, t)
		if ctx.Err() != nil {
			return
		}
		if kafka.IsFinal(err) {
			t.setState(wire.Stopped, err.Error())
			for running := true; running; running = kafka.Sleep(ctx, reminderInterval) {
				t.log.Error("the task has stopped; mend the cause and restart this process, and it goes on from its last commit", "cause", err)
			}
			return
		}
		if outage := t.home().Outage(); outage != nil {
			err = outage // which the cluster has logged
		} else {
			t.log.Warn("the task will restart from its last commit", "cause", err)
		}
		t.setState(wire.Starting, err.Error())
		// If a new owner fenced this one, the group says so in the meantime, and this one does not fence it back.
		if !kafka.Sleep(ctx, 2*t.heartbeat()) {
			return
		}
	}
}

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
	urgent := after.State != before.State || after.Holds != before.Holds || after.Round != before.Round || after.Settled != before.Settled || after.Drained != before.Drained
	if urgent || after.Mark != before.Mark {
		t.Changed(urgent)
	}
}

func (t *Task) setState(state wire.State, waiting string) {
	t.update(func(s *wire.TaskStatus) { s.State, s.Waiting = state, waiting })
}

// report says that the task runs, and what it has committed.
func (s *store) report(lag, stateSize int64, waiting string, more func(*wire.TaskStatus)) {
	s.update(func(status *wire.TaskStatus) {
		status.State, status.Lag, status.StateSize, status.Waiting = wire.Running, lag, stateSize, waiting
		if s.progress != nil {
			status.Mark, status.Counts = s.progress.Mark, s.progress.Counts
			status.Settled, status.Drained = s.progress.Settled, s.progress.Drained
		}
		if more != nil {
			more(status)
		}
	})
}

// noteOffsets records how far the task has read at its own site.
func (t *Task) noteOffsets(f *feeds) {
	t.reportMu.Lock()
	defer t.reportMu.Unlock()
	t.offsets = nil
	for _, feed := range f.all {
		if feed.cluster == t.home() && len(feed.at.TopicID) > 0 {
			t.offsets = append(t.offsets, feed.at)
		}
	}
}

func (t *Task) takeOffsets() (offsets []kafka.Position) {
	t.reportMu.Lock()
	defer t.reportMu.Unlock()
	offsets, t.offsets = t.offsets, nil
	return offsets
}
