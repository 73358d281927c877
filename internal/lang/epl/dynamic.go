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

// warnOfUndeclared names each dynamic property that is always null, since an event keeps only its declared fields.
func (c *Compiler) warnOfUndeclared() {
	named := map[string]bool{}
	for _, g := range c.guesses {
		declares := func(schema *event.Schema) bool {
			_, has := schema.Slot(g.text)
			return has
		}
		if full := g.schema.Name + "." + g.text; g.schema.Input && !named[full] && !slices.ContainsFunc(g.schema.Family(), declares) {
			named[full] = true
			c.warn(g.pos, "%s? is always null, since an event keeps only its declared fields; add `%[1]s object` to the schema %s", g.text, g.schema.Name)
		}
	}
}
