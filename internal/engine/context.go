package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// partitionState begins each record of a statement that has context levels, the outermost too.
type partitionState struct {
	deafIn     uint64 // the step whose event it must not see
	properties row
	depth      int16 // context levels above and including it
	// finishing is set if it, or a partition around it, was open at the cutover and has an end.
	finishing bool
}

var partitionPart = arena.Reserve[partitionState](arena.MemberLayout())

// level opens and closes the partitions of one context level, inside each partition of the level above.
type level struct {
	*ir.ContextLevel
	statement *statement
	depth     int
	children  *arena.Family
	state     arena.Part[levelState]
	columns   []rows.Column // of the properties, by slot

	openers        []*filter
	starter, ender *condition
	distinct       keyFunc
}

type levelState struct {
	nextID int64
	// The last partition that has ended, and the step in which it has.
	endedIn uint64
	ended   ref
}

func (c *compiler) context() {
	s := c.statement
	if s.keys == nil {
		arena.Reserve[partitionState](s.root)
	}
	for depth, source := range s.Context {
		l := &level{ContextLevel: source, statement: s, depth: depth}
		s.levels = append(s.levels, l)
		l.compile(c, s.leaf)
		s.leaf = l.children.Layout
	}
}

func (l *level) compile(c *compiler, parent *arena.Layout) {
	l.state = arena.Reserve[levelState](parent)
	l.children = arena.NewFamily(parent, 1)
	arena.Reserve[partitionState](l.children.Layout)
	// All are kept, since the statement may be changed to read another.
	c.catalog.Link(l.Properties)
	for slot := range l.Properties.Fields {
		l.columns = append(l.columns, c.catalog.Keep(l.Properties, slot))
	}
	l.starter = c.condition(l.Start, parent, l.depth, startPriority, l.started)
	l.ender = c.condition(l.End, l.children.Layout, l.depth, endPriority, l.ended)
	for i := 0; i < len(l.Partitions) && l.Kind == ir.ContextKeyed; i++ {
		partition := l.Partitions[i]
		opener := c.awaitedFilter(partition.Filter, l.depth, startPriority, parent)
		key, values := c.onEvent().key(partition.Keys), c.onEvent().Exprs(partition.Keys)
		opener.hear = func(p place) { l.openKey(p, key, values, partition.Slot) }
		opener.opens = l.depth == 0
		l.openers = append(l.openers, opener)
	}
	if l.Distinct != nil {
		l.distinct = c.key(l.Distinct)
	}
}

// properties compiles where a context's property is.
func (c *compiler) properties(e *ir.Expr) (rowEval, rows.Column) {
	depth := int16(e.Level + 1)
	return func(f *frame) row {
		at := f.At(f.part)
		for partitionPart.In(at).depth > depth {
			at = f.At(arena.ParentOf(at))
		}
		return partitionPart.In(at).properties
	}, c.statement.levels[e.Level].columns[e.Index]
}

func (c *compiler) property(e *ir.Expr) eval {
	if s := c.statement; s.levels == nil {
		return s.keys.property(e)
	}
	properties, column := c.properties(e)
	return func(f *frame) event.Value { return f.Field(properties(f), column) }
}

func (s *statement) isFinishing(p place) bool {
	return s.levels != nil && partitionPart.In(p.at).finishing
}

func (l *level) start(p place) {
	for _, opener := range l.openers {
		opener.wait(p)
	}
	for _, label := range l.Labels {
		properties := l.newProperties(p)
		properties.Fields[ir.SlotLabel] = event.String(label)
		if len(properties.Fields) > ir.SlotFirstKey {
			properties.Fields[ir.SlotFirstKey] = properties.Fields[ir.SlotID]
		}
		l.open(l.add(p, l.idKey(p), properties), true)
	}
	if l.Kind != ir.ContextTemporal {
		return
	}
	if l.Overlapping {
		l.starter.start(p, true)
	}
	switch {
	case l.StartNow || l.insideCrontabs(p) || !l.Overlapping && l.starter.isInstant(p):
		l.openNext(p)
	case !l.Overlapping:
		l.starter.start(p, true)
	}
}

// insideCrontabs reports whether the next end comes before the next start.
func (l *level) insideCrontabs(p place) bool {
	if l.Overlapping || l.Start == nil || l.End == nil || l.Start.Cron == nil || l.End.Cron == nil {
		return false
	}
	return nextCron(l.Start.Cron, p.now()) >= nextCron(l.End.Cron, p.now())
}

func (l *level) idKey(p place) string {
	return string(event.AppendKey([]byte(nullText), event.Long(l.state.In(p.at).nextID)))
}

// newProperties is valid until the next call.
func (l *level) newProperties(p place) *event.Event {
	properties := p.blank(l.Properties)
	properties.Fields[ir.SlotName] = event.String(l.Name)
	properties.Fields[ir.SlotID] = event.Long(l.state.In(p.at).nextID)
	properties.Fields[ir.SlotStartTime] = event.Long(p.now())
	return properties
}

// add makes the record of a partition, which must then be opened.
func (l *level) add(p place, key string, properties *event.Event) place {
	added, _ := l.children.Ensure(&p.Arena, p.at, key)
	child := place{p.unit, added}
	l.describe(child, properties)
	if p.trace != nil {
		l.traceOpening(p, child)
	}
	l.state.In(p.at).nextID++
	return child
}

func (l *level) describe(child place, properties *event.Event) {
	own := partitionPart.In(child.at)
	*own = *partitionPart.In(l.parent(child).at)
	own.depth++
	own.properties = child.Hold(child.Pack(child.plan.catalog.Plain, properties))
}

