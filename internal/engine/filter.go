package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// Within one level of a statement, the waiters of an event are told in this order.
const (
	endPriority = iota
	startPriority
	subqueryPriority
	streamPriority
)

// filter is one filter in a statement. Its condition is split in three, so that an event's cost does not grow with
// what waits for it. Either the outermost partition always waits, or some records do: partitions or partial matches.
type filter struct {
	statement *statement
	source    *ir.Filter
	schema    *event.Schema
	level     int
	priority  int
	place     int // among all the program's filters
	unit      int // the index of the statement's
	// opens is set if its event can begin the state of a key.
	opens bool
	// opensIf, if set, narrows that down.
	opensIf test
	lookups []lookup
	// plain is set if the outermost partition hears all that meets the fixed conditions, and does so at once.
	plain bool
	// rewriter is set if its events are only changed, before the filters are asked.
	rewriter *rewriter
	// fills is set if a key that has heard it cannot be idle.
	fills bool

	fixed    []*ir.Expr // conditions on the event alone, tested once
	passes   test
	inDoubt  bool     // an event that has been sifted may still fail them
	waiters  *waiters // finds those for which the equalities hold
	residual test     // the rest, tested for each of those
	judge    judge

	// hear gives the arriving event to a record that waits.
	hear func(place)
	// locate returns the frame of such a record. If it is nil, the record is a partition.
	locate func(place) *frame
}

// waiters are the records that wait at a filter, in a queue for each key that they want.
type waiters struct {
	queues *arena.Family // in the outermost partition
	queue  arena.Part[arena.List]
	ownKey keyFunc
	wanted *seeker

	links  arena.Linkage
	waiter arena.Part[waiter]
}

type waiter struct {
	serial uint64 // zero unless it waits
	queue  ref
}

// filter compiles one at which the outermost partition always waits.
func (c *compiler) filter(source *ir.Filter, level, priority int) *filter {
	f, equalities, rest := c.splitFilter(source, level, priority)
	for _, eq := range equalities {
		if !c.statement.Implies(eq.Equality) {
			rest = append(rest, eq.condition)
		}
	}
	f.residual = c.onEvent().Test(ir.And(rest...))
	c.traceFilter(f, rest)
	return f
}

// awaitedFilter compiles one at which the records of a layout can wait.
func (c *compiler) awaitedFilter(source *ir.Filter, level, priority int, l *arena.Layout) *filter {
	f, keyed, rest := c.splitFilter(source, level, priority)
	var equalities []ir.Equality
	for _, eq := range keyed {
		equalities = append(equalities, eq.Equality)
	}
	own, wanted := c.seeker(equalities)
	w := &waiters{ownKey: c.onEvent().key(own), wanted: wanted, waiter: arena.Reserve[waiter](l), links: arena.ReserveLinks(l)}
	isScoped := source.Window != nil && source.Window.Context != nil
	if isScoped {
		c.waitInScope(w, own)
	}
	if own == nil && !isScoped {
		w.queues = arena.NewSingle(c.statement.top)
	} else {
		w.queues = arena.NewFamily(c.statement.top, 0)
	}
	w.queue = arena.Reserve[arena.List](w.queues.Layout)
	if l != w.queues.Layout {
		w.queues.Layout.LeadsOn(int(w.queue), l)
	}
	f.waiters = w
	f.residual = c.onEvent().Test(ir.And(rest...))
	c.traceFilter(f, rest)
	return f
}

type keyCondition struct {
	ir.Equality
	condition *ir.Expr
}

func (c *compiler) splitFilter(source *ir.Filter, level, priority int) (f *filter, equalities []keyCondition, rest []*ir.Expr) {
	f = &filter{statement: c.statement, source: source, schema: source.Schema, level: level, priority: priority}
	for _, condition := range source.Where.Conjuncts() {
		eq, isEquality := condition.AsEquality(0)
		switch {
		case condition.OfEventAlone(0):
			f.fixed = append(f.fixed, condition)
		case isEquality && !eq.Other.Changeable():
			equalities = append(equalities, keyCondition{eq, condition})
		default:
			rest = append(rest, condition)
		}
	}
	f.passes = c.onEvent().Test(ir.And(f.fixed...))
	c.statement.filters = append(c.statement.filters, f)
	return f, equalities, rest
}

// phase orders the filters of a context: at each level those that end partitions come before the rest.
func (f *filter) phase() int { return 2*f.level + min(f.priority, startPriority) }

