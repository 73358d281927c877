package engine

import (
	"errors"
	"fmt"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/format1"
)

// The methods in this file move the state of one key of a keyed unit. Their cost does not depend on the other keys.
// A key is as a Picker gives it. Call them wherever Snapshot may be called.

// ExportKey returns a key's state for ImportKey, or nil if it has none. The engine goes on with it, unless it is dropped.
func (e *Engine) ExportKey(source *ir.Unit, key string) []byte {
	u, found := e.findKey(source, key)
	if !found.Exists() {
		return nil
	}
	p := e.beginPage(event.NewEncoder(nil), unitFingerprint(e.program.Program, source))
	p.unit = u
	event.Int(p.Codec, &e.now)
	event.Int(p.Codec, &e.serial)
	p.saveKey(u.plan.keys(), found)
	return p.seal()
}

// DropKey frees a key's state, and gives no rows.
func (e *Engine) DropKey(source *ir.Unit, key string) {
	if u, found := e.findKey(source, key); found.Exists() {
		k := u.plan.keys()
		k.remove(k.enter(u, found))
		u.Sweep()
	}
}

// ImportKey takes over what ExportKey has returned at the same time, in place of any state that the key has here.
// The engines must have the same program, but may differ in their units and shards.
func (e *Engine) ImportKey(source *ir.Unit, state []byte) error {
	if len(state) == 0 || e.err != nil {
		return e.err
	}
	if !source.Keyed || !e.Awake(source) || e.pastCutover() {
		return errors.New("cannot import a key: its rule is not split by key, or does not run here")
	}
	u := e.unitOf(source)
	e.err = e.takeOver(u, state, func(t *transfer) {
		var key string
		t.Borrowed(&key)
		k := u.plan.keys()
		t.section(func() { k.loadKey(t, key) })
		t.nothing()
	})
	return e.err
}

func (e *Engine) findKey(source *ir.Unit, key string) (*unit, record) {
	u := e.unitOf(source)
	if u == nil || !source.Keyed {
		return nil, record{}
	}
	k := u.plan.keys()
	if k.isText {
		value, _ := event.CutKey(key)
		key = textKey(value)
	}
	return u, k.family.Find(&u.Arena, u.of(k.statement).root, key)
}

func unitFingerprint(program *ir.Program, u *ir.Unit) uint64 {
	return program.Fingerprint + uint64(u.ID)
}

// takeOver reads some of a unit's state that another engine has written at the same time.
func (e *Engine) takeOver(u *unit, state []byte, read func(*transfer)) (err error) {
	var taken int64
	e.load(func() {
		err = e.unseal(state, unitFingerprint(e.program.Program, u.plan.Unit), format1.Translator.Parcel, func(t *transfer) {
			var serial uint64
			event.Int(t.Codec, &taken)
			event.Int(t.Codec, &serial)
			// Serials are compared only within a statement and a key, so those of several engines may overlap.
			e.serial = max(e.serial, serial)
			t.unit = u
			read(t)
		})
	})
	if err == nil && taken != e.now && e.options.Tracer == nil { // a trace may look rows up in a later state
		err = fmt.Errorf("it was taken at time %d, but the clock is at %d", taken, e.now)
	}
	if err != nil {
		return fmt.Errorf("cannot hand over the state of %s: %w", u.plan.Statements[0].Name, err)
	}
	return nil
}
