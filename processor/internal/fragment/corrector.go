package fragment

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// A corrector is the core of a rules fragment. It sets amendments and codicils aside, and applies them in reviews, between
// its live steps. At any mark, its state and its rows are what its lanes give with all that it has applied, whenever it did so.
// So a commit only has to say how much that is.
type corrector struct {
	*rules
	circuits []*circuit
	router   *engine.Router
	reached  []*ir.Unit      // by the event at hand
	origins  map[int]*origin // by unit
	shelf    shelf
	teller   *teller

	noted, applied wire.Extent
	owed           int64 // the Within of what is noted, and is in no review yet
	cause          int64 // a mark that covers the late events behind all that is noted
	started        int64 // when time began, as the state has it
	review         *review
	restsUntil     time.Time
	throttle       throttle
	amendsAt       []int64
	// committed is the last commit of a task that has yet to get there again.
	committed *wire.Progress

	fed, refed                  int64 // entries that the live engine has had since the task started, and that twins have
	nextImageFed, nextImageMark int64
}

const (
	// reviewWork is how many entries a review reads after each live step. It is more than stepWork, so that it catches up.
	reviewWork = 4 * stepWork
	// After a review the task rests for some thirty times as long as that has taken, and lets amendments gather.
	// Reading so many bytes of state takes as long as reading an entry, and feeding that to the twins takes so many times as long.
	bytesPerEntry, readsPerFeed = 32, 8
	restPerEntry, longestRest   = 8 * time.Microsecond, 20 * time.Second
)

func newCorrector(s *setting, committed *wire.Progress) *corrector {
	nothing := wire.Extent{Mark: event.NoMark}
	c := &corrector{
		rules: newRules(s, s.out.route), circuits: newCircuits(s), origins: map[int]*origin{}, teller: newTeller(s.plan.TaskCodicils(s.task)),
		noted: nothing, applied: nothing, owed: event.Forever, cause: event.NoMark, amendsAt: committed.AmendsAt, nextImageMark: event.NoMark,
	}
	if committed.Mark != event.NoMark {
		c.committed = committed
	}
	var owned []*ir.Unit
	for _, own := range c.circuits {
		owned = append(owned, own.stateful...)
	}
	c.router = engine.NewRouter(s.plan.Program, owned, 1)
	c.router.Sees = func(unit *ir.Unit, _ *event.Event) bool {
		c.reached = append(c.reached, s.plan.Program.Units[unit.ID])
		return false
	}
	return c
}

func (c *corrector) start(time int64) error {
	c.started = time
	return c.rules.start(time)
}

func (c *corrector) feed(l *lane, entry *wire.Entry) error {
	c.fed++
	return c.rules.feed(l, entry)
}

// readers returns the units that an entry is for, and its event if it has one. Both last until the next call.
func (c *corrector) readers(l *lane, entry *wire.Entry) ([]*ir.Unit, *event.Event, error) {
	c.reached = c.reached[:0]
	if unit := c.startedBy(l, entry); unit != nil {
		return append(c.reached, unit), nil, nil
	}
	if err := c.readRow(l, entry); err != nil {
		return nil, nil, l.unreadable(err)
	}
	c.router.Route(&c.event)
	if takers, _, _ := c.takersOf(l, entry); takers != nil {
		c.reached = slices.DeleteFunc(c.reached, func(unit *ir.Unit) bool { return !c.isFor(l, takers, unit) })
	}
	return c.reached, &c.event, nil
}

// circuitOf returns nil for a unit that the task does not own.
func (c *corrector) circuitOf(unit *ir.Unit) *circuit {
	i := slices.IndexFunc(c.circuits, func(own *circuit) bool { return own.has(unit) })
	if i < 0 {
		return nil
	}
	return c.circuits[i]
}

func (c *corrector) noteAmendment(a *wire.Amendment) {
	if a.Change == wire.Recalled {
		for _, stop := range c.stops {
			c.obstruct(c.plan.Program.Units[stop.Unit], wire.MarkBefore(&a.Stamp))
		}
		return
	}
	c.noted.Mark = carriedBy(a)
	c.cause = max(c.cause, c.noted.Mark)
	c.owed = min(c.owed, c.noted.Mark-1, c.corrected())
}

// obstruct notes that a stopped unit's saved state lacks a change beyond a mark, so that it cannot make up for its stop.
func (c *corrector) obstruct(unit *ir.Unit, mark int64) {
	if stop := c.stopOf(unit); stop != nil && mark < stop.Mark && stop.Obstacle == "" {
		stop.Obstacle = "late events have come for the time before it stopped"
		c.changes++
	}
}

