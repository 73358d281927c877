package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// All events of a key agree in the fields that make up the key. So their rows leave out those strings,
// and expressions read them from the key's record. The stored form of a row has them all the same.

// impliedField is a slot, and which part of the key has its value.
type impliedField struct{ slot, part int }

// impliedField compiles a field that the key has. It returns nil for any other.
func (c *compiler) impliedField(e *ir.Expr, source rowEval, glance bool) eval {
	s, schema := c.statement, e.Args[0].Type.Schema
	if s.keys == nil || c.foreign || e.Type.Kind != event.KindString || len(schema.Subs) > 0 || !s.keysAreWhole() {
		return nil
	}
	k, slot, part := s.keys, e.Index, s.KeyPart(e)
	if part == ir.NoKeyPart {
		return nil
	}
	if own := k.of(schema); !slices.Contains(own.implied, impliedField{slot, part}) {
		own.implied = append(own.implied, impliedField{slot, part})
	}
	return func(f *frame) event.Value {
		switch r := source(f); {
		case r == rows.None:
			return event.Null
		case r == rows.Arriving:
			return f.step.event.Fields[slot]
		case glance:
			return k.part(f.key, part)
		}
		return f.copyOut(k.part(f.key, part))
	}
}

// keysAreWhole reports whether the parts of a key can be told from its record, and no row is stored inside another event.
func (s *statement) keysAreWhole() bool {
	for _, keys := range s.Keys {
		isLost := func(key *ir.Expr) bool { return key.Type.Kind != event.KindString && !key.Type.Kind.Integral() }
		if slices.ContainsFunc(keys, isLost) || isTextKey(keys) != s.keys.isText {
			return false
		}
	}
	return !s.LooksBack() && (s.Context == nil || s.ContextIsKey())
}

// part returns one of the values of a key, which must be strings, integers or booleans. It is valid as long as the key is.
func (k *keySplit) part(key record, part int) (value event.Value) {
	rest := k.family.Key(key)
	switch {
	case !k.isText:
		for range part + 1 {
			value, rest = event.CutKey(rest)
		}
	case rest != nullText:
		value = event.String(rest)
	}
	return value
}

// copyOut returns a value that does not lie in the heap.
func (u *unit) copyOut(value event.Value) event.Value {
	if value.IsString() {
		return event.String(u.CopyText(value.Str()))
	}
	return value
}

// borrowWhole is Borrow, with the fields that the key at hand has.
func (u *unit) borrowWhole(r row) *event.Event {
	ev, k := u.Borrow(r), u.plan.keys()
	for i := 0; k != nil && i < len(k.keys); i++ {
		if k.keys[i].schema != ev.Schema {
			continue
		}
		for _, field := range k.keys[i].implied {
			ev.Fields[field.slot] = k.part(u.key, field.part)
		}
	}
	return ev
}
