// Package jsonschema reads what a JSON Schema says of the name and the fields of records.
// It checks no record, as Confluent's deserializer does not: the declared types decide what fits.
package jsonschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	library "github.com/santhosh-tekuri/jsonschema/v6"
)

// The limits of one document, and of the fields in a specimen.
const maxSchemaBytes, maxFields = 1 << 20, 10_000

// File is the text of a schema, and the name by which it is referred to.
type File struct{ Name, Text string }

// Schema is a document and those that it refers to. It is safe for concurrent use.
type Schema struct {
	Title string // may be empty

	text       string
	references []File
}

// New reads only the title, which is all that a site needs.
func New(text string, references ...File) (*Schema, error) {
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("the JSON Schema is over the limit of %d MiB", maxSchemaBytes>>20)
	}
	var document any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	keywords, _ := document.(map[string]any)
	title, _ := keywords["title"].(string)
	return &Schema{Title: title, text: text, references: references}, nil
}

// Specimen returns a record that has a typical value in each field, so that types can be declared for what no record has shown.
func (s *Schema) Specimen() ([]byte, error) {
	const address = "registry:///schema"
	compiler := library.NewCompiler()
	compiler.DefaultDraft(library.Draft7) // as the registry assumes
	compiler.AssertFormat()               // or later drafts' formats are left out
	compiler.UseLoader(loader(append(slices.Clip(s.references), File{address, s.text})))
	compiler.UseRegexpEngine(func(string) (library.Regexp, error) { return anyText, nil })
	root, err := compiler.Compile(address)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	return json.Marshal(new(sampler).sample(root, nil))
}

// anyText stands for every pattern, since no record is checked, and Go's patterns lack some of JavaScript's.
var anyText = regexp.MustCompile("")

// A loader has only the registry's references, so a schema can make nobody read a file or fetch a URL.
type loader []File

// Load finds a reference by the end of its address, since its name may be relative to any $id.
func (l loader) Load(address string) (any, error) {
	address, _ = url.PathUnescape(address)
	var best *File
	for i, file := range l {
		fits := address == file.Name || strings.HasSuffix(address, "/"+strings.TrimLeft(file.Name, "./"))
		if fits && (best == nil || len(file.Name) > len(best.Name)) {
			best = &l[i]
		}
	}
	if best == nil {
		return nil, errors.New("it is not among the references")
	}
	return library.UnmarshalJSON(strings.NewReader(best.Text))
}

// A sampler makes a specimen.
type sampler struct{ visited int }

// sample returns nil where the schema allows several kinds of value, or holds itself.
func (m *sampler) sample(s *library.Schema, outer []*library.Schema) any {
	m.visited++
	if s == nil || slices.Contains(outer, s) || m.visited > maxFields {
		return nil
	}
	outer = append(outer, s)
	value := m.ownSample(s, outer)
	for _, part := range slices.Concat([]*library.Schema{s.Ref}, s.AllOf, soleChoice(s.OneOf), soleChoice(s.AnyOf)) {
		more := m.sample(part, outer)
		fields, isObject := value.(map[string]any)
		moreFields, _ := more.(map[string]any)
		if isObject {
			maps.Copy(fields, moreFields)
		} else if value == nil {
			value = more
		}
	}
	return value
}

// soleChoice returns the choices if only one is more than null, which is how generators write an optional field.
func soleChoice(choices []*library.Schema) []*library.Schema {
	others := slices.DeleteFunc(slices.Clone(choices), func(s *library.Schema) bool { return s.Types != nil && len(kindsOf(s)) == 0 })
	if len(others) != 1 {
		return nil
	}
	return others
}

func kindsOf(s *library.Schema) []string {
	switch {
	case s.Types != nil:
		return slices.DeleteFunc(s.Types.ToStrings(), func(kind string) bool { return kind == "null" })
	case s.Properties != nil:
		return []string{"object"}
	}
	return nil
}

func (m *sampler) ownSample(s *library.Schema, outer []*library.Schema) any {
	switch strings.Join(kindsOf(s), " ") {
	case "boolean":
		return true
	case "integer":
		return 1
	case "number":
		return 0.5
	case "string":
		if s.Format != nil && (s.Format.Name == "date-time" || s.Format.Name == "date") {
			return "2000-01-01"
		}
		return "text"
	case "array":
		items, _ := s.Items.(*library.Schema)
		if item := m.sample(cmp.Or(s.Items2020, items), outer); item != nil {
			return []any{item}
		}
		return []any{}
	case "object":
		return m.objectSample(s, outer)
	}
	return nil
}

func (m *sampler) objectSample(s *library.Schema, outer []*library.Schema) map[string]any {
	fields := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		fields[name] = m.sample(s.Properties[name], outer)
	}
	_, hasOthers := s.AdditionalProperties.(*library.Schema)
	if hasOthers && len(fields) == 0 && len(outer) > 1 {
		fields["0"] = nil // a name that is data shows a map
	}
	return fields
}
