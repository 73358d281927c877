package eventjson

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
)

// A reading says where a decoder puts the values of a shape.
type reading struct {
	decoder *Decoder
	whole   bool          // its records have to be joined, and decoded as any other
	schema  *event.Schema // nil if no query declares the type
	slots   []int         // by value; passedOver if it is no field's
}

const passedOver = -1

// DecodeCut is Decode for a record that a Cutter has cut. It does not count what it skips.
func (d *Decoder) DecodeCut(shape *Shape, values []byte, time int64, into *event.Event) (declared bool, err error) {
	if shape.reading == nil || shape.reading.decoder != d {
		shape.reading = d.newReading(shape.text)
	}
	r := shape.reading
	switch {
	case r.whole:
	case r.schema == nil:
		return false, nil
	case r.read(event.View(values), into):
		return true, nil
	}
	return d.Decode(shape.Join(nil, values, time), into) // which alone reports errors
}

func (d *Decoder) newReading(shape string) *reading {
	typeName, keys, ok := keysOf(shape)
	r := &reading{decoder: d, whole: !ok}
	schema := d.program.Schema(typeName)
	if !comesFromOutside(schema) {
		r.whole = r.whole || slices.Contains(keys, AliasesKey)
		return r
	}
	r.schema = schema
	r.whole = r.whole || schema.Stamped != nil
	for _, key := range keys {
		slot, declared := schema.Slot(key)
		if !declared {
			slot = passedOver
		}
		r.slots = append(r.slots, slot)
	}
	// Whether such a key is a field depends on its place.
	r.whole = r.whole || slices.ContainsFunc(schema.Fields, func(f event.Field) bool { return reserved(f.Name) })
	return r
}

// keysOf returns a shape's type, and the key of each of its values.
func keysOf(shape string) (typeName string, keys []string, ok bool) {
	for opening := byte('{'); ; opening = ',' {
		key, value, end := scanStep(shape, opening)
		if key == "" {
			return typeName, keys, end > 0
		}
		shape = shape[end:]
		if key == quotedTypeKey {
			typeName = value
			continue
		}
		keys = append(keys, key[1:len(key)-1])
		shape = strings.TrimPrefix(shape, hole)
	}
}

// read reports whether all values fit their fields.
func (r *reading) read(values string, into *event.Event) bool {
	fields := r.schema.Fields
	into.Schema = r.schema
	into.Fields = slices.Grow(into.Fields[:0], len(fields))[:len(fields)]
	clear(into.Fields)
	for _, slot := range r.slots {
		value, quoted, size := firstValue(values)
		if size == 0 {
			return false
		}
		values = values[size:]
		if slot == passedOver {
			continue
		}
		var fits bool
		into.Fields[slot], fits = r.decoder.cutValue(&fields[slot].Type, value, quoted)
		if !fits {
			return false
		}
	}
	return true
}

func (d *Decoder) cutValue(t *event.Type, text string, quoted bool) (_ event.Value, fits bool) {
	switch {
	case quoted && t.Kind == event.KindString:
		return event.String(text), true
	case quoted:
		text = `"` + text + `"`
	case text == "":
		return event.Null, false
	case t.Kind == event.KindInt || t.Kind == event.KindLong || t.Kind == event.KindDouble:
		number, end := shortNumber(text, 0, t.Kind)
		if end == len(text) && number.Kind() != event.KindNull {
			return number, true
		}
	}
	d.protonField = nil
	d.in.ResetBytes(event.Bytes(text))
	value, err := d.value(t, 1)
	return value, err == nil
}
