// Package processor runs one site of a deployment: its sequencer, and its share
// of the plan's tasks. Any number of processes can run a site, and share its tasks.
package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/deployment"
	"insitu/internal/engine"
	"insitu/internal/eventjson"
	"insitu/internal/ir"
	"insitu/internal/kafka"
	"insitu/internal/wire"
	"insitu/processor/internal/fragment"
	"insitu/processor/internal/task"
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
}

// Site is one process's part in a site.
type Site struct {
	deployment *deployment.Deployment
	name       string
	options    Options
	changed    chan struct{}
	faulty     sync.Map // the statements whose first fault has been logged

	mu     sync.Mutex
	groups []*task.Group
}

// New returns a site of the deployment, whose bytes to other sites are counted as this one's.
func New(d *deployment.Deployment, name string, options Options) (*Site, error) {
	s := &Site{deployment: d, name: name, options: options, changed: make(chan struct{}, 1)}
	if options.IsLast == nil {
		s.options.IsLast = func(int64) bool { return false }
	}
	if options.Faulted == nil {
		s.options.Faulted = s.logFault
	}
	return s, d.CheckSite(name)
}

// Run works until ctx ends, and then commits, leaves its groups and returns nil.
// A task that cannot go on stops alone, and says why in the log and the status.
func (s *Site) Run(ctx context.Context) error {
	err := s.deployment.CreateSite(ctx, s.name)
	if err == nil {
		s.deployment.Cluster(s.name).CheckTransactions(ctx)
		running, ctx := errgroup.WithContext(ctx)
		running.Go(func() error { return s.join(ctx, 0, func(int) string { return wire.SequencerTask }, task.Sequence) })
		running.Go(func() error { return s.runPlan(ctx) })
		running.Go(func() error { s.publish(ctx); return nil })
		err = running.Wait()
		s.farewell()
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (s *Site) runPlan(ctx context.Context) error {
	p, err := s.deployment.SitePlan(ctx, s.name)
	if err != nil {
		return err
	}
	if p.Site(s.name) == nil {
		return fmt.Errorf("version %d has no site %s, so its events would reach no rule", p.Version, s.name)
	}
	bound, err := p.Bind(s.options.Plugins)
	if err != nil {
		return err
	}
	if err := s.deployment.CreateVersion(ctx, s.name, p); err != nil {
		return err
	}
	tasks := p.Tasks(s.name)
	s.deployment.Log.Info("running the plan", "version", p.Version, "tasks", len(tasks))
	version := task.Version{Plan: bound, IsLast: s.options.IsLast, Faulted: func(f engine.Fault) {
		_, unwritten := errors.AsType[fragment.UnwrittenError](f.Err)
		s.options.Faulted(f, unwritten)
	}}
	return s.join(ctx, p.Version, func(i int) string { return p.TaskName(tasks[i]) }, version.Work)
}

func (s *Site) join(ctx context.Context, version int, name func(int) string, work func(context.Context, *task.Task) error) error {
	group := &task.Group{Deployment: s.deployment, Site: s.name, Version: version, TaskName: name, Work: work, Changed: s.noteChange}
	s.mu.Lock()
	s.groups = append(s.groups, group)
	slices.SortFunc(s.groups, func(a, b *task.Group) int { return a.Version - b.Version })
	s.mu.Unlock()
	return group.Run(ctx)
}

func (s *Site) logFault(f engine.Fault, _ bool) {
	if _, logged := s.faulty.LoadOrStore(f.Statement, true); !logged {
		s.deployment.Log.Warn("fault in a statement; later ones are only counted",
			"place", f.Statement.Pos.String(), "statement", f.Statement.Name, "at", eventjson.FormatTime(f.Cause.Time), "cause", f.Err)
	}
}

func (s *Site) noteChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
	if s.options.Changed != nil {
		s.options.Changed()
	}
}

// Status returns what the tasks that this process has now are doing.
func (s *Site) Status() wire.Status {
	status := s.report()
	status.Tasks = slices.DeleteFunc(status.Tasks, func(t wire.TaskStatus) bool { return t.State == wire.Released })
	return status
}

func (s *Site) report() wire.Status {
	status := wire.Status{Site: s.name, Time: time.Now().UnixMilli(), Links: s.deployment.Links(s.name)}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, group := range s.groups {
		tasks, _ := group.Status()
		status.Tasks = append(status.Tasks, tasks...)
	}
	return status
}

// Ready says why the process is not doing its share. Other sites have no bearing on it.
func (s *Site) Ready() error {
	if outage := s.deployment.Cluster(s.name).Outage(); outage != nil {
		return outage
	}
	for _, t := range s.Status().Tasks {
		if t.State != wire.Running {
			return fmt.Errorf("%s/%s is %s: %s", s.name, t.Name, t.State, t.Waiting)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.groups) == 0 || slices.ContainsFunc(s.groups, func(g *task.Group) bool { _, joined := g.Status(); return !joined }) {
		return fmt.Errorf("site %s is not a member of its groups", s.name)
	}
	return nil
}

// statusSpacing is the least time between two statuses, and how long the last may take.
const statusSpacing = 500 * time.Millisecond

// publish writes a status soon after a change, and at least every deployment.StatusInterval.
func (s *Site) publish(ctx context.Context) {
	for kafka.Sleep(ctx, statusSpacing) {
		s.write(ctx, s.Status(), deployment.StatusInterval)
		select {
		case <-s.changed:
		case <-time.After(deployment.StatusInterval - statusSpacing):
		case <-ctx.Done():
		}
	}
}

// farewell reports the tasks as released, so that nobody takes the last status for a live one.
func (s *Site) farewell() { s.write(context.Background(), s.report(), statusSpacing) }

func (s *Site) write(ctx context.Context, status wire.Status, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := s.deployment.WriteStatus(ctx, &status); err != nil {
		s.deployment.Log.Debug("cannot write the status", "cause", err)
	}
}
