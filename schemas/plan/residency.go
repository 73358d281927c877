package plan

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/analysis/lineage"
	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
)

// A Trace says that the values of a field which must stay can be found in another place too.
// State outlives the rules that wrote it, so each version has the traces of its base.
type Trace struct {
	Of residency.Field `json:"of"`
	In residency.Field `json:"in"` // a field of a stream or a store, a variable, or InDetections
}

// InDetections is the place of a Trace that the version's own detections can have.
const InDetections residency.Field = "@detections"

// An Audit holds a plan against a policy.
type Audit struct {
	Transits []Transit
	Policy   residency.Policy

	own, base *survey
	marked    map[marking]lineage.Origins
}

type marking struct {
	lineage *lineage.Lineage
	field   residency.Field
}

// Audit finds all that can cross between the plan's sites. The base is nil for a first version, or to leave its state out.
// Consumers are the sites that read the detections.
func (b *Bound) Audit(policy residency.Policy, base *Bound, consumers []string) *Audit {
	a := &Audit{Policy: policy, own: newSurvey(b), marked: map[marking]lineage.Origins{}}
	if base != nil {
		a.base = newSurvey(base)
	}
	a.Transits = a.own.transits(a.base, consumers)
	return a
}

// Audit is Bound.Audit for plans whose rules are not compiled.
func (p *Plan) Audit(policy residency.Policy, base *Plan, consumers []string, plugins *ir.Plugins) (*Audit, error) {
	bound, err := p.Bind(plugins)
	var boundBase *Bound
	if err == nil && base != nil {
		boundBase, err = base.Bind(plugins)
	}
	if err != nil {
		return nil, err
	}
	return bound.Audit(policy, boundBase, consumers), nil
}

// holdersOf returns those that have the values of a policy's field, in the plan's lineage or in the base's.
func (a *Audit) holdersOf(field residency.Field, l *lineage.Lineage) lineage.Origins {
	key := marking{l, field}
	if _, known := a.marked[key]; known {
		return a.marked[key]
	}
	var places []residency.Field
	if l == a.own.lineage {
		places = a.inherited(field)
	} else {
		places = a.base.placesOf(field)
	}
	holders := l.Named(field)
	for _, place := range places {
		holders = holders.With(l.Named(place))
	}
	a.marked[key] = holders
	return holders
}

func (p *Plan) placesOf(field residency.Field) (places []residency.Field) {
	for _, trace := range p.Traces {
		if trace.Of == field && trace.In != InDetections {
			places = append(places, trace.In)
		}
	}
	return places
}

// inherited returns the places in which the base, or any version before it, can have left a field's values.
func (a *Audit) inherited(field residency.Field) []residency.Field {
	if a.base == nil {
		return a.own.placesOf(field)
	}
	var places []residency.Field
	holders := a.holdersOf(field, a.base.lineage)
	for _, h := range a.base.lineage.Holders {
		isWritten := h.Variable != nil || !h.Schema.Input || a.base.Program.Writers[h.Schema.ID] != nil
		if isWritten && a.base.lineage.Held(h).Meets(holders) && a.own.lineage.Named(h.Name()) != nil {
			places = append(places, h.Name())
		}
	}
	return places
}

// Reveals reports whether a value can be made from a field.
func (a *Audit) Reveals(v *Value, field residency.Field) bool {
	return v.Origins == nil || v.Origins.Meets(a.holdersOf(field, v.Lineage))
}

// Traces returns those that the plan must have.
func (a *Audit) Traces() (traces []Trace) {
	published := a.own.published(a.own.Program.Units)
	for _, stay := range a.Policy.Stays {
		places := a.inherited(stay.Field)
		if slices.ContainsFunc(published, func(v Value) bool { return a.Reveals(&v, stay.Field) }) {
			places = append(places, InDetections)
		}
		for _, place := range places {
			if trace := (Trace{stay.Field, place}); !slices.Contains(traces, trace) {
				traces = append(traces, trace)
			}
		}
	}
	return traces
}

