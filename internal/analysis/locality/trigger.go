package locality

import (
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Trigger is some filters of a statement such that each of its rows holds an event that passes one.
// Given the events of that event's key from Before it until After it, the statement gives exactly those rows.
type Trigger struct {
	Filters       []int // places in the statement's Filters
	Before, After int64 // milliseconds
	// Split is the statement, or a copy of it with keys that hold only for a pull.
	Split *ir.Statement
	Alibi *Alibi // may be nil
}

// A cover is a set of filters such that each match has an event that passes one of them.
type cover struct {
	filters []*ir.Filter
	rate    float64
	after   int64 // the longest time from such an event to the match
	// first is set if that event is the first of its match.
	first bool
}

var noCover = cover{rate: math.Inf(1)}

func cheaper(a, b cover) cover {
	if b.rate < a.rate {
		return b
	}
	return a
}

func either(a, b cover) cover {
	return cover{slices.Concat(a.filters, b.filters), a.rate + b.rate, max(a.after, b.after), a.first && b.first}
}

// A search looks for the rarest cover.
type search struct {
	places map[*ir.Filter]int
	narrow []*ir.Filter
	rate   func(filter int) float64
}

func newSearch(s *ir.Statement, rate func(filter int) float64) *search {
	x := &search{places: map[*ir.Filter]int{}, narrow: narrowFilters(s), rate: rate}
	for i, f := range append(s.Filters(), x.narrow...) {
		x.places[f] = i
	}
	return x
}

func anyRate(int) float64 { return 1 }

// AnyTrigger is FindTrigger for a caller that needs only the Split and the Alibi, or the length of a span.
func AnyTrigger(s *ir.Statement) (*Trigger, *Obstacle) { return FindTrigger(s, anyRate) }

func (x *search) of(f *ir.Filter, after int64) cover {
	return cover{filters: []*ir.Filter{f}, rate: x.rate(x.places[f]), after: after}
}

// opening returns the cover of a filter whose events begin a match.
func (x *search) opening(f *ir.Filter, after int64) cover {
	c := x.of(f, after)
	c.first = true
	return c
}

// FindTrigger returns the trigger with the lowest sum of its filters' rates, which must be finite.
func FindTrigger(s *ir.Statement, rate func(filter int) float64) (*Trigger, *Obstacle) {
	obstacle := standsAlone(s)
	if obstacle != nil {
		return nil, obstacle
	}
	x := newSearch(s, rate)
	best, reach, obstacle := x.statement(s)
	if obstacle != nil {
		return nil, obstacle
	}
	lookBack, obstacle := subqueryReach(s)
	if obstacle != nil {
		return nil, obstacle
	}
	if best.first {
		reach = 0
	}
	// A subquery looks back from any moment of a match, so the two horizons add.
	t := &Trigger{Before: add(reach, lookBack), After: best.after, Split: splitByArrival(s)}
	t.Alibi = findAlibi(t.Split)
	for _, f := range best.filters {
		t.Filters = append(t.Filters, x.places[f])
	}
	t.Filters = slices.Compact(slices.Sorted(slices.Values(t.Filters)))
	return t, nil
}

// statement returns the rarest cover of a statement's rows, and the longest time between two events of a row.
func (x *search) statement(s *ir.Statement) (best cover, reach int64, obstacle *Obstacle) {
	switch {
	case s.Agent != nil:
		return x.agent(s)
	case hasRecognize(s):
		return x.recognize(s)
	case s.Select.Aggregated() || s.LooksBack():
		return x.judged(s)
	case len(s.Streams) > 1:
		return x.join(s.Streams)
	case s.Streams[0].Pattern != nil && s.Streams[0].Windows == nil:
		return x.pattern(s.Streams[0].Pattern.Root)
	case s.Streams[0].Pattern != nil:
		return noCover, 0, &Obstacle{"it keeps its matches in a window", "move the window to a second rule that reads this one"}
	case s.Streams[0].Windows == nil && len(s.Subqueries) > 0:
		return x.of(s.Streams[0].Filter, 0), 0, nil
	}
	return noCover, 0, &Obstacle{"it reads one stream, so each of its events would be a trigger", ""}
}

func subqueryReach(s *ir.Statement) (reach int64, _ *Obstacle) {
	for _, subquery := range s.Subqueries {
		period, obstacle := sliding(subquery.Stream)
		if obstacle != nil {
			return 0, obstacle
		}
		if subquery.Select.GroupBy != nil || !subquery.Select.Forgets() {
			return 0, &Obstacle{"a subquery has groups or aggregates that depend on events which have left", ""}
		}
		// Only a subquery in another's filter looks back from an earlier moment.
		if subquery.Stream.Filter.Where.HasOp(ir.OpSubquery, ir.OpExists) || len(s.Streams) > 1 {
			return 0, &Obstacle{"it has a subquery in a join, or in another subquery's filter", ""}
		}
		reach = max(reach, period)
	}
	return reach, nil
}

// join takes the rarest of the streams that have an event in every row.
func (x *search) join(streams []*ir.Stream) (best cover, reach int64, _ *Obstacle) {
	var outer ir.JoinKind
	for _, stream := range streams {
		outer |= stream.Join
	}
	kept := 0 // the stream that an outer join has in every row
	switch {
	case outer == ir.RightJoin && len(streams) == 2:
		kept = 1
	case outer&ir.RightJoin != 0:
		return noCover, 0, &Obstacle{"a full outer join, or a right one of more than two streams, has rows that lack any one stream", ""}
	}
	best = noCover
	for i, stream := range streams {
		period, obstacle := sliding(stream)
		keepsNothing := stream.Unidirectional && stream.Filter != nil && stream.Windows == nil
		if obstacle != nil && !keepsNothing {
			return noCover, 0, obstacle
		}
		reach = max(reach, period)
		if i == kept || outer == ir.InnerJoin {
			best = cheaper(best, x.of(stream.Filter, period))
		}
	}
	return best, reach, nil
}

// agent accepts windows that are independent of one another.
func (x *search) agent(s *ir.Statement) (best cover, reach int64, _ *Obstacle) {
	obstacle := independentWindows(s)
	if obstacle != nil {
		return noCover, 0, obstacle
	}
	a := s.Agent
	lifetime := a.Spans[0].Lifetime
	best = cover{first: true}
	for _, initiator := range a.Spans[0].Initiators {
		best = either(best, x.opening(initiator.Filter, lifetime))
	}
	if a.Kind == ir.AgentAll || a.Kind == ir.AgentSequence { // each row has every operand
		for _, operand := range a.Operands {
			best = cheaper(best, x.of(operand.Filter, lifetime))
		}
	}
	return best, lifetime, nil
}

func independentWindows(s *ir.Statement) *Obstacle {
	a := s.Agent
	if len(a.Spans) != 1 || a.NeedsStart() || a.Period > 0 {
		return &Obstacle{"its windows are not opened by events alone", "give it one temporal context whose initiators are events"}
	}
	spans := a.Spans[0]
	endsAtFixedTime := slices.ContainsFunc(spans.Terminators, func(t *ir.Terminator) bool { return t.Filter == nil })
	opensOnlySome := slices.ContainsFunc(spans.Initiators, func(i *ir.Initiator) bool { return !i.Adds })
	endsOnlySome := slices.ContainsFunc(spans.Terminators, func(t *ir.Terminator) bool { return t.Ends != ir.EndEach })
	switch {
	case spans.Lifetime <= 0 || endsAtFixedTime:
		return &Obstacle{"its windows have no fixed longest life", "end them with a RelativeTime terminator, and no AbsoluteTime"}
	case opensOnlySome || endsOnlySome:
		return &Obstacle{"whether a window opens or closes depends on the one before, and so on all history", "use the initiatorPolicy Add and the terminatorPolicy Each"}
	case terminatorsCompete(spans.Terminators):
		return &Obstacle{"which of its terminators applies to an event depends on the other open windows, and so on all history", "give each event type one terminator"}
	case len(a.Global) > 0 && len(s.Keys[a.Operands[0].Filter.Schema]) != len(a.Global):
		return &Obstacle{"some of its events lack a key, and so reach every key", "list all its event types in each segmentation"}
	}
	return nil
}

// terminatorsCompete reports whether an event can reach a later terminator because no open window met the condition of an earlier one.
func terminatorsCompete(terminators []*ir.Terminator) bool {
	for i, first := range terminators {
		reachesFirst := func(exact *event.Schema) bool { return exact.Is(first.Filter.Schema) }
		for _, later := range terminators[i+1:] {
			if first.When != nil && slices.ContainsFunc(later.Filter.Schema.Family(), reachesFirst) {
				return true
			}
		}
	}
	return false
}
