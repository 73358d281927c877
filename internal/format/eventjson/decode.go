package eventjson

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Decoder reads records as events of a program's types. It is not safe for concurrent use.
type Decoder struct {
	program *ir.Program
	in      jx.Decoder
	skipped tally
	// protonField is the field being read, if its type is one of Proton's, whose files write any value as text.
	protonField *event.Field

	readers map[*event.Schema]*memberReader
	last    *memberReader // of the latest record
	plain   bool          // turns them off, for tests to compare with
}

// NewDecoder returns a decoder for the program's input types.
func NewDecoder(program *ir.Program) *Decoder {
	return &Decoder{program: program, readers: map[*event.Schema]*memberReader{}}
}

// Decode fills the Schema and Fields of into from a record that ReadHeader has
// accepted. It reuses into.Fields. Strings may alias record, which must never
// change. For a clock line, or a type that no query declares, it reports false.
func (d *Decoder) Decode(record []byte, into *event.Event) (declared bool, err error) {
	name, err := d.typeOf(record)
	if err != nil || name == "" {
		return false, err
	}
	reader := d.readerFor(name)
	if reader == nil {
		reader = d.readerByAlias(record, name)
	}
	if reader == nil {
		d.skipped.add(name, "", false)
		return false, nil
	}
	schema := reader.schema
	into.Schema = schema
	into.Fields = slices.Grow(into.Fields[:0], len(schema.Fields))[:len(schema.Fields)]
	clear(into.Fields)
	d.protonField = nil
	if schema.Stamped != nil {
		for slot := range into.Fields {
			into.Fields[slot] = schema.Fields[slot].Default
		}
	} else if !d.plain && reader.read(d, event.View(record), into.Fields) {
		return true, nil
	}
	d.in.ResetBytes(record)
	if err := d.fields(into, 1); err != nil {
		if misfit, ok := errors.AsType[*misfitError](err); ok {
			misfit.schema = schema.Name
			return true, misfit
		}
		return true, syntaxError(err)
	}
	return true, nil
}

// DecodeRow is Decode for one of the rows of a load, which has the type that into has.
func (d *Decoder) DecodeRow(row []byte, into *event.Event) error {
	const depth = 3 // it lies in an array in a record
	clear(into.Fields)
	d.in.ResetBytes(row)
	err := d.fields(into, depth)
	misfit, ok := errors.AsType[*misfitError](err)
	if ok {
		misfit.schema = into.Schema.Name
	}
	return err
}

func comesFromOutside(schema *event.Schema) bool {
	return schema != nil && (schema.Input || schema.IsLoad)
}

// readerFor returns nil unless the type is an input.
func (d *Decoder) readerFor(name string) *memberReader {
	if d.last != nil && d.last.schema.Name == name {
		return d.last
	}
	schema := d.program.Schema(name)
	if !comesFromOutside(schema) {
		return nil
	}
	if d.readers[schema] == nil {
		d.readers[schema] = &memberReader{schema: schema, byKey: map[string]*member{}}
	}
	d.last = d.readers[schema]
	return d.last
}

func (d *Decoder) typeOf(record []byte) (string, error) {
	if text := event.View(record); strings.HasPrefix(text, typePrefix) && !d.plain {
		end := stringEnd(text, len(typePrefix))
		if end < len(text) {
			return text[len(typePrefix)+1 : end-1], nil
		}
	}
	d.in.ResetBytes(record)
	fields, err := d.in.ObjIter()
	var name []byte
	for err == nil && fields.Next() {
		key := event.View(fields.Key())
		if key != TypeKey && key != ProtonTypeKey || d.in.Next() != jx.String {
			err = d.in.Skip()
			continue
		}
		name, err = d.in.StrBytes()
		if key == TypeKey {
			break
		}
	}
	if err = errors.Join(err, fields.Err()); err != nil {
		return "", syntaxError(err)
	}
	return event.View(name), nil
}

// fields reads an object that is the depth'th level of its record.
func (d *Decoder) fields(into *event.Event, depth int) error {
	schema := into.Schema
	next := 0 // fields mostly come in their declared order, which saves the look-up
	return eachField(&d.in, func(key string) (err error) {
		slot := next
		known := next < len(schema.Fields) && schema.Fields[next].Name == key
		if !known {
			if reserved(key) {
				return skip(&d.in, depth)
			}
			slot, known = schema.Slot(key)
			if !known {
				d.skipped.add(schema.Name, key, true)
				return skip(&d.in, depth)
			}
		}
		next = slot + 1
		d.protonField = nil
		if schema.Stamped != nil {
			d.protonField = &schema.Fields[slot]
		}
		into.Fields[slot], err = d.value(&schema.Fields[slot].Type, depth)
		if err != nil {
			return within("."+key, err)
		}
		return nil
	})
}

