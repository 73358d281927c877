package locality

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Watch is a condition on sums over a key's window that holds whenever the statement gives a row for that key.
// It does not hold for an empty window.
type Watch struct {
	Filter *ir.Filter // passes exactly the events that are aggregated
	Window int64      // milliseconds
	// Batch windows lie on a grid through Reference, and are looked at only as they end.
	Batch     bool
	Reference int64

	Measures []*ir.Expr // numbers of one event; null leaves the event out
	// Distinct are the places of the measures that are values of any kind. Each value in a site's window counts as 1.
	Distinct  []int
	Bounds    []Bound
	Condition *Condition
}

// Bound is crossed if a window's sum of the terms is above Limit, which is not negative.
// With Spread, it is crossed if the standard deviation of the only term reaches Limit.
type Bound struct {
	Terms []Term
	Limit float64
	Kind  BoundKind
	// Inclusive is set if a sum that only reaches Limit must cross it too.
	Inclusive bool
}

// Term is a measure times a factor.
type Term struct {
	Measure int
	Factor  float64
}

// BoundKind says how a bound's terms are summed.
type BoundKind uint8

// The kinds.
const (
	Whole     BoundKind = iota // whole numbers, so nothing is rounded
	Real                       // the statement rounds, so the sum must err upwards
	Magnitude                  // absolute values, which guard against an overflow
	Spread
)

// Condition is a bound, or all or any of its parts. A nil condition may always hold.
type Condition struct {
	Bound int // if there are no Parts
	Parts []*Condition
	All   bool
}

// Holds evaluates the condition, given which bounds are crossed.
func (c *Condition) Holds(crossed func(bound int) bool) bool {
	switch {
	case c.Parts == nil:
		return crossed(c.Bound)
	case c.All:
		return !slices.ContainsFunc(c.Parts, func(part *Condition) bool { return !part.Holds(crossed) })
	}
	return slices.ContainsFunc(c.Parts, func(part *Condition) bool { return part.Holds(crossed) })
}

// Uses reports whether the condition depends on a bound.
func (c *Condition) Uses(bound int) bool {
	if c.Parts == nil {
		return c.Bound == bound
	}
	return slices.ContainsFunc(c.Parts, func(part *Condition) bool { return part.Uses(bound) })
}

// maxBounds is the most bounds that a gatekeeper follows for one statement.
const maxBounds = 64

// FindWatch returns the watch of an aggregate with a threshold.
func FindWatch(s *ir.Statement) (*Watch, *Obstacle) {
	obstacle := standsAlone(s)
	if obstacle != nil {
		return nil, obstacle
	}
	q := s.Select
	switch {
	case s.Agent != nil && s.Agent.Kind == ir.AgentTotal:
		return nil, &Obstacle{"an Aggregate agent's totals depend on when its windows opened", "declare the function as a GM agent"}
	case q == nil || len(q.Aggregates) == 0:
		return nil, &Obstacle{"it has no aggregate", ""}
	case len(s.Streams) > 1 || s.Streams[0].Filter == nil || len(s.Subqueries) > 0:
		return nil, &Obstacle{"it aggregates a join, a pattern or a subquery", ""}
	case q.Having == nil:
		return nil, &Obstacle{"it has no threshold, so each event gives a row", "add one, as in having count(*) > 100"}
	}
	w := &Watch{}
	for _, step := range []func(*ir.Statement) *Obstacle{ignoresPlaces, w.findWindow, checkGroups, w.findFilter, w.findCondition} {
		obstacle := step(s)
		if obstacle != nil {
			return nil, obstacle
		}
	}
	return w, nil
}

func (w *Watch) findWindow(s *ir.Statement) *Obstacle {
	q, windows := s.Select, s.Streams[0].Windows
	window := windows.ByClock()
	switch {
	case window == nil && windows != nil && windows.IsPlain() && windows.List[0].Kind == ir.WindowTimeBatch:
		return &Obstacle{"its batches are timed from the first event of any key, or report when empty", "anchor them, as in #time_batch(1 hour, 0L)"}
	case window == nil || longest(window.Period) == unbounded:
		return errWindow
	case !q.Forgets():
		return &Obstacle{"an aggregate remembers events that have left the window", "use first, last or count without ever"}
	}
	w.Window = max(1, longest(window.Period))
	w.Batch = window.Kind == ir.WindowTimeBatch
	if !w.Batch {
		return nil
	}
	reference, fixed := number(window.Reference)
	w.Reference = reference.Long()
	if !fixed || len(s.Context) > 0 {
		return &Obstacle{"its batches belong to a context, or have no fixed reference point", "use group by, and #time_batch(1 hour, 0L)"}
	}
	if reportsLeaving(q) {
		return &Obstacle{"it reports the rows that leave with a batch", "select istream only"}
	}
	return nil
}

