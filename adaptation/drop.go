package adaptation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"insitu/internal/cutover"
	"insitu/internal/ledger"
	"insitu/internal/part"
	"insitu/internal/plan"
	"insitu/internal/status"
	"insitu/optimizer"
)

// CheckDrop says why a site cannot be dropped, or else returns the statements of the live version that need it.
func (c *Controller) CheckDrop(ctx context.Context, site string) (affected []string, _ error) {
	l, err := c.ledger(ctx, c.deployment.FindLedger)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnknown, err)
	case l == nil:
		return nil, fmt.Errorf("deployment %s has no rules yet, so take the site out of the configuration instead", c.deployment.Config.Name)
	case site != part.Site(site):
		return nil, fmt.Errorf("%s is a part of site %s, which can only be dropped whole", site, part.Site(site))
	case site == l.Live().Control:
		return nil, fmt.Errorf("%s is the control site, which holds the plans and the detections; if that is lost, deploy under a new name", site)
	case !l.Lost.Has(site) && !slices.ContainsFunc(l.Running(), func(v *ledger.Version) bool { return l.Needs(v, site) }):
		return nil, fmt.Errorf("no running version has a site %q", site)
	}
	live := l.Live()
	tainted := live.Damage(plan.Lost{site}).Tainted
	for _, s := range live.Statements {
		for i, f := range live.Fragments {
			if tainted[i] && s.Coordinator != "" && slices.Contains(f.Units, s.Unit) {
				affected = append(affected, s.Name)
				break
			}
		}
	}
	return affected, nil
}

// Drop gives up some sites for good, and returns the version that does without them, once that is live.
// If it is cut short, calling it again goes on from there.
func (c *Controller) Drop(ctx context.Context, sites []string) (*ledger.Version, error) {
	for _, site := range sites {
		if _, err := c.record(ctx, ledger.Entry{Step: ledger.Drop, Site: site}); err != nil {
			return nil, err
		}
	}
	var version int
	saidAt := time.Now()
	err := c.follow(ctx, func(report *status.Report) (bool, error) {
		if l := report.Ledger; len(l.Unrecovered()) == 0 || l.Pending() != nil {
			version = len(l.Versions)
			for !l.Version(version).Runs() {
				version--
			}
			return true, nil
		}
		p, missing, err := c.recovery(report)
		if p != nil {
			return false, c.Submit(ctx, p)
		}
		if missing != "" && time.Since(saidAt) >= reminder {
			saidAt = time.Now()
			c.deployment.Log.Info("waiting until every other site has let go", "cause", missing)
		}
		return false, err
	})
	if err == nil {
		err = c.Wait(ctx, version)
	}
	return c.Report().Ledger.Version(version), err
}

// recovery plans the live rules without the lost sites, or says which task has yet to close its lanes from those.
func (c *Controller) recovery(report *status.Report) (p *plan.Plan, missing string, err error) {
	succession, missing := cutover.Recovery(report)
	if missing != "" {
		return nil, missing, nil
	}
	request := c.again(report)
	succession.DrainLimit, request.Succession = request.Succession.DrainLimit, succession
	if p, err = optimizer.Plan(request); err == nil {
		p.Reason = "dropped " + strings.Join(report.Ledger.Unrecovered(), ", ")
	}
	return p, "", err
}
