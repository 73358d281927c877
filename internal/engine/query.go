package engine

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// Iterate returns a statement's rows over what its streams hold now, partition by partition.
func (e *Engine) Iterate(source *ir.Statement) ([]*event.Event, error) {
	s := e.program.statements[source.Rank]
	if s == nil || s.selector == nil || s.Triggered {
		return nil, fmt.Errorf("%s keeps no rows here: only a select that this engine runs can be iterated", source.Name)
	}
	u := e.units[s.unit.index]
	var all []result
	e.begin(&event.Stamp{Time: e.now})
	s.leaves(u, func(p place) { all = append(all, s.selector.arrange(p, s.selector.current(p))...) })
	if s.hasSplitWindow() {
		u.inOrderOfOrigin(all)
	}
	u.Sweep()
	return eventsOf(all), e.err
}

// capture takes what a fire-and-forget query gives.
type capture struct {
	rows  []*event.Event
	fault error
	// borrowed are the stores of other units that it reads.
	borrowed []*ir.Store
}

// querySite stamps what a query causes. No site can have this name.
const querySite = "?"

// Query runs a fire-and-forget statement, and all that its changes cause. It
// returns the rows that it has selected, inserted, updated or deleted. A fault
// in the statement is returned as an error, and leaves the engine fit for use.
func (e *Engine) Query(source *ir.Statement) ([]*event.Event, error) {
	u := e.hostOf(source)
	s := u.plan.newStatement(source)
	s.capture = &capture{}
	s.compile()
	e.begin(&event.Stamp{Time: e.now, Site: querySite, Rank: uint32(e.nextSerial())})
	u.frame.rows = make([]row, u.plan.widest)
	u.statements = append(u.statements[:s.index], statementState{root: u.New(s.root.Words())})
	for _, st := range s.capture.borrowed {
		u.copyStore(st)
	}
	p := u.top(s)
	if s.trigger != nil {
		s.trigger.run(p, rows.None)
	} else {
		s.selector.release(p, s.selector.current(p), nil)
	}
	s.freePartition(p, 0)
	p.Free(p.at.Ref, s.root.Words())
	for _, st := range s.capture.borrowed {
		u.plan.copies[st].dropCopy(u)
	}
	u.finish(s)
	e.endStep()
	e.settle(nil)
	return s.capture.rows, errors.Join(e.err, s.capture.fault)
}

// hostOf returns the unit in which a query runs: that of the store which it changes, or else of the first that it reads.
func (e *Engine) hostOf(query *ir.Statement) *unit {
	var stores []*ir.Store
	for _, stream := range query.Streams {
		stores = append(stores, stream.Store)
	}
	for _, branch := range query.Branches {
		for _, action := range branch.Actions {
			if action.Into != nil {
				stores = append(stores, action.Into.Store)
			}
		}
	}
	for _, st := range stores {
		if st != nil && e.program.stores[st.ID] != nil {
			return e.units[e.program.stores[st.ID].unit.index]
		}
	}
	return e.units[len(e.units)-1]
}

// borrow returns a store in the query's unit that stands for one of another. It has only the rows and their key.
func (c *capture) borrow(host *unitPlan, source *ir.Store) *store {
	if !slices.Contains(c.borrowed, source) {
		c.borrowed = append(c.borrowed, source)
	}
	if known := host.copies[source]; known != nil {
		return known
	}
	plain := *source
	plain.Aggregates = nil
	st := host.newStore(&plain, len(host.stores)+len(host.copies))
	if plain.IsTable() {
		st.compileTable()
	}
	if host.copies == nil {
		host.copies = map[*ir.Store]*store{}
	}
	host.copies[source] = st
	return st
}

func (u *unit) copyStore(source *ir.Store) {
	st, original := u.plan.copies[source], u.plan.program.stores[source.ID]
	u.stores = append(u.stores, make([]storeState, max(st.index+1-len(u.stores), 0))...)
	st.open(u)
	if original == nil {
		return
	}
	owner := u.engine.units[original.unit.index]
	for _, r := range original.appendContents(owner, nil) {
		if own := u.Pack(st.shelf, owner.Borrow(r)); st.IsTable() {
			st.load(st.root(u), own)
		} else {
			st.rows.add(st.root(u), own)
		}
	}
}

func (st *store) dropCopy(u *unit) {
	root := st.root(u)
	if st.IsTable() {
		st.delete(u, nil, st.rows.appendAll(root, nil))
	}
	st.rows.free(root)
	u.Free(root.at.Ref, st.layout.Words())
}
