package engine

import (
	"slices"
	"unsafe"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// rowSet holds rows in the order of their arrival, with the indexes that its readers have asked for.
//
// Its members are the rows themselves. Only the rows of a named window, which many sets may have, each get a stand-in.
type rowSet struct {
	layout  *arena.Layout
	shelf   *rows.Shelf
	members *arena.Layout
	order   arena.Part[arena.List]
	links   arena.Linkage
	indexes []*rowIndex
	// feeder is the stream whose rows it has, unless it is a store's.
	feeder *stream
	// scanners counts what can tell the order of a table's rows. Keeping that costs two visits to other rows.
	scanners int

	standIns *arena.Family // by row
	standsIn arena.Part[row]
	name     [4]byte
}

type rowIndex struct {
	exprs   []*ir.Expr
	key     keyFunc
	buckets *arena.Family
	bucket  arena.Part[arena.List]
	// Of a member:
	links arena.Linkage
	home  arena.Part[ref]
}

// rowsOfStream returns a set for the rows of a stream, in each partition.
func (c *compiler) rowsOfStream(source *stream) *rowSet {
	s := newRowSet(c.statement.leaf, source.shelf, source.store != nil)
	s.feeder = source
	source.packs = true
	return s
}

func newRowSet(l *arena.Layout, shelf *rows.Shelf, shared bool) *rowSet {
	s := &rowSet{layout: l, shelf: shelf, members: &shelf.Layout, order: arena.Reserve[arena.List](l)}
	if shared {
		s.standIns = arena.NewFamily(l, 0)
		s.members = s.standIns.Layout
		s.standsIn = arena.Reserve[row](s.members)
	}
	s.links = arena.ReserveLinks(s.members)
	return s
}

// probe finds the rows of a set that can meet a condition, through an index if the condition allows.
type probe struct {
	set    *rowSet
	wanted *seeker   // nil scans
	index  *rowIndex // nil scans, if the statement's key implies all equalities
	table  *store    // instead of an index, if they name its key
	of     *store    // that has the set, if one does
	// writes is set if the rows that it finds may be changed. needsOne is set if it only asks whether there is any.
	writes, needsOne bool
	// settled are the equalities that hold for all that it finds.
	settled []ir.Equality
}

// noteUse comes once it is certain that a rule searches by the probe.
func (c *compiler) noteUse(x *probe) {
	if x.table == nil && !x.needsOne {
		c.noteScan(x.of)
	}
}

// rest returns what remains to be tested of a condition on a stream's rows, once the probe has found them.
func (x *probe) rest(where *ir.Expr, stream int) *ir.Expr {
	isSettled := func(condition *ir.Expr) bool {
		own := equalities(stream, []*ir.Expr{condition}, anything)
		return own != nil && keyDecides(own[0]) && slices.ContainsFunc(x.settled, func(eq ir.Equality) bool {
			return eq.NullSafe == own[0].NullSafe && ir.Same(eq.Own, own[0].Own) && ir.Same(eq.Other, own[0].Other)
		})
	}
	return ir.And(slices.DeleteFunc(slices.Clone(where.Conjuncts()), isSettled)...)
}

// keyDecides reports whether equal keys prove an equality, and testing it could show nothing more.
func keyDecides(eq ir.Equality) bool {
	own, other := eq.Own.Type.Kind, eq.Other.Type.Kind
	isExact := own == event.KindString && other == event.KindString || own.Integral() && other.Integral()
	return isExact && eq.Own.Op == ir.OpField && eq.Other.Op == ir.OpField && !eq.Other.Changeable() && !eq.Other.HasOp(ir.OpCall, ir.OpMod)
}

func (x *probe) isKeyed() bool { return x.wanted != nil }

// equalities returns those conditions that can find a stream's rows, because their other side is known.
func equalities(stream int, conditions []*ir.Expr, known func(*ir.Expr) bool) (found []ir.Equality) {
	for _, condition := range conditions {
		if eq, ok := condition.AsEquality(stream); ok && known(eq.Other) {
			eq.Own = eq.Own.Of(ir.StreamRef(0, nil))
			found = append(found, eq)
		}
	}
	return found
}

func anything(*ir.Expr) bool { return true }

// probe plans the search of a set, which is that of a store unless st is nil.
func (c *compiler) probe(set *rowSet, st *store, wanted []ir.Equality) *probe {
	p := &probe{set: set}
	if st != nil && set == st.rows {
		p.of = st
	}
	if wanted == nil {
		return p
	}
	if byKey := p.of.byPrimaryKey(wanted); byKey != nil {
		_, p.wanted = c.seeker(byKey)
		p.table = st
		p.settled = byKey
		family, _ := st.byKey()
		c.expect(c.firstStream(), family, st, otherSides(byKey), p.wanted.isText)
		return p
	}
	own, seeker := c.seeker(wanted)
	i := slices.IndexFunc(set.indexes, func(other *rowIndex) bool { return slices.EqualFunc(own, other.exprs, ir.Same) })
	switch {
	case own == nil:
	case i >= 0:
		p.index = set.indexes[i]
	case c.statement.capture != nil:
		return p // a query that runs once adds no index
	default:
		p.index = c.addIndex(set, own)
	}
	p.wanted = seeker
	p.settled = wanted
	if p.index != nil {
		c.expect(c.firstStream(), p.index.buckets, st, otherSides(wanted), seeker.isText)
	}
	return p
}

func otherSides(equalities []ir.Equality) (others []*ir.Expr) {
	for _, eq := range equalities {
		others = append(others, eq.Other)
	}
	return others
}

func (c *compiler) addIndex(set *rowSet, own []*ir.Expr) *rowIndex {
	x := &rowIndex{exprs: own, key: c.key(own), buckets: arena.NewFamily(set.layout, 0)}
	x.bucket = arena.Reserve[arena.List](x.buckets.Layout)
	x.links = arena.ReserveLinks(set.members)
	x.home = arena.Reserve[ref](set.members)
	set.members.Leads(int(x.home), x.buckets.Layout)
	x.buckets.Layout.Leads(int(x.bucket)+int(unsafe.Offsetof(arena.List{}.Last)), set.members)
	c.expect(set.feeder, x.buckets, nil, own, isTextKey(own))
	set.indexes = append(set.indexes, x)
	return x
}

func (s *rowSet) nameOf(r row) string {
	s.name = [4]byte{byte(r), byte(r >> 8), byte(r >> 16), byte(r >> 24)}
	return event.View(s.name[:])
}

func (s *rowSet) rowOf(u *unit, member ref) row {
	if s.standIns == nil {
		return row(member)
	}
	return *s.standsIn.Of(&u.Arena, member)
}

func (s *rowSet) len(p place) int { return int(s.order.In(p.at).Len) }

func (s *rowSet) add(p place, r row) {
	member := ref(p.Hold(r))
	if s.standIns != nil {
		standIn, _ := s.standIns.Ensure(&p.Arena, p.at, s.nameOf(r))
		*s.standsIn.In(standIn) = r
		member = standIn.Ref
	}
	s.links.Push(&p.Arena, s.order.In(p.at), member)
	for _, x := range s.indexes {
		bucket, _ := x.buckets.Ensure(&p.Arena, p.at, x.key(p.over(r)))
		x.links.Push(&p.Arena, x.bucket.In(bucket), member)
		*x.home.Of(&p.Arena, member) = bucket.Ref
	}
}

func (s *rowSet) remove(p place, r row) {
	member := ref(r)
	if s.standIns != nil {
		standIn := s.standIns.Find(&p.Arena, p.at, s.nameOf(r))
		if !standIn.Exists() {
			return
		}
		s.standIns.Remove(&p.Arena, standIn)
		member = standIn.Ref
	}
	s.links.Remove(&p.Arena, s.order.In(p.at), member)
	for _, x := range s.indexes {
		bucket := p.At(*x.home.Of(&p.Arena, member))
		list := x.bucket.In(bucket)
		x.links.Remove(&p.Arena, list, member)
		if list.Len == 0 {
			x.buckets.Remove(&p.Arena, bucket)
		}
	}
	p.Drop(r)
}

// update puts a row of a table in the place of an old one, which may be the same if there are scanners. To the rules it is the newest.
func (s *rowSet) update(p place, old, r row) {
	if s.scanners > 0 {
		s.remove(p, old)
		s.add(p, r)
		return
	}
	s.links.Replace(&p.Arena, s.order.In(p.at), ref(old), ref(p.Hold(r)))
	p.Drop(old)
}

func (s *rowSet) consume(p place, in, out []row) {
	for _, r := range in {
		s.add(p, r)
	}
	for _, r := range out {
		s.remove(p, r)
	}
}

func (s *rowSet) free(p place) {
	for s.len(p) > 0 {
		s.remove(p, s.rowOf(p.unit, s.order.In(p.at).First))
	}
}

// candidates are rows that the caller must still test. They are valid until the set changes.
type candidates struct {
	set   *rowSet
	next  ref
	links arena.Linkage
	alone bool
}

// take returns the next, or None.
func (c *candidates) take(u *unit) row {
	member := c.next
	switch {
	case member == 0:
		return rows.None
	case c.alone:
		c.next = 0
	default:
		c.next = c.links.Next(&u.Arena, member)
	}
	return c.set.rowOf(u, member)
}

func (c candidates) appendTo(u *unit, all []row) []row {
	for r := c.take(u); r != rows.None; r = c.take(u) {
		all = append(all, r)
	}
	return all
}

func (s *rowSet) all(p place) candidates {
	return candidates{set: s, next: s.order.In(p.at).First, links: s.links}
}

func (s *rowSet) appendAll(p place, all []row) []row { return s.all(p).appendTo(p.unit, all) }

// find takes the place of the set, and the frame of the condition.
func (x *probe) find(p place, f *frame) candidates {
	isCold := x.of != nil && x.of.state(p.unit).cold != nil
	switch {
	case !isCold || x.table != nil:
	case x.needsOne:
		x.of.thawAny(p.unit)
	default:
		x.of.thawAll(p.unit)
		isCold = false
	}
	if x.wanted == nil || x.set.len(p) == 0 && !isCold {
		return x.set.all(p)
	}
	key, possible := x.wanted.seek(f)
	switch {
	case !possible:
		return candidates{}
	case x.table != nil:
		if isCold && x.writes {
			x.table.thaw(p.unit, key)
		}
		return candidates{set: x.set, next: ref(x.table.rowWith(p.unit, key)), alone: true}
	case x.index == nil:
		return x.set.all(p)
	}
	bucket := x.index.buckets.Find(&p.Arena, p.at, key)
	if !bucket.Exists() {
		return candidates{}
	}
	return candidates{set: x.set, next: x.index.bucket.In(bucket).First, links: x.index.links}
}

// transfer gives each row that it reads to add, which must add it.
func (s *rowSet) transfer(t *transfer, p place, add func(place, row)) {
	all := s.all(p)
	for range t.Len(s.len(p)) {
		if t.Loading() {
			add(p, t.loadRowOn(s.shelf))
		} else {
			t.saveRow(all.take(p.unit))
		}
	}
}
