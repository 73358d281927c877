package memory

import "testing"

func TestHeadroomFollowsWhatIsScanned(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		name          string
		live, scanned uint64
		want          int
	}{
		{"before the first collection", 0, 0, 100},
		{"a small heap", 6 * mib, 0, 100},
		{"all pointers", 1000 * mib, 1000 * mib, 100},
		{"mostly state", 100 * mib, 12 * mib, 20},
		{"huge state", 10_000 * mib, 12 * mib, 10},
	} {
		if got := headroomPercent(c.live, c.scanned); got != c.want {
			t.Errorf("%s: got %d%%, want %d%%", c.name, got, c.want)
		}
	}
}
