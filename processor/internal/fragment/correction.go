package fragment

import (
	"cmp"
	"maps"
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// mostKeys is how many a correction runs apart. With more, it runs all.
const mostKeys = 1 << 16

// A correction runs one circuit again, in two twins, over a stretch of time.
type correction struct {
	*circuit
	review           *review
	earliest, latest int64        // the marks before the first entry that is amended, and after the last
	keys             *engine.Keys // nil for all

	from, until int64
	base        *image // nil unless it starts from one
	feedsOpen   bool   // its rows go to another circuit that may have something to finish
	errands     []errand

	twins      [views]*rules
	mark       int64
	hasRetired bool
	wasOpen    bool // the second twin has had something to finish
	isOver     bool

	renewed []*image
	clauses []wire.Clause
}

// An errand is something to do when the twins are at a mark.
type errand struct {
	mark int64
	do   func() error
}

func compareBeginnings(a, b *correction) int { return cmp.Compare(a.from, b.from) }

func (c *correction) running() []*ir.Unit { return c.review.running(c.stateful) }

func (c *correction) addKey(key []byte, hasKey bool) {
	if c.keys == nil || !hasKey || len(c.keys.Set) >= mostKeys {
		c.keys = nil
		return
	}
	c.keys.Set[string(key)] = true
}

func (c *correction) absorb(other *correction) {
	c.earliest, c.latest = min(c.earliest, other.earliest), max(c.latest, other.latest)
	if c.keys == nil || other.keys == nil {
		c.keys = nil
		return
	}
	maps.Copy(c.keys.Set, other.keys.Set)
}

// plan chooses where the correction begins and ends, and whether its keys can run apart.
func (c *correction) plan() {
	r := c.review
	c.from, c.until = event.NoMark, event.Forever
	c.base = c.images.latestSound(c.earliest)
	switch {
	case c.base != nil:
		c.from = c.base.mark
	case c.horizon != rulediff.NoHorizon && c.earliest-c.horizon-1 >= c.awakeSince():
		c.from = c.earliest - c.horizon - 1
	}
	if c.horizon != rulediff.NoHorizon {
		c.until = min(c.latest+c.horizon+1, event.Forever)
	}
	if c.images.toRenew(c.earliest, c.from) != nil || !c.canRunApart() {
		c.keys = nil
	}
	if r.life.phase >= draining {
		c.until = min(c.until, max(r.life.halt, c.from))
		c.feedsOpen = r.life.feedsDrain(c.units)
	}
}

// awakeSince returns the mark from which the circuit's one unit has had all its events.
func (c *correction) awakeSince() int64 {
	r := c.review
	switch o := r.origins[c.stateful[0].ID]; {
	case o != nil:
		return o.mark
	case r.life.first():
		return r.start
	}
	return event.Forever
}

func (c *correction) canRunApart() bool {
	r, unit := c.review, c.stateful[0]
	if r.life.phase < draining {
		return r.engine.Awake(unit)
	}
	needsAll := func(g gift) bool { return c.earliest < r.life.end && !g.takesKeys }
	return (unit.Keyed || !r.engine.Awake(unit) || r.life.halt == r.life.end) && !slices.ContainsFunc(r.giftsOf(c.circuit), needsAll)
}

// begin sets up the twins. It changes nothing before it has all that it needs.
func (c *correction) begin() error {
	r := c.review
	wakings, err := c.wakings()
	if err != nil {
		return err
	}
	c.errands = wakings
	for _, mark := range c.images.toRenew(c.earliest, c.from) {
		c.errands = append(c.errands, errand{mark, func() error {
			c.renewed = append(c.renewed, r.imageOf(c.circuit, c.twins[after].engine, mark))
			return nil
		}})
	}
	if r.life.phase >= draining {
		c.errands = append(c.errands, errand{max(r.life.end, c.from), c.retire})
	}
	slices.SortStableFunc(c.errands, func(a, b errand) int { return cmp.Compare(a.mark, b.mark) })
	startsDormant := c.base != nil || c.from == event.NoMark && !r.life.first()
	for view := range views {
		c.twins[view] = newTwinRules(r.twin(max(c.earliest, r.amended, c.soundFrom)), r.running(c.units), startsDormant)
		if err := c.twins[view].start(c.startOf(view)); err != nil {
			return err
		}
	}
	c.mark = c.from
	return nil
}

// startOf returns the time at which a twin starts.
func (c *correction) startOf(view int) int64 {
	r := c.review
	switch {
	case c.from != event.NoMark:
		return c.from
	case view == before && r.life.first() && c.needsStart():
		return r.started
	}
	return r.start
}

// wants takes an entry's readers, and its event.
func (c *correction) wants(units []*ir.Unit, ev *event.Event, stamp *event.Stamp) bool {
	if stamp.Within(c.from) || !stamp.Within(c.until) || !slices.ContainsFunc(units, c.has) {
		return false
	}
	if c.keys == nil {
		return true
	}
	var room [64]byte
	key, hasKey := c.key(room[:0], ev)
	return !hasKey || c.keys.Set[string(key)]
}

func (c *correction) feed(entry *revised) (err error) {
	for view, twin := range c.twins {
		if entry.count[view] > 0 && err == nil {
			err = twin.feed(entry.lane, entry.Entry)
		}
	}
	return err
}

// nextPause returns the next mark at which the twins must stop. Past the cutover they stop at each, to see if anything is open.
func (c *correction) nextPause() int64 {
	switch {
	case c.isOver:
		return event.Forever
	case c.hasRetired && !c.feedsOpen:
		return c.mark
	case len(c.errands) > 0:
		return min(c.errands[0].mark, c.until)
	}
	return c.until
}

func (c *correction) advance(mark int64) error {
	mark = min(mark, c.until)
	for len(c.errands) > 0 && c.errands[0].mark <= mark {
		next := c.errands[0]
		c.errands = c.errands[1:]
		if err := cmp.Or(c.advanceTwins(next.mark), next.do()); err != nil {
			return err
		}
	}
	for c.hasRetired && c.mark < mark && c.isOpen() {
		if err := c.advanceTwins(min(max(c.mark+1, c.nextDue()), mark)); err != nil {
			return err
		}
	}
	if c.hasRetired && !c.isOpen() {
		c.isOver = true
		return nil
	}
	c.isOver = mark == c.until
	return c.advanceTwins(mark)
}

func (c *correction) nextDue() int64 {
	next := event.Forever
	for _, twin := range c.twins {
		if due, ok := twin.nextDue(); ok {
			next = min(next, due)
		}
	}
	return next
}

func (c *correction) advanceTwins(mark int64) (err error) {
	c.mark = max(c.mark, mark)
	for _, twin := range c.twins {
		err = cmp.Or(err, twin.advance(mark))
	}
	return err
}

// retire ends the twins' version, and notes how the state that it has handed over is to change.
func (c *correction) retire() (err error) {
	if c.earliest < c.review.life.end {
		c.clauses, err = c.review.clausesOf(c)
	}
	for _, twin := range c.twins {
		twin.retire()
	}
	c.hasRetired = true
	return err
}

// isOpen reports whether twins that have retired can still make a difference.
func (c *correction) isOpen() bool {
	opens := c.twins[after].engine.Open() > 0
	c.wasOpen = c.wasOpen || opens
	return opens || c.twins[before].engine.Open() > 0 || c.feedsOpen
}

// release lets the twins go if the correction is over, and reports whether it is.
func (c *correction) release() bool {
	if c.isOver {
		c.twins = [views]*rules{}
	}
	return c.isOver
}

// apply comes when the whole review has caught up.
func (c *correction) apply() (err error) {
	r := c.review
	c.images.spoil(c.earliest, c.renewed)
	if !c.isOver {
		err = c.takeOver()
	}
	if c.wasOpen && r.life.reopen(c.mark, r.engine.Open() > 0) {
		r.changes++
	}
	return err
}

func (c *correction) takeOver() error {
	r := c.review
	units := c.running()
	if r.life.phase >= draining {
		units = slices.DeleteFunc(units, func(unit *ir.Unit) bool { return !r.engine.Awake(unit) })
	}
	return r.engine.Correct(r.identity(), units, c.twins[before].engine, c.twins[after].engine, c.keys)
}
