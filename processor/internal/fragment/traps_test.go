package fragment

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// play runs events written as "site time Type key value" under forced pulls, and returns the detections as "time columns".
func play(t *testing.T, rule string, events ...string) (w *world, rows []string) {
	t.Helper()
	w = newWorldWithCache(t, requestForXAndY(rule), 0)
	return w, w.play(events...)
}

func requestForXAndY(rules string) planning.Request {
	text := "create schema A (k string, v int); create schema B (k string, v int); create schema C (k string, v int);" + rules
	return planning.Request{
		Queries: []diag.Source{{Name: "rules.epl", Text: text}}, Strategy: "pull",
		Network: diag.Source{Name: "n.csv", Text: "siteName;x;links;y;1;events;A;100;B;10;C;1;\nsiteName;y;events;A;100;B;10;C;1;"},
	}
}

func (w *world) play(events ...string) (rows []string) {
	const end = 1_000_000
	lines := map[string][]string{"x": clocks(0), "y": clocks(0)}
	for _, e := range events {
		parts := strings.Fields(e)
		lines[parts[0]] = append(lines[parts[0]], fmt.Sprintf(`{"@time":%s,"@type":%q,"k":%q,"v":%s}`, parts[1], parts[2], parts[3], parts[4]))
	}
	for site, own := range lines {
		w.sequence(site, append(own, clocks(end)...), always)
	}
	for range len(w.tasks) { // each lane between sites holds back its last mark once
		w.settle()
		w.now = w.now.Add(markInterval)
	}
	if !w.finished(end) {
		w.t.Fatal("the deployment is stuck")
	}
	row := regexp.MustCompile(`"@time":(\d+),"@id":"\w+",(.*)}`)
	for _, line := range w.output() {
		rows = append(rows, strings.ReplaceAll(strings.Join(row.FindStringSubmatch(line)[1:], " "), `"`, ""))
	}
	return rows
}

