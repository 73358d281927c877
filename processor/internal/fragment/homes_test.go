package fragment

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

func (w *world) crossings() (events int64) {
	for _, k := range w.tasks {
		events += k.progress.Counts.Pushed
	}
	return events
}

// Each case is a counterexample to an obvious design of homes. Leases last 100 ms here, and nothing is kept beyond its idle time.
func TestTrapsOfHomes(t *testing.T) {
	const count = `@strategy('home') select k, count(*) as n from A#time(1 sec) group by k having count(*) > 1`
	for _, c := range []struct {
		name, rule string
		events     []string
		want       []string
		crossings  int64
	}{
		{
			"a key that stays at one site costs no event", count,
			[]string{"y 10 A p 0", "y 20 A p 0", "x 30 A q 0", "x 40 A q 0"},
			[]string{"20 k:p,n:2", "40 k:q,n:2"},
			0,
		},
		{
			"two sites claim in one millisecond", count,
			[]string{"y 10 A p 0", "x 10 A p 0", "y 10 A p 0"},
			[]string{"10 k:p,n:2", "10 k:p,n:3"},
			2,
		},
		{
			"a key does not lapse while its home has state of it, however many leases have passed", count,
			[]string{"y 99 A p 0", "x 1098 A p 0"},
			[]string{"1098 k:p,n:2"},
			1,
		},
		{
			"a key that has lapsed gets a new home, which its old site must learn of", count,
			[]string{"y 10 A p 0", "x 5000 A p 0", "x 5010 A p 0", "y 5020 A p 0"},
			[]string{"5010 k:p,n:2", "5020 k:p,n:3", "6000 k:p,n:2"},
			1,
		},
		{
			"claims from afar keep a key at its home", count,
			[]string{"y 0 A p 0", "x 900 A p 0", "x 1800 A p 0", "x 2700 A p 0"},
			[]string{"900 k:p,n:2", "1800 k:p,n:2", "2700 k:p,n:2"},
			3,
		},
		{
			"a home waits for what is on its way before it takes silence for an absence",
			`@strategy('home') select a.v as v from pattern [every a=A -> timer:interval(500 msec) and not B(k = a.k)]`,
			[]string{"y 0 A p 1", "y 0 A q 2", "x 499 B p 0"},
			[]string{"500 v:2"},
			1,
		},
		{
			"the interval of output first outlasts the window",
			`@strategy('home') select k, count(*) as n from A#time(100 msec) group by k having count(*) > 0 output first every 5 sec`,
			[]string{"y 0 A p 0", "x 4999 A p 0", "x 5000 A p 0"},
			[]string{"0 k:p,n:1", "5000 k:p,n:2"},
			2,
		},
		{
			"a row of a table never lapses",
			`create table T (k string primary key, n count(*)); into table T select count(*) as n from A(v = 1) group by k;
			@strategy('home') select k, T[k].n as n from B`,
			[]string{"y 0 A p 1", "x 900000 B p 0"},
			[]string{"900000 k:p,n:1"},
			1,
		},
		{
			"a value of @home that names a site has its home there, whoever sees it first",
			`@home(k.substring(0, 1)) select k, count(*) as n from A#time(1 sec) group by k having count(*) > 1`,
			[]string{"y 10 A xp 0", "x 20 A xp 0", "x 30 A xp 0"},
			[]string{"20 k:xp,n:2", "30 k:xp,n:3", "1010 k:xp,n:2"},
			1,
		},
		{
			"keys with one value of @home share a home, and keep their own state",
			`@home(k.substring(0, 1)) select k, count(*) as n from A#time(1 sec) group by k having count(*) > 1`,
			[]string{"y 10 A pa 0", "x 20 A pb 0", "x 30 A pb 0"},
			[]string{"30 k:pb,n:2"},
			2,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, rows := play(t, c.rule+";", c.events...)
			if !w.uses(plan.Home) || !slices.Equal(rows, c.want) || w.crossings() != c.crossings {
				t.Errorf("got %q with %d crossings, want %q with %d\n%s", rows, w.crossings(), c.want, c.crossings, w)
			}
		})
	}
}

func TestHomesChangeNoDetection(t *testing.T) {
	var homed, detections int
	var lapsed bool
	tried := forEachSeed(t, 150, func(t *testing.T, random *rand.Rand) {
		load := seeded.NewChanging(random, 20+random.IntN(250), 0)
		load.AddHomedRules(random, false)
		if random.IntN(2) == 0 {
			load.AddUncommonRule(random, false)
		}
		if random.IntN(3) == 0 {
			load.AddLoads(random)
		}
		w := newWorld(t, planning.Request{
			Queries: load.Queries, Network: load.Network, Control: oneOf(random, load.Sites...), Shards: oneOf(random, 1, 1, 2, 3), Strategy: "home",
		})
		w.faulty = true
		w.scramble(random, load)
		for _, k := range w.tasks {
			if d, ok := k.core().(*directory); ok {
				homed++
				lapsed = lapsed || slices.ContainsFunc(d.registers, func(r *register) bool { return r != nil && r.forgotten != event.NoMark })
			}
			if slices.ContainsFunc(k.Units(k.fragment().Units), k.IsHomed) {
				detections += int(k.progress.Counts.Detections)
			}
		}
	})
	t.Logf("%d seeds had %d directories, whose homes made %d detections", tried, homed, detections)
	if tried >= 100 && (2*homed < tried || detections == 0 || !lapsed) {
		t.Error("the seeds do not try homes enough")
	}
}

func (k *worker) core() core {
	if s, ok := k.role.(*shard); ok {
		return s.core
	}
	return nil
}

func TestAHomeTableEqualsAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table homeTable
	want := map[wire.Slot]tenancy{}
	draw := func() wire.Slot { return wire.Slot(random.IntN(200)*4099+random.IntN(3)) * 20 % (1 << wire.SlotBits) }
	for range 400 {
		slot, home := draw(), tenancy{random.IntN(plan.MaxHomes), random.IntN(oldestAge + 1), drift(random.IntN(4)), random.IntN(plan.MaxHomes)}
		if _, known := want[slot]; table.set(slot, home) == known {
			t.Fatalf("slot %d was known: %v", slot, known)
		}
		want[slot] = home
	}
	encoder := event.NewEncoder(nil)
	table.transfer(encoder)
	var back homeTable
	back.transfer(event.NewDecoder(encoder.Bytes(), nil))
	for range 2000 {
		slot := draw()
		home, known := want[slot]
		if got := fmt.Sprint(back.get(slot)); got != fmt.Sprint(home, known) || back.size != len(want) {
			t.Fatalf("slot %d gives %s of %d, want %v %v of %d", slot, got, back.size, home, known, len(want))
		}
	}
}
