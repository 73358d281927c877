// Package simulate runs a whole deployment over event files, in one process,
// and writes what one engine would write.
package simulate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/adaptation"
	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/internal/engine"
	"insitu/internal/format/eventfile"
	"insitu/internal/run"
	"insitu/internal/run/load"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/processor"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka/embedded"
)

// Options are the settings of a simulation. Only Queries and Output are required.
type Options struct {
	// Request.Sites may name sites that have no input. Those of the inputs are added.
	planning.Request
	// Input.Reject also gets, at the end, the records that the sites have rejected.
	// Input.Progress covers the whole simulation.
	Input  eventfile.Options
	Output io.Writer // gets the detections as JSON Lines
	// Warn gets the first fault of each statement, from any goroutine.
	Warn func(message string)
	Log  *slog.Logger // of the sites

	// Policy is Request.Residency as a configuration has it, with the places of its keys.
	Policy []config.Residency

	// Loads give stores their rows before the first line.
	Loads []*load.Load

	Until      *int64 // runs the clock on to this time after the last line
	StateLimit int

	Changes    []Change // in time order
	Warm       bool
	DrainLimit int64 // milliseconds; zero is the default
	// Adapt lets the controller change the plan as the rates in the files drift.
	Adapt bool
	// Brokers are a cluster for all sites to share. Without them, each site gets an embedded broker.
	Brokers []string
}

// patience bounds setting up, and cleaning up, on brokers that may be away.
const patience = 30 * time.Second

type simulation struct {
	Options
	steering
	first      *plan.Plan
	names      []string // of the sites of all versions
	controller *adaptation.Controller
	client     *client.Deployment // whose bytes are not between sites
	sites      []*site

	start int64 // of the input; event.NoMark until a line has been produced
	// end is the time at which the input ends, or event.NoMark until that is known.
	// The last mark is one later, so that it covers the events at the end.
	end     atomic.Int64
	changed chan struct{}

	mu     sync.Mutex
	report Report
	counts map[taskID]wire.Counts
	stops  []string // the causes
}

type site struct {
	name string
	*processor.Site
	deployment *client.Deployment
	producer   *client.Producer
	places     []place // by offset in the input topic
}

// Run feeds the inputs to their sites, and returns when every task has finished them.
func Run(ctx context.Context, inputs []eventfile.Input, options Options) (*Report, error) {
	s, err := newSimulation(inputs, options)
	if err != nil {
		return nil, err
	}
	lines, err := s.open(ctx, inputs)
	if err != nil {
		return nil, err
	}
	defer lines.Close()
	stop, err := s.startBrokers(small(inputs))
	defer stop()
	if err != nil {
		return nil, err
	}
	defer s.disconnect()
	if err := s.connect(ctx, lines); err != nil {
		return nil, err
	}
	if err := s.run(ctx, lines); err != nil {
		return nil, err
	}
	return &s.report, nil
}

func newSimulation(inputs []eventfile.Input, options Options) (s *simulation, err error) {
	options.Sites = slices.Clone(options.Sites)
	for _, input := range inputs {
		options.Sites = append(options.Sites, input.Site)
	}
	s = &simulation{Options: options, changed: make(chan struct{}, 1), start: event.NoMark, counts: map[taskID]wire.Counts{}}
	if s.names, err = networkSites(&options); err != nil {
		return nil, err
	}
	// A site that only a later network has is not asked of the first.
	first := slices.DeleteFunc(slices.Clone(options.Sites), func(site string) bool { return options.Network.Name != "" && slices.Contains(s.names, site) })
	s.Sites = first
	// A mistake in the rules or the network should not be found only after the files were read.
	outline, err := optimizer.Plan(s.Request)
	if err != nil {
		return nil, err
	}
	s.Control, s.pending, s.cutovers, s.measured = outline.Control, options.Changes, map[int]int64{}, map[string]*atomic.Int64{}
	s.rules = adaptation.Rules{Queries: s.Queries, Network: s.Network, Sites: append([]string{}, first...), Strategy: s.Strategy, Warm: s.Warm, Prune: true}
	s.end.Store(event.NoMark)
	s.pause.Store(event.Forever)
	s.report = Report{Links: []wire.Link{}, Faults: map[string]int64{}}
	if s.Log == nil {
		s.Log = slog.New(slog.DiscardHandler)
	}
	if s.Input.Reject == nil {
		s.Input.Reject = func(string, int, error) {}
	}
	return s, nil
}

