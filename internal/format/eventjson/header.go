// Package eventjson reads events from JSON and writes detections as JSON.
package eventjson

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/format/spelling"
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
	return key == TypeKey || key == TimeKey || key == IDKey || key == RemoveKey || key == AliasesKey
}

// Reasons to refuse a record. The errors that wrap ErrNoType and ErrNoTime name the flag to use.
var (
	ErrTooLong  = fmt.Errorf("the record is over the limit of %d MiB", MaxRecordBytes>>20)
	ErrTooDeep  = fmt.Errorf("the record is nested deeper than the limit of %d levels", MaxDepth)
	ErrEncoding = errors.New("the text is not UTF-8: save it as UTF-8, or name the encoding of a file, as in --encoding windows-1252")
	ErrNoType   = errors.New("no event type")
	ErrNoTime   = errors.New("no event time")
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
// A name may be a path (path.go). Proton's fields come last, and only where the format names nothing else.
type Format struct {
	Type, TypeField, TimeField string
	Times                      spelling.TimeFormat // of TimeField or, if there is none, of every record's time
	Zone                       *time.Location      // of a date without an offset; UTC if nil
}

// ReadHeader is the function of that name for records in the format.
func (f *Format) ReadHeader(record []byte) (Header, error) {
	if f.TypeField == "" && f.TimeField == "" && f.Times == (spelling.TimeFormat{}) {
		if header, flat := flatHeader(record); flat {
			return header, nil
		}
	}
	return f.anyHeader(record)
}

func (f *Format) anyHeader(record []byte) (Header, error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	return f.splitHeader(s, record)
}

// Normalise is ReadHeader for records in the format. It also returns the
// record with its @type and @time: the same bytes if they need no change, and
// otherwise appended to space.
func (f *Format) Normalise(space, record []byte) (out []byte, header Header, err error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	header, err = f.splitHeader(s, record)
	if err != nil {
		return nil, header, err
	}
	if s.found.isOwn(header) && f.Times == (spelling.TimeFormat{}) {
		return record, header, nil
	}
	out, err = Join(space, header, s.members)
	return out, header, err
}

// NormaliseAt is Normalise for an event that is to happen at the time, whether or not it gives one.
func (f *Format) NormaliseAt(space, record []byte, time int64) (out []byte, header Header, err error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	err = f.split(s, record)
	if err == nil {
		header, err = f.EventAt(&s.found, time)
	}
	if err == nil {
		out, err = Join(space, header, s.members)
	}
	return out, header, err
}

// scratch is a record that has been taken apart, in memory that is used again.
type scratch struct {
	members []Member
	found   Found
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (f *Format) split(s *scratch, record []byte) (err error) {
	s.members, err = Split(s.members[:0], record)
	if err == nil {
		s.found, err = f.Find(s.members)
	}
	return err
}

// Found holds the JSON text of the values that a header can come from. A null counts as missing.
type Found struct {
	ownType, ownTime       []byte
	namedType, namedTime   []byte
	protonType, protonTime []byte
	others                 bool // there is a field besides @time and a null @type
}

// Find picks out the members that may give a record's type and time.
func (f *Format) Find(members []Member) (found Found, err error) {
	var hasType, hasTime bool // even if null
	for _, m := range members {
		key := m.Key
		value := m.Value
		if value == nil {
			continue
		}
		named := key != "" && (key == f.TypeField || key == f.TimeField)
		if key != TypeKey && key != TimeKey && !named {
			found.noteOther(key, value)
			continue
		}
		if value[0] == 'n' {
			value = nil
		}
		if err := checkScalar(key, value); err != nil {
			return found, err
		}
		switch {
		case key == TypeKey && hasType, key == TimeKey && hasTime:
			return found, fmt.Errorf("the field %q occurs twice", key)
		case key == TypeKey:
			found.ownType = value
			hasType = true
		case key == TimeKey:
			found.ownTime = value
			hasTime = true
		case key == f.TypeField:
			found.namedType = value
			found.others = true
		default:
			found.namedTime = value
			found.others = true
		}
	}
	if found.namedType == nil && strings.Contains(f.TypeField, ".") {
		found.namedType, err = nestedScalar(members, f.TypeField)
	}
	if found.namedTime == nil && strings.Contains(f.TimeField, ".") && err == nil {
		found.namedTime, err = nestedScalar(members, f.TimeField)
	}
	return found, err
}

func checkScalar(key string, value []byte) error {
	if value != nil && (value[0] == '{' || value[0] == '[') {
		return fmt.Errorf("field %q: %s is neither a type nor a time", key, excerpt(value))
	}
	return nil
}

// noteOther keeps a field that the format does not name, if it may be one of Proton's.
func (found *Found) noteOther(key string, value []byte) {
	found.others = true
	switch {
	case key == ProtonTypeKey && value[0] == '"':
		found.protonType = value
	case key == ProtonTimeKey && (value[0] == '"' || value[0] == '-' || value[0] >= '0' && value[0] <= '9'):
		found.protonTime = value
	}
}

// isOwn reports whether the header came from the record's own @ fields.
func (found *Found) isOwn(header Header) bool {
	return found.ownTime != nil && (header.Type == "" || found.ownType != nil && found.namedType == nil && found.namedTime == nil)
}

// Spells reports whether the record gives this header to any reader, whatever its format and zone.
func (found *Found) Spells(header Header) bool {
	var space [20]byte
	return found.isOwn(header) && (header.Type == "" || scalarText(found.ownType) == header.Type) &&
		bytes.Equal(found.ownTime, strconv.AppendInt(space[:0], header.Time, 10))
}

// IsProtons reports whether only Proton's field gives the record a type.
func (found *Found) IsProtons() bool { return found.protonType != nil && found.ownType == nil }

func (f *Format) splitHeader(s *scratch, record []byte) (header Header, err error) {
	if err := f.split(s, record); err != nil {
		return Header{}, err
	}
	found := &s.found
	key, text, err := f.TimeText(found)
	if err != nil {
		return Header{}, err
	}
	if header.Time, err = f.ReadTime(key, text); err != nil {
		return Header{}, fmt.Errorf("field %q: %w", key, err)
	}
	if header.Type, err = f.TypeName(found); err != nil {
		return Header{}, err
	}
	return header, nil
}

// EventAt returns the header of a record that is to be an event at the time, and no clock line.
func (f *Format) EventAt(found *Found, time int64) (Header, error) {
	if time < event.MinTime || time > event.MaxTime {
		return Header{}, errors.New("the event would happen outside the years 1 to 9999")
	}
	found.others = true
	name, err := f.TypeName(found)
	return Header{name, time}, err
}

// TimeText returns the field that holds a record's time, and the time as it is written.
func (f *Format) TimeText(found *Found) (key, text string, _ error) {
	key, value := choose(f.TimeField, found.namedTime, TimeKey, found.ownTime)
	if value == nil && f.TimeField == "" {
		key = ProtonTimeKey
		value = found.protonTime
	}
	if value == nil {
		return "", "", f.NoTime()
	}
	return key, scalarText(value), nil
}

// ReadTime reads what TimeText has returned.
func (f *Format) ReadTime(key, text string) (int64, error) {
	var times spelling.TimeFormat
	if f.TimeField == "" || key == f.TimeField {
		times = f.Times
	}
	// In a field of someone else's, Proton's spelling could have the month first.
	if (key == TimeKey || key == ProtonTimeKey) && times == (spelling.TimeFormat{}) {
		if millis, ok := ParseProtonDate(text, f.Zone); ok {
			return millis, nil
		}
	}
	if key == f.TimeField && times.Unit == 0 && !times.HasPattern() && spelling.IsNumeral(text) {
		times.Unit = spelling.UnitOf(text) // a database's connector writes microseconds, and does not say so
		if times.Unit == spelling.Seconds && spelling.CompactPattern(text) != "" {
			return 0, fmt.Errorf("%q could be a date or a count since 1970: give --time-format %s, or seconds", text, spelling.CompactPattern(text))
		}
	}
	return times.Time(text, f.Zone)
}

// TypeName returns a record's type, which is empty for a clock line.
func (f *Format) TypeName(found *Found) (string, error) {
	key, value := choose(f.TypeField, found.namedType, TypeKey, found.ownType)
	if value == nil && f.TypeField == "" && f.Type == "" {
		key = ProtonTypeKey
		value = found.protonType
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
