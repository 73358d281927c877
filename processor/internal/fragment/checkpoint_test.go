package fragment

import (
	"math/rand/v2"
	"testing"

	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// Each task takes a few events at a time and is always writing a checkpoint, so keys change before their pages are taken.
func TestChainsThatAreWrittenBetweenStepsEqualOneEngine(t *testing.T) {
	chains := map[plan.Kind]int{}
	tried := forEachSeed(t, 60, func(t *testing.T, random *rand.Rand) {
		load := seeded.New(random, 150, random.IntN(2) == 0)
		request := planning.Request{Queries: load.Queries, Sites: load.Sites, Control: load.Sites[0], Strategy: oneOf(random, "pull", "push")}
		w := newWorld(t, request)
		w.random = random
		rounds := 0
		for _, site := range load.Sites {
			w.sequence(site, load.Lines[site], func() bool { return true })
			rounds += len(load.Lines[site])
		}
		for range rounds {
			w.now = w.now.Add(markInterval)
			for _, k := range w.tasks {
				w.creep(k)
				if random.IntN(12) > 0 {
					continue
				}
				if k.links > 1 {
					chains[k.fragment().Kind]++
				}
				w.recover(k)
			}
		}
		w.compare(load)
	})
	if tried >= 20 && (chains[plan.Rules] == 0 || chains[plan.Evaluator] == 0) {
		t.Errorf("the tasks that recovered from a chain were %v", chains)
	}
}

// creep gives a source one more line, and any other task all that there is.
func (w *world) creep(k *worker) {
	for lane := range k.in {
		blocks := len(*k.in[lane])
		if k.fragment().Kind == plan.Source {
			blocks = 1
		}
		w.fetch(k, lane, blocks)
	}
	w.step(k)
	w.commit(k, true)
}
