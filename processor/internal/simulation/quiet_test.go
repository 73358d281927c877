package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"insitu/adaptation/status"
	"insitu/internal/base/diag"
	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/topics/kafka"
)

// A liveRun is a scenario without faults, in which each event comes at its own time and the sites' marks follow the clock.
type liveRun struct {
	*scenario
	waits []time.Duration // from the time of each detection until it could be read
}

func startLive(t *testing.T, random *rand.Rand, load *seeded.Workload, request planning.Request) *liveRun {
	r := &liveRun{scenario: &scenario{world: newWorld(t, random, load.Sites), load: load}}
	r.stormy = false
	r.onDemand = true
	r.config.MarkInterval = time.Second
	r.config.SnapshotInterval = 30 * time.Second
	r.epoch = time.UnixMilli(load.Start(load.Sites) - 5000)
	request.Queries = load.Queries
	request.Sites = load.Sites
	request.Control = r.control.name
	r.check(r.propose(request))
	for _, site := range load.Sites {
		r.spawn(&r.own, func() { r.play(r.sites[site], load.Lines[site]) })
	}
	r.spawn(&r.own, r.watch)
	t.Cleanup(r.end)
	return r
}

func (r *liveRun) play(site *site, lines []string) {
	write := func(line string) {
		r.check(site.append(&kafka.Record{Topic: r.names.Input(site.name), Value: []byte(line)}, nil))
	}
	for start := header(lines[0]).Time; r.sleep(200 * time.Millisecond); {
		now := r.wall().UnixMilli()
		for len(lines) > 0 && header(lines[0]).Time < now {
			write(lines[0])
			lines = lines[1:]
		}
		if now > start {
			write(fmt.Sprintf(`{"@time":%d}`, now))
		}
	}
}

func (r *liveRun) watch() {
	at := kafka.Position{Topic: r.names.Detections()}
	for r.wait(never, func() bool { return r.control.partition(at.Topic, 0).readable(at) }) {
		batch, err := r.control.fetch(at, 1<<30)
		r.check(err)
		at = batch.Next
		for _, record := range batch.Records {
			r.waits = append(r.waits, r.wall().Sub(time.UnixMilli(header(string(record.Value)).Time)))
		}
	}
}

func (r *liveRun) runTo(millis int64) {
	r.runUntil(func() bool { return r.wall().UnixMilli() >= millis })
	if r.failure != "" {
		r.t.Fatal(r.failure)
	}
}

// expectAll checks that the detections up to the workload's end have come.
func (r *liveRun) expectAll() {
	r.t.Helper()
	got := slices.DeleteFunc(r.detections(), func(line string) bool { return header(line).Time > r.load.End })
	r.compare("the detections", got, r.expected(r.load.Lines).Detections)
	if r.failure != "" {
		r.t.Fatalf("%s\n%s", r.failure, r.plans.Live().Summary())
	}
}

// blocks counts those on each lane between sites.
func (r *liveRun) blocks() (counts []int) {
	for _, lane := range r.plans.Live().Lanes() {
		if lane.Remote() {
			at := kafka.Position{Topic: r.names.Outbox(lane.From, lane.Addressee, 1), Partition: lane.Partition}
			batch, err := r.sites[lane.From].fetch(at, 1<<30)
			r.check(err)
			counts = append(counts, len(batch.Records))
		}
	}
	return counts
}

// traffic runs on for a while, and returns the most blocks that any lane got, and the asks of all sites.
func (r *liveRun) traffic(span time.Duration) (blocks, asks int) {
	before := r.blocks()
	asks = -r.sent
	r.runTo(r.wall().Add(span).UnixMilli())
	for i, after := range r.blocks() {
		blocks = max(blocks, after-before[i])
	}
	return blocks, asks + r.sent
}

// Any row that had to wait for a mark which nobody asked for would take up to a rest interval.
func TestNoRowWaitsForARestInterval(t *testing.T) {
	const longest = plan.RestInterval / 3
	for seed := *firstSeed; seed < *firstSeed+*seeds/5; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			load := seeded.NewChanging(random, 5+random.IntN(100), 0)
			r := startLive(t, random, load, planning.Request{
				Network: seeded.RandomNetwork(random, load.Sites), Shards: 1 + random.IntN(2), Strategy: []string{"pull", "home", "push", "central"}[random.IntN(4)],
			})
			r.runTo(load.End + longest.Milliseconds())
			r.expectAll()
			if len(r.waits) > 0 && slices.Max(r.waits) > longest {
				t.Errorf("a detection took %v\n%s", slices.Max(r.waits), r.plans.Live().Summary())
			}
		})
	}
}

const (
	pushedRule = `@strategy('push') @coordinator('north') @name('Unanswered')
		select a.k as k from pattern [every a=A -> (timer:interval(2 sec) and not B(k = a.k))];`
	pulledRule = `@strategy('pull') @coordinator('north') @name('Answered')
		select a.k as k from pattern [every a=A(v = 1) -> b=B(k = a.k) where timer:within(5 sec)];`
	liveStart = 1_000_000
)

