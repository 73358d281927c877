package optimizer

import (
	"cmp"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/optimizer/internal/cost"
	"insitu/optimizer/internal/place"
	"insitu/schemas/plan"
)

// The intervals that a configuration has unless it says otherwise.
const defaultCommit, defaultMark = 100 * time.Millisecond, time.Second

// addEstimates gives a placement its cost model, with all that a sample and the running sites can tell.
func (r *request) addEstimates(o *place.Options, p *plan.Plan, program *ir.Program) {
	if o.Base != nil {
		o.Assumed = r.assumptions(program, o.Base.Change.From)
		o.Assumed.Hopeful = r.Measurements != nil
		o.Assumed.Packed = measuredSizes(o.Base, program)
	}
	o.Model = o.Assumed
	var sample *cost.Sample
	if r.Sample != nil {
		sample = cost.TakeSample(p, program, r.Sample, r.beat())
	}
	if sample != nil {
		sample.Packed = o.Assumed.Packed
		sample.Replayed = r.Replayed
		o.Model = sample
		p.Estimate.Sampled = sample.Records
	}
	if r.Measurements != nil {
		for ends, millis := range r.Measurements.Latencies {
			o.Network.Raise(ends[0], ends[1], millis)
		}
	}
	o.Pace = r.pace(p, program, sample)
	o.Rate = func(site int, schema *event.Schema) float64 {
		name := p.Sites[site].Name
		declared, isDeclared := o.Network.Rate(name, schema.Name)
		switch {
		case r.hasMeasured(o.Base, name, schema):
			return r.Measurements.Rates[name][schema.Name]
		case isDeclared:
			return declared
		case sample != nil:
			return sample.SiteRate(site, schema)
		}
		return 1
	}
}

// hasMeasured reports whether a site has reported its rates, under rules that had an input type.
func (r *request) hasMeasured(base *place.Base, site string, schema *event.Schema) bool {
	if r.Measurements == nil || base == nil {
		return false
	}
	return schema.Input && base.Program.Schema(schema.Name) != nil && r.Measurements.Rates[site] != nil
}

// measuredSizes returns those of the base's baseline, for the types that have kept their fields.
func measuredSizes(base *place.Base, program *ir.Program) map[*event.Schema]float64 {
	sizes := map[*event.Schema]float64{}
	for _, size := range base.Baseline.Sizes {
		old, schema := base.Program.Schema(size.Type), program.Schema(size.Type)
		if size.Measured && old != nil && schema != nil && slices.Equal(old.FieldNames(), schema.FieldNames()) {
			sizes[schema] = size.Bytes
		}
	}
	return sizes
}

func (r *request) livePace() cost.Pace {
	return cost.Pace{Commit: cmp.Or(r.CommitInterval, defaultCommit), Mark: cmp.Or(r.MarkInterval, defaultMark)}
}

// beat returns that of a lane with no latency bound, or 0 for a replay.
func (r *request) beat() time.Duration {
	if r.Replayed > 0 {
		return 0
	}
	live := r.livePace()
	return live.Beat(1, live.Mark)
}

func (r *request) pace(p *plan.Plan, program *ir.Program, sample *cost.Sample) cost.Pace {
	pace := r.livePace()
	switch {
	case r.Replayed <= 0: // it is live
	case sample != nil:
		pace.Events = float64(max(r.Replayed, sample.Records))
		pace.Seconds = sample.Seconds * pace.Events / float64(sample.Records)
	case r.Measurements != nil:
		pace.Events = float64(r.Replayed)
		pace.Seconds = pace.Events / r.inputRate(p, program)
	}
	return pace
}

// inputRate returns the measured events a second of all sites.
func (r *request) inputRate(p *plan.Plan, program *ir.Program) (rate float64) {
	for _, site := range p.Sites {
		for _, schema := range program.Schemas {
			if schema.Input {
				rate += r.Measurements.Rates[site.Name][schema.Name]
			}
		}
	}
	return rate
}

// assumptions returns the model that has what was measured, for the statements that are kept.
func (r *request) assumptions(program *ir.Program, from []*ir.Statement) cost.Assumed {
	a := cost.Assumed{Passing: map[cost.UnitType]float64{}, Observed: map[*ir.Unit]float64{}, Locality: map[*ir.Unit]plan.Locality{}}
	for rank, old := range from {
		if old == nil {
			continue
		}
		unit := program.Statements[rank].Unit
		a.Observed[unit] = r.Succession.Base.Statements[old.Rank].Observed
		a.Locality[unit] = r.Succession.Base.Statements[old.Rank].Locality
		if r.Measurements != nil {
			r.addMeasured(a, unit, old.Unit.ID)
		}
	}
	return a
}

// addMeasured gives a unit the measurements of a unit of the base.
func (r *request) addMeasured(a cost.Assumed, unit *ir.Unit, old int) {
	observed, known := r.Measurements.Observed[old]
	if known {
		a.Observed[unit] = observed
	}
	locality, known := r.Measurements.Locality[old]
	if !r.Succession.MovesKeys {
		locality.Away += r.Measurements.Strays[old]
	}
	if known {
		a.Locality[unit] = locality
	}
	read := r.seen(unit.Inputs)
	inserted := max(r.seen(unit.Outputs), 0.5) // what was never seen is rare, not impossible
	for _, schema := range unit.Inputs {
		key := cost.UnitType{Unit: unit, Schema: schema}
		part, known := r.Measurements.Passing[old][schema.Name]
		if known {
			a.Passing[key] = part
		} else if unit.Stateless && read > 0 {
			a.Passing[key] = min(1, inserted/read)
		}
	}
}

func (r *request) seen(schemas []*event.Schema) (events float64) {
	for _, schema := range schemas {
		events += r.Measurements.Seen[schema.Name]
	}
	return events
}
