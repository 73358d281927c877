package demo

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"insitu/internal/trial/simulate"
)

func TestDemoShowsEverySite(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), Options{Calls: 2000, Seed: 1, Output: &out}); err != nil {
		t.Fatal(err)
	}
	want := []string{"FrequentLongCalls", " -> ", "Check passed", "ThreatContact", "Incident"}
	for _, site := range sites {
		want = append(want, "at "+site.name+", to ")
	}
	if versions := regexp.MustCompile(`\n  1 .* site1 .*\n  2 .* cent1 .*drift.*\n  3 .* site1 .*drift.*\n\n`); !versions.MatchString(out.String()) {
		t.Errorf("the coordinator does not go site1, cent1, site1 in\n%s", &out)
	}
	for _, part := range want {
		if !strings.Contains(out.String(), part) {
			t.Errorf("no %q in\n%s", part, &out)
		}
	}
}

func TestADifferenceFailsTheDemo(t *testing.T) {
	const first, second = `{"@id":"1"}` + "\n", `{"@id":"2"}` + "\n"
	report := &simulate.Report{Versions: []simulate.Version{{}}}
	right := outcome{[]byte(first + second), []byte(first + second), report}
	for alerts, place := range map[string]string{first: "alert 2", second + first: "alert 1", first + second + second: "alert 3"} {
		wrong := outcome{[]byte(alerts), right.reference, report}
		both := comparison{right, right}
		for strategy, shown := range map[string]outcomes{
			"the auto":         {comparison{wrong, right}, both, right},
			"the central":      {comparison{right, wrong}, both, right},
			"adapting":         {both, both, wrong},
			"offices' auto":    {both, comparison{wrong, right}, right},
			"offices' central": {both, comparison{right, wrong}, right},
		} {
			var out strings.Builder
			err := present(&out, shown)
			if !errors.Is(err, ErrDiffers) || !strings.Contains(err.Error(), strategy+" plan, at "+place) || strings.Contains(out.String(), "passed") {
				t.Errorf("%q under %s: got %v after\n%s", alerts, strategy, err, &out)
			}
		}
	}
}
