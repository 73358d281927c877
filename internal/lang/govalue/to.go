package govalue

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	"insitu/internal/base/event"
)

// Plain returns v as nil, bool, int64, float64, string, []any or map[string]any. A decimal is its text.
func Plain(v event.Value) any {
	switch v.Kind() {
	case event.KindNull:
		return nil
	case event.KindBool:
		return v.IsTrue()
	case event.KindLong:
		return v.Long()
	case event.KindString:
		return strings.Clone(v.Str()) // it may be part of a large record
	case event.KindDecimal:
		return v.String()
	case event.KindArray:
		items := make([]any, len(v.Items()))
		for i, item := range v.Items() {
			items[i] = Plain(item)
		}
		return items
	case event.KindRow, event.KindMap:
		names, values := parts(v)
		entries := make(map[string]any, len(names))
		for i, name := range names {
			entries[name] = Plain(values[i])
		}
		return entries
	default:
		return v.Double()
	}
}

// parts returns the fields of an event, or the entries of a map.
func parts(v event.Value) (names []string, values []event.Value) {
	if row := v.Row(); row != nil {
		return row.Schema.DeclaredNames(), row.Fields[:len(row.Schema.Declared())]
	}
	for pairs := v.Items(); len(pairs) > 0; pairs = pairs[2:] {
		names, values = append(names, pairs[0].Str()), append(values, pairs[1])
	}
	return names, values
}

// ToGo stores a copy of v in the settable into. Null is the zero value.
func (c *Converter) ToGo(v event.Value, into reflect.Value) error {
	from, to := v.Kind(), into.Type()
	hasNames := from == event.KindRow || from == event.KindMap
	switch kind := to.Kind(); {
	case from == event.KindNull:
		into.SetZero()
	case kind == reflect.Pointer:
		into.Set(reflect.New(to.Elem()))
		return c.ToGo(v, into.Elem())
	case kind == reflect.Interface && to.NumMethod() == 0:
		into.Set(reflect.ValueOf(Plain(v)))
	case kind == reflect.Bool && from == event.KindBool:
		into.SetBool(v.IsTrue())
	case kind == reflect.String && from == event.KindString:
		into.SetString(strings.Clone(v.Str()))
	case kind == reflect.String && from == event.KindDecimal:
		into.SetString(v.String())
	case from == event.KindDecimal && into.CanFloat():
		into.SetFloat(v.Decimal().Float())
	case from.Numeric() && setNumber(v, into):
	case kind == reflect.Slice && from == event.KindArray:
		into.Set(reflect.MakeSlice(to, len(v.Items()), len(v.Items())))
		for i, item := range v.Items() {
			if err := c.ToGo(item, into.Index(i)); err != nil {
				return within(fmt.Sprint("element ", i), err)
			}
		}
	case hasNames && hasStringKeys(to):
		return c.toMap(v, into)
	case hasNames && kind == reflect.Struct && to != timeType:
		return c.toStruct(v, into)
	default:
		return fmt.Errorf("the %s %.80s does not fit a Go %s", from, v.String(), to)
	}
	return nil
}

func setNumber(v event.Value, into reflect.Value) bool {
	const maxDurationMillis = math.MaxInt64 / int64(time.Millisecond)
	switch n := event.Convert(v, event.KindLong).Long(); {
	case into.CanFloat():
		into.SetFloat(v.Double())
	case !isWhole(v):
		return false
	case into.Type() == timeType:
		into.Set(reflect.ValueOf(time.UnixMilli(n).UTC()))
	case into.Type() == durationType:
		into.SetInt(n * int64(time.Millisecond))
		return n >= -maxDurationMillis && n <= maxDurationMillis
	case into.CanInt() && !into.OverflowInt(n):
		into.SetInt(n)
	case into.CanUint() && n >= 0 && !into.OverflowUint(uint64(n)):
		into.SetUint(uint64(n))
	default:
		return false
	}
	return true
}

func (c *Converter) toMap(v event.Value, into reflect.Value) error {
	names, values := parts(v)
	into.Set(reflect.MakeMapWithSize(into.Type(), len(names)))
	for i, name := range names {
		value := reflect.New(into.Type().Elem()).Elem()
		if err := c.ToGo(values[i], value); err != nil {
			return within(fmt.Sprintf("key %q", name), err)
		}
		into.SetMapIndex(reflect.ValueOf(name).Convert(into.Type().Key()), value)
	}
	return nil
}

func (c *Converter) toStruct(v event.Value, into reflect.Value) (err error) {
	names, values := parts(v)
	var plan [][]int
	if row := v.Row(); row == nil {
		plan = match(into.Type(), names)
	} else if plan, err = c.plan(into.Type(), row.Schema); err != nil {
		return err
	}
	for i, index := range plan[:len(values)] {
		if index == nil {
			continue
		}
		field, err := reach(into, index)
		if err == nil {
			err = c.ToGo(values[i], field)
		}
		if err != nil {
			return within("field "+names[i], err)
		}
	}
	return nil
}

// reach returns a struct's field, and makes the embedded structs on the way to it.
func reach(v reflect.Value, index []int) (reflect.Value, error) {
	for _, step := range index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			if !v.CanSet() {
				return v, fmt.Errorf("the embedded %s is nil and not exported", v.Type())
			}
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(step)
	}
	return v, nil
}
