package exact

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestPairIsExactOrRefuses(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(3, 4)), 0
	for range 300 {
		var pair Pair
		exact := new(big.Float).SetPrec(400)
		for range 60 {
			x := math.Ldexp(float64(random.IntN(7)-3), random.IntN(120)-60)
			if pair.Add(x) {
				exact.Add(exact, big.NewFloat(x))
			} else {
				refused++
			}
			// Taking away the nearest double shows the rest.
			want, _ := exact.Float64()
			wantRest, _ := new(big.Float).Sub(exact, big.NewFloat(want)).Float64()
			var sum Sum
			pair.AddTo(&sum)
			if sum.Add(want, -1); pair.Value() != want || sum.Value() != wantRest {
				t.Fatalf("got %v and %v, want %v and %v", pair.Value(), sum.Value(), want, wantRest)
			}
		}
	}
	if refused == 0 {
		t.Error("no sum needed a third double")
	}
}

func TestPairHoldsAmountsButNoExtremes(t *testing.T) {
	var pair Pair
	for cents := range 100_000 {
		if !pair.Add(float64(cents) / 100) {
			t.Fatalf("%d cents were refused", cents)
		}
	}
	for _, x := range []float64{math.NaN(), math.Inf(1), -math.MaxFloat64} {
		if new(Pair).Add(x) {
			t.Errorf("%v was taken", x)
		}
	}
}
