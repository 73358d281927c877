package epl

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
)

// inertAnnotations change nothing about a statement's rows.
var inertAnnotations = []string{
	"Description", "Tag", "public", "protected", "private", "BusEventType", "EventRepresentation", "NoLock", "Audit",
}

// activeAnnotations are read by annotate.
var activeAnnotations = []string{"name", "Hint", "IterableUnbound", "Priority", "Drop", "Hook"}

var knownAnnotations = slices.Concat(activeAnnotations, placementAnnotations, inertAnnotations)

func isAmong(word string, words []string) bool {
	return slices.ContainsFunc(words, func(known string) bool { return strings.EqualFold(word, known) })
}

func (p *parser) annotations() (notes []annotation) {
	for p.accept("@") {
		note := annotation{name: p.annotationName()}
		switch {
		case !p.sees("("):
		case isAmong(note.text, knownAnnotations) && !isAmong(note.text, inertAnnotations):
			start := p.at
			note.args = p.arguments()
			note.argsText = strings.TrimSpace(normalise(p.tokens[start+1 : p.at-1]))
		default:
			p.skipBrackets() // Java allows more here than an expression
		}
		notes = append(notes, note)
	}
	return notes
}

// annotationName leaves out the package of Esper's own annotations.
func (p *parser) annotationName() name {
	n := p.word("an annotation")
	for p.accept(".") {
		last := p.word("an annotation").text
		n.text += "." + last
		if !p.sees(".") && strings.HasPrefix(n.text, "com.espertech.") {
			n.text = last
		}
	}
	return n
}

func (p *parser) skipBrackets() {
	open := p.take()
	for depth := 0; p.peek().kind != tokenEnd && (depth > 0 || !p.sees(")")); {
		switch p.take().key {
		case "(":
			depth++
		case ")":
			depth--
		}
	}
	p.close(open, ")")
}

// annotate applies the annotations and returns the statement's @name, if it has one.
func (c *checker) annotate(annotations []annotation) (named name) {
	hasPriority := false
	for _, note := range annotations {
		switch strings.ToLower(note.text) {
		case "name":
			named = name{annotationText(note), note.pos}
			if !named.given() {
				fail(note.pos, "a statement's name cannot be empty")
			}
		case "iterableunbound":
			c.statement.Iterable = true
		case "hint":
			c.hint(note)
		case "priority":
			c.statement.Priority = c.priority(note)
			hasPriority = true
		case "drop":
			c.statement.Drops = true
		case "audit":
			c.warn(note.pos, "@Audit prints nothing; insitu why says what a rule has done with an event")
		case "hook":
			unsupported(note.pos, "@"+note.text)
		default:
			c.passOver(note)
		}
	}
	if c.statement.Drops && !hasPriority {
		c.statement.Priority = 1 // so that it comes before the statements that have none
	}
	return named
}

// passOver takes an annotation that has no effect here. A product that embeds Esper may add any of its own.
func (c *checker) passOver(note annotation) {
	if isAmong(note.text, knownAnnotations) {
		return
	}
	for _, known := range knownAnnotations {
		if isSlip(strings.ToLower(note.text), strings.ToLower(known)) {
			fail(note.pos, "no annotation is named %q; did you mean %q?", note.text, known)
		}
	}
	if !c.foreign[note.text] {
		c.foreign[note.text] = true
		c.warn(note.pos, "@%s is not one of insitu's annotations, and is ignored wherever it stands", note.text)
	}
}

// isSlip reports whether a word has one letter wrong or two swapped. A long word may have two wrong.
func isSlip(word, known string) bool {
	const short, long = 3, 8
	if len(known) <= short || len(word) > len(known)+2 {
		return false
	}
	sorted := func(s string) string { return string(slices.Sorted(slices.Values([]byte(s)))) }
	distance := levenshtein.ComputeDistance(word, known)
	return distance == 1 || distance == 2 && (len(known) >= long || sorted(word) == sorted(known))
}

func (c *Compiler) warn(pos diag.Pos, format string, args ...any) {
	if len(c.program.Warnings) < diag.MaxErrors {
		c.program.Warnings = append(c.program.Warnings, diag.Errorf(pos, format, args...))
	}
}

func (c *checker) priority(note annotation) int {
	value := annotationValue(note)
	if value == nil && note.args == nil {
		return 0
	}
	if value == nil || value.typ.Kind != event.KindInt {
		fail(note.pos, "@%s takes a whole number, as in @Priority(10)", note.text)
	}
	return int(value.value.Long())
}

var annotationExamples = map[string]string{
	"strategy": ", as in @strategy('push')", "coordinator": ", as in @coordinator('north')", "latency": ", as in @latency('2 sec')",
}

func annotationText(note annotation) string {
	value := annotationValue(note)
	if value == nil || value.typ.Kind != event.KindString {
		fail(note.pos, "@%s takes one string, in quotes%s", note.text, annotationExamples[strings.ToLower(note.text)])
	}
	return value.value.Str()
}

// annotationValue returns the literal in @A(x) or @A(value=x), or nil.
func annotationValue(note annotation) *expr {
	if len(note.args) != 1 {
		return nil
	}
	arg := note.args[0]
	if arg.kind == exprBinary && arg.text == "=" && arg.args[0].text == "value" {
		arg = arg.args[1]
	}
	if arg.kind != exprLiteral {
		return nil
	}
	return arg
}
