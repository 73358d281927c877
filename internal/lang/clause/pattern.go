package clause

import (
	"fmt"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/lang/epl"
)

// set has a bit for each variable of a query.
type set uint64

func (s set) meets(other set) bool  { return s&other != 0 }
func (s set) covers(other set) bool { return s&other == other }

func (q *query) members(s set) []*variable {
	return slices.DeleteFunc(slices.Clone(q.variables), func(v *variable) bool { return !s.meets(v.bit) })
}

type variable struct {
	name    string
	pos     diag.Pos
	written diag.Excerpt
	number  int
	bit     set
	types   []*event.Schema // several for ANY
	schema  *event.Schema   // the fields that they have in common
	kleene  bool
	negated bool
	chosen  selection

	node    *node
	earlier []*node // what SEQ puts before it
	later   set     // what SEQ puts after it
	rivals  set     // the other branches of the ORs around it
	inAnd   bool

	tag int // of its first event; each further type has the next
	all int // the tag of a Kleene variable's events, once it has two
}

// optional reports whether a match can do without the variable.
func (v *variable) optional() bool { return v.rivals != 0 }

type nodeKind uint8

const (
	leafNode nodeKind = iota
	seqNode
	andNode
	orNode
)

// node is a part of a pattern.
type node struct {
	kind      nodeKind
	pos       diag.Pos
	parent    *node
	children  []*node
	variables set
	positives set // the variables that are not negated
}

// complete reports whether the bound variables make a match of n.
func (n *node) complete(bound set) bool {
	switch n.kind {
	case leafNode:
		return bound.covers(n.positives)
	case orNode:
		return slices.ContainsFunc(n.children, func(child *node) bool { return child.complete(bound) })
	}
	return !slices.ContainsFunc(n.children, func(child *node) bool { return !child.complete(bound) })
}

func (q *query) pattern(in *cursor) {
	q.root = q.component(in, false)
	if !in.done() && slices.Contains([]string{",", "and", "or", "->"}, in.peek().Key) {
		epl.Fail(in.peek().Pos, "an operator comes before its operands, as in SEQ(A a, B b) or AND(A a, B b)")
	}
	in.finish("WHERE, WITHIN, HAVING, RETURN or the end of the query")
	if q.root.positives == 0 {
		epl.Fail(q.root.pos, "a pattern needs an event that is not negated, as in SEQ(A a, !B b)")
	}
	for _, v := range q.variables {
		v.relate(q.root)
	}
}

// relate finds the variable's leaf, and works out how it stands to the others.
func (v *variable) relate(root *node) {
	for v.node = root; v.node.kind != leafNode; {
		v.node = v.node.children[slices.IndexFunc(v.node.children, func(n *node) bool { return n.variables.meets(v.bit) })]
	}
	for n := v.node; n.parent != nil; n = n.parent {
		siblings := n.parent.children
		switch place := slices.Index(siblings, n); n.parent.kind {
		case seqNode:
			v.earlier = append(v.earlier, siblings[:place]...)
			for _, sibling := range siblings[place+1:] {
				v.later |= sibling.variables
			}
		case orNode:
			v.rivals |= n.parent.variables &^ n.variables
		default:
			v.inAnd = true
		}
	}
}

var operators = map[string]nodeKind{"seq": seqNode, "and": andNode, "or": orNode}

func (q *query) component(in *cursor, negated bool) *node {
	first := in.peek()
	kind, isOperator := operators[first.Key]
	switch {
	case in.accept("not"):
		if negated {
			epl.Fail(first.Pos, "a negation cannot be negated")
		}
		n := q.component(in, true)
		n.pos = first.Pos
		return n
	case isOperator && in.sees(first.Key, "("):
		in.take()
	case in.sees("("):
		kind = seqNode
	default:
		return q.leaf(in, negated)
	}
	n := &node{kind: kind, pos: first.Pos}
	operands := in.inside()
	for more := true; more; more = operands.accept(",") {
		child := q.component(operands, negated)
		n.children, n.variables, n.positives = append(n.children, child), n.variables|child.variables, n.positives|child.positives
	}
	if !operands.done() {
		operands.expected(`"," or ")"`)
	}
	if in.sees("+") {
		epl.Fail(in.peek().Pos, "Kleene plus repeats one event type, as in B+ b[]; make this part a query of its own, and repeat its output")
	}
	return n.checked(negated)
}

