//go:build integration && soak

package integration

import (
	"fmt"
	"io"
	"os/exec"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/format/eventjson"
	"insitu/topics/client/index"
)

const explainedRules = `create schema Payment (card string, shop string, amount int);
create table Watched (shop string primary key);
create table Largest (shop string primary key, amount maxever(int));
into table Largest select maxever(amount) as amount from Payment(amount >= 9990) group by shop;
@name('Filter') select card, shop, amount from Payment(amount >= 9000);
@name('Window') select card, count(*) as payments from Payment#time(1 min) group by card having count(*) >= 4;
@name('Sequence') select a.card as card from pattern [every a=Payment(amount < 100) -> Payment(card = a.card, amount > 9000) where timer:within(1 min)];
@name('Lookup') select card, shop from Payment(amount < 100) where Watched[shop].shop is not null;
@name('Lasting') select card, shop from Payment(amount = 9989) where Largest[shop].amount > amount;`

// TestCostOfAnExplanation makes a million detections of ten million events, and compares `why` with a `replay` of them all.
func TestCostOfAnExplanation(t *testing.T) {
	const eventsAtEach, start, mostCost = 5_000_000, 1_420_063_200_000, 1.0 / 20
	sites := []string{"north", "south"}
	r := newRig(t, "explained", "", sites, nil)
	r.startAll(explainedRules)
	r.insitu("load", "--into", "Watched", writeFile(t, r.dir, "watched.csv", "shop\ns1\ns2\n")).finish(t, 0)
	var producing errgroup.Group
	for i, site := range sites {
		producing.Go(func() error { return producePayments(t.Context(), r.client, site, uint64(i), start, eventsAtEach) })
	}
	check(t, producing.Wait())
	for int64(r.status().Mark) < start+eventsAtEach {
		time.Sleep(time.Second)
	}
	check(t, r.client.ExtendIndex(t.Context(), "north"))
	holders, _, err := r.client.OpenHolders(t.Context(), r.ledger())
	check(t, err)

	allTime, allCPU := r.timed("replay", "--from", "0", "--to", fmt.Sprint(start+eventsAtEach))
	t.Logf("a replay of all events takes %s, and %s of CPU time", allTime, allCPU)
	for _, rule := range []string{"Filter", "Window", "Sequence", "Lookup", "Lasting"} {
		page, err := index.Search(t.Context(), holders, index.Query{Rule: rule, Period: index.Period{From: start, To: start + eventsAtEach*3/4}, Limit: 1})
		check(t, err)
		took, cpu := r.timed("why", "--id", eventjson.IDOf(page.Matches[0].Value))
		t.Logf("%s: 1/%.1f of the time (%s), and 1/%.1f of the CPU time", rule, float64(allTime)/float64(took), took, float64(allCPU)/float64(cpu))
		if rule != "Lasting" && float64(cpu) > mostCost*float64(allCPU) {
			t.Errorf("%s may take %v of it", rule, mostCost)
		}
	}
}

// timed returns the median wall time and CPU time of a command.
func (r *rig) timed(args ...string) (wall, cpu time.Duration) {
	var walls, cpus []time.Duration
	for range 3 {
		cmd := exec.CommandContext(r.t.Context(), binary, append(args, "-c", r.configs[""])...)
		cmd.Stdout, cmd.Stderr = io.Discard, r.t.Output()
		began := time.Now()
		check(r.t, cmd.Run())
		walls = append(walls, time.Since(began))
		cpus = append(cpus, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}
	slices.Sort(walls)
	slices.Sort(cpus)
	return walls[1], cpus[1]
}
