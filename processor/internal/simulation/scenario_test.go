package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"insitu/adaptation/cutover"
	"insitu/adaptation/status"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/internal/testkit/seeded"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/topics/kafka"
)

// A scenario is a workload, and what an operator does while it runs.
type scenario struct {
	*world
	feeding
	load *seeded.Workload
	// At most one of these befalls it. The last site is the one that is split further at each change, or is lost for good.
	last                           string
	splits, lost, crowded, damaged bool
	moves                          bool                // each change names a control site anew
	homely                         bool                // most versions give their rules homes
	repeats                        bool                // a control site was lost, and nobody knows what it had delivered
	arrivals                       map[string][]string // nil unless some events come late
	tooOld                         int64
	parts                          int
	busy                           int // of the actors that must end before the run does
}

// The input takes about so long.
const inputTime = 12 * time.Second

const mostParts = 4

func newScenario(t *testing.T, random *rand.Rand) *scenario {
	load := seeded.NewChanging(random, 30+random.IntN(170), random.IntN(4))
	s := &scenario{world: newWorld(t, random, load.Sites), load: load, last: load.Sites[len(load.Sites)-1], parts: 1}
	switch random.IntN(9) {
	case 0:
		s.splits, s.parts = true, 1+random.IntN(2)
		s.sites[s.last].create(s.names.Input(s.last), mostParts)
		for i := 1; i < mostParts; i++ {
			s.config.Sites[part.Name(s.last, i)] = config.Site{Split: mostParts}
			s.addSite(part.Name(s.last, i))
		}
	case 1:
		s.lost = true
	case 2:
		s.lost, s.control = true, s.sites[s.last]
	case 3, 4:
		s.crowded = true
	case 5, 6:
		s.damaged = true
	case 7:
		s.editThreshold()
	}
	for i := 0; i < len(load.Changes) && (s.lost || s.crowded || s.damaged); i++ {
		load.Changes[i].Queries = load.Queries
	}
	if s.lost { // under a central plan, even a rule with no state has to make up for the loss
		s.addRules(diag.Source{Name: "filter.epl", Text: "@name('Filter') select k, v from C(v > 2);"})
	}
	s.homely = random.IntN(5) < 2
	if s.homely {
		load.AddHomedRules(random, !s.lost && !s.crowded && !s.damaged)
	}
	if s.crowded {
		s.crowd()
	}
	s.onDemand = random.IntN(4) > 0
	s.fault = []int{1, 3, 3, 10}[random.IntN(4)]
	s.moves = random.IntN(4) == 0
	s.chunkBytes = []int{0, 32, 200}[random.IntN(3)]
	// A rule with much state, whose recovery has to replay.
	if random.IntN(2) == 0 {
		heavy := diag.Source{Name: "heavy.epl", Text: "@name('Heavy') select count(*) as n from pattern [every a=A]#time(3 sec);"}
		s.config.SnapshotInterval, heavy.Text = time.Minute, heavy.Text+ballast
		s.addRules(heavy)
		s.chunkBytes *= 32
	}
	if s.chunkBytes > 0 && random.IntN(3) > 0 {
		s.config.SnapshotInterval = s.upTo(time.Second)
	}
	if random.IntN(3) == 0 {
		load.AddLoads(random)
		s.seen["a load"]++
	}
	if rarely := s.lost || s.crowded; rarely == (random.IntN(4) == 0) {
		s.arrivals = load.Delay(random)
		s.seen["late events"]++
		if random.IntN(4) == 0 {
			s.config.CorrectWithin = 3 * time.Second
		}
	}
	return s
}

// editThreshold adds a rule whose threshold is another in each version.
func (s *scenario) editThreshold() {
	rule := func(threshold int) diag.Source {
		return diag.Source{Name: "edited.epl", Text: fmt.Sprintf("@name('Edited') select k, count(*) as n from B group by k having count(*) > %d;", threshold)}
	}
	s.load.Queries = append(slices.Clone(s.load.Queries), rule(0))
	for i, change := range s.load.Changes {
		s.load.Changes[i].Queries = append(slices.Clone(change.Queries), rule(i+1))
	}
}

