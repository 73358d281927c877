package epl

import (
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Dialect is a language that has statements of its own, and borrows EPL's words, declarations and expressions.
type Dialect struct {
	// Symbols are the characters that it has beyond EPL's, and the keys that they stand for.
	Symbols map[string]string
	// Compile lowers one statement. It ends by calling the guest's Finish, or Fail.
	Compile func(*Guest)
}

// Token is a word, a literal or a symbol.
type Token struct {
	Text string // without quotes and escapes
	Key  string // a symbol, or a word in lower case; empty for other tokens
	Pos  diag.Pos
	End  int // the offset after it
	kind tokenKind
}

func (t Token) inner() token   { return token{t.kind, t.Text, t.Key, t.Pos, t.End} }
func (t Token) name() name     { return name{t.Text, t.Pos} }
func (t Token) String() string { return t.inner().String() }

// IsName reports whether t is a word that is not reserved, or is in backticks.
func (t Token) IsName() bool { return t.Text != "" && t.inner().isName() }

// IsWord reports whether t is a name or a keyword.
func (t Token) IsWord() bool { return t.Text != "" && (t.kind == tokenWord || t.kind == tokenQuoted) }

// IsNumber reports whether t is a number.
func (t Token) IsNumber() bool { return t.kind == tokenNumber }

// AsName returns a name at t's place. It may have any characters.
func (t Token) AsName(text string) Token { return Token{text, "", t.Pos, t.End, tokenQuoted} }

// AsSymbol returns a symbol or a keyword at t's place.
func (t Token) AsSymbol(key string) Token { return Token{key, key, t.Pos, t.End, tokenSymbol} }

// AsNumber returns a number at t's place.
func (t Token) AsNumber(text string) Token { return Token{text, "", t.Pos, t.End, tokenNumber} }

// Fail abandons a guest's statement.
func Fail(pos diag.Pos, format string, args ...any) { fail(pos, format, args...) }

// AddDialect is Add for a file in a dialect. Statements that begin with `create` are EPL's.
func (c *Compiler) AddDialect(source *diag.Source, dialect Dialect) {
	input := lexer{source: source}
	c.adoptTypes()
	for more := true; more && len(c.problems) < diag.MaxErrors; {
		g := &Guest{checker: c.newChecker()}
		if g.Tokens, more = dialect.statement(&input); len(g.Tokens) == 1 {
			continue
		}
		own := innerTokens(g.Tokens)
		problem := attempt(func() {
			p := newParser(own)
			notes := p.annotations()
			if p.sees("create") {
				g.checker.add(newParser(own).statement())
				return
			}
			g.Tokens, g.checker.statement.Pos = g.Tokens[p.at:], p.pos()
			g.checker.statement.Written = p.pos().Until(own[len(own)-2].end).Text
			dialect.Compile(g)
			g.place(notes) // last, so that a fault here does not hide the query's name from later ones
		})
		if problem == nil {
			continue
		}
		if c.markBroken(own); g.Name.Text != "" {
			c.broken[g.Name.Text] = true
		}
		if problem != errFollowOn {
			c.problems = append(c.problems, problem)
		}
	}
}

// place applies the annotations before a dialect's statement, which can only be about placement.
func (g *Guest) place(notes []annotation) {
	for _, note := range notes {
		if !isPlacement(note) {
			fail(note.pos, "a query in this language takes only @strategy, @coordinator, @latency and @home, not @%s%s", note.text, diag.Suggest(note.text, placementAnnotations))
		}
	}
	g.checker.statement.Hints = placementHints(notes)
	g.checker.placeAtHome(notes)
}

func (d Dialect) statement(input *lexer) (tokens []Token, more bool) {
	for {
		t := input.next()
		if t.kind == tokenEnd || t.key == ";" {
			return append(tokens, Token{Pos: t.pos, End: t.pos.Offset}), t.kind != tokenEnd
		}
		if written := input.source.Text[t.pos.Offset:input.offset]; d.Symbols[written] != "" {
			t.kind, t.text, t.key = tokenSymbol, written, d.Symbols[written]
		}
		tokens = append(tokens, Token{t.text, t.key, t.pos, input.offset, t.kind})
	}
}

func innerTokens(tokens []Token) []token {
	inner := make([]token, len(tokens))
	for i, t := range tokens {
		inner[i] = t.inner()
	}
	return inner
}

// Guest is one statement of a dialect while it is lowered. Its methods Fail at a problem.
type Guest struct {
	// Tokens is the statement without its annotations, closed by a token with no text.
	Tokens []Token
	// Name, if the dialect sets it, names the statement and the stream of its rows.
	Name    Token
	checker *checker
}

// HasType reports whether an event type, a table or a named window has this name.
func (g *Guest) HasType(text string) bool {
	return g.checker.types[text] != nil || g.checker.stores[text] != nil || g.checker.broken[text]
}

// EventType returns the named type.
func (g *Guest) EventType(t Token) *event.Schema {
	c := g.checker
	if c.stores[t.Text] != nil {
		fail(t.Pos, "%s is a table or a named window, but an event type is needed here", t.Text)
	}
	if !g.HasType(t.Text) && diag.Suggest(t.Text, keysOf(c.types)) == "" {
		fail(t.Pos, "no event type is named %q; declare it first, as in create schema %s (id int), here or in a file given earlier", t.Text, t.Text)
	}
	c.uses[t.Text] = true
	return c.eventType(t.name())
}

// NewSchema returns an empty schema that has no name.
func (g *Guest) NewSchema() *event.Schema { return g.checker.newSchema("") }

// IsAggregate reports whether t names an aggregate function.
func (g *Guest) IsAggregate(t Token) bool {
	return g.checker.scope("").isAggregate(strings.ToLower(t.Text))
}

// Field reads a declared field, or @time or @site, of an event.
func (g *Guest) Field(row *ir.Expr, field Token) *ir.Expr {
	return g.checker.scope("").field(row, field.name())
}

// Equal compares two values.
func (g *Guest) Equal(pos diag.Pos, a, b *ir.Expr) *ir.Expr {
	checkComparable(pos, a.Type, b.Type, false)
	return ir.New(ir.OpEq, event.BoolType, a, b)
}

// Each maps an array through body, which is given each element and its number, from 0.
func (g *Guest) Each(array *ir.Expr, body func(element, number *ir.Expr) *ir.Expr) *ir.Expr {
	return g.checker.scope("").each(array, body)
}

// Phrase is an expression in a dialect's statement.
type Phrase struct {
	// Tokens ends with the one that follows the expression.
	Tokens []Token
	Place  string // where it stands, for messages
	// Names gives meanings to names. An aggregate function runs over the first array of these in its argument.
	Names map[string]*ir.Expr
	// Followers are the keywords that may come next, for suggestions.
	Followers []string
}

func (g *Guest) parse(phrase Phrase) (scope, *expr) {
	p := newParser(innerTokens(phrase.Tokens))
	last := len(p.tokens) - 1
	p.tokens[last].key = ""
	if p.tokens[last].kind != tokenEnd {
		p.tokens[last].kind = tokenSymbol
	}
	e := p.expression()
	if p.at != last {
		p.expected("an operator or the end of "+phrase.Place, phrase.Followers...)
	}
	s := g.checker.scope(phrase.Place)
	s.tags, s.measuring = phrase.Names, true
	return s, e
}

// Value lowers an expression of any type.
func (g *Guest) Value(phrase Phrase) *ir.Expr {
	s, e := g.parse(phrase)
	return s.check(e)
}

// Period returns a constant time period in milliseconds.
func (g *Guest) Period(phrase Phrase) int64 {
	if t := phrase.Tokens; t[0].IsNumber() && len(t) > 1 && !isUnit(t[1].inner()) {
		fail(t[1].Pos, "expected a unit of time (msec, sec, min, hours, days or weeks) but found %s%s", t[1], diag.Suggest(t[1].Key, keysOf(unitMillis)))
	}
	s, e := g.parse(phrase)
	if e.kind != exprPeriod {
		fail(phrase.Tokens[0].Pos, "%s takes a period with a unit, such as 10 sec or 1 hour 30 min", phrase.Place)
	}
	period := s.span(e, phrase.Place)
	if period.Op != ir.OpConst {
		fail(e.pos, "%s must be a constant", phrase.Place)
	}
	return period.Value.Long()
}

// Item is a lowered expression and where it starts.
type Item struct {
	Pos   diag.Pos
	Name  string // of a column
	Value *ir.Expr
}

// Conditions lowers a condition to those that it joins with `and`.
func (g *Guest) Conditions(phrase Phrase) []Item {
	s, whole := g.parse(phrase)
	var items []Item
	var add func(e *expr)
	add = func(e *expr) {
		if e.kind != exprLogic || e.text != "and" {
			items = append(items, Item{Pos: e.start(), Value: s.typed(e, event.BoolType, "a condition in "+phrase.Place)})
			return
		}
		for _, operand := range e.args {
			add(operand)
		}
	}
	add(whole)
	return items
}

func (e *expr) start() diag.Pos {
	if len(e.args) > 0 && e.args[0] != nil && e.args[0].pos.Offset <= e.pos.Offset {
		return e.args[0].start()
	}
	return e.pos
}

// Finish adds a statement that gives a row of the columns for each row of the stream that passes where.
func (g *Guest) Finish(stream *ir.Stream, subqueries []*ir.Subquery, where *ir.Expr, columns []Item) {
	c := g.checker
	if c.statement.Subqueries != nil {
		unsupported(c.statement.Pos, "outside EPL, a declared expression with a subquery")
	}
	var list columnList
	for _, item := range columns {
		list.list = append(list.list, column{name: name{item.Name, item.Pos}, value: item.Value})
	}
	q := &ir.Select{Where: where}
	var insert *insertSyntax
	if g.Name.Text != "" {
		insert, q.Into = &insertSyntax{name: g.Name.name()}, &ir.Target{Store: c.stores[g.Name.Text]}
	}
	q.Project = c.scope("").project(list, insert)
	s := c.statement
	s.Streams, s.Subqueries, s.Select, s.Schema = []*ir.Stream{stream}, subqueries, q, q.Project.Schema
	s.Text = normalise(innerTokens(g.Tokens)) + c.used()
	if namesake := c.names[g.Name.Text]; namesake != nil && namesake.Published {
		fail(g.Name.Pos, "another statement is already named %q", g.Name.Text)
	}
	c.register(g.Name.name())
}
