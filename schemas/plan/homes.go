package plan

import (
	"errors"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
)

// A homed unit runs at each site, for the keys that have their home there. A source claims each key that it sees.
// The directory gives a key to the first site that claims it, and refers the others there. The site's dispatcher
// then sends each event to its key's home.

// MaxHomes is the most sites among which a unit is divided. Each has a lane to every other.
const MaxHomes = 64

// A Domain is some homed units whose keys have the same homes.
type Domain struct {
	Name      string `json:"name"`      // of the key
	Directory int    `json:"directory"` // the fragment
	// Homes are sites, without their parts. The first is the directory's, and stands in for any that is gone.
	Homes []string `json:"homes"`
	Units []Homing `json:"units"`
	// Claimers are the units whose events claim their keys, from the mark From on. That may be AtCutover.
	Claimers []Homing `json:"claimers"`
	From     int64    `json:"from"`
	// Time is cut into leases, and a site claims a key once in each. A key that has gone unclaimed for Idle has no state left.
	// Its home is remembered for Keep longer, for a unit that makes up for a stop. All are milliseconds, and may be event.Forever.
	Lease int64 `json:"lease"`
	Idle  int64 `json:"idle"`
	Keep  int64 `json:"keep"`
	// Lodges is set if the units' state is not yet divided. The first home inherits it all, so its keys start out there.
	Lodges bool    `json:"lodges"`
	Past   Lineage `json:"past"`
}

// Homing is a unit, and a place among its Splits.
type Homing struct {
	Unit  int `json:"unit"`
	Split int `json:"split"`
}

// Lineage names the domain of the base whose homes another goes on with. It has no Site if there is none.
type Lineage struct {
	Site   string `json:"site"`
	Task   int    `json:"task"` // of its directory, at that site
	Domain int    `json:"domain"`
	// Retraces is set if the homes are needed before the cutover. The directory then starts from a snapshot of the
	// base's, and is given the same claims. Otherwise it inherits at the cutover.
	Retraces bool `json:"retraces"`
	// Moves is set if the keys that have left their homes get new ones at the cutover, and take their state along.
	// Only then may other domains of that directory join this one.
	Moves bool  `json:"moves"`
	Joins []int `json:"joins"`
}

// Home returns the place among the homes of a site or a part, or of the one that stands in for it.
func (d *Domain) Home(site string) int { return max(0, slices.Index(d.Homes, part.Site(site))) }

// LeaseAt returns the number of the lease in which a time lies.
func (d *Domain) LeaseAt(time int64) int64 {
	return (max(time, event.MinTime) - event.MinTime) / d.Lease
}

// LeaseEnd returns the first time after a lease.
func (d *Domain) LeaseEnd(lease int64) int64 {
	return min(event.MinTime+(lease+1)*d.Lease, event.Forever)
}

// HomeOf returns the place of a unit's domain, and its split. It returns false unless the unit is homed.
func (p *Plan) HomeOf(unit *ir.Unit) (domain, split int, ok bool) {
	for i, d := range p.Domains {
		for _, homing := range d.Units {
			if homing.Unit == unit.ID {
				return i, homing.Split, true
			}
		}
	}
	return 0, 0, false
}

// IsHomed reports whether a unit runs at the homes of its keys.
func (p *Plan) IsHomed(unit *ir.Unit) bool {
	return p.Statements[unit.Statements[0].Rank].Strategy.HasHomes()
}

// MovesKeys reports whether some keys get other homes at the cutover.
func (p *Plan) MovesKeys() bool {
	return slices.ContainsFunc(p.Domains, func(d Domain) bool { return d.Past.Moves })
}

// CollectsHomes reports whether a fragment is the collector that merges the detections of homes.
func (b *Bound) CollectsHomes(fragment int) bool {
	return b.Fragments[fragment].Kind == Collector && slices.ContainsFunc(b.Channels, func(c Channel) bool {
		return c.To == fragment && slices.ContainsFunc(b.Units(b.Fragments[c.From].Units), b.IsHomed)
	})
}

// LeasesEnd returns a time by which every lease that holds another is over.
func (p *Plan) LeasesEnd(time int64) int64 {
	end := time
	for _, d := range p.Domains {
		end = max(end, d.LeaseEnd(d.LeaseAt(min(time, event.MaxTime))))
	}
	return end
}

func (p *Plan) checkDomains() error {
	for _, d := range p.Domains {
		hasDirectory := d.Directory >= 0 && d.Directory < len(p.Fragments) && p.Fragments[d.Directory].Kind == Directory
		if !hasDirectory || len(d.Units) == 0 || len(d.Homes) == 0 || len(d.Homes) > MaxHomes || d.Lease < 1 {
			return errors.New("one of its domains is not valid")
		}
	}
	return nil
}

func (b *Bound) checkHomings() error {
	units := b.Program.Units
	for _, d := range b.Domains {
		for _, h := range slices.Concat(d.Units, d.Claimers) {
			if h.Unit < 0 || h.Unit >= len(units) || h.Split < 0 || h.Split >= len(units[h.Unit].Splits) {
				return errors.New("it divides a statement by a key that this has not")
			}
		}
	}
	return nil
}
