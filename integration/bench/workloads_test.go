//go:build unix

package main

import (
	"slices"
	"testing"

	"insitu/internal/base/ir"
	"insitu/internal/engine"
)

func TestEveryWorkloadCompilesToRulesOfItsOwn(t *testing.T) {
	owners := map[string]string{}
	for _, w := range slices.Concat(usualWorkloads, windowEdits[1:], sequenceEdits[1:]) {
		if _, err := w.compile(); err != nil {
			t.Errorf("%s: %v", w.name, err)
		}
		if owner, taken := owners[w.epl]; taken {
			t.Errorf("%s has the rules of %s", w.name, owner)
		}
		owners[w.epl] = w.name
	}
}

func TestEveryPaymentRuleFires(t *testing.T) {
	program, err := allPayments.compile()
	if err != nil {
		t.Fatal(err)
	}
	tape, err := record(allPayments.generate(8000, 1))
	if err != nil {
		t.Fatal(err)
	}
	defer tape.free()
	p, err := newPlayer(program, tape)
	if err != nil {
		t.Fatal(err)
	}
	fired := map[string]bool{}
	p.engine = engine.New(program, engine.Options{Detected: func(d *ir.Detection) { fired[d.Type] = true }})
	if err := p.engine.Start(tape.entries[0].time); err != nil {
		t.Fatal(err)
	}
	if err := p.send(len(tape.entries)); err != nil {
		t.Fatal(err)
	}
	rules := eachPaymentRule()
	if len(rules) != 14 {
		t.Errorf("there are %d rules, and should be 14", len(rules))
	}
	for _, rule := range rules {
		if !fired[rule.name] {
			t.Errorf("%s gave no row", rule.name)
		}
	}
}
