package sequencer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMemoryThatIsUsedAgainSpoilsNoRecord(t *testing.T) {
	const lateness, records, end = 200, 3000, 1 << 41
	random := rand.New(rand.NewPCG(1, 2))
	r := newRig(t, 2, Options{Timing: forAll(Timing{Lateness: lateness})})
	for i := range int64(records) {
		time := 1000 + i - random.Int64N(lateness)
		size := random.IntN(500)
		switch i % 101 {
		case 50:
			time = end / 2
		case 100:
			size = 2 * chunkBytes
		}
		text := strings.Repeat(string(rune('a'+i%26)), size)
		partition := random.IntN(2)
		r.input[partition] = append(r.input[partition], fmt.Sprintf(`{"@type":"E","@time":%d,"text":%q}`, time, text))
		r.read(partition, 1)
		if i%300 == 0 {
			r.commit()
		}
	}
	r.give(0, clock(end))
	r.probe()
	r.commit()
	if len(r.logged) != records {
		t.Fatalf("%d of %d records are logged", len(r.logged), records)
	}
	for _, entry := range r.logged {
		want := r.input[entry.Route][entry.Offset]
		if string(entry.Data) != want {
			t.Fatalf("got %.80s, want %.80s", entry.Data, want)
		}
	}
}
