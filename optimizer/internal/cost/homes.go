package cost

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Homed is what a unit sends if its keys have homes. Units whose keys have one name share these parcels.
type Homed struct {
	Claims, Referrals []Parcel // by the site that claims
	// Events are those that arise away from home. Their Site is that of a Pair.
	Events []Parcel
}

// Pair numbers the way from one of so many sites to another.
func Pair(sites, from, to int) int { return from*sites + to }

const (
	// Unless it has been measured, so many of a unit's events bring a claim, and so many arise away from home.
	assumedClaims, assumedAway = 0.25, 0.2
	// A controller is more hopeful, since it can measure only the homes that it tries, and can take them back.
	hopedClaims, hopedAway                = 0.1, 0.1
	claimBytes, referralBytes, offerBytes = 4.5, 5.5, 25
)

// Home takes the events that are away to be spread evenly over the other sites.
func (a Assumed) Home(d *Demand, split int) (h Homed) {
	locality := a.Locality[d.Unit]
	switch {
	case locality != plan.Locality{}:
	case a.Hopeful:
		locality = plan.Locality{Claims: hopedClaims, Away: hopedAway}
	default:
		locality = plan.Locality{Claims: assumedClaims, Away: assumedAway}
	}
	if d.Splits[split].IsAsked() {
		locality.Claims = 0
	}
	sites := len(d.Rates)
	var homes []int
	for site, rates := range d.Rates {
		if rates != nil {
			homes = append(homes, site)
		}
	}
	for _, p := range a.Push(d) {
		claims := p.Entries * locality.Claims
		referrals := min(claims, p.Entries*locality.Away)
		h.Claims = append(h.Claims, Parcel{p.ID, p.Site, newCargo(Flow{claimBytes, 1}.Times(claims), nil, nil)})
		h.Referrals = append(h.Referrals, Parcel{p.ID, p.Site, newCargo(Flow{referralBytes, 1}.Times(referrals), nil, nil)})
		away := *p.Cargo
		away.Flow = p.Times(locality.Away / float64(max(1, len(homes)-1)))
		for _, home := range homes {
			if home != int(p.Site) {
				h.Events = append(h.Events, Parcel{p.ID*int32(sites) + int32(home), int32(Pair(sites, int(p.Site), home)), &away})
			}
		}
	}
	return h
}

// seenSplit has the slot of each event that a unit has seen.
type seenSplit struct {
	keys  map[*event.Schema]func(*event.Event) []event.Value
	slots []wire.Slot
}

func newSeenSplit(split *ir.Split) *seenSplit {
	s := &seenSplit{keys: map[*event.Schema]func(*event.Event) []event.Value{}}
	for schema, key := range split.Keys {
		s.keys[schema] = engine.NewMeter([]*ir.Expr{key})
	}
	return s
}

func (s *seenSplit) add(ev *event.Event) {
	s.slots = append(s.slots, wire.SlotOf(s.keys[ev.Schema](ev)[0]))
}

// claimID returns a small number for a site's claim of a slot.
func (s *Sample) claimID(site int32, slot wire.Slot) int32 {
	claim := uint64(site)<<wire.SlotBits | uint64(slot)
	id, known := s.claimIDs[claim]
	if !known {
		id = int32(len(s.claimIDs))
		s.claimIDs[claim] = id
	}
	return id
}

// Home gives each key to the site where the unit first sees it, and meters what follows.
func (s *Sample) Home(d *Demand, split int) (h Homed) {
	seen := s.units[d.ID]
	sites := len(s.sites)
	claims := newMeter(sites, d.HomeBeat)
	referrals := newMeter(sites, d.HomeBeat)
	rows := newMeter(sites*sites, d.HomeBeat)
	claimCargo := newCargo(Flow{}, nil, nil)
	referralCargo := newCargo(Flow{}, nil, nil)
	cargoes := seen.cargoes()
	homes := map[wire.Slot]int32{}
	for site := 0; d.Splits[split].IsAsked() && site < sites; site++ {
		homes[wire.SlotOf(event.String(s.sites[site].Name))] = int32(site)
	}
	claimed := map[int32]bool{}
	for i, e := range seen.events {
		slot := seen.splits[split].slots[i]
		home, taken := homes[slot]
		if !taken {
			home = e.site
			homes[slot] = home
		}
		isAway := s.sites[home].Whole() != s.sites[e.site].Whole()
		stamp := s.stamp(e.time, int(e.site))
		if id := s.claimID(e.site, slot); !claimed[id] {
			claimed[id] = true
			h.Claims = append(h.Claims, Parcel{id, e.site, claimCargo})
			claims.add(int(e.site), stamp, 0, func() []byte { return wire.AppendClaim(nil, slot) })
			if isAway {
				h.Referrals = append(h.Referrals, Parcel{id, e.site, referralCargo})
				referrals.add(int(e.site), stamp, 0, func() []byte { return wire.Referral{Home: int(home), Slot: slot}.Append(nil) })
			}
		}
		if isAway {
			pair := Pair(sites, int(e.site), int(home))
			h.Events = append(h.Events, Parcel{e.id, int32(pair), cargoes[e.route]})
			rows.add(pair, stamp, int(e.route), func() []byte { return seen.row(i) })
		}
	}
	claimCargo.Flow = s.each(claims)
	referralCargo.Flow = s.each(referrals)
	for _, cargo := range cargoes {
		cargo.Flow = s.each(rows)
	}
	return h
}

// Offers estimates what each home of a combined unit sends of its reports, given the events that the unit reads.
// Without a having clause it has a row for every group, and few events are taken to share one.
func Offers(u *ir.Unit, reads Traffic) Flow {
	if !u.Combines {
		return Flow{}
	}
	q := u.Statements[0].Select
	rows := reads.Sum().Entries / float64(len(reads)) * assumedClaims
	if q.Having != nil {
		rows *= DetectingEvents
	}
	periods := 1000 / float64(q.Output.Period.Value.Long())
	return Flow{offerBytes * min(rows, periods*float64(q.MostRows())), min(rows, periods)}
}
