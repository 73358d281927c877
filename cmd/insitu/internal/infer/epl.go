package infer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"insitu/internal/base/diag"
	"insitu/internal/lang"
)

// EPL returns a create schema statement for each type, after those of the objects inside it.
func (t *Types) EPL() string { return t.write().out.String() }

func (t *Types) write() *writer {
	w := &writer{taken: map[string]bool{}, columns: map[string][]column{}}
	for _, name := range t.types.names {
		w.taken[name] = true
	}
	for _, name := range t.types.names {
		w.declare(name, &t.types.byName[name].fields)
	}
	if t.omitted {
		fmt.Fprintf(&w.out, "// Left out: the fields after the first %d, and those with names of over %d bytes.\n", maxFields, maxNameBytes)
	}
	return w
}

type writer struct {
	out     strings.Builder
	taken   map[string]bool     // the names of types
	columns map[string][]column // by type
}

// A column is a field, with its name and type as EPL spells them.
type column struct{ field, name, kind string }

func (c column) String() string { return c.name + " " + c.kind }

func (w *writer) declare(name string, f *fields) {
	spelt, ok := spell(name)
	if !ok {
		fmt.Fprintf(&w.out, "// Left out: the type %.60q, which EPL cannot name.\n", name)
		return
	}
	var columns, unnamed []string
	for _, field := range f.names {
		if spelt, ok := spell(field); ok {
			c := column{field, spelt, w.typeOf(f.byName[field], name+"_"+field)}
			w.columns[name] = append(w.columns[name], c)
			columns = append(columns, "\n  "+c.String())
		} else {
			unnamed = append(unnamed, field)
		}
	}
	if unnamed != nil {
		fmt.Fprintf(&w.out, "// Left out: the fields %.60q, which EPL cannot name.\n", unnamed)
	}
	fmt.Fprintf(&w.out, "create schema %s (%s\n);\n", spelt, strings.Join(columns, ","))
}

var notInName = regexp.MustCompile(`[^\pL\d_]+`)

// typeOf declares an object's type, under a name much like the given one.
func (w *writer) typeOf(v *values, name string) string {
	switch seen := v.seen &^ missing; {
	case seen&(array|object) == 0:
		return v.scalarType()
	case seen == array && v.items.seen == 0:
		return "object[]"
	case seen == array:
		return w.typeOf(v.items, name) + "[]"
	case seen == object|manyNames, seen == object && (v.fields.names == nil || slices.ContainsFunc(v.fields.names, isKey)):
		return "Map"
	case seen != object:
		return "object"
	}
	for name = notInName.ReplaceAllString(name, "_"); w.taken[name]; {
		name += "_"
	}
	w.taken[name] = true
	w.declare(name, &v.fields)
	spelt, _ := spell(name)
	return spelt
}

// isKey recognises a name that is data, such as an id.
func isKey(name string) bool { return name == "" || name[0] >= '0' && name[0] <= '9' }

var word = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// spell returns a name as EPL needs it. The compiler is asked, since it knows which words are reserved.
func spell(name string) (_ string, possible bool) {
	if word.MatchString(name) {
		if _, err := lang.Compile([]diag.Source{{Name: "name.epl", Text: "create schema " + name + " ();"}}, lang.Options{}); err == nil {
			return name, true
		}
	}
	return "`" + name + "`", name != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return r == '`' || !unicode.IsGraphic(r) })
}
