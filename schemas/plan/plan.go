// Package plan is the data that the optimizer makes and sites run: rules,
// the fragments that hold them, and the channels between those.
package plan

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/analysis/safezone"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
)

// Plan is one immutable version of a deployment.
type Plan struct {
	Version    int         `json:"version"`
	Base       int         `json:"base"`   // the version that it takes over from; 0 for the first
	Reason     string      `json:"reason"` // why it was made
	Queries    []Query     `json:"queries"`
	Network    Query       `json:"network"`  // with no name, a full mesh
	Strategy   Strategy    `json:"strategy"` // empty unless one is forced
	Timezone   string      `json:"timezone"`
	Shards     int         `json:"shards"`
	Control    string      `json:"control"` // the site with the plans and the detections
	Sites      []Site      `json:"sites"`
	Statements []Statement `json:"statements"` // by rank
	Estimate   Estimate    `json:"estimate"`
	Baseline   Baseline    `json:"baseline"`
	Fragments  []Fragment  `json:"fragments"` // each before those that it feeds
	Channels   []Channel   `json:"channels"`
	Pulls      []Pulling   `json:"pulls"`
	Domains    []Domain    `json:"domains"`
	// CorrectWithin is for how many milliseconds its tasks can correct the past. The plans of the first release have 0.
	CorrectWithin int64 `json:"correct_within"`
	// Residency is the policy that it was made under. Each site checks the plan against its own too.
	Residency  residency.Policy `json:"residency"`
	Traces     []Trace          `json:"traces"`
	Succession `json:"succession"`
}

// Estimate is the bytes that should cross the WAN in a second of event time.
type Estimate struct {
	Bytes float64 `json:"bytes"`
	// Of those, so many are for the detections with their lanes, and so many for the sites' statuses.
	Detections float64 `json:"detections"`
	Statuses   float64 `json:"statuses"`
	Central    float64 `json:"central"` // the Baseline, at the rates that were planned for
	Sampled    int64   `json:"sampled"` // the events that it was measured on; with none, it rests on assumptions
}

// Baseline is what the strategy central sends in its cheapest case, a replay: each event that arises away from a centre,
// whole, in large blocks. The plans of the first release have none.
type Baseline struct {
	Centre string      `json:"centre"`
	Sizes  []EventSize `json:"sizes"`
}

// EventSize is the bytes of an input event in the Baseline.
type EventSize struct {
	Type     string  `json:"type"`
	Bytes    float64 `json:"bytes"`
	Measured bool    `json:"measured"` // on a sample, and not assumed
}

// Query is a file of rules, or of the network.
type Query struct {
	Name string `json:"name"`
	Text []byte `json:"text"`
}

// Site is a place where events arise.
type Site struct {
	Name  string   `json:"name"`
	Types []string `json:"types"` // the types, with their subtypes, that it admits; empty admits all
	// Brokers let the other sites reach it before their configuration names it.
	Brokers []string `json:"brokers"`
	// Its events count from Since. If it Leaves, they count only until the cutover, and it runs only its source.
	Since  int64 `json:"since"`
	Leaves bool  `json:"leaves"`
}

// Whole returns the name of the site that this is, or is a part of.
func (s *Site) Whole() string { return part.Site(s.Name) }

// Strategy says what crosses the WAN for a statement.
type Strategy string

// The strategies.
const (
	Local     Strategy = "local"     // detections only
	Push      Strategy = "push"      // the needed fields of the events that pass its filters
	Pull      Strategy = "pull"      // rare triggers, and the events of their keys and times
	Monitor   Strategy = "monitor"   // keys that leave their safe zone, and the events of those that may pass a threshold
	Home      Strategy = "home"      // a claim for each key, and the events that arise away from their key's home
	Combine   Strategy = "combine"   // the same, and once in each period the rows that each home would report
	Replicate Strategy = "replicate" // the events that change its tables, to a copy at each site
	Central   Strategy = "central"   // every event, whole
)

// HasHomes reports whether a statement with the strategy runs at the homes of its keys.
func (s Strategy) HasHomes() bool { return s == Home || s == Combine }

