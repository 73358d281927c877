package intake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/eventjson"
)

// A shape is what a reader's schema adds to reading by name: the earlier names of records and fields, and defaults.
type shape struct {
	names  []string // of a record: its own, and then its aliases
	fields []shapeField
	items  *shape // of an array
	values *shape // of a map
	// opaque is set for a type whose default is not written as its values are.
	opaque bool
}

type shapeField struct {
	name     string
	aliases  []string
	fallback []byte // nil if there is none
	shape    *shape
}

// declaration is a type that is written as an object, or a field.
type declaration struct {
	Name, LogicalType            string
	Aliases                      []string
	Type, Default, Items, Values json.RawMessage
	Fields                       []declaration
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// parseShape takes a schema that has been compiled.
func parseShape(schema []byte) (*shape, error) {
	p := shapeParser{named: map[string]*shape{"bytes": {opaque: true}}}
	s := p.parse(schema)
	if p.err != nil {
		return nil, fmt.Errorf("invalid reader_schema: %w", p.err)
	}
	return s, nil
}

type shapeParser struct {
	named map[string]*shape
	err   error
}

func (p *shapeParser) parse(schema json.RawMessage) *shape {
	var name string
	var union []json.RawMessage
	var d declaration
	if json.Unmarshal(schema, &name) == nil {
		if known := p.named[shortName(name)]; known != nil {
			return known
		}
		return &shape{}
	} else if json.Unmarshal(schema, &union) == nil {
		return p.union(union)
	} else if err := json.Unmarshal(schema, &d); err != nil {
		p.err = err
		return &shape{}
	}
	s := &shape{}
	if d.Name != "" {
		p.named[shortName(d.Name)] = s
	}
	switch kind := string(d.Type); kind {
	case `"record"`:
		p.record(s, &d)
	case `"array"`:
		s.items = p.parse(d.Items)
		s.opaque = s.items.opaque
	case `"map"`:
		s.values = p.parse(d.Values)
		s.opaque = s.values.opaque
	default:
		s.opaque = kind == `"bytes"` || kind == `"fixed"` || !slices.Contains([]string{"", "uuid", "timestamp-millis", "time-millis"}, d.LogicalType)
	}
	return s
}

// union returns the shape of an optional value. JSON does not show which of several others a value took.
func (p *shapeParser) union(branches []json.RawMessage) *shape {
	var shapes []*shape
	for _, branch := range branches {
		if string(branch) != `"null"` {
			shapes = append(shapes, p.parse(branch))
		}
	}
	if len(shapes) == 1 {
		return shapes[0]
	}
	return &shape{opaque: len(shapes) > 0 && shapes[0].opaque}
}

func (p *shapeParser) record(s *shape, d *declaration) {
	for _, name := range append([]string{d.Name}, d.Aliases...) {
		s.names = append(s.names, shortName(name))
	}
	for _, f := range d.Fields {
		field := shapeField{name: f.Name, aliases: f.Aliases, shape: p.parse(f.Type)}
		var compact bytes.Buffer
		if s.opaque = s.opaque || field.shape.opaque; !field.shape.opaque && json.Compact(&compact, f.Default) == nil {
			field.fallback = compact.Bytes()
		}
		s.fields = append(s.fields, field)
	}
}

func (s *shape) isCalled(name string) bool { return slices.Contains(s.names, name) }

// fit renames and adds the fields in a JSON value. Those that the shape lacks stay.
func (s *shape) fit(value []byte) (_ []byte, err error) {
	if value[0] == '[' && s.items != nil {
		items, size := eventjson.Items(value), 0
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = s.items.fit(items[i])
			if size += len(items[i]); size > eventjson.MaxRecordBytes {
				return nil, eventjson.ErrTooLong
			}
		}
		return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]")), err
	} else if value[0] != '{' || s.fields == nil && s.values == nil {
		return value, nil
	}
	members, err := eventjson.Split(nil, value)
	for i, size := 0, 0; s.values != nil && i < len(members) && err == nil; i++ {
		members[i].Value, err = s.values.fit(members[i].Value)
		if size += len(members[i].Value); size > eventjson.MaxRecordBytes {
			return nil, eventjson.ErrTooLong
		}
	}
	for i := 0; i < len(s.fields) && err == nil; i++ {
		members, err = s.fields[i].fit(members)
	}
	return eventjson.AppendObject(nil, members), err
}

func (f *shapeField) fit(members []eventjson.Member) (_ []eventjson.Member, err error) {
	i := slices.IndexFunc(members, func(m eventjson.Member) bool { return m.Key == f.name })
	if i < 0 {
		i = slices.IndexFunc(members, func(m eventjson.Member) bool { return slices.Contains(f.aliases, m.Key) })
	}
	if i >= 0 {
		members[i].Key = f.name
		members[i].Value, err = f.shape.fit(members[i].Value)
	} else if f.fallback != nil {
		members = append(members, eventjson.Member{Key: f.name, Value: f.fallback})
	}
	return members, err
}
