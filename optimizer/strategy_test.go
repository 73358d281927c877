package optimizer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

const (
	rareInTheMiddle = `select a.cell as cell from pattern [every a=CallPOPDWH -> Alarm(cell = a.cell) where timer:within(1 min)];`
	manyCalls       = `select caller, count(*) from CallPOPDWH#time(1 min) group by caller having count(*) > 50;`
)

// busy has a thousand calls a second at each of three sites, and an alarm in a hundred seconds.
func busy(rules string) planning.Request {
	r := request(rules)
	r.Network.Text = ""
	for _, site := range []string{"a;links;b;10;c;20", "b", "c"} {
		r.Network.Text += "siteName;" + site + ";events;CallPOPDWH;1000;Alarm;0.01;\n"
	}
	return r
}

func alternative(s plan.Statement, strategy plan.Strategy) string {
	i := slices.IndexFunc(s.Alternatives, func(a plan.Alternative) bool { return a.Strategy == strategy })
	return s.Alternatives[i].Reason
}

func TestTheCheapestSoundStrategyIsChosen(t *testing.T) {
	for name, c := range map[string]struct {
		request planning.Request
		want    []string
	}{
		"a rare event":                       {busy(`@name('R') ` + rareInTheMiddle), []string{"R pull a"}},
		"a threshold":                        {busy(`@name('R') ` + manyCalls), []string{"R monitor a"}},
		"few events would each need a block": {request(`@name('R') ` + manyCalls), []string{"R monitor site1"}},
		"each event would violate":           {busy(`@name('R') ` + strings.Replace(manyCalls, "50", "2", 1)), []string{"R home a"}},
		"and no key divides it":              {busy(`@name('R') select count(*) from CallPOPDWH#time(1 min) having count(*) > 2;`), []string{"R push a"}},
		"another rule pushes them all":       {busy(`@name('R') ` + manyCalls + `@name('S') select distinct caller from CallPOPDWH#length(9);`), []string{"R push a", "S push a"}},
		"another rule pushes other ones":     {busy(`@name('R') ` + manyCalls + `@name('S') select count(*) from Alarm;`), []string{"R monitor a", "S push a"}},
		"a strategy is asked for":            {busy(`@name('R') @strategy('push') ` + manyCalls), []string{"R push a"}},
		"a dearer one is asked for":          {busy(`@name('R') @strategy('monitor') ` + strings.Replace(manyCalls, "50", "2", 1)), []string{"R monitor a"}},
		"a coordinator is asked for":         {busy(`@name('R') @coordinator('c') ` + rareInTheMiddle), []string{"R pull c"}},
		"a filter is asked to gather":        {busy(`@name('R') @coordinator('c') select cell from Alarm;`), []string{"R push c"}},
		"a pull would be too slow":           {busy(`@name('R') @latency('700 msec') ` + rareInTheMiddle), []string{"R push a"}},
	} {
		if got := placements(mustPlan(t, c.request)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnUnsoundOverrideIsRefused(t *testing.T) {
	for rule, want := range map[string]string{
		`@strategy('pull') select * from pattern [every CallPOPDWH -> Alarm -> Alarm where timer:within(1)];`: "r.epl:2:2: Statement1 cannot have the strategy pull: a partial match can wait for ever; guard all",
		`@strategy('pull') ` + manyCalls:                                                                      "it aggregates",
		`@strategy('monitor') ` + rareInTheMiddle:                                                             "it has no aggregate",
		`@strategy('monitor') select count(*) from Alarm#length(5) having count(*) > 3;`:                      "give each stream one #time",
		`@strategy('monitor') select count(*) from Alarm#time(5) having count(*) < 3;`:                        "may hold for an empty window",
		`@strategy('local') ` + manyCalls:                                                                     "it combines the events of several sites",
		`@strategy('pull') @latency('1 msec') ` + rareInTheMiddle:                                             "raise its latency bound",
		`@coordinator('mars') ` + manyCalls:                                                                   `there is no site "mars"; the sites are a, b, c`,
		`insert into N select count(*) as n from Alarm; @strategy('pull') select * from N#time(1);`:           "come from a rule that keeps state",
		`create variable int v; @coordinator('a') on Alarm set v = 1; @coordinator('b') select v from Alarm;`: "must have the same strategy and coordinator",
	} {
		if _, err := optimizer.Plan(busy(rule)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %s", rule, err, want)
		}
	}
}

func TestRetentionBoundsWindows(t *testing.T) {
	r := busy(manyCalls)
	r.Retention = 90 * time.Second
	if s := mustPlan(t, r).Statements[0]; s.Strategy != plan.Home || !strings.Contains(alternative(s, plan.Monitor), "set retention to 2m0s") {
		t.Errorf("got %+v", s)
	}
	r.Retention = 59 * time.Second
	if _, err := optimizer.Plan(r); err == nil || !strings.Contains(err.Error(), "has a window of 1 min, but history is kept for 59 sec") {
		t.Errorf("got %v", err)
	}
	r.Queries = busy(`@strategy('push') ` + manyCalls).Queries
	mustPlan(t, r)
}

func TestProtonPlacement(t *testing.T) {
	const network = `{"epn": {"events": [{"name": "Out", "attributes": []}], "epas": [{"name": "R", %s, "derivedEvents": [{"name": "Out"}]}],
		"contexts": {"temporal": [{"name": "T", "initiators": [{"initiatorType": "Event", "initiatorPolicy": "%s", "name": "CallPOPDWH"}],
		"terminators": [{"terminatorType": "RelativeTime", "relativeTime": 10}]}]}}}`
	const sequence = `"epaType": "Sequence", "context": "T", "evaluationPolicy": "Immediate", "cardinalityPolicy": "Single", "inputEvents": [{"name": "CallPOPDWH"}, {"name": "Alarm"}]`
	const count = `"epaType": "GM", "context": "Always", "inputEvents": [{"name": "CallPOPDWH"}], "function": "Count", "window": 1, "threshold": 100`
	planOf := func(agent, policy string) *plan.Plan {
		r := busy("")
		r.Queries = append(r.Queries, diag.Source{Name: "n.json", Text: fmt.Sprintf(network, agent, policy)})
		return mustPlan(t, r)
	}
	// Whether a window is open under Ignore depends on all earlier initiators, so the rare operand is no trigger.
	for _, c := range [][3]string{{sequence, "Add", "R pull a"}, {sequence, "Ignore", "R push a"}, {count, "Add", "R monitor a"}, {count + `, "PushToCoordinators": "c"`, "Add", "R push c"}} {
		if got := placements(planOf(c[0], c[1]))[0]; got != c[2] {
			t.Errorf("%s, %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
	shares := planOf(count+`, "siteWeights": {"a": 3, "b": 1}, "strategy": "monitor"`, "Add").Pulls[0].Shares
	if got := fmt.Sprint(shares); got != "[[60] [20] [0]]" { // a fifth is in reserve
		t.Errorf("the shares are %s", got)
	}
}

func TestASampleOverrulesTheAssumptions(t *testing.T) {
	sample := func(alarmEvery int) planning.Request {
		r := busy(`@name('R') ` + rareInTheMiddle)
		r.Sample = func(yield func(event.Record) bool) {
			for i := range 30_000 {
				record := event.Record{Site: []string{"a", "b", "c"}[i%3], Type: "CallPOPDWH", Time: int64(10 * i)}
				if i%alarmEvery == 0 {
					record.Type = "Alarm"
				}
				if record.Data = fmt.Appendf(nil, `{"@type":%q,"@time":%d,"cell":%d}`, record.Type, record.Time, i*i%499); !yield(record) {
					return
				}
			}
		}
		return r
	}
	if got := placements(mustPlan(t, sample(5000)))[0]; got != "R pull a" {
		t.Errorf("with rare alarms, got %s", got)
	}
	if p := mustPlan(t, sample(2)); placements(p)[0] != "R push a" || p.Estimate.Sampled != 30_000 {
		t.Errorf("with frequent alarms, got %s", p.Summary())
	}
}

func TestAPlanExplainsAndDrawsItself(t *testing.T) {
	summary := mustPlan(t, busy(`@name('R "]<b>\\') `+rareInTheMiddle+`@name('Batch') select cell, count(*) from Alarm#time_batch(1) group by cell having count(*) > 9;`)).Summary()
	text := strings.Join(strings.Fields(summary.String()), " ")
	for _, want := range []string{
		"Each Alarm pulls the events of its key, from 1 min before it until 0 msec after.",
		"Not monitor: its batches are timed from the first event of any key, or report when empty; anchor them, as in #time_batch(1 hour, 0L).",
		"b a on request: CallPOPDWH(cell), Alarm(cell)", "a b pull requests",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, summary)
		}
	}
	for language, wants := range map[string][]string{
		"dot":     {`s0 [label="a (control)\nR &#34;&#93;&#60;b&#62;\\: pull\nBatch: push"];`, `s0 -> s1 [label="pull requests"];`},
		"mermaid": {`s0["a (control)<br>R #34;#93;#60;b#62;#92;: pull<br>Batch: push"]`, `s0 -->|"pull requests"| s1`},
	} {
		picture, err := summary.Draw(language)
		if err != nil || slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(picture, want) }) {
			t.Errorf("got %v and\n%s", err, picture)
		}
	}
}

// A third of the statements are monitored, a third pulled and a third pushed, on 20 types whose rates differ by site.
func BenchmarkPlan1000StatementsOver100Sites(b *testing.B) {
	var rules, network strings.Builder
	for i := range 20 {
		fmt.Fprintf(&rules, "create schema T%[1]d (k string, v int, d double); create schema Rare%[1]d (k string); create schema P%[1]d (k string, v int);\n", i)
	}
	for i := range 1000 {
		fmt.Fprintf(&rules, []string{
			"select k, sum(d) from T%d(v = %d)#time(1 min) group by k having sum(d) > 1000;\n",
			"select a.v from pattern [every a=T%d(v = %d) -> Rare%[1]d(k = a.k) where timer:within(1 min)];\n",
			"select k, count(*) from P%d(v = %d)#length(100) group by k;\n",
		}[i%3], i%20, i)
	}
	for site := range 100 {
		fmt.Fprintf(&network, "siteName;s%d;links;s%d;%d;events;", site, (site+1)%100, 1+site%7)
		for i := range 20 {
			fmt.Fprintf(&network, "T%[1]d;%[2]d;P%[1]d;%[2]d;Rare%[1]d;0.00001;", i, 10_000+100*(site*(i+1)%100)*(site+5*i)%100_000)
		}
		network.WriteString("\n")
	}
	r := planning.Request{Queries: []diag.Source{{Name: "r.epl", Text: rules.String()}}, Network: diag.Source{Name: "n.csv", Text: network.String()}}
	for b.Loop() {
		p, err := optimizer.Plan(r)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(len(p.Pulls)), "pulled")
		b.ReportMetric(float64(len(p.Encode()))/1e6, "plan-MB")
	}
}
