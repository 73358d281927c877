package adaptation

import (
	"context"
	"time"

	"insitu/adaptation/status"
	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/schemas/plan"
	"insitu/topics/client"
)

// At rest the mark of the detections moves only once in a plan.RestInterval. Whoever shows it to a person asks for a later one.

const (
	// askInterval is how often a controller that is looked at asks, each time for twice as long.
	askInterval = 5 * time.Second
	// askPatience is how long the control site's brokers have to take an ask.
	askPatience = 2 * time.Second
	// longestCatchUp bounds the wait of CurrentStatus, whatever the mark interval is.
	longestCatchUp = 10 * time.Second
)

// paceOf returns that of a deployment whose write format lets it send marks on demand.
func paceOf(c *config.Config) status.Pace {
	if c.Clock != config.WallClock {
		return status.Pace{}
	}
	return status.Pace{Beat: plan.LongBeat * c.MarkInterval, Rest: plan.RestInterval}
}

// askForMarks reports whether it could. If not, the mark is older, and no less true.
func (c *Controller) askForMarks(ctx context.Context, report *status.Report, until int64) (asked bool) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	err := c.deployment.AskForMarks(ctx, report.Ledger, event.MinTime, until)
	if err != nil {
		c.deployment.Log.Debug("cannot ask for a later mark", "cause", err)
	}
	return err == nil
}

// CurrentStatus is Status, for which the sites have so much time. If the mark of the detections is at rest,
// it then asks for a later one, and waits a few seconds for that.
func CurrentStatus(ctx context.Context, d *client.Deployment, timeout time.Duration) (*status.Report, error) {
	c := NewController(d, Options{})
	reading, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	report, err := c.readStatus(reading)
	if err != nil {
		return nil, err
	}
	mark, unsent := report.Unsent()
	patience := min(paceOf(d.Config).Beat+askPatience, longestCatchUp)
	if !unsent || !c.askForMarks(ctx, report, mark+patience.Milliseconds()) {
		return report, nil
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = c.followBy(waiting, d.FollowNewStatuses, func(later *status.Report) (bool, error) { // it ends only with the patience
		report = later
		_, unsent := later.Unsent()
		return !unsent, nil
	})
	return report, ctx.Err()
}