// Each case is a counterexample to an obvious way of sending less. Its rows follow from the rule and the events.
func TestTraps(t *testing.T) {
	const tied = `(k = a.k)`
	for _, c := range []struct {
		name, rule string
		strategy   plan.Strategy
		events     []string
		want       []string
		pulled     int64 // events that reach the evaluator
	}{
		{
			"a guard on the last step leaves the wait before it unbounded",
			`select a.v as a from pattern [every a=A -> B` + tied + ` -> C` + tied + ` where timer:within(1 sec)]`, plan.Push,
			[]string{"x 0 A k 1", "y 90000 B k 0", "x 90500 C k 0"},
			[]string{"90500 a:1"},
			0,
		},
		{
			"guards in a row add up",
			`select a.v as a from pattern [every a=A -> B` + tied + ` where timer:within(1 sec) -> C` + tied + ` where timer:within(1 sec)]`, plan.Pull,
			[]string{"x 0 A k 7", "x 5000 A k 1", "x 5000 A other 2", "y 5999 B k 0", "x 6998 C k 0"},
			[]string{"6998 a:1"},
			3,
		},
		{
			"every around a sequence ignores events while it waits",
			`select a.v as a from pattern [every (a=A -> C` + tied + ` where timer:within(1 sec))]`, plan.Push,
			[]string{"x 0 A other 1", "y 500 A k 2", "x 900 C k 0", "x 1000 A k 3", "y 1100 C k 0"},
			[]string{"1100 a:3"},
			0,
		},
		{
			"a length window holds events of any age",
			`select a.v as a from A#length(2) as a, C#time(1 sec) as c where a.k = c.k`, plan.Push,
			[]string{"x 0 A k 1", "y 500000 C k 0"},
			[]string{"500000 a:1"},
			0,
		},
		{
			"the windows of chained rules add up",
			`insert into N select k, count(*) as n from A#time(1 sec) group by k;
			select n.n as n from N(n > 1)#time(1 sec) as n, C as c unidirectional where n.k = c.k`, plan.Push,
			[]string{"x 0 A k 0", "y 999 A k 0", "y 1998 C k 0"},
			[]string{"1998 n:2"},
			0,
		},
		{
			"a subquery looks back from the start of a match",
			`select a.v as a from pattern [every a=A(not exists (select * from B#time(1 sec))) -> C where timer:within(1 sec)]`, plan.Pull,
			[]string{"y 10000 B k 0", "x 10999 A k 1", "x 11000 A k 2", "x 11998 C k 0"},
			[]string{"11998 a:2"},
			4,
		},
		{
			"a negated event is no trigger, however rare",
			`select a.v as a from pattern [every a=A -> (timer:interval(1 sec) and not C` + tied + `)]`, plan.Pull,
			[]string{"x 0 A k 1", "x 5000 A k 2", "y 5999 C k 0", "y 9000 C k 0"},
			[]string{"1000 a:1"},
			3,
		},
		{
			"a negated event that is not tied to the key reaches every key",
			`select a.v as a from pattern [every a=C -> (B` + tied + ` and not A) where timer:within(1 sec)]`, plan.Pull,
			[]string{"x 0 C k 1", "y 10 A other 0", "x 20 B k 0", "x 5000 C k 2", "y 5010 B k 0"},
			[]string{"5010 a:2"},
			5,
		},
		{
			"history holds the trigger's own type, or A C C would match A twice",
			`select a.v as a, c.v as c from pattern [every a=A -> c=C` + tied + ` where timer:within(1 sec)]`, plan.Pull,
			[]string{"x 100 A k 1", "y 200 C k 1", "x 300 A k 2", "y 400 C k 2", "y 500 C k 3"},
			[]string{"200 a:1,c:1", "400 a:2,c:2"},
			5,
		},
		{
			"a stale window gives no row as it expires after its span",
			`select sum(v) as total from A#time(1 sec) group by k having sum(v) > 10`, plan.Monitor,
			// The sums are -20, -9 and 2. With the first gone they would be 22, but for the event at 900.
			[]string{"x 0 A k -20", "y 100 A k 11", "y 101 A k 11", "x 900 A k -30", "y 5000 A k 12"},
			[]string{"5000 total:12"},
			5,
		},
		{
			"an expiry can cross a threshold",
			`select avg(v) as mean from A#time(1 sec) group by k having avg(v) > 5`, plan.Monitor,
			[]string{"x 0 A k -20", "x 500 A k 6", "y 500 A quiet 4"},
			[]string{"1000 mean:6.0"},
			2,
		},
		{
			"an empty window meets the condition",
			`select k from A#time(1 sec) group by k having count(*) < 1`, plan.Push,
			[]string{"y 0 A k 0"},
			[]string{"1000 k:k"},
			0,
		},
		{
			"a variable can change the threshold",
			`create variable int bar = 9; on B set bar = v; select k from A#time(1 sec) group by k having count(*) > bar`, plan.Push,
			[]string{"y 0 B k 0", "x 50000 A k 0"},
			[]string{"50000 k:k"},
			0,
		},
		{
			"a batch with no reference point is timed by another key",
			`select k from A#time_batch(1 sec) group by k having count(*) > 1`, plan.Push,
			[]string{"x 300 A other 0", "x 900 A k 0", "y 1200 A k 0"},
			[]string{"1300 k:k"},
			0,
		},
		{
			"two steady sites can differ, and a sample's variance divides by n-1",
			`select k from A#time(1 sec) group by k having stddev(v) > 7`, plan.Monitor,
			// Each is 5 from their mean, and yet their deviation is 7.07.
			[]string{"x 0 A k 0", "y 1 A k 10"},
			[]string{"1 k:k"},
			2,
		},
		{
			"a sum of whole numbers wraps around",
			`select sum(v) as total from A#time(1 sec) group by k having sum(v) > 100`, plan.Monitor,
			[]string{"x 0 A k -2147483648", "y 1 A k -1"},
			[]string{"1 total:2147483647"},
			2,
		},
		{
			"a value that is repeated at one site counts once, and one that two sites have hides no other",
			`select k from A#time(1 sec) group by k having count(distinct v) > 2`, plan.Monitor,
			[]string{"x 0 A quiet 1", "x 1 A quiet 1", "x 2 A quiet 1", "y 3 A quiet 2", "x 10 A k 1", "y 11 A k 1", "y 12 A k 2", "x 13 A k 3"},
			[]string{"13 k:k", "1010 k:k"},
			4,
		},
		{
			"the sites' distinct counts bound the whole from above only",
			`select k from A#time(1 sec) group by k having count(*) - count(distinct v) > 0`, plan.Push,
			[]string{"x 0 A k 1", "y 1 A k 1"},
			[]string{"1 k:k"},
			0,
		},
		{
			"an alibi spares a pull only at its own site, and only while it is in the window",
			`select v from C as c where not exists (select * from A#time(1 sec) as a where a.k = c.k)`, plan.Pull,
			[]string{"x 0 A k 0", "x 0 A other 0", "x 999 C k 1", "x 1000 C k 2", "y 5000 A k 0", "x 5001 C k 3"},
			[]string{"1000 v:2"},
			5,
		},
		{
			"an event that a subquery compares with more than the key is no alibi",
			`select v from C as c where not exists (select * from A#time(1 sec) as a where a.k = c.k and a.v > c.v)`, plan.Pull,
			[]string{"x 0 A k 1", "x 1 C k 2"},
			[]string{"1 v:2"},
			2,
		},
		{
			"a null is no alibi for a null",
			`select k from C as c where not exists (select * from A#time(1 sec) as a where a.v = c.v)`, plan.Pull,
			[]string{"x 0 A k null", "x 1 C k null"},
			[]string{"1 k:k"},
			2,
		},
		{
			"prev reads the events of other keys, and those that the where clause rejects",
			`select prev(1, v) as before from A#time(1 sec) where v > 8`, plan.Pull,
			[]string{"x 0 A k 1", "x 5000 A k 2", "y 5001 A other 3", "x 5002 A k 9"},
			[]string{"5002 before:3"},
			3,
		},
		{
			"prior reaches past the window",
			`select prior(1, v) as before from A#time(1 sec) where v > 8`, plan.Push,
			[]string{"y 0 A k 1", "x 90000 A k 9"},
			[]string{"90000 before:1"},
			0,
		},
		{
			"the prev of a match's first event reaches past the window",
			`select * from A#time(1 sec) match_recognize (measures a.v as v after match skip to next row pattern (a) define a as a.v > prev(a.v))`, plan.Push,
			[]string{"y 0 A k 1", "x 90000 A k 9"},
			[]string{"90000 v:9"},
			0,
		},
		{
			// From 600 on, the matches would be (2, 3) and none at 1800.
			"which events a match pairs depends on where their run began",
			`select * from A#time(1 sec) match_recognize (measures a.v as v pattern (a b) define b as b.v > a.v)`, plan.Push,
			[]string{"x 0 A k 1", "y 600 A k 2", "x 1200 A k 3", "y 1800 A k 4"},
			[]string{"600 v:1", "1800 v:3"},
			0,
		},
		{
			"an event that only the last variable takes ends every attempt",
			`select * from A#time(1 sec) match_recognize (partition by k measures b.v as v pattern (a{2} b) define a as a.v < 5, b as b.v = 9)`, plan.Pull,
			[]string{"x 0 A k 1", "x 5000 A k 1", "y 5001 A k 2", "x 5002 A other 3", "y 5003 A k 9"},
			[]string{"5003 v:9"},
			3,
		},
		{
			// From 600 on, the second event would begin a match, and the third would not.
			"every-distinct depends on a chain of earlier events",
			`select a.v as a from pattern [every-distinct(a.k, 1 sec) a=A -> C` + tied + ` where timer:within(500 msec)]`, plan.Push,
			[]string{"x 0 A k 1", "y 900 A k 2", "x 1700 A k 3", "y 2100 C k 0"},
			[]string{"2100 a:3"},
			0,
		},
		{
			// From 600 on, the row would come at 900 and not at 1700.
			"output first depends on a chain of earlier rows",
			`select k from A#time(100 msec) group by k having count(*) > 0 output first every 1 sec`, plan.Push,
			[]string{"x 0 A k 0", "y 900 A k 0", "x 1700 A k 0"},
			[]string{"0 k:k", "1700 k:k"},
			0,
		},
		{
			"a negative divisor turns a ratio around",
			`select k from A#time(1 sec) group by k having count(*) / sum(v) < 0.5`, plan.Monitor,
			[]string{"x 0 A k -1", "y 0 A quiet 1"},
			[]string{"0 k:k"},
			1,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, rows := play(t, c.rule, c.events...)
			if !slices.Equal(rows, c.want) {
				t.Errorf("got %q, want %q", rows, c.want)
			}
			if got := w.plan.Statements[len(w.plan.Statements)-1]; got.Strategy != c.strategy {
				t.Errorf("the strategy is %s, want %s: %v", got.Strategy, c.strategy, got.Alternatives)
			}
			if got := w.count(plan.Evaluator).Events; got != c.pulled {
				t.Errorf("%d events were pulled, want %d", got, c.pulled)
			}
		})
	}
}

