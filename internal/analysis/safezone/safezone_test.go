package safezone

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// watch is of the sum, or the spread, of one measure in a window of 100 ms.
func watch(kind locality.BoundKind, limit float64) *locality.Watch {
	bound := locality.Bound{Kind: kind, Limit: limit, Terms: []locality.Term{{Factor: 1}}}
	return &locality.Watch{Window: 100, Bounds: []locality.Bound{bound}, Condition: &locality.Condition{}}
}

func mustWatch(t *testing.T, w *locality.Watch, shares ...Zone) *Rule {
	t.Helper()
	rule, err := Watched(w, shares)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func measured(value float64) []event.Value { return []event.Value{event.Double(value)} }

// keep gives site 0 the events of one key, such as "10 3" (time and value), and returns its reports, such as "10 [4]" (time and zone).
func keep(t *testing.T, rule *Rule, script string) string {
	t.Helper()
	var reports []string
	k := NewKeeper(rule, 0, func(r Report) { reports = append(reports, fmt.Sprint(r.Time, " ", r.Zone)) })
	for line := range strings.SplitSeq(script, "; ") {
		var time int64
		var value float64
		_, _ = fmt.Sscan(line, &time, &value)
		k.Advance(time)
		k.Add(time, "key", measured(value))
	}
	k.Advance(1000)
	if k.Size() != 0 {
		t.Errorf("%s: it keeps %d items for ever", script, k.Size())
	}
	return strings.Join(reports, "; ")
}

// resolve gives a resolver the reports of one key, such as "10 1 6" (tick, site and cap, if any), and returns its requests.
func resolve(t *testing.T, rule *Rule, script string) string {
	t.Helper()
	var requests []string
	r := NewResolver([]*Rule{rule}, func(q Request) { requests = append(requests, fmt.Sprint(q.From, "..", q.Until)) })
	for line := range strings.SplitSeq(script, "; ") {
		var tick int64
		var site int
		zone := Zone{0}
		n, _ := fmt.Sscan(line, &tick, &site, &zone[0])
		if n < 3 {
			zone = nil
		}
		r.Advance(tick)
		err := r.Report(0, site, tick, "key", zone)
		if err != nil {
			t.Fatal(err)
		}
	}
	r.Advance(1000)
	if r.Size(0) != 0 {
		t.Errorf("%s: it keeps the key for ever", script)
	}
	return strings.Join(requests, "; ")
}

func check(t *testing.T, run func(*testing.T, *Rule, string) string, rule *Rule, cases map[string]string) {
	t.Helper()
	for script, want := range cases {
		got := run(t, rule, script)
		if got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestALimitIsDividedByWeightInWholeNumbers(t *testing.T) {
	for want, division := range map[string]Division{
		"[[5] [5]]":     {Weights: []float64{1, 1}, Part: 1},
		"[[4] [4]]":     {Weights: []float64{1, 1}, Part: 0.8},
		"[[3] [7]]":     {Weights: []float64{1, 2}, Part: 1},
		"[[4] [3] [3]]": {Weights: []float64{1, 1, 1}, Part: 1},
		"[[5] [] [5]]":  {Weights: []float64{1, math.NaN(), 1}, Part: 1},
	} {
		got := fmt.Sprint(Divide(watch(locality.Whole, 10), division))
		if got != want {
			t.Errorf("%v: got %s, want %s", division, got, want)
		}
	}
}

func TestSharesThatCouldHideADetectionAreRefused(t *testing.T) {
	mustWatch(t, watch(locality.Whole, 10), Zone{5}, Zone{5})
	_, err := Watched(watch(locality.Whole, 10), []Zone{{5}, {6}})
	if err == nil {
		t.Error("shares of 11 were accepted for a limit of 10")
	}
}

// The reviews come every 50 ms. An empty zone gives back all but the share.
func TestASiteReportsOnlyWhenItsZoneChanges(t *testing.T) {
	check(t, keep, mustWatch(t, watch(locality.Whole, 10), Zone{3}, Zone{3}), map[string]string{
		"0 1; 10 2":      "",
		"0 3; 100 3":     "", // the first has left as the second comes
		"0 3; 99 1":      "99 [4]; 149 []",
		"0 7; 0 2":       "0 [9]; 100 []", // it takes half as much again as it lacks
		"0 11; 0 50":     "0 [+Inf]; 100 []",
		"0 NaN":          "0 [+Inf]; 100 []",
		"0 -5; 20 4":     "100 [4]; 150 []", // an expiry can raise a sum
		"0 -1e30; 0 -10": "0 [+Inf]; 100 []",
	})
}

func distinctWatch(limit float64) *locality.Watch {
	w := watch(locality.Whole, limit)
	w.Measures = []*ir.Expr{nil}
	w.Distinct = []int{0}
	return w
}

func TestAValueCountsOnceUntilItsLastCopyLeaves(t *testing.T) {
	check(t, keep, mustWatch(t, distinctWatch(10), Zone{1}, Zone{1}), map[string]string{
		"0 7; 10 7; 20 7":  "",
		"0 7; 100 8":       "",
		"0 7; 60 7; 100 8": "100 [2]; 200 []",
	})
}

func TestARestoredKeeperKnowsItsValues(t *testing.T) {
	rule := mustWatch(t, distinctWatch(10), Zone{1}, Zone{1})
	before := NewKeeper(rule, 0, func(Report) {})
	before.Add(0, "key", measured(7))
	saved := event.NewEncoder(nil)
	before.Transfer(saved)

	var times []int64
	after := NewKeeper(rule, 0, func(r Report) { times = append(times, r.Time) })
	after.Transfer(event.NewDecoder(saved.Bytes(), nil))
	after.Add(10, "key", measured(7))
	after.Add(20, "key", measured(8))
	if !slices.Equal(times, []int64{20}) {
		t.Errorf("it reports at %v", times)
	}
}

func TestABatchIsJudgedOnlyAsItEnds(t *testing.T) {
	w := watch(locality.Whole, 10)
	w.Batch = true
	check(t, keep, mustWatch(t, w, Zone{3}, Zone{3}), map[string]string{
		"10 9; 20 -9": "",
		"99 3; 100 3": "",
		"10 3; 99 4":  "100 [7]",
	})
}

func TestATriggerPullsWhatNoEarlierOneHas(t *testing.T) {
	check(t, resolve, Triggered(10, 5), map[string]string{
		"100 0":        "90..105",
		"100 0; 100 1": "90..105",
		"100 0; 110 1": "90..105; 106..115",
		"100 0; 200 0": "90..105; 190..205",
	})
}

func TestAKeyIsPulledOnlyWhileTheZonesAllowADetection(t *testing.T) {
	check(t, resolve, mustWatch(t, watch(locality.Whole, 10), Zone{3}, Zone{3}), map[string]string{
		"200 0 7; 220 0":                 "",
		"200 0 8; 220 0":                 "100..250", // the silent site may have all of its share
		"200 0 8; 270 0":                 "100..250; 250..300",
		"200 0 6; 210 1 5; 220 0; 220 1": "110..260",
		"200 0 6; 205 0; 210 1 5; 220 1": "",
	})
}

// Each site's values can be steady while those of all sites are far apart.
func TestASpreadDependsOnHowFarApartTheSitesAre(t *testing.T) {
	const radius, values = 1, 16
	rule := mustWatch(t, watch(locality.Spread, 5), Zone{50, radius, 0}, Zone{50, radius, 0})
	for centre, want := range map[float64]bool{50: false, 54: false, 60: true} {
		got := rule.mayHold(map[int]Zone{1: {centre, radius, values}})
		if got != want {
			t.Errorf("with the centres 50 and %v: got %v", centre, got)
		}
	}
}

func TestARestoredKeeperGoesOnWhereItWas(t *testing.T) {
	rule := mustWatch(t, watch(locality.Whole, 10), Zone{3}, Zone{3})
	before := NewKeeper(rule, 0, func(Report) {})
	before.Add(0, "key", measured(4))
	saved := event.NewEncoder(nil)
	before.Transfer(saved)

	var times []int64
	after := NewKeeper(rule, 0, func(r Report) { times = append(times, r.Time) })
	after.Transfer(event.NewDecoder(saved.Bytes(), nil))
	after.Add(10, "key", measured(0)) // within the zone that it has reported
	after.Add(20, "key", measured(1))
	after.Advance(1000)
	if !slices.Equal(times, []int64{20, 100}) {
		t.Errorf("it reports at %v", times)
	}
}
