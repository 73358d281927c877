package place

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/lang"
	"insitu/optimizer/internal/cost"
	"insitu/optimizer/internal/network"
	"insitu/schemas/plan"
)

// The sites lie in a row, 10 ms apart. A arises at all of them, and OnlyEast at one.
const (
	row     = "siteName;east;links;mid;10;\nsiteName;mid;links;west;10;\nsiteName;west;"
	schemas = "create schema A (k string, n int, note string); create schema OnlyEast (k string);"

	count     = "select k, count(*) from A#time(1 min) group by k;"
	threshold = "select k from A#time(1 min) group by k having count(*) > 50;"
	total     = "select k, count(*) from A group by k;" // it has no window, so it cannot be rebuilt
)

// A deployment is what to place. Its control site is west.
type deployment struct {
	rules     string
	rates     [3]float64 // at east, mid and west
	shards    int
	retention time.Duration
	base      *plan.Bound
}

const anchor = 1_000_000

func (d deployment) place(t *testing.T) (*plan.Bound, error) {
	t.Helper()
	program, err := lang.Compile([]diag.Source{{Name: "rules.epl", Text: schemas + d.rules}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	net, err := network.Parse("row.csv", row)
	if err != nil {
		t.Fatal(err)
	}
	p := &plan.Plan{
		Control:    "west",
		Shards:     max(1, d.shards),
		Sites:      []plan.Site{{Name: "east"}, {Name: "mid", Types: []string{"A"}}, {Name: "west", Types: []string{"A"}}},
		Succession: plan.Succession{Anchor: anchor, Floor: event.NoMark},
	}
	rates := cmp.Or(d.rates, [3]float64{1, 1, 1})
	options := Options{
		Network:   net,
		Rate:      func(site int, _ *event.Schema) float64 { return rates[site] },
		Model:     cost.Assumed{},
		Pace:      cost.Pace{Commit: 100 * time.Millisecond, Mark: time.Second},
		Retention: d.retention,
	}
	if d.base != nil {
		options.Base = &Base{Bound: d.base, Cutover: event.MinTime, Change: rulediff.Compare(d.base.Program, program)}
	}
	return &plan.Bound{Plan: p, Program: program}, Place(p, program, options)
}

func (d deployment) mustPlace(t *testing.T) *plan.Bound {
	t.Helper()
	p, err := d.place(t)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func checkPlaces(t *testing.T, d deployment, want string) {
	t.Helper()
	var places []string
	for _, s := range d.mustPlace(t).Statements {
		places = append(places, fmt.Sprint(s.Strategy, " at ", cmp.Or(s.Coordinator, "each site")))
	}
	got := strings.Join(places, ", ")
	if got != want {
		t.Errorf("%s with the rates %v: got %s, want %s", d.rules, d.rates, got, want)
	}
}

// host returns the first fragment that runs a statement.
func host(p *plan.Bound, rank int) plan.Fragment {
	runs := func(f plan.Fragment) bool { return slices.Contains(f.Units, p.Statements[rank].Unit) }
	return p.Fragments[slices.IndexFunc(p.Fragments, runs)]
}

func TestTheCoordinatorHasTheLowestSumOfRateTimesLatency(t *testing.T) {
	for rates, want := range map[[3]float64]string{
		{1, 1, 1}: "push at mid",
		{3, 1, 1}: "push at east", // 30 against 40
		{3, 1, 3}: "push at mid",  // the quietest site, but 60 against 70
		{1, 0, 1}: "push at west", // a tie goes to the site nearest the control site
	} {
		checkPlaces(t, deployment{rules: count, rates: rates}, want)
	}
}

func TestARuleThatNeedsNoOtherSiteIsLocal(t *testing.T) {
	for rules, want := range map[string]string{
		"select k from A(n > 1);":                "local at each site",
		"select count(*) from A group by @site;": "local at each site",
		"select count(*) from OnlyEast;":         "local at east",
	} {
		checkPlaces(t, deployment{rules: rules}, want)
	}
}

func TestAMonitorMustSaveBytesThatNoOtherRuleSends(t *testing.T) {
	busy := [3]float64{1000, 1000, 1000}
	checkPlaces(t, deployment{rules: threshold, rates: busy}, "monitor at mid")
	// With an event in an hour, the rest marks on its three lanes cost more than a push.
	checkPlaces(t, deployment{rules: threshold, rates: [3]float64{3e-4, 3e-4, 3e-4}}, "push at mid")
	checkPlaces(t, deployment{rules: threshold + count, rates: busy}, "push at mid, push at mid")
}

// The second rule saves so much that the two monitors together would beat a push.
func TestEachMonitorMustPayForItself(t *testing.T) {
	const other = "@coordinator('mid') select k from OnlyEast#time(1 min) group by k having count(*) > 50;"
	checkPlaces(t, deployment{rules: threshold + count + other, rates: [3]float64{1e5, 1e5, 1e5}}, "push at mid, push at mid, monitor at mid")
}

func TestOnlyWhatTheLogsCanGiveAgainIsMonitored(t *testing.T) {
	busy := [3]float64{1000, 1000, 1000}
	const reader = "select k from D#time(1 min) group by k having count(*) > 50;"
	checkPlaces(t, deployment{rules: "insert into D select k from A;" + reader, rates: busy}, "local at each site, monitor at mid")
	checkPlaces(t, deployment{rules: "insert into D select last(k) as k from A group by @site;" + reader, rates: busy}, "local at each site, push at mid")
	checkPlaces(t, deployment{rules: threshold, rates: busy, retention: 2 * time.Minute}, "monitor at mid")
	checkPlaces(t, deployment{rules: threshold, rates: busy, retention: 119 * time.Second}, "push at mid")
}

func TestWhatCannotBeHadIsRefusedWithTheReason(t *testing.T) {
	for want, d := range map[string]deployment{
		"it has no threshold":           {rules: "@strategy('monitor') " + count},
		"the events of several sites":   {rules: "@strategy('local') " + count},
		`there is no site "mars"`:       {rules: "@coordinator('mars') " + count},
		"but history is kept for 1 sec": {rules: count, retention: time.Second},
	} {
		_, err := d.place(t)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnEventCrossesOnceHoweverManyRulesAndShardsNeedIt(t *testing.T) {
	p := deployment{rules: count + "select k, sum(n) from A group by k;", shards: 4}.mustPlace(t)
	var sent []string
	for _, lane := range p.Lanes() {
		if lane.From == "east" && lane.To == "mid" {
			sent = append(sent, fmt.Sprint(p.Channels[lane.Channel].Routes[0].Fields))
		}
	}
	if !slices.Equal(sent, []string{"[k n]"}) {
		t.Errorf("east sends %v", sent)
	}
}

// Otherwise a cut link to west would hold up the rule that reads only east.
func TestRulesThatDependOnOtherSitesShareNoFragment(t *testing.T) {
	p := deployment{rules: count + total + "select count(*) from OnlyEast;", rates: [3]float64{3, 1, 1}}.mustPlace(t)
	if host(p, 0).Name != host(p, 1).Name || host(p, 0).Name == host(p, 2).Name {
		t.Errorf("got %+v", p.Fragments)
	}
}

func TestStateIsHandedOverIfItCanBeAndElseRebuilt(t *testing.T) {
	const aWindowEarlier = anchor - 60_000
	busy := [3]float64{1000, 1000, 1000}
	for name, c := range map[string]struct {
		before, after deployment
		from          int64
		shards        int
	}{
		"it moves":                {deployment{rules: count}, deployment{rates: [3]float64{3, 1, 1}}, plan.AtCutover, 1},
		"it is split anew":        {deployment{rules: count}, deployment{shards: 4}, aWindowEarlier, 4},
		"it cannot be split anew": {deployment{rules: total, shards: 2}, deployment{shards: 4}, plan.AtCutover, 2},
		"no task held all of it":  {deployment{rules: threshold, rates: busy}, deployment{}, aWindowEarlier, 1},
		"the logs are too short":  {deployment{rules: "@strategy('push') " + count}, deployment{shards: 4, retention: time.Second}, plan.AtCutover, 1},
	} {
		c.after.rules = c.before.rules
		c.after.base = c.before.mustPlace(t)
		p := c.after.mustPlace(t)
		f := host(p, 0)
		handedOver := len(f.Donors) > 0
		if p.Statements[0].From != c.from || f.Shards != c.shards || handedOver != (c.from == plan.AtCutover) {
			t.Errorf("%s: it gets events from %d, in %+v", name, p.Statements[0].From, f)
		}
	}
}
