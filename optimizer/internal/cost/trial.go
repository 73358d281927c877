package cost

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/safezone"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/wire"
)

// This file prices a strategy by running the real gatekeepers and resolver over the sample.

// SiteRate returns the rate of a type at a site.
func (s *Sample) SiteRate(site int, schema *event.Schema) float64 {
	return s.born[schema.ID][site] / s.Seconds
}

// Selectivity is measured over all sites.
func (s *Sample) Selectivity(u *ir.Unit, schema *event.Schema) float64 {
	born := 0.0
	for _, count := range s.born[schema.ID] {
		born += count
	}
	if born == 0 {
		return s.Assumed.Selectivity(u, schema)
	}
	// An event that was never seen is rare, not impossible, and must still weigh on where a rule runs.
	return max(s.passed[u.ID][schema], 0.5) / born
}

// Rate is measured.
func (s *Sample) Rate(d *Demand, filter int) float64 {
	return float64(len(s.units[d.ID].byFilter[filter])) / s.Seconds
}

// Whole is measured by compressing.
func (s *Sample) Whole(schema *event.Schema) Size {
	seen := s.whole[schema]
	if seen == nil {
		return s.Assumed.Whole(schema)
	}
	return Size{Packed: seen.packed.size(), Paced: seen.paced.size(), Measured: true}
}

// Push gives a parcel for each event.
func (s *Sample) Push(d *Demand) []Parcel {
	seen := s.units[d.ID]
	rows := newMeter(len(s.sites), d.PushBeat)
	for i := 0; i < len(seen.events) && !rows.isFull(); i++ {
		e := seen.events[i]
		rows.add(int(e.site), s.stamp(e.time, int(e.site)), int(e.route), func() []byte { return seen.row(i) })
	}
	cargoes := seen.cargoes()
	for _, cargo := range cargoes {
		cargo.Flow = s.each(rows)
	}
	parcels := make([]Parcel, len(seen.events))
	for i, e := range seen.events {
		parcels[i] = Parcel{e.id, e.site, cargoes[e.route]}
	}
	return parcels
}

// each returns the flow of one of a meter's entries.
func (s *Sample) each(m *meter) Flow { return Flow{m.size(), 1}.Times(1 / s.Seconds) }

// cargoes returns one with no flow for each type that has been seen, by its ID.
func (u *seenUnit) cargoes() map[int32]*Cargo {
	cargoes := map[int32]*Cargo{}
	for schema := range u.codecs {
		cargoes[int32(schema.ID)] = newCargo(Flow{}, schema, ir.NeededFields(u.unit.Statements, schema))
	}
	return cargoes
}

// Writes are sized with the fields that the whole unit needs.
func (s *Sample) Writes(d *Demand, keepers *ir.Unit) Traffic {
	seen := s.units[d.ID]
	var places []int32
	filters := seen.byFilter
	for _, statement := range d.Statements {
		own := len(statement.Filters())
		if slices.Contains(keepers.Statements, statement) {
			places = append(places, slices.Concat(filters[:own]...)...)
		}
		filters = filters[own:]
	}
	slices.Sort(places)
	rows := newMeter(len(s.sites), d.PushBeat)
	for _, place := range slices.Compact(places) {
		e := seen.events[place]
		rows.add(int(e.site), s.stamp(e.time, int(e.site)), int(e.route), func() []byte { return seen.row(int(place)) })
	}
	return rows.traffic(s.Seconds)
}

func (s *Sample) stamp(time int64, site int) *event.Stamp {
	return &event.Stamp{Time: time, Site: s.sites[site].Name}
}

type report struct {
	safezone.Report
	site int
}

// Pull reports each trigger.
func (s *Sample) Pull(d *Demand, t *locality.Trigger) Exchange {
	seen := s.units[d.ID]
	var places []int32
	for _, filter := range t.Filters {
		places = append(places, seen.byFilter[filter]...)
	}
	slices.Sort(places)
	var reports []report
	for _, place := range seen.withoutAlibi(t.Alibi, slices.Compact(places)) {
		e := seen.events[place]
		reports = append(reports, report{safezone.Report{Time: e.time, Key: seen.keys[e.key]}, int(e.site)})
	}
	return s.resolve(d, safezone.Triggered(t.Before, t.After), reports)
}

