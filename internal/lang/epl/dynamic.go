package epl

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// dynamicField reads a field by its name as the program runs. It is null where there is none.
func dynamicField(of *ir.Expr, field string) *ir.Expr {
	return ir.Call(lookupFunc, event.AnyType, of, stringConst(field))
}

// A guess is a dynamic property of an event whose type does not declare it.
type guess struct {
	schema *event.Schema
	name
}

func (c *checker) guessField(row *ir.Expr, n name) *ir.Expr {
	if !c.transient {
		c.guesses = append(c.guesses, guess{row.Type.Schema, n})
	}
	return dynamicField(row, n.text)
}

// keepGuessed has the events that come from outside keep the fields that rules guess at. It comes once all rules
// are checked, so that no wildcard takes those fields.
func (c *Compiler) keepGuessed() {
	for _, g := range c.guesses {
		for _, schema := range g.schema.Family() {
			if schema.Input && schema.Stamped == nil && schema.Add(g.text, event.AnyType) {
				schema.Guessed++
			}
		}
	}
	c.warnOfLost()
}

// warnOfLost names each guess at a stream or a store that no event can bring the field to.
func (c *Compiler) warnOfLost() {
	named := map[string]bool{}
	for _, g := range c.guesses {
		has := func(schema *event.Schema) bool {
			_, has := schema.Slot(g.text)
			return has
		}
		full := g.schema.Name + "." + g.text
		if g.schema.Name != "" && c.variants[g.schema] == nil && !named[full] && !slices.ContainsFunc(g.schema.Family(), has) {
			named[full] = true
			c.warn(g.pos, "%s? is always null, since %s has only its own columns; give it `%[1]s? as %[1]s` where it is filled", g.text, g.schema.Name)
		}
	}
}
