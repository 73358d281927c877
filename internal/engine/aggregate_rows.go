package engine

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
	"insitu/internal/expr"
)

// keptValues gives the functions that need each value: in the order of arrival, sorted by other keys, or for a user's code.
type keptValues struct {
	*ir.Aggregate
	index   eval
	order   order
	shelves []*rows.Shelf
	fault   func(*frame, error)
	// numbers is set for a table's column with several writers, whose shares are merged in the order of arrival.
	numbers bool
}

type keptState struct {
	values []keptValue
	// accumulator has been given the first fed values.
	accumulator ir.Accumulator
	fed         int
}

type keptValue struct {
	value event.Value
	// from is the tuple that it came from, which identifies it when that leaves.
	from  row
	order []event.Value
	// number is zero unless the column has several writers.
	number uint64
}

// keptValueBytes is what a keptValue takes besides its strings.
const keptValueBytes = 80

func (c *compiler) keptValues(source *ir.Aggregate, shelves []*rows.Shelf) *keptValues {
	return &keptValues{Aggregate: source, index: c.Expr(source.Index), order: c.order(source.Order), shelves: shelves, fault: c.Fault}
}

func (*keptValues) words() int { return 1 }

func (*keptValues) open(p place) *keptState {
	return arena.As[arena.Box[keptState]](p.at).Open(&p.Arena)
}

func (*keptValues) values(p place) []keptValue {
	if state := arena.As[arena.Box[keptState]](p.at).Get(&p.Arena); state != nil {
		return state.values
	}
	return nil
}

func (k *keptValues) isSorted() bool { return k.Kind == ir.AggSorted || k.Kind == ir.AggSortedFirst }

func (k *keptValues) insert(p place, i int, kept keptValue) {
	state := k.open(p)
	kept = keptValue{p.Retain(kept.value), p.Hold(kept.from), p.retainAll(kept.order), kept.number}
	state.values = slices.Insert(state.values, i, kept)
	p.Items++
	p.Charge(keptValueBytes)
}

func (k *keptValues) delete(p place, i int) {
	state := k.open(p)
	kept := state.values[i]
	if i == 0 {
		state.values[0] = keptValue{}
		state.values = state.values[1:]
	} else {
		state.values = slices.Delete(state.values, i, i+1)
	}
	state.accumulator = nil
	p.Release(kept.value)
	p.Drop(kept.from)
	p.releaseAll(kept.order)
	p.Items--
	p.Charge(-keptValueBytes)
}

func (k *keptValues) change(at record, v event.Value, sign int64, f *frame) {
	p := place{f.unit, at}
	keys := expr.EvalAll(k.order.keys, f)
	if sign < 0 {
		k.remove(p, v, keys, f)
		return
	}
	i := k.search(p, keys, true)
	if k.Ever && k.Kind != ir.AggLast && int64(i) >= k.most(f) {
		return
	}
	kept := keptValue{value: v, order: keys}
	if !k.Ever {
		kept.from = p.keepTuple(f.rows[:f.width])
	}
	if k.numbers {
		kept.number = p.engine.nextSerial()
	}
	k.insert(p, i, kept)
	k.trim(p, f)
}

// most is how many values are needed if none will leave.
func (k *keptValues) most(f *frame) int64 {
	if k.Kind == ir.AggPlugin {
		return event.Forever
	}
	return k.index.Long(f, 0) + 1
}

func (k *keptValues) trim(p place, f *frame) {
	for k.Ever && int64(len(k.values(p))) > max(k.most(f), 0) {
		if k.Kind == ir.AggLast {
			k.delete(p, 0)
		} else {
			k.delete(p, len(k.values(p))-1)
		}
	}
}

// search returns the place of the first value with some sort keys, or the place after the last.
func (k *keptValues) search(p place, keys []event.Value, afterEquals bool) int {
	values := k.values(p)
	return sort.Search(len(values), func(i int) bool {
		sign := k.order.compare(values[i].order, keys)
		return sign > 0 || sign == 0 && !afterEquals
	})
}

