package protobuf

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"insitu/internal/format/eventjson"
)

// The limits of one record. Two bytes can stand for a message that takes hundreds in memory.
const maxMessages, maxValues = 100_000, 500_000

var (
	errTooMany = fmt.Errorf("the record holds more than the limit of %d messages or %d values", maxMessages, maxValues)
	errBroken  = errors.New("invalid Protobuf: a field is cut off or damaged; was it written with another schema?")
)

// A tally counts what a record holds, before the library is given it.
type tally struct{ messages, values int }

// message also refuses a field of another type than the schema's, which the library would pass over in silence.
func (t *tally) message(of protoreflect.MessageDescriptor, data []byte, depth int) error {
	t.messages++
	if depth >= eventjson.MaxDepth {
		return eventjson.ErrTooDeep
	}
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return errBroken
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		if field := of.Fields().ByNumber(number); field != nil {
			if err := t.field(field, kind, data[tagSize:size], depth); err != nil {
				return err
			}
		}
		data = data[size:]
	}
	return nil
}

func (t *tally) field(field protoreflect.FieldDescriptor, kind protowire.Type, value []byte, depth int) error {
	t.values++
	declared := wireTypeOf(field.Kind())
	isPacked := field.IsList() && kind == protowire.BytesType && declared != protowire.BytesType && field.Message() == nil
	switch {
	case isPacked:
		items, _ := protowire.ConsumeBytes(value)
		t.packed(field.Number(), declared, items)
	case kind != declared:
		return fmt.Errorf("invalid Protobuf: the field %q is no %s; was it written with another schema?", field.Name(), field.Kind())
	}
	if t.messages >= maxMessages || t.values > maxValues {
		return errTooMany
	}
	switch field.Kind() {
	case protoreflect.MessageKind:
		content, _ := protowire.ConsumeBytes(value)
		return t.message(field.Message(), content, depth+1)
	case protoreflect.GroupKind:
		content, _ := protowire.ConsumeGroup(field.Number(), value)
		return t.message(field.Message(), content, depth+1)
	}
	return nil
}

func (t *tally) packed(number protowire.Number, kind protowire.Type, items []byte) {
	for len(items) > 0 {
		size := protowire.ConsumeFieldValue(number, kind, items)
		if size < 0 { // the library will say so
			return
		}
		items = items[size:]
		t.values++
	}
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}
