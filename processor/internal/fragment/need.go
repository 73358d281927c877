package fragment

import (
	"errors"
	"fmt"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A Need is something that a machine cannot go on without. Each type names the input that answers it.
type Need interface{ need() }

// NeedSuccessor asks for the plan of a version that has been committed. The answer is a Successor.
type NeedSuccessor struct{ Version int }

// Successor is the plan of the next version.
type Successor struct{ Plan *plan.Bound }

// NeedBequest asks for what a task of the base, or of the machine's own version, hands over. The answer is a Bequest.
type NeedBequest struct {
	Version int
	Site    string
	Task    int
	// Share asks for what it has for the machine's site alone.
	Share bool
}

// Bequest has no State if its task is lost. Err is ErrGone once the base is, and any other fails the step.
type Bequest struct {
	State *wire.Bequest
	Err   error
}

// NeedSnapshot asks for a snapshot of a task of the base at the same site, from a mark on and after that version's cutover.
// The answer is a Snapshot.
type NeedSnapshot struct {
	Task int
	Mark int64
}

// Snapshot is a core's state at a mark, and the plan that it is of. Err is ErrGone once the base is.
type Snapshot struct {
	Mark  int64
	Pages [][]byte
	Plan  *plan.Bound
	Err   error
}

// Fits reports whether a task's state answers the need.
func (n NeedSnapshot) Fits(state *wire.ShardState) bool {
	return state.Mark >= n.Mark && state.Start != event.NoMark && phase(state.Phase) >= live
}

// NeedSaved asks for state that was set aside when a unit stopped. The answer is a Saved.
type NeedSaved wire.Saved

// Saved is state that was set aside and the plan of that time, or why they cannot be had.
type Saved struct {
	State *wire.Bequest
	Plan  *plan.Bound
	Err   error
}

// ErrGone is the error of state that was set aside or handed over, and is no longer there.
var ErrGone = errors.New("its state is gone")

// NeedKept asks for state that the task has kept for corrections. The answer is a Kept.
type NeedKept Keepsake

// Kept has the error ErrGone if the state is no longer there.
type Kept struct {
	State *wire.Codicil
	Err   error
}

// NeedBlocks asks for the next blocks of a lane from an offset on, which the machine has passed. The answer is an OldBlocks.
type NeedBlocks struct {
	Lane   int
	Offset int64
	Until  int64 // no further fetch is wanted from this offset on
}

// OldBlocks are all that lie below Next. If Skipped is set, the offset was gone, and they are the oldest that are left.
type OldBlocks struct {
	Blocks  []Block
	Next    int64
	Skipped bool
}

// NeedVerdict asks whether a cutover that has come from another site stands. The answer is a Verdict.
type NeedVerdict struct {
	From    string // the site
	Cutover wire.Cutover
}

// Verdict says whether a cutover stands. One does not if only a control site that is now lost had heard of it.
// Its lane is then read no further.
type Verdict struct{ Stands bool }

// NeedReplay asks for a lane again, from an offset to the last block that the machine has been given.
// The answer is each of those as an OldBlock, for as long as the result asks for more, and then Replayed.
type NeedReplay struct {
	Lane   int
	Offset int64
}

// OldBlock is a record that is read again. The machine copies the few events that it wants, and keeps nothing else.
type OldBlock struct{ Record []byte }

// Replayed ends a replay. It is not Whole if the offset was gone, and the blocks were those that are left.
type Replayed struct{ Whole bool }

func (NeedKept) need()      {}
func (NeedBlocks) need()    {}
func (Kept) input()         {}
func (OldBlocks) input()    {}
func (NeedSuccessor) need() {}
func (NeedBequest) need()   {}
func (NeedSnapshot) need()  {}
func (NeedSaved) need()     {}
func (NeedVerdict) need()   {}
func (NeedReplay) need()    {}
func (Successor) input()    {}
func (Bequest) input()      {}
func (Snapshot) input()     {}
func (Saved) input()        {}
func (Verdict) input()      {}
func (OldBlock) input()     {}
func (Replayed) input()     {}

// A lack is the error that carries a need up to Step. After the answer, Step applies the same input again.
// So code that returns one must have changed nothing that it would change a second time.
type lack struct {
	need   Need
	fill   func(answer Input) error
	reread func(record []byte) (more bool, err error) // only for a replay
}

func (l *lack) Error() string { return fmt.Sprintf("the machine lacks the answer to its %T", l.need) }

// ask returns the lack of an answer, which keep is to put where the next try finds it.
func ask[Answer Input](need Need, keep func(Answer) error) *lack {
	l := &lack{need: need}
	l.fill = func(in Input) error {
		answer, ok := in.(Answer)
		if !ok {
			return fmt.Errorf("a %T is no answer to a %T", in, need)
		}
		return keep(answer)
	}
	return l
}