// checkGroups requires that a group is exactly a key: a sum over several groups says nothing of each.
func checkGroups(s *ir.Statement) *Obstacle {
	stream := s.Streams[0]
	groups := slices.Concat(s.Select.GroupBy, stream.Windows.GroupBy)
	if !allAmong(groups, s.Keys[stream.Filter.Schema]) {
		return &Obstacle{"its groups cannot be run apart", "group by fields of the event, and move order by, limit and distinct to a second rule"}
	}
	return nil
}

func (w *Watch) findFilter(s *ir.Statement) *Obstacle {
	filter := s.Streams[0].Filter
	conditions := slices.Concat(filter.Where.Conjuncts(), s.Select.Where.Conjuncts())
	conditions = slices.DeleteFunc(conditions, func(e *ir.Expr) bool { return findsPartition(e, s.Keys[filter.Schema]) })
	w.Filter = &ir.Filter{Schema: filter.Schema, Where: ir.And(conditions...)}
	inputs := []*ir.Expr{w.Filter.Where}
	for _, a := range s.Select.Aggregates {
		inputs = append(inputs, a.Arg, a.Filter)
	}
	if slices.ContainsFunc(inputs, func(e *ir.Expr) bool { return e != nil && !e.OfEventAlone(0) }) {
		return &Obstacle{"what an event adds to its aggregates depends on more than the event", "use only fields and constants in filters and aggregates"}
	}
	return nil
}

// findsPartition reports whether a condition only compares an event's key with that of a context's partition.
func findsPartition(e *ir.Expr, keys []*ir.Expr) bool {
	if e.Op != ir.OpIs || e.Args[1].Op != ir.OpContext {
		return false
	}
	key := e.Args[1].Index - ir.SlotFirstKey
	return key >= 0 && key < len(keys) && ir.Same(e.Args[0], keys[key])
}

func (w *Watch) findCondition(s *ir.Statement) *Obstacle {
	t := &translator{Watch: w, aggregates: s.Select.Aggregates}
	w.Condition = t.condition(s.Select.Having, false)
	switch {
	case w.Condition == nil:
		return &Obstacle{
			"its having clause is not one that quiet sites can rule out: it may hold for an empty window, or has another form",
			"require a count, sum, min, max, avg, ratio of sums or stddev to pass a constant, as in count(*) > 100",
		}
	case len(w.Bounds) > maxBounds:
		return &Obstacle{"its having clause has too many thresholds", "split it into several rules"}
	}
	return nil
}

// measure returns the place of a measure in Measures, and adds it if it is new.
// The measure is value for the events that meet the condition. A nil value counts them.
func (w *Watch) measure(condition, value *ir.Expr) int {
	return w.place(onlyIf(condition, value), false)
}

// place returns that of a measure, and adds it if it is new.
func (w *Watch) place(measure *ir.Expr, distinct bool) int {
	for i, known := range w.Measures {
		if ir.Same(measure, known) && slices.Contains(w.Distinct, i) == distinct {
			return i
		}
	}
	if distinct {
		w.Distinct = append(w.Distinct, len(w.Measures))
	}
	w.Measures = append(w.Measures, measure)
	return len(w.Measures) - 1
}

// CountRepeats has each repeat of a value count again, as the first release's gatekeepers did.
func (w *Watch) CountRepeats() {
	for _, place := range w.Distinct {
		w.Measures[place] = onlyIf(notNull(w.Measures[place]), nil)
	}
	w.Distinct = nil
}

// onlyIf gives a value if a condition holds, and otherwise null. A nil condition holds, and a nil value is 1.
func onlyIf(condition, value *ir.Expr) *ir.Expr {
	if value == nil {
		value = ir.Const(event.LongType, event.Long(1))
	}
	if condition == nil {
		return value
	}
	return ir.New(ir.OpCase, value.Type, condition, value, ir.Const(event.NullType, event.Null))
}

func notNull(e *ir.Expr) *ir.Expr {
	isNull := ir.New(ir.OpIs, event.BoolType, e, ir.Const(event.NullType, event.Null))
	return ir.New(ir.OpNot, event.BoolType, isNull)
}
