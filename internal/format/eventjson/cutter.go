package eventjson

import (
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"insitu/internal/base/event"
)

// A Cutter remembers so many steps, each of so many bytes, and no longer shape. Other records stay whole.
// Once it has left so many whole for want of room, it forgets all, since its input has changed.
const (
	maxSteps      = 8192
	maxStepBytes  = 256
	maxShapeBytes = 16 << 10
	maxCrowdedOut = 1 << 16
)

// A Cutter checks a record, reads its header and cuts it into a Shape and values, all in one pass.
// It keeps the shapes that it has met in a tree, so that it only compares their keys, and scans the values.
// The zero value is ready for use.
type Cutter struct {
	Format Format // which may only name a zone

	root       step
	steps      int
	crowdedOut int
	in         jx.Decoder
}

// A step is the text from one value of a record to the next, such as `,"card":`, or to the record's end.
type step struct {
	text string
	then following

	last, beforeLast *step // the two that have followed this one most lately
	next             map[string]*step
	previous         *step

	// What is known of a record that has come this far.
	typeName string
	timed    bool
	size     int    // of its shape
	shape    *Shape // at its end
}

// following says what comes after a step.
type following int

const (
	anyValue following = iota
	timeValue
	noValue // the step holds the type
	recordEnd
)

// Cut appends a record's values, and returns what Format.ReadHeader would. It returns no shape for a record
// that has to stay whole: a clock line, one without its own @type and @time, or one that may be invalid.
func (c *Cutter) Cut(values, record []byte) (_ []byte, _ *Shape, header Header) {
	text := event.View(record)
	if len(text) > MaxRecordBytes || !utf8.Valid(record) {
		return values, nil, header
	}
	s := &c.root
	for ok := true; ok; {
		if !s.last.begins(text) {
			s.last, s.beforeLast = s.beforeLast, s.last
			if !s.last.begins(text) {
				s.last = c.find(s, text)
			}
		}
		s = s.last
		if s == nil {
			break
		}
		text = text[len(s.text):]
		switch s.then {
		case anyValue:
			values, text, ok = c.cutValue(values, text)
		case timeValue:
			values, text, header.Time, ok = c.cutTime(values, text)
		case noValue:
		case recordEnd:
			header.Type = s.typeName
			return values, s.shape, header
		}
	}
	return values, nil, Header{}
}

// begins reports whether the rest of a record begins with the step. The last one must be all of it.
func (s *step) begins(text string) bool {
	return s != nil && strings.HasPrefix(text, s.text) && (s.then != recordEnd || len(text) == len(s.text))
}

// cutValue moves a value from the front of a text to the values.
func (c *Cutter) cutValue(values []byte, text string) (_ []byte, rest string, ok bool) {
	if text != "" && text[0] == '"' {
		end := plainTextEnd(text, 1)
		if end < len(text) && text[end] == '"' {
			return appendCutValue(values, text[1:end], true), text[end+1:], true
		}
	}
	end := valueEnd(text, 0)
	if !endsMember(text, end) {
		end = c.libraryValueEnd(text)
	}
	return appendCutValue(values, text[:end], false), text[end:], end < len(text)
}

// libraryValueEnd is for a value that is not plain. It leaves it to ReadHeader to say whether one is too deep.
func (c *Cutter) libraryValueEnd(text string) int {
	c.in.ResetBytes(event.Bytes(text))
	raw, err := c.in.Raw()
	value := event.View(raw)
	if err != nil || blankEnd(text, 0) > 0 || strings.Count(value, "[")+strings.Count(value, "{") >= MaxDepth {
		return len(text)
	}
	return len(value)
}

