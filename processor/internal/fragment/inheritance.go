package fragment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"insitu/internal/base/ir"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// An estate is what a shard has been given to start its units with. It is dropped once they have started.
type estate struct {
	woken    int // how many of the hosted units have had their turn
	lodged   int // how many bequests a directory has read for the register at hand
	bequests map[NeedBequest]Bequest
	saved    map[NeedSaved]Saved
}

// wake starts the units whose time has come, with what they inherit.
// They go one at a time, so that the saved state of only one is in memory.
func (s *shard) wake() error {
	if d, ok := s.core.(*directory); ok {
		if err := d.inherit(s); err != nil {
			return err
		}
	}
	for _, unit := range s.hosted[s.estate.woken:] {
		if s.owns(unit) && s.life.wakes(unit) <= s.mark {
			if err := s.gather(unit); err != nil {
				return err
			}
			if err := s.wakeOne(unit); err != nil {
				return s.cannotTakeOver(unit, err)
			}
		}
		s.estate.woken++
	}
	s.estate = estate{}
	if s.mark >= s.life.begin {
		s.life.phase = live
		s.moved = true
	}
	return nil
}

func (s *shard) cannotTakeOver(unit *ir.Unit, cause error) error {
	return fmt.Errorf("statement %s cannot take over from version %d: %w", unit.Statements[0].Name, s.plan.Base, cause)
}

// gather asks for the next thing that a unit lacks to start. It changes nothing, and returns nil once the estate has all.
func (s *shard) gather(unit *ir.Unit) error {
	if s.estate.bequests == nil {
		s.estate.bequests = map[NeedBequest]Bequest{}
		s.estate.saved = map[NeedSaved]Saved{}
	}
	if s.mark >= s.life.begin {
		for _, donor := range slices.Concat(s.donors(unit), s.witnesses(unit)) {
			need := s.needOf(donor)
			bequest, known := s.estate.bequests[need]
			if !known {
				return askInto(s.estate.bequests, need)
			}
			if bequest.Err != nil && !errors.Is(bequest.Err, ErrGone) {
				return s.cannotTakeOver(unit, bequest.Err)
			}
		}
	}
	return s.gatherSaved(unit)
}

func (s *shard) needOf(donor plan.Donor) NeedBequest {
	return NeedBequest{Version: s.plan.Base, Site: donor.Site, Task: donor.Task, Share: donor.Share != plan.NoShare}
}

// askInto returns the lack of an answer that is to be kept in a map.
func askInto[N interface {
	Need
	comparable
}, Answer Input](answers map[N]Answer, need N) error {
	return ask(need, func(answer Answer) error {
		answers[need] = answer
		return nil
	})
}

func (s *shard) wakeOne(unit *ir.Unit) error {
	var left legacy
	if s.mark >= s.life.begin {
		if err := s.inherit(unit, &left); err != nil {
			return err
		}
		stop := s.stopOf(unit)
		if stop != nil && s.life.resumes == plan.AtCutover {
			stop.Mark = max(stop.Mark, s.life.begin)
		}
	}
	switch {
	case s.resumes(unit):
		return s.resume(unit)
	case s.resumption(unit) != nil: // it has resumed at an earlier mark
		return nil
	case left.stops != nil:
		s.stayStopped(unit, &left)
		return nil
	}
	return s.startUnit(unit, left.pieces)
}

// startUnit does nothing to a unit that has started. If the unit must not start, its state is set aside as it came.
func (s *shard) startUnit(unit *ir.Unit, pieces []wire.Clause) error {
	if !s.isUnborn(unit) && !s.isStopped(unit) {
		return s.core.(heir).wake(unit, pieces)
	}
	s.stopWhatIsDue()
	stop := s.stopOf(unit)
	if stop != nil && pieces != nil && stop.Saved == nil {
		stop.Saved = s.save(unit, statesOf(pieces))
		stop.Obstacle = "it stopped as it started"
	}
	return nil
}

// A legacy is what the tasks of the base have left for one unit.
type legacy struct {
	pieces []wire.Clause
	stops  []wire.Stop
}

