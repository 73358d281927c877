package query

import (
	"context"
	"time"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
	"insitu/topics/client"
)

// Inherit returns what a unit of another program would take over from the live version p now, as parcels for Wake.
// It is nil unless the unit has stores, and would get them all.
func Inherit(ctx context.Context, d *client.Deployment, p *plan.Bound, plugins *ir.Plugins, program *ir.Program, heir *ir.Unit) (parcels [][]byte, _ error) {
	change := rulediff.Compare(p.Program, program)
	donors := map[*ir.Unit]bool{}
	c := &copier{Deployment: d, plan: p, plugins: plugins, deadline: time.Now().Add(catchUpPatience)}
	for _, store := range heir.Stores {
		old := change.Stores[store.ID]
		if old == nil {
			return nil, nil
		}
		task, donor, err := keeper(p, &ir.Statement{Streams: []*ir.Stream{{Store: old, Filter: &ir.Filter{}}}})
		if err != nil {
			return nil, err
		}
		if donors[donor] {
			continue
		}
		donors[donor] = true
		copied, _, err := c.copyState(ctx, task, donor)
		if err != nil {
			return nil, err
		}
		parcels = append(parcels, copied.Bequeath(change.Bequest(), donor, heir))
	}
	return parcels, nil
}