// withoutAlibi returns the places of the triggers that their sites report.
func (u *seenUnit) withoutAlibi(alibi *locality.Alibi, triggers []int32) (reported []int32) {
	if alibi == nil {
		return triggers
	}
	bySite := map[int32]*safezone.Alibis{}
	rest := u.alibis
	for _, place := range triggers {
		for ; len(rest) > 0 && rest[0] < place; rest = rest[1:] {
			e := u.events[rest[0]]
			if bySite[e.site] == nil {
				bySite[e.site] = safezone.NewAlibis(alibi.Window)
			}
			bySite[e.site].Add(e.time, u.keys[e.key])
		}
		e := u.events[place]
		if bySite[e.site] == nil || !bySite[e.site].Has(e.time, u.keys[e.key]) {
			reported = append(reported, place)
		}
	}
	return reported
}

// Monitor tries one change to the division at a time, and keeps each that saves bytes.
func (s *Sample) Monitor(d *Demand, w *locality.Watch, weights []float64) (shares []safezone.Zone, exchange Exchange) {
	const mostParts = 4
	seen := s.units[d.ID]
	best := safezone.Division{Weights: d.weigh(weights), Part: assumedPart}
	lowest := math.Inf(1)
	var tried [][]safezone.Zone
	try := func(change func(*safezone.Division)) {
		division := best
		change(&division)
		zones := safezone.Divide(w, division)
		rule, err := safezone.Watched(w, zones)
		known := slices.ContainsFunc(tried, func(other []safezone.Zone) bool { return reflect.DeepEqual(zones, other) })
		if err != nil || known {
			return
		}
		tried = append(tried, zones)
		sent := s.resolve(d, rule, s.keep(d, rule))
		bytes := sent.Traffic().Sum().Bytes
		if bytes < lowest {
			lowest = bytes
			best = division
			shares = zones
			exchange = sent
		}
	}
	try(func(*safezone.Division) {})
	if w.Condition.All { // it is enough to rule out one part of an and
		for _, part := range w.Condition.Parts[:min(len(w.Condition.Parts), mostParts)] {
			try(func(next *safezone.Division) { next.Only = part })
		}
	}
	try(func(next *safezone.Division) { next.Centres = seen.centres(w) })
	if weights == nil {
		try(func(next *safezone.Division) { next.Weights = d.weigh(seen.counts(len(s.sites))) })
	}
	for _, part := range []float64{1, 0.55} {
		try(func(next *safezone.Division) { next.Part = part })
	}
	return shares, exchange
}

func (u *seenUnit) counts(sites int) []float64 {
	counts := slices.Repeat([]float64{1}, sites)
	for _, place := range u.watched {
		counts[u.events[place].site]++
	}
	return counts
}

// centres returns the mean of the values of each spread.
func (u *seenUnit) centres(w *locality.Watch) map[int]float64 {
	centres := map[int]float64{}
	for i, b := range w.Bounds {
		if b.Kind != locality.Spread {
			continue
		}
		var total, n float64
		for measures := range slices.Chunk(u.measures, len(w.Measures)) {
			value := measures[b.Terms[0].Measure]
			if !value.IsNull() {
				total += value.Double()
				n++
			}
		}
		if math.Abs(total/n) < math.MaxFloat32 {
			centres[i] = total / n
		}
	}
	return centres
}

// keep returns the reports of all sites' gatekeepers, in order.
func (s *Sample) keep(d *Demand, rule *safezone.Rule) (reports []report) {
	seen := s.units[d.ID]
	keepers := make([]*safezone.Keeper, len(s.sites))
	for site := range keepers {
		keepers[site] = safezone.NewKeeper(rule, site, func(r safezone.Report) {
			r.Zone = slices.Clone(r.Zone)
			reports = append(reports, report{r, site})
		})
	}
	width := len(rule.Watch.Measures)
	end := event.NoMark
	for i, place := range seen.watched {
		e := seen.events[place]
		end = e.time
		keepers[e.site].Advance(e.time)
		keepers[e.site].Add(e.time, seen.keys[e.key], seen.measures[i*width:][:width])
	}
	if rule.Watch.Batch {
		end += rule.Watch.Window // or a sample shorter than a batch would cost nothing
	}
	for _, keeper := range keepers {
		keeper.Advance(end)
	}
	slices.SortStableFunc(reports, func(a, b report) int { return cmp.Or(cmp.Compare(a.Tick(), b.Tick()), cmp.Compare(a.Time, b.Time)) })
	return reports
}

