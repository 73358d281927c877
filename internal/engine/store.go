package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// store is a table or a named window.
type store struct {
	*ir.Store
	unit   *unitPlan
	index  int // in its unit
	layout *arena.Layout
	shelf  *rows.Shelf
	rows   *rowSet

	// keyExprs are a table's primary key, or the fields by which a named window is unique.
	keyExprs []*ir.Expr
	// scopes is set if the store has a context. It then has started in the scopes where it isOpen.
	scopes *scopes
	isOpen arena.Part[bool]
	// isScanned is set if some rule reads rows that it does not find by that key.
	isScanned bool

	// A named window:
	window    window
	followers arena.Part[arena.Box[[]follower]]
	rewriters []*rewriter
	// batches is set if the window releases its events in batches. Then rows has the last batch, and the window the next.
	batches bool
	// hasConditions is set if what the window keeps may change when a row is deleted.
	hasConditions bool

	*table
}

// storeState is what a store has outside the heap.
type storeState struct {
	root    record     // in a context: the scope at hand
	cold    *coldRows  // nil unless it has had a load that left some
	pending *storeWork // collects the effects of one change
	// unknownUntil, by column, is when the share of unknownWriter ends. It is event.NoMark if there is none.
	unknownUntil []int64
}

// follower is a partition in which a stream follows a named window.
type follower struct {
	stream *stream
	part   ref
	serial uint64
}

func (u *unitPlan) newStore(source *ir.Store, index int) *store {
	st := &store{Store: source, unit: u, index: index, layout: &arena.Layout{}, shelf: u.catalog.NewShelf()}
	u.catalog.KeepAll(source.Schema)
	st.scopes = u.scopesOf(source.Context)
	if st.scopes != nil {
		st.scopes.stores = append(st.scopes.stores, st)
		st.layout = st.scopes.family.Layout
		st.isOpen = arena.Reserve[bool](st.layout)
	}
	st.rows = newRowSet(st.layout, st.shelf, false)
	return st
}

func (u *unitPlan) compileStore(source *ir.Store, index int) *store {
	st := u.newStore(source, index)
	if source.IsTable() {
		st.compileTable()
		return st
	}
	c := newCompiler(u.program.statements[source.Owner.Rank])
	st.keyExprs = keyFields(source)
	st.followers = arena.Reserve[arena.Box[[]follower]](st.layout)
	forget := func(p place, gone []row) { st.rows.consume(p, nil, gone) }
	st.window = c.windows(source.Windows, windowSetting{layout: st.layout, shelf: st.shelf, sink: new(consumer(st)), forget: forget})
	c.watchVariables(source.Windows, func(p place) { recheck(st.window, st.rootFor(c.statement, p)) })
	st.hasConditions = source.Windows.GroupBy == nil && slices.ContainsFunc(source.Windows.List, func(w *ir.Window) bool { return w.Condition != nil })
	st.batches = slices.ContainsFunc(source.Windows.List, func(w *ir.Window) bool { return w.Kind.Batch() })
	return st
}

// store returns one of the statement's unit. A query that reads another unit's gets a copy.
func (c *compiler) store(source *ir.Store) *store {
	own := c.statement.unit
	if st := own.program.stores[source.ID]; st != nil && st.unit == own {
		return st
	}
	return c.statement.capture.borrow(own, source)
}

// countScanners leaves out fire-and-forget queries, whose rows have no order unless they ask for one.
func (c *compiler) countScanners(st *store, change int) {
	if c.statement.capture == nil {
		st.rows.scanners += change
	}
}

// noteScan takes nil too. A fire-and-forget query does not count, since it thaws what it needs.
func (c *compiler) noteScan(st *store) {
	if st != nil && c.statement.capture == nil {
		st.isScanned = true
	}
}

// target returns the store that the statement adds rows to, or nil.
func (s *statement) target() *ir.Store {
	switch q := s.Select; {
	case s.trigger != nil && s.trigger.store != nil:
		return s.trigger.store.Store
	case q == nil:
		return nil
	case q.Into != nil && q.Into.Store != nil:
		return q.Into.Store
	default:
		return q.IntoTable
	}
}

func (st *store) state(u *unit) *storeState { return &u.stores[st.index] }

func (st *store) root(u *unit) place { return place{u, u.stores[st.index].root} }

func (st *store) open(u *unit) {
	*st.state(u) = storeState{unknownUntil: slices.Repeat([]int64{event.NoMark}, len(st.Aggregates))}
	if st.scopes == nil {
		st.state(u).root = u.New(st.layout.Words())
	}
}

func (st *store) start(u *unit) {
	if st.window != nil {
		st.window.start(st.root(u))
	}
}

func (st *store) appendContents(u *unit, all []row) []row {
	st.thawAll(u)
	if st.window == nil {
		return st.rows.appendAll(st.root(u), all)
	}
	return st.window.appendTo(st.root(u), all)
}

// appendFound appends the candidates of an on-statement or a query, or all rows for a nil probe.
// Those act on the batch that is being collected, which has no index.
func (st *store) appendFound(found []row, x *probe, f *frame) []row {
	switch {
	case st.batches:
		return st.appendContents(f.unit, found)
	case x == nil:
		st.thawAll(f.unit)
		return st.rows.appendAll(st.root(f.unit), found)
	}
	return x.find(st.root(f.unit), f).appendTo(f.unit, found)
}

