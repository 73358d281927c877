package simulation

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/internal/format/eventjson"
	"insitu/internal/testkit/seeded"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 300, "how many seeds to run")
	logged    = flag.Bool("log", false, "log the tasks' failures and the steps of each version")
)

// rareSeeds have corrections meet a delivery that has lost its state, a lost site or control site, and a hole in a lane. In the last,
// a task begins and ends a correction between two blocks.
var rareSeeds = []uint64{3313, 3542, 5291, 5471, 5994, 6789, 6976, 8199, 9547}

// ballast makes a task's state larger than the snapshots that go with every commit.
var ballast = fmt.Sprintf("create variable string ballast = '%s'; @name('Ballast') select count(*) as n from B(k != ballast)#time(2 sec);", strings.Repeat("x", 17<<10))

func TestDeploymentsUnderFaults(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]int{}
	t.Cleanup(func() {
		t.Logf("%d seeds had: %v", *seeds, seen)
		kinds := []string{
			"a crash", "a freeze", "a zombie's write", "a lost reply", "a rebalance", "a cut link", "a controller's crash",
			"a cutover", "an abort", "pull", "monitor", "a split", "a lost site", "a lost coordinator", "a partial detection",
			"a carried rule", "a filled rule", "a moved control site", "a lost control site",
			"a stopped rule", "a rule that is restored", "a rule that is replayed", "a rule that starts anew",
			"a lost state topic", "a damaged snapshot", "retention", "a lost topic", "an accepted loss",
			"pull in shards", "monitor in shards", "push in shards", "central in shards", "a pull that is split anew",
			"a stopped shard of a pull", "a lost collector", "a return from a shortcut",
			"a checkpoint of changes", "output during a checkpoint", "a crash in a checkpoint",
			"a stay", "a refusal", "pseudonyms", "documents with ids", "an uncommon rule", "a lost ask", "a delayed ask", "a repeated ask", "a load", "a version's reopen", "a version's discard",
			"replicate", "a stopped copy", "a lost copy", "copies that are placed anew",
			"home", "combine", "home in shards", "inherited homes", "merged homes", "lodgers", "moved keys", "joined domains", "retraced homes", "a lost home", "a lost directory",
		}
		for _, kind := range append(kinds, seeded.RareProofs...) {
			if *seeds >= 300 && seen[kind] < int(*seeds)/100 {
				t.Errorf("too few have %s", kind)
			}
		}
		if *seeds >= 300 && (seen["late events"] < int(*seeds)/2 || seen["seeds with corrections"] < int(*seeds)/4) {
			t.Error("too few have late events, or corrections")
		}
		for _, strategy := range []plan.Strategy{plan.Home, plan.Combine, plan.Replicate} {
			if *seeds >= 300 && seen["seeds with "+string(strategy)] < int(*seeds)/5 {
				t.Errorf("fewer than a fifth have %s", strategy)
			}
		}
	})
	var all []uint64
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		all = append(all, seed)
	}
	if *firstSeed == 1 && *seeds == 300 {
		all = slices.Concat(all, rareSeeds, rareLaterSeeds)
		for i := range uint64(laterSeeds) {
			all = append(all, firstLaterSeed+i)
		}
	}
	for _, seed := range all {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := newScenario(t, rand.New(rand.NewPCG(seed, 0)))
			s.guard(seed)
			s.extend(seed)
			if s.run(); s.failure == "" {
				s.verify()
				s.verifyBorder()
			}
			if s.failure != "" {
				t.Errorf("[%s] %s\nrepeat it with: go test ./processor/internal/simulation -run DeploymentsUnderFaults -seed %d -seeds 1 -log -v", s.kind(), s.failure, seed)
			}
			s.describe()
			mu.Lock()
			defer mu.Unlock()
			for kind, count := range s.seen {
				seen[kind] += count
			}
		})
	}
}

// The later seeds come after the usual 300, which are just enough for each rare strategy to occur. So many run beside those.
const firstLaterSeed, laterSeeds = 301, 60

// rareLaterSeeds have a site lose its copy of the plans just before it has a version reopened, and a correction fall into a gap.
var rareLaterSeeds = []uint64{7807, 8104}

// extend adds to the later seeds. It draws from generators of its own, so that each of the rareSeeds keeps its scenario.
func (s *scenario) extend(seed uint64) {
	if seed < firstLaterSeed || slices.Contains(rareSeeds, seed) {
		return
	}
	if seed%3 == 1 {
		s.feed(seed)
	}
	if seed%2 == 0 && !s.crowded {
		s.load.AddUncommonRule(rand.New(rand.NewPCG(seed, 3)), !s.keepsRules())
		s.seen["an uncommon rule"]++
	}
}

