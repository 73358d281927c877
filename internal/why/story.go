package why

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
)

// A story gathers events and findings, until all are known and can be numbered.
type story struct {
	replay   *replay
	events   map[event.Stamp]*actor
	findings []*finding
	notes    []string
	said     map[string]bool
	// isCut is set if a replay could not keep all that the story rests on.
	isCut bool
}

// An actor is an event of a story. An input has no record until it is fetched.
type actor struct {
	Event
	isLoad bool           // and not one of first rows
	rows   []*engine.Fact // that it has written, and a rule has read
}

type finding struct {
	Finding
	stamps []event.Stamp
}

func newStory(r *replay) *story {
	return &story{replay: r, events: map[event.Stamp]*actor{}, said: map[string]bool{}}
}

func isTimer(stamp event.Stamp) bool {
	return stamp.Site == "" && stamp.Depth == 0 && stamp.Time != ir.BeforeStart
}

// actor returns the one with a stamp, and whether it is new.
func (s *story) actor(stamp event.Stamp) (a *actor, isNew bool) {
	if a = s.events[stamp]; a != nil {
		return a, false
	}
	a = &actor{Event: Event{Site: stamp.Site, Time: stamp.Time, Roles: []Role{}}}
	s.events[stamp] = a
	if d, ok := s.replay.derivedAt(stamp); ok {
		a.Type = d.row.Schema.Name
		a.DerivedBy = nameOf(d.by)
		a.Record = recordOf(d.row)
	}
	return a, true
}

// recordOf writes a row that has no id. It is nil if the row is too large.
func recordOf(row *event.Event) []byte {
	record, _ := eventjson.AppendUnstamped(nil, &ir.Detection{Type: row.Schema.Name, Row: row})
	return record
}

func (a *actor) play(by *ir.Statement, text string, written *diag.Excerpt) {
	isSame := func(r Role) bool { return r.Rule == nameOf(by) && r.Text == text }
	if !slices.ContainsFunc(a.Roles, isSame) {
		a.Roles = append(a.Roles, Role{nameOf(by), text, placeOf(written)})
	}
}

// find adds a finding. It returns nil if the story has it; but a rule may give the same row twice.
func (s *story) find(kind Kind, f *engine.Fact, written *diag.Excerpt, text string, stamps ...event.Stamp) *finding {
	key := fmt.Sprint(f.Statement.Rank, f.Time, text, stamps)
	if s.said[key] && kind != Fired {
		return nil
	}
	s.said[key] = true
	own := &finding{Finding{Kind: kind, Rule: nameOf(f.Statement), Time: &f.Time, Text: text}, stamps}
	if len(s.findings) < MostShown { // finding a line takes a pass over the file
		own.Place = placeOf(written)
	}
	s.findings = append(s.findings, own)
	return own
}

