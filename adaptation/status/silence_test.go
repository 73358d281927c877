package status

import (
	"testing"
	"time"

	"insitu/schemas/wire"
)

func TestSilenceDependsOnWhatIsFollowed(t *testing.T) {
	const pause = 15 * time.Second
	now := time.UnixMilli(1_000_000)
	board := NewBoard("d", []string{"a"})
	report := func() {
		board.Add(&wire.Status{Site: "a", Time: now.UnixMilli(), Tasks: []wire.TaskStatus{{Name: wire.SequencerTask, State: wire.Running}}})
	}
	expectAfter := func(wait time.Duration, want wire.State) {
		t.Helper()
		now = now.Add(wait)
		site := board.Report(now).Sites[0]
		if site.Tasks[0].State != want || (site.Reads > 0) != (want == wire.Running) {
			t.Errorf("got %+v, want it %s", site, want)
		}
	}
	report()
	expectAfter(silence, wire.Running)
	expectAfter(time.Second, silent)
	board.AllowPause(pause, now)
	expectAfter(0, silent) // a pause brings nobody back

	report()
	expectAfter(pause, wire.Running)
	board.AllowPause(0, now)
	expectAfter(silence, wire.Running) // the statuses have yet to come
	expectAfter(time.Second, silent)

	report()
	expectAfter(time.Second, wire.Running)
	board.AllowPause(pause, now)
	expectAfter(pause, wire.Running) // the last status may have come just after a digest
	expectAfter(silence, silent)
}
