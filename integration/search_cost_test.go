//go:build integration && soak

package integration

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/format/eventjson"
	"insitu/topics/client"
	"insitu/topics/client/index"
	"insitu/topics/kafka"
)

const searchedRules = `create schema Payment (card string, shop string, amount int);
@name('Large') select card, shop, amount from Payment(amount >= 9000);
@name('Repeated') select card, count(*) as payments from Payment#time(1 sec) group by card having count(*) >= 3;`

// TestCostOfASearch makes a million detections of ten million events. It compares each search with reading them all,
// and measures how much of a machine with two cores the controller takes from the sites while it indexes them.
func TestCostOfASearch(t *testing.T) {
	const eventsAtEach, start, mostCost, mostCPU = 5_000_000, 1_420_063_200_000, 1.0 / 20, 0.03
	sites := []string{"north", "south"}
	r := newRig(t, "searched", "", sites, nil)
	for _, site := range sites {
		r.startSite(site)
	}
	r.apply(searchedRules, "--wait").finish(t, 0)
	var producing errgroup.Group
	for i, site := range sites {
		producing.Go(func() error { return producePayments(t.Context(), r.client, site, uint64(i), start, eventsAtEach) })
	}
	check(t, producing.Wait())
	eventually(t, "all detections", func() bool { return int64(r.status().Mark) >= start+eventsAtEach })

	// The controller starts only now, so that its time is that of indexing.
	began := time.Now()
	r.controller = r.insitu("control", "--listen", "127.0.0.1:0")
	control := r.client.Cluster("north")
	all, err := control.StableSpan(t.Context(), r.client.Names.Detections())
	check(t, err)
	eventually(t, "the index", func() bool {
		summaries, _ := control.Span(t.Context(), r.client.Names.Index(), 0) // there is none at first
		return summaries.End >= all.End/index.StretchOffsets
	})
	cpu := func(p *process) time.Duration {
		p.kill()
		return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	}
	indexing, detecting := cpu(r.controller), cpu(r.takeProcess("north"))+cpu(r.takeProcess("south"))
	share := indexing.Seconds() / (2 * time.Since(began).Seconds())
	t.Logf("the controller took %s of CPU time in %s, which is %.1f%% of two cores; the sites took %s", indexing, time.Since(began), 100*share, detecting)
	if share > mostCPU {
		t.Errorf("indexing may take %v of them", mostCPU)
	}

	var count int
	var id, card string
	allBytes, allTime := r.cost(func(d *client.Deployment) {
		count = 0
		check(t, d.Cluster("north").Read(t.Context(), all, func(record *kafka.Record) error {
			members, err := eventjson.Split(nil, record.Value) // as any search must
			count++
			if count == 300_000 {
				id = eventjson.IDOf(record.Value)
				card = string(members[3].Value[1 : len(members[3].Value)-1])
			}
			return err
		}))
	})
	t.Logf("reading all %d detections takes %d bytes and %s", count, allBytes, allTime)
	l := r.ledger()
	open := func(d *client.Deployment) []*index.Holder {
		holders, _, err := d.OpenHolders(t.Context(), l)
		check(t, err)
		return holders
	}
	search := func(q index.Query) func(*client.Deployment) int {
		q.Limit = 50
		return func(d *client.Deployment) int {
			page, err := index.Search(t.Context(), open(d), q)
			check(t, err)
			return len(page.Matches)
		}
	}
	where := func(field, value string) index.Query {
		return index.Query{Period: index.Always, Where: []index.Condition{{Field: field, Value: value}}}
	}
	for _, c := range []struct {
		name  string
		run   func(*client.Deployment) int
		finds bool
	}{
		{"an id", search(where("@id", id)), true},
		{"a card", search(where("card", card)), true},
		{"a value that none has", search(where("", "nobody")), false},
		{"a rule in a minute", search(index.Query{Rule: "Large", Period: index.Period{From: start + 1_000_000, To: start + 1_060_000}}), true},
		{"the newest", search(index.Query{Period: index.Always}), true},
		{"the rates", func(d *client.Deployment) int {
			rates, err := index.Count(t.Context(), open(d), index.Always)
			check(t, err)
			return len(rates.Rules)
		}, true},
	} {
		var found int
		bytes, took := r.cost(func(d *client.Deployment) { found = c.run(d) })
		t.Logf("%s: %d found, in 1/%.0f of the bytes (%d) and 1/%.0f of the time (%s)", c.name, found, float64(allBytes)/float64(bytes), bytes, float64(allTime)/float64(took), took)
		if found > 0 != c.finds || float64(bytes) > mostCost*float64(allBytes) {
			t.Errorf("%s finds the wrong number, or reads more than %v of all", c.name, mostCost)
		}
	}
}

// producePayments writes one each millisecond. One in ten is large, and a card has about five.
func producePayments(ctx context.Context, d *client.Deployment, site string, seed uint64, start, count int64) error {
	producer, err := d.NewProducer(ctx, site)
	if err != nil {
		return err
	}
	defer producer.Close()
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range count {
		const payment = `{"@type":"Payment","@time":%d,"card":"c%07d","shop":"s%d","amount":%d}`
		if err := producer.Write(ctx, fmt.Appendf(nil, payment, start+i, random.IntN(2_000_000), random.IntN(5000), random.IntN(10_000))); err != nil {
			return err
		}
	}
	return producer.WriteNow(ctx, fmt.Appendf(nil, `{"@time":%d}`, start+count+10_000))
}

// cost returns the bytes and the median time of some work, each time by a client that knows nothing yet.
func (r *rig) cost(work func(*client.Deployment)) (bytes int64, median time.Duration) {
	var times []time.Duration
	for range 5 {
		d := client.Open(r.client.Config, slog.New(slog.DiscardHandler), nil)
		began := time.Now()
		work(d)
		times = append(times, time.Since(began))
		bytes = d.Cluster(r.sites[0]).Bytes()
		d.Close()
	}
	slices.Sort(times)
	return bytes, times[len(times)/2]
}
