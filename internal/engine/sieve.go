package engine

import (
	"iter"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// A Sieve picks the keys, of one of a unit's ir.Splits, whose state goes into a parcel. It is the reverse of a merge.
type Sieve struct {
	Split *ir.Split
	// Keeps takes a key as event.AppendKey gives it. It may be asked about one many times.
	Keeps func(key []byte) bool
}

// EachKey visits every key of a split that has state here, at least once.
func (e *Engine) EachKey(source *ir.Unit, split *ir.Split, visit func(key []byte)) {
	t := newTransfer(event.NewEncoder(nil), e.unitOf(source))
	t.sieve = newSieve(&Sieve{split, func(key []byte) bool {
		visit(key)
		return false
	}})
	for _, variable := range source.Variables {
		t.transferVariable(variable)
	}
	for _, st := range t.unit.plan.stores {
		st.transfer(t)
	}
	for _, s := range t.unit.plan.statements {
		t.statement(s)
	}
}

// A sieve that is nil keeps everything.
type sieve struct {
	*Sieve
	meters  map[*ir.Expr]func(*event.Event) []event.Value
	columns map[*store]*ir.Expr
	// For a split that was asked for, coarse gives the key of an event that has nothing but the value which it is made from.
	coarse *ir.Expr
	lone   event.Event
	key    []byte
}

func newSieve(source *Sieve) *sieve {
	if source == nil {
		return nil
	}
	s := &sieve{Sieve: source, meters: map[*ir.Expr]func(*event.Event) []event.Value{}, columns: map[*store]*ir.Expr{}}
	if source.Split.IsAsked() {
		s.lone.Schema, s.coarse = source.Split.KeyOfValue()
		s.lone.Fields = make([]event.Value, 1)
	}
	return s
}

func (s *sieve) keepsEvent(key *ir.Expr, ev *event.Event) bool {
	if s.meters[key] == nil {
		s.meters[key] = NewMeter([]*ir.Expr{key})
	}
	s.key = event.AppendKey(s.key[:0], s.meters[key](ev)[0])
	return s.Keeps(s.key)
}

// keepsMember takes the key of a family, of which the split's is a part.
func (s *sieve) keepsMember(key string, isText bool) bool {
	switch {
	case s == nil:
		return true
	case !isText:
		key = event.KeyAt(key, s.Split.Part)
	case key == nullText:
		key = string(event.AppendKey(nil, event.Null))
	case len(key) > 0 && key[0] == nullText[0]:
		key = key[len(nullText):]
	default:
		s.key = event.AppendKey(s.key[:0], event.String(key))
		key = event.View(s.key)
	}
	if s.coarse == nil {
		return s.Keeps(event.Bytes(key))
	}
	s.lone.Fields[0], _ = event.CutKey(key)
	return s.keepsEvent(s.coarse, &s.lone)
}

// members returns those of a family that are kept.
func (s *sieve) members(f *arena.Family, parent place, isText bool) iter.Seq[record] {
	return func(yield func(record) bool) {
		for member := range f.All(&parent.Arena, parent.at) {
			if s.keepsMember(f.Key(member), isText) && !yield(member) {
				return
			}
		}
	}
}

// tableRows returns those that are kept, in their order.
func (s *sieve) tableRows(u *unit, table *store) []row {
	all := table.rows.appendAll(table.root(u), nil)
	if s == nil {
		return all
	}
	return slices.DeleteFunc(all, func(r row) bool { return !s.keepsRow(table, u.Borrow(r)) })
}

func (s *sieve) keepsRow(table *store, ev *event.Event) bool {
	if s == nil {
		return true
	}
	if s.columns[table] == nil {
		s.columns[table] = s.Split.KeyOfRow(table.Store)
	}
	return s.keepsEvent(s.columns[table], ev)
}

// windowRows returns the rows of a grouping selector's window that are kept. One that the where clause has rejected is of no use.
func (s *sieve) windowRows(sel *selector, p place) []row {
	all := sel.statement.streams[0].contents(p)
	if s == nil {
		return all
	}
	isText := sel.grouping.isText
	return slices.DeleteFunc(slices.Clone(all), func(r row) bool {
		switch verdict := *sel.verdicts.of(p.unit, r); verdict {
		case rejected:
			return true
		case undecided:
			return !s.keepsMember(sel.grouping.key(sel.at(p, []row{r}, false)), isText)
		default:
			return !s.keepsMember(sel.grouping.groups.Key(p.At(verdict)), isText)
		}
	})
}

// keepsAttempt takes a later step of the sequence that a pattern is. That has the event of the first, and so its key.
func (s *sieve) keepsAttempt(step attempt) bool {
	if s == nil {
		return true
	}
	first := step.p.tag(step.tags(), step.node.parent.Children[0].Children[0].Tag)
	ev := step.p.Borrow(first)
	return s.keepsEvent(s.Split.Keys[ev.Schema], ev)
}

// unsieved writes something whole, since it is all of one key.
func (t *transfer) unsieved(write func()) {
	sieve := t.sieve
	t.sieve = nil
	write()
	t.sieve = sieve
}

// sievedFamily is family for one whose keys hold that of the split.
func (t *transfer) sievedFamily(f *arena.Family, parent place, isText bool, contents func(member place)) {
	if t.sieve == nil {
		t.family(f, parent, contents)
		return
	}
	kept := slices.Collect(t.sieve.members(f, parent, isText))
	t.Len(len(kept))
	for _, member := range kept {
		t.Borrowed(new(f.Key(member)))
		contents(place{parent.unit, member})
	}
}

func (t *transfer) saveRows(all []row) {
	t.Len(len(all))
	for _, r := range all {
		t.saveRow(r)
	}
}
