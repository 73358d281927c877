package eep

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenName
	tokenSymbol // an operator, a bracket or a keyword
	tokenNumber
	tokenString
	tokenDate
)

type token struct {
	kind   tokenKind
	text   string // as written
	symbol string // the one spelling that the parser knows
	offset int
}

var symbols = map[string]string{
	"not": "not", "!": "not", "or": "or", "|": "or", "||": "or", "xor": "xor", "^": "xor", "and": "and", "&": "and", "&&": "and",
	"=": "=", "==": "=", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">=",
	"++": "++", "+": "+", "-": "-", "*": "*", "/": "/", "(": "(", ")": ")", "{": "{", "}": "}", ",": ",",
	"if": "if", "then": "then", "elseif": "elseif", "else": "else", "endif": "endif",
	"true": "true", "false": "false", "null": "null",
}

// foreignSymbols are what those who know other languages will try.
var foreignSymbols = map[string]string{
	"%": "use Mod(a, b)", "<>": "use !=", "=>": "use >=", "=<": "use <=",
	"[": "use ArrayGet(array, index), or {1, 2} for an array", "?": "use if c then a else b endif",
}

var (
	datePattern   = regexp.MustCompile(`^\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d`)
	numberPattern = regexp.MustCompile(`^(\d+(\.\d+)?|\.\d+)([eE][-+]?\d+)?`)
	namePattern   = regexp.MustCompile(`^[\pL_][\pL\pM\pN_]*(\.[\pL\pM\pN_]+)*`)
)

// scan returns the first token at or after offset.
func scan(text string, offset int) (token, error) {
	rest := strings.TrimLeftFunc(text[offset:], unicode.IsSpace)
	offset = len(text) - len(rest)
	if rest == "" {
		return token{offset: offset}, nil
	}
	if rest[0] == '\'' || rest[0] == '"' {
		size := strings.IndexByte(rest[1:], rest[0])
		if size < 0 {
			return token{}, errorAt(offset, "the string has no closing %c", rest[0])
		}
		return token{kind: tokenString, text: rest[:size+2], offset: offset}, nil
	}
	if date := datePattern.FindString(rest); date != "" {
		return token{kind: tokenDate, text: date, offset: offset}, nil
	}
	if number := numberPattern.FindString(rest); number != "" {
		return token{kind: tokenNumber, text: number, offset: offset}, nil
	}
	if name := namePattern.FindString(rest); name != "" {
		if symbol := symbols[strings.ToLower(name)]; symbol != "" {
			return token{tokenSymbol, name, symbol, offset}, nil
		}
		return token{kind: tokenName, text: name, offset: offset}, nil
	}
	for size := min(2, len(rest)); size > 0; size-- {
		if symbol := symbols[rest[:size]]; symbol != "" {
			return token{tokenSymbol, rest[:size], symbol, offset}, nil
		}
		if hint := foreignSymbols[rest[:size]]; hint != "" {
			return token{}, errorAt(offset, "there is no %s in Proton's expressions; %s", rest[:size], hint)
		}
	}
	character, _ := utf8.DecodeRuneInString(rest)
	return token{}, errorAt(offset, "unexpected character %q", character)
}
