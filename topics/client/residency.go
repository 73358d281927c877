package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"insitu/internal/base/residency"
	"insitu/internal/base/site/part"
	"insitu/schemas/ledger"
	"insitu/topics/kafka"
)

// A client fetches a site's records whole. So under a residency policy it reads only those that may come to where it runs.

// ErrResidency is wrapped by the error of a reading that the policy forbids.
var ErrResidency = errors.New("residency")

func (d *Deployment) noteLedger(l *ledger.Ledger) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(l.Entries) > len(d.furthest.Entries) {
		d.furthest = l
	}
}

// Policy returns the configuration's, with that of the live version if the process has read the plans.
func (d *Deployment) Policy() residency.Policy {
	d.mu.Lock()
	defer d.mu.Unlock()
	policy := d.Config.Policy()
	if live := d.furthest.Live(); live != nil {
		policy = policy.WithStaysOf(live.Residency)
		policy.Pseudonyms = append(policy.Pseudonyms, live.Residency.Pseudonyms...)
	}
	return policy
}

// Here returns the site at which the process runs, or "" if that is not known. No value that must stay comes to such a place.
func (d *Deployment) Here() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.Config.Here == "" && d.IsController {
		return part.Site(d.furthest.Control)
	}
	return part.Site(d.Config.Here)
}

// CheckLog says why the process may not read a site's events.
func (d *Deployment) CheckLog(site string) error {
	return d.CheckStay("the events of "+site, d.Policy().StayBetween(site, d.Here()))
}

// CheckOriginals is CheckLog for records as they came, such as dead letters. Those have no pseudonyms yet.
func (d *Deployment) CheckOriginals(site string) error {
	pseudonyms := d.Policy().Pseudonyms
	if pseudonyms != nil && part.Site(site) != d.Here() {
		return d.refusal("the original records of "+site, fmt.Sprintf("they can have plain values of %s", pseudonyms[0].Field), part.Site(site))
	}
	return d.CheckStay("the original records of "+site, d.Policy().StayBetween(site, d.Here()))
}

// CheckDetections says why the detections at a site, which is or was the control site, may not be read at another.
// They are what a deployment gives out, so a reader whose place is not known is left to Kafka's ACLs.
func (d *Deployment) CheckDetections(l *ledger.Ledger, holder, reader string) error {
	for _, v := range l.Versions {
		stay := v.StayOfDetections(reader)
		if stay != nil && v.Committed() && v.Control == holder && reader != "" {
			return fmt.Errorf("%w: the detections at %s cannot be read at %s, since those of version %d can have values that must stay: %s",
				ErrResidency, holder, reader, v.Version, stay)
		}
	}
	return nil
}

// CheckStay refuses to read something if a stay is in the way.
func (d *Deployment) CheckStay(what string, stay *residency.Stay) error {
	if stay == nil {
		return nil
	}
	return d.refusal(what, stay.String(), stay.Sites[0])
}

func (d *Deployment) refusal(what, why, allowed string) error {
	where := "at " + d.Here()
	if d.Here() == "" {
		where = "from an unknown place"
	}
	return fmt.Errorf("%w: %s cannot be read %s, since %s; run insitu at %s, with --here %[5]s", ErrResidency, what, where, why, allowed)
}

// SitesThatPass divides the configuration's sites by a check, such as CheckLog. It fails if none passes.
func (d *Deployment) SitesThatPass(check func(site string) error) (sites []string, refusals []error, _ error) {
	for _, site := range d.Config.SiteNames() {
		if err := check(site); err != nil {
			refusals = append(refusals, err)
		} else {
			sites = append(sites, site)
		}
	}
	if sites == nil {
		return nil, nil, refusals[0]
	}
	return sites, refusals, nil
}

// LookUp returns the values that a site has noted for some pseudonyms.
func (d *Deployment) LookUp(ctx context.Context, site string, pseudonyms []string) (map[string]string, error) {
	values := map[string]string{}
	span, err := d.Cluster(site).Span(ctx, d.Names.Pseudonyms(site), 0)
	if errors.Is(err, kafka.ErrNoTopic) {
		return nil, fmt.Errorf("site %s has given no pseudonyms: %w", site, err)
	}
	if err != nil {
		return nil, err
	}
	return values, d.Cluster(site).Read(ctx, span, func(record *kafka.Record) error {
		if slices.Contains(pseudonyms, string(record.Key)) {
			values[string(record.Key)] = string(record.Value)
		}
		return nil
	})
}
