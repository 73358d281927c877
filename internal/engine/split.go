package engine

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// keySplit gives each key of a statement a record, below which lies all that the statement keeps for it.
//
// The record is made by the key's first event, and freed once it is idle. An event costs one lookup, since a
// group, a partition or a bucket that the key fixes lies in the record itself. And one key's state can be moved alone.
type keySplit struct {
	statement *statement
	family    *arena.Family
	state     arena.Part[keyState]
	keys      []typeKey
	isText    bool

	// timersCommute is set if the order in which the timers of one instant fire changes no row.
	timersCommute bool
}

type keyState struct {
	serial uint64
	// The checkpoints after which it was last changed, and in which it was last written.
	changedIn, storedIn uint32
}

type typeKey struct {
	schema *event.Schema
	key    keyFunc
	// implied are the fields that rows leave out, since the key has them.
	implied []impliedField
}

func (c *compiler) keySplit() *keySplit {
	s := c.statement
	k := &keySplit{statement: s, family: arena.NewFamily(s.root, 1)}
	if s.Context != nil && !s.ContextIsKey() {
		arena.Reserve[partitionState](k.family.Layout)
	}
	k.state = arena.Reserve[keyState](k.family.Layout)
	// The statement evaluates again the keys that can fault, and reports that then.
	quiet := c.quiet().onEvent()
	for _, schema := range s.Inputs {
		exprs := s.Keys[schema]
		k.isText = isTextKey(exprs)
		k.keys = append(k.keys, typeKey{schema: schema, key: quiet.key(exprs)})
	}
	return k
}

// finish comes after the body has been compiled.
func (k *keySplit) finish(c *compiler) {
	s := k.statement
	sites := s.timerSites
	k.timersCommute = len(sites) == 1 && sites[0].onePerKey && s.levels == nil
	if s.ContextIsKey() && s.startsActive() {
		for _, partition := range s.Context[0].Partitions {
			c.filter(partition.Filter, 0, startPriority).opens = true
		}
	}
	key := func(f *frame) string { return k.of(f.step.event.Schema).key(f) }
	if len(k.keys) == 1 {
		key = k.keys[0].key
	}
	for _, f := range s.filters {
		f.lookups = append(f.lookups, lookup{family: k.family, key: key})
	}
}

// startsActive reports whether a partition does anything before an event comes that its body takes.
func (s *statement) startsActive() bool {
	return s.limiter() != nil || slices.ContainsFunc(s.allStreams(), (*stream).startsActive)
}

// property compiles one of a context that is no more than the key.
func (k *keySplit) property(e *ir.Expr) eval {
	part := e.Index - ir.SlotFirstKey
	if part < 0 {
		name := event.String(k.statement.Context[0].Name)
		return func(*frame) event.Value { return name }
	}
	return func(f *frame) event.Value { return f.copyOut(k.part(f.key, part)) }
}

// of returns the key of one of the statement's input types.
func (k *keySplit) of(schema *event.Schema) *typeKey {
	i := 0
	for k.keys[i].schema != schema {
		i++
	}
	return &k.keys[i]
}

// find enters the arriving event's key. If that has no record, it makes one for an event that can open it.
func (k *keySplit) find(root place, filters []*filter) record {
	u := root.unit
	key := k.of(u.step.event.Schema).key(u.onEvent())
	found, hash := k.family.Search(&u.Arena, root.at, key)
	switch {
	case found.Exists():
		k.enter(u, found)
	case u.opensAny(filters):
		found = k.family.Add(&u.Arena, root.at, key, hash)
		k.adopt(u, found)
		k.state.In(found).serial = u.engine.nextSerial()
		k.statement.startPartition(k.enter(u, found), 0)
	}
	return found
}

func (u *unit) opensAny(filters []*filter) bool {
	for _, f := range filters {
		if f.opens && f.opensIf.Passes(u.onEvent()) {
			return true
		}
	}
	return false
}

// enter makes a key the one at hand. It must come before any change to the key's state.
func (k *keySplit) enter(u *unit, key record) place {
	u.key = key
	if k.state.In(key).changedIn != u.engine.epoch {
		k.noteChange(u, key)
	}
	return place{u, key}
}

// touch is enter for a turn that may leave the key idle.
func (k *keySplit) touch(u *unit, key record) place {
	u.touched = append(u.touched, key.Ref)
	return k.enter(u, key)
}

func (k *keySplit) freeIdle(u *unit) {
	for _, key := range u.touched {
		p := u.placeOf(key)
		isLive := k.state.In(p.at).serial != 0
		if isLive && k.statement.idle(p) {
			k.remove(p)
		}
	}
	u.touched = u.touched[:0]
}

// remove frees a key that has been entered.
func (k *keySplit) remove(p place) {
	p.key = p.at
	k.statement.freePartition(p, 0)
	k.noteRemoval(p)
	k.state.In(p.at).serial = 0
	k.family.Remove(&p.Arena, p.at)
}

// inOrder lists the keys, oldest first. The family has them in the order of their changes.
func (k *keySplit) inOrder(u *unit) (keys []ref) {
	for key := range k.family.All(&u.Arena, u.of(k.statement).root) {
		keys = append(keys, key.Ref)
	}
	serial := func(key ref) uint64 { return k.state.Of(&u.Arena, key).serial }
	slices.SortStableFunc(keys, func(a, b ref) int { return cmp.Compare(serial(a), serial(b)) })
	return keys
}

// transferKey writes or reads all that lies below a key's record.
func (k *keySplit) transferKey(t *transfer, p place) {
	p.key = p.at
	event.Int(t.Codec, &k.state.In(p.at).serial)
	k.statement.transferPartition(t, p, 0)
}

// loadKey reads the state of a key, in place of any that it has here.
func (k *keySplit) loadKey(t *transfer, key string) {
	u := t.unit
	found, added := k.family.Ensure(&u.Arena, u.of(k.statement).root, key)
	if !added {
		k.remove(k.enter(u, found))
		found, _ = k.family.Ensure(&u.Arena, u.of(k.statement).root, key)
	}
	k.adopt(t.unit, found)
	k.transferKey(t, place{t.unit, found})
}