// Statement says where a rule runs, and why.
type Statement struct {
	Name        string   `json:"name"`
	Identity    int64    `json:"identity"`
	Unit        int      `json:"unit"`
	Strategy    Strategy `json:"strategy"`
	Coordinator string   `json:"coordinator"` // empty if it runs wherever its events arise
	Reason      string   `json:"reason"`
	// Alternatives say why each other strategy that sends less, or might, was not chosen.
	Alternatives []Alternative `json:"alternatives"`
	Bytes        float64       `json:"bytes"`   // a second, for its events alone and as if it shared none
	Cost         float64       `json:"cost"`    // those bytes times milliseconds of latency
	Latency      int64         `json:"latency"` // milliseconds from the lateness to a detection, at most
	// Born is the time since which the statement has seen events, in this version or earlier ones. It may be AtCutover.
	Born int64 `json:"born"`
	// From is the time from which this version gives it events. It is AtCutover unless its state is built from the logs.
	From int64 `json:"from"`
	// Observed is what its pull last sent, as a part of what a push would have. It is 0 if that was never measured.
	Observed float64  `json:"observed"`
	Locality Locality `json:"locality"`
	// Partial says until when its rows may lack the events of a lost site. Read it through PartialUntil.
	Partial int64 `json:"partial"`
}

// Locality is what homes have last sent for a statement, as parts of the events that pass its filters. It is zero if that was never measured.
type Locality struct {
	Claims float64 `json:"claims"`
	Away   float64 `json:"away"` // from their key's home
}

// Alternative is a strategy that was not chosen.
type Alternative struct {
	Strategy Strategy `json:"strategy"`
	Reason   string   `json:"reason"`
}

// Kind says what a fragment does with its input.
type Kind string

// The kinds.
const (
	Source     Kind = "source"     // decodes the site's log and runs stateless units
	Gather     Kind = "gather"     // runs stateless units on whole events from some sources, or all
	Rekey      Kind = "rekey"      // merges some channels from other sites, and deals their cargo to shards
	Collector  Kind = "collector"  // merges what the shards of a pull send to other sites, or what all copies of a unit must get
	Rules      Kind = "rules"      // runs stateful units, and stateless ones on what those insert
	Resolver   Kind = "resolver"   // turns triggers and violations into pull requests
	History    Kind = "history"    // the time machine: answers requests from the site's past and live events
	Evaluator  Kind = "evaluator"  // runs pulled units, and stateless ones on what those insert
	Directory  Kind = "directory"  // gives keys their homes
	Dispatcher Kind = "dispatcher" // sends a source's events to the homes of their keys
	Delivery   Kind = "delivery"   // copies detections to their topic
)

// Fragment is a part of the work, placed at a site.
type Fragment struct {
	Name  string `json:"name"` // tells it from the others at its site
	Kind  Kind   `json:"kind"`
	Site  string `json:"site"`
	Stage int    `json:"stage"`
	// Serves names the site that a fragment works for, if that is another. A time machine serves a coordinator.
	// Rules, a dispatcher and a delivery serve a site that has gone, and whose work they have taken over.
	Serves string  `json:"serves"`
	Shards int     `json:"shards"`
	Units  []int   `json:"units"`
	Donors []Donor `json:"donors"`
	// Witnesses are the tasks of the base that ran a unit which is rebuilt here, or other copies of it.
	// They hand over no state, and only say whether the unit had stopped or had a gap.
	Witnesses   []Donor      `json:"witnesses"`
	Resumptions []Resumption `json:"resumptions"`
	// Resumes is the mark beyond which it publishes. That is AtCutover, unless it goes on from where
	// a dead fragment or a stopped unit had got to.
	Resumes int64 `json:"resumes"`
}

// Channel carries marks, and its Cargo, from one fragment to a later one.
type Channel struct {
	From int `json:"from"`
	To   int `json:"to"`
	// MarkMillis, if not zero, takes the place of the mark interval for statements with a latency bound.
	MarkMillis int64 `json:"mark_millis"`
	// Readers are the units that it is for. Their filters and keys choose the events; with none, all are sent.
	Readers []int   `json:"readers"`
	Routes  []Route `json:"routes"`
}

