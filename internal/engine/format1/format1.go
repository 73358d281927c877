// Package format1 translates the state that the first release stored into format 2.
//
// Format 1 has a statement's state as one tree, with events that any part may share. Format 2 has a tree for
// each key, and events that belong to one stream. So each function here reads one part of the old tree, and
// returns a function that writes it for the key at hand. What the first release decided as it compiled a rule
// is repeated here, and must never change.
package format1

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/expr"
)

// Number is the first number in such state.
const Number = 1

// A Translator takes and returns what lies between the fingerprint and the checksum.
type Translator struct {
	Program *ir.Program
	// Units are those of the engine. Their stores include every table.
	Units []*ir.Unit
	// Meter compiles expressions on one event.
	Meter func([]*ir.Expr) func(*event.Event) []event.Value
}

// Snapshot translates an engine's whole state into one page.
func (t Translator) Snapshot(old []byte) ([]byte, error) { return t.translate(old, (*reader).snapshot) }

// Parcel translates what one unit has bequeathed to another.
func (t Translator) Parcel(old []byte) ([]byte, error) { return t.translate(old, (*reader).parcel) }

func (t Translator) translate(old []byte, read func(*reader) part) ([]byte, error) {
	r := &reader{source: &source{
		Translator: t,
		Codec:      event.NewDecoder(old, t.Program.Schemas).WithoutGuessed(),
		shelves:    map[*ir.Store]*shelf{},
		meters:     map[*ir.Expr]func(*event.Event) []event.Value{},
	}}
	w := newWriter()
	// Bytes that were made up can name an operand, a group or a statement that does not exist.
	err := expr.Guarded(func() error {
		write := read(r)
		check(r.Finish() == nil)
		write(w)
		return nil
	})
	if err != nil {
		return nil, event.ErrDamaged
	}
	return w.Bytes(), nil
}

// The entries of a page.
const (
	noMoreEntries = iota
	clockEntry
	unitEntry
	keyEntry
)

func (r *reader) snapshot() part {
	clock := r.clock()
	advanced := r.copyInts(1)
	queue := r.events()
	variables := repeat(len(r.Program.Variables), r.copyValue)
	stores, statements := r.ownStoresAndStatements()
	kept := map[*ir.Store]storeState{}
	for _, st := range stores {
		kept[st] = r.store(st)
	}
	awake := map[*ir.Statement]statementState{}
	for _, s := range statements {
		if isDormant := r.flag(); !isDormant {
			awake[s] = r.statementState(s)
		}
	}
	retirement := r.retirement(len(statements))
	return func(w *writer) {
		w.ints(clockEntry)
		w.section(sequence(clock, advanced, func(w *writer) { w.Events(&queue) }, variables, retirement))
		for _, u := range r.Units {
			if !u.Stateless {
				w.unit(u, kept, awake)
			}
		}
		w.ints(noMoreEntries)
	}
}

func (r *reader) clock() part {
	r.now = r.int()
	r.serial = r.int()
	return func(w *writer) { w.ints(r.now, r.serial) }
}

func (r *reader) ownStoresAndStatements() (stores []*ir.Store, statements []*ir.Statement) {
	for _, u := range r.Units {
		stores = append(stores, u.Stores...)
		statements = append(statements, u.Statements...)
	}
	slices.SortFunc(stores, func(a, b *ir.Store) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(statements, func(a, b *ir.Statement) int { return cmp.Compare(a.Rank, b.Rank) })
	return stores, statements
}

func (r *reader) retirement(statements int) part {
	if !r.flag() {
		return absent
	}
	marks := r.copyInts(2)
	retiring := r.copyList(func() part { return r.copyInts(1) })
	progress := r.copyInts(3) // whether it has passed, until when it is held, and what is open
	draining := r.copyInts(statements)
	holders := absent
	return sequence(present, marks, retiring, progress, draining, holders)
}

func (w *writer) unit(u *ir.Unit, stores map[*ir.Store]storeState, awake map[*ir.Statement]statementState) {
	isDormant := func(s *ir.Statement) bool { return awake[s].write == nil }
	const voidsKeys = 1
	w.ints(unitEntry, int64(u.ID), voidsKeys)
	w.section(func(w *writer) {
		w.Flag(slices.ContainsFunc(u.Statements, isDormant))
		for _, st := range u.Stores {
			stores[st].rows(w)
		}
		for _, s := range u.Statements {
			absent(w) // a backlog
			if !u.Keyed && !isDormant(s) {
				awake[s].write(w)
			}
		}
		for _, st := range u.Stores {
			if st.IsTable() {
				stores[st].aggregates(w)
			}
		}
	})
	if u.Keyed {
		awake[u.Statements[0]].writeKeys(w, ints(keyEntry, int64(u.ID)))
	}
}

// The items of a parcel. Format 1 lacks the last.
const (
	noMoreItems = iota
	variableItem
	storeItem
	statementItem
	aggregatesItem
)

func (r *reader) parcel() part {
	items := []part{r.clock()}
	var aggregates []part
	for kind := r.int(); kind != noMoreItems; kind = r.int() {
		number := r.int()
		items = append(items, ints(kind, number))
		switch kind {
		case variableItem:
			items = append(items, r.copyValue())
		case storeItem:
			st := r.store(r.Program.Stores[number])
			items = append(items, st.rows)
			if st.aggregates != nil {
				aggregates = append(aggregates, ints(aggregatesItem, number), st.aggregates)
			} else {
				r.skipSize()
			}
		default:
			check(kind == statementItem)
			items = append(items, r.inheritedStatement(r.Program.Statements[number]))
		}
	}
	return sequence(sequence(items...), sequence(aggregates...), ints(noMoreItems))
}

func (r *reader) inheritedStatement(s *ir.Statement) part {
	state := r.statementState(s)
	if s.Keys == nil {
		return sequence(absent, state.write)
	}
	return func(w *writer) {
		present(w)
		w.Len(len(state.keys))
		state.writeKeys(w, sequence())
	}
}
