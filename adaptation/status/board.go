// Package status joins what site processes report into one view of a
// deployment, and serves that as text, JSON and metrics.
package status

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// The states of a task that has no process to report it.
const (
	absent wire.State = "absent" // it has never reported
	silent wire.State = "silent"
)

// Board keeps the last report of each task. It is safe for concurrent use.
type Board struct {
	// Pace is that of the links once the write format lets marks be sent on demand. It may be set before the first use.
	Pace Pace
	// ConfigPath is that of the configuration's file, if it is known. It may be set before the first use.
	ConfigPath string

	name  string
	sites []string // of the configuration

	mu          sync.Mutex
	ledger      *ledger.Ledger
	planProblem error
	tasks       map[taskID]entry
	links       map[[2]string]int64
	meters      map[string][]*meter // by site, one for each process
	own         ownMeter
	problems    map[string]error
	readers     map[reader]hearing
	pause       time.Duration // that a process may add to the silence
}

type taskID struct {
	site    string
	version int
	name    string
}

type entry struct {
	wire.TaskStatus
	hearing
	// aged is where it stood at least stall ago, and sample the one that will be next.
	aged, sample standing
	sampledAt    time.Time
}

// NewBoard returns an empty board for a deployment.
func NewBoard(name string, sites []string) *Board {
	return &Board{
		name: name, sites: sites, ledger: &ledger.Ledger{},
		tasks: map[taskID]entry{}, links: map[[2]string]int64{}, problems: map[string]error{}, readers: map[reader]hearing{},
		meters: map[string][]*meter{},
	}
}

// SetLedger gives the versions, which are nil if there are none, or why they cannot be read.
func (b *Board) SetLedger(l *ledger.Ledger, problem error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.planProblem = problem
	if l != nil {
		b.ledger = l
		maps.DeleteFunc(b.tasks, func(id taskID, _ entry) bool { return b.over(id.version) })
	}
}

func (b *Board) over(version int) bool {
	return b.ledger.Version(version) != nil && !b.ledger.Version(version).Runs()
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
	b.noteReader(status)
	b.meterProcess(status)
	for _, task := range status.Tasks {
		id := taskID{status.Site, task.Version, task.Name}
		own, known := b.tasks[id]
		readAgain := known && status.Time < own.at.UnixMilli()
		if readAgain || b.over(task.Version) {
			continue
		}
		if !known {
			own.sample.mark = event.NoMark
			own.aged.mark = event.NoMark
		} else if task.Mark < own.Mark { // it is recovering, or is an old owner
			keepProgress(&task, &own.TaskStatus)
		}
		own.renew(time.UnixMilli(status.Time), b.pause)
		own.update(task)
		b.tasks[id] = own
	}
	for _, link := range status.Links {
		b.links[[2]string{link.From, link.To}] = link.Bytes
	}
}

// keepProgress gives a report all that an earlier one said had been committed.
func keepProgress(task, earlier *wire.TaskStatus) {
	task.Mark = earlier.Mark
	task.Counts = earlier.Counts
	task.Settled = earlier.Settled
	task.Drained = earlier.Drained
	task.Stops = earlier.Stops
	task.Gaps = earlier.Gaps
	task.Delivered = earlier.Delivered
	task.Corrected = earlier.Corrected
	task.Heard = earlier.Heard
	task.AmendsAt = earlier.AmendsAt
	task.Limit = cmp.Or(task.Limit, earlier.Limit)
}

func (e *entry) update(task wire.TaskStatus) {
	e.TaskStatus = task
	if e.at.Sub(e.sampledAt) >= stall {
		e.aged = e.sample
		e.sample = standing{task.Mark, task.Wants}
		e.sampledAt = e.at
	}
}

// Sites lists the sites that have a part in a running version or, before there is one, those of the configuration.
func (b *Board) Sites() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.activeSites()
}

