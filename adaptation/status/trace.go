package status

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
)

// Site returns the site on which a task runs.
func (t *Task) Site() string { return t.site }

// Finished reports whether a task of a version that has a successor has nothing more to give.
func (t *Task) Finished() bool {
	return t.Drained != Mark(event.NoMark) || t.Mark == Mark(event.Forever)
}

// Tasks returns the tasks of a running version. Those of version 0 are the sequencers.
func (r *Report) Tasks(version int) (tasks []*Task) {
	for i := range r.Sites {
		for j := range r.Sites[i].Tasks {
			task := &r.Sites[i].Tasks[j]
			if task.Version == version {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks
}

func (r *Report) site(name string) *Site {
	i := slices.IndexFunc(r.Sites, func(s Site) bool { return s.Name == name })
	if i >= 0 {
		return &r.Sites[i]
	}
	return &Site{}
}

func (r *Report) task(site string, version int, name string) *Task {
	tasks := r.site(site).Tasks
	i := slices.IndexFunc(tasks, func(t Task) bool { return t.Name == name && (t.Version == version || t.Version == 0) })
	if i >= 0 {
		return &tasks[i]
	}
	return nil
}

// path names a task, with its version unless that is the live one.
func (r *Report) path(t *Task) string {
	if t.Version == 0 || t.Version == r.Version {
		return t.site + "/" + t.Name
	}
	return fmt.Sprintf("%s/v%d/%s", t.site, t.Version, t.Name)
}

// awaited returns the task that one waits for, or nil. That is of the same version unless it says otherwise.
func (r *Report) awaited(t *Task) *Task {
	site, name, _ := strings.Cut(t.Waiting, "/")
	version := t.Version
	prefix, rest, found := strings.Cut(name, "/")
	if found {
		version, _ = strconv.Atoi(strings.TrimPrefix(prefix, "v"))
		name = rest
	}
	return r.task(site, version, name)
}

// Trace follows each task's slowest input, up to the first that waits for something other than a task.
func (r *Report) Trace(task *Task) string {
	seen := map[*Task]bool{}
	for {
		why := r.whyNotRunning(task)
		if why != "" {
			return why
		}
		seen[task] = true
		next := r.awaited(task)
		if next == nil || seen[next] {
			return fmt.Sprintf("%s waits for %s", r.path(task), task.Waiting)
		}
		remote := part.Site(next.site) != part.Site(task.site)
		if remote && next.State == wire.Running && r.isStarved(task, next) {
			return fmt.Sprintf("nothing comes over the link from site %s to site %s: %s waits for %s, which is ahead", next.site, task.site, r.path(task), r.path(next))
		}
		task = next
	}
}

func (r *Report) whyNotRunning(t *Task) string {
	problem := r.site(t.site).Problem
	switch {
	case t.State == wire.Running:
		return ""
	case problem != "":
		return problem
	case t.State == wire.Starting || t.State == wire.Stopped:
		return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", r.path(t), t.State, t.Waiting), ": ")
	default:
		return fmt.Sprintf("no process runs %s, so the alerts that need it are held and its events are kept: start %s", r.path(t), r.command("site", "--site "+t.site))
	}
}

// NotRunning describes a task of a version, or a sequencer of its sites, that is not running, preferring one that has stopped.
func (r *Report) NotRunning(version int) (why string, stopped bool) {
	for _, task := range slices.Concat(r.Tasks(0), r.Tasks(version)) {
		switch {
		case !r.Ledger.Needs(r.Ledger.Version(version), task.site):
		case task.State == wire.Stopped:
			return r.whyNotRunning(task), true
		case why == "":
			why = r.whyNotRunning(task)
		}
	}
	return why, false
}

// Unfinished says why a version that has a successor cannot be retired yet, or returns "".
func (r *Report) Unfinished(version int) string {
	v := r.Ledger.Version(version)
	successor := r.Ledger.Successor(v)
	if successor.Cutover == event.MinTime {
		return "" // it never began
	}
	own := r.Tasks(version)
	for _, task := range own {
		drains := task.Drained == Mark(event.NoMark) && int64(task.Mark) >= successor.Cutover
		if drains && task != r.Delivery(version) && task.State == wire.Running {
			return fmt.Sprintf("%s has open contexts or partial matches, until %s at the latest", r.path(task), Mark(successor.Cutover+successor.DrainLimit))
		}
	}
	for _, task := range own {
		if !task.Finished() {
			return r.Trace(task)
		}
	}
	for _, task := range r.Tasks(successor.Version) {
		if !task.Settled {
			return r.Trace(task)
		}
	}
	return r.uncorrected(v)
}
