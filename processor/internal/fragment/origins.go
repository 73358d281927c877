package fragment

import (
	"cmp"
	"maps"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// An origin is how a unit began in this version: with what it inherited, as amended by the codicils since.
type origin struct {
	mark     int64
	inherits Keepsake
	codicils []takenCodicil
}

type takenCodicil struct {
	number int64 // among the task's, from 1
	Keepsake
}

// mostCodicils is how many that have been applied an origin keeps apart.
const mostCodicils = 16

func (o *origin) transfer(c *event.Codec) {
	event.Int(c, &o.mark)
	o.inherits.transfer(c)
	event.Slice(c, &o.codicils, func(own *takenCodicil) {
		event.Int(c, &own.number)
		own.transfer(c)
	})
}

func (c *corrector) wake(unit *ir.Unit, pieces []wire.Clause) error {
	if c.engine.Awake(unit) {
		return nil
	}
	o := &origin{mark: c.engine.Now()}
	if pieces != nil {
		o.inherits = c.keep(o.mark, pieces)
	}
	c.origins[unit.ID] = o
	return c.rules.wake(unit, pieces)
}

func (c *corrector) takeCodicil(from *testator, codicil *wire.Codicil, mark int64) error {
	var own []wire.Clause
	for _, clause := range codicil.Clauses {
		if err := checkClause(c.plan, &clause); err != nil {
			return err
		}
		unit := c.plan.Program.Units[clause.Heir]
		switch {
		case !c.inherits(unit, from, &clause):
		case c.isStopped(unit):
			c.obstruct(unit, c.life.begin-1)
		case clause.State == nil:
			c.addGaps(mark, mark, func(other *ir.Unit) bool { return other == unit })
		case c.origins[unit.ID] != nil && mark < event.Forever:
			own = append(own, clause)
		}
	}
	if own == nil {
		return nil
	}
	c.noted.Codicils++
	c.cause = max(c.cause, codicil.Mark)
	c.owed = min(c.owed, from.heard)
	taken := takenCodicil{c.noted.Codicils, c.keep(c.life.begin, own)}
	for _, clause := range own {
		if o := c.origins[clause.Heir]; !slices.Contains(o.codicils, taken) {
			o.codicils = append(o.codicils, taken)
		}
	}
	return nil
}

// inherits reports whether a clause is about state that the task has been given.
func (c *corrector) inherits(unit *ir.Unit, from *testator, clause *wire.Clause) bool {
	if !c.owns(unit) || c.plan.IsHomed(unit) != (from.Task == OwnDirectory) {
		return false
	}
	if from.Task == OwnDirectory {
		return !unit.Keyed || clause.Shard == c.shard
	}
	return slices.ContainsFunc(c.donors(unit), func(d plan.Donor) bool { return d.Unit == clause.Donor && d.Site == from.Site && d.Task == from.Task })
}

// surveyCodicils calls for the corrections that the review's codicils need. It can be interrupted, and begun again.
func (r *review) surveyCodicils() error {
	for _, id := range slices.Sorted(maps.Keys(r.origins)) {
		unit := r.plan.Program.Units[id]
		if err := r.foldOrigin(unit); err != nil {
			return err
		}
		for _, taken := range r.origins[id].codicils {
			if taken.number <= r.applied.Codicils || taken.number > r.target.Codicils {
				continue
			}
			clauses, err := r.recall(taken.Keepsake, unit)
			if err != nil {
				return err
			}
			r.obstruct(unit, r.life.begin-1)
			if of := r.circuitOf(unit); r.admits(of, r.life.begin-1) {
				r.call(of, r.life.begin-1, r.life.begin).addClauses(unit, clauses)
			}
		}
	}
	return nil
}

func (c *correction) addClauses(unit *ir.Unit, clauses []wire.Clause) {
	for _, clause := range clauses {
		if clause.Split == wire.NoSplit || &unit.Splits[clause.Split] != c.split {
			c.keys = nil
		}
		for _, key := range clause.Keys {
			c.addKey(key, true)
		}
	}
}

// foldOrigin makes one keepsake of what a unit has inherited and the codicils that have been applied, if those are many.
func (r *review) foldOrigin(unit *ir.Unit) error {
	o := r.origins[unit.ID]
	isApplied := func(taken takenCodicil) bool { return taken.number <= r.applied.Codicils }
	most := mostCodicils
	if r.Strained {
		most = 1
	}
	if len(o.codicils) <= most || !isApplied(o.codicils[most]) {
		return nil
	}
	pieces, err := r.piecesOf(unit, r.applied.Codicils)
	if err != nil {
		return err
	}
	if pieces, err = r.fold(unit, pieces); err != nil {
		return err
	}
	o.inherits = r.keep(o.mark, pieces)
	o.codicils = slices.DeleteFunc(o.codicils, isApplied)
	return nil
}

// piecesOf returns what a unit has inherited, and then the clauses of its codicils up to a number.
func (r *review) piecesOf(unit *ir.Unit, codicils int64) ([]wire.Clause, error) {
	o := r.origins[unit.ID]
	pieces, err := r.recall(o.inherits, unit)
	for i := 0; err == nil && i < len(o.codicils) && o.codicils[i].number <= codicils; i++ {
		var clauses []wire.Clause
		clauses, err = r.recall(o.codicils[i].Keepsake, unit)
		pieces = append(pieces, clauses...)
	}
	return pieces, err
}

// fold takes out of each piece what later ones replace. What is left of one donor's keys becomes one piece.
func (r *review) fold(unit *ir.Unit, pieces []wire.Clause) (folded []wire.Clause, _ error) {
	for _, piece := range pieces {
		isReplaced := func(old wire.Clause) bool {
			return old.Donor == piece.Donor && (piece.Split != wire.NoSplit || old.Site == piece.Site && old.Task == piece.Task)
		}
		var replaced []wire.Clause
		folded = slices.DeleteFunc(folded, func(old wire.Clause) bool {
			if isReplaced(old) {
				replaced = append(replaced, old)
			}
			return isReplaced(old)
		})
		folded = append(folded, wire.Clause{Donor: piece.Donor, Heir: piece.Heir, Site: piece.Site, Task: piece.Task, Split: wire.NoSplit, State: piece.State})
		if piece.Split == wire.NoSplit || replaced == nil {
			continue
		}
		rest, err := r.sieve(unit, r.life.begin, keysOf(unit, &piece).Sieve(false), statesOf(replaced)...)
		if err == nil {
			folded[len(folded)-1].State, err = r.sieve(unit, r.life.begin, nil, piece.State, rest) // the first says when a combined unit reports
		}
		if err != nil {
			return nil, err
		}
	}
	return folded, nil
}

// sieve joins some parcels of a unit at a mark, and returns one with the keys that are kept.
func (s *setting) sieve(unit *ir.Unit, mark int64, only *engine.Sieve, parcels ...[]byte) ([]byte, error) {
	whole, err := engineWithSome(s.plan.Program, unit, mark, only, parcels...)
	if err != nil {
		return nil, err
	}
	return whole.BequeathKeys(s.identity(), unit, unit, only), nil
}

func statesOf(pieces []wire.Clause) (states [][]byte) {
	for _, piece := range pieces {
		states = append(states, piece.State)
	}
	return states
}

// wakings returns the errands that give the twins' units their state. There are none if those start with their engines.
func (c *correction) wakings() (errands []errand, _ error) {
	r := c.review
	for _, unit := range c.running() {
		o := r.origins[unit.ID]
		if c.base == nil && (c.from != event.NoMark || o == nil) {
			continue
		}
		mark := c.from
		if c.base == nil {
			mark = min(o.mark, max(r.life.wakes(unit), r.start)) // a late event may be older than the task's start
		}
		pieces, err := c.firstStates(unit, mark)
		if err != nil {
			return nil, err
		}
		errands = append(errands, errand{mark, func() error {
			return cmp.Or(c.twins[before].wake(unit, pieces[before]), c.twins[after].wake(unit, pieces[after]))
		}})
	}
	return errands, nil
}

// firstStates returns what a unit starts with in each view.
func (c *correction) firstStates(unit *ir.Unit, mark int64) (states [views][]wire.Clause, err error) {
	r := c.review
	if c.base != nil {
		states[before], err = r.recall(c.base.state, unit)
		states[after] = states[before]
	} else if states[after], err = r.piecesOf(unit, r.target.Codicils); err == nil {
		states[before], err = r.piecesOf(unit, r.applied.Codicils)
	}
	for i := 0; i < len(states[after]) && c.keys != nil && err == nil; i++ {
		piece := &states[after][i]
		if len(piece.State) > 0 {
			r.journal.spent += int64(len(piece.State) / bytesPerEntry)
			piece.State, err = r.sieve(unit, mark, c.keys.Sieve(true), piece.State)
		}
	}
	states[before] = states[after][:min(len(states[before]), len(states[after]))]
	for view := 0; view < views && err == nil && c.base == nil; view++ {
		states[view], err = r.fold(unit, states[view])
	}
	return states, err
}
