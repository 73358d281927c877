// Package replica finds the units of which each site can run a copy.
//
// A lookup is a statement that only compares an event with tables, named windows and variables. It keeps nothing
// and changes nothing. So copies that all get the events of the other statements, the keepers, have the same state,
// and an event that only lookups read need go no further than its own site's copy.
package replica

import (
	"errors"
	"slices"

	"insitu/internal/base/ir"
)

// Keepers returns a unit with only the statements that its state depends on, or says why copies would save nothing.
// Those statements still name the whole as their unit.
func Keepers(unit *ir.Unit) (*ir.Unit, error) {
	switch {
	case !unit.Shares:
		return nil, errors.New("it reads no table, named window or variable")
	case unit.Cyclic:
		return nil, errors.New("it is part of a cycle of rules, so any of its events may change its state")
	case !slices.ContainsFunc(unit.Statements, (*ir.Statement).IsLookup):
		return nil, errors.New("each of its statements keeps or changes state, and none only looks an event up")
	}
	keepers := *unit
	keepers.Statements = slices.DeleteFunc(slices.Clone(unit.Statements), (*ir.Statement).IsLookup)
	keepers.Inputs = unit.Loads()
	for _, s := range keepers.Statements {
		keepers.Inputs = append(keepers.Inputs, s.Inputs...)
	}
	keepers.Inputs = ir.SortedSet(keepers.Inputs)
	return &keepers, nil
}
