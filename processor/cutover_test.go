package processor_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"insitu/adaptation"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/config"
	"insitu/internal/testkit/seeded"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

// control runs a controller until it is stopped.
func (r *rig) control() (c *adaptation.Controller, stop func()) {
	d := client.Open(r.config, slog.New(slog.NewTextHandler(r.t.Output(), nil)).With("role", "controller"), nil)
	c = adaptation.NewController(d, adaptation.Options{})
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan error)
	go func() { done <- c.Run(ctx, nil) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil && r.ctx.Err() == nil {
			r.t.Errorf("the controller: %v", err)
		}
		c.Close()
		d.Close()
	})
	r.t.Cleanup(stop)
	return c, stop
}

// change applies rules, and with wait drives their cutover.
func (r *rig) change(rules adaptation.Rules, wait bool) (version int, err error) {
	d := client.Open(r.client.Config, slog.New(slog.DiscardHandler), nil)
	defer d.Close()
	c := adaptation.NewController(d, adaptation.Options{Plugins: r.plugins})
	defer c.Close()
	outcome, err := c.Apply(r.ctx, rules)
	if err != nil {
		return 0, err
	}
	if wait {
		err = c.Wait(r.ctx, outcome.Version)
	}
	return outcome.Version, err
}

func (r *rig) mustChange(rules adaptation.Rules) {
	r.t.Helper()
	_, err := r.change(rules, true)
	r.check(err)
}

func (r *rig) awaitLedger(met func(*ledger.Ledger) bool) *ledger.Ledger {
	r.t.Helper()
	plans := r.client.FollowPlans(r.config.Control)
	defer plans.Close()
	_, err := plans.Sync(r.ctx)
	r.check(err)
	l, err := plans.Await(r.ctx, met)
	r.check(err)
	return l
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for ; !holds(); time.Sleep(20 * time.Millisecond) {
		if r.ctx.Err() != nil {
			r.t.Fatal("gave up waiting for", what)
		}
	}
}

func alone(l *ledger.Ledger) bool { return len(l.Running()) == 1 }

func TestCutoversUnderFaultsEqualOneEngine(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+3; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			load := seeded.NewChanging(random, 600, 5)
			r := newRig(t, seed%2 == 0, load.Sites...)
			r.changeWithFaults(random, load)
		})
	}
}

// changeWithFaults lets each cutover fall where it will, and then asks one engine for the same changes at those times.
func (r *rig) changeWithFaults(random *rand.Rand, load *seeded.Workload) {
	processes := map[string]*process{}
	for _, site := range load.Sites {
		processes[site] = r.start(site)
	}
	_, stop := r.control()
	r.mustChange(adaptation.Rules{Queries: load.Queries, Network: load.Network})
	drawn, rounds := load.Changes, len(load.Changes)+1
	for round := range rounds {
		for site, lines := range load.Lines {
			r.produce(site, lines[len(lines)*round/rounds:len(lines)*(round+1)/rounds]...)
		}
		if round == len(drawn) {
			break
		}
		rules := adaptation.Rules{Queries: drawn[round].Queries, Warm: drawn[round].Warm, Prune: true, Shards: 1 + random.IntN(3), Strategy: []string{"pull", "push"}[random.IntN(2)]}
		_, err := r.change(rules, false)
		r.check(err)
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		if site := load.Sites[random.IntN(len(load.Sites))]; random.IntN(3) == 0 {
			stop()
			_, stop = r.control()
		} else {
			processes[site].cut(true)
			go processes[site].stop()
			processes[site] = r.start(site)
		}
		r.awaitLedger(func(l *ledger.Ledger) bool { return l.Pending() == nil })
	}
	got := r.detections(load.End)
	load.Changes = nil
	for _, v := range r.awaitLedger(func(*ledger.Ledger) bool { return true }).Versions[1:] {
		if v.Committed() {
			load.Changes = append(load.Changes, seeded.Change{At: v.Cutover, Queries: v.Sources(), Warm: v.Warm})
		}
	}
	want, err := load.Expected(r.ctx, r.t.TempDir())
	if r.check(err); !slices.Equal(got, want.Detections) || len(got) == 0 || len(load.Changes) == 0 {
		r.t.Errorf("after %d changes, %d detections differ from the %d of one engine", len(load.Changes), len(got), len(want.Detections))
	}
}

func (r *rig) expectCounts(until int, want ...int) {
	r.t.Helper()
	var got []int
	for _, line := range r.detections(int64(until)) {
		var n int
		_, value, _ := strings.Cut(line, `"n":`)
		_, err := fmt.Sscanf(value, "%d", &n)
		r.check(err)
		got = append(got, n)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the counts are %v, want %v", got, want)
	}
}

