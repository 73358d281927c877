package status

import (
	"errors"
	"testing"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

func TestHeldByFollowsTheSlowestInputs(t *testing.T) {
	now := time.UnixMilli(1_000_000)
	board := NewBoard("d", []string{"a", "b"})
	report := func(site, name string, state wire.State, mark int64, waiting string) {
		task := wire.TaskStatus{Name: name, Version: 1, State: state, Mark: mark, Waiting: waiting}
		if name == wire.SequencerTask {
			task.Version = 0
		}
		board.Add(&wire.Status{Site: site, Time: now.UnixMilli(), Tasks: []wire.TaskStatus{task}})
	}
	expect := func(want string) {
		t.Helper()
		if got := board.Report(now).HeldBy; got != want {
			t.Errorf("held by %q, want %q", got, want)
		}
	}
	expect("no rules have been applied")
	p := &plan.Plan{Version: 1, Control: "a", Sites: []plan.Site{{Name: "a"}, {Name: "b"}}, Fragments: []plan.Fragment{
		{Name: "source", Kind: plan.Source, Site: "b", Shards: 1}, {Name: "delivery", Kind: plan.Delivery, Site: "a", Shards: 1},
	}}
	board.SetLedger(&ledger.Ledger{Versions: []ledger.Version{{Plan: p, State: ledger.Live}}}, nil)
	expect("no process runs a/delivery, so the alerts that need it are held and its events are kept: start insitu site -c CONFIG --site a")

	report("b", "source", wire.Running, 5, "b/sequencer")
	report("b", "sequencer", wire.Running, 5, "input on partition 0 of in")
	report("a", "delivery", wire.Running, 5, "b/source")
	expect("b/sequencer waits for input on partition 0 of in")
	for _, want := range []string{"b/sequencer waits for input on partition 0 of in", "nothing comes over the link from site b to site a: a/delivery waits for b/source, which is ahead"} {
		now = now.Add(stall)
		report("b", "source", wire.Running, 9, "b/sequencer")
		report("a", "delivery", wire.Running, 5, "b/source")
		expect(want)
	}
	report("b", "source", wire.Stopped, 5, "damage")
	expect("b/source is stopped: damage")
	if why, stopped := board.Report(now).NotRunning(1); !stopped || why != "b/source is stopped: damage" {
		t.Errorf("got %q, %v", why, stopped)
	}

	now = now.Add(silence + time.Second)
	report("a", "delivery", wire.Running, event.NoMark, "b/source")
	expect("no process runs b/source, so the alerts that need it are held and its events are kept: start insitu site -c CONFIG --site b")
	board.SetProblem("b", errors.New("cannot reach it"))
	expect("cannot reach it")
	if mark := board.Report(now).Mark; mark != 5 {
		t.Errorf("the mark went back to %d", mark)
	}
}
