package optimizer_test

import (
	"reflect"
	"strings"
	"testing"

	"insitu/optimizer"
	"insitu/schemas/plan"
)

const alarmedCells = `create window Alarmed#unique(cell) (cell int);
	insert into Alarmed select cell from Alarm;
	@name('R') select caller from CallPOPDWH as c where exists (select * from Alarmed as a where a.cell = c.cell);`

func TestOnlyTheWritesOfAReplicatedWindowCross(t *testing.T) {
	p := mustPlan(t, busy(alarmedCells))
	for _, s := range p.Statements {
		if s.Strategy != plan.Replicate {
			t.Errorf("%s has the strategy %s", s.Name, s.Strategy)
		}
	}
	writes := 0
	for _, link := range p.Summary().Links {
		if link.Cargo == plan.Detections {
			continue
		}
		writes++
		if !reflect.DeepEqual(link.Fields, map[string][]string{"Alarm": {"cell"}}) {
			t.Errorf("%s sends %s %v", link.From, link.To, link.Fields)
		}
	}
	if writes != 4 { // to the hub and back, for two other sites
		t.Errorf("%d links carry writes", writes)
	}
}

func TestAWindowIsPushedIfCopiesWouldSaveNothing(t *testing.T) {
	for why, rules := range map[string]string{
		"it is written more often than read": `create window Calling#unique(cell) (cell int);
			insert into Calling select cell from CallPOPDWH;
			@name('R') select cell from Alarm as a where exists (select * from Calling as c where a.cell = c.cell);`,
		"another rule pushes the lookups anyway": alarmedCells + `select distinct caller, cell from CallPOPDWH#length(9);`,
	} {
		s := mustPlan(t, busy(rules)).Statements[2]
		if s.Strategy != plan.Push || !strings.Contains(alternative(s, plan.Replicate), "it would send") {
			t.Errorf("if %s: %+v", why, s)
		}
	}
}

func TestCopiesAreRefusedWithTheReason(t *testing.T) {
	for rule, want := range map[string]string{
		`@strategy('replicate') ` + manyCalls: "it reads no table, named window or variable",
		`create variable int v; on Alarm set v = 1; @strategy('replicate') select count(*) * v from CallPOPDWH;`: "none only looks an event up",
	} {
		if _, err := optimizer.Plan(busy(rule)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %s", rule, err, want)
		}
	}
}
