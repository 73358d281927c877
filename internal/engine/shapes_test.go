package engine_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/lang"
)

// Both has A's fields in other slots, and Copy's events are derived.
const shapeSchemas = schemas + `
create schema Extra (note string);
create schema Both () inherits Extra, A;
create variable int bound = 3;
insert into Copy select id, k, v, d from A(v != 2);
create context PerKey partition by k from A;
create context Spell initiated by B(v = 1) terminated after 40 msec;
`

// shapes is a grammar of sequences and of aggregates over windows. TAG is a new tag, and OLD an earlier one.
var shapes = map[string][]string{
	"SEQUENCE": {
		"select * from pattern [PATTERN]",
		"select t0.id as id, t0.k as k from pattern [PATTERN]",
		"select * from pattern [PATTERN]#time(15 msec)",
		"select irstream t0.k as k, count(*) as n, sum(t1.d) as s from pattern [PATTERN]#time(20 msec) group by t0.k",
		"select t0.d as d, t1.id as id, t1.k as k, t1 as whole from pattern [PATTERN] output last every 3 events",
		"select t1.id as id, prior(1, t0.v) as v from pattern [PATTERN]",
		"select t0.id as id, (select count(*) from B#time(9 msec) as b where b.v = p.t0.v) as n from pattern [PATTERN] as p",
		"select t0.@time as at, t1.@site as site from pattern [PATTERN]",
		"on pattern [PATTERN] set bound = t0.v",
	},
	"PATTERN": {"every TAG=OPENER -> STEP", "every TAG=OPENER -> STEP -> STEP", "every TAG=OPENER -> TAG=FILTER -> STEP"},
	"OPENER":  {"A", "A(v > 1)", "Copy", "A(v < bound)"},
	"STEP": {
		"TAG=FILTER", "TAG=FILTER", "FILTER", "TIMER", "(STEP -> STEP)", "(STEP) where timer:within(PERIOD)", "(STEP) where timer:within(PERIOD)",
		"(STEP and not VETO)", "(not VETO and STEP)", "(not VETO and STEP and not VETO)",
	},
	"VETO":   {"FILTER", "FILTER", "TIMER"},
	"TIMER":  {"timer:interval(PERIOD)"},
	"PERIOD": {"1 msec", "5 msec", "10 msec", "10 msec", "30 msec"},
	"FILTER": {"TYPE(k = t0.k)", "TYPE(k = t0.k)", "TYPE(k is t0.k, v > 2)", "TYPE(k = t0.k, 7 % v > OLD.v)", "TYPE(v = OLD.v, k = OLD.k)", "TYPE(v = 1)", "TYPE(d > OLD.d)"},
	"TYPE":   {"A", "B", "B", "Copy"},

	"TOTALS": {
		"select STREAMS k, SUMS from SOURCE WHERE group by k HAVING",
		"select STREAMS k, SUMS from SOURCE WHERE group by k HAVING order by k desc limit 2",
		"select STREAMS id, k, SUMS from SOURCE WHERE group by k HAVING",
		"select STREAMS k, v, SUMS from SOURCE WHERE group by v, k HAVING",
		"select STREAMS d, SUMS from SOURCE WHERE group by d * 0",
		"select STREAMS distinct k, SUMS from SOURCE WHERE group by k having k != 'k1'",
		"select STREAMS SUMS from SOURCE WHERE HAVING",
		"select STREAMS k, SUMS from SOURCE WHERE HAVING",
		"context PerKey select STREAMS k, SUMS from A#WINDOW WHERE HAVING",
		"context Spell select STREAMS k, SUMS from SOURCE group by k HAVING",
	},
	"STREAMS": {"", "irstream", "rstream"},
	"SOURCE":  {"A#WINDOW", "A(v > 0)#WINDOW", "Copy#WINDOW"},
	"WINDOW":  {"time(PERIOD)", "time(PERIOD)", "length(1)", "length(5)"},
	"WHERE":   {"", "", "where v < 4"},
	"HAVING":  {"", "having count(*) > 1", "having sum(d) > bound", "having sum(d) >= 2.5 and count(*) < 4", "having sum(v * 1L) < 5"},
	"SUMS":    {"SUM as x", "SUM as x, SUM as y"},
	"SUM": {
		"count(*)", "count(k)", "count(*, v > 2)", "sum(v)", "sum(d)", "sum(d)", "avg(d)", "avg(v)", "sum(7 % v)", "sum(v * bound)",
		"max(d)", "stddev(d)", "median(v)", "count(distinct k)", "sum(distinct v)", "sum(@time)", "count(distinct @site)",
	},
}

