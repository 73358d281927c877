package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/event"
	"insitu/internal/engine/format1"
	"insitu/internal/expr"
)

// stateFormat is the first number in a page, a parcel and an exported key. Any change to a transfer method needs a new one.
const stateFormat = 2

// ErrFormat is wrapped by the error of state that a later release has written.
var ErrFormat = errors.New("use a newer one")

// checksumSize is the length of the hash that ends a page.
const checksumSize = 8

// A snapshot is one page with all entries. A checkpoint is several pages, which may leave out what has not changed.
type entryKind uint8

const (
	noMoreEntries entryKind = iota
	// clockEntry is a section with the clock, the queue, the variables and the retirement.
	clockEntry
	// unitEntry is a unit's ID, whether the keys in earlier pages are void, and a section with what belongs to no key.
	unitEntry
	// keyEntry is a unit's ID, a key, and a section with its state.
	keyEntry
	// goneEntry is a unit's ID, and a key that has no state any more.
	goneEntry
)

// Snapshot returns the state. Call it after Start, Send, Advance or Wake, not after Import.
func (e *Engine) Snapshot() []byte { return e.AppendSnapshot(nil) }

// AppendSnapshot spares a caller that wraps the snapshot a copy of it.
func (e *Engine) AppendSnapshot(b []byte) []byte {
	p := e.newPage(b)
	e.reserve(p.Codec, e.StateBytes())
	p.writeClock()
	for _, u := range e.statefulUnits() {
		p.writeUnit(u, true)
		if k := u.plan.keys(); k != nil {
			for key := range k.family.All(&u.Arena, u.of(k.statement).root) {
				p.writeKey(u, key)
			}
		}
	}
	return p.seal()
}

func (e *Engine) statefulUnits() []*unit {
	return slices.DeleteFunc(slices.Clone(e.units), func(u *unit) bool { return u.plan.Stateless })
}

// reserve gives large state all its room at once, since a buffer that grows leaves several times its size behind.
func (e *Engine) reserve(c *event.Codec, bytes int64) {
	const large = 16 << 20
	if bytes < large {
		return
	}
	if e.options.Memory != nil {
		e.options.Memory.MakeRoom(bytes)
	}
	c.Grow(int(bytes))
}

// page is stored state that is being written: a format number, a fingerprint, the contents, and then a checksum.
type page struct {
	transfer
	engine *Engine
	start  int
}

func (e *Engine) newPage(b []byte) *page {
	return e.beginPage(event.NewEncoder(b), e.program.fingerprint)
}

func (e *Engine) beginPage(c *event.Codec, fingerprint uint64) *page {
	p := &page{transfer: transfer{Codec: c}, engine: e, start: len(c.Bytes())}
	event.Int(c, new(stateFormat))
	event.Int(c, &fingerprint)
	return p
}

func (p *page) size() int { return len(p.Bytes()) - p.start }

func (p *page) seal() []byte {
	event.Int(p.Codec, new(noMoreEntries))
	return binary.BigEndian.AppendUint64(p.Bytes(), xxhash.Sum64(p.Bytes()[p.start:]))
}

func (p *page) begin(kind entryKind, u *unit) {
	p.unit = u
	event.Int(p.Codec, &kind)
	event.Int(p.Codec, &u.plan.ID)
}

func (p *page) writeClock() {
	event.Int(p.Codec, new(clockEntry))
	p.section(func() { p.engine.transferClock(p.Codec) })
}

func (p *page) writeUnit(u *unit, voidsKeys bool) {
	p.begin(unitEntry, u)
	p.Flag(voidsKeys)
	p.section(p.unkeyed)
}

func (p *page) writeKey(u *unit, key record) {
	p.begin(keyEntry, u)
	p.saveKey(u.plan.keys(), key)
}

func (e *Engine) transferClock(c *event.Codec) {
	event.Int(c, &e.now)
	event.Int(c, &e.serial)
	event.Int(c, &e.advanced)
	e.queue.transfer(c)
	for i := range e.variables {
		c.Value(&e.variables[i])
	}
	e.transferRetirement(c)
}

// Restore loads a snapshot of an engine with the same program, units and shard. Or it loads
// the pages of a whole checkpoint, followed by those of any later checkpoints, in their order.
func (e *Engine) Restore(pages ...[]byte) error {
	r := restorer{engine: e, units: map[int]*restoredUnit{}}
	for _, u := range e.statefulUnits() {
		r.units[u.plan.ID] = &restoredUnit{unit: u, gone: map[string]bool{}}
	}
	var err error
	e.load(func() {
		for i := len(pages) - 1; i >= 0 && err == nil; i-- {
			err = e.unseal(pages[i], e.program.fingerprint, format1.Translator.Snapshot, r.read)
		}
	})
	if err == nil && !r.isComplete() {
		err = event.ErrDamaged
	}
	if err != nil {
		return fmt.Errorf("cannot restore the snapshot: %w", err)
	}
	e.started = true
	e.catchUpWithRetirement()
	return e.err
}

