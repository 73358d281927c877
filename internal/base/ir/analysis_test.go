package ir_test

import (
	"fmt"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/lang"
)

func compile(t *testing.T, query string) *ir.Program {
	t.Helper()
	const schemas = "create schema A (id int, k string, j string, v int); create schema B (id int, k string, j string);"
	program, err := lang.Compile([]diag.Source{{Name: "q.epl", Text: schemas + query}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func describe(u *ir.Unit) string {
	switch {
	case u.Stateless:
		return "stateless"
	case u.BySite:
		return "by site"
	case u.Keyed:
		return "keyed"
	}
	return fmt.Sprint("whole ", len(u.Statements))
}

func TestUnitsSplitOnlyWhenProvenSafe(t *testing.T) {
	const keyed = "create context C partition by k from A; context C "
	for query, want := range map[string]string{
		`select id from A(v > 1) where k = 'a'`:                                            "stateless",
		`on A insert into X select id where v > 1 insert into Y select id`:                 "stateless",
		`select k, count(*) from A#time(1 sec) group by k`:                                 "keyed",
		`select k, count(*) from A#time_batch(1 sec, 0L) group by k`:                       "keyed",
		`select k, count(*) from A#timetolive(v) group by k`:                               "keyed",
		`select k, count(*) from A#groupwin(k)#length(3) group by k`:                       "keyed",
		`select * from pattern [every a=A -> b=B(k = a.k) -> A(k = b.k)]`:                  "keyed",
		`select * from A#time(1 sec) as a, B#unique(k) as b where a.k = b.k`:               "keyed",
		keyed + `select * from A#time_batch(1 sec) output every 2 sec order by id limit 1`: "keyed",
		`select @site, count(*) from A#time(1 sec) group by @site, k`:                      "by site",
		`select * from pattern [every a=A -> B(@site = a.@site)]`:                          "by site",

		// Grouping does not make these independent by key.
		`select k, count(*) from A#time_batch(1 sec) group by k`:                              "whole 1",
		`select k, count(*) from A#time(1 sec) group by k output every 1 sec`:                 "whole 1",
		`select k, count(*) from A#time_batch(1 sec, 0L) group by k order by k`:               "whole 1",
		`select k, count(*) from A#time_batch(1 sec, 0L) group by k limit 1`:                  "whole 1",
		`select distinct count(*) from A#time_batch(1 sec, 0L) group by k`:                    "whole 1",
		`select k, count(*) from A#time(1 month) group by k`:                                  "whole 1",
		`select k, count(*) from A#length(3) group by k`:                                      "whole 1",
		`select k, count(*) from A#unique(j) group by k`:                                      "whole 1",
		`select k, count(*) from A#groupwin(j)#time(1 sec) group by k`:                        "whole 1",
		`select k, count(*), prev(id) from A#time(1 sec) group by k`:                          "whole 1",
		`select * from pattern [every (a=A -> B(k = a.k))]`:                                   "whole 1",
		`select * from pattern [every a=A -> B(k = a.k) and not B(id = 0)]`:                   "whole 1",
		`select * from pattern [every a=A -> A(j = a.k)]`:                                     "whole 1",
		`select * from pattern [every a=A -[5]> B(k = a.k)]`:                                  "whole 1",
		`select count(*) from pattern [every a=A -> B(k = a.k)]`:                              "whole 1",
		`select count(*) from pattern [every a=A -> b=B(k = a.k) or A(k = a.k)] group by b.k`: "whole 1",
		keyed + `select * from pattern [every A -> B]`:                                        "whole 1",
		keyed + `select context.id from A`:                                                    "whole 1",

		`create variable int n = 0; on B set n = id; select * from A(v > n)`:               "whole 2",
		`insert into B select id, k from A; insert into A select id, k from B(id > 0)`:     "whole 2",
		`create schema X (id int); select count(*) from X; insert into X select id from A`: "stateless, whole 1",
	} {
		var got []string
		for _, unit := range compile(t, query).Units {
			got = append(got, describe(unit))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestSharedStateAndContainedEventsAreDividedOnlyWhereKeysNeverMeet(t *testing.T) {
	const (
		keyed    = "create context C partition by k from A, k from B; "
		variable = "context C create variable int n = 0; context C on B set n = id; "
		window   = "context C create window W#time(1 sec) as A; context C select count(*) from W; "
		parts    = "create schema Part (x int); select count(*) from A[select k, j, x from {v, id}@type(Part)]"
	)
	for query, want := range map[string]string{
		keyed + variable + `context C select * from A(v > n)`:                                               "k",
		keyed + `context C create table T (n count(*)); context C into table T select count(*) as n from A`: "k",
		keyed + window + `insert into W select * from A`:                                                    "k",
		keyed + window + `context C insert into W select id, k from B`:                                      "k",
		`create context C partition by k, j from A, k, j from B; ` + variable:                               "k j",
		parts + `#time(1 sec) group by k`:                                                                   "k",
		parts + ` group by j, x`:                                                                            "j",
		`@Drop select id from A(v > 1); select id from A`:                                                   "@site",
		`update istream A set v = 0 where id = 1; select v from A`:                                          "@site",

		keyed + variable + `context C select context.id from A(v > n)`:                                                    "",
		keyed + variable + `context C select count(*) from A output last when n > 1`:                                      "",
		keyed + variable + `create variable int m = 0; context C on A(v > n) set m = v`:                                   "",
		keyed + window + `context C insert into W select id, j as k from B`:                                               "",
		keyed + window + `insert into W select * from A#length(2)`:                                                        "",
		keyed + variable + `create schema D (v int); context C select * from A unidirectional, D#lastevent where D.v > n`: "",
		parts + ` group by x`:           "",
		parts + `#length(3) group by k`: "",
		`@Drop select id from A(v > 1); select k, count(*) from A group by k`: "",
	} {
		var got []string
		for _, unit := range compile(t, query).Units {
			for _, split := range unit.Splits {
				got = append(got, split.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: divided by %q, want %q", query, got, want)
		}
	}
}

func TestNeededFields(t *testing.T) {
	for query, want := range map[string]string{
		`select count(*) from A#time(1 sec)`:                                             "",
		`select k, sum(v) from A(id > 0)#time(1 sec) group by k`:                         "id k v",
		`select a.v from pattern [every a=A -> b=B(j = a.k)]`:                            "k v",
		`select prior(1, j) from A`:                                                      "j",
		`select 1 from B b where exists (select * from A#lastevent where k = b.j)`:       "k",
		`select (select * from A#lastevent) from B`:                                      "id k j v",
		`select maxby(v).k, last(*).j from A#time(1 sec)`:                                "k j v",
		`select window(*) from A#time(1 sec)`:                                            "id k j v",
		`select * from A#time(1 sec)`:                                                    "id k j v",
		`select * from pattern [a=A -> B]`:                                               "id k j v",
		`select (select v from A#lastevent where k = b.j) from B b`:                      "k v",
		`create variable int n; @name('Rest') on A insert into X select id where id > n`: "id k j v",
	} {
		program := compile(t, query)
		a := program.Schema("A")
		var got []string
		for _, slot := range ir.NeededFields(program.Statements, a) {
			got = append(got, a.Fields[slot].Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}
