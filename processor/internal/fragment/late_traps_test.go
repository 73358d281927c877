package fragment

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

const lateEnd = 10_000_000

// lateWorld runs some rules under a strategy. Each further set takes over at the next multiple of 10 s.
func lateWorld(t *testing.T, strategy string, rules ...string) *world {
	request := func(text string) planning.Request {
		r := requestForXAndY(text)
		r.Strategy, r.CorrectWithin = strategy, 24*time.Hour
		return r
	}
	w := newWorld(t, request(rules[0]))
	w.random = rand.New(rand.NewPCG(1, 0))
	for i, text := range rules[1:] {
		base, cutover := w.versions[i], int64(i+1)*10_000
		r := request(text)
		r.Succession = &planning.Succession{Version: i + 2, Base: base.Plan, Cutover: base.cutover, Anchor: cutover, Warm: true}
		if err := w.add(r, cutover); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

// arrive takes events as play does, in the order in which they come. A site and a time alone are a clock line.
func (w *world) arrive(events ...string) {
	lines := map[string][]string{"x": clocks(0), "y": clocks(0)}
	for _, e := range events {
		p := strings.Fields(e)
		if len(p) == 2 {
			lines[p[0]] = append(lines[p[0]], `{"@time":`+p[1]+`}`)
			continue
		}
		lines[p[0]] = append(lines[p[0]], fmt.Sprintf(`{"@time":%s,"@type":%q,"k":%q,"v":%s}`, p[1], p[2], p[3], p[4]))
	}
	for _, site := range []string{"x", "y"} {
		w.sequence(site, append(lines[site], clocks(lateEnd)...), always)
	}
}

// standing returns the rows that are not withdrawn, as "time columns", and how many are.
func (w *world) standing() (rows []string, withdrawn int) {
	var records []string
	for _, d := range w.detections {
		if records = append(records, string(d.JSON)); d.Withdrawn != nil {
			withdrawn++
		}
	}
	lines, err := seeded.Settled(records)
	if err != nil {
		w.t.Fatal(err)
	}
	row := regexp.MustCompile(`"@time":(\d+),(.*)}`)
	for _, line := range lines {
		rows = append(rows, strings.ReplaceAll(strings.Join(row.FindStringSubmatch(line)[1:], " "), `"`, ""))
	}
	return slices.Sorted(slices.Values(rows)), withdrawn
}

// The rows follow from the rules and the events. Every task crashes now and then, also between a withdrawal and its replacement.
func TestTrapsOfLateEvents(t *testing.T) {
	const burst = `@name('R') select count(*) as n from A#time(1 sec) group by k having count(*) >= %d`
	for _, c := range []struct {
		name      string
		rules     []string
		events    []string
		want      []string
		withdraws bool
	}{
		{
			"a backlog is no burst",
			[]string{fmt.Sprintf(burst, 2)},
			[]string{"x 3600000", "x 1000 A k 0", "x 3000 A k 0", "x 5000 A k 0", "x 5999 A k 0"},
			[]string{"5999 n:2"},
			false,
		},
		{
			"it cancels an absence",
			[]string{`@name('R') select a.v as v from pattern [every a=A -> (timer:interval(1 sec) and not B(k = a.k))]`},
			[]string{"x 1000 A k 1", "x 1001 A other 2", "y 9000", "y 1500 B k 0"},
			[]string{"2001 v:2"},
			true,
		},
		{
			"it changes a count in a published row",
			[]string{`@name('R') select count(*) as n from A group by k`},
			[]string{"x 2000 A k 0", "y 9000", "y 1000 A k 0", "x 9500 A k 0"},
			[]string{"1000 n:1", "2000 n:2", "9500 n:3"},
			true,
		},
		{
			"it feeds a rule with another key",
			[]string{`insert into Twice select v from A#time(1 sec) group by k having count(*) = 2;
			@name('R') select count(*) as n from Twice#time(5 sec) group by v`},
			[]string{"x 1000 A k 0", "x 3000 A j 7", "x 3001 A j 7", "y 9000", "y 1100 A k 7"},
			[]string{"1100 n:1", "3001 n:2", "6100 n:1", "8001 n:0"},
			true,
		},
		{
			"the rules are those in force at each time",
			[]string{fmt.Sprintf(burst, 2), fmt.Sprintf(burst, 3)},
			[]string{"x 9500 A k 0", "x 10100 A k 0", "x 10200 A j 0", "y 30000", "y 9600 A k 0", "y 10300 A j 0"},
			[]string{"10100 n:3", "9600 n:2"},
			false,
		},
		{
			"state that two versions have handed on", slices.Repeat([]string{`@name('R') select count(*) as n from A group by k`}, 3),
			[]string{"x 25000 A k 0", "y 30000", "y 1000 A k 0"},
			[]string{"1000 n:1", "25000 n:2"},
			true,
		},
		{
			"it opens a match of a rule that has since been removed",
			[]string{`@name('R') select a.v as v from pattern [every a=A -> (timer:interval(5 sec) and not B(k = a.k))]`, `@name('Other') select v from C(v > 0)`},
			[]string{"x 12000 B paid 0", "y 30000", "y 9000 A k 1", "y 9001 A paid 2"},
			[]string{"14000 v:1"},
			false,
		},
	} {
		for _, strategy := range []string{"push", "pull", "home"} {
			t.Run(c.name+"/"+strategy, func(t *testing.T) {
				w := lateWorld(t, strategy, c.rules...)
				w.arrive(c.events...)
				w.runAll(&seeded.Workload{End: lateEnd})
				if rows, withdrawn := w.standing(); !slices.Equal(rows, c.want) || withdrawn > 0 != c.withdraws {
					t.Errorf("got %q after %d withdrawals, want %q", rows, withdrawn, c.want)
				}
			})
		}
	}
}

func (w *world) correctors() (all []*corrector) {
	for _, k := range w.tasks {
		if s, isShard := k.role.(*shard); isShard {
			if c, corrects := s.core.(*corrector); corrects {
				all = append(all, c)
			}
		}
	}
	return all
}

// manyKeys returns an event for each of so many keys in turn, one a millisecond.
func manyKeys(events, keys int) (all []string) {
	for i := range events {
		all = append(all, fmt.Sprintf("x %d A k%d 0", 1+i, i%keys))
	}
	return all
}

func (w *world) settleFully() {
	for !w.finished(lateEnd) {
		w.settle()
		w.now = w.now.Add(markInterval)
	}
}

func TestAStragglerRunsOnlyItsKeyAgain(t *testing.T) {
	for _, rule := range []string{
		`@name('R') select count(*) as n from A#time(1 min) group by k having count(*) > 3`,
		`@name('R') select count(*) as n from A group by k having count(*) > 3`,
		`create table T (k string primary key, n count(*)); into table T select k, count(*) as n from A group by k; @name('R') select T[k].n as n from B`,
	} {
		w := lateWorld(t, "push", rule)
		w.arrive(append(manyKeys(3000, 1000), "x 5000 B k7 0", "x 5001", "x 2 A k7 0")...)
		w.settleFully()
		if refed := w.correctors()[0].refed; refed < 4 || refed > 5 {
			t.Errorf("%s: %d events ran again, and the key has 4 or 5", rule, refed)
		}
	}
}

func TestLiveRowsDoNotWaitForACorrection(t *testing.T) {
	w := lateWorld(t, "push", `@name('R') select count(*) as n from A group by k having count(*) = 2`)
	w.arrive(slices.Concat([]string{"x 5000 A live 0", "x 5001"}, manyKeys(1000, 1000), []string{"x 6000 A live 0"})...)
	for len(w.detections) == 0 {
		for _, k := range w.tasks {
			for lane := range k.in {
				w.fetch(k, lane, len(*k.in[lane]))
			}
			w.step(k)
			w.commit(k, false)
		}
		w.now = w.now.Add(markInterval)
	}
	progress := w.delivery().progress
	if corrected := wire.CorrectedBy(event.Forever, progress.Arrears); corrected > 5001 {
		t.Errorf("the live row came only when all was corrected up to %d", corrected)
	}
}

// BenchmarkStraggler times the correction for one event that is a minute late, after the same events over few keys and over many.
func BenchmarkStraggler(b *testing.B) {
	const events = 3_000_000
	for _, rule := range [][2]string{
		{"window", `@name('R') select count(*) as n from A#time(1 hour) group by k having count(*) < 0`},
		{"unbounded", `@name('R') select count(*) as n from A group by k having count(*) < 0`},
		{"table", `create table T (k string primary key, n count(*)); into table T select k, count(*) as n from A group by k; @name('R') select T[k].n as n from B`},
	} {
		for _, keys := range []int{1000, 1_000_000} {
			b.Run(fmt.Sprint(rule[0], "/", keys), func(b *testing.B) {
				r := requestForXAndY(rule[1])
				r.Strategy, r.CorrectWithin = "push", 24*time.Hour
				w := newWorldWithCache(b, r, 32<<20)
				w.strained = false
				w.random = rand.New(rand.NewPCG(1, 0))
				w.recover(w.tasks[slices.IndexFunc(w.tasks, func(k *worker) bool { return k.fragment().Kind == "rules" })])
				lines := clocks(0)
				for i := range events {
					lines = append(lines, fmt.Sprintf(`{"@time":%d,"@type":"A","k":"k%d","v":0}`, 1+i, i%keys))
				}
				lines = append(lines, clocks(events+1, events+2)...)
				lines = append(lines, fmt.Sprintf(`{"@time":%d,"@type":"A","k":"k7","v":0}`, events-60_000))
				cuts := 0
				w.sequence("x", append(lines, clocks(events+3)...), func() bool { cuts++; return cuts%1000 == 0 || cuts > events })
				w.sequence("y", clocks(0, events+1), always)
				rest := func() {
					for range 3 {
						w.settle()
						w.now = w.now.Add(markInterval)
					}
				}
				rest()
				*w.log("y") = append(*w.log("y"), (&wire.BlockWriter{}).Flush(events+3)...)
				began := time.Now()
				rest()
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(time.Since(began).Milliseconds()), "ms")
				if !w.finished(events+3) || w.correctors()[0].refed == 0 {
					b.Fatal("nothing was corrected")
				}
			})
		}
	}
}

// A delivery that has lost its state reads its lanes again, and passes over what it has delivered until all have left the overlap.
func TestALaneThatHasDrainedHoldsAnOverlapOpen(t *testing.T) {
	w := lateWorld(t, "push", `@name('R') select count(*) as n from A#time(1 sec);`)
	k := w.tasks[slices.IndexFunc(w.tasks, func(k *worker) bool { return k.fragment().Kind == plan.Delivery })]
	d := k.role.(*delivery)
	d.overlaps = []wire.Overlap{{From: event.NoMark, Until: 500}}
	for _, l := range d.lanes {
		l.drained = true
	}
	for _, mark := range []int64{499, 500} {
		for _, l := range d.lanes {
			l.mark = mark
		}
		if _, err := d.work(w.now); err != nil || (d.overlaps != nil) != (mark < 500) {
			t.Errorf("at the mark %d, the overlaps are %v: %v", mark, d.overlaps, err)
		}
	}
}