func (l *level) parent(child place) place { return child.placeOf(arena.ParentOf(child.at)) }

func (l *level) openNext(p place) { l.open(l.add(p, l.idKey(p), l.newProperties(p)), true) }

func (l *level) open(child place, seesCause bool) {
	own := partitionPart.In(child.at)
	if !seesCause {
		own.deafIn = child.step.id
	}
	// A partition that no event has opened is followed by another.
	l.ender.start(child, l.Kind == ir.ContextTemporal && (l.StartNow || child.step.cause.Site == ""))
	if l.ender != nil && l.ender.timer.isRunning(child) {
		child.With(own.properties, ir.SlotEndTime, event.Long(l.ender.timer.due(child)))
	}
	l.statement.startPartition(child, l.depth+1)
}

// openKey gives the arriving event's key a partition, unless it has one or the event has just closed that.
func (l *level) openKey(p place, keyOf keyFunc, values []eval, slot int) {
	key, state := keyOf(p.onEvent()), l.state.In(p.at)
	justEnded := state.endedIn == p.step.id && l.children.Key(p.At(state.ended)) == key
	if justEnded || l.children.Find(&p.Arena, p.at, key).Exists() {
		return
	}
	properties := l.newProperties(p)
	for i, value := range values {
		properties.Fields[ir.SlotFirstKey+i] = value(p.onEvent())
	}
	child := l.add(p, key, properties)
	if slot != ir.NoTag {
		p.SetInner(partitionPart.In(child.at).properties, l.columns[slot], p.keep(rows.Arriving))
	}
	l.open(child, true)
}

func (l *level) started(p place, tags row) {
	key := l.idKey(p)
	if l.distinct != nil {
		cause := rows.None
		if l.Start.Single {
			cause = rows.Arriving
		}
		key = l.distinct(p.over(cause))
	}
	switch {
	case !l.Overlapping:
		l.starter.stop(p)
	case l.Start.Pattern == nil:
		l.starter.start(p, true)
	}
	if !l.children.Find(&p.Arena, p.at, key).Exists() {
		child := l.add(p, key, l.newProperties(p))
		l.setTags(child, l.Start, tags)
		l.open(child, l.Start.Inclusive)
	}
}

func (l *level) setTags(child place, of *ir.Condition, tags row) {
	if t := child.trace; t != nil {
		t.of[child.at.Ref] = together(t.of[child.at.Ref], t.of[ref(tags)])
	}
	for i, tag := range child.List(tags) {
		child.SetInner(partitionPart.In(child.at).properties, l.columns[of.Slots[i]], tag)
	}
}

func (l *level) ended(child place, tags row) {
	p := l.parent(child)
	l.setTags(child, l.End, tags)
	if limiter := l.statement.limiter(); limiter != nil && limiter.AtEnd {
		l.statement.leavesBelow(child, l.depth+1, limiter.end)
	}
	l.remove(child)
	state := l.state.In(p.at)
	state.endedIn = p.step.id
	state.ended = child.at.Ref
	switch {
	case l.Kind != ir.ContextTemporal || l.Overlapping:
	case l.starter.isInstant(p):
		l.openNext(p)
	default:
		l.starter.start(p, true)
		// As in Esper, an event ends one partition and starts the next only if the statement reads it too.
		// Statements that share scopes must agree on that.
		if l.starter.pattern != nil || !p.step.reachesBody || l.statement.tenant != nil {
			partitionPart.In(p.at).deafIn = p.step.id
		}
	}
}

func (l *level) remove(child place) {
	own := partitionPart.In(child.at)
	l.ender.stop(child)
	l.statement.freePartition(child, l.depth+1)
	if own.finishing && !partitionPart.In(l.parent(child).at).finishing {
		child.engine.open--
	}
	child.Drop(own.properties)
	l.children.Remove(&child.Arena, child.at)
}

func (l *level) free(p place) {
	for _, opener := range l.openers {
		opener.cancel(p)
	}
	l.starter.stop(p)
	for child := range l.children.All(&p.Arena, p.at) {
		l.remove(place{p.unit, child})
	}
}

func (l *level) transfer(t *transfer, p place) {
	event.Int(t.Codec, &l.state.In(p.at).nextID)
	for _, opener := range l.openers {
		opener.transfer(t, p)
	}
	l.starter.transfer(t, p)
	if !t.Loading() {
		t.sievedFamily(l.children, p, hasTextKey(l.ContextLevel), func(child place) {
			t.unsieved(func() { l.transferChild(t, child) })
		})
		return
	}
	for range t.Len(0) {
		var key string
		t.Borrowed(&key)
		if earlier := l.children.Find(&p.Arena, p.at, key); earlier.Exists() { // from another parcel
			l.remove(place{p.unit, earlier})
		}
		child, _ := l.children.Ensure(&p.Arena, p.at, key)
		l.transferChild(t, place{p.unit, child})
	}
}

func hasTextKey(l *ir.ContextLevel) bool {
	return l.Kind == ir.ContextKeyed && isTextKey(l.Partitions[0].Keys)
}

func (l *level) transferChild(t *transfer, child place) {
	own := partitionPart.In(child.at)
	properties := &event.Event{Schema: l.Properties}
	if !t.Loading() {
		properties = child.Event(own.properties)
	}
	t.Values(&properties.Fields)
	if t.Loading() {
		l.describe(child, properties)
	}
	t.Bool(&own.finishing)
	l.ender.transfer(t, child)
	l.statement.transferPartition(t, child, l.depth+1)
}
