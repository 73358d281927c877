package ir

import (
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
)

// Agent is a statement that looks for a pattern among its operands, in each
// window of each key, and derives events from what it finds. An evaluation in
// which an expression faults is lost.
//
// In Assertion and Derivations, a matched event is the stream of its operand,
// totals and arrays are tags, and the window's start and keys are the
// properties SlotStartTime and SlotFirstKey onwards, Global before Local.
type Agent struct {
	// A window is open while a span of every one of Spans is. With none, one window is always open.
	Spans []*Spans
	// A Period above zero turns each window into a series, each member of which lasts Duration.
	Period, Duration int64
	// Each key of Global has its own spans. Local divides each window into segments.
	Global, Local []*Segmentation

	Kind     AgentKind
	Operands []*Operand
	// Sightings are events that only show that their key exists, for an agent that reports on keys without operands.
	Sightings []*Filter
	Totals    []*Total // AgentTotal
	Trend     *Trend   // AgentTrend
	Assertion *Expr
	// Deferred evaluates when the window ends, not after each operand.
	Deferred bool
	// Single has a segment ignore all input after its first detection.
	Single      bool
	Derivations []*Derivation
}

// AgentKind names what an agent looks for.
type AgentKind uint8

// The kinds of agent.
const (
	AgentEach     AgentKind = iota // any one operand
	AgentAll                       // a different event for every operand
	AgentSequence                  // the same, in operand order
	AgentAbsence
	AgentTotal
	AgentTrend
)

// Operand is one input of an agent.
type Operand struct {
	Filter    *Filter
	Selection Selection
	// Consumes gives up the events of a detection.
	Consumes bool
}

// Selection says which waiting events of an operand are tried.
type Selection uint8

// The selections.
const (
	SelectOldest Selection = iota // until one matches
	SelectNewest                  // until one matches
	SelectOnlyNewest
	SelectEvery
)

// Total is a running sum, minimum, maximum or average, as a double.
type Total struct {
	Kind  AggregateKind
	Terms []*Expr // by operand, of stream 0; nil leaves the operand out
}

// Trend is a run in which each value compares by Op with Ratio times the one before.
type Trend struct {
	Values []*Expr // by operand, of stream 0
	Op     Op      // OpGt, OpLt or OpEq
	Ratio  float64
	Length int64 // the shortest run that is detected
}

// The first tags of an agent. OperandTag and TotalTag give the rest.
const (
	TagRunLength = iota
	TagRunEvents
	tagFirstOperand
)

// OperandTag returns the tag for the array of an operand's events in a total or a run.
func (a *Agent) OperandTag(operand int) int { return tagFirstOperand + operand }

// TotalTag returns the tag for a total.
func (a *Agent) TotalTag(total int) int { return tagFirstOperand + len(a.Operands) + total }

// Derivation inserts an event for each detection that meets When.
type Derivation struct {
	When    *Expr
	Project Projection
}

// Spans says when stretches of time begin and end. An event first ends spans, then begins one, then is an operand.
type Spans struct {
	AtStart bool
	// Of those that an event meets, only the first applies.
	Initiators  []*Initiator
	Terminators []*Terminator
	// A span also ends Lifetime after its start, if that is above zero.
	Lifetime       int64
	ExpiryDiscards bool
	Written        diag.Excerpt // the context's name
}

// Initiator begins a span at an event or, without a Filter, at a time.
type Initiator struct {
	Filter    *Filter
	At, Every int64 // an At before the start means the start; an Every of zero means once
	// Adds begins a span even while its key has one.
	Adds bool
}

// Terminator ends spans at an event or, without a Filter, at a time.
type Terminator struct {
	Filter *Filter
	When   *Expr // of the event as stream 0, and the span's initiator as stream 1
	At     int64
	Ends   Quantifier
	// Discards skips the deferred evaluation.
	Discards bool
}

// Quantifier chooses among the open spans of a key.
type Quantifier uint8

// The quantifiers.
const (
	EndOldest Quantifier = iota
	EndNewest
	EndEach
)

