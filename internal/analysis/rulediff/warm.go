package rulediff

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
)

// A statement is warmed in one of three ways:
//
//   - It is carried: it goes on with the state of its earlier self, as a kept statement does.
//   - It is replayed: it runs, unpublished, from before the cutover. That needs a horizon, since a
//     deployment starts it before the cutover is known, and so at another time than one engine does.
//   - It is filled: its latest events are set aside, and at the cutover those of its span go into its windows.

// Lacks says why there are not so many milliseconds of history, or nothing if there are.
type Lacks func(depth int64) string

// A warmer decides, in the order of the units, how each statement is warmed.
type warmer struct {
	*Change
	lacks                 Lacks
	horizons, oldHorizons []int64
	pasts                 map[*event.Schema]streamPast
}

// streamPast says whether a stream's earlier events can be made again.
type streamPast struct {
	depth    int64  // of the history that its writers need
	obstacle string // why they cannot
}

// Warm has each changed or added statement that keeps state warmed, or says why it is not. With a nil lacks, all history is there.
func (c *Change) Warm(lacks Lacks) {
	if lacks == nil {
		lacks = func(int64) string { return "" }
	}
	w := &warmer{Change: c, lacks: lacks, horizons: Horizons(c.New), oldHorizons: Horizons(c.Old), pasts: map[*event.Schema]streamPast{}}
	for _, u := range c.New.Units {
		past := w.pastOf(u.Inputs)
		past.depth += max(0, w.horizons[u.ID])
		if w.horizons[u.ID] == NoHorizon {
			past.obstacle = "it reads a statement whose state can depend on events of any age"
			w.note(u.Outputs, past) // first, since in a cycle it reads these itself
		}
		for _, s := range u.Statements {
			if !w.warm(s) {
				past.obstacle = cmp.Or(past.obstacle, fmt.Sprintf("it reads %s, which starts empty", s.Name))
			}
		}
		w.note(u.Outputs, past)
	}
}

func (w *warmer) pastOf(inputs []*event.Schema) (past streamPast) {
	for _, input := range inputs {
		past = past.and(w.pasts[input])
	}
	return past
}

func (w *warmer) note(outputs []*event.Schema, past streamPast) {
	for _, output := range outputs {
		w.pasts[output] = w.pasts[output].and(past)
	}
}

func (p streamPast) and(other streamPast) streamPast {
	return streamPast{max(p.depth, other.depth), cmp.Or(p.obstacle, other.obstacle)}
}

// warm reports false if the statement lacks state that it would have had.
func (w *warmer) warm(s *ir.Statement) bool {
	entry := &w.Statements[s.Rank]
	if entry.Fate == Reset && w.redeclaresWindow(s) {
		entry.Reason.NotWarmed = "it declares the named window " + s.Streams[0].Store.Name + " anew"
	}
	if entry.Fate == Kept || !ownsState(s) {
		return true
	}
	if w.mayCarry(s, s.FitsStateOf) && w.sameFeeders(s) {
		w.Carry(s)
		return true
	}
	depth, obstacle := w.history(s)
	switch {
	case obstacle == "":
		entry.Fate = Warmed
		w.Depths[s.Rank] = depth
		if w.horizons[s.Unit.ID] == NoHorizon {
			w.Spans[s.Rank], _ = locality.Span(s)
		}
	case w.horizons[s.Unit.ID] == NoHorizon && (w.mayCarry(s, s.FitsStateOf) || w.mayCarry(s, s.FitsBatchOf)):
		// It keeps what its old feeders and filters gave it. One with a horizon must not, since a plan may rebuild it from the new ones.
		w.Carry(s)
	default:
		entry.Reason.addObstacle(obstacle)
	}
	return entry.Fate == Warmed
}

// history returns how much history would warm a statement, or why none would.
func (w *warmer) history(s *ir.Statement) (depth int64, obstacle string) {
	past := w.pastOf(s.Inputs)
	reach := w.horizons[s.Unit.ID]
	if reach == NoHorizon {
		reach, _ = locality.Span(s)
	}
	onlyOutputKeepsState := s.Select != nil && s.Select.Output != nil && s.Streams[0].Windows == nil && !s.Select.Aggregated()
	switch {
	case hasMatches(s) && engine.CanStayOpen(s):
		return 0, "the old rules finish open matches and contexts, which would be reported twice"
	case hasMatches(s):
		return 0, "its matches and contexts can have begun with events of any age"
	case reach == 0 && onlyOutputKeepsState:
		return 0, "the intervals of its output clause depend on events of any age"
	case reach == 0 && w.horizons[s.Unit.ID] == NoHorizon:
		return 0, "its state can depend on events of any age"
	case w.regroups(s):
		return 0, "the old version reports the earlier events in its own batches"
	}
	depth = past.depth + reach
	return depth, cmp.Or(past.obstacle, w.lacks(depth))
}

func (c *Change) redeclaresWindow(s *ir.Statement) bool {
	if len(s.Streams) == 0 {
		return false
	}
	store := s.Streams[0].Store
	return store != nil && store.Owner == s && c.Stores[store.ID] == nil
}

// ownsState reports whether a statement keeps anything besides what it shares, which has its own fate.
func ownsState(s *ir.Statement) bool {
	if s.Agent != nil {
		return !s.KeepsNothing()
	}
	remembers := func(stream *ir.Stream) bool {
		return stream.Windows != nil || stream.Pattern != nil || stream.Recognize != nil || stream.Priors > 0
	}
	if len(s.Context) > 0 || s.Iterable || slices.ContainsFunc(s.AllStreams(), remembers) {
		return true
	}
	if slices.ContainsFunc(s.Subqueries, func(subquery *ir.Subquery) bool { return subquery.Stream.Store == nil }) {
		return true
	}
	if s.Select == nil || s.Triggered {
		return false
	}
	// A reader of a named window starts with the window's rows.
	return s.Select.Output != nil || s.Select.Aggregated() && (s.Streams[0].Store == nil || !s.Select.Forgets())
}

func hasMatches(s *ir.Statement) bool {
	return s.Agent != nil ||
		slices.ContainsFunc(s.Context, func(level *ir.ContextLevel) bool { return level.Kind == ir.ContextTemporal }) ||
		slices.ContainsFunc(s.Streams, func(stream *ir.Stream) bool { return stream.Pattern != nil || stream.Recognize != nil })
}

// Replays reports whether a statement is warmed by running from before the cutover.
func (c *Change) Replays(s *ir.Statement) bool {
	return c.Statements[s.Rank].Fate == Warmed && c.From[s.Rank] == nil && c.Spans[s.Rank] == 0
}

// WarmStarts is Starts for the units that are replayed, given the births of the old ones as for Births.
func (c *Change) WarmStarts(oldBirths []int64, at int64) []int64 {
	wanted := make([]bool, len(c.New.Units))
	for _, s := range c.New.Statements {
		wanted[s.Unit.ID] = c.Replays(s)
	}
	return Starts(c.New, wanted, c.Spans, c.Births(oldBirths, at), at)
}