func (s *story) notef(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// tell adds what a row rests on, and what the derived events among that rest on.
func (s *story) tell(row derived) {
	type pending struct {
		grounds *engine.Grounds
		about   []event.Stamp
	}
	for queue := []pending{{row.grounds, nil}}; len(queue) > 0; queue = queue[1:] {
		facts, whole := queue[0].grounds.Facts()
		s.isCut = s.isCut || !whole
		counted := map[event.Stamp]bool{}
		for _, f := range facts {
			counted[f.Event] = counted[f.Event] || f.Kind == engine.Counted
		}
		for _, f := range facts {
			s.conclude(f, queue[0].about)
			if !s.cast(f, counted[f.Event]) || f.Event.Depth == 0 {
				continue
			}
			d, ok := s.replay.derivedAt(f.Event)
			s.isCut = s.isCut || !ok && f.Event.Time >= s.replay.from
			queue = append(queue, pending{d.grounds, []event.Stamp{f.Event}})
		}
	}
}

// cast gives a fact's event its role, and reports whether that event is new to the story.
func (s *story) cast(f *engine.Fact, isCounted bool) bool {
	hasEvent := f.Kind == engine.Took || f.Kind == engine.Counted || f.Kind == engine.Read && f.Row != nil
	if !hasEvent || isTimer(f.Event) {
		return false
	}
	a, isNew := s.actor(f.Event)
	switch {
	case f.Kind == engine.Read:
		a.play(f.Statement, "wrote the row of "+f.Store.Name+" that was read", f.Place)
		a.rows = append(a.rows, f)
	case f.Place.Text == "":
	case isCounted:
		a.play(f.Statement, "counted in "+quote(f.Place.Text), f.Place)
	case hasLeft(f):
		a.play(f.Statement, "has left "+quote(f.Place.Text), f.Place)
	default:
		a.play(f.Statement, "taken by "+quote(f.Place.Text), f.Place)
	}
	return isNew
}

// hasLeft is for an event that a row was computed from, but that its aggregates do not count.
func hasLeft(f *engine.Fact) bool {
	s := f.Statement
	isOwn := func(stream *ir.Stream) bool {
		return stream.Windows != nil && stream.Filter != nil && &stream.Filter.Written == f.Place
	}
	return s.Select != nil && len(s.Select.Aggregates) > 0 && slices.ContainsFunc(s.Streams, isOwn)
}

// conclude adds the findings that a fact of a row's grounds has. They are about a derived event, or about the detection.
func (s *story) conclude(f *engine.Fact, about []event.Stamp) {
	switch f.Kind {
	case engine.Tested, engine.Weighed:
		kind := Match
		if f.Kind == engine.Weighed {
			kind = Threshold
		}
		for _, v := range f.Verdicts {
			s.find(kind, f, &v.Condition.Written, verdictText(v), about...)
		}
	case engine.Read:
		s.find(Table, f, f.Place, datedText(f), append(slices.Clone(about), f.Event)...)
	case engine.Waited:
		s.find(Wait, f, f.Place, waitText(f), about...)
	case engine.Missed:
		s.find(Wait, f, f.Place, "from then on, no event came for "+quote(f.Place.Text), about...)
	}
}

// inputs returns the stamps of the events that no rule has derived, in order.
func (s *story) inputs() []event.Stamp {
	return slices.DeleteFunc(s.stamps(), func(stamp event.Stamp) bool { return stamp.Depth > 0 })
}

func (s *story) stamps() []event.Stamp {
	return slices.SortedFunc(maps.Keys(s.events), func(a, b event.Stamp) int { return a.Compare(&b) })
}

// fetch gives the input events their records.
func (s *story) fetch(ctx context.Context) error {
	missing := slices.DeleteFunc(s.inputs(), func(stamp event.Stamp) bool { return s.events[stamp].Record != nil || stamp.Time == ir.BeforeStart })
	if len(missing) == 0 {
		return nil
	}
	return s.replay.revisitSome(ctx, missing, func(ev *event.Event, data []byte) error {
		if a := s.events[ev.Stamp]; a != nil {
			a.describe(ev, data)
		}
		return nil
	})
}

func (a *actor) describe(ev *event.Event, data []byte) {
	a.Type = ev.Schema.Name
	a.isLoad = ev.Schema.IsLoad && ev.Stamp.Time != ir.BeforeStart
	if !ev.Schema.IsLoad {
		a.Record = eventjson.AppendLine(nil, data, ev.Stamp.Time)
	}
}

// explanation numbers the events. If there are too many, it shows the latest.
func (s *story) explanation(rule *ir.Statement) *Explanation {
	x := &Explanation{Rule: nameOf(rule), Place: placeOfRule(rule), Events: []*Event{}, Findings: []*Finding{}}
	x.IsFromStart = s.replay.from == event.MinTime
	for _, stamp := range s.stamps() {
		if a := s.events[stamp]; a.Record != nil {
			x.Events = append(x.Events, &a.Event)
		}
	}
	if extra := len(x.Events) - MostShown; extra > 0 {
		s.notef("only the latest %d of %d events are shown", MostShown, len(x.Events))
		x.Events = x.Events[extra:]
	}
	for i, ev := range x.Events {
		ev.Number = i + 1
	}
	if len(s.findings) > MostShown {
		s.notef("only %d of %d findings are shown", MostShown, len(s.findings))
	}
	for _, f := range s.findings[:min(len(s.findings), MostShown)] {
		f.Events = s.numbers(f.stamps)
		x.Findings = append(x.Findings, &f.Finding)
	}
	x.sortFindings()
	x.Notes = append([]string{}, s.notes...)
	return x
}

func (s *story) numbers(stamps []event.Stamp) []int {
	numbers := []int{}
	for _, stamp := range stamps {
		if a := s.events[stamp]; a != nil && a.Number > 0 {
			numbers = append(numbers, a.Number)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
