package clause

import (
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/lang/epl"
)

// cursor reads a part of a statement. Its last token is the one that follows that part, and is never taken.
type cursor struct{ tokens []epl.Token }

func (c *cursor) done() bool      { return len(c.tokens) == 1 }
func (c *cursor) peek() epl.Token { return c.tokens[0] }

// written is for a cursor that is not done.
func (c *cursor) written() diag.Excerpt { return c.peek().Pos.Until(c.tokens[len(c.tokens)-2].End) }

func (c *cursor) take() epl.Token {
	t := c.peek()
	if !c.done() {
		c.tokens = c.tokens[1:]
	}
	return t
}

func (c *cursor) sees(keys ...string) bool {
	return len(keys) < len(c.tokens) &&
		slices.EqualFunc(keys, c.tokens[:len(keys)], func(key string, t epl.Token) bool { return key == t.Key })
}

func (c *cursor) accept(keys ...string) bool {
	seen := c.sees(keys...)
	if seen {
		c.tokens = c.tokens[len(keys):]
	}
	return seen
}

// expected fails at the next token, which may be a misspelling of one of the words.
func (c *cursor) expected(what string, words ...string) {
	t, hint := c.peek(), ""
	if t.IsName() && !c.done() {
		hint = diag.Suggest(t.Key, words)
	}
	epl.Fail(t.Pos, "expected %s but found %s%s", what, t, hint)
}

func (c *cursor) finish(what string) {
	if !c.done() {
		c.expected(what, clauseWords...)
	}
}

func (c *cursor) name(what string) epl.Token {
	if t := c.peek(); !c.done() && t.IsWord() && !t.IsName() {
		epl.Fail(t.Pos, "expected %s but found the keyword %s; as a name, write it `%s`", what, t, t.Text)
	} else if c.done() || !t.IsName() {
		c.expected(what)
	}
	return c.take()
}

// inside takes the bracket that comes next, and all up to its partner. It returns what lies between them.
func (c *cursor) inside() *cursor {
	end := 0
	for depth := 1; depth > 0; depth += nesting(c.tokens[end]) {
		end++
	}
	inner := &cursor{c.tokens[1 : end+1]}
	c.tokens = c.tokens[end+1:]
	return inner
}

// checkBrackets fails unless each bracket has a partner. A range, as in `x in (1:5]`, may mix round and square.
func checkBrackets(tokens []epl.Token) {
	var open []int
	for i, t := range tokens {
		switch last := len(open) - 1; {
		case nesting(t) > 0:
			if open = append(open, i); len(open) > maxNesting {
				epl.Fail(t.Pos, "the query is nested more than %d levels deep", maxNesting)
			}
		case nesting(t) == 0:
		case last < 0:
			epl.Fail(t.Pos, "this %s closes nothing", t)
		default:
			opener := tokens[open[last]]
			if isRange := tokens[open[last]-1].Key == "in" && opener.Key != "{" && t.Key != "}"; t.Key != closers[opener.Key] && !isRange {
				line, col := opener.Pos.LineCol()
				epl.Fail(t.Pos, "expected %q, to close the %s at %d:%d, but found %s", closers[opener.Key], opener, line, col, t)
			}
			open = open[:last]
		}
	}
	if len(open) > 0 {
		epl.Fail(tokens[open[0]].Pos, "this %s is never closed", tokens[open[0]])
	}
}

var closers = map[string]string{"(": ")", "[": "]", "{": "}"}

func nesting(t epl.Token) int {
	switch t.Key {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// items splits what remains at the commas outside brackets. Each item ends with the token that follows it.
func (c *cursor) items() [][]epl.Token {
	var items [][]epl.Token
	start, depth := 0, 0
	for i, t := range c.tokens {
		if depth += nesting(t); t.Key == "," && depth == 0 || i == len(c.tokens)-1 {
			items, start = append(items, c.tokens[start:i+1]), i+1
		}
	}
	return items
}

// written returns the tokens as they are spelt, with a space only between two words.
func written(tokens []epl.Token) string {
	var b strings.Builder
	isWord := func(t epl.Token) bool { return t.IsWord() || t.IsNumber() }
	for i, t := range tokens {
		if i > 0 && isWord(t) && isWord(tokens[i-1]) {
			b.WriteByte(' ')
		}
		b.WriteString(t.Pos.Source.Text[t.Pos.Offset:t.End])
	}
	return b.String()
}

var clauseWords = []string{"query", "from", "pattern", "where", "within", "having", "return"}

// clauses are the parts of a query. One that is left out is nil.
type clauses struct{ from, pattern, where, within, having, result *cursor }

// split cuts the query at its keywords, and takes its name.
func (q *query) split() (c clauses) {
	var name *cursor
	parts := []**cursor{&name, &c.from, &c.pattern, &c.where, &c.within, &c.having, &c.result}
	if all := (&cursor{q.Tokens}); !slices.Contains(clauseWords, all.peek().Key) {
		all.expected("QUERY, FROM, PATTERN or CREATE", "query", "from", "pattern", "create")
	} else if all.accept("query") {
		q.Name = all.name("the query's name")
	}
	checkBrackets(q.Tokens)
	current, start, depth := -1, 0, 0
	for i, t := range q.Tokens {
		depth += nesting(t)
		next := slices.Index(clauseWords, t.Key)
		isName := depth > 0 || i > 0 && slices.Contains([]string{".", "as", "query"}, q.Tokens[i-1].Key)
		if (next < 0 || isName) && i < len(q.Tokens)-1 {
			continue
		}
		if current >= 0 {
			*parts[current] = &cursor{q.Tokens[start : i+1]}
		}
		switch {
		case next < 0 || next > current:
		case c.pattern != nil && next <= slices.Index(clauseWords, "pattern"):
			epl.Fail(t.Pos, `%s starts another query; end the one before it with ";"`, strings.ToUpper(t.Key))
		default:
			epl.Fail(t.Pos, "%s is out of place: the order is QUERY, FROM, PATTERN, WHERE, WITHIN, HAVING, RETURN", strings.ToUpper(t.Key))
		}
		current, start = next, i+1
	}
	if name != nil {
		name.take()
		name.finish("FROM or PATTERN")
	}
	if c.pattern == nil {
		q.from(c.from) // which may end in a misspelt PATTERN
		epl.Fail(q.Tokens[0].Pos, "this query has no PATTERN")
	}
	return c
}
