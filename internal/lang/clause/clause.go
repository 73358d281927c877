// Package clause is the front end for the clause language: FROM, PATTERN,
// WHERE, WITHIN, HAVING and RETURN, after SASE and SASE+. Its words,
// declarations and expressions are EPL's, and each query lowers to one pattern statement.
package clause

import (
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/epl"
)

// Limits on one query.
const (
	maxVariables = 64  // the bits of a set
	maxNesting   = 100 // brackets
	maxAnyTypes  = 64
	// With each order of an AND and each choice of an OR written out:
	maxSteps = 20_000
	maxParts = 2_000_000 // of expressions
)

var dialect = epl.Dialect{
	Symbols: map[string]string{"!": "not", "~": "not", "¬": "not", "∧": "and", "∨": "or", "≠": "!=", "≤": "<=", "≥": ">="},
	Compile: compile,
}

// Add compiles a file. Its problems are kept for the compiler's Finish.
func Add(compiler *epl.Compiler, source *diag.Source) { compiler.AddDialect(source, dialect) }

// query is what is known of one query while it is lowered.
type query struct {
	*epl.Guest
	root      *node
	variables []*variable
	stream    []*event.Schema // the types whose events break contiguity
	window    int64           // milliseconds; 0 if there is none

	keys       []epl.Token // the fields of [key]
	within     diag.Excerpt
	conditions []*condition
	references []*reference

	match        *event.Schema // a field for each tag
	candidate    int           // the tag of an event that is about to join a Kleene variable
	steps, parts int
}

func compile(g *epl.Guest) {
	q := &query{Guest: g}
	c := q.split()
	q.pattern(c.pattern)
	q.from(c.from)
	q.layOutTags()
	q.where(c.where)
	if c.within != nil {
		q.window = q.Period(epl.Phrase{Tokens: c.within.tokens, Place: "WITHIN", Followers: clauseWords})
		q.within = c.within.written()
	}
	q.checkNegations()
	var where []*ir.Expr
	if c.having != nil {
		for _, item := range q.Conditions(q.phrase(c.having.tokens, "HAVING")) {
			where = append(where, q.ofRow(0).apply(item.Value))
		}
	}
	columns := q.columns(c.result)
	subqueries, absences := q.lookBacks()
	pattern := &ir.Pattern{Root: q.starts(), Schema: q.match}
	q.Finish(&ir.Stream{Schema: q.match, Pattern: pattern}, subqueries, ir.And(append(where, absences...)...), columns)
}

// from checks the pattern against the types that the query reads. One name that is no type stands for the whole input.
func (q *query) from(in *cursor) {
	var names []epl.Token
	if in != nil {
		for more := true; more; more = in.accept(",") {
			names = append(names, in.name("a stream"))
		}
		in.finish(`"," or PATTERN`)
	}
	listed := len(names) > 1 || len(names) == 1 && q.HasType(names[0].Text)
	add := func(schema *event.Schema) {
		if !slices.Contains(q.stream, schema) {
			q.stream = append(q.stream, schema)
		}
	}
	for _, name := range names {
		if listed {
			add(q.EventType(name))
		}
	}
	for _, v := range q.variables {
		for _, schema := range v.types {
			if !listed {
				add(schema)
			} else if !slices.ContainsFunc(q.stream, schema.Is) {
				epl.Fail(v.pos, "the pattern reads %s, which is not in FROM; add it there, or leave FROM out", schema.Name)
			}
		}
	}
}

// columns lowers RETURN. Without it, as for *, each variable is a column.
func (q *query) columns(in *cursor) []epl.Item {
	if in == nil {
		return q.allVariables(q.Tokens[0].Pos)
	}
	var columns []epl.Item
	for _, tokens := range in.items() {
		first, n := tokens[0], len(tokens)-1
		switch {
		case n == 1 && first.Key == "*":
			columns = append(columns, q.allVariables(first.Pos)...)
		case n > 2 && tokens[n-2].Key == "." && tokens[n-1].Key == "*":
			row := q.Value(q.phrase(tokens[:n-1], "RETURN"))
			if row.Type.Kind != event.KindRow {
				epl.Fail(first.Pos, "%s is not one event, so it has no fields to return", written(tokens[:n-2]))
			}
			for slot, field := range row.Type.Schema.Fields {
				columns = append(columns, epl.Item{Pos: first.Pos, Name: field.Name, Value: q.ofRow(0).apply(ir.FieldOf(row, slot))})
			}
		default:
			name := first.AsName(written(tokens[:n]))
			if n > 2 && tokens[n-2].Key == "as" && tokens[n-1].IsWord() {
				name, tokens = tokens[n-1], tokens[:n-1]
			}
			value := q.Value(q.phrase(tokens, "RETURN"))
			columns = append(columns, epl.Item{Pos: name.Pos, Name: name.Text, Value: q.ofRow(0).apply(value)})
		}
	}
	return columns
}

func (q *query) allVariables(pos diag.Pos) []epl.Item {
	var columns []epl.Item
	for _, v := range q.members(q.root.positives) {
		r := reference{variable: v}
		if v.kleene {
			r.kind = allEvents
		}
		columns = append(columns, epl.Item{Pos: pos, Name: v.name, Value: q.ofRow(0).apply(q.placeholder(r))})
	}
	return columns
}
