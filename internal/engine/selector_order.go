package engine

import (
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// release orders, thins and delivers rows.
func (s *selector) release(p place, entered, left []result) {
	if s.limit != nil || s.OrderBy != nil || s.Distinct {
		entered = s.arrange(p, entered)
		left = s.arrange(p, left)
	}
	s.statement.deliver(p, entered, left)
}

func (s *selector) arrange(p place, all []result) []result {
	if len(all) == 0 {
		return nil
	}
	first, end := s.bounds(p)
	if s.OrderBy != nil {
		top := ranking{order: &s.order, count: end, kept: all[:0]}
		for _, r := range all {
			if top.admits(r.order) {
				top.add(r)
			}
		}
		all = top.sorted()
	}
	all = all[min(first, len(all)):min(end, len(all))]
	if len(all) > 1 && s.Distinct {
		all = withoutRepeats(all, func(r result) string { return string(event.AppendKey(nil, event.Row(r.Event))) })
	}
	return all
}

// noLimit is more rows than there can be.
const noLimit = math.MaxInt32

// bounds returns the range of rows that the limit clause leaves.
func (s *selector) bounds(p place) (first, end int) {
	if s.limit == nil {
		return 0, noLimit
	}
	f := s.at(p, s.noRow, false)
	offset := min(max(s.offset.Long(f, 0), 0), noLimit)
	limit := s.limit.Long(f, -1)
	if limit < 0 {
		limit = noLimit
	}
	return int(offset), int(offset + min(limit, noLimit-offset))
}

// A ranking finds the rows that sort first. It sorts only when it has twice as many, and turns away what comes too late.
type ranking struct {
	order *order
	count int
	kept  []result
	isCut bool
}

func (r *ranking) admits(keys []event.Value) bool {
	return r.count > 0 && (!r.isCut || r.order.compare(keys, r.kept[r.count-1].order) < 0)
}

func (r *ranking) add(admitted result) {
	r.kept = append(r.kept, admitted)
	if len(r.kept)/2 == r.count {
		r.kept = r.sorted()
		r.isCut = true
	}
}

func (r *ranking) sorted() []result {
	slices.SortStableFunc(r.kept, func(a, b result) int { return r.order.compare(a.order, b.order) })
	return r.kept[:min(r.count, len(r.kept))]
}

// ranksEarly reports whether a row that the limit clause cuts off need not be built. It must if that could be a fault.
func ranksEarly(q *ir.Select) bool {
	exprs := append([]*ir.Expr{q.Limit, q.Offset, q.Project.Whole}, q.Project.Columns...)
	for _, key := range q.OrderBy {
		exprs = append(exprs, key.Expr)
	}
	mayFault := func(e *ir.Expr) bool { return e.HasOp(ir.OpCall, ir.OpMod, ir.OpSubquery, ir.OpExists) }
	return q.Limit != nil && q.OrderBy != nil && !slices.ContainsFunc(exprs, mayFault)
}

// newRanking returns one for the rows of a query's contents. It keeps them all, in their order, unless the query ranks early.
func (s *selector) newRanking(p place) *ranking {
	top := &ranking{order: &s.order, count: noLimit}
	if s.ranksEarly {
		_, top.count = s.bounds(p)
	}
	return top
}

// rank is add for a ranking.
func (s *selector) rank(top *ranking, f *frame, group record) {
	f.group = group
	if !s.having.Passes(f) {
		return
	}
	s.keys = s.keys[:0]
	for i := 0; top.isCut && i < len(s.order.keys); i++ {
		s.keys = append(s.keys, s.order.keys[i](f))
	}
	if top.admits(s.keys) {
		top.add(s.build(f))
	}
}
