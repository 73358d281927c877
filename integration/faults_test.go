//go:build integration

package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"insitu/schemas/ledger"
)

var (
	faultCount = flag.Int("faults", len(faults), "how many faults to bring; the first are one of each kind")
	faultSeed  = flag.Uint64("seed", 1, "of the faults and the traffic")
)

// A fault strikes a site, and returns what mends it.
type fault func(r *rig, site string, random *rand.Rand) (mend func())

var faults = map[string]fault{
	"SIGKILL": func(r *rig, site string, _ *rand.Rand) func() {
		r.takeProcess(site).kill()
		return func() { r.startSite(site) }
	},
	"SIGTERM beside a new process": func(r *rig, site string, _ *rand.Rand) func() {
		r.startSite(site)
		return func() { r.takeProcess(site).terminate(r.t) }
	},
	"SIGSTOP until the group drops the member": func(r *rig, site string, _ *rand.Rand) func() {
		zombie := r.takeProcess(site)
		check(r.t, zombie.cmd.Process.Signal(syscall.SIGSTOP))
		r.startSite(site)
		return func() {
			// Only the new process can have moved the mark, so it has fenced the old.
			stopped := r.sequenced(site)
			eventually(r.t, "the new process to take over", func() bool { return r.sequenced(site) > stopped })
			check(r.t, zombie.cmd.Process.Signal(syscall.SIGCONT))
			time.Sleep(2 * time.Second)
			zombie.terminate(r.t)
		}
	},
	"a broker killed and restarted": func(r *rig, site string, _ *rand.Rand) func() {
		if len(r.clusters[site]) > 1 {
			site = r.sites[0]
		}
		return r.killBroker(r.clusters[site][0])
	},
	"a leader lost among three brokers": func(r *rig, _ string, _ *rand.Rand) func() {
		site := r.sites[len(r.sites)-1]
		var leader int32
		eventually(r.t, "all replicas to be in sync", func() (synced bool) {
			topics, err := r.admin(site).ListTopicsWithInternal(r.context())
			synced, leader = err == nil, topics[r.client.Names.Log(site)].Partitions[0].Leader
			topics.EachPartition(func(p kadm.PartitionDetail) { synced = synced && len(p.ISR) == len(p.Replicas) })
			return synced && leader > 0
		})
		restart, stopped := r.killBroker(r.clusters[site][leader-1]), r.sequenced(site)
		return func() {
			eventually(r.t, "the site to go on with two brokers", func() bool { return r.sequenced(site) > stopped })
			restart()
		}
	},
	"links severed": func(r *rig, site string, _ *rand.Rand) func() { return r.setLinks(site, severed) },
	"links silent":  func(r *rig, site string, _ *rand.Rand) func() { return r.setLinks(site, silent) },
	"links slowed":  func(r *rig, site string, _ *rand.Rand) func() { return r.setLinks(site, slow) },
	"the controller killed": func(r *rig, _ string, _ *rand.Rand) func() {
		r.controller.kill()
		return r.startController
	},
	"a state topic compacted": compactState,
}

func (r *rig) killBroker(b *broker) (restart func()) {
	check(r.t, b.kill())
	return func() { check(r.t, b.start()) }
}

// setLinks changes every link from and to a site.
func (r *rig) setLinks(site string, c condition) (heal func()) {
	set := func(c condition) {
		for to, brokers := range r.clusters {
			for _, b := range brokers {
				for from, link := range b.links {
					if from == site || to == site {
						link.set(c)
					}
				}
			}
		}
	}
	set(c)
	return func() { set(healthy) }
}

