package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// keyFunc gives a key of a family. It is valid until the next call.
type keyFunc func(*frame) string

// nullText is the key of a null string. No valid UTF-8 begins with it.
const nullText = "\xff"

// isTextKey reports whether a key is one string, which is then its own key.
func isTextKey(exprs []*ir.Expr) bool {
	return len(exprs) == 1 && exprs[0].Type.Kind == event.KindString
}

func textKey(value event.Value) string {
	if value.IsString() {
		return value.Str()
	}
	return otherTextKey(value)
}

func otherTextKey(value event.Value) string {
	if value.IsNull() {
		return nullText
	}
	return string(event.AppendKey([]byte(nullText), value))
}

// key compiles a key of any number of values.
func (c *compiler) key(exprs []*ir.Expr) keyFunc { return c.keyAs(exprs, isTextKey(exprs)) }

// keyAs is key for values that are to find those of other expressions.
func (c *compiler) keyAs(exprs []*ir.Expr, isText bool) keyFunc {
	parts := c.glances(exprs)
	if isText && c.isArrivingField(exprs[0]) {
		slot := exprs[0].Index
		return func(f *frame) string {
			if value := f.step.event.Fields[slot]; value.IsString() { // as in textKey, which is too large to be inlined
				return value.Str()
			}
			return otherTextKey(f.step.event.Fields[slot])
		}
	}
	if isText {
		text := parts[0]
		return func(f *frame) string { return textKey(text(f)) }
	}
	var key []byte
	return func(f *frame) string {
		key = key[:0]
		for _, part := range parts {
			key = event.AppendKey(key, part(f))
		}
		return event.View(key)
	}
}

func (c *compiler) glances(exprs []*ir.Expr) (parts []eval) {
	for _, e := range exprs {
		parts = append(parts, c.Glance(e))
	}
	return parts
}

// family returns the records for some keys within a parent. If the statement's key fixes them, there is only one.
func (c *compiler) family(parent *arena.Layout, keys []*ir.Expr) (*arena.Family, keyFunc) {
	return c.familyOf(parent, keys, 1)
}

// index is family for records that only lead to rows, and so do not count as items.
func (c *compiler) index(parent *arena.Layout, keys []*ir.Expr) (*arena.Family, keyFunc) {
	return c.familyOf(parent, keys, 0)
}

func (c *compiler) familyOf(parent *arena.Layout, keys []*ir.Expr, items int) (*arena.Family, keyFunc) {
	if c.statement.Fixes(keys) {
		return arena.NewSingle(parent), noKey
	}
	return arena.NewFamily(parent, items), c.key(keys)
}

func noKey(*frame) string { return "" }

// seeker gives the key that the other sides of some equalities ask for.
type seeker struct {
	parts  []soughtPart
	isText bool
	key    []byte
}

type soughtPart struct {
	value eval
	// required is set if a null equals nothing. An implied part is no part of the key, since the statement's key fixes it.
	required, implied bool
}

// seeker also returns the own sides that make up the key.
func (c *compiler) seeker(equalities []ir.Equality) (own []*ir.Expr, s *seeker) {
	s = &seeker{}
	for _, eq := range equalities {
		implied := c.statement.Implies(eq)
		if implied && eq.NullSafe {
			continue
		}
		s.parts = append(s.parts, soughtPart{c.Glance(eq.Other), !eq.NullSafe, implied})
		if !implied {
			own = append(own, eq.Own)
		}
	}
	s.isText = isTextKey(own)
	return own, s
}

func (s *seeker) seek(f *frame) (key string, possible bool) {
	s.key = s.key[:0]
	for i := range s.parts {
		part := &s.parts[i]
		value := part.value(f)
		switch {
		case part.required && value.IsNull():
			return "", false
		case part.implied:
		case s.isText:
			key = textKey(value)
		default:
			s.key = event.AppendKey(s.key, value)
			key = event.View(s.key)
		}
	}
	return key, true
}

// order compares rows by several keys.
type order struct {
	source []ir.SortKey
	keys   []eval
}

func (c *compiler) order(keys []ir.SortKey) order {
	o := order{source: keys}
	for _, key := range keys {
		o.keys = append(o.keys, c.Expr(key.Expr))
	}
	return o
}

func (o *order) compare(a, b []event.Value) int { return ir.CompareBy(o.source, a, b) }

// retainAll is Retain for each of some values, in place.
func (u *unit) retainAll(values []event.Value) []event.Value {
	for i, v := range values {
		values[i] = u.Retain(v)
	}
	return values
}

func (u *unit) releaseAll(values []event.Value) {
	for _, v := range values {
		u.Release(v)
	}
}
