package locality

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Alibi is the events that a `not exists` looks for. For Window milliseconds after one, the later
// events of its key have no row. So a site that has seen one need not report those triggers.
type Alibi struct {
	Filter *ir.Filter
	Window int64
}

// findAlibi takes a statement that has a trigger, with the keys by which it is pulled.
func findAlibi(s *ir.Statement) *Alibi {
	if len(s.Subqueries) == 0 || len(s.Context) > 0 {
		return nil
	}
	stream := s.Streams[0]
	if stream.Filter == nil {
		return nil
	}
	for _, condition := range ir.And(stream.Filter.Where, s.Select.Where).Conjuncts() {
		if condition.Op != ir.OpNot || condition.Args[0].Op != ir.OpExists {
			continue
		}
		alibi := alibiOf(s, condition.Args[0].Subquery)
		if alibi != nil {
			return alibi
		}
	}
	return nil
}

// alibiOf requires that the subquery asks nothing of the outer event but its key.
func alibiOf(s *ir.Statement, sub *ir.Subquery) *Alibi {
	filter := sub.Stream.Filter
	period, fixed := number(sub.Stream.Windows.ByClock().Period)
	if !fixed || sub.Select.Aggregated() || sub.Select.Having != nil || !filter.Where.OfEventAlone(0) {
		return nil
	}
	conditions := filter.Where.Conjuncts()
	for _, condition := range sub.Select.Where.Conjuncts() {
		tie, isTie := s.AsTie(condition)
		switch {
		case condition.OfEventAlone(0):
			conditions = append(conditions, condition)
		case !isTie || !tiesKeys(s, filter.Schema, tie):
			return nil
		case !tie.NullSafe: // two nulls have one key, and yet are not equal
			conditions = append(conditions, notNull(tie.Own))
		}
	}
	return &Alibi{Filter: &ir.Filter{Schema: filter.Schema, Where: ir.And(conditions...)}, Window: min(period.Long(), unbounded)}
}

// tiesKeys reports whether two events with one key have equal sides of a tie. Two NaNs would not.
func tiesKeys(s *ir.Statement, inner *event.Schema, tie ir.Equality) bool {
	kind := tie.Own.Type.Kind
	if !kind.Integral() && kind != event.KindString && kind != event.KindBool {
		return false
	}
	place := slices.IndexFunc(s.Keys[s.Streams[0].Filter.Schema], func(key *ir.Expr) bool { return ir.Same(key, tie.Other) })
	return place >= 0 && ir.Same(s.Keys[inner][place], tie.Own)
}
