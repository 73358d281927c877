package engine

import (
	"errors"
	"strings"
)

// ErrAbandoned is the error of a checkpoint during which a unit has stopped, or another has begun. Its pages are void.
var ErrAbandoned = errors.New("the checkpoint was abandoned")

// A Checkpoint is an engine's state as it was at one moment, written a page at a time while the engine goes on.
//
// What belongs to no key is written at once. The keys follow, and a key that is about to change is written first.
type Checkpoint struct {
	// Whole is set if its pages can be restored without those of the checkpoints before it.
	Whole bool

	engine *Engine
	first  []byte
	open   *page
	units  []*unit // that have keys to write
}

// changeLog is what has happened to a unit since the last checkpoint began.
// A keyed statement's family has the keys that have changed since then at its end.
type changeLog struct {
	any bool
	// whole is set if no checkpoint has the unit's present heap.
	whole        bool
	firstChanged ref
	gone         []string

	// The checkpoint that is being written has yet to write the keys from next up to firstChanged.
	next      ref
	writesAll bool
}

// BeginCheckpoint may be called wherever Snapshot may. Unless whole is set, the checkpoint may leave out
// what has not changed since the one before, which must have been written to its end and kept.
func (e *Engine) BeginCheckpoint(whole bool) *Checkpoint {
	e.abandonCheckpoint()
	e.epoch++
	c := &Checkpoint{Whole: true, engine: e, open: e.newPage(nil)}
	e.checkpoint = c
	first := e.newPage(nil)
	first.writeClock()
	for _, u := range e.statefulUnits() {
		u.changes.whole = u.changes.whole || whole
		c.Whole = c.Whole && u.changes.whole
		c.begin(first, u)
	}
	c.first = first.seal()
	return c
}

func (c *Checkpoint) begin(first *page, u *unit) {
	changes, k := u.changes, u.plan.keys()
	u.changes = changeLog{next: changes.firstChanged, writesAll: changes.whole}
	if !changes.any && !changes.whole {
		return
	}
	if k == nil {
		c.engine.reserve(first.Codec, u.Bytes())
	}
	first.writeUnit(u, changes.whole)
	if k == nil {
		return
	}
	c.units = append(c.units, u)
	if changes.whole {
		u.changes.next = k.family.First(u.of(k.statement).root)
		return
	}
	for _, key := range changes.gone {
		first.begin(goneEntry, u)
		first.Borrowed(&key)
	}
}

// Next returns the next page, which has about so many bytes, and reports whether more follow. Call it between the engine's other methods.
func (c *Checkpoint) Next(bytes int) (page []byte, more bool, err error) {
	if c.engine.checkpoint != c {
		return nil, false, ErrAbandoned
	}
	if c.first != nil {
		page, c.first = c.first, nil
	} else {
		c.writeKeys(bytes)
		page = c.open.seal()
		c.open = c.engine.newPage(make([]byte, 0, min(len(page), bytes)*9/8))
	}
	if len(c.units) == 0 {
		c.engine.checkpoint = nil
	}
	return page, len(c.units) > 0, nil
}

func (c *Checkpoint) writeKeys(bytes int) {
	for len(c.units) > 0 {
		u := c.units[0]
		changes := &u.changes
		if changes.next == 0 || changes.next == changes.firstChanged {
			changes.next = 0
			c.units = c.units[1:]
			continue
		}
		key := u.At(changes.next)
		changes.next = u.plan.keys().family.Next(key)
		c.write(u, key)
		if c.open.size() >= bytes {
			return
		}
	}
}

func (c *Checkpoint) write(u *unit, key record) {
	c.open.writeKey(u, key)
	u.plan.keys().state.In(key).storedIn = c.engine.epoch
}

// abandonCheckpoint has the next one write everything, since the units no longer know what is stored.
func (e *Engine) abandonCheckpoint() {
	if e.checkpoint == nil {
		return
	}
	e.checkpoint = nil
	for _, u := range e.units {
		u.changes.whole = true
		u.changes.next = 0
	}
}

// noteChange comes before a key's first change since the last checkpoint began.
func (k *keySplit) noteChange(u *unit, key record) {
	e, state := u.engine, k.state.In(key)
	isOwed := u.changes.writesAll || state.changedIn == e.epoch-1
	if e.checkpoint != nil && isOwed && state.storedIn != e.epoch {
		e.checkpoint.write(u, key)
	}
	k.stepOver(&u.changes.next, key)
	k.family.MoveToEnd(&u.Arena, key)
	k.adopt(u, key)
}

// adopt counts a key at the end of the family among the changed.
func (k *keySplit) adopt(u *unit, key record) {
	k.state.In(key).changedIn = u.engine.epoch
	u.changes.any = true
	if u.changes.firstChanged == 0 {
		u.changes.firstChanged = key.Ref
	}
}

func (k *keySplit) noteRemoval(p place) {
	k.stepOver(&p.changes.next, p.at)
	k.stepOver(&p.changes.firstChanged, p.at)
	if k.state.In(p.at).storedIn != 0 {
		p.changes.gone = append(p.changes.gone, strings.Clone(k.family.Key(p.at)))
	}
}

// stepOver moves a place in the family on, if it is at a key that is about to leave from there.
func (k *keySplit) stepOver(place *ref, key record) {
	if *place == key.Ref {
		*place = k.family.Next(key)
	}
}
