package epl_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/lang"
)

const declarations = `create schema A (id int, k string, d double, xs int[]); create schema B (id int, k string);
create table T (k string primary key, n count(*)); create window W#keepall as A; create context C partition by k from A;
`

func compile(text string) (*ir.Program, error) {
	return lang.Compile([]diag.Source{{Name: "q.epl", Text: text}}, lang.Options{})
}

// In each query, § marks where the error must point.
func TestErrorsNamePlaceAndCause(t *testing.T) {
	for query, want := range map[string]string{
		`select §idd from A`:                             `A has no field "idd"; did you mean "id"?`,
		`select * from §AA`:                              `no event type is named "AA"; did you mean "A"?`,
		`§selct * from A`:                                `did you mean "select"?`,
		`select id §form A`:                              `did you mean "from"?`,
		`select id from A §wher id > 1`:                  `did you mean "where"?`,
		`select id from A(id > 1 §where k = 'a'`:         `expected ")", to close the "(" at 3:17`,
		`select id from A where id §== 1`:                `equality is written "="`,
		`select §'é from A`:                              "this quote is never closed",
		`select 'é', §~ from A`:                          "unexpected character '~'",
		`select id from A §/* x`:                         "this comment is never closed",
		`select §99999999999999999999 from A`:            "too large",
		`select * from A#§tim(1 sec)`:                    `did you mean "time"?`,
		`select * from A.§std:time(1 sec)`:               "this window is written .win:time",
		`select * from A#length(§0)`:                     "a window's size must be above zero",
		`select * from A#§time`:                          "this window is written time(period)",
		`select * from A where k §> 1`:                   "cannot compare a string with an int",
		`select §k + 1 from A`:                           "join strings with ||",
		`select * from A where §id`:                      "the where clause must be a boolean, but is given an int",
		`select * from A where §sum(id) > 1`:             "put the condition in having",
		`select sum(§max(id)) from A`:                    "cannot be used in another aggregate",
		`select §window(id) from A`:                      "needs a stream with a data window",
		`select §prev(id) from A`:                        "exactly one data window",
		`select §coalsce(k, 'a') from A`:                 `did you mean "coalesce"?`,
		`select k.§matches('(?=a)') from A`:              "look",
		`select id, §id from A`:                          `"id" is used for two columns`,
		`select §@time from A`:                           "name it with `as`",
		`select §id from A#keepall, B#keepall`:           `"id" is ambiguous: write A.id or B.id`,
		`select * from §A, B#keepall`:                    "needs a data window",
		`select §(select id from B) from A`:              "a subquery needs a data window",
		`select * from pattern [a=A(k = §z.k) -> z=B]`:   "earlier step",
		`select * from pattern [§[2:3] a=A]`:             "needs until",
		`select a.§id from pattern [[2] a=A]`:            "a is an array",
		`select * from pattern [timer:at(§61, *,*,*,*)]`: "from 0 to 59",
		`insert into B select d as §id from A`:           "the column id of B must be an int, but is given a double",
		`into table §T select count(*) as n from A`:      "T has 1 key columns",
		`on A update T set §n = 1`:                       "only into table can change",
		`context C §select * from B`:                     "reads none of the event types",
		`select §context.key1 from A`:                    "the statement has no context",
		`select * from A §output when terminated`:        "needs a context",
		`create schema §A (id int)`:                      "A is already declared",
		`create schema S (id §integr)`:                   `did you mean "integer"?`,
		`create schema §select (id int)`:                 "write it `select`",
		`@§nane('x') select * from A`:                    `did you mean "name"?`,
		`create expression f { §f }; select f from A`:    "does a declared expression use itself?",

		`@strategy(§'pusj') select * from A`:             `did you mean "push"?`,
		`@§strategy(push) select * from A`:               "takes one string, in quotes, as in @strategy('push')",
		`@§stratgy('push') select * from A`:              `did you mean "strategy"?`,
		`@latency('1s') @§Latency('2s') select * from A`: "@latency is given twice",
		`@coordinator(§'') select * from A`:              "takes the name of a site",
		`@latency(§'500') select * from A`:               "with a unit, such as '500 msec'",
		`@latency(§'') select * from A`:                  "with a unit, such as '500 msec'",
		`@latency(§'-2s') select * from A`:               "a period above zero",
		`@latency(§'0 sec') select * from A`:             "must be above zero",
		`@latency(§'2 secnds') select * from A`:          `did you mean "seconds"?`,
		`@latency(§'1 month') select * from A`:           `"month" is not a unit of time`,
		`@§strategy('auto') create schema S (id int)`:    "a declaration does not run anywhere",
		`@§coordinator('a') create table U (id int)`:     "put this annotation before a statement that uses it",

		`select count(*) from pattern @§SuppressOverlappingMatches [every a=A -> B]`:  "only columns and a where clause",
		`on pattern @§SuppressOverlappingMatches [every a=A] delete from W`:           "only for the one stream of a select",
		`select id, count(*) from A group by §rollup(k)`:                              "no fields but its keys",
		`select count(*) from A group by §k, cube(k)`:                                 "one grouping set twice",
		`select grouping(§id), count(*) from A group by rollup(k)`:                    "id is not among the keys",
		`select §grouping(k), count(*) from A group by k`:                             "needs rollup, cube or grouping sets",
		`update istream §T set k = 'a'`:                                               "a table has no stream to update",
		`context C update istream §A set id = 1`:                                      "cannot be in a context",
		`select * from A[§xs]`:                                                        "xs holds no events",
		`select * from A#expr(§id)`:                                                   "a window's condition must be a boolean",
		`select * from A#§uni()`:                                                      "this view is written uni(number",
		`create window §V#size as A`:                                                  "cannot have a statistics view",
		`select * from A#time(§1.5 months)`:                                           "must be whole numbers",
		`select §rate(id) from A`:                                                     "needs a stream with a data window",
		`select * from pattern [timer:schedule(iso: §'R3/4S')]`:                       "is not a date",
		`select * from pattern [§timer:schedule(repetitions: 3)]`:                     "needs a date or a period",
		`@§Priority('high') select * from A`:                                          "takes a whole number",
		`@§Priorty(1) select * from A`:                                                `did you mean "Priority"?`,
		`@§Naem('X') select * from A`:                                                 `did you mean "name"?`,
		`@§Hint('reclaim_group_aged') select * from A`:                                "takes seconds or a variable",
		`@§Hint('iterate_only') select * from A`:                                      "is not supported",
		`context C create variable int n; select §n from A`:                           "only a statement of that context can use it",
		`context C create window §V#keepall as B`:                                     "one of the event types that the context divides",
		`create context H coalesce by consistent_hash_crc32(k) from A granularity §0`: "must be above zero",
		`create variant schema V as A; insert into §V select * from B`:                "takes only whole events of its own types",
		`create schema S (x §java.math.BigInteger)`:                                   "is not supported",
	} {
		before, after, _ := strings.Cut(query, "§")
		place := fmt.Sprintf("q.epl:3:%d: ", len([]rune(before))+1)
		_, err := compile(declarations + before + after)
		if first, _, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.HasPrefix(first, place) || !strings.Contains(first, want) {
			t.Errorf("%s\n got %s\nwant %s… %s", query, first, place, want)
		}
	}
}