func (s *scenario) addRules(rules diag.Source) {
	s.load.Queries = append(slices.Clone(s.load.Queries), rules)
	for i, change := range s.load.Changes {
		s.load.Changes[i].Queries = append(slices.Clone(change.Queries), rules)
	}
}

func (s *scenario) run() {
	defer s.end()
	changing := true
	s.do(func() { s.operate(); changing = false })
	if s.crowded {
		s.do(func() { s.resumeAll(&changing) })
	}
	if s.damaged {
		s.do(s.damage)
		s.spawn(&s.own, s.acceptLosses)
	}
	for _, site := range s.load.Sites {
		s.do(func() { s.produce(s.sites[site], s.arrivalsAt(site)) })
	}
	s.spawn(&s.own, s.storm)
	s.spawn(&s.own, func() { s.tail(s.load.End) })
	for range 1 + s.random.IntN(2) {
		s.spawn(&s.own, s.drive)
	}
	s.finish()
}

func (s *scenario) finish() {
	s.runUntil(func() bool {
		if s.stormy = s.stormy && s.busy > 0 && s.now < 4*inputTime; s.busy > 0 || s.plans.Pending() != nil {
			return false
		}
		if s.damaged { // the last clock line may be gone
			for _, site := range s.order {
				s.check(site.append(&kafka.Record{Topic: s.inputOf(site), Value: fmt.Appendf(nil, `{"@time":%d}`, s.load.End)}, nil))
			}
		}
		return s.isThrough() && !s.awaitsCounts(s.report())
	})
}

// isThrough reports whether all is delivered. An old version that has something open at the end never retires.
func (s *scenario) isThrough() bool {
	complete := event.NoMark
	for _, site := range s.order {
		complete = max(complete, s.complete(site))
	}
	report := s.report()
	behind := func(t *status.Task) bool { return int64(t.Mark) < s.load.End }
	return complete >= s.load.End && !slices.ContainsFunc(report.Tasks(report.Version), behind) && report.Unsettled() == "" && s.isCorrected(report)
}

func (s *scenario) do(work func()) {
	s.busy++
	s.spawn(&s.own, func() { work(); s.busy-- })
}

// produce deals a site's events to its partitions, and gives each every clock line.
func (s *scenario) produce(site *site, lines []string) {
	if s.feedChance != nil {
		s.produceDocuments(site, lines)
		return
	}
	topic := s.names.Input(site.name)
	for _, line := range lines {
		if s.chance(4) && !s.sleep(time.Duration(s.random.Int64N(int64(8*inputTime)/int64(len(lines))))) {
			return
		}
		header, _ := eventjson.ReadHeader([]byte(line))
		chosen := s.random.IntN(len(site.topics[topic]))
		for i := range site.topics[topic] {
			if i == chosen || header.Type == "" {
				s.check(site.append(&kafka.Record{Topic: topic, Partition: int32(i), Value: s.asProduced(line)}, nil))
			}
		}
	}
}

// strategy chooses one for a version. As with the commands, a deployment is central for all of its life or not at all.
func (s *scenario) strategy() string {
	live := s.plans.Live()
	if live == nil && (s.chance(10) || s.lost && s.chance(6)) || live != nil && live.Strategy == plan.Central {
		return string(plan.Central)
	}
	if s.homely && !s.chance(6) && (live != nil || !s.chance(4)) {
		return string(plan.Home)
	}
	return []string{"pull", "pull", "pull", "auto", "push"}[s.random.IntN(5)]
}

func (s *scenario) request(queries []diag.Source) planning.Request {
	r := planning.Request{
		Queries: queries, Network: seeded.RandomNetwork(s.random, s.load.Sites), Control: s.control.name, Sites: slices.Clone(s.load.Sites),
		Shards: []int{1, 1, 2, 3}[s.random.IntN(4)], Strategy: s.strategy(), CorrectWithin: s.config.Correctable(),
	}
	if other := s.load.Sites[s.random.IntN(len(s.load.Sites))]; s.moves && s.plans.Live() != nil && !s.plans.Lost.Has(other) {
		r.Control = other
	}
	for i := 1; i < s.parts; i++ {
		r.Sites = append(r.Sites, part.Name(s.last, i))
	}
	if s.lost && s.plans.Lost == nil && (r.Strategy == "pull" || r.Strategy == "central") {
		s.aimAtLast(&r)
	}
	return r
}