func (s *scenario) kind() string {
	kinds := map[string]bool{"split": s.splits, "lost": s.lost, "crowded": s.crowded, s.harm: s.damaged, "late": s.arrivals != nil, "stay": s.inside != nil, "pseudonyms": s.pseudonyms != nil}
	kinds["documents"] = s.feedChance != nil
	maps.DeleteFunc(kinds, func(_ string, is bool) bool { return !is })
	return strings.Join(slices.Sorted(maps.Keys(kinds)), ", ")
}

func TestASeedRepeatsExactly(t *testing.T) {
	traces := map[uint64]bool{}
	for seed := range uint64(10) {
		first, again := newScenario(t, rand.New(rand.NewPCG(seed, 0))), newScenario(t, rand.New(rand.NewPCG(seed, 0)))
		first.run()
		if again.run(); first.trace != again.trace || traces[first.trace] {
			t.Errorf("seed %d ran as %x and as %x", seed, first.trace, again.trace)
		}
		traces[first.trace] = true
	}
}

func (s *scenario) describe() {
	for _, v := range s.plans.Versions {
		for kind, has := range map[string]bool{
			"a cutover": v.Committed() && v.Base > 0, "an abort": !v.Committed(), "a split": v.Committed() && v.Parts(s.last) > 1,
			"a lost site": v.Committed() && v.Losses != nil, "a lost coordinator": v.Committed() && v.Resumes() && v.Losses != nil,
			"a moved control site": v.Committed() && v.Base > 0 && v.Control != s.plans.Version(v.Base).Control,
		} {
			if has {
				s.seen[kind]++
			}
		}
		s.describeShards(&v)
		s.describeCopies(&v)
		s.describeHomes(&v)
		s.describeProofs(&v)
		for rank, statement := range v.Statements {
			s.seen[string(statement.Strategy)]++
			s.seen["seeds with "+string(statement.Strategy)] = 1
			switch {
			case v.Base == 0 || v.Fates[rank].Fate != "warmed":
			case statement.From == plan.AtCutover:
				s.seen["a carried rule"]++
			case statement.Born == plan.AtCutover:
				s.seen["a filled rule"]++
			}
		}
		if *logged {
			s.t.Logf("version %d, %s from %d with anchor %d:\n%.600s\n%s%+v", v.Version, v.State, v.Cutover, v.Anchor, v.Sources(), v.Summary(), v.Losses)
		}
	}
}

func (s *scenario) describeProofs(v *ledger.Version) {
	if !v.Committed() || v.Pulls == nil {
		return
	}
	bound, err := v.Bind(nil)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, proof := range seeded.ProofsOf(bound) {
		s.seen[proof]++
	}
}

func (s *scenario) describeShards(v *ledger.Version) {
	if !v.Committed() {
		return
	}
	for _, statement := range v.Statements {
		if shardsOf(v.Plan, statement.Unit) > 1 {
			s.seen[string(statement.Strategy)+" in shards"]++
		}
	}
	if v.Base == 0 {
		return
	}
	base := s.plans.Version(v.Base)
	for _, f := range base.Fragments {
		if f.Kind == plan.Collector && v.Losses != nil && f.Site == v.Losses[0].Site {
			s.seen["a lost collector"]++
		}
	}
	for _, pull := range base.Pulls {
		if v.Pulls != nil && v.Shards != base.Shards {
			s.seen["a pull that is split anew"]++
		}
		if shardsOf(base.Plan, pull.Unit) > 1 && slices.Contains(v.Resumed(), base.Names(pull.Unit)[0]) {
			s.seen["a stopped shard of a pull"]++
		}
	}
}

func (s *scenario) describeCopies(v *ledger.Version) {
	if !v.Committed() || v.Base == 0 {
		return
	}
	for _, statement := range s.plans.Version(v.Base).Statements {
		if statement.Strategy == plan.Replicate && v.Losses != nil {
			s.seen["a lost copy"]++
		}
		if statement.Strategy == plan.Replicate && slices.Contains(v.Resumed(), statement.Name) {
			s.seen["a stopped copy"]++
		}
	}
	if slices.ContainsFunc(v.Fragments, func(f plan.Fragment) bool {
		return slices.ContainsFunc(f.Witnesses, func(w plan.Donor) bool {
			return slices.ContainsFunc(f.Donors, func(d plan.Donor) bool { return d.Heir == w.Heir })
		})
	}) {
		s.seen["copies that are placed anew"]++
	}
}

