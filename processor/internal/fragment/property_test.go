package fragment

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
	"insitu/internal/testkit/querygen"
	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the property tests")
	seeds     = flag.Uint64("seeds", 0, "how many seeds each tries, instead of its usual number")
)

func forEachSeed(t *testing.T, usual uint64, run func(t *testing.T, random *rand.Rand)) (tried int) {
	if *seeds > 0 {
		usual = *seeds
	}
	for seed := *firstSeed; seed < *firstSeed+usual && !t.Failed(); seed++ {
		tried++
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { run(t, rand.New(rand.NewPCG(seed, 0))) }) {
			t.Logf("repeat with -run %s -seed %d -seeds 1", t.Name(), seed)
		}
	}
	return tried
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (w *world) uses(strategy plan.Strategy) bool {
	return slices.ContainsFunc(w.plan.Statements, func(s plan.Statement) bool { return s.Strategy == strategy })
}

func TestAnyPlanAndAnyCrashesEqualOneEngine(t *testing.T) {
	detections := 0
	forEachSeed(t, 100, func(t *testing.T, random *rand.Rand) {
		load := seeded.New(random, 1+random.IntN(250), false)
		request := planning.Request{
			Queries: load.Queries, Sites: load.Sites, Control: oneOf(random, load.Sites...),
			Shards: oneOf(random, 1, 1, 2, 3, 9), Strategy: oneOf(random, "auto", "pull", "home", "push", "central"),
		}
		if random.IntN(2) == 0 {
			request.Types = seeded.Types
		}
		detections += len(newWorld(t, request).scramble(random, load).Detections)
	})
	if detections == 0 {
		t.Error("nothing was detected")
	}
}

func TestSendingLessChangesNoDetection(t *testing.T) {
	var pulls, monitors, detections, replays int
	var needed, sent int64
	tried := forEachSeed(t, 400, func(t *testing.T, random *rand.Rand) {
		load := seeded.NewSparse(random, 20+random.IntN(250))
		request := planning.Request{
			Queries: load.Queries, Network: load.Network, Control: oneOf(random, load.Sites...),
			Shards: oneOf(random, 1, 1, 2, 3), Strategy: oneOf(random, "pull", "pull", "pull", "pull", "pull", "pull", "auto", "auto", "push", "central"),
		}
		if random.IntN(2) == 0 { // a sample varies the triggers and the shares
			request.Sample, request.Replayed = slices.Values(load.Records()), 1e9
		}
		w := newWorldWithCache(t, request, oneOf(random, 0, 2000, 1<<20))
		w.faulty = true
		w.scramble(random, load)
		if w.uses(plan.Pull) {
			pulls++
		}
		if w.uses(plan.Monitor) {
			monitors++
		}
		for _, k := range w.tasks {
			if w.plan.Fragments[k.task.Fragment].Kind == plan.Evaluator {
				detections += int(k.progress.Counts.Detections)
			}
		}
		replays, needed, sent = replays+w.replays, needed+w.count(plan.History).Events, sent+w.count(plan.Evaluator).Events
	})
	t.Logf("of %d seeds, %d used pull and %d monitor; those rules made %d detections from %d pulled events, of %d that passed their filters, with %d replays",
		tried, pulls, monitors, detections, sent, needed, replays)
	if tried >= 100 && (4*pulls < tried || 4*monitors < tried || detections == 0 || replays == 0 || sent >= needed) {
		t.Error("the seeds do not try pull and monitor enough")
	}
}

func TestRareProofsChangeNoDetection(t *testing.T) {
	detected := map[string]int{}
	tried := forEachSeed(t, 300, func(t *testing.T, random *rand.Rand) {
		load := seeded.NewSparse(random, 50+random.IntN(250))
		load.Queries = append(load.Queries[:1], diag.Source{Name: "rule.epl", Text: querygen.UnusualRule(random, 0)})
		request := planning.Request{Queries: load.Queries, Network: load.Network, Shards: oneOf(random, 1, 1, 2), Strategy: "pull"}
		if random.IntN(2) == 0 {
			request.Sample, request.Replayed = slices.Values(load.Records()), 1e9
		}
		w := newWorldWithCache(t, request, oneOf(random, 0, 1<<20))
		w.faulty = true
		if w.plan.Pulls == nil || len(w.scramble(random, load).Detections) == 0 {
			return
		}
		for _, proof := range seeded.ProofsOf(w.plan) {
			detected[proof]++
		}
	})
	t.Logf("of %d seeds, so many had detections that rest on each proof: %v", tried, detected)
	for _, proof := range seeded.RareProofs {
		if tried >= 300 && detected[proof] < tried/50 {
			t.Errorf("too few seeds have %s", proof)
		}
	}
}

// The queries that are compared with Esper use the whole language, so they probe what the proofs let through.
func TestAnyQueryThatSendsLessEqualsOneEngine(t *testing.T) {
	pulled := 0
	tried := forEachSeed(t, 2000, func(t *testing.T, random *rand.Rand) {
		load := anyQuery(random, seeded.Sites)
		if load == nil {
			return
		}
		w := newWorld(t, planning.Request{Queries: load.Queries, Sites: load.Sites, Strategy: oneOf(random, "pull", "home")})
		if w.faulty = true; w.plan.Pulls == nil && !w.uses(plan.Replicate) && w.plan.Domains == nil {
			return
		}
		pulled++
		w.scramble(random, load)
	})
	if t.Logf("%d of %d queries sent less", pulled, tried); tried >= 1000 && pulled == 0 {
		t.Error("none did")
	}
}

// anyQuery returns nil if the query that it draws is refused.
func anyQuery(random *rand.Rand, sites []string) *seeded.Workload {
	c := querygen.Generate(oneOf(random, querygen.Families()...), random.Uint64())
	load := &seeded.Workload{Queries: []diag.Source{{Name: "query.epl", Text: c.Query}}, Sites: sites, Lines: map[string][]string{}}
	if _, err := lang.Compile(load.Queries, lang.Options{}); err != nil {
		return nil
	}
	for _, line := range c.Events {
		header, _ := eventjson.ReadHeader([]byte(line))
		load.End = header.Time
		for i, lucky := 0, random.IntN(len(load.Sites)); i < len(load.Sites); i++ {
			if i == lucky || !strings.Contains(line, "@type") {
				load.Lines[load.Sites[i]] = append(load.Lines[load.Sites[i]], line)
			}
		}
	}
	return load
}
