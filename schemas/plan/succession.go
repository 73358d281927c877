package plan

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// AtCutover stands for the time of a plan's own cutover, which is not known when it is made.
const AtCutover = event.Forever

// Succession is how a plan takes over from its base.
type Succession struct {
	// Anchor is a mark that some site had reached when the plan was made. The cutover is no earlier.
	Anchor int64 `json:"anchor"`
	// From is where the sources start in the logs. Like Anchor, it is event.NoMark for their beginning.
	From int64 `json:"from"`
	// Floor is the earliest time that a later version can replay, since a site has left. It may be AtCutover.
	Floor int64 `json:"floor"`
	Warm  bool  `json:"warm"`
	// DrainLimit is for how many milliseconds after the cutover the base may finish what was open, if it Drains.
	DrainLimit int64  `json:"drain_limit"`
	Drains     bool   `json:"drains"`
	Fates      []Fate `json:"fates"`
	Eras       []Era  `json:"eras"` // oldest first
	Rates      Rates  `json:"rates"`
	// Losses are the sites of the base that were dropped.
	Losses []Loss `json:"losses"`
	// Endings let a statement that comes back give other ids than one that still drains.
	Endings []ir.Ending `json:"endings"`
	// FinishesHeld is set if the base publishes what its output clauses and batches hold at the cutover.
	FinishesHeld bool `json:"finishes_held"`
	// BaseCorrects is set if the base goes on correcting its own time, and sends codicils.
	BaseCorrects bool `json:"base_corrects"`
}

// Fate says what becomes of a statement's state: kept, warmed, reset, added or removed.
type Fate struct {
	Name   string `json:"name"`
	Fate   string `json:"fate"`
	Reason string `json:"reason"`
}

// CountFates returns how many statements have each fate, as in "2 kept, 1 added".
func (s *Succession) CountFates() string {
	counts := map[rulediff.Fate]int{}
	for _, fate := range s.Fates {
		counts[rulediff.Fate(fate.Fate)]++
	}
	var parts []string
	for _, fate := range []rulediff.Fate{rulediff.Kept, rulediff.Warmed, rulediff.Reset, rulediff.Added, rulediff.Removed} {
		if counts[fate] > 0 {
			parts = append(parts, fmt.Sprint(counts[fate], " ", fate))
		}
	}
	return strings.Join(parts, ", ")
}

// Era is earlier rules that accepted other events, and until when they did. That may be AtCutover.
type Era struct {
	Until   int64   `json:"until"`
	Queries []Query `json:"queries"`
}

// Rates says what a plan's placement rests on.
type Rates string

// The sources of rates.
const (
	PlannedRates  Rates = ""         // the network file or a sample, until the sites have measured
	AppliedRates  Rates = "applied"  // a changed network file, which stands until the measured rates drift
	MeasuredRates Rates = "measured" // the sites' statistics
)

// Donor is a task of the base that hands state to a unit of a fragment.
type Donor struct {
	Heir int    `json:"heir"`
	Unit int    `json:"unit"` // of the base
	Site string `json:"site"`
	// Task is its index at that site. If the heir is split by key, that is of shard 0, and each shard inherits from its like.
	Task  int   `json:"task"`
	Share Share `json:"share"`
}

// A Share is what one home gets of a donor's state. It is stored apart, so that the rest does not cross the WAN.
type Share string

// The shares.
const (
	NoShare Share = "" // the heir reads the donor's bequest
	// MovedKeys is the state of the keys whose home moves to the heir's site.
	MovedKeys Share = "keys"
	// NoKeys only says whether the donor has stopped, and when a combined unit reports.
	NoKeys Share = "none"
)

// GivesShares reports whether a task of the base at a site has a share for some home.
func (p *Plan) GivesShares(site string) bool {
	return slices.ContainsFunc(p.Fragments, func(f Fragment) bool {
		return slices.ContainsFunc(f.Donors, func(d Donor) bool { return d.Site == site && d.Share != NoShare })
	})
}

// SharePartition returns the partition that has the shares for a site, in the topic of each that gives some.
func (p *Plan) SharePartition(site string) int32 {
	return int32(p.SiteIndex(site))
}

// Resolve returns a time of a plan, given the plan's cutover.
func Resolve(time, cutover int64) int64 {
	if time == AtCutover {
		return cutover
	}
	return time
}
