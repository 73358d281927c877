package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/bytemap"
	"insitu/internal/engine/rows"
)

// Reference data is large, and little of it is ever asked for. So if rules only look a store up by its key,
// a load leaves its rows encoded: they are cold. A reader gets a passing copy of one, and a writer thaws it first.
//
// No such rule can tell the order of the rows, so that is not kept. For any other, they are sorted by stamp and key.

// coldRows are those of one store. A key that has one has no row in the heap.
type coldRows struct {
	bytemap.Map
	stamp   event.Stamp // that most of them have
	codec   *event.Codec
	scratch event.Event
}

// keyFields returns the fields of a store's key, if they tell its rows apart and can be told from the key.
func keyFields(source *ir.Store) (keys []*ir.Expr) {
	for _, slot := range source.Key {
		keys = append(keys, ir.FieldOf(ir.StreamRef(0, source.Schema), slot))
	}
	if w := source.Windows; w != nil && w.GroupBy == nil && len(w.List) == 1 && len(source.Owner.Context) == 0 {
		if kind := w.List[0].Kind; kind == ir.WindowUnique || kind == ir.WindowFirstUnique {
			keys = w.List[0].Keys
		}
	}
	isOther := func(key *ir.Expr) bool {
		isField := key.Op == ir.OpField && key.Args[0].Op == ir.OpStream
		return !isField || key.Type.Kind != event.KindString && !key.Type.Kind.Integral()
	}
	if slices.ContainsFunc(keys, isOther) || len(source.Schema.Subs) > 0 {
		return nil
	}
	return keys
}

// mayBeCold must wait until all statements are compiled.
func (st *store) mayBeCold(e *Engine) bool {
	if st.isScanned || st.Aggregates != nil || keyFields(st.Store) == nil {
		return false
	}
	return st.IsTable() || !st.loader().isHeard(e) && !e.program.filters.hasAny(st.Schema)
}

func (c *coldRows) encode(st *store, ev *event.Event, stamp event.Stamp) string {
	encoder := event.NewEncoder(nil)
	if encoder.Flag(stamp != c.stamp) {
		encoder.Stamp(&stamp)
	}
	return string(st.appendValues(encoder, ev))
}

// appendValues leaves out those of the key.
func (st *store) appendValues(encoder *event.Codec, ev *event.Event) []byte {
	for slot := range st.Schema.Fields {
		if !st.isKey(slot) {
			encoder.Value(&ev.Fields[slot])
		}
	}
	return encoder.Bytes()
}

func (st *store) isKey(slot int) bool {
	return slices.ContainsFunc(st.keyExprs, func(key *ir.Expr) bool { return key.Index == slot })
}

// decode returns an event that is valid until the next call.
func (c *coldRows) decode(st *store, key, encoded string) *event.Event {
	if c.codec == nil {
		c.codec = event.NewDecoder(nil, st.unit.program.Schemas)
		c.scratch = *event.New(st.Schema)
	}
	c.codec.Reset(event.Bytes(encoded))
	ev := &c.scratch
	ev.Stamp = c.stamp
	if c.codec.Flag(false) {
		c.codec.Stamp(&ev.Stamp)
	}
	for slot := range ev.Fields {
		if !st.isKey(slot) {
			c.codec.Value(&ev.Fields[slot])
		}
	}
	for _, part := range st.keyExprs {
		switch field := &ev.Fields[part.Index]; {
		case !isTextKey(st.keyExprs):
			*field, key = event.CutKey(key)
		case key == nullText:
			*field = event.Null
		default:
			*field = event.String(key)
		}
	}
	return ev
}

// keyOf is the store's key for an event that is no row.
func (st *store) keyOf(ev *event.Event) string {
	if isTextKey(st.keyExprs) {
		return textKey(ev.Fields[st.keyExprs[0].Index])
	}
	var key []byte
	for _, part := range st.keyExprs {
		key = event.AppendKey(key, ev.Fields[part.Index])
	}
	return event.View(key)
}

// change counts what a function does to the rows towards the unit's limits.
func (c *coldRows) change(u *unit, do func()) {
	items, bytes := c.Len(), c.Bytes()
	do()
	u.Items += c.Len() - items
	u.Charge(c.Bytes() - bytes)
}

// coldRow returns a copy of a key's cold row, which nothing holds, or None.
func (st *store) coldRow(u *unit, key string) row {
	c := st.state(u).cold
	if c == nil {
		return rows.None
	}
	encoded, found := c.Get(key)
	if !found {
		return rows.None
	}
	return u.Pack(st.shelf, c.decode(st, key, encoded))
}

// thaw moves a key's cold row, if it has one, into the heap.
func (st *store) thaw(u *unit, key string) {
	if r := st.coldRow(u, key); r != rows.None {
		c := st.state(u).cold
		c.change(u, func() { c.Delete(key) })
		st.addSilently(u, r)
	}
}

// thawFor makes way for a row that is about to be written.
func (st *store) thawFor(u *unit, r row) {
	if st.state(u).cold != nil {
		st.thaw(u, strings.Clone(st.keyOf(u.Borrow(r))))
	}
}

