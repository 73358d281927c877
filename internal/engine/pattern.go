package engine

import (
	"unsafe"

	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// pattern is a tree of operators. While it runs, it is a tree of attempts at them.
//
// Most operands are tried once by each attempt at their operator, with the same tags. Their state lies in the record
// of that attempt. Only an operand that can be tried again, or with other tags, begins a record. So a partial match
// is one record, however many operators it is waiting in.
type pattern struct {
	patternOptions
	statement *statement
	root      *patternNode
	nodes     []*patternNode
	width     int // how many tags it has
	// startsActive is set unless a new attempt only waits for events.
	startsActive bool

	depth   int // of attempts that are starting inside each other
	scratch []row
}

type patternOptions struct {
	level, priority int
	class           timerClass
	matched         func(partition place, tags row, t trail)
}

type patternNode struct {
	*ir.PatternNode
	pattern  *pattern
	parent   *patternNode
	operand  int // which child of its parent it is
	number   int32
	children []*patternNode
	// inPlace are the children whose state lies in the same record.
	inPlace []*patternNode

	// Where its state lies. own is set if it begins a record.
	own     bool
	layout  *arena.Layout
	head    arena.Part[attemptHead]
	state   arena.Part[attemptState]
	spawned *arena.Part[arena.List] // the children that have records; nil if there can be none
	memory  *arena.Part[attemptMemory]
	waiting []arena.Part[int64] // followed-by with limits: the attempts at each step
	seen    *arena.Family       // every-distinct
	seenAt  arena.Part[int64]
	timer   *timer
	filter  *filter

	period, low, high, cond eval
	args, limits            []eval
	calendar                calendar
	contained               eval
	schedule                *schedule
	key                     keyFunc
	repeats                 []rowsEval // fork: the events so far of each operand that repeats
	// recurring timers are restarted by timers alone.
	recurring bool
}

// attemptHead is what the attempts in one record share.
type attemptHead struct {
	parent, part ref
	tags         row // known when it started
	node         int32
}

// A record that an operand begins has its links first, and then its head.
const (
	spawnedLinks arena.Linkage           = 0
	spawnedHead  arena.Part[attemptHead] = arena.WordSize
)

type attemptState struct {
	live  bool
	trail trail // of the match that led to it
	// spawning is set while an every starts a child, whose instant verdict it must ignore.
	spawning bool
}

// trail is what a match carries besides its tags.
type trail uint8

const (
	tookEvent trail = 1 << iota // tagged or not
	marked                      // it was open at the cutover
)

// attemptMemory is what an and, an until and the guards that count keep.
type attemptMemory struct {
	count, started int64
	// A single match lies in only, which saves a record.
	matches arena.Vector[operandMatch]
	only    operandMatch
	hasOnly bool
}

type operandMatch struct {
	tags    row
	operand uint16
	trail   trail
}

func (c *compiler) pattern(source *ir.Pattern, l *arena.Layout, options patternOptions) *pattern {
	p := &pattern{patternOptions: options, statement: c.statement, width: len(source.Schema.Fields)}
	p.root = &patternNode{PatternNode: source.Root, layout: l, head: arena.Reserve[attemptHead](l), recurring: options.class == contextTimer}
	p.compile(c, p.root, true)
	return p
}

// compile takes a node that knows its record. atStart is set if it starts with the pattern.
func (p *pattern) compile(c *compiler, n *patternNode, atStart bool) {
	n.pattern = p
	n.number = int32(len(p.nodes))
	p.nodes = append(p.nodes, n)
	n.compileExpressions(c)
	n.reserve(c)
	if atStart && n.filter != nil {
		n.filter.opens = c.statement.levels == nil
	}
	if atStart && (n.timer != nil && !n.timer.silent || n.Kind == ir.PatternNot || n.Kind == ir.PatternGuard) {
		p.startsActive = true
	}
	for i, source := range n.Children {
		child := &patternNode{PatternNode: source, parent: n, operand: i, layout: n.layout, head: n.head}
		restarts := n.Kind == ir.PatternEvery || n.Kind == ir.PatternUntil && i == 0 && len(n.Children) > 1
		isLaterStep := n.Kind == ir.PatternFollowedBy && i > 0
		afterEvent := isLaterStep && n.Children[0].Kind == ir.PatternFilter
		child.recurring = restarts || n.recurring && !afterEvent
		n.adopt(child)
		p.compile(c, child, atStart && !isLaterStep)
	}
}

func (n *patternNode) compileExpressions(c *compiler) {
	n.period = c.Expr(n.Period)
	n.calendar = c.calendar(n.Period)
	n.contained = c.onEvent().contained(n.Contained)
	n.schedule = c.schedule(n.Schedule, n.layout)
	n.low = c.Expr(n.Low)
	n.high = c.Expr(n.High)
	n.cond = c.Expr(n.Cond)
	n.limits = c.Exprs(n.Limits)
	switch {
	case n.Kind == ir.PatternFork:
		for _, arg := range n.Args {
			n.repeats = append(n.repeats, c.rowsOf(arg))
		}
	case n.Kind == ir.PatternEvery && n.Args != nil:
		n.key = c.key(n.Args)
	default:
		n.args = c.Exprs(n.Args)
	}
}

func (n *patternNode) reserve(c *compiler) {
	l, p := n.layout, n.pattern
	n.state = arena.Reserve[attemptState](l)
	switch n.Kind {
	case ir.PatternFilter:
		n.filter = c.awaitedFilter(n.Filter, p.level, p.priority, l)
		n.filter.hear = func(at place) { attempt{n, at}.hear() }
		n.filter.locate = func(at place) *frame { return attempt{n, at}.ownFrame() }
	case ir.PatternInterval, ir.PatternAt, ir.PatternObserver, ir.PatternWithin:
		n.timer = c.timer(l, p.class, func(at place) { attempt{n, at}.fire() })
	}
	if n.Kind == ir.PatternAnd || n.Kind == ir.PatternUntil || n.Kind == ir.PatternGuard || n.High != nil {
		n.memory = new(arena.Reserve[attemptMemory](l))
	}
	for range n.Limits {
		n.waiting = append(n.waiting, arena.Reserve[int64](l))
	}
	if n.key != nil {
		n.seen = arena.NewFamily(l, 1)
		n.seenAt = arena.Reserve[int64](n.seen.Layout)
	}
	if n.key != nil && n.Period != nil && n.Period.Op == ir.OpConst {
		n.timer = c.timer(l, p.class, func(at place) { attempt{n, at}.forgetOldKeys(nil) })
		n.timer.silent = true
	}
}

// adopt decides whether a child's state lies in the node's record.
func (n *patternNode) adopt(child *patternNode) {
	n.children = append(n.children, child)
	switch n.Kind {
	case ir.PatternEvery:
		child.own = child.Kind != ir.PatternFilter && child.Schedule == nil // those go on instead of being started anew
	case ir.PatternFollowedBy:
		child.own = child.operand > 0
	case ir.PatternUntil:
		child.own = child.operand == 0
	case ir.PatternFork:
		child.own = true
	}
	if !child.own {
		n.inPlace = append(n.inPlace, child)
		return
	}
	child.layout = &arena.Layout{}
	arena.ReserveLinks(child.layout)
	child.head = arena.Reserve[attemptHead](child.layout)
	child.layout.Leads(int(child.head)+int(unsafe.Offsetof(attemptHead{}.tags)), arena.Few)
	if n.layout != n.pattern.root.layout {
		child.layout.LeadsOn(int(child.head)+int(unsafe.Offsetof(attemptHead{}.parent)), n.layout)
	}
	if n.spawned == nil {
		n.spawned = new(arena.Reserve[arena.List](n.layout))
	}
}

func (p *pattern) start(partition place) { p.rootIn(partition).start() }

// rootIn returns a new attempt at the whole pattern.
func (p *pattern) rootIn(partition place) attempt {
	*p.root.head.In(partition.at) = attemptHead{part: partition.at.Ref}
	*p.root.state.In(partition.at) = attemptState{live: true}
	return attempt{p.root, partition}
}

func (p *pattern) stop(partition place) { attempt{p.root, partition}.stop() }

func (p *pattern) fresh(partition place) bool {
	root := attempt{p.root, partition}
	return root.isLive() && root.fresh()
}

func (p *pattern) transfer(t *transfer, partition place) {
	root := attempt{p.root, partition}
	if !t.Flag(root.isLive()) {
		return
	}
	if t.Loading() {
		p.rootIn(partition)
	}
	root.transfer(t)
}

// copyOf returns some tags as a slice that may be changed, until the next call.
func (p *pattern) copyOf(u *unit, tags row) []row {
	p.scratch = append(p.scratch[:0], make([]row, p.width)...)
	copy(p.scratch, u.List(tags))
	return p.scratch
}

func (p *pattern) withTag(u *unit, tags row, slot int, value row) row {
	all := p.copyOf(u, tags)
	all[slot] = value
	list := u.NewList(0, all)
	if u.trace != nil {
		u.trace.of[ref(list)] = u.trace.of[ref(tags)]
	}
	return list
}

// merged returns the tags of both matches.
func (p *pattern) merged(u *unit, a, b row) row {
	if a == b || b == rows.None {
		return a
	}
	all, differs := p.copyOf(u, a), false
	for slot, value := range u.List(b) {
		if value != rows.None && value != all[slot] {
			all[slot] = value
			differs = true
		}
	}
	if u.trace != nil {
		both := u.NewList(0, all)
		u.trace.of[ref(both)] = together(u.trace.of[ref(a)], u.trace.of[ref(b)])
		return both
	}
	if !differs {
		return a
	}
	return u.NewList(0, all)
}

// rowsEval is a compiled array of events, which it appends to a slice.
type rowsEval func(*frame, []row) []row

// rowsOf compiles an array that is a tag, some tags, or the first of those that is not null.
func (c *compiler) rowsOf(e *ir.Expr) rowsEval {
	if source := c.row(e); source != nil {
		return func(f *frame, all []row) []row { return f.appendFlat(all, source(f)) }
	}
	var parts []rowsEval
	for _, arg := range e.Args {
		parts = append(parts, c.rowsOf(arg))
	}
	return func(f *frame, all []row) []row {
		for _, part := range parts {
			before := len(all)
			all = part(f, all)
			if e.Op == ir.OpCoalesce && len(all) > before {
				break
			}
		}
		return all
	}
}

// appendFlat appends an event, the events of an array, or nothing for None.
func (u *unit) appendFlat(all []row, r row) []row {
	if r != rows.None && !u.IsList(r) {
		return append(all, r)
	}
	return append(all, u.List(r)...)
}
