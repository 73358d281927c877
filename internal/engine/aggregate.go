package engine

import (
	"math"

	"insitu/internal/base/event"
	"insitu/internal/base/exact"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// aggregator is an aggregate function. Its place is its own part of a group's record, which is empty while it is zeros.
// Its result depends on the values that it holds, never on those that have left.
type aggregator interface {
	words() int
	// change adds a value with the sign 1, and takes it out with -1. The frame has the value's rows.
	change(at record, v event.Value, sign int64, f *frame)
	result(at record, f *frame) event.Value
	// absorb adds the values of another state.
	absorb(into, from place)
	isEmpty(place) bool
	free(place)
	transfer(*transfer, place)
}

// aggregate feeds an aggregator with the rows of a group.
type aggregate struct {
	arg       eval
	filter    test
	keepsNull bool
	ever      bool
	state     aggregator
	offset    int
	// countsRows is set for a plain count(*), which needs no call.
	countsRows bool
}

func (c *compiler) aggregate(source *ir.Aggregate, state aggregator, offset int) *aggregate {
	return &aggregate{
		arg: c.Glance(source.Arg), filter: c.Test(source.Filter), keepsNull: keepsNull(source), ever: source.Ever,
		state: state, offset: offset, countsRows: state == counter{} && source.Arg == nil && source.Filter == nil && !source.Ever,
	}
}

func keepsNull(a *ir.Aggregate) bool {
	return a.Kind >= ir.AggFirst && a.Kind <= ir.AggWindow && !a.Ever
}

func reserveState(l *arena.Layout, state aggregator) (offset int) {
	offset = l.Reserve(state.words()*arena.WordSize, arena.WordSize)
	if d, isDistinct := state.(*distinct); isDistinct {
		l.LeadsToFirst(offset, d.values)
	}
	return offset
}

func (a *aggregate) apply(group record, f *frame, sign int64) {
	if sign < 0 && a.ever || !a.filter.Passes(f) {
		return
	}
	var v event.Value
	if a.arg != nil {
		v = a.arg(f)
		if v.IsNull() && !a.keepsNull {
			return
		}
	}
	a.state.change(group.Inner(a.offset), v, sign, f)
}

// aggregator takes the shelves of the rows that its values come from, if it knows them.
func (c *compiler) aggregator(source *ir.Aggregate, shelves []*rows.Shelf) aggregator {
	plain := c.plainAggregator(source, shelves)
	if source.Distinct {
		return newDistinct(plain)
	}
	return plain
}

func (c *compiler) plainAggregator(source *ir.Aggregate, shelves []*rows.Shelf) aggregator {
	switch kind := source.Kind; kind {
	case ir.AggCount:
		return counter{}
	case ir.AggRate:
		return &rate{source.Period}
	case ir.AggLastLeft:
		return lastLeft{}
	case ir.AggSum, ir.AggAvg, ir.AggStddev:
		if source.Type.Kind == event.KindDecimal {
			return &decimalSum{isAverage: kind == ir.AggAvg, fault: c.Fault}
		}
		if source.Type.Kind.Integral() {
			return &wholeSum{source.Type.Kind}
		}
		return &moments{source}
	case ir.AggMin, ir.AggMax, ir.AggMedian, ir.AggAvedev:
		return &sortedValues{source}
	}
	return c.keptValues(source, shelves)
}

// aggregateValue compiles the result of one of the aggregates of the frame's group.
//
//go:noinline
func (c *compiler) aggregateValue(index int) eval {
	a := c.groups.results[index]
	state, offset := a.state, a.offset
	if state == (counter{}) {
		return func(f *frame) event.Value { return counter{}.result(f.group.Inner(offset), f) } // which is inlined
	}
	return func(f *frame) event.Value { return state.result(f.group.Inner(offset), f) }
}

// fold compiles an aggregate function of an array.
func (c *compiler) fold(e *ir.Expr) eval {
	source := &ir.Aggregate{Kind: ir.AggregateKind(e.Index), Type: e.Type}
	array, state := c.Expr(e.Args[0]), c.aggregator(source, nil)
	noRows := newFrame(0)
	return func(f *frame) event.Value {
		p := place{f.unit, f.New(state.words())}
		for _, item := range array(f).Items() {
			if keepsNull(source) || !item.IsNull() {
				state.change(p.at, item, 1, noRows.in(p))
			}
		}
		value := state.result(p.at, f)
		state.free(p)
		p.FreeNow(p.at.Ref, state.words())
		return value
	}
}

type counter struct{}

func (counter) words() int { return 1 }

func (counter) change(at record, _ event.Value, sign int64, _ *frame) { *arena.As[int64](at) += sign }

func (counter) result(at record, _ *frame) event.Value {
	return event.Long(max(*arena.As[int64](at), 0))
}

func (counter) absorb(into, from place)       { *arena.As[int64](into.at) += *arena.As[int64](from.at) }
func (counter) isEmpty(p place) bool          { return *arena.As[int64](p.at) <= 0 }
func (counter) free(p place)                  { *arena.As[int64](p.at) = 0 }
func (counter) transfer(t *transfer, p place) { event.Int(t.Codec, arena.As[int64](p.at)) }

// wholeSum is a sum of integers.
type wholeSum struct{ kind event.Kind }

type wholeState struct{ count, sum int64 }

func (*wholeSum) words() int { return arena.WordsOf[wholeState]() }

func (*wholeSum) change(at record, v event.Value, sign int64, _ *frame) {
	state := arena.As[wholeState](at)
	state.count += sign
	state.sum += sign * v.Long()
}

func (s *wholeSum) result(at record, _ *frame) event.Value {
	switch state := arena.As[wholeState](at); {
	case state.count <= 0:
		return event.Null
	case s.kind == event.KindInt:
		return event.Long(int64(int32(state.sum)))
	default:
		return event.Long(state.sum)
	}
}

func (*wholeSum) absorb(into, from place) {
	own, other := arena.As[wholeState](into.at), arena.As[wholeState](from.at)
	own.count += other.count
	own.sum += other.sum
}

func (*wholeSum) isEmpty(p place) bool { return arena.As[wholeState](p.at).count <= 0 }
func (*wholeSum) free(p place)         { *arena.As[wholeState](p.at) = wholeState{} }

func (*wholeSum) transfer(t *transfer, p place) {
	state := arena.As[wholeState](p.at)
	event.Int(t.Codec, &state.count)
	event.Int(t.Codec, &state.sum)
}

// moments gives sums, averages and standard deviations of fractions.
type moments struct{ *ir.Aggregate }

type momentsState struct {
	count int64
	// sum has the numbers for as long as it can hold them exactly. The box has any others, and the squares.
	sum  exact.Pair
	rest arena.Box[wideMoments]
}

type wideMoments struct{ sum, squares exact.Sum }

func (*moments) words() int { return arena.WordsOf[momentsState]() }

func (m *moments) change(at record, v event.Value, sign int64, f *frame) {
	state, x := arena.As[momentsState](at), v.Double()
	state.count += sign
	if !state.sum.Add(x * float64(sign)) {
		state.rest.Open(&f.Arena).sum.Add(x, sign)
	}
	if m.Kind == ir.AggStddev {
		state.rest.Open(&f.Arena).squares.AddProduct(x, x, sign)
	}
}

// total returns the whole sum, with its parts in space while they fit.
func (s *momentsState) total(u *unit, space []float64) exact.Sum {
	sum := exact.In(space)
	s.sum.AddTo(&sum)
	if rest := s.rest.Get(&u.Arena); rest != nil {
		sum.AddSum(&rest.sum)
	}
	return sum
}

func (m *moments) result(at record, f *frame) event.Value {
	state := arena.As[momentsState](at)
	switch {
	case state.count <= 0:
		return event.Null
	case m.Kind == ir.AggStddev:
		return m.spread(f.unit, state)
	}
	sum := state.sum.Value()
	if state.rest != 0 {
		total := state.total(f.unit, f.engine.step.terms[:])
		sum = total.Value()
	}
	switch {
	case m.Kind == ir.AggAvg:
		return event.Double(sum / float64(state.count))
	case m.Type.Kind == event.KindFloat:
		return event.Float(float32(sum))
	}
	return event.Double(sum)
}

func (m *moments) spread(u *unit, state *momentsState) event.Value {
	switch {
	case state.count <= 1:
		return event.Null
	case m.Squared:
		return event.Double(variance(u, state))
	}
	return event.Double(math.Sqrt(variance(u, state)))
}

func variance(u *unit, state *momentsState) float64 {
	n := float64(state.count)
	total := state.total(u, u.step.terms[:])
	sumHigh, sumLow := total.Split()
	squaresHigh, squaresLow := state.rest.Open(&u.Arena).squares.Split()
	// n·Σx² - (Σx)² cancels badly, so it is computed with twice a double's digits.
	spread := exact.In(u.step.terms[:])
	spread.AddProduct(n, squaresHigh, 1)
	spread.AddProduct(n, squaresLow, 1)
	spread.AddProduct(-sumHigh, sumHigh, 1)
	spread.AddProduct(-2*sumHigh, sumLow, 1)
	spread.AddProduct(-sumLow, sumLow, 1)
	if value := spread.Value(); value > float64(n*squaresHigh)*0x1p-100 || math.IsNaN(value) {
		return value / (n * (n - 1))
	}
	return 0
}

func (*moments) absorb(into, from place) {
	own, other := arena.As[momentsState](into.at), arena.As[momentsState](from.at)
	own.count += other.count
	rest := own.rest.Open(&into.Arena)
	other.sum.AddTo(&rest.sum)
	if wide := other.rest.Get(&from.Arena); wide != nil {
		rest.sum.AddSum(&wide.sum)
		rest.squares.AddSum(&wide.squares)
	}
}

func (*moments) isEmpty(p place) bool { return arena.As[momentsState](p.at).count <= 0 }

func (*moments) free(p place) {
	state := arena.As[momentsState](p.at)
	state.rest.Clear(&p.Arena)
	*state = momentsState{}
}

func (*moments) transfer(t *transfer, p place) {
	state := arena.As[momentsState](p.at)
	event.Int(t.Codec, &state.count)
	state.sum.Transfer(t.Codec)
	if t.Flag(state.rest != 0) {
		rest := state.rest.Open(&p.Arena)
		rest.sum.Transfer(t.Codec)
		rest.squares.Transfer(t.Codec)
	}
}
