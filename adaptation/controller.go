// Package adaptation is the controller: it proposes versions, takes them through their cutovers, and plans
// anew when the load drifts. It keeps no state outside Kafka, and sites run without it.
//
// It takes internal types, so it serves insitu's own commands and no other program.
package adaptation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"insitu/adaptation/cutover"
	"insitu/adaptation/internal/drift"
	"insitu/adaptation/status"
	"insitu/internal/base/ir"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

// Options are a controller's settings. All may be left out.
type Options struct {
	Plugins *ir.Plugins
	// Local is set if the caller gives it the sites' statuses, through Hear, so that it need not read them.
	Local bool
	// Replayed is how many records the deployment runs through at full speed. Zero is live.
	Replayed int64
}

// Controller follows a deployment's versions and its sites' statuses. It is safe for concurrent use, and must be closed.
type Controller struct {
	deployment *client.Deployment
	options    Options
	board      *status.Board

	mu       sync.Mutex
	plans    *client.Follower // nil until the control site is known
	heard    chan struct{}    // closed, and replaced, at each status
	author   string           // since it has led
	fencedAt time.Time
	watcher  *drift.Watcher
	// Somebody has been looking from firstLook to lookedAt.
	firstLook, lookedAt time.Time

	driving sync.Mutex
	driver  cutover.Driver
	// relieved has, for each rule, the last stop for which the leader has proposed a version by itself.
	relieved map[string]status.Mark
}

// NewController returns a controller that knows nothing yet.
func NewController(d *client.Deployment, options Options) *Controller {
	board := status.NewBoard(d.Config.Name, d.Config.SiteNames())
	board.Pace = paceOf(d.Config)
	board.ConfigPath = d.ConfigPath
	return &Controller{
		deployment: d,
		options:    options,
		board:      board,
		heard:      make(chan struct{}),
		driver:     cutover.Driver{StartTimeout: d.Config.StartTimeout, Quiet: time.Minute},
		relieved:   map[string]status.Mark{},
	}
}

// Close stops following the plans.
func (c *Controller) Close() {
	plans := c.follower()
	if plans != nil {
		plans.Close()
	}
}

func (c *Controller) follower() *client.Follower {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.plans
}

func (c *Controller) followAt(control string) *client.Follower {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.plans == nil {
		c.plans = c.deployment.FollowPlans(control)
	}
	return c.plans
}

// ledger returns the versions as they are now, or nil if there are none.
func (c *Controller) ledger(ctx context.Context, find func(context.Context) (*ledger.Ledger, error)) (*ledger.Ledger, error) {
	if c.follower() == nil {
		l, err := find(ctx)
		if l == nil || err != nil {
			return nil, err
		}
		c.followAt(l.Control)
	}
	l, err := c.follower().Sync(ctx)
	if err != nil || l.Live() == nil {
		return nil, err
	}
	c.board.SetLedger(l, nil)
	return l, nil
}

// Hear takes a process's status.
func (c *Controller) Hear(status *wire.Status) {
	c.board.Add(status)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.plans != nil {
		l, _, _ := c.plans.Now()
		live := l.Live()
		if live != nil && !c.watches(live) {
			c.watcher = drift.NewWatcher(live.Plan)
		}
	}
	if c.watcher != nil {
		c.watcher.Add(status)
	}
	close(c.heard)
	c.heard = make(chan struct{})
}

// watches needs c.mu to be held.
func (c *Controller) watches(v *ledger.Version) bool {
	return c.watcher != nil && c.watcher.Version() == v.Version
}

// Report returns what the controller knows.
func (c *Controller) Report() *status.Report {
	plans := c.follower()
	if plans != nil {
		l, _, err := plans.Now()
		c.board.SetLedger(l, err)
	}
	for _, site := range c.board.Sites() {
		c.board.SetProblem(site, c.deployment.Cluster(site).Outage())
	}
	return c.board.Report(time.Now())
}

// Ready says why the controller cannot reach the control site.
func (c *Controller) Ready() error {
	control := cmp.Or(c.Report().Control, c.deployment.Config.Control)
	if control != "" {
		return c.deployment.Cluster(control).Outage()
	}
	return nil
}

// readStatuses reads once what some sites report, and notes those that do not answer before ctx ends.
func (c *Controller) readStatuses(ctx context.Context, sites []string) {
	var reading sync.WaitGroup
	for _, site := range sites {
		reading.Go(func() { c.board.SetProblem(site, c.deployment.ReadStatuses(ctx, site, c.board.Add)) })
	}
	reading.Wait()
}

// Status reads once what all sites report. A site that does not answer before ctx ends is named in
// the result; it is an error only if none answers.
func Status(ctx context.Context, d *client.Deployment) (*status.Report, error) {
	return NewController(d, Options{}).readStatus(ctx)
}

func (c *Controller) readStatus(ctx context.Context) (*status.Report, error) {
	d := c.deployment
	configured := d.Config.SiteNames()
	var reading sync.WaitGroup
	reading.Go(func() { c.readStatuses(ctx, configured) })
	c.board.SetLedger(d.FindLedger(ctx))
	others := slices.DeleteFunc(slices.Clone(c.board.Sites()), func(site string) bool { return slices.Contains(configured, site) })
	c.readStatuses(ctx, others)
	reading.Wait()
	report := c.board.Report(time.Now())
	if !slices.ContainsFunc(report.Sites, func(s status.Site) bool { return s.Problem == "" }) {
		return nil, errors.New("no site answers: " + report.Sites[0].Problem)
	}
	return report, nil
}

// tick is how often a loop looks at its time-outs.
const tick = 250 * time.Millisecond

// follow calls turn whenever there may be news, until that says it is done.
func (c *Controller) follow(ctx context.Context, turn func(*status.Report) (done bool, err error)) error {
	return c.followBy(ctx, c.deployment.FollowStatuses, turn)
}

// followBy is follow with a choice of what is heard of the sites that have a part in a running version.
func (c *Controller) followBy(ctx context.Context, f feed, turn func(*status.Report) (done bool, err error)) error {
	sites := c.newListener(f)
	defer sites.close()
	for {
		c.mu.Lock()
		heard, plans := c.heard, c.plans
		c.mu.Unlock()
		var changed <-chan struct{}
		var err error
		if plans != nil {
			_, changed, err = plans.Now()
			if err != nil {
				return err
			}
		}
		report := c.Report()
		sites.adjust(ctx, c.board.Sites())
		done, err := turn(report)
		if done || err != nil {
			return err
		}
		select {
		case <-heard:
		case <-changed:
		case <-time.After(tick):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Drive takes the next step in a version's life, or raises the write format, if that is due. It reports whether it was.
func (c *Controller) Drive(ctx context.Context) (stepped bool, err error) {
	c.driving.Lock()
	defer c.driving.Unlock()
	entry := c.driver.Next(c.Report(), time.Now())
	if entry == nil {
		return c.raiseIfDue(ctx)
	}
	_, err = c.record(ctx, *entry)
	return true, err
}

// record appends an entry. That of a controller which has lost the lead has no effect.
func (c *Controller) record(ctx context.Context, entry ledger.Entry) (*ledger.Ledger, error) {
	c.mu.Lock()
	entry.Author = c.author
	c.mu.Unlock()
	return c.follower().Append(ctx, entry)
}
