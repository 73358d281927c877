package clause

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/epl"
)

// neighbours returns the positive parts that SEQ puts next to a negated variable. The window stands in for an empty one.
func (v *variable) neighbours() (before, after set) {
	for n := v.node; n.parent != nil; n = n.parent {
		if n.parent.kind != seqNode {
			continue
		}
		siblings := n.parent.children
		place := slices.Index(siblings, n)
		for i := place - 1; i >= 0 && before == 0; i-- {
			before = siblings[i].positives
		}
		for i := place + 1; i < len(siblings) && after == 0; i++ {
			after = siblings[i].positives
		}
	}
	return before, after
}

// company is the variables of which a match must have one for the negation to apply.
func (v *variable) company() set { return v.node.parent.positives }

func (q *query) negations() []*variable { return q.members(^q.root.positives) }

// judgedOnArrival reports whether an event can be known to break the negation when it comes,
// and so end a partial match. Otherwise the events are kept, and each finished match looks back at them.
func (q *query) judgedOnArrival(v *variable) bool {
	before, _ := v.neighbours()
	return before != 0 && !v.inAnd && !slices.ContainsFunc(q.conditions, func(c *condition) bool {
		return c.negated == v && c.positives.meets(v.later)
	})
}

func (q *query) checkNegations() {
	for _, v := range q.negations() {
		switch before, after := v.neighbours(); {
		case q.window > 0:
		case before == 0 || after == 0:
			epl.Fail(v.pos, "a negation that is not between two events needs WITHIN, to say for how long %s must be absent", v.name)
		case !q.judgedOnArrival(v):
			epl.Fail(v.pos, "a negation inside AND, or with a condition on a later event, needs WITHIN, to say for how long to keep %s", v.name)
		}
	}
}

// breaking returns the conditions under which an event of the schema, as stream 0, is one that v forbids.
// Those that mention a variable which the match lacks are left out.
func (w view) breaking(v *variable, schema *event.Schema) []*ir.Expr {
	var conditions []*ir.Expr
	for _, c := range w.conditions {
		if c.negated != v || w.state != nil && !w.state.bound.covers(c.positives) {
			continue
		}
		e := w.testing(v, schema).holds(c)
		for _, other := range w.members(c.positives) {
			if w.state == nil && other.optional() {
				e = either(w.lacks(other), e)
			}
		}
		conditions = append(conditions, e)
	}
	return conditions
}

// gap returns the negations that lie between the last event of s and the one that leads on from it.
func (q *query) gap(s, to *state) []*ir.PatternNode {
	var nots []*ir.PatternNode
	for _, v := range q.negations() {
		if _, after := v.neighbours(); s.bound.meets(after) || !to.bound.meets(after) || !to.bound.meets(v.company()) || !q.judgedOnArrival(v) {
			continue
		}
		for _, schema := range v.types {
			w := q.ofTags(s)
			nots = append(nots, q.without(v, schema, ir.And(append(w.sameKeys(schema, s.first), w.breaking(v, schema)...)...)))
		}
	}
	return nots
}

// tail returns the wait for the end of the window that a trailing negation needs, or nil. start has the match's first event.
func (q *query) tail(start *state) *ir.PatternNode {
	var company set
	var nots []*ir.PatternNode
	w, always := q.ofTags(nil), false
	for _, v := range q.negations() {
		if _, after := v.neighbours(); after != 0 || start.bound.meets(v.rivals) {
			continue
		}
		certain := !v.optional() || start.bound.meets(v.company())
		if company, always = company|v.company(), always || certain; !q.judgedOnArrival(v) {
			continue
		}
		for _, schema := range v.types {
			conditions := append(q.ofTags(start).sameKeys(schema, start.first), w.breaking(v, schema)...)
			if !certain {
				conditions = append(conditions, not(w.lacks(q.members(v.company())...)))
			}
			nots = append(nots, q.without(v, schema, ir.And(conditions...)))
		}
	}
	if company == 0 {
		return nil
	}
	period := long(q.window)
	if first := start.first; q.root.positives != first.bit || first.kleene {
		elapsed := ir.New(ir.OpSub, event.LongType, ir.New(ir.OpNow, event.LongType), timeOf(q.ofTags(start).firsts(first)[0]))
		period = ir.New(ir.OpSub, event.LongType, period, elapsed)
	}
	if !always {
		period = ir.New(ir.OpCase, event.LongType, w.lacks(q.members(company)...), long(0), period)
	}
	wait := interval(period)
	wait.Written = q.within
	return join(ir.PatternAnd, append([]*ir.PatternNode{wait}, nots...)...)
}

// lookBacks returns a subquery for each negation that is not judged on arrival, and the conditions that they find nothing.
func (q *query) lookBacks() (subqueries []*ir.Subquery, absences []*ir.Expr) {
	keep := q.window
	if slices.ContainsFunc(q.negations(), func(v *variable) bool { _, after := v.neighbours(); return after == 0 }) {
		keep *= 2 // a match may wait for a window, and then look back a window from its last event
	}
	for _, v := range q.negations() {
		for _, schema := range v.types {
			if q.judgedOnArrival(v) {
				continue
			}
			subquery := q.lookBack(v, schema, keep)
			subquery.ID, subqueries = len(subqueries), append(subqueries, subquery)
			absent := not(&ir.Expr{Op: ir.OpExists, Type: event.BoolType, Subquery: subquery})
			if v.optional() {
				absent = either(q.ofRow(0).lacks(q.members(v.company())...), absent)
			}
			absences = append(absences, absent)
		}
	}
	return subqueries, absences
}

func (q *query) lookBack(v *variable, schema *event.Schema, keep int64) *ir.Subquery {
	w, own := q.ofRow(1), ir.StreamRef(0, schema)
	positives := q.members(q.root.positives)
	keyed := positives
	if i := slices.IndexFunc(positives, func(v *variable) bool { return !v.optional() }); i >= 0 {
		keyed = positives[i : i+1]
	}
	var alone []*ir.Expr
	related := w.sameKeys(schema, keyed...)
	for _, e := range w.breaking(v, schema) {
		if e.OfEventAlone(0) {
			alone = append(alone, e)
		} else {
			related = append(related, e)
		}
	}
	placed := func(f *ir.Func, variables set) *ir.Expr {
		test := ir.Call(f, event.BoolType, own)
		for _, other := range q.members(variables) {
			if test.Args = append(test.Args, w.firsts(other)...); other.kleene {
				test.Args = append(test.Args, w.tag(other.all))
			}
		}
		return test
	}
	before, after := v.neighbours()
	if before != 0 {
		related = append(related, placed(afterFunc, before))
	} else {
		related = append(related, placed(closeFunc(q.window), q.root.positives))
	}
	if after != 0 {
		related = append(related, placed(beforeFunc, after))
	}
	if v.inAnd {
		related = append(related, placed(apartFunc, q.root.positives))
	}
	return &ir.Subquery{
		Stream: &ir.Stream{
			Schema: schema, Filter: &ir.Filter{Schema: schema, Where: ir.And(alone...), Written: v.written},
			Windows: &ir.Windows{List: []*ir.Window{{Kind: ir.WindowTime, Period: long(keep)}}},
		},
		Select: &ir.Select{Where: ir.And(related...)}, Value: long(1),
	}
}
