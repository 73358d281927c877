package adaptation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"insitu/adaptation/cutover"
	"insitu/adaptation/status"
	"insitu/internal/base/site/part"
	"insitu/optimizer"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
)

// Impact is what the loss of a site means.
type Impact struct {
	Rules   []string // of the live version, that need it
	Control bool     // it has the plans and the detections
}

// CheckDrop says why a site cannot be dropped, or else what that would mean. The control site need not answer.
func (c *Controller) CheckDrop(ctx context.Context, site string) (impact Impact, _ error) {
	l, err := c.deployment.KnownLedger(ctx)
	switch {
	case err != nil:
		return impact, fmt.Errorf("%w: %w", ErrUnknown, err)
	case l == nil:
		return impact, fmt.Errorf("deployment %s has no rules yet, so take the site out of the configuration instead", c.deployment.Config.Name)
	case site != part.Site(site):
		return impact, fmt.Errorf("%s is a part of site %s, which can only be dropped whole", site, part.Site(site))
	case !l.Lost.Has(site) && !slices.ContainsFunc(l.Running(), func(v *ledger.Version) bool { return l.Needs(v, site) }):
		return impact, fmt.Errorf("no running version has a site %q", site)
	}
	live := l.Live()
	tainted := live.Damage(plan.Lost{site}).Tainted
	for _, s := range live.Statements {
		for i, f := range live.Fragments {
			if tainted[i] && s.Coordinator != "" && slices.Contains(f.Units, s.Unit) {
				impact.Rules = append(impact.Rules, s.Name)
				break
			}
		}
	}
	impact.Control = site == l.Control
	return impact, nil
}

// Drop gives up some sites for good, and returns the version that does without them, once that is live.
// If it is cut short, calling it again goes on from there.
func (c *Controller) Drop(ctx context.Context, sites []string) (*ledger.Version, error) {
	err := c.giveUp(ctx, sites)
	if err != nil {
		return nil, err
	}
	var version int
	remind := c.reminder("waiting until every other site has let go")
	err = c.follow(ctx, func(report *status.Report) (bool, error) {
		l := report.Ledger
		if len(l.Unrecovered()) == 0 || l.Pending() != nil {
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
		remind(missing)
		return false, err
	})
	if err == nil {
		err = c.Wait(ctx, version)
	}
	return c.Report().Ledger.Version(version), err
}

// giveUp has the ledger say that the sites are lost, and who does the work of a control site among them.
func (c *Controller) giveUp(ctx context.Context, sites []string) error {
	known, err := c.deployment.KnownLedger(ctx)
	if known == nil {
		return cmp.Or(err, ErrUnknown)
	}
	lost := slices.Concat(sites, known.Lost)
	if len(cutover.Survivors(known, lost)) == 0 {
		return errors.New("no site would be left: to end the deployment, use insitu destroy")
	}
	err = cmp.Or(c.checkSurvivors(known, lost), c.checkUpgraded(ctx, known, lost))
	if err != nil {
		return err
	}
	heir, term, err := c.settleControl(ctx, known, lost)
	if err != nil {
		return err
	}
	l, err := c.recordDrops(ctx, heir, term, sites)
	if err != nil {
		return err
	}
	if l.WriteFormat() < raising.Format {
		err := c.raise(ctx, raising)
		if err != nil {
			return err
		}
	}
	if l.Undelivered() == nil {
		return nil
	}
	return c.moveDeliveries(ctx, l, heir)
}

// recordDrops writes to the heir's topic directly. Until that says that the control site is lost, a follower would go there.
func (c *Controller) recordDrops(ctx context.Context, heir string, term int, sites []string) (*ledger.Ledger, error) {
	for _, site := range sites {
		drop := ledger.Entry{Step: ledger.Drop, Site: site, Term: term}
		err := c.deployment.AppendEntry(ctx, heir, drop)
		if err != nil {
			return nil, err
		}
	}
	after, err := c.followAt(heir).Sync(ctx)
	if err != nil {
		return nil, err
	}
	stays := func(site string) bool { return !after.Lost.Has(site) }
	if slices.ContainsFunc(sites, stays) {
		return nil, errors.New("the control site has moved meanwhile: run this again")
	}
	return after, nil
}

// recovery plans the live rules without the lost sites, or says which task has yet to close its lanes from those.
func (c *Controller) recovery(report *status.Report) (p *plan.Plan, missing string, err error) {
	succession, missing := cutover.Recovery(report)
	if missing != "" {
		return nil, missing, nil
	}
	p, err = optimizer.Plan(c.again(report, succession))
	if err == nil {
		p.Reason = "dropped " + strings.Join(report.Ledger.Unrecovered(), ", ")
	}
	return p, "", err
}
