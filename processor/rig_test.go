package processor_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"insitu/adaptation"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/config"
	"insitu/processor"
	"insitu/processor/adapters/live"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka/embedded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a deployment on embedded brokers, whose site processes a test starts and ends.
type rig struct {
	t         *testing.T
	ctx       context.Context // turns a hang into a failure
	config    *config.Config
	plugins   *ir.Plugins // that rules are applied with, and that the sites lack
	client    *client.Deployment
	producers map[string]*client.Producer
}

func newRig(t *testing.T, shared bool, sites ...string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	c := config.Default()
	c.Name, c.Clock, c.Lateness, c.Control = "test", config.EventClock, 150*time.Millisecond, sites[0]
	c.CommitInterval, c.MarkInterval, c.SnapshotInterval, c.SessionTimeout = 10*time.Millisecond, 30*time.Millisecond, 400*time.Millisecond, 2*time.Second
	r := &rig{t: t, ctx: ctx, config: c, producers: map[string]*client.Producer{}}
	for i, site := range sites {
		if c.Sites[site] = c.Sites[sites[0]]; i == 0 || !shared {
			broker, err := embedded.StartInMemory(embedded.AnyPort)
			r.check(err)
			t.Cleanup(broker.Close)
			c.Sites[site] = config.Site{Brokers: broker.Addresses()}
		}
	}
	r.reopen(c)
	return r
}

// reopen gives the commands another configuration. The processes that run keep theirs.
func (r *rig) reopen(c *config.Config) {
	r.client = client.Open(c, slog.New(slog.DiscardHandler), nil)
	r.t.Cleanup(r.client.Close)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) apply(queries ...diag.Source) {
	r.t.Helper()
	controller := adaptation.NewController(r.client, adaptation.Options{})
	defer controller.Close()
	_, err := controller.Apply(r.ctx, adaptation.Rules{Queries: queries})
	r.check(err)
}

func (r *rig) produce(site string, lines ...string) {
	r.t.Helper()
	if r.producers[site] == nil {
		producer, err := r.client.NewProducer(r.ctx, site)
		r.check(err)
		r.t.Cleanup(producer.Close)
		r.producers[site] = producer
	}
	for _, line := range lines {
		r.check(r.producers[site].Write(r.ctx, []byte(line)))
	}
	r.check(r.producers[site].Flush(r.ctx))
}

// detections waits for the mark, and returns all that have been delivered, in stamp order.
func (r *rig) detections(until int64) (lines []string) {
	r.t.Helper()
	var all []client.Detection
	r.check(r.client.Tail(r.ctx, r.config.Control, client.Tail{
		FromStart: true,
		Awaited:   until,
		Detected:  func(more []client.Detection) error { all = append(all, more...); return nil },
		Complete:  func(mark, _ int64) (bool, error) { return mark >= until, nil },
	}))
	slices.SortFunc(all, func(a, b client.Detection) int { return bytes.Compare(a.Stamp, b.Stamp) })
	for _, detection := range all {
		lines = append(lines, string(detection.JSON))
	}
	return lines
}

// A process is a site process, whose connections a test can cut or freeze.
type process struct {
	*processor.Site
	rig  *rig
	stop func()                 // as SIGTERM does
	last chan []wire.TaskStatus // its tasks when it was told to stop

	mu      sync.Mutex
	conns   []net.Conn
	blocked func(address string) bool
	thawAt  time.Time
}

// start runs a site that cannot reach the blocked brokers.
func (r *rig) start(site string, blocked ...string) *process {
	r.t.Helper()
	p := &process{rig: r, last: make(chan []wire.TaskStatus, 1), blocked: func(address string) bool { return slices.Contains(blocked, address) }}
	d := client.Open(r.config, slog.New(slog.NewTextHandler(r.t.Output(), nil)).With("site", site), p.dial)
	adapters, err := live.New(d, site, nil, nil)
	r.check(err)
	p.Site, err = processor.New(d, site, processor.Options{Adapters: adapters.Status})
	r.check(err)
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan error)
	go func() { done <- p.Run(ctx) }()
	go func() { done <- adapters.Run(ctx) }()
	context.AfterFunc(ctx, func() { p.last <- p.Status().Tasks })
	p.stop = sync.OnceFunc(func() {
		cancel()
		if last := <-p.last; errors.Is(r.ctx.Err(), context.DeadlineExceeded) {
			r.t.Logf("when the test gave up, the tasks of a process of %s were %+v", site, last)
		}
		if err := errors.Join(<-done, <-done); err != nil {
			r.t.Errorf("site %s: %v", site, err)
		}
		d.Close()
	})
	r.t.Cleanup(p.stop)
	return p
}

func (p *process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.blocked(address) {
		return nil, errors.New("cut by the test")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	p.conns = append(p.conns, conn)
	return &freezable{conn, p}, nil
}

// cut breaks every connection, losing the replies on their way. With forGood, no new one succeeds.
func (p *process) cut(forGood bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns, p.blocked = nil, func(string) bool { return forGood }
}

// freeze holds up all requests until the group has dropped the process, which then goes on as a zombie.
func (p *process) freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.thawAt = time.Now().Add(p.rig.config.SessionTimeout * 3 / 2)
}

type freezable struct {
	net.Conn
	of *process
}

func (c *freezable) Write(b []byte) (int, error) {
	c.of.mu.Lock()
	thawAt := c.of.thawAt
	c.of.mu.Unlock()
	time.Sleep(time.Until(thawAt))
	return c.Conn.Write(b)
}

// await returns the task's status once it satisfies the condition.
func (p *process) await(task string, holds func(wire.TaskStatus) bool) wire.TaskStatus {
	p.rig.t.Helper()
	for ; p.rig.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		for _, status := range p.Status().Tasks {
			if status.Name == task && holds(status) {
				return status
			}
		}
	}
	p.rig.t.Fatalf("gave up waiting for %s: %+v", task, p.Status().Tasks)
	return wire.TaskStatus{}
}
