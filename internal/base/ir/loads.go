package ir

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
)

// A load replaces the rows of a store. It travels as events of a type that no rule declares: the store's Load.
// Each event is one part. All parts have one time, and the last puts the rows in force.
//
// The type is among the Inputs of the store's unit, but of no statement, so identities do not depend on it.
// Whoever looks for the writers of a store must count it as one.

// loadPrefix, and then a store's name, is the name of its Load.
const loadPrefix = "@load:"

// The slots of a load's part.
const (
	LoadID    = iota // tells the loads of one instant apart
	LoadPart         // counts from 1
	LoadParts        // how many there are
	LoadRows
)

// BeforeStart is the time of a load that gives a store its first rows. It comes before all events, and does not start time.
const BeforeStart = event.MinTime

// IsLoad reports whether a type's name is that of a store's Load.
func IsLoad(typeName string) bool { return strings.HasPrefix(typeName, loadPrefix) }

// LoadedStore returns the name of the store whose Load a type's name is.
func LoadedStore(typeName string) (store string, isLoad bool) {
	return strings.CutPrefix(typeName, loadPrefix)
}

// addLoads gives each store that is in use its Load. Those come last, so that no other type's ID moves.
func (p *Program) addLoads() {
	for _, unit := range p.Units {
		for _, store := range unit.Stores {
			name := loadPrefix + store.Name
			if store.Context != nil || p.Schema(name) != nil {
				continue // a file cannot say which partition gets a row, or the rules have taken the name, in backticks
			}
			store.Load = p.NewSchema(name)
			store.Load.IsLoad = true
			store.Load.Add("load", event.StringType)
			store.Load.Add("part", event.IntType)
			store.Load.Add("parts", event.IntType)
			store.Load.Add("rows", event.ArrayOf(event.RowOf(store.Schema)))
			unit.Inputs = append(unit.Inputs, store.Load)
			p.Writers = append(p.Writers, nil)
		}
	}
}

// OwnSchemas returns the types that the rules themselves have, which are all but the loads.
func (p *Program) OwnSchemas() []*event.Schema {
	first := slices.IndexFunc(p.Schemas, func(schema *event.Schema) bool { return schema.IsLoad })
	if first < 0 {
		return p.Schemas
	}
	return p.Schemas[:first]
}

// Loads returns those of the unit's Inputs that are loads of its stores.
func (u *Unit) Loads() (loads []*event.Schema) {
	for _, store := range u.Stores {
		if store.Load != nil {
			loads = append(loads, store.Load)
		}
	}
	return loads
}

// LoadedBy returns the store of a Load, and the unit that keeps it. Both are nil for any other type.
func (p *Program) LoadedBy(load *event.Schema) (*Store, *Unit) {
	for _, unit := range p.Units {
		for _, store := range unit.Stores {
			if store.Load == load {
				return store, unit
			}
		}
	}
	return nil, nil
}

// Ageless reports whether it makes no difference to a row's stay when it has entered.
func (w *Windows) Ageless() bool {
	return !slices.ContainsFunc(w.List, func(window *Window) bool {
		return window.Kind != WindowKeepAll && window.Kind != WindowUnique && window.Kind != WindowFirstUnique
	})
}

// Expires reports whether the clock takes rows out of the store. It then takes no load from before the start,
// because its unit may run where the start of time is not known.
func (s *Store) Expires() bool {
	return !s.IsTable() && slices.ContainsFunc(s.Windows.List, func(window *Window) bool { return window.Period != nil || window.Timestamp != nil })
}
