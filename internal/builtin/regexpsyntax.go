package builtin

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// classEscapes holds, as the inside of a class, the escapes that Go lacks or defines otherwise.
var classEscapes = map[string]string{
	`s`: `\t-\r `, `h`: ` \t\xA0\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}`, `v`: `\n-\r\x85\x{2028}\x{2029}`, `e`: `\x1b`,
	`p{Lower}`: `a-z`, `p{Upper}`: `A-Z`, `p{ASCII}`: `[:ascii:]`, `p{Alpha}`: `[:alpha:]`, `p{Digit}`: `0-9`,
	`p{Alnum}`: `[:alnum:]`, `p{Punct}`: `[:punct:]`, `p{Graph}`: `[:graph:]`, `p{Print}`: `[:print:]`,
	`p{Blank}`: `[:blank:]`, `p{Cntrl}`: `[:cntrl:]`, `p{XDigit}`: `[:xdigit:]`, `p{Space}`: `[:space:]`,
}

var (
	flagGroup       = regexp.MustCompile(`^\(\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])`)
	possessive      = regexp.MustCompile(`^(?:[*+?]|\{\d+(?:,\d*)?\})\+`)
	unicodeEscape   = regexp.MustCompile(`^\\u([[:xdigit:]]{4})(?:\\u([dD][c-fC-F][[:xdigit:]]{2}))?`)
	bracedEscape    = regexp.MustCompile(`^\\[pPx]\{[^}]*\}`)
	missingFeatures = [][2]string{
		{"(?=", "lookahead"},
		{"(?!", "lookahead"},
		{"(?<=", "lookbehind"},
		{"(?<!", "lookbehind"},
		{"(?>", "an atomic group"},
		{`\k`, "a backreference"},
		{`\G`, `\G`},
		{`\Z`, `\Z`},
		{`\X`, `\X`},
	}
)

type regexpTranslator struct {
	out     strings.Builder
	rest    string
	inClass bool
	dotAll  []bool // for each open group
}

// translateRegexp rewrites a Java pattern for Go.
func translateRegexp(pattern string) (string, error) {
	t := &regexpTranslator{rest: pattern, dotAll: []bool{false}}
	for t.rest != "" {
		if feature := t.step(); feature != "" {
			return "", fmt.Errorf("the regular expression %s uses %s, which is not supported", quoted(pattern), feature)
		}
	}
	// The wrapped form is the deepest and largest that is ever compiled.
	for _, form := range []string{t.out.String(), behindPrefix + t.out.String() + `)\z`} {
		if _, err := syntax.Parse(form, syntax.Perl); err != nil {
			if problem := new(syntax.Error); errors.As(err, &problem) {
				err = errors.New(problem.Code.String())
			}
			return "", fmt.Errorf("the regular expression %s is invalid: %w", quoted(pattern), err)
		}
	}
	return t.out.String(), nil
}

func (t *regexpTranslator) emit(text string, consumed int) {
	t.out.WriteString(text)
	t.rest = t.rest[consumed:]
}

func (t *regexpTranslator) keep(size int) { t.emit(t.rest[:size], size) }

// step translates one token, or names the feature that it would need.
func (t *regexpTranslator) step() (missing string) {
	for _, feature := range missingFeatures {
		if !t.inClass && strings.HasPrefix(t.rest, feature[0]) {
			return feature[1]
		}
	}
	depth := len(t.dotAll) - 1
	switch c := t.rest[0]; {
	case c == '\\':
		return t.escape()
	case t.inClass && (c == '[' || strings.HasPrefix(t.rest, "&&")):
		return "a union or intersection of character classes"
	case t.inClass:
		t.inClass = c != ']'
	case c == '[':
		// A ] that comes first is a member.
		t.inClass = true
		t.keep(len(t.rest) - len(strings.TrimPrefix(strings.TrimPrefix(t.rest[1:], "^"), "]")))
		return ""
	case c == '(':
		return t.group()
	case c == ')' && depth > 0:
		t.dotAll = t.dotAll[:depth]
	case c == '.' && !t.dotAll[depth]:
		t.emit(`[^\n\r\x85\x{2028}\x{2029}]`, 1)
		return ""
	case possessive.MatchString(t.rest):
		return "a possessive quantifier"
	}
	t.keep(1)
	return ""
}

func (t *regexpTranslator) group() (missing string) {
	dotAll := t.dotAll[len(t.dotAll)-1]
	parts := flagGroup.FindStringSubmatch(t.rest)
	if parts == nil {
		t.dotAll = append(t.dotAll, dotAll)
		t.keep(1)
		return ""
	}
	if at := strings.IndexAny(parts[0], "xdU"); at >= 0 {
		return "the flag " + parts[0][at:at+1]
	}
	dotAll = (dotAll || strings.Contains(parts[1], "s")) && !strings.Contains(parts[2], "s")
	if parts[3] == ")" {
		t.dotAll = t.dotAll[:len(t.dotAll)-1]
	}
	t.dotAll = append(t.dotAll, dotAll)
	t.emit(strings.ReplaceAll(parts[0], "u", ""), len(parts[0])) // Go always folds case by Unicode
	return ""
}

func (t *regexpTranslator) escape() (missing string) {
	r, size := utf8.DecodeRuneInString(t.rest[1:])
	token := t.rest[:1+size]
	if braced := bracedEscape.FindString(t.rest); braced != "" {
		token = braced
	}
	name, negated := token[1:], strings.ContainsRune("SHVP", r)
	if negated {
		name = strings.ToLower(name[:1]) + name[1:]
	}
	members, isClass := classEscapes[name]
	switch units := unicodeEscape.FindStringSubmatch(t.rest); {
	case isClass && !t.inClass && negated:
		t.emit("[^"+members+"]", len(token))
	case isClass && !t.inClass:
		t.emit("["+members+"]", len(token))
	case isClass && !negated:
		t.emit(members, len(token))
	case r == 'S':
		t.emit("[:^space:]", len(token))
	case isClass:
		return token + " inside a character class"
	case r >= '1' && r <= '9':
		return "a backreference"
	case r == 'R' && !t.inClass:
		t.emit(`(?:\r\n|[`+classEscapes["v"]+`])`, len(token))
	case r == 'Q':
		literal, after, _ := strings.Cut(t.rest[2:], `\E`)
		for _, c := range literal {
			t.out.WriteString(codePoint(c))
		}
		t.rest = after
	case units != nil:
		t.emit(codePoint(decodeUnits(units[1], units[2])), len(units[0]))
	case r >= utf8.RuneSelf:
		t.emit(codePoint(r), len(token))
	default:
		t.emit(strings.Replace(token, "{Is", "{", 1), len(token))
	}
	return ""
}

func codePoint(r rune) string { return fmt.Sprintf(`\x{%x}`, r) }

func decodeUnits(first, second string) rune {
	high, _ := strconv.ParseUint(first, 16, 16)
	if low, err := strconv.ParseUint(second, 16, 16); err == nil {
		return utf16.DecodeRune(rune(high), rune(low))
	}
	return rune(high)
}
