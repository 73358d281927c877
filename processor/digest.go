package processor

import (
	"slices"
	"time"

	"insitu/schemas/wire"
	"insitu/topics/client"
)

// digestEpochs is how many epochs' statistics a digest has, unless client.DigestInterval is shorter.
const digestEpochs = 3

func (s *Site) digestInterval() time.Duration {
	return min(digestEpochs*s.deployment.Config.Epoch, client.DigestInterval)
}

// A digester picks the statuses that a controller gets although nobody is looking.
type digester struct {
	interval time.Duration
	owed     bool // there is news that no digest has told
	last     wire.Status
}

func (d *digester) isDue(status *wire.Status) bool {
	elapsed := time.Duration(status.Time-d.last.Time) * time.Millisecond
	return d.owed || elapsed.Abs() >= d.interval || !slices.EqualFunc(status.Tasks, d.last.Tasks, inSameState)
}

// inSameState minds gaps too, since the next plan must have them.
func inSameState(a, b wire.TaskStatus) bool {
	return a.Name == b.Name && a.Version == b.Version && a.State == b.State && len(a.Gaps) == len(b.Gaps)
}

func (d *digester) note(status *wire.Status, written bool) {
	d.last = *status
	d.owed = !written
}
