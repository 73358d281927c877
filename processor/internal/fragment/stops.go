package fragment

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// HaltError is the error of a step in which a unit passed a limit, which may have left the machine half changed.
// A new machine that has it among its Options replays to the mark, sets the unit's state aside there, and goes on without it.
// Whether a limit is passed depends on the process, so the stop is committed with a snapshot, and every later replay agrees.
type HaltError struct {
	wire.Stop
	// Unborn keeps the unit from starting at all, since starting is what passed the limit.
	Unborn bool
}

func (h *HaltError) Error() string { return h.Cause }

// Saving is state that has been set aside, in the records of a snapshot.
type Saving struct {
	wire.Saved
	Records [][]byte
}

// halting turns the error of a unit that has passed a limit into a HaltError.
func (s *shard) halting(err error) error {
	halt, ok := errors.AsType[*HaltError](err)
	if ok {
		halt.Mark = s.mark
		return halt
	}
	passed, ok := errors.AsType[*engine.LimitError](err)
	if !ok || passed.Unit == nil || passed.Unit.Stateless {
		return err
	}
	limit := wire.Limit{Items: passed.Items, Bytes: passed.Bytes}
	return &HaltError{Stop: wire.Stop{Unit: passed.Unit.ID, Mark: s.mark, Cause: passed.Error(), Limit: limit}}
}

func (s *setting) isStopped(unit *ir.Unit) bool { return s.stopOf(unit) != nil }

func (s *setting) stopOf(unit *ir.Unit) *wire.Stop {
	for i := range s.stops {
		if s.stops[i].Unit == unit.ID {
			return &s.stops[i]
		}
	}
	return nil
}

func (s *setting) isUnborn(unit *ir.Unit) bool {
	return slices.ContainsFunc(s.Halts, func(h *HaltError) bool { return h.Unborn && h.Unit == unit.ID })
}

// owns reports whether the task runs a stateful unit, or some of its keys.
func (s *setting) owns(unit *ir.Unit) bool { return ownsAt(s.fragment, s.shard, unit) }

func ownsAt(f *plan.Fragment, shard int, unit *ir.Unit) bool {
	hosted := !unit.Stateless && slices.Contains(f.Units, unit.ID)
	return hosted && (unit.Keyed || engine.HomeShard(unit, f.Shards) == shard)
}

// awaitStops has the units stop that a notice concerns, once the shard gets there.
func (s *shard) awaitStops(n wire.Notice) {
	stopped := s.plan.Program.Units[n.Unit]
	for _, unit := range s.plan.Program.StoppedWith(stopped) {
		if s.owns(unit) {
			s.awaitStop(wire.Stop{Unit: unit.ID, Mark: n.From, Cause: causeWith(stopped, unit), Follows: unit != stopped})
		}
	}
}

func causeWith(stopped, unit *ir.Unit) string {
	if unit == stopped {
		return "a task that sends it events has stopped for it"
	}
	return fmt.Sprintf("it reads the rows of %s, which has stopped", stopped.Statements[0].Name)
}

func (s *shard) awaitStop(stop wire.Stop) {
	s.stopping = append(s.stopping, stop)
	s.milestone = min(s.milestone, s.dueOf(&stop))
}

// dueOf returns the mark at which a unit is to stop. One that has not started yet does that first, since it may inherit state.
func (s *shard) dueOf(stop *wire.Stop) int64 {
	unit := s.plan.Program.Units[stop.Unit]
	if s.life.phase == shadow && s.owns(unit) && !s.isUnborn(unit) {
		return max(stop.Mark, s.life.wakes(unit))
	}
	return stop.Mark
}

func (s *shard) nextMilestone() int64 {
	next := s.life.next(s.mark, s.hosted)
	if c, corrects := s.core.(*corrector); corrects && c.committed != nil {
		next = min(next, c.committed.Mark)
	}
	for i := range s.stopping {
		next = min(next, s.dueOf(&s.stopping[i]))
	}
	return next
}

func (s *shard) stopWhatIsDue() {
	for i := 0; i < len(s.stopping); {
		stop := s.stopping[i]
		if s.dueOf(&stop) > s.mark {
			i++
			continue
		}
		s.stopping = slices.Delete(s.stopping, i, i+1)
		unit := s.plan.Program.Units[stop.Unit]
		if !s.isStopped(unit) {
			stop.Mark = s.published()
			parcels := s.export(unit)
			s.stop(stop) // which frees the memory that saving needs
			s.stopOf(unit).Saved = s.save(unit, parcels)
		}
	}
}

// published returns the mark within which this version and those before it have given the task's rows.
// Before its cutover that is not known yet, and so the stops are raised to it then.
func (s *shard) published() int64 {
	mark := max(s.mark, s.out.committed)
	if s.life.resumes != event.Forever {
		return max(mark, s.life.resumes)
	}
	return mark
}

// stop frees a unit, and tells the tasks after this one. The units here that read it stop at once.
func (s *shard) stop(stop wire.Stop) {
	unit := s.plan.Program.Units[stop.Unit]
	stop.Rules = strings.Join(s.plan.Names(unit.ID), ", ")
	s.stops = slices.DeleteFunc(s.stops, func(earlier wire.Stop) bool { return earlier.Unit == stop.Unit })
	s.stops = append(s.stops, stop)
	s.changes++
	s.moved = true
	core, ok := s.core.(stopper)
	if ok {
		core.stop(unit)
	}
	s.awaitStops(wire.Notice{Unit: unit.ID, From: s.mark})
	s.out.notify(wire.Notice{Unit: unit.ID, Stops: true, From: max(s.mark, s.out.committed), Until: event.Forever})
}

// A stopper is a core that keeps something for a unit.
type stopper interface{ stop(*ir.Unit) }

// export returns a unit's state as a parcel, or nothing if it has none here that could go on.
func (s *shard) export(unit *ir.Unit) [][]byte {
	r := s.rules()
	if r == nil || !r.engine.Awake(unit) || s.life.phase >= draining {
		return nil
	}
	return [][]byte{r.engine.Bequeath(s.identity(), unit, unit)}
}

// save has the next commit write a unit's parcels, and returns where they will be.
func (s *shard) save(unit *ir.Unit, parcels [][]byte) []wire.Saved {
	if parcels == nil {
		return nil
	}
	state := wire.Bequest{Notices: s.gapsOf(unit, s.mark)} // it still lacks those events when it resumes
	for _, parcel := range parcels {
		state.Parcels = append(state.Parcels, wire.Parcel{Donor: unit.ID, Heir: unit.ID, State: parcel})
	}
	saved := wire.Saved{Site: s.fragment.Site, Version: s.plan.Version, Task: s.plan.TaskIndex(s.task), Unit: unit.ID, Mark: s.mark}
	s.out.savings = append(s.out.savings, Saving{saved, s.split(&state)})
	return []wire.Saved{saved}
}
