package fragment

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/testkit/seeded"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// A script draws the versions of a world. The last site of the workload may join, or leave, once.
type script struct {
	*world
	load          *seeded.Workload
	sites         []string
	from, until   int64 // of the last site's part
	strategies    []string
	correctWithin time.Duration
}

func (h *script) request(queries []diag.Source, sites []string) planning.Request {
	return planning.Request{
		Queries: queries, Network: seeded.RandomNetwork(h.random, sites), Control: h.load.Sites[0],
		Shards: oneOf(h.random, 1, 1, 2, 3), Strategy: oneOf(h.random, h.strategies...), CorrectWithin: h.correctWithin,
	}
}

func (h *script) change(c *seeded.Change, start int64) {
	base, cutover := h.versions[len(h.versions)-1], c.At
	s := &planning.Succession{Version: base.Version + 1, Base: base.Plan, Cutover: base.cutover, Warm: c.Warm, DrainLimit: h.load.DrainLimit, MovesKeys: h.random.IntN(3) > 0}
	if s.Anchor = max(start, c.At-h.random.Int64N(2)*h.random.Int64N(2000)); c.At <= start {
		s.Anchor, cutover = event.NoMark, event.MinTime
	}
	s.Draining = slices.ContainsFunc(h.versions, func(v *version) bool { return v.Drains })
	toggled := h.load.Sites
	if len(h.sites) == len(toggled) {
		toggled = toggled[:len(toggled)-1]
	}
	try := func(sites []string) error {
		r := h.request(c.Queries, sites)
		r.Succession = s
		return h.add(r, cutover)
	}
	if left := h.until; left != event.Forever {
		c.Lacks = func(depth int64) string {
			if max(s.Anchor, base.cutover, left)-depth < left {
				return "a site has left with its log"
			}
			return ""
		}
	}
	// The optimizer refuses some of these, such as a site that joins during a drain.
	if h.random.IntN(3) == 0 && h.until == event.Forever && cutover != event.MinTime && try(toggled) == nil {
		if h.sites = toggled; len(toggled) == len(h.load.Sites) {
			h.from = cutover
		} else {
			h.until = cutover
		}
	} else if err := try(h.sites); err != nil {
		h.t.Fatalf("%v\n%s", err, h)
	}
}

func newScript(t *testing.T, random *rand.Rand, correctWithin time.Duration) *script {
	load := seeded.NewChanging(random, 20+random.IntN(200), 1+random.IntN(4))
	load.DrainLimit = oneOf[int64](random, 0, 0, 300, 2000)
	h := &script{world: &world{random: random}, load: load, sites: load.Sites, from: event.NoMark, until: event.Forever, correctWithin: correctWithin}
	h.strategies = []string{"pull", "pull", "pull", "home", "auto", "push"}
	if random.IntN(3) == 0 {
		h.strategies = []string{"home", "home", "home", "home", "home", "auto", "push"}
		load.AddHomedRules(random, true)
		if random.IntN(2) == 0 {
			load.AddUncommonRule(random, true)
		}
	}
	if len(load.Sites) > 2 && random.IntN(4) == 0 {
		h.sites, h.from = load.Sites[:len(load.Sites)-1], event.Forever
	}
	h.world = newWorldWithCache(t, h.request(load.Queries, h.sites), oneOf(random, 0, 1<<20))
	h.random, h.faulty = random, true
	start := load.Start(h.sites)
	for i := range load.Changes {
		h.change(&load.Changes[i], start)
	}
	return h
}

func TestCutoversEqualOneEngineWithTheSameChanges(t *testing.T) {
	seen := map[string]int{}
	tried := forEachSeed(t, 300, func(t *testing.T, random *rand.Rand) {
		h := newScript(t, random, 0)
		load, last := h.load, h.load.Sites[len(h.load.Sites)-1]
		for _, site := range load.Sites { // the logs have the events that do not count too
			h.sequence(site, load.Lines[site], func() bool { return random.IntN(4) == 0 })
		}
		load.Confine(last, h.from, h.until)
		h.compare(load)
		for kind := range h.kinds() {
			seen[kind]++
		}
	})
	t.Logf("of %d seeds, so many had each kind of change: %v", tried, seen)
	changes := []string{"kept", "warmed", "reset", "added", "removed", "handed over", "rebuilt", "drain", "pull", "monitor", "replicate", "home", "combine", "inherited homes", "merged homes", "a share with no keys", "lodgers", "moves", "joined domains", "shards", "joins", "leaves", "era", "comes back", "carried", "filled", "a table loses a writer"}
	for _, kind := range append(changes, seeded.RareProofs...) {
		if tried >= 300 && seen[kind] < tried/100 {
			t.Errorf("too few seeds have %q among %v", kind, slices.Sorted(maps.Keys(seen)))
		}
	}
}

func (h *script) kinds() map[string]bool {
	kinds := map[string]bool{}
	for i, v := range h.versions[1:] {
		for _, fate := range v.Fates {
			kinds[fate.Fate] = true
		}
		c := rulediff.Compare(h.versions[i].Program, v.Program)
		if v.Warm {
			c.Warm(nil)
		}
		for _, s := range v.Program.Statements {
			kinds["carried"] = kinds["carried"] || c.From[s.Rank] != nil && c.Statements[s.Rank].Fate == rulediff.Warmed
			kinds["filled"] = kinds["filled"] || c.Spans[s.Rank] > 0
		}
		for _, s := range c.Old.Statements {
			if c.Retiring[s.Rank] && s.Select != nil && slices.Contains(c.Stores, s.Select.IntoTable) && s.Select.IntoTable != nil {
				kinds["a table loses a writer"] = true
			}
		}
		for _, proof := range seeded.ProofsOf(v.Bound) {
			kinds[proof] = true
		}
		for _, s := range v.Statements {
			kinds[string(s.Strategy)] = true
		}
		for kind, has := range map[string]bool{
			"handed over":          slices.ContainsFunc(v.Fragments, func(f plan.Fragment) bool { return f.Donors != nil }),
			"a share with no keys": slices.ContainsFunc(v.Fragments, func(f plan.Fragment) bool { return len(f.Donors) > 0 && f.Donors[len(f.Donors)-1].Share == plan.NoKeys }),
			"lodgers":              seeded.Lodges(v.Plan), "moves": v.MovesKeys(), "joined domains": seeded.JoinsDomains(v.Plan),
			"inherited homes": slices.ContainsFunc(v.Domains, func(d plan.Domain) bool { return d.Past.Site != "" }), "merged homes": seeded.MergesHomes(v.Plan),
			"rebuilt": v.From < v.Anchor, "drain": v.Drains, "shards": v.Shards != h.versions[i].Shards, "era": v.Past != nil,
			"joins": slices.ContainsFunc(v.Sites, func(s plan.Site) bool { return s.Since == plan.AtCutover }), "leaves": v.Floor == plan.AtCutover,
			"comes back": slices.ContainsFunc(v.Program.Statements, func(s *ir.Statement) bool { return v.Program.Incarnation(s) != s.Identity }),
		} {
			if has {
				kinds[kind] = true
			}
		}
	}
	maps.DeleteFunc(kinds, func(_ string, has bool) bool { return !has })
	return kinds
}