// value reads a value that lies inside depth objects or arrays.
func (d *Decoder) value(t *event.Type, depth int) (event.Value, error) {
	untyped := t.Kind == event.KindAny
	switch kind := d.in.Next(); {
	case kind == jx.Null:
		return event.Null, d.in.Null()
	case kind == jx.String && (untyped || t.Kind == event.KindString):
		text, err := d.in.StrBytes()
		return event.String(event.View(text)), err
	case kind == jx.String && t.Kind == event.KindArray && d.protonField != nil:
		return d.arrayInText(t, depth)
	case kind != jx.Object && kind != jx.Array:
	case depth >= MaxDepth:
		return event.Null, ErrTooDeep
	case kind == jx.Object && t.Kind == event.KindRow:
		row := event.New(t.Schema)
		return event.Row(row), d.fields(row, depth+1)
	case kind == jx.Object && (untyped || t.Kind == event.KindMap):
		return d.entries(t.Element(), depth+1)
	case kind == jx.Array && (untyped || t.Kind == event.KindArray):
		return d.items(t.Element(), depth+1)
	}
	return d.scalar(t)
}

func (d *Decoder) scalar(t *event.Type) (event.Value, error) {
	raw, err := d.in.Raw()
	if err != nil {
		return event.Null, err
	}
	var value event.Value
	var ok bool
	switch text := scalarText(raw); {
	case t.Kind == event.KindDecimal:
		value, err = event.ParseDecimal(text)
		ok = err == nil
	case t.Kind != event.KindAny:
		value, ok = parseScalar(text, raw[0] == '"', t.Kind)
	case text == "true" || text == "false":
		value = event.Bool(text == "true")
		ok = true
	default:
		value, ok = parseUntyped(text)
	}
	if !ok && t.Kind == event.KindLong && raw[0] == '"' {
		var millis int64
		millis, ok = parseDateTime(scalarText(raw), d.program.Zone)
		value = event.Long(millis)
	}
	if !ok && d.protonField != nil {
		value, ok = d.protonScalar(raw, t.Kind)
	}
	if !ok {
		return event.Null, &misfitError{value: excerpt(raw), want: *t}
	}
	return value, nil
}

func (d *Decoder) items(elem *event.Type, depth int) (event.Value, error) {
	var items []event.Value
	err := eachItem(&d.in, func() error {
		item, err := d.value(elem, depth)
		if err != nil {
			return within("["+strconv.Itoa(len(items))+"]", err)
		}
		items = append(items, item)
		return nil
	})
	return event.Array(items), err
}

func (d *Decoder) entries(elem *event.Type, depth int) (event.Value, error) {
	entries := map[string]event.Value{}
	err := eachField(&d.in, func(key string) (err error) {
		entries[key], err = d.value(elem, depth)
		if err != nil {
			return within("("+quote(key)+")", err)
		}
		return nil
	})
	return event.Map(entries), err
}

// misfitError is a value that its field's type cannot hold.
type misfitError struct {
	schema, path string
	value        string
	want         event.Type
}

func (e *misfitError) Error() string {
	return fmt.Sprintf("field %s%s: %s is not %s", e.schema, e.path, e.value, describe(e.want))
}

// within adds a step to the front of a misfit's path.
func within(step string, err error) error {
	if misfit, ok := errors.AsType[*misfitError](err); ok {
		misfit.path = step + misfit.path
	}
	return err
}

func describe(t event.Type) string {
	switch t.Kind {
	case event.KindBool:
		return "a boolean (true or false)"
	case event.KindInt:
		return "an int (a whole number of 32 bits)"
	case event.KindLong:
		return "a long (a whole number of 64 bits, or a date and time)"
	case event.KindFloat, event.KindDouble, event.KindDecimal:
		return "a " + t.String() + " (a number such as 1234.5)"
	case event.KindString:
		return "a string (text in quotes)"
	case event.KindArray:
		return "an array (" + t.String() + ")"
	case event.KindRow, event.KindMap:
		return "an object (" + t.String() + ")"
	case event.KindAny:
		return "in the range of a long or a double"
	}
	return "null"
}
