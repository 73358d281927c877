package engine

import (
	"strings"

	"insitu/internal/event"
	"insitu/internal/ir"
)

// Within one level of a statement, the waiters of an event are told in this order.
const (
	endPriority = iota
	startPriority
	subqueryPriority
	streamPriority
)

// filterPlan is one filter in a statement, and all that waits at it: streams
// of context partitions, or partial matches. Its condition is split in three,
// so that an event's cost does not grow with the number of waiters.
type filterPlan struct {
	statement *statement
	schema    *event.Schema
	level     int
	priority  int

	fixed    []*ir.Expr // conditions on the event alone, tested once
	passes   test
	ownKey   keyFunc // equalities with what a waiter knows, as a hash key
	wanted   seeker
	residual test // the rest, tested for each waiter with that key

	byKey   map[string]*waiter
	unkeyed *waiter
	frame   frame
	place   int // among all the engine's filters
}

// waiter is a subscription to a filter. Those of one key form a ring, oldest first.
type waiter struct {
	filter     *filterPlan
	owner      interface{ hear(*event.Event) }
	part       *partition
	tags       []event.Value
	key        string
	serial     uint64 // 0 unless it waits
	prev, next *waiter
}

func (c *compiler) filter(filter *ir.Filter, level, priority int) *filterPlan {
	plan := &filterPlan{statement: c.statement, schema: filter.Schema, level: level, priority: priority}
	var equalities []ir.Equality
	var rest []*ir.Expr
	for _, condition := range filter.Where.Conjuncts() {
		if condition.OfEventAlone(0) {
			plan.fixed = append(plan.fixed, condition)
		} else if eq, ok := condition.AsEquality(0); ok && !eq.Other.Changeable() {
			equalities = append(equalities, eq)
		} else {
			rest = append(rest, condition)
		}
	}
	plan.passes, plan.residual = c.test(ir.And(plan.fixed...)), c.test(ir.And(rest...))
	if equalities != nil {
		own, wanted := c.seeker(equalities)
		plan.ownKey, plan.wanted, plan.byKey = c.key(own), wanted, map[string]*waiter{}
	}
	c.statement.filters = append(c.statement.filters, plan)
	return plan
}

// phase orders the filters of a context: at each level those that end partitions come before the rest.
func (p *filterPlan) phase() int { return 2*p.level + min(p.priority, startPriority) }

// collect appends the waiters that want an event which has passed the fixed conditions.
func (p *filterPlan) collect(ev *event.Event, found []heard) []heard {
	f, first := p.frame.over(ev), p.unkeyed
	if p.ownKey != nil {
		first = p.byKey[p.ownKey(f)]
	}
	step := p.statement.engine.step.id
	for w := first; w != nil; w = w.next {
		if f.part, f.tags = w.part, w.tags; w.part.deafIn != step && p.residual.passes(f) {
			found = append(found, heard{w, w.serial})
		}
		if w.next == first {
			break
		}
	}
	return found
}

// wait subscribes the waiter, unless it asks for a key that no event can have.
func (w *waiter) wait() {
	if p := w.filter; p.ownKey != nil {
		p.frame.part, p.frame.tags = w.part, w.tags
		key, possible := p.wanted.seek(&p.frame)
		if !possible {
			return
		}
		w.key = key
	}
	w.serial = w.filter.statement.engine.nextSerial()
	w.link()
}

func (w *waiter) link() {
	p := w.filter
	first := p.unkeyed
	if p.ownKey != nil {
		first = p.byKey[w.key]
	}
	if first != nil {
		w.key, w.prev, w.next = first.key, first.prev, first
		w.prev.next, first.prev = w, w
		return
	}
	w.key, w.prev, w.next = strings.Clone(w.key), w, w
	p.setFirst(w.key, w)
}

func (p *filterPlan) setFirst(key string, w *waiter) {
	switch {
	case p.ownKey == nil:
		p.unkeyed = w
	case w == nil:
		delete(p.byKey, key)
	default:
		p.byKey[key] = w
	}
}

func (w *waiter) cancel() {
	if w.serial == 0 {
		return
	}
	switch p := w.filter; {
	case w.next == w:
		p.setFirst(w.key, nil)
	case p.unkeyed == w || p.ownKey != nil && p.byKey[w.key] == w:
		p.setFirst(w.key, w.next)
	}
	w.prev.next, w.next.prev = w.next, w.prev
	w.serial, w.prev, w.next = 0, nil, nil
}

func (w *waiter) transfer(c *event.Codec) {
	if event.Int(c, &w.serial); w.serial == 0 {
		return
	}
	if c.String(&w.key); c.Loading() {
		w.link()
	}
}
