// Package processor runs one site of a deployment: its sequencer, and its share
// of the tasks of each running version. Any number of processes can run a site, and share its tasks.
//
// It takes internal types, so it serves insitu's own commands and no other program.
package processor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/internal/memory"
	"insitu/processor/internal/fragment"
	"insitu/processor/internal/host"
	"insitu/processor/internal/task"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

// Options are what a site needs beyond its configuration. All may be nil.
type Options struct {
	Plugins *ir.Plugins
	// Faulted gets each run-time fault, from any goroutine; unwritten is set if it lost a detection.
	// By default the first of each statement is logged.
	Faulted func(fault engine.Fault, unwritten bool)
	// Changed is called when a task's state or committed mark has changed. It must not block.
	Changed func()
	// IsLast reports whether a mark is the last of a finite input, and so should be passed on at once.
	IsLast func(mark int64) bool
	// Measured gets each task's statistics, once an epoch, from any goroutine.
	Measured func(wire.Epoch)
	// Adapters tells how the outputs, consumers and producers in this process are doing, for its status.
	Adapters func() []wire.TaskStatus
	// NewPseudonyms lets the configuration have other pseudonyms than the live version, as it must while they are changed.
	NewPseudonyms bool
	// Consumes says that the process reads the detections, though the configuration may give the site no consumer.
	Consumes bool
}

// Site is one process's part in a site.
type Site struct {
	deployment      *client.Deployment
	name            string
	options         Options
	pseudonyms      task.Pseudonyms
	budget          *memory.Budget
	host            *host.Kafka
	changed, urgent chan struct{}
	hasNews         atomic.Bool // of an urgent change, for the next digest
	faulty          sync.Map    // the identities of the statements whose first fault has been logged

	mu      sync.Mutex
	groups  []*host.Group
	bound   map[boundID]func() (*plan.Bound, error)
	refused map[int]error // why a version cannot start
	// Statistics that are yet to be published.
	epochs    []wire.Epoch
	latencies map[string]int64
}

// New returns a site of the deployment, whose bytes to other sites are counted as this one's.
func New(d *client.Deployment, name string, options Options) (*Site, error) {
	s := &Site{
		deployment: d, name: name, options: options, budget: memory.ForSites(int64(d.Config.StateMemoryMB) << 20),
		changed: make(chan struct{}, 1), urgent: make(chan struct{}, 1),
		bound: map[boundID]func() (*plan.Bound, error){}, refused: map[int]error{},
	}
	if options.IsLast == nil {
		s.options.IsLast = func(int64) bool { return false }
	}
	if options.Faulted == nil {
		s.options.Faulted = s.logFault
	}
	replacer, err := d.Config.Pseudonyms()
	s.pseudonyms = task.Pseudonyms{Replacer: replacer, AreNew: options.NewPseudonyms}
	return s, cmp.Or(d.CheckSite(name), err)
}

// Run works until ctx ends, and then commits, leaves its groups and returns nil.
// A task that cannot go on stops alone, and says why in the log and the status.
func (s *Site) Run(ctx context.Context) error {
	err := s.run(ctx)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (s *Site) run(ctx context.Context) error {
	if err := s.deployment.CreateSite(ctx, s.name); err != nil {
		return err
	}
	s.deployment.Cluster(s.name).CheckTransactions(ctx)
	s.host = host.New(s.deployment, s.name)
	defer s.host.Close()
	defer s.farewell()

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error {
		return s.join(ctx, 0, func(int) string { return wire.SequencerTask }, task.Sequence)
	})
	running.Go(func() error { return s.runVersions(ctx) })

	var chores sync.WaitGroup // they end with ctx, and cannot fail
	defer chores.Wait()
	chores.Go(func() { s.doChores(ctx) })
	chores.Go(func() { s.publish(ctx) })
	return running.Wait()
}

func (s *Site) join(ctx context.Context, version int, name func(int) string, work func(context.Context, *task.Task) error) error {
	group := &host.Group{Kafka: s.host, Role: task.Role{
		Host: s.host, Config: s.deployment.Config, Names: s.deployment.Names, Log: s.deployment.Log,
		Site: s.name, Version: version, TaskName: name, Work: work, Changed: s.noteChange, Measured: s.noteEpoch,
		Pseudonyms: s.pseudonyms,
	}}
	s.mu.Lock()
	s.groups = append(s.groups, group)
	slices.SortFunc(s.groups, func(a, b *host.Group) int { return a.Version - b.Version })
	s.mu.Unlock()
	err := group.Run(ctx)
	wasEnded := errors.Is(context.Cause(ctx), errMoved) || errors.Is(context.Cause(ctx), errOver)
	if version > 0 && (wasEnded || !s.host.Ledger().Version(version).Runs()) {
		s.mu.Lock()
		s.groups = slices.DeleteFunc(s.groups, func(g *host.Group) bool { return g == group })
		s.mu.Unlock()
	}
	return err
}

func (s *Site) logFault(f engine.Fault, _ bool) {
	_, logged := s.faulty.LoadOrStore(f.Statement.Identity, true)
	if !logged {
		s.deployment.Log.Warn("fault in a statement; later ones are only counted",
			"place", f.Statement.Pos.String(), "statement", f.Statement.Name, "at", eventjson.FormatTime(f.Cause.Time), "cause", f.Err)
	}
}

func (s *Site) noteFault(f engine.Fault) {
	_, unwritten := errors.AsType[fragment.UnwrittenError](f.Err)
	s.options.Faulted(f, unwritten)
}
