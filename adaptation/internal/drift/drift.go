// Package drift turns the sites' statistics into measurements, and says when they call for a new plan. It does no I/O.
package drift

import (
	"maps"
	"math"
	"slices"

	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

const (
	// A window of epochs is judged once each site has one in it, and it holds so many input events.
	evidence = 500
	// A new plan must win so many windows in a row, or else windows that span so many seconds of event time.
	confirmations, confirmingSeconds = 3, 600
	// Its margins in those windows must add up to this, so that a narrow lead takes long to count.
	confirmingMargin = 0.4
	// What is rare is pooled over windows, each of which weighs this much of the next.
	memory = 0.8
	// A type with fewer than evidence/2 events in a window is rare. It is taken to be spread
	// over the sites as all events are, with the weight of so many of its own.
	rarePrior = 50
	// pulledEvidence is how many events a pulled unit must have read before what it sends is believed.
	pulledEvidence = 200
	// An applied network stands until so much of the traffic has moved.
	appliedDrift = 0.2
	// latencySamples is how many measurements in a row must be high for a latency to be.
	latencySamples = 3
)

// Watcher follows one version's statistics.
type Watcher struct {
	plan *plan.Plan

	window    map[taskID]*counted
	born      map[string]float64            // pooled, by type
	bornAt    map[string]map[string]float64 // pooled, by site and type
	spanned   float64                       // the seconds of those
	units     map[int]*pooled
	latencies map[[2]string][]float64

	baseline map[string]map[string]float64 // the first rates
	streak   streak
}

// A streak is the windows in a row that one placement has won.
type streak struct {
	plan            *plan.Plan
	wins            int
	seconds, margin float64 // of all those windows
}

type taskID struct{ site, name string }

type counted struct {
	seconds float64
	born    map[string]float64
}

type pooled struct {
	passed         map[string]float64
	sent           float64 // entries of its pull or its homes
	claims, strays float64 // of those
}

// NewWatcher returns the watcher of a live version.
func NewWatcher(p *plan.Plan) *Watcher {
	return &Watcher{
		plan: p, window: map[taskID]*counted{}, born: map[string]float64{}, bornAt: map[string]map[string]float64{},
		units: map[int]*pooled{}, latencies: map[[2]string][]float64{},
	}
}

// Version returns the version that it follows.
func (w *Watcher) Version() int { return w.plan.Version }

// Add takes the statistics in a site's status.
func (w *Watcher) Add(status *wire.Status) {
	for peer, micros := range status.Latencies {
		ends := [2]string{min(status.Site, peer), max(status.Site, peer)} // both ends measure the same way
		samples := w.latencies[ends]
		w.latencies[ends] = append(samples[max(0, len(samples)+1-latencySamples):], float64(micros)/1000)
	}
	for _, epoch := range status.Epochs {
		if epoch.Version == w.plan.Version {
			w.addEpoch(status.Site, &epoch)
		}
	}
}

func (w *Watcher) addEpoch(site string, epoch *wire.Epoch) {
	id := taskID{site, epoch.Task}
	if w.window[id] == nil {
		w.window[id] = &counted{born: map[string]float64{}}
	}
	if w.bornAt[site] == nil {
		w.bornAt[site] = map[string]float64{}
	}
	w.window[id].seconds += float64(epoch.To-epoch.From) / 1000
	for name, count := range epoch.Born {
		w.window[id].born[name] += float64(count)
		w.born[name] += float64(count)
		w.bornAt[site][name] += float64(count)
	}
	for _, counts := range epoch.Units {
		if w.units[counts.Unit] == nil {
			w.units[counts.Unit] = &pooled{passed: map[string]float64{}}
		}
		unit := w.units[counts.Unit]
		unit.sent += float64(counts.Reports + counts.Replies + counts.Requests*int64(len(w.plan.Sites)))
		unit.claims += float64(counts.Reports)
		unit.strays += float64(counts.Strays)
		for name, count := range counts.Passed {
			unit.passed[name] += float64(count)
		}
	}
}

// Close ends a window that has enough in it, and returns its measurements and its seconds of event time. Otherwise it returns nil.
func (w *Watcher) Close() (m *planning.Measurements, seconds float64) {
	var events, sites, allSeconds float64
	seconds = math.Inf(1)
	for _, site := range w.plan.Sites {
		if site.Leaves {
			continue
		}
		source := w.window[taskID{site.Name, string(plan.Source)}]
		if source == nil {
			return nil, 0
		}
		seconds = min(seconds, source.seconds)
		allSeconds += source.seconds
		sites++
		for _, count := range source.born {
			events += count
		}
	}
	if events < evidence {
		return nil, 0
	}
	w.spanned += allSeconds / sites // some sites may have reported more often than others
	m = w.measure()
	clear(w.window)
	fade(w.born)
	w.spanned *= memory
	for _, counts := range w.bornAt {
		fade(counts)
	}
	for _, unit := range w.units {
		unit.sent *= memory
		unit.claims *= memory
		unit.strays *= memory
		fade(unit.passed)
	}
	if w.baseline == nil {
		w.baseline = m.Rates
	}
	if w.plan.Rates == plan.AppliedRates && moved(w.baseline, m.Rates) < appliedDrift {
		return nil, 0
	}
	return m, seconds
}

func fade(counts map[string]float64) {
	for name := range counts {
		counts[name] *= memory
	}
}

func (w *Watcher) rates() map[string]map[string]float64 {
	rates := map[string]map[string]float64{}
	counts := map[string]float64{}    // by type
	siteRates := map[string]float64{} // of all types
	allRate := 0.0
	for id, own := range w.window {
		if rates[id.site] == nil {
			rates[id.site] = map[string]float64{}
		}
		for name, count := range own.born {
			rate := count / own.seconds
			rates[id.site][name] += rate
			counts[name] += count
			siteRates[id.site] += rate
			allRate += rate
		}
	}
	for name, seen := range w.born {
		if counts[name] >= evidence/2 {
			continue
		}
		for site := range rates {
			prior := rarePrior * siteRates[site] / allRate
			rates[site][name] = seen / w.spanned * (w.bornAt[site][name] + prior) / (seen + rarePrior)
		}
	}
	return rates
}

func (w *Watcher) measure() *planning.Measurements {
	m := &planning.Measurements{
		Rates: w.rates(), Seen: maps.Clone(w.born), Passing: map[int]map[string]float64{}, Observed: map[int]float64{}, Latencies: map[[2]string]float64{},
		Locality: map[int]plan.Locality{}, Strays: map[int]float64{},
	}
	for id, unit := range w.units {
		m.Passing[id] = map[string]float64{}
		passed := 0.0
		for name, count := range unit.passed {
			passed += count
			if w.born[name] > 0 {
				m.Passing[id][name] = min(1, max(count, 0.5)/w.born[name]) // unseen is rare, not impossible
			}
		}
		pulled := slices.ContainsFunc(w.plan.Pulls, func(p plan.Pulling) bool { return p.Unit == id })
		if pulled && passed >= pulledEvidence {
			m.Observed[id] = max(unit.sent, 1) / passed
		}
		homed := slices.ContainsFunc(w.plan.Statements, func(s plan.Statement) bool { return s.Unit == id && s.Strategy.HasHomes() })
		if homed && passed >= pulledEvidence {
			m.Locality[id] = plan.Locality{Claims: max(unit.claims, 1) / passed, Away: min(1, (unit.sent-unit.claims-unit.strays)/passed)}
			m.Strays[id] = min(1, unit.strays/passed)
		}
	}
	for ends, samples := range w.latencies {
		if len(samples) == latencySamples {
			m.Latencies[ends] = slices.Min(samples)
		}
	}
	return m
}

// moved returns the part of all events by which two sets of rates differ.
func moved(before, after map[string]map[string]float64) float64 {
	var difference, total float64
	for site := range after {
		names := slices.AppendSeq(slices.Collect(maps.Keys(before[site])), maps.Keys(after[site]))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			difference += math.Abs(after[site][name] - before[site][name])
			total += max(after[site][name], before[site][name])
		}
	}
	return difference / total
}

// Confirm takes the plan that a window favours, or nil for the live one, and reports whether that has now won for long enough.
func (w *Watcher) Confirm(better *planning.Better, seconds float64) bool {
	if better == nil {
		w.streak = streak{}
		return false
	}
	s := &w.streak
	if s.plan != nil && !optimizer.SamePlacement(better.Plan, s.plan) {
		*s = streak{}
	}
	s.plan = better.Plan
	s.wins++
	s.seconds += seconds
	s.margin += better.Margin
	longEnough := s.wins >= confirmations || s.seconds >= confirmingSeconds
	return longEnough && s.margin >= confirmingMargin
}
