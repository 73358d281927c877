package clause_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/diag"
)

func repeated(format string, n int) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ", ")
}

// In each query, § marks where the error must point.
var refusals = [][2]string{
	{`§PATERN SEQ(A a, B b)`, `did you mean "pattern"?`},
	{`FROM A §PATERN SEQ(A a, B b)`, `did you mean "pattern"?`},
	{`§FROM A WHERE a.x > 1`, `has no PATTERN`},
	{`§select * from A`, `expected QUERY, FROM, PATTERN or CREATE`},
	{`@strategy(§'pul') PATTERN A a`, `did you mean "pull"?`},
	{`@§latncy('1s') PATTERN A a`, `did you mean "latency"?`},
	{`@§name('Q') PATTERN A a`, `takes only @strategy, @coordinator, @latency and @home`},
	{`@strategy('push') @§strategy('pull') QUERY Q PATTERN A a; PATTERN Q q`, `@strategy is given twice`},
	{`@§strategy('push') create schema S (id int)`, `a declaration does not run anywhere`},
	{`@strategy('push') §`, `expected QUERY, FROM, PATTERN or CREATE`},
	{`QUERY §`, `expected the query's name`},
	{`QUERY One §Two PATTERN A a`, `expected FROM or PATTERN`},
	{`QUERY Q PATTERN A a; QUERY §Q PATTERN A a`, `already named "Q"`},
	{`PATTERN A a §PATTERN B b`, `end the one before it with ";"`},
	{`PATTERN A a WITHIN 1 sec §WHERE a.x > 1`, `WHERE is out of place`},
	{`PATTERN A a §WHER a.x > 1`, `did you mean "where"?`},
	{`PATTERN A a WHERE a.x > 1 §WITHN 1 sec`, `did you mean "within"?`},
	{`FROM A, C PATTERN SEQ(A a, §B b)`, `B, which is not in FROM`},
	{`FROM A, §Bb PATTERN A a`, `did you mean "B"?`},
	{`PATTERN §`, `expected an event type, SEQ, AND or OR`},
	{`PATTERN SEQ§(A a, B b WITHIN 1 sec`, `this "(" is never closed`},
	{`PATTERN SEQ(A a, B b§]`, `expected ")", to close the "(" at 4:12`},
	{`PATTERN A a§)`, `closes nothing`},
	{`PATTERN SEQ(A a §B b)`, `expected "," or ")"`},
	{`PATTERN SEQ(A a, §)`, `expected an event type`},
	{`PATTERN §SEQUENCE(A a, B b)`, `they are SEQ, AND, OR, NOT and ANY`},
	{`PATTERN A a §AND B b`, `an operator comes before its operands`},
	{`PATTERN A§(x > 1)`, `belong in WHERE`},
	{`PATTERN SEQ(A a, §Smoke b)`, `declare it first, as in create schema Smoke`},
	{`PATTERN SEQ(A a, B §a)`, `two events of the pattern are named a`},
	{`PATTERN SEQ(A a, B §end)`, "write it `end`"},
	{`PATTERN SEQ(A a, B b§[])`, `as in B+ b[]`},
	{`PATTERN SEQ(A a, B§* b[])`, `the only repetition is +`},
	{`PATTERN SEQ(A a, B b)§+`, `repeats one event type`},
	{`PATTERN ANY(A, B)§+ b[]`, `repeats one event type`},
	{`PATTERN ANY(A, §A) a`, `can also be of a type before it`},
	{`PATTERN §!A a WITHIN 1 sec`, `needs an event that is not negated`},
	{`PATTERN OR(A a, §!B b) WITHIN 1 sec`, `a branch of OR needs an event`},
	{`PATTERN SEQ(A a, !§SEQ(B b, C c)) WITHIN 1 sec`, `only an event or an OR of events can be negated`},
	{`PATTERN SEQ(A a, !§!B b)`, `cannot be negated`},
	{`PATTERN SEQ(A a, !§B b)`, `needs WITHIN, to say for how long b must be absent`},
	{`PATTERN SEQ(!§B b, A a)`, `needs WITHIN`},
	{`PATTERN SEQ(A a, !§B b, C c) WHERE b.x = c.x`, `needs WITHIN, to say for how long to keep b`},
	{`PATTERN A a WHERE a.§idd > 1`, `A has no field "idd"; did you mean "id"?`},
	{`PATTERN A first WHERE §frist.id > 1`, `did you mean "first"?`},
	{`PATTERN A a WHERE §zebra.id > 1`, `in WHERE is named "zebra"`},
	{`PATTERN ANY(A, B) a WHERE a.§unused = 'x'`, `has no field "unused"`},
	{`PATTERN A a WHERE a.x §= 'text'`, `cannot compare an int with a string`},
	{`PATTERN A a WHERE a.§x`, `must be a boolean`},
	{`PATTERN A a WHERE §WITHIN 1 sec`, `expected an expression`},
	{`PATTERN A a WHERE a.x > §(select x from B#lastevent)`, `a subquery needs EPL`},
	{`create expression e { (select x from B#lastevent) }; §PATTERN A a WHERE a.x > e`, `a declared expression with a subquery`},
	{`create table T (x int); PATTERN §T t`, `an event type is needed here`},
	{`PATTERN SEQ(B b, A a) WHERE [§unused]`, `A has no field "unused"`},
	{`create schema D (k string); PATTERN SEQ(A a, D d) WHERE [§k]`, `cannot compare an int with a string`},
	{`PATTERN SEQ(A a, B b) WHERE §[k] OR a.x > 1`, `must hold for the whole match`},
	{`PATTERN SEQ(A a, B b) WHERE [§]`, `expected a field`},
	{`PATTERN SEQ(A a, B b) WHERE [k §> 1]`, `expected "]", "," or "="`},
	{`PATTERN SEQ(A a, B b) HAVING §[k]`, `belongs in WHERE`},
	{`PATTERN SEQ(A a, B b) WHERE §skip_til_next_match(a, b)`, `did you mean "skip_till_next_match"?`},
	{`PATTERN SEQ(A a, B b) WHERE skip_till_next_match(a, §c)`, `no variable of the pattern is named "c"`},
	{`PATTERN SEQ(A a, B b) WHERE skip_till_next_match AND strict_contiguity(§b)`, `already has another selection strategy`},
	{`PATTERN SEQ(A a, B b) WHERE skip_till_next_match §[k]`, `expected AND, "{"`},
	{`PATTERN SEQ(A a, B b) WHERE [k] AND §skip_till_next_match`, `comes first in WHERE`},
	{`PATTERN SEQ(A a, B b) WHERE §partition_contiguity`, `needs a [key]`},
	{`PATTERN OR(A a, B b) WHERE §a.x > 1 OR b.x > 1`, `different branches of OR`},
	{`PATTERN SEQ(A a, !B b, !C c) WHERE §b.x = c.x WITHIN 1 sec`, `two negated variables`},
	{`PATTERN SEQ(A+ a[], !B b) WHERE §b.x = a[i].x WITHIN 1 sec`, `use a[1], a[a.LEN] or an aggregate`},
	{`PATTERN SEQ(A a, !B b) WITHIN 1 sec RETURN §b.x`, `b is negated`},
	{`PATTERN SEQ(A+ a[], B+ b[]) WHERE §a[i].x = b[i].x`, `both a[i] and b[i]`},
	{`PATTERN SEQ(A+ a[], B+ b[]) HAVING §sum(a[].x * b[].x) > 1`, `both a[] and b[]`},
	{`PATTERN A+ a[] WHERE a[§i+1].x > 1`, `can only look back`},
	{`PATTERN A+ a[] WHERE a[§0].x > 1`, `count from 1`},
	{`PATTERN A+ a[] HAVING §a[i].x > 1`, `a[i] belongs in WHERE`},
	{`PATTERN A+ a[] HAVING §count(*) > 1`, `count needs the events of a Kleene variable`},
	{`PATTERN A+ a[] HAVING sum(§max(a[].x)) > 1`, `cannot be used in another`},
	{`PATTERN A+ a[] RETURN §a[].*`, `is not one event`},
	{`PATTERN A a WHERE a§[1].x > 1`, `declare it as A+ a[]`},
	{`PATTERN A a RETURN §sum(a.x)`, `needs the events of a Kleene variable`},
	{`PATTERN A a WITHIN 10§`, `expected a unit of time`},
	{`PATTERN A a WITHIN 10 §secs`, `did you mean "sec"?`},
	{`PATTERN A a WITHIN §0 sec`, `must be above zero`},
	{`PATTERN A a WITHIN §`, `expected an expression`},
	{`PATTERN A a RETURN a.x, §`, `expected an expression`},
	{`PATTERN A a RETURN a.x AS n, a.k AS §n`, `used for two columns`},
	{`QUERY B PATTERN A a RETURN a.x AS §idd`, `B has no field "idd"`},
	{`PATTERN A a WHERE a.x > §'open`, `never closed`},
	{`PATTERN SEQ(` + repeated("A a%d", 64) + `, §B b)`, `at most 64 variables`},
	{`PATTERN ` + strings.Repeat("(", 100) + `§(A a` + strings.Repeat(")", 101), `nested more than 100 levels`},
	{`PATTERN §AND(` + repeated("A a%d", 40) + `)`, `more than 20000 steps`},
}

