package drift

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// On the line a - b - c, the cheapest place is the site with the median event.
var line = planning.Request{
	Network: diag.Source{Name: "n.csv", Text: "siteName;a;links;b;10;\nsiteName;b;links;c;10;\nsiteName;c;"},
	Queries: []diag.Source{{Name: "q.epl", Text: "create schema A (); create schema Rare (); create schema Noise (); select count(*) from A; select count(*) from Rare;"}},
}

// A load gives a site's events a second of a type, and the latency that it measures to a peer.
type load struct {
	rate    func(random *rand.Rand, site, name string) float64
	latency func(random *rand.Rand, site, peer string) float64
}

// watch feeds a watcher some epochs, and returns the first plan that it confirms.
func watch(t *testing.T, request planning.Request, epochs int, seconds int64, l load) *plan.Plan {
	t.Helper()
	base, err := optimizer.Plan(request)
	if err != nil {
		t.Fatal(err)
	}
	request.Succession = &planning.Succession{Version: 2, Base: base, Cutover: event.MinTime}
	w, random, judged := NewWatcher(base), rand.New(rand.NewPCG(1, 0)), 0
	for i := range int64(epochs) {
		for _, site := range base.Sites {
			status := wire.Status{Site: site.Name, Latencies: map[string]int64{}}
			epoch := wire.Epoch{Version: 1, Task: string(plan.Source), From: i * seconds * 1000, To: (i + 1) * seconds * 1000, Born: map[string]int64{}}
			for _, name := range []string{"A", "Rare", "Noise"} {
				epoch.Born[name] = poisson(random, l.rate(random, site.Name, name)*float64(seconds))
			}
			for _, peer := range base.Sites {
				if l.latency != nil {
					status.Latencies[peer.Name] = int64(1000 * l.latency(random, site.Name, peer.Name))
				}
			}
			status.Epochs = []wire.Epoch{epoch}
			w.Add(&status)
		}
		m, spanned := w.Close()
		if request.Measurements = m; m == nil {
			continue
		}
		better, err := optimizer.Review(request, 30*24*time.Hour)
		if judged++; err != nil {
			t.Fatal(err)
		}
		if w.Confirm(better, spanned) {
			return better.Plan
		}
	}
	if judged < epochs/10 {
		t.Fatalf("only %d windows were judged", judged)
	}
	return nil
}

func poisson(random *rand.Rand, mean float64) (n int64) {
	for left := mean - random.ExpFloat64(); left > 0; left -= random.ExpFloat64() {
		n++
	}
	return n
}

func TestANoisyButSteadyLoadMovesNothing(t *testing.T) {
	// Site a has half of the events, so a and b tie.
	shares := map[string]float64{"a": 0.5, "b": 0.25, "c": 0.25}
	for name, c := range map[string]struct {
		seconds int64
		rates   map[string]float64
		noise   float64
	}{
		"busy, and up to a fifth off in each epoch": {5, map[string]float64{"A": 200}, 0.2},
		"slow":                                 {600, map[string]float64{"A": 1}, 0},
		"only a few events matter in a window": {600, map[string]float64{"Noise": 1, "Rare": 0.005}, 0},
	} {
		moved := watch(t, line, 1000, c.seconds, load{
			rate: func(random *rand.Rand, site, name string) float64 {
				return shares[site] * c.rates[name] * (1 + c.noise*(2*random.Float64()-1))
			},
			latency: func(random *rand.Rand, _, _ string) float64 { return 5 + 500*math.Floor(random.Float64()+0.01) },
		})
		if moved != nil {
			t.Errorf("%s: %s", name, moved.Reason)
		}
	}
}

func TestDriftMovesTheCoordinator(t *testing.T) {
	at := func(busy, name string, rate float64) func(*rand.Rand, string, string) float64 {
		return func(_ *rand.Rand, site, of string) float64 {
			return map[[2]string]float64{{busy, name}: rate}[[2]string{site, of}] + map[string]float64{"Noise": 40, name: rate / 10}[of]
		}
	}
	for name, c := range map[string]struct {
		load
		want string
	}{
		"rates":         {load{rate: at("c", "A", 100)}, "Statement1 goes from push at b to push at c"},
		"a rare type's": {load{rate: at("a", "Rare", 8)}, "Statement2 goes from push at b to push at a"},
		"latencies": {load{at("", "A", 100), func(_ *rand.Rand, site, peer string) float64 {
			if site == "b" || peer == "b" {
				return 200
			}
			return 1
		}}, "Statement1 goes from push at b to push at a"},
	} {
		if moved := watch(t, line, 100, 5, c.load); moved == nil || !strings.Contains(moved.Reason, c.want) {
			t.Errorf("drift of %s gives %+v, want %s", name, moved, c.want)
		}
	}
}

func TestAMoveMustPayForItself(t *testing.T) {
	base, err := optimizer.Plan(line)
	if err != nil {
		t.Fatal(err)
	}
	request := line
	request.Succession = &planning.Succession{Version: 2, Base: base, Cutover: event.MinTime}
	// Moving saves some bytes of one event a second: megabytes in a month.
	for items, moves := range map[int64]bool{1000: true, 1_000_000_000: false} {
		request.Measurements = &planning.Measurements{StateItems: items, Rates: map[string]map[string]float64{"a": {}, "b": {}, "c": {"A": 1}}}
		if better, err := optimizer.Review(request, 30*24*time.Hour); err != nil || (better != nil) != moves {
			t.Errorf("with %d items of state: %+v, %v", items, better, err)
		}
	}
}

func TestKeysMoveOnceEnoughEventsGoToHomesThatTheyHaveLeft(t *testing.T) {
	request := line
	request.Strategy = "home"
	request.Queries = []diag.Source{{Name: "q.epl", Text: "create schema A (k string); select k, count(*) from A group by k;"}}
	base, err := optimizer.Plan(request)
	if err != nil {
		t.Fatal(err)
	}
	request.Succession = &planning.Succession{Version: 2, Base: base, Cutover: event.MinTime}
	const events, away = 10_000, 1000
	for strays, want := range map[int64]bool{0: false, 10: false, 3000: true} {
		w := NewWatcher(base)
		for _, site := range base.Sites {
			counts := wire.UnitCounts{Passed: map[string]int64{"A": events}, Reports: 100, Replies: away + strays, Strays: strays}
			epoch := wire.Epoch{Version: 1, Task: string(plan.Source), To: 5000, Born: counts.Passed, Units: []wire.UnitCounts{counts}}
			w.Add(&wire.Status{Site: site.Name, Epochs: []wire.Epoch{epoch}})
		}
		request.Measurements, _ = w.Close()
		better, err := optimizer.Review(request, time.Hour)
		if err != nil || (better != nil && better.MovesKeys()) != want {
			t.Errorf("with %d strays, got %+v, %v", strays, better, err)
		}
	}
}
