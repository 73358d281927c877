package status

import (
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// Problems lists what needs a person, with at most one line for the tasks of each site. A maxLag of zero allows any lag.
func (r *Report) Problems(now time.Time, maxLag time.Duration) []string {
	if r.Version == 0 {
		return []string{r.HeldBy}
	}
	problems := []string{}
	for i := range r.Sites {
		problem := r.siteProblem(&r.Sites[i])
		if problem != "" && !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	for _, rule := range r.Stopped {
		problems = append(problems, rule.String())
	}
	problems = append(problems, r.failingAdapters()...)
	problems = append(problems, r.refusals(now)...)
	for _, site := range r.Ledger.Unrecovered() {
		problems = append(problems, fmt.Sprintf("the drop of site %s has not been finished: run %s again", site, r.command("drop", site+" --yes")))
	}
	since := int64(r.Mark)
	behind := "the detections are %s behind the clock: %s"
	if since == event.NoMark {
		since = r.Ledger.Live().Proposed
		behind = "time has not started, %s after the rules were applied: %s"
	}
	lag := now.Sub(time.UnixMilli(since))
	if maxLag > 0 && lag > maxLag {
		problems = append(problems, fmt.Sprintf(behind, lag.Round(time.Second), r.HeldBy))
	}
	return problems
}

// refusalSpan is for how long an event that was too old is a problem.
const refusalSpan = 5 * time.Minute

func (r *Report) refusals(now time.Time) (problems []string) {
	for _, sequencer := range r.Tasks(0) {
		if sequencer.TooOldAt != 0 && now.Sub(time.UnixMilli(sequencer.TooOldAt)) < refusalSpan {
			problems = append(problems, fmt.Sprintf("events reach site %s too late to count, and are dead letters: %s says why",
				sequencer.Site(), r.command("tail", "--dead --from-start")))
		}
	}
	return problems
}

// Trouble returns the first of the problems with sites and their tasks, or "".
func (r *Report) Trouble() string {
	for i := range r.Sites {
		problem := r.siteProblem(&r.Sites[i])
		if problem != "" {
			return problem
		}
	}
	return ""
}

// siteProblem prefers a task that has stopped. A version that is only starting, or has finished its work, harms nothing.
func (r *Report) siteProblem(site *Site) (problem string) {
	if site.Problem != "" {
		return site.Problem
	}
	for i := range site.Tasks {
		task := &site.Tasks[i]
		switch {
		case task.Version > 0 && !r.Ledger.Version(task.Version).Committed():
		case task.State == wire.Stopped:
			return r.whyNotRunning(task)
		case problem == "" && task.Drained == Mark(event.NoMark):
			problem = r.whyNotRunning(task)
		}
	}
	return problem
}