func (s *scenario) describeHomes(v *ledger.Version) {
	if !v.Committed() || v.Base == 0 {
		return
	}
	if seeded.MergesHomes(v.Plan) {
		s.seen["merged homes"]++
	}
	for kind, has := range map[string]bool{"lodgers": seeded.Lodges(v.Plan), "moved keys": v.MovesKeys(), "joined domains": seeded.JoinsDomains(v.Plan)} {
		if has {
			s.seen[kind]++
		}
	}
	for _, d := range v.Domains {
		if d.Past.Retraces {
			s.seen["retraced homes"]++
		} else if d.Past.Site != "" {
			s.seen["inherited homes"]++
		}
	}
	for _, d := range s.plans.Version(v.Base).Domains {
		if v.Losses != nil && d.Homes[0] == v.Losses[0].Site {
			s.seen["a lost directory"]++
		} else if v.Losses != nil {
			s.seen["a lost home"]++
		}
	}
}

func shardsOf(p *plan.Plan, unit int) (shards int) {
	for _, f := range p.Fragments {
		if slices.Contains(f.Units, unit) {
			shards = max(shards, f.Shards)
		}
	}
	return shards
}

func (s *scenario) detections() (lines []string) {
	var records []*kafka.Record
	for _, site := range slices.Backward(s.load.Sites) { // the one that may be lost comes first
		if site != s.last || !s.repeats || s.arrivals == nil { // corrections that come again have other ids
			records = append(records, s.sites[site].all(s.names.Detections())...)
		}
	}
	if s.repeats {
		records = withoutRepeats(records)
	}
	slices.SortStableFunc(records, func(a, b *kafka.Record) int { return bytes.Compare(a.Headers[0].Value, b.Headers[0].Value) })
	for _, record := range records {
		lines = append(lines, string(record.Value))
		if *logged {
			s.t.Logf("published at %d: %s %x", record.Offset, record.Value, record.Headers[0].Value)
		}
	}
	return s.settled(lines)
}

// expected asks one engine for the changes at the times of the cutovers.
func (s *scenario) expected(lines map[string][]string) *seeded.Outcome {
	load := *s.load
	load.Lines, load.Changes = lines, nil
	for _, v := range s.plans.Versions[1:] {
		if v.Committed() {
			load.Changes = append(load.Changes, seeded.Change{At: v.Cutover, Queries: v.Sources(), Warm: v.Warm})
		}
	}
	want, err := load.Expected(s.t.Context(), s.t.TempDir())
	if err != nil {
		s.t.Fatal(err)
	}
	want.Detections = s.settled(want.Detections)
	return want
}

func (s *scenario) compare(what string, got, want []string) {
	got = append(slices.Clone(got), "the end")
	for i, line := range append(slices.Clone(want), "the end") {
		if got[i] != line {
			s.failf("of %s, number %d is\n%s, want\n%s", what, i, got[i], line)
			return
		}
	}
}

// ids matches what is made of an event's rank, which differs when a site is split.
var ids = regexp.MustCompile(`"[0-9a-f-]{32,36}"`)

func (s *scenario) verify() {
	s.tooOld = s.forgetTooOld()
	switch {
	case s.arrivals != nil && (s.lost || s.crowded || s.hasLostEvents()):
		s.detections() // late events may be lost, or their rules stopped, but the records must still fit together
	case s.lost:
		s.verifyLoss()
	case s.crowded:
		s.verifyStops()
	case s.damaged:
		s.verifyDamage()
	default:
		s.verifyExact()
	}
}

func (s *scenario) verifyExact() {
	lines, got, letters := maps.Clone(s.load.Lines), s.detections(), 0
	if s.splits {
		lines[s.last] = s.logged()
	}
	want := s.expected(lines)
	for _, list := range [][]string{got, want.Detections} {
		for i := 0; s.splits && i < len(list); i++ {
			list[i] = ids.ReplaceAllString(list[i], "id")
		}
	}
	s.compare("the detections", got, want.Detections)
	for _, site := range s.order {
		letters += len(site.all(s.names.Dead(site.name)))
	}
	if refused := want.Rejected + s.tooOld + s.tooOldCopies; int64(letters) != refused {
		s.failf("%d dead letters, want %d", letters, refused)
	}
	s.verifyCopies()
}

