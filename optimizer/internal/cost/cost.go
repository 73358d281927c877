// Package cost estimates what each strategy would send, from a sample of events or else from assumptions.
// All rates are per second of event time.
package cost

import (
	"math"
	"time"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/safezone"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Demand is a unit whose events arise in the sources of several sites.
type Demand struct {
	*ir.Unit
	// Rates are, by site, the rates of its input types before its filters. A site with none of them has nil.
	Rates []map[*event.Schema]float64
	// The lanes of each strategy would have these beats, as Pace.Beat gives them.
	PushBeat, PullBeat, HomeBeat time.Duration
}

// Flow is what passes between two sites. A burst of entries may count as fewer than it has.
type Flow struct{ Bytes, Entries float64 }

// Add returns the sum of two flows.
func (f Flow) Add(other Flow) Flow { return Flow{f.Bytes + other.Bytes, f.Entries + other.Entries} }

// Times returns a multiple of the flow.
func (f Flow) Times(factor float64) Flow { return Flow{f.Bytes * factor, f.Entries * factor} }

// Traffic is a flow for each site.
type Traffic []Flow

// Add adds to the flow of a site.
func (t Traffic) Add(site int, flow Flow) { t[site] = t[site].Add(flow) }

// AddAll adds the flows of other traffic.
func (t Traffic) AddAll(other Traffic) {
	for site, flow := range other {
		t.Add(site, flow)
	}
}

// Sum returns the flow of all sites.
func (t Traffic) Sum() (total Flow) {
	for _, flow := range t {
		total = total.Add(flow)
	}
	return total
}

// Model estimates traffic.
type Model interface {
	// Selectivity is the part of a type's events that pass a unit's filters.
	Selectivity(u *ir.Unit, schema *event.Schema) float64
	// Rate is that of the events, at all sites, that pass one of the statement's filters.
	Rate(d *Demand, filter int) float64
	Push(d *Demand) []Parcel
	Pull(d *Demand, t *locality.Trigger) Exchange
	// Monitor also chooses the shares. The weights, if any, are the rule's own.
	Monitor(d *Demand, w *locality.Watch, weights []float64) ([]safezone.Zone, Exchange)
	// Home takes a place among the unit's Splits.
	Home(d *Demand, split int) Homed
	// Writes are the events that pass the filters of some of the unit's statements.
	Writes(d *Demand, keepers *ir.Unit) Traffic
	// Detections are those of a unit that reads so many events, at some sites or, with none, at all.
	Detections(u *ir.Unit, sites []int, reads float64) Flow
	Whole(schema *event.Schema) Size
}

// Size is the bytes of an input event that is sent with all its fields.
type Size struct {
	Packed   float64 // in the large blocks of a replay
	Paced    float64 // at the deployment's own pace
	Measured bool
}

// weigh returns the given weights, or else equal ones, for the sites that have events.
func (d *Demand) weigh(given []float64) []float64 {
	weights := make([]float64, len(d.Rates))
	for site, rates := range d.Rates {
		switch {
		case rates == nil:
			weights[site] = math.NaN()
		case given != nil:
			weights[site] = given[site]
		default:
			weights[site] = 1
		}
	}
	return weights
}
