package protobuf

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxSpecimenBytes ends the descent into a schema whose messages branch without end.
const maxSpecimenBytes = 1 << 20

// Specimen returns a record that has a typical value in each field, so that types can be declared for what no record has shown.
func (m *Message) Specimen() []byte {
	var w writer
	w.messageSpecimen(m.descriptor, nil)
	return w.out
}

var formSpecimens = map[form]string{
	instant: `"2000-01-01T00:00:00Z"`, duration: "1", date: `"2000-01-01"`, timeOfDay: "1", decimal: "0.5", anyValue: "null",
}

// messageSpecimen leaves a message empty inside itself.
func (w *writer) messageSpecimen(m protoreflect.MessageDescriptor, outer []protoreflect.MessageDescriptor) {
	switch form := formOf(m); {
	case slices.Contains(outer, m) || len(w.out) > maxSpecimenBytes:
		w.write("{}")
	case form == onlyField:
		w.fieldSpecimen(m.Fields().Get(0), append(outer, m))
	case form != 0:
		w.write(formSpecimens[form])
	default:
		w.write("{")
		for i := range m.Fields().Len() {
			w.begin(i, string(m.Fields().Get(i).Name()))
			w.fieldSpecimen(m.Fields().Get(i), append(outer, m))
		}
		w.write("}")
	}
}

func (w *writer) fieldSpecimen(field protoreflect.FieldDescriptor, outer []protoreflect.MessageDescriptor) {
	if field.IsMap() {
		w.write(`{"0":null}`) // a name that is data shows a map
		return
	}
	if field.IsList() {
		w.write("[")
		defer w.write("]")
	}
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		w.messageSpecimen(field.Message(), outer)
	case protoreflect.BoolKind:
		w.write("true")
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		w.write("0.5")
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.EnumKind:
		w.write(`"text"`)
	default:
		w.write("1")
	}
}