// logged returns the lines of the site that is split, in the order that its parts gave them. Each must be there once.
func (s *scenario) logged() []string {
	var entries []wire.Entry
	for i := range mostParts {
		for _, record := range s.sites[s.last].all(s.names.Log(part.Name(s.last, i))) {
			block, err := wire.DecodeBlock(record.Value)
			s.check(err)
			for _, entry := range block.Entries {
				if entry.IsCarrier() {
					a, err := entry.Amendment()
					s.check(err)
					entry = a.Entry
				}
				entries = append(entries, entry)
			}
		}
	}
	slices.SortFunc(entries, func(a, b wire.Entry) int { return a.Stamp.Compare(&b.Stamp) })
	given := s.load.Lines[s.last]
	lines := slices.DeleteFunc(slices.Clone(given), func(line string) bool { return header(line).Type != "" })
	for _, entry := range entries {
		lines = append(lines, withoutID(string(entry.JSON())))
	}
	s.compare("the logged events", slices.Sorted(slices.Values(lines)), slices.Sorted(slices.Values(given)))
	slices.SortStableFunc(lines, func(a, b string) int { return cmp.Compare(header(a).Time, header(b).Time) })
	return lines
}

const partial = `,"@partial":true`

func header(line string) eventjson.Header {
	h, _ := eventjson.ReadHeader([]byte(line))
	return h
}

// verifyLoss checks each sentence of what docs/recovery.md says of a site that is dropped.
func (s *scenario) verifyLoss() {
	v := s.plans.Version(1)
	for v.Losses == nil {
		v = s.plans.Successor(v)
	}
	until := func(time int64) []string {
		lines := maps.Clone(s.load.Lines)
		lines[s.last] = slices.DeleteFunc(slices.Clone(lines[s.last]), func(line string) bool { return header(line).Time >= time && header(line).Type != "" })
		return s.expected(lines).Detections
	}
	got, whole, position := s.detections(), until(event.Forever), v.Losses[0].Position
	keep := func(lines []string, wanted func(eventjson.Header) bool) (kept []string) {
		for _, line := range lines {
			if wanted(header(line)) {
				kept = append(kept, strings.Replace(line, partial, "", 1))
			}
		}
		return kept
	}
	before := func(h eventjson.Header) bool { return h.Time < position }
	s.compare("the detections before the drop", keep(got, before), keep(whole, before))

	s.verifySound(got, slices.Concat(whole, until(v.Cutover)))

	// A window after the site's last mark, even in the backlog, a rule gives what it gives over the other sites.
	last := event.MinTime
	for _, record := range s.sites[s.last].all(s.names.Log(s.last)) {
		if block, err := wire.DecodeBlock(record.Value); err == nil {
			last = block.Mark
		}
	}
	without := until(event.NoMark)
	for _, statement := range v.Statements {
		if span := max(statement.Partial, 0); span != event.Forever && statement.Coordinator != "" {
			gapEnd := s.gapEnd(last)
			if s.readsFromLost(v, statement.Unit) {
				gapEnd = max(gapEnd, v.Cutover)
			}
			after := func(h eventjson.Header) bool { return h.Type == statement.Name && h.Time > gapEnd+span }
			s.compare("the later detections of "+statement.Name, keep(got, after), keep(without, after))
		}
	}
}

// readsFromLost reports whether a unit ran at a site that stays, and got derived events with state behind them from the lost one.
func (s *scenario) readsFromLost(v *ledger.Version, unit int) bool {
	base, err := s.bind(s.plans.Version(v.Base).Plan)
	s.check(err)
	return slices.ContainsFunc(base.Channels, func(c plan.Channel) bool {
		from, to := &base.Fragments[c.From], &base.Fragments[c.To]
		feeds := func(u *ir.Unit) bool { return base.Program.Units[unit].ReadsAny(u.Outputs) }
		return from.Site == s.last && from.Kind != plan.Source && to.Site != s.last && slices.ContainsFunc(base.Units(from.Units), feeds)
	})
}

// gapEnd returns the time by which a lost coordinator's rules run again. What it owed to an earlier version is not made up.
func (s *scenario) gapEnd(last int64) int64 {
	for _, v := range s.plans.Versions {
		if v.Committed() && v.Site(s.last) != nil {
			last = max(last, v.Cutover)
		}
		for _, f := range v.Fragments { // the shards of a central plan do not all wait for the site
			if f.Kind == plan.Gather && f.Resumes != plan.AtCutover {
				last = max(last, f.Resumes)
			}
		}
	}
	return last
}
