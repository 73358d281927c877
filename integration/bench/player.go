//go:build unix

package main

import (
	"runtime"

	"insitu/internal/connector"
	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/ir"
	"insitu/internal/lang"
	"insitu/internal/lang/diag"
)

// restMillis lies between two runs on one engine, and outlasts every window and timer. EsperPeer.java has it too.
const restMillis = 3_600_000

// player sends payments that were built beforehand to an engine, and sums up the detections.
type player struct {
	engine *engine.Engine
	event  event.Event
	fields []event.Value
	start  int64 // the time of the first payment in this run
	output output
}

func compile(w *workload, s scale) (*ir.Program, error) {
	return lang.Compile([]diag.Source{{Name: w.name + ".epl", Text: paymentSchema + w.rules(s)}}, lang.Options{})
}

func newPlayer(w *workload, s scale, fields []event.Value) (*player, error) {
	program, err := compile(w, s)
	if err != nil {
		return nil, err
	}
	p := &player{event: event.Event{Schema: program.Schema("Payment"), Stamp: event.Stamp{Site: connector.DefaultSite}}, fields: fields}
	p.engine = engine.New(program, engine.Options{Detected: p.detected})
	return p, p.engine.Start(0)
}

func (p *player) detected(d *engine.Detection) {
	row := d.Row.Visible()
	numbers := make([]int64, 0, 2)
	for _, value := range row[1:] {
		numbers = append(numbers, int64(value.Double()))
	}
	p.output.add(row[0].Str(), numbers...)
}

// send sends the payments with the numbers from up to to.
func (p *player) send(from, to int) error {
	ev := &p.event
	for i := from; i < to; i++ {
		ev.Fields = p.fields[i*paymentFields : (i+1)*paymentFields]
		ev.Stamp.Time, ev.Stamp.Rank = p.start+timeOf(i), uint32(i%eventsPerMilli)
		if err := p.engine.Send(ev); err != nil {
			return err
		}
	}
	return nil
}

// playing returns a contestant that sends the payments up to to, and is timed from the one numbered from.
func (p *player) playing(from, to int) contestant {
	return func() (o outcome, err error) {
		p.output = output{}
		if err := p.send(0, from); err != nil {
			return o, err
		}
		if o.cpu, err = timed(func() error { return p.send(from, to) }); err != nil {
			return o, err
		}
		o.output, p.start = p.output, p.engine.Now()+restMillis
		return o, p.engine.Advance(p.start)
	}
}

// heapGrowth returns the bytes that a new engine holds after some payments.
func heapGrowth(w *workload, fields []event.Value, events int) (int64, error) {
	p, err := newPlayer(w, 1, fields)
	if err != nil {
		return 0, err
	}
	before := liveHeap()
	err = p.send(0, events)
	defer runtime.KeepAlive(p)
	return liveHeap() - before, err
}
