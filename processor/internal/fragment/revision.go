package fragment

import (
	"cmp"
	"slices"

	"insitu/schemas/wire"
)

// The two views of a lane's past: without the latest amendments, and with them.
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

// editBytes is how much a revision holds of the amendments, unless one millisecond has more. It collects the later ones anew.
const editBytes = 64 << 20

// A revision reads some lanes again, with their amendments in the places of the entries that they are about.
type revision struct {
	journal *journal
	lanes   []*lane
	// carried has, for each view, the mark that covers its amendments' carriers.
	carried [views]int64
	// wants picks the amendments that are of interest.
	wants   func(*lane, *wire.Entry) bool
	reading *rereading
	held    *revised // of the lanes' own, and waiting for the edits before it
	own     revised

	// The edits are those between the marks from and until, and they end at last. They are in order once they are collected.
	edits             []revised
	from, until, last int64
	bytes             int
	collecting        *carrierScan
}

func (j *journal) revise(lanes []*lane, from, until int64, carried [views]int64, wants func(*lane, *wire.Entry) bool) *revision {
	return &revision{
		journal: j, lanes: lanes, carried: carried, wants: wants, reading: j.reread(lanes, from, until),
		until: from, last: min(until, carried[after]),
	}
}

// next returns an entry that lasts until the next call, or nil after the last.
func (r *revision) next() (*revised, error) {
	if err := r.hold(); err != nil {
		return nil, err
	}
	for r.lacksEdits() {
		if err := r.collect(); err != nil {
			return nil, err
		}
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

func (r *revision) hold() error {
	for r.held == nil {
		l, entry, err := r.reading.next()
		if entry == nil {
			return err
		}
		if !entry.IsCarrier() {
			r.own = revised{l, entry, [views]int{1, 1}}
			r.held = &r.own
		}
	}
	return nil
}

func (r *revision) lacksEdits() bool {
	return r.collecting != nil || len(r.edits) == 0 && r.until < r.last && (r.held == nil || !r.held.Stamp.Within(r.until))
}

func (r *revision) collect() error {
	if r.collecting == nil {
		r.from, r.until, r.bytes = r.until, r.last, 0
		r.collecting = r.journal.scan(r.lanes, func(b batch) bool { return b.latest >= r.from && b.earliest < r.until })
	}
	if err := r.collecting.each(r.note); err != nil {
		return err
	}
	r.collecting = nil
	r.sortEdits()
	return nil
}

func (r *revision) sortEdits() {
	slices.SortFunc(r.edits, func(a, b revised) int { return a.compare(&b) })
}

func (r *revision) note(l *lane, a *wire.Amendment) error {
	isInRange := !a.Stamp.Within(r.from) && a.Stamp.Within(r.until) && a.Carrier.Within(r.carried[after])
	if !a.HasEntry() || !isInRange || !r.wants(l, &a.Entry) {
		return nil
	}
	a.Data = slices.Clone(a.Data)
	edit := revised{lane: l, Entry: &a.Entry}
	edit.count[after] = 1
	if a.Change == wire.Removed {
		edit.count[after] = -1
	}
	if a.Carrier.Within(r.carried[before]) {
		edit.count[before] = edit.count[after]
	}
	r.edits = append(r.edits, edit)
	if r.bytes += 2 * heldBytes(edit.Entry); r.bytes > r.journal.editBytes {
		r.putOffHalf()
	}
	return nil
}

// putOffHalf leaves the later half of the edits for another collection.
func (r *revision) putOffHalf() {
	r.sortEdits()
	r.until = wire.MarkBefore(&r.edits[len(r.edits)/2].Stamp) + 1
	r.edits = slices.DeleteFunc(r.edits, func(edit revised) bool { return !edit.Stamp.Within(r.until) })
	r.bytes /= 2
}