func TestOldVersionsLeaveNothingBehind(t *testing.T) {
	r := newRig(t, false, "x", "y")
	r.config.Adapt = config.ManualAdapt
	r.config.CorrectWithin = 2 * time.Millisecond
	r.start("x")
	r.start("y")
	controller, _ := r.control()
	r.mustChange(adaptation.Rules{Queries: []diag.Source{counting}})
	versioned := func() (names []string) {
		for _, site := range []string{"x", "y"} {
			topics, err := r.client.Cluster(site).Topics(r.ctx)
			r.check(err)
			client, admin := r.admin(site)
			groups, err := admin.ListGroups(r.ctx)
			client.Close()
			r.check(err)
			names = slices.Concat(names, slices.Collect(maps.Keys(topics)), groups.Groups())
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, ".v") })
	}
	const changes = 50
	var want []int
	goroutines := 0
	for i := 1; i <= changes; i++ {
		r.produce("x", a(10*i), clock(10*i+5))
		r.produce("y", clock(10*i+5))
		// Even versions run at x and odd ones at y, so the count is handed over each time.
		network := fmt.Sprintf("siteName;x;links;y;%d;events;A;%d;\nsiteName;y;events;A;2;", i, 1+i%2*2)
		r.mustChange(adaptation.Rules{Network: diag.Source{Name: "n.csv", Text: network}})
		if want = append(want, i); i != 2 && i != changes {
			continue
		}
		r.produce("x", clock(10*i+9)) // no late event can reach the old versions from here
		r.produce("y", clock(10*i+9))
		live := fmt.Sprint(".v", r.awaitLedger(alone).Live().Version)
		r.eventually("the old topics and groups to go", func() bool {
			return !slices.ContainsFunc(versioned(), func(name string) bool { return !strings.Contains(name+".", live+".") })
		})
		if i == 2 {
			time.Sleep(r.config.SessionTimeout) // so that the first count has every connection that stays
			goroutines = runtime.NumGoroutine()
		}
	}
	// A client's goroutines vary with its open connections, but a leak of one for each change would show.
	r.eventually(fmt.Sprint("the goroutines to fall back to about ", goroutines), func() bool { return runtime.NumGoroutine() < goroutines+changes/2 })
	r.expectCounts(10*changes+5, want...)
	r.eventually("the counts of all versions", func() bool {
		report := controller.Report()
		return report.Detections == changes && report.Sites[0].Events["A"] == changes
	})
}

func TestSitesJoinAndLeaveWithoutRestarts(t *testing.T) {
	r := newRig(t, false, "x", "y", "z")
	all := r.config
	without := func(site string) *config.Config {
		c := *all
		c.Sites = maps.Clone(all.Sites)
		delete(c.Sites, site)
		return &c
	}
	r.config = without("z")
	r.reopen(r.config)
	r.start("x")
	y := r.start("y")
	r.control()
	r.mustChange(adaptation.Rules{Queries: []diag.Source{counting}})
	r.produce("x", a(1), clock(10))
	r.produce("y", a(2), clock(10))
	r.expectCounts(10, 1, 2)

	r.config = all // which x, y and the controller never see
	r.reopen(r.config)
	r.start("z")
	r.mustChange(adaptation.Rules{})
	r.produce("z", a(11), clock(20))
	r.produce("x", clock(20))
	r.produce("y", a(12), clock(20))
	r.expectCounts(20, 1, 2, 3, 4)

	r.config = without("y")
	r.reopen(r.config)
	if _, err := r.change(adaptation.Rules{}, true); err == nil || !strings.Contains(err.Error(), "would remove site y") {
		t.Errorf("without prune, got %v", err)
	}
	r.mustChange(adaptation.Rules{Prune: true})
	y.stop()
	r.produce("x", a(21), clock(30))
	r.produce("z", clock(30))
	r.expectCounts(30, 1, 2, 3, 4, 5)
	r.mustChange(adaptation.Rules{Shards: 2})
	r.produce("x", clock(40))
	r.produce("z", a(31), clock(40))
	r.expectCounts(40, 1, 2, 3, 4, 5, 6)
	r.awaitLedger(alone)
}

