package engine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"insitu/internal/event"
)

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
