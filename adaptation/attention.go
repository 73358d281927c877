package adaptation

import (
	"context"
	"time"

	"insitu/adaptation/status"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// A controller that runs always follows the sites' digests. All their statuses cost some thirty times
// as much, so it follows those only while it has a reason to.

const (
	// lingering is how long a reason lasts. To begin again costs about as much as to go on for that long.
	lingering = 10 * time.Second
	// lookPatience is how long a first look waits for fresh reports.
	lookPatience = 2 * time.Second
)

// Look is Report for a person who is watching. A controller that runs keeps its reports fresh for a while after each look.
func (c *Controller) Look(ctx context.Context) *status.Report {
	ctx, cancel := context.WithDeadline(ctx, c.noteLook().Add(lookPatience))
	defer cancel()
	for {
		c.mu.Lock()
		heard := c.heard
		c.mu.Unlock()
		report := c.Report()
		if ctx.Err() != nil || isFresh(report) {
			return report
		}
		select {
		case <-heard:
		case <-ctx.Done():
		}
	}
}

// noteLook returns when the looking began.
func (c *Controller) noteLook() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.lookedAt) >= lingering {
		c.firstLook = time.Now()
	}
	c.lookedAt = time.Now()
	return c.firstLook
}

func (c *Controller) isLookedAt() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.lookedAt) < lingering
}

func isFresh(r *status.Report) bool {
	_, unsent := r.Unsent()
	return !unsent && r.HeardSince(time.Now().Add(-client.StatusInterval-tick))
}

// attend follows all statuses whenever there is a reason to, and asks for marks while somebody looks, until ctx ends.
func (c *Controller) attend(ctx context.Context) {
	statuses := c.newListener(c.deployment.FollowNewStatuses)
	defer statuses.close()
	var neededAt, askedAt time.Time
	for {
		if c.needsStatuses() {
			neededAt = time.Now()
		}
		watches := time.Since(neededAt) < lingering || c.isLookedAt()
		if watches {
			c.board.AllowPause(0, time.Now())
			statuses.adjust(ctx, c.board.Sites())
		} else {
			c.board.AllowPause(client.DigestInterval, time.Now())
			statuses.adjust(ctx, nil)
		}
		if c.isLookedAt() && time.Since(askedAt) >= askInterval {
			askedAt = time.Now()
			c.askForMarks(ctx, c.Report(), askedAt.Add(2*askInterval).UnixMilli())
		}
		c.countOwnBytes(watches)
		if !kafka.Sleep(ctx, tick) {
			return
		}
	}
}

// countOwnBytes takes the controller to run at the control site.
func (c *Controller) countOwnBytes(watches bool) {
	l, _, _ := c.follower().Now() // a failure ends the controller
	c.board.AddOwnLinks(c.deployment.Links(l.Control), time.Now(), watches)
}

// needsStatuses reports whether a cutover goes by the tasks' marks, or there may be processes that write no digests.
func (c *Controller) needsStatuses() bool {
	l, _, _ := c.follower().Now() // a failure ends the controller
	return changing(l) || l.WriteFormat() < wire.DigestFormat
}
