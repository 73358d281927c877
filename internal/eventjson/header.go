// Package eventjson reads events from JSON and writes detections as JSON.
package eventjson

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"insitu/internal/event"
)

// The limits of a record, which is one JSON object.
const (
	MaxRecordBytes = 4 << 20
	MaxDepth       = 256 // of objects and arrays inside one another
)

// The fields that describe a record, and are not part of its row.
const (
	TypeKey   = "@type"
	TimeKey   = "@time"
	IDKey     = "@id"
	RemoveKey = "@remove"
)

// The fields that hold the type and the time of a Proton event.
const (
	ProtonTypeKey = "Name"
	ProtonTimeKey = "OccurrenceTime"
)

func reserved(key string) bool {
	return key == TypeKey || key == TimeKey || key == IDKey || key == RemoveKey
}

// Reasons to refuse a record. The errors that wrap ErrNoType and ErrNoTime name the flag to use.
var (
	ErrTooLong = fmt.Errorf("the record is over the limit of %d MiB", MaxRecordBytes>>20)
	ErrTooDeep = fmt.Errorf("the record is nested deeper than the limit of %d levels", MaxDepth)
	ErrNoType  = errors.New("no event type")
	ErrNoTime  = errors.New("no event time")
)

// Header is what can be known of a record without a schema.
type Header struct {
	Type string // empty for a clock line; may alias the record
	Time int64
}

// ReadHeader checks that record is one JSON object within the limits, and returns its @type and @time.
func ReadHeader(record []byte) (Header, error) {
	var canonical Format
	return canonical.ReadHeader(record)
}

// Format says where records that lack @type or @time keep them. A named field
// that a record has comes first, then the record's own @ field, then Type.
// Proton's fields come last, and only where the format names nothing else.
type Format struct {
	Type, TypeField, TimeField string
	Zone                       *time.Location // of a date in Proton's spelling; UTC if nil
}

// ReadHeader is the function of that name for records in the format.
func (f *Format) ReadHeader(record []byte) (Header, error) {
	found, err := f.scan(record)
	if err != nil {
		return Header{}, err
	}
	return f.header(&found)
}

// Normalise is ReadHeader for records in the format. It also returns the
// record with its @type and @time: the same bytes if they need no change, and
// otherwise appended to space.
func (f *Format) Normalise(space, record []byte) ([]byte, Header, error) {
	found, err := f.scan(record)
	if err != nil {
		return nil, Header{}, err
	}
	header, err := f.header(&found)
	if err != nil {
		return nil, Header{}, err
	}
	if header.Type == "" || found.ownType != nil && found.ownTime != nil && found.namedType == nil && found.namedTime == nil {
		return record, header, nil
	}
	return rewrite(space, record, header, &found)
}

// NormaliseAt is Normalise for an event that is to happen at the time, whether or not it gives one.
func (f *Format) NormaliseAt(space, record []byte, time int64) ([]byte, Header, error) {
	found, err := f.scan(record)
	if err != nil {
		return nil, Header{}, err
	}
	if time < event.MinTime || time > event.MaxTime {
		return nil, Header{}, errors.New("the event would happen outside the years 1 to 9999")
	}
	found.others = true // it is no clock line
	name, err := f.typeName(&found)
	if err != nil {
		return nil, Header{}, err
	}
	return rewrite(space, record, Header{name, time}, &found)
}

func rewrite(space, record []byte, header Header, found *headerFields) ([]byte, Header, error) {
	out := appendHeader(space, header)
	if rest := bytes.TrimSpace(record[bytes.IndexByte(record, '{')+1:]); !found.hasType && !found.hasTime && rest[0] != '}' {
		out = append(append(out, ','), rest...)
	} else {
		out = appendOtherFields(out, record)
	}
	if len(out)-len(space) > MaxRecordBytes {
		return nil, Header{}, ErrTooLong
	}
	return out, header, nil
}

// appendOtherFields ends an object with the fields of a valid record, but for @type and @time.
func appendOtherFields(out, record []byte) []byte {
	in := jx.DecodeBytes(record)
	fields, _ := in.ObjIter()
	for fields.Next() {
		value, _ := in.Raw()
		if key := event.View(fields.Key()); key != TypeKey && key != TimeKey {
			out = append(appendKey(append(out, ','), key), value...)
		}
	}
	return append(out, '}')
}

// headerFields holds the JSON text of the values that a header can come from. A null counts as missing.
type headerFields struct {
	ownType, ownTime       []byte
	namedType, namedTime   []byte
	protonType, protonTime []byte
	hasType, hasTime       bool // even if null
	others                 bool // there is a field besides @time and a null @type
}

