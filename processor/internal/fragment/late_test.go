package fragment

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// settleLate has some of a workload's events come late, and compares the detections that stand with one engine's.
func (w *world) settleLate(random *rand.Rand, load *seeded.Workload) (corrections int) {
	w.sequenceLate(random, load)
	return w.compareSettled(load)
}

// sequenceLate takes the events that are too old out of the workload.
func (w *world) sequenceLate(random *rand.Rand, load *seeded.Workload) {
	w.random = random
	w.faulty = true
	arrivals := load.Delay(random)
	for _, site := range load.Sites {
		w.sequence(site, arrivals[site], func() bool { return random.IntN(4) == 0 })
	}
	for _, record := range w.refused {
		letter, _ := wire.DecodeLetter(record)
		lines := load.Lines[letter.Site]
		last := len(lines) - 1
		for lines[last] != letter.Text {
			last--
		}
		load.Lines[letter.Site] = slices.Delete(lines, last, last+1)
	}
}

func (w *world) compareSettled(load *seeded.Workload) (corrections int) {
	w.runAll(load)
	var records []string
	for _, d := range w.detections {
		records = append(records, string(d.JSON))
		if seeded.IsCorrection(string(d.JSON)) {
			corrections++
		}
	}
	expected, err := load.Expected(w.t.Context(), w.t.TempDir())
	if err != nil {
		w.t.Fatal(err)
	}
	want, _ := seeded.Settled(expected.Detections)
	got, err := seeded.Settled(records)
	if err != nil || !slices.Equal(got, want) {
		missed, wrong := seeded.Without(want, got), seeded.Without(got, want)
		w.t.Fatalf("%v; got %d, want %d\nmissed: %q\nwrong: %q\n%s", err, len(got), len(want), missed[:min(4, len(missed))], wrong[:min(4, len(wrong))], w)
	}
	return corrections
}

func TestLateEventsSettleAsOneEngineWouldHaveIt(t *testing.T) {
	corrected := map[plan.Strategy]int{}
	recalls := 0
	tried := forEachSeed(t, 300, func(t *testing.T, random *rand.Rand) {
		events := 20 + random.IntN(200)
		var load *seeded.Workload
		switch random.IntN(3) {
		case 0:
			load = seeded.New(random, events, false)
		case 1:
			load = seeded.NewSparse(random, events)
		default:
			load = seeded.NewChanging(random, events, 0)
			load.AddHomedRules(random, false)
			load.AddUncommonRule(random, false)
		}
		if random.IntN(4) == 0 {
			load.AddLoads(random)
		}
		w := newWorldWithCache(t, planning.Request{
			Queries: load.Queries, Sites: load.Sites, Control: oneOf(random, load.Sites...), Shards: oneOf(random, 1, 1, 2, 3),
			Strategy: oneOf(random, "pull", "pull", "home", "home", "auto", "push", "central"), CorrectWithin: oneOf(random, 2*time.Second, time.Hour),
		}, oneOf(random, 0, 2000, 1<<20))
		if w.settleLate(random, load) > 0 {
			for _, strategy := range []plan.Strategy{plan.Local, plan.Push, plan.Pull, plan.Monitor, plan.Home, plan.Combine, plan.Replicate, plan.Central} {
				if w.uses(strategy) {
					corrected[strategy]++
				}
			}
		}
		recalls += w.recalls
	})
	t.Logf("of %d seeds, so many had corrections and each strategy: %v; kept state was read %d times", tried, corrected, recalls)
	if tried >= 300 && (len(corrected) < 8 || recalls == 0) {
		t.Error("the seeds do not try corrections enough")
	}
}

func TestLateEventsSettleAcrossCutovers(t *testing.T) {
	seen := map[string]int{}
	tried := forEachSeed(t, 300, func(t *testing.T, random *rand.Rand) {
		h := newScript(t, random, oneOf(random, 2*time.Second, time.Hour, time.Hour))
		h.sequenceLate(random, h.load)
		h.load.Confine(h.load.Sites[len(h.load.Sites)-1], h.from, h.until)
		h.compareSettled(h.load)
		if !slices.ContainsFunc(h.tasks, (*worker).hasTakenCodicil) {
			return
		}
		for kind := range h.kinds() {
			seen[kind]++
		}
	})
	t.Logf("of %d seeds, so many had codicils and each kind of change: %v", tried, seen)
	for _, kind := range []string{"kept", "carried", "filled", "drain", "pull", "replicate", "combine", "inherited homes", "merged homes", "lodgers", "moves", "shards"} {
		if tried >= 300 && seen[kind] < tried/100 {
			t.Errorf("too few have %q", kind)
		}
	}
}

func (k *worker) hasTakenCodicil() bool {
	s, isShard := k.role.(*shard)
	if !isShard {
		return false
	}
	c, corrects := s.core.(*corrector)
	return corrects && c.applied.Codicils > 0
}

// The queries that are compared with Esper use the whole language.
func TestLateEventsSettleUnderAnyQuery(t *testing.T) {
	corrected := 0
	tried := forEachSeed(t, 400, func(t *testing.T, random *rand.Rand) {
		load := anyQuery(random, seeded.Sites[:2])
		if load == nil {
			return
		}
		w := newWorld(t, planning.Request{
			Queries: load.Queries, Sites: load.Sites, Strategy: oneOf(random, "pull", "home", "push"), Shards: oneOf(random, 1, 2), CorrectWithin: time.Hour,
		})
		corrected += min(1, w.settleLate(random, load))
	})
	if t.Logf("%d of %d queries had corrections", corrected, tried); tried >= 100 && 8*corrected < tried {
		t.Error("too few did")
	}
}