var shapeWord = regexp.MustCompile(`\b[A-Z]{3,}\b`)

func expandShape(text string, tags *int, random *rand.Rand) string {
	return shapeWord.ReplaceAllStringFunc(text, func(word string) string {
		switch {
		case word == "TAG":
			*tags++
			return fmt.Sprint("t", *tags-1)
		case word == "OLD":
			return fmt.Sprint("t", random.IntN(max(*tags-1, 1)))
		case word == "STEP" && *tags > 3:
			word = "VETO"
		}
		return expandShape(shapes[word][random.IntN(len(shapes[word]))], tags, random)
	})
}

// randomShape returns no program for a rule that the language refuses.
func randomShape(t *testing.T, seed int) (string, *ir.Program, input) {
	rule := expandShape([]string{"SEQUENCE", "TOTALS"}[seed%2], new(int), rand.New(rand.NewPCG(uint64(seed), 0)))
	query := shapeSchemas + "@name('Out') " + rule + ";"
	program, err := lang.Compile([]diag.Source{{Name: "query.epl", Text: query}}, lang.Options{})
	if err != nil {
		return query, nil, input{}
	}
	return query, program, shapeEvents(t, program, uint64(seed/2))
}

// shapeEvents has nulls, long keys, sums that two doubles cannot hold, two sites and, for some seeds, a burst of new keys.
func shapeEvents(t *testing.T, program *ir.Program, seed uint64) input {
	random := rand.New(rand.NewPCG(seed, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var short []string
	for id, time := 0, 1; id < 100 || seed%8 == 0 && id < 500; id++ {
		key := pick(`"k1"`, `"k2"`, `"k3"`, `""`, `"fifteen-letters"`, `"sixteen-letters!"`, "null")
		if id >= 50 && id < 350 && seed%8 == 0 {
			key = fmt.Sprintf(`"%s%d"`, pick("new", "new-and-rather-long"), id)
		} else {
			time += random.IntN(6) / 3 * random.IntN(6)
		}
		short = append(short, fmt.Sprintf("%d %s id:%d k:%s v:%s d:%s", time, pick("A", "A", "Both", "B", "B"), id, key,
			pick("0", "1", "2", "3", "4", "null"), pick("0.1", "2.5", "12.34", "-7", "-0.0", "null", pick("1e-30", "1e30", "1e300", `"NaN"`, "3"))))
	}
	in := decode(t, program, lines(short...))
	for i, ev := range in.events {
		if i > 0 && in.events[i-1].Stamp.Time == ev.Stamp.Time {
			ev.Stamp.Site = "remote"
		}
	}
	return in
}

func TestRulesAllocateNothingForAnEvent(t *testing.T) {
	for _, query := range []string{
		`select id from A(v < 0)`,
		`select k, sum(d) from A#time(50 msec) group by k having count(*) > 100`,
		`select v, avg(d) from A#length(50) group by v having count(*) > 100`,
		`select a.k from pattern [every a=A -> B(v = a.v) where timer:within(50 msec)]`,
		`select a.k from pattern [every a=A -> timer:interval(50 msec) and not A(k = a.k)]`,
	} {
		program := compile(t, schemas+query, nil)
		e, ev := engine.New(program, engine.Options{}), event.New(program.Schema("A"))
		err := e.Start(0)
		allocations := testing.AllocsPerRun(1, func() {
			for i := 0; i < 1000 && err == nil; i++ {
				ev.Stamp = event.Stamp{Time: ev.Stamp.Time + 1, Site: "local"}
				ev.Fields[1], ev.Fields[2], ev.Fields[3] = event.String("abcdefghij"[i%10:]), event.Long(int64(i%100)), event.Double(0.1)
				err = e.Send(ev)
			}
		})
		if err != nil || allocations > 0 {
			t.Errorf("%s: %v allocations, %v", query, allocations, err)
		}
	}
}
