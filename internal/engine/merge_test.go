package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/lang"
	"insitu/internal/testkit/querygen"
)

// eachDividedSample adds to the usual samples the rules that are written to have splits.
func eachDividedSample(t *testing.T, visit func(*sample)) {
	eachSample(t, visit)
	for seed := range 10 * *seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 11))
		rule := querygen.DividedRule
		if seed%3 == 0 {
			rule = querygen.UncommonRule
		}
		text := querygen.SparseSchemas + rule(random, 0)
		program, err := lang.Compile([]diag.Source{{Name: "rule.epl", Text: text}}, lang.Options{})
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		var events []string
		for i := range int64(150) {
			events = append(events, querygen.SparseEvent(random, i/3*100, 6, true))
		}
		s := &sample{"divided", text, seed, program, decode(t, program, append(events, `{"@time":9000}`)), &output{}, random}
		check(t, play(engine.New(program, s.want.options(t)), s.in))
		visit(s)
	}
}

// divided runs a unit in some engines, among which a split deals its events.
type divided struct {
	unit    *ir.Unit
	split   ir.Split
	engines []*engine.Engine
	homes   map[string]int
	dealt   bool
}

func (d *divided) engineFor(ev *event.Event) *engine.Engine {
	expr := d.split.Keys[ev.Schema]
	if expr == nil {
		return d.engines[0]
	}
	key := string(event.AppendKey(nil, engine.NewMeter([]*ir.Expr{expr})(ev)[0]))
	if _, known := d.homes[key]; !known {
		d.homes[key] = len(d.homes) % 3
	}
	return d.engines[d.homes[key]%len(d.engines)]
}

func (d *divided) advance(t *testing.T, mark int64) {
	for _, e := range d.engines {
		check(t, e.Advance(mark))
	}
}

func (d *divided) merge(t *testing.T, program *ir.Program, options engine.Options, mark int64) {
	d.advance(t, mark)
	var parcels [][]byte
	for _, e := range d.engines {
		parcels = append(parcels, e.Bequeath(rulediff.Compare(program, program).Bequest(), d.unit, d.unit))
	}
	options.Dormant = func(*ir.Unit) bool { return true }
	d.engines = []*engine.Engine{engine.New(program, options)}
	check(t, d.engines[0].Start(mark))
	check(t, d.engines[0].Wake(d.unit, parcels...))
}

// dealAnew gives every key another home among three, and takes its state along.
func (d *divided) dealAnew(t *testing.T, s *sample, options engine.Options, mark int64) {
	d.advance(t, mark)
	for _, key := range slices.Sorted(maps.Keys(d.homes)) {
		d.homes[key] = s.random.IntN(3)
	}
	for _, e := range d.engines {
		e.EachKey(d.unit, &d.split, func(key []byte) {
			if _, known := d.homes[string(key)]; !known {
				t.Fatalf("no event had the key %q:\n%s", key, d.unit.Statements[0].Text)
			}
		})
	}
	options.Dormant = func(*ir.Unit) bool { return true }
	var heirs []*engine.Engine
	for home := range 3 {
		sieve := &engine.Sieve{Split: &d.split, Keeps: func(key []byte) bool { return d.homes[string(key)] == home }}
		var parcels [][]byte
		for _, e := range d.engines {
			parcels = append(parcels, e.BequeathKeys(rulediff.Compare(s.program, s.program).Bequest(), d.unit, d.unit, sieve))
		}
		heir := engine.New(s.program, options)
		check(t, heir.Start(mark))
		check(t, heir.Wake(d.unit, parcels...))
		heirs = append(heirs, heir)
	}
	d.engines = heirs
	d.dealt = true
}

// runDivided runs each unit that has a split in three engines, and gives those to finish at the end.
func runDivided(t *testing.T, s *sample, merges bool, finish func(*divided)) *output {
	out := &output{}
	events := slices.Clone(s.in.events)
	for _, unit := range s.program.Units {
		var births births
		options := out.options(t)
		options.Units = []*ir.Unit{unit}
		options.Born = births.note
		d := &divided{unit: unit, engines: []*engine.Engine{engine.New(s.program, options)}, homes: map[string]int{}}
		if unit.Splits != nil && !unit.Combines { // those need a combiner
			d.split = unit.Splits[s.random.IntN(len(unit.Splits))]
			d.engines = append(d.engines, engine.New(s.program, options), engine.New(s.program, options))
		}
		for _, e := range d.engines {
			check(t, e.Start(s.in.start))
		}
		now := s.in.start
		for _, ev := range events {
			if merges && ev.Stamp.Time > now+1 && len(d.engines) > 1 && s.random.IntN(15) == 0 {
				d.merge(t, s.program, options, ev.Stamp.Time-1)
			} else if merges && ev.Stamp.Time > now+1 && d.split.Keys != nil && s.random.IntN(15) == 0 {
				d.dealAnew(t, s, options, ev.Stamp.Time-1)
			}
			now = ev.Stamp.Time
			if births.sending = ev; unit.Stateless {
				check(t, d.engines[0].Send(ev))
			} else {
				check(t, d.engineFor(ev).Import(ev))
			}
		}
		d.advance(t, s.in.end)
		events = append(events, births.born...)
		slices.SortFunc(events, func(a, b *event.Event) int { return a.Stamp.Compare(&b.Stamp) })
		finish(d)
	}
	slices.SortFunc(out.detections, func(a, b detection) int { return a.stamp.Compare(&b.stamp) })
	return out
}

func TestADividedUnitThatIsMergedAndDealtAnewEqualsOneEngine(t *testing.T) {
	kinds := map[string]int{}
	eachDividedSample(t, func(s *sample) {
		if !slices.ContainsFunc(s.program.Units, func(u *ir.Unit) bool { return u.Splits != nil }) {
			return
		}
		s.expect(t, runDivided(t, s, true, func(d *divided) {
			if d.split.Keys != nil && d.dealt && len(s.want.detections) > 0 {
				kinds[fmt.Sprint("keyed ", d.unit.Keyed, ", tables ", d.unit.Shares)]++
			}
		}))
	})
	t.Log(kinds)
	for _, kind := range []string{"keyed true, tables false", "keyed false, tables false", "keyed false, tables true"} {
		if kinds[kind] < *seeds/2 {
			t.Errorf("only %d units were dealt anew that are %s", kinds[kind], kind)
		}
	}
}

// A key whose home has lapsed may get another. If the first had anything left of it, a merge could keep the wrong one.
func TestAnIdleKeyLeavesNothingBehind(t *testing.T) {
	checked := 0
	eachDividedSample(t, func(s *sample) {
		runDivided(t, s, false, func(d *divided) {
			idle, bounded := locality.Idle(d.unit)
			if !d.unit.Keyed || !bounded {
				return
			}
			checked++
			for _, e := range d.engines {
				options := engine.Options{Units: []*ir.Unit{d.unit}}
				fresh := engine.New(s.program, options)
				check(t, fresh.Start(s.in.start))
				check(t, e.Advance(s.in.end+idle+1))
				if e.StateSize() > fresh.StateSize() {
					t.Errorf("%d items are left of %s:\n%s", e.StateSize(), d.unit.Statements[0].Name, strings.TrimSpace(d.unit.Statements[0].Text))
					return
				}
			}
		})
	})
	if checked < *seeds {
		t.Errorf("only %d units were checked", checked)
	}
}
