// Package fragment holds the state machines that run a plan's tasks. Blocks go in and records come out.
// A machine has no goroutine, clock or I/O. What it lacks comes back from a step as a Need, for its task to fetch.
package fragment

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Machine is a task without its I/O. Discard it after an error, or after output that was taken and not committed.
//
// A step that returns a Need has stopped before the first thing that depends on it. The next input must be
// the answer, with which that step goes on. Until it has ended, neither Take nor Checkpoint may be called, nor a page taken.
type Machine struct {
	role   role
	inputs *inputs
	status Status

	lack        *lack // what the interrupted step waits for
	interrupted Input
}

// A role is what a machine does with its lanes. It is a shard or a delivery.
type role interface {
	receive(Block) error
	hear([]wire.Cutover)
	order(Orders)
	work(now time.Time) (more bool, err error)
	takeFaults() []engine.Fault
	describe(*Status)
	take(now time.Time, hurry bool) Output
	checkpoint(whole bool) wire.Checkpoint
	format() int
	epoch() wire.Epoch
}

// Result is what a step asks of its caller.
type Result struct {
	More bool // the machine has more work to do, or wants another OldBlock
	Need Need
	// Faults has each run-time fault once, unless a restart comes before its commit. It is also set with an error.
	Faults []engine.Fault
}

// Step takes one input. Only Work moves the mark and makes output.
func (m *Machine) Step(in Input) (Result, error) {
	more, err := m.step(in)
	result := Result{More: more, Faults: m.role.takeFaults()}
	if m.lack != nil && err == nil {
		result.Need = m.lack.need
	}
	return result, err
}

func (m *Machine) step(in Input) (more bool, err error) {
	if m.lack == nil {
		return m.attempt(in)
	}
	old, isOld := in.(OldBlock)
	if isOld && m.lack.reread != nil {
		return m.lack.reread(old.Record)
	}
	if err := m.lack.fill(in); err != nil {
		return false, err
	}
	m.lack = nil
	if m.interrupted == nil { // the need came from New
		return false, nil
	}
	return m.attempt(m.interrupted)
}

// attempt keeps an input for another try if the machine lacks something for it.
func (m *Machine) attempt(in Input) (more bool, err error) {
	m.interrupted = nil
	more, err = m.apply(in)
	lacking, ok := errors.AsType[*lack](err)
	if !ok {
		return more, err
	}
	m.lack = lacking
	m.interrupted = in
	return false, nil
}

func (m *Machine) apply(in Input) (more bool, err error) {
	switch in := in.(type) {
	case Work:
		return m.role.work(in.Now)
	case Block:
		return false, m.role.receive(in)
	case Fetched:
		m.inputs.noteFetched(in)
	case Close:
		m.inputs.close(in.Lane)
	case Skip:
		m.inputs.skip(in)
	case Cutovers:
		m.role.hear(in)
	case Orders:
		m.role.order(in)
	case CodicilChunk:
		return false, m.inputs.testators[in.Testator].add(in)
	case Heard:
		t := m.inputs.testators[in.Testator]
		t.heard = max(t.heard, in.Mark)
	default:
		return false, fmt.Errorf("the machine has not asked for a %T", in)
	}
	return false, nil
}

// Status is where a machine stands.
type Status struct {
	Mark      int64
	StateSize int
	Lanes     []LaneStatus     // in the order of Inlets
	Testators []TestatorStatus // in the order of Testators
	Slowest   int              // the lane that holds the mark back
	Sent      []int64          // by output lane: the mark of its last block
	// Wanted are the marks without which something that it holds, or a timer, cannot take its turn.
	Wanted wire.Order

	// Owes is set if there will be output to take at Due, even if nothing else happens.
	Owes bool
	Due  time.Time
	// Urgent is set if the machine is full, or if a cutover waits for its output.
	Urgent bool
	// Unsaved is set if a snapshot can be taken, and would differ from the last.
	Unsaved bool
}

// LaneStatus is where a machine stands in one input lane.
type LaneStatus struct {
	Cursor wire.Cursor // reading from here brings back all that is not yet consumed
	Mark   int64       // of its last block
	Wanted bool        // more should be fetched
	Over   bool        // nothing more is needed, ever
}

// TestatorStatus is where a machine stands in the codicils of one task.
type TestatorStatus struct {
	Next   int64 // reading from this offset brings back all that is not yet taken
	Wanted bool
}

// Status returns a value that the next call overwrites. Step, Take and Checkpoint may each change it.
func (m *Machine) Status() *Status {
	for i, l := range m.inputs.lanes {
		m.status.Lanes[i].Cursor = l.cursor
		m.status.Lanes[i].Mark = l.mark
	}
	for i, t := range m.inputs.testators {
		m.status.Testators[i] = TestatorStatus{Next: t.next, Wanted: len(t.waiting) == 0}
	}
	m.role.describe(&m.status)
	return &m.status
}

