package processor

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/processor/internal/task"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A run is a version's group in this process.
type run struct {
	stop  context.CancelCauseFunc
	done  chan struct{}
	tasks int
}

// errMoved ends a group that has to start again with one task more: the delivery of a control site that is lost.
var errMoved = errors.New("the version's delivery has moved")

// errOver ends a group whose version has been retired or aborted.
var errOver = errors.New("the version does not run")

// runVersions runs each version that the site's copy of the plans has running, and deletes those that are gone.
func (s *Site) runVersions(ctx context.Context) error {
	l, err := s.host.SyncLedger(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	sweeps := make(chan struct{}, 1)
	group.Go(func() error {
		s.sweep(ctx, sweeps)
		return nil
	})
	group.Go(func() error { return s.followPlans(ctx, group, l, sweeps) })
	return group.Wait()
}

// followPlans stops and starts groups at each change of the plans, and asks for a sweep whenever a version is over.
func (s *Site) followPlans(ctx context.Context, group *errgroup.Group, l *ledger.Ledger, sweeps chan<- struct{}) error {
	runs := map[int]run{}
	var swept [2]int
	for {
		s.stopRuns(l, runs)
		s.startRuns(ctx, group, l, runs)
		if over := [2]int{len(l.Versions) - len(l.Running()), len(l.Kept())}; over != swept {
			swept = over
			nudge(sweeps)
		}
		next, err := s.host.Plans.Await(ctx, func(next *ledger.Ledger) bool { return next != l })
		if err != nil {
			return err
		}
		l = next
	}
}

// stopRuns ends the groups of the versions that are over or have gained a task, and forgets those that are over.
func (s *Site) stopRuns(l *ledger.Ledger, runs map[int]run) {
	for number, r := range runs {
		v := l.Version(number)
		switch {
		case !v.Runs():
			r.stop(errOver)
		case len(v.Tasks(s.name)) > r.tasks:
			r.stop(errMoved)
		default:
			continue
		}
		<-r.done
		delete(runs, number)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.bound, func(id boundID, _ func() (*plan.Bound, error)) bool { return !l.Version(id.version).Runs() })
	maps.DeleteFunc(s.refused, func(number int, _ error) bool { return !l.Version(number).Runs() })
}

func (s *Site) startRuns(ctx context.Context, group *errgroup.Group, l *ledger.Ledger, runs map[int]run) {
	for _, v := range l.Running() {
		_, started := runs[v.Version]
		if started {
			continue
		}
		ctx, stop := context.WithCancelCause(ctx)
		r := run{stop, make(chan struct{}), len(v.Tasks(s.name))}
		runs[v.Version] = r
		group.Go(func() error {
			defer close(r.done)
			defer stop(nil)
			err := s.runVersion(ctx, v)
			if ctx.Err() != nil {
				return nil
			}
			return err
		})
	}
}

func (s *Site) runVersion(ctx context.Context, v *ledger.Version) error {
	if v.Site(s.name) == nil {
		s.deployment.Log.Warn("the version does not have this site, so its events reach no rule; add it with insitu apply", "version", v.Version)
		return nil
	}
	bound, err := s.bind(v.Plan)
	if err == nil {
		err = s.checkResidency(v)
	}
	if err == nil {
		err = s.deployment.CreateVersion(ctx, s.name, v.Plan)
	}
	if err != nil && !v.Committed() && ctx.Err() == nil {
		s.refuse(v.Version, err)
		return nil
	}
	if err != nil {
		return err
	}
	// Had another process deleted the topics before this one made them, the tasks would start from nothing.
	l, err := s.host.SyncLedger(ctx)
	if err != nil || !l.Version(v.Version).Runs() {
		return err
	}
	tasks := v.Tasks(s.name)
	s.deployment.Log.Info("running the plan", "version", v.Version, "tasks", len(tasks))
	version := task.Version{
		Plan: bound, Bind: s.bindAfter(v.Version), Budget: s.budget, IsLast: s.options.IsLast, Faulted: s.noteFault,
		OnDemand: s.deployment.Config.Clock == config.WallClock,
	}
	name := func(i int) string {
		if i >= len(tasks) { // another process of the site has heard first that the delivery has moved here
			return string(plan.Delivery)
		}
		return v.TaskName(tasks[i])
	}
	return s.join(ctx, v.Version, name, version.Work)
}

// A boundID tells a version from the same with its delivery at another site.
type boundID struct {
	version int
	control string
}

// bind compiles each running version once.
func (s *Site) bind(p *plan.Plan) (*plan.Bound, error) {
	s.mu.Lock()
	id := boundID{p.Version, p.Control}
	if s.bound[id] == nil {
		s.bound[id] = sync.OnceValues(func() (*plan.Bound, error) { return p.Bind(s.options.Plugins) })
	}
	bind := s.bound[id]
	s.mu.Unlock()
	return bind()
}

// refuse has the status say why a version cannot start here, so that it is aborted.
func (s *Site) refuse(version int, cause error) {
	s.deployment.Log.Error("the version cannot start here; the live one goes on", "version", version, "cause", cause)
	s.mu.Lock()
	s.refused[version] = cause
	s.mu.Unlock()
	s.noteChange(true)
}

func refusal(version int, cause error) wire.TaskStatus {
	return wire.TaskStatus{
		Name: string(plan.Source), Version: version, State: wire.Stopped, Waiting: cause.Error(),
		Mark: event.NoMark, Drained: event.NoMark,
	}
}

// sweep deletes what the versions that are over have left, whenever it is nudged and until that succeeds.
func (s *Site) sweep(ctx context.Context, nudges <-chan struct{}) {
	const firstPause, longestPause = 200 * time.Millisecond, 10 * time.Second
	for {
		select {
		case <-ctx.Done():
			return
		case <-nudges:
		}
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			err := s.deployment.Sweep(ctx, s.name, s.host.Ledger())
			if err == nil || !kafka.Sleep(ctx, pause) {
				break
			}
			if pause == longestPause {
				s.deployment.Log.Warn("cannot delete the topics and groups of old versions; retrying", "cause", err)
			}
		}
	}
}

func nudge(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