// compactState has the cleaner go through the sequencer's state and the live version's, and the tasks recover from what is left.
func compactState(r *rig, site string, _ *rand.Rand) func() {
	setting := func(name, value string) kadm.AlterConfig { return kadm.AlterConfig{Name: name, Value: &value} }
	topics := []string{r.client.Names.State(site, 0), r.client.Names.State(site, r.ledger().Live().Version)}
	_, err := r.admin(site).AlterTopicConfigs(r.context(), []kadm.AlterConfig{
		setting("cleanup.policy", "compact,delete"), setting("segment.ms", "1000"), setting("min.cleanable.dirty.ratio", "0.01"),
	}, topics...)
	check(r.t, err)
	return func() {
		eventually(r.t, "the cleaner to have dropped a record", func() bool { return r.compacted(site, topics[0]) })
		r.takeProcess(site).kill()
		r.startSite(site)
		_, err := r.admin(site).AlterTopicConfigs(r.context(), []kadm.AlterConfig{setting("cleanup.policy", "delete"), setting("segment.ms", "3600000")}, topics[0])
		check(r.t, err)
	}
}

// homedRules have homes through all the changes of the shop's rules. Only the first could be rebuilt from the logs.
const homedRules = `
@name('Climb') @strategy('home') select b.id as id
from pattern [every a=Ordered(amount < 200) -> b=Ordered(customer = a.customer, amount > 800) where timer:within(20 sec)];
@name('Often') @strategy('home') select customer, count(*) as n from Ordered#time(10 sec) group by customer having count(*) > 3
output first every 15 sec;
create table Visits (customer int primary key, n count(*));
into table Visits select count(*) as n from Ordered group by customer;
@name('Regular') @strategy('home') select customer, Visits[customer].n as n from Reset;
@name('Best') @strategy('combine') select customer, sum(amount) as total from Ordered#time(10 sec) group by customer
output snapshot every 5 sec order by total desc limit 3;
`

// TestFaultsChangeNoDetection is also the soak, with more faults.
func TestFaultsChangeNoDetection(t *testing.T) {
	var shapes []shape
	for i, site := range threeSites {
		shapes = append(shapes, shape{1 + i/2*2, slices.DeleteFunc(slices.Clone(threeSites), func(other string) bool { return other == site })})
	}
	clusters := map[string]cluster{}
	for i, c := range startClusters(t, shapes...) {
		clusters[threeSites[i]] = c
	}
	// A producer's retries after an outage must not be late, so no partition counts as idle.
	r := newRig(t, "faults", "clock: wall\nidle_timeout: never\ncommit_interval: 200ms\nmark_interval: 400ms\nsnapshot_interval: 5s", threeSites, clusters)
	r.startAll(shop("east", false, 2, 8) + homedRules)
	load, random, kinds := r.startTraffic(*faultSeed), rand.New(rand.NewPCG(*faultSeed, 1)), slices.Sorted(maps.Keys(faults))
	r.catchUp(load)
	brought := map[string]int{}
	for i := range *faultCount {
		kind, site := kinds[i%len(kinds)], r.sites[random.IntN(len(r.sites))]
		if i >= len(kinds) {
			kind = kinds[random.IntN(len(kinds))]
		}
		if i%3 == 1 { // so that the fault meets a cutover
			rules, flags := r.randomShop(random)
			if random.IntN(2) == 0 {
				rules = strings.Replace(rules, "@name('Over')", "@name('Over') @strategy('replicate')", 1)
			}
			// The last change may still be starting, and this one is meant to take its place.
			flags = append(flags, "--base", fmt.Sprint(len(r.ledger().Versions)))
			r.apply(rules+homedRules, flags...).finish(t, 0)
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		}
		t.Logf("fault %d, at %s: %s", i+1, site, kind)
		mend := faults[kind](r, site, random)
		time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
		mend()
		// Now and then the next fault meets the recovery from this one.
		if brought[kind]++; random.IntN(4) > 0 {
			r.catchUp(load)
		}
	}
	cutovers := -1
	for _, v := range r.awaitLedger("the last verdict", func(l *ledger.Ledger) bool { return l.Pending() == nil }).Versions {
		if v.Committed() {
			cutovers++
		}
	}
	if t.Logf("%d faults and %d cutovers: %v", *faultCount, cutovers, brought); cutovers == 0 {
		t.Error("no cutover took place")
	}
	r.finish(load)
}