// A restorer reads the newest page first, and passes over what a newer one has settled.
type restorer struct {
	engine   *Engine
	hasClock bool
	units    map[int]*restoredUnit
}

type restoredUnit struct {
	*unit
	loaded bool
	// complete is set after the page that voids the keys of those before it.
	complete, completing bool
	gone                 map[string]bool
}

func (r *restorer) isComplete() bool {
	for _, u := range r.units {
		if !u.complete {
			return false
		}
	}
	return r.hasClock
}

func (r *restorer) read(t *transfer) {
	for {
		var kind entryKind
		event.Int(t.Codec, &kind)
		switch kind {
		case noMoreEntries:
			for _, u := range r.units {
				u.complete = u.completing
			}
			return
		case clockEntry:
			t.unit = r.engine.units[0]
			t.section(unless(r.hasClock, func() { r.engine.transferClock(t.Codec) }))
			r.hasClock = true
		default:
			var id int
			event.Int(t.Codec, &id)
			r.units[id].read(t, kind)
		}
	}
}

// unless returns nil, with which a section is passed over, if it is known already.
func unless(known bool, read func()) func() {
	if known {
		return nil
	}
	return read
}

func (u *restoredUnit) read(t *transfer, kind entryKind) {
	t.unit = u.unit
	if kind == unitEntry {
		u.completing = t.Flag(false) || u.completing
		t.section(unless(u.loaded, t.unkeyed))
		u.loaded = true
		return
	}
	var key string
	t.Borrowed(&key)
	if kind == goneEntry {
		u.gone[key] = true
		return
	}
	k := u.plan.keys()
	isSettled := u.complete || u.gone[key] || k.family.Find(&u.Arena, u.of(k.statement).root, key).Exists()
	t.section(unless(isSettled, func() { k.loadKey(t, key) }))
}

// load runs a function that reads state.
func (e *Engine) load(read func()) {
	e.loading = true
	read()
	e.loading = false
	e.lineUpLoaded()
	for _, u := range e.units {
		if u.Grown {
			u.Sweep()
			u.report()
		}
	}
}

// An upgrade translates the contents of a page from format 1.
type upgrade func(format1.Translator, []byte) ([]byte, error)

func (e *Engine) translator() format1.Translator {
	t := format1.Translator{Program: e.program.Program, Meter: NewMeter}
	for _, u := range e.program.units {
		t.Units = append(t.Units, u.Unit)
	}
	return t
}

// unseal checks a page, and reads it.
func (e *Engine) unseal(data []byte, wantFingerprint uint64, translate upgrade, read func(*transfer)) error {
	end := max(len(data)-checksumSize, 0)
	c := event.NewDecoder(data[:end], e.program.Schemas)
	var format int
	var fingerprint uint64
	event.Int(c, &format)
	event.Int(c, &fingerprint)
	switch {
	case end == 0 || binary.BigEndian.Uint64(data[end:]) != xxhash.Sum64(data[:end]):
		return event.ErrDamaged
	case format != stateFormat && format != format1.Number:
		return fmt.Errorf("it has format %d, and this release reads formats up to %d, so %w", format, stateFormat, ErrFormat)
	case fingerprint != wantFingerprint:
		return errors.New("it is for other rules, or for another shard")
	case format == format1.Number:
		contents, err := translate(e.translator(), c.Bytes())
		if err != nil {
			return err
		}
		c.Reset(contents)
	}
	// A checksum rules out accidents, but the bytes may still have been made up.
	err := expr.Guarded(func() error {
		read(newTransfer(c, nil))
		return c.Finish()
	})
	if err != nil {
		e.timers.loaded = nil
		return event.ErrDamaged
	}
	return nil
}

// findFingerprint returns a number that differs between programs in which stored state would mean something else.
func (p *program) findFingerprint(options *Options) uint64 {
	parts := fmt.Append(nil, options.Shard, options.Shards, len(p.Variables))
	for _, s := range p.statements {
		if s != nil {
			parts = binary.AppendUvarint(binary.AppendUvarint(parts, s.Identity), uint64(s.Rank))
		}
	}
	for _, schema := range p.OwnSchemas() {
		for _, field := range schema.Declared() {
			parts = append(append(parts, field.Name...), byte(field.Type.Kind))
		}
		parts = append(parts, ';')
	}
	return xxhash.Sum64(parts)
}
