// Package safezone decides which keys are pulled, and when. A Keeper at each site reports triggers,
// and keys that leave their safe zone; the Resolver at the coordinator turns reports into requests.
// Nothing flows back to a Keeper, so the plan stays acyclic. Both are pure.
//
// Time here is in ticks. Tick t is all that the mark t+1 covers and t does not:
// the events at t, and the timers due at t+1.
package safezone

import (
	"errors"
	"math"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/event"
)

// Rule is how one statement is pulled. It is read-only.
type Rule struct {
	// A request reaches from Before its tick until After it.
	Before, After int64
	// Watch is nil if each report is a trigger.
	Watch *locality.Watch
	// Shares are, by site, the zone of a key that has not been reported. A site with no events has none.
	Shares []Zone

	shapes   []shape
	width    int // of a zone
	distinct []distinctMeasure
}

// Zone is what a site promises of a key's window: for each bound in turn, a cap on its sum or, for a spread, three numbers.
type Zone []float64

// Triggered returns the rule of a statement that is pulled by triggers.
func Triggered(before, after int64) *Rule { return &Rule{Before: before, After: after} }

// Watched returns the rule of a statement that is monitored, if the shares rule out its condition.
func Watched(w *locality.Watch, shares []Zone) (*Rule, error) {
	r := &Rule{Before: w.Window, Watch: w, Shares: shares}
	if !w.Batch {
		r.After = r.reviewPeriod()
	}
	r.shapes, r.width = shapesOf(w)
	r.findDistinct()
	for _, zone := range shares {
		if len(zone) != 0 && len(zone) != r.width {
			return nil, errors.New("its shares are not those of its thresholds")
		}
	}
	if r.mayHold(nil) {
		return nil, errors.New("its shares add up to more than its threshold")
	}
	return r, nil
}

// reviewPeriod is how long a reported zone, and a request that it causes, last before they are looked at again.
func (r *Rule) reviewPeriod() int64 { return max(1, r.Watch.Window/2) }

// appendTerms appends what an event with these measures adds to the sums of its key.
func (r *Rule) appendTerms(terms []float64, measures []event.Value) []float64 {
	for _, s := range r.shapes {
		terms = s.appendTerms(terms, measures)
	}
	return terms
}

// mayHold reports whether the condition can hold while each site is in its reported zone, or else in its share.
func (r *Rule) mayHold(reported map[int]Zone) bool {
	zones := func(yield func(Zone) bool) {
		for site, share := range r.Shares {
			zone := reported[site]
			if zone == nil {
				zone = share
			}
			if len(zone) > 0 && !yield(zone) {
				return
			}
		}
	}
	return r.Watch.Condition.Holds(func(bound int) bool { return r.shapes[bound].mayCross(zones) })
}

// Division says how to divide a watch's limits into shares.
type Division struct {
	Weights []float64 // by site; NaN for one with no events
	// Part is how much of each limit is given out. Sites that outgrow their share draw on the rest.
	Part float64
	// Only, if set, is the one part of the condition that is followed.
	Only *locality.Condition
	// Centres are, by bound, where the values of a spread are expected. With none, each site reports its own for each key.
	Centres map[int]float64
}

// Divide returns the shares of each site.
func Divide(w *locality.Watch, d Division) []Zone {
	shapes, _ := shapesOf(w)
	if d.Only == nil {
		d.Only = w.Condition
	}
	var sites []int
	var weights []float64
	for site, weight := range d.Weights {
		if !math.IsNaN(weight) {
			sites = append(sites, site)
			weights = append(weights, weight)
		}
	}
	shares := make([]Zone, len(d.Weights))
	for bound, s := range shapes {
		for i, zone := range s.divide(weights, &d, bound) {
			shares[sites[i]] = append(shares[sites[i]], zone...)
		}
	}
	return shares
}
