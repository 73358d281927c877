// Package adaptation is the controller: it gives a deployment its plan, and
// watches the sites run it. It keeps no state outside Kafka, and sites run without it.
package adaptation

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"sync"
	"time"

	"insitu/internal/connector"
	"insitu/internal/deployment"
	"insitu/internal/ir"
	"insitu/internal/lang/diag"
	"insitu/internal/plan"
	"insitu/optimizer"
)

// Rules is what Apply submits.
type Rules struct {
	Queries []diag.Source
	Plugins *ir.Plugins
	Network diag.Source // with no name, a full mesh
	// Sample, if set, is events like those to come, on which the strategies are tried. It may be read more than once.
	Sample iter.Seq[connector.Record]
}

// Draft plans the rules for a deployment, without touching it.
func Draft(d *deployment.Deployment, rules Rules) (*plan.Plan, error) {
	return draft(d, rules, d.Config.Control)
}

func draft(d *deployment.Deployment, rules Rules, control string) (*plan.Plan, error) {
	p, err := optimizer.Plan(optimizer.Request{
		Queries: rules.Queries, Plugins: rules.Plugins, Network: rules.Network, Control: control,
		Timezone: d.Config.Timezone, Sites: d.Config.SiteNames(), Types: d.Config.Types(), Shards: d.Config.Shards,
		Sample: rules.Sample, CommitInterval: d.Config.CommitInterval, MarkInterval: d.Config.MarkInterval, Retention: d.Config.Retention,
	})
	if err != nil {
		return nil, err
	}
	return p, d.CheckSites(p)
}

// Apply makes the rules the deployment's version 1, and reports whether that is new.
// It refuses rules, or a placement, that differ from a version 1 that is already there.
func Apply(ctx context.Context, d *deployment.Deployment, rules Rules) (running *plan.Plan, fresh bool, err error) {
	wanted, err := Draft(d, rules)
	if err != nil {
		return nil, false, err
	}
	if running, err = d.FindPlan(ctx); err != nil {
		return nil, false, fmt.Errorf("cannot tell whether the deployment has a plan: %w", err)
	}
	if fresh = running == nil; fresh {
		if running, err = d.SubmitPlan(ctx, wanted); err != nil {
			return nil, false, err
		}
		createInputs(ctx, d)
	}
	if running.Control != wanted.Control {
		if wanted, err = draft(d, rules, running.Control); err != nil {
			return nil, false, err
		}
	}
	if what := difference(running, wanted); what != "" {
		return nil, false, fmt.Errorf("deployment %s already runs version %d with %s, and a running plan cannot be changed yet: "+
			"nothing was changed; to run this, give the configuration another name", d.Config.Name, running.Version, what)
	}
	return running, fresh, nil
}

// createInputs lets clients write before the sites first run. A site that is away makes its topics itself.
func createInputs(ctx context.Context, d *deployment.Deployment) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var creating sync.WaitGroup
	for _, site := range d.Config.SiteNames() {
		creating.Go(func() {
			if err := d.CreateSite(ctx, site); err != nil {
				d.Log.Warn("a site's topics will be created when it starts", "of", site, "cause", err)
			}
		})
	}
	creating.Wait()
}

func difference(running, wanted *plan.Plan) string {
	switch {
	case !slices.EqualFunc(running.Queries, wanted.Queries, func(a, b plan.Query) bool { return bytes.Equal(a.Text, b.Text) }):
		return "other rules"
	case running.Timezone != wanted.Timezone:
		return "another time zone"
	case running.Shards != wanted.Shards:
		return "another number of shards"
	case !reflect.DeepEqual(running.Sites, wanted.Sites):
		return "other sites or types"
	case !reflect.DeepEqual(running.Fragments, wanted.Fragments):
		return "its rules placed for another network"
	}
	return ""
}
