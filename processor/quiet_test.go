package processor_test

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"insitu/adaptation"
	"insitu/adaptation/status"
	"insitu/internal/config"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

// hasAdapter reports whether a controller has heard a status that reportAdapter made.
func hasAdapter(report *status.Report, name string) bool {
	return len(report.Sites) > 0 && slices.ContainsFunc(report.Sites[0].Adapters, func(a status.Adapter) bool { return a.Name == name })
}

// reportAdapter returns a status of site s that can be told from all others, and does not grow old.
func reportAdapter(name string) *wire.Status {
	adapter := wire.AdapterStatus(wire.Consumer, name, nil)
	return &wire.Status{Site: "s", Time: time.Now().Add(time.Hour).UnixMilli(), Tasks: []wire.TaskStatus{adapter}}
}

func TestAControllerHearsOnlyDigestsUntilSomebodyLooks(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, "s")
	r.apply(counting)
	r.check(r.client.CreateSite(r.ctx, "s"))
	r.check(r.client.WriteStatus(r.ctx, reportAdapter("full"), wire.NewestFormat))
	controller, _ := r.control()
	for _, name := range []string{"first", "second"} {
		r.check(r.client.WriteDigest(r.ctx, reportAdapter(name), wire.NewestFormat))
		r.eventually("the digest", func() bool { return hasAdapter(controller.Report(), name) })
	}
	if hasAdapter(controller.Report(), "full") {
		t.Error("it follows all statuses for nobody")
	}
	r.eventually("the status", func() bool { return hasAdapter(controller.Look(r.ctx), "full") })
}

func TestAControllerHearsTheFirstReleaseWhichWritesNoDigests(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, "s")
	r.applyAsTheFirstRelease(counting)
	r.check(r.client.CreateSite(r.ctx, "s"))
	r.check(r.client.WriteStatus(r.ctx, reportAdapter("old"), wire.FirstFormat))
	controller, _ := r.control()
	r.eventually("the status", func() bool { return hasAdapter(controller.Report(), "old") })
}

func TestDigestsTellOfAProcessThatComesAndGoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, "s")
	r.apply(counting)
	controller, _ := r.control()
	allAre := func(state wire.State) func() bool {
		return func() bool {
			tasks := controller.Report().Tasks(1)
			return tasks != nil && !slices.ContainsFunc(tasks, func(task *status.Task) bool { return task.State != state })
		}
	}
	p := r.start("s")
	r.eventually("the tasks to run", allAre(wire.Running))
	p.stop()
	r.eventually("the tasks to be released", allAre(wire.Released))
	problems := controller.Report().Problems(time.Now(), 0)
	if len(problems) != 1 || !strings.Contains(problems[0], "no process runs s/") {
		t.Errorf("the problems are %q", problems)
	}
}

func TestADigestCostsFewBytes(t *testing.T) {
	t.Parallel()
	const (
		digests = 4
		budget  = 45 // bytes a second
	)
	r := newRig(t, false, "north", "south")
	r.config.Clock = config.WallClock
	r.config.Epoch = 100 * time.Millisecond
	r.apply(rules(running)...)
	r.start("north")
	r.start("south").await("source", reached(time.Now().UnixMilli()))

	d := client.Open(r.config, slog.New(slog.DiscardHandler), nil)
	defer d.Close()
	since := time.Now().UnixMilli()
	var mu sync.Mutex
	var bytes []int64 // so far, at each digest
	r.background(func() error {
		return d.FollowDigests(t.Context(), "south", func(digest *wire.Status) {
			mu.Lock()
			defer mu.Unlock()
			if digest.Time > since && digest.Epochs != nil {
				bytes = append(bytes, d.Cluster("south").Bytes())
			}
		})
	})
	var each int64
	r.eventually("some digests", func() bool {
		mu.Lock()
		defer mu.Unlock()
		if len(bytes) < digests+2 {
			return false
		}
		each = (bytes[digests+1] - bytes[1]) / digests // the first came with connecting
		return true
	})
	t.Log("a digest takes", each, "bytes")
	if each > budget*int64(client.DigestInterval.Seconds()) {
		t.Error("that is too many")
	}
}