func TestEachFaultyStatementIsReportedOnce(t *testing.T) {
	_, err := compile("create schema A (id int);\ninsert into S select idd from A;\nselect * from S;\n\tselect * from B;")
	const want = `q.epl:2:22: A has no field "idd"; did you mean "id"?
  insert into S select idd from A;
                       ^
q.epl:4:16: no event type is named "B"
   select * from B;
                 ^`
	if fmt.Sprint(err) != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestOversizedQueriesAreRefused(t *testing.T) {
	repeat := strings.Repeat
	doubling := "create expression f0 { x => x + x };"
	for i := range 40 {
		doubling += fmt.Sprintf("create expression f%d { x => f%d(f%[2]d(x)) };", i+1, i)
	}
	for name, query := range map[string]string{
		"brackets":   "select " + repeat("(", 400_000) + " from A",
		"negations":  "select " + repeat("not ", 400_000) + "true from A",
		"a sum":      "select 1" + repeat("+1", 400_000) + " from A",
		"a path":     "select a" + repeat(".a", 400_000) + " from A",
		"a pattern":  "select * from pattern [" + repeat("every ", 400_000) + "A]",
		"a type":     "create schema S (m " + repeat("List<", 400_000) + ")",
		"repetition": "select * from A match_recognize (measures P[0].id as p pattern (((P{100}){100}){100}))",
		"macros":     doubling + "select f40(id) from A",
		"errors":     repeat("nonsense;", 400_000),
	} {
		var problems diag.List
		if _, err := compile(declarations + query); !errors.As(err, &problems) || len(problems) > diag.MaxErrors || len(err.Error()) > 20_000 {
			t.Errorf("%s: got %.300v", name, err)
		}
	}
}

func TestWhatIsPublished(t *testing.T) {
	program, err := compile(declarations + `
		insert into Read select id from A;
		@name('Named') insert into AlsoRead select id from Read;
		insert into Unread select id from AlsoRead;
		select k from A;
		insert into W select * from A;
		into table T select count(*) as n from A group by k;`)
	if err != nil {
		t.Fatal(err)
	}
	var published []string
	for _, s := range program.Statements {
		if s.Published {
			published = append(published, s.Type)
		}
	}
	if got := strings.Join(published, " "); got != "Named Unread Statement5" {
		t.Errorf("published: %s", got)
	}
}
