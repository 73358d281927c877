package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// rate keeps the times that lie within a period of the latest. It has no result until it has dropped one.
type rate struct{ period int64 }

type rateState struct {
	times  arena.Vector[int64]
	warmed bool
}

func (*rate) words() int { return arena.WordsOf[rateState]() }

func (r *rate) change(at record, v event.Value, _ int64, f *frame) {
	state := arena.As[rateState](at)
	old, _ := slices.BinarySearch(state.times.Items(&f.Arena), v.Long()-r.period+1)
	state.warmed = state.warmed || old > 0
	state.times.Push(&f.Arena, v.Long())
	state.times.Delete(&f.Arena, 0, old)
	f.Items += 1 - old
}

func (r *rate) result(at record, _ *frame) event.Value {
	state := arena.As[rateState](at)
	if !state.warmed {
		return event.Null
	}
	return event.Double(float64(state.times.Len()*1000) / float64(r.period))
}

func (*rate) absorb(into, from place) {
	own, other := arena.As[rateState](into.at), arena.As[rateState](from.at)
	own.warmed = own.warmed || other.warmed
	for _, time := range other.times.Items(&from.Arena) {
		own.times.Push(&into.Arena, time)
	}
	into.Items += other.times.Len()
	slices.Sort(own.times.Items(&into.Arena))
}

func (*rate) isEmpty(p place) bool { return arena.As[rateState](p.at).times.Len() == 0 }

func (*rate) free(p place) {
	state := arena.As[rateState](p.at)
	p.Items -= state.times.Len()
	state.times.Clear(&p.Arena)
	*state = rateState{}
}

func (*rate) transfer(t *transfer, p place) {
	state := arena.As[rateState](p.at)
	t.Bool(&state.warmed)
	for i := range t.Len(state.times.Len()) {
		if t.Loading() {
			state.times.Push(&p.Arena, 0)
			p.Items++
		}
		event.Int(t.Codec, &state.times.Items(&p.Arena)[i])
	}
}

// lastLeft keeps the value of the latest row to leave.
type lastLeft struct{}

func (lastLeft) words() int { return arena.WordsOf[rows.Slot]() }

func (lastLeft) change(at record, v event.Value, sign int64, f *frame) {
	if sign < 0 {
		f.overwrite(arena.As[rows.Slot](at), v)
	}
}

func (lastLeft) result(at record, f *frame) event.Value { return f.Get(arena.As[rows.Slot](at)) }

func (l lastLeft) absorb(into, from place) {
	if !l.isEmpty(from) {
		into.overwrite(arena.As[rows.Slot](into.at), from.Get(arena.As[rows.Slot](from.at)))
	}
}

func (lastLeft) isEmpty(p place) bool          { return p.Peek(arena.As[rows.Slot](p.at)).IsNull() }
func (lastLeft) free(p place)                  { p.Clear(arena.As[rows.Slot](p.at)) }
func (lastLeft) transfer(t *transfer, p place) { t.slot(arena.As[rows.Slot](p.at)) }

func (u *unit) overwrite(slot *rows.Slot, v event.Value) {
	u.Clear(slot)
	u.Put(slot, v)
}

func (t *transfer) slot(slot *rows.Slot) {
	v := t.unit.Peek(slot)
	t.Value(&v)
	if t.Loading() {
		t.unit.overwrite(slot, v)
	}
}
