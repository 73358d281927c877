package fragment

import (
	"math/rand/v2"
	"slices"
	"testing"

	"insitu/internal/base/event"
	"insitu/optimizer/planning"
)

// A turn is a version that takes over at a time. It has the same rules, and moves keys if it can.
type turn struct {
	at       int64
	strategy string
}

// Site x has the directory. Leases last 100 ms here.
func TestKeysMoveWithTheirState(t *testing.T) {
	const table = `create table T (k string primary key, n count(*)); into table T select count(*) as n from A group by k;
		select k, T[k].n as n from B;`
	pushedFirst := []turn{{0, "push"}, {1000, "home"}, {2000, "home"}}
	homed := []turn{{0, "home"}, {2000, "home"}}
	for _, c := range []struct {
		name, rules  string
		turns        []turn
		events, want []string
		crossings    int64
	}{
		{
			"a table that was pushed gets homes, and a key moves to the site that claims it first", table, pushedFirst,
			[]string{"y 10 A p 0", "y 1010 A p 0", "y 2010 A p 0", "y 2020 B p 0"},
			[]string{"2020 k:p,n:3"},
			2,
		},
		{
			"a key that nobody claims between two cutovers is still found", table, pushedFirst,
			[]string{"y 10 A p 0", "y 2020 B p 0"},
			[]string{"2020 k:p,n:1"},
			2,
		},
		{
			"a key that is new while others lodge has its own home at once", table, pushedFirst,
			[]string{"y 10 A p 0", "y 1010 A q 0", "y 1020 B q 0"},
			[]string{"1020 k:q,n:1"},
			1,
		},
		{
			"a key that is seen only elsewhere in two leases moves there", table, homed,
			[]string{"x 10 A p 0", "y 500 A p 0", "y 900 A p 0", "y 2010 A p 0", "y 2020 B p 0"},
			[]string{"2020 k:p,n:4"},
			2,
		},
		{
			"a key that is still seen at home stays", table, homed,
			[]string{"x 10 A p 0", "y 500 A p 0", "x 510 A p 0", "y 900 A p 0", "x 2020 B p 0"},
			[]string{"2020 k:p,n:4"},
			2,
		},
		{
			"the old home sends its events after a key that has moved", table, homed,
			[]string{"x 10 A p 0", "y 500 A p 0", "y 900 A p 0", "x 2000 B p 0"},
			[]string{"2000 k:p,n:3"},
			3,
		},
		{
			"the interval of output first moves along",
			`select k, count(*) as n from A group by k output first every 5 sec;`, pushedFirst,
			[]string{"y 10 A p 0", "y 1010 A p 0", "y 5009 A p 0", "y 5010 A p 0"},
			[]string{"10 k:p,n:1", "5010 k:p,n:4"},
			2,
		},
		{
			"a timer fires once, at the new home",
			`select a.v as v from pattern [every a=A -> timer:interval(3 sec) and not B(k = a.k)];`, homed,
			[]string{"x 10 A p 1", "y 500 A p 2", "y 900 A p 3"},
			[]string{"3010 v:1", "3500 v:2", "3900 v:3"},
			2,
		},
		{
			"homes that get no key of a combined rule report in its old period",
			`select k, count(*) as n from A group by k output last every 700 msec;`, pushedFirst,
			[]string{"y 10 A p 0", "y 900 A p 0", "y 1100 A q 0", "y 1200 A p 0"},
			[]string{"710 k:p,n:1", "1410 k:p,n:3", "1410 k:q,n:1"},
			3,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			request := requestForXAndY(c.rules)
			request.Control = "x"
			request.Strategy = c.turns[0].strategy
			w := newWorld(t, request)
			w.random = rand.New(rand.NewPCG(1, 2))
			for _, next := range c.turns[1:] {
				base := w.versions[len(w.versions)-1]
				request.Strategy = next.strategy
				request.Succession = &planning.Succession{Version: base.Version + 1, Base: base.Plan, Cutover: base.cutover, Anchor: next.at, MovesKeys: true}
				if err := w.add(request, next.at); err != nil {
					t.Fatal(err)
				}
			}
			for _, k := range w.tasks {
				if k.cutover != event.MinTime {
					w.recover(k)
				}
			}
			rows := w.play(c.events...)
			slices.Sort(rows)
			if !slices.Equal(rows, slices.Sorted(slices.Values(c.want))) || w.crossings() != c.crossings {
				t.Errorf("got %q with %d crossings, want %q with %d\n%s", rows, w.crossings(), c.want, c.crossings, w)
			}
		})
	}
}