// resolve meters the reports, the requests that they cause, and the replies to those.
func (s *Sample) resolve(d *Demand, rule *safezone.Rule, reports []report) Exchange {
	seen := s.units[d.ID]
	var requests []safezone.Request
	resolver := safezone.NewResolver([]*safezone.Rule{rule}, func(r safezone.Request) { requests = append(requests, r) })
	reported := newMeter(len(s.sites), d.PullBeat)
	for _, r := range reports {
		resolver.Advance(r.Tick())
		_ = resolver.Report(0, r.site, r.Tick(), r.Key, r.Zone) // it is of this rule
		reported.add(r.site, s.stamp(r.Time, r.site), 0, func() []byte {
			return wire.ReportFormat.AppendBare(nil, &wire.Report{Key: []byte(r.Key), Zone: r.Zone})
		})
	}
	if len(seen.events) > 0 {
		resolver.Advance(seen.events[len(seen.events)-1].time + 1)
	}
	// Windows that never filled would have sent more: more past events for each request, and for a threshold more requests too.
	doubt := 1.0
	if !s.complete {
		doubt = max(1, 2*float64(rule.Before)/1000/s.Seconds)
	}
	if s.Replayed > 0 { // but no more than the rest of a replay can put in them
		doubt = min(doubt, max(1, float64(s.Replayed)/float64(s.Records)))
	}
	seconds := s.Seconds
	if rule.Watch != nil {
		seconds /= doubt
	}
	replied, past := s.reply(d, requests)
	growth := 1 + past*(doubt-1)

	sent := Exchange{Reports: reported.traffic(seconds), Requests: make(Traffic, len(s.sites)), Replies: replied.traffic(seconds / growth)}
	requested := newMeter(1, d.PullBeat)
	for _, r := range requests {
		sent.Pulled += float64(r.Until-r.Tick) / 1000 / seconds
		requested.add(0, &event.Stamp{Time: r.Tick}, 0, func() []byte {
			return wire.RequestFormat.AppendBare(nil, &wire.Request{Key: []byte(r.Key), Back: r.Tick - r.From, Ahead: r.Until - r.Tick})
		})
	}
	each := requested.traffic(seconds)[0]
	for site, rates := range d.Rates {
		if rates != nil {
			sent.Requests[site] = each
		}
	}
	return sent
}

// reply meters the events that some requests cover. Each is sent at its request's time or, if later, at its own.
// It also returns the part of them that lie before their request.
func (s *Sample) reply(d *Demand, requests []safezone.Request) (replied *meter, past float64) {
	seen := s.units[d.ID]
	spans := map[int32][]safezone.Request{} // by key
	for _, r := range requests {
		key := seen.keyIDs[r.Key]
		spans[key] = append(spans[key], r)
	}
	type reply struct {
		tick  int64
		place int
	}
	var replies []reply
	for place, e := range seen.events {
		own := spans[e.key]
		for len(own) > 0 && own[0].Until < e.time {
			own = own[1:]
			spans[e.key] = own
		}
		if len(own) > 0 && own[0].From <= e.time {
			replies = append(replies, reply{max(own[0].Tick, e.time), place})
		}
	}
	slices.SortFunc(replies, func(a, b reply) int { return cmp.Or(cmp.Compare(a.tick, b.tick), a.place-b.place) })
	replied = newMeter(len(s.sites), d.PullBeat)
	for _, r := range replies {
		e := seen.events[r.place]
		if e.time < r.tick {
			past += 1 / float64(len(replies))
		}
		replied.add(int(e.site), &event.Stamp{Time: r.tick}, 0, func() []byte {
			return wire.ReplyFormat.AppendBare(nil, &wire.Reply{Age: r.tick - e.time, Route: int(e.route), Row: seen.row(r.place)})
		})
	}
	return replied, past
}
