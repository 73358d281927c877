// Package plan is the data that the optimizer makes and sites run: rules,
// the fragments that hold them, and the channels between those.
package plan

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/engine"
	"insitu/internal/lang/diag"
	"insitu/internal/wire"
)

// Plan is one immutable version of a deployment.
type Plan struct {
	Version    int         `json:"version"`
	Queries    []Query     `json:"queries"`
	Timezone   string      `json:"timezone"`
	Shards     int         `json:"shards"`
	Control    string      `json:"control"` // the site with the plans and the detections
	Sites      []Site      `json:"sites"`
	Statements []Statement `json:"statements"` // by rank
	Fragments  []Fragment  `json:"fragments"`  // each before those that it feeds
	Channels   []Channel   `json:"channels"`
}

// Query is a file of rules.
type Query struct {
	Name string `json:"name"`
	Text []byte `json:"text"`
}

// Site is a place where events arise.
type Site struct {
	Name  string   `json:"name"`
	Types []string `json:"types"` // the types, with their subtypes, that it admits; empty admits all
}

// Strategy says what crosses the WAN for a statement.
type Strategy string

// The strategies.
const (
	Local   Strategy = "local"   // detections only
	Push    Strategy = "push"    // the needed fields of the events that pass its filters
	Central Strategy = "central" // every event, whole
)

// Statement says where a rule runs, and why.
type Statement struct {
	Name        string   `json:"name"`
	Identity    int64    `json:"identity"`
	Unit        int      `json:"unit"`
	Strategy    Strategy `json:"strategy"`
	Coordinator string   `json:"coordinator"` // empty if it runs wherever its events arise
	Reason      string   `json:"reason"`
	Cost        float64  `json:"cost"` // events a second times milliseconds of latency, before filters
}

// Kind says what a fragment does with its input.
type Kind string

// The kinds.
const (
	Source   Kind = "source"   // decodes the site's log and runs stateless units
	Gather   Kind = "gather"   // runs stateless units on whole events from all sources
	Rekey    Kind = "rekey"    // merges channels and deals their events to shards
	Rules    Kind = "rules"    // runs stateful units, and stateless ones on what those insert
	Delivery Kind = "delivery" // copies detections to their topic
)

// Fragment is a part of the work, placed at a site.
type Fragment struct {
	Kind   Kind   `json:"kind"`
	Site   string `json:"site"`
	Stage  int    `json:"stage"`
	Shards int    `json:"shards"`
	Units  []int  `json:"units"`
}

// Name tells the fragment from the others at its site.
func (f *Fragment) Name() string {
	if f.Kind == Rekey || f.Kind == Rules {
		return fmt.Sprintf("%s%d", f.Kind, f.Stage)
	}
	return string(f.Kind)
}

// Channel carries marks from one fragment to a later one, with the events of
// its routes or, into the delivery, detections.
type Channel struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Readers are the units whose filters and keys choose the events. With none, all are sent.
	Readers []int   `json:"readers"`
	Routes  []Route `json:"routes"`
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
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrDamaged, err)
	}
	return p, nil
}

func (p *Plan) check() error {
	if p.Version < 1 || p.Site(p.Control) == nil {
		return errors.New("the plan has no version or no control site")
	}
	for i, f := range p.Fragments {
		known := slices.Contains([]Kind{Source, Gather, Rekey, Rules, Delivery}, f.Kind)
		if !known || p.Site(f.Site) == nil || f.Shards < 1 || f.Shards > engine.MaxShards {
			return fmt.Errorf("fragment %d is not valid", i)
		}
	}
	for i, c := range p.Channels {
		if c.From < 0 || c.From >= c.To || c.To >= len(p.Fragments) {
			return fmt.Errorf("channel %d does not lead to a later fragment", i)
		}
	}
	return nil
}

// Site returns the named site, or nil.
func (p *Plan) Site(name string) *Site {
	if i := slices.IndexFunc(p.Sites, func(s Site) bool { return s.Name == name }); i >= 0 {
		return &p.Sites[i]
	}
	return nil
}

// Sources returns the queries as the compiler takes them.
func (p *Plan) Sources() []diag.Source {
	sources := make([]diag.Source, len(p.Queries))
	for i, query := range p.Queries {
		sources[i] = diag.Source{Name: query.Name, Text: string(query.Text)}
	}
	return sources
}
