package adaptation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"insitu/adaptation/status"
	"insitu/schemas/ledger"
)

// reminderInterval is how often a wait says what it is for.
const reminderInterval = 5 * time.Second

// reminder returns a function that logs, now and then, why a long wait goes on. With no cause it says nothing.
func (c *Controller) reminder(message string) func(cause string) {
	saidAt := time.Now()
	return func(cause string) {
		if cause != "" && time.Since(saidAt) >= reminderInterval {
			saidAt = time.Now()
			c.deployment.Log.Info(message, "cause", cause)
		}
	}
}

// Wait returns once a version has taken over and every site runs it, and any site that leaves with it may be stopped.
// It drives the cutover itself, so it needs no other controller. It logs now and then what it waits for.
func (c *Controller) Wait(ctx context.Context, version int) error {
	remind := c.reminder("waiting until every site runs the plan")
	return c.follow(ctx, func(report *status.Report) (bool, error) {
		stepped, err := c.Drive(ctx)
		if stepped {
			return false, err
		}
		missing, err := lacking(report, report.Ledger.Version(version))
		remind(missing)
		return missing == "", err
	})
}

// lacking says what Wait waits for, or why it is in vain.
func lacking(r *status.Report, v *ledger.Version) (string, error) {
	switch v.State {
	case ledger.Aborted:
		return "", fmt.Errorf("version %d was aborted, and version %d goes on: %s", v.Version, r.Version, v.Cause)
	case ledger.Draining, ledger.Retired, ledger.Correcting:
		return "", nil
	}
	missing, stopped := r.NotRunning(v.Version)
	switch {
	case stopped && v.Committed():
		return "", errors.New(missing)
	case missing != "":
		return missing, nil
	case !v.Committed():
		return fmt.Sprintf("version %d is catching up with version %d", v.Version, r.Version), nil
	}
	for _, version := range r.Ledger.Running() {
		for _, task := range r.Tasks(version.Version) {
			site := v.Site(task.Site())
			if site != nil && site.Leaves && !task.Finished() {
				return fmt.Sprintf("site %s is still needed: %s", site.Name, r.Trace(task)), nil
			}
		}
	}
	return "", nil
}
