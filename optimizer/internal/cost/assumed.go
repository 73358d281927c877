package cost

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/safezone"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// Assumed is the model for when no event is at hand. docs/sending-less.md lists its assumptions.
// What running sites have measured, if anything, takes their place.
type Assumed struct {
	Passing  map[UnitType]float64
	Observed map[*ir.Unit]float64 // the bytes of a pull over those of a push; 0 is unknown
	Locality map[*ir.Unit]plan.Locality
	Packed   map[*event.Schema]float64 // what a sample of an earlier version has found for Whole
	Hopeful  bool                      // a controller will check what it chooses
}

// UnitType is a unit and a type that it reads.
type UnitType struct {
	Unit   *ir.Unit
	Schema *event.Schema
}

const (
	equalityPasses, otherPasses = 0.1, 1.0 / 3
	assumedKeys                 = 1000
	// There are more keys if one would otherwise have more events than this in the span of a pull.
	mostEventsOfKey = 100
	withoutAlibi    = 0.1 // of the triggers that may have one
	// A rule is written to fire rarely, so a key is taken to have this part of a threshold on its count.
	usualCount = 0.05
	// otherViolations is the part of the events that leave a zone which is not on a count.
	otherViolations = 0.01
	// violationEvents is how many pushed events a violation costs as much as.
	violationEvents = 4
	// assumedPart is how much of a threshold is given out as shares.
	assumedPart     = 0.8
	assumedKeyBytes = 6
	// DetectingEvents is the part of its events for which a rule that keeps state gives a detection.
	DetectingEvents = 0.01
	detectionBytes  = 50
	// What a report or a request takes beyond its key, and a reply beyond its row.
	signalBytes, replyBytes = 4, 2
)

func passing(f *ir.Filter) float64 {
	part := 1.0
	for _, condition := range f.Where.Conjuncts() {
		if condition.Op == ir.OpEq || condition.Op == ir.OpIs {
			part *= equalityPasses
		} else {
			part *= otherPasses
		}
	}
	return part
}

// Selectivity is that of the unit's widest filter on the type, which is taken to pass all that the others do.
func (a Assumed) Selectivity(u *ir.Unit, schema *event.Schema) (part float64) {
	measured, known := a.Passing[UnitType{u, schema}]
	if known {
		return measured
	}
	for _, s := range u.Statements {
		for _, f := range s.SourceFilters() {
			if schema.Is(f.Schema) {
				part = max(part, passing(f))
			}
		}
	}
	return part
}

func filterRate(rates map[*event.Schema]float64, f *ir.Filter) (rate float64) {
	for _, schema := range f.Schema.Family() {
		rate += rates[schema]
	}
	return rate * passing(f)
}

// Rate is the sum over all sites.
func (Assumed) Rate(d *Demand, filter int) (rate float64) {
	f := locality.Filters(d.Statements[0])[filter]
	for _, rates := range d.Rates {
		rate += filterRate(rates, f)
	}
	return rate
}

func rowBytes(schema *event.Schema, slots []int) float64 {
	bytes := float64(stampBytes)
	for _, slot := range slots {
		if isWide(schema.Fields[slot].Type.Kind) {
			bytes += wideBytes
		} else {
			bytes += narrowBytes
		}
	}
	return bytes
}

// Whole counts every field.
func (a Assumed) Whole(schema *event.Schema) Size {
	packed, known := a.Packed[schema]
	if known {
		return Size{Packed: packed, Paced: packed, Measured: true}
	}
	slots := make([]int, len(schema.Fields))
	for i := range slots {
		slots[i] = i
	}
	bytes := rowBytes(schema, slots)
	return Size{Packed: bytes, Paced: bytes}
}

// Detections takes a stateless rule to give one for each event that passes its filters.
func (Assumed) Detections(u *ir.Unit, _ []int, reads float64) Flow {
	if !u.Stateless {
		reads *= DetectingEvents
	}
	return Flow{detectionBytes, 1}.Times(reads)
}

// Push divides each type at each site into ten parcels, and takes as many as the unit's filters pass.
// Units that ask for different constants begin at different parcels, so they are taken to share few events.
func (a Assumed) Push(d *Demand) (parcels []Parcel) {
	const tenths = 10
	for _, schema := range d.Inputs {
		if schema.IsLoad {
			continue // it has no rate
		}
		part := a.Selectivity(d.Unit, schema)
		first := int(constantsOf(d.Unit, schema) % tenths)
		taken := max(1, int(math.Ceil(part*tenths)))
		slots := ir.NeededFields(d.Statements, schema)
		each := Flow{rowBytes(schema, slots), 1}.Times(part / float64(taken))
		for site, rates := range d.Rates {
			rate, arises := rates[schema]
			if !arises {
				continue
			}
			firstID := (schema.ID*len(d.Rates) + site) * tenths
			cargo := newCargo(each.Times(rate), schema, slots)
			for i := range taken {
				parcels = append(parcels, Parcel{int32(firstID + (first+i)%tenths), int32(site), cargo})
			}
		}
	}
	return parcels
}

