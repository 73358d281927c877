package epn

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"insitu/internal/base/diag"
)

// maxNesting is how deep the JSON of a network may be. The format itself needs 7 levels.
const maxNesting = 64

type nodeKind uint8

const (
	missing nodeKind = iota // or null
	scalar
	list
	object
)

// node is a JSON value that knows its place. A missing one has the place of its parent.
type node struct {
	kind     nodeKind
	pos      diag.Pos
	parent   *node
	key      string // in an object
	index    int    // in a list
	value    string // of a scalar: Proton reads 5 and "5" alike
	children []*node
	byKey    map[string]*node
}

func parse(source *diag.Source) *node {
	if err := json.Unmarshal([]byte(source.Text), new(json.RawMessage)); err != nil {
		offset := len(source.Text)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && !strings.Contains(err.Error(), "unexpected end") {
			offset = max(int(syntax.Offset)-1, 0)
		}
		panic(diag.Errorf(diag.Pos{Source: source, Offset: offset}, "this is not JSON: %v", err))
	}
	p := parser{source, json.NewDecoder(strings.NewReader(source.Text))}
	p.tokens.UseNumber()
	return p.fill(&node{}, 0)
}

// parser reads a text that is known to be JSON.
type parser struct {
	source *diag.Source
	tokens *json.Decoder
}

func (p *parser) next() (json.Token, diag.Pos) {
	rest := strings.TrimLeft(p.source.Text[p.tokens.InputOffset():], " \t\r\n,:")
	pos := diag.Pos{Source: p.source, Offset: len(p.source.Text) - len(rest)}
	token, err := p.tokens.Token()
	if err != nil {
		panic(diag.Errorf(pos, "this is not JSON: %v", err))
	}
	return token, pos
}

func (p *parser) fill(n *node, depth int) *node {
	var token json.Token
	switch token, n.pos = p.next(); token {
	case nil:
		return n
	case json.Delim('['):
		n.kind = list
	case json.Delim('{'):
		n.kind, n.byKey = object, map[string]*node{}
	default:
		n.kind, n.value = scalar, fmt.Sprint(token)
		return n
	}
	if depth == maxNesting {
		panic(diag.Errorf(n.pos, "a network may be nested at most %d levels deep", maxNesting))
	}
	for p.tokens.More() {
		child := &node{parent: n, index: len(n.children)}
		if n.kind == object {
			key, _ := p.next()
			child.key = fmt.Sprint(key)
			n.byKey[child.key] = child
		}
		n.children = append(n.children, p.fill(child, depth+1))
	}
	p.next()
	return n
}

func (n *node) path() string {
	switch {
	case n.parent == nil:
		return ""
	case n.parent.kind == list:
		return fmt.Sprintf("%s[%d]", n.parent.path(), n.index)
	case n.parent.parent == nil:
		return n.key
	}
	return n.parent.path() + "." + n.key
}

// fail abandons the definition at hand.
func (n *node) fail(format string, args ...any) { n.failAt(n.pos, format, args...) }

func (n *node) failAt(pos diag.Pos, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if path := n.path(); path != "" {
		message = path + ": " + message
	}
	panic(&diag.Error{Pos: pos, Msg: message})
}

// inside returns the place in the file of a byte of a string's value.
func (n *node) inside(offset int) diag.Pos {
	pos, text := n.pos, n.pos.Source.Text
	if text[pos.Offset] != '"' {
		return pos
	}
	for pos.Offset++; offset > 0 && text[pos.Offset] != '"'; {
		written, meant := 1, 1
		if rest := text[pos.Offset:]; strings.HasPrefix(rest, `\u`) {
			code, _ := strconv.ParseUint(rest[2:6], 16, 16)
			if written, meant = 6, 2; !utf16.IsSurrogate(rune(code)) { // each half stands for two of four bytes
				meant = utf8.RuneLen(rune(code))
			}
		} else if rest[0] == '\\' {
			written = 2
		}
		pos.Offset, offset = pos.Offset+written, offset-meant
	}
	return pos
}

