package processor

import (
	"testing"
	"time"

	"insitu/schemas/wire"
)

func TestWhichStatusesAreDigests(t *testing.T) {
	digests := digester{interval: 15 * time.Second}
	for i, step := range []struct {
		second      int64
		task        wire.TaskStatus
		fails, want bool
	}{
		{second: 100, task: wire.TaskStatus{State: wire.Starting}, want: true},
		{second: 101, task: wire.TaskStatus{State: wire.Running}, want: true},
		{second: 115, task: wire.TaskStatus{State: wire.Running, Mark: 7, Commits: 3}},
		{second: 116, task: wire.TaskStatus{State: wire.Running}, want: true, fails: true},
		{second: 117, task: wire.TaskStatus{State: wire.Running}, want: true},
		{second: 118, task: wire.TaskStatus{State: wire.Running}},
		{second: 50, task: wire.TaskStatus{State: wire.Running}, want: true}, // the clock has been set back
		{second: 51, task: wire.TaskStatus{State: wire.Running, Gaps: wire.Notices{{}}}, want: true},
	} {
		status := &wire.Status{Time: 1000 * step.second, Tasks: []wire.TaskStatus{step.task}}
		due := digests.isDue(status)
		if due != step.want {
			t.Errorf("step %d: due is %v", i, due)
		}
		if due {
			digests.note(status, !step.fails)
		}
	}
}
