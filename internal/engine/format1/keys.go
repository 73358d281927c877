package format1

import (
	"encoding/binary"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// keySet has the keys of a statement, in the order in which they were met.
type keySet struct {
	all   []string
	known map[string]bool
}

// divide returns a function that gives the items of a writer's key. That is all of them, unless the reader is dividing.
func divide[T any](r *reader, items []T, keyOf func(T) string) func(*writer) []T {
	if r.keys == nil {
		return func(*writer) []T { return items }
	}
	byKey := map[string][]T{}
	for _, item := range items {
		key := keyOf(item)
		byKey[key] = append(byKey[key], item)
		if !r.keys.known[key] {
			r.keys.known[key] = true
			r.keys.all = append(r.keys.all, key)
		}
	}
	return func(w *writer) []T { return byKey[w.key] }
}

// nullText is the key of a null string. Any other lone string is its own key.
const nullText = "\xff"

var nullPart = encodePart(event.Null)

func encodePart(v event.Value) string { return string(event.AppendKey(nil, v)) }

func isText(exprs []*ir.Expr) bool {
	return len(exprs) == 1 && exprs[0].Type.Kind == event.KindString
}

// joinKey returns the key of some encoded parts.
func joinKey(parts []string, asText bool) (key string) {
	switch {
	case asText && parts[0] == nullPart:
		return nullText
	case asText:
		value, _ := event.CutKey(parts[0])
		return value.Str()
	}
	for _, encoded := range parts {
		key += encoded
	}
	return key
}

func keyOfValues(values []event.Value, asText bool) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = encodePart(v)
	}
	return joinKey(parts, asText)
}

// cutKey is the reverse of joinKey.
func cutKey(key string, asText bool) (parts []string) {
	switch {
	case asText && key == nullText:
		return []string{nullPart}
	case asText:
		return []string{encodePart(event.String(key))}
	}
	for key != "" {
		rest := skipPart(key)
		parts = append(parts, key[:len(key)-len(rest)])
		key = rest
	}
	return parts
}

// skipPart returns what follows the first part of a key.
func skipPart(key string) string {
	for parts := 1; parts > 0; parts-- {
		kind := event.Kind(key[0])
		key = key[1:]
		if kind == event.KindDouble {
			key = key[8:]
			continue
		}
		n, size := binary.Uvarint(event.Bytes(key))
		check(size > 0)
		key = key[size:]
		switch kind {
		case event.KindString:
			key = key[n:]
		case event.KindRow, event.KindArray, event.KindMap:
			check(n <= uint64(len(key)))
			parts += int(n)
		}
	}
	return key
}

// keyExprs returns the statement's key for one of its types.
func (r *reader) keyExprs() []*ir.Expr { return r.statement.Keys[r.statement.Inputs[0]] }

// keyWithin finds the statement's key in one that is made of some expressions, such as a group's.
func (r *reader) keyWithin(key string, exprs []*ir.Expr) string {
	own := slices.Repeat([]string{nullPart}, len(r.keyExprs()))
	for i, encoded := range cutKey(key, isText(exprs)) {
		for _, place := range r.statement.KeyParts(exprs[i]) {
			// An expression on an event that is missing is null, whatever the key.
			if encoded != nullPart {
				own[place] = encoded
			}
		}
	}
	return joinKey(own, isText(r.keyExprs()))
}

// keyOf returns the key of an event that has passed a filter, or of a match.
func (r *reader) keyOf(ev *event.Event) string {
	exprs, isInput := r.statement.Keys[ev.Schema]
	if !isInput {
		return r.keyOfTags(ev.Fields)
	}
	values := make([]event.Value, len(exprs))
	for i, e := range exprs {
		values[i] = r.evaluate(e, ev)
	}
	return keyOfValues(values, isText(exprs))
}

// keyOfTags goes by the event that began the match. The others may lack the fields of the key.
func (r *reader) keyOfTags(tags []event.Value) string {
	root := r.statement.Streams[0].Pattern.Root
	branches := []*ir.PatternNode{root}
	if root.Kind == ir.PatternOr {
		branches = root.Children
	}
	for _, first := range branches {
		for first.Kind != ir.PatternFilter {
			first = first.Children[0]
		}
		if ev := tags[first.Tag].Row(); ev != nil {
			return r.keyOf(ev)
		}
	}
	panic(event.ErrDamaged)
}

func (r *reader) evaluate(e *ir.Expr, ev *event.Event) event.Value {
	if r.meters[e] == nil {
		r.meters[e] = r.Meter([]*ir.Expr{e})
	}
	return r.meters[e](ev)[0]
}
