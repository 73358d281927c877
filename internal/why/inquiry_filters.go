package why

import (
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/expr"
)

// The engine sorts events by the conditions on their own fields before any rule sees them. So those are judged here.

// A gate is one of a rule's filters.
type gate struct {
	*ir.Filter
	rule   *ir.Statement
	isStep bool // of a pattern, so it takes an event only while a match waits there
	judge  expr.Judge[event.Event]
}

func gatesOf(rules []*ir.Statement) (gates []gate) {
	for _, s := range rules {
		var steps []*ir.Filter
		for _, stream := range s.Streams {
			if stream.Pattern != nil {
				stream.Pattern.Root.Walk(func(n *ir.PatternNode) { steps = append(steps, n.Filter) })
			}
		}
		filters := s.Filters()
		for _, stream := range s.Streams {
			if stream.Store != nil {
				filters = append(filters, stream.Filter)
			}
		}
		for _, f := range filters {
			fixed := slices.DeleteFunc(f.Where.Conjuncts(), func(e *ir.Expr) bool { return !e.OfEventAlone(0) })
			if f.Written.Text != "" {
				gates = append(gates, gate{f, s, slices.Contains(steps, f), expr.NewJudge(ir.And(fixed...))})
			}
		}
	}
	return gates
}

func (in *inquiry) judgeFilters() {
	gates := gatesOf(in.rules)
	for _, ev := range in.order {
		own := slices.DeleteFunc(slices.Clone(gates), func(g gate) bool { return !ev.Schema.Is(g.Schema) })
		passed := map[diag.Pos]bool{}
		for _, g := range own {
			passed[g.Written.Pos] = passed[g.Written.Pos] || in.passes(ev, g)
		}
		isIdle := len(in.events[ev.Stamp].Roles) == 0
		for _, g := range own {
			since, wasAwaited := in.awaited[g.Written.Pos]
			if !ev.heard[g.Written.Pos] && (isIdle || wasAwaited && since < ev.Stamp.Time) {
				in.explainGate(ev, g, passed[g.Written.Pos], isIdle)
			}
		}
	}
}

// passes also gives the event its role, unless the gate is a step, whose role the engine has told.
func (in *inquiry) passes(ev *subject, g gate) bool {
	if slices.ContainsFunc(g.judge(ev.Event), func(v expr.Verdict) bool { return !v.Holds }) {
		return false
	}
	if !g.isStep && !ev.hasFailed(g) {
		in.events[ev.Stamp].play(g.rule, "taken by "+quote(g.Written.Text), &g.Written)
		ev.hear(&g.Written)
	}
	return true
}

func (s *subject) hasFailed(g gate) bool {
	return slices.ContainsFunc(g.Where.Conjuncts(), func(e *ir.Expr) bool { return s.failed[e] })
}

// explainGate says why a gate has not taken an event.
func (in *inquiry) explainGate(ev *subject, g gate, hasPassed, isIdle bool) {
	at := &engine.Fact{Statement: g.rule, Time: ev.Stamp.Time}
	if hasPassed {
		if isIdle && len(ev.failed) == 0 {
			in.find(Match, at, &g.Written, "no match was waiting for it at "+quote(g.Written.Text), ev.Stamp)
		}
		return
	}
	for _, v := range g.judge(ev.Event) {
		if !v.Holds {
			in.find(Filter, at, &v.Condition.Written, "turned away, since "+verdictText(v), ev.Stamp)
		}
	}
}
