package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
)

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAggregatesForgetWhatHasLeft(t *testing.T) {
	out, _ := run(t, `@name('Out') select sum(d) as s, stddev(d) as sd from A#length(2) having max(id) > 3`,
		"1 A id:1 d:1e20", `2 A id:2 d:"NaN"`, "3 A id:3 d:0.5", "4 A id:4 d:0.5", "5 A id:5 d:1000000000.5")
	// The last deviation is 1e9/√2.
	expect(t, out.briefs(), "Out@4{s=1.0, sd=0.0} Out@5{s=1.000000001E9, sd=7.071067811865475E8}")
}

// A join waits until the timers of all keys have fired, and must then go back to each key.
func TestAJoinKnowsItsKeyWhenRowsOfSeveralLeaveTogether(t *testing.T) {
	out, _ := run(t, `create context PerK partition by k from A, k from B;
		@name('Out') context PerK select rstream context.key1 as own, b.k as k from A#time(1 sec) as a, B#keepall as b`,
		`1 B id:1 k:"x"`, `1 B id:2 k:"y"`, `2 A id:3 k:"x"`, `2 A id:4 k:"y"`, "2000")
	expect(t, out.briefs(), "Out@1002{own=x, k=x} Out@1002{own=y, k=y}")
}

// The engine uses an inserted event again, unless something has kept it.
func TestAnInsertedEventThatIsKeptStaysAsItWas(t *testing.T) {
	out, _ := run(t, `insert into Made select id from A; @name('Out') select * from Made(id != 2)`,
		"1 A id:1", "2 A id:2", "3 A id:3", "4 A id:4")
	expect(t, out.briefs(), "Out@1{id=1} Out@3{id=3} Out@4{id=4}")
}

// Event 1 leaves as event 2 enters. That empties its group, which repeats its row with what it had seen.
func TestOutputAllRepeatsTheRowOfAGroupBeforeThatIsForgotten(t *testing.T) {
	out, _ := run(t, `@name('Out') select id, firstever(v) as v from A#length(1) group by k output all every 1 sec`,
		`1 A id:1 k:"x" v:7`, `2 A id:2 k:"y" v:8`, "1001")
	expect(t, out.briefs(), "Out@1001{id=1, v=7} Out@1001{id=2, v=8} Out@1001{id=1, v=7}")
}

func TestAFaultStopsNothing(t *testing.T) {
	boom := &ir.Func{Name: "boom", Eval: func([]event.Value) (event.Value, error) { panic("no") }}
	program := compile(t, schemas+`
		@name('Modulo') select 7 % v as rest from A;
		@name('User') select boom() as x from A(id = 1);
		@name('Timer') select a.id from pattern [every a=A -> timer:interval(a.d sec)];
		@name('Fine') select id from A;`,
		&ir.Plugins{Functions: map[string]ir.PluginFunction{"boom": {Result: event.IntType, Func: boom}}})
	out := &output{}
	if err := play(engine.New(program, out.options(t)), decode(t, program, lines("1 A id:1 v:0", "2 A id:2 v:4 d:1", "2000"))); err != nil {
		t.Fatal(err)
	}
	expect(t, out.briefs(), "Modulo@1{rest=null} User@1{x=null} Fine@1{id=1} Modulo@2{rest=3} Fine@2{id=2} Timer@1002{a.id=2}")
	expect(t, strings.Join(out.faults, "; "), "Modulo: % by zero; User: boom: panic: no; Timer: a timer's period is null, so this match was dropped")
}

func TestEndlessCyclesAreCutAndReported(t *testing.T) {
	for query, fault := range map[string]string{
		`insert into A select id + 1 as id from A;`:                                                                "a chain of inserts is longer than 1000",
		`create window W#lastevent as A; insert into W select * from A; insert into W select id + 1 as id from W;`: "a chain of changes to named windows",
		`select * from pattern [a=A -> timer:interval(0) until B];`:                                                "matches at once",
	} {
		out, _ := run(t, query+`@name('Out') select id from B`, "1 A id:1", "2 B id:9")
		if len(out.faults) != 1 || !strings.Contains(out.faults[0], fault) || !strings.HasSuffix(out.briefs(), "Out@2{id=9}") {
			t.Errorf("%s: faults %q, rows %s", query, out.faults, out.briefs())
		}
	}
}