func (s *shard) inherit(unit *ir.Unit, left *legacy) error {
	for _, donor := range s.donors(unit) {
		bequest := s.acceptBequest(donor, unit)
		if bequest == nil {
			continue
		}
		stops := stopsOf(bequest, unit)
		left.stops = append(left.stops, stops...)
		if parcel := parcelIn(bequest, donor); parcel != nil {
			piece := wire.Clause{Donor: donor.Unit, Heir: unit.ID, Site: donor.Site, Task: donor.Task, Split: wire.NoSplit, State: parcel.State}
			left.pieces = append(left.pieces, piece)
		} else if stops == nil {
			return fmt.Errorf("%w: its state was not handed over", wire.ErrDamaged)
		}
	}
	witnesses := s.witnesses(unit)
	for _, witness := range witnesses {
		bequest := s.acceptBequest(witness, unit)
		if bequest == nil {
			continue
		}
		for _, stop := range stopsOf(bequest, unit) {
			stop.Saved = nil // it is split otherwise now, and can be rebuilt
			if len(witnesses) > 1 {
				stop.Obstacle = "it was split anew as it stopped"
			}
			left.stops = append(left.stops, stop)
		}
	}
	for i := range left.stops {
		left.stops[i].Obstacle = cmp.Or(left.stops[i].Obstacle, s.regrouping(unit))
	}
	return nil
}

// regrouping says why a stop that a unit inherits cannot be made up for, if its parts have other duties than before.
func (s *shard) regrouping(unit *ir.Unit) string {
	donors := s.donors(unit)
	for i, donor := range donors {
		if slices.ContainsFunc(donors[:i], func(other plan.Donor) bool { return other.Unit == donor.Unit }) {
			return "its homes were joined as one of them stopped"
		}
	}
	if len(donors) > 0 && len(s.witnesses(unit)) > 0 {
		return "its copies were placed anew as one of them stopped"
	}
	return ""
}

// donors returns the tasks of the base whose state this shard's part of a unit takes over.
func (s *setting) donors(unit *ir.Unit) (donors []plan.Donor) {
	for _, donor := range s.fragment.Donors {
		if donor.Heir != unit.ID {
			continue
		}
		if unit.Keyed {
			donor.Task += s.shard
		}
		donors = append(donors, donor)
	}
	return donors
}

// witnesses returns the tasks of the base that ran some of this shard's keys, and whose state it does not take.
func (s *shard) witnesses(unit *ir.Unit) []plan.Donor {
	all := slices.DeleteFunc(slices.Clone(s.fragment.Witnesses), func(w plan.Donor) bool { return w.Heir != unit.ID })
	splitAlike := unit.Keyed && len(all) == s.fragment.Shards && all[0].Site == all[len(all)-1].Site
	if splitAlike {
		return all[s.shard : s.shard+1]
	}
	return all
}

func stopsOf(bequest *wire.Bequest, unit *ir.Unit) (stops []wire.Stop) {
	for _, stop := range bequest.Stops {
		if stop.Unit == unit.ID {
			stops = append(stops, stop)
		}
	}
	return stops
}

// acceptBequest returns what a task has handed over, or nil. It notes what the unit lacks on that account.
func (s *shard) acceptBequest(donor plan.Donor, unit *ir.Unit) *wire.Bequest {
	bequest := s.estate.bequests[s.needOf(donor)]
	rebuilt := slices.Contains(s.fragment.Witnesses, donor)
	if errors.Is(bequest.Err, ErrGone) {
		if !rebuilt {
			s.addGap(unit)
		}
		return nil
	}
	lost := bequest.State == nil
	if !rebuilt && (lost || bequest.State.Partial) {
		s.inheritedPartial = min(s.inheritedPartial, s.mark)
		s.out.notePartial(s.partial())
	}
	if lost {
		return nil
	}
	for _, gap := range bequest.State.Notices {
		if gap.Unit == unit.ID {
			s.notifyAll(s.plan.Spread(wire.Notices{gap}))
		}
	}
	return bequest.State
}

// stayStopped carries a stop into this version. What the unit inherits from units that had not stopped is set aside too.
func (s *shard) stayStopped(unit *ir.Unit, left *legacy) {
	stop := left.stops[0]
	stop.Saved = slices.Clone(stop.Saved)
	for _, other := range left.stops[1:] {
		stop.Mark = min(stop.Mark, other.Mark)
		for _, saved := range other.Saved {
			if !slices.Contains(stop.Saved, saved) {
				stop.Saved = append(stop.Saved, saved)
			}
		}
	}
	stop.Saved = append(stop.Saved, s.save(unit, statesOf(left.pieces))...)
	s.stop(stop)
}
