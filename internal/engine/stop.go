package engine

import (
	"errors"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Stop frees the state of some units, right after Start or Advance. They are dormant from then on.
func (e *Engine) Stop(units ...*ir.Unit) {
	e.silence(units)
	e.freeStopped()
}

// contain lets the other units go on once one has passed a limit, if the caller has asked for that.
// The unit's state may be half changed, so nothing touches it again.
func (e *Engine) contain() {
	failure, ok := errors.AsType[*LimitError](e.err)
	if !ok || e.options.Stopped == nil || failure.Unit == nil {
		return
	}
	e.err = nil
	e.silence(e.program.StoppedWith(failure.Unit))
	e.options.Stopped(failure)
}

func (e *Engine) silence(units []*ir.Unit) {
	for _, source := range units {
		if u := e.unitOf(source); u != nil {
			u.dormant = true
			e.stopping = append(e.stopping, u)
		}
	}
}

// freeStopped lets go of all that the units which have stopped kept. No step may be under way.
func (e *Engine) freeStopped() {
	if e.stopping == nil {
		return
	}
	e.abandonCheckpoint()
	for _, u := range e.stopping {
		clear(u.statements)
		u.empty()
		u.report()
		for _, variable := range u.plan.Variables {
			e.variables[variable.ID] = variable.Initial
		}
	}
	e.stopping = nil
	e.step.heard = nil
	e.step.rows = nil
	draining := false
	e.eachStatement(func(u *unit, s *statement) { draining = draining || u.of(s).draining })
	if !draining {
		e.open = 0
	}
}

func (u *unit) empty() {
	e := u.engine
	e.dropLines(func(l *line) bool { return l.unit == u })
	clear(e.timers.firing[:cap(e.timers.firing)])
	u.clearHeap()
}

// compact moves the unit's state to a new and smaller heap, by way of its stored form.
func (u *unit) compact() {
	stored := event.NewEncoder(nil)
	newTransfer(stored, u).everything()
	u.empty()
	u.engine.load(func() {
		newTransfer(event.NewDecoder(stored.Bytes(), u.engine.program.Schemas), u).everything()
	})
}
