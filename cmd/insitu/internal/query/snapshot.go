package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"insitu/adaptation/status"
	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/memory"
	"insitu/processor"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// handoverPoll is how often a task that has yet to inherit its state is looked at again.
const handoverPoll = 250 * time.Millisecond

// catchUpPatience is how long a query may replay tasks' inputs. After that it makes do with their snapshots.
const catchUpPatience = 15 * time.Second

// A copier makes the copies of state for one query.
type copier struct {
	*client.Deployment
	plan     *plan.Bound
	plugins  *ir.Plugins
	deadline time.Time // of replays
	behind   error     // why a copy is older than its task's last commit
}

// copyState returns an engine with all of a unit's state, and its mark. A homed unit is joined from all its tasks.
// Their commits may be of different times, so the mark is the lowest.
func (c *copier) copyState(ctx context.Context, task plan.Task, unit *ir.Unit) (*engine.Engine, int64, error) {
	p := c.plan
	if !p.IsHomed(unit) {
		return c.restore(ctx, task, unit)
	}
	var homes []*engine.Engine
	lowest, highest := event.Forever, event.NoMark
	for _, home := range p.TasksOf(unit) {
		copied, mark, err := c.restore(ctx, home, unit)
		if err != nil {
			return nil, 0, fmt.Errorf("at %s: %w", taskPath(p.Plan, home), err)
		}
		homes = append(homes, copied)
		lowest = min(lowest, mark)
		highest = max(highest, mark)
	}
	joined, err := join(p.Program, unit, homes, highest, c.Config.StateLimit)
	return joined, lowest, err
}

// join brings all homes to one time, which changes none of their tables.
func join(program *ir.Program, unit *ir.Unit, homes []*engine.Engine, mark int64, limit int) (*engine.Engine, error) {
	terms := rulediff.Compare(program, program).Bequest()
	others := slices.DeleteFunc(slices.Clone(program.Units), func(other *ir.Unit) bool { return other == unit || other.Stateless })
	var parcels [][]byte
	for _, home := range homes {
		home.Stop(others...)
		if err := home.Advance(mark); err != nil {
			return nil, err
		}
		parcels = append(parcels, home.Bequeath(terms, unit, unit))
	}
	joined := engine.New(program, engine.Options{
		Units: []*ir.Unit{unit}, StateLimit: limit * len(homes), Memory: memory.ForRun().Share(), Dormant: func(*ir.Unit) bool { return true },
	})
	return joined, errors.Join(joined.Start(mark), joined.Wake(unit, parcels...))
}

// restore returns a copy of a task's engine in which the unit runs, and its mark.
func (c *copier) restore(ctx context.Context, task plan.Task, unit *ir.Unit) (*engine.Engine, int64, error) {
	p := c.plan
	for {
		copied, mark, err := c.load(ctx, task, unit)
		switch {
		case err != nil:
			return nil, 0, err
		case copied != nil && copied.Awake(unit):
			return copied, mark, nil
		case copied == nil && p.Base == 0:
			return nil, 0, errors.New("it has no snapshot, since time has not started there; insitu status says what it waits for")
		}
		if !kafka.Sleep(ctx, handoverPoll) {
			return nil, 0, fmt.Errorf("it has not yet taken over from version %d; insitu status says what it waits for", p.Base)
		}
	}
}

// load returns no engine if the task has not started, and an error if the unit has stopped.
func (c *copier) load(ctx context.Context, task plan.Task, unit *ir.Unit) (*engine.Engine, int64, error) {
	p := c.plan
	fragment := &p.Fragments[task.Fragment]
	if err := c.checkResidency(task); err != nil {
		return nil, 0, err
	}
	topic := c.Names.State(fragment.Site, p.Version)
	last, err := lastState(ctx, c.Cluster(fragment.Site), topic, int32(p.TaskIndex(task)))
	if last.Snapshot.Head == nil || err != nil {
		return nil, 0, err
	}
	for _, stop := range last.Progress.Stops {
		if stop.Unit == unit.ID {
			return nil, 0, fmt.Errorf("the rules that keep it have stopped at %s: %s; see insitu resume", status.Mark(stop.Mark), stop.Cause)
		}
	}
	state, pages, err := last.Snapshot.Shard()
	if err != nil || state.Start == event.NoMark {
		return nil, 0, err
	}
	if last.Progress.Mark > state.Mark {
		state, pages, err = c.catchUp(ctx, task, last.Snapshot).Shard()
	}
	if err != nil {
		return nil, 0, err
	}
	copied := engine.New(p.Program, engine.Options{
		Units: p.Units(fragment.Units), Shard: task.Shard, Shards: fragment.Shards,
		StateLimit: c.Config.StateLimit, Memory: memory.ForRun().Share(),
	})
	return copied, state.Mark, copied.Restore(pages...)
}

// checkResidency minds all that the task has, since that is what a copy fetches.
func (c *copier) checkResidency(task plan.Task) error {
	if c.Policy().StayBetween(c.plan.Fragments[task.Fragment].Site, c.Here()) == nil {
		return nil
	}
	stay := c.plan.Audit(c.Policy(), nil, nil).StayOfTask(task.Fragment, c.Here())
	return c.CheckStay("the state of "+taskPath(c.plan.Plan, task), stay)
}

// catchUp returns a task's state as of its last commit, or else its snapshot.
func (c *copier) catchUp(ctx context.Context, task plan.Task, snapshot wire.Snapshot) wire.Snapshot {
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	current, err := processor.CopyState(ctx, c.Deployment, c.plan, task, c.plugins)
	if err != nil {
		c.behind = fmt.Errorf("this is the last snapshot of %s, since its later events could not be replayed in time: %w", taskPath(c.plan.Plan, task), err)
		return snapshot
	}
	return current
}

// lastState returns the last commit of a task that may be running. It reads again if a commit has come in between.
func lastState(ctx context.Context, cluster *kafka.Cluster, topic string, partition int32) (state client.TaskState, err error) {
	damagedEnd := int64(-1)
	err = cluster.Retry(ctx, func() error {
		span, err := cluster.Span(ctx, topic, partition)
		if errors.Is(err, kafka.ErrNoTopic) {
			return nil
		}
		if err != nil {
			return err
		}
		if span.End == damagedEnd { // nothing was being written, so the damage is real
			return kafka.Finalf("partition %d of %s: %w", partition, topic, state.Damage)
		}
		read, err := client.ReadTaskState(ctx, cluster, span)
		if errors.Is(err, kafka.ErrGone) {
			return errors.New("the task trimmed its state while it was being read")
		}
		if err != nil {
			return err
		}
		state = read
		if state.Damage != nil {
			damagedEnd = span.End
		}
		return state.Damage
	})
	return state, err
}
