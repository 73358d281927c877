package govalue

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"insitu/internal/base/event"
)

// FromGo returns a copy of v as a value of the type. A struct or a map gives an
// event's fields by name, and a slice by position.
func (c *Converter) FromGo(v reflect.Value, to event.Type) (event.Value, error) {
	return c.fromGo(v, &to, 0)
}

func (c *Converter) fromGo(v reflect.Value, to *event.Type, depth int) (event.Value, error) {
	if depth > maxDepth {
		return event.Null, errTooDeep
	}
	accepts := func(kind event.Kind) bool { return to.Kind == kind || to.Kind == event.KindAny }
	switch kind := v.Kind(); {
	case kind == reflect.Invalid, (kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return event.Null, nil
	case kind == reflect.Pointer, kind == reflect.Interface:
		return c.fromGo(v.Elem(), to, depth+1)
	case kind == reflect.String && accepts(event.KindString):
		return event.String(v.String()), nil
	case to.Kind == event.KindDecimal && (kind == reflect.String || v.CanInt() || v.CanUint() || v.CanFloat()):
		return event.ParseDecimal(fmt.Sprint(v))
	case kind == reflect.Bool && accepts(event.KindBool):
		return event.Bool(v.Bool()), nil
	case v.CanInt(), v.CanUint(), v.CanFloat(), v.Type() == timeType:
		return fitNumber(v, to)
	case to.Kind == event.KindRow:
		return c.row(v, to.Schema, depth+1)
	case (kind == reflect.Slice || kind == reflect.Array) && accepts(event.KindArray):
		return c.array(v, to.Element(), depth+1)
	case (kind == reflect.Struct || hasStringKeys(v.Type())) && accepts(event.KindMap):
		return c.entries(v, to.Element(), depth+1)
	}
	return event.Null, notOfType(v, to)
}

func notOfType(v reflect.Value, to *event.Type) error {
	return fmt.Errorf("cannot use a Go %s as %s", v.Type(), to)
}

// fitNumber never cuts off a fraction or wraps around.
func fitNumber(v reflect.Value, to *event.Type) (event.Value, error) {
	var number event.Value
	switch {
	case v.Type() == timeType:
		t, _ := reflect.TypeAssert[time.Time](v)
		if t.IsZero() {
			return event.Null, nil
		}
		number = event.Long(t.UnixMilli())
	case v.Type() == durationType:
		number = event.Long(time.Duration(v.Int()).Milliseconds())
	case v.CanInt():
		number = event.Long(v.Int())
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		number = event.Long(int64(v.Uint()))
	case v.CanUint():
		number = event.Double(float64(v.Uint()))
	default:
		number = event.Double(v.Float())
	}
	switch {
	case to.Kind == event.KindAny:
		return number, nil
	case !to.Kind.Numeric():
		return event.Null, notOfType(v, to)
	case to.Kind.Integral() && (!isWhole(number) || !event.Equal(number, event.Convert(number, to.Kind))):
		return event.Null, fmt.Errorf("%v does not fit %s", v, to)
	}
	return event.Convert(number, to.Kind), nil
}

func isWhole(number event.Value) bool {
	f := number.Double()
	return number.Kind() == event.KindLong || f == math.Trunc(f) && math.Abs(f) < 1<<63
}

func (c *Converter) row(v reflect.Value, schema *event.Schema, depth int) (event.Value, error) {
	var plan [][]int
	var err error
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		plan, err = c.plan(v.Type(), schema)
	case kind == reflect.Slice || kind == reflect.Array:
		if v.Len() != len(schema.Declared()) {
			err = fmt.Errorf("got %d values for the %d fields %v", v.Len(), len(schema.Declared()), schema.DeclaredNames())
		}
	case !hasStringKeys(v.Type()):
		err = fmt.Errorf("an event is a struct, a map with string keys or a slice, not a Go %s", v.Type())
	}
	if err != nil {
		return event.Null, err
	}
	row := event.New(schema)
	for slot := range schema.Fields {
		field := &schema.Fields[slot]
		if part := source(v, plan, slot, field.Name); !part.IsValid() {
			row.Fields[slot] = field.Default
		} else if row.Fields[slot], err = c.fromGo(part, &field.Type, depth); err != nil {
			return event.Null, within("field "+field.Name, err)
		}
	}
	return event.Row(row), nil
}

// source returns the part of v for a slot, or the zero Value if it has none.
func source(v reflect.Value, plan [][]int, slot int, name string) reflect.Value {
	switch {
	case v.Kind() == reflect.Map:
		return v.MapIndex(reflect.ValueOf(name).Convert(v.Type().Key()))
	case v.Kind() != reflect.Struct && slot < v.Len():
		return v.Index(slot)
	case v.Kind() != reflect.Struct || plan[slot] == nil:
		return reflect.Value{}
	}
	field, _ := v.FieldByIndexErr(plan[slot]) // fails inside a nil embedded struct
	return field
}

func (c *Converter) array(v reflect.Value, elem *event.Type, depth int) (_ event.Value, err error) {
	items := make([]event.Value, v.Len())
	for i := range items {
		if items[i], err = c.fromGo(v.Index(i), elem, depth); err != nil {
			return event.Null, within(fmt.Sprint("element ", i), err)
		}
	}
	return event.Array(items), nil
}

func (c *Converter) entries(v reflect.Value, elem *event.Type, depth int) (_ event.Value, err error) {
	parts := map[string]reflect.Value{}
	if v.Kind() == reflect.Struct {
		for _, field := range members(v.Type()) {
			parts[field.name], _ = v.FieldByIndexErr(field.index)
		}
	} else {
		for key, value := range v.Seq2() {
			parts[key.String()] = value
		}
	}
	entries := make(map[string]event.Value, len(parts))
	for _, key := range slices.Sorted(maps.Keys(parts)) { // so that the same problem is reported every time
		if entries[key], err = c.fromGo(parts[key], elem, depth); err != nil {
			return event.Null, within(fmt.Sprintf("key %q", key), err)
		}
	}
	return event.Map(entries), nil
}
