// Package why explains a detection, or why a rule has given none. It runs the rule again in a traced engine.
package why

import (
	"cmp"
	"context"
	"encoding/json"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/memory"
	"insitu/internal/run"
)

// MostShown is how many events an explanation lists, and how many findings.
const MostShown = 1000

// A Reader gives the lines with from <= time <= to in stamp order, after a clock line at which time starts.
// It ends with a line at to, unless the history ends before. If from is event.MinTime it gives the first rows of stores too.
type Reader func(ctx context.Context, from, to int64, visit run.Visitor) error

// History is some rules, and the events that they have run on.
type History struct {
	Program *ir.Program
	Read    Reader
	// Start is when time began. No line is before it, but for the first rows of stores.
	Start int64
	// Births, unless it is nil, has for each unit the time at which it began with no state, if that is after Start.
	Births []int64
	// Spans, unless it is nil, has for each statement how many milliseconds of earlier events it was filled with at that birth.
	Spans []int64
	// Present, if set, returns a unit's state of today as parcels for Wake, or nil if that cannot be had.
	Present    func(context.Context, *ir.Unit) [][]byte
	StateLimit int
	Memory     *memory.Budget // may be nil
}

// Explanation is an answer, as the console's API gives it.
type Explanation struct {
	Rule      string          `json:"rule"`
	Version   int             `json:"version,omitempty"`
	Place     *Place          `json:"place"`
	Detection json.RawMessage `json:"detection,omitempty"`
	Events    []*Event        `json:"events"` // in the order in which the rules saw them
	Findings  []*Finding      `json:"findings"`
	Notes     []string        `json:"notes"`

	// Lines are all the input events among them, those beyond MostShown too, and any clock lines that `run` needs with them.
	Lines [][]byte `json:"-"`
	// Suffices is set if the rules give the detection again over Lines alone.
	Suffices bool `json:"-"`
	// IsFromStart is set if the rule's state may stem from before the history.
	IsFromStart bool `json:"-"`
}

// Place is a part of a query file.
type Place struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
	Text   string `json:"text"`
}

// Event is an input event, or one that a rule has derived.
type Event struct {
	Number    int             `json:"number"` // from 1
	Site      string          `json:"site"`   // empty for what a timer has derived
	Time      int64           `json:"time"`
	Type      string          `json:"type"`
	Record    json.RawMessage `json:"record"`
	DerivedBy string          `json:"derived_by,omitempty"`
	Roles     []Role          `json:"roles"`
}

// Role is what an event was to a rule.
type Role struct {
	Rule  string `json:"rule"`
	Text  string `json:"text"`
	Place *Place `json:"place,omitempty"`
}

// Finding is one thing that a rule has done, or that has kept an event from it.
type Finding struct {
	Kind   Kind   `json:"kind"`
	Rule   string `json:"rule"`
	Time   *int64 `json:"time,omitempty"`
	Text   string `json:"text"`
	Place  *Place `json:"place,omitempty"`
	Events []int  `json:"events"` // their numbers
}

// Kind names a kind of finding.
type Kind string

// The kinds.
const (
	Threshold Kind = "threshold"
	Table     Kind = "table"
	Wait      Kind = "wait"
	Match     Kind = "match"
	Filter    Kind = "filter"
	Fired     Kind = "fired"
	Dead      Kind = "dead"
	Unknown   Kind = "unknown"
	Early     Kind = "early"
)

// placeOf returns nil for a part that a front end has made up.
func placeOf(written *diag.Excerpt) *Place {
	if written == nil || written.Source == nil {
		return nil
	}
	line, column := written.LineCol()
	return &Place{written.Source.Name, line, column, written.Text}
}

func placeOfRule(s *ir.Statement) *Place { return placeOf(&diag.Excerpt{Pos: s.Pos, Text: s.Written}) }

// nameOf returns the name by which users know a statement's rows. One that only has a number goes by the store that it writes.
func nameOf(s *ir.Statement) string {
	name := cmp.Or(s.Type, s.Name)
	if s.Published || name != s.NumberedName() {
		return name
	}
	switch q := s.Select; {
	case q != nil && q.IntoTable != nil:
		return q.IntoTable.Name
	case q != nil && q.Into != nil && q.Into.Store != nil:
		return q.Into.Store.Name
	case q == nil && len(s.Streams) > 1:
		return s.Streams[1].Store.Name
	}
	return name
}
