package fragment

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A unit's state stays where its keys have their homes, so those outlast a version.

// bequeath returns the registers that the next version's directories inherit from this one, or nil.
func (d *directory) bequeath(successor *plan.Bound) *wire.Bequest {
	bequest := &wire.Bequest{}
	lost := d.lostHomes()
	for heir, next := range successor.Domains {
		past := next.Past
		if past.Site != d.fragment.Site || past.Task != d.plan.TaskIndex(d.task) || past.Retraces {
			continue
		}
		r := d.registers[past.Domain]
		if past.Moves {
			r = d.afterMoves(past)
		}
		homes := slices.Clone(r.Homes)
		for i, site := range homes {
			if slices.Contains(lost, site) {
				homes[i] = homes[0]
			}
		}
		c := newPage(nil)
		event.Slice(c, &homes, c.String)
		r.transfer(c)
		bequest.Parcels = append(bequest.Parcels, wire.Parcel{Donor: past.Domain, Heir: heir, State: c.Bytes()})
	}
	if bequest.Parcels == nil {
		return nil
	}
	return bequest
}

// inherit gives each register its past, once the time for that has come.
func (d *directory) inherit(s *shard) error {
	for domain, r := range d.registers {
		var err error
		switch {
		case r == nil || r.inherited:
		case r.Lodges && s.mark >= d.life.begin:
			err = d.lodge(s, r)
		case r.Past.Site == "":
		case r.Past.Retraces:
			return ask(NeedSnapshot{Task: r.Past.Task, Mark: r.From}, func(old Snapshot) error { return d.retrace(r, old) })
		case s.mark >= d.life.begin:
			err = d.takeOver(s, domain)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) takeOver(s *shard, domain int) error {
	r := d.registers[domain]
	need := NeedBequest{Version: d.plan.Base, Site: r.Past.Site, Task: r.Past.Task}
	return ask(need, func(bequest Bequest) error {
		r.inherited = true
		state, err := d.accept(s, r, bequest)
		if state == nil {
			return err
		}
		return r.adoptFrom(state, domain)
	})
}

// accept returns the state in a bequest. If there is none, it notes what a register's units lack on that account.
func (d *directory) accept(s *shard, r *register, bequest Bequest) (*wire.Bequest, error) {
	switch {
	case errors.Is(bequest.Err, ErrGone):
		d.loseHomes(r, d.mark)
	case bequest.Err != nil:
		return nil, r.cannotInherit(bequest.Err)
	case bequest.State == nil: // its site is lost
		s.inheritedPartial = min(s.inheritedPartial, s.mark)
		s.out.notePartial(s.partial())
	}
	return bequest.State, nil
}

// adoptFrom takes the slots that a directory has bequeathed to the register's domain, which has a place in its plan.
func (r *register) adoptFrom(bequest *wire.Bequest, domain int) error {
	i := slices.IndexFunc(bequest.Parcels, func(p wire.Parcel) bool { return p.Heir == domain })
	if i < 0 {
		return r.cannotInherit(wire.ErrDamaged)
	}
	var homes []string
	old := newRegister(nil)
	err := readPage(bequest.Parcels[i].State, func(c *event.Codec) {
		event.Slice(c, &homes, c.String)
		old.transfer(c)
	})
	if err != nil {
		return r.cannotInherit(err)
	}
	r.adopt(old, homes)
	return nil
}

// retrace starts a register from a snapshot of the base's directory. That has the homes of all earlier claims,
// and the later ones are decided here as they are there.
func (d *directory) retrace(r *register, snapshot Snapshot) error {
	r.inherited = true
	if errors.Is(snapshot.Err, ErrGone) {
		d.loseHomes(r, r.From)
		return nil
	}
	if snapshot.Err != nil {
		return r.cannotInherit(snapshot.Err)
	}
	base := snapshot.Plan
	registers := newRegisters(base, base.Domains[r.Past.Domain].Directory)
	err := restoreHead(snapshot.Pages, func(c *event.Codec) { transferRegisters(c, registers) })
	if err != nil {
		return r.cannotInherit(err)
	}
	old := registers[r.Past.Domain]
	r.adopt(old, old.Homes)
	r.settled = snapshot.Mark
	if r.forgotten > r.From {
		d.loseHomes(r, r.From)
	}
	return nil
}

// adopt takes the slots of an earlier register, whose homes were at some sites.
func (r *register) adopt(old *register, homes []string) {
	renumber := func(home int) int { return r.Home(homes[min(home, len(homes)-1)]) }
	r.table = old.table.rewritten(func(t tenancy) (tenancy, bool) {
		t.home = renumber(t.home)
		t.goal = renumber(t.goal)
		return t, true
	})
	r.lease = old.lease
	r.forgotten = old.forgotten
}

// loseHomes gives a domain's units a gap, since their events may go to other homes than their state is at.
// The sites have been answered up to the last commit, and go by that until its lease is over.
func (d *directory) loseHomes(r *register, from int64) {
	until := d.plan.LeasesEnd(max(from, d.out.committed, d.plan.Anchor))
	d.addGaps(from, until, func(unit *ir.Unit) bool {
		return slices.ContainsFunc(r.Units, func(h plan.Homing) bool { return h.Unit == unit.ID })
	})
}

func (r *register) cannotInherit(cause error) error {
	return fmt.Errorf("the homes of %s cannot be taken over: %w", r.Name, cause)
}
