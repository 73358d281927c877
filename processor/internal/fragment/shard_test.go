package fragment

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

func twoSites(rules string) planning.Request {
	text := "create schema A (k string, v int); create schema B (k string);" + rules
	return planning.Request{Queries: []diag.Source{{Name: "rules.epl", Text: text}}, Sites: []string{"here", "there"}, Control: "here"}
}

func always() bool { return true }

func clocks(times ...int) (lines []string) {
	for _, time := range times {
		lines = append(lines, fmt.Sprintf(`{"@time":%d}`, time))
	}
	return lines
}

func (w *world) find(kind plan.Kind, site string) *worker {
	return w.tasks[slices.IndexFunc(w.tasks, func(k *worker) bool {
		f := w.plan.Fragments[k.task.Fragment]
		return f.Kind == kind && f.Site == site
	})]
}

func TestSilenceIsNoAbsenceAndDelaysNoLocalRule(t *testing.T) {
	w := newWorld(t, twoSites(`@name('Seen') select k from A;
		@name('Missed') select a.k as k from pattern [every a=A -> (timer:interval(1 sec) and not B(k = a.k))];`))
	w.sequence("here", append([]string{`{"@type":"A","@time":0,"k":"x"}`}, clocks(5000)...), always)
	w.settle()
	if got := w.output(); len(got) != 1 || !strings.Contains(got[0], "Seen") {
		t.Fatalf("with a site cut off, got %q, want only the local detection", got)
	}
	w.sequence("there", append([]string{`{"@type":"B","@time":900,"k":"x"}`}, clocks(5000)...), always)
	if w.settle(); len(w.output()) != 1 || !w.finished(5000) {
		t.Errorf("after it returned with the event, got %q", w.output())
	}
}

func TestALaneBetweenSitesGetsOneBlockInABeat(t *testing.T) {
	w := newWorld(t, twoSites(`@name('Seen') select k from A;`))
	seen := func(time int) []string { return []string{fmt.Sprintf(`{"@type":"A","@time":%d}`, time)} }
	w.sequence("there", slices.Concat(
		clocks(1, 2), seen(2), clocks(3, 1000), seen(1000), clocks(1001, 1002, 2000, 3000, 3500, 3600, 5000, 30_000),
	), always)
	source := w.find(plan.Source, "there")
	advance := func(blocks, want int, why string) {
		t.Helper()
		w.fetch(source, 0, blocks)
		w.step(source)
		if w.commit(source, true); len(*source.out[0]) != want {
			t.Fatalf("%d blocks, want %d: %s", len(*source.out[0]), want, why)
		}
	}
	advance(1, 1, "the first mark goes at once")
	advance(1, 1, "the next one waits")
	advance(1, 1, "so does data")
	advance(1, 2, "until the next beat")
	advance(1, 2, "more data waits")
	w.now = w.now.Add(markInterval / 2)
	advance(0, 3, "but not for a beat that does not come")
	advance(1, 3, "that has counted as the beat's block")
	w.recover(source)
	advance(0, 4, "a restart does not forget the mark that is owed")
	w.now = w.now.Add(2 * markInterval)
	advance(0, 4, "a mark that has not moved is not repeated")

	w.give(source, Orders{Orders: []wire.Order{{From: 3400, Until: 3400}}})
	advance(2, 4, "nobody wants these marks")
	advance(1, 5, "this one has been asked for")
	advance(2, 5, "and the order is met")
	advance(1, 6, "one goes in each rest interval")
}

func TestALaneThatIsAheadStopsButNeverTheLowest(t *testing.T) {
	w := newWorld(t, twoSites(`@name('N') select count(distinct k) as n from A having count(distinct k) < 0;`))
	wide := strings.Repeat("x", 100_000)
	var ahead, behind []string
	for i := range 3 * maxLaneBytes / len(wide) {
		ahead = append(ahead, fmt.Sprintf(`{"@type":"A","@time":%d,"k":%q}`, 10+i, wide))
		behind = append(behind, fmt.Sprintf(`{"@type":"A","@time":5,"k":%q}`, wide))
	}
	w.sequence("there", append(ahead, clocks(1000)...), always)
	w.settle()
	rules := w.find(plan.Rules, "here")
	if fetched, all := rules.next[1], int64(len(*rules.in[1])); fetched == 0 || fetched == all {
		t.Errorf("%d of the %d blocks that are ahead were fetched", fetched, all)
	}
	// One millisecond holds more than a lane may, and no mark passes it until all is fetched.
	w.sequence("here", append(behind, clocks(1000)...), always)
	w.now = w.now.Add(markInterval)
	if w.settle(); !w.finished(1000) || rules.progress.Counts.Events != int64(2*len(ahead)) {
		t.Errorf("got to %+v", rules.progress)
	}
}

func TestAStepIsBoundedHoweverManyTimersAreDue(t *testing.T) {
	w := newWorld(t, twoSites(`@name('Tick') select 1 as one from pattern [every timer:interval(1 msec)];`))
	for _, site := range []string{"here", "there"} {
		w.sequence(site, clocks(0, 1<<40), always)
		source := w.find(plan.Source, site)
		w.fetch(source, 0, 2)
		w.step(source)
		w.commit(source, true)
	}
	rules := w.find(plan.Rules, "here")
	w.fetch(rules, 0, 1)
	w.fetch(rules, 1, 1)
	if more := w.step(rules); !more || rules.Status().Mark < 1 || rules.Status().Mark > stepWork {
		t.Fatalf("one step went to %d, with more to do: %v", rules.Status().Mark, more)
	}
	if out := rules.Take(w.now, false); out.Counts.Detections != out.Mark {
		t.Errorf("%d ticks by mark %d", out.Counts.Detections, out.Mark)
	}
}

func TestAnEventOfATypeThatItsSiteDoesNotListIsRejected(t *testing.T) {
	request := twoSites(`@name('Seen') select k from A;`)
	request.Types = map[string][]string{"there": {"B"}}
	w := newWorld(t, request)
	w.sequence("there", []string{`{"@type":"B","@time":1}`, `{"@type":"A","@time":1}`, `{"@time":2}`}, always)
	if w.settle(); len(w.letters) != 1 || len(w.detections) != 0 {
		t.Fatalf("%d dead letters and %d detections", len(w.letters), len(w.detections))
	}
	letter, err := wire.DecodeLetter(w.letters[0])
	if err != nil || letter.Reason != "A is not among the types of site there" || letter.Origin.Offset != 1 || letter.Origin.Topic != "in" {
		t.Errorf("got %+v, %v", letter, err)
	}
}

func TestALaneThatGoesBackIsRefused(t *testing.T) {
	w := newWorld(t, twoSites(`@name('Seen') select k from A;`))
	w.sequence("here", clocks(1, 2), always)
	source, log := w.find(plan.Source, "here"), *w.logs["here"]
	if _, err := source.Step(Block{Offset: 0, Record: log[1]}); err != nil {
		t.Fatal(err)
	}
	if _, err := source.Step(Block{Offset: 1, Record: log[0]}); err == nil {
		t.Error("an older mark was accepted")
	}
}
