package engine

import (
	"slices"

	"insitu/internal/base/ir"
)

// mustReadLate reports whether `output all` or `output last` has to hold events instead of rows.
//
// Esper computes the rows at their release if the query has no groups or aggregates, or has an
// order by. Holding events can take far more room, so it is done only where a row could tell.
func (s *selector) mustReadLate() bool {
	if s.Output.Mode != ir.OutputAll && s.Output.Mode != ir.OutputLast {
		return false
	}
	if s.Aggregated() && s.OrderBy == nil {
		return false
	}
	return slices.ContainsFunc(s.readOnArrival(), func(e *ir.Expr) bool {
		return e.HasOp(ir.OpNow, ir.OpVariable, ir.OpSubquery, ir.OpExists, ir.OpTableRow, ir.OpTableRows, ir.OpPrev, ir.OpPrevAll)
	})
}

// readOnArrival lists what keepRows evaluates.
func (s *selector) readOnArrival() []*ir.Expr {
	exprs := slices.Clone(s.GroupBy)
	for _, a := range s.Aggregates {
		exprs = append(exprs, a.Arg, a.Filter)
	}
	oneRowPerGroup := s.perGroup && (s.GroupBy != nil || s.Output.Mode == ir.OutputLast)
	if oneRowPerGroup && !s.wantsLeft {
		return exprs // that row is always computed at the release
	}
	for _, key := range s.OrderBy {
		exprs = append(exprs, key.Expr)
	}
	exprs = append(exprs, s.Having, s.Project.Whole)
	return append(exprs, s.Project.Columns...)
}

// holdForLater keeps as much of a change as the release will need.
func (l *limiter) holdForLater(p place, c *change) {
	s := l.selector
	if s.OrderBy != nil {
		l.holdChange(p, c)
		return
	}
	// Without an order, a row must pass having both now and at its release.
	passing := change{s.filter(p, s.having, c.in, new([]row), false), s.filter(p, s.having, c.out, new([]row), true)}
	if l.Mode == ir.OutputLast {
		var before change
		l.takeChanges(p, func(_ place, held *change) { before = *held })
		passing = change{lastOf(before.in, passing.in), lastOf(before.out, passing.out)}
	}
	l.holdChange(p, &passing)
}

// lastOf returns the last tuple of two lists, if they have any.
func lastOf(earlier, later tuples) tuples {
	if later.len() == 0 {
		return earlier
	}
	return tuples{later.at(later.len() - 1), later.width}
}
