package engine

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
	"insitu/internal/expr"
)

// maxInstantDepth bounds a repetition of something that matches the moment that it starts.
const maxInstantDepth = 10_000

var (
	errInstantLoop = errors.New("a repeated pattern matches at once, again and again, and was stopped")
	errNullPeriod  = errors.New("a timer's period is null, so this match was dropped")
)

func (a attempt) fits(passing int) bool { return a.p.fits(a.node.pattern.statement, passing) }

func (a attempt) start() {
	pattern := a.node.pattern
	if !a.isLive() || a.p.engine.err != nil || a.node.own && !a.fits(0) {
		return
	}
	if pattern.depth >= maxInstantDepth {
		a.fault(errInstantLoop)
		a.fail()
		return
	}
	pattern.depth++
	switch a.node.Kind {
	case ir.PatternFilter:
		a.node.filter.wait(a.p)
		if a.p.trace != nil {
			a.traceWait()
		}
	case ir.PatternInterval, ir.PatternAt, ir.PatternObserver, ir.PatternWithin:
		a.startTimer()
	case ir.PatternEvery:
		a.spawn()
	case ir.PatternAnd, ir.PatternOr, ir.PatternUntil, ir.PatternFork:
		a.startOperands(a.tags(), 0)
	case ir.PatternNot:
		// It matches now and never again, so it leaves nothing to finish.
		t := a.state().trail
		a.state().trail &^= marked
		a.startFirst()
		a.succeed(a.ownTags(Missed), t, false)
	case ir.PatternGuard:
		a.memory().started = a.p.now()
		a.startFirst()
	default:
		a.startFirst()
	}
	pattern.depth--
}

func (a attempt) startFirst() { a.child(0, a.tags()).start() }

// startOperands adds them all before it starts any, since one may give its verdict at once.
func (a attempt) startOperands(tags row, t trail) {
	var space [4]attempt
	children := space[:0]
	for operand := range a.node.children {
		child := a.child(operand, tags)
		child.follow(t)
		children = append(children, child)
	}
	if a.node.Kind == ir.PatternUntil {
		slices.Reverse(children) // an event that fits both ends the repetition
	}
	for _, child := range children {
		child.start()
	}
}

func (a attempt) startTimer() {
	due, err := a.deadline()
	switch {
	case errors.Is(err, errPastSchedule):
		a.fail()
	case err != nil:
		a.fault(err)
		a.fail()
	case due <= a.p.now():
		a.fire()
	default:
		if due < never {
			a.node.timer.set(a.p, due, a.node.recurring)
		}
		if a.node.Kind == ir.PatternWithin {
			a.startFirst()
		}
	}
}

func (a attempt) deadline() (due int64, err error) {
	switch node := a.node; node.Kind {
	case ir.PatternAt:
		return nextCron(node.Cron, a.p.now()), nil
	case ir.PatternObserver:
		if node.schedule != nil {
			return node.schedule.begin(a.p, a.ownFrame())
		}
		return a.observe()
	}
	period := a.node.period(a.ownFrame())
	if period.IsNull() {
		return 0, errNullPeriod
	}
	return a.p.now() + period.Long(), nil
}

func (a attempt) observe() (due int64, err error) {
	ever := false
	err = expr.Guarded(func() (err error) {
		due, ever, err = a.node.Observer(expr.EvalAll(a.node.args, a.ownFrame()), a.p.now())
		return err
	})
	switch {
	case err != nil:
		return 0, fmt.Errorf("a pattern observer: %w", err)
	case !ever:
		return never, nil
	}
	return due, nil
}

func (a attempt) fire() {
	switch {
	case a.node.Kind == ir.PatternWithin:
		a.giveUp()
	case a.node.schedule != nil:
		a.fireSchedule()
	default:
		a.succeed(a.ownTags(Waited), a.state().trail, true)
	}
}

func (a attempt) hear() {
	node, tags := a.node, a.tags()
	if node.contained != nil {
		events := node.contained(a.ownFrame())
		if events.IsNull() {
			return
		}
		if node.Tag != ir.NoTag {
			inside := a.p.packContained(events, a.p.plan.catalog.Plain, &a.p.step.cause)
			tags = node.pattern.withTag(a.p.unit, tags, node.Tag, a.p.NewList(0, inside))
		}
	} else if node.Tag != ir.NoTag {
		tags = node.pattern.withTag(a.p.unit, tags, node.Tag, a.p.keep(rows.Arriving))
	}
	if a.p.trace != nil {
		tags = a.traceHearing(tags)
	}
	goesOn := node.parent != nil && node.parent.Kind == ir.PatternEvery
	a.succeed(tags, tookEvent, !goesOn)
}

