package cost

import (
	"iter"
	"slices"
	"strings"
	"time"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A sample ends once it has enoughEvents and is twice as long as any window that may be pulled, or at one of the limits.
const (
	enoughEvents  = 250_000
	enoughToPush  = 20_000 // if all must be pushed
	maxEvents     = 1_000_000
	maxSampleSize = 256 << 20
	maxSightings  = 2_000_000 // of an event by a unit
	maxRowBytes   = 128 << 20 // of all sightings
)

// Sample is the model that replays the first events of an input.
type Sample struct {
	Assumed          // for what the sample has none of
	Records  int64   // events and clock lines
	Seconds  float64 // of event time
	Replayed int64   // the records of the whole input, if it is a replay

	complete bool // the input has no more
	sites    []plan.Site
	born     [][]float64 // counts by schema, then site
	units    []*seenUnit // nil for one that is stateless
	passed   []map[*event.Schema]float64
	whole    map[*event.Schema]*seenType
	claimIDs map[uint64]int32
	detected []Traffic // by unit; nil for a replay
}

// seenUnit is the events that have passed a unit's filters.
type seenUnit struct {
	unit     *ir.Unit
	splits   []*seenSplit
	events   []sighting
	keys     []string
	keyIDs   map[string]int32
	byFilter [][]int32 // places in events
	alibis   []int32
	codecs   map[*event.Schema]*wire.RowCodec
	rows     []byte // of the events, with the fields that it needs

	// If it can be monitored: the places of the events that are aggregated, and the measures of each.
	meter    func(*event.Event) []event.Value
	watched  []int32
	measures []event.Value
}

type sighting struct {
	time          int64
	id, site, key int32
	route, end    int32 // its type, and where its row ends
}

// row returns that of the event at a place.
func (u *seenUnit) row(place int) []byte {
	var start int32
	if place > 0 {
		start = u.events[place-1].end
	}
	return u.rows[start:u.events[place].end]
}

// A probe is one filter of a unit, or that of its watch or alibi.
type probe struct {
	unit   *ir.Unit
	filter int
}

const watchProbe, alibiProbe = -1, -2

// sampler is the state of TakeSample.
type sampler struct {
	*Sample
	program  *ir.Program
	picker   *engine.Picker
	picks    []engine.Pick
	probes   []probe // of each pick
	reach    int64   // the longest window that may be pulled, or -1
	beat     time.Duration
	detector *detector // nil for a replay

	sightings, rowBytes int
	site, id            int32 // of the event at hand
	row                 []byte
}

// TakeSample reads as many of the records, which are in time order, as it needs. It returns nil if they hold no time.
// The beat is that of a lane with no latency bound, or 0 for a replay.
func TakeSample(p *plan.Plan, program *ir.Program, records iter.Seq[event.Record], beat time.Duration) *Sample {
	s := newSampler(p, program, beat)
	stateless := slices.DeleteFunc(slices.Clone(program.Units), func(u *ir.Unit) bool { return !u.Stateless })
	sources := engine.New(program, engine.Options{Units: stateless, Born: s.see})
	decoder := eventjson.NewDecoder(program)
	first := event.NoMark
	size := 0
	var ev event.Event
	for record := range records {
		if first == event.NoMark {
			first = record.Time
			_ = sources.Start(first) // stateless rules do nothing at the start
			s.detector.start(first)
		}
		s.Records++
		s.Seconds = float64(record.Time-first+1) / 1000
		s.site = int32(p.SiteIndex(record.Site))
		ev.Stamp = nextStamp(&ev.Stamp, &record)
		// What cannot be sampled is reported when it is run.
		declared, err := decoder.Decode(record.Data, &ev)
		if declared && err == nil && s.site >= 0 && p.Sites[s.site].Admits(program, ev.Schema) {
			s.sizeWhole(&ev)
			_ = sources.Send(&ev)
			s.detector.send(&ev, int(s.site), s.Seconds)
		}
		size += len(record.Data)
		if size >= maxSampleSize || s.enough(record.Time-first) {
			s.complete = false
			break
		}
	}
	if s.Records == 0 {
		return nil
	}
	s.detected = s.detector.traffic()
	return s.Sample
}

func nextStamp(last *event.Stamp, record *event.Record) event.Stamp {
	next := event.Stamp{Time: record.Time, Site: record.Site}
	if next.Time == last.Time && next.Site == last.Site {
		next.Rank = last.Rank + 1
	}
	return next
}

func newSampler(p *plan.Plan, program *ir.Program, beat time.Duration) *sampler {
	sample := &Sample{complete: true, sites: p.Sites, claimIDs: map[uint64]int32{}, whole: map[*event.Schema]*seenType{}, units: make([]*seenUnit, len(program.Units))}
	for range program.Schemas {
		sample.born = append(sample.born, make([]float64, len(p.Sites)))
	}
	s := &sampler{Sample: sample, program: program, reach: -1, beat: beat}
	if beat > 0 {
		s.detector = newDetector(program, len(p.Sites), beat)
	}
	mayPull := p.Strategy != plan.Push && p.Strategy != plan.Central
	for _, unit := range program.Units {
		s.addUnit(unit, mayPull)
	}
	s.picker = engine.NewPicker(program, s.picks)
	return s
}

// addUnit has the sampler note which events pass each of a unit's filters.
func (s *sampler) addUnit(unit *ir.Unit, mayPull bool) {
	s.passed = append(s.passed, map[*event.Schema]float64{})
	statements := unit.Statements
	trigger, _ := locality.AnyTrigger(statements[0])
	if trigger != nil {
		statements = []*ir.Statement{trigger.Split}
	}
	filters := 0
	for _, statement := range statements {
		for _, f := range locality.Filters(statement) {
			s.addProbe(statement, f, filters)
			filters++
		}
	}
	if unit.Stateless {
		return
	}
	seen := &seenUnit{unit: unit, keyIDs: map[string]int32{}, byFilter: make([][]int32, filters), codecs: map[*event.Schema]*wire.RowCodec{}}
	s.units[unit.ID] = seen
	only := unit.Statements[0] // a unit of several statements is never pulled
	for i := range unit.Splits {
		seen.splits = append(seen.splits, newSeenSplit(&unit.Splits[i]))
	}
	if !mayPull && !only.Hints.Gathers() {
		return
	}
	if unit.Splits != nil && !unit.BySite { // how often keys come again shows only with time
		s.reach = max(s.reach, 0)
	}
	watch, _ := locality.FindWatch(only)
	if watch != nil {
		seen.meter = engine.NewMeter(watch.Measures)
		s.reach = max(s.reach, watch.Window)
		s.addProbe(only, watch.Filter, watchProbe)
		return
	}
	if trigger == nil {
		return
	}
	s.reach = max(s.reach, trigger.Before+trigger.After)
	if trigger.Alibi != nil {
		s.addProbe(trigger.Split, trigger.Alibi.Filter, alibiProbe)
	}
}

func (s *sampler) addProbe(statement *ir.Statement, f *ir.Filter, place int) {
	s.picks = append(s.picks, engine.Pick{Statement: statement, Filters: []*ir.Filter{f}})
	s.probes = append(s.probes, probe{statement.Unit, place})
}

func (s *sampler) enough(span int64) bool {
	switch {
	case s.Records >= maxEvents || s.sightings >= maxSightings || s.rowBytes >= maxRowBytes:
		return true
	case s.reach < 0:
		return s.Records >= enoughToPush
	}
	return s.Records >= enoughEvents && span >= 2*s.reach
}

// see takes each event that arises at a source, whether it is an input or the row of a stateless rule.
func (s *sampler) see(ev *event.Event) {
	s.id++
	s.born[ev.Schema.ID][s.site]++
	var last *ir.Unit
	s.picker.Each(ev, func(pick int, key string) {
		p := s.probes[pick]
		if p.unit != last { // an event counts once, however many of a unit's filters it passes
			last = p.unit
			s.sight(p.unit, ev, key)
		}
		seen := s.units[p.unit.ID]
		if seen == nil {
			return
		}
		place := int32(len(seen.events) - 1)
		switch p.filter {
		case alibiProbe:
			seen.alibis = append(seen.alibis, place)
		case watchProbe:
			seen.watched = append(seen.watched, place)
			for _, value := range seen.meter(ev) {
				seen.measures = append(seen.measures, value.Clone())
			}
		default:
			seen.byFilter[p.filter] = append(seen.byFilter[p.filter], place)
		}
	})
}

func (s *sampler) sight(unit *ir.Unit, ev *event.Event, key string) {
	s.passed[unit.ID][ev.Schema]++
	s.sightings++
	seen := s.units[unit.ID]
	if seen == nil {
		return
	}
	if seen.codecs[ev.Schema] == nil {
		seen.codecs[ev.Schema] = s.codec(ev.Schema, ev.Schema.NamesOf(ir.NeededFields(unit.Statements, ev.Schema)))
	}
	s.rowBytes -= len(seen.rows)
	seen.rows = seen.codecs[ev.Schema].Append(seen.rows, ev)
	s.rowBytes += len(seen.rows)
	for _, split := range seen.splits {
		split.add(ev)
	}
	seen.events = append(seen.events, sighting{
		time: ev.Stamp.Time, id: s.id, site: s.site, key: seen.keyID(key), route: int32(ev.Schema.ID), end: int32(len(seen.rows)),
	})
}

func (u *seenUnit) keyID(key string) int32 {
	id, known := u.keyIDs[key]
	if !known {
		id = int32(len(u.keys))
		u.keys = append(u.keys, strings.Clone(key))
		u.keyIDs[u.keys[id]] = id
	}
	return id
}

// seenType meters the events of an input type, with all their fields.
type seenType struct {
	codec         *wire.RowCodec
	packed, paced *meter
}

func (s *sampler) sizeWhole(ev *event.Event) {
	seen := s.whole[ev.Schema]
	if seen == nil {
		seen = &seenType{codec: s.codec(ev.Schema, ev.Schema.FieldNames()), packed: newMeter(len(s.sites), 0), paced: newMeter(len(s.sites), s.beat)}
		seen.packed.limit = sizedWhole
		s.whole[ev.Schema] = seen
	}
	row := func() []byte {
		s.row = seen.codec.Append(s.row[:0], ev)
		return s.row
	}
	seen.packed.add(int(s.site), &ev.Stamp, 0, row)
	seen.paced.add(int(s.site), &ev.Stamp, 0, row)
}

func (s *sampler) codec(schema *event.Schema, fields []string) *wire.RowCodec {
	codec, _ := wire.NewRowCodec(schema, fields, s.program.Schemas) // they are its own fields
	return codec
}
