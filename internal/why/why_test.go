package why_test

import (
	"fmt"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/internal/why"
)

const schemas = "create schema A (k string, n int); create schema B (k string, n int); create schema C (k string, n int);\n"

// events reads lines such as "A 1 x 5": the type, the second, k and n. A number alone is a clock line.
func events(short ...string) (lines []string) {
	for _, text := range short {
		if f := strings.Fields(text); len(f) == 1 {
			lines = append(lines, fmt.Sprintf(`{"@time":%s000}`, f[0]))
		} else {
			lines = append(lines, fmt.Sprintf(`{"@type":%q,"@time":%s000,"k":%q,"n":%s}`, f[0], f[1], f[2], f[3]))
		}
	}
	return lines
}

// told has a line for each role and finding, with the events by their seconds.
func told(x *why.Explanation) string {
	var lines []string
	for _, ev := range x.Events {
		for _, role := range ev.Roles {
			lines = append(lines, fmt.Sprintf("%s@%d %s", ev.Type, ev.Time/1000, role.Text))
		}
	}
	for _, f := range x.Findings {
		var seconds []int64
		for _, number := range f.Events {
			seconds = append(seconds, x.Events[number-1].Time/1000)
		}
		lines = append(lines, fmt.Sprintf("%s@%d %v %s", f.Kind, *f.Time/1000, seconds, ids.ReplaceAllString(f.Text, "")))
	}
	return strings.ReplaceAll(strings.Join(append(lines, x.Notes...), "\n"), "`", "'")
}

