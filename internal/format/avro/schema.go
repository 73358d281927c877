// Package avro turns Avro that others wrote into the JSON of events. Fields
// keep their names, so data of any version of a schema fits one declared type.
//
// A datum is decoded here (datum.go) and not by goavro, which believes the lengths
// in its input, and cannot go on to the next datum after a bad one.
package avro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/linkedin/goavro/v2"

	"insitu/internal/format/eventjson"
	"insitu/internal/format/logical"
)

// Limits, besides those of a record.
const (
	MaxSchemaBytes = 1 << 20
	maxValues      = 500_000 // in one datum; an array of nulls takes no bytes
)

// Schema is a writer's schema. It is safe for concurrent use.
type Schema struct {
	root    *node
	text    string
	records []*node
	views   map[*node]*view // of the records that are not shown as they are written
}

// Compile reads a schema whose values are records. The references define the named types that it uses, earliest first.
func Compile(schema string, references ...string) (*Schema, error) {
	s, err := CompileAny(schema, references...)
	if err == nil && !slices.ContainsFunc(s.root.choices(), func(n *node) bool { return n.kind == "record" }) {
		return nil, fmt.Errorf("the Avro schema describes a %s, but an event is a record", s.root.kind)
	}
	return s, err
}

// CompileAny is Compile for values of any type, as keys are.
func CompileAny(schema string, references ...string) (*Schema, error) {
	p := parser{named: map[string]*node{}}
	var root *node
	var err error
	for _, text := range append(slices.Clip(references), schema) {
		root, err = p.document(text)
		if err != nil {
			return nil, fmt.Errorf("invalid Avro schema: %w", err)
		}
	}
	return &Schema{root: root, text: schema, records: p.records}, nil
}

// Text returns the schema as it was written, without its references.
func (s *Schema) Text() string { return s.text }

// Name returns the full name of the schema's record, or nothing for a union of records.
func (s *Schema) Name() string { return s.root.name }

// Fingerprint returns the CRC-64-AVRO by which single-object encoding names the schema.
func (s *Schema) Fingerprint() (uint64, error) {
	// Given the schema as it was written, goavro gets logical types and nested namespaces wrong.
	form := marshal(s.root.canonical(map[*node]bool{}))
	codec, err := goavro.NewCodec(string(form))
	if err != nil {
		return 0, fmt.Errorf("invalid Avro schema: %w", err)
	}
	return codec.Rabin, nil
}

// IsInstant reports whether a path leads to a timestamp, which comes as epoch milliseconds whatever its unit was.
func (s *Schema) IsInstant(path string) bool { return s.leadsToInstant(s.root, path) }

// leadsToInstant passes through an array, as the path to a document's records does.
func (s *Schema) leadsToInstant(from *node, path string) bool {
	for _, n := range from.choices() {
		if n.kind == "array" && s.leadsToInstant(n.item, path) {
			return true
		}
		for i, f := range n.fields {
			for _, name := range s.viewOf(n).fields[i] {
				rest, isInside := eventjson.CutPath(path, name)
				if isInside && s.leadsToInstant(f.node, rest) || path == name && f.node.isInstant() {
					return true
				}
			}
		}
	}
	return false
}

func (n *node) isInstant() bool {
	return slices.ContainsFunc(n.choices(), func(n *node) bool { return n.count.Meaning == logical.Instant })
}

// AppendJSON appends a datum, with no framing, as a JSON object within the limits
// of a record. It also returns the name of its record, without the namespace.
func (s *Schema) AppendJSON(out, datum []byte) (_ []byte, name string, _ error) {
	d := s.newDecoder(out, datum)
	name = d.event()
	out, err := d.finish(out)
	return out, name, err
}

// AppendValue is AppendJSON for a datum of any type.
func (s *Schema) AppendValue(out, datum []byte) ([]byte, error) {
	d := s.newDecoder(out, datum)
	d.value(s.root, 1) // it will be a field of an event
	return d.finish(out)
}

// finish returns all that has been written, or what there was before if the datum is bad.
func (d *decoder) finish(before []byte) ([]byte, error) {
	if len(d.rest) > 0 {
		d.fail(fmt.Errorf("invalid Avro: %d bytes follow the datum; was it written with another schema?", len(d.rest)))
	}
	if err := cmp.Or(d.broken, d.refused); err != nil {
		return before, err
	}
	return d.out, nil
}

func (s *Schema) newDecoder(out, data []byte) *decoder {
	return &decoder{schema: s, rest: data, out: out, limit: len(out) + eventjson.MaxRecordBytes}
}

// marshal takes what has come from JSON, and so cannot fail.
func marshal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