func manyEvents(n int) (short []string) {
	for id := range n {
		short = append(short, fmt.Sprintf(`%d %c id:%d k:"k%d" v:%d`, id, "AB"[id%2], id, id/2, id))
	}
	return short
}

var unboundedQueries = []string{
	`select * from A#keepall`,
	`select * from A#time_batch(1 hour)`,
	`select k, count(*) from A group by k`,
	`select median(v) from A`,
	`select count(distinct v) from A`,
	`select * from A output every 1 hour`,
	`select k, count(*) from A#length(1) group by k output all every 1 hour`,
	`select * from pattern [every a=A -> A(id < 0)]`,
	`select * from pattern [every-distinct(a.k) a=A]`,
	`select * from pattern [a=A until B(id < 0)]`,
	`select * from pattern [every every every A]`,
	`select * from A match_recognize (measures P[0].id as p pattern (P+ Q) define Q as Q.id < 0)`,
	`select * from A#length(40) as a, A#length(40) as b, A#length(40) as c`,
	`create context C initiated by A; context C select * from B(id < 0)`,
	`create table T (id int primary key); insert into T select id from A`,
	`create window W#keepall as A; insert into W select * from A`,
	`insert into A select * from A; insert into A select * from A`,
}

func TestEveryKindOfStateHasTheLimit(t *testing.T) {
	for _, query := range unboundedQueries {
		program := compile(t, schemas+query, nil)
		err := play(engine.New(program, engine.Options{StateLimit: 200}), decode(t, program, lines(manyEvents(500)...)))
		if !errors.Is(err, engine.ErrStateLimit) {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestIdleKeysAreFreed(t *testing.T) {
	const keyed = "create context C partition by k from A, k from B; context C "
	for _, query := range []string{
		`select k, count(*), max(v), window(v), count(distinct v) from A#time(1 sec) group by k`,
		`select k, count(*) from A#time_batch(1 sec, 0L) group by k`,
		`select * from A#groupwin(k)#time(1 sec)`,
		`select * from A#firstunique(k)#time(1 sec)`,
		`select * from A#time(1 sec) as a, B#time(1 sec) as b where a.k = b.k`,
		`select * from pattern [every a=A -> (B(k = a.k, id < 0) and B(k = a.k)) where timer:within(1 sec)]`,
		`select * from A#time(1 sec) match_recognize (partition by k measures P.id as p pattern (P Q))`,
		keyed + `select sum(v) from A#time(1 sec)`,
		keyed + `select * from pattern [every a=A -> timer:interval(1 sec) and not B(id < 0)]`,
		`create context C initiated by A as a terminated after 1 sec; context C select count(*) from B(k = context.a.k)`,
	} {
		_, few := run(t, query, append(manyEvents(2), "60000")...)
		_, many := run(t, query, append(manyEvents(400), "60000")...)
		// Counters in a snapshot take a few more bytes as they grow.
		if few.StateSize() != many.StateSize() || len(many.Snapshot()) > len(few.Snapshot())+8 {
			t.Errorf("%s: %d items and %d bytes after one key, %d and %d after 200", query,
				few.StateSize(), len(few.Snapshot()), many.StateSize(), len(many.Snapshot()))
		}
	}
}

func TestAnInitiatedKeyLastsThoughItHoldsNothing(t *testing.T) {
	out, _ := run(t, `
		create context Opened partition by k from A, k from B initiated by B(v = 1);
		@name('Out') context Opened select id from A#time(5 msec)`,
		`1 A id:1 k:"a"`, `2 B k:"a" v:1`, `3 A id:2 k:"a"`, `100 A id:3 k:"a"`, `101 A id:4 k:"b"`)
	expect(t, out.briefs(), "Out@3{id=2} Out@100{id=3}")
}

func TestDrainEndsThoughTimersRecur(t *testing.T) {
	for query, want := range map[string]string{
		`insert into Late select a.id as id from pattern [every a=A -> timer:interval(5 sec)];
		 @name('Out') select rstream id from Late#time(10 sec)`: "Out@16000{id=1}",
		`@name('Out') select count(*) as n from A output snapshot every 3 sec`:       "Out@4000{n=1}",
		`@name('Out') select 1 as n from pattern [every timer:interval(2 sec)]`:      "Out@3000{n=1}",
		`@name('Out') select count(*) as n from A#time_batch(1 sec, "FORCE_UPDATE")`: "Out@2000{n=1} Out@3000{n=0}",
		`create context C start @now end after 2 sec;
		 @name('Out') context C select count(*) as n from A output snapshot when terminated`: "Out@3000{n=1}",
	} {
		out, e := run(t, query, "1000 A id:1")
		if err := e.Drain(); err != nil {
			t.Fatal(err)
		}
		expect(t, out.briefs(), want)
	}
}

func TestDrainEndsThoughARecurringTimerFeedsAWindow(t *testing.T) {
	out, e := run(t, `insert into Tick select count(*) as n from A output snapshot every 1 sec;
		@name('Out') select count(*) as n from Tick#time(3500 msec) having count(*) = 2`, "1000 A id:1")
	if err := e.Drain(); err != nil {
		t.Fatal(err)
	}
	expect(t, out.briefs(), "Out@3000{n=2}")
}

func TestIDsSurviveUnrelatedEdits(t *testing.T) {
	const rules = `insert into Big select id, k from A(v > 1); @name('Out') select k, count(*) as n from Big#time(1 sec) group by k;`
	ids := func(declarations, query string) string {
		program, out := compile(t, declarations+query, nil), &output{}
		if err := play(engine.New(program, out.options(t)), decode(t, program, lines(`1 A id:1 k:"a" v:5`, "5000"))); err != nil || len(out.detections) != 2 {
			t.Fatal(err, out.briefs())
		}
		return fmt.Sprint(out.detections[0].id, out.detections[1].id)
	}
	base := ids(schemas, rules)
	expect(t, ids(schemas, "@name('New') select * from B; // a comment\n"+strings.ReplaceAll(rules, "select", "SELECT\n")), base)
	expect(t, ids("create schema A (extra long, id int, k string, v int);", rules), base)
	if ids(schemas, strings.Replace(rules, "v > 1", "v > 2", 1)) == base {
		t.Error("a change upstream left the ids as they were")
	}
}

func TestIndexedFiltersKeepStatementOrder(t *testing.T) {
	query := ""
	for n := range 10 {
		query += fmt.Sprintf("@name('V%d') select id from A(v = %d); @name('K%d') select id from A(k in ('k%d', 'all'), id > %d);", n, n%5, n, n, n)
	}
	out, _ := run(t, query+"@name('Any') select id from A(id < 3)", `1 A id:2 v:1 k:"all"`, `2 A id:8 k:"k7"`)
	expect(t, out.briefs(), "K0@1{id=2} V1@1{id=2} K1@1{id=2} V6@1{id=2} Any@1{id=2} K7@2{id=8}")
}

func TestANewPartitionSeesANamedWindowOnce(t *testing.T) {
	out, _ := run(t, `
		create window W#keepall as A;
		on A merge W insert select id, k;
		create context C initiated by A(id = 2);
		@name('Out') context C select count(*) as n from W`,
		"1 A id:1", "2 A id:2", "3 A id:3")
	expect(t, out.briefs(), "Out@3{n=3}")
}

func TestCrontabsFollowDaylightSaving(t *testing.T) {
	// In Athens 09:00 is 07:00 UTC on 30 March 2024, and 06:00 UTC the day after.
	out, _ := run(t, `@name('Out') select 1 as n from pattern [every timer:at(0, 9, *, *, *, 0, 'Europe/Athens')];
		@name('Never') select 1 as n from pattern [timer:at(0, 0, 30, 2, *)]`, "1711756800000", "1711929600000")
	expect(t, out.briefs(), "Out@1711782000000{n=1} Out@1711864800000{n=1}")
}

// A plug-in in the subquery's where clause counts the rows that are looked at.
func TestInSubqueryUsesAnIndex(t *testing.T) {
	looked := 0
	look := &ir.Func{Name: "look", Eval: func([]event.Value) (event.Value, error) { looked++; return event.Bool(true), nil }}
	program := compile(t, schemas+`@name('Out') select id from B where k in (select k from A#keepall where look(id))`,
		&ir.Plugins{Functions: map[string]ir.PluginFunction{"look": {Params: []event.Type{event.IntType}, Result: event.BoolType, Func: look}}})
	out := &output{}
	if err := play(engine.New(program, out.options(t)), decode(t, program, lines(manyEvents(400)...))); err != nil {
		t.Fatal(err)
	}
	if len(out.detections) != 200 || looked != 200 {
		t.Errorf("%d detections from looking at %d rows, want 200 from 200", len(out.detections), looked)
	}
}
