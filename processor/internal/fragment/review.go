package fragment

import (
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// A review takes a corrector from what it has applied to a target. It first surveys what is new, and lists the corrections that
// this calls for. It then reads the lanes once for all of them, until each is over or has caught up with the live engine.
// It changes nothing of the corrector before that, so it can be dropped and made again.
type review struct {
	*corrector
	target  wire.Extent
	amended int64 // the mark within which its amendments have been written
	owed    int64 // its Within
	basis   basis
	spent   int64 // the corrector's effort when it began
	start   int64 // of time, at its target

	survey      *carrierScan
	corrections []*correction // by where they begin, once the survey is done
	missed      []*circuit    // that lack a change
	recalled    map[Keepsake]Kept

	revision  *revision
	until     int64         // where that ends
	entry     *revised      // whose turn it is
	active    []*correction // that have begun, and are not over
	begun     int           // of the corrections
	pause     int64         // the next mark at which one of them has something to do
	floor     int64         // the lowest mark that covers all that has been fed
	unsettled int           // entries, since the twins were last compared
}

// A basis is what a review's plan rests on.
type basis struct {
	origins, stops int
	hasEnded       bool
}

func (c *corrector) basis() basis {
	return basis{len(c.origins), len(c.stops), c.life.phase >= draining}
}

func (c *corrector) newReview(target wire.Extent, amended, owed int64) *review {
	return &review{
		corrector: c, target: target, amended: amended, owed: owed, basis: c.basis(), spent: c.effort(), start: c.started,
		survey: c.journal.scan(c.lanes, func(b batch) bool { return b.carried > c.applied.Mark }), recalled: map[Keepsake]Kept{},
	}
}

// isSilent reports whether all that the review finds has been written before.
func (r *review) isSilent() bool { return r.amended == event.Forever }

// run returns nil once it has caught up with the mark at which the task stands.
func (r *review) run(live int64) error {
	if r.survey != nil {
		if err := r.makePlan(); err != nil {
			return err
		}
	}
	// A lost site's lane no longer says what the task had of it.
	if len(r.corrections) > 0 && slices.ContainsFunc(r.lanes, func(l *lane) bool { return l.closed }) {
		return errPastGone
	}
	for r.begun < len(r.corrections) || len(r.active) > 0 {
		if len(r.active) == 0 && (r.revision == nil || r.corrections[r.begun].from > r.until) {
			if err := r.skipAhead(); err != nil {
				return err
			}
		}
		r.revision.reading.until = min(r.until, live)
		caughtUp, err := r.step(live)
		if caughtUp || err != nil {
			return err
		}
	}
	return nil
}

func (r *review) makePlan() error {
	if err := r.survey.each(r.surveyAmendment); err != nil {
		return err
	}
	if err := r.surveyCodicils(); err != nil {
		return err
	}
	for _, own := range r.circuits {
		if r.start < r.started && r.life.first() && own.needsStart() && r.admits(own, r.start-1) {
			r.call(own, r.start-1, event.Forever).keys = nil
		}
	}
	for _, own := range r.corrections {
		own.plan()
	}
	r.survey = nil
	r.corrections = slices.DeleteFunc(r.corrections, func(own *correction) bool { return len(own.running()) == 0 })
	slices.SortStableFunc(r.corrections, compareBeginnings)
	return nil
}

func (r *review) surveyAmendment(l *lane, a *wire.Amendment) error {
	if a.Carrier.Within(r.applied.Mark) || !a.Carrier.Within(r.target.Mark) || a.Change == wire.Recalled {
		return nil
	}
	r.start = min(r.start, a.Stamp.Time)
	if !a.HasEntry() {
		return nil
	}
	units, ev, err := r.readers(l, &a.Entry)
	mark := wire.MarkBefore(&a.Stamp)
	for _, unit := range units {
		r.obstruct(unit, mark)
		if of := r.circuitOf(unit); of != nil && r.life.readsAt(unit, &a.Stamp) && r.admits(of, mark) {
			r.call(of, mark, mark+1).addKey(of.key(nil, ev))
		}
	}
	return err
}

// admits reports whether a circuit has a state to start from, for a change beyond a mark. If not, it notes that the change is missed.
func (r *review) admits(of *circuit, mark int64) bool {
	if of.horizon != rulediff.NoHorizon || mark >= of.soundFrom {
		return true
	}
	if !slices.Contains(r.missed, of) {
		r.missed = append(r.missed, of)
	}
	return false
}

// call returns the correction that covers a change of a circuit between two marks. One whose state is bounded may have several.
func (r *review) call(of *circuit, earliest, latest int64) *correction {
	const mostApart = 1024
	gap := event.Forever
	if of.horizon != rulediff.NoHorizon {
		gap = max(2*of.horizon+2, r.plan.CorrectWithin/mostApart)
	}
	isNear := func(own *correction) bool {
		return own.circuit == of && own.earliest-latest <= gap && earliest-own.latest <= gap
	}
	i := slices.IndexFunc(r.corrections, isNear)
	if i < 0 {
		i = len(r.corrections)
		keys := &engine.Keys{Split: of.split, Set: map[string]bool{}}
		r.corrections = append(r.corrections, &correction{circuit: of, review: r, earliest: earliest, latest: latest, keys: keys})
	}
	first := r.corrections[i]
	if earliest >= first.earliest && latest <= first.latest {
		return first
	}
	first.earliest, first.latest = min(first.earliest, earliest), max(first.latest, latest)
	r.corrections = slices.DeleteFunc(r.corrections, func(own *correction) bool {
		joins := own != first && isNear(own)
		if joins {
			first.absorb(own)
		}
		return joins
	})
	return first
}

// skipAhead goes to where the next correction begins.
func (r *review) skipAhead() error {
	next := r.corrections[r.begun]
	if err := r.beginNext(); err != nil {
		return err
	}
	isWanted := func(l *lane, entry *wire.Entry) bool {
		units, ev, err := r.readers(l, entry)
		return err != nil || slices.ContainsFunc(r.corrections, func(own *correction) bool { return own.wants(units, ev, &entry.Stamp) })
	}
	r.until = r.lastUntil()
	r.revision = r.journal.revise(r.lanes, next.from, r.until, [views]int64{r.applied.Mark, r.target.Mark}, isWanted)
	r.entry = nil
	r.floor = next.from
	r.pause = next.from
	return nil
}

// lastUntil returns where the reading can end that has just begun.
func (r *review) lastUntil() int64 {
	until := r.active[0].until
	for _, own := range r.corrections[r.begun:] {
		if own.from <= until {
			until = max(until, own.until)
		}
	}
	return until
}

func (r *review) beginNext() error {
	next := r.corrections[r.begun]
	if err := next.begin(); err != nil {
		return err
	}
	r.begun++
	r.active = append(r.active, next)
	return nil
}

// step takes one entry, or else the twins to the live mark.
func (r *review) step(live int64) (caughtUp bool, err error) {
	const betweenComparisons = 4096
	if r.entry == nil {
		if r.entry, err = r.revision.next(); err != nil {
			return false, err
		}
	}
	if r.entry == nil {
		return live <= r.until, r.reach(min(r.until, live), live)
	}
	mark := wire.MarkBefore(&r.entry.Stamp)
	if mark >= r.floor && (mark >= r.pause || r.unsettled >= betweenComparisons) {
		if err := r.reach(mark, live); err != nil {
			return false, err
		}
		if r.out.size >= CommitBytes && !r.isSilent() {
			return false, errYield
		}
	}
	entry := r.entry
	r.entry = nil
	r.floor = mark + 1
	return false, r.feedTwins(entry)
}

func (r *review) feedTwins(entry *revised) error {
	units, ev, err := r.readers(entry.lane, entry.Entry)
	for _, own := range r.active {
		if err == nil && own.wants(units, ev, &entry.Stamp) {
			r.unsettled++
			r.refed++
			err = own.feed(entry)
			r.pause = min(r.pause, own.nextPause())
		}
	}
	return err
}

// reach takes all corrections to a mark, and writes the differences so far.
func (r *review) reach(mark, live int64) error {
	for r.begun < len(r.corrections) && r.corrections[r.begun].from <= mark {
		if err := r.beginNext(); err != nil {
			return err
		}
	}
	r.pause = event.Forever
	if r.begun < len(r.corrections) {
		r.pause = r.corrections[r.begun].from
	}
	for _, own := range r.active {
		if err := own.advance(mark); err != nil {
			return err
		}
		if err := r.out.amendBy(own.twins[before].out, own.twins[after].out, live); err != nil {
			return err
		}
		r.pause = min(r.pause, own.nextPause())
	}
	r.active = slices.DeleteFunc(r.active, (*correction).release)
	r.amended = max(r.amended, mark)
	r.unsettled = 0
	return nil
}

// apply gives the live engine the corrected state.
func (r *review) apply(mark int64) error {
	for _, own := range r.missed {
		r.markPartial(own, mark)
	}
	for _, own := range r.corrections {
		if err := own.apply(); err != nil {
			return err
		}
		if own.clauses != nil && !r.isSilent() {
			r.teller.add(r.cause, own.clauses...)
		}
	}
	return nil
}

// giveUp marks the rows of the circuits that cannot be corrected.
func (r *review) giveUp(mark int64) {
	failed := r.circuits
	if r.survey == nil {
		failed = r.missed
		for _, own := range r.corrections {
			failed = append(failed, own.circuit)
		}
	}
	for _, own := range failed {
		own.distrust(mark)
		r.markPartial(own, mark)
	}
}

func (r *review) markPartial(of *circuit, mark int64) {
	r.changes++
	r.addGaps(mark, mark, of.has)
	if r.life.phase >= draining && !r.isSilent() {
		r.teller.add(r.cause, r.lostClauses(of)...)
	}
}

// running returns the units of a circuit that have not stopped.
func (s *setting) running(units []*ir.Unit) []*ir.Unit {
	return slices.DeleteFunc(slices.Clone(units), s.isStopped)
}