func (b *Board) activeSites() (names []string) {
	if b.ledger.Live() == nil {
		return b.sites
	}
	for _, v := range b.ledger.Running() {
		for _, site := range v.Sites {
			if b.ledger.Needs(v, site.Name) {
				names = append(names, site.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Report returns the view at a wall time.
func (b *Board) Report(now time.Time) *Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &Report{Name: b.name, Mark: Mark(event.NoMark), Links: []wire.Link{}, Versions: Versions{}, HeldBy: "no rules have been applied", Ledger: b.ledger}
	r.ConfigFlag = configFlag(b.ConfigPath)
	live := b.ledger.Live()
	if live != nil {
		r.Version = live.Version
		r.Control = b.ledger.Control
		r.Format = b.ledger.WriteFormat()
		r.Saving = b.saving(live.Plan, now)
	}
	if r.Format >= wire.AsksFormat {
		r.pace = b.Pace
		for _, v := range b.ledger.Running() {
			r.pace = r.pace.of(v.Plan)
		}
	}
	names := b.activeSites()
	for _, name := range names {
		r.Sites = append(r.Sites, b.site(name, now))
		for _, to := range names {
			bytes := b.links[[2]string{name, to}]
			if bytes > 0 {
				r.Links = append(r.Links, wire.Link{From: name, To: to, Bytes: bytes})
			}
		}
	}
	r.addVersions()
	if b.planProblem != nil {
		r.HeldBy = "the plan cannot be read: " + b.planProblem.Error()
	}
	return r
}

func (b *Board) site(name string, now time.Time) Site {
	site := Site{Name: name, Events: map[string]int64{}, Adapters: b.adapters(name, now), Reads: b.reads(name, now)}
	if b.problems[name] != nil {
		site.Problem = b.problems[name].Error()
	}
	ids := []taskID{{name, 0, wire.SequencerTask}}
	for i := range b.ledger.Versions {
		v := &b.ledger.Versions[i]
		for _, tally := range v.Tallies {
			if tally.Site == name {
				site.count(tally.Events, tally.Rejected)
			}
		}
		if !b.ledger.Needs(v, name) {
			continue
		}
		var dead []bool
		if b.ledger.Lost != nil {
			dead = v.Damage(b.ledger.Lost).Dead
		}
		for _, task := range v.Tasks(name) {
			if dead == nil || !dead[task.Fragment] {
				ids = append(ids, taskID{name, v.Version, v.TaskName(task)})
			}
		}
	}
	for _, id := range ids {
		last, known := b.tasks[id]
		switch {
		case !known:
			last.TaskStatus = wire.TaskStatus{Name: id.name, Version: id.version, State: absent, Mark: event.NoMark, Drained: event.NoMark}
		case last.State != wire.Released && !last.isFresh(now):
			last.State = silent
			last.Waiting = ""
		}
		site.Tasks = append(site.Tasks, Task{TaskStatus: last.TaskStatus, Mark: Mark(last.Mark), Drained: Mark(last.Drained), site: name, at: last.at, aged: last.aged})
		if id.version == 0 || b.ledger.Version(id.version).State != ledger.Correcting { // that has a tally
			site.count(last.Counts.Types, last.Counts.Rejected)
		}
		site.Late += last.Counts.Late
		site.Repeated += last.Counts.Repeated
		if last.Counts.Skipped > 0 && id.version > 0 && b.ledger.Version(id.version).State == ledger.Live { // it is the site's one source
			site.Skipped = last.Counts.Skipped
			site.Undeclared = last.Counts.Undeclared
		}
	}
	return site
}

func (s *Site) count(events map[string]int64, rejected int64) {
	s.DeadLetters += rejected
	for eventType, count := range events {
		s.Events[eventType] += count
	}
}

// Delivery returns a running version's delivery. One that is lost with its site is absent.
func (r *Report) Delivery(version int) *Task {
	control := r.Ledger.Version(version).Control
	task := r.task(control, version, string(plan.Delivery))
	if task != nil {
		return task
	}
	lost := wire.TaskStatus{Name: string(plan.Delivery), Version: version, State: absent}
	return &Task{TaskStatus: lost, Mark: Mark(event.NoMark), Drained: Mark(event.NoMark), site: control}
}