func (f *filter) frameOf(owner place) *frame {
	if f.locate != nil {
		return f.locate(owner)
	}
	return owner.over(rows.None)
}

// wait subscribes a record, unless it asks for a key that no event can have.
func (f *filter) wait(owner place) {
	if f.waiters != nil {
		f.enqueue(owner, owner.engine.nextSerial())
	}
}

func (f *filter) enqueue(owner place, serial uint64) {
	w := f.waiters
	var key string
	if len(w.wanted.parts) > 0 {
		var possible bool
		if key, possible = w.wanted.seek(f.frameOf(owner)); !possible {
			return
		}
	}
	queue, _ := w.queues.Ensure(&owner.Arena, owner.top(f.statement).at, key)
	w.links.Push(&owner.Arena, w.queue.In(queue), owner.at.Ref)
	*w.waiter.In(owner.at) = waiter{serial, queue.Ref}
}

// cancel does nothing for a nil filter, or a record that does not wait.
func (f *filter) cancel(owner place) {
	if f == nil || f.waiters == nil {
		return
	}
	w := f.waiters
	own := w.waiter.In(owner.at)
	if own.serial == 0 {
		return
	}
	queue := owner.At(own.queue)
	list := w.queue.In(queue)
	w.links.Remove(&owner.Arena, list, owner.at.Ref)
	if list.Len == 0 {
		w.queues.Remove(&owner.Arena, queue)
	}
	*own = waiter{}
}

// transfer stores only since when a record waits. The key follows from its tags and its partition.
func (f *filter) transfer(t *transfer, owner place) {
	var serial uint64
	isAwaited := f != nil && f.waiters != nil
	if isAwaited {
		serial = f.waiters.waiter.In(owner.at).serial
	}
	earlier := serial
	event.Int(t.Codec, &serial)
	switch {
	case !t.Loading() || !isAwaited || serial == 0:
	case earlier != 0: // in a merge, what began the matches of all parts stays older than each of them
		f.waiters.waiter.In(owner.at).serial = min(earlier, serial)
	default:
		f.enqueue(owner, serial)
	}
}

// heard is a record that the arriving event has reached. The serial tells if it has stopped waiting since.
type heard struct {
	filter *filter
	owner  ref
	serial uint64
}

// collect appends the records that want an event which has met the fixed conditions.
func (f *filter) collect(top place, found []heard) []heard {
	w := f.waiters
	if w == nil {
		if f.hear != nil && f.wants(top) {
			found = append(found, heard{f, top.at.Ref, 0})
		}
		return found
	}
	var key string
	if !w.queues.Single() {
		key = w.ownKey(top.onEvent())
	}
	queue := w.queues.Find(&top.Arena, top.at, key)
	if !queue.Exists() {
		return found
	}
	for next := w.queue.In(queue).First; next != 0; next = w.links.Next(&top.Arena, next) {
		owner := top.placeOf(next)
		if f.wants(owner) {
			found = append(found, heard{f, next, w.waiter.In(owner.at).serial})
		}
	}
	return found
}

func (f *filter) wants(owner place) bool {
	inContext := f.statement.levels != nil
	if f.residual == nil && !inContext {
		return true
	}
	frame := f.frameOf(owner)
	if inContext && partitionPart.Of(&owner.Arena, frame.part).deafIn == owner.step.id {
		return false
	}
	frame.rows[0] = rows.Arriving
	return f.residual.Passes(frame)
}

// tell gives the arriving event to all that waits for it at some filters.
func (u *unit) tell(top place, filters []*filter) {
	found := u.step.heard[:0]
	for _, f := range filters {
		found = f.collect(top, found)
	}
	if cap(found) > cap(u.step.heard) {
		u.step.heard = found
	}
	u.notify(found)
}

// notify goes by priority, and then takes the oldest first.
func (u *unit) notify(waiting []heard) {
	if len(waiting) > 1 {
		slices.SortStableFunc(waiting, func(a, b heard) int {
			return cmp.Or(cmp.Compare(a.filter.priority, b.filter.priority), cmp.Compare(a.serial, b.serial))
		})
	}
	for _, h := range waiting {
		owner := u.placeOf(h.owner)
		stillWaits := h.serial == 0 || h.filter.waiters.waiter.In(owner.at).serial == h.serial
		if stillWaits && u.engine.err == nil {
			h.filter.hear(owner)
		}
	}
}
