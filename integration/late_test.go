//go:build integration

package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/testkit/seeded"
)

var (
	lateFor    = flag.Duration("late-for", 20*time.Second, "for how long TestLateEventsSettle sends events")
	lateOutage = flag.Duration("late-outage", 0, "for how long it takes the broker away, a quarter of the way in")
	lateChange = flag.Bool("late-change", true, "whether it changes a rule and the shards, a third of the way in")
	lateKinds  = flag.String("late-kinds", "pause,slow,stragglers,backlog", "which kinds of lateness it has")
)

const tardyRules = `create schema Ordered (id int, user string, amount int);
create schema Paid (id int, user string, amount int);
create table Spent (user string primary key, total sum(int));
into table Spent select user, sum(amount) as total from Paid group by user;
@name('Busy') select user, count(*) as n from Ordered#time(5 sec) group by user having count(*) > 3;
@name('Abroad') select o.id as id from pattern [every o=Ordered -> Paid(id = o.id, @site != o.@site) where timer:within(3 sec)];
@name('Unpaid') select o.id as id from pattern [every o=Ordered -> (timer:interval(3 sec) and not Paid(id = o.id))];
@name('Large') select id from Ordered(amount > 90);
@name('Regular') select id, Spent[user].total as total from Ordered(amount > 70);`

// A parcel is an event, and the wall time at which one of a site's producers sends it.
type parcel struct {
	site      string
	producer  int
	time, due int64
	line      string
}

// lateParcels returns orders and payments from a time on, and a backlog. No two have one time, so their order is not left to chance.
func lateParcels(sites []string, start int64, length time.Duration, kinds string) (parcels []parcel) {
	random := rand.New(rand.NewPCG(1, 2))
	add := func(kind string, time int64, fields string) {
		p := parcel{site: sites[random.IntN(len(sites))], producer: random.IntN(3), time: time, due: time}
		p.line = fmt.Sprintf(`{"@type":%q,"@time":%d,%s}`, kind, time, fields)
		switch first := p.site == sites[0]; {
		case time < start:
			p.due = start + length.Milliseconds()/2
		case strings.Contains(kinds, "pause") && first && p.producer == 0 && time > start+3000:
			p.due = max(time, start+13_000)
		case strings.Contains(kinds, "slow") && !first && p.producer == 0:
			p.due += 5000
		case strings.Contains(kinds, "stragglers") && random.IntN(50) == 0 && time+25_000 < start+length.Milliseconds()+10_000:
			p.due += 25_000
		}
		parcels = append(parcels, p)
	}
	trade := func(from, until int64) {
		for time := from; time < until; time += 40 {
			fields := fmt.Sprintf(`"id":%d,"user":"u%d","amount":%d`, len(parcels), random.IntN(40), random.IntN(100))
			if add("Ordered", time, fields); random.IntN(10) > 0 {
				add("Paid", time+1+40*random.Int64N(50)+2*(time/40%19), fields)
			}
		}
	}
	if trade(start, start+length.Milliseconds()); strings.Contains(kinds, "backlog") {
		trade(start-time.Hour.Milliseconds(), start-time.Hour.Milliseconds()+15_000)
	}
	if strings.Contains(kinds, "day") {
		trade(start-23*time.Hour.Milliseconds(), start-time.Minute.Milliseconds())
	}
	taken := map[int64]bool{}
	parcels = slices.DeleteFunc(parcels, func(p parcel) bool { was := taken[p.time]; taken[p.time] = true; return was })
	slices.SortStableFunc(parcels, func(a, b parcel) int { return int(a.due - b.due) })
	return parcels
}

func (r *rig) sendWhenDue(parcels []parcel) {
	producers := map[string]*kgo.Client{}
	for _, p := range parcels {
		name := fmt.Sprint(p.site, p.producer)
		if producers[name] == nil {
			client, err := kgo.NewClient(kgo.SeedBrokers(r.client.Config.Sites[p.site].Brokers...), kgo.UnknownTopicRetries(-1))
			check(r.t, err)
			defer client.Close()
			producers[name] = client
		}
		time.Sleep(time.Until(time.UnixMilli(p.due)))
		producers[name].Produce(r.t.Context(), &kgo.Record{Topic: r.client.Names.Input(p.site), Value: []byte(p.line)}, func(_ *kgo.Record, err error) {
			if err != nil {
				r.t.Errorf("a producer has given up: %v", err)
			}
		})
	}
	for client := range maps.Values(producers) {
		check(r.t, client.Flush(r.context()))
	}
}

func TestLateEventsSettle(t *testing.T) {
	sites, brokers := []string{"north", "south"}, []string{shared}
	var own cluster
	if *lateOutage > 0 {
		own = startClusters(t, shape{brokers: 1})[0]
		brokers = own.addresses("")
	}
	r := newRigOf(t, "tardy", "", sites, func(string, string) []string { return brokers })
	r.startAll(tardyRules)
	start := time.Now().Add(time.Second).UnixMilli()
	parcels := lateParcels(sites, start, *lateFor, *lateKinds)
	if own != nil {
		time.AfterFunc(*lateFor/4, func() { time.AfterFunc(*lateOutage, r.killBroker(own[0])) })
	}
	changed := make(chan struct{})
	time.AfterFunc(*lateFor/3, func() {
		defer close(changed)
		if *lateChange {
			r.apply(strings.Replace(tardyRules, "count(*) > 3", "count(*) > 4", 1), "--shards", "2", "--wait").finish(t, 0)
		}
	})
	r.sendWhenDue(parcels)
	sent := time.Now()
	<-changed

	r.expectSettled(parcels, start, start+lateFor.Milliseconds()+3000, sent)
}

// expectSettled compares the detections that stand with one engine's.
func (r *rig) expectSettled(parcels []parcel, start, end int64, sent time.Time) {
	t := r.t
	settled := r.insitu("tail", "--settled", "--until", fmt.Sprint(end)).finish(t, 0)
	t.Logf("%d events had settled %.1f s after the last was sent", len(parcels), time.Since(sent).Seconds())
	records := r.detections(end, true)
	r.logCorrections(records, start)
	standing, err := seeded.Settled(records)
	check(t, err)

	files := []string{}
	for _, site := range r.sites {
		text := linesOf(parcels, site)
		files = append(files, site+"="+writeFile(t, r.dir, site+".jsonl", fmt.Sprintf("%s{\"@time\":%d}\n", text, end)))
	}
	want, err := seeded.Settled(r.expected(files))
	check(t, err)
	compare(t, slices.DeleteFunc(standing, func(line string) bool { return timeOf(t, line) > end }), want)
	printed, err := seeded.Settled(sortedLines(settled))
	check(t, err)
	compare(t, printed, want)
	r.insitu("status", "--check").finish(t, 0)
	for _, site := range r.status().Sites {
		if site.DeadLetters > 0 {
			t.Errorf("site %s has %d dead letters", site.Name, site.DeadLetters)
		}
	}
}

func linesOf(parcels []parcel, site string) string {
	var text strings.Builder
	for _, p := range parcels {
		if p.site == site {
			text.WriteString(p.line + "\n")
		}
	}
	return text.String()
}

func (r *rig) logCorrections(records []string, start int64) {
	var times []int64
	for _, record := range records {
		if seeded.IsCorrection(record) {
			times = append(times, timeOf(r.t, record))
		}
	}
	if times == nil {
		r.t.Logf("no correction, in %d versions", len(r.ledger().Versions))
		return
	}
	r.t.Logf("%d corrections, the last for second %d, in %d versions", len(times), (slices.Max(times)-start)/1000, len(r.ledger().Versions))
}
