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

type inputType struct {
	schema *event.Schema
	// builtIn has the defaults of the attributes that Proton adds to the declared ones.
	builtIn []event.Value
}

func newPlayer(program *ir.Program, t *tape) (*player, error) {
	p := &player{entries: t.entries, fields: t.fields}
	for _, name := range t.types {
		in := inputType{schema: program.Schema(name)}
		for _, field := range in.schema.Fields {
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

// send sends the next few events. As `insitu run` does, it tells the engine of each a little earlier.
func (p *player) send(count int) error {
	var coming [engine.Lookahead + 2]event.Event
	var spare [len(coming)][]event.Value
	for i := range count + engine.Lookahead {
		if place := i % len(coming); i < count {
			p.read(p.entries[i], &coming[place], &spare[place])
			p.engine.Expect(&coming[place])
		}
		if i < engine.Lookahead {
			continue
		}
		if err := p.engine.Send(&coming[(i-engine.Lookahead)%len(coming)]); err != nil {
			return err
		}
	}
	p.entries = p.entries[count:]
	return p.fault
}

// read fills in the next event. Its fields are put together in spare, if the tape has only some of them.
func (p *player) read(e entry, ev *event.Event, spare *[]event.Value) {
	in := &p.types[e.kind]
	ev.Schema = in.schema
	ev.Stamp.Site = site.Default
	ev.Stamp.Time = e.time
	ev.Stamp.Rank = e.rank
	ev.Fields = p.fields[:e.width:e.width]
	p.fields = p.fields[e.width:]
	if in.builtIn != nil {
		*spare = append(append((*spare)[:0], ev.Fields...), in.builtIn...)
		ev.Fields = *spare
	}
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
