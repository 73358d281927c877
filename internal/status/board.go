// Package status joins what site processes report into one view of a
// deployment, and serves that as text, JSON and metrics.
package status

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"insitu/internal/event"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// silence is how old a task's last report may be before its process is taken for gone.
const silence = 10 * time.Second

// The states of a task that has no process to report it.
const (
	absent wire.State = "absent" // it has never reported
	silent wire.State = "silent"
)

// Board keeps the last report of each task. It is safe for concurrent use.
type Board struct {
	name  string
	sites []string

	mu          sync.Mutex
	plan        *plan.Plan
	planProblem error
	tasks       map[string]entry // by site/task
	links       map[[2]string]int64
	problems    map[string]error
}

type entry struct {
	wire.TaskStatus
	at time.Time
}

// NewBoard returns an empty board for a deployment.
func NewBoard(name string, sites []string) *Board {
	return &Board{name: name, sites: sites, tasks: map[string]entry{}, links: map[[2]string]int64{}, problems: map[string]error{}}
}

// SetPlan gives the plan, which is nil if there is none, or why it cannot be read.
func (b *Board) SetPlan(p *plan.Plan, problem error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.plan, b.planProblem = p, problem
}

// SetProblem says why a site's reports cannot be read, or nil.
func (b *Board) SetProblem(site string, problem error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.problems[site] = problem
}

// Add takes a process's status.
func (b *Board) Add(status *wire.Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, task := range status.Tasks {
		key := status.Site + "/" + task.Name
		if last, known := b.tasks[key]; known && task.Mark < last.Mark { // it is recovering, or is an old owner
			task.Mark, task.Counts = last.Mark, last.Counts
		}
		b.tasks[key] = entry{task, time.UnixMilli(status.Time)}
	}
	for _, link := range status.Links {
		b.links[[2]string{link.From, link.To}] = link.Bytes
	}
}

// Report returns the view at a wall time.
func (b *Board) Report(now time.Time) *Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &Report{Name: b.name, Mark: Mark(event.NoMark), Links: []wire.Link{}, HeldBy: "no rules have been applied"}
	for _, name := range b.sites {
		r.Sites = append(r.Sites, b.site(name, now))
		for _, to := range b.sites {
			if bytes := b.links[[2]string{name, to}]; bytes > 0 {
				r.Links = append(r.Links, wire.Link{From: name, To: to, Bytes: bytes})
			}
		}
	}
	switch {
	case b.planProblem != nil:
		r.HeldBy = "the plan cannot be read: " + b.planProblem.Error()
	case b.plan != nil:
		r.Version, r.Control = b.plan.Version, b.plan.Control
		path := r.Control + "/" + string(plan.Delivery)
		if _, delivery := r.find(path); delivery != nil {
			r.Mark, r.Detections, r.HeldBy = delivery.Mark, delivery.Counts.Detections, r.trace(path)
		}
	}
	return r
}

func (b *Board) site(name string, now time.Time) Site {
	site := Site{Name: name, Events: map[string]int64{}}
	if problem := b.problems[name]; problem != nil {
		site.Problem = problem.Error()
	}
	names := []string{wire.SequencerTask}
	if b.plan != nil {
		for _, task := range b.plan.Tasks(name) {
			names = append(names, b.plan.TaskName(task))
		}
	}
	for _, task := range names {
		last, known := b.tasks[name+"/"+task]
		switch {
		case !known:
			last.TaskStatus = wire.TaskStatus{Name: task, State: absent, Mark: event.NoMark}
		case last.State != wire.Released && now.Sub(last.at) > silence:
			last.State, last.Waiting = silent, ""
		}
		site.Tasks = append(site.Tasks, Task{last.TaskStatus, Mark(last.Mark)})
		site.DeadLetters += last.Counts.Rejected
		for eventType, count := range last.Counts.Types {
			site.Events[eventType] += count
		}
	}
	return site
}

func (r *Report) find(path string) (*Site, *Task) {
	siteName, taskName, _ := strings.Cut(path, "/")
	i := slices.IndexFunc(r.Sites, func(s Site) bool { return s.Name == siteName })
	if i < 0 {
		return nil, nil
	}
	site := &r.Sites[i]
	if i = slices.IndexFunc(site.Tasks, func(t Task) bool { return t.Name == taskName }); i < 0 {
		return nil, nil
	}
	return site, &site.Tasks[i]
}

// trace follows each task's slowest input, up to the first that waits for something other than a task.
func (r *Report) trace(path string) string {
	for seen := map[string]bool{}; ; {
		site, task := r.find(path)
		if why := site.whyNotRunning(task); why != "" {
			return why
		}
		seen[path] = true
		if _, next := r.find(task.Waiting); next == nil || seen[task.Waiting] {
			return fmt.Sprintf("%s waits for %s", path, task.Waiting)
		}
		path = task.Waiting
	}
}

func (s *Site) whyNotRunning(t *Task) string {
	switch path := s.Name + "/" + t.Name; {
	case t.State == wire.Running:
		return ""
	case s.Problem != "":
		return s.Problem
	case t.State == wire.Starting || t.State == wire.Stopped:
		return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", path, t.State, t.Waiting), ": ")
	default:
		return fmt.Sprintf("no process runs %s: start insitu site --site %s", path, s.Name)
	}
}

// NotRunning describes a task that is not running, if there is one, preferring one that has stopped.
func (r *Report) NotRunning() (why string, stopped bool) {
	for _, site := range r.Sites {
		for _, task := range site.Tasks {
			if task.State == wire.Stopped {
				return site.whyNotRunning(&task), true
			}
			if why == "" {
				why = site.whyNotRunning(&task)
			}
		}
	}
	return why, false
}
