package client

import (
	"context"
	"fmt"

	"golang.org/x/time/rate"

	"insitu/internal/format/eventjson"
	"insitu/schemas/ledger"
	"insitu/topics/client/index"
)

func (d *Deployment) holder(site string) *index.Holder {
	return &index.Holder{Cluster: d.Cluster(site), Detections: d.Names.Detections(), Index: d.Names.Index()}
}

// OpenHolders opens all that Holders lists, for a search. Those of former control sites that are gone, or closed to this one, are empty, and are named.
func (d *Deployment) OpenHolders(ctx context.Context, l *ledger.Ledger) (holders []*index.Holder, gone []string, _ error) {
	for _, site := range d.Holders(l) {
		h := d.holder(site)
		err := d.CheckDetections(l, site, d.Here())
		isClosed := err != nil && site != l.Control
		if err == nil {
			err = h.Open(ctx)
		}
		if err != nil && !d.isGone(l, site) && !isClosed {
			return nil, nil, fmt.Errorf("cannot read %s at %s: %w", h.Detections, h.Cluster, err)
		}
		if err != nil {
			gone = append(gone, site)
			h = d.holder(site)
		}
		holders = append(holders, h)
	}
	return holders, gone, nil
}

// Found is a record of the detections topic, and whether a later one has withdrawn it.
type Found struct {
	Detection
	IsWithdrawn bool
}

// FindDetection returns the detection, or the withdrawal, that has an @id. It returns nil if none is retained.
func (d *Deployment) FindDetection(ctx context.Context, id string) (*Found, error) {
	l, err := d.FindLedger(ctx)
	if l == nil || err != nil {
		return nil, err
	}
	holders, gone, err := d.OpenHolders(ctx, l)
	if err != nil {
		return nil, err
	}
	query := index.Query{Period: index.Always, Where: []index.Condition{{Field: eventjson.IDKey, Value: id}}, Withdrawals: true, Limit: 1}
	for {
		page, err := index.Search(ctx, holders, query)
		switch {
		case err != nil:
			return nil, err
		case len(page.Matches) > 0:
			found, err := detectionOf(page.Matches[0].Record)
			return &Found{found, page.Matches[0].IsWithdrawn}, err
		case page.Next == nil:
			for _, site := range gone {
				d.Log.Warn("the detections at a former control site cannot be read", "site", site)
			}
			return nil, nil
		}
		query.Before = page.Next
	}
}

// stretchesPerSecond keeps indexing to a few per cent of a core, so that it does not slow a site on the same machine
// which works off a backlog. The index catches up afterwards.
const stretchesPerSecond = 8

// ExtendIndex indexes the detections at a site that have come since the last call, by any process.
// The write format must be wire.IndexFormat or later.
func (d *Deployment) ExtendIndex(ctx context.Context, site string) error {
	h := d.holder(site)
	err := h.Open(ctx)
	if err == nil && h.LacksTopic() {
		err = h.Cluster.Create(ctx, d.indexTopic())
	}
	if err != nil {
		return err
	}
	return h.Extend(ctx, rate.NewLimiter(stretchesPerSecond, 1))
}
