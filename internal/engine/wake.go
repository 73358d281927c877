package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Awake reports whether the unit runs here and is not dormant.
func (e *Engine) Awake(source *ir.Unit) bool {
	u := e.unitOf(source)
	return u != nil && !u.dormant
}

// Wake starts a dormant unit at Now, right after Start or Advance. What the parcels hold is restored and the rest
// starts afresh. Rows that it gives as it starts reach only its own stores. Nil parcels are passed over,
// and those of a unit that was divided are merged.
func (e *Engine) Wake(source *ir.Unit, parcels ...[]byte) error {
	u := e.unitOf(source)
	if u == nil || !u.dormant {
		return e.err
	}
	e.settle(nil)
	inherited := map[item]bool{}
	orders := map[int]*tableOrder{}
	for _, parcel := range parcels {
		if len(parcel) > 0 && e.err == nil {
			e.err = e.takeOver(u, parcel, func(t *transfer) { t.inherit(inherited, orders) })
		}
	}
	if e.err != nil {
		return e.err
	}
	for _, st := range u.plan.stores {
		if !st.mayBeCold(e) {
			st.thawAll(u)
		}
		if order := orders[st.ID]; order != nil {
			order.apply(u)
		}
	}
	stores := slices.DeleteFunc(slices.Clone(u.plan.stores), func(st *store) bool { return inherited[item{storeItem, st.ID}] })
	fresh := slices.DeleteFunc(slices.Clone(u.plan.statements), func(s *statement) bool { return inherited[item{statementItem, s.Rank}] })
	u.dormant = false
	u.changes.any = true
	e.step.waking = true
	e.startAfresh(stores, fresh)
	e.step.waking = false
	e.loadFirstRows(u)
	for _, s := range u.plan.statements {
		if slices.Contains(fresh, s) {
			u.fill(s)
		}
	}
	if e.pastCutover() && e.now == e.retirement.at {
		for _, s := range u.plan.statements {
			u.markOpen(s)
			u.awaitHeld(s)
		}
	}
	return e.err
}

// WakeSome is Wake for a caller that will take only the keys which a sieve keeps. It may leave out the others.
func (e *Engine) WakeSome(source *ir.Unit, only *Sieve, parcels ...[]byte) error {
	e.loadsOnly = newSieve(only)
	defer func() { e.loadsOnly = nil }()
	return e.Wake(source, parcels...)
}

// inherit reads a parcel's items. It notes the orders, by table, since other parcels may add rows.
func (t *transfer) inherit(inherited map[item]bool, orders map[int]*tableOrder) {
	plan, e := t.unit.plan, t.unit.engine
	for {
		var next item
		event.Int(t.Codec, &next.kind)
		if next.kind == noMoreItems {
			return
		}
		event.Int(t.Codec, &next.number)
		again := inherited[next]
		inherited[next] = true
		switch n := next.number; {
		case next.kind == variableItem && slices.Contains(plan.Variables, e.program.Variables[n]):
			t.transferVariable(e.program.Variables[n])
		case next.kind == storeItem && e.program.stores[n].unit == plan:
			t.check(!again || e.program.stores[n].IsTable() || e.program.stores[n].Context != nil)
			e.program.stores[n].transfer(t)
		case next.kind == aggregatesItem && e.program.stores[n].unit == plan:
			e.program.stores[n].transferAggregates(t, nil)
		case next.kind == orderItem && e.program.stores[n].unit == plan:
			orders[n] = &tableOrder{table: e.program.stores[n]}
			orders[n].transfer(t.Codec)
		case next.kind != statementItem || e.program.statements[n].unit != plan:
			t.check(false)
		case again:
			t.check(e.program.statements[n].canMerge())
			t.mergeStatement(e.program.statements[n])
		default:
			t.statement(e.program.statements[n])
		}
	}
}