// checked returns the operator n in its simplest form.
func (n *node) checked(negated bool) *node {
	switch {
	case len(n.children) == 1:
		return n.children[0]
	case negated && n.kind == orNode: // none of them may occur, so they have the same place
		return &node{pos: n.pos, variables: n.variables}
	case negated:
		epl.Fail(n.pos, "only an event or an OR of events can be negated; make this part a query of its own, and negate its output")
	case n.positives == 0 && n.kind != orNode:
		epl.Fail(n.pos, "this part of the pattern needs an event that is not negated")
	}
	for _, child := range n.children {
		if child.parent = n; n.kind == orNode && child.positives == 0 {
			epl.Fail(child.pos, "a branch of OR needs an event that is not negated, as in SEQ(A a, !B b)")
		}
	}
	return n
}

func (q *query) leaf(in *cursor, negated bool) *node {
	name := in.peek()
	v := &variable{pos: name.Pos, number: len(q.variables), bit: 1 << len(q.variables), negated: negated}
	if v.number == maxVariables {
		epl.Fail(v.pos, "a pattern may have at most %d variables", maxVariables)
	}
	q.typeOf(v, in)
	if in.sees("*") || in.sees("?") {
		epl.Fail(in.peek().Pos, "the only repetition is +, for one or more; for none, add a branch with OR")
	}
	plus := in.peek()
	repeats := in.accept("+")
	if v.kleene = repeats && !negated; v.kleene && len(v.types) > 1 { // to forbid one or more is to forbid one
		epl.Fail(plus.Pos, "Kleene plus repeats one event type; let these types inherit from one, and repeat that")
	}
	if !in.done() && in.peek().IsWord() && !in.sees("and") && !in.sees("or") || len(v.types) > 1 {
		name = in.name("a variable")
	}
	if bracket := in.peek(); in.accept("[", "]") && !repeats {
		epl.Fail(bracket.Pos, "a variable with [] needs Kleene plus, as in %s+ %s[]", v.types[0].Name, name.Text)
	}
	if v.name = name.Text; q.variable(v.name) != nil {
		epl.Fail(name.Pos, "two events of the pattern are named %s; give each a variable of its own", v.name)
	}
	v.written = v.pos.Until(name.End)
	q.variables = append(q.variables, v)
	n := &node{pos: v.pos, variables: v.bit}
	if !negated {
		n.positives = v.bit
	}
	return n
}

// typeOf reads one event type, or ANY and several.
func (q *query) typeOf(v *variable, in *cursor) {
	if !in.sees("any", "(") {
		name := in.name("an event type, SEQ, AND or OR")
		if in.sees("(") && q.HasType(name.Text) {
			epl.Fail(in.peek().Pos, "conditions on an event belong in WHERE")
		} else if in.sees("(") {
			epl.Fail(name.Pos, "no pattern operator is named %s: they are SEQ, AND, OR, NOT and ANY", name)
		}
		v.schema = q.EventType(name)
		v.types = []*event.Schema{v.schema}
		return
	}
	in.take()
	names := in.inside()
	for more := true; more; more = names.accept(",") {
		name := names.name("an event type")
		schema := q.EventType(name)
		if slices.ContainsFunc(schema.Family(), func(exact *event.Schema) bool { return slices.ContainsFunc(v.types, exact.Is) }) {
			epl.Fail(name.Pos, "an event of %s can also be of a type before it in this ANY", name.Text)
		}
		if v.types = append(v.types, schema); len(v.types) > maxAnyTypes {
			epl.Fail(name.Pos, "ANY may have at most %d types", maxAnyTypes)
		}
	}
	if !names.done() {
		names.expected(`"," or ")"`)
	}
	if v.schema = v.types[0]; len(v.types) > 1 {
		v.schema = q.commonFields(v.types)
	}
}

func (q *query) commonFields(types []*event.Schema) *event.Schema {
	common := q.NewSchema()
	for _, field := range types[0].Fields {
		if !slices.ContainsFunc(types, func(schema *event.Schema) bool {
			slot, has := schema.Slot(field.Name)
			return !has || !schema.Fields[slot].Type.Same(field.Type)
		}) {
			common.Add(field.Name, field.Type)
		}
	}
	return common
}

func (q *query) variable(name string) *variable {
	if i := slices.IndexFunc(q.variables, func(v *variable) bool { return v.name == name }); i >= 0 {
		return q.variables[i]
	}
	return nil
}

// layOutTags gives the positive variables their places in a match.
func (q *query) layOutTags() {
	q.match = q.NewSchema()
	add := func(t event.Type) int {
		q.match.Add(fmt.Sprint("tag", len(q.match.Fields)), t)
		return len(q.match.Fields) - 1
	}
	for _, v := range q.members(q.root.positives) {
		v.tag = len(q.match.Fields)
		for _, schema := range v.types {
			add(event.RowOf(schema))
		}
		if v.kleene {
			v.all = add(event.ArrayOf(event.RowOf(v.schema)))
		}
	}
	if slices.ContainsFunc(q.variables, func(v *variable) bool { return v.kleene }) {
		q.candidate = add(event.AnyType)
	}
}
