//go:build integration

package integration

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/config"
)

// shopRules has a rule of each strategy, and of each kind of state.
const shopRules = `create schema Ordered (customer int, id long, amount int);
create schema Paid (id long);
create schema Reset (customer int);
create variable int bar = 990;
create table Spent (customer int primary key, total sum(int));

@name('Large') select id, amount from Ordered(amount > 980);
@name('Busy') select @site as site, count(*) as n from Ordered#time_batch(10 sec, 0L) group by @site;
@name('Unpaid') @coordinator('HERE') select o.id as id from pattern [every o=Ordered -> (timer:interval(WAIT sec) and not Paid(id = o.id))];
@name('Takeover') @strategy('PULL') @coordinator('HERE') select r.customer as customer, o.id as id
from pattern [every r=Reset -> o=Ordered(customer = r.customer) where timer:within(20 sec)];
@name('Spree') @strategy('MONITOR') @coordinator('HERE') select customer, count(*) as n from Ordered#time(30 sec) group by customer having count(*) > LIMIT;
into table Spent select sum(amount) as total from Ordered group by customer;
@name('Total') select customer, Spent[customer].total as total from Reset;
on Reset set bar = 970 + customer % 30;
@name('Over') select id from Ordered(amount > bar);
`

// shop fills in the rules.
func shop(coordinator string, pushed bool, wait, limit int) string {
	pull, monitor := "pull", "monitor"
	if pushed {
		pull, monitor = "push", "push"
	}
	return strings.NewReplacer("HERE", coordinator, "PULL", pull, "MONITOR", monitor, "WAIT", fmt.Sprint(wait), "LIMIT", fmt.Sprint(limit)).Replace(shopRules)
}

func (r *rig) randomShop(random *rand.Rand) (rules string, flags []string) {
	return shop(r.sites[random.IntN(len(r.sites))], random.IntN(3) == 0, 2+random.IntN(2), 8+random.IntN(2)), []string{"--shards", fmt.Sprint(1 + random.IntN(2))}
}

// In each tick, traffic goes on by a stride of event time. On the wall clock it waits until that stride is over.
const tick, stride = 50 * time.Millisecond, 500

// Traffic is a load that goes on at every site through any fault, and is kept in files too.
type traffic struct {
	files []string // as SITE=PATH
	mark  atomic.Int64
	eased atomic.Bool // while the deployment is slow to catch up, so that a busy machine is not swamped
	// stop returns once all sites have all their events, and a clock line at mark.
	stop    func()
	writers map[string]context.CancelFunc
}

func (r *rig) startTraffic(seed uint64) *traffic {
	r.t.Helper()
	load := &traffic{writers: map[string]context.CancelFunc{}}
	load.mark.Store(1_700_000_000_000)
	isLive := r.client.Config.Clock == config.WallClock
	if isLive {
		load.mark.Store(time.Now().UnixMilli() / stride * stride)
	}
	var writing errgroup.Group
	queues := make([]chan string, len(r.sites))
	for i, site := range r.sites {
		path := filepath.Join(r.dir, site+".jsonl")
		load.files, queues[i] = append(load.files, site+"="+path), make(chan string, 1<<20) // longer than any outage
		ctx, cancel := context.WithCancel(r.t.Context())
		load.writers[site] = cancel
		writing.Go(func() error { return r.write(ctx, site, path, queues[i]) })
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	writing.Go(func() error {
		for random := rand.New(rand.NewPCG(seed, 0)); ctx.Err() == nil; time.Sleep(tick) {
			switch {
			case isLive && load.mark.Load()+stride > time.Now().UnixMilli():
			case isLive && time.Now().Unix()%30 >= 20: // a lull, in which marks have to be asked for
				load.pass(queues)
			case isLive || !load.eased.Load() || random.IntN(10) == 0:
				load.step(random, queues)
			}
		}
		for _, queue := range queues {
			close(queue)
		}
		return nil
	})
	load.stop = func() { cancel(); check(r.t, writing.Wait()) }
	return load
}

// abandon has a site's events go to its file only.
func (load *traffic) abandon(site string) { load.writers[site]() }

func (load *traffic) step(random *rand.Rand, queues []chan string) {
	const orderEvery, customers = 20, 250
	send := func(time int64, name, format string, args ...any) {
		queues[random.IntN(len(queues))] <- fmt.Sprintf(`{"@type":%q,"@time":%d,%s}`, name, time, fmt.Sprintf(format, args...))
	}
	from := load.mark.Load()
	for time := from; time < from+stride; time += orderEvery {
		send(time, "Ordered", `"customer":%d,"id":%d,"amount":%d`, random.IntN(customers)+customers*random.IntN(2)*random.IntN(2), time, random.IntN(1000))
		if random.IntN(50) > 0 {
			send(time, "Paid", `"id":%d`, time-1000)
		}
		if random.IntN(60) == 0 {
			send(time, "Reset", `"customer":%d`, random.IntN(customers))
		}
	}
	load.pass(queues)
}

// pass ends a stride with a clock line at each site.
func (load *traffic) pass(queues []chan string) {
	end := load.mark.Load() + stride
	for _, queue := range queues {
		queue <- fmt.Sprintf(`{"@time":%d}`, end)
	}
	load.mark.Store(end)
}

func (r *rig) write(ctx context.Context, site, path string, lines <-chan string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	kept := bufio.NewWriter(file)
	producer, err := r.client.NewProducer(ctx, site)
	if err != nil {
		return err
	}
	defer producer.Close()
	for line := range lines {
		fmt.Fprintln(kept, line)
		if ctx.Err() != nil {
			continue
		}
		if err := producer.Write(ctx, []byte(line)); err != nil && ctx.Err() == nil {
			return err
		}
	}
	if err := kept.Flush(); err != nil || ctx.Err() != nil {
		return err
	}
	return producer.Flush(ctx)
}

// catchUp returns once the detections have passed the traffic as it is now.
func (r *rig) catchUp(load *traffic) {
	r.t.Helper()
	defer load.eased.Store(false)
	defer time.AfterFunc(10*time.Second, func() { load.eased.Store(true) }).Stop()
	r.detections(load.mark.Load(), false)
}

// finish ends the traffic, and compares all detections with one engine's.
func (r *rig) finish(load *traffic) {
	r.t.Helper()
	load.stop()
	compare(r.t, r.detections(load.mark.Load(), true), r.expected(load.files))
}
