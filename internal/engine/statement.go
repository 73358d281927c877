package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// statement is a statement, compiled.
//
// Its state is a tree of records. The root has a record for each key, if the statement is split by key. Below that
// come the partitions of each level of its context. The last of these records is a leaf, which has the state of the body.
type statement struct {
	*ir.Statement
	unit  *unitPlan
	index int // in its unit

	root, top, leaf *arena.Layout
	keys            *keySplit // nil if it is not split
	sharding        *sharding
	levels          []*level

	filters    []*filter // by phase
	streams    []*stream
	subqueries []*subquery
	join       *join
	selector   *selector
	trigger    *trigger
	agent      *agent
	rewriter   *rewriter
	tenant     *tenant
	// operators are those of the body that have state, in the order in which they start and are stored.
	operators []operator
	// starters are the streams whose state at their start is more than zeros.
	starters []*stream

	timerSites   []*timerSite
	timedBatches []*batchWindow
	// testsEarly is set if its filters may read what an earlier statement changes in the same step.
	testsEarly bool
	// These are NeedsWholeBatches and IsLookup, worked out once.
	wholeBatches, isLookup bool
	capture                *capture // of a fire-and-forget query
}

// An operator keeps state in a place.
type operator interface {
	// free gives back all that it has. It causes no rows, and leaves its parts as zeros.
	free(place)
	// idle reports whether the operator would behave the same if it started anew.
	idle(place) bool
	transfer(*transfer, place)
}

func (u *unitPlan) newStatement(source *ir.Statement) *statement {
	u.widest = max(u.widest, tupleWidth(source))
	return &statement{Statement: source, unit: u, index: len(u.statements), root: arena.MemberLayout()}
}

func (s *statement) compile() {
	c := newCompiler(s)
	s.top = s.root
	if s.Keys != nil {
		s.keys = c.keySplit()
		s.top = s.keys.family.Layout
	}
	s.leaf = s.top
	if s.Context != nil && !s.ContextIsKey() {
		c.context()
	}
	s.isLookup = s.Unit != nil && s.Unit.Shares && s.IsLookup()
	s.wholeBatches = s.NeedsWholeBatches()
	s.tenant = c.tenant()
	c.body()
	if s.tenant != nil {
		s.operators = append(s.operators, s.tenant)
	}
	for _, stream := range s.allStreams() {
		stream.connect()
		if !stream.startsAsZeros() {
			s.starters = append(s.starters, stream)
		}
	}
	if s.keys != nil {
		s.keys.finish(c)
	}
	if s.Drops && !s.Rewrites {
		s.dropWhatIsHeard()
	}
	c.keepWhatIsUnpacked()
	slices.SortStableFunc(s.filters, func(a, b *filter) int { return cmp.Compare(a.phase(), b.phase()) })
	hasResidual := slices.ContainsFunc(s.filters, func(f *filter) bool { return f.residual != nil })
	s.testsEarly = s.unit.Shares && s.Context == nil && s.Agent == nil && hasResidual
	for _, f := range s.filters {
		f.plain = f.waiters == nil && f.residual == nil && f.hear != nil && !s.testsEarly
	}
}

func (c *compiler) body() {
	s := c.statement
	if s.Agent != nil {
		s.operators = append(s.operators, c.agent(s.Agent))
		return
	}
	s.subqueries = make([]*subquery, len(s.Subqueries))
	for _, source := range s.Subqueries {
		s.operators = append(s.operators, c.subquery(source))
	}
	if s.Rewrites {
		s.rewriter = c.rewriter()
		return
	}
	for i, source := range s.Streams {
		// A store that is only looked into needs no subscription.
		lookedInto := s.capture != nil || i > 0 && (s.Triggered || s.Select == nil)
		mirrors := !lookedInto && s.mirrorsStore(i)
		passive := source.Store != nil && (source.Store.IsTable() || lookedInto || mirrors && !s.meetsWriter(s.Streams[1-i]))
		stream := c.stream(source, streamPriority, passive)
		stream.mirrors = mirrors
		stream.planBatch()
		s.streams = append(s.streams, stream)
		s.operators = append(s.operators, stream)
	}
	c.streams = s.streams
	if s.Select == nil {
		s.trigger = c.trigger()
		s.streams[0].sink = s.trigger
		return
	}
	s.selector = c.selector()
	if len(s.streams) == 1 {
		s.streams[0].sink = s.selector
		if s.Streams[0].Disjoint {
			s.streams[0].keepAll(c)
			s.streams[0].disjoint = c.disjoint(s.selector)
			s.streams[0].sink = s.streams[0].disjoint
		}
		if s.streams[0].passive {
			c.noteScan(s.streams[0].store)
		}
	} else {
		s.join = c.join()
		s.operators = append(s.operators, s.join)
	}
	s.operators = append(s.operators, s.selector)
}

