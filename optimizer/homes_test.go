package optimizer_test

import (
	"strings"
	"testing"

	"insitu/optimizer"
	"insitu/schemas/plan"
)

const (
	lastCalls = `select caller, sum(cost) from CallPOPDWH#groupwin(caller)#length(5) group by caller;`
	topCells  = `select cell, count(*) as n from CallPOPDWH#time(1 min) group by cell output snapshot every 1 min order by n desc limit 3;`
)

func TestRulesWithOneKeyShareTheirHomes(t *testing.T) {
	p := mustPlan(t, busy(`@strategy('home') `+lastCalls+`@strategy('home') `+manyCalls+`@strategy('combine') `+topCells))
	if len(p.Domains) != 2 {
		t.Fatalf("got the domains %+v", p.Domains)
	}
	for i, want := range []struct {
		name  string
		units int
	}{{"caller", 2}, {"cell", 1}} {
		if d := p.Domains[i]; d.Name != want.name || len(d.Units) != want.units || len(d.Homes) != 3 {
			t.Errorf("got %+v, want %+v at three sites", d, want)
		}
	}
	if s := p.Statements[2]; s.Strategy != plan.Combine {
		t.Errorf("the top list has the strategy %s", s.Strategy)
	}
}

func TestWhatAKeyedContextDeclaresHasAHome(t *testing.T) {
	p := mustPlan(t, busy(`create context Caller partition by caller from CallPOPDWH;
		context Caller create window Recent#length(5) as CallPOPDWH;
		insert into Recent select * from CallPOPDWH;
		@strategy('home') context Caller select sum(cost) from Recent;`))
	if len(p.Domains) != 1 || p.Domains[0].Name != "caller" || len(p.Domains[0].Homes) != 3 {
		t.Errorf("got the domains %+v", p.Domains)
	}
}

func TestHomesAreRefusedWithTheReason(t *testing.T) {
	for rule, want := range map[string]string{
		`@strategy('home') select count(*) from CallPOPDWH#length(9);`: "no key divides all of its state",
		`@strategy('combine') ` + lastCalls:                            "output last or output snapshot",
		`@strategy('home') @latency('1 msec') ` + lastCalls:            "raise its latency bound",
		`@home(note) ` + lastCalls:                                     "must read nothing but a key that divides all of its state, which is a string or a whole number; it has caller",
		`@home(caller || note) ` + lastCalls:                           "must read nothing but a key",
		`@home(caller) select count(*) from CallPOPDWH#length(9);`:     "it has none",
		`@home('caller') ` + lastCalls:                                 "without quotes",
		`@home(calller) ` + lastCalls:                                  "calller",
	} {
		if _, err := optimizer.Plan(busy(rule)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %s", rule, err, want)
		}
	}
}