func (a attempt) spawn() {
	a.state().spawning = true
	a.startFirst()
	a.state().spawning = false
}

func (a attempt) childMatched(child attempt, tags row, t trail) {
	if !a.isLive() {
		return
	}
	switch a.node.Kind {
	case ir.PatternEvery:
		a.everyMatched(child, tags, t)
	case ir.PatternFollowedBy:
		a.stepMatched(child.node.operand, tags, t)
	case ir.PatternAnd:
		a.conjunctMatched(child, tags, t)
	case ir.PatternOr:
		a.succeed(tags, t, !child.isLive())
	case ir.PatternNot:
		if !child.isLive() {
			a.giveUp()
		}
	case ir.PatternUntil:
		a.untilMatched(child, tags, t)
	case ir.PatternFork:
		a.forkMatched(child, tags, t)
	default:
		a.guardedMatched(child, tags, t)
	}
}

func (a attempt) childFailed() {
	switch a.node.Kind {
	case ir.PatternEvery:
		if !a.state().spawning {
			a.forget()
			a.spawn()
		}
	case ir.PatternFollowedBy, ir.PatternOr, ir.PatternFork:
		if !a.hasChildren() {
			a.fail()
		}
	case ir.PatternNot:
	default:
		a.fail()
	}
}

func (a attempt) everyMatched(child attempt, tags row, t trail) {
	if a.state().spawning {
		child.stop()
		return
	}
	novel := a.node.key == nil || a.isFirstOfKey(a.frame(tags))
	if child.node.own {
		a.spawn()
	}
	if novel {
		a.succeed(tags, t, false)
	} else if a.p.trace != nil {
		a.note(a.newFact(Ended), a.p.trace.of[ref(tags)])
	}
}

func (a attempt) isFirstOfKey(f *frame) bool {
	node := a.node
	if node.period != nil {
		a.forgetOldKeys(f)
	}
	key, added := node.seen.Ensure(&a.p.Arena, a.p.at, node.key(f))
	if !added {
		return false
	}
	*node.seenAt.In(key) = a.p.now()
	if node.timer != nil && !node.timer.isSet(a.p) {
		a.forgetOldKeys(f)
	}
	return true
}

// forgetOldKeys is also called by a timer if the period is a constant, so that keys which never come again are freed.
func (a attempt) forgetOldKeys(f *frame) {
	node := a.node
	period := node.period.Long(f, 0)
	for a.hasSeen() {
		oldest := a.p.At(node.seen.First(a.p.at))
		due := *node.seenAt.In(oldest) + period
		if node.calendar != nil {
			due = a.p.after(*node.seenAt.In(oldest), node.calendar(f))
		}
		if due <= a.p.now() {
			node.seen.Remove(&a.p.Arena, oldest)
			continue
		}
		if node.timer != nil && !node.timer.isSet(a.p) {
			node.timer.set(a.p, due, true)
		}
		return
	}
}

func (a attempt) stepMatched(step int, tags row, t trail) {
	node := a.node
	if step == len(node.children)-1 {
		a.succeed(tags, t, !a.hasChildren())
		return
	}
	if node.waiting != nil {
		waiting := *node.waiting[step].In(a.p.at)
		if waiting >= node.limits[step].Long(a.ownFrame(), waiting+1) {
			return
		}
	}
	next := a.child(step+1, tags)
	next.follow(t)
	next.start()
}

// conjunctMatched combines a match of one operand with all the matches of the others.
func (a attempt) conjunctMatched(child attempt, tags row, t trail) {
	own := operandMatch{tags, uint16(child.node.operand), t}
	var space [4]operandMatch
	combined := a.combine(append(space[:0], own))
	if a.p.engine.err != nil {
		return
	}
	open, othersOpen := false, false
	for _, other := range a.node.children {
		if other.Kind != ir.PatternNot && other.state.In(a.p.at).live {
			open = true
			othersOpen = othersOpen || other != child.node
		}
	}
	if othersOpen || len(combined) == 0 {
		a.remember(own)
		if t&marked != 0 {
			a.p.engine.open++
		}
	}
	for i, match := range combined {
		a.succeed(match.tags, match.trail, !open && i == len(combined)-1)
	}
}