// A Breach is a transit that a stay forbids.
type Breach struct {
	Transit
	Stay *residency.Stay
}

// Breaches returns them all.
func (a *Audit) Breaches() (breaches []Breach) {
	for _, c := range a.Transits {
		for i := range a.Policy.Stays {
			stay := &a.Policy.Stays[i]
			if stay.Forbids(c.From, c.To) && a.Reveals(&c.Value, stay.Field) {
				breaches = append(breaches, Breach{c, stay})
			}
		}
	}
	return breaches
}

// ErrBreach is wrapped by the error of a plan that does not comply.
var ErrBreach = errors.New("residency")

// Check is a site's verdict. It also refuses a plan that hides a trace, on which the next version would rely.
func (a *Audit) Check() error {
	if breaches := a.Breaches(); breaches != nil {
		return fmt.Errorf("%w: in version %d, %s", ErrBreach, a.own.Version, &breaches[0])
	}
	for _, trace := range a.Traces() {
		isItsOwn := slices.ContainsFunc(a.own.Residency.Stays, func(s residency.Stay) bool { return s.Field == trace.Of })
		isNeeded := isItsOwn || trace.In != InDetections && !a.revealsAnyway(trace)
		if isNeeded && !slices.Contains(a.own.Traces, trace) {
			return fmt.Errorf("%w: version %d does not say that %s can hold values of %s", ErrBreach, a.own.Version, trace.In, trace.Of)
		}
	}
	return nil
}

// revealsAnyway reports whether the plan's own rules put the values in a trace's place.
func (a *Audit) revealsAnyway(trace Trace) bool {
	l := a.own.lineage
	return !slices.ContainsFunc(l.Named(trace.In), func(place int) bool { return !l.Held(l.Holders[place]).Meets(l.Named(trace.Of)) })
}

// StayOfTask returns one that keeps a fragment's state, or its lanes, from being read at a site; or nil.
func (a *Audit) StayOfTask(fragment int, reader string) *residency.Stay {
	kept := a.own.keptIn(fragment)
	for i, stay := range a.Policy.Stays {
		reveals := func(v Value) bool { return a.Reveals(&v, stay.Field) }
		if stay.Forbids(a.own.Fragments[fragment].Site, reader) && slices.ContainsFunc(kept, reveals) {
			return &a.Policy.Stays[i]
		}
	}
	return nil
}

// StayOfDetections returns one that keeps the version's detections from being read at a site, or nil.
func (p *Plan) StayOfDetections(reader string) *residency.Stay {
	for i, stay := range p.Residency.Stays {
		if stay.Forbids(p.Control, reader) && slices.Contains(p.Traces, Trace{stay.Field, InDetections}) {
			return &p.Residency.Stays[i]
		}
	}
	return nil
}

func (b *Breach) String() string {
	rule := "the plan"
	if len(b.Units) > 0 {
		rule = Face(b.Units[0]).Name
	}
	return b.By(rule)
}

// By describes the breach as that of some sender.
func (b *Breach) By(sender string) string {
	return fmt.Sprintf("%s would send %s from %s to %s, %s, but %s", sender, b.Name, b.From, b.To, b.Cargo.Purpose(), b.Stay)
}

// Purpose says why a value travels as this cargo.
func (c Cargo) Purpose() string {
	switch c {
	case Reports:
		return "to report a trigger"
	case Requests:
		return "as the key of a pull"
	case Replies:
		return "in answer to a pull"
	case Claims:
		return "to claim a home"
	case Referrals:
		return "to name a key's home"
	case Dispatches:
		return "in events that arise away from home"
	case Detections:
		return "in detections"
	case Consumed:
		return "in the detections that consumers read"
	case HandedOver:
		return "in state that is handed over"
	}
	return "in events"
}

// Face returns the statement by which people know a unit: the first that publishes, or else the first.
func Face(unit *ir.Unit) *ir.Statement {
	return unit.Statements[max(0, slices.IndexFunc(unit.Statements, func(s *ir.Statement) bool { return s.Published }))]
}
