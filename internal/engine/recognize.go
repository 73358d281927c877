package engine

import (
	"slices"
	"unsafe"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// recognizer runs match_recognize over a stream, and passes on the measures of each match.
// Most of its methods take the place of one of its partitions.
type recognizer struct {
	*ir.Recognize
	automaton
	stream     *stream
	life       int64        // as recognizeLife gives it, if matches can finish after a cutover
	conditions []definition // by variable
	measures   projection
	interval   eval
	calendar   calendar

	partitions *arena.Family
	key        keyFunc
	state      arena.Part[recognition]
	timer      *timer

	// Scratch space.
	next, ended []thread
	matches     []row
	tags        []row
}

// definition is a variable's condition. Its first part needs no tags, which take long to gather.
type definition struct {
	untagged, rest test
	judge          judge
}

// recognition is the matching among the events of one key.
type recognition struct {
	count   int64                // events so far
	threads arena.Vector[thread] // by where they began
	waiting arena.Vector[thread] // matches whose interval has not passed
	earlier rows.Queue           // for prev
}

// thread is a partial match, about to try a position.
type thread struct {
	begin    int64 // the number of its first event
	position int32
	first    row
	// taken is a list of its latest event and of what it had taken before, labelled with that event's variable.
	// So threads share the part that they have in common.
	taken row
}

func (c *compiler) recognize(s *stream, priority int) *recognizer {
	source := s.Recognize
	r := &recognizer{Recognize: source, automaton: newAutomaton(source.Regex), stream: s}
	r.partitions, r.key = c.index(c.statement.leaf, source.PartitionBy)
	r.state = arena.Reserve[recognition](r.partitions.Layout)
	r.partitions.Layout.Leads(int(r.state)+int(unsafe.Offsetof(recognition{}.threads)), arena.Few)
	r.measures = c.projection(source.Measures)
	r.interval = c.Expr(source.Interval)
	r.calendar = c.calendar(source.Interval)
	if r.interval != nil {
		r.timer = c.timer(r.partitions.Layout, patternTimer, r.fire)
	}
	defining := c.with(func(c *compiler) { c.recognizer = r })
	for _, variable := range source.Variables {
		all := variable.Where.Conjuncts()
		untagged := prefix(all, func(e *ir.Expr) bool { return !e.HasOp(ir.OpTag, ir.OpSubquery, ir.OpExists) })
		rest := all[len(untagged):]
		r.conditions = append(r.conditions, definition{defining.Test(ir.And(untagged...)), defining.Test(ir.And(rest...)), defining.judge(Tested, variable.Where)})
	}
	if priority == streamPriority && !hasBatch(s.Stream) {
		r.life = recognizeLife(s.Stream)
	}
	if s.filter != nil && s.Windows == nil && r.Priors == 0 && !c.isTraced() {
		s.filter.opensIf = r.canBegin(c)
	}
	return r
}

// canBegin compiles a test of whether the arriving event begins a match. It is nil if that depends on more.
func (r *recognizer) canBegin(c *compiler) test {
	var conditions []test
	for _, position := range r.first {
		if position == accepted {
			continue
		}
		where := r.Variables[r.variable[position]].Where
		if where == nil || !where.OfEventAlone(0) || where.HasOp(ir.OpCall, ir.OpMod) { // those can fault
			return nil
		}
		conditions = append(conditions, c.onEvent().Test(where))
	}
	return func(f *frame) bool { return slices.ContainsFunc(conditions, func(t test) bool { return t(f) }) }
}

func (r *recognizer) consume(p place, in, out []row) {
	for _, gone := range out {
		if partition := r.partitions.Find(&p.Arena, p.at, r.key(p.over(gone))); partition.Exists() {
			r.lose(place{p.unit, partition}, gone)
		}
	}
	for _, ev := range in {
		partition, _ := r.partitions.Ensure(&p.Arena, p.at, r.key(p.over(ev)))
		r.advance(place{p.unit, partition}, ev)
		r.settle(place{p.unit, partition})
	}
	r.passOn(p)
}

func (r *recognizer) passOn(p place) {
	matches := r.matches
	if len(matches) > 0 {
		r.matches = r.matches[:0]
		r.stream.sink.consume(p, matches, nil)
	}
}

func (r *recognizer) frame(p place, ev row) *frame {
	f := place{p.unit, r.partitions.Parent(&p.Arena, p.at)}.over(ev)
	f.group = p.at
	return f
}

func (r *recognizer) threads(p place) []thread { return r.state.In(p.at).threads.Items(&p.Arena) }

// store replaces the threads in a vector with others, which must lie elsewhere.
func (u *unit) store(v *arena.Vector[thread], threads []thread) {
	for _, t := range threads {
		u.Hold(t.first)
		u.Hold(t.taken)
	}
	for _, t := range v.Items(&u.Arena) {
		u.Drop(t.first)
		u.Drop(t.taken)
	}
	u.Items += len(threads) - v.Len()
	v.Set(&u.Arena, threads)
}

// lose ends the threads that have an event which has left the window.
func (r *recognizer) lose(p place, gone row) {
	if p.trace != nil {
		r.traceLoss(p, gone)
	}
	hasIt := func(t thread) bool { return p.hasTaken(t, gone) }
	if slices.ContainsFunc(r.threads(p), hasIt) {
		r.next = slices.DeleteFunc(append(r.next[:0], r.threads(p)...), hasIt)
		p.store(&r.state.In(p.at).threads, r.next)
		r.settle(p)
	}
}

// steps visits a thread's events with their variables, latest first.
func (u *unit) steps(t thread, visit func(ev row, variable int)) {
	for step := t.taken; step != rows.None; step = u.List(step)[1] {
		visit(u.List(step)[0], u.Label(step))
	}
}

func (u *unit) hasTaken(t thread, ev row) bool {
	has := t.first == ev
	if !has && u.Time(ev) >= u.Time(t.first) {
		u.steps(t, func(taken row, _ int) { has = has || taken == ev })
	}
	return has
}

func (r *recognizer) tagsOf(u *unit, t thread) row {
	r.tags = append(r.tags[:0], make([]row, len(r.Variables))...)
	var repeated [][]row
	u.steps(t, func(ev row, variable int) {
		switch {
		case r.Variables[variable].Repeats:
			repeated = append(repeated, make([][]row, len(r.Variables)-len(repeated))...)
			repeated[variable] = append(repeated[variable], ev)
		case r.tags[variable] == rows.None:
			r.tags[variable] = ev
		}
	})
	for variable, events := range repeated {
		if events != nil {
			slices.Reverse(events)
			r.tags[variable] = u.NewList(0, events)
		}
	}
	return u.NewList(0, r.tags)
}

func (r *recognizer) prior(p place, distance int) row {
	earlier := r.state.In(p.at).earlier.Rows(&p.Heap)
	if distance > len(earlier) {
		return rows.None
	}
	return earlier[len(earlier)-distance]
}

// advance gives an event to each thread and to a new one, and measures the matches that are due.
func (r *recognizer) advance(p place, ev row) {
	state := r.state.In(p.at)
	state.count++
	r.next = r.next[:0]
	r.ended = r.ended[:0]
	for _, t := range r.threads(p) {
		r.try(p, t, ev)
	}
	for _, position := range r.first {
		if position != accepted {
			r.try(p, thread{position: int32(position), begin: state.count, first: ev}, ev)
		}
	}
	if r.Priors > 0 {
		state.earlier.Slide(&p.Heap, p.keep(ev), r.Priors)
	}
	due := r.choose(p, r.ended)
	if len(due) > 1 && r.Skip == ir.SkipPastLast && !r.AllMatches {
		due = due[:1] // the others overlap it
	}
	if r.interval != nil {
		due = r.postpone(p, due)
	} else if len(due) > 0 {
		r.skip(due[len(due)-1])
	}
	p.store(&state.threads, r.next)
	r.measure(p, due)
}

func (r *recognizer) try(p place, t thread, ev row) {
	if p.trace != nil {
		r.traceTry(p, t, ev)
	}
	variable := r.variable[t.position]
	f, condition := r.frame(p, ev), &r.conditions[variable]
	if !condition.untagged.Passes(f) {
		return
	}
	if condition.rest != nil {
		f.tags = r.tagsOf(p.unit, t)
	}
	if !condition.rest.Passes(f) || !p.fits(r.stream.statement, len(r.next)) {
		return
	}
	t.first = p.keep(t.first)
	t.taken = p.NewList(variable, []row{p.keep(ev), t.taken})
	for _, position := range r.follow[t.position] {
		t.position = int32(position)
		if position == accepted {
			r.ended = append(r.ended, t)
		} else {
			r.next = append(r.next, t)
		}
	}
}

// choose keeps, in place, the best for each beginning of some matches that end together.
func (r *recognizer) choose(p place, ended []thread) []thread {
	if r.AllMatches {
		return ended
	}
	best := ended[:0]
	for _, t := range ended {
		if last := len(best) - 1; last < 0 || best[last].begin != t.begin {
			best = append(best, t)
		} else if r.prefers(p.unit, t, best[last]) {
			best[last] = t
		}
	}
	return best
}

// prefers reports whether any variable is better served by a than by b.
func (r *recognizer) prefers(u *unit, a, b thread) bool {
	more := make([]int, len(r.Variables))
	u.steps(a, func(_ row, variable int) { more[variable]++ })
	u.steps(b, func(_ row, variable int) { more[variable]-- })
	for i, variable := range r.Variables {
		if variable.Greedy && more[i] > 0 || variable.Reluctant && more[i] < 0 {
			return true
		}
	}
	return false
}

// skip drops the threads that the skip clause rules out after a match.
func (r *recognizer) skip(match thread) {
	switch r.Skip {
	case ir.SkipPastLast:
		r.next = r.next[:0]
	case ir.SkipToNext:
		r.next = slices.DeleteFunc(r.next, func(t thread) bool { return t.begin <= match.begin })
	}
}

func (r *recognizer) deadline(p place, t thread) int64 {
	if r.calendar != nil {
		return p.after(p.Time(t.first), r.calendar(r.frame(p, rows.None)))
	}
	return p.Time(t.first) + r.interval.Long(r.frame(p, rows.None), 0)
}

// postpone holds matches back until their interval is over or, if so declared, they cannot grow. It returns those that are due.
func (r *recognizer) postpone(p place, ended []thread) (due []thread) {
	stored := &r.state.In(p.at).waiting
	waiting := slices.Clone(stored.Items(&p.Arena))
	for _, t := range ended {
		if !r.AllMatches {
			waiting = slices.DeleteFunc(waiting, func(shorter thread) bool { return shorter.begin == t.begin })
		}
		if r.deadline(p, t) <= p.now() {
			due = append(due, t)
		} else {
			waiting = append(waiting, t)
		}
	}
	p.store(stored, waiting)
	if !r.OrTerminated {
		return due
	}
	return append(due, r.takeWaiting(p, func(t thread) bool {
		return !slices.ContainsFunc(r.next, func(live thread) bool { return live.begin == t.begin })
	})...)
}

func (r *recognizer) takeWaiting(p place, isDue func(thread) bool) (due []thread) {
	stored := &r.state.In(p.at).waiting
	var waiting []thread
	for _, t := range stored.Items(&p.Arena) {
		if isDue(t) {
			due = append(due, t)
		} else {
			waiting = append(waiting, t)
		}
	}
	p.store(stored, waiting)
	return due
}

func (r *recognizer) fire(p place) {
	r.measure(p, r.choose(p, r.takeWaiting(p, func(t thread) bool { return r.deadline(p, t) <= p.now() })))
	r.settle(p)
	r.passOn(place{p.unit, r.partitions.Parent(&p.Arena, p.at)})
}

func (r *recognizer) measure(p place, matches []thread) {
	for _, t := range matches {
		f := r.frame(p, rows.None)
		f.tags = r.tagsOf(p.unit, t)
		measures := r.measures.build(f)
		measures.Stamp = p.rowStamp(r.stream.statement)
		match := p.Pack(r.stream.shelf, measures)
		if p.trace != nil {
			p.trace.of[ref(match)] = r.groundsOfMatch(p.unit, t)
		}
		r.matches = append(r.matches, match)
		if r.finishes(p.unit, t) {
			p.addFinisher(match)
		}
	}
}

// settle sets the timer, and frees the partition if it has nothing.
func (r *recognizer) settle(p place) {
	state := r.state.In(p.at)
	due := never
	for _, t := range state.waiting.Items(&p.Arena) {
		due = min(due, r.deadline(p, t))
	}
	switch {
	case due == never:
		r.timer.cancel(p)
	case !r.timer.isSet(p) || r.timer.due(p) != due:
		r.timer.set(p, due, false)
	}
	if state.threads.Len()+state.waiting.Len()+state.earlier.Len() == 0 {
		state.count = 0
		r.partitions.Remove(&p.Arena, p.at)
	}
}

func (r *recognizer) free(p place) {
	for partition := range r.partitions.All(&p.Arena, p.at) {
		state := r.state.In(partition)
		p.store(&state.threads, nil)
		p.store(&state.waiting, nil)
		state.earlier.Empty(&p.Heap)
		r.settle(place{p.unit, partition})
	}
}

func (r *recognizer) transfer(t *transfer, p place) {
	t.family(r.partitions, p, func(partition place) {
		state := r.state.In(partition.at)
		event.Int(t.Codec, &state.count)
		r.transferThreads(t, &state.threads)
		r.transferThreads(t, &state.waiting)
		t.queue(&state.earlier, nil)
		r.timer.transfer(t, partition)
	})
}

func (r *recognizer) transferThreads(t *transfer, stored *arena.Vector[thread]) {
	threads := stored.Items(&t.unit.Arena)
	event.Slice(t.Codec, &threads, func(one *thread) {
		event.Int(t.Codec, &one.position)
		event.Int(t.Codec, &one.begin)
		one.first = t.passingRow(one.first)
		one.taken = t.passingRow(one.taken)
	})
	if t.Loading() {
		t.unit.store(stored, threads)
	}
}
