package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// NoKeyPart is what KeyPart returns for an expression that the keys do not fix.
const NoKeyPart = -1

// KeyPart returns which of the statement's Keys e is. That is so if e reads one event, of a stream or a tag,
// in the way of that key. Among the events of one key it then has one value, or null if the event is missing.
// An expression that can fault does not count, since whoever leaves it out would report nothing.
func (s *Statement) KeyPart(e *Expr) int {
	parts := s.KeyParts(e)
	if parts == nil || e.HasOp(OpCall, OpMod) {
		return NoKeyPart
	}
	return parts[0]
}

// KeyParts lists all of the statement's Keys that e is, whether or not it can fault.
func (s *Statement) KeyParts(e *Expr) (parts []int) {
	if s.Keys == nil {
		return nil
	}
	var source *Expr
	alone := true
	onEvent := e.Replace(func(part *Expr) *Expr {
		if !s.isInputEvent(part) {
			return nil
		}
		alone = alone && (source == nil || Same(source, part))
		source = part
		return StreamRef(0, part.Type.Schema)
	})
	if source == nil || !alone {
		return nil
	}
	schema := source.Type.Schema
	for i, key := range s.Keys[schema] {
		if Same(key, onEvent) && readsAs(key, schema) {
			parts = append(parts, i)
		}
	}
	return parts
}

// isInputEvent reports whether e is an event that has come through one of the statement's filters.
func (s *Statement) isInputEvent(e *Expr) bool {
	if e.Type.Kind != event.KindRow || s.Keys[e.Type.Schema] == nil {
		return false
	}
	isMatch := func(stream *Stream) bool {
		return stream.Pattern != nil && stream.Pattern.Schema == e.Args[0].Type.Schema
	}
	return e.Op == OpStream || e.Op == OpTag || e.Op == OpField && slices.ContainsFunc(s.Streams, isMatch)
}

// readsAs reports whether the slots that a key reads mean the same fields in a type.
func readsAs(key *Expr, schema *event.Schema) bool {
	return !key.Has(func(e *Expr) bool {
		if e.Op != OpField || e.Args[0].Op != OpStream {
			return false
		}
		return e.Index >= len(schema.Fields) || schema.Fields[e.Index].Name != e.Args[0].Type.Schema.Fields[e.Index].Name
	})
}

// Implies reports whether an equality holds among the events of one key, unless its other side is null.
func (s *Statement) Implies(eq Equality) bool {
	part := s.KeyPart(eq.Own)
	if part == NoKeyPart {
		return false
	}
	if eq.Other.Op == OpContext {
		return isContextKey(eq.Other, part)
	}
	return !eq.NullSafe && s.KeyPart(eq.Other) == part
}

// HasOuterJoin reports whether a row of the from clause may lack the event of a stream.
func (s *Statement) HasOuterJoin() bool {
	return slices.ContainsFunc(s.Streams, func(stream *Stream) bool { return stream.Join != InnerJoin })
}

// Fixes reports whether some expressions each have one value in all rows of one key.
func (s *Statement) Fixes(exprs []*Expr) bool {
	mayLackEvent := s.HasOuterJoin()
	isFree := func(e *Expr) bool {
		readsMatch := e.Has(func(part *Expr) bool { return part.Op != OpStream && s.isInputEvent(part) })
		return mayLackEvent || readsMatch || s.KeyPart(e) == NoKeyPart
	}
	return !slices.ContainsFunc(exprs, isFree)
}

// ContextIsKey reports whether the statement's context does no more than split it by its Keys.
// A partition that holds nothing is then the same as one that has yet to be opened.
func (s *Statement) ContextIsKey() bool {
	if s.Keys == nil || len(s.Context) != 1 || s.Context[0].End != nil {
		return false
	}
	openers := s.Context[0].Partitions
	losesValue := func(key *Expr) bool {
		kind := key.Type.Kind
		return !kind.Integral() && kind != event.KindString && kind != event.KindBool
	}
	keepsMore := func(p ContextPartition) bool { return p.Slot != NoTag || slices.ContainsFunc(p.Keys, losesValue) }
	if slices.ContainsFunc(openers, keepsMore) {
		return false
	}
	return !slices.ContainsFunc(s.Filters(), func(f *Filter) bool {
		return !slices.ContainsFunc(openers, func(p ContextPartition) bool { return f.within(p.Filter) })
	})
}

// within reports whether f is written with all the conditions of another filter.
func (f *Filter) within(other *Filter) bool {
	own := f.Where.Conjuncts()
	return f.Schema.Is(other.Schema) && !slices.ContainsFunc(other.Where.Conjuncts(), func(wanted *Expr) bool {
		return !slices.ContainsFunc(own, func(e *Expr) bool { return Same(e, wanted) })
	})
}
