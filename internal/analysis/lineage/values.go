package lineage

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// An event is followed field by field, through its type. So the origins of a value leave out those of the events in it,
// until something takes it whole, and gives a result that has no such type.

// A scope is a statement or one of its subqueries.
type scope struct {
	*Lineage
	statement *ir.Statement
	query     *ir.Select // may be nil
}

func (l *Lineage) scopeOf(s *ir.Statement) scope { return scope{l, s, s.Select} }

func (s scope) whole(e *ir.Expr) Origins {
	if e == nil {
		return nil
	}
	return s.own(e).With(s.inside(e.Type, map[*event.Schema]bool{}))
}

// into returns what an expression gives to a value of some type.
func (s scope) into(t event.Type, e *ir.Expr) Origins {
	if e == nil {
		return nil
	}
	from, to := schemaIn(e.Type), schemaIn(t)
	if from != nil && to != nil && from.Is(to) {
		return s.own(e)
	}
	return s.whole(e)
}

func (s scope) own(e *ir.Expr) (all Origins) {
	switch e.Op {
	case ir.OpField:
		return s.own(e.Args[0]).With(s.ofField(e.Args[0].Type.Schema, e.Index))
	case ir.OpVariable:
		return s.origins[Holder{Variable: e.Variable}]
	case ir.OpAggregate:
		return s.aggregate(s.query.Aggregates[e.Index])
	case ir.OpSubquery:
		return scope{s.Lineage, s.statement, e.Subquery.Select}.into(e.Type, e.Subquery.Value)
	case ir.OpContext:
		return s.ofContext(e)
	case ir.OpTag, ir.OpStream:
		return s.ofTotal(e).With(s.ofUntyped(e))
	case ir.OpTime, ir.OpSite, ir.OpTableRow:
		return nil
	case ir.OpEach, ir.OpWith:
		return s.own(e.Args[0]).With(s.into(e.Type, e.Args[1]))
	case ir.OpRow:
		s.project(ir.Projection{Schema: e.Type.Schema, Columns: e.Args}, e.Type.Schema)
		return nil
	}
	if isCount(e) {
		return nil
	}
	if isNamed(e) {
		return s.own(e.Args[0]).With(s.ofName(e.Args[0].Type.Schema, e.Args[1].Value.Str()))
	}
	if sumsUpLambda(e) {
		return s.own(e.Args[0]).With(s.whole(e.Args[1]))
	}
	for _, arg := range e.Args {
		all = all.With(s.into(e.Type, arg))
	}
	return all
}

// isCount reports whether an operation only tells how many there are of something, or whether there is an event.
func isCount(e *ir.Expr) bool {
	switch e.Op {
	case ir.OpFold:
		return ir.AggregateKind(e.Index) == ir.AggCount
	case ir.OpCall:
		return len(e.Args) == 1 && e.Args[0].Type.Kind == event.KindArray && slices.Contains(counters, functionName(e))
	case ir.OpIs:
		return e.Args[0].Type.Kind == event.KindRow && e.Args[1].Op == ir.OpConst
	}
	return false
}

var counters = []string{"countof", "size"}

// isNamed reports whether a call reads an event's field by its name, as x? does.
func isNamed(e *ir.Expr) bool {
	return e.Op == ir.OpCall && e.Func.Name == "lookup" && e.Args[0].Type.Kind == event.KindRow && e.Args[1].Op == ir.OpConst
}

// ofName takes the field whole, since the result has no type.
func (s scope) ofName(schema *event.Schema, name string) (all Origins) {
	for _, own := range schema.Family() {
		if slot, has := own.Slot(name); has {
			all = all.With(s.Field(own, slot))
		}
	}
	return all
}

// sumsUpLambda reports whether a call, such as sumOf, makes one plain value of what a lambda gives for each item.
func sumsUpLambda(e *ir.Expr) bool {
	isPlain := e.Type.Kind.Numeric() || e.Type.Kind == event.KindBool || e.Type.Kind == event.KindString
	return isPlain && e.Op == ir.OpCall && len(e.Args) == 2 && e.Args[1].Op == ir.OpEach && ir.Same(e.Args[0], e.Args[1].Args[0])
}

// ofUntyped takes events whose type is not known, such as those of a trend over several types, for any that the statement reads.
func (s scope) ofUntyped(e *ir.Expr) (all Origins) {
	if schemaIn(e.Type) != nil || e.Type.Kind.Numeric() {
		return nil
	}
	for _, input := range s.statement.Inputs {
		all = all.With(s.inside(event.RowOf(input), map[*event.Schema]bool{}))
	}
	return all
}

func (s scope) ofField(schema *event.Schema, slot int) (all Origins) {
	for _, own := range schema.Family() {
		same, _ := own.Slot(schema.Fields[slot].Name)
		all = all.With(s.origins[Holder{Schema: own, Slot: same}])
	}
	return all
}

func (s scope) aggregate(a *ir.Aggregate) Origins {
	if a.Kind == ir.AggCount {
		return nil
	}
	return s.into(a.Type, a.Arg)
}

// ofContext takes a property that is no event for any of the keys, unless it says nothing of them.
func (s scope) ofContext(e *ir.Expr) (all Origins) {
	if schemaIn(e.Type) != nil || e.Index < ir.SlotFirstKey && e.Index != ir.SlotID {
		return nil
	}
	keys := s.contextKeys(e.Level)
	if place := e.Index - ir.SlotFirstKey; place >= 0 && place < len(keys) {
		keys = keys[place : place+1]
	}
	for _, key := range slices.Concat(keys...) {
		all = all.With(s.whole(key))
	}
	return all
}

// contextKeys returns, for each key of a context or of an agent, the expression by which each type gives it.
func (s scope) contextKeys(level int) (keys [][]*ir.Expr) {
	if agent := s.statement.Agent; agent != nil {
		for _, segmentation := range slices.Concat(agent.Global, agent.Local) {
			var byType []*ir.Expr
			for _, key := range segmentation.Keys {
				byType = append(byType, key.Expr)
			}
			keys = append(keys, byType)
		}
		return keys
	}
	for _, partition := range s.statement.Context[level].Partitions {
		for i, key := range partition.Keys {
			if i == len(keys) {
				keys = append(keys, nil)
			}
			keys[i] = append(keys[i], key)
		}
	}
	return keys
}

// ofTotal is for the totals of an agent. All other tags are events or counts.
func (s scope) ofTotal(e *ir.Expr) (all Origins) {
	agent := s.statement.Agent
	if agent == nil || e.Op != ir.OpTag || e.Index < agent.TotalTag(0) {
		return nil
	}
	for _, term := range agent.Totals[e.Index-agent.TotalTag(0)].Terms {
		all = all.With(s.whole(term))
	}
	return all
}
