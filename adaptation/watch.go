package adaptation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/deployment"
	"insitu/internal/kafka"
	"insitu/internal/plan"
	"insitu/internal/status"
)

// Status reads once what all sites report. A site that does not answer before ctx ends is named in
// the result; it is an error only if none answers.
func Status(ctx context.Context, d *deployment.Deployment) (*status.Report, error) {
	board := status.NewBoard(d.Config.Name, d.Config.SiteNames())
	var reading sync.WaitGroup
	reading.Go(func() { board.SetPlan(d.FindPlan(ctx)) })
	for _, site := range d.Config.SiteNames() {
		reading.Go(func() { board.SetProblem(site, d.ReadStatuses(ctx, site, board.Add)) })
	}
	reading.Wait()
	report := board.Report(time.Now())
	if !slices.ContainsFunc(report.Sites, func(s status.Site) bool { return s.Problem == "" }) {
		return nil, errors.New("no site answers: " + report.Sites[0].Problem)
	}
	return report, nil
}

// Controller follows a deployment's plan and its sites' statuses.
type Controller struct {
	deployment *deployment.Deployment
	board      *status.Board
}

// NewController returns a controller that knows nothing until it runs.
func NewController(d *deployment.Deployment) *Controller {
	return &Controller{d, status.NewBoard(d.Config.Name, d.Config.SiteNames())}
}

// Report returns what the controller knows. It is safe to call while it runs.
func (c *Controller) Report() *status.Report {
	for _, site := range c.deployment.Config.SiteNames() {
		c.board.SetProblem(site, c.deployment.Cluster(site).Outage())
	}
	return c.board.Report(time.Now())
}

// Ready says why the controller cannot reach the control site.
func (c *Controller) Ready() error {
	report := c.Report()
	if control := cmp.Or(report.Control, c.deployment.Config.Control); control != "" {
		return c.deployment.Cluster(control).Outage()
	}
	return nil
}

// follow keeps the board up to date for as long as watch runs.
func (c *Controller) follow(ctx context.Context, watch func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	for _, site := range c.deployment.Config.SiteNames() {
		group.Go(func() error { return c.deployment.FollowStatuses(ctx, site, c.board.Add) })
	}
	err := watch(ctx)
	cancel()
	if failure := group.Wait(); !errors.Is(failure, context.Canceled) {
		return failure
	}
	return err
}

// stallTime is how long the detections' mark must stand still before the controller says why.
const stallTime = 10 * time.Second

// Run logs what holds time back, until ctx ends.
func (c *Controller) Run(ctx context.Context) error {
	err := c.follow(ctx, func(ctx context.Context) error {
		p, err := c.deployment.AwaitPlan(ctx)
		if err != nil {
			return err
		}
		c.board.SetPlan(p, nil)
		c.deployment.Log.Info("following the plan", "version", p.Version, "control", p.Control)
		c.logStalls(ctx)
		return ctx.Err()
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (c *Controller) logStalls(ctx context.Context) {
	var mark status.Mark
	movedAt, said := time.Now(), ""
	for kafka.Sleep(ctx, time.Second) {
		switch report := c.Report(); {
		case report.Mark != mark:
			if mark, movedAt = report.Mark, time.Now(); said != "" {
				said = ""
				c.deployment.Log.Info("time moves again", "mark", mark)
			}
		case time.Since(movedAt) >= stallTime && report.HeldBy != said:
			said = report.HeldBy
			c.deployment.Log.Warn("time is held back", "mark", mark, "by", said)
		}
	}
}

// Wait returns once every site runs all its tasks of the plan. It logs now and then which does not.
func Wait(ctx context.Context, d *deployment.Deployment, p *plan.Plan) error {
	const poll, reminder = 50 * time.Millisecond, 5 * time.Second
	c := NewController(d)
	c.board.SetPlan(p, nil)
	return c.follow(ctx, func(ctx context.Context) error {
		for saidAt := time.Now(); kafka.Sleep(ctx, poll); {
			missing, stopped := c.Report().NotRunning()
			switch {
			case stopped:
				return errors.New(missing)
			case missing == "":
				return nil
			case time.Since(saidAt) >= reminder:
				saidAt = time.Now()
				d.Log.Info("waiting until every site runs the plan", "cause", missing)
			}
		}
		return ctx.Err()
	})
}
