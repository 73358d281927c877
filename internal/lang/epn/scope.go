package epn

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/epn/eep"
)

// scope holds the names that one expression can use.
type scope struct {
	*network
	// events holds, by alias, an event or an array of events.
	events map[string]*ir.Expr
	// values holds computed variables and the like, by their whole dotted names.
	values map[string]*ir.Expr
	// hint follows the report of an unknown name.
	hint string
}

// eventScope has one event, as stream 0.
func (n *network) eventScope(name string, schema *event.Schema) *scope {
	return &scope{network: n, events: map[string]*ir.Expr{name: ir.StreamRef(0, schema)}, hint: "only " + name + " can be read here"}
}

// elementLocal is where an attribute of an array of events binds each of them.
// That reads no other local, and is never nested.
const elementLocal = 1 << 20

// Resolve implements eep.Scope.
func (s *scope) Resolve(path []string) (*ir.Expr, error) {
	name := strings.Join(path, ".")
	if value := s.values[name]; value != nil {
		return value, nil
	}
	source := s.events[path[0]]
	switch {
	case source == nil:
		return nil, s.unknown(path)
	case len(path) == 1:
		return source, nil
	case source.Type.Kind == event.KindRow:
		return s.attributeAt(source, path[1:])
	}
	each, err := s.attributeAt(&ir.Expr{Op: ir.OpLocal, Type: *source.Type.Elem, Index: elementLocal}, path[1:])
	if err != nil {
		return nil, err
	}
	return &ir.Expr{Op: ir.OpEach, Type: event.ArrayOf(each.Type), Index: elementLocal, Args: []*ir.Expr{source, each}}, nil
}

func (s *scope) attributeAt(row *ir.Expr, path []string) (*ir.Expr, error) {
	for _, name := range path {
		if row.Type.Kind != event.KindRow {
			return nil, fmt.Errorf("%s cannot be read from a value of type %s", name, row.Type)
		}
		schema := row.Type.Schema
		slot, ok := schema.Slot(name)
		switch {
		case ok:
			s.uses[schema.Name+"."+describe(schema.Fields[slot])] = true
			row = ir.FieldOf(row, slot)
		case name == detectionTime || name == occurrenceTime: // of a type from another language
			row = ir.New(ir.OpTime, event.LongType, row)
		default:
			return nil, fmt.Errorf("%s has no attribute %q%s", schema.Name, name, diag.Suggest(name, schema.FieldNames()))
		}
	}
	return row, nil
}

func (s *scope) unknown(path []string) error {
	name, aliases := strings.Join(path, "."), sortedKeys(s.events)
	if len(aliases)+len(s.values) == 0 {
		return fmt.Errorf("a constant is needed here; if %s is a string, write '%[1]s'", name)
	}
	known := sortedKeys(s.values)
	for _, alias := range aliases {
		t := s.events[alias].Type
		if t.Elem != nil {
			t = *t.Elem
		}
		attribute := path[len(path)-1]
		if _, has := t.Schema.Slot(attribute); has && (len(path) == 1 || path[0] == t.Schema.Name) {
			return fmt.Errorf("nothing is named %q here; did you mean %q?", name, alias+"."+attribute)
		} else if has {
			known = append(known, alias+"."+attribute)
		}
	}
	advice := diag.Suggest(name, slices.Concat(known, aliases))
	if advice == "" && s.hint != "" {
		advice = "; " + s.hint
	}
	return fmt.Errorf("nothing is named %q here%s", name, advice)
}

// expression compiles the text of a node, and lets finish adapt it to its use.
func (n *network) expression(text *node, in *scope, finish func(*ir.Expr) (*ir.Expr, error)) *ir.Expr {
	text.required()
	e, err := eep.Compile(text.value, in, eep.Options{Zone: n.program.Zone, InForce: n.program.InForce, Excerpt: text.excerpt})
	if err == nil {
		e, err = finish(e)
	}
	if err != nil {
		offset := 0
		if inText, ok := errors.AsType[*eep.Error](err); ok {
			offset = inText.Offset
		}
		text.failAt(text.inside(offset), "%v", err)
	}
	return e
}

func (n *network) value(text *node, in *scope, t event.Type) *ir.Expr {
	return n.expression(text, in, func(e *ir.Expr) (*ir.Expr, error) { return eep.Convert(e, t) })
}

// condition returns nil if there is none.
func (n *network) condition(text *node, in *scope) *ir.Expr {
	if !text.given() {
		return nil
	}
	return n.expression(text, in, eep.Condition)
}

// filter reads an entry with the name of an event type and, perhaps, a condition on it.
func (n *network) filter(entry *node) *ir.Filter {
	schema := n.eventType(entry.get("name"))
	return &ir.Filter{Schema: schema, Where: n.condition(entry.get("condition"), n.eventScope(schema.Name, schema)), Written: entry.get("name").written()}
}
