// Package cutover decides the next step in the life of each version. It does no I/O.
//
// Every step is conditional on the ledger, so any number of drivers may run at once, and
// one may die at any point. What a driver remembers only times its patience.
package cutover

import (
	"fmt"
	"slices"
	"time"

	"insitu/adaptation/status"
	"insitu/internal/base/event"
	"insitu/schemas/ledger"
)

const (
	// holdPatience is how long the sites that answer are held for one that does not.
	holdPatience = 3 * time.Second
	// quickCatchUp is how soon a version must reach the live one's mark to count as being up with it.
	quickCatchUp = 5 * time.Second
	maxRounds    = 10
)

// Driver takes versions through their lives.
type Driver struct {
	// StartTimeout is for how long a task of a starting version may be missing.
	StartTimeout time.Duration
	// Quiet is for how long a version that was reopened must have had nothing to correct, before it is retired again.
	Quiet time.Duration

	amended   int64     // the last mark at which such a version has corrected
	amendedAt time.Time // when it learnt that

	version  int       // that the fields below are about
	round    int       // the last in which it has seen the version held
	heldAt   time.Time // when it first saw that
	troubled time.Time // since when some task has not been running
	target   int64     // the mark that the version must reach
	targetAt time.Time // when that was set
}

// Next returns the entry that is due, or nil.
func (d *Driver) Next(r *status.Report, now time.Time) *ledger.Entry {
	if mayRetire(r) && d.hasBeenQuiet(r, now) {
		return retirement(r, r.Ledger.Running()[0])
	}
	if kept := r.Ledger.Kept(); len(kept) > ledger.MostKept || len(kept) > 0 && len(r.Ledger.Unrecovered()) == 0 && r.MayDiscard(kept[0]) {
		return &ledger.Entry{Step: ledger.Discard, Version: kept[0].Version}
	}
	v := r.Ledger.Pending()
	if v == nil {
		return nil
	}
	if v.Version != d.version {
		*d = Driver{StartTimeout: d.StartTimeout, Quiet: d.Quiet, version: v.Version, round: -1}
	}
	if v.State == ledger.Holding {
		return d.verdict(r, v, now)
	}
	return d.readiness(r, v, now)
}

// mayRetire reports whether the oldest version that runs has nothing more to give.
// None retires during a drop, since where that falls is worked out from the tasks of all versions that ran then.
func mayRetire(r *status.Report) bool {
	running := r.Ledger.Running()
	if len(running) < 2 || len(r.Ledger.Unrecovered()) > 0 {
		return false
	}
	return r.Ledger.Successor(running[0]) != nil && r.Unfinished(running[0].Version) == ""
}

// hasBeenQuiet spares a version that late events keep coming for many stops and starts.
func (d *Driver) hasBeenQuiet(r *status.Report, now time.Time) bool {
	v := r.Ledger.Running()[0]
	if v.State != ledger.Correcting {
		return true
	}
	if amended := r.LastAmended(v); amended > d.amended || d.amendedAt.IsZero() {
		d.amended, d.amendedAt = amended, now
	}
	return now.Sub(d.amendedAt) >= d.Quiet
}

// retirement keeps what a version has counted, since its tasks will report no more.
func retirement(r *status.Report, v *ledger.Version) *ledger.Entry {
	e := &ledger.Entry{Step: ledger.Retire, Version: v.Version, Time: r.Ledger.Successor(v).Cutover}
	if v.CorrectWithin > 0 {
		e.Corrected, _ = r.CorrectedBy(v)
	}
	for _, task := range r.Tasks(v.Version) {
		if e.Time != event.MinTime {
			e.Time = max(e.Time, int64(task.Drained))
		}
		tally := tallyOf(e, task.Site())
		for name, count := range task.Counts.Types {
			tally.Events[name] += count
		}
		tally.Rejected += task.Counts.Rejected
		if task == r.Delivery(v.Version) {
			tally.Detections = task.Counts.Detections
		}
	}
	return e
}

func tallyOf(e *ledger.Entry, site string) *ledger.Tally {
	i := slices.IndexFunc(e.Tallies, func(t ledger.Tally) bool { return t.Site == site })
	if i < 0 {
		i = len(e.Tallies)
		e.Tallies = append(e.Tallies, ledger.Tally{Site: site, Events: map[string]int64{}})
	}
	return &e.Tallies[i]
}

// readiness has the sites hold their marks once a starting version runs and has caught up, or else aborts it in the end.
func (d *Driver) readiness(r *status.Report, v *ledger.Version, now time.Time) *ledger.Entry {
	abort := func(why string) *ledger.Entry {
		return &ledger.Entry{Step: ledger.Abort, Version: v.Version, Reason: why}
	}
	why, stopped := r.NotRunning(v.Version)
	switch {
	case stopped:
		return abort(why)
	case v.Round >= maxRounds:
		return abort(fmt.Sprintf("in %d tries, not every site held its mark within %s", v.Round, holdPatience))
	case why == "":
		d.troubled = time.Time{}
		if d.caughtUp(r, v, now) {
			return &ledger.Entry{Step: ledger.Hold, Version: v.Version, Round: v.Round + 1}
		}
	case d.troubled.IsZero():
		d.troubled = now
	case now.Sub(d.troubled) >= d.StartTimeout:
		return abort(fmt.Sprintf("it did not start within %s: %s", d.StartTimeout, why))
	}
	return nil
}

// caughtUp reports whether a version has replayed what it must, so that detections would not pause at its cutover.
func (d *Driver) caughtUp(r *status.Report, v *ledger.Version, now time.Time) bool {
	// If it took long to reach its target, the live version has moved on meanwhile.
	outdated := now.Sub(d.targetAt) >= quickCatchUp && reached(r, v, d.target)
	if d.targetAt.IsZero() || outdated {
		d.targetAt = now
		d.target = int64(r.Mark)
		for _, sequencer := range sequencersOf(r, v) {
			d.target = min(d.target, int64(sequencer.Mark))
		}
	}
	return reached(r, v, d.target)
}

// reached leaves out the delivery, which waits for the commit. Each fragment on the way may hold a millisecond back for corrections.
func reached(r *status.Report, v *ledger.Version, mark int64) bool {
	var slack int64
	if v.BaseCorrects {
		slack = int64(len(v.Fragments))
	}
	behind := func(task *status.Task) bool { return int64(task.Mark)+slack < mark && task != r.Delivery(v.Version) }
	return mark <= v.From || !slices.ContainsFunc(r.Tasks(v.Version), behind)
}

func sequencersOf(r *status.Report, v *ledger.Version) []*status.Task {
	return slices.DeleteFunc(r.Tasks(0), func(sequencer *status.Task) bool { return v.Site(sequencer.Site()) == nil })
}

// verdict sets the cutover at the highest mark that is held. No task has passed that, whatever the progress reports say.
func (d *Driver) verdict(r *status.Report, v *ledger.Version, now time.Time) *ledger.Entry {
	if d.round != v.Round {
		d.round = v.Round
		d.heldAt = now
	}
	commit := &ledger.Entry{Step: ledger.Commit, Version: v.Version, Round: v.Round, Time: max(r.Ledger.Live().Cutover, v.Anchor)}
	for _, sequencer := range sequencersOf(r, v) {
		switch {
		case sequencer.Holds == v.Version && sequencer.Round == v.Round:
			commit.Time = max(commit.Time, int64(sequencer.Mark))
		case now.Sub(d.heldAt) >= holdPatience:
			return &ledger.Entry{Step: ledger.Release, Version: v.Version, Round: v.Round}
		default:
			return nil
		}
	}
	return commit
}
