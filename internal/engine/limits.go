package engine

import (
	"errors"
	"fmt"

	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// ErrStateLimit is wrapped by the error of a unit whose state has outgrown a limit.
var ErrStateLimit = errors.New("state limit reached")

// Memory is the room that a process has for the state of its rules.
type Memory interface {
	// Resize notes that state has grown or shrunk, and returns the bytes that one unit may now keep.
	Resize(bytes int64) (allowed int64)
	// MakeRoom is called before a copy of some state is made in one piece.
	MakeRoom(bytes int64)
}

// LimitError says which unit cannot go on. Dropping some of its state instead would change its rows.
type LimitError struct {
	Unit *ir.Unit // nil for a fire-and-forget query
	// What names the thing that grew, as in "the statement Unpaid".
	What string
	// One of these is the limit that it passed, and the other is zero.
	Items, Bytes int64
}

func (l *LimitError) Unwrap() error { return ErrStateLimit }

func (l *LimitError) Error() string {
	const advice = "bound it with a window or a timer:within, or raise"
	if l.Items > 0 {
		return fmt.Sprintf("%v: %s keeps more than %d events, groups, rows or partial matches; %s the limit", ErrStateLimit, l.What, l.Items, advice)
	}
	return fmt.Sprintf("%v: %s needs more than the %d MiB of memory that it may have; %s the memory for state", ErrStateLimit, l.What, l.Bytes>>20, advice)
}

const (
	// passingBytes is what a row takes that lasts for one step.
	passingBytes = 200
	// reportBytes is by how much a unit changes before the process hears of it.
	reportBytes = 64 << 10
	// fewPassing are too few to ask the process about.
	fewPassing = reportBytes / passingBytes
)

func (u *unit) mayBeFull() bool { return u.Grown || u.Items > u.engine.options.StateLimit }

// fits reports whether the unit can keep so many more items for the present step, and fails it if not.
func (u *unit) fits(s *statement, passing int) bool {
	if passing < fewPassing && !u.Grown && u.Items+passing <= u.engine.options.StateLimit {
		return true
	}
	return u.check(s, u.Items+passing, passing, s.blamed)
}

// fitsQueue is fits for the work that a statement has caused, and that waits for its turn.
func (u *unit) fitsQueue(s *statement, length int, queue string) {
	if length >= min(fewPassing, u.engine.options.StateLimit) {
		u.check(s, length, length, func() string { return queue + " " + s.Name })
	}
}

func (u *unit) check(s *statement, items, passing int, what func() string) bool {
	u.Grown = false
	if most := u.engine.options.StateLimit; items > most {
		u.engine.fail(&LimitError{Unit: s.Unit, What: what(), Items: int64(most)})
		return false
	}
	needed := u.Bytes() + int64(passing)*passingBytes
	if change := needed - u.reported; change > -reportBytes && change < reportBytes {
		return true
	}
	growing := needed > u.reported
	if allowed := u.report(); growing && needed > allowed {
		u.engine.fail(&LimitError{Unit: s.Unit, What: what(), Bytes: max(allowed, 1)})
		return false
	}
	return true
}

// blamed names what grows in the statement's turn.
func (s *statement) blamed() string {
	switch target := s.target(); {
	case target == nil:
		return "the statement " + s.Name
	case target.IsTable():
		return "the table " + target.Name
	default:
		return "the statement " + target.Owner.Name
	}
}

// report tells the process what the unit takes.
func (u *unit) report() (allowed int64) {
	change := u.Bytes() - u.reported
	u.reported += change
	u.noteSize()
	if u.engine.options.Memory == nil {
		return arena.MaxBytes
	}
	return min(u.engine.options.Memory.Resize(change), arena.MaxBytes)
}

// fail ends the work at hand. State that is being loaded is over no limit, so that it can be stopped and set aside whole.
func (e *Engine) fail(cause *LimitError) {
	if e.err == nil && !e.loading {
		e.err = cause
	}
}

// StateSize counts the items that the statements keep.
func (e *Engine) StateSize() (items int) {
	for _, u := range e.units {
		items += u.Items
	}
	return items
}

// StateBytes is the memory that those take.
func (e *Engine) StateBytes() (bytes int64) {
	for _, u := range e.units {
		bytes += u.Bytes()
	}
	return bytes
}