// MaxSegmentations is the most that an agent may have in Global, and in Local.
const MaxSegmentations = 16

// Segmentation is one part of a key. An event of a type that it lacks has every value there.
type Segmentation struct {
	Name string
	Keys []TypeKey
}

// TypeKey gives the events of a type, as stream 0, a string.
type TypeKey struct {
	Schema *event.Schema
	Expr   *Expr
}

// KeyOf returns the key of events of exactly this type, or nil.
func (s *Segmentation) KeyOf(exact *event.Schema) *Expr {
	if i := slices.IndexFunc(s.Keys, func(key TypeKey) bool { return exact.Is(key.Schema) }); i >= 0 {
		return s.Keys[i].Expr
	}
	return nil
}

// Reads reports whether the assertion or a derivation has a part that satisfies test.
func (a *Agent) Reads(test func(*Expr) bool) bool {
	return a.Assertion.Has(test) || slices.ContainsFunc(a.Derivations, func(d *Derivation) bool {
		return d.When.Has(test) || slices.ContainsFunc(d.Project.Columns, func(e *Expr) bool { return e.Has(test) })
	})
}

// Inputs returns the exact types of the events that the agent may react to.
func (a *Agent) Inputs() []*event.Schema {
	var types []*event.Schema
	Visitor{Filter: func(f *Filter) { types = append(types, f.Schema.Family()...) }}.agent(a)
	return SortedSet(types)
}

func (v Visitor) agent(a *Agent) {
	if a == nil {
		return
	}
	for _, spans := range a.Spans {
		for _, initiator := range spans.Initiators {
			if initiator.Filter != nil {
				v.filter(initiator.Filter)
			}
		}
		for _, terminator := range spans.Terminators {
			if v.exprs(terminator.When); terminator.Filter != nil {
				v.filter(terminator.Filter)
			}
		}
	}
	for _, segmentation := range slices.Concat(a.Global, a.Local) {
		for _, key := range segmentation.Keys {
			v.exprs(key.Expr)
		}
	}
	for _, operand := range a.Operands {
		v.filter(operand.Filter)
	}
	for _, filter := range a.Sightings {
		v.filter(filter)
	}
	for _, total := range a.Totals {
		v.exprs(total.Terms...)
	}
	if a.Trend != nil {
		v.exprs(a.Trend.Values...)
	}
	// The array of a run over several types does not say by its own type which events it holds.
	if a.Reads(func(e *Expr) bool { return e.Op == OpTag && e.Index == TagRunEvents }) {
		for i, operand := range a.Operands {
			v.exprs(StreamRef(i, operand.Filter.Schema))
		}
	}
	v.exprs(a.Assertion)
	for _, d := range a.Derivations {
		v.exprs(d.When)
		v.projection(d.Project)
		v.target(&Target{}, d.Project)
	}
}

func (a *Agent) stateless() bool { return a.Kind == AgentEach && len(a.Spans) == 0 }

// NeedsStart reports whether a span can begin without an event, and so for all keys.
func (a *Agent) NeedsStart() bool {
	return slices.ContainsFunc(a.Spans, func(spans *Spans) bool {
		return spans.AtStart || slices.ContainsFunc(spans.Initiators, func(i *Initiator) bool { return i.Filter == nil })
	})
}

// findKeys splits by the segmentations that every input has. Segments share the
// spans of their window, so Local ones serve only if there are no spans.
func (a *Agent) findKeys() map[*event.Schema][]*Expr {
	if a.NeedsStart() {
		return nil
	}
	segmentations, inputs := a.Global, a.Inputs()
	if len(a.Spans) == 0 {
		segmentations = a.Local
	}
	keys := map[*event.Schema][]*Expr{}
	for _, segmentation := range segmentations {
		if slices.ContainsFunc(inputs, func(exact *event.Schema) bool {
			key := segmentation.KeyOf(exact)
			return key == nil || !key.OfEventAlone(0)
		}) {
			continue
		}
		for _, exact := range inputs {
			keys[exact] = append(keys[exact], segmentation.KeyOf(exact))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return keys
}
