//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"
)

// editTarget is the most that a harmless edit should cost, as a factor.
const editTarget = 1.3

// edit changes a rule but not its rows. It has pairs of a text and what replaces that.
type edit struct {
	name         string
	replacements []string
}

var inContext = edit{"context", []string{
	"@name", "create context PerCard partition by card from Payment;\n@name",
	"\nselect", "\ncontext PerCard select",
}}

// Each list begins with the unedited rule.
var (
	windowEdits = edited(window, expectWindow,
		edit{"modulo", []string{"group by", "where merchant % 10 < 10 group by"}},
		edit{"function", []string{"group by", "where Math.abs(amount) < 10000 group by"}},
		edit{"output", []string{"70000;", "70000 output every 1 sec;"}},
		inContext,
		edit{"variable", []string{"@name", "create variable int least = 0;\n@name", "group by", "where merchant >= least group by"}},
	)
	sequenceEdits = edited(sequence, expectSequence,
		edit{"modulo", []string{"'probe'", "'probe', merchant % 10 < 10"}},
		edit{"function", []string{"];", "] where Math.abs(o.amount) < 10000;"}},
		edit{"output", []string{"];", "] output every 1 sec;"}},
		inContext,
		edit{"variable", []string{"@name", "create variable int patience = 60;\n@name", "60 sec", "patience sec"}},
	)
)

func edited(w *workload, expected cardLoop, edits ...edit) []*workload {
	generate := overTraffic(shoppingThenQuiet, expected)
	versions := []*workload{{name: w.name + "-plain", epl: w.epl, size: short, generate: generate}}
	for _, e := range edits {
		epl := strings.NewReplacer(e.replacements...).Replace(w.epl)
		versions = append(versions, &workload{name: w.name + "-" + e.name, epl: epl, size: short, generate: generate})
	}
	return versions
}

// shoppingThenQuiet lets the clock run on until the state is empty, so that an output clause holds no row back.
func shoppingThenQuiet(events int, s scale) *traffic {
	t := shopping(events, s)
	t.end += s.millis(62)
	return t
}

// measureEdits compares insitu's cost on edited rules with that on the unedited ones.
func measureEdits(ctx context.Context, s *settings) error {
	fmt.Print("\nNanoseconds of CPU time for each event, and the factor that a harmless edit costs.\n\n")
	fmt.Println("| Edit | insitu | Ratio | Target |\n|---|---|---|---|")
	if s.chose(window) {
		if err := compareVersions(ctx, s, windowEdits); err != nil {
			return err
		}
	}
	if s.chose(sequence) {
		return compareVersions(ctx, s, sequenceEdits)
	}
	return nil
}

func compareVersions(ctx context.Context, s *settings, versions []*workload) error {
	plain := versions[0]
	t, err := record(plain.generate(s.sizeOf(plain), 1))
	if err != nil {
		return err
	}
	defer t.free()
	var contestants []contestant
	for _, w := range versions {
		program, err := w.compile()
		if err != nil {
			return err
		}
		contestants = append(contestants, named(w.name, playing(program, t, 0)))
	}
	outcomes, err := s.measure(ctx, plain.name+"-and-edits", contestants...)
	if err != nil {
		return err
	}
	fmt.Printf("| %s | %s | | |\n", plain.name, nanosPerEvent(len(t.entries), outcomes[0]))
	for i := 1; i < len(versions); i++ {
		cost := nanosPerEvent(len(t.entries), outcomes[i])
		ratios := costRatios(outcomes[i], outcomes[0])
		fmt.Printf("| %s | %s | %s | %s |\n", versions[i].name, cost, ratios, atMost(ratios.median(), editTarget))
	}
	return nil
}

// named puts a name before a contestant's errors.
func named(name string, run contestant) contestant {
	return func() (outcome, error) {
		o, err := run()
		if err != nil {
			return o, fmt.Errorf("%s: %w", name, err)
		}
		return o, nil
	}
}