// cutTime leaves out a time in milliseconds, which the event's stamp has.
func (c *Cutter) cutTime(values []byte, text string) (_ []byte, rest string, time int64, ok bool) {
	time, end := plainMillis(text)
	if endsMember(text, end) {
		return appendCutValue(values, "", false), text[end:], time, true
	}
	values, rest, ok = c.cutValue(values, text)
	if !ok {
		return values, rest, 0, false
	}
	written := event.Bytes(text[:len(text)-len(rest)])
	time, err := c.Format.ReadTime(TimeKey, scalarText(written))
	return values, rest, time, err == nil
}

// plainMillis reads a time that is written as strconv would write it. If there is none, its end is that of the text.
func plainMillis(text string) (millis int64, end int) {
	if first, ok := eightDigits(text); ok {
		millis = first
		end = 8
	}
	for end < min(len(text), exactDigits) && text[end]-'0' <= 9 {
		millis = 10*millis + int64(text[end]-'0')
		end++
	}
	if end == 0 || end > 1 && text[0] == '0' || millis > event.MaxTime {
		return 0, len(text)
	}
	return millis, end
}

// find returns the step with which the rest of a record begins, or nil if the record has to stay whole.
func (c *Cutter) find(previous *step, text string) *step {
	opening := byte(',')
	if previous == &c.root {
		opening = '{'
	}
	key, value, end := scanStep(text, opening)
	if end == 0 || end > maxStepBytes || previous.size+end > maxShapeBytes {
		return nil
	}
	known := previous.next[text[:end]]
	if known != nil {
		return known
	}
	if c.steps == maxSteps {
		c.crowdOut()
		return nil
	}
	s := previous.extend(text[:end], key, value)
	if s != nil {
		c.steps++
	}
	return s
}

func (c *Cutter) crowdOut() {
	c.crowdedOut++
	if c.crowdedOut == maxCrowdedOut {
		*c = Cutter{Format: c.Format}
	}
}

// scanStep finds the end of the first step, or 0. The key is in its quotes, and is empty at the record's end.
// Only a type's step has a value.
func scanStep(text string, opening byte) (key, value string, end int) {
	at := blankEnd(text, 0)
	switch {
	case at < len(text) && text[at] == '}' && blankEnd(text, at+1) == len(text):
		return "", "", len(text)
	case at == len(text) || text[at] != opening:
		return "", "", 0
	}
	keyStart := blankEnd(text, at+1)
	keyEnd := stringEnd(text, keyStart)
	colon := blankEnd(text, keyEnd)
	if colon == len(text) || text[colon] != ':' {
		return "", "", 0
	}
	key = text[keyStart:keyEnd]
	start := blankEnd(text, colon+1)
	if key != quotedTypeKey {
		return key, "", start
	}
	end = stringEnd(text, start)
	if end == len(text) {
		return "", "", 0
	}
	return key, text[start+1 : end-1], end
}

const (
	quotedTypeKey = `"` + TypeKey + `"`
	quotedTimeKey = `"` + TimeKey + `"`
)

// extend adds a step after s. It returns nil unless the record can have exactly one type and one time.
func (s *step) extend(text, key, value string) *step {
	next := &step{text: strings.Clone(text), previous: s, typeName: s.typeName, timed: s.timed, size: s.size + len(text)}
	switch {
	case key == quotedTypeKey && s.typeName == "" && value != "":
		next.then = noValue
		next.typeName = strings.Clone(value)
	case key == quotedTimeKey && !s.timed:
		next.then = timeValue
		next.timed = true
	case key == "" && s.typeName != "" && s.timed:
		next.then = recordEnd
		next.shape = NewShape(string(next.appendShape(nil)))
	case key == "" || key == quotedTypeKey || key == quotedTimeKey:
		return nil
	}
	if s.next == nil {
		s.next = map[string]*step{}
	}
	s.next[next.text] = next
	return next
}

func (s *step) appendShape(b []byte) []byte {
	if s.previous == nil {
		return b
	}
	b = append(s.previous.appendShape(b), s.text...)
	if s.then == anyValue || s.then == timeValue {
		b = append(b, hole...)
	}
	return b
}