// startPartition starts the partition that so many context levels lie above.
func (s *statement) startPartition(p place, depth int) {
	if depth < len(s.levels) {
		s.levels[depth].start(p)
		return
	}
	if s.agent != nil {
		s.agent.start(p)
	}
	if s.tenant != nil {
		s.tenant.start(p)
	}
	if limiter := s.limiter(); limiter != nil {
		limiter.start(p) // before a stream can give rows
	}
	for _, stream := range s.starters {
		stream.start(p)
	}
}

// freePartition is operator.free for a partition and all below it.
func (s *statement) freePartition(p place, depth int) {
	if depth < len(s.levels) {
		s.levels[depth].free(p)
		return
	}
	for _, o := range s.operators {
		o.free(p)
	}
}

func (s *statement) transferPartition(t *transfer, p place, depth int) {
	if depth < len(s.levels) {
		s.levels[depth].transfer(t, p)
		return
	}
	for _, o := range s.operators {
		o.transfer(t, p)
	}
}

// idle reports whether an outermost partition is as if it had just started.
func (s *statement) idle(p place) bool {
	if s.levels != nil {
		return s.levels[0].children.Len(p.at) == 0
	}
	for _, o := range s.operators {
		if !o.idle(p) {
			return false
		}
	}
	return true
}

// tops visits the outermost partitions, oldest first.
func (s *statement) tops(u *unit, visit func(place)) {
	if s.keys == nil {
		visit(u.top(s))
		return
	}
	for _, key := range s.keys.inOrder(u) {
		visit(s.keys.enter(u, u.At(key)))
	}
}

// leaves visits the partitions that have a body, oldest first.
func (s *statement) leaves(u *unit, visit func(place)) {
	s.tops(u, func(top place) { s.leavesBelow(top, 0, visit) })
}

func (s *statement) leavesBelow(p place, depth int, visit func(place)) {
	if depth == len(s.levels) {
		visit(p)
		return
	}
	for child := range s.levels[depth].children.All(&p.Arena, p.at) {
		s.leavesBelow(place{p.unit, child}, depth+1, visit)
	}
}

// allStreams returns those of the subqueries, and then the statement's own.
func (s *statement) allStreams() (all []*stream) {
	for _, source := range s.Subqueries {
		all = append(all, s.subqueries[source.ID].stream)
	}
	return append(all, s.streams...)
}

func (s *statement) limiter() *limiter {
	if s.selector == nil {
		return nil
	}
	return s.selector.limiter
}

// shelves returns those of a tuple's rows.
func (s *statement) shelves() (all []*rows.Shelf) {
	for _, stream := range s.streams {
		all = append(all, stream.shelf)
	}
	if tupleWidth(s.Statement) > len(all) {
		all = append(all, s.unit.catalog.Plain)
	}
	return all
}

// contents returns the rows of the from clause as they stand, before the where clause.
func (s *statement) contents(p place) tuples {
	if s.join != nil {
		return s.join.contents(p)
	}
	return tuples{s.streams[0].contents(p), 1}
}

// turn is the statement's place in a step.
func (s *statement) turn(in *step) int {
	if in.class == noTimer {
		return s.Rank
	}
	return s.TimerRank
}

// isHeard reports whether anything takes the statement's own rows.
func (s *statement) isHeard(e *Engine) bool {
	return s.Published || s.Select != nil && s.Select.Into != nil || e.options.Listen != nil || s.capture != nil
}
