package optimizer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/base/residency"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// staying has the callers of each of some sites stay there. The control site is a.
func staying(rules string, sites ...string) planning.Request {
	r := busy(rules)
	r.Control = "a"
	for _, site := range sites {
		r.Residency.Stays = append(r.Residency.Stays, residency.Stay{Field: "CallPOPDWH.caller", Sites: strings.Split(site, "+")})
	}
	return r
}

const (
	countCallers = `@name('R') select cell, count(distinct caller) as n from CallPOPDWH#length(5) group by cell;`
	pairOfCaller = `@name('R') select a.cell as cell from pattern [every a=CallPOPDWH -> CallPOPDWH(caller = a.caller, cost = 9.5, cell = 7) where timer:within(1 min)];`
	pairOfCell   = `@name('R') select a.caller as caller from pattern [every a=CallPOPDWH -> Alarm(cell = a.cell) where timer:within(1 min)];`
	lookUp       = `create table T (caller string primary key); @name('R') select cell from CallPOPDWH as c where exists (select * from T where T.caller = c.caller);`
)

func TestAPlanThatComplies(t *testing.T) {
	for name, c := range map[string]struct {
		request planning.Request
		want    string
	}{
		"a rule that reads no such field is left alone": {staying(`@name('R') `+rareInTheMiddle, "b"), "R pull a"},
		"the coordinator goes to the values":            {staying(countCallers, "c"), "R push c"},
		"to the cheapest of their sites":                {staying(countCallers, "b+c"), "R push b"},
		"the key of a pull would leave":                 {staying(`@coordinator('a') `+pairOfCaller, "a"), "R push a"},
		"another key may":                               {staying(pairOfCell, "a"), "R pull a"},
		"the hash in a claim would leave":               {staying(`@name('R') select count(*) from CallPOPDWH#time(1 min) group by caller;`, "b"), "R push b"},
		"only copies suit two borders":                  {staying(lookUp, "a", "b"), "R replicate a"},
		"or a key with the site":                        {staying(`@name('R') select count(distinct caller) from CallPOPDWH group by @site;`, "a", "b"), "R local"},
	} {
		p, err := optimizer.Plan(c.request)
		if err != nil || !slices.Contains(placements(p), c.want) {
			t.Errorf("%s: got %v, %v", name, p != nil && slices.Contains(placements(p), c.want), err)
		}
	}
}

func TestARefusalSaysWhatWouldAllowIt(t *testing.T) {
	consumed := staying(pairOfCell, "a")
	consumed.Consumers = []string{"c"}
	central := staying(countCallers, "a", "b")
	central.Strategy = "central"
	for want, r := range map[string]planning.Request{
		"R would send R.caller from b to a, in detections, but CallPOPDWH.caller stays in b. To allow it, leave that out of its rows, make b the control site": staying(pairOfCell, "b"),
		"from a to c, in the detections that consumers read":                                                 consumed,
		"from b to c, in events, but CallPOPDWH.caller stays in b. To allow it, take out its @coordinator":   staying(`@coordinator('c') `+countCallers, "b"),
		"either, since CallPOPDWH.caller stays in":                                                           staying(countCallers, "a", "b"),
		"R cannot have the strategy pull: it would send CallPOPDWH.caller from a to b, as the key of a pull": staying(`@strategy('pull') `+pairOfCaller, "a"),
		"choose another strategy": central,
	} {
		if _, err := optimizer.Plan(r); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheControlSiteGoesWhereTheDetectionsMustStay(t *testing.T) {
	r := staying(pairOfCell, "c")
	r.Control = ""
	if p := mustPlan(t, r); p.Control != "c" || p.StayOfDetections("a") == nil || p.StayOfDetections("c") != nil {
		t.Errorf("the control site is %s, and the traces are %v", p.Control, p.Traces)
	}
}

func after(base *plan.Plan, r planning.Request) planning.Request {
	r.Succession = &planning.Succession{Version: base.Version + 1, Base: base, Cutover: event.MinTime, Anchor: 100_000}
	return r
}

func TestATableRemembersWhatEarlierRulesHavePutInIt(t *testing.T) {
	const table = `create table T (cell int primary key, text string); `
	const reader = `@name('R') select T[cell].text as text from Alarm;`
	writer := func(field string) string {
		return table + `on CallPOPDWH as c merge T as t where t.cell = c.cell when not matched then insert select cell, ` + field + ` as text;`
	}
	mustPlan(t, staying(writer("note")+reader, "b"))
	first := mustPlan(t, staying(writer("caller"), "b"))
	second := mustPlan(t, after(first, staying(writer("note"), "b")))
	third := after(second, staying(writer("note")+reader, "b"))
	if _, err := optimizer.Plan(third); !strings.Contains(fmt.Sprint(err), "R would send R.text from b to a") {
		t.Errorf("got %v", err)
	}

	second.Traces = nil
	audit, err := second.Audit(third.Residency, first, nil, nil)
	if err != nil || !strings.Contains(fmt.Sprint(audit.Check()), "does not say that T.text can hold values of CallPOPDWH.caller") {
		t.Errorf("a site would run a plan that hides that: %v", err)
	}
}

func TestANewStayWaitsForWhatIsOpen(t *testing.T) {
	base := mustPlan(t, staying(`@coordinator('a') `+pairOfCaller))
	edited := strings.Replace(pairOfCaller, "9.5", "8.5", 1)
	if _, err := optimizer.Plan(after(base, staying(edited, "b"))); !strings.Contains(fmt.Sprint(err), "by a change of its own") {
		t.Errorf("got %v", err)
	}
	if got := placements(mustPlan(t, after(base, staying(pairOfCaller, "b")))); got[0] != "R push b" {
		t.Errorf("got %v", got)
	}
}
