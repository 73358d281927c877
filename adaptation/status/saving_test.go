package status

import (
	"strings"
	"testing"
	"time"

	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// In the baseline all events go to a, and a call takes 20 bytes.
func meteredBoard(baseline bool) *Board {
	p := &plan.Plan{Version: 1, Control: "a", Sites: []plan.Site{{Name: "a"}, {Name: "b"}}, Estimate: plan.Estimate{Statuses: 50}}
	p.Fragments = []plan.Fragment{
		{Name: "source", Kind: plan.Source, Site: "a", Shards: 1},
		{Name: "source", Kind: plan.Source, Site: "b", Shards: 1},
		{Name: "delivery", Kind: plan.Delivery, Site: "a", Shards: 1},
	}
	if baseline {
		p.Baseline = plan.Baseline{Centre: "a", Sizes: []plan.EventSize{{Type: "Call", Bytes: 20, Measured: true}, {Type: "Alarm", Bytes: 9}}}
	}
	board := NewBoard("d", []string{"a", "b"})
	board.SetLedger(&ledger.Ledger{Control: "a", Versions: []ledger.Version{{Plan: p, State: ledger.Live}}}, nil)
	return board
}

func second(n int64) time.Time { return time.Unix(1000+n, 0) }

// tell has a process with one task report its counters.
func tell(board *Board, at int64, site, task string, bytes, calls int64) {
	counts := wire.Counts{Types: map[string]int64{"Call": calls}}
	board.Add(&wire.Status{
		Site: site, Time: second(at).UnixMilli(), Links: []wire.Link{{To: site, Bytes: bytes}},
		Tasks: []wire.TaskStatus{{Name: task, Version: 1, State: wire.Running, Counts: counts}},
	})
}

func checkSaving(t *testing.T, board *Board, at int64, want *Saving) {
	t.Helper()
	got := board.Report(second(at)).Saving
	if (got == nil) != (want == nil) || got != nil && *got != *want {
		t.Errorf("after %d s, got %#v, want %#v", at, got, want)
	}
}

func TestTheSavingIsOfTheLastMinute(t *testing.T) {
	board := meteredBoard(true)
	for at := int64(0); at <= 200; at++ {
		calls := 500 * min(at, 100)
		tell(board, at, "a", "source", 100*at, calls)
		tell(board, at, "a", "delivery", 7000+30*at, 0) // a second process
		tell(board, at, "b", "source", 20*at, calls)
		switch at {
		case 4:
			checkSaving(t, board, at, nil)
		case 100:
			checkSaving(t, board, at, &Saving{Bytes: 200, Controller: 50, Central: 10_000, CentralMeasured: true})
			if text := board.Report(second(at)).String(); !strings.Contains(text, "50.0 times less than the 10 kB/s") {
				t.Errorf("got\n%s", text)
			}
		}
		if at > 100 {
			board.AddOwnLinks([]wire.Link{{Bytes: 70 * at}}, second(at), false)
		}
	}
	checkSaving(t, board, 200, &Saving{Bytes: 220, Controller: 70, ControllerMeasured: true, CentralMeasured: true})
	if text := board.Report(second(200)).String(); !strings.Contains(text, "no saving") {
		t.Errorf("at rest, got\n%s", text)
	}
	board.AddOwnLinks([]wire.Link{{Bytes: 70*201 + 6000}}, second(201), true)
	checkSaving(t, board, 201, &Saving{Bytes: 220, Controller: 70, ControllerMeasured: true, Watching: 100, CentralMeasured: true})
	checkSaving(t, board, 300, nil) // the sites have fallen silent
}

func TestARestartBeginsTheMeasuringAnew(t *testing.T) {
	board := meteredBoard(true)
	for _, at := range []int64{0, 10, 20, 30} {
		tell(board, at, "a", "source", 0, 0)
		tell(board, at, "b", "source", map[int64]int64{0: 5000, 10: 9000, 20: 0, 30: 100}[at], at)
		if at == 20 {
			checkSaving(t, board, at, nil)
		}
	}
	tell(board, 10, "b", "source", 9000, 10) // an old digest
	checkSaving(t, board, 30, &Saving{Bytes: 60, Controller: 50, Central: 20, CentralMeasured: true})
}

func TestAPlanWithNoBaselineShowsNoSaving(t *testing.T) {
	board := meteredBoard(false)
	for _, at := range []int64{0, 10} {
		tell(board, at, "a", "source", at, at)
		tell(board, at, "b", "source", at, at)
	}
	checkSaving(t, board, 10, nil)
}

func TestALongBeatIsNoStall(t *testing.T) {
	p := &plan.Plan{
		Fragments: []plan.Fragment{{Kind: plan.Source}, {Kind: plan.Rules}, {Kind: plan.Resolver}},
		Channels:  []plan.Channel{{From: 0, To: 1, MarkMillis: 6000}, {From: 0, To: 2, MarkMillis: 2500}},
	}
	got := Pace{Beat: 3 * time.Second, Rest: time.Minute}.of(p)
	if got.Beat != 7500*time.Millisecond {
		t.Errorf("got %+v", got)
	}
}
