package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// inspector evaluates expressions on one event, apart from any rule's state. A faulty expression gives null.
type inspector struct {
	engine *Engine
	plan   *unitPlan
}

func newInspector() *inspector {
	p := &program{Program: &ir.Program{}}
	p.addUnit(&ir.Unit{})
	return &inspector{newEngine(p, Options{}), p.units[0]}
}

func (in *inspector) compiler(source *ir.Statement) *compiler {
	return newCompiler(in.plan.newStatement(source)).quiet().onEvent()
}

// at returns the frame for an event.
func (in *inspector) at(ev *event.Event) *frame {
	in.engine.arrive(ev, inserted)
	in.engine.now = ev.Stamp.Time
	return in.engine.units[0].onEvent()
}

func (in *inspector) match(filters *filterIndex, ev *event.Event) []*filter {
	sifted := filters.sift(ev)
	if len(sifted) == 0 {
		return nil
	}
	in.at(ev)
	return filters.confirm(in.engine, sifted)
}

// Pick is the events that pass any of some filters, on the event alone, with the keys that they have in a statement.
type Pick struct {
	Statement *ir.Statement
	Filters   []*ir.Filter
}

// Picker finds the picks that an event belongs to. It reports no fault: a faulty expression gives null.
type Picker struct {
	*inspector
	filters filterIndex
	owners  []int // the pick of each filter
	keys    []*sharding
}

// NewPicker returns a picker whose cost per event, like an engine's, need not grow with the number of picks.
func NewPicker(program *ir.Program, picks []Pick) *Picker {
	p := &Picker{inspector: newInspector()}
	var filters []*filter
	for i, pick := range picks {
		c := p.compiler(pick.Statement)
		p.keys = append(p.keys, p.sharding(pick.Statement))
		for _, f := range pick.Filters {
			filters = append(filters, &filter{statement: c.statement, schema: f.Schema, fixed: f.Where.Conjuncts(), passes: c.Test(f.Where)})
			p.owners = append(p.owners, i)
		}
	}
	p.filters = newFilterIndex(program, filters)
	return p
}

// Each visits the event's picks in order. The key is valid during the call.
func (p *Picker) Each(ev *event.Event, visit func(pick int, key string)) {
	last := -1
	for _, f := range p.match(&p.filters, ev) {
		if pick := p.owners[f.place]; pick != last {
			last = pick
			visit(pick, p.Key(pick, ev))
		}
	}
}

// Key returns the key of an event of a pick, which is valid until the next call. A statement with no keys has the empty one.
func (p *Picker) Key(pick int, ev *event.Event) string { return p.keys[pick].key(ev) }

// NewMeter returns a function that evaluates expressions on one event, as a Picker does. Its result is valid until the next call.
func NewMeter(exprs []*ir.Expr) func(*event.Event) []event.Value {
	in := newInspector()
	parts := in.compiler(&ir.Statement{}).Exprs(exprs)
	values := make([]event.Value, len(exprs))
	return func(ev *event.Event) []event.Value {
		f := in.at(ev)
		for i, part := range parts {
			values[i] = part(f)
		}
		return values
	}
}
