package plan

import (
	"fmt"
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/internal/engine"
)

// Task is one shard of one fragment: what a consumer group hands to a process.
type Task struct {
	Fragment, Shard int
}

// Tasks lists a site's tasks. A task's index is its partition of the state topic.
func (p *Plan) Tasks(site string) []Task {
	return p.tasksWhere(func(f *Fragment, _ int) bool { return f.Site == site })
}

func (p *Plan) tasksWhere(wanted func(f *Fragment, shard int) bool) (tasks []Task) {
	for i := range p.Fragments {
		f := &p.Fragments[i]
		for shard := range f.Shards {
			if wanted(f, shard) {
				tasks = append(tasks, Task{i, shard})
			}
		}
	}
	return tasks
}

// TaskIndex returns a task's place in Tasks.
func (p *Plan) TaskIndex(t Task) int { return slices.Index(p.Tasks(p.Fragments[t.Fragment].Site), t) }

// TaskName tells a task from the others at its site.
func (p *Plan) TaskName(t Task) string {
	f := &p.Fragments[t.Fragment]
	if f.Shards == 1 {
		return f.Name
	}
	return fmt.Sprintf("%s-%d", f.Name, t.Shard)
}

// Lane is the part of a channel between two tasks, at the sites From and To, which may be the same.
// It is one partition of the outbox that From keeps for Addressee. That is To, unless To stands in for it.
type Lane struct {
	Channel        int
	Writer, Reader Task
	From, To       string
	Addressee      string
	Partition      int32
}

// Remote reports whether the lane crosses the WAN.
func (l Lane) Remote() bool { return part.Site(l.From) != part.Site(l.To) }

// Lanes lists all lanes by channel, then writer, then reader.
func (p *Plan) Lanes() []Lane {
	var lanes []Lane
	used := map[[2]string]int32{}
	for i, c := range p.Channels {
		from, to := &p.Fragments[c.From], &p.Fragments[c.To]
		addressee := to.Site
		if to.Kind == Delivery && to.Serves != "" {
			addressee = to.Serves
		}
		outbox := [2]string{from.Site, addressee}
		paired := p.pairs(&c)
		for writer := range from.Shards {
			for reader := range to.Shards {
				if paired && reader != writer {
					continue
				}
				lanes = append(lanes, Lane{i, Task{c.From, writer}, Task{c.To, reader}, from.Site, to.Site, addressee, used[outbox]})
				used[outbox]++
			}
		}
	}
	return lanes
}

// pairs reports whether a channel leads from each shard only to the shard of the same number.
// A rekey has several shards only to match its senders', and an evaluator's keys are split as its resolver's are.
func (p *Plan) pairs(c *Channel) bool {
	from, to := &p.Fragments[c.From], &p.Fragments[c.To]
	return to.Kind == Rekey && to.Shards > 1 || from.Kind == Resolver && to.Kind == Evaluator
}

// LanesOf returns the lanes that a task reads and those that it writes, in the order of Lanes.
func (p *Plan) LanesOf(t Task) (in, out []Lane) {
	for _, lane := range p.Lanes() {
		switch t {
		case lane.Reader:
			in = append(in, lane)
		case lane.Writer:
			out = append(out, lane)
		}
	}
	return in, out
}

// TaskNamed is the reverse of TaskName, for a task that the site has.
func (p *Plan) TaskNamed(site, name string) Task {
	tasks := p.Tasks(site)
	return tasks[slices.IndexFunc(tasks, func(t Task) bool { return p.TaskName(t) == name })]
}

// TasksOf lists the tasks that run a stateful unit, or some of its keys.
func (p *Plan) TasksOf(unit *ir.Unit) []Task {
	return p.tasksWhere(func(f *Fragment, shard int) bool { return f.Runs(unit, shard) })
}

// Runs reports whether one of the fragment's shards runs a stateful unit, or some of its keys.
func (f *Fragment) Runs(unit *ir.Unit, shard int) bool {
	return slices.Contains(f.Units, unit.ID) && (unit.Keyed || shard == engine.HomeShard(unit, f.Shards))
}