func (c *corrector) isBehind() bool { return c.noted != c.applied }

// arrears returns the task's own.
func (c *corrector) arrears() wire.Arrears {
	if r := c.review; r != nil {
		return wire.Arrears{Within: min(c.owed, r.owed), Applied: c.applied, Target: r.target, Amended: r.amended}
	}
	return wire.Arrears{Within: c.owed, Applied: c.applied, Target: c.applied}
}

// correct does some of the work that is due, while the task stands at a mark. It reports whether there is more.
func (c *corrector) correct(mark int64) (more bool, err error) {
	if !c.isBehind() || c.committed != nil || !c.out.isOpenAt(mark) || c.review == nil && c.wall.Before(c.restsUntil) {
		return false, nil
	}
	if !c.throttle.allows(c.wall, c.fed, c.out.amended) {
		return false, nil
	}
	if c.review == nil {
		c.review = c.newReview(c.noted, event.NoMark, c.owed)
		c.owed = event.Forever
	}
	c.journal.allowed = c.journal.spent + c.reviewWork()
	err = c.goOn(mark)
	if errors.Is(err, errYield) {
		return true, nil
	}
	return false, err
}

// effort is what all reviews have taken, as a number of entries read.
func (c *corrector) effort() int64 { return c.journal.spent + readsPerFeed*c.refed }

func (c *corrector) reviewWork() int64 {
	if c.Strained {
		return 16
	}
	return reviewWork
}

// goOn takes the review as far as it can get. If that is a mark at which the task stands, it applies it.
func (c *corrector) goOn(mark int64) error {
	if old := c.review; old.basis != c.basis() {
		c.review = c.newReview(old.target, old.amended, old.owed)
	}
	r := c.review
	err := r.run(mark)
	if errors.Is(err, errPastGone) || errors.Is(err, ErrGone) {
		r.giveUp(mark)
	} else if err != nil {
		return err
	} else if err := r.apply(mark); err != nil {
		return err
	}
	c.review = nil
	c.applied = r.target
	c.started = r.start
	c.moved = true
	c.hurryImages()
	if !r.isSilent() {
		c.amendsAt = []int64{mark}
		c.restsUntil = c.wall.Add(min(time.Duration(c.effort()-r.spent)*restPerEntry, longestRest))
	}
	return nil
}

// catchUp comes once a replay has reached its last commit. It applies what had been applied by then, and writes nothing.
func (c *corrector) catchUp(mark int64) error {
	last := wire.Arrears{Within: event.Forever, Applied: c.noted, Target: c.noted}
	if len(c.committed.Arrears) > 0 {
		last = c.committed.Arrears[0]
	}
	if applied := c.clamp(last.Applied); applied != c.applied {
		if c.review == nil {
			c.review = c.newReview(applied, event.Forever, event.Forever)
		}
		c.journal.allowed = math.MaxInt64
		if err := c.goOn(mark); err != nil {
			return err
		}
	}
	c.committed = nil
	c.hurryImages()
	if target := c.clamp(last.Target); target != c.applied {
		c.review = c.newReview(target, last.Amended, last.Within)
	}
	if c.owed = min(c.owed, last.Within); c.clamp(last.Target) == c.noted {
		c.owed = event.Forever
	}
	return nil
}

// clamp fits an extent between what is applied and what is noted. It lies outside only after a loss.
func (c *corrector) clamp(e wire.Extent) wire.Extent {
	return wire.Extent{Mark: min(max(e.Mark, c.applied.Mark), c.noted.Mark), Codicils: min(max(e.Codicils, c.applied.Codicils), c.noted.Codicils)}
}

func (c *corrector) transferPast(codec *event.Codec) {
	for _, number := range []*int64{
		&c.noted.Mark, &c.noted.Codicils, &c.applied.Mark, &c.applied.Codicils, &c.cause, &c.started, &c.shelf.count, &c.nextImageMark,
	} {
		event.Int(codec, number)
	}
	owed := c.arrears().Within // a review is not saved
	if event.Int(codec, &owed); codec.Loading() {
		c.owed = owed
		c.nextImageFed = c.imageEntries()
	}
	units := slices.Sorted(maps.Keys(c.origins))
	event.Slice(codec, &units, func(unit *int) {
		event.Int(codec, unit)
		if codec.Loading() {
			c.origins[*unit] = &origin{}
		}
		c.origins[*unit].transfer(codec)
	})
	for _, own := range c.circuits {
		own.transfer(codec)
	}
}
