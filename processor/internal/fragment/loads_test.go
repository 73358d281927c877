package fragment

import (
	"math/rand/v2"
	"strings"
	"testing"

	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
)

func TestLoadsUnderAnyPlanAndAnyCrashesEqualOneEngine(t *testing.T) {
	seen := 0
	forEachSeed(t, 60, func(t *testing.T, random *rand.Rand) {
		workload := seeded.New(random, 1+random.IntN(150), false)
		workload.AddLoads(random)
		request := planning.Request{
			Queries: workload.Queries, Sites: workload.Sites, Control: oneOf(random, workload.Sites...), Types: seeded.Types,
			Shards: oneOf(random, 1, 2, 3), Strategy: oneOf(random, "auto", "pull", "pull", "push", "central"),
		}
		detections := newWorld(t, request).scramble(random, workload).Detections
		seen += strings.Count(strings.Join(detections, "\n"), `"Watching"`)
	})
	if seen == 0 {
		t.Error("no rule saw a load")
	}
}
