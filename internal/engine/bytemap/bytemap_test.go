package bytemap

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAMapEqualsGosOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Map
	want := map[string]string{}
	for step := range 200_000 {
		key := strings.Repeat("k", random.IntN(2)) + fmt.Sprint(random.IntN(5000))[1:]
		value, found := m.Get(key)
		if wanted, known := want[key]; value != wanted || found != known || m.Len() != len(want) {
			t.Fatalf("step %d: %q gives %q, %v of %d; want %q, %v of %d", step, key, value, found, m.Len(), wanted, known, len(want))
		}
		if isEmptying := step/20_000%2 == 1; isEmptying || random.IntN(4) == 0 {
			m.Delete(key)
			delete(want, key)
			continue
		}
		want[key] = strings.Repeat(fmt.Sprint(step%10), random.IntN(200))
		if random.IntN(2000) == 0 {
			want[key] = strings.Repeat("x", 2*chunkBytes)
		}
		m.Put(key, want[key])
		if step%5000 == 1 && !maps.Equal(maps.Collect(m.All), want) {
			t.Fatalf("step %d: All gives other entries", step)
		}
	}
}
