package fragment

import (
	"fmt"
	"strings"
	"testing"
)

func TestRowsThatAreDecodedEarlyKeepTheirTurn(t *testing.T) {
	const events = 10 * previewEntries
	w := newWorld(t, twoSites(`@name('Pair') select k, sum(v) as total from A#length(2);`))
	lines := make([][]string, 2)
	for i := range events {
		site := i % 3 % 2
		lines[site] = append(lines[site], fmt.Sprintf(`{"@type":"A","@time":%d,"k":"k%d","v":%d}`, i, i, i))
	}
	never := func() bool { return false } // so that each site has one long block
	w.sequence("here", append(lines[0], clocks(events)...), never)
	w.sequence("there", append(lines[1], clocks(events)...), never)
	w.settle()
	got := w.output()
	if len(got) != events {
		t.Fatalf("got %d rows, want %d", len(got), events)
	}
	all := strings.Join(got, "\n")
	for i := range events {
		want := fmt.Sprintf(`"k":"k%d","total":%d}`, i, max(2*i-1, 0))
		if !strings.Contains(all, want) {
			t.Fatalf("no row has %s", want)
		}
	}
}