// combine takes one match, and extends it in every way by a match of each other operand.
func (a attempt) combine(all []operandMatch) []operandMatch {
	own, matches := all[0].operand, a.matches()
	first := 0 // of those that have come furthest
	for operand := range uint16(len(a.node.children)) {
		if operand == own {
			continue
		}
		end := len(all)
		for ; first < end && a.fits(len(all)); first++ {
			for _, match := range matches {
				if match.operand == operand {
					tags := a.node.pattern.merged(a.p.unit, all[first].tags, match.tags)
					all = append(all, operandMatch{tags: tags, trail: all[first].trail | match.trail})
				}
			}
		}
	}
	return all[first:]
}

func (a attempt) untilMatched(child attempt, tags row, t trail) {
	a.follow(t)
	m, f := a.memory(), a.ownFrame()
	low, high := a.node.low.Long(f, 0), a.node.high.Long(f, -1)
	if child.node.operand == 1 {
		if m.count < low {
			a.giveUp()
		} else {
			a.succeed(a.withRepeats(tags), t, true)
		}
		return
	}
	m.count++
	if (a.node.Repeated != nil || a.p.trace != nil) && (high < 0 || m.count <= high) {
		a.remember(operandMatch{tags: tags})
	}
	switch {
	case low == high && m.count >= low:
		a.succeed(a.withRepeats(a.tags()), t, true)
	case !child.isLive():
		a.startFirst()
	}
}

// withRepeats adds to tags the arrays of what has repeated. A tag that never matched stays null.
func (a attempt) withRepeats(tags row) row {
	u := a.p.unit
	var space [8]row
	for _, slot := range a.node.Repeated {
		events := space[:0]
		for _, match := range a.matches() {
			events = u.appendFlat(events, u.tag(match.tags, slot))
		}
		if len(events) > 0 {
			tags = a.node.pattern.withTag(u, tags, slot, u.NewList(0, events))
		}
	}
	if u.trace != nil {
		tags = a.node.pattern.tagsWith(u, tags, a.remembered()...)
	}
	return tags
}

// forkMatched passes on the match of an operand or, if that operand repeats, starts all of them again with one more event.
func (a attempt) forkMatched(child attempt, tags row, t trail) {
	node, u, operand := a.node, a.p.unit, child.node.operand
	if operand >= len(node.Repeated) {
		a.succeed(tags, t, !a.hasChildren())
		return
	}
	events := append(node.repeats[operand](a.frame(child.tags()), nil), u.tag(tags, node.Tag))
	if !a.fits(len(events)) {
		return
	}
	longer := node.pattern.withTag(u, child.tags(), node.Repeated[operand], u.NewList(0, events))
	if u.trace != nil {
		u.trace.of[ref(longer)] = u.trace.of[ref(tags)]
	}
	a.startOperands(longer, t)
}

func (a attempt) guardedMatched(child attempt, tags row, t trail) {
	pass, goOn := a.inspect(tags)
	last := !child.isLive() || !goOn
	switch {
	case pass:
		a.succeed(tags, t, last)
	case last:
		a.giveUp()
	}
}

// inspect has a guard judge a match.
func (a attempt) inspect(tags row) (pass, goOn bool) {
	switch node := a.node; {
	case node.Kind == ir.PatternWhile:
		verdict := node.cond(a.frame(tags))
		return verdict.IsTrue(), verdict.IsTrue() || verdict.IsNull()
	case node.Kind == ir.PatternGuard:
		return a.askGuard(tags)
	case node.high != nil:
		a.memory().count++
		pass = a.memory().count <= node.high.Long(a.ownFrame(), 0)
		return pass, pass
	}
	return true, true
}

func (a attempt) askGuard(tags row) (pass, goOn bool) {
	m := a.memory()
	err := expr.Guarded(func() (err error) {
		pass, goOn, err = a.node.Guard(expr.EvalAll(a.node.args, a.frame(tags)), m.started, a.p.now(), int(m.count))
		return err
	})
	if err != nil {
		a.fault(fmt.Errorf("a pattern guard: %w", err))
		return false, false
	}
	if pass {
		m.count++
	}
	return pass, goOn
}