func TestAVersionThatCannotStartLeavesTheLiveOne(t *testing.T) {
	r := newRig(t, true, "x", "y")
	r.config.StartTimeout = time.Second
	r.start("x")
	y := r.start("y")
	r.mustChange(adaptation.Rules{Queries: []diag.Source{counting}})
	r.produce("x", a(1), clock(10))
	r.produce("y", clock(10))
	refused := func(rules adaptation.Rules, want string) {
		t.Helper()
		if _, err := r.change(rules, true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	network := func(text string) adaptation.Rules {
		return adaptation.Rules{Network: diag.Source{Name: "n.csv", Text: text}}
	}
	refused(adaptation.Rules{Queries: []diag.Source{{Name: "bad.epl", Text: "select"}}}, "bad.epl:1:")
	refused(network("siteName;x\nsiteName;y"), "n.csv")
	refused(network("siteName;x;links;y;1;mars;1\nsiteName;y\nsiteName;mars"), `no site "mars"`)

	r.plugins = &ir.Plugins{Functions: map[string]ir.PluginFunction{"own": {Result: event.StringType, Func: &ir.Func{Name: "own"}}}}
	needy := diag.Source{Name: "more.epl", Text: "@name('M') select own() as k from A;"}
	refused(adaptation.Rules{Queries: []diag.Source{counting, needy}}, "/v2/source is stopped: version 2 was planned by another build")
	y.stop()
	refused(adaptation.Rules{Shards: 2}, "version 3 was aborted, and version 1 goes on: it did not start within 1s: no process runs y/sequencer")

	r.start("y")
	r.produce("y", a(11), clock(20))
	r.produce("x", clock(20))
	r.expectCounts(20, 1, 2)
}

func TestSitesEndAHoldThatNoControllerDoes(t *testing.T) {
	r := newRig(t, false, "x", "y")
	r.start("x")
	y := r.start("y")
	r.mustChange(adaptation.Rules{Queries: []diag.Source{counting}})
	r.produce("x", a(1), clock(10))
	r.produce("y", clock(10))
	r.expectCounts(10, 1)
	version, err := r.change(adaptation.Rules{Shards: 2}, false)
	r.check(err)
	r.check(r.client.AppendEntry(r.ctx, "x", ledger.Entry{Step: ledger.Hold, Version: version, Round: 1}))
	if held := y.await(wire.SequencerTask, func(s wire.TaskStatus) bool { return s.Holds == version }); held.Mark != 10 {
		t.Errorf("it holds %+v", held)
	}
	r.produce("y", a(11), clock(20))
	r.produce("x", clock(20))
	r.expectCounts(20, 1, 2)
	// The sites have passed the mark that they reported, so a verdict on that round must not count.
	r.check(r.client.AppendEntry(r.ctx, "x", ledger.Entry{Step: ledger.Commit, Version: version, Round: 1, Time: 10}))
	r.control()
	if v := r.awaitLedger(alone).Live(); v.Version != version || v.Cutover != 20 || v.Round != 2 {
		t.Errorf("version %d took over at %d in round %d", v.Version, v.Cutover, v.Round)
	}
}

func TestASecondControllerStandsByAndThenLeads(t *testing.T) {
	r := newRig(t, true, "x")
	r.start("x")
	r.apply(counting)
	_, stop := r.control()
	first := r.awaitLedger(func(l *ledger.Ledger) bool { return l.Leader != "" }).Leader
	r.control()
	stop()
	r.awaitLedger(func(l *ledger.Ledger) bool { return l.Leader != first })
	version, err := r.change(adaptation.Rules{Shards: 2}, false)
	r.check(err)
	r.check(r.client.AppendEntry(r.ctx, "x", ledger.Entry{Step: ledger.Abort, Version: version, Author: first}))
	// With no event yet, the new version simply takes the place of the old.
	if v := r.awaitLedger(alone).Live(); v.Version != version || v.Cutover != event.MinTime {
		t.Errorf("version %d is live from %d", v.Version, v.Cutover)
	}
	r.produce("x", a(1), clock(10))
	r.expectCounts(10, 1)
}

func TestALiveControllerFollowsTheLoad(t *testing.T) {
	r := newRig(t, false, "x", "y")
	r.config.Epoch, r.config.Cooldown = 20*time.Millisecond, 0
	r.start("x")
	r.start("y")
	controller, _ := r.control()
	r.mustChange(adaptation.Rules{Queries: []diag.Source{counting}})
	var want []int
	second := 0
	for _, busy := range []string{"y", "x"} {
		r.eventually("the rule to move to "+busy, func() bool {
			for site, events := range map[string]int{"x": 10, "y": 10, busy: 200} {
				r.produce(site, append(slices.Repeat([]string{a(1000 * second)}, events), clock(1000*second+1000))...)
				for range events {
					want = append(want, len(want)+1)
				}
			}
			second++
			live := controller.Report().Ledger.Live()
			return live != nil && live.Statements[0].Coordinator == busy && strings.Contains(live.Reason, "measured drift")
		})
	}
	r.expectCounts(1000*second, want...)
}
