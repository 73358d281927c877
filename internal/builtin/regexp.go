package builtin

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"insitu/internal/event"
	"insitu/internal/ir"
)

// maxCachedRegexps bounds the patterns kept for rules that take them from events.
const maxCachedRegexps = 256

// javaRegexp is a compiled pattern, or the reason why it does not compile.
type javaRegexp struct {
	source string
	err    error
	// behind matches at the second character, so that ^ and \b can see the first.
	whole, anywhere, behind func() *regexp.Regexp
}

func compileRegexp(source string) *javaRegexp {
	translated, err := translateRegexp(source)
	r := &javaRegexp{source: source, err: err}
	lazily := func(before, after string) func() *regexp.Regexp {
		return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(before + translated + after) })
	}
	r.whole, r.anywhere, r.behind = lazily(`\A(?:`, `)\z`), lazily("", ""), lazily(behindPrefix, ")")
	return r
}

const behindPrefix = `\A(?s:.)(?:`

var regexpCache struct {
	sync.Mutex
	bySource map[string]*javaRegexp
}

func cachedRegexp(source string) *javaRegexp {
	regexpCache.Lock()
	defer regexpCache.Unlock()
	r := regexpCache.bySource[source]
	if r == nil {
		if regexpCache.bySource == nil || len(regexpCache.bySource) >= maxCachedRegexps {
			regexpCache.bySource = map[string]*javaRegexp{}
		}
		r = compileRegexp(strings.Clone(source))
		regexpCache.bySource[r.source] = r
	}
	return r
}

// withRegexp compiles the second argument. It finds a repeated pattern without a lock.
func withRegexp(eval func(r *javaRegexp, args []event.Value) (event.Value, error)) evalFunc {
	var latest atomic.Pointer[javaRegexp]
	return func(args []event.Value) (event.Value, error) {
		source, r := args[1].Str(), latest.Load()
		if len(source) > MaxPatternBytes {
			return event.Null, errPatternTooLong
		}
		if r == nil || r.source != source {
			r = cachedRegexp(source)
			latest.Store(r)
		}
		if r.err != nil {
			return event.Null, r.err
		}
		return eval(r, args)
	}
}

// Regexp returns the test whether a whole text matches a pattern.
func Regexp() *ir.Func {
	return &ir.Func{Name: "regexp", Eval: withRegexp(matches)}
}

// CheckRegexp reports a pattern that is invalid, or that needs a feature which Go's regexp lacks.
func CheckRegexp(pattern string) error {
	if len(pattern) > MaxPatternBytes {
		return errPatternTooLong
	}
	_, err := translateRegexp(pattern)
	return err
}

func regexpMethods() library {
	text, texts := event.StringType, event.ArrayOf(event.StringType)
	return library{
		"matches": {fallible(event.BoolType, withRegexp(matches), text, text)},
		"split":   {fallible(texts, withRegexp(split), text, text), fallible(texts, withRegexp(split), text, text, event.IntType)},
		"replaceAll": {fallible(text, withRegexp(func(r *javaRegexp, a []event.Value) (event.Value, error) {
			return r.replace(a[0].Str(), a[2].Str(), r.findAll(a[0].Str()))
		}), text, text, text)},
		"replaceFirst": {fallible(text, withRegexp(func(r *javaRegexp, a []event.Value) (event.Value, error) {
			return r.replace(a[0].Str(), a[2].Str(), r.anywhere().FindAllStringSubmatchIndex(a[0].Str(), 1))
		}), text, text, text)},
	}
}

func matches(r *javaRegexp, a []event.Value) (event.Value, error) {
	return event.Bool(r.whole().MatchString(a[0].String())), nil
}

// findAll also finds the empty match right after another match, which Java reports and Go skips.
func (r *javaRegexp) findAll(text string) [][]int {
	found := r.anywhere().FindAllStringSubmatchIndex(text, -1)
	all := make([][]int, 0, len(found))
	for i, match := range found {
		all = append(all, match)
		end := match[1]
		if match[0] == end || i+1 < len(found) && found[i+1][0] == end {
			continue
		}
		_, size := utf8.DecodeLastRuneInString(text[:end])
		if empty := r.behind().FindStringSubmatchIndex(text[end-size:]); empty != nil {
			for j, offset := range empty {
				if offset >= 0 {
					empty[j] = end
				}
			}
			all = append(all, empty)
		}
	}
	return all
}

func split(r *javaRegexp, a []event.Value) (event.Value, error) {
	text, limit, start := a[0].Str(), 0, 0
	if len(a) == 3 {
		limit = int(a[2].Long())
	}
	var parts []string
	for _, match := range r.findAll(text) {
		if match[1] > 0 && (limit <= 0 || len(parts) < limit-1) {
			parts, start = append(parts, text[start:match[0]]), match[1]
		}
	}
	parts = append(parts, text[start:])
	for limit == 0 && start > 0 && len(parts) > 0 && parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	return stringArray(parts)
}

func (r *javaRegexp) replace(text, template string, found [][]int) (event.Value, error) {
	var out []byte
	start := 0
	for _, match := range found {
		out, start = append(out, text[start:match[0]]...), match[1]
		for rest := template; rest != ""; {
			piece, after, err := r.expand(rest, text, match)
			if err != nil {
				return event.Null, fmt.Errorf("the replacement %s %w", quoted(template), err)
			}
			if out, rest = append(out, piece...), after; len(out) > MaxStringBytes {
				return event.Null, errStringTooLong
			}
		}
	}
	return limitedString(string(out) + text[start:])
}

var errNoSuchGroup = errors.New(`has a $ that names no group; write \$ for a dollar sign`)

// expand returns what the start of a replacement stands for, and the rest of it.
func (r *javaRegexp) expand(template, text string, match []int) (piece, rest string, err error) {
	switch {
	case template == `\`:
		return "", "", errors.New("ends in a backslash")
	case template[0] == '\\':
		return template[1:2], template[2:], nil
	case template[0] != '$':
		return template[:1], template[1:], nil
	}
	group, groups := -1, len(match)/2
	if rest = template[1:]; strings.HasPrefix(rest, "{") {
		if name, after, closed := strings.Cut(rest[1:], "}"); closed && name != "" {
			group, rest = slices.Index(r.anywhere().SubexpNames(), name), after
		}
	} else {
		// Digits belong to the number for as long as it names a group.
		for rest != "" && rest[0] >= '0' && rest[0] <= '9' && max(group, 0)*10+int(rest[0]-'0') < groups {
			group, rest = max(group, 0)*10+int(rest[0]-'0'), rest[1:]
		}
	}
	switch {
	case group < 0:
		return "", "", errNoSuchGroup
	case match[2*group] < 0:
		return "", rest, nil
	}
	return text[match[2*group]:match[2*group+1]], rest, nil
}
