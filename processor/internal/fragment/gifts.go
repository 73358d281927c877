package fragment

import (
	"bytes"
	"maps"
	"slices"

	"insitu/internal/base/ir"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A gift is the state that one of a task's units has handed to a unit of the next version.
type gift struct {
	old, heir *ir.Unit
	// split is the place of the heir's by which codicils replace that state, or wire.NoSplit.
	split int
	// takesKeys is set if its keys are those by which the old unit is corrected.
	takesKeys bool
	// isMixed is set if the state of one of its keys may lie at several tasks, so that none can replace it.
	isMixed bool
}

func (c *corrector) giftsOf(of *circuit) (gifts []gift) {
	heirs := c.life.heirs
	for i := 0; heirs != nil && i < len(heirs.Fragments); i++ {
		for _, donor := range heirs.Fragments[i].Donors {
			old, heir := c.plan.Program.Units[donor.Unit], heirs.Program.Units[donor.Heir]
			isKnown := slices.ContainsFunc(gifts, func(g gift) bool { return g.old == old && g.heir == heir })
			if donor.Share != plan.NoKeys && c.isDonor(donor, heir.Keyed) && of.has(old) && !c.isStopped(old) && !isKnown {
				gifts = append(gifts, c.newGift(old, heir))
			}
		}
	}
	return gifts
}

func (c *corrector) newGift(old, heir *ir.Unit) gift {
	continues := func(split int, donor *ir.Unit) bool {
		oldSplit := splitOf(c.plan, donor)
		return oldSplit != wire.NoSplit && heir.Continues(split, donor, oldSplit)
	}
	if _, split, isHomed := c.life.heirs.HomeOf(heir); isHomed {
		return gift{old, heir, split, continues(split, old), c.plan.IsHomed(old) && !continues(split, old)}
	}
	for split := range heir.Splits {
		isUnfit := func(donor *ir.Unit) bool {
			isBySite := c.plan.Statements[donor.Statements[0].Rank].Coordinator == "" && !c.plan.IsHomed(donor)
			return isBySite || donor.Combines || !continues(split, donor)
		}
		if !slices.ContainsFunc(c.life.change.Donors(heir), isUnfit) {
			return gift{old, heir, split, true, false}
		}
	}
	return gift{old: old, heir: heir, split: wire.NoSplit}
}

func (c *corrector) clauseFor(g gift) wire.Clause {
	return wire.Clause{Donor: g.old.ID, Heir: g.heir.ID, Site: c.fragment.Site, Task: c.plan.TaskIndex(c.task), Shard: c.shard, Split: g.split}
}

// lostClauses tells a circuit's heirs that their state should have changed, and cannot.
func (c *corrector) lostClauses(of *circuit) (clauses []wire.Clause) {
	for _, g := range c.giftsOf(of) {
		clauses = append(clauses, c.clauseFor(g))
	}
	return clauses
}

// clausesOf takes a correction whose twins are at the cutover.
func (c *corrector) clausesOf(of *correction) (clauses []wire.Clause, _ error) {
	terms := c.life.change.Bequest()
	for _, g := range c.giftsOf(of.circuit) {
		var states [views][]byte
		for view, twin := range of.twins {
			states[view] = twin.bequeath(terms, g.old, g.heir, of.keys.Sieve(true))
		}
		if bytes.Equal(states[before], states[after]) {
			continue
		}
		clause := c.clauseFor(g)
		if !g.isMixed {
			clause.State = states[after]
		}
		if !g.isMixed && g.split != wire.NoSplit {
			keys, err := c.keysIn(g, states)
			if err != nil {
				return nil, err
			}
			clause.Keys = keys
		}
		clauses = append(clauses, clause)
	}
	return clauses, nil
}

// keysIn returns the keys that have state in either view.
func (c *corrector) keysIn(g gift, states [views][]byte) (keys [][]byte, _ error) {
	found := map[string]bool{}
	for _, state := range states {
		e, err := engineWith(c.life.heirs.Program, g.heir, c.life.end, state)
		if err != nil {
			return nil, err
		}
		e.EachKey(g.heir, &g.heir.Splits[g.split], func(key []byte) { found[string(key)] = true })
	}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		keys = append(keys, []byte(key))
	}
	return keys, nil
}
