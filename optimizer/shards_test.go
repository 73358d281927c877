package optimizer_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// remoteLanes counts the lanes between sites, by their ends and their cargo.
func remoteLanes(p *plan.Plan) map[string]int {
	counts := map[string]int{}
	for _, lane := range p.Lanes() {
		if lane.Remote() {
			counts[fmt.Sprint(lane.From, ">", lane.To, " ", p.Cargo(&p.Channels[lane.Channel]))]++
		}
	}
	return counts
}

func sharded(t *testing.T, r planning.Request, shards int) *plan.Plan {
	t.Helper()
	r.Shards = shards
	return mustPlan(t, r)
}

func TestShardsAddNoLaneToTheWAN(t *testing.T) {
	central := busy(manyCalls)
	central.Strategy = "central"
	for name, r := range map[string]planning.Request{
		"push":                   busy(`@strategy('push') ` + manyCalls),
		"central":                central,
		"pull":                   busy(`@coordinator('c') ` + rareInTheMiddle),
		"monitor":                busy(`@coordinator('c') ` + manyCalls),
		"a pull that feeds afar": busy(`@coordinator('c') insert into Hot ` + rareInTheMiddle + `@coordinator('a') select cell, count(*) from Hot group by cell;`),
	} {
		one, many := sharded(t, r, 1), sharded(t, r, 16)
		if !maps.Equal(remoteLanes(many), remoteLanes(one)) {
			t.Errorf("%s: 16 shards have the lanes %v, and one has %v", name, remoteLanes(many), remoteLanes(one))
		}
		if many.Estimate != one.Estimate {
			t.Errorf("%s: 16 shards send %+v, and one sends %+v", name, many.Estimate, one.Estimate)
		}
	}
}

func TestTheRekeysShareTheSitesByTheirRates(t *testing.T) {
	r := request(`@strategy('push') @coordinator('a') ` + manyCalls)
	r.Network.Text = "siteName;a;links;b;1;c;1;d;1;e;1;events;CallPOPDWH;1;\n"
	for site, rate := range map[string]int{"b": 100, "c": 100, "d": 300, "e": 100} {
		r.Network.Text += fmt.Sprintf("siteName;%s;events;CallPOPDWH;%d;\n", site, rate)
	}
	p := sharded(t, r, 2)
	senders := map[string]string{}
	for _, lane := range p.Lanes() {
		if p.Fragments[lane.Reader.Fragment].Kind == plan.Rekey {
			senders[p.TaskName(lane.Reader)] += lane.From
		}
	}
	got := slices.Sorted(maps.Values(senders))
	if !slices.Equal(got, []string{"bce", "d"}) {
		t.Errorf("the rekeys read %q", got)
	}
}

func TestEachShardOfAnotherSiteHasItsOwnRekey(t *testing.T) {
	p := sharded(t, busy(`@strategy('push') @coordinator('b') insert into Spent select caller, cell, sum(cost) as total from CallPOPDWH group by caller;
		@coordinator('a') select caller, max(total) from Spent#time(1 min) group by caller;`), 3)
	readers := map[plan.Task]int{}
	for _, lane := range p.Lanes() {
		if lane.From == "b" && p.Fragments[lane.Writer.Fragment].Kind == plan.Rules && p.Cargo(&p.Channels[lane.Channel]) == plan.Events {
			readers[lane.Reader]++
		}
	}
	got := slices.Collect(maps.Values(readers))
	if !slices.Equal(got, []int{1, 1, 1}) {
		t.Errorf("the tasks that read from b have %v lanes", got)
	}
}

func TestTheLatencyOfAPullCountsItsRelays(t *testing.T) {
	// Each commit takes 100 ms. Reports, requests and replies pass a relay, and so do detections that go to another site.
	for coordinator, want := range map[string]int64{"a": 300, "c": 400} {
		r := busy(`@coordinator('` + coordinator + `') ` + rareInTheMiddle)
		got := sharded(t, r, 4).Statements[0].Latency - sharded(t, r, 1).Statements[0].Latency
		if got != want {
			t.Errorf("at %s, shards add %d ms, want %d", coordinator, got, want)
		}
	}
	// With one shard it takes 1380 ms at the least: eight commits, nine paths and four mark intervals.
	hurried := busy(`@strategy('pull') @latency('1400 msec') ` + rareInTheMiddle)
	mustPlan(t, hurried)
	hurried.Shards = 4
	_, err := optimizer.Plan(hurried)
	if err == nil || !strings.Contains(err.Error(), "raise its latency bound") {
		t.Errorf("with four shards, got %v", err)
	}
}

func TestALostEvaluatorGoesOnFromWhatItsCollectorDelivered(t *testing.T) {
	const delivered = 5000
	r := busy(`@coordinator('c') ` + rareInTheMiddle)
	r.Shards = 2
	base := mustPlan(t, r)
	r.Succession = &planning.Succession{Version: 2, Base: base, Anchor: 9000, Stay: true, Lost: plan.Lost{"c"}, Delivered: map[int]int64{}}
	for _, c := range base.Channels {
		from := base.Fragments[c.From]
		switch {
		case c.To != base.DeliveryTask().Fragment || from.Site != "c":
		case from.Kind == plan.Collector:
			r.Succession.Delivered[c.From] = delivered
		default:
			t.Fatalf("the delivery reads %s", from.Name)
		}
	}
	r.Succession.Delivered[base.SiteIndex("c")] = 1000 // as if its source had published too
	p := mustPlan(t, r)
	i := slices.IndexFunc(p.Fragments, func(f plan.Fragment) bool { return f.Kind == plan.Rules })
	if p.Fragments[i].Resumes != delivered {
		t.Errorf("it publishes beyond %d", p.Fragments[i].Resumes)
	}
}
