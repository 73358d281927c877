package adaptation

import (
	"context"
	"time"

	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

const (
	// indexInterval is how often the leader looks whether there are more detections to index.
	indexInterval = time.Second
	// indexPause follows a failure.
	indexPause = time.Minute
)

// keepIndex extends the index of the detections while this controller leads, until ctx ends.
// It asks the brokers only when the sites have reported more detections.
func (c *Controller) keepIndex(ctx context.Context) {
	var indexed int64
	for !c.options.Local && kafka.Sleep(ctx, indexInterval) {
		report := c.Report()
		if report.Detections == indexed || report.Format < wire.IndexFormat || !c.isLeader(report.Ledger) {
			continue
		}
		err := c.deployment.CheckDetections(report.Ledger, report.Control, c.deployment.Here())
		if err == nil {
			err = c.deployment.ExtendIndex(ctx, report.Control)
		}
		if err == nil {
			indexed = report.Detections
		} else if ctx.Err() == nil {
			c.deployment.Log.Warn("cannot index the detections, so searches take longer", "cause", err)
			kafka.Sleep(ctx, indexPause)
		}
	}
}

func (c *Controller) isLeader(l *ledger.Ledger) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.author != "" && c.author == l.Leader
}
