package ledger

import (
	"strings"
	"testing"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
)

func TestHowFarBackCorrectionsReach(t *testing.T) {
	first := func(state State, within int64) Version {
		return Version{Plan: &plan.Plan{Version: 1, CorrectWithin: within}, State: state, Cutover: event.MinTime, Drained: 9200}
	}
	second := func(drains bool) Version {
		p := &plan.Plan{Version: 2, Base: 1, CorrectWithin: 5000, Succession: plan.Succession{Drains: drains, DrainLimit: 2000}}
		return Version{Plan: p, State: Live, Cutover: 9000}
	}
	for _, c := range []struct {
		versions     []Version
		mark, oldest int64
		why          string
	}{
		{nil, 10_000, 2000, "correct_within is 8s"},
		{[]Version{first(Live, 5000)}, 10_000, 5000, "correct_within is 5s"},
		{[]Version{first(Live, 0)}, 10_000, 10_000, "without corrections"},
		{[]Version{first(Draining, 5000), second(false)}, 8999, 3999, "correct_within"},
		{[]Version{first(Draining, 5000), second(false)}, 10_000, 9000, "version 2"},
		{[]Version{first(Draining, 5000), second(true)}, 10_000, 10_000, "version 2"},
		{[]Version{first(Retired, 5000), second(true)}, 10_000, 9201, "version 2"},
		{[]Version{first(Retired, 5000), second(true)}, 20_000, 15_000, "correct_within"},
	} {
		l := &Ledger{Versions: c.versions}
		if oldest, why := l.Horizon(c.mark, 8*time.Second); oldest != c.oldest || !strings.Contains(why, c.why) {
			t.Errorf("at %d with %d versions: %d, since %s; want %d, since %s", c.mark, len(c.versions), oldest, why, c.oldest, c.why)
		}
	}
}
