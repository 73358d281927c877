package engine

import (
	"encoding/hex"
	"maps"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// scopes has the variables, tables and named windows that a unit declares in one context. Each partition has a record of them, its scope.
//
// Every statement keeps its own partitions, which open and close alike. So a scope is found by a key that they agree on.
// A store works on the scope that it was last pointed at, and so a statement must focus before it uses one.
type scopes struct {
	index   int // in its unit
	context []*ir.ContextLevel
	root    arena.Layout
	family  *arena.Family
	stores  []*store
	values  map[*ir.Variable]arena.Part[ownValue]
	isEnded arena.Part[bool]
}

type ownValue struct {
	value rows.Slot
	isSet bool
}

// scopesOf returns nil for what is declared outside any context.
func (u *unitPlan) scopesOf(context []*ir.ContextLevel) *scopes {
	if context == nil {
		return nil
	}
	if u.scopes == nil {
		u.scopes = map[*ir.ContextLevel]*scopes{}
	}
	if known := u.scopes[context[0]]; known != nil {
		return known
	}
	x := &scopes{index: len(u.scopes), context: context, values: map[*ir.Variable]arena.Part[ownValue]{}}
	x.family = arena.NewFamily(&x.root, 1)
	x.isEnded = arena.Reserve[bool](x.family.Layout)
	u.scopes[context[0]] = x
	return x
}

// reserveVariables comes before any statement is compiled.
func (u *unitPlan) reserveVariables() {
	for _, variable := range u.Variables {
		if x := u.scopesOf(variable.Context); x != nil {
			x.values[variable] = arena.Reserve[ownValue](x.family.Layout)
		}
	}
}

func (u *unit) openScopes() {
	u.endedScopes = nil
	u.scopeRoots = make([]record, len(u.plan.scopes))
	for _, x := range slices.SortedFunc(maps.Values(u.plan.scopes), func(a, b *scopes) int { return a.index - b.index }) {
		u.scopeRoots[x.index] = u.New(x.root.Words())
	}
}

// point has the stores work on a scope, and starts those that are new to it.
func (x *scopes) point(u *unit, scope record) {
	for _, st := range x.stores {
		st.state(u).root = scope
		if isOpen := st.isOpen.In(scope); !*isOpen && !u.engine.loading {
			*isOpen = true
			st.start(u)
		}
	}
}

// transfer stores the key of each scope, and then what contents stores. The stores work on that scope meanwhile.
func (x *scopes) transfer(t *transfer, contents func(scope record)) {
	u := t.unit
	root := u.scopeRoots[x.index]
	var kept []record
	if !t.Loading() {
		kept = slices.DeleteFunc(slices.Collect(x.family.All(&u.Arena, root)), func(scope record) bool { return !x.isKept(t.sieve, scope) })
	}
	for i := range t.Len(len(kept)) {
		var scope record
		if t.Loading() {
			var key string
			t.Borrowed(&key)
			scope, _ = x.family.Ensure(&u.Arena, root, key)
		} else {
			scope = kept[i]
			t.Borrowed(new(x.family.Key(scope)))
		}
		for _, st := range x.stores {
			st.state(u).root = scope
		}
		t.unsieved(func() { contents(scope) })
	}
}

// isKept takes a sieve, which may be nil, by a key of the outermost level.
func (x *scopes) isKept(s *sieve, scope record) bool {
	if s == nil {
		return true
	}
	outermost, _ := event.CutKey(x.family.Key(scope))
	return s.keepsMember(outermost.Str(), hasTextKey(x.context[0]))
}

// transferVariable stores the value of one that has no context, or else those of all partitions.
func (t *transfer) transferVariable(variable *ir.Variable) {
	x := t.unit.plan.scopesOf(variable.Context)
	if x == nil {
		t.Value(&t.unit.engine.variables[variable.ID])
		return
	}
	x.transfer(t, func(scope record) {
		own := x.values[variable].In(scope)
		t.Bool(&own.isSet)
		t.slot(&own.value)
	})
}

type endedScope struct {
	scopes *scopes
	scope  record
}

// freeEndedScopes comes at the end of a step, when every statement has closed its partition.
func (u *unit) freeEndedScopes() {
	for _, ended := range u.endedScopes {
		x, scope := ended.scopes, ended.scope
		x.point(u, scope)
		for _, st := range x.stores {
			st.free(u)
		}
		for _, variable := range u.plan.Variables {
			if part, isOwn := x.values[variable]; isOwn {
				u.Clear(&part.In(scope).value)
			}
		}
		x.family.Remove(&u.Arena, scope)
	}
	u.endedScopes = nil
}

// tenant is the operator by which the partitions of a statement find their scopes.
type tenant struct {
	statement *statement
	scopes    *scopes
	scope     arena.Part[ref] // of a leaf; zero until it has been looked up
	entry     *filter         // of the named window that the statement creates
}

// tenant returns nil unless the unit declares something in the statement's context.
func (c *compiler) tenant() *tenant {
	s := c.statement
	if s.levels == nil || s.unit.scopes[s.Context[0]] == nil {
		return nil
	}
	t := &tenant{statement: s, scopes: s.unit.scopes[s.Context[0]], scope: arena.Reserve[ref](s.leaf)}
	if window := s.OwnWindow(); window != nil {
		t.entry = c.awaitedFilter(window.Entry, len(s.levels), streamPriority, s.leaf)
		s.filters = s.filters[:len(s.filters)-1] // only the window asks it
	}
	return t
}

func (t *tenant) scopeOf(p place) record {
	own := t.scope.In(p.at)
	if *own == 0 {
		scope, _ := t.scopes.family.Ensure(&p.Arena, p.scopeRoots[t.scopes.index], t.keyOf(p))
		*own = scope.Ref
	}
	return p.At(*own)
}

// keyOf names a partition, from the outermost level inwards. Each gives its key or its number, and its start if it can end.
func (t *tenant) keyOf(p place) string {
	var key []byte
	for _, l := range slices.Backward(t.statement.levels) {
		properties := partitionPart.In(p.at).properties
		name := event.String(l.children.Key(p.at))
		if l.Kind == ir.ContextTemporal {
			name = p.Field(properties, l.columns[ir.SlotID])
		}
		own := event.AppendKey(nil, name)
		if !l.Lasts() {
			own = event.AppendKey(own, p.Field(properties, l.columns[ir.SlotStartTime]))
		}
		key = append(own, key...)
		p = l.parent(p)
	}
	return string(key)
}

// nameOf returns what keyOf has given a scope. It lasts until the end of the step.
func (t *tenant) nameOf(u *unit, scope ref) string { return t.scopes.family.Key(u.At(scope)) }

// partitionOrigin returns a stamp that sorts as the partition's name does, and is the same in every engine.
func partitionOrigin(name string) event.Stamp {
	return event.Stamp{Site: hex.EncodeToString([]byte(name))}
}

func (t *tenant) start(p place) {
	t.statement.focus(p)
	if t.entry != nil {
		t.entry.wait(p)
	}
}

func (t *tenant) free(p place) {
	t.entry.cancel(p)
	if p.engine.loading { // a later parcel takes the partition's place, and has filled its scope
		return
	}
	scope := t.scopeOf(p)
	if isEnded := t.scopes.isEnded.In(scope); !*isEnded {
		*isEnded = true
		p.endedScopes = append(p.endedScopes, endedScope{t.scopes, scope})
		p.sweepSoon()
	}
}

func (t *tenant) idle(place) bool { return false }

func (t *tenant) transfer(tr *transfer, p place) {
	if t.entry != nil {
		t.entry.transfer(tr, p)
	}
}

// focus points the stores of the statement's context, if it has any, at a partition.
func (s *statement) focus(p place) {
	if s.tenant != nil {
		s.tenant.scopes.point(p.unit, s.tenant.scopeOf(p))
	}
}

// scopeOf is zero for a statement that is no tenant.
func (s *statement) scopeOf(p place) ref {
	if s.tenant == nil {
		return 0
	}
	return s.tenant.scopeOf(p).Ref
}

// rootFor returns the place of the store's rows, as a statement sees them in a partition.
func (st *store) rootFor(s *statement, p place) place {
	s.focus(p)
	return st.root(p.unit)
}

// insertInScopes gives an event to the named window of each partition that it belongs to.
func (st *store) insertInScopes(u *unit, by *statement, ev *event.Event) {
	owner := u.plan.program.statements[st.Owner.Rank]
	entry := owner.tenant.entry
	u.engine.arrive(ev, inserted)
	if !entry.passes.Passes(u.onEvent()) {
		return
	}
	for _, found := range entry.collect(u.top(owner), nil) {
		owner.focus(u.placeOf(found.owner))
		st.changeWindow(u, by, []row{u.Pack(st.shelf, ev)}, nil)
	}
}

// waitInScope adds the scope to the key of a pattern's filter, so that it hears only its own partition's named window.
func (c *compiler) waitInScope(w *waiters, own []*ir.Expr) {
	s, parts := c.statement, c.onEvent().Exprs(own)
	w.wanted.isText = false
	w.wanted.parts = append(w.wanted.parts, soughtPart{value: func(f *frame) event.Value {
		return event.Long(int64(s.scopeOf(f.partition())))
	}})
	w.ownKey = func(f *frame) string {
		var key []byte
		for _, part := range parts {
			key = event.AppendKey(key, part(f))
		}
		return string(event.AppendKey(key, event.Long(int64(f.step.scope))))
	}
}

// free gives back all that the store has in the scope at hand.
func (st *store) free(u *unit) {
	root := st.root(u)
	if st.IsTable() {
		st.delete(u, nil, st.rows.appendAll(root, nil))
		return
	}
	st.window.free(root)
	st.rows.free(root)
	st.followers.In(root.at).Clear(&u.Arena)
}

// ownVariable is a variable of a context, as one statement sees it.
type ownVariable struct {
	tenant  *tenant
	part    arena.Part[ownValue]
	initial event.Value
}

// ownVariable returns nil unless the variable, which may be nil, has a context.
func (c *compiler) ownVariable(variable *ir.Variable) *ownVariable {
	if variable == nil || variable.Context == nil {
		return nil
	}
	t := c.statement.tenant
	return &ownVariable{t, t.scopes.values[variable], variable.Initial}
}

func (v *ownVariable) get(f *frame) event.Value {
	if own := v.part.In(v.tenant.scopeOf(f.partition())); own.isSet {
		return f.Get(&own.value)
	}
	return v.initial
}

func (v *ownVariable) set(f *frame, value event.Value) {
	own := v.part.In(v.tenant.scopeOf(f.partition()))
	own.isSet = true
	f.overwrite(&own.value, value)
}
