package cep

import (
	"fmt"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Type describes events, or a statement's rows.
type Type struct {
	Name       string
	Supertypes []string // the direct ones
	Fields     []Field  // inherited ones too, in the order that Send expects of a slice
}

// Field is a property or a column.
type Field struct {
	Name string
	// Type is boolean, int, long, float, double, string, map, object, an event
	// type's name, or event for one with no name. An array's ends in [].
	Type string
}

// EventTypes returns the types that Send accepts, in their declared order.
func (e *Engine) EventTypes() []Type {
	var types []Type
	for _, name := range e.program.InputNames() {
		types = append(types, describe(name, e.program.Schema(name)))
	}
	return types
}

// Statements returns the name and the columns of each statement that has rows, in their written order.
func (e *Engine) Statements() []Type {
	var types []Type
	for _, s := range e.program.Statements {
		if s.Schema != nil {
			types = append(types, describe(s.Name, s.Schema))
		}
	}
	return types
}

func describe(name string, schema *event.Schema) Type {
	t := Type{Name: name}
	for _, super := range schema.Supers {
		t.Supertypes = append(t.Supertypes, super.Name)
	}
	for _, field := range schema.Declared() {
		t.Fields = append(t.Fields, Field{field.Name, field.Type.String()})
	}
	return t
}

func (e *Engine) statement(name string) (*ir.Statement, error) {
	var names []string
	for _, s := range e.program.Statements {
		if s.Name == name {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return nil, fmt.Errorf("no statement has @name(%q)%s", name, diag.Suggest(name, names))
}
