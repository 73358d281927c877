package status

import (
	"errors"
	"slices"
	"testing"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

func TestProblems(t *testing.T) {
	now, board := time.UnixMilli(100_000), NewBoard("d", []string{"a", "b"})
	expect := func(maxLag time.Duration, want ...string) {
		t.Helper()
		if got := board.Report(now).Problems(now, maxLag); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	report := func(site, name string, version int, state wire.State, mark int64) {
		task := wire.TaskStatus{Name: name, Version: version, State: state, Mark: mark, Drained: event.NoMark, Waiting: "x"}
		board.Add(&wire.Status{Site: site, Time: now.UnixMilli(), Tasks: []wire.TaskStatus{task}})
	}
	version := func(number int, state ledger.State) ledger.Version {
		return ledger.Version{State: state, Proposed: 10_000, Plan: &plan.Plan{
			Version: number, Base: number - 1, Control: "a", Sites: []plan.Site{{Name: "a"}, {Name: "b"}},
			Fragments: []plan.Fragment{{Name: "source", Kind: plan.Source, Site: "b", Shards: 1}, {Name: "delivery", Kind: plan.Delivery, Site: "a", Shards: 1}},
		}}
	}
	expect(0, "no rules have been applied")
	// None of the second version's tasks ever runs, which is no problem while it is only starting.
	board.SetLedger(&ledger.Ledger{Versions: []ledger.Version{version(1, ledger.Live), version(2, ledger.Starting)}}, nil)
	report("b", "source", 1, wire.Stopped, event.NoMark)
	expect(0, "no process runs a/sequencer, so the alerts that need it are held and its events are kept: start insitu site -c CONFIG --site a", "b/source is stopped: x")

	report("a", "sequencer", 0, wire.Running, event.NoMark)
	report("b", "sequencer", 0, wire.Running, event.NoMark)
	report("b", "source", 1, wire.Running, event.NoMark)
	report("a", "delivery", 1, wire.Running, event.NoMark)
	expect(0)
	expect(time.Minute, "time has not started, 1m30s after the rules were applied: a/delivery waits for x")
	report("a", "delivery", 1, wire.Running, 70_000)
	expect(30 * time.Second)
	expect(29*time.Second, "the detections are 30s behind the clock: a/delivery waits for x")
	board.SetProblem("b", errors.New("cannot reach it"))
	expect(0, "cannot reach it")
}
