// Package diag reports problems in query files by place and cause.
package diag

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Source is a query file.
type Source struct {
	Name string
	Text string
}

// Pos is a place in a Source.
type Pos struct {
	Source *Source
	Offset int // in bytes
}

// LineCol returns the place counted from 1, with columns in runes.
func (p Pos) LineCol() (line, col int) {
	before := p.Source.Text[:p.Offset]
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[p.lineStart():]) + 1
}

func (p Pos) lineStart() int { return strings.LastIndexByte(p.Source.Text[:p.Offset], '\n') + 1 }

func (p Pos) String() string {
	line, col := p.LineCol()
	return fmt.Sprintf("%s:%d:%d", p.Source.Name, line, col)
}

// Excerpt is a part of a rule as its author wrote it. It is zero for a part that a front end has made up.
type Excerpt struct {
	Pos
	Text string
}

// Until returns what is written from p up to an offset.
func (p Pos) Until(end int) Excerpt {
	if p.Source == nil || end <= p.Offset {
		return Excerpt{}
	}
	return Excerpt{p, p.Source.Text[p.Offset:end]}
}

// Error is one problem in a query.
type Error struct {
	Pos Pos
	Msg string
}

// Errorf returns an Error at pos.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{pos, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Msg }

// excerptRunes is how much of a line is shown on each side of the caret.
const excerptRunes = 100

// excerpt returns the source line and, under it, a caret at the problem.
func (e *Error) excerpt() string {
	text := e.Pos.Source.Text
	rest, _, _ := strings.Cut(text[e.Pos.Offset:], "\n")
	before, after := printable(text[e.Pos.lineStart():e.Pos.Offset]), printable(strings.TrimRight(rest, "\r"))
	before, after = before[max(0, len(before)-excerptRunes):], after[:min(len(after), excerptRunes)]
	return "  " + string(before) + string(after) + "\n  " + strings.Repeat(" ", len(before)) + "^"
}

func printable(s string) []rune {
	return []rune(strings.Map(func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return ' '
		}
		return r
	}, s))
}

// MaxErrors is how many problems are reported at once.
const MaxErrors = 20

// List is the problems of one compilation, in source order.
type List []*Error

func (l List) Error() string {
	parts := make([]string, len(l))
	for i, e := range l {
		parts[i] = e.Error() + "\n" + e.excerpt()
	}
	return strings.Join(parts, "\n")
}

// maxSuggestLength keeps the quadratic comparison away from absurd names.
const maxSuggestLength = 200

// Suggest returns `; did you mean "x"?` for the candidate nearest to a
// misspelt name, or "" if none is near.
func Suggest(name string, candidates []string) string {
	best, bestDistance := "", len(name)/3+2
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		if max(len(name), len(candidate)) > maxSuggestLength || candidate == name {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < min(bestDistance, len(name)) {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