// Shares change without any message to a gatekeeper, so there is no cycle that could wait for itself.
func TestAViolationWidensAShareBeforeAnythingIsPulled(t *testing.T) {
	// Of the 10 events that are safe, each site has 4, and 2 are in reserve.
	const rule = `select count(*) as n from A#time(1 sec) group by k having count(*) > 10`
	burst := func(atY, atX int) (events []string) {
		return append(slices.Repeat([]string{"y 100 A k 0"}, atY), slices.Repeat([]string{"x 200 A k 0"}, atX)...)
	}
	for _, c := range []struct {
		atY, atX       int
		reports, pulls int64
		rows           int
	}{{4, 4, 0, 0, 0}, {5, 4, 2, 0, 0}, {5, 5, 4, 0, 0}, {5, 6, 5, 2, 1}} {
		w, rows := play(t, rule, burst(c.atY, c.atX)...)
		// A site reports each time that it widens its zone, and once as it gives the zone back. A pull lasts half a window.
		if reports, pulls := w.count(plan.Source).Reports, w.count(plan.Resolver).Pulls; reports != c.reports || pulls < c.pulls || c.pulls == 0 && pulls > 0 || len(rows) != c.rows {
			t.Errorf("%+v: got %d reports, %d pulls and %q", c, reports, pulls, rows)
		}
		for _, channel := range w.plan.Channels {
			if w.plan.Fragments[channel.To].Kind == plan.Source {
				t.Error("a channel leads back to a gatekeeper")
			}
		}
	}
}

