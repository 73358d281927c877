package fragment

import (
	"math/bits"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A route takes events of one type to the shards of one fragment.
type route struct {
	index   int
	codec   *wire.RowCodec
	router  *engine.Router // nil sends all to the one shard
	lanes   []*outLane     // by shard
	readers []*ir.Unit
	trimmer *trimmer // nil unless some readers need fewer fields than others
	spared  string   // the site whose events the reader has from its own source
}

// sees is asked once for each unit whose filters an event passes.
func (o *outputs) sees(unit *ir.Unit, ev *event.Event) bool {
	if o.origin {
		o.tally.of(unit).passed[slices.Index(unit.Inputs, ev.Schema)]++
	}
	o.passed = append(o.passed, unit)
	return o.takes(unit, ev)
}

func (o *outputs) takes(unit *ir.Unit, ev *event.Event) bool {
	return o.life.reads(unit, ev) && !o.setting.isStopped(unit)
}

func (o *outputs) addRoutes(p *plan.Bound, channel int, lanes []*outLane) {
	readers := p.Units(p.Channels[channel].Readers)
	var router *engine.Router
	mayTrim := lanes[0].remote && len(readers) > 1
	if len(readers) > 0 {
		takers := p.Takers(channel)
		router = engine.NewRouter(p.Program, takers, len(lanes))
		router.Sees = o.sees
		if !slices.Equal(takers, readers) {
			router.Sees = o.takes // the way to the site's own copy has counted it
			mayTrim = false
		}
	}
	var spared string
	if reader := p.Copy(p.Channels[channel].To); reader != nil && o.setting.fragment.Kind == plan.Collector {
		spared = reader.Site
	}
	for i, r := range p.Channels[channel].Routes {
		schema := p.Program.Schema(r.Type)
		next := route{index: i, codec: p.Rows[channel][i], router: router, lanes: lanes, readers: readers, spared: spared}
		if mayTrim {
			next.trimmer = trimmerFor(readers, schema, len(r.Fields))
		}
		o.routes[schema.ID] = append(o.routes[schema.ID], next)
	}
}

// trimmerFor returns nil if each reader of a type needs all of so many fields.
// The fields of all filters always travel, since all readers test the event again.
func trimmerFor(readers []*ir.Unit, schema *event.Schema, fields int) *trimmer {
	var statements []*ir.Statement
	needsLess := false
	for _, unit := range readers {
		if slices.Contains(unit.Inputs, schema) {
			statements = append(statements, unit.Statements...)
			needsLess = needsLess || len(ir.NeededFields(unit.Statements, schema)) < fields
		}
	}
	if !needsLess {
		return nil
	}
	t := newTrimmer(schema)
	t.always = ir.FilteredFields(statements, schema)
	return t
}

func (o *outputs) route(ev *event.Event) {
	if ev.Stamp.Within(o.committed) || !o.copy.Gives(ev.Stamp.Site) {
		return
	}
	if o.origin {
		o.tally.born[ev.Schema.ID]++
	}
	routes := o.routes[ev.Schema.ID]
	for i := range routes {
		r := &routes[i]
		shards := uint64(1)
		o.passed = o.passed[:0]
		if r.router != nil {
			shards = r.router.Route(ev)
		}
		if shards == 0 || r.spared != "" && r.spared == ev.Stamp.Site {
			continue
		}
		row := ev
		if r.trimmer != nil {
			row = r.trimmer.trim(ev, o.passed)
		}
		o.scratch = r.codec.Append(o.scratch[:0], row)
		for ; shards != 0; shards &= shards - 1 {
			o.push(r.lanes[bits.TrailingZeros64(shards)], ev, r.index, r.readers)
		}
	}
}

// push writes scratch, which has the row of an event for some units.
func (o *outputs) push(lane *outLane, ev *event.Event, route int, readers []*ir.Unit) {
	fits := o.add(lane, &ev.Stamp, route)
	if !fits {
		o.refuse(ev, readers)
	} else if lane.remote {
		o.counts.Pushed++
	}
}

// refuse stops one of the units that cannot be given an event.
func (o *outputs) refuse(ev *event.Event, readers []*ir.Unit) {
	for _, unit := range readers {
		if slices.Contains(unit.Inputs, ev.Schema) && !o.setting.isStopped(unit) {
			o.err = tooLarge(unit, "an event of "+ev.Schema.Name, &ev.Stamp)
			return
		}
	}
}
