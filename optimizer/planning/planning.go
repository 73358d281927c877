// Package planning has what the optimizer is asked, and what it answers besides a plan.
package planning

import (
	"iter"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Request is all that a plan depends on.
type Request struct {
	Queries  []diag.Source
	Timezone string
	Plugins  *ir.Plugins

	// Network is a file in FERARI's format or YAML. With no name, Sites are a full mesh.
	Network diag.Source
	// Sites must all be in the network, which may have more. The parts of a site are listed with it.
	Sites []string
	// Without are sites that a first version does without, as if they were lost.
	Without plan.Lost
	Types   map[string][]string // the types that some sites are confined to
	// Control is the site of the plans and the detections; empty is the network's centre.
	Control   string
	Shards    int    // zero means one
	Strategy  string // auto, push, pull, home or central; empty is auto
	Residency residency.Policy
	Consumers []string // the sites that read the detections

	// Sample, if set, is the first records of all sites in time order. As many are taken as the estimates need.
	Sample iter.Seq[event.Record]
	// Replayed is how many records the plan will run through at full speed, those of Sample included. Zero is a live deployment.
	Replayed int64
	// These are the configuration's. A zero interval is the default, and no retention is for ever.
	CommitInterval, MarkInterval, Retention time.Duration
	CorrectWithin                           time.Duration // zero takes no late events

	Brokers    map[string][]string // by site
	Succession *Succession
	// Measurements, of the base, take the place of the network's rates, and of latencies that they are above.
	Measurements *Measurements
}

// Succession makes a request one for a later version.
type Succession struct {
	Version int
	Base    *plan.Plan
	Cutover int64 // of the base
	// Draining is set while a version before the base has something to finish.
	Draining bool
	// Anchor is the highest mark that a site is known to have reached, or event.NoMark.
	Anchor int64
	// TakesAmendments is set once all sites can read what corrections write.
	TakesAmendments bool
	Warm            bool
	Rates           plan.Rates
	// Stay leaves each kept statement where and how the base has it, unless its hints say otherwise.
	Stay bool
	// MovesKeys gives the keys that have left their homes new ones, where that can be done.
	MovesKeys  bool
	DrainLimit int64 // milliseconds; zero is the default
	// Lost are all the sites that have been dropped. If the base has any, the request must have the base's rules.
	Lost plan.Lost
	// LostUntil, if a site has been dropped before the base, or by it, is the cutover of the last version that did so.
	LostUntil *int64
	// Position is then the mark up to which all detections are complete, and Delivered has, for each
	// dead fragment that published, a mark that covers all of its detections that arrived.
	Position  int64
	Delivered map[int]int64
	// Stopped and Gaps are what the tasks of the base have reported of its units.
	Stopped map[int]*Stopped
	Gaps    wire.Notices
	Resume  *Resume
}

// Measurements are what the sites have reported of the base version.
type Measurements struct {
	Rates     map[string]map[string]float64 // events a second by site, then type; derived ones too
	Seen      map[string]float64            // events by type, over a longer time, so that rare ones show
	Passing   map[int]map[string]float64    // the part that passes a unit's filters, by unit, then type
	Observed  map[int]float64               // what a pulled unit sends, as a part of what a push would
	Locality  map[int]plan.Locality         // of a homed unit
	Strays    map[int]float64               // the part of its events that is away only until their keys have moved; Locality leaves it out
	Latencies map[[2]string]float64         // milliseconds
	// StateItems is what all tasks keep, and would have to move or rebuild.
	StateItems int64
}

// Better is a plan that is worth moving to.
type Better struct {
	*plan.Plan
	// Margin is the part of the cost, or of the bytes, that it saves beyond the least that counts.
	Margin float64
}
