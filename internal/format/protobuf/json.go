package protobuf

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"insitu/internal/format/eventjson"
	"insitu/internal/format/logical"
)

// JSON returns a message, with no framing, as an object within the limits of a record.
// It is not Protobuf's own JSON, which has whole numbers and durations in quotes, and no decimals.
func (m *Message) JSON(data []byte) ([]byte, error) {
	if err := new(tally).message(m.descriptor, data, 0); err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(m.descriptor)
	if err := proto.Unmarshal(data, message); err != nil {
		return nil, fmt.Errorf("invalid Protobuf: %w", err)
	}
	var w writer
	w.message(message)
	if len(w.out) > eventjson.MaxRecordBytes {
		return nil, eventjson.ErrTooLong
	}
	return w.out, w.err
}

// A writer gives up at its first error, or once it has more than a record may.
type writer struct {
	out []byte
	err error
}

func (w *writer) goesOn() bool { return w.err == nil && len(w.out) <= eventjson.MaxRecordBytes }

func (w *writer) write(text string) { w.out = append(w.out, text...) }

// begin writes what precedes the value in a place of an object.
func (w *writer) begin(place int, name string) {
	if place > 0 {
		w.write(",")
	}
	w.out = append(eventjson.AppendString(w.out, name), ':')
}

func (w *writer) message(m protoreflect.Message) {
	if w.wellKnown(m) {
		return
	}
	w.write("{")
	fields := m.Descriptor().Fields()
	for i := 0; i < fields.Len() && w.goesOn(); i++ {
		w.begin(i, string(fields.Get(i).Name()))
		w.field(m, fields.Get(i))
	}
	w.write("}")
}

// field gives null only where the schema can tell that a value is missing, and has no default for it.
func (w *writer) field(m protoreflect.Message, field protoreflect.FieldDescriptor) {
	switch {
	case field.IsMap():
		w.entries(field.MapValue(), m.Get(field).Map())
	case field.IsList():
		w.items(field, m.Get(field).List())
	case field.HasPresence() && !m.Has(field) && !field.HasDefault():
		w.write("null")
	default:
		w.value(field, m.Get(field))
	}
}

func (w *writer) items(field protoreflect.FieldDescriptor, list protoreflect.List) {
	w.write("[")
	for i := 0; i < list.Len() && w.goesOn(); i++ {
		if i > 0 {
			w.write(",")
		}
		w.value(field, list.Get(i))
	}
	w.write("]")
}

// entries writes a map in the order of its keys, so that equal maps give equal JSON.
func (w *writer) entries(field protoreflect.FieldDescriptor, entries protoreflect.Map) {
	byKey := map[string]protoreflect.Value{}
	for key, value := range entries.Range {
		byKey[key.String()] = value
	}
	w.write("{")
	for i, key := range slices.Sorted(maps.Keys(byKey)) {
		if w.goesOn() {
			w.begin(i, key)
			w.value(field, byKey[key])
		}
	}
	w.write("}")
}

func (w *writer) value(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		w.message(value.Message())
	case protoreflect.BoolKind:
		w.out = strconv.AppendBool(w.out, value.Bool())
	case protoreflect.EnumKind:
		w.enum(field.Enum(), value.Enum())
	case protoreflect.FloatKind:
		w.out = logical.AppendFloat(w.out, value.Float(), 32)
	case protoreflect.DoubleKind:
		w.out = logical.AppendFloat(w.out, value.Float(), 64)
	case protoreflect.StringKind:
		if !utf8.ValidString(value.String()) { // which proto2 allows
			w.err = fmt.Errorf("field %q: a string is not UTF-8", field.Name())
		}
		w.out = eventjson.AppendString(w.out, value.String())
	case protoreflect.BytesKind:
		w.out = logical.AppendBase64(w.out, value.Bytes())
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		w.out = strconv.AppendUint(w.out, value.Uint(), 10)
	default:
		w.out = strconv.AppendInt(w.out, value.Int(), 10)
	}
}

// enum gives a value that has no name as its number in quotes, so that it still fits a string.
func (w *writer) enum(of protoreflect.EnumDescriptor, number protoreflect.EnumNumber) {
	named := of.Values().ByNumber(number)
	switch {
	case of.FullName() == "google.protobuf.NullValue":
		w.write("null")
	case named == nil:
		w.out = fmt.Appendf(w.out, `"%d"`, number)
	default:
		w.out = eventjson.AppendString(w.out, string(named.Name()))
	}
}
