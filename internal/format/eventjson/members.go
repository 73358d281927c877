package eventjson

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"sync"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"insitu/internal/base/event"
)

// Member is a field of a record.
type Member struct {
	Key   string
	Value []byte // valid JSON; nil stands for a column whose cell is empty
}

// Text returns the contents of a valid JSON string, and any other value as it is written.
func Text(value []byte) (text string, isString bool) {
	if len(value) == 0 {
		return "", false
	}
	return scalarText(value), value[0] == '"'
}

// splitters is not jx's own pool, whose next user could read into the record that a decoder last held.
var splitters = sync.Pool{New: func() any { return new(jx.Decoder) }}

// Split checks that record is one JSON object within the limits, and appends its members, which alias it.
func Split(members []Member, record []byte) ([]Member, error) {
	if len(record) > MaxRecordBytes {
		return members, ErrTooLong
	}
	if !utf8.Valid(record) {
		return members, ErrEncoding
	}
	in := splitters.Get().(*jx.Decoder)
	defer splitters.Put(in)
	in.ResetBytes(record)
	fields, err := in.ObjIter()
	if err != nil {
		return members, fmt.Errorf("not a JSON object: %s", excerpt(record))
	}
	mayBeDeep := len(record) > MaxDepth && bytes.Count(record, []byte("["))+bytes.Count(record, []byte("{")) > MaxDepth
	for fields.Next() {
		if mayBeDeep {
			err = in.Capture(func(in *jx.Decoder) error { return skip(in, 1) })
		}
		var value []byte
		if err == nil {
			value, err = in.Raw()
		}
		if err != nil {
			return members, syntaxError(err)
		}
		members = append(members, Member{event.View(fields.Key()), value})
	}
	if err := fields.Err(); err != nil {
		return members, syntaxError(err)
	}
	if !atEnd(in) {
		return members, errors.New("text follows the JSON object: put one object on each line")
	}
	return members, nil
}

// Join appends the record that has the header and the members, without any @type or @time of theirs.
func Join(space []byte, header Header, members []Member) ([]byte, error) {
	if header.Type == "" {
		return fmt.Appendf(space, `{"`+TimeKey+`":%d}`, header.Time), nil
	}
	out := appendHeader(space, header)
	for _, m := range members {
		if m.Value != nil && m.Key != TypeKey && m.Key != TimeKey {
			out = append(appendKey(append(out, ','), m.Key), m.Value...)
		}
	}
	out = append(out, '}')
	if len(out)-len(space) > MaxRecordBytes {
		return nil, ErrTooLong
	}
	return out, nil
}

// AppendObject appends the members, all of them, as an object.
func AppendObject(out []byte, members []Member) []byte {
	out = append(out, '{')
	start := len(out)
	for _, m := range members {
		if m.Value == nil {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = append(appendKey(out, m.Key), m.Value...)
	}
	return append(out, '}')
}

// Items yields the values in a valid JSON array.
func Items(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		in := jx.DecodeBytes(array)
		items, err := in.ArrIter()
		for err == nil && items.Next() {
			item, _ := in.Raw()
			if !yield(bytes.TrimSpace(item)) {
				return
			}
		}
	}
}

// AppendLine keeps an event as it came, but on one line, and with a @type and a @time that need no flag.
func AppendLine(line, data []byte, time int64) []byte {
	var format Format
	record, header, err := format.Normalise(nil, data)
	if err == nil && header.Time != time { // a date in another zone than UTC
		record, _, err = format.NormaliseAt(nil, data, time)
	}
	if err != nil { // the two fields would make it too long
		record = data
	}
	for _, b := range bytes.TrimSpace(record) {
		if b == '\n' || b == '\r' { // in JSON, these can only be spacing
			b = ' '
		}
		line = append(line, b)
	}
	return line
}
