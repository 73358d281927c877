package lineage

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
)

// CheckPolicy refuses a policy that would not do what it seems to, or under which the rules would give other rows.
func (l *Lineage) CheckPolicy(policy residency.Policy) error {
	var fields []residency.Field
	for _, stay := range policy.Stays {
		fields = append(fields, stay.Field)
	}
	for _, pseudonym := range policy.Pseudonyms {
		fields = append(fields, pseudonym.Field)
	}
	for _, field := range fields {
		if err := l.checkSpelling(field, fields); err != nil {
			return err
		}
	}
	for _, pseudonym := range policy.Pseudonyms {
		if err := l.checkReplaceable(pseudonym.Field, policy); err != nil {
			return err
		}
	}
	return l.CheckUses(policy)
}

// CheckLoad refuses to put plain values in a column that the rules fill with pseudonyms.
func (l *Lineage) CheckLoad(store *ir.Store, policy residency.Policy) error {
	var replaced Origins
	for _, pseudonym := range policy.Pseudonyms {
		replaced = replaced.With(l.Named(pseudonym.Field))
	}
	for slot := range store.Schema.Fields {
		if l.Field(store.Schema, slot).Meets(replaced) && !l.Loaded(store, slot).Meets(replaced) {
			column := Holder{Schema: store.Schema, Slot: slot}.Name()
			return fmt.Errorf("the rules put pseudonyms in %s, which a load's plain values would never match: add %[1]s to the same entry of residency", column)
		}
	}
	return nil
}

// checkSpelling refuses a field that no rule declares and that is nearly one which they do, since that would stay open.
func (l *Lineage) checkSpelling(field residency.Field, listed []residency.Field) error {
	if l.Named(field) != nil {
		return nil
	}
	for _, p := range l.paths() {
		for _, declared := range []residency.Field{p.field(), residency.Field(residency.AnyType + "." + p.path)} {
			if isSlip(field, declared) && !slices.Contains(listed, declared) {
				return fmt.Errorf("residency names %s, which the rules do not declare; did you mean %s? If not, declare it", field, declared)
			}
		}
	}
	return nil
}

func isSlip(written, meant residency.Field) bool {
	return slices.EqualFunc(strings.Split(strings.ToLower(string(written)), "."), strings.Split(strings.ToLower(string(meant)), "."), isNear)
}

// isNear allows a name a wrong letter in three, but no more than two, or its letters in another order.
func isNear(a, b string) bool {
	hasSameLetters := slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
	return hasSameLetters || levenshtein.ComputeDistance(a, b) <= min(2, len(a)/3)
}

// A path leads from a type that comes from outside, or from a store, to a field.
type path struct {
	root   *event.Schema
	path   string
	holder Holder
}

func (p path) field() residency.Field { return residency.Field(p.root.Name + "." + p.path) }

// paths lists them all, but goes into no type twice on one way.
func (l *Lineage) paths() (all []path) {
	roots := map[*event.Schema]bool{}
	for _, schema := range l.namedSchemas() {
		roots[schema] = schema.Input
	}
	for _, store := range l.program.Stores {
		roots[store.Schema] = true
	}
	for _, root := range slices.SortedFunc(maps.Keys(roots), func(a, b *event.Schema) int { return a.ID - b.ID }) {
		if roots[root] {
			all = appendPaths(all, root, "", []*event.Schema{root})
		}
	}
	return all
}

// maxPaths keeps types that nest one another many times over from taking for ever.
const maxPaths = 1 << 20

func appendPaths(all []path, root *event.Schema, prefix string, way []*event.Schema) []path {
	schema := way[len(way)-1]
	for slot, field := range schema.Fields {
		all = append(all, path{root, prefix + field.Name, Holder{Schema: schema, Slot: slot}})
		if inner := schemaIn(field.Type); inner != nil && !slices.Contains(way, inner) && len(all) < maxPaths {
			all = appendPaths(all, root, prefix+field.Name+".", append(slices.Clip(way), inner))
		}
	}
	return all
}

// isReplacedBy reports whether the intake, which knows only names, replaces the value or a part of it.
func (p path) isReplacedBy(field residency.Field) bool {
	return slices.ContainsFunc(pathsIn(p.root, field), func(own string) bool { return strings.HasPrefix(own+".", p.path+".") })
}

// checkReplaceable refuses a field that cannot hold a pseudonym, or whose values can come in under another name.
func (l *Lineage) checkReplaceable(field residency.Field, policy residency.Policy) error {
	named := l.Named(field)
	paths := slices.DeleteFunc(l.paths(), func(p path) bool { return !named.has(l.places[p.holder]) })
	if named != nil && !slices.ContainsFunc(paths, func(p path) bool { return p.isReplacedBy(field) }) {
		return fmt.Errorf("%s cannot have pseudonyms, since it does not come from outside; name the fields that it is made from", field)
	}
	for _, p := range paths {
		t := p.holder.Schema.Fields[p.holder.Slot].Type
		if slices.Contains(pathsIn(p.root, field), p.path) && !takesText(t) {
			return fmt.Errorf("%s is declared as %s, but its pseudonyms are text: declare it as string, which then takes numbers too", p.field(), t)
		}
		isReplaced := slices.ContainsFunc(policy.Pseudonyms, func(other residency.Pseudonym) bool { return p.isReplacedBy(other.Field) })
		if !isReplaced && isKindOf(p.holder.Schema, field) {
			return fmt.Errorf("%s has pseudonyms, but its values also come in as %s: add that to the same fields", field, p.field())
		}
	}
	return nil
}

// isKindOf reports whether a field is one of a type, or of any of its supertypes.
func isKindOf(schema *event.Schema, field residency.Field) bool {
	_, isOwn := field.PathIn(schema.Name)
	return isOwn || slices.ContainsFunc(schema.Supers, func(super *event.Schema) bool { return isKindOf(super, field) })
}

func takesText(t event.Type) bool {
	for t.Kind == event.KindArray && t.Elem != nil {
		t = *t.Elem
	}
	return t.Kind == event.KindString || t.Kind == event.KindAny || t.Kind == event.KindArray
}