// scanners is not jx's own pool, whose next user could read into the record that a decoder last held.
var scanners = sync.Pool{New: func() any { return new(jx.Decoder) }}

func (f *Format) scan(record []byte) (headerFields, error) {
	var found headerFields
	if len(record) > MaxRecordBytes {
		return found, ErrTooLong
	}
	if !utf8.Valid(record) {
		return found, errors.New("the text is not UTF-8: save the data as UTF-8")
	}
	in := scanners.Get().(*jx.Decoder)
	defer scanners.Put(in)
	in.ResetBytes(record)
	fields, err := in.ObjIter()
	if err != nil {
		return found, fmt.Errorf("not a JSON object: %s", excerpt(record))
	}
	for fields.Next() {
		key := event.View(fields.Key())
		named := key != "" && (key == f.TypeField || key == f.TimeField)
		if key != TypeKey && key != TimeKey && !named {
			found.others = true
			if err := found.skipOther(in, key); err != nil {
				return found, syntaxError(err)
			}
			continue
		}
		value, err := in.Raw()
		if err != nil {
			return found, syntaxError(err)
		}
		if value[0] == 'n' {
			value = nil
		}
		switch {
		case len(value) > 0 && (value[0] == '{' || value[0] == '['):
			return found, fmt.Errorf("field %q: %s is neither a type nor a time", key, excerpt(value))
		case key == TypeKey && found.hasType, key == TimeKey && found.hasTime:
			return found, fmt.Errorf("the field %q occurs twice", key)
		case key == TypeKey:
			found.ownType, found.hasType = value, true
		case key == TimeKey:
			found.ownTime, found.hasTime = value, true
		case key == f.TypeField:
			found.namedType, found.others = value, true
		default:
			found.namedTime, found.others = value, true
		}
	}
	if err := fields.Err(); err != nil {
		return found, syntaxError(err)
	}
	if !atEnd(in) {
		return found, errors.New("text follows the JSON object: put one object on each line")
	}
	return found, nil
}

// skipOther passes a field that the format does not name, and keeps it if it may be one of Proton's.
func (found *headerFields) skipOther(in *jx.Decoder, key string) (err error) {
	switch {
	case key == ProtonTypeKey && in.Next() == jx.String:
		found.protonType, err = in.Raw()
	case key == ProtonTimeKey && (in.Next() == jx.String || in.Next() == jx.Number):
		found.protonTime, err = in.Raw()
	default:
		err = skip(in, 1)
	}
	return err
}

func (f *Format) header(found *headerFields) (header Header, err error) {
	key, value := choose(f.TimeField, found.namedTime, TimeKey, found.ownTime)
	if value == nil && f.TimeField == "" {
		key, value = ProtonTimeKey, found.protonTime
	}
	if value == nil {
		return Header{}, f.NoTime()
	}
	if header.Time, err = ParseTime(scalarText(value)); err != nil {
		var ok bool
		if header.Time, ok = ParseProtonDate(scalarText(value), f.Zone); !ok {
			return Header{}, fmt.Errorf("field %q: %w", key, err)
		}
	}
	if header.Type, err = f.typeName(found); err != nil {
		return Header{}, err
	}
	return header, nil
}

func (f *Format) typeName(found *headerFields) (string, error) {
	key, value := choose(f.TypeField, found.namedType, TypeKey, found.ownType)
	if value == nil && f.TypeField == "" && f.Type == "" {
		key, value = ProtonTypeKey, found.protonType
	}
	switch {
	case value != nil:
		if name := scalarText(value); value[0] == '"' && name != "" {
			return name, nil
		}
		return "", fmt.Errorf("field %q: %s is not the name of an event type", key, excerpt(value))
	case !found.others:
		return "", nil
	case f.Type == "":
		return "", f.NoType()
	}
	return f.Type, nil
}

func choose(firstKey string, first []byte, secondKey string, second []byte) (string, []byte) {
	if first != nil {
		return firstKey, first
	}
	return secondKey, second
}

// NoTime returns the error for data that has no time where the format looks.
func (f *Format) NoTime() error {
	if f.TimeField != "" {
		return fmt.Errorf("%w: %q, which --time-field names, is missing or empty", ErrNoTime, f.TimeField)
	}
	return fmt.Errorf("%w: %q is missing or empty; name the field that holds the time with --time-field", ErrNoTime, TimeKey)
}

// NoType returns the error for data that has no type where the format looks.
func (f *Format) NoType() error {
	if f.TypeField != "" {
		return fmt.Errorf("%w: %q, which --type-field names, is missing or empty", ErrNoType, f.TypeField)
	}
	return fmt.Errorf("%w: %q is missing or empty; give the type with --type, or name the field that holds it with --type-field",
		ErrNoType, TypeKey)
}