func (k *keptValues) remove(p place, v event.Value, keys []event.Value, f *frame) {
	values := k.values(p)
	isIt := func(i int) bool { return slices.Equal(p.tupleAt(&values[i].from), f.rows[:f.width]) }
	// It may lie before its equals if its keys read a variable that has changed.
	start := k.search(p, keys, false)
	for n := range values {
		if i := (start + n) % len(values); isIt(i) {
			k.delete(p, i)
			return
		}
	}
	// The last copy to leave is not the one that entered first.
	i := slices.IndexFunc(values, func(kept keptValue) bool { return event.Equal(kept.value, v) })
	if i >= 0 && k.Distinct && !k.isSorted() {
		k.delete(p, i)
	}
}

func (k *keptValues) result(at record, f *frame) event.Value {
	p := place{f.unit, at}
	values := k.values(p)
	var index int64
	if k.index != nil {
		index = k.index.Long(f, -1)
	}
	switch {
	case k.Kind == ir.AggPlugin:
		return k.pluginResult(k.open(p), f)
	case index < 0 || index >= int64(len(values)):
		return event.Null
	case k.Kind == ir.AggFirst || k.Kind == ir.AggSortedFirst:
		return values[index].value
	case k.Kind == ir.AggLast:
		return values[int64(len(values))-1-index].value
	}
	all := make([]event.Value, len(values))
	for i, kept := range values {
		all[i] = kept.value
	}
	return event.Array(all)
}

func (k *keptValues) pluginResult(state *keptState, f *frame) (result event.Value) {
	err := expr.Guarded(func() (err error) {
		if state.accumulator == nil {
			state.accumulator = k.Plugin()
			state.fed = 0
		}
		for ; state.fed < len(state.values); state.fed++ {
			if err := state.accumulator.Add(state.values[state.fed].value); err != nil {
				return err
			}
		}
		result, err = state.accumulator.Result()
		return err
	})
	if err != nil {
		state.accumulator = nil
		k.fault(f, fmt.Errorf("an aggregate function: %w", err))
		return event.Null
	}
	return result
}

func (k *keptValues) absorb(into, from place) {
	k.absorbSome(into, from, func(event.Value) bool { return true })
}

// absorbSome puts first the values with no number, which are from when the column had one writer.
func (k *keptValues) absorbSome(into, from place, wanted func(event.Value) bool) {
	for _, kept := range k.values(from) {
		if wanted(kept.value) {
			kept.order = slices.Clone(kept.order)
			k.insert(into, len(k.values(into)), kept)
		}
	}
	slices.SortStableFunc(k.values(into), func(a, b keptValue) int {
		return cmp.Or(k.order.compare(a.order, b.order), cmp.Compare(a.number, b.number))
	})
	k.open(into).accumulator = nil
	k.trim(into, into.onEvent())
}

// unnumber is for a column that is left with one writer. Its later values have no number, and must not come before the earlier.
func (k *keptValues) unnumber(p place) {
	for i := range k.values(p) {
		k.values(p)[i].number = 0
	}
}

func (k *keptValues) isEmpty(p place) bool { return len(k.values(p)) == 0 }

func (k *keptValues) free(p place) {
	for !k.isEmpty(p) {
		k.delete(p, 0)
	}
	arena.As[arena.Box[keptState]](p.at).Clear(&p.Arena)
}

func (k *keptValues) transfer(t *transfer, p place) {
	for i := range t.Len(len(k.values(p))) {
		var kept keptValue
		if !t.Loading() {
			kept = k.values(p)[i]
		}
		t.Value(&kept.value)
		t.tuples(&kept.from, k.shelves)
		t.Values(&kept.order)
		event.Int(t.Codec, &kept.number)
		if t.Loading() {
			k.insert(p, i, kept)
			p.Drop(kept.from)
		}
	}
}
