// Package simulate runs a whole deployment over event files, in one process,
// and writes what one engine would write.
package simulate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/config"
	"insitu/internal/connector"
	"insitu/internal/deployment"
	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/kafka/embedded"
	"insitu/internal/plan"
	"insitu/internal/runner"
	"insitu/internal/wire"
	"insitu/optimizer"
	"insitu/processor"
)

// Options are the settings of a simulation. Only Queries and Output are required.
type Options struct {
	// Request.Sites may name sites that have no input. Those of the inputs are added.
	optimizer.Request
	// Input.Reject also gets, at the end, the records that the sites have rejected.
	// Input.Progress covers the whole simulation.
	Input  connector.Options
	Output io.Writer // gets the detections as JSON Lines
	// Warn gets the first fault of each statement, from any goroutine.
	Warn func(message string)
	Log  *slog.Logger // of the sites

	Until      *int64 // runs the clock on to this time after the last line
	StateLimit int
	// Brokers are a cluster for all sites to share. Without them, each site gets an embedded broker.
	Brokers []string
}

// patience bounds setting up, and cleaning up, on brokers that may be away.
const patience = 30 * time.Second

type simulation struct {
	Options
	plan   *plan.Plan
	client *deployment.Deployment // whose bytes are not between sites
	sites  []*site

	start int64 // of the input
	// end is the time at which the input ends, or event.NoMark until that is known.
	// The last mark is one later, so that it covers the events at the end.
	end     atomic.Int64
	changed chan struct{}

	mu     sync.Mutex
	report Report
}

type site struct {
	name string
	*processor.Site
	deployment *deployment.Deployment
	producer   *deployment.Producer
	places     []place // by offset in the input topic
}

// Run feeds the inputs to their sites, and returns when every task has finished them.
func Run(ctx context.Context, inputs []connector.Input, options Options) (*Report, error) {
	s := newSimulation(inputs, options)
	// A mistake in the rules or the network should not be found only after the files were read.
	if _, err := optimizer.Plan(s.Request); err != nil {
		return nil, err
	}
	lines, err := s.open(ctx, inputs)
	if err != nil {
		return nil, err
	}
	defer lines.Close()
	if err := s.makePlan(lines); err != nil {
		return nil, err
	}
	stop, err := s.startBrokers(small(inputs))
	defer stop()
	if err != nil {
		return nil, err
	}
	defer s.disconnect()
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	if err := s.run(ctx, lines); err != nil {
		return nil, err
	}
	return &s.report, nil
}

func newSimulation(inputs []connector.Input, options Options) *simulation {
	options.Sites = slices.Clone(options.Sites)
	for _, input := range inputs {
		options.Sites = append(options.Sites, input.Site)
	}
	s := &simulation{Options: options, changed: make(chan struct{}, 1)}
	s.end.Store(event.NoMark)
	s.report = Report{Links: []wire.Link{}, Faults: map[string]int64{}}
	if s.Log == nil {
		s.Log = slog.New(slog.DiscardHandler)
	}
	if s.Input.Reject == nil {
		s.Input.Reject = func(string, int, error) {}
	}
	return s
}

// makePlan plans for a run through all the lines, and measures on the first of them.
func (s *simulation) makePlan(lines *lines) (err error) {
	s.Sample, s.Replayed = lines.Peek, max(1, lines.Known())
	if s.plan, err = optimizer.Plan(s.Request); err != nil {
		return err
	}
	s.report.Versions = []Version{{Version: s.plan.Version, Statements: s.plan.Summary().Statements}}
	return nil
}