// thawAny leaves a row in the heap, unless the store has none.
func (st *store) thawAny(u *unit) {
	if c := st.state(u).cold; c != nil && st.rows.len(st.root(u)) == 0 {
		for key := range c.All {
			st.thaw(u, key)
			return
		}
	}
}

// thawAll puts all rows into the heap, in their order.
func (st *store) thawAll(u *unit) {
	c := st.state(u).cold
	if c == nil {
		return
	}
	type keyed struct {
		row row
		key string
	}
	var all []keyed
	for _, r := range st.rows.appendAll(st.root(u), nil) {
		all = append(all, keyed{u.Hold(r), strings.Clone(st.keyOf(u.Borrow(r)))})
		st.removeSilently(u, r)
	}
	for key, encoded := range c.All {
		all = append(all, keyed{u.Hold(u.Pack(st.shelf, c.decode(st, key, encoded))), key})
	}
	st.replaceCold(u, nil)
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Or(u.CompareStamps(a.row, b.row), cmp.Compare(a.key, b.key)) })
	for _, next := range all {
		st.addSilently(u, next.row)
		u.Drop(next.row)
	}
}

func (st *store) replaceCold(u *unit, next *coldRows) {
	if c := st.state(u).cold; c != nil {
		c.change(u, func() { c.Map = bytemap.Map{} })
	}
	st.state(u).cold = next
}

func (st *store) addSilently(u *unit, r row) {
	root := st.root(u)
	if st.IsTable() {
		st.load(root, r)
		return
	}
	st.window.(*uniqueWindow).add(root, r)
	st.rows.add(root, r)
}

func (st *store) removeSilently(u *unit, r row) {
	if st.IsTable() {
		st.removeEntry(st.entryOf(u, r))
		return
	}
	st.window.evict(st.root(u), r)
	st.rows.remove(st.root(u), r)
}

// putCold adds a row in the place of any with its key.
func (st *store) putCold(u *unit, c *coldRows, ev *event.Event, stamp event.Stamp) {
	c.change(u, func() {
		if !c.Put(st.keyOf(ev), c.encode(st, ev, stamp)) {
			u.engine.fail(&LimitError{Unit: st.unit.Unit, What: "the load of " + st.Name, Bytes: c.Bytes()})
		}
	})
}

// loadCold replaces all rows by cold ones. One whose values stay keeps its stamp.
func (st *store) loadCold(u *unit, by *statement, l *load) {
	next := &coldRows{stamp: u.step.cause}
	old := st.state(u).cold
	if old != nil && old.Len() > 0 {
		next.stamp = old.stamp
	}
	l.eachPart(u, func(part []*event.Event) {
		for _, ev := range part {
			key := st.keyOf(ev)
			_, isSecond := next.Get(key)
			switch {
			case isSecond && st.IsTable():
				u.fault(by, fmt.Errorf("a load of the table %s has a second row with the key of %s", st.Name, event.Row(ev)))
			case !isSecond || st.Windows.List[0].Kind == ir.WindowUnique:
				st.putCold(u, next, ev, st.stampAfterLoad(u, key, ev))
			}
		}
		u.Sweep() // no statement is at work, so nothing still uses the copies
	})
	for _, r := range st.rows.appendAll(st.root(u), nil) {
		st.removeSilently(u, r)
	}
	st.replaceCold(u, next)
	u.sweepSoon()
}

func (st *store) stampAfterLoad(u *unit, key string, ev *event.Event) event.Stamp {
	held := st.rowWith(u, key)
	if held == rows.None || !slices.Equal(st.appendValues(event.NewEncoder(nil), ev), st.appendValues(event.NewEncoder(nil), u.Borrow(held))) {
		return u.step.cause
	}
	return u.Stamp(held)
}

// transferCold follows the store's other rows. The rules that read it may differ from those that wrote it.
func (st *store) transferCold(t *transfer) {
	u, state := t.unit, st.state(t.unit)
	if !t.Flag(state.cold != nil) {
		return
	}
	if !t.Loading() {
		st.saveCold(t, state.cold)
		return
	}
	t.check(keyFields(st.Store) != nil)
	if state.cold == nil {
		state.cold = &coldRows{}
	}
	for t.Flag(false) {
		t.check(t.Contents(&t.scratch) && t.scratch.Schema == st.Schema)
		if state.cold.Len() == 0 {
			state.cold.stamp = t.scratch.Stamp
		}
		if held := st.heldWith(u, st.keyOf(&t.scratch)); held == rows.None {
			st.putCold(u, state.cold, &t.scratch, t.scratch.Stamp)
		}
	}
}

func (st *store) saveCold(t *transfer, c *coldRows) {
	for key, encoded := range c.All {
		if ev := c.decode(st, key, encoded); t.sieve.keepsRow(st, ev) {
			t.Flag(true)
			t.Contents(ev)
		}
	}
	t.Flag(false)
}
