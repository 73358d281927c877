package epl

import (
	"slices"
	"strings"

	"insitu/internal/base/diag"
)

// Limits on one statement.
const (
	maxNesting = 200       // brackets, subqueries, and operators in one chain
	maxWindows = 16        // on one stream
	maxTokens  = 1_000_000 // as written
	maxNodes   = 1_000_000 // with declared expressions written out
)

// reserved words cannot be names unless they are in backticks.
var reserved = wordSet(`all and any as between by case create delete distinct else end escape every exists false from
	full group having in inner insert into is join left like limit match_recognize merge not null offset on or order outer
	output pattern regexp right select set some then true unidirectional until update when where while`)

// softKeywords are the reserved words that can still name a field or a column.
var softKeywords = wordSet("escape every full join left merge outer pattern right unidirectional until while")

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// fail abandons the current statement. Parsing and checking recurse deeply and
// stop at a statement's first problem, so it travels by panic, as far as attempt.
func fail(pos diag.Pos, format string, args ...any) {
	panic(diag.Errorf(pos, format, args...))
}

func unsupported(pos diag.Pos, feature string) { fail(pos, "%s is not supported", feature) }

func attempt(work func()) (problem *diag.Error) {
	defer func() {
		if cause := recover(); cause != nil {
			var ours bool
			if problem, ours = cause.(*diag.Error); !ours {
				panic(cause)
			}
		}
	}()
	work()
	return nil
}

// parser reads the tokens of one statement.
type parser struct {
	tokens []token
	at     int
	depth  int
}

func newParser(tokens []token) *parser {
	for _, t := range tokens {
		if t.kind == tokenInvalid {
			fail(t.pos, "%s", t.text)
		}
	}
	if len(tokens) > maxTokens {
		fail(tokens[0].pos, "a statement may have at most %d words and symbols", maxTokens)
	}
	return &parser{tokens: tokens}
}

func (p *parser) ahead(n int) token { return p.tokens[min(p.at+n, len(p.tokens)-1)] }
func (p *parser) peek() token       { return p.ahead(0) }
func (p *parser) pos() diag.Pos     { return p.peek().pos }

func (p *parser) take() token {
	t := p.peek()
	p.at = min(p.at+1, len(p.tokens)-1)
	return t
}

// since returns what has been taken from a place on.
func (p *parser) since(start diag.Pos) diag.Excerpt { return start.Until(p.tokens[max(p.at-1, 0)].end) }

// written notes the text of an expression that has just been parsed, unless it has one from inside its brackets.
func (p *parser) written(start diag.Pos, e *expr) *expr {
	if e.written.Text == "" {
		e.written = p.since(start)
	}
	return e
}

// sees reports whether the next tokens are these, in order.
func (p *parser) sees(keys ...string) bool {
	for i, key := range keys {
		if p.ahead(i).key != key {
			return false
		}
	}
	return true
}

func (p *parser) seesAny(keys ...string) bool { return slices.Contains(keys, p.peek().key) }

// accept takes the next tokens if they are these.
func (p *parser) accept(keys ...string) bool {
	if !p.sees(keys...) {
		return false
	}
	p.at += len(keys)
	return true
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.accept(key) {
			p.expected(`"`+key+`"`, key)
		}
	}
}

// expected fails at the next token, which may be a misspelling of one of the words.
func (p *parser) expected(what string, words ...string) {
	t, hint := p.peek(), ""
	if t.kind == tokenWord && !reserved[t.key] {
		hint = diag.Suggest(t.key, words)
	}
	fail(t.pos, "expected %s but found %s%s", what, t, hint)
}

// close takes the bracket that ends the one opened at open.
func (p *parser) close(open token, bracket string) {
	if !p.accept(bracket) {
		line, col := open.pos.LineCol()
		fail(p.pos(), "expected %q, to close the %s at %d:%d, but found %s", bracket, open, line, col, p.peek())
	}
}

// bracketed parses what lies between two brackets.
func bracketed[T any](p *parser, open, end string, inside func() T) T {
	first := p.peek()
	p.expect(open)
	defer p.nest()()
	result := inside()
	p.close(first, end)
	return result
}

func separated[T any](p *parser, separator string, item func() T) []T {
	items := []T{item()}
	for p.accept(separator) {
		items = append(items, item())
	}
	return items
}

// list parses a possibly empty list in round brackets.
func list[T any](p *parser, item func() T) []T {
	return bracketed(p, "(", ")", func() []T {
		if p.sees(")") {
			return nil
		}
		return separated(p, ",", item)
	})
}

// nest counts a level of nesting, and returns what leaves it and all counted since.
func (p *parser) nest() (leave func()) {
	outside := p.depth
	if p.depth++; p.depth > maxNesting {
		fail(p.pos(), "the statement is nested more than %d levels deep", maxNesting)
	}
	return func() { p.depth = outside }
}

func (t token) isName() bool { return t.kind == tokenQuoted || t.kind == tokenWord && !reserved[t.key] }

func (p *parser) name(what string) name {
	if t := p.peek(); t.kind == tokenWord && reserved[t.key] {
		fail(t.pos, "expected %s but found the keyword %s; as a name, write it `%s`", what, t, t.text)
	}
	return p.word(what)
}

// word is name for places where a keyword is not ambiguous.
func (p *parser) word(what string) name {
	if t := p.peek(); t.kind != tokenWord && t.kind != tokenQuoted || t.text == "" {
		p.expected(what)
	}
	t := p.take()
	return name{t.text, t.pos}
}

func (p *parser) fieldName() name {
	if softKeywords[p.peek().key] {
		return p.word("a name")
	}
	return p.name("a name")
}

func (p *parser) columnName() name { return p.word("a column name") }
func (p *parser) typeName() name   { return p.name("an event type") }

// alias parses an optional `as name`, or a bare name that is none of the words that may follow.
func (p *parser) alias(following ...string) name {
	if p.accept("as") {
		return p.fieldName()
	}
	if p.peek().isName() && !p.seesAny(following...) {
		return p.name("a name")
	}
	return name{}
}

// optional parses an expression if the keywords come next.
func (p *parser) optional(keys ...string) *expr {
	if p.accept(keys...) {
		return p.expression()
	}
	return nil
}

func (p *parser) finish() {
	if p.peek().kind != tokenEnd {
		p.expected(`";"`, "where", "group", "having", "output", "order", "limit")
	}
}