func (s *simulation) startBrokers(inMemory bool) (stop func(), err error) {
	c := config.Default()
	c.Name, c.Control, c.Clock, c.Lateness = "simulate-"+strings.ToLower(rand.Text()[:10]), s.plan.Control, config.EventClock, 0
	c.StateLimit = cmp.Or(s.StateLimit, c.StateLimit)
	start := embedded.Start
	if inMemory {
		start = embedded.StartInMemory
	}
	var clusters []*embedded.Cluster
	stop = func() {
		for _, cluster := range clusters {
			cluster.Close()
		}
	}
	for _, site := range s.plan.Sites {
		brokers := s.Brokers
		if len(brokers) == 0 {
			cluster, err := start(embedded.AnyPort)
			if err != nil {
				return stop, err
			}
			clusters, brokers = append(clusters, cluster), cluster.Addresses()
		}
		c.Sites[site.Name] = config.Site{Brokers: brokers}
	}
	s.client = deployment.Open(c, s.Log, nil)
	return stop, nil
}

// connect creates all topics first, so that no site spends bytes on waiting for another's.
func (s *simulation) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := s.client.SubmitPlan(ctx, s.plan); err != nil {
		return err
	}
	options := processor.Options{Plugins: s.Plugins, Faulted: s.fault, Changed: s.wake, IsLast: s.isLast}
	for _, planned := range s.plan.Sites {
		site := &site{name: planned.Name, deployment: deployment.Open(s.client.Config, s.Log.With("site", planned.Name), nil)}
		s.sites = append(s.sites, site)
		if site.Site, err = processor.New(site.deployment, site.name, options); err != nil {
			return err
		}
		if site.producer, err = s.client.NewProducer(ctx, site.name); err != nil {
			return err
		}
		if err := s.client.CreateVersion(ctx, site.name, s.plan); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) disconnect() {
	for _, site := range s.sites {
		if site.deployment.Close(); site.producer != nil {
			site.producer.Close()
		}
	}
	if home := s.client.Cluster(s.plan.Control); len(s.Brokers) > 0 && home.Bytes() > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := home.Delete(ctx, s.client.Names.Prefix()); err != nil {
			s.Log.Warn("cannot delete the simulation's topics and groups", "prefix", s.client.Names.Prefix(), "cause", err)
		}
	}
	s.client.Close()
}

var errFinished = errors.New("the simulation has finished")

func (s *simulation) run(ctx context.Context, lines *lines) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, site := range s.sites {
		group.Go(func() error { return site.Run(ctx) })
	}
	group.Go(func() error {
		if err := s.play(ctx, lines); err != nil {
			return err
		}
		s.count()
		return cmp.Or(s.reject(ctx), errFinished)
	})
	if err := group.Wait(); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

func (s *simulation) play(ctx context.Context, lines *lines) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.produce(ctx, lines) })
	group.Go(func() error { return s.print(ctx) })
	group.Go(func() error { return s.watch(ctx, lines) })
	return group.Wait()
}

func (s *simulation) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *simulation) isLast(mark int64) bool {
	end := s.end.Load()
	return end != event.NoMark && mark > end
}

// watch returns when every task has committed the last mark, or one has stopped.
func (s *simulation) watch(ctx context.Context, lines *lines) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.changed:
		}
		unfinished, handled := 0, int64(0)
		for _, site := range s.sites {
			unfinished += 1 + len(s.plan.Tasks(site.name))
			for _, task := range site.Status().Tasks {
				if task.State == wire.Stopped {
					return fmt.Errorf("%s/%s: %s", site.name, task.Name, task.Waiting)
				}
				if s.isLast(task.Mark) {
					unfinished--
				}
				if task.Name == string(plan.Source) {
					handled += task.Counts.Events + task.Counts.Skipped + task.Counts.Rejected
				}
			}
		}
		if lines.handled.Store(handled); unfinished == 0 {
			return nil
		}
		lines.showProgress()
	}
}

func (s *simulation) fault(f engine.Fault, unwritten bool) {
	if s.isLast(f.Cause.Time) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if unwritten {
		s.report.Unwritten++
	}
	if s.report.Faults[f.Statement.Name]++; s.report.Faults[f.Statement.Name] == 1 && s.Warn != nil {
		s.Warn(runner.FaultMessage(f))
	}
}
