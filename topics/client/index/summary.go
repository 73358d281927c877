package index

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"insitu/schemas/wire"
)

// grains are the lengths of a period. Each divides the next, so counts can be made coarser. The last spans all of time.
var grains = func() (millis []int64) {
	for _, grain := range []time.Duration{
		time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour,
	} {
		millis = append(millis, grain.Milliseconds())
	}
	for range 12 {
		millis = append(millis, 4*millis[len(millis)-1])
	}
	return millis
}()

// spareCounts is how many counts a summary may have, beyond two for each rule.
const spareCounts = 16

// periodOf rounds down, also before 1970.
func periodOf(time, grain int64) int64 {
	if time < 0 {
		return (time+1)/grain - 1
	}
	return time / grain
}

// A tally counts the detections that stand, by rule and period.
type tally struct {
	grain  int64
	counts map[string]map[int64]int64
}

func newTally(grain int64) *tally { return &tally{grain, map[string]map[int64]int64{}} }

func (t *tally) add(rule string, time, count int64) {
	periods := t.counts[rule]
	if periods == nil {
		periods = map[int64]int64{}
		t.counts[strings.Clone(rule)] = periods
	}
	periods[periodOf(time, t.grain)] += count
}

func (t *tally) addEntry(e *entry) {
	if e.withdraws == "" {
		t.add(e.rule, e.time, 1)
	} else {
		t.add(e.rule, e.time, -1)
	}
}

func (t *tally) isSmall() bool {
	size := 0
	for _, periods := range t.counts {
		size += len(periods)
	}
	return size <= spareCounts+2*len(t.counts)
}

// coarsened returns the finest tally of the same counts that is small.
func (t *tally) coarsened() *tally {
	for _, grain := range grains[1:] {
		if t.isSmall() {
			break
		}
		next := newTally(grain)
		for rule, periods := range t.counts {
			for period, count := range periods {
				next.add(rule, period*t.grain, count)
			}
		}
		t = next
	}
	return t
}

// A summariser makes the summary of a stretch.
type summariser struct {
	stretch wire.Stretch
	tally   *tally
}

func (h *Holder) newSummariser(number int64) *summariser {
	return &summariser{wire.Stretch{TopicID: h.span.TopicID, Number: number, Earliest: math.MaxInt64, Latest: math.MinInt64}, newTally(grains[0])}
}

func (s *summariser) add(e *entry) {
	s.stretch.Earliest = min(s.stretch.Earliest, e.time)
	s.stretch.Latest = max(s.stretch.Latest, e.time)
	s.tally.addEntry(e)
	if e.withdraws != "" {
		s.stretch.Withdrawn = append(s.stretch.Withdrawn, int64(hashOf(e.withdraws)))
	}
}

func (s *summariser) finish() *wire.Stretch {
	t := s.tally.coarsened()
	s.stretch.Grain = t.grain
	for _, name := range slices.Sorted(maps.Keys(t.counts)) {
		rule := wire.RuleCounts{Name: name, Periods: slices.Sorted(maps.Keys(t.counts[name]))}
		for _, period := range rule.Periods {
			rule.Counts = append(rule.Counts, t.counts[name][period])
		}
		s.stretch.Rules = append(s.stretch.Rules, rule)
	}
	return &s.stretch
}

func isSound(s *wire.Stretch) bool {
	isUneven := func(rule wire.RuleCounts) bool { return len(rule.Periods) != len(rule.Counts) }
	return slices.Contains(grains, s.Grain) && !slices.ContainsFunc(s.Rules, isUneven)
}
