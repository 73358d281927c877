package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"insitu/internal/format/eventjson"
	"insitu/internal/format/logical"
)

// node is a type. A named one is shared by its uses, and may hold itself.
type node struct {
	kind     string // a primitive's name, record, enum, fixed, array, map or union
	name     string // in full
	aliases  []string
	plain    *view // of a record
	fields   []field
	branches []*node
	item     *node
	symbols  []string
	size     int // in bytes, if all values have the same

	content content
	count   logical.Count
	scale   int // of a decimal
}

type field struct {
	name       string
	node       *node
	aliases    []string
	hasDefault bool
	fallback   any // the default, as it is written
}

func (n *node) shortName() string { return withoutNamespace(n.name) }

// choices returns the types that a value of n can have.
func (n *node) choices() []*node {
	if n.kind == "union" {
		return n.branches
	}
	return []*node{n}
}

var nullNode = &node{kind: "null"}

// primitives has the size of each, or 0 if that varies.
var primitives = map[string]int{"null": 0, "boolean": 1, "int": 0, "long": 0, "float": 4, "double": 8, "bytes": 0, "string": 0}

type parser struct {
	named   map[string]*node
	records []*node
	depth   int
}

func (p *parser) document(text string) (*node, error) {
	if len(text) > MaxSchemaBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxSchemaBytes>>20)
	}
	var valid json.RawMessage
	err := json.Unmarshal([]byte(text), &valid)
	if err != nil {
		return nil, err
	}
	var schema any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // a default may need all 64 bits
	err = decoder.Decode(&schema)
	if err != nil {
		return nil, err
	}
	return p.parse(schema, "")
}

func (p *parser) parse(schema any, namespace string) (*node, error) {
	p.depth++
	if p.depth > eventjson.MaxDepth {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d levels", eventjson.MaxDepth)
	}
	defer func() { p.depth-- }()
	switch schema := schema.(type) {
	case string:
		return p.reference(schema, namespace)
	case []any:
		return p.union(schema, namespace)
	case map[string]any:
		return p.object(schema, namespace)
	}
	return nil, errors.New("a type is missing, or is neither a name, an array nor an object")
}

func (p *parser) reference(name, namespace string) (*node, error) {
	if size, isPrimitive := primitives[name]; isPrimitive {
		return &node{kind: name, size: size}, nil
	}
	if n := cmp.Or(p.named[fullName(name, namespace)], p.named[name]); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("the type %.60q is not defined", name)
}

// numberIn returns 0 unless the property is a number.
func numberIn(schema map[string]any, property string) float64 {
	written, _ := schema[property].(json.Number)
	number, _ := written.Float64()
	return number
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (p *parser) union(schemas []any, namespace string) (*node, error) {
	n := &node{kind: "union"}
	taken := map[[2]string]bool{}
	for _, schema := range schemas {
		branch, err := p.parse(schema, namespace)
		if err != nil {
			return nil, err
		}
		if branch.kind == "union" {
			return nil, errors.New("a union holds another")
		}
		identity := [2]string{branch.kind, branch.name}
		if taken[identity] {
			return nil, fmt.Errorf("the types of a union must be unique, but it has %.60q twice", cmp.Or(branch.name, branch.kind))
		}
		taken[identity] = true
		n.branches = append(n.branches, branch)
	}
	return n, nil
}

func (p *parser) object(schema map[string]any, namespace string) (n *node, err error) {
	kind, _ := schema["type"].(string)
	size, isPrimitive := primitives[kind]
	n = &node{kind: kind, size: size}
	switch kind {
	case "array":
		n.item, err = p.parse(schema["items"], namespace)
	case "map":
		n.item, err = p.parse(schema["values"], namespace)
	case "record", "enum", "fixed":
		err = p.define(n, schema, namespace)
	default:
		if !isPrimitive {
			return p.parse(schema["type"], namespace)
		}
	}
	n.annotate(schema)
	return n, err
}

func (p *parser) define(n *node, schema map[string]any, namespace string) error {
	if own, given := schema["namespace"].(string); given {
		namespace = own
	}
	name, _ := schema["name"].(string)
	n.name = fullName(name, namespace)
	if p.named[n.name] != nil {
		return fmt.Errorf("the type %.60q is defined twice", n.name)
	}
	p.named[n.name] = n
	switch n.kind {
	case "fixed":
		size := numberIn(schema, "size")
		n.size = int(size)
		if size < 1 || size > maxDatumBytes || size != float64(n.size) {
			return fmt.Errorf("the size of %.60q must be a whole number from 1 to %d", n.name, maxDatumBytes)
		}
	case "enum":
		symbols, _ := schema["symbols"].([]any)
		for _, symbol := range symbols {
			text, _ := symbol.(string)
			n.symbols = append(n.symbols, text)
		}
	default:
		n.aliases = aliasesOf(schema)
		p.records = append(p.records, n)
		return p.defineFields(n, schema)
	}
	return nil
}

func (p *parser) defineFields(record *node, schema map[string]any) error {
	fields, listed := schema["fields"].([]any)
	if !listed {
		return fmt.Errorf("the record %.60q has no list of fields", record.name)
	}
	namespace := record.name[:max(0, strings.LastIndexByte(record.name, '.'))]
	taken := map[string]bool{}
	for i, f := range fields {
		properties, _ := f.(map[string]any)
		name, _ := properties["name"].(string)
		if name == "" || taken[name] {
			return fmt.Errorf("field %d of %.60q has no name of its own", i+1, record.name)
		}
		n, err := p.parse(properties["type"], namespace)
		if err != nil {
			return err
		}
		taken[name] = true
		fallback, hasDefault := properties["default"]
		record.fields = append(record.fields, field{name, n, aliasesOf(properties), hasDefault, fallback})
	}
	record.plain = plainView(record)
	return nil
}