func TestErrorsNamePlaceAndCause(t *testing.T) {
	for _, refusal := range refusals {
		query, want := declarations+refusal[0], refusal[1]
		_, err := compile(strings.Replace(query, "§", "", 1))
		var problems diag.List
		if !errors.As(err, &problems) || len(problems) != 1 {
			t.Errorf("%s\ngot %v, want one problem", refusal[0], err)
		} else if p := problems[0]; p.Pos.Offset != strings.Index(query, "§") || !strings.Contains(p.Msg, want) {
			t.Errorf("%s\ngot %v\nwant %q at the mark", refusal[0], err, want)
		}
	}
}

func TestEachFaultyQueryIsReportedOnce(t *testing.T) {
	_, err := compile(declarations + "QUERY Q PATTERN A a RETURN a.y;\nPATTERN Q q;\nPATTERN B b WITHIN 1;")
	var problems diag.List
	if !errors.As(err, &problems) || len(problems) != 2 || problems[0].Pos.String() != "q.cep:4:30" || problems[1].Pos.String() != "q.cep:6:21" {
		t.Errorf("got %v", err)
	}
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	for _, pair := range [][2]string{
		{`SEQ(A a, !B b, C c)`, `(A a, NOT(B b), C c)`},
		{`SEQ(A a, !B b, C c) WHERE b.x > 1`, `SEQ(A a, ~(B+ b[]), C c) WHERE b[i].x > 1`},
		{`SEQ(A a, !B b, !A n, C c)`, `SEQ(A a, ¬OR(B b, A n), C c)`},
		{`SEQ(A a, C c) WHERE a.x < c.x`, `SEQ(A a, C c) WHERE !(a.x ≥ c.x)`},
		{`SEQ(A a, C c) WHERE a.x > 1 AND a.x <= 3`, `SEQ(A a, C c) WHERE a.x in (1:3]`},
		{`SEQ(A a, C c) WHERE skip_till_next_match AND [k]`, `seq(A a, C c) where skip-till-next-match, a.k = c.k`},
		{`SEQ(A a, B+ b[], C c) WHERE b[i].x > 0`, `SEQ(A a, B+ b, C c) WHERE b.x > 0`},
		{`SEQ(A a, B+ b[], C c) HAVING b.LEN > 1`, `SEQ(A a, B+ b[], C c) WHERE count(b) > 1`},
		{`SEQ(A a, B+ b[], C c) HAVING min(b[].x) < max(b[].x)`, `SEQ(A a, B+ b[], C c) HAVING b[].x.distinctOf().countOf() > 1`},
		{`SEQ(A a, B+ b[], C c) WHERE b[i].x > max(b[..i-1].x)`, `SEQ(A a, B+ b[], C c) WHERE b[i].x > b[i - 1].x`},
		{`SEQ(A a, B b, C c) WHERE b.x > 1`, `SEQ(A a, B, C c) WHERE B.x > 1`},
		{`SEQ(A a, B b, C c) WHERE b.x > 1`, `SEQ(A a, B Return, C c) WHERE (Return.x > 1)`},
	} {
		var results [2][]string
		for i, text := range pair {
			program, err := compile(declarations + "PATTERN " + text + " RETURN a.id, c.id")
			if err != nil {
				t.Fatal(err)
			}
			for seed := range 20 {
				lines, _, _ := detect(t, program, newGenerator(seed).stream(), 1, false)
				results[i] = append(results[i], lines...)
			}
		}
		if results[0] == nil || !slices.Equal(results[0], results[1]) {
			t.Errorf("%s\ngives %v, but\n%s\ngives %v", pair[0], results[0], pair[1], results[1])
		}
	}
}