// Pulling is how a unit is pulled or monitored.
type Pulling struct {
	Unit int `json:"unit"`
	// Triggers are places in locality.Filters. Each of their events pulls its key from Before until After it.
	Triggers []int `json:"triggers"`
	Before   int64 `json:"before"`
	After    int64 `json:"after"`
	// A monitored unit has Shares instead of Triggers. They are the safe zone of each of the plan's sites.
	Shares []safezone.Zone `json:"shares"`
	Routes []Route         `json:"routes"` // of the replies
	// Distinct is set if the sites count each distinct value once. In the first release they counted events.
	Distinct bool `json:"distinct"`
	// Split and Alibis are set if it is pulled with the Split, and the Alibi, of its locality.Trigger.
	Split  bool `json:"split"`
	Alibis bool `json:"alibis"`
}

// Route is an event type on a channel, and the fields that travel.
type Route struct {
	Type      string   `json:"type"`
	Fields    []string `json:"fields"`
	RowSchema string   `json:"row_schema"`
}

var format = wire.NewFormat[Plan]("plan")

// Encode returns the plan's record.
func (p *Plan) Encode() []byte { return format.Append(nil, p) }

// Decode reads a plan's record, and checks that its parts fit together.
func Decode(record []byte) (*Plan, error) {
	p, err := format.Decode(record)
	if err != nil {
		return nil, err
	}
	err = p.check()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrDamaged, err)
	}
	return p, nil
}

func (p *Plan) check() error {
	if p.Version < 1 || p.Base < 0 || p.Base >= p.Version || p.Site(p.Control) == nil {
		return errors.New("the plan has no version or no control site")
	}
	for i, f := range p.Fragments {
		known := slices.Contains([]Kind{Source, Gather, Rekey, Collector, Rules, Resolver, History, Evaluator, Directory, Dispatcher, Delivery}, f.Kind)
		if !known || p.Site(f.Site) == nil || f.Shards < 1 || f.Shards > ir.MaxShards {
			return fmt.Errorf("fragment %d is not valid", i)
		}
	}
	for i, c := range p.Channels {
		leadsForward := 0 <= c.From && c.From < c.To && c.To < len(p.Fragments)
		inOrder := i == 0 || p.Channels[i-1].To <= c.To
		if !leadsForward || !inOrder {
			return fmt.Errorf("channel %d is out of order, or does not lead to a later fragment", i)
		}
		if p.pairs(&c) && p.Fragments[c.From].Shards != p.Fragments[c.To].Shards {
			return fmt.Errorf("the ends of channel %d have different numbers of shards", i)
		}
	}
	for _, pull := range p.Pulls {
		if pull.Shares != nil && len(pull.Shares) != len(p.Sites) {
			return errors.New("its shares are not those of its sites")
		}
	}
	return p.checkDomains()
}

// Parts returns the number of parts that a site is split into.
func (p *Plan) Parts(site string) (parts int) {
	for _, s := range p.Sites {
		if s.Whole() == site {
			parts++
		}
	}
	return parts
}

// SiteIndex returns the named site's place in Sites, or -1.
func (p *Plan) SiteIndex(name string) int {
	return slices.IndexFunc(p.Sites, func(s Site) bool { return s.Name == name })
}

// Site returns the named site, or nil.
func (p *Plan) Site(name string) *Site {
	i := p.SiteIndex(name)
	if i < 0 {
		return nil
	}
	return &p.Sites[i]
}

// Sources returns the queries as the compiler takes them.
func (p *Plan) Sources() []diag.Source { return sourcesOf(p.Queries) }

func sourcesOf(queries []Query) []diag.Source {
	sources := make([]diag.Source, len(queries))
	for i, query := range queries {
		sources[i] = query.Source()
	}
	return sources
}

// Source returns the file as a compiler or parser takes it.
func (q Query) Source() diag.Source { return diag.Source{Name: q.Name, Text: string(q.Text)} }
