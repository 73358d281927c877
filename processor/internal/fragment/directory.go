package fragment

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A directory gives each slot to the first site that claims it, and refers later ones there.
type directory struct {
	*setting
	registers []*register // by the plan's domains; nil for those of another directory
	answers   []*outLane  // by input lane: to the dispatcher of that source
	mourned   []bool      // by input lane: all sites have been told that its site is lost
	tellers   []*teller
	mark      int64
}

// A register has the homes of one domain.
type register struct {
	*plan.Domain
	table homeTable
	named map[wire.Slot]int // the homes of the values of @home that are names of sites
	lease int64             // the ages count back from this one
	// forgotten is the end of the last lease in which a slot was claimed that has lapsed since.
	forgotten int64
	// settled is a mark within which the table has all claims already, since it comes from a snapshot.
	settled   int64
	inherited bool
}

func newDirectory(s *setting) *directory {
	d := &directory{setting: s, mark: event.NoMark, mourned: make([]bool, len(s.lanes)), registers: newRegisters(s.plan, s.task.Fragment)}
	d.tellers = newHomeTellers(s)
	for _, in := range s.lanes {
		i := slices.IndexFunc(s.out.lanes, func(out *outLane) bool {
			dispatcher := &s.plan.Fragments[out.reader]
			return cmp.Or(dispatcher.Serves, dispatcher.Site) == in.From
		})
		d.answers = append(d.answers, s.out.lanes[i])
	}
	return d
}

func newRegisters(p *plan.Bound, directory int) []*register {
	registers := make([]*register, len(p.Domains))
	for i := range p.Domains {
		if p.Domains[i].Directory == directory {
			registers[i] = newRegister(&p.Domains[i])
			registers[i].named = namedHomes(p, &p.Domains[i])
		}
	}
	return registers
}

func namedHomes(p *plan.Bound, domain *plan.Domain) map[wire.Slot]int {
	first := domain.Units[0]
	if !p.Program.Units[first.Unit].Splits[first.Split].IsAsked() {
		return nil
	}
	named := map[wire.Slot]int{}
	for home, site := range domain.Homes {
		named[wire.SlotOf(event.String(site))] = home
	}
	return named
}

func newRegister(domain *plan.Domain) *register {
	return &register{Domain: domain, forgotten: event.NoMark, settled: event.NoMark}
}

func (d *directory) feed(l *lane, entry *wire.Entry) error {
	slot, err := wire.DecodeClaim(entry.Data)
	if err != nil || entry.Route >= len(d.registers) || d.registers[entry.Route] == nil {
		return l.unreadable(wire.ErrDamaged)
	}
	d.mourn()
	d.out.count(&entry.Stamp).Events++
	r := d.registers[entry.Route]
	own := r.Home(l.From)
	decided := r.decide(slot, own, &entry.Stamp)
	needsAnswer := decided.home != own
	if entry.Stamp.Within(d.out.committed) {
		// Without a lost site's claims, a replay may decide otherwise than what has been answered.
		needsAnswer = slices.Contains(d.mourned, true)
	}
	if needsAnswer {
		d.refer(d.answers[l.index], entry.Route, entry.Stamp.Time, wire.Referral{Home: decided.home, Slot: slot, Stray: decided.leavesFor(own)})
	}
	return nil
}

// refer writes a referral ahead of the events of a time, or else of those that are not yet committed.
func (d *directory) refer(lane *outLane, domain int, time int64, referral wire.Referral) {
	d.out.scratch = referral.Append(d.out.scratch[:0])
	d.out.add(lane, beforeAmendments.at(max(time, d.out.committed)), domain)
}

// decide returns the tenancy of a slot that a site claims.
func (r *register) decide(slot wire.Slot, claimant int, stamp *event.Stamp) tenancy {
	if stamp.Within(r.settled) {
		t, _ := r.table.get(slot)
		return t
	}
	r.age(r.LeaseAt(stamp.Time))
	if home, isNamed := r.named[slot]; isNamed {
		claimant = home
	}
	t, taken := r.table.get(slot)
	if !taken {
		t.home = claimant
	}
	t = t.claimedBy(claimant)
	r.table.set(slot, t)
	return t
}

// age moves on to a lease, and lets the slots lapse that have not been claimed for long enough.
func (r *register) age(lease int64) {
	if lease <= r.lease {
		return
	}
	const never = 2 * oldestAge
	passed := min(lease-r.lease, never)
	leases := func(millis int64) int64 { return min(millis/r.Lease+1, never) }
	lasts := 1 + leases(r.Idle) + leases(r.Keep) // a claim's own lease comes first
	r.table = r.table.rewritten(func(t tenancy) (tenancy, bool) {
		lapses := lasts < oldestAge && int64(t.age)+passed >= lasts
		if lapses {
			r.forgotten = max(r.forgotten, r.LeaseEnd(r.lease-int64(t.age)))
		}
		t.age += int(passed)
		return t, !lapses
	})
	r.lease = lease
}

// isLost reports whether a lane has been closed, because its site was dropped.
func (l *lane) isLost() bool {
	return l.cursor.Mark == event.Forever && l.cursor.Partial != event.Forever
}

// mourn tells all sites of those that are lost, once their last claims are past. After a restart it tells them again.
func (d *directory) mourn() {
	for i, l := range d.lanes {
		if d.mourned[i] || !l.isLost() || d.mark < l.cursor.Reached || d.mark == event.NoMark {
			continue
		}
		d.mourned[i] = true
		for domain, r := range d.registers {
			for _, lane := range d.answers {
				if r != nil {
					d.refer(lane, domain, d.mark, wire.Referral{Home: r.Home(l.From), Gone: true})
				}
			}
		}
	}
}

func (d *directory) nextDue() (due int64, ok bool) {
	due = event.Forever
	for i, l := range d.lanes {
		if !d.mourned[i] && l.isLost() && l.cursor.Reached > d.mark {
			due = min(due, l.cursor.Reached)
		}
	}
	return due, due != event.Forever
}

func (d *directory) advance(mark int64) error {
	if mark > d.mark {
		d.mourn()
	}
	d.mark = mark
	return nil
}

// lostHomes returns the sites that the others have been told to do without.
func (d *directory) lostHomes() (sites []string) {
	for i, l := range d.lanes {
		if d.mourned[i] {
			sites = append(sites, part.Site(l.From))
		}
	}
	return sites
}

func (*directory) start(int64) error { return nil }

func (d *directory) size() (slots int) {
	for _, r := range d.registers {
		if r != nil {
			slots += r.table.size
		}
	}
	return slots
}

func (r *register) transfer(c *event.Codec) {
	r.table.transfer(c)
	event.Int(c, &r.lease)
	event.Int(c, &r.forgotten)
	event.Int(c, &r.settled)
	c.Bool(&r.inherited)
}

func transferRegisters(c *event.Codec, registers []*register) {
	for _, r := range registers {
		if r != nil {
			r.transfer(c)
		}
	}
}

func (d *directory) checkpoint(head []byte, _ bool) wire.Checkpoint {
	return saveInHead(head, func(c *event.Codec) { transferRegisters(c, d.registers) })
}

func (d *directory) restore(pages [][]byte, mark int64) error {
	d.mark = mark
	return restoreHead(pages, func(c *event.Codec) { transferRegisters(c, d.registers) })
}
