package cost

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang"
	"insitu/schemas/plan"
)

// demand returns that of a rule, with 100 A and one B a second at each of two sites.
func demand(t *testing.T, rule string) (*Demand, *ir.Program) {
	t.Helper()
	text := "create schema A (k string, n int, note string); create schema B (k string);" + rule
	program, err := lang.Compile([]diag.Source{{Name: "rules.epl", Text: text}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	rates := map[*event.Schema]float64{program.Schema("A"): 100, program.Schema("B"): 1}
	return &Demand{Unit: program.Units[0], Rates: []map[*event.Schema]float64{rates, rates}}, program
}

func checkNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= want/1000) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func pushed(m Model, d *Demand) (total Flow) {
	for _, parcel := range m.Push(d) {
		total = total.Add(parcel.Flow)
	}
	return total
}

func TestAnEqualityPassesATenthAndAnyOtherConditionAThird(t *testing.T) {
	for filter, want := range map[string]float64{"A": 1, "A(n = 1)": 0.1, "A(n > 1)": 1.0 / 3, "A(n > 1, k = 'x')": 1.0 / 30} {
		d, program := demand(t, "select count(*) from "+filter)
		checkNear(t, filter, Assumed{}.Selectivity(d.Unit, program.Schema("A")), want)
		checkNear(t, filter+" pushed", pushed(Assumed{}, d).Entries, 200*want)
	}
}

func TestWhatWasMeasuredReplacesWhatIsAssumed(t *testing.T) {
	d, program := demand(t, "select count(*) from A(n = 1)")
	measured := Assumed{Passing: map[UnitType]float64{{d.Unit, program.Schema("A")}: 0.75}}
	checkNear(t, "events", pushed(measured, d).Entries, 150)
}

func TestAPushPaysOnlyForTheFieldsThatItNeeds(t *testing.T) {
	few, _ := demand(t, "select sum(n) from A")
	all, program := demand(t, "select * from A#length(5)")
	whole := 200 * Assumed{}.Whole(program.Schema("A")).Packed
	checkNear(t, "all fields", pushed(Assumed{}, all).Bytes, whole)
	if pushed(Assumed{}, few).Bytes >= whole {
		t.Error("one field costs as much as three")
	}
}

func TestEventsThatTwoRulesNeedAreInTheSameParcels(t *testing.T) {
	narrow, _ := demand(t, "select count(*) from A(n > 1, k > 'x')")
	wide, _ := demand(t, "select count(*) from A(n > 1)")
	other, _ := demand(t, "select count(*) from B")
	for _, parcel := range (Assumed{}).Push(narrow) {
		same := func(p Parcel) bool { return p.ID == parcel.ID }
		if !slices.ContainsFunc(Assumed{}.Push(wide), same) || slices.ContainsFunc(Assumed{}.Push(other), same) {
			t.Errorf("parcel %d should be of the wider filter too, and of no other type", parcel.ID)
		}
	}
}

// Two triggers a second each pull five seconds. Among 1,000 keys that is a hundredth of the time, but with one key it is all.
func TestAPullSavesOnlyIfItsTriggersLeaveGaps(t *testing.T) {
	const signals = 3 // a site reports one trigger a second, and hears of two
	for filter, part := range map[string]float64{"A(k = b.k)": 0.00995, "A": 1} {
		d, _ := demand(t, "select * from pattern [every b=B -> "+filter+" where timer:within(5 sec)]")
		trigger := &locality.Trigger{Filters: []int{0}, After: 4999, Split: d.Statements[0]}
		got := Assumed{}.Pull(d, trigger).Traffic()[0].Entries
		checkNear(t, filter, got, signals+part*pushed(Assumed{}, d).Entries/2)
	}
}

// sample has an A every 100 ms for ten seconds, at east and west in turn, with n from 0 to 99. One B comes with the last.
func sample(program *ir.Program) *Sample {
	var records []event.Record
	for n := range 100 {
		data := fmt.Appendf(nil, `{"@type":"A","k":"key%d","n":%d}`, n%10, n)
		records = append(records, event.Record{Site: []string{"east", "west"}[n%2], Time: int64(100 * n), Data: data})
	}
	records = append(records, event.Record{Site: "east", Time: 9999, Data: []byte(`{"@type":"B","k":"key1"}`)})
	return TakeSample(&plan.Plan{Sites: []plan.Site{{Name: "east"}, {Name: "west"}}}, program, slices.Values(records), time.Second)
}

func TestASampleCountsWhatPasses(t *testing.T) {
	for filter, want := range map[string]float64{"A(n < 80)": 0.8, "A(n < 0)": 0.005} { // what is never seen counts as half an event
		d, program := demand(t, "select count(*) from "+filter)
		s := sample(program)
		checkNear(t, filter, s.Selectivity(d.Unit, program.Schema("A")), want)
		checkNear(t, "the rate at west", s.SiteRate(1, program.Schema("A")), 5)
	}
}

func TestASampledPullSendsOnlyTheKeyAndTimeOfItsTrigger(t *testing.T) {
	d, program := demand(t, "select * from B b unidirectional, A#time(3 sec) a where a.k = b.k")
	traffic := sample(program).Pull(d, &locality.Trigger{Filters: []int{0}, Before: 3000}).Traffic()
	checkNear(t, "east's report, the request and the B", traffic[0].Entries, 0.3)
	checkNear(t, "the request and west's three A", traffic[1].Entries, 0.4)
}

func TestASampledMonitorSendsNothingForKeysFarBelowTheThreshold(t *testing.T) {
	d, program := demand(t, "select k from A#time(3 sec) group by k having count(*) > 50")
	watch, _ := locality.FindWatch(d.Statements[0])
	shares, sent := sample(program).Monitor(d, watch, nil)
	traffic := sent.Traffic()
	if !slices.Equal(traffic, Traffic{{}, {}}) || shares[0][0]+shares[1][0] > 50 {
		t.Errorf("got the shares %v and the traffic %v", shares, traffic)
	}
}

func TestASampleCountsTheDetectionsOfEachSite(t *testing.T) {
	d, program := demand(t, "@name('R') select k from A(n < 20)")
	s := sample(program)
	both, west := s.Detections(d.Unit, nil, 0), s.Detections(d.Unit, []int{1}, 0)
	checkNear(t, "the bytes of both sites", both.Bytes, 2*west.Bytes)
	// West has ten, in two of the ten beats. So few beats are filled by 0.223 entries a second that come at random.
	checkNear(t, "a burst", west.Entries, -math.Log(0.8))
}

func TestSmallBlocksCompressBadly(t *testing.T) {
	d, program := demand(t, "select k from A#length(5)")
	s := sample(program)
	packed := pushed(s, d).Bytes
	d.PushBeat = 100 * time.Millisecond
	alone := pushed(s, d).Bytes / 10
	const row = 5 // a key of four letters, and its length
	if packed/10 >= row || alone <= row {
		t.Errorf("an event takes %v bytes in one block of all, and %v in a block of its own", packed/10, alone)
	}
}