// Take returns the output since the last call. With hurry, no bare mark is held back.
func (m *Machine) Take(now time.Time, hurry bool) Output { return m.role.take(now, hurry) }

// Checkpoint returns the present state, from which New goes on. Its pages may be taken between later steps.
// Unless whole is set, it may build on the one before, which must have been taken to its end and kept.
func (m *Machine) Checkpoint(whole bool) wire.Checkpoint { return m.role.checkpoint(whole) }

// Format returns the write format that a checkpoint needs.
func (m *Machine) Format() int { return m.role.format() }

// Epoch returns the statistics since the last call.
func (m *Machine) Epoch() wire.Epoch { return m.role.epoch() }

// Options are the settings of a machine.
type Options struct {
	StateLimit int
	Memory     engine.Memory // nil has room for all
	// Halts are the errors of the earlier machines since the last commit.
	Halts []*HaltError
	// MarkInterval sets the pace of the lanes between sites.
	MarkInterval time.Duration
	// Emptied has the output lanes that have lost all that was written. A reader that had not begun cannot tell.
	Emptied []plan.Lane
	// CacheBytes is the memory in which a time machine keeps its latest events, and a task its latest blocks, to spare them replays.
	CacheBytes int
	// Strained shrinks the limits by which corrections are divided, so that a small test meets them all.
	Strained bool
	// Delivered has the stamps of the detections that lie in a delivery's overlap.
	Delivered map[string]bool
}

// New returns the machine of a task, given its last snapshot and progress, or neither.
// With progress alone, it reads its lanes from their beginnings, and writes nothing within that mark.
// If it also returns a need, the first input must be the answer.
func New(p *plan.Bound, task plan.Task, options Options, snapshot wire.Snapshot, progress *wire.Progress) (*Machine, Need, error) {
	inlets := Inlets(p, task)
	state, pages, err := decodeState(snapshot, inlets)
	if err != nil {
		return nil, nil, err
	}
	if progress == nil {
		progress = &wire.Progress{Mark: event.NoMark}
	}
	m := &Machine{inputs: newInputs(inlets, state.Cursors, Testators(p, task))}
	m.status.Lanes = make([]LaneStatus, len(inlets))
	m.status.Testators = make([]TestatorStatus, len(m.inputs.testators))
	life := newLife(p, task, state)
	if life.fragment.Kind == plan.Delivery {
		d := newDelivery(m.inputs, life, progress, options.Delivered)
		m.role = d
		return m, nil, cmp.Or(restorePast(state.Past, d.transferPast), d.editions.restore(pages))
	}
	s := newShard(newSetting(m.inputs, life, task, options, progress), state, progress)
	m.role = s
	m.lack, err = s.restore(state.Past, pages)
	if m.lack != nil {
		return m, m.lack.need, nil
	}
	return m, nil, err
}

// decodeState cuts a snapshot in two. Without one, it returns the state of a task that has read nothing.
func decodeState(snapshot wire.Snapshot, inlets []Inlet) (state *wire.ShardState, pages [][]byte, err error) {
	if snapshot.Head == nil {
		state = &wire.ShardState{Start: event.NoMark, Mark: event.NoMark, Drained: event.NoMark}
		for _, inlet := range inlets {
			state.Cursors = append(state.Cursors, inlet.firstCursor())
		}
		return state, nil, nil
	}
	state, pages, err = snapshot.Shard()
	if err != nil {
		return nil, nil, err
	}
	if len(state.Cursors) != len(inlets) {
		return nil, nil, fmt.Errorf("%w: the snapshot is of another plan", wire.ErrDamaged)
	}
	return state, pages, nil
}

// CommitBytes is the output at which a machine stops stepping until it is taken.
const CommitBytes = 4 << 20

// Output is what one transaction must hold.
type Output struct {
	Blocks     [][][]byte // by output lane
	Letters    [][]byte
	Detections []Detection
	Handover   [][]byte // for the next version
	Shares     []Share
	Keepings   []Keeping
	Codicils   []Codicil
	Savings    []Saving // of the units that have stopped
	// Complete is, from a delivery, a mark within which all versions have delivered all; or event.NoMark.
	Complete int64
	// Save is set if a snapshot must be part of the transaction.
	Save bool

	// Progress is the record that the transaction ends with.
	wire.Progress
}

// Share is what the homes of the next version at one site get.
type Share struct {
	Version   int
	Partition int32
	Records   [][]byte
}

// Codicil is the records of one, for a partition of the site's topic.
type Codicil struct {
	Partition int32
	Records   [][]byte
}

// Detection is a record for the detections topic.
type Detection struct {
	Stamp, JSON []byte
	Withdrawn   []byte // the detection that it withdraws, if it does
}
