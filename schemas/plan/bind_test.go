package plan

import (
	"testing"

	"insitu/internal/analysis/safezone"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/internal/lang"
)

// reportsOfRepeats restores a gatekeeper, unless saved is nil, and gives it one event.
// It returns the number of its reports, and its state.
func reportsOfRepeats(t *testing.T, count string, distinct bool, saved []byte) (reports int, state []byte) {
	t.Helper()
	text := "create schema A (v string); select 1 from A#time(1 sec) having " + count + " > 2"
	program, err := lang.Compile([]diag.Source{{Name: "rules.epl", Text: text}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	b := &Bound{Program: program}
	pulled, err := b.bindPull(&Pulling{Shares: []safezone.Zone{{1}, {1}}, Distinct: distinct}, program.Statements[0])
	if err != nil {
		t.Fatal(err)
	}
	keeper := safezone.NewKeeper(pulled.Rule, 0, func(safezone.Report) { reports++ })
	if saved != nil {
		keeper.Transfer(event.NewDecoder(saved, nil))
	}
	ev := &event.Event{Schema: program.Schema("A"), Fields: []event.Value{event.String("same")}}
	keeper.Add(0, "", engine.NewMeter(pulled.Watch.Measures)(ev))
	encoder := event.NewEncoder(nil)
	keeper.Transfer(encoder)
	return reports, encoder.Bytes()
}

// The first release's gatekeepers stored no values, and kept for count(distinct v) just what they did for count(v).
func TestAPlanOfTheFirstReleaseGoesOnCountingRepeats(t *testing.T) {
	_, stored := reportsOfRepeats(t, "count(v)", false, nil)
	reports, _ := reportsOfRepeats(t, "count(distinct v)", false, stored)
	if reports != 1 {
		t.Errorf("an old plan made %d reports of a repeat", reports)
	}
	_, stored = reportsOfRepeats(t, "count(distinct v)", true, nil)
	reports, _ = reportsOfRepeats(t, "count(distinct v)", true, stored)
	if reports != 0 {
		t.Errorf("a new plan made %d reports of a repeat", reports)
	}
}
