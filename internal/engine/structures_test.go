package engine

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"insitu/internal/event"
)

func TestExactSumRoundsLikeBigFloat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var sum exactSum
		var held []float64
		for range 60 {
			if len(held) > 0 && random.IntN(3) == 0 {
				i := random.IntN(len(held))
				sum.add(held[i], -1)
				held = slices.Delete(held, i, i+1)
			} else {
				// Few significant bits make ties common.
				x := math.Ldexp(float64(random.IntN(7)-3), random.IntN(120)-60)
				sum.add(x, 1)
				held = append(held, x)
			}
			exact := new(big.Float).SetPrec(400)
			for _, x := range held {
				exact.Add(exact, big.NewFloat(x))
			}
			if want, _ := exact.Float64(); sum.value() != want {
				t.Fatalf("the sum of %v is %v, want %v", held, sum.value(), want)
			}
		}
	}
}

func TestExactSumRecoversFromOverflow(t *testing.T) {
	var sum exactSum
	for _, x := range []float64{1, math.MaxFloat64, math.MaxFloat64, math.Inf(-1)} {
		sum.add(x, 1)
	}
	for _, step := range []struct{ out, want float64 }{{math.Inf(-1), math.Inf(1)}, {math.MaxFloat64, math.MaxFloat64}, {math.MaxFloat64, 1}} {
		if sum.add(step.out, -1); sum.value() != step.want {
			t.Errorf("without %v the sum is %v, want %v", step.out, sum.value(), step.want)
		}
	}
}

func TestQueueBehavesLikeASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var q queue
	var model []*event.Event
	for step := range 20_000 {
		switch choice := random.IntN(100); {
		case len(model) == 0 || choice < 45+step/1000%2*10:
			model = append(model, &event.Event{})
			q.push(model[len(model)-1])
		case choice < 65:
			if q.pop() != model[0] {
				t.Fatalf("step %d: popped another event", step)
			}
			model = model[1:]
		default:
			i := random.IntN(len(model))
			q.remove(model[i])
			model = slices.Delete(model, i, i+1)
		}
		if q.len() != len(model) || step%97 == 0 && !slices.Equal(q.events(), model) {
			t.Fatalf("step %d: the queue differs from the model", step)
		}
	}
}
