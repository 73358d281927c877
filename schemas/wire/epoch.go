package wire

import (
	"maps"
	"slices"
)

// Epoch is what one task has seen between two of its marks.
type Epoch struct {
	Version int              `json:"version"`
	Task    string           `json:"task"`
	From    int64            `json:"from"`
	To      int64            `json:"to"`
	Born    map[string]int64 `json:"born"` // events by type, derived ones too
	Units   []UnitCounts     `json:"units"`
}

// UnitCounts is what a task has sent, or would have had to push, for one unit.
type UnitCounts struct {
	Unit     int              `json:"unit"`
	Passed   map[string]int64 `json:"passed"`  // its filters, by type
	Reports  int64            `json:"reports"` // triggers and violations, or claims
	Requests int64            `json:"requests"`
	Replies  int64            `json:"replies"` // or events that went to another site's home
	Strays   int64            `json:"strays"`  // those of them whose key is to move to their own site
}

// AddEpoch joins an epoch to the one of its task that it follows, or else appends it. It changes no epoch's maps or units.
func AddEpoch(epochs []Epoch, next Epoch) []Epoch {
	i := slices.IndexFunc(epochs, func(e Epoch) bool { return e.Version == next.Version && e.Task == next.Task && e.To == next.From })
	if i < 0 {
		return append(epochs, next)
	}
	joined := &epochs[i]
	joined.To = next.To
	joined.Born = sumByType(joined.Born, next.Born)
	joined.Units = slices.Clone(joined.Units)
	for _, counts := range next.Units {
		joined.addUnit(counts)
	}
	return epochs
}

func (e *Epoch) addUnit(counts UnitCounts) {
	i := slices.IndexFunc(e.Units, func(own UnitCounts) bool { return own.Unit == counts.Unit })
	if i < 0 {
		e.Units = append(e.Units, counts)
		return
	}
	own := &e.Units[i]
	own.Passed = sumByType(own.Passed, counts.Passed)
	own.Reports += counts.Reports
	own.Requests += counts.Requests
	own.Replies += counts.Replies
	own.Strays += counts.Strays
}

func sumByType(a, b map[string]int64) map[string]int64 {
	sum := map[string]int64{}
	maps.Copy(sum, a)
	for name, count := range b {
		sum[name] += count
	}
	return sum
}
