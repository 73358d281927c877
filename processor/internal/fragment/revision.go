package fragment

import (
	"cmp"
	"slices"

	"insitu/schemas/wire"
)

// The two views of a lane's past: without the amendments of the latest mark, and with them.
const (
	before = iota
	after
	views
)

// A revised entry is in one view, or in both.
type revised struct {
	lane *lane
	*wire.Entry
	count [views]int
}

func (r *revised) compare(other *revised) int {
	return cmp.Or(r.Stamp.Compare(&other.Stamp), r.lane.index-other.lane.index, compareEntries(r.Entry, other.Entry))
}

// A revision reads some lanes again, with their amendments in the places of the entries that they are about.
// Amendments come later than those, so it reads twice.
type revision struct {
	from, until int64
	now         int64 // the mark that covers the latest amendments
	// wants picks the entries that are of interest.
	wants func(*lane, *wire.Entry) bool

	collecting, reading *rereading
	edits               []revised // in order, once they are collected
	held                *revised  // of the lanes' own, and waiting for the edits before it
	own                 revised
}

func (j *journal) revise(lanes []*lane, from, until, now int64, wants func(*lane, *wire.Entry) bool) *revision {
	j.cachesAll = true
	return &revision{
		from: from, until: until, now: now, wants: wants,
		collecting: j.reread(lanes, from, now), reading: j.reread(lanes, from, until),
	}
}

// next returns an entry that lasts until the next call, or nil after the last.
func (r *revision) next() (*revised, error) {
	if err := r.collect(); err != nil {
		return nil, err
	}
	if err := r.hold(); err != nil {
		return nil, err
	}
	next := r.held
	if len(r.edits) > 0 && (next == nil || r.edits[0].compare(next) < 0) {
		next, r.edits = &r.edits[0], r.edits[1:]
	} else {
		r.held = nil
	}
	for next != nil && len(r.edits) > 0 && r.edits[0].compare(next) == 0 {
		next.count[before] += r.edits[0].count[before]
		next.count[after] += r.edits[0].count[after]
		r.edits = r.edits[1:]
	}
	return next, nil
}

func (r *revision) collect() error {
	for r.collecting != nil {
		l, entry, err := r.collecting.next()
		switch {
		case err != nil:
			return err
		case entry == nil:
			r.collecting = nil
			slices.SortFunc(r.edits, func(a, b revised) int { return a.compare(&b) })
		case entry.IsCarrier():
			if err := r.note(l, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *revision) note(l *lane, carrier *wire.Entry) error {
	a, err := carrier.Amendment()
	if err != nil || a.Change == wire.Started || a.Stamp.Within(r.from) || !a.Stamp.Within(r.until) || !r.wants(l, &a.Entry) {
		return err
	}
	a.Data = slices.Clone(a.Data)
	edit := revised{lane: l, Entry: &a.Entry}
	edit.count[after] = 1
	if a.Change == wire.Removed {
		edit.count[after] = -1
	}
	if a.Carrier.Within(r.now - 1) {
		edit.count[before] = edit.count[after]
	}
	r.edits = append(r.edits, edit)
	return nil
}

func (r *revision) hold() error {
	for r.held == nil {
		l, entry, err := r.reading.next()
		if entry == nil {
			return err
		}
		if !entry.IsCarrier() && r.wants(l, entry) {
			r.own = revised{l, entry, [views]int{1, 1}}
			r.held = &r.own
		}
	}
	return nil
}

// A rerunner is a core that runs the past again, in a twin of its setting.
type rerunner interface {
	feed(l *lane, entry *wire.Entry) error
	advance(mark int64) error
}

// A rerun gives each view of a revision to a core of its own, and amends a task's lanes by the difference.
type rerun struct {
	*revision
	out   *outputs
	cores [views]rerunner
	twins [views]*outputs
	// pauses are marks, in order, at which the cores stop, for pause to do something.
	pauses []int64
	pause  func(mark int64) error
	fed    int   // since the twins were last compared
	floor  int64 // the lowest mark that covers all that has been fed
}

// run goes on where a need has stopped it.
func (r *rerun) run() error {
	const betweenComparisons = 4096
	for {
		entry, err := r.next()
		if err != nil {
			return err
		}
		if entry == nil {
			return r.reach(r.until)
		}
		mark := wire.MarkBefore(&entry.Stamp)
		mustPause := len(r.pauses) > 0 && r.pauses[0] <= mark
		if mustPause || r.fed >= betweenComparisons && mark >= r.floor {
			if err := r.reach(mark); err != nil {
				return err
			}
		}
		for view, core := range r.cores {
			if entry.count[view] <= 0 {
				continue
			}
			if err := core.feed(entry.lane, entry.Entry); err != nil {
				return err
			}
		}
		r.fed++
		r.floor = mark + 1
	}
}

func (r *rerun) reach(mark int64) error {
	for len(r.pauses) > 0 && r.pauses[0] <= mark {
		if err := cmp.Or(r.advance(r.pauses[0]), r.pause(r.pauses[0])); err != nil {
			return err
		}
		r.pauses = r.pauses[1:]
	}
	r.fed = 0
	return cmp.Or(r.advance(mark), r.out.amendBy(r.twins[before], r.twins[after], r.now))
}

func (r *rerun) advance(mark int64) error {
	return cmp.Or(r.cores[before].advance(mark), r.cores[after].advance(mark))
}
