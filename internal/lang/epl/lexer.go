package epl

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"insitu/internal/base/diag"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a name or a keyword
	tokenQuoted           // a name in backticks
	tokenNumber
	tokenString
	tokenSymbol
	tokenInvalid // text is the reason
)

type token struct {
	kind tokenKind
	text string // without quotes and escapes
	key  string // what the grammar matches: a symbol, or a word in lower case
	pos  diag.Pos
	end  int // the offset after it
}

func (t token) String() string {
	if t.kind == tokenEnd {
		return "the end of the statement"
	}
	return strconv.Quote(t.text)
}

var twoCharSymbols = []string{"->", "=>", "<=", ">=", "<>", "!=", "||"}

type lexer struct {
	source *diag.Source
	offset int
}

// statement returns the tokens up to the next semicolon, closed by a tokenEnd, and whether the source goes on.
func (l *lexer) statement() (tokens []token, more bool) {
	for {
		t := l.next()
		if t.kind == tokenEnd || t.key == ";" {
			return append(tokens, token{pos: t.pos}), t.kind != tokenEnd
		}
		tokens = append(tokens, t)
	}
}

func (l *lexer) rest() string { return l.source.Text[l.offset:] }

func (l *lexer) next() token {
	closed := l.skipSpace()
	t := token{pos: diag.Pos{Source: l.source, Offset: l.offset}}
	rest := l.rest()
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case !closed:
		t.kind, t.text, size = tokenInvalid, "this comment is never closed", len(rest)
	case rest == "":
	case isLetter(first):
		size = lengthWhile(rest, func(r rune) bool { return isLetter(r) || unicode.IsDigit(r) })
		t.kind, t.text, t.key = tokenWord, rest[:size], strings.ToLower(rest[:size])
	case isDigit(first) || first == '.' && len(rest) > 1 && isDigit(rune(rest[1])):
		size = numberLength(rest)
		t.kind, t.text = tokenNumber, rest[:size]
	case first == '\'' || first == '"' || first == '`':
		t.kind, t.text, size = quoted(rest)
	case strings.ContainsRune("()[]{},.;:#@?*/%+-=<>&|^", first) || strings.HasPrefix(rest, "!="):
		for _, symbol := range twoCharSymbols {
			if strings.HasPrefix(rest, symbol) {
				size = 2
			}
		}
		t.kind, t.text, t.key = tokenSymbol, rest[:size], rest[:size]
	case first == utf8.RuneError && size == 1:
		t.kind, t.text = tokenInvalid, "the file is not UTF-8"
	default:
		t.kind, t.text = tokenInvalid, "unexpected character "+strconv.QuoteRune(first)
	}
	l.offset += size
	t.end = l.offset
	return t
}

// skipSpace passes white space and comments. It reports false at a comment that never ends.
func (l *lexer) skipSpace() bool {
	for {
		l.offset += lengthWhile(l.rest(), func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		switch rest := l.rest(); {
		case strings.HasPrefix(rest, "//"):
			l.offset += lengthWhile(rest, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				return false
			}
			l.offset += end + 4
		default:
			return true
		}
	}
}

func isLetter(r rune) bool { return unicode.IsLetter(r) || r == '_' || r == '$' }
func isDigit(r rune) bool  { return r >= '0' && r <= '9' }

func lengthWhile(s string, accept func(rune) bool) int {
	return len(s) - len(strings.TrimLeftFunc(s, accept))
}

func numberLength(s string) int {
	at := func(i int) rune {
		if i < len(s) {
			return unicode.ToLower(rune(s[i]))
		}
		return 0
	}
	n := lengthWhile(s, isDigit)
	if s[0] == '0' && at(1) == 'x' {
		return lengthWhile(s, func(r rune) bool { return isDigit(r) || isLetter(r) })
	}
	if at(n) == '.' && !isLetter(at(n+1)) {
		n += 1 + lengthWhile(s[n+1:], isDigit)
	}
	if at(n) == 'e' {
		digits := n + 1
		if at(digits) == '+' || at(digits) == '-' {
			digits++
		}
		if isDigit(at(digits)) {
			n = digits + lengthWhile(s[digits:], isDigit)
		}
	}
	if strings.ContainsRune("lfd", at(n)) && !isLetter(at(n+1)) {
		n++
	}
	return n
}

// quoted reads a string or a quoted name. A backslash that starts no escape
// stays, so that regular expressions read naturally.
func quoted(s string) (kind tokenKind, text string, size int) {
	quote := s[0]
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		switch c := s[i]; {
		case c == quote && !utf8.ValidString(b.String()):
			return tokenInvalid, "the file is not UTF-8", i + 1
		case c == quote && quote == '`':
			return tokenQuoted, b.String(), i + 1
		case c == quote:
			return tokenString, b.String(), i + 1
		case c == '\\' && quote != '`' && i+1 < len(s):
			unescaped, length := escape(s[i:])
			b.WriteString(unescaped)
			i += length - 1
		default:
			b.WriteByte(c)
		}
	}
	return tokenInvalid, "this quote is never closed", len(s)
}

func escape(s string) (text string, length int) {
	if i := strings.IndexByte(`nrt\'"`, s[1]); i >= 0 {
		return "\n\r\t\\'\""[i : i+1], 2
	}
	if s[1] == 'u' && len(s) >= 6 {
		if code, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return string(rune(code)), 6
		}
	}
	return `\`, 1
}

// normalise returns the tokens as one line, free of comments and layout.
func normalise(tokens []token) string {
	var b strings.Builder
	for _, t := range tokens {
		switch {
		case t.kind == tokenString:
			b.WriteString(strconv.Quote(t.text))
		case t.kind == tokenQuoted:
			b.WriteString("`" + t.text + "`")
		case reserved[t.key]:
			b.WriteString(t.key)
		default:
			b.WriteString(t.text)
		}
		b.WriteByte(' ')
	}
	return b.String()
}
