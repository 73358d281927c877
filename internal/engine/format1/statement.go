package format1

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// statementState writes a statement's outermost partition, of which each of its keys has one.
type statementState struct {
	write part
	keys  []string
}

func (r *reader) statementState(s *ir.Statement) statementState {
	own := &reader{source: r.source, statement: s}
	if s.Keys == nil {
		return statementState{write: own.partition(0, false)}
	}
	own.keys = &keySet{known: map[string]bool{}}
	write := own.partition(0, false)
	// The keys are numbered from one, and later ones must be younger.
	r.serial = max(r.serial, int64(len(own.keys.all)))
	return statementState{write, own.keys.all}
}

func (s statementState) writeKeys(w *writer, heading part) {
	for i, key := range s.keys {
		w.key = key
		heading(w)
		w.Borrowed(&key)
		w.section(sequence(ints(int64(i+1)), s.write))
	}
}

// partition reads one that so many context levels lie above.
func (r *reader) partition(depth int, finishing bool) (state part) {
	if depth < len(r.statement.Context) {
		state = r.level(depth, finishing)
	} else {
		state = r.body()
	}
	r.skipSize()
	return state
}

func (r *reader) level(depth int, finishing bool) part {
	level := r.statement.Context[depth]
	nextID := r.copyInts(1)
	openers := repeat(len(level.Partitions), r.copyWaiter)
	starter := r.condition(level.Start)
	children := r.members(func(r *reader, child *member) { r.child(child, depth, finishing) })
	own := divide(r, children, func(child member) string { return child.key })
	if r.statement.ContextIsKey() {
		return func(w *writer) { own(w)[0].state(w) }
	}
	return sequence(nextID, openers, starter, func(w *writer) { w.family(own(w)) })
}

func (r *reader) child(child *member, depth int, finishing bool) {
	level := r.statement.Context[depth]
	properties := r.values()
	check(len(properties) == len(level.Properties.Fields))
	child.age = r.int()
	if level.End != nil {
		finishing = r.flag()
	}
	ender := r.condition(level.End)
	inner := r.partition(depth+1, finishing)
	if r.statement.ContextIsKey() {
		child.state = inner
		return
	}
	child.state = func(w *writer) {
		w.Values(&properties)
		w.Flag(finishing)
		ender(w)
		inner(w)
	}
}

func (r *reader) condition(c *ir.Condition) part {
	if c == nil {
		return sequence()
	}
	waits := sequence(r.copyTimer(), r.copyWaiter())
	if c.Pattern == nil || c.Single {
		return waits
	}
	return sequence(waits, r.pattern(c.Pattern))
}

func (r *reader) body() part {
	s := r.statement
	if s.Agent != nil {
		return r.agent(s.Agent)
	}
	if tally := r.planTally(); tally != nil {
		return r.tally(tally)
	}
	var parts []part
	for _, subquery := range s.Subqueries {
		parts = append(parts, r.subquery(subquery))
	}
	var shelves []*shelf
	for i, stream := range s.Streams {
		state, output := r.stream(stream, i)
		parts = append(parts, state)
		shelves = append(shelves, output)
	}
	if s.Select == nil {
		return sequence(parts...)
	}
	if len(s.Streams) > 1 {
		parts = append(parts, r.join(shelves))
	}
	return sequence(sequence(parts...), r.selector(shelves))
}

// inSubquery is the number of a stream that is not in the from clause.
const inSubquery = -1

// stream also returns the shelf of the rows that it passes on.
func (r *reader) stream(s *ir.Stream, number int) (state part, output *shelf) {
	input := &shelf{r.statement, number}
	if s.Store != nil {
		input = r.shelfOf(s.Store)
	}
	output = input
	parts := []part{r.copyWaiter()}
	var earlier []*event.Event
	if s.Priors > 0 && r.flag() {
		earlier = r.events()
	}
	last := r.event()
	if following := r.int(); following != 0 {
		parts = append(parts, ints(following))
	}
	if chain := r.planChain(s); chain != nil {
		parts = append(parts, r.chain(chain))
	} else if s.Pattern != nil {
		parts = append(parts, r.pattern(s.Pattern))
	}
	if s.Windows != nil {
		parts = append(parts, r.windows(s.Windows, input))
	}
	if s.Recognize != nil {
		parts = append(parts, r.recognizer(s.Recognize, input))
		output = &shelf{r.statement, number}
	}
	if s.Priors > 0 {
		parts = append(parts, plainRows(earlier))
	}
	if r.statement.Iterable {
		parts = append(parts, func(w *writer) { w.row(last, input) })
	}
	return sequence(parts...), output
}

// rows reads the events of a window or an index.
func (r *reader) rows(on *shelf) part {
	own := divide(r, r.events(), r.keyOf)
	return func(w *writer) { w.rows(own(w), on) }
}

func (r *reader) subquery(s *ir.Subquery) part {
	stream, output := r.stream(s.Stream, inSubquery)
	groups := r.groups(s.Select, []*shelf{output})
	if s.Stream.Store != nil {
		return sequence(stream, groups, absent)
	}
	return sequence(stream, groups, r.rows(output))
}

func (r *reader) join(shelves []*shelf) part {
	var sides []part
	for i, stream := range r.statement.Streams {
		isLookedInto := stream.Store != nil && (stream.Store.IsTable() || i > 0 && r.statement.Triggered)
		if isLookedInto {
			continue
		}
		if rows := r.rows(shelves[i]); !stream.Unidirectional {
			sides = append(sides, rows)
		}
	}
	return sequence(sides...)
}

func (r *reader) recognizer(source *ir.Recognize, on *shelf) part {
	partitions := r.members(func(r *reader, partition *member) {
		count := r.copyInts(1)
		r.skipSize()
		thread := func() part { return r.thread(on) }
		threads := r.copyList(thread)
		waiting := r.copyList(thread)
		earlier := plainRows(r.events())
		partition.state = sequence(count, threads, waiting, earlier, r.copyTimer())
	})
	return r.family(partitions, source.PartitionBy)
}

// thread reads a partial match. Each event that it has taken becomes a list that ends with the list of the one before.
func (r *reader) thread(on *shelf) part {
	positionAndBegin := r.copyInts(2)
	events := []*event.Event{r.event()}
	var variables []int64
	for r.flag() {
		events = append(events, r.event())
		variables = append(variables, r.int())
	}
	check(!slices.Contains(events, nil))
	return func(w *writer) {
		positionAndBegin(w)
		w.passingRow(events[0], on)
		for i, taken := range events[1:] {
			w.ints(loneList, variables[i], 2)
			w.passingRow(taken, on)
		}
		w.ints(noRow)
	}
}