func expect(t *testing.T, x *why.Explanation, want string) {
	t.Helper()
	want = strings.ReplaceAll(strings.TrimSpace(want), "\t", "")
	if got := told(x); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// network has an agent from A and B to Out, in windows of 5 s that a C opens for its key.
func network(agent string) string {
	attributes := `"attributes":[{"name":"k","type":"String"},{"name":"n","type":"Integer"}]`
	return fmt.Sprintf(`{"epn":{"name":"N","events":[{"name":"A",%s},{"name":"B",%[1]s},{"name":"C",%[1]s},{"name":"Out",%[1]s}],
"epas":[{"name":"R","context":"Keyed","cardinalityPolicy":"Unrestricted",%s,"derivedEvents":[{"name":"Out","expressions":{"k":"context.ByK"}}]}],
"contexts":{"temporal":[{"name":"W","type":"TemporalInterval","initiators":[{"initiatorType":"Event","initiatorPolicy":"Ignore","name":"C"}],
"terminators":[{"terminatorType":"RelativeTime","terminationType":"Terminate","relativeTime":"5000"}]}],
"segmentation":[{"name":"ByK","participantEvents":[{"name":"A","expression":"A.k"},{"name":"B","expression":"B.k"},{"name":"C","expression":"C.k"}]}],
"composite":[{"name":"Keyed","temporalContexts":[{"name":"W"}],"segmentationContexts":[{"name":"ByK"}]}]}}}`, attributes, agent)
}

var (
	absence  = network(`"epaType":"Absence","evaluationPolicy":"Deferred","inputEvents":[{"name":"A"}]`)
	sequence = network(`"epaType":"Sequence","evaluationPolicy":"Immediate","inputEvents":[{"name":"A","filterExpression":"A.n > 0"},{"name":"B"}],"assertion":"B.n > A.n"`)
	total    = network(`"epaType":"Aggregate","evaluationPolicy":"Immediate","inputEvents":[{"name":"A"}],"assertion":"sum >= 10",
"computedVariables":[{"name":"sum","aggregationType":"Sum","A":"A.n"}]`)
)

const (
	velocity = "@name('R') select k from A(n > 0)#time(10 sec) group by k having sum(n) >= 10"
	unpaid   = "@name('R') select a.k as k from pattern [every a=A -> (timer:interval(5 sec) and not B(k = a.k))]"
	lookup   = `create table T (k string primary key, n int); on B as b merge T where T.k = b.k when not matched then insert select k, n when matched then update set n = T.n + b.n;
@name('R') select k from A where n > T[k].n`
	clause = "QUERY R PATTERN SEQ(A a, !C c, B b) WHERE [k] AND b.n > a.n WITHIN 5 sec RETURN a.k AS k;"
	rising = "@name('R') select * from A match_recognize (partition by k measures X.k as k pattern (X Y{2}) define Y as Y.n > prev(Y.n))"
)

func benchOf(t *testing.T, rules string, short []string) *bench {
	switch {
	case strings.HasPrefix(rules, "{"):
		return newBench(t, "q.json", rules, events(short...)...)
	case strings.HasPrefix(rules, "QUERY"):
		return newBench(t, "q.cep", schemas+rules, events(short...)...)
	}
	return newBench(t, "q.epl", schemas+rules, events(short...)...)
}

func TestWhatADetectionRestsOn(t *testing.T) {
	for name, c := range map[string]struct {
		rules  string
		events []string
		want   string
	}{
		"a window": {velocity, []string{"A 1 x 9", "A 12 x 4", "A 13 y 9", "A 14 x 0", "A 15 x 7"}, `
			A@12 counted in 'A(n > 0)#time(10 sec)'
			A@15 counted in 'A(n > 0)#time(10 sec)'
			threshold@15 [] 'sum(n) >= 10' held: 'sum(n)' was 11`},
		"an absence": {unpaid, []string{"A 1 x 0", "A 2 y 0", "B 3 x 0", "9"}, `
			A@2 taken by 'a=A'
			wait@2 [] from then on, no event came for 'not B(k = a.k)'
			wait@7 [] 'timer:interval(5 sec)' ended, 5s after it began at 1970-01-01T00:00:02Z`},
		"steps with no tag": {"select 1 from pattern [every (C -> [2] A(n > 1))]", []string{"A 1 x 5", "C 2 x 0", "A 3 x 1", "A 4 x 2", "A 5 x 3"}, `
			C@2 taken by 'C'
			A@4 taken by 'A(n > 1)'
			A@5 taken by 'A(n > 1)'`},
		"a row that several events have written": {lookup, []string{"B 1 x 2", "B 2 y 1", "B 3 x 3", "A 4 x 6"}, `
			B@1 not in the row, but needed for it to come as it did
			B@3 wrote the row of T that was read
			A@4 taken by 'A'
			table@4 [3] read from T: {"k":"x","n":5}, written at 1970-01-01T00:00:03Z
			match@4 [] 'n > T[k].n' held: 'n' was 6, 'T[k].n' was 5`},
		"a batch that another key has begun": {"select k from A#time_batch(5 sec) group by k having count(*) = 2", []string{"A 1 y 0", "A 2 z 0", "A 3 x 0", "A 4 x 0", "7"}, `
			A@1 not in the row, but needed for it to come as it did
			A@3 counted in 'A#time_batch(5 sec)'
			A@4 counted in 'A#time_batch(5 sec)'
			threshold@6 [] 'count(*) = 2' held: 'count(*)' was 2`},
		"derived events": {
			"insert into D select k from A#time(9 sec) group by k having count(*) > 1; select * from pattern [every d=D -> B(k = d.k)]",
			[]string{"A 1 x 0", "A 2 y 0", "A 3 x 0", "B 4 x 0"},
			`
			A@1 counted in 'A#time(9 sec)'
			A@3 counted in 'A#time(9 sec)'
			D@3 taken by 'd=D'
			B@4 taken by 'B(k = d.k)'
			threshold@3 [3] 'count(*) > 1' held: 'count(*)' was 2`,
		},
		"a context": {
			"create context S initiated by C as c terminated after 3 sec; context S select count(*) from A(k = context.c.k) output last when terminated",
			[]string{"A 1 x 0", "C 2 x 0", "A 3 x 0", "A 4 y 0", "6"},
			`
			C@2 taken by 'C'
			A@3 counted in 'A(k = context.c.k)'`,
		},
		"a clause query": {clause, []string{"A 1 x 5", "C 2 x 0", "A 3 x 1", "B 4 x 9"}, `
			A@3 taken by 'A a'
			B@4 taken by 'B b'
			wait@3 [] from then on, no event came for 'C c'`},
		"a Proton absence": {absence, []string{"C 1 x 0", "C 2 y 0", "A 3 x 0", "9"}, `
			C@2 taken by 'C'
			wait@2 [7] from then on, no event came for 'A'
			wait@7 [7] 'W' ended, 5s after it began at 1970-01-01T00:00:02Z`},
		"a Proton total": {total, []string{"A 1 x 9", "C 2 x 0", "A 3 x 4", "A 4 x 6"}, `
			C@2 taken by 'C'
			A@3 counted in 'A'
			A@4 counted in 'A'
			threshold@4 [4] 'sum >= 10' held: 'sum' was 10.0`},
	} {
		t.Run(name, func(t *testing.T) {
			b := benchOf(t, c.rules, c.events)
			all := b.run(b.inputs)
			record, err := b.history().Find(t.Context(), eventjson.IDOf(all[len(all)-1]), event.MinTime)
			check(t, err)
			expect(t, b.explain(record), c.want)
		})
	}
}

func TestWhyARuleDidNotFire(t *testing.T) {
	for name, c := range map[string]struct {
		rules  string
		events []string
		want   string
	}{
		"a threshold": {velocity, []string{"A 1 x 4", "A 2 y 9", "A 3 x 0", "A 4 x 5", "A 12 x 1", "a 13 x 9", "A 15 x true"}, `
			A@1 taken by 'A(n > 0)#time(10 sec)'
			A@4 taken by 'A(n > 0)#time(10 sec)'
			A@12 taken by 'A(n > 0)#time(10 sec)'
			filter@3 [3] turned away, since 'n > 0' did not hold: 'n' was 0
			threshold@4 [4] this was the nearest of 5 tests, and 'sum(n) >= 10' did not hold: 'sum(n)' was 9
			unknown@13 [13] no rule declares the type "a"; did you mean "A"?
			dead@15 [15] it was rejected: field A.n: true is not an int (a whole number of 32 bits)`},
		"an absence": {unpaid, []string{"B 1 x 0", "A 2 x 0", "B 3 x 0", "9"}, `
			A@2 taken by 'a=A'
			B@3 ended a match at 'not B(k = a.k)'
			match@1 [1] no match was waiting for it at 'B(k = a.k)'
			match@3 [2 3] the match was ended by 'not B(k = a.k)'`},
		"a sequence": {
			"@name('R') select * from pattern [every a=A -> (b=B(k = a.k, n > a.n) -> C(k = a.k, n = 7)) where timer:within(5 sec)]",
			[]string{"A 1 x 5", "B 2 x 5", "B 3 x 6", "C 4 x 1", "9"},
			`
			A@1 taken by 'a=A'
			B@3 taken by 'b=B(k = a.k, n > a.n)'
			match@1 [1] the match now waits for 'b=B(k = a.k, n > a.n)'
			filter@2 [1 2] 'n > a.n' did not hold: 'n' was 5, 'a.n' was 5
			match@3 [1 3] the match now waits for 'C(k = a.k, n = 7)'
			filter@4 [4] turned away, since 'n = 7' did not hold: 'n' was 1
			wait@6 [1 3] the time ran out for 'timer:within(5 sec)', which ended the match`,
		},
		"a table": {lookup, []string{"A 1 x 9", "B 2 x 7", "A 3 x 6"}, `
			A@1 taken by 'A'
			A@3 taken by 'A'
			table@1 [1] T had no such row
			filter@1 [1] 'n > T[k].n' did not hold: 'n' was 9, 'T[k].n' was null
			table@3 [3] read from T: {"k":"x","n":7}, written at 1970-01-01T00:00:02Z
			filter@3 [3] 'n > T[k].n' did not hold: 'n' was 6, 'T[k].n' was 7`},
		"match_recognize": {rising, []string{"A 1 x 1", "A 2 x 1"}, `
			A@1 taken by 'X'
			A@1 taken by 'A'
			A@2 taken by 'X'
			A@2 taken by 'A'
			filter@2 [1 2] 'Y.n > prev(Y.n)' did not hold: 'Y.n' was 1, 'prev(Y.n)' was 1`},
		"a clause query": {clause, []string{"A 1 x 5", "B 2 x 4", "C 3 x 0"}, `
			A@1 taken by 'A a'
			C@3 ended a match at 'C c'
			match@1 [1] the match now waits for 'B b'
			filter@2 [1 2] 'b.n > a.n' did not hold: 'b.n' was 4, 'a.n' was 5
			match@3 [1 3] the match was ended by 'C c'`},
		"a Proton sequence": {sequence, []string{"A 1 x 1", "C 2 x 0", "A 3 x 0", "A 4 x 5", "B 5 x 2", "9"}, `
			A@1 taken by 'A'
			C@2 taken by 'C'
			A@4 taken by 'A'
			B@5 taken by 'B'
			filter@1 [1] no window of 'W' was open for it
			filter@3 [3] turned away, since 'A.n > 0' did not hold: 'A.n' was 0
			filter@5 [4 5] 'B.n > A.n' did not hold: 'B.n' was 2, 'A.n' was 5
			wait@7 [2 4 5] the time ran out for 'W', which ended the match`},
		"another key": {velocity, []string{"A 1 y 1", "B 2 x 1"}, `
			the rule got no event with k=x in that time; it reads A
			it does not read B, of which 1 had k=x`},
	} {
		t.Run(name, func(t *testing.T) {
			q := &why.Question{Rule: "R", Where: why.Where{{Field: "k", Value: "x"}}, From: event.MinTime, To: event.MaxTime, Since: event.MinTime}
			x, err := benchOf(t, c.rules, c.events).history().Inquire(t.Context(), q)
			check(t, err)
			expect(t, x, c.want)
		})
	}
}

func TestAValueIsMatchedExactly(t *testing.T) {
	const record = `{"user":"joanna","n":5,"big":9007199254740993,"from":{"ip":"::1"},"a.b":"\u00e9"}`
	for text, want := range map[string]bool{
		"user=joanna": true, "user=ann": false, "n=5": true, "n=5.0": true, "n=55": false, "from.ip=::1": true, "ip=::1": false,
		"a.b=é": true, "big=9007199254740992": false,
	} {
		where, err := why.ParseWhere([]string{text})
		check(t, err)
		if where.Holds([]byte(record)) != want {
			t.Errorf("%s is not %v", text, want)
		}
	}
}

func TestAnEventCannotSteerTheTerminal(t *testing.T) {
	b := newBench(t, "q.epl", schemas+"select * from A where k != 'y'", `{"@type":"A","@time":1,"k":"\u001b[2J`+"\u202e\u009b"+`"}`)
	if text := b.explain(b.run(b.inputs)[0]).String(); strings.ContainsAny(text, "\x1b\u202e\u009b") {
		t.Errorf("%q", text)
	}
}
