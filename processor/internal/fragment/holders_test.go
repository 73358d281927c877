package fragment

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/testkit/querygen"
	"insitu/internal/testkit/seeded"
)

// Rules that hold events or rows back. Each has a place for a threshold and one for a period.
const (
	heldMatch  = "@name('R') select a.v as v from pattern [every a=A(v > %d) -> B(k = a.k) where timer:within(%d msec)]"
	heldFeeder = "insert into S select k, sum(v) as v from A(v > %d) group by k output last every %d msec; @name('R') "
)

var heldRules = []string{
	"@name('R') select k, sum(v) as n from A(v > %d)#time_batch(%d msec, 0L) group by k",
	"@name('R') select k, count(*) as n from A(v > %d)#time_batch(%d msec, 0L) group by k having count(*) > 1",
	"@name('R') select k, count(*) as n from A(v > %d)#time_batch(%d msec, 0L) group by k having count(*) < 3",
	"@name('R') select k, sum(v) as n from A(v > %d)#groupwin(k)#time_batch(%d msec) group by k",
	"@name('R') select sum(v) as n from A(v > %d)#time_length_batch(%d msec, 4) output every 3 events",
	"@name('R') select k, sum(v) as n from A(v > %d)#time_batch(%d msec) group by k output first every 1 sec",
	"create context K partition by k from A; @name('R') context K select sum(v) as n from A(v > %d)#time_batch(%d msec) output all every 2 sec",
	"@name('R') select k, sum(v) as n from A(v > %d) group by k output last every %d msec",
	heldMatch + " output last every 1 sec",
	heldMatch + "#time_batch(700 msec)",
	heldFeeder + "select k, sum(v) as n from S#time(3 sec) group by k",
	heldFeeder + "select k, sum(v) as n from S#time_batch(1 sec) group by k",
	heldFeeder + "select k, v from S output every 1 sec",
}

func TestWhatRulesHoldAtACutoverEqualsOneEngine(t *testing.T) {
	forEachSeed(t, 60, func(t *testing.T, random *rand.Rand) {
		rule := oneOf(random, heldRules...)
		draw := func(present bool) []diag.Source {
			text := "@name('Other') select v from C(v > 4);"
			if present {
				text += fmt.Sprintf(rule, random.IntN(2), oneOf(random, 900, 900, 4000))
			}
			return []diag.Source{{Name: "schemas.epl", Text: querygen.SparseSchemas}, {Name: "held.epl", Text: text}}
		}
		load := seeded.NewChanging(random, 40+random.IntN(100), 4)
		load.Queries = draw(true)
		h := &script{world: &world{random: random}, load: load, sites: load.Sites, from: event.NoMark, until: event.Forever}
		h.strategies = []string{"auto", "push", "pull", "home", "central"}
		h.world = newWorldWithCache(t, h.request(load.Queries, h.sites), 0)
		h.random = random
		h.faulty = true
		start := load.Start(h.sites)
		for i := range load.Changes {
			load.Changes[i].Queries = draw(random.IntN(3) > 0)
			h.change(&load.Changes[i], start)
		}
		for _, site := range load.Sites {
			h.sequence(site, load.Lines[site], func() bool { return random.IntN(4) == 0 })
		}
		load.Confine(load.Sites[len(load.Sites)-1], h.from, h.until)
		h.compare(load)
	})
}
