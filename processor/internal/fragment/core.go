package fragment

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A core is what one kind of fragment does with its merged input.
//
// Before the entries of a tick it has been advanced to that tick, and after them it is advanced to the
// next. It is advanced to each mark that nextDue names, and its state is taken only right after advance.
type core interface {
	start(time int64) error
	feed(l *lane, entry *wire.Entry) error
	nextDue() (mark int64, ok bool)
	advance(mark int64) error
	// size counts the items that it keeps.
	size() int
	// checkpoint appends its state to the head, or gives it in further pages.
	checkpoint(head []byte, whole bool) wire.Checkpoint
	restore(pages [][]byte, mark int64) error
}

func newCore(s *setting, committed *wire.Progress) core {
	// The engine in which an input event first arrives fills in what comes from its stamp, even if no rule runs there.
	gathered := slices.ContainsFunc(s.plan.Fragments, func(other plan.Fragment) bool { return other.Kind == plan.Gather })
	kind := s.fragment.Kind
	switch {
	case kind == plan.Resolver:
		return newResolver(s)
	case kind == plan.History:
		return newTimeMachine(s)
	case kind == plan.Evaluator:
		return newEvaluator(s)
	case kind == plan.Directory:
		return newDirectory(s)
	case kind == plan.Dispatcher:
		return newDispatcher(s)
	case s.plan.CollectsHomes(s.task.Fragment):
		return &combiner{relay: newRelay(s)}
	case kind.Relays() || kind == plan.Source && gathered:
		return newRelay(s)
	case kind == plan.Source:
		return newSource(s)
	case kind == plan.Rules && s.plan.CorrectWithin > 0:
		return newCorrector(s, committed)
	}
	return newRules(s, s.out.route)
}

// stateFormat begins the state of a core that has more than an engine's. Any change to a transfer method needs a new one.
const stateFormat = 1

// engineFormat is the write format that an engine's state needs.
const engineFormat = 2

func newPage(b []byte) *event.Codec {
	c := event.NewEncoder(b)
	event.Int(c, new(stateFormat))
	return c
}

// saveInHead returns a checkpoint that has no other page.
func saveInHead(head []byte, transfer func(*event.Codec)) wire.Checkpoint {
	c := newPage(head)
	transfer(c)
	return wire.Checkpoint{Head: c.Bytes()}
}

func restoreHead(pages [][]byte, transfer func(*event.Codec)) error {
	if len(pages) == 0 {
		return wire.ErrDamaged
	}
	return readPage(pages[0], transfer)
}

func readPage(page []byte, transfer func(*event.Codec)) error {
	c := event.NewDecoder(page, nil)
	var format int
	event.Int(c, &format)
	if format != stateFormat {
		return wire.ErrFormat
	}
	transfer(c)
	return c.Finish()
}

// transferEngine leaves in failure why an engine cannot be restored.
func transferEngine(c *event.Codec, e *engine.Engine, failure *error) {
	var snapshot string
	if !c.Loading() {
		snapshot = event.View(e.Snapshot())
	}
	c.String(&snapshot)
	if c.Loading() && *failure == nil {
		*failure = e.Restore([]byte(snapshot))
	}
}
