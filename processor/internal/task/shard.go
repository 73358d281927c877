package task

import (
	"context"
	"errors"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/internal/memory"
	"insitu/processor/internal/fragment"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// reportInterval is how often a task with nothing to do looks again at what it waits for.
const reportInterval = time.Second

// Version runs the tasks of a plan at a site.
type Version struct {
	Plan    *plan.Bound
	Bind    func(*plan.Plan) (*plan.Bound, error)
	Faulted func(engine.Fault)
	Budget  *memory.Budget // of the process
	// IsLast reports whether no mark will follow this one, so that nothing is gained by holding it back.
	IsLast func(mark int64) bool
	// Strained is that of fragment.Options.
	Strained bool
	// OnDemand sends a bare mark to another site only if that waits for it. It pays where time moves without events.
	OnDemand bool
}

// A sharding is one run of a task's machine.
type sharding struct {
	*store
	*Version
	asking
	task           plan.Task
	kind           plan.Kind
	in             []fragment.Inlet
	out            []plan.Lane
	testators      []fragment.Testator
	isDisinherited bool           // it has lost its state, and must not take that of the base again
	tended         *ledger.Ledger // as it was when their feeds were last looked at
	remote         bool           // some of out lead to other sites
	machine        *fragment.Machine
	state          *fragment.Status // as of the machine's last work or commit
	feeds          *feeds
	memory         *memory.Share
	lost           int // how many sites were lost when it last looked
	// What a delivery knows of the base's.
	baseGone  bool
	baseMoved *ledger.Entry

	committedAt, savedAt, movedAt, measuredAt time.Time
	wholeItems                                int // the size of the state in the last whole checkpoint
}

// Work is the Work of a version's group.
func (v *Version) Work(ctx context.Context, t *Task) error {
	return v.with(ctx, t, func(s *sharding) error {
		if s.kind == plan.Delivery {
			return s.deliver(ctx)
		}
		return s.run(ctx)
	})
}

// with opens a task for some work, and closes it afterwards.
func (v *Version) with(ctx context.Context, t *Task, work func(*sharding) error) (err error) {
	tasks := v.Plan.Tasks(t.Site)
	if t.index >= len(tasks) {
		return errors.New("this process has yet to hear that the delivery has moved here")
	}
	task := tasks[t.index]
	s := &sharding{
		Version: v, task: task, kind: v.Plan.Fragments[task.Fragment].Kind, in: fragment.Inlets(v.Plan, task),
		testators: fragment.Testators(v.Plan, task), feeds: t.newFeeds(ctx), memory: v.Budget.Share(), savedAt: t.Now(),
	}
	s.feeds.ride = true
	s.sources = sourcesOf(v.Plan, s.in, t.Config.MarkInterval)
	defer s.feeds.Close()
	defer s.release()
	defer func() { t.Demand().unwatch(s.watcher) }()
	_, s.out = v.Plan.LanesOf(task)
	s.remote = slices.ContainsFunc(s.out, plan.Lane.Remote)
	s.store, err = t.open(ctx, s.remote)
	if err != nil {
		return err
	}
	defer s.close()
	return work(s)
}

// deliver runs a delivery once it is sure that what it delivers will stand.
func (s *sharding) deliver(ctx context.Context) error {
	// A drop is in the copy before it fences the delivery, so one that comes back does not go on.
	if _, err := s.SyncLedger(ctx); err != nil {
		return err
	}
	if s.Ledger().Lost.Has(s.Site) {
		return s.rest(ctx)
	}
	if s.Plan.Resumes() {
		// What lies before the cutover must not be delivered by a version that is then aborted.
		s.setState(wire.Running, "the cutover to be agreed")
		if _, err := s.awaitVersion(ctx, s.Plan.Version, (*ledger.Version).Committed); err != nil {
			return err
		}
	}
	return s.run(ctx)
}

func (s *sharding) run(ctx context.Context) error {
	if err := s.restore(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		dead := s.noteLosses()
		if dead {
			return s.rest(ctx)
		}
		if err := s.turn(ctx); err != nil {
			return err
		}
	}
	if !s.ledgerVersion().Runs() {
		return nil
	}
	return s.leave(ctx)
}

func (s *sharding) release() {
	s.machine = nil
	s.state = nil // it points into the machine
	s.memory.Release()
}

// ledgerVersion returns the task's version as the site knows it now.
func (s *sharding) ledgerVersion() *ledger.Version { return s.Ledger().Version(s.Plan.Version) }

// rest is the work of a task that has nothing more to do.
func (t *Task) rest(ctx context.Context) error {
	t.setState(wire.Running, "nothing: it has died with a site that was dropped")
	for t.Sleep(ctx, time.Hour) {
		continue
	}
	return nil
}

// turn steps the machine, commits if that is due, and takes in what has been fetched.
// A transaction is open only inside a commit, so it never waits for input.
func (s *sharding) turn(ctx context.Context) error {
	s.followOrders(ctx)
	more, err := s.step(ctx)
	if err != nil {
		return err
	}
	s.ask(ctx)
	if err := s.commitWhatIsDue(ctx); err != nil {
		return err
	}
	s.report(s.feeds.lag(), int64(s.state.StateSize), s.waitingFor(), func(status *wire.TaskStatus) {
		status.Wants = s.wants
		s.reportLimit(status)
	})
	s.measure()
	return s.takeInput(ctx, s.deadline(more || s.draft != nil))
}

// deadline returns how long the task may wait for input.
func (s *sharding) deadline(hasWork bool) time.Time {
	deadline := s.Now()
	if !hasWork {
		deadline = deadline.Add(reportInterval)
	}
	at, owes := s.due()
	if owes {
		return earlier(deadline, at)
	}
	return deadline
}

// measure passes on the statistics of an epoch that has ended.
func (s *sharding) measure() {
	if s.Now().Sub(s.measuredAt) < s.Config.Epoch || s.state.Mark == event.NoMark {
		return
	}
	s.measuredAt = s.Now()
	epoch := s.machine.Epoch()
	if epoch.From != event.NoMark && epoch.To > epoch.From && epoch.To != event.Forever {
		epoch.Task = s.Status().Name
		s.Measured(epoch)
	}
}

// step has the machine work, and reports whether it has more to do.
func (s *sharding) step(ctx context.Context) (more bool, err error) {
	before := s.state.Mark
	more, err = s.give(ctx, fragment.Work{Now: s.Now()})
	if err != nil {
		return false, s.failure(err)
	}
	s.state = s.machine.Status()
	if s.state.Mark != before {
		s.movedAt = s.Now()
	}
	return more, nil
}

// failure says what the task is to do about the error of a step. Most are final, since a replay would meet them again.
func (s *sharding) failure(err error) error {
	halt, halted := errors.AsType[*fragment.HaltError](err)
	if halted {
		return s.halt(halt)
	}
	_, passing := errors.AsType[retry](err)
	if passing {
		return err
	}
	return kafka.Finalf("%w", err)
}

// A retry is an error in a step that may not come again.
type retry struct{ error }
