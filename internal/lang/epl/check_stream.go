package epl

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/base/ir"
)

// maxStreams is the widest join.
const maxStreams = 32

// fromClause lowers the streams, and returns the scope in which they are visible.
func (s scope) fromClause(syntax []*streamSyntax) (scope, []*ir.Stream) {
	if len(syntax) > maxStreams {
		fail(syntax[maxStreams].pos, "a join may have at most %d streams", maxStreams)
	}
	var streams []*ir.Stream
	inner := s
	inner.streams = nil
	for i, one := range syntax {
		named := s.stream(one)
		if named.name == "" || slices.ContainsFunc(inner.streams, func(other streamName) bool { return other.name == named.name }) {
			if one.alias.given() {
				fail(one.alias.pos, "two streams are named %s", named.name)
			}
			named.name = fmt.Sprint("stream_", i)
		}
		named.column = cmp.Or(one.alias.text, fmt.Sprint("stream_", i))
		inner.streams = append(inner.streams, named)
		named.stream.On = inner.in("the on clause").condition(one.on)
		if one.join != ir.InnerJoin && slices.ContainsFunc(named.stream.On.Conjuncts(), func(e *ir.Expr) bool { return !e.EquatesFields() }) {
			fail(one.on.pos, "the on clause of an outer join can only equate fields, as in a.x = b.x and a.y = b.y; put the rest in where")
		}
		streams = append(streams, named.stream)
	}
	// Esper finds partners for these joins by hash alone, so there a null key has one.
	if slices.ContainsFunc(streams, func(stream *ir.Stream) bool { return stream.Join != ir.InnerJoin || stream.Unidirectional }) {
		for _, stream := range streams {
			stream.NullKeysMatch = true
		}
	}
	return inner, streams
}

// checkJoin fails unless each stream keeps the rows that the others need.
func checkJoin(streams []*ir.Stream, syntax []*streamSyntax) {
	directed, isWithinEvent := 0, joinsWithinEvent(streams)
	for i, stream := range streams {
		stream.Passing = isWithinEvent && !stream.Unidirectional
		if stream.Store != nil && stream.Contained != nil && len(streams) > 1 && !stream.Unidirectional {
			fail(syntax[i].pos, "in a join, the events inside those of a named window must be unidirectional")
		}
		if stream.Store != nil && !stream.Store.IsTable() && len(streams) > 1 && stream.Filter.Where.Changeable() {
			unsupported(syntax[i].pos, "in a join, a filter on a named window that reads a variable or a subquery")
		}
		if !stream.Unidirectional {
			continue
		}
		switch directed++; {
		case stream.Store != nil && stream.Store.IsTable():
			fail(syntax[i].pos, "a table cannot be unidirectional: it sends no events")
		case len(streams) == 1:
			fail(syntax[i].pos, "unidirectional needs a join")
		case stream.Windows != nil:
			fail(syntax[i].pos, "a unidirectional stream cannot have a data window")
		case directed > 1:
			unsupported(syntax[i].pos, "more than one unidirectional stream")
		}
	}
	isTable := func(stream *ir.Stream) bool { return stream.Store != nil && stream.Store.IsTable() }
	live := slices.DeleteFunc(slices.Clone(streams), isTable)
	for i, stream := range streams {
		if len(streams) == 1 || isWithinEvent || stream.Windows != nil || stream.Store != nil || stream.Unidirectional {
			continue
		}
		if len(live) == 1 {
			stream.Unidirectional = true // only tables are joined, and they never drive a join
		} else if directed == 0 {
			fail(syntax[i].pos, "each stream of a join needs a data window, such as #lastevent or #time(1 min), unless one is unidirectional")
		}
	}
}

func (s scope) stream(syntax *streamSyntax) streamName {
	stream := &ir.Stream{Unidirectional: syntax.unidirectional, Join: syntax.join}
	named := streamName{name: syntax.alias.text}
	switch {
	case syntax.pattern != nil:
		stream.Pattern = s.pattern(syntax.pattern)
		stream.Schema = stream.Pattern.Schema
	case s.stores[syntax.filter.text] != nil:
		stream.Store = s.store(syntax.filter.name)
		s.checkViewsOfStore(stream.Store, syntax)
		fallthrough
	default:
		if !syntax.alias.given() {
			named.name = syntax.filter.text
		}
		stream.Filter = s.filter(syntax.filter, named.name)
		stream.Schema = stream.Filter.Schema
		s.openEvents(stream, syntax.filter.contained, named.name)
	}
	named.schema = stream.Schema
	stream.Windows = s.windows(syntax.windows, named)
	if stream.Windows != nil && stream.Windows.Summary != nil {
		stream.Schema = stream.Windows.Summary.Row.Schema
		named.schema = stream.Schema
	}
	named.stream = stream
	return named
}

// checkViewsOfStore allows only a statistics view, and only on a named window.
func (s scope) checkViewsOfStore(store *ir.Store, syntax *streamSyntax) {
	for _, view := range syntax.windows.views {
		simple := s.viewName(view)
		if _, isSummary := summaryForms[simple]; !isSummary && simple != "groupwin" && simple != "merge" || store.IsTable() {
			fail(view.pos, "a table or a named window cannot have a data window on top")
		}
		if s.insideSubquery || s.transient || syntax.filter.contained != nil {
			unsupported(view.pos, "in this place, a statistics view on a named window")
		}
	}
}

// openEvents has a stream give the events inside its own, if it selects any.
func (s scope) openEvents(stream *ir.Stream, levels []containedSyntax, alias string) {
	selection := s.contained(levels, streamName{name: alias, schema: stream.Schema})
	if selection.Events == nil {
		return
	}
	stream.Contained = &selection
	stream.Schema = selection.Events.Type.Elem.Schema
	if stream.Store == nil {
		stream.Contained.Filter, stream.Filter = stream.Filter, nil
	}
}

// filter lowers a filter, and ties it to the partition of the enclosing contexts.
func (s scope) filter(syntax *filterSyntax, alias string) *ir.Filter {
	filter := &ir.Filter{Schema: s.eventType(syntax.name), Written: syntax.written}
	s.uses[filter.Schema.Name] = true
	inside := s.over(streamName{name: alias, schema: filter.Schema}, "a filter")
	conditions := s.partitionConditions(filter.Schema)
	for _, condition := range syntax.conditions {
		conditions = append(conditions, inside.condition(condition))
	}
	filter.Where = ir.And(conditions...)
	return filter
}
