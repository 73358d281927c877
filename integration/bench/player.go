//go:build unix

package main

import (
	"errors"
	"runtime"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site"
	"insitu/internal/engine"
)

// player sends a tape to a new engine, and sums up the detections.
type player struct {
	engine  *engine.Engine
	types   []inputType
	entries []entry       // those not yet sent
	fields  []event.Value // theirs
	output  output
	fault   error
}

// inputType is what all events of a type are sent in.
type inputType struct {
	event event.Event
	// builtIn has the defaults of the attributes that Proton adds to the declared ones.
	builtIn []event.Value
}

func newPlayer(program *ir.Program, t *tape) (*player, error) {
	p := &player{entries: t.entries, fields: t.fields}
	for _, name := range t.types {
		in := inputType{event: event.Event{Schema: program.Schema(name), Stamp: event.Stamp{Site: site.Default}}}
		for _, field := range in.event.Schema.Fields {
			if field.BuiltIn {
				in.builtIn = append(in.builtIn, field.Default)
			}
		}
		p.types = append(p.types, in)
	}
	p.engine = engine.New(program, engine.Options{Detected: p.detected, Faulted: p.faulted})
	return p, p.engine.Start(t.entries[0].time)
}

// detected leaves out Proton's built-in attributes, which Esper's rows lack.
func (p *player) detected(d *ir.Detection) {
	var row rowDigest
	for slot, v := range d.Row.Visible() {
		if !d.Row.Schema.Fields[slot].BuiltIn {
			row = row.column(v)
		}
	}
	p.output.addRow(row)
}

func (p *player) faulted(f engine.Fault) { p.fault = f.Err }

// send sends the next few events.
func (p *player) send(count int) error {
	fields := p.fields
	for _, e := range p.entries[:count] {
		in := &p.types[e.kind]
		ev := &in.event
		if in.builtIn == nil {
			ev.Fields = fields[:e.width:e.width]
		} else {
			ev.Fields = append(ev.Fields[:0], fields[:e.width]...)
			ev.Fields = append(ev.Fields, in.builtIn...)
		}
		fields = fields[e.width:]
		ev.Stamp.Time = e.time
		ev.Stamp.Rank = e.rank
		if err := p.engine.Send(ev); err != nil {
			return err
		}
	}
	p.entries = p.entries[count:]
	p.fields = fields
	return p.fault
}

// playing returns insitu as a contestant. Every run starts from empty state, and is timed after its first few events.
func playing(program *ir.Program, t *tape, untimed int) contestant {
	return repeated(t.checked("insitu", func() (outcome, error) {
		runtime.GC()
		p, err := newPlayer(program, t)
		if err != nil {
			return outcome{}, err
		}
		if err := p.send(untimed); err != nil {
			return outcome{}, err
		}
		cpu, err := timed(func() error {
			if err := p.send(len(p.entries)); err != nil {
				return err
			}
			return p.engine.Advance(t.end)
		})
		return outcome{p.output, cpu}, errors.Join(err, p.fault)
	}))
}

// heapGrowth returns the bytes that an engine gains by all events. Their strings are put on the heap one by one,
// so that those which the engine keeps count.
func heapGrowth(program *ir.Program, t *tape) (int64, error) {
	p, err := newPlayer(program, t)
	if err != nil {
		return 0, err
	}
	defer runtime.KeepAlive(p)
	before := liveHeap()
	fields := t.fields
	for _, e := range t.entries {
		p.fields = onHeap(fields[:e.width])
		fields = fields[e.width:]
		if err := p.send(1); err != nil {
			return 0, err
		}
	}
	return liveHeap() - before, nil
}

func onHeap(fields []event.Value) []event.Value {
	fields = slices.Clone(fields)
	for slot, v := range fields {
		if v.Kind() == event.KindString {
			fields[slot] = event.String(strings.Clone(v.Str()))
		}
	}
	return fields
}
