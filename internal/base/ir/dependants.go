package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// Dependants returns, in order, the other units that a unit's rows can reach through streams.
func (p *Program) Dependants(u *Unit) []*Unit {
	var reached []*Unit
	made := slices.Clone(u.Outputs)
	for _, later := range p.Units[u.ID+1:] {
		if later.ReadsAny(made) {
			reached = append(reached, later)
			made = append(made, later.Outputs...)
		}
	}
	return reached
}

// StoppedWith returns a unit and its stateful dependants, which would give wrong rows without it.
func (p *Program) StoppedWith(u *Unit) []*Unit {
	stateful := slices.DeleteFunc(p.Dependants(u), func(later *Unit) bool { return later.Stateless })
	return slices.Insert(stateful, 0, u)
}

// ReadsAny reports whether the unit may react to an event of one of these types.
func (u *Unit) ReadsAny(schemas []*event.Schema) bool {
	return slices.ContainsFunc(u.Inputs, func(input *event.Schema) bool { return slices.Contains(schemas, input) })
}

// OnlyReads reports whether the statement leaves all that it shares with others as it is.
func (s *Statement) OnlyReads() bool {
	if s.Select == nil || s.Consumes || s.Unit.Cyclic || s.Unit.Intercepts || s.Select.IntoTable != nil {
		return false
	}
	assigns := false
	s.Walk(Visitor{Assign: func(*Variable) { assigns = true }})
	return !assigns && (s.Select.Into == nil || s.Select.Into.Store == nil)
}
