package engine

import (
	"errors"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// A correction runs a unit, or some of its keys, again in another engine. Its state there then takes the place of that here.
// Both engines must have been advanced to the same mark, and have the same program and shard.

// Keys are some of a split's, each as event.AppendKey gives it.
type Keys struct {
	Split *ir.Split
	Set   map[string]bool
}

// Sieve returns one that keeps these keys, or else all others.
func (k *Keys) Sieve(keeps bool) *Sieve {
	return &Sieve{Split: k.Split, Keeps: func(key []byte) bool { return k.Set[string(key)] == keeps }}
}

var errOtherTime = errors.New("cannot take over the state of an engine that is at another time")

// Overwrite gives a unit all the state that it has in another engine.
func (e *Engine) Overwrite(source *ir.Unit, from *Engine) error {
	if from.now != e.now {
		return errOtherTime
	}
	u := e.unitOf(source)
	stored := event.NewEncoder(nil)
	newTransfer(stored, from.unitOf(source)).everything()
	e.clear(u)
	e.serial = max(e.serial, from.serial)
	for _, variable := range source.Variables {
		e.variables[variable.ID] = from.variables[variable.ID]
	}
	e.load(func() { newTransfer(event.NewDecoder(stored.Bytes(), e.program.Schemas), u).everything() })
	return e.err
}

func (e *Engine) clear(u *unit) {
	if u.plan.Keyed { // the state of any other is in a checkpoint's first page
		e.abandonCheckpoint()
	}
	clear(u.statements)
	u.empty()
}

// OverwriteKeys is Overwrite for some keys of a unit that is awake. The bequest must leave the program as it is.
// If the unit is Keyed, and the split's key is all of its own, the cost does not depend on the other keys.
func (e *Engine) OverwriteKeys(same *Bequest, source *ir.Unit, from *Engine, keys *Keys) error {
	u := e.unitOf(source)
	parcel := from.BequeathKeys(same, source, source, keys.Sieve(true))
	if !source.Keyed {
		others := e.BequeathKeys(same, source, source, keys.Sieve(false))
		e.clear(u)
		u.dormant = true
		return e.Wake(source, others, parcel)
	}
	u.dropKeys(keys)
	e.err = e.takeOver(u, parcel, func(t *transfer) { t.inherit(map[item]bool{}, nil) })
	return e.err
}

func (u *unit) dropKeys(keys *Keys) {
	k := u.plan.keys()
	s := k.statement
	if len(s.Keys[s.Inputs[0]]) == 1 && !keys.Split.IsAsked() {
		for key := range keys.Set {
			u.engine.DropKey(s.Unit, key)
		}
		return
	}
	root := place{u, u.of(s).root}
	for _, key := range slices.Collect(newSieve(keys.Sieve(true)).members(k.family, root, k.isText)) {
		k.remove(k.enter(u, key))
	}
	u.Sweep()
}