// steady returns a workload in which every site has had the same lines, at each step, with that time in place of TIME.
func steady(rule string, step, span time.Duration, formats ...string) *seeded.Workload {
	const schemas = `create schema A (k string, v int); create schema B (k string, v int);`
	load := &seeded.Workload{
		Queries: []diag.Source{{Name: "rules.epl", Text: schemas + rule}}, Sites: seeded.Sites, Lines: map[string][]string{},
		End: liveStart + (span + 10*time.Second).Milliseconds(),
	}
	lines := []string{fmt.Sprintf(`{"@time":%d}`, liveStart)}
	for at := step; at <= span; at += step {
		for i, format := range formats {
			lines = append(lines, strings.ReplaceAll(format, "TIME", fmt.Sprint(liveStart+at.Milliseconds()+int64(i))))
		}
	}
	for _, site := range load.Sites {
		load.Lines[site] = append(slices.Clone(lines), fmt.Sprintf(`{"@time":%d}`, load.End))
	}
	return load
}

const (
	trigger = `{"@type":"A","@time":TIME,"k":"x","v":1}`
	answer  = `{"@type":"B","@time":TIME,"k":"x","v":0}`
)

func TestTheWireFallsQuietAfterTheLastEvent(t *testing.T) {
	for _, rule := range []string{pushedRule, pulledRule} {
		r := startLive(t, rand.New(rand.NewPCG(1, 2)), steady(rule, time.Second, 20*time.Second, answer, trigger), planning.Request{})
		r.runTo(r.load.End + 2*plan.RestInterval.Milliseconds())
		r.expectAll()
		if blocks, asks := r.traffic(4 * plan.RestInterval); blocks < 3 || blocks > 5 || asks > 0 {
			t.Errorf("in four rest intervals a lane had %d blocks, and there were %d asks, for %s", blocks, asks, rule)
		}
	}
}

func TestUnderSteadyLoadALaneGetsOneBlockInABeat(t *testing.T) {
	const span = 2 * time.Minute
	for rule, beat := range map[string]time.Duration{pushedRule: time.Second, pulledRule: plan.LongBeat * time.Second} {
		r := startLive(t, rand.New(rand.NewPCG(1, 3)), steady(rule, 250*time.Millisecond, span+time.Minute, answer, `{"@type":"A","@time":TIME,"k":"yTIME","v":1}`), planning.Request{})
		r.runTo(liveStart + time.Minute.Milliseconds())
		blocks, asks := r.traffic(span)
		beats := int(span / beat)
		renewals := len(r.blocks()) * int(span/plan.RestInterval+1)
		if blocks < beats-1 || blocks > beats+beats/10 || asks > renewals {
			t.Errorf("in %d beats a lane had %d blocks, and there were %d asks where %d would do, for %s", beats, blocks, asks, renewals, rule)
		}
	}
}

// A time machine holds its site's events until the requests' mark passes them, but that is no reason to ask for it.
func TestEventsThatNobodyPullsCallForNoMarks(t *testing.T) {
	r := startLive(t, rand.New(rand.NewPCG(1, 4)), steady(pulledRule, 250*time.Millisecond, 2*time.Minute, answer), planning.Request{})
	r.runTo(liveStart + 10_000)
	if blocks, asks := r.traffic(3 * plan.RestInterval); blocks > 4 || asks > 0 {
		t.Errorf("in three rest intervals a lane had %d blocks, and there were %d asks", blocks, asks)
	}
}

// onlyAt leaves the events of one site.
func onlyAt(site string, load *seeded.Workload) *seeded.Workload {
	for other, lines := range load.Lines {
		if other != site {
			load.Lines[other] = []string{lines[0], lines[len(lines)-1]}
		}
	}
	return load
}

func TestALostAskIsRepeated(t *testing.T) {
	r := startLive(t, rand.New(rand.NewPCG(1, 5)), onlyAt("west", steady(pushedRule, 21*time.Second, 21*time.Second, trigger)), planning.Request{})
	r.fault = 1
	r.runUntil(func() bool { return r.sent > 0 })
	r.fault = 0
	r.runTo(r.load.End) // which is before the next mark that needs no ask
	r.expectAll()
	if r.seen["a lost ask"] == 0 || len(r.waits) != 1 {
		t.Errorf("%d asks were lost, and there are %d detections", r.seen["a lost ask"], len(r.waits))
	}
}

func TestRowsComeEvenIfEveryAskIsLost(t *testing.T) {
	for _, rule := range []string{pushedRule, pulledRule} {
		r := startLive(t, rand.New(rand.NewPCG(1, 6)), onlyAt("west", steady(rule, 21*time.Second, 42*time.Second, answer, trigger, answer, trigger)), planning.Request{})
		r.fault = 1
		r.runTo(r.load.End + plan.RestInterval.Milliseconds())
		r.expectAll()
		if len(r.waits) == 0 {
			t.Errorf("no detection for %s", rule)
		}
	}
}

func TestSilenceIsNoAbsence(t *testing.T) {
	load := onlyAt("west", steady(pushedRule, 21*time.Second, 21*time.Second, trigger))
	load.Lines["east"] = slices.Insert(load.Lines["east"], 1, strings.ReplaceAll(answer, "TIME", fmt.Sprint(liveStart+22_000)))
	r := startLive(t, rand.New(rand.NewPCG(1, 7)), load, planning.Request{})
	r.runTo(liveStart + 20_000)
	r.sites["east"].cutUntil = r.now + 2*time.Minute
	r.runTo(liveStart + 60_000)
	rules := slices.IndexFunc(r.report().Tasks(1), func(t *status.Task) bool { return t.Wants > liveStart+21_000 })
	if rules < 0 {
		t.Errorf("no task says that it waits for a mark:\n%s", r.report())
	}
	r.runTo(liveStart + 180_000)
	r.expectAll()
}
