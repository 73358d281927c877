package ir

import "slices"

// NeedsWholeBatches reports whether a part of a batch could pass the having clause where all of it would not,
// as with `count(*) < 3` or `avg(v) > 3`.
func (s *Statement) NeedsWholeBatches() bool {
	return s.Select != nil && !s.Select.staysTrue(s.Select.Having)
}

// staysTrue reports whether further events leave a condition true. A sum is taken to grow.
func (q *Select) staysTrue(e *Expr) bool {
	if !e.HasOp(OpAggregate) {
		return true
	}
	switch e.Op {
	case OpAnd, OpOr:
		return !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !q.staysTrue(arg) })
	case OpGt, OpGe:
		return q.staysAbove(e.Args[0], e.Args[1])
	case OpLt, OpLe:
		return q.staysAbove(e.Args[1], e.Args[0])
	}
	return false
}

func (q *Select) staysAbove(high, low *Expr) bool {
	return q.isFixedOr(high, AggCount, AggSum, AggMax) && q.isFixedOr(low, AggMin)
}

// isFixedOr reports whether an expression reads no aggregate, or is one of these kinds.
func (q *Select) isFixedOr(e *Expr, kinds ...AggregateKind) bool {
	for e.Op == OpConvert {
		e = e.Args[0]
	}
	return !e.HasOp(OpAggregate) || e.Op == OpAggregate && slices.Contains(kinds, q.Aggregates[e.Index].Kind)
}

// FitsBatchOf is FitsStateOf for statements whose batch windows also have other filters.
// What the old filters let in then leaves with its batch.
func (s *Statement) FitsBatchOf(old *Statement) bool {
	if s.Select == nil || !s.Select.Forgets() {
		return false
	}
	return s.usage() == old.usage() && s.withoutBatchFilters().FitsStateOf(old.withoutBatchFilters())
}

func (s *Statement) withoutBatchFilters() *Statement {
	bare := *s
	bare.Streams = slices.Clone(s.Streams)
	for i, stream := range s.Streams {
		if stream.Filter == nil || stream.Store != nil || stream.Windows == nil || stream.Recognize != nil {
			continue
		}
		onlyBatch := stream.Windows.IsPlain() && len(stream.Windows.List) == 1 && stream.Windows.List[0].Kind.Batch()
		// A filter that reads anything but its event is part of the state.
		where := stream.Filter.Where
		if onlyBatch && !where.Changeable() && !where.HasOp(OpTag, OpContext) {
			unfiltered := *stream
			unfiltered.Filter = &Filter{Schema: stream.Filter.Schema}
			bare.Streams[i] = &unfiltered
		}
	}
	return &bare
}