func TestATimeMachineKeepsNoMoreForALongerHistory(t *testing.T) {
	const cacheBytes = 4096
	w := newWorldWithCache(t, twoSites(`@strategy('pull') @coordinator('here')
		select a.v as v from pattern [every a=A -> B(k = a.k, k like 'rare%') where timer:within(1 hour)]`), cacheBytes)
	var lines []string
	for i := range 20_000 {
		lines = append(lines, fmt.Sprintf(`{"@type":"A","@time":%d,"k":"rare%d","v":%d}`, 500*i, i, i))
	}
	// Of the two keys that are asked for together, the first is just too old.
	const end = 500 * 20_000
	lines = append(lines, fmt.Sprintf(`{"@type":"B","@time":%d,"k":"rare12800"}`, end), fmt.Sprintf(`{"@type":"B","@time":%d,"k":"rare12801"}`, end+1))
	written := 0
	w.sequence("there", append(lines, clocks(end+2)...), func() bool { written++; return written%10 == 0 })
	w.sequence("here", clocks(0, end+2), always)
	source, machine := w.find(plan.Source, "there"), w.find(plan.History, "there")
	for range *source.in[0] { // a block of history for each of the log
		w.fetch(source, 0, 1)
		w.step(source)
		w.commit(source, false)
	}
	for range w.tasks {
		w.settle()
		w.now = w.now.Add(markInterval)
	}
	if got := w.output(); len(got) != 1 || !strings.Contains(got[0], `"v":12801`) {
		t.Errorf("got %q", got)
	}
	past := &machine.role.(*shard).core.(*timeMachine).past
	if past.cachedBytes > cacheBytes || len(past.index) > landmarks+2 || len(machine.Checkpoint(true).Head) > 16*landmarks {
		t.Errorf("it keeps %d bytes of events and %d landmarks", past.cachedBytes, len(past.index))
	}
	// The hour is 720 blocks, and the index may add one step to that.
	if w.replays != 1 || w.replayed < 720 || w.replayed > 730 {
		t.Errorf("%d replays read %d blocks", w.replays, w.replayed)
	}
}
