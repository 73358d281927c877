package engine

import (
	"cmp"
	"errors"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// A correction runs a unit, or some of its keys, again in another engine. Its state there then takes the place of that here.
// Both engines must have been advanced to the same mark, and have the same program and shard.

// Keys are some of a split's, each as event.AppendKey gives it.
type Keys struct {
	Split *ir.Split
	Set   map[string]bool
}

// Sieve returns one that keeps these keys, or else all others. Keys that are nil have none.
func (k *Keys) Sieve(keeps bool) *Sieve {
	if k == nil {
		return nil
	}
	return &Sieve{Split: k.Split, Keeps: func(key []byte) bool { return k.Set[string(key)] == keeps }}
}

var errOtherTime = errors.New("cannot take over the state of an engine that is at another time")

// Correct gives some units, or only some keys of one, the state that they have in the engine after. In the engine before, they
// have the state that they have here. The bequest must leave the program as it is.
func (e *Engine) Correct(same *Bequest, units []*ir.Unit, before, after *Engine, keys *Keys) (err error) {
	if after.now != e.now {
		return errOtherTime
	}
	open := e.open + after.open - before.open
	for _, source := range units {
		if keys != nil {
			err = cmp.Or(err, e.overwriteKeys(same, source, after, keys))
			continue
		}
		err = cmp.Or(err, e.overwrite(source, after))
		for _, s := range e.unitOf(source).plan.statements {
			e.unitOf(source).of(s).draining = after.unitOf(source).of(s).draining
		}
	}
	if e.pastCutover() && after.pastCutover() && len(units) > 0 {
		e.open = open
		e.retirement.holdUntil(after.retirement.heldUntil)
	}
	return err
}

func (e *Engine) overwrite(source *ir.Unit, from *Engine) error {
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

// overwriteKeys takes a unit that is awake.
// If the split's key is all of the unit's own, or all of its tables' primary keys, the cost does not depend on the other keys.
func (e *Engine) overwriteKeys(same *Bequest, source *ir.Unit, from *Engine, keys *Keys) error {
	u := e.unitOf(source)
	parcel := from.BequeathKeys(same, source, source, keys.Sieve(true))
	merged := map[item]bool{}
	switch {
	case source.Keyed:
		u.dropKeys(keys)
	case keys.Split.Columns != nil:
		for _, st := range u.plan.stores {
			st.dropKeys(u, keys)
		}
		for _, s := range u.plan.statements {
			merged[item{statementItem, s.Rank}] = true
		}
	default:
		others := e.BequeathKeys(same, source, source, keys.Sieve(false))
		e.clear(u)
		u.dormant = true
		return e.Wake(source, others, parcel)
	}
	e.err = e.takeOver(u, parcel, func(t *transfer) { t.inherit(merged, nil) })
	return e.err
}

// dropKeys takes a table.
func (st *store) dropKeys(u *unit, keys *Keys) {
	u.changes.any = true
	defer u.Sweep()
	if len(st.keyExprs) != 1 || keys.Split.IsAsked() || st.keyExprs[0].Index != keys.Split.Columns[st.Store] {
		st.thawAll(u)
		for _, r := range newSieve(keys.Sieve(true)).tableRows(u, st) {
			st.removeSilently(u, r)
		}
		return
	}
	for key := range keys.Set {
		if isTextKey(st.keyExprs) {
			value, _ := event.CutKey(key)
			key = textKey(value)
		}
		st.thaw(u, key)
		if r := st.heldWith(u, key); r != rows.None {
			st.removeSilently(u, r)
		}
	}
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
