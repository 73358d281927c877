package epl

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// maxMapEntries keeps assignments from growing a map without end.
const maxMapEntries = 1 << 20

// whole returns what the assignment changes. For a[i] and m('k') it also returns the index or the key.
func (a assignmentSyntax) whole() (target, key *expr) {
	switch target = a.target; {
	case target.kind == exprIndex && len(target.args) == 2:
		target, key = target.args[0], target.args[1]
	case target.kind == exprCall && len(target.args) == 1:
		target, key = &expr{kind: exprName, pos: target.pos, text: target.text}, target.args[0]
	case target.kind == exprMethod && len(target.args) == 2:
		target, key = &expr{kind: exprMember, pos: target.pos, text: target.text, args: target.args[:1]}, target.args[1]
	}
	if target.kind != exprName && target.kind != exprMember {
		unsupported(target.pos, "assigning to anything but a variable, a column, or one element of either")
	}
	return target, key
}

// withPart returns a copy of an array or a map in which the assignment has set one element. After a fault, nothing is set.
func (s scope) withPart(whole *ir.Expr, key *expr, syntax assignmentSyntax) *ir.Expr {
	set, kind, keyType := withEntryFunc, event.KindMap, event.StringType
	if syntax.target.kind == exprIndex {
		set, kind, keyType = withElementFunc, event.KindArray, event.LongType
	}
	if whole.Type.Kind != kind {
		fail(syntax.target.pos, "%s needs a value of the type %s, but is given %s", syntax.target, kind, article(whole.Type))
	}
	changed := ir.Call(set, whole.Type, whole, s.typed(key, keyType, "an index or a key"), s.typed(syntax.value, *whole.Type.Elem, syntax.target.String()))
	if s.nodes += whole.Size(); s.nodes > maxNodes {
		fail(syntax.target.pos, "the set clause is too large")
	}
	return ir.New(ir.OpCoalesce, whole.Type, changed, whole)
}

var withElementFunc = &ir.Func{Name: "set element", TakesNull: true, Eval: func(args []event.Value) (event.Value, error) {
	if args[0].IsNull() || args[1].IsNull() {
		return event.Null, nil
	}
	items, i := slices.Clone(args[0].Items()), args[1].Long()
	if i < 0 || i >= int64(len(items)) {
		return event.Null, fmt.Errorf("an array of %d elements has none at the index %d", len(items), i)
	}
	items[i] = args[2].Clone()
	return event.Array(items), nil
}}

var withEntryFunc = &ir.Func{Name: "set entry", TakesNull: true, Eval: func(args []event.Value) (event.Value, error) {
	if args[0].IsNull() || args[1].IsNull() {
		return event.Null, nil
	}
	entries := map[string]event.Value{}
	for pair := range slices.Chunk(args[0].Items(), 2) {
		entries[pair[0].Str()] = pair[1]
	}
	if entries[strings.Clone(args[1].Str())] = args[2].Clone(); len(entries) > maxMapEntries {
		return event.Null, fmt.Errorf("a map may have at most %d entries", maxMapEntries)
	}
	return event.Map(entries), nil
}}
