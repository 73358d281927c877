package task

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/processor/internal/fragment"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// reminderInterval is how often a stopped task says so again.
const reminderInterval = time.Minute

// Role is what the tasks of one version have in common at a site.
type Role struct {
	Host
	Config  *config.Config
	Names   client.Names
	Log     *slog.Logger
	Site    string
	Version int // 0 is the sequencer
	// TaskName names a task, and Work runs it from its last commit until ctx ends or it fails.
	TaskName func(index int) string
	Work     func(context.Context, *Task) error
	// Changed is called when a task's state or committed mark has changed. It is urgent if a cutover may wait for that.
	Changed func(urgent bool)
	// Measured gets a task's statistics, once an epoch. Neither may block.
	Measured func(wire.Epoch)
	// Pseudonyms replace values as the sequencer takes them.
	Pseudonyms Pseudonyms
	// ChunkBytes scales the pages and transactions of a checkpoint. 0 stands for wire.ChunkBytes.
	ChunkBytes int
}

// Heartbeat is how soon a process learns that it has lost a task.
func (r *Role) Heartbeat() time.Duration { return r.Config.SessionTimeout / 10 }

// Task is a task that has been handed to this process. Status and TakeOffsets may be called while it runs.
type Task struct {
	*Role
	index int
	log   *slog.Logger

	// These outlast one run of the work.
	accepted   acceptance
	halts      []*fragment.HaltError
	heardAt    time.Time // when a sequencer last heard of its input
	graceUntil int64     // the wall time until which it waits for producers after an outage

	reportMu sync.Mutex
	status   wire.TaskStatus
	offsets  []kafka.Position // not yet told to the group
}

// NewTask returns a task by its index at the site.
func (r *Role) NewTask(index int) *Task {
	t := &Task{Role: r, index: index}
	t.status = wire.TaskStatus{Name: r.TaskName(index), Version: r.Version, State: wire.Starting, Mark: event.NoMark, Drained: event.NoMark}
	t.log = r.Log.With("task", t.status.Name)
	return t
}

// errAgain has a task start again at once, from its last commit.
var errAgain = errors.New("the task starts again")

// Run works until ctx ends. After each failure it starts again from what was committed.
func (t *Task) Run(ctx context.Context) {
	defer t.setState(wire.Released, "")
	for {
		err := t.Work(ctx, t)
		if ctx.Err() != nil {
			return
		}
		again := t.awaitRestart(ctx, err)
		if !again {
			return
		}
	}
}

// awaitRestart waits for as long as a failure calls for. It reports false if ctx ended first.
func (t *Task) awaitRestart(ctx context.Context, err error) bool {
	switch {
	case errors.Is(err, errAgain):
		return true
	case errors.Is(err, wire.ErrUpgrade):
		return t.awaitFormat(ctx, err)
	case kafka.IsFinal(err):
		return t.stop(ctx, err)
	}
	outage := t.Outage(t.Site)
	if outage != nil {
		err = outage // which the cluster has logged
	} else {
		t.log.Warn("the task will restart from its last commit", "cause", err)
	}
	t.setState(wire.Starting, err.Error())
	// If a new owner fenced this one, the group says so in the meantime, and this one does not fence it back.
	return t.Sleep(ctx, 2*t.Heartbeat())
}