// background runs work that ends with the test's context.
func (r *rig) background(work func() error) {
	var working sync.WaitGroup
	r.t.Cleanup(working.Wait)
	working.Go(func() {
		err := work()
		if r.t.Context().Err() == nil {
			r.t.Error("it has ended early:", err)
		}
	})
}

func TestChoresCostFewBytes(t *testing.T) {
	t.Parallel()
	r := newRig(t, false, "north")
	r.apply(counting)
	r.start("north")
	r.produce("north", a(1), clock(1000))
	r.detections(1000)
	d := client.Open(r.config, slog.New(slog.DiscardHandler), nil)
	defer d.Close()
	for _, chore := range []struct {
		name  string
		limit int64
		do    func()
	}{
		{"a ping", 200, func() {
			_, err := d.Cluster("north").RoundTrip(r.ctx)
			r.check(err)
		}},
		{"a look at the delivery", 1000, func() {
			mark, err := d.CompleteMark(r.ctx, "north")
			if mark != 1000 {
				t.Errorf("the mark is %d: %v", mark, err)
			}
		}},
	} {
		chore.do() // to connect
		chore.do()
		before := d.Cluster("north").Bytes()
		chore.do()
		cost := d.Cluster("north").Bytes() - before
		t.Log(chore.name, "takes", cost, "bytes")
		if cost > chore.limit {
			t.Error("that is too many")
		}
	}
}

func TestASiteWithEventsLearnsTheDeliveryAndTheLatencyToEachPeer(t *testing.T) {
	t.Parallel()
	r := newRig(t, false, "north", "south", "west")
	r.config.Epoch = 10 * time.Millisecond
	r.apply(counting)
	south := r.start("south")
	r.start("north")
	r.start("west")
	var mu sync.Mutex
	pinged := map[string]bool{}
	for _, site := range []string{"south", "west"} {
		r.background(func() error {
			return r.client.FollowDigests(t.Context(), site, func(digest *wire.Status) {
				mu.Lock()
				defer mu.Unlock()
				for peer := range digest.Latencies {
					pinged[site+" to "+peer] = true
				}
			})
		})
	}
	now := 0
	r.eventually("the south to know", func() bool {
		now += 1000
		r.produce("south", a(now))
		r.produce("north", clock(now))
		r.produce("west", clock(now))
		sequencer := south.await(wire.SequencerTask, func(wire.TaskStatus) bool { return true })
		mu.Lock()
		defer mu.Unlock()
		return pinged["south to north"] && pinged["south to west"] && sequencer.Delivered != nil && sequencer.Delivered[0] > 1000
	})
	mu.Lock()
	defer mu.Unlock()
	if len(pinged) > 2 {
		t.Errorf("a site with no events has pinged: %v", pinged)
	}
}

// No mark is sent unasked more than once in a plan.RestInterval, so three that follow each other closely were asked for.
func TestWhoeverLooksAtARestingDeploymentGetsLaterMarks(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"the command", "the console"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, false, "north", "south")
			r.config.Clock = config.WallClock
			r.config.IdleTimeout = 100 * time.Millisecond
			r.apply(rules(running)...)
			r.start("north")
			r.start("south")
			look := func() *status.Report {
				report, err := adaptation.CurrentStatus(r.ctx, r.client, time.Minute)
				r.check(err)
				return report
			}
			if name == "the console" {
				controller, _ := r.control()
				look = func() *status.Report { return controller.Look(r.ctx) }
			}
			var marks []status.Mark
			r.eventually("three marks within half a rest", func() bool {
				time.Sleep(200 * time.Millisecond)
				mark := look().Mark
				if mark > 0 {
					marks = slices.Compact(append(marks, mark))
				}
				n := len(marks)
				return n >= 3 && int64(marks[n-1]-marks[n-3]) < plan.RestInterval.Milliseconds()/2
			})
		})
	}
}
