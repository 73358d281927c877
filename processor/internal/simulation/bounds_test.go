package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"insitu/optimizer/planning"
)

// The rules run away from the control site, so their detections have a lane to wait on too.
func TestALatencyBoundIsKept(t *testing.T) {
	const (
		rule = `@strategy('%s') @latency('%v') @coordinator('north') @name('Answered')
			select a.k as k from pattern [every a=A(v = 1) -> b=B(k = a.k) where timer:within(5 sec)];`
		feeding = 200 * time.Millisecond // an event may be so old when it is written
	)
	for _, strategy := range []string{"push", "pull"} {
		for _, bound := range []time.Duration{2 * time.Second, 12 * time.Second} {
			for _, step := range []time.Duration{700 * time.Millisecond, 13100 * time.Millisecond} {
				load := steady(fmt.Sprintf(rule, strategy, bound), step, 40*time.Second, trigger, answer)
				r := startLive(t, rand.New(rand.NewPCG(1, 8)), load, planning.Request{})
				r.runTo(load.End + bound.Milliseconds())
				r.expectAll()
				if slices.Max(r.waits) > bound+feeding {
					t.Errorf("with an event every %v, a detection took %v\n%s", step, slices.Max(r.waits), r.plans.Live().Summary())
				}
			}
		}
	}
}
