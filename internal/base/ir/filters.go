package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// Filters lists the statement's filters on arriving events, in the order of Walk.
func (s *Statement) Filters() []*Filter {
	var filters []*Filter
	s.Walk(Visitor{Filter: func(f *Filter) { filters = append(filters, f) }})
	return filters
}

// SourceFilters returns, for each of Filters, what can be tested where an event
// arises. An event that passes none of them has no effect on the statement's rows.
func (s *Statement) SourceFilters() []*Filter {
	filters, early := s.Filters(), s.whereMayComeFirst()
	for i, f := range filters {
		conditions := slices.DeleteFunc(f.Where.Conjuncts(), func(e *Expr) bool { return !e.OfEventAlone(0) })
		if stream := slices.IndexFunc(s.Streams, func(stream *Stream) bool { return stream.Filter == f }); early && stream >= 0 {
			for _, e := range s.Select.Where.Conjuncts() {
				if e.OfStream(stream) {
					conditions = append(conditions, e.Of(StreamRef(0, f.Schema)))
				}
			}
		}
		filters[i] = &Filter{Schema: f.Schema, Where: And(conditions...)}
	}
	return filters
}

// FilteredFields returns the slots of a type that the SourceFilters of some statements read.
func FilteredFields(readers []*Statement, schema *event.Schema) []int {
	tests := &Statement{}
	for _, s := range readers {
		for _, f := range s.SourceFilters() {
			tests.Streams = append(tests.Streams, &Stream{Schema: f.Schema, Filter: f})
		}
	}
	return NeededFields([]*Statement{tests}, schema)
}

// whereMayComeFirst reports whether an event that the where clause rejects affects no other event's stay or row.
func (s *Statement) whereMayComeFirst() bool {
	if s.Select == nil || s.Select.Output != nil || s.Triggered || s.Drops || s.Iterable || len(s.Context) > 0 || s.LooksBack() {
		return false
	}
	return !slices.ContainsFunc(s.Streams, func(stream *Stream) bool {
		return stream.Filter == nil || stream.Store != nil || stream.Recognize != nil || stream.Unidirectional || stream.Join != InnerJoin ||
			stream.Windows != nil && (stream.Windows.GroupBy != nil || stream.Windows.ByClock() == nil)
	})
}

// ByClock returns the only window, if an event's stay in it depends on nothing but the event's time.
func (w *Windows) ByClock() *Window {
	if w == nil || len(w.List) != 1 || !w.IsPlain() {
		return nil
	}
	only := w.List[0]
	if only.Kind == WindowTime || only.Kind == WindowTimeBatch && only.Reference != nil && !only.ForceUpdate && !only.StartEager {
		return only
	}
	return nil
}

// IsPlain reports whether the windows give their own events, forget none in silence, and have periods of a fixed length.
func (w *Windows) IsPlain() bool {
	return w.Summary == nil && w.Reclaim == nil && !slices.ContainsFunc(w.List, func(one *Window) bool { return one.Period.HasMonths() })
}

// WatchedVariables lists those that the conditions of some windows, which may be nil, read.
func (w *Windows) WatchedVariables() (variables []*Variable) {
	for i := 0; w != nil && i < len(w.List); i++ {
		w.List[i].Condition.EachVariable(func(variable *Variable) { variables = append(variables, variable) })
	}
	return variables
}

// AllStreams lists the statement's own streams, and then those of its subqueries.
func (s *Statement) AllStreams() []*Stream {
	streams := slices.Clone(s.Streams)
	for _, subquery := range s.Subqueries {
		streams = append(streams, subquery.Stream)
	}
	return streams
}

// ContainedEvents lists the arrays of the events that the statement takes out of others.
func (s *Statement) ContainedEvents() (arrays []*Expr) {
	note := func(events *Expr) {
		if events != nil {
			arrays = append(arrays, events)
		}
	}
	notePattern := func(p *Pattern) {
		if p != nil {
			p.Root.Walk(func(n *PatternNode) { note(n.Contained) })
		}
	}
	for _, stream := range s.AllStreams() {
		notePattern(stream.Pattern)
		if stream.Contained != nil {
			note(stream.Contained.Events)
		}
	}
	for _, branch := range s.Branches {
		note(branch.Contained)
	}
	return arrays
}

// LooksBack reports whether the statement reads earlier events by their place, through prev or prior.
func (s *Statement) LooksBack() bool {
	found := slices.ContainsFunc(s.Streams, func(stream *Stream) bool { return stream.Priors > 0 })
	s.Walk(Visitor{Expr: func(e *Expr) { found = found || e.HasOp(OpPrev, OpPrevAll) }})
	return found
}