func (s *simulation) startBrokers(inMemory bool) (stop func(), err error) {
	c := config.Default()
	c.Name, c.Control, c.Clock, c.Lateness = "simulate-"+strings.ToLower(rand.Text()[:10]), s.Control, config.EventClock, 0
	c.Shards, c.Timezone, c.Retention = max(1, s.Shards), s.Timezone, config.Never
	c.Residency = s.Policy
	c.CorrectWithin = 0 // its files are fed in order
	c.DrainLimit = cmp.Or(time.Duration(s.DrainLimit)*time.Millisecond, c.DrainLimit)
	// The simulation calls on the controller itself, by event time, and no latency is worth measuring.
	if c.Adapt, c.Cooldown, c.StartTimeout = config.ManualAdapt, 0, 10*time.Minute; s.Adapt {
		c.Epoch = 0
	}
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
	for _, site := range s.names {
		brokers := s.Brokers
		if len(brokers) == 0 {
			cluster, err := start(embedded.AnyPort)
			if err != nil {
				return stop, err
			}
			clusters, brokers = append(clusters, cluster), cluster.Addresses()
		}
		c.Sites[site] = config.Site{Brokers: brokers, Types: s.Types[site]}
	}
	s.client = client.Open(c, s.Log, nil)
	return stop, nil
}

// connect plans for a run through all the lines, measuring on the first of them.
// It creates all topics first, so that no site spends bytes on waiting for another's.
func (s *simulation) connect(ctx context.Context, lines *lines) (err error) {
	s.controller = adaptation.NewController(s.client, adaptation.Options{Plugins: s.Plugins, Local: true, Replayed: max(1, lines.Known())})
	s.rules.Sample = lines.Peek
	first, err := s.controller.First(s.rules)
	if err != nil {
		return err
	}
	s.first = first
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.controller.Submit(ctx, first); err != nil {
		return err
	}
	for _, name := range s.names {
		own := *s.client.Config
		own.Here = name
		site := &site{name: name, deployment: client.Open(&own, s.Log.With("site", name), nil)}
		s.sites, s.measured[name] = append(s.sites, site), new(atomic.Int64)
		s.measured[name].Store(event.NoMark)
		options := processor.Options{Plugins: s.Plugins, Faulted: s.fault, Changed: s.wake, IsLast: s.hurries}
		if s.Adapt {
			options.Measured = func(epoch wire.Epoch) { s.noteEpoch(name, epoch) }
		}
		if site.Site, err = processor.New(site.deployment, name, options); err != nil {
			return err
		}
		if site.producer, err = s.client.NewProducer(ctx, name); err != nil {
			return err
		}
		if first.Site(name) != nil {
			err = s.client.CreateVersion(ctx, name, first)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) disconnect() {
	s.controller.Close()
	for _, site := range s.sites {
		if site.deployment.Close(); site.producer != nil {
			site.producer.Close()
		}
	}
	if home := s.client.Cluster(s.Control); len(s.Brokers) > 0 && home.Bytes() > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := home.Delete(ctx, func(name string) bool { return strings.HasPrefix(name, s.client.Names.Prefix()) }); err != nil {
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
		return cmp.Or(s.reject(ctx), s.stopped(), errFinished)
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

func (s *simulation) fault(f engine.Fault, unwritten bool) {
	if s.isLast(f.Cause.Time) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if unwritten {
		s.report.Unwritten++
	}
	if s.report.Faults[f.Statement.Name]++; s.report.Faults[f.Statement.Name] == 1 {
		s.warn(run.FaultMessage(f))
	}
}

func (s *simulation) warn(message string) {
	if s.Warn != nil {
		s.Warn(message)
	}
}