// excerpt returns a part of a scalar's value. In a long one it has the value's place, since finding its own takes a pass.
func (n *node) excerpt(from, to int) diag.Excerpt {
	const longest = 4096
	if len(n.value) > longest {
		return diag.Excerpt{Pos: n.pos, Text: n.value[from:to]}
	}
	return diag.Excerpt{Pos: n.inside(from), Text: n.value[from:to]}
}

func (n *node) written() diag.Excerpt { return n.excerpt(0, len(n.value)) }

// get returns a member of an object. As in Proton, the last of two with one key counts.
func (n *node) get(key string) *node {
	n.expect(object, "an object")
	if child := n.byKey[key]; child != nil {
		return child
	}
	return &node{pos: n.pos, parent: n, key: key}
}

func (n *node) expect(kind nodeKind, what string) {
	if n.kind != kind && n.kind != missing {
		n.fail("this must be %s", what)
	}
}

func (n *node) items() []*node {
	n.expect(list, "a list")
	return n.children
}

func (n *node) members() []*node {
	n.expect(object, "an object")
	return slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { return n.byKey[child.key] != child })
}

// given is false for a blank string too, which Proton's editor writes for what is left empty.
func (n *node) given() bool { return n.text() != "" }

// blank is the opposite of given for a node of any kind.
func (n *node) blank() bool { return len(n.children) == 0 && strings.TrimSpace(n.value) == "" }

func (n *node) text() string {
	n.expect(scalar, "a string, a number or a boolean")
	return strings.TrimSpace(n.value)
}

func (n *node) required() string {
	if !n.given() {
		n.fail("this is missing%s", n.misspelt())
	}
	return n.text()
}

// misspelt points at a key that may have been meant for a missing one.
func (n *node) misspelt() string {
	if n.kind == missing && n.parent != nil {
		for _, sibling := range n.parent.children {
			if strings.EqualFold(sibling.key, n.key) && sibling != n {
				return fmt.Sprintf("; %q has the wrong case", sibling.key)
			}
		}
	}
	return ""
}

func (n *node) flag() bool { return n.given() && n.oneOf("false", "true") == 1 }

// oneOf returns which of the words a node holds, in any case.
func (n *node) oneOf(words ...string) int {
	i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, n.text()) })
	choices := strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
	if !n.given() {
		n.fail("this is missing%s; it must be %s", n.misspelt(), choices)
	} else if i < 0 {
		n.fail("%q is not %s%s", n.text(), choices, diag.Suggest(n.text(), words))
	}
	return i
}

// optionOf is oneOf, with the first word as the default.
func (n *node) optionOf(words ...string) int {
	if !n.given() {
		return 0
	}
	return n.oneOf(words...)
}

func (n *node) whole(low, high int64) int64 {
	value, err := strconv.ParseInt(n.required(), 10, 64)
	if err != nil || value < low || value > high {
		n.fail("%q is not a whole number from %d to %d", n.text(), low, high)
	}
	return value
}

func (n *node) number() float64 {
	value, err := strconv.ParseFloat(n.required(), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		n.fail("%q is not a number", n.text())
	}
	return value
}

// without returns a copy of an object for canonical, less some keys.
func (n *node) without(keys []string) *node {
	rest := *n
	rest.byKey = maps.Clone(n.byKey)
	maps.DeleteFunc(rest.byKey, func(key string, _ *node) bool { return slices.Contains(keys, key) })
	return &rest
}

// remarks are keys that say nothing about a definition's meaning.
var remarks = []string{"createdDate", "createdBy", "description"}

// canonical writes n so that layout, key order and remarks make no difference.
func (n *node) canonical() string {
	var parts []string
	switch n.kind {
	case list:
		for _, child := range n.children {
			parts = append(parts, child.canonical())
		}
	case object:
		for _, key := range slices.Sorted(maps.Keys(n.byKey)) {
			if !slices.Contains(remarks, key) || n.key == "expressions" {
				parts = append(parts, strconv.Quote(key)+n.byKey[key].canonical())
			}
		}
	default:
		return strconv.Quote(n.value)
	}
	return "(" + strings.Join(parts, " ") + ")"
}
