package format1

import (
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/exact"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// A tally is a query that aggregates one filter's events over a time or a length window. For each event it stored the
// number of its group, and only the fields that are read after that has been decided. The numbers become verdicts.
type tally struct {
	*ir.Select
	schema *event.Schema
	window ir.WindowKind
	names  []string
	// keyName is a field that was not stored, since the group's key gives it. It may be empty.
	keyName string
}

// planTally returns nil unless the statement was run as a tally.
func (r *reader) planTally() *tally {
	s, q := r.statement, r.statement.Select
	if !hasShapeOfTally(s) {
		return nil
	}
	isStream := func(e *ir.Expr) bool { return e.Op == ir.OpStream }
	var use fieldUse
	for _, a := range q.Aggregates {
		use.note(a.Arg, isStream)
		use.note(a.Filter, isStream)
	}
	aggregated := slices.Clone(use.names)
	for _, e := range append([]*ir.Expr{q.Having, q.Project.Whole}, q.Project.Columns...) {
		use.note(e, isStream)
	}
	for _, key := range q.OrderBy {
		use.note(key.Expr, isStream)
	}
	if use.whole {
		return nil
	}
	t := &tally{Select: q, schema: s.Streams[0].Filter.Schema, window: s.Streams[0].Windows.List[0].Kind}
	if isText(q.GroupBy) && q.GroupBy[0].Op == ir.OpField && isStream(q.GroupBy[0].Args[0]) {
		key := q.GroupBy[0]
		if name := key.Args[0].Type.Schema.Fields[key.Index].Name; !slices.Contains(aggregated, name) {
			t.keyName = name
		}
	}
	t.names = slices.DeleteFunc(use.names, func(name string) bool { return name == t.keyName })
	return t
}

func hasShapeOfTally(s *ir.Statement) bool {
	q := s.Select
	if q == nil || len(s.Streams) != 1 || len(s.Subqueries) > 0 || s.Triggered || s.Iterable || !slides(s.Streams[0]) {
		return false
	}
	if !q.Aggregated() || q.Output != nil || q.IntoTable != nil || s.LooksBack() {
		return false
	}
	varies := func(e *ir.Expr) bool { return e.Changeable() || e.HasOp(ir.OpCall, ir.OpMod) }
	keepsEvents := func(a *ir.Aggregate) bool {
		return a.Ever || a.Kind >= ir.AggFirst || a.Kind != ir.AggCount && !a.Arg.Type.Kind.Numeric()
	}
	return !varies(q.Where) && !slices.ContainsFunc(q.GroupBy, varies) && !slices.ContainsFunc(q.Aggregates, keepsEvents)
}

func slides(stream *ir.Stream) bool {
	w := stream.Windows
	if stream.Filter == nil || stream.Store != nil || stream.Recognize != nil || stream.Unidirectional || w == nil {
		return false
	}
	return w.GroupBy == nil && len(w.List) == 1 && (w.List[0].Kind == ir.WindowTime || w.List[0].Kind == ir.WindowLength)
}

// The verdict of a row is rejected, or else the place of its group plus firstGroup.
const (
	rejected   = arena.Reserved - 1
	firstGroup = arena.Reserved
)

type tallyEntry struct {
	event *event.Event
	group *member // nil if the where clause has rejected it
}

func (r *reader) tally(t *tally) part {
	waiter := r.copyWaiter()
	limits := r.limits()
	expiry := r.timer()
	groups := list(r, func() member { return r.tallyGroup(t) })
	entries := list(r, func() tallyEntry { return r.tallyEntry(t, groups) })
	r.groups(t.Select, nil) // the selector's own, which stayed empty
	if r.keys != nil {
		// These have no key. They would leave a time window with no effect.
		entries = slices.DeleteFunc(entries, func(e tallyEntry) bool { return e.group == nil })
	}
	ownEntries := divide(r, entries, func(e tallyEntry) string { return r.keyWithin(e.group.key, t.GroupBy) })
	ownGroups := divide(r, groups, func(g member) string { return r.keyWithin(g.key, t.GroupBy) })
	return sequence(waiter, limits, func(w *writer) { t.write(w, ownEntries(w), ownGroups(w), expiry) })
}

func (t *tally) write(w *writer, entries []tallyEntry, groups []member, expiry timer) {
	events := make([]*event.Event, len(entries))
	for i, e := range entries {
		events[i] = e.event
	}
	w.slidingWindow(t.window, events, nil, expiry, false)
	w.family(groups)
	verdicts := map[string]int64{}
	for i, g := range groups {
		verdicts[g.key] = int64(firstGroup + i)
	}
	present(w)
	for _, e := range entries {
		if e.group == nil {
			w.ints(rejected)
		} else {
			w.ints(verdicts[e.group.key])
		}
	}
}

func (r *reader) tallyGroup(t *tally) member {
	key := r.text()
	parts := []part{r.copyInts(1), ints(noRow)}
	for _, a := range t.Aggregates {
		parts = append(parts, r.tallySum(a))
	}
	return member{key: key, state: sequence(parts...)}
}

// outgrown stands in place of the count of a sum that two doubles could not hold.
const outgrown = math.MinInt64

func (r *reader) tallySum(a *ir.Aggregate) part {
	switch {
	case a.Distinct || a.Kind > ir.AggAvg:
		return r.aggregate(a, nil)
	case a.Kind == ir.AggCount:
		return r.copyInts(1)
	case a.Type.Kind.Integral():
		return r.copyInts(2)
	}
	count := r.int()
	if count == outgrown {
		return r.moments(a)
	}
	var sum exact.Pair
	sum.Transfer(r.Codec)
	return sequence(ints(count), func(w *writer) { sum.Transfer(w.Codec) }, absent)
}

func (r *reader) tallyEntry(t *tally, groups []member) tallyEntry {
	// The number is twice that of the group, counted from one, plus one if the key is null.
	number := r.int()
	e := tallyEntry{event: r.packed(t.schema, t.names)}
	if number/2 == 0 {
		return e
	}
	e.group = &groups[number/2-1]
	if slot, hasKey := t.schema.Slot(t.keyName); hasKey && number%2 == 0 {
		e.event.Fields[slot] = event.String(e.group.key)
	}
	return e
}