// aimAtLast looks for a network in which the site that will be lost coordinates a pull or gathers all, which chance alone seldom gives.
func (s *scenario) aimAtLast(r *planning.Request) {
	evaluatesThere := func(f plan.Fragment) bool {
		return (f.Kind == plan.Evaluator || f.Kind == plan.Gather) && f.Site == s.last
	}
	for range 10 {
		p, err := optimizer.Plan(*r)
		if err != nil || p.Pulls == nil && p.Strategy != plan.Central || slices.ContainsFunc(p.Fragments, evaluatesThere) {
			return
		}
		r.Network = seeded.RandomNetwork(s.random, s.load.Sites)
	}
}

func (s *scenario) propose(r planning.Request) error {
	p, err := s.planUnderPolicy(r)
	if p == nil {
		return err
	}
	if !s.crowded { // a rule that makes up for a stop needs the homes that its keys had then
		seeded.ShortenLeases(p)
	}
	s.record(ledger.Proposal(p))
	return nil
}

// operate applies the rules, and each change of them at some time.
func (s *scenario) operate() {
	s.sleep(s.upTo(inputTime / 4))
	s.check(s.propose(s.request(s.load.Queries)))
	loseAfter := s.random.IntN(len(s.load.Changes) + 1)
	for i := 0; s.sleep(time.Duration(s.random.Int64N(int64(inputTime / 2)))); i++ {
		if s.lost && i == loseAfter {
			s.lose()
		}
		if i == len(s.load.Changes) {
			return
		}
		// A change takes the place of one that is still starting, if it does not wait.
		patient := !s.chance(5)
		s.wait(never, func() bool { p := s.plans.Pending(); return p == nil || !patient && p.State == ledger.Starting })
		s.change(s.load.Changes[i])
	}
}

// change falls back on what the optimizer accepts.
func (s *scenario) change(c seeded.Change) {
	had := s.plans.Live().Parts(s.last)
	try := func(parts int) error {
		s.parts = parts
		r := s.request(c.Queries)
		r.Succession = cutover.Succession(s.report())
		r.Succession.Warm = c.Warm
		r.Succession.MovesKeys = !s.chance(3)
		return s.propose(r)
	}
	if !s.splits || had == mostParts || try(2*had) != nil {
		s.check(try(had))
	}
}

// lose ends a site and its brokers, and drops it some time later.
func (s *scenario) lose() {
	// A deployment that has only ever been known at one site is lost with that.
	s.wait(never, func() bool { return !slices.ContainsFunc(s.order, func(site *site) bool { return site.started == 0 }) })
	s.loseLast()
	s.sleep(time.Duration(s.random.Int64N(int64(inputTime / 2))))
	s.recoverFromLoss()
}

func (s *scenario) loseLast() {
	site := s.sites[s.last]
	s.doomed = site
	if site.cutUntil = never; s.chance(2) { // otherwise it goes on, cut off
		for site.dead = true; len(site.processes) > 1; site.processes = site.processes[1:] {
			site.processes[0].kill()
		}
		site.processes[0].kill()
	}
}

func (s *scenario) recoverFromLoss() {
	s.drop()
	for len(s.plans.Unrecovered()) > 0 && s.sleep(200*time.Millisecond) {
		if succession, _ := cutover.Recovery(s.report()); succession != nil && s.plans.Pending() == nil {
			s.check(s.propose(s.again(succession)))
		}
	}
}

// again asks for the live version once more.
func (s *scenario) again(succession *planning.Succession) planning.Request {
	live := s.plans.Live()
	return planning.Request{
		Queries: live.Sources(), Network: live.Network.Source(), Control: s.plans.Control, Shards: live.Shards, Strategy: string(live.Strategy),
		Succession: succession, CorrectWithin: s.config.Correctable(),
	}
}
