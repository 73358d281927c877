package protobuf

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/logical"
)

// A form is what stands in the JSON for a well-known message.
type form uint8

const (
	instant   form = iota + 1 // RFC 3339
	duration                  // milliseconds
	date                      // text, which the reader's zone completes
	timeOfDay                 // milliseconds since midnight
	decimal                   // a number
	onlyField                 // the value that it wraps
	anyValue                  // whichever of its fields is set
)

var forms = map[protoreflect.FullName]form{
	"google.protobuf.Timestamp": instant, "google.protobuf.Duration": duration,
	"google.type.Date": date, "google.type.TimeOfDay": timeOfDay,
	"confluent.type.Decimal": decimal, "google.type.Decimal": onlyField,
	"google.protobuf.DoubleValue": onlyField, "google.protobuf.FloatValue": onlyField,
	"google.protobuf.Int64Value": onlyField, "google.protobuf.UInt64Value": onlyField,
	"google.protobuf.Int32Value": onlyField, "google.protobuf.UInt32Value": onlyField,
	"google.protobuf.BoolValue": onlyField, "google.protobuf.StringValue": onlyField, "google.protobuf.BytesValue": onlyField,
	"google.protobuf.Struct": onlyField, "google.protobuf.ListValue": onlyField, "google.protobuf.Value": anyValue,
}

// formOf returns zero for any other message.
func formOf(m protoreflect.MessageDescriptor) form {
	if m.Fields().Len() == 0 {
		return 0
	}
	return forms[m.FullName()]
}

// wellKnown writes a message that has a form of its own, and reports whether it has.
func (w *writer) wellKnown(m protoreflect.Message) bool {
	switch formOf(m.Descriptor()) {
	case instant:
		w.instant(time.Unix(whole(m, "seconds"), whole(m, "nanos")).UTC())
	case duration:
		w.out = strconv.AppendInt(w.out, whole(m, "seconds")*1000+whole(m, "nanos")/1e6, 10)
	case date:
		w.date(int(whole(m, "year")), time.Month(whole(m, "month")), int(whole(m, "day")))
	case timeOfDay:
		seconds := (whole(m, "hours")*60+whole(m, "minutes"))*60 + whole(m, "seconds")
		w.out = strconv.AppendInt(w.out, seconds*1000+whole(m, "nanos")/1e6, 10)
	case decimal:
		digits, _ := part(m, "value").([]byte)
		out, err := logical.AppendDecimal(w.out, digits, int(whole(m, "scale")))
		w.out = out
		w.err = cmp.Or(w.err, err)
	case onlyField:
		w.field(m, m.Descriptor().Fields().Get(0))
	case anyValue:
		w.anyValue(m)
	default:
		return false
	}
	return true
}

// part takes nothing on trust, since a schema may declare a message of a well-known name in its own way.
func part(m protoreflect.Message, name protoreflect.Name) any {
	field := m.Descriptor().Fields().ByName(name)
	if field == nil {
		return nil
	}
	return m.Get(field).Interface()
}

func whole(m protoreflect.Message, name protoreflect.Name) int64 {
	value := part(m, name)
	short, _ := value.(int32)
	long, _ := value.(int64)
	return int64(short) + long
}

func (w *writer) instant(t time.Time) {
	if t.Before(time.UnixMilli(event.MinTime)) || !t.Before(time.UnixMilli(event.MaxTime+1)) {
		w.err = errors.New("a Timestamp lies outside the years 1 to 9999")
	}
	w.out = eventjson.AppendString(w.out, t.Format(time.RFC3339Nano))
}

// date leaves a date with no year or no day as it is written, such as a card's expiry 2031-07-00.
func (w *writer) date(year int, month time.Month, day int) {
	w.out = fmt.Appendf(w.out, `"%04d-%02d-%02d"`, year, month, day)
}

func (w *writer) anyValue(m protoreflect.Message) {
	for field := range m.Range {
		w.field(m, field)
		return
	}
	w.write("null")
}
