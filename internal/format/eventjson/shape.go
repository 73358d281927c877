package eventjson

import (
	"encoding/binary"
	"strconv"
	"strings"

	"insitu/internal/base/event"
)

// A Shape is what records with one type and the same keys have in common. A Cutter cuts a record into
// its shape and its values, so that whoever reads it later has no JSON to parse. Logs store both.
//
// The values follow one another. Each begins with a varint: twice its length, plus one if it is
// a string without escapes, whose quotes are then left out. Any other value is JSON as it was
// written. An empty one stands for the event's time in milliseconds.
//
// A Shape is not safe for concurrent use, since it remembers how it was last decoded.
type Shape struct {
	text    string
	reading *reading
}

// hole stands in a shape for each value but the type. Valid JSON never has this byte.
const hole = "\x00"

// NewShape is the reverse of String.
func NewShape(text string) *Shape { return &Shape{text: text} }

// String returns the record's text, with a zero byte in place of each value but its type.
func (s *Shape) String() string { return s.text }

// Join appends the record that has been cut, byte for byte. Damaged values give an unfinished record.
func (s *Shape) Join(record, values []byte, time int64) []byte {
	rest := event.View(values)
	before, after, found := strings.Cut(s.text, hole)
	for ; found; before, after, found = strings.Cut(after, hole) {
		value, quoted, size := firstValue(rest)
		if size == 0 {
			return record
		}
		rest = rest[size:]
		record = appendJSON(append(record, before...), value, quoted, time)
	}
	return append(record, before...)
}

func appendJSON(b []byte, value string, quoted bool, time int64) []byte {
	switch {
	case quoted:
		b = append(b, '"')
		b = append(b, value...)
		return append(b, '"')
	case value == "":
		return strconv.AppendInt(b, time, 10)
	}
	return append(b, value...)
}

func appendCutValue(values []byte, value string, quoted bool) []byte {
	head := uint64(2 * len(value))
	if quoted {
		head++
	}
	values = binary.AppendUvarint(values, head)
	return append(values, value...)
}

// firstValue returns a size of 0 if the values are damaged.
func firstValue(values string) (value string, quoted bool, size int) {
	if values != "" && values[0] < 0x80 && int(values[0]/2) < len(values) { // as most are
		size = 1 + int(values[0]/2)
		return values[1:size], values[0]%2 == 1, size
	}
	head, headSize := binary.Uvarint(event.Bytes(values))
	if headSize <= 0 || head/2 > uint64(len(values)-headSize) {
		return "", false, 0
	}
	size = headSize + int(head/2)
	return values[headSize:size], head%2 == 1, size
}
