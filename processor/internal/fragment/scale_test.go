package fragment

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

const (
	sequenceRule  = `@name('Rule') @coordinator('s0') select a.k as k from pattern [every a=A -> B(k = a.k) where timer:within(1 sec)];`
	thresholdRule = `@name('Rule') @coordinator('s0') select k, count(*) as n from A#time(1 sec) group by k having count(*) > 3;`
)

// evenLoad gives each site as many events as any other, over many keys.
func evenLoad(rule string, sites int) *seeded.Workload {
	const events, keys = 800, 1000
	random := rand.New(rand.NewPCG(1, 0))
	load := &seeded.Workload{Queries: twoSites(rule).Queries, Lines: map[string][]string{}, End: 10 * events}
	for i := range sites {
		site := fmt.Sprint("s", i)
		lines := clocks(0)
		for time := range events {
			lines = append(lines, fmt.Sprintf(`{"@type":%q,"@time":%d,"k":"k%d"}`, oneOf(random, "A", "B"), time, random.IntN(keys)))
		}
		load.Sites = append(load.Sites, site)
		load.Lines[site] = append(lines, clocks(int(load.End))...)
	}
	return load
}

// A job is the tasks at the coordinator that share one kind of work.
type job struct {
	kind  plan.Kind
	cargo plan.Cargo
}

// entries returns how many each of the job's tasks has counted.
func (w *world) entries(j job) (counts []int64) {
	for _, k := range w.tasks {
		if k.fragment().Kind != j.kind {
			continue
		}
		in, _ := k.LanesOf(k.task)
		last := in[len(in)-1]
		if k.Cargoes[last.Channel] == j.cargo {
			counts = append(counts, k.progress.Counts.Events)
		}
	}
	return counts
}

func TestEachShardAtACoordinatorHasItsShareOfTheWork(t *testing.T) {
	const shards = 4
	pulling := []job{{plan.Rekey, plan.Reports}, {plan.Resolver, plan.Reports}, {plan.Rekey, plan.Replies}, {plan.Evaluator, plan.Replies}}
	for strategy, c := range map[plan.Strategy]struct {
		rule  string
		sites int // the rekeys share all but the coordinator, and the gathers all
		jobs  []job
	}{
		plan.Push:    {sequenceRule, 9, []job{{plan.Rekey, plan.Events}, {plan.Rules, plan.Events}}},
		plan.Pull:    {sequenceRule, 9, pulling},
		plan.Monitor: {thresholdRule, 9, pulling},
		plan.Central: {sequenceRule, 8, []job{{plan.Gather, plan.Events}, {plan.Rules, plan.Events}}},
	} {
		t.Run(string(strategy), func(t *testing.T) {
			load := evenLoad(c.rule, c.sites)
			w := newWorld(t, planning.Request{Queries: load.Queries, Sites: load.Sites, Control: "s1", Shards: shards, Strategy: string(strategy)})
			if !w.uses(strategy) {
				t.Fatalf("the plan is another:\n%s", w)
			}
			w.random = rand.New(rand.NewPCG(2, 0))
			for _, site := range load.Sites {
				w.sequence(site, load.Lines[site], func() bool { return w.random.IntN(200) == 0 })
			}
			if len(w.compare(load).Detections) == 0 {
				t.Error("nothing was detected")
			}
			for _, j := range c.jobs {
				checkShares(t, j, w.entries(j), shards)
			}
		})
	}
}

// checkShares allows the busiest task a fifth more than its share, for the luck of the keys.
func checkShares(t *testing.T, j job, counts []int64, shards int64) {
	var all, most int64
	for _, count := range counts {
		all += count
		most = max(most, count)
	}
	t.Logf("%s of %s: %v", j.kind, j.cargo, counts)
	if all < 1000 || 5*most*shards > 6*all {
		t.Errorf("the busiest %s has %d of %d %s", j.kind, most, all, j.cargo)
	}
}

// A pulled rule that has stopped in one shard is resumed as a pushed one, in that shard alone.
func TestAKeyHasOneShardWhetherItIsPulledOrPushed(t *testing.T) {
	const shards = 5
	text := `create schema A (k string, v int); select count(*) as n from A#time(1 sec) group by k, v having count(*) > 3;`
	request := twoSites("")
	request.Queries = []diag.Source{{Name: "rules.epl", Text: text}}
	request.Strategy = "pull"
	p := newWorld(t, request).plan
	unit := p.Program.Units[p.Pulls[0].Unit]
	router := engine.NewRouter(p.Program, p.Units([]int{unit.ID}), shards)
	picker := engine.NewPicker(p.Program, []engine.Pick{p.Pulled[unit.ID].Needed})
	decoder := rulediff.NewDecoder(p.Program, nil)
	for i := range 100 {
		var ev event.Event
		_, err := decoder.Decode(fmt.Appendf(nil, `{"@type":"A","@time":0,"k":"k%d","v":%d}`, i, i%7), &ev)
		if err != nil {
			t.Fatal(err)
		}
		pulled := shardOf(unit, picker.Key(0, &ev), shards)
		if router.Route(&ev) != 1<<pulled {
			t.Errorf("key %d is pulled to shard %d, and pushed to the shards %b", i, pulled, router.Route(&ev))
		}
	}
}
