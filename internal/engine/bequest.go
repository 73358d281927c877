package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Bequest says what a new program inherits from an old one. It is read-only, so engines can share it.
type Bequest struct {
	program     *ir.Program     // the new one
	statements  []*ir.Statement // by old rank
	stores      []*ir.Store     // by old ID
	variables   []*ir.Variable  // by old ID
	translation event.Translation
}

// NewBequest takes the heirs of the old statements, stores and variables, by rank or ID. Those with none are nil.
func NewBequest(from, to *ir.Program, statements []*ir.Statement, stores []*ir.Store, variables []*ir.Variable) *Bequest {
	b := &Bequest{program: to, statements: statements, stores: stores, variables: variables}
	for rank, heir := range statements {
		if heir == nil {
			continue
		}
		old, current := from.Statements[rank].AnonymousSchemas(), heir.AnonymousSchemas()
		for i := range min(len(old), len(current)) {
			b.translation.Match(old[i], current[i])
		}
	}
	for _, schema := range from.Schemas {
		if namesake := to.Schema(schema.Name); namesake != nil {
			b.translation.Match(schema, namesake)
		}
	}
	b.translation.Step = func(step int, timed bool) uint64 {
		s, base := from.StatementAt(step, timed), step-step%ir.StoreSteps
		switch {
		case s == nil:
			return uint64(step)
		case statements[s.Rank] == nil: // a place that no statement can have keeps the stamp unique
			return uint64(step + ir.MaxStatements)
		case timed:
			return uint64(base + statements[s.Rank].TimerRank)
		}
		return uint64(base + statements[s.Rank].Rank)
	}
	return b
}

// Bequeath returns, as a parcel for Wake, the state here of the old unit donor that the new unit heir
// inherits. It is nil if this shard does not own donor. Call it after Advance to the cutover.
func (e *Engine) Bequeath(b *Bequest, donor, heir *ir.Unit) []byte {
	return e.BequeathKeys(b, donor, heir, nil)
}

// BequeathKeys is Bequeath for only the keys that a sieve keeps, if there is one.
func (e *Engine) BequeathKeys(b *Bequest, donor, heir *ir.Unit, only *Sieve) []byte {
	u := e.unitOf(donor)
	if u == nil {
		return nil
	}
	p := e.beginPage(event.NewTranslator(&b.translation), unitFingerprint(b.program, heir))
	p.unit = u
	p.sieve = newSieve(only)
	if only == nil {
		e.reserve(p.Codec, u.Bytes())
	}
	event.Int(p.Codec, &e.now)
	event.Int(p.Codec, &e.serial)
	if !u.dormant {
		b.write(&p.transfer, heir)
	}
	return p.seal()
}

// item says what follows in a parcel: the state of what has a number in the new program.
type item struct {
	kind   itemKind
	number int
}

type itemKind uint8

const (
	noMoreItems itemKind = iota
	variableItem
	storeItem
	statementItem
	aggregatesItem // of a table
	orderItem      // likewise
)

func (i item) write(c *event.Codec) {
	event.Int(c, &i.kind)
	event.Int(c, &i.number)
}

func (b *Bequest) write(t *transfer, heir *ir.Unit) {
	donor := t.unit.plan
	for _, variable := range donor.Variables {
		if next := b.variables[variable.ID]; slices.Contains(heir.Variables, next) {
			item{variableItem, next.ID}.write(t.Codec)
			t.transferVariable(variable)
		}
	}
	stores := slices.DeleteFunc(slices.Clone(donor.stores), func(st *store) bool { return !slices.Contains(heir.Stores, b.stores[st.ID]) })
	for _, st := range stores {
		item{storeItem, b.stores[st.ID].ID}.write(t.Codec)
		st.transfer(t)
	}
	for _, s := range donor.statements {
		if next := b.statements[s.Rank]; next != nil && next.Unit == heir {
			item{statementItem, next.Rank}.write(t.Codec)
			t.statement(s)
		}
	}
	for _, st := range stores {
		if st.IsTable() {
			item{aggregatesItem, b.stores[st.ID].ID}.write(t.Codec)
			st.transferAggregates(t, b.statements)
			b.writeOrder(t, st, heir)
		}
	}
}

func (b *Bequest) writeOrder(t *transfer, st *store, heir *ir.Unit) {
	next := b.stores[st.ID]
	order := tableOrder{slots: keyColumns(st.unit.Unit, st.Store)}
	if order.slots != nil && !slices.Equal(order.slots, keyColumns(heir, next)) {
		item{orderItem, next.ID}.write(t.Codec)
		order.transfer(t.Codec)
	}
}

func (t *transfer) statement(s *statement) {
	t.check(t.Flag(s.keys != nil) == (s.keys != nil))
	switch {
	case s.keys != nil:
		t.keys(s.keys)
	case s.Unit.Shares && s.levels == nil: // if it has a split, all that it keeps is in tables
		t.unsieved(func() { s.transferPartition(t, t.unit.top(s), 0) })
	default:
		s.transferPartition(t, t.unit.top(s), 0)
	}
}