func (s *stream) followerIn(p place) follower { return follower{s, p.at.Ref, *s.following.In(p.at)} }

func (st *store) follow(s *stream, p place) {
	all := st.followers.In(st.rootFor(s.statement, p).at).Open(&p.Arena)
	i, _ := slices.BinarySearchFunc(*all, s.followerIn(p), compareFollowers)
	*all = slices.Insert(*all, i, s.followerIn(p))
}

func (st *store) unfollow(s *stream, p place) {
	all := st.followers.In(st.rootFor(s.statement, p).at).Open(&p.Arena)
	if i, follows := slices.BinarySearchFunc(*all, s.followerIn(p), compareFollowers); follows {
		*all = slices.Delete(*all, i, i+1)
	}
}

func compareFollowers(a, b follower) int {
	return cmp.Or(cmp.Compare(a.stream.statement.Rank, b.stream.statement.Rank), cmp.Compare(a.serial, b.serial))
}

// insert takes a row of `insert into`. A named window gets it once the step's statements have run.
func (st *store) insert(u *unit, by *statement, ev *event.Event) {
	if st.IsTable() {
		st.replace(u, by, rows.None, st.pack(u, ev))
	} else {
		u.addStoreWork(by, storeWork{store: st, root: st.root(u).at, insert: ev})
	}
}

// pack returns a new row of the store, which has the stamp of the step's cause.
func (st *store) pack(u *unit, ev *event.Event) row {
	stamped := *ev
	stamped.Stamp = u.step.cause
	return u.Pack(st.shelf, &stamped)
}

func (st *store) delete(u *unit, by *statement, out []row) {
	if !st.IsTable() {
		st.changeWindow(u, by, nil, out)
		return
	}
	for _, r := range out {
		st.replace(u, by, r, rows.None)
	}
}

// changeWindow removes rows from a named window and adds others, as one step.
func (st *store) changeWindow(u *unit, by *statement, in, out []row) {
	p, state := st.root(u), st.state(u)
	for _, r := range in {
		st.thawFor(u, r)
	}
	work := &storeWork{store: st, root: p.at, offered: slices.Clone(in)}
	state.pending = work
	for _, r := range out {
		st.window.evict(p, r)
	}
	if !st.batches { // no follower has seen a batch that is being collected
		st.consume(p, nil, out)
	}
	for _, r := range in {
		st.window.insert(p, r)
	}
	if len(in) == 0 && st.hasConditions {
		recheck(st.window, p)
	}
	state.pending = nil
	if len(in)+len(out) > 0 {
		u.addStoreWork(by, *work)
	}
}

// consume takes what enters and leaves a named window. Its followers are told once the step's statements have run.
func (st *store) consume(p place, in, out []row) {
	st.rows.consume(p, in, out)
	if work := st.state(p.unit).pending; work != nil {
		work.in = append(work.in, in...)
		work.out = append(work.out, out...)
		return
	}
	owner := st.unit.program.statements[st.Owner.Rank]
	p.addStoreWork(owner, storeWork{store: st, root: p.at, in: slices.Clone(in), out: slices.Clone(out)})
}

// transfer leaves out a table's aggregates, which come after the statements whose rows they may name.
func (st *store) transfer(t *transfer) {
	if st.scopes == nil {
		st.transferRows(t)
		return
	}
	st.scopes.transfer(t, func(scope record) {
		if t.Loading() && *st.isOpen.In(scope) { // an earlier parcel has had the same key
			st.free(t.unit)
		}
		t.Bool(st.isOpen.In(scope))
		st.transferRows(t)
	})
}

func (st *store) transferRows(t *transfer) {
	switch p := st.root(t.unit); {
	case t.sieve != nil:
		t.saveRows(t.sieve.tableRows(t.unit, st))
	case st.IsTable():
		st.rows.transfer(t, p, func(root place, r row) {
			only := t.unit.engine.loadsOnly
			isKept := only == nil || st.scopes != nil || only.keepsRow(st, t.unit.Borrow(r))
			if t.noteRow(st, isKept); isKept {
				st.thawFor(t.unit, r)
				st.load(root, r)
			}
		})
	default:
		st.rows.transfer(t, p, st.rows.add)
		st.window.transfer(t, p)
	}
	st.transferCold(t)
}

// byKey returns the records of a store that has keyExprs, and where each has its row.
func (st *store) byKey() (*arena.Family, arena.Part[row]) {
	if w, isUnique := st.window.(*uniqueWindow); isUnique {
		return w.keys, w.held
	}
	return st.entries, st.current
}

// heldWith returns the row in the heap that has a key, or None.
func (st *store) heldWith(u *unit, key string) row {
	family, held := st.byKey()
	if member := family.Find(&u.Arena, st.root(u).at, key); member.Exists() {
		return *held.In(member)
	}
	return rows.None
}

// rowWith is heldWith for a reader, which may get a copy of a cold row.
func (st *store) rowWith(u *unit, key string) row {
	if r := st.heldWith(u, key); r != rows.None {
		return r
	}
	return st.coldRow(u, key)
}
