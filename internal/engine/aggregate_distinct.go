package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
)

// distinct passes on the first copy of a value to enter, and the last to leave.
type distinct struct {
	inner   aggregator
	innerAt int
	layout  arena.Layout
	values  *arena.Family
	copies  arena.Part[int64]
	key     []byte
}

func newDistinct(inner aggregator) *distinct {
	d := &distinct{inner: inner}
	d.values = arena.NewFamily(&d.layout, 1)
	d.copies = arena.Reserve[int64](d.values.Layout)
	d.innerAt = reserveState(&d.layout, inner)
	return d
}

func (d *distinct) words() int { return d.layout.Words() }

func (d *distinct) keyOf(v event.Value) string {
	d.key = event.AppendKey(d.key[:0], v)
	return event.View(d.key)
}

func (d *distinct) change(at record, v event.Value, sign int64, f *frame) {
	if d.count(f.unit, at, d.keyOf(v), sign) {
		d.inner.change(at.Inner(d.innerAt), v, sign, f)
	}
}

// count adds copies of a value, or takes one away. It reports whether the value has come or gone.
func (d *distinct) count(u *unit, at record, key string, change int64) bool {
	value, added := d.values.Ensure(&u.Arena, at, key)
	copies := d.copies.In(value)
	*copies += change
	if *copies > 0 {
		return added
	}
	d.values.Remove(&u.Arena, value)
	return !added
}

func (d *distinct) result(at record, f *frame) event.Value {
	return d.inner.result(at.Inner(d.innerAt), f)
}

func (d *distinct) absorb(into, from place) {
	isNew := func(v event.Value) bool { return !d.values.Find(&into.Arena, into.at, d.keyOf(v)).Exists() }
	own, other := into.inner(d.innerAt), from.inner(d.innerAt)
	keepsValues := true
	switch inner := d.inner.(type) {
	case *sortedValues:
		from.eachValue(*arena.As[ref](other.at), func(v event.Value) {
			if isNew(v) {
				inner.add(into.unit, arena.As[ref](own.at), v)
			}
		})
	case *keptValues:
		inner.absorbSome(own, other, isNew)
	default:
		keepsValues = false
	}
	for value := range d.values.All(&from.Arena, from.at) {
		key := d.values.Key(value)
		if d.count(into.unit, into.at, key, *d.copies.In(value)) && !keepsValues {
			d.inner.change(own.at, event.NumberOfKey(key), 1, into.onEvent())
		}
	}
}

func (d *distinct) isEmpty(p place) bool { return d.values.Len(p.at) == 0 }

func (d *distinct) free(p place) {
	for value := range d.values.All(&p.Arena, p.at) {
		d.values.Remove(&p.Arena, value)
	}
	d.inner.free(p.inner(d.innerAt))
}

func (d *distinct) transfer(t *transfer, p place) {
	t.family(d.values, p, func(value place) { event.Int(t.Codec, d.copies.In(value.at)) })
	d.inner.transfer(t, p.inner(d.innerAt))
}
