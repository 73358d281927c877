package fragment

import (
	"maps"
	"reflect"
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A will is what a task hands to the next version: its bequest under no name, and the shares of some sites under theirs.
type will map[string]*wire.Bequest

// bequeath returns what the next version's units get from this task. It has nothing that none waits for.
func (s *shard) bequeath(h heir, successor *plan.Bound) will {
	w := will{}
	partial := s.partial() <= s.mark && !s.isMarkedBy(successor)
	terms := s.life.change.Bequest()
	for _, f := range successor.Fragments {
		for i, donor := range slices.Concat(f.Donors, f.Witnesses) {
			old := s.plan.Program.Units[donor.Unit]
			unit := successor.Program.Units[donor.Heir]
			givesState := i < len(f.Donors)
			if !s.isDonor(donor, givesState && unit.Keyed) {
				continue
			}
			addressee := ""
			if donor.Share != plan.NoShare {
				addressee = f.Site
			}
			if w[addressee] == nil {
				w[addressee] = &wire.Bequest{Partial: partial}
			}
			bequest := w[addressee]
			if givesState && parcelIn(bequest, donor) != nil { // the copies of a replicated heir all read one
				continue
			}
			s.bequeathGaps(bequest, old, unit, successor)
			staysStopped := s.bequeathStop(bequest, old, unit, successor, donor.Share)
			if givesState && !staysStopped {
				parcel := wire.Parcel{Donor: old.ID, Heir: unit.ID}
				switch next := s.movesOf(successor, unit); {
				case donor.Share == plan.NoKeys && !old.Combines:
				case donor.Share == plan.NoKeys:
					parcel.State = h.bequeath(terms, old, unit, &engine.Sieve{Split: &old.Splits[0], Keeps: func([]byte) bool { return false }})
				case next != nil:
					parcel.State = h.bequeath(terms, old, unit, s.sieveFor(old, next, f.Site))
				default:
					parcel.State = h.bequeath(terms, old, unit, nil)
				}
				bequest.Parcels = append(bequest.Parcels, parcel)
			}
		}
	}
	return w
}

// isDonor reports whether the task is one that a plan names. One that gives keys names shard 0, and means each.
func (s *setting) isDonor(donor plan.Donor, givesKeys bool) bool {
	if givesKeys {
		donor.Task += s.shard
	}
	return donor.Site == s.fragment.Site && donor.Task == s.plan.TaskIndex(s.task)
}

func parcelIn(bequest *wire.Bequest, donor plan.Donor) *wire.Parcel {
	i := slices.IndexFunc(bequest.Parcels, func(p wire.Parcel) bool { return p.Heir == donor.Heir && p.Donor == donor.Unit })
	if i < 0 {
		return nil
	}
	return &bequest.Parcels[i]
}

// bequeathStop passes on the stop of an old unit. A unit that has been edited starts again instead, with a gap.
func (s *shard) bequeathStop(bequest *wire.Bequest, old, unit *ir.Unit, successor *plan.Bound, share plan.Share) (staysStopped bool) {
	stop := s.stopOf(old)
	if stop == nil {
		return false
	}
	if !keepsState(s.life.change, old, unit) {
		bequest.Notices.Add(wire.Notice{Unit: unit.ID, From: s.mark, Until: successor.GapEnd(unit, s.mark)})
		return false
	}
	inherited := inheritedStop(*stop, s.life.change, old, unit)
	if domain, _, homed := successor.HomeOf(unit); homed && (successor.Domains[domain].Lodges || successor.Domains[domain].Past.Moves) {
		inherited.Obstacle = "its keys were getting other homes as it stopped"
	}
	if share != plan.NoShare {
		inherited.Saved = nil
	}
	if !slices.ContainsFunc(bequest.Stops, func(other wire.Stop) bool { return reflect.DeepEqual(other, inherited) }) {
		bequest.Stops = append(bequest.Stops, inherited)
	}
	return true
}

// isMarkedBy reports whether a plan says itself for how long the task's units lack a site that it does without.
func (s *shard) isMarkedBy(successor *plan.Bound) bool {
	var lost plan.Lost
	for _, loss := range successor.Losses {
		lost = append(lost, loss.Site)
	}
	return s.plan.Damage(lost).Tainted[s.task.Fragment]
}

// bequeathGaps leaves out those that the next plan has taken into account.
func (s *shard) bequeathGaps(bequest *wire.Bequest, old, unit *ir.Unit, successor *plan.Bound) {
	known := successor.PartialUntil(unit.Statements[0].Rank, s.mark)
	for _, gap := range s.gapsOf(old, max(s.mark, known)) {
		gap.Unit = unit.ID
		bequest.Notices.Add(gap)
	}
	if next := s.movesOf(successor, unit); next != nil && !next.inherited { // its keys may be looked for at other homes
		bequest.Notices.Add(wire.Notice{Unit: unit.ID, From: s.mark, Until: successor.GapEnd(unit, s.mark)})
	}
}

func isKept(c *rulediff.Change, s *ir.Statement, from *ir.Unit) bool {
	return c.Statements[s.Rank].Fate == rulediff.Kept && c.From[s.Rank].Unit == from
}

// keepsState reports whether a unit goes on with an unchanged statement, or with a store or a variable, of an old one.
func keepsState(c *rulediff.Change, old, unit *ir.Unit) bool {
	return old.Shares && unit.Shares || slices.ContainsFunc(unit.Statements, func(s *ir.Statement) bool { return isKept(c, s, old) })
}

// inheritedStop says what a stop means for the unit that takes the stopped one's place.
func inheritedStop(stop wire.Stop, c *rulediff.Change, old, unit *ir.Unit) wire.Stop {
	stop.Unit = unit.ID
	for _, s := range unit.Statements {
		if !isKept(c, s, old) {
			stop.Obstacle = s.Name + ", which shares state with it, has been changed or added since"
		}
	}
	for _, s := range old.Statements {
		if !c.Retiring[s.Rank] {
			continue
		}
		stop.Limit = wire.Limit{}
		stop.Cause = "it shared state with a rule that stopped, and " + s.Name + " has been changed or removed since"
		if !s.OnlyReads() {
			stop.Obstacle = s.Name + ", which wrote to state that they shared, has been changed or removed since"
		}
	}
	return stop
}

// carryOut adds a will to the output.
func (s *shard) carryOut(w will, successor *plan.Bound) {
	for _, site := range slices.Sorted(maps.Keys(w)) {
		if site == "" {
			s.out.handover = s.split(w[site])
		} else {
			s.out.shares = append(s.out.shares, Share{Version: successor.Version, Partition: successor.SharePartition(site), Records: s.split(w[site])})
		}
	}
}

// split returns the records that hold a bequest, and leaves it without its parcels so that they are freed.
func (s *shard) split(bequest *wire.Bequest) [][]byte {
	size := 0
	for _, parcel := range bequest.Parcels {
		size += len(parcel.State)
	}
	s.makeRoom(size)
	encoded := wire.BequestFormat.Append(make([]byte, 0, size+size/64), bequest)
	clear(bequest.Parcels)
	s.makeRoom(size)
	return wire.SplitSnapshot(encoded)
}

func (s *shard) makeRoom(bytes int) {
	if s.Memory != nil {
		s.Memory.MakeRoom(int64(bytes))
	}
}