// constantsOf hashes the constants that a unit's filters on a type ask for. With none, it is zero.
func constantsOf(u *ir.Unit, schema *event.Schema) (hash uint64) {
	for _, f := range u.Statements[0].SourceFilters() {
		for _, condition := range f.Where.Conjuncts() {
			eq, ok := condition.AsEquality(0)
			if ok && eq.Other.Op == ir.OpConst && schema.Is(f.Schema) {
				hash += xxhash.Sum64(event.AppendKey(nil, eq.Other.Value))
			}
		}
	}
	return hash
}

// replies returns what is sent if some part of the events that a push would send is pulled.
func (a Assumed) replies(d *Demand, part float64) Exchange {
	sent := NewExchange(len(d.Rates))
	for _, p := range a.Push(d) {
		sent.Replies.Add(int(p.Site), Flow{p.Bytes + replyBytes*p.Entries, p.Entries}.Times(part))
	}
	return sent
}

// Pull takes triggers to fall on keys and times at random.
func (a Assumed) Pull(d *Demand, t *locality.Trigger) Exchange {
	if a.Observed[d.Unit] > 0 {
		return a.replies(d, a.Observed[d.Unit])
	}
	reported := 1.0
	if t.Alibi != nil {
		reported = withoutAlibi
	}
	triggers := 0.0
	for _, filter := range t.Filters {
		triggers += reported * a.Rate(d, filter)
	}
	span := float64(t.Before+t.After+1) / 1000
	keys := 1.0
	if t.Split.Keys != nil {
		keys = max(assumedKeys, a.replies(d, 1).Replies.Sum().Entries*span/mostEventsOfKey)
	}
	// An event is pulled unless none of the triggers that are expected near it comes.
	expected := triggers * span / keys
	sent := a.replies(d, chance(expected))
	sent.Pulled = triggers * float64(t.After) / 1000
	signal := Flow{assumedKeyBytes + signalBytes, 1}
	filters := locality.Filters(d.Statements[0])
	for site, rates := range d.Rates {
		if rates == nil {
			continue
		}
		sent.Requests[site] = signal.Times(triggers)
		for _, filter := range t.Filters {
			sent.Reports.Add(site, signal.Times(reported*filterRate(rates, filters[filter])))
		}
	}
	return sent
}

// Monitor takes a key's events at a site to arrive at random.
func (a Assumed) Monitor(d *Demand, w *locality.Watch, weights []float64) ([]safezone.Zone, Exchange) {
	shares := safezone.Divide(w, safezone.Division{Weights: d.weigh(weights), Part: assumedPart})
	if a.Observed[d.Unit] > 0 {
		return shares, a.replies(d, a.Observed[d.Unit])
	}
	return shares, a.replies(d, min(2, violationEvents*violations(d, w)))
}

// violations returns the part of the events that take a key out of its site's share.
func violations(d *Demand, w *locality.Watch) (part float64) {
	var sites, rate float64
	for _, rates := range d.Rates {
		if rates != nil {
			sites++
			rate += filterRate(rates, w.Filter)
		}
	}
	for i, b := range w.Bounds {
		if !w.Condition.Uses(i) || b.Kind == locality.Magnitude {
			continue
		}
		share := math.Floor(assumedPart * b.Limit / sites)
		switch {
		case b.Kind != locality.Whole || b.Limit == 0 || !countsEvents(w, &b):
			part += otherViolations
		case d.Keyed:
			part += atLeast(share, usualCount*b.Limit/sites)
		default:
			part += atLeast(share, rate*float64(w.Window)/1000/sites)
		}
	}
	return part
}

func countsEvents(w *locality.Watch, b *locality.Bound) bool {
	return !slices.ContainsFunc(b.Terms, func(t locality.Term) bool {
		value := w.Measures[t.Measure]
		if value.Op == ir.OpCase {
			value = value.Args[1]
		}
		return t.Factor != 1 || value.Op != ir.OpConst && !slices.Contains(w.Distinct, t.Measure)
	})
}

// atLeast is the chance of n or more events where so many are expected, by Chernoff's bound on a Poisson tail.
func atLeast(n, expected float64) float64 {
	if n <= expected {
		return 1
	}
	return math.Exp(n - expected + n*math.Log(expected/n))
}

// Writes are what a push of the keepers alone would send.
func (a Assumed) Writes(d *Demand, keepers *ir.Unit) Traffic {
	traffic := make(Traffic, len(d.Rates))
	for _, p := range a.Push(&Demand{Unit: keepers, Rates: d.Rates}) {
		traffic.Add(int(p.Site), p.Flow)
	}
	return traffic
}
