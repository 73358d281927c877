package format1

import (
	"insitu/internal/base/event"
	"insitu/internal/base/exact"
	"insitu/internal/base/ir"
)

func (r *reader) selector(shelves []*shelf) part {
	q := r.statement.Select
	groups := r.groups(q, shelves)
	verdicts := absent // whole events can be judged again
	if q.Output == nil {
		return sequence(groups, verdicts)
	}
	return sequence(groups, verdicts, r.limiter(q, shelves))
}

func (r *reader) groups(q *ir.Select, shelves []*shelf) part {
	writeSource := func(w *writer, from []*event.Event) { w.tuple(from, shelves) }
	groups := r.members(func(r *reader, group *member) {
		parts := []part{r.copyInts(1)}
		group.age = r.int()
		parts = append(parts, r.tuple(shelves))
		for _, a := range q.Aggregates {
			parts = append(parts, r.aggregate(a, writeSource))
		}
		group.state = sequence(parts...)
	})
	if !q.Aggregated() {
		return absent // it may have had keys that are now ignored
	}
	return r.family(groups, q.GroupBy)
}

func (r *reader) tuple(shelves []*shelf) part {
	events := r.events()
	return func(w *writer) { w.tuple(events, shelves) }
}

// A sourceWriter writes the tuple that a value has come from, by which the engine finds the value when that leaves.
type sourceWriter func(w *writer, from []*event.Event)

func (r *reader) aggregate(a *ir.Aggregate, writeSource sourceWriter) part {
	if !a.Distinct {
		return r.plainAggregate(a, writeSource)
	}
	copies := r.members(func(r *reader, value *member) { value.state = r.copyInts(1) })
	return sequence(func(w *writer) { w.family(copies) }, r.plainAggregate(a, writeSource))
}

func (r *reader) plainAggregate(a *ir.Aggregate, writeSource sourceWriter) part {
	switch a.Kind {
	case ir.AggCount:
		count := r.copyInts(1)
		r.int() // a sum that stayed zero
		return count
	case ir.AggSum, ir.AggAvg, ir.AggStddev:
		if a.Type.Kind.Integral() {
			return r.copyInts(2)
		}
		return r.moments(a)
	case ir.AggMin, ir.AggMax, ir.AggMedian, ir.AggAvedev:
		return r.copyValues()
	}
	return r.copyList(func() part {
		value := r.copyValue()
		from := r.events()
		order := r.copyValues()
		number := absent
		return sequence(value, func(w *writer) { writeSource(w, from) }, order, number)
	})
}

// moments moves as much of the sum as it can into a pair, which takes less room.
func (r *reader) moments(a *ir.Aggregate) part {
	count := r.int()
	var sum, squares exact.Sum
	sum.Transfer(r.Codec)
	squares.Transfer(r.Codec)
	var pair exact.Pair
	high, low := sum.Split()
	for _, x := range []float64{high, low} {
		if pair.Add(x) {
			sum.Add(x, -1)
		}
	}
	return func(w *writer) {
		w.ints(count)
		pair.Transfer(w.Codec)
		if w.Flag(a.Kind == ir.AggStddev || sum.Value() != 0) {
			sum.Transfer(w.Codec)
			squares.Transfer(w.Codec)
		}
	}
}

func (r *reader) limiter(q *ir.Select, shelves []*shelf) part {
	next := r.copyTimer()
	gridAndCounts := r.copyInts(1 + ir.CountLastOutput)
	lastAt := event.NoMark
	if v := r.value(); !v.IsNull() {
		lastAt = v.Long()
	}
	after := r.copyInts(3)
	changes := list(r, func() [2][]*event.Event { return [2][]*event.Event{r.events(), r.events()} })
	results := r.results()
	begun := r.copyInts(1)
	r.skipSize()
	groups := r.heldGroups(q, shelves)
	writeChanges := func(w *writer) {
		w.Len(2 * len(changes))
		for _, change := range changes {
			w.tuples(change[0], shelves)
			w.tuples(change[1], shelves)
		}
	}
	return sequence(next, gridAndCounts, ints(lastAt), after, begun, writeChanges, results, groups)
}

// results reads the entering rows that wait for their release, and the leaving ones.
func (r *reader) results() part {
	result := func() part {
		ev := r.event()
		check(ev != nil)
		return sequence(func(w *writer) { w.Event(&ev) }, r.copyValues())
	}
	return sequence(r.copyList(result), r.copyList(result))
}

func (r *reader) heldGroups(q *ir.Select, shelves []*shelf) part {
	groups := r.members(func(r *reader, group *member) {
		group.key = r.keyOfHeldGroup(q, group.key)
		group.age = r.int()
		sample := ints(noRow)
		if r.flag() {
			sample = r.tuple(shelves)
		}
		changed := r.copyInts(1)
		results := r.results()
		nextAndCounts := r.copyInts(3)
		group.state = sequence(sample, changed, results, nextAndCounts, absent)
	})
	if q.IgnoredKeys != nil {
		return absent
	}
	return func(w *writer) { w.family(groups) }
}

// keyOfHeldGroup returns the key that the query's own group has now.
func (r *reader) keyOfHeldGroup(q *ir.Select, key string) string {
	switch table := q.IntoTable; {
	case table != nil:
		hasTextKey := len(table.Key) == 1 && table.Schema.Fields[table.Key[0]].Type.Kind == event.KindString
		return joinKey(cutKey(key, false), hasTextKey)
	case r.statement.Fixes(q.GroupBy):
		return ""
	}
	return key
}
