package clause_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const declarations = `create schema A (id int, k int, x int);
create schema B (x int, id int, k int, unused string);
create schema C (k int, x int, id int);
`

var kinds = []string{"A", "B", "C"}

type generator struct {
	*rand.Rand
	names int
}

func newGenerator(seed int) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
}

func pick[T any](g *generator, items ...T) T { return items[g.IntN(len(items))] }

func (g *generator) stream() []sample {
	var stream []sample
	for id, time := 0, 100; id < 11; id++ {
		time += pick(g, 0, 0, 1, 1, 2)
		stream = append(stream, sample{id, time, pick(g, kinds...), pick(g, 1, 1, 1, 1, 1, 1, 2, 2, 2, 0), g.IntN(4)})
	}
	return stream
}

func (g *generator) variable(negated bool) *term {
	v := &term{name: string(rune('p' + g.names)), kinds: []string{pick(g, kinds...)}, negated: negated}
	g.names++
	if other := pick(g, kinds...); g.IntN(6) == 0 && other != v.kinds[0] {
		v.kinds = append(v.kinds, other)
	} else {
		v.kleene = !negated && g.IntN(3) == 0
	}
	return v
}

// term returns a pattern with that many positive variables.
func (g *generator) term(size int) *term {
	if size == 1 && g.IntN(6) > 0 {
		return g.variable(false)
	}
	t := &term{operator: pick(g, "SEQ", "SEQ", "SEQ", "AND", "OR")}
	for left := size; left > 0; {
		part := 1 + g.IntN(max(1, min(left, size-1)))
		t.parts, left = append(t.parts, g.term(part)), left-part
	}
	for t.operator != "OR" && g.names < 7 && g.IntN(4) == 0 {
		t.parts = slices.Insert(t.parts, g.IntN(len(t.parts)+1), g.variable(true))
	}
	return t
}

func (t *term) String() string {
	if t.operator != "" {
		var parts []string
		for _, part := range t.parts {
			parts = append(parts, part.String())
		}
		return t.operator + "(" + strings.Join(parts, ", ") + ")"
	}
	text := t.kinds[0]
	if len(t.kinds) > 1 {
		text = "ANY(" + strings.Join(t.kinds, ", ") + ")"
	}
	switch {
	case t.kleene:
		return text + "+ " + t.name + "[]"
	case t.negated:
		return "!" + text + " " + t.name
	}
	return text + " " + t.name
}

// operand is one side of a comparison. i is the event of the Kleene variable that the condition steps through.
type operand struct {
	text     string
	whole    bool
	steps    bool
	lookBack int
	value    func(events []sample, i int) int
}

func sum(events []sample) (total int) {
	for _, s := range events {
		total += s.x
	}
	return total
}

func (g *generator) operand(v *term) operand {
	first := operand{text: "$.x", value: func(events []sample, _ int) int { return events[0].x }}
	if !v.kleene {
		return first
	}
	first.text = "$[1].x"
	current := operand{text: "$[i].x", steps: true, value: func(events []sample, i int) int { return events[i].x }}
	return pick(g, first, current, current, current,
		operand{text: "$[i-1].x", steps: true, lookBack: 1, value: func(events []sample, i int) int { return events[i-1].x }},
		operand{text: "$[i-2].x", steps: true, lookBack: 2, value: func(events []sample, i int) int { return events[i-2].x }},
		operand{text: "sum($[..i-1].x)", steps: true, lookBack: 1, value: func(events []sample, i int) int { return sum(events[:i]) }},
		operand{text: "$[$.LEN].x", whole: true, value: func(events []sample, _ int) int { return events[len(events)-1].x }},
		operand{text: "$.LEN", whole: true, value: func(events []sample, _ int) int { return len(events) }},
		operand{text: "sum($[].x)", whole: true, value: func(events []sample, _ int) int { return sum(events) }},
	)
}

var comparisons = map[string]func(a, b int) bool{
	"=": func(a, b int) bool { return a == b }, "!=": func(a, b int) bool { return a != b },
	"<=": func(a, b int) bool { return a <= b }, ">": func(a, b int) bool { return a > b },
}

// rule returns a condition, unless it has come upon one that the language refuses.
func (g *generator) rule(root *term) (r rule, ok bool) {
	u, v := pick(g, root.variables()...), pick(g, root.variables()...)
	left, right, comparison := g.operand(u), g.operand(v), pick(g, "=", "!=", "<=", "<=", ">")
	if constant := g.IntN(3); u == v && !u.kleene || g.IntN(5) == 0 {
		v, right = u, operand{text: fmt.Sprint(constant), value: func([]sample, int) int { return constant }}
	}
	steps := left.steps || right.steps
	if operator, _ := root.relation(u, v); u != v && (operator == "OR" || u.negated && v.negated || left.steps && right.steps ||
		left.whole && right.whole || steps && (u.negated || v.negated)) {
		return r, false
	}
	stepped, from := u, max(left.lookBack, right.lookBack)
	if right.steps {
		stepped = v
	}
	if u == v && steps && (left.text == "$[1].x" || right.text == "$[1].x") {
		from = max(from, 1)
	}
	r.text = strings.ReplaceAll(left.text, "$", u.name) + " " + comparison + " " + strings.ReplaceAll(right.text, "$", v.name)
	if r.uses = []*term{u, v}; left.whole {
		r.whole = u
	} else if right.whole {
		r.whole = v
	}
	r.holds = func(b binding) bool {
		for i := from; i < len(b[stepped]); i++ {
			if !comparisons[comparison](left.value(b[u], i), right.value(b[v], i)) {
				return false
			}
		}
		return true
	}
	return r, true
}

// query returns a model and its text.
func (g *generator) query() (*model, string) {
	m := &model{root: g.term(pick(g, 1, 2, 2, 3, 3, 3, 4)), keyed: g.IntN(2) == 0, window: 2 + g.IntN(6)}
	strategies := []string{"", "", "skip_till_any_match", "skip_till_next_match", "skip_till_next_match", "strict_contiguity"}
	var where, columns []string
	if m.keyed {
		strategies = append(strategies, "partition_contiguity")
	}
	common, mixed := pick(g, strategies...), g.IntN(4) == 0
	if !mixed && common != "" {
		where = append(where, common)
	}
	for _, v := range m.root.variables() {
		if v.negated {
			continue
		}
		if v.strategy = common; mixed {
			if v.strategy = pick(g, strategies...); v.strategy != "" {
				where = append(where, v.strategy+"("+v.name+")")
			}
		}
		columns = append(columns, v.name+".id AS "+v.name)
	}
	if len(columns) == len(m.root.variables()) && g.IntN(8) == 0 {
		m.window = 0
	}
	if m.keyed {
		where = append(where, "[k]")
	}
	for range g.IntN(4) {
		if r, ok := g.rule(m.root); ok {
			m.rules, where = append(m.rules, r), append(where, r.text)
		}
	}
	text := "PATTERN " + m.root.String()
	if where != nil {
		text += "\nWHERE " + strings.Join(where, " AND ")
	}
	if m.window > 0 {
		text += fmt.Sprintf("\nWITHIN %d msec", m.window)
	}
	return m, text + "\nRETURN " + strings.Join(columns, ", ")
}
