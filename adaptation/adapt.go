package adaptation

import (
	"context"
	"time"

	"insitu/adaptation/cutover"
	"insitu/adaptation/status"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
)

// Adapt judges the statistics that have come, and proposes a version if they have called for it long enough. It returns that, or nil.
func (c *Controller) Adapt(ctx context.Context) (*plan.Plan, error) {
	report := c.Report()
	live := report.Ledger.Live()
	c.mu.Lock()
	watcher := c.watcher
	if !c.watches(live) || changing(report.Ledger) {
		c.mu.Unlock()
		return nil, nil
	}
	measurements, seconds := watcher.Close()
	c.mu.Unlock()
	if measurements == nil {
		return nil, nil
	}
	for _, task := range report.Tasks(live.Version) {
		measurements.StateItems += task.StateSize
	}
	request := c.again(report, cutover.Succession(report))
	request.Measurements = measurements
	request.Succession.Rates = plan.MeasuredRates
	better, err := optimizer.Review(request, c.deployment.Config.Payback)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	confirmed := watcher.Confirm(better, seconds)
	c.mu.Unlock()
	last := report.Ledger.Version(len(report.Ledger.Versions))
	if !confirmed || time.Since(time.UnixMilli(last.Proposed)) < c.deployment.Config.Cooldown || len(report.Ledger.Kept()) >= ledger.MostKept/2 {
		return nil, nil
	}
	err = c.Submit(ctx, better.Plan)
	if err != nil {
		return nil, err
	}
	return better.Plan, nil
}

// changing reports whether a cutover or a drop is under way.
func changing(l *ledger.Ledger) bool { return l.Pending() != nil || len(l.Unrecovered()) > 0 }

// again asks for the live version's own rules and sites, whatever the configuration has.
func (c *Controller) again(report *status.Report, succession *planning.Succession) planning.Request {
	live := report.Ledger.Live()
	request := c.request(rulesOf(live.Plan), report.Ledger.Control, succession)
	request.Timezone = live.Timezone
	request.Residency = live.Residency.WithStaysOf(c.deployment.Config.Policy())
	request.Sites = nil
	request.Types = map[string][]string{}
	request.Brokers = map[string][]string{}
	for _, site := range live.Sites {
		if !site.Leaves {
			request.Sites = append(request.Sites, site.Name)
			request.Types[site.Name] = site.Types
			request.Brokers[site.Name] = site.Brokers
		}
	}
	return request
}

func rulesOf(p *plan.Plan) Rules {
	return Rules{Queries: p.Sources(), Network: p.Network.Source(), Shards: p.Shards, Strategy: string(p.Strategy)}
}
